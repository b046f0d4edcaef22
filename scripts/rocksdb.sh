#!/usr/bin/env bash
# Puts one RocksDB library in the cache, and points this clone's cargo at it through .cargo/config.toml.
# Left to itself, cargo compiles RocksDB (20 minutes on two cores) for every profile, for clippy and for every clone.
#
# conda-forge's build is taken if micromamba is at hand. ROCKSDB_PREBUILT=no compiles it all the same, which gives a
# binary that does not depend on the cache.
source "$(dirname "$0")/common.sh"

# The crate's version ends in RocksDB's: 0.19.0+11.8.1.
version=$(locked_version librocksdb-sys)
compiled=$cache/rocksdb-static-${version#*+}-$(uname -m)
prebuilt=$cache/rocksdb-conda-${version#*+}-$(uname -m)
config=$root/.cargo/config.toml
header="# Written by scripts/rocksdb.sh."

has_prebuilt() {
    # RUSTFLAGS would replace the flags that tell the binary where the library is.
    [ "${ROCKSDB_PREBUILT:-yes}" != no ] && [ -z "${RUSTFLAGS:-}" ] || return 1
    [ ! -e "$prebuilt/complete" ] || return 0
    has micromamba || return 1
    say "Fetching RocksDB ${version#*+} from conda-forge."
    rm -rf "$prebuilt"
    micromamba create --quiet --yes --prefix "$prebuilt" --override-channels --channel conda-forge \
        "rocksdb=${version#*+}" >&2 && touch "$prebuilt/complete"
}

if [ -n "${ROCKSDB_LIB_DIR:-}" ]; then exit; fi
if [ -e "$config" ] && [ "$(head -n 1 "$config")" != "$header" ]; then
    say "Leaving your own $config as it is; cargo will find or compile RocksDB by itself."
    exit
fi

lock_cache
if [ ! -e "$compiled/librocksdb.a" ] && has_prebuilt; then
    rpath="[\"-C\", \"link-arg=-Wl,-rpath,$prebuilt/lib\"]"
    settings="ROCKSDB_LIB_DIR = \"$prebuilt/lib\"

[build]
rustflags = $rpath
rustdocflags = $rpath"
else
    [ -e "$compiled/librocksdb.a" ] || "$root/scripts/compile-rocksdb.sh" "$compiled"
    settings="ROCKSDB_LIB_DIR = \"$compiled\"
ROCKSDB_STATIC = \"1\""
fi
mkdir -p "$root/.cargo"
printf '%s\n[env]\n%s\n' "$header" "$settings" >"$config"

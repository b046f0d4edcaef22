#!/usr/bin/env bash
# Puts one RocksDB library in the cache, and points this clone's cargo at it through .cargo/config.toml.
# Left to itself, cargo compiles RocksDB (20 minutes on two cores) for every profile, for clippy and for every clone.
#
# conda-forge's build is taken if micromamba is at hand. ROCKSDB_PREBUILT=no compiles it all the same, which gives a
# binary that does not depend on the cache.
source "$(dirname "$0")/common.sh"

# The crate's version ends in RocksDB's: 0.19.0+11.8.1.
version=$(locked_version librocksdb-sys)
compiled=$cache/rocksdb-$version-$(uname -m)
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

compile() {
    local flags=${CXXFLAGS:-} build=$compiled/build
    # Without these instructions RocksDB's checksums are slow.
    if grep -qsw sse4_2 /proc/cpuinfo && grep -qsw pclmulqdq /proc/cpuinfo; then flags+=" -msse4.2 -mpclmul"; fi
    say "Compiling RocksDB ${version#*+}, once for this machine. It takes about 20 minutes on two cores."
    ROCKSDB_COMPILE=1 CXXFLAGS=$flags CARGO_TARGET_DIR=$build CARGO_BUILD_BUILD_DIR=$build \
        cargo build --release --locked --manifest-path "$root/Cargo.toml" --package librocksdb-sys
    mv "$(find "$build" -name librocksdb.a -print -quit)" "$compiled/"
    rm -rf "$build"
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
    [ -e "$compiled/librocksdb.a" ] || compile
    settings="ROCKSDB_LIB_DIR = \"$compiled\"
ROCKSDB_STATIC = \"1\""
fi
mkdir -p "$root/.cargo"
printf '%s\n[env]\n%s\n' "$header" "$settings" >"$config"

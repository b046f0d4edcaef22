#!/usr/bin/env bash
# Usage: compile-rocksdb.sh FOLDER
# Compiles the RocksDB that the librocksdb-sys crate carries into FOLDER/librocksdb.a.
#
# Most of the compiler's time goes to the headers that RocksDB's 344 files share. So this is a unity build, which
# RocksDB supports: it includes the files in a few large units. The macros are those of the crate's own build script.
source "$(dirname "$0")/common.sh"

folder=$1
units=12
# A unit takes up to this much memory to compile.
unit_megabytes=2500

crate_folder() {
    local manifest
    manifest=$(grep -o "\"manifest_path\":\"[^\"]*/$1-[0-9][^\"]*\"" <<<"$metadata" | cut -d '"' -f 4)
    dirname "$manifest"
}

metadata=$(cargo metadata --locked --format-version 1 --manifest-path "$root/Cargo.toml" \
    --filter-platform "$(rustc -vV | sed -n 's/^host: //p')")
crate=$(crate_folder librocksdb-sys)
# The library goes only into programs, and -fPIC would keep the compiler from inlining its exported functions.
flags=(-std=c++20 -O2 -fPIE -ffunction-sections -fdata-sections -w -include cstdint
    -I"$crate/rocksdb/include" -I"$crate/rocksdb" -I"$crate/rocksdb/third-party/gtest-1.8.1/fused-src" -I"$crate"
    -I"$(crate_folder lz4-sys)/liblz4/lib"
    -DLZ4 -DNDEBUG -DHAVE_ALIGNED_NEW -DHAVE_UINT128_EXTENSION -DROCKSDB_PLATFORM_POSIX -DROCKSDB_LIB_IO_POSIX)
case $(uname) in
Linux)
    flags+=(-DOS_LINUX -DROCKSDB_{SCHED_GETCPU,AUXV_GETAUXVAL,FALLOCATE,RANGESYNC}_PRESENT)
    # Without these instructions RocksDB's checksums are slow.
    if grep -qw sse4_2 /proc/cpuinfo && grep -qw pclmulqdq /proc/cpuinfo; then flags+=(-msse4.2 -mpclmul); fi
    megabytes=$(($(getconf _PHYS_PAGES) * $(getconf PAGE_SIZE) >> 20))
    ;;
Darwin)
    # A plain fsync on macOS leaves the data in the drive's cache.
    flags+=(-DOS_MACOSX -DHAVE_FULLFSYNC)
    megabytes=$(($(sysctl -n hw.memsize) >> 20))
    ;;
*) die "RocksDB is compiled here only for Linux and macOS. Elsewhere, use cargo build --release." ;;
esac
jobs=$(getconf _NPROCESSORS_ONLN)
jobs=$((megabytes / unit_megabytes < jobs ? megabytes / unit_megabytes : jobs))

build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT
cd "$build"
say "Compiling RocksDB, once for this machine."
# The crate has its own build_version.cc, in place of the one that RocksDB's Makefile would generate.
sed 's|^util/build_version.cc|build_version.cc|' "$crate/rocksdb_lib_sources.txt" >sources
awk -v size=$(($(wc -l <sources) / units + 1)) 'NF { print "#include \"" $1 "\"" > ("unit" int(NR / size) ".cc") }' sources
read -ra own_flags <<<"${CXXFLAGS:-}"
printf '%s\n' unit*.cc | xargs -n 1 -P $((jobs > 0 ? jobs : 1)) "${CXX:-c++}" -c "${flags[@]}" ${own_flags[@]+"${own_flags[@]}"}
ar rcs librocksdb.a unit*.o
mkdir -p "$folder"
mv librocksdb.a "$folder/librocksdb.a.part"
mv "$folder/librocksdb.a.part" "$folder/librocksdb.a"

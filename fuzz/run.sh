#!/usr/bin/env bash
# Usage: run.sh SECONDS TARGET...
# Fuzzes each target for so long, and fails if there are finds in fuzz/artifacts.
source "$(dirname "$0")/../scripts/common.sh"

seconds=$1
shift
cd "$root/fuzz"
export PATH=$PATH:$cache/bin CARGO_TARGET_DIR=$root/fuzz/target
# cargo-fuzz sets RUSTFLAGS, which hides the run-time path that .cargo/config.toml gives.
for library in "${ROCKSDB_LIB_DIR:-}" "$cache"/rocksdb-conda-*/lib; do
    if [ -d "$library" ]; then export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$library; fi
done

# The same versions as the server's. Sanitizers need a nightly compiler.
[ Cargo.lock -nt ../Cargo.lock ] || cp ../Cargo.lock .
cargo fuzz build --dev --sanitizer none

# Unoptimized, a numeric of 130,000 digits takes many seconds, so the timeout is long.
host=$(rustc --print host-tuple)
for target in "$@"; do
    mkdir -p "corpus/$target" "artifacts/$target"
    FRESHET_CORPUS=corpus/$target "target/$host/debug/$target" "corpus/$target" -artifact_prefix="artifacts/$target/" \
        -max_total_time="$seconds" -max_len=1024 -timeout=60 \
        -fork=1 -ignore_crashes=1 -ignore_timeouts=1 -ignore_ooms=1 || true
done

finds=$(find artifacts -type f)
[ -z "$finds" ] || die "Give each of these to its program in fuzz/target/*/debug to see what fails:"$'\n'"$finds"

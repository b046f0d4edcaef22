//! Checks how RocksDB is compiled, and sets how a debug build is linked.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is = |name: &str, value: &str| env::var(name).is_ok_and(|it| it == value);
    // Without this macro RocksDB 11.8 calls fsync, which on macOS leaves data in the drive's cache.
    println!("cargo::rerun-if-env-changed=CXXFLAGS");
    println!("cargo::rerun-if-env-changed=ROCKSDB_LIB_DIR");
    let has_full_fsync = env::var("CXXFLAGS").is_ok_and(|it| it.contains("-DHAVE_FULLFSYNC"));
    if is("CARGO_CFG_TARGET_OS", "macos") && !has_full_fsync && env::var("ROCKSDB_LIB_DIR").is_err()
    {
        println!(
            "cargo::error=commits would not survive a power cut: \
             run `make setup` first, or set CXXFLAGS=-DHAVE_FULLFSYNC"
        );
    }
    // The memory test counts a debug build's code against a limit that is meant for the release.
    // Only on this target is the default linker LLD, which can fold identical functions.
    if is("PROFILE", "debug") && is("TARGET", "x86_64-unknown-linux-gnu") {
        println!("cargo::rustc-link-arg-bins=-Wl,--icf=all");
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}

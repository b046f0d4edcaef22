#![no_main]

use freshetdb::fuzz::BINARY;

libfuzzer_sys::fuzz_target!(init: BINARY.write_seeds(), |data: &[u8]| (BINARY.run)(data));

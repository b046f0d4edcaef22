#![no_main]

use freshetdb::fuzz::TEXT;

libfuzzer_sys::fuzz_target!(init: TEXT.write_seeds(), |data: &[u8]| (TEXT.run)(data));

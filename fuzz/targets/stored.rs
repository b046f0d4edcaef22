#![no_main]

use freshetdb::fuzz::STORED;

libfuzzer_sys::fuzz_target!(init: STORED.write_seeds(), |data: &[u8]| (STORED.run)(data));

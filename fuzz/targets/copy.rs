#![no_main]

use freshetdb::fuzz::COPY;

libfuzzer_sys::fuzz_target!(init: COPY.write_seeds(), |data: &[u8]| (COPY.run)(data));

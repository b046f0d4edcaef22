#![no_main]

use freshetdb::fuzz::STATEMENTS;

libfuzzer_sys::fuzz_target!(init: STATEMENTS.write_seeds(), |data: &[u8]| (STATEMENTS.run)(data));

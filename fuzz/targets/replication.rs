#![no_main]

use freshetdb::fuzz::REPLICATION;

libfuzzer_sys::fuzz_target!(init: REPLICATION.write_seeds(), |data: &[u8]| (REPLICATION.run)(data));

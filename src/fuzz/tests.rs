//! A quick slice of the fuzzing: every seed, and random edits of the seeds.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngAlgorithm, TestRng, TestRunner};

use super::*;

const CASES: u32 = 3000;

/// The edits are the same on every run. Finding new faults is the long run's job.
fn exercise(target: &Target) {
    let seeds = (target.seeds)();
    seeds.iter().for_each(|seed| (target.run)(seed));

    let piece = prop_oneof![
        vec(any::<u8>(), 0..3),
        (select(seeds.clone()), any::<Index>(), 1..12_usize).prop_map(|(seed, start, length)| {
            seed[start.index(seed.len())..].iter().take(length).copied().collect()
        }),
    ];
    let edits = vec((any::<Index>(), 0..4_usize, piece), 1..4);
    let inputs = (select(seeds), edits).prop_map(|(mut input, edits)| {
        for (start, length, piece) in edits {
            let start = start.index(input.len() + 1);
            input.splice(start..input.len().min(start + length), piece);
        }
        input
    });
    let config = ProptestConfig { failure_persistence: None, ..ProptestConfig::with_cases(CASES) };
    let random = TestRng::deterministic_rng(RngAlgorithm::default());
    let outcome = TestRunner::new_with_rng(config, random).run(&inputs, |input| {
        (target.run)(&input);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn values_in_text() {
    exercise(&TEXT);
}

#[test]
fn values_in_binary() {
    exercise(&BINARY);
}

#[test]
fn stored_values() {
    exercise(&STORED);
}

#[test]
fn a_bag_whose_counts_overflow_is_damaged() {
    let entry = b"\xff\xff\xff\xff\xff\xff\xff\xff\x7f\0";
    let error = crate::format::Layout::Bag.count(&entry.repeat(2)).unwrap_err();
    assert_eq!(error.state, crate::error::SqlState::DataCorrupted);
}

#[test]
fn copy_data() {
    exercise(&COPY);
}

#[test]
fn replication_messages() {
    exercise(&REPLICATION);
}

#[test]
fn sql_statements() {
    for seed in statement_seeds() {
        let sql = String::from_utf8(seed).unwrap();
        parser::parse(&sql).expect(&sql);
    }
    exercise(&STATEMENTS);
}

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::format::Write;
use crate::storage::scanner::Scanner;
use crate::storage::{Batch, Run, Store};

const LANES: u16 = 3;

/// Consecutive numbers go to different lanes.
fn key(number: u16) -> Bytes {
    [(number % LANES) as u8].into_iter().chain(number.to_be_bytes()).collect()
}

/// Some values are too large to be held in a batch.
fn value(number: u16) -> Bytes {
    vec![number as u8; if number.is_multiple_of(800) { MAX_LANE_BYTES + 1 } else { 1 }].into()
}

fn writes(numbers: impl IntoIterator<Item = u16>, is_put: bool) -> Vec<Write> {
    numbers.into_iter().map(|number| (key(number), is_put.then(|| value(number)))).collect()
}

fn read(snapshot: &StoreSnapshot, from: u16, direction: Direction, limit: usize) -> Vec<u16> {
    let lanes = (0..LANES as u8).map(|lane| {
        let start = [lane].into_iter().chain(from.to_be_bytes()).collect();
        Lane { range: KeyRange { start, end: Bytes::from_slice(&[lane + 1]) }, shared_bytes: 1 }
    });
    let stages = [lanes.collect()].into_iter();
    let mut scanner = OrderedScanner::new(snapshot.clone(), stages, direction);
    let numbers = std::iter::from_fn(|| {
        let (key, found) = scanner.next().unwrap()?;
        let number = u16::from_be_bytes([key[1], key[2]]);
        assert_eq!(*found, *value(number));
        if number.is_multiple_of(7) {
            scanner.pause();
        }
        Some(number)
    });
    numbers.take(limit).collect()
}

#[test]
fn every_snapshot_reads_its_own_keys_whatever_gaps_others_have_found() {
    let steps = vec((0..7u8, 0..900u16, 1..400u16), 1..25);
    proptest!(ProptestConfig::with_cases(40), |(steps in steps)| {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path(), 64 << 20).unwrap();
        store.write(Batch::of(&writes(0..900, true))).unwrap();
        let mut model: BTreeSet<u16> = (0..900).collect();
        let mut moments = Vec::new();
        for (kind, start, length) in steps {
            let (is_put, length) = (kind >= 4, if kind == 4 { length % 9 + 1 } else { length });
            let changes = writes(start..start + length, is_put);
            let layered = store.snapshot().under(&[Run::sorted(Batch::of(&changes)).into()]);
            if kind == 6 {
                let (files, mut batch) = (store.files_of(Batch::of(&changes)).unwrap(), Batch::default());
                batch.add_files(&files);
                store.write(batch).unwrap();
            } else {
                store.write(Batch::of(&changes)).unwrap();
            }
            model.retain(|number| !(start..start + length).contains(number));
            model.extend((start..start + length).filter(|_| is_put));
            moments.push((if length % 3 == 0 { layered } else { store.snapshot() }, model.clone()));
            // The newest snapshot sometimes sits out, so that an older one finds the gap.
            for (snapshot, model) in moments.iter().rev().skip(usize::from(start % 2)).take(4) {
                let mut expected: Vec<_> = model.range(start / 4..).copied().collect();
                for direction in [Direction::Forward, Direction::Backward] {
                    prop_assert_eq!(&read(snapshot, start / 4, direction, usize::MAX), &expected);
                    expected.reverse();
                }
            }
        }
    });
}

#[test]
fn the_ends_of_a_queue_are_read_without_crossing_its_tombstones() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path(), 64 << 20).unwrap();
    store.write(Batch::of(&writes(0..9000, true))).unwrap();
    store.write(Batch::of(&writes((1..3000).chain(6000..9000), false))).unwrap();
    let crossed_by = |direction, expected: [u16; 2]| {
        let before = tombstones_crossed();
        assert_eq!(read(&store.snapshot(), 0, direction, 2), expected);
        tombstones_crossed() - before
    };
    assert!(crossed_by(Direction::Forward, [0, 3000]) >= 2999);
    assert!(crossed_by(Direction::Backward, [5999, 5998]) >= 3000);
    for taken in 3000..4000 {
        store.write(Batch::of(&writes([taken], false))).unwrap();
        assert!(crossed_by(Direction::Forward, [0, taken + 1]) < 200);
        assert!(crossed_by(Direction::Backward, [5999, 5998]) < 200);
    }
}

#[test]
fn a_short_queue_is_scanned_without_crossing_its_tombstones() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path(), 64 << 20).unwrap();
    store.write(Batch::of(&writes(0..9000, false))).unwrap();
    for number in 9000..9500 {
        store.write(Batch::of(&writes([number], true))).unwrap();
        store.write(Batch::of(&writes([number - 5], false))).unwrap();
        let before = tombstones_crossed();
        let mut scanner = Scanner::new(store.snapshot(), vec![keys::everything()]);
        let count = std::iter::from_fn(|| scanner.next().unwrap().map(drop)).count();
        assert_eq!(count, usize::from(number - 8999).min(5));
        assert!(number == 9000 || tombstones_crossed() - before < 200, "at {number}");
    }
}

#[test]
fn a_key_that_is_written_while_a_gap_is_recorded_is_not_lost() {
    let folder = tempfile::tempdir().unwrap();
    let (store, is_done) = (Store::open(folder.path(), 64 << 20).unwrap(), AtomicBool::new(false));
    store.write(Batch::of(&writes(0..3000, false))).unwrap();
    let found = std::thread::scope(|threads| {
        threads.spawn(|| {
            while !is_done.load(Relaxed) {
                read(&store.snapshot(), 0, Direction::Forward, 5);
            }
        });
        let round = |number: &u16| {
            store.write(Batch::of(&writes([*number], true))).unwrap();
            let found = read(&store.snapshot(), 0, Direction::Forward, 5);
            store.write(Batch::of(&writes([*number], false))).unwrap();
            found == [*number]
        };
        let found = (0..500).map(|step| step * 101 % 3000).filter(round).count();
        is_done.store(true, Relaxed);
        found
    });
    assert_eq!(found, 500);
}

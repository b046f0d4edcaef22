use std::thread;

use tempfile::TempDir;

use super::keys::MAX_KEYS_IN_TABLE;
use super::*;
use crate::error::SqlState;
use crate::storage::Store;

const TABLE: RelationId = RelationId(1);

/// Transactions that all write to `TABLE`. Their key sets spill after a few thousand keys.
fn writers<const N: usize>() -> (TempDir, [Locks; N]) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path(), 64 << 20).unwrap();
    let table = LockTable::new(0, SpillPool::new(store.scratch().clone()));
    let writers = std::array::from_fn(|_| {
        let locks = Locks::new(table.clone(), Arc::default());
        assert_eq!(locks.lock_table(TABLE, LockMode::RowExclusive, false), Ok(LockOutcome::AtOnce));
        locks
    });
    (folder, writers)
}

#[test]
fn a_key_is_free_again_once_released() {
    let (_folder, [first, second]) = writers();
    first.lock_key(TABLE, b"kept", true).unwrap();
    let mark = first.count();
    first.lock_key(TABLE, b"released", true).unwrap();
    first.release_since(mark);
    assert_eq!(second.lock_key(TABLE, b"released", false), Ok(LockOutcome::AtOnce));
    assert_eq!(second.lock_key(TABLE, b"kept", false), Ok(LockOutcome::Refused));
    assert_eq!(second.lock_table(TABLE, LockMode::Share, false), Ok(LockOutcome::Refused));
    second.set_timeout(Some(Duration::from_millis(1)));
    let error = second.lock_key(TABLE, b"kept", true).unwrap_err();
    assert_eq!(error.state, SqlState::LockNotAvailable);
}

#[test]
fn a_deadlock_has_one_victim() {
    let (_folder, [first, second]) = writers();
    first.lock_key(TABLE, b"a", true).unwrap();
    second.lock_key(TABLE, b"b", true).unwrap();
    let threads = [(first, b"b"), (second, b"a")].map(|(locks, key)| {
        thread::spawn(move || locks.lock_key(TABLE, key, true).map_err(|error| error.state))
    });
    let outcomes = threads.map(|thread| thread.join().unwrap());
    assert!(outcomes.contains(&Err(SqlState::DeadlockDetected)), "{outcomes:?}");
    assert!(outcomes.iter().any(Result::is_ok), "{outcomes:?}");
}

fn try_lock(locks: &Locks, key: usize) -> bool {
    locks.lock_key(TABLE, &key.to_be_bytes(), false).unwrap() != LockOutcome::Refused
}

#[test]
fn a_key_set_holds_exactly_its_keys_through_spills_and_rollbacks() {
    let (_folder, [bulk, other]) = writers();
    assert!(try_lock(&other, 50_000));
    let held_by_bulk = |keys: &[usize]| {
        let mark = other.count();
        let held: Vec<_> = keys.iter().copied().filter(|key| !try_lock(&other, *key)).collect();
        other.release_since(mark);
        held
    };
    let mut marks = Vec::new();
    for keys in [0..500, 500..2000, 0..10_000, 0..20_000, 19_000..20_010] {
        marks.push((bulk.count(), held_by_bulk(&[0, 499, 1999, 2000, 9999, 19_999, 20_009])));
        assert!(keys.into_iter().all(|key| try_lock(&bulk, key)));
    }
    assert!(bulk.table.state.lock().lock_count() <= MAX_KEYS_IN_TABLE + 1);
    assert!(!try_lock(&bulk, 50_000));
    assert_eq!(held_by_bulk(&[0, 5000, 20_009, 20_010, 50_000]), [0, 5000, 20_009]);
    assert_eq!(marks[3].1, [0, 499, 1999, 2000, 9999]);
    for (mark, held) in marks.into_iter().rev() {
        bulk.release_since(mark);
        assert!(try_lock(&bulk, 30_000));
        assert_eq!(held_by_bulk(&[30_000]), [30_000]);
        bulk.release_since(mark);
        assert_eq!(held_by_bulk(&[0, 499, 1999, 2000, 9999, 19_999, 20_009, 30_000]), held);
    }
}

#[test]
fn a_deadlock_between_key_sets_has_one_victim() {
    let (_folder, [first, second]) = writers();
    assert!((0..9000).all(|key| try_lock(&first, key) && try_lock(&second, 10_000 + key)));
    let threads = [(first, 12_000_usize), (second, 8999)].map(|(locks, key)| {
        thread::spawn(move || locks.lock_key(TABLE, &key.to_be_bytes(), true).map_err(|e| e.state))
    });
    let outcomes = threads.map(|thread| thread.join().unwrap());
    assert!(outcomes.contains(&Err(SqlState::DeadlockDetected)), "{outcomes:?}");
    assert!(outcomes.contains(&Ok(LockOutcome::AfterWaiting)), "{outcomes:?}");
}

#[test]
fn racing_writers_never_get_the_same_key() {
    let (_folder, writers) = writers::<3>();
    let threads = writers.map(|locks| {
        thread::spawn(|| ((0..12_000).filter(|key| try_lock(&locks, *key)).collect(), locks))
    });
    let outcomes: [(Vec<_>, _); 3] = threads.map(|thread| thread.join().unwrap());
    let mut won: Vec<_> = outcomes.iter().flat_map(|(keys, _)| keys).collect();
    won.sort_unstable();
    assert!(won.len() > 6000 && won.windows(2).all(|pair| pair[0] != pair[1]));
}

#[test]
fn very_many_references_keep_out_parents_but_not_children() {
    let (_folder, [bulk, child, parent]) = writers();
    let index = RelationId(2);
    bulk.set_timeout(Some(Duration::from_millis(1)));
    parent.set_timeout(Some(Duration::from_millis(1)));
    parent.lock_reference(index, b"deleted", true).unwrap();
    let last = 2 * ESCALATION_THRESHOLD;
    for value in 0..=last {
        bulk.lock_reference(index, &value.to_be_bytes(), false).unwrap();
    }
    assert!(bulk.count() < ESCALATION_THRESHOLD + 10);
    let refusal = |grant: Result<LockOutcome>| grant.unwrap_err().state;
    assert_eq!(refusal(bulk.lock_reference(index, b"deleted", false)), SqlState::LockNotAvailable);
    assert_eq!(
        refusal(parent.lock_reference(index, &last.to_be_bytes(), true)),
        SqlState::LockNotAvailable
    );
    assert_eq!(child.lock_reference(index, &last.to_be_bytes(), false), Ok(LockOutcome::AtOnce));
}

use std::thread;

use super::*;
use crate::error::SqlState;

const TABLE: RelationId = RelationId(1);

/// Transactions that all write to `TABLE`.
fn writers<const N: usize>() -> [Locks; N] {
    let table = Arc::<LockTable>::default();
    std::array::from_fn(|_| {
        let locks = Locks::new(table.clone(), Arc::default());
        assert_eq!(locks.lock_table(TABLE, LockMode::RowExclusive, false), Ok(Grant::AtOnce));
        locks
    })
}

#[test]
fn a_key_is_free_again_once_released() {
    let [first, second] = writers();
    first.lock_key(TABLE, b"kept", true).unwrap();
    let mark = first.count();
    first.lock_key(TABLE, b"released", true).unwrap();
    first.release_since(mark);
    assert_eq!(second.lock_key(TABLE, b"released", false), Ok(Grant::AtOnce));
    assert_eq!(second.lock_key(TABLE, b"kept", false), Ok(Grant::Refused));
    assert_eq!(second.lock_table(TABLE, LockMode::Share, false), Ok(Grant::Refused));
    second.set_timeout(Some(Duration::from_millis(1)));
    let error = second.lock_key(TABLE, b"kept", true).unwrap_err();
    assert_eq!(error.state, SqlState::LockNotAvailable);
}

#[test]
fn a_deadlock_has_one_victim() {
    let [first, second] = writers();
    first.lock_key(TABLE, b"a", true).unwrap();
    second.lock_key(TABLE, b"b", true).unwrap();
    let threads = [(first, b"b"), (second, b"a")].map(|(locks, key)| {
        thread::spawn(move || locks.lock_key(TABLE, key, true).map_err(|error| error.state))
    });
    let outcomes = threads.map(|thread| thread.join().unwrap());
    assert!(outcomes.contains(&Err(SqlState::DeadlockDetected)), "{outcomes:?}");
    assert!(outcomes.iter().any(Result::is_ok), "{outcomes:?}");
}

#[test]
fn escalation_waits_for_a_moment_alone() {
    let [bulk, other] = writers();
    for key in 0..=KEYS_BEFORE_ESCALATION {
        bulk.lock_key(TABLE, &key.to_be_bytes(), true).unwrap();
    }
    assert_eq!(other.lock_key(TABLE, b"free", false), Ok(Grant::AtOnce));
    other.release_since(0);
    bulk.lock_key(TABLE, b"one more", true).unwrap();
    other.lock_table(TABLE, LockMode::RowExclusive, false).unwrap();
    assert_eq!(other.lock_key(TABLE, b"free", false), Ok(Grant::Refused));
}

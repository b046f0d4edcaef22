use std::thread;

use super::*;
use crate::error::SqlState;

const TABLE: RelationId = RelationId(1);

/// Transactions that all write to `TABLE`.
fn writers<const N: usize>() -> [Locks; N] {
    let table = LockTable::new(0);
    std::array::from_fn(|_| {
        let locks = Locks::new(table.clone(), Arc::default());
        assert_eq!(locks.lock_table(TABLE, LockMode::RowExclusive, false), Ok(LockOutcome::AtOnce));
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
    assert_eq!(second.lock_key(TABLE, b"released", false), Ok(LockOutcome::AtOnce));
    assert_eq!(second.lock_key(TABLE, b"kept", false), Ok(LockOutcome::Refused));
    assert_eq!(second.lock_table(TABLE, LockMode::Share, false), Ok(LockOutcome::Refused));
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
    for key in 0..=FULL_ESCALATION_THRESHOLD {
        bulk.lock_key(TABLE, &key.to_be_bytes(), true).unwrap();
    }
    assert_eq!(other.lock_key(TABLE, b"free", false), Ok(LockOutcome::AtOnce));
    other.release_since(0);
    bulk.lock_key(TABLE, b"one more", true).unwrap();
    other.lock_table(TABLE, LockMode::RowExclusive, false).unwrap();
    assert_eq!(other.lock_key(TABLE, b"free", false), Ok(LockOutcome::Refused));
}

#[test]
fn in_company_the_free_keys_are_taken_and_others_keep_theirs() {
    let [bulk, other] = writers();
    other.lock_key(TABLE, b"kept", true).unwrap();
    for key in 0..2 * ESCALATION_THRESHOLD {
        assert_eq!(bulk.lock_key(TABLE, &key.to_be_bytes(), true), Ok(LockOutcome::AtOnce));
    }
    assert!(bulk.count() < ESCALATION_THRESHOLD + 10);
    assert_eq!(bulk.lock_key(TABLE, b"kept", false), Ok(LockOutcome::Refused));
    assert_eq!(other.lock_key(TABLE, b"kept", false), Ok(LockOutcome::AtOnce));
    assert_eq!(other.lock_key(TABLE, b"free", false), Ok(LockOutcome::Refused));
    bulk.release_since(0);
    assert_eq!(other.lock_key(TABLE, b"free", false), Ok(LockOutcome::AtOnce));
}

#[test]
fn the_keys_of_many_transactions_are_bounded_together() {
    let [late, earlier @ ..] = writers::<11>();
    let key = |writer: usize, row: usize| [writer, row].map(usize::to_be_bytes).concat();
    let lock = |locks: &Locks, writer, rows| {
        (0..rows)
            .all(|row| locks.lock_key(TABLE, &key(writer, row), false) == Ok(LockOutcome::AtOnce))
    };
    for (writer, locks) in earlier.iter().enumerate() {
        assert!(lock(locks, writer, MIN_LOCKS_FOR_PRESSURE / 10));
    }
    assert!(lock(&late, 10, 20_000));
    assert!(late.count() < ESCALATION_THRESHOLD_UNDER_PRESSURE + 10);
    assert_eq!(late.lock_key(TABLE, &key(0, 0), false), Ok(LockOutcome::Refused));
    assert_eq!(earlier[0].lock_key(TABLE, &key(10, 19_999), false), Ok(LockOutcome::Refused));
}

#[test]
fn very_many_references_keep_out_parents_but_not_children() {
    let [bulk, child, parent] = writers();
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

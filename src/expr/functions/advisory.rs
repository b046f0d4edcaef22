//! Advisory locks, which mean what the application says, and the hash that names them by a text.

use crate::expr::prelude::*;
use crate::expr::{AdvisoryLock, LockScope};

/// Each function takes one `bigint` or two `integer`s.
macro_rules! for_both_keys {
    ($($name:literal $returns:ident $body:expr;)+) => {
        &[$(
            scalar($name, &[INT8], $returns, $body).volatile(),
            scalar($name, &[INT4, INT4], $returns, $body).volatile(),
        )+]
    };
}

pub(super) static LOCKS: &[Function] = for_both_keys! {
    "pg_advisory_lock" VOID |call| lock(call, true, LockScope::Session);
    "pg_advisory_lock_shared" VOID |call| lock(call, false, LockScope::Session);
    "pg_advisory_xact_lock" VOID |call| lock(call, true, LockScope::Transaction);
    "pg_advisory_xact_lock_shared" VOID |call| lock(call, false, LockScope::Transaction);
    "pg_try_advisory_lock" BOOL |call| try_lock(call, true, LockScope::Session);
    "pg_try_advisory_lock_shared" BOOL |call| try_lock(call, false, LockScope::Session);
    "pg_try_advisory_xact_lock" BOOL |call| try_lock(call, true, LockScope::Transaction);
    "pg_try_advisory_xact_lock_shared" BOOL |call| try_lock(call, false, LockScope::Transaction);
    "pg_advisory_unlock" BOOL |call| ok(call.session()?.unlock(named(call, true)?));
    "pg_advisory_unlock_shared" BOOL |call| ok(call.session()?.unlock(named(call, false)?));
};

pub(super) static FUNCTIONS: &[Function] = &[
    scalar("pg_advisory_unlock_all", &[], VOID, |call| {
        call.session()?.unlock_all();
        ok("")
    })
    .volatile(),
    scalar("hashtext", &[TEXT], INT4, |call| ok(lookup3(call.text(0)?.as_bytes()).cast_signed()))
        .infallible(),
];

fn named(call: &Call, is_exclusive: bool) -> Result<AdvisoryLock> {
    let key = (call.session()?.database_id(), call.integer(0)?, call.optional(1, Call::int4)?);
    Ok(AdvisoryLock { key, is_exclusive })
}

fn lock(call: &Call, is_exclusive: bool, scope: LockScope) -> Result<Datum> {
    call.session()?.lock(named(call, is_exclusive)?, scope, true)?;
    ok("")
}

fn try_lock(call: &Call, is_exclusive: bool, scope: LockScope) -> Result<Datum> {
    ok(call.session()?.lock(named(call, is_exclusive)?, scope, false)?)
}

/// Bob Jenkins's hash, with PostgreSQL's seed and its own treatment of the last bytes.
fn lookup3(bytes: &[u8]) -> u32 {
    let mut state = [(0x9e37_79b9_u32 + 3_923_095).wrapping_add(bytes.len() as u32); 3];
    let absorb = |state: &mut [u32; 3], block: &[u8; 12]| {
        for (word, bytes) in state.iter_mut().zip(block.as_chunks().0) {
            *word = word.wrapping_add(u32::from_le_bytes(*bytes));
        }
    };
    let (blocks, tail) = bytes.as_chunks();
    for block in blocks {
        absorb(&mut state, block);
        for (round, bits) in [4, 6, 8, 16, 19, 4].into_iter().enumerate() {
            let [a, b, c] = [0, 1, 2].map(|offset| (round + offset) % 3);
            state[a] = state[a].wrapping_sub(state[c]) ^ state[c].rotate_left(bits);
            state[c] = state[c].wrapping_add(state[b]);
        }
    }
    let mut last = [0; 12];
    for (at, byte) in tail.iter().enumerate() {
        last[at + usize::from(at >= 8)] = *byte;
    }
    absorb(&mut state, &last);
    for (round, bits) in [14, 11, 25, 16, 4, 14, 24].into_iter().enumerate() {
        let (target, source) = ((round + 2) % 3, state[(round + 1) % 3]);
        state[target] = (state[target] ^ source).wrapping_sub(source.rotate_left(bits));
    }
    state[2]
}

//! Counters: the state of sequences, and the row ids of tables that have no primary key.
//!
//! A counter lives in memory, outside all transactions: no transaction waits for another to use it,
//! and a rollback does not turn it back. A commit stores the counters that its transaction drew
//! from, so no committed value is given out again after a crash.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;

use crate::catalog::Sequence;
use crate::epoch::Committer;
use crate::error::{Result, bail};
use crate::format::Counter;
use crate::plan::RelationId;
use crate::sync::Mutex;

pub type SharedCounter = Arc<Mutex<Counter>>;

#[derive(Default)]
pub struct Counters(Mutex<Used>);

/// The counters that have been used since the store was opened.
#[derive(Default)]
struct Used {
    /// The store generation in which the counters were loaded.
    generation: u64,
    counters: HashMap<RelationId, SharedCounter>,
}

impl Counters {
    pub fn get(&self, relation: RelationId, committer: &Committer) -> Result<SharedCounter> {
        let mut used = self.0.lock();
        let generation = committer.generation();
        // The store has been reopened, so the counters are loaded again. A commit that restarted a
        // sequence may have been stored although it reported an error.
        if used.generation != generation {
            *used = Used { generation, ..Used::default() };
        }
        match used.counters.entry(relation) {
            Entry::Occupied(entry) => Ok(entry.get().clone()),
            Entry::Vacant(entry) => {
                let stored = committer.snapshot().store.counter(relation)?;
                let counter = stored.unwrap_or(Counter { last: 0, is_called: true });
                Ok(entry.insert(Arc::new(Mutex::new(counter))).clone())
            }
        }
    }

    pub fn forget(&self, relation: RelationId) {
        self.0.lock().counters.remove(&relation);
    }
}

/// Implements `nextval`.
pub fn advance(counter: &mut Counter, name: &str, sequence: &Sequence) -> Result<i64> {
    let Sequence { increment, min, max, cycles, .. } = *sequence;
    if counter.is_called {
        let next = counter.last.checked_add(increment);
        let (end, limit, restart) =
            if increment > 0 { ("maximum", max, min) } else { ("minimum", min, max) };
        counter.last = match next.filter(|next| (min..=max).contains(next)) {
            Some(next) => next,
            None if cycles => restart,
            None => bail!(
                SequenceGeneratorLimitExceeded,
                "nextval: reached {end} value of sequence \"{name}\" ({limit})"
            ),
        };
    }
    counter.is_called = true;
    Ok(counter.last)
}

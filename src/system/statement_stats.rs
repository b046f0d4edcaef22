//! The counters behind `pg_stat_statements`.
//!
//! Every statement that ends updates them, so that takes one hash lookup under a lock that few
//! sessions share. A statement's text is only prepared when its entry is made.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use hashbrown::HashMap;

use crate::catalog::{DatabaseId, RoleId};
use crate::limits::MAX_COUNTED_STATEMENTS;
use crate::sync::Mutex;
use crate::types::Timestamp;

const SHARDS: usize = 8;
const ENTRIES_PER_SHARD: usize = MAX_COUNTED_STATEMENTS / SHARDS;
/// A full shard drops this many entries at once, so that it is seldom sorted.
const EVICTED_AT_ONCE: usize = ENTRIES_PER_SHARD / 20;
/// Each eviction multiplies the survivors' usage by this, so a statement that is no longer run goes
/// in the end.
const USAGE_DECAY: f64 = 0.95;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct StatementKey {
    pub role: RoleId,
    pub database: DatabaseId,
    pub query_id: i64,
}

/// The times are in milliseconds.
#[derive(Clone, Default)]
pub(super) struct Tally {
    pub text: Arc<str>,
    pub calls: i64,
    pub rows: i64,
    pub total_time: f64,
    pub min_time: f64,
    pub max_time: f64,
    pub mean_time: f64,
    /// The sum of the squared distances from the mean, as in Welford's algorithm.
    pub squares: f64,
    usage: f64,
}

impl Tally {
    fn add(&mut self, time: f64, rows: u64) {
        self.min_time = if self.calls == 0 { time } else { self.min_time.min(time) };
        self.max_time = self.max_time.max(time);
        self.calls += 1;
        self.usage += 1.0;
        self.rows = self.rows.saturating_add_unsigned(rows);
        self.total_time += time;
        let distance = time - self.mean_time;
        self.mean_time += distance / self.calls as f64;
        self.squares += distance * (time - self.mean_time);
    }
}

pub struct StatementStats {
    shards: [Mutex<HashMap<StatementKey, Tally>>; SHARDS],
    evictions: AtomicI64,
    reset_at: Mutex<Timestamp>,
}

impl Default for StatementStats {
    fn default() -> Self {
        let reset_at = Mutex::new(Timestamp::now());
        Self { shards: Default::default(), evictions: AtomicI64::new(0), reset_at }
    }
}

impl StatementStats {
    /// Counts one execution. `text` is only called for a statement that has no entry yet.
    pub fn record(
        &self,
        key: StatementKey,
        time: Duration,
        rows: u64,
        text: impl FnOnce() -> String,
    ) {
        let shard = &self.shards[key.query_id.cast_unsigned() as usize % SHARDS];
        let time = time.as_secs_f64() * 1e3;
        if let Some(tally) = shard.lock().get_mut(&key) {
            return tally.add(time, rows);
        }
        let new = Tally { text: text().into(), ..Tally::default() };
        let mut entries = shard.lock();
        if entries.len() >= ENTRIES_PER_SHARD {
            evict(&mut entries);
            self.evictions.fetch_add(1, Relaxed);
        }
        entries.entry(key).or_insert(new).add(time, rows);
    }

    pub(super) fn list(&self) -> Vec<(StatementKey, Tally)> {
        let mut all = Vec::new();
        for shard in &self.shards {
            all.extend(shard.lock().iter().map(|(key, tally)| (*key, tally.clone())));
        }
        all
    }

    /// Returns how often entries have been evicted, and when all were last removed.
    pub(super) fn history(&self) -> (i64, Timestamp) {
        (self.evictions.load(Relaxed), *self.reset_at.lock())
    }

    pub(super) fn remove(&self, is_chosen: impl Fn(&StatementKey) -> bool) {
        self.shards.iter().for_each(|shard| shard.lock().retain(|key, _| !is_chosen(key)));
    }

    pub(super) fn reset(&self) {
        self.remove(|_| true);
        self.evictions.store(0, Relaxed);
        *self.reset_at.lock() = Timestamp::now();
    }
}

fn evict(entries: &mut HashMap<StatementKey, Tally>) {
    let mut by_usage: Vec<_> = entries.iter().map(|(key, tally)| (tally.usage, *key)).collect();
    by_usage.select_nth_unstable_by(EVICTED_AT_ONCE, |a, b| a.0.total_cmp(&b.0));
    for (_, key) in &by_usage[..EVICTED_AT_ONCE] {
        entries.remove(key);
    }
    entries.values_mut().for_each(|tally| tally.usage *= USAGE_DECAY);
}

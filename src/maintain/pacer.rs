//! Decides when a backfill may read its next chunk, and how large the chunk is. The pacer never
//! reads the clock: its caller passes the time.

use std::time::{Duration, Instant};

/// A rate-limited job reads about this many chunks a second.
const CHUNKS_PER_SECOND: f64 = 20.0;
/// A rate-limited job that was delayed may catch up by at most this many chunks.
const BURST_CHUNKS: f64 = 5.0;
const MIN_CHUNK_ROWS: f64 = 16.0;
const FIRST_CHUNK_ROWS: f64 = 256.0;
/// A chunk's cost is only known afterwards, so sizes grow by at most this factor.
const MAX_GROWTH: f64 = 32.0;
/// The last chunk of a scan may be this much larger than the one before it. A chunk in between would
/// read and write most groups once more.
const MAX_LAST_GROWTH: f64 = 512.0;
/// If a chunk overran its time budget by more than this factor, its cost per row is no guide to the
/// next one's, which is then at most [`FIRST_CHUNK_ROWS`].
const MAX_SHRINKING: f64 = 8.0;
/// The fraction of a piece's memory that a chunk aims to fill. It is below 1 because a chunk that
/// overflows to disk is slow.
const TARGET_MEMORY: f64 = 0.75;
/// A chunk that fills this multiple of a piece's memory must have made the operators emit far more
/// than its own rows.
const EXCESSIVE_MEMORY: f64 = 2.0;

/// One job's rate limit, as a token bucket, and the cost of its last chunk.
pub struct Pacer {
    rate_limit: Option<u64>,
    /// How many rows the job may read as of `refilled`. It is negative after a chunk that read too
    /// many.
    allowance: f64,
    refilled: Instant,
    last_chunk: Option<Cost>,
}

/// What a chunk cost, including the work of all downstream operators.
#[derive(Clone, Copy)]
pub struct Cost {
    pub rows: i64,
    pub time: Duration,
    /// The fraction of a piece's memory that its changes filled.
    pub memory: f64,
}

/// How far a scan has come.
#[derive(Clone, Copy)]
pub struct ScanRows {
    pub ahead: i64,
    /// How many rows of earlier chunks the job's operators may read again.
    pub reread: i64,
}

impl Pacer {
    pub fn new(rate_limit: Option<u64>, now: Instant) -> Self {
        Self { rate_limit, allowance: 0.0, refilled: now, last_chunk: None }
    }

    pub fn is_limited(&self) -> bool {
        self.rate_limit.is_some()
    }

    pub fn set_rate_limit(&mut self, rate_limit: Option<u64>, now: Instant) {
        if rate_limit != self.rate_limit {
            *self = Self { last_chunk: self.last_chunk, ..Self::new(rate_limit, now) };
        }
    }

    /// Returns when the next chunk may begin, or None while the job is paused.
    pub fn ready_at(&self) -> Option<Instant> {
        let Some(rate) = self.rate_limit else { return Some(self.refilled) };
        let lacking = (step(rate) - self.allowance).max(0.0);
        (rate > 0).then(|| self.refilled + Duration::from_secs_f64(lacking / rate as f64))
    }

    /// Returns the number of rows for a chunk that begins at or after [`Self::ready_at`].
    pub fn chunk_rows(&mut self, budget: Duration, scan: ScanRows, now: Instant) -> i64 {
        let mut affordable =
            self.last_chunk.map_or(FIRST_CHUNK_ROWS, |Cost { rows, time, memory }| {
                // A lack of memory stops chunks from growing, but does not shrink them. That might
                // not help: a window may emit its whole partition for a chunk of any size.
                let growth = budget.div_duration_f64(time).min((TARGET_MEMORY / memory).max(1.0));
                // Costs may rise with a chunk's size, so a leap to the end leaves half unused.
                let is_last = scan.ahead as f64 <= rows as f64 * MAX_LAST_GROWTH.min(growth / 2.0);
                let growth = growth.min(if is_last { MAX_LAST_GROWTH } else { MAX_GROWTH });
                let most = if growth < 1.0 / MAX_SHRINKING { FIRST_CHUNK_ROWS } else { f64::MAX };
                (rows as f64 * growth).clamp(MIN_CHUNK_ROWS, most)
            });
        // If rereading earlier rows dominates the cost, a smaller chunk would be no cheaper. Chunks
        // as large as all earlier ones together keep the whole scan linear.
        let is_costly = |cost: Cost| cost.time > budget || cost.memory > EXCESSIVE_MEMORY;
        if self.last_chunk.is_some_and(is_costly) {
            affordable = affordable.max(scan.reread as f64);
        }
        let Some(rate) = self.rate_limit else { return affordable as i64 };
        let earned = (now - self.refilled).as_secs_f64() * rate as f64;
        self.allowance = (self.allowance + earned).min(step(rate) * BURST_CHUNKS);
        self.refilled = now;
        affordable.min(self.allowance).max(1.0) as i64
    }

    pub fn note_chunk(&mut self, cost: Cost) {
        self.allowance -= cost.rows as f64;
        self.last_chunk = Some(cost);
    }

    /// Makes the next chunk start small again, as when another scan begins whose rows may cost much
    /// more.
    pub fn forget_cost(&mut self) {
        self.last_chunk = None;
    }
}

/// Returns the allowance, in rows, that a rate-limited job waits for before it reads a chunk.
fn step(rate: u64) -> f64 {
    (rate as f64 / CHUNKS_PER_SECOND).max(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::maintain::step::CHUNK_BUDGET;

    const SHORT_BUDGET: Duration = Duration::from_millis(100);

    fn endless(reread: i64) -> ScanRows {
        ScanRows { ahead: i64::MAX, reread }
    }

    /// Runs a job for ten seconds of made-up time, and returns its rows and its longest chunk.
    fn simulate(rate_limit: Option<u64>, row_cost: Duration, budget: Duration) -> (i64, Duration) {
        let start = Instant::now();
        let (mut pacer, mut now) = (Pacer::new(rate_limit, start), start);
        let (mut total, mut longest) = (0, Duration::ZERO);
        while let Some(ready) = pacer.ready_at() {
            now = now.max(ready);
            if now - start > Duration::from_secs(10) {
                break;
            }
            let rows = pacer.chunk_rows(budget, endless(0), now);
            let took = row_cost * rows as u32;
            pacer.note_chunk(Cost { rows, time: took, memory: 0.0 });
            (now, total, longest) = (now + took, total + rows, longest.max(took));
        }
        (total, longest)
    }

    #[test]
    fn a_job_reads_at_its_rate_limit() {
        for rate in [0, 1, 7, 30, 1000, 50_000] {
            let (rows, _) = simulate(Some(rate), Duration::from_micros(1), CHUNK_BUDGET);
            let allowed = rate as i64 * 10;
            assert!(rows <= allowed && rows >= allowed * 98 / 100 - 1, "{rows} rows at {rate}/s");
        }
    }

    #[test]
    fn chunks_grow_to_the_budget_and_no_further() {
        for budget in [SHORT_BUDGET / 25, SHORT_BUDGET] {
            let (_, longest) = simulate(None, Duration::from_micros(3), budget);
            assert!(longest <= budget && longest > budget / 2, "{longest:?} in {budget:?}");
        }
    }

    #[test]
    fn chunks_grow_no_further_than_memory_allows() {
        let now = Instant::now();
        let mut pacer = Pacer::new(None, now);
        pacer.note_chunk(Cost { rows: 1000, time: SHORT_BUDGET, memory: TARGET_MEMORY / 2.0 });
        assert_eq!(pacer.chunk_rows(CHUNK_BUDGET, endless(50_000), now), 2000);
    }

    #[test]
    fn a_scan_leaps_to_its_end_if_time_and_memory_allow() {
        let now = Instant::now();
        let next = |ahead, millis, memory| {
            let mut pacer = Pacer::new(None, now);
            pacer.note_chunk(Cost { rows: 1000, time: Duration::from_millis(millis), memory });
            pacer.chunk_rows(CHUNK_BUDGET, ScanRows { ahead, reread: 0 }, now).min(ahead)
        };
        assert_eq!(next(400_000, 1, 0.0), 400_000);
        assert_eq!(
            [next(600_000, 1, 0.0), next(400_000, 20, 0.0), next(400_000, 1, 0.01)],
            [32_000; 3]
        );
    }

    #[test]
    fn a_job_that_rereads_its_rows_at_each_chunk_takes_linear_time() {
        let (now, row_cost, total) = (Instant::now(), Duration::from_micros(10), 20_000_000);
        let (mut pacer, mut done, mut spent) = (Pacer::new(None, now), 0, Duration::ZERO);
        while done < total {
            let rows = pacer.chunk_rows(CHUNK_BUDGET, endless(done), now).min(total - done);
            done += rows;
            let time = row_cost * done as u32;
            pacer.note_chunk(Cost { rows, time, memory: done as f64 / 100_000.0 });
            spent += time;
        }
        assert!(spent < row_cost * 4 * total as u32, "{spent:?}");
    }
}

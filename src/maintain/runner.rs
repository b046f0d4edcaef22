//! The threads that run steps in the background.
//!
//! One of them, the *leader*, waits for news and for the scheduler's next step. It runs that step
//! itself, and first hands the lead to another thread, which it starts if there is none. So a step
//! that never ends holds up no other.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;

use super::MaintainerCore;
use super::scheduler::Next;
use super::state::MaintainerState;
use super::step::JobStep;
use super::watch::Report;
use crate::epoch::Forecast;
use crate::error::Result;
use crate::sync::{Mutex, MutexGuard};
use crate::threads;
use crate::types::Timestamp;

/// While commits keep coming, the leader looks for news this often and is not woken by each.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// This replaces [`POLL_INTERVAL`] while views are being read or subscribed to.
const EAGER_POLL_INTERVAL: Duration = Duration::from_millis(2);
/// If a requested tick has not led to a step within this time, as during an outage, it is requested
/// again.
const TICK_RETRY_MICROS: i64 = 1_000_000;
/// An alarm may be months away, and a sleep does not notice that the machine was suspended or its
/// clock was set. So the thread looks at the clock at least this often.
const MAX_SLEEP_MICROS: i64 = 60_000_000;
const MAX_IDLE_RUNNERS: usize = 3;

struct RunnerPool {
    shared: Arc<MaintainerCore>,
    /// The channel on which the leader is woken. The runner that holds this lock is the leader.
    bell: Mutex<Receiver<()>>,
    /// How many runners are not running a step.
    idle: AtomicUsize,
}

pub(super) fn start(shared: Arc<MaintainerCore>) -> Result<()> {
    let bell = Mutex::new(shared.committer.bell().1);
    Arc::new(RunnerPool { shared, bell, idle: AtomicUsize::new(0) }).add_runner()
}

impl RunnerPool {
    fn add_runner(self: &Arc<Self>) -> Result<()> {
        let pool = self.clone();
        self.idle.fetch_add(1, SeqCst);
        let started = threads::spawn("runner", move || pool.run());
        started.map(drop).inspect_err(|_| _ = self.idle.fetch_sub(1, SeqCst))
    }

    fn run(self: &Arc<Self>) {
        loop {
            let bell = self.bell.lock();
            let mut state = self.shared.state.lock();
            let Some((step, forecast)) = self.lead(&mut state, &bell) else { return };
            drop(bell);
            if self.idle.fetch_sub(1, SeqCst) == 1 {
                // If no thread can be started, there is no leader until this one has finished its
                // step.
                self.add_runner().ok();
            }
            self.shared.run_step(&mut state, step, forecast);
            drop(state);
            self.shared.ring();
            if self.idle.fetch_add(1, SeqCst) >= MAX_IDLE_RUNNERS {
                self.idle.fetch_sub(1, SeqCst);
                return;
            }
        }
    }

    /// Waits for the next step, which comes with a forecast if it is early. Returns None at shutdown.
    fn lead(
        &self,
        state: &mut MutexGuard<'_, MaintainerState>,
        bell: &Receiver<()>,
    ) -> Option<(JobStep, Option<Arc<Forecast>>)> {
        while !state.is_closing {
            self.shared.catch_up(state);
            let (now, alarm_at) = (Instant::now(), self.tick(state));
            let reports = state.check_views(now);
            if !reports.is_empty() {
                MutexGuard::unlocked(state, || reports.into_iter().for_each(Report::log));
                continue;
            }
            let step_at = match state.scheduler.next_step(now) {
                Next::Ready(step) => return Some((step, None)),
                Next::Wait(time) => time,
            };
            if let Some(forecast) = self.shared.committer.forecast()
                && let Some(step) = state.early_step(&forecast, &self.shared.engine, now)
            {
                forecast.writer_core.leave();
                return Some((step, Some(forecast)));
            }
            let is_eager =
                !state.feeds.is_empty() || state.read_at.is_some_and(|it| now < it + POLL_INTERVAL);
            let interval = if is_eager { EAGER_POLL_INTERVAL } else { POLL_INTERVAL };
            let poll_at = state.news_at.map(|time| time + interval).filter(|time| now < *time);
            if poll_at.is_none() {
                self.shared.committer.ring_at_next_news();
            }
            let check_at = state.watch.due_at;
            MutexGuard::unlocked(state, || {
                match [step_at, alarm_at, poll_at, check_at].into_iter().flatten().min() {
                    Some(deadline) => bell.recv_deadline(deadline).ok(),
                    None => bell.recv().ok(),
                }
            });
        }
        None
    }

    /// Asks for a tick for the jobs whose alarms are due, and returns the time of the next alarm.
    fn tick(&self, state: &mut MaintainerState) -> Option<Instant> {
        let (now, mut due) = (Timestamp::now(), Vec::new());
        for (job, alarm) in state.alarms.iter_mut().filter(|(_, alarm)| **alarm <= now) {
            *alarm = Timestamp(now.0 + TICK_RETRY_MICROS);
            due.push(*job);
        }
        if !due.is_empty() {
            self.shared.committer.tick(due);
        }
        let micros = state.alarms.values().min()?.0.saturating_sub(now.0).min(MAX_SLEEP_MICROS);
        Instant::now().checked_add(Duration::from_micros(micros as u64))
    }
}

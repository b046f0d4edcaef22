//! Directed tests of the timing policy. The simulation checks that any schedule is correct, and
//! these check that the scheduler chooses the intended one.

use std::time::{Duration, Instant};

use super::{
    Cut, Limits, Next, PinnedVersion, Scheduler, Size, Step, StepEnd, StepProgress, Weighed,
};
use crate::format::Epoch;
use crate::plan::RelationId;

const TABLE: RelationId = RelationId(1);
const OTHER_TABLE: RelationId = RelationId(2);
const A: RelationId = RelationId(10);
const B: RelationId = RelationId(11);
const MEMORY: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq)]
struct Version {
    dirty_bytes: usize,
}

impl Weighed for Version {
    fn is_shared(&self) -> bool {
        false
    }

    fn dirty_bytes(&self) -> usize {
        self.dirty_bytes
    }
}

struct Fixture {
    scheduler: Scheduler<(), Version>,
    now: Instant,
}

fn millis(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn progress(step: &Step<(), Version>) -> StepProgress<Version> {
    let (version, frontier) = (step.version.clone(), step.target);
    StepProgress { version, frontier, busy: Duration::ZERO, next_size: Size::Small }
}

impl Fixture {
    /// Each job is given with its one input, and is readable and current at epoch 0.
    fn new(jobs: &[(RelationId, RelationId)]) -> Self {
        let limits = Limits { small_steps: 1, dirty_bytes: MEMORY };
        let mut scheduler = Scheduler::new(limits, Epoch(0), ());
        for (id, input) in jobs {
            scheduler.add_job(*id, vec![*input], Version::default(), Some(Epoch(0)));
            scheduler.make_readable(*id);
        }
        Self { scheduler, now: Instant::now() }
    }

    fn write(&mut self, table: RelationId) -> Epoch {
        let epoch = self.scheduler.latest().next();
        self.scheduler.advance(epoch, ());
        self.scheduler.note_change(table, self.now);
        epoch
    }

    /// Changes `TABLE`, and makes a step of `A` due at once.
    fn write_and_hurry(&mut self) {
        let epoch = self.write(TABLE);
        self.scheduler.hurry(A, epoch);
    }

    #[track_caller]
    fn step(&mut self, job: RelationId) -> Step<(), Version> {
        let Next::Ready(step) = self.scheduler.next_step(self.now) else {
            panic!("no step is due")
        };
        assert_eq!(step.job, job);
        step
    }

    /// How long a worker is told to wait.
    #[track_caller]
    fn wait(&mut self) -> Option<Duration> {
        let Next::Wait(time) = self.scheduler.next_step(self.now) else { panic!("a step is due") };
        time.map(|time| time - self.now)
    }

    fn end(&mut self, step: &Step<(), Version>, progress: StepProgress<Version>) {
        self.scheduler.end_step(step.job, step.id, StepEnd::Done(progress), self.now);
    }

    /// Runs the step that is due, and returns its target.
    #[track_caller]
    fn run(&mut self, job: RelationId) -> Epoch {
        let step = self.step(job);
        self.end(&step, progress(&step));
        step.target
    }

    #[track_caller]
    fn cut(&mut self) -> Cut<Version> {
        let Next::Ready(cut) = self.scheduler.next_checkpoint(self.now) else {
            panic!("no checkpoint is due")
        };
        cut
    }
}

#[test]
fn changes_gather_for_100_ms_and_one_step_takes_them_all() {
    let mut it = Fixture::new(&[(A, TABLE)]);
    it.write(OTHER_TABLE);
    assert_eq!(it.wait(), None);
    it.write(TABLE);
    it.now += millis(60);
    let last = it.write(TABLE);
    assert_eq!(it.wait(), Some(millis(40)));
    it.now += millis(40);
    assert_eq!(it.run(A), last);
    assert_eq!(it.wait(), None);
}

#[test]
fn a_read_makes_a_view_and_its_upstreams_eager_for_a_while() {
    let mut it = Fixture::new(&[(A, TABLE), (B, A)]);
    it.scheduler.note_read(B, it.now);
    let epoch = it.write(TABLE);
    assert_eq!((it.run(A), it.run(B)), (epoch, epoch));
    it.now += millis(100);
    it.write(TABLE);
    assert_eq!(it.wait(), Some(millis(100)));
}

#[test]
fn waiting_readers_share_two_pins_of_which_only_the_newer_moves() {
    let mut it = Fixture::new(&[(A, TABLE)]);
    let first = it.write(TABLE);
    let older = it.scheduler.pin_jobs(&[A], it.now);
    assert_eq!(it.scheduler.pin_jobs(&[A], it.now), older);
    it.write(TABLE);
    let newer = it.scheduler.pin_jobs(&[A], it.now);
    let last = it.write(TABLE);
    assert_eq!(it.scheduler.pin_jobs(&[A], it.now), newer);
    it.scheduler.hurry(A, last);
    assert_eq!(it.run(A), first);
    assert!(matches!(it.scheduler.read(Some(older), A), PinnedVersion::Ready(_)));
    assert_eq!(it.scheduler.read(Some(newer), A), PinnedVersion::Behind);
    assert_eq!(it.run(A), last);
}

#[test]
fn a_subscribed_job_stops_at_each_epoch_until_it_lags() {
    let mut it = Fixture::new(&[(A, TABLE)]);
    it.scheduler.set_subscribed(A, true);
    let epochs = [(); 4].map(|()| it.write(TABLE));
    assert_eq!(it.run(A), epochs[0]);
    it.now += millis(1001);
    assert_eq!((it.run(A), it.run(A)), (epochs[1], epochs[3]));
}

#[test]
fn a_step_that_never_ends_only_delays_other_jobs() {
    let mut it = Fixture::new(&[(A, TABLE), (B, OTHER_TABLE)]);
    it.write_and_hurry();
    it.step(A);
    let epoch = it.write(OTHER_TABLE);
    it.scheduler.hurry(B, epoch);
    assert_eq!(it.wait(), Some(millis(50)));
    it.now += millis(50);
    assert_eq!(it.run(B), epoch);

    // The runaway has used up its patience, so later steps do not wait for it at all.
    let epoch = it.write(OTHER_TABLE);
    it.scheduler.hurry(B, epoch);
    assert_eq!(it.run(B), epoch);
}

#[test]
fn a_checkpoint_is_due_once_the_replay_budget_is_spent() {
    let mut it = Fixture::new(&[(A, TABLE)]);
    for due_in in [Duration::from_secs(10), Duration::ZERO] {
        it.write_and_hurry();
        let step = it.step(A);
        it.end(&step, StepProgress { busy: millis(250), ..progress(&step) });
        assert_eq!(it.scheduler.checkpoint_due_at(), Some(it.now + due_in));
    }
    let cut = it.cut();
    assert_eq!(it.scheduler.trimmable_in_table(TABLE), Some(Epoch(0)));
    it.scheduler.end_checkpoint(&cut, true, it.now);
    assert_eq!(it.scheduler.trimmable_in_table(TABLE), Some(Epoch(2)));
    assert_eq!(it.scheduler.checkpoint_due_at(), None);
}

#[test]
fn the_memory_limit_stops_large_steps_and_twice_as_much_stops_all() {
    for (dirty_bytes, next_size, may_step) in [
        (MEMORY, Size::Large, true),
        (MEMORY + 1, Size::Large, false),
        (2 * MEMORY, Size::Small, true),
        (2 * MEMORY + 1, Size::Small, false),
    ] {
        let mut it = Fixture::new(&[(A, TABLE)]);
        it.write_and_hurry();
        let step = it.step(A);
        it.end(
            &step,
            StepProgress { version: Version { dirty_bytes }, next_size, ..progress(&step) },
        );
        assert_eq!(it.scheduler.checkpoint_due_at(), Some(it.now));
        it.write_and_hurry();
        assert_eq!(it.scheduler.waits_for_checkpoint(A), !may_step);
        assert_eq!(matches!(it.scheduler.next_step(it.now), Next::Ready(_)), may_step);
    }
}

#[test]
fn a_step_that_ends_early_does_not_shorten_what_is_valid() {
    let mut it = Fixture::new(&[(A, TABLE)]);
    let unchanged = [(); 3].map(|()| it.write(OTHER_TABLE));
    it.write_and_hurry();
    let step = it.step(A);
    it.end(&step, StepProgress { frontier: unchanged[0], ..progress(&step) });
    assert_eq!(it.scheduler.valid_through(A), Some(unchanged[2]));
}

#[test]
fn a_backfill_that_waited_for_its_upstream_is_not_starved_by_writers() {
    // Recovery cannot tell that the epoch between the two checkpoints did not change the upstream.
    let mut it = Fixture::new(&[(A, TABLE)]);
    let epoch = it.write(OTHER_TABLE);
    it.scheduler.add_job(B, vec![A], Version::default(), Some(epoch));
    it.scheduler.note_unknown_changes(TABLE, epoch, it.now);
    it.scheduler.set_chunk_time(B, Some(it.now));

    // Each step of the upstream is out of date by the time that it ends.
    for _ in 0..2 {
        let step = it.step(A);
        it.write(TABLE);
        assert_eq!(it.wait(), None);
        it.end(&step, progress(&step));
        it.now += millis(100);
    }
    assert!(it.step(B).reads_chunk);
}

#[test]
fn an_early_step_leaves_earlier_pins_their_version_and_later_epochs_to_the_next_step() {
    let mut fixture = Fixture::new(&[(A, TABLE), (B, A)]);
    assert!(!fixture.scheduler.may_step_early(B, fixture.now));
    let step = fixture.scheduler.begin_early_step(A, Size::Small, fixture.now).unwrap();
    assert_eq!((step.frontier, step.target), (Some(Epoch(0)), Epoch(1)));
    let before = fixture.scheduler.pin_all(fixture.now);
    fixture.write(TABLE);
    let at = fixture.scheduler.pin_all(fixture.now);
    fixture.write(TABLE);
    let stepped = Version { dirty_bytes: 1 };
    fixture.end(&step, StepProgress { version: stepped.clone(), ..progress(&step) });

    let read = |pin| fixture.scheduler.read(pin, A);
    assert_eq!(read(Some(before)), PinnedVersion::Ready(&Version::default()));
    assert_eq!(read(Some(at)), PinnedVersion::Ready(&stepped));
    assert_eq!(read(None), PinnedVersion::Behind);
}

#[test]
fn a_job_steps_early_only_if_it_is_current_and_is_read_or_seldom_changed() {
    let mut fixture = Fixture::new(&[(A, TABLE)]);
    let may_step = |it: &Fixture, later| it.scheduler.may_step_early(A, it.now + millis(later));
    assert!(may_step(&fixture, 0));
    fixture.write_and_hurry();
    assert!(!may_step(&fixture, 100));
    let step = fixture.step(A);
    fixture.end(&step, progress(&step));
    assert!(!may_step(&fixture, 99) && may_step(&fixture, 100));
    fixture.scheduler.note_read(A, fixture.now);
    assert!(may_step(&fixture, 0));
}

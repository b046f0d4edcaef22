//! A *pass* computes a job's next version, one piece after another.
//!
//! A piece holds whole changes of rows, so between two pieces the inputs are in a state that they
//! could have been in, and the operators cannot tell a piece from a commit. Each piece reads the
//! writes of those before it. No one else sees them until the whole pass has ended, so a pass that
//! is dropped leaves nothing behind.
//!
//! A lookup join reads its table as of the end of the pass. So the changes of such tables go first,
//! beginning with the join that is furthest downstream.
//!
//! A piece that reaches a recursion is followed by one more piece for each round that it changes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::piece::Piece;
use super::version::Version;
use crate::catalog::{FragmentId, Vnode};
use crate::error::{Control, Result};
use crate::format::{Changes, keys};
use crate::plan::RelationId;
use crate::plan::fragment::Distribution;
use crate::spill::{Overflow, Overlay};
use crate::storage::{ColumnCache, HotState, Layer, Scratch, StoreSnapshot, Writes};
use crate::stream::backfill::{Advance, Standing};
use crate::stream::{
    LogTarget, Packet, Payload, PieceInput, PieceOutcome, Placement, Rounds, Routes, Tables,
    Workers, run_inline,
};
use crate::sync::Mutex;
use crate::types::Timestamp;

/// How many sets of workers are kept for the next large steps.
const IDLE_WORKER_SETS: usize = 2;
/// A round of a recursion with up to this many changes runs on the pass's own thread.
const INLINE_ROUND_CHANGES: usize = 256;

/// The blocks of one input's change log.
pub(super) type LogBlocks<'a> = Box<dyn Iterator<Item = Result<Arc<Changes>>> + Send + 'a>;

/// What all passes share.
pub(super) struct Engine {
    pub scratch: Scratch,
    pub columns: ColumnCache,
    pub inline_rows: usize,
    idle_workers: Mutex<Vec<Workers>>,
}

/// The parameters of one pass.
pub(super) struct PassSetting {
    pub job: RelationId,
    pub routes: Arc<Routes>,
    pub control: Arc<Control>,
    pub workers: u32,
    pub now: Timestamp,
    pub log: Option<Arc<LogTarget>>,
    /// The tables as they are after all the changes of the pass.
    pub tables: Tables,
}

pub(super) struct Pass<'a> {
    engine: &'a Engine,
    setting: &'a PassSetting,
    /// The job's state before the pass.
    base: StoreSnapshot,
    overlay: Overlay,
    /// The job's hot state. Only a small pass has one, and it runs on the calling thread.
    hot: Option<&'a mut HotState>,
    placement: Placement,
    /// The version so far. Its store is `overlay` over `base`.
    pub version: Version,
    /// The `Start` and `Wake` messages to send to single-vnode fragments with the next piece.
    calls: Vec<(FragmentId, Payload)>,
    workers: Option<Workers>,
    pub changes_applied: usize,
    pub logged_bytes: u64,
    /// The processor time that the operators have used, summed over all threads.
    pub processor_time: Duration,
}

impl Engine {
    pub fn new(scratch: Scratch, columns: ColumnCache, inline_rows: usize) -> Self {
        Self { scratch, columns, inline_rows, idle_workers: Mutex::default() }
    }
}

impl<'a> Pass<'a> {
    /// `base` is a private copy of `from.store`, which a concurrent checkpoint does not change. If
    /// it has deferred writes, `hot` must hold them all.
    pub fn new(
        engine: &'a Engine,
        setting: &'a PassSetting,
        from: &Version,
        base: StoreSnapshot,
        hot: Option<&'a mut HotState>,
    ) -> Self {
        assert!(hot.is_some() || base.deferred().is_empty(), "the pass would miss deferred writes");
        let mut version = Version { store: base.clone(), ..from.clone() };
        let due = version.alarms.extract_if(.., |_, alarm| *alarm <= setting.now);
        let calls = due.map(|(fragment, _)| (fragment, Payload::Wake)).collect();
        let (overlay, workers) = (Overlay::new(engine.scratch.clone()), None);
        Self {
            engine,
            setting,
            base,
            overlay,
            placement: if hot.is_some() { Placement::Inline } else { Placement::Workers },
            hot,
            version,
            calls,
            workers,
            changes_applied: 0,
            logged_bytes: 0,
            processor_time: Duration::ZERO,
        }
    }

    /// Makes the pass run on the calling thread, even without a hot state.
    pub fn inline(mut self) -> Self {
        self.placement = Placement::Inline;
        self
    }

    /// The layers that the pass has written.
    pub fn layers(&self) -> Vec<Layer> {
        self.overlay.layers()
    }

    /// Begins the backfill, with all rows of the inputs ahead of the scans, and starts the
    /// single-vnode fragments. `input` returns a relation's snapshot and row count.
    pub fn start(&mut self, input: impl Fn(RelationId) -> (StoreSnapshot, u64)) -> Result<()> {
        let (routes, mut writes) = (&self.setting.routes, Writes::default());
        for (route, scan) in routes.scans() {
            let (upstream, rows) = input(scan.upstream);
            writes.extend(scan.begin(
                &route.fragment,
                (&upstream, &self.setting.tables),
                rows as i64,
            )?);
        }
        self.add_writes(writes)?;
        let scans = routes.scans().into_iter().map(|(route, _)| &route.fragment);
        let scans = scans.map(|it| Ok((it.id, Standing::load(it, &self.version.store)?)));
        self.version.scans = Some(Arc::new(scans.collect::<Result<_>>()?));
        let singletons =
            routes.iter().filter(|it| it.fragment.distribution == Distribution::Single);
        self.calls.extend(singletons.map(|route| (route.fragment.id, Payload::Start)));
        self.run_piece(Vec::new(), None, self.new_overflow()).map(drop)
    }

    /// Applies logged changes. `log` gives an input's changes, if it has any, and may be asked
    /// again. A small pass that finds too many stops with `Stop::Outgrown`, and its step runs again
    /// as a large one.
    pub fn apply<'l>(&mut self, log: impl Fn(RelationId) -> Option<LogBlocks<'l>>) -> Result<()> {
        let (routes, mut piece) = (&*self.setting.routes, Piece::new(self.new_overflow()));
        // The changes of an input count once, even if it is read twice.
        let mut counted = BTreeSet::new();
        // Nothing may reach the left side of a lookup join before all its table's changes have.
        let calls = std::mem::take(&mut self.calls);
        for (scan, table) in routes.lookups() {
            self.feed((log(table), counted.insert(table)), &[scan.fragment.id], &mut piece)?;
        }
        self.calls = calls;
        let mut readers = BTreeMap::<_, Vec<_>>::new();
        for (route, scan) in routes.scans().into_iter().filter(|(_, scan)| !scan.is_looked_up) {
            readers.entry(scan.upstream).or_default().push(route.fragment.id);
        }
        for (input, scans) in readers {
            self.feed((log(input), counted.insert(input)), &scans, &mut piece)?;
        }
        self.apply_piece(piece)
    }

    /// Adds an input's changes to the piece for some of its scans, and runs each piece that fills.
    fn feed(
        &mut self,
        (blocks, counts): (Option<LogBlocks<'_>>, bool),
        scans: &[FragmentId],
        piece: &mut Piece,
    ) -> Result<()> {
        for block in blocks.into_iter().flatten() {
            let changes = piece.add(scans, block?);
            self.changes_applied += if counts { changes } else { 0 };
            let is_full = piece.fills_memory();
            if self.hot.is_some() && (is_full || self.changes_applied > self.engine.inline_rows) {
                self.setting.control.outgrow();
            }
            self.setting.control.check()?;
            if is_full && !piece.make_room() {
                let next = Piece::new(self.new_overflow());
                self.apply_piece(std::mem::replace(piece, next))?;
            }
        }
        Ok(())
    }

    /// Backfills about `rows` rows from the first unfinished scan. Returns the fraction of a
    /// piece's memory that they filled.
    pub fn read_chunk(
        &mut self,
        rows: i64,
        input: impl Fn(RelationId) -> (StoreSnapshot, u64),
    ) -> Result<f64> {
        let Some((fragment, standing)) = self.version.reading_scan() else { return Ok(0.0) };
        let (route, rows) = (self.setting.routes.of(*fragment), rows.min(standing.tally.ahead));
        let vnodes = standing.unfinished.iter().copied().collect();
        let by_worker = self.placement.split(route, vnodes, |vnode| *vnode);
        let (workers, is_last) = (by_worker.len() as i64, rows == standing.tally.ahead);
        let packet = |(index, (worker, vnodes))| {
            // The workers' shares differ a little, so equal parts would leave a last small chunk.
            let rows =
                if is_last { rows } else { rows / workers + i64::from(index < rows % workers) };
            let payload = Payload::Chunk { vnodes, rows };
            (rows > 0).then_some(Packet { worker, fragment: *fragment, payload })
        };
        let packets = (0..).zip(by_worker).filter_map(packet).collect();
        self.run_piece(
            packets,
            route.scan().map(|scan| input(scan.upstream).0),
            self.new_overflow(),
        )
    }

    /// Removes the writes to the job's own relation from the pass, and returns layers that contain
    /// them. A table's index uses this, because its entries belong in the table store.
    pub fn take_rows(&mut self) -> Result<Vec<Layer>> {
        let fresh = Overlay::new(self.engine.scratch.clone());
        let layers = std::mem::replace(&mut self.overlay, fresh).layers();
        let mut kept = Writes::default();
        for range in keys::everything().without(&keys::relation_range(self.setting.job)) {
            let mut cursor = Layer::writes(&layers, &range);
            while let Some((key, value)) = cursor.next()? {
                kept.push(key, value);
                if kept.memory_bytes() > self.engine.scratch.memory().slice_weight() {
                    self.add_writes(std::mem::take(&mut kept))?;
                }
            }
        }
        self.add_writes(kept).map(|()| layers)
    }

    fn apply_piece(&mut self, piece: Piece) -> Result<()> {
        let overflow = piece.overflow.clone();
        let packets = piece.into_packets(&self.setting.routes, self.placement);
        self.run_piece(packets, None, overflow).map(drop)
    }

    fn new_overflow(&self) -> Arc<Overflow> {
        Arc::new(Overflow::new(self.engine.scratch.clone(), self.setting.control.clone()))
    }

    fn run_piece(
        &mut self,
        mut packets: Vec<Packet>,
        upstream: Option<StoreSnapshot>,
        overflow: Arc<Overflow>,
    ) -> Result<f64> {
        let (PassSetting { routes, .. }, placement) = (self.setting, self.placement);
        packets.extend(self.calls.drain(..).map(|(fragment, payload)| Packet {
            worker: placement.worker(routes.of(fragment), Vnode::FIRST),
            fragment,
            payload,
        }));
        if packets.is_empty() {
            return Ok(0.0);
        }
        let mut rounds = Rounds::new(routes, &overflow);
        self.run_packets((packets, placement), upstream, &overflow, &mut rounds)?;
        let mut fullness = overflow.fullness();
        while let Some(release) = rounds.release() {
            // A deep recursion has many small rounds, which are not worth waking the workers for.
            let is_small = release.changes <= self.engine.inline_rows.min(INLINE_ROUND_CHANGES);
            let placement = if is_small { Placement::Inline } else { placement };
            overflow.renew();
            let packets = release.packets(routes, placement);
            self.run_packets((packets, placement), None, &overflow, &mut rounds)?;
            fullness = fullness.max(overflow.fullness());
        }
        Ok(fullness)
    }

    fn run_packets(
        &mut self,
        (packets, placement): (Vec<Packet>, Placement),
        upstream: Option<StoreSnapshot>,
        overflow: &Arc<Overflow>,
        rounds: &mut Rounds<'_>,
    ) -> Result<()> {
        let PassSetting { job, routes, control, now, log, tables, .. } = self.setting;
        let input = PieceInput {
            routes: routes.clone(),
            state: self.version.store.clone(),
            tables: tables.clone(),
            upstream,
            is_backfilling: !self.version.is_filled(),
            log: log.clone(),
            overflow: overflow.clone(),
            now: *now,
            placement,
        };
        let mut outcome = match placement {
            Placement::Inline => run_inline(&input, packets, self.hot.as_deref_mut()),
            Placement::Workers => self.workers()?.run(&input, packets)?,
        };
        outcome.fault.take().map_or(Ok(()), Err)?;
        control.check()?;
        rounds.hold(std::mem::take(&mut outcome.held))?;
        let write = |writes: Writes| self.add_writes(writes).map(|()| self.version.store.clone());
        let errors = outcome.store_errors((*job, input.state), overflow, write)?;
        self.version.tally.errors += errors;
        self.absorb(outcome)
    }

    fn absorb(&mut self, mut outcome: PieceOutcome) -> Result<()> {
        self.version.tally.rows += outcome.rows;
        self.version.check_counts()?;
        self.logged_bytes += outcome.logged_bytes;
        self.processor_time += outcome.processor_time;
        for (fragment, time) in outcome.alarms {
            let alarm = self.version.alarms.entry(fragment).or_insert(time);
            *alarm = time.min(*alarm);
        }
        if let Some(scans) = self.version.scans.as_mut().filter(|_| !outcome.advances.is_empty()) {
            for (fragment, standing) in Arc::make_mut(scans) {
                let mut sum = Advance::default();
                for (_, advance) in outcome.advances.iter_mut().filter(|(id, _)| id == fragment) {
                    sum.tally += advance.tally;
                    sum.finished.append(&mut advance.finished);
                }
                let scan = &self.setting.routes.of(*fragment).fragment;
                outcome.writes.extend(standing.advance(scan, &sum)?);
            }
        }
        for spill in outcome.spills {
            self.overlay.append(spill, || self.setting.control.check())?;
        }
        self.add_writes(outcome.writes)
    }

    fn add_writes(&mut self, writes: Writes) -> Result<()> {
        self.overlay.add_run(writes.into(), self.engine.scratch.memory().step_write_bytes())?;
        self.version.store = self.base.under(&self.overlay.layers());
        Ok(())
    }

    fn workers(&mut self) -> Result<&Workers> {
        let idle = || self.engine.idle_workers.lock().pop();
        let count = self.setting.workers;
        let workers = self.workers.take().or_else(idle).filter(|it| it.count() == count);
        Ok(self.workers.insert(workers.map_or_else(|| Workers::start(count), Ok)?))
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        if let Some(workers) = self.workers.take() {
            let mut idle = self.engine.idle_workers.lock();
            let surplus = (idle.len() == IDLE_WORKER_SETS).then(|| idle.remove(0));
            idle.push(workers);
            drop((idle, surplus));
        }
    }
}

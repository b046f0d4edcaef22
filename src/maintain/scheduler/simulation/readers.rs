//! Statements, transactions and cursors. Each read is compared with the view's query.

use std::rc::Rc;

use rand::prelude::*;

use super::server::{Server, Status};
use super::tables::Snapshot;
use super::trace::Event;
use super::views::{Build, Query, Version};
use super::workers::Workers;
use crate::format::Epoch;
use crate::maintain::scheduler::{PinId, PinnedVersion};
use crate::plan::RelationId;

#[derive(Default)]
pub struct Readers {
    statements: Vec<PinnedReader>,
    transactions: Vec<PinnedReader>,
    /// Versions that are held without a pin.
    cursors: Vec<Version>,
}

struct PinnedReader {
    pin: PinId,
    began_at: Epoch,
    views: Vec<Wanted>,
}

struct Wanted {
    query: Rc<Query>,
    build: Build,
    /// The pin's epoch when the view was last found ready.
    ready_at: Option<Epoch>,
    is_awaited: bool,
}

impl Readers {
    pub fn begin_statement(&mut self, server: &mut Server) {
        let readable = server.views_with(Status::Readable);
        let count = server.rng.random_range(1..=2);
        let ids = match self.statements.last() {
            // Statements share a pin only if they want the same views, which chance seldom brings.
            Some(last) if server.rng.random() => {
                let ids = last.views.iter().map(|view| view.query.id);
                ids.filter(|id| readable.contains(id)).collect()
            }
            _ => Vec::from_iter(readable.choose_multiple(&mut server.rng, count).copied()),
        };
        for id in &ids {
            if let PinnedVersion::Ready(version) = server.scheduler.read(None, *id) {
                check_rows(version, &server.views[id].query, &server.tables.latest());
            }
        }
        let pin = server.scheduler.pin_jobs(&ids, server.now);
        let mut reader = PinnedReader::new(pin, ids, server);
        (0..reader.views.len()).for_each(|place| reader.wait_for(place, server));
        self.statements.push(reader);
    }

    pub fn begin_transaction(&mut self, server: &mut Server) {
        let pin = server.scheduler.pin_all(server.now);
        self.transactions.push(PinnedReader::new(pin, server.views_with(Status::Readable), server));
    }

    /// Lets one transaction wait for one more of its views.
    pub fn read_in_transaction(&mut self, server: &mut Server) {
        let reader = self.transactions.choose_mut(&mut server.rng);
        if let Some(reader) = reader.filter(|reader| !reader.views.is_empty()) {
            reader.wait_for(server.rng.random_range(0..reader.views.len()), server);
        }
    }

    /// Ends a statement that still waits, a transaction or a cursor.
    pub fn end_one(&mut self, server: &mut Server) {
        let readers = match server.rng.random_range(0..3) {
            0 => &mut self.statements,
            1 => &mut self.transactions,
            _ => return drop(self.cursors.pop()),
        };
        if !readers.is_empty() {
            readers.swap_remove(server.rng.random_range(0..readers.len())).release(server);
        }
    }

    pub fn end_all(&mut self, server: &mut Server) {
        let readers = self.statements.drain(..).chain(self.transactions.drain(..));
        readers.for_each(|reader| reader.release(server));
        self.cursors.clear();
    }

    /// Lets a waiting statement run a step on its own thread.
    pub fn help(&mut self, workers: &mut Workers, server: &mut Server) {
        let Some(reader) = self.statements.choose(&mut server.rng) else { return };
        let Some(view) = reader.views.choose(&mut server.rng) else { return };
        let (epoch, _) = server.scheduler.pinned(reader.pin);
        if let Some(step) = server.scheduler.step_towards(view.query.id, epoch, server.now) {
            workers.begin(step, server);
        }
    }

    /// Wakes every reader, and ends the statements that have nothing left to wait for.
    pub fn wake(&mut self, server: &mut Server) {
        self.transactions.iter_mut().for_each(|reader| reader.read(server));
        self.statements.iter_mut().for_each(|reader| reader.read(server));
        for reader in self.statements.extract_if(.., |reader| reader.awaited().next().is_none()) {
            for id in reader.views.iter().map(|view| view.query.id) {
                server.scheduler.note_read(id, server.now);
                if let PinnedVersion::Ready(version) = server.scheduler.read(Some(reader.pin), id)
                    && server.rng.random_bool(0.2)
                {
                    self.cursors.push(version.clone());
                }
            }
            reader.release(server);
        }
    }

    /// Yields the views that are awaited by readers which began at or before this epoch.
    pub fn awaited_since(&self, epoch: Epoch) -> impl Iterator<Item = &Query> {
        let readers = self.statements.iter().chain(&self.transactions);
        readers.filter(move |reader| reader.began_at <= epoch).flat_map(PinnedReader::awaited)
    }
}

impl PinnedReader {
    fn new(pin: PinId, ids: Vec<RelationId>, server: &mut Server) -> Self {
        let views = ids.iter().map(|id| &server.views[id]).map(|view| Wanted {
            query: view.query.clone(),
            build: view.build,
            ready_at: None,
            is_awaited: false,
        });
        let reader = Self { pin, began_at: server.scheduler.latest(), views: views.collect() };
        server.record(Event::Pinned(pin, reader.began_at, ids));
        reader
    }

    fn wait_for(&mut self, place: usize, server: &mut Server) {
        let (epoch, _) = server.scheduler.pinned(self.pin);
        self.views[place].is_awaited = true;
        server.scheduler.hurry(self.views[place].query.id, epoch);
    }

    fn awaited(&self) -> impl Iterator<Item = &Query> {
        let views = self.views.iter().filter(|view| view.is_awaited && view.ready_at.is_none());
        views.map(|view| &*view.query)
    }

    /// Checks what the pin has of each view, and forgets the views that are gone.
    fn read(&mut self, server: &Server) {
        let (epoch, snapshot) = server.scheduler.pinned(self.pin);
        assert!(self.began_at <= epoch, "{:?} is older than its reader", self.pin);
        assert_eq!(snapshot.epoch, epoch, "{:?} has the wrong snapshot", self.pin);
        self.views.retain_mut(|view| {
            let (id, was_ready) = (view.query.id, view.ready_at.take() == Some(epoch));
            match server.scheduler.read(Some(self.pin), id) {
                PinnedVersion::Ready(version) => {
                    if !was_ready || view.is_awaited {
                        check_rows(version, &view.query, snapshot);
                    }
                    view.ready_at = Some(epoch);
                    return true;
                }
                _ if was_ready => panic!("{:?} has lost its version of view {id}", self.pin),
                PinnedVersion::Behind => return true,
                PinnedVersion::Gone => {
                    assert!(!server.has_job(id, view.build), "view {id} is not gone")
                }
            }
            false
        });
    }

    fn release(self, server: &mut Server) {
        server.scheduler.release(self.pin);
        server.record(Event::Released(self.pin));
    }
}

fn check_rows(Version(state): &Version, query: &Query, snapshot: &Snapshot) {
    let (id, epoch) = (query.id, snapshot.epoch);
    assert_eq!(state.rows, query.evaluate(snapshot), "view {id} is wrong at epoch {epoch}");
}

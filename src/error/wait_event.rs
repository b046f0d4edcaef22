//! What a session is waiting for, as `pg_stat_activity` shows it.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// Declares each event with the `wait_event_type` and the `wait_event` that stand for it.
macro_rules! wait_events {
    ($($event:ident => $kind:literal $name:literal,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum WaitEvent {
            $($event,)+
        }

        impl WaitEvent {
            const ALL: &[Self] = &[$(Self::$event,)+];

            /// Returns the event's type and its name.
            pub fn names(self) -> (&'static str, &'static str) {
                match self {
                    $(Self::$event => ($kind, $name),)+
                }
            }
        }
    };
}

wait_events! {
    ClientRead => "Client" "ClientRead",
    ClientWrite => "Client" "ClientWrite",
    TableLock => "Lock" "relation",
    RowLock => "Lock" "transactionid",
    AdvisoryLock => "Lock" "advisory",
    WalSync => "IO" "WALSync",
    Compaction => "IO" "Compaction",
    MaterializedView => "IPC" "MaterializedView",
    BackPressure => "IPC" "BackPressure",
    Backfill => "IPC" "Backfill",
    Subscription => "IPC" "Subscription",
    Source => "IPC" "Source",
    Sleep => "Timeout" "PgSleep",
}

/// A session's current event. Its own thread writes it, and any thread may read it. Zero stands for
/// none, and any other number for one more than the event's place in [`WaitEvent::ALL`].
#[derive(Default)]
pub(super) struct CurrentWait(AtomicU8);

/// The wait lasts until this is dropped.
#[must_use]
pub struct Waiting<'a>(Option<&'a CurrentWait>);

impl CurrentWait {
    pub fn get(&self) -> Option<WaitEvent> {
        WaitEvent::ALL.get(usize::from(self.0.load(Relaxed).checked_sub(1)?)).copied()
    }

    /// A wait within another is not shown, because the outer one tells the reason for both.
    pub fn begin(&self, event: WaitEvent) -> Waiting<'_> {
        if self.0.load(Relaxed) != 0 {
            return Waiting(None);
        }
        self.0.store(event as u8 + 1, Relaxed);
        Waiting(Some(self))
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        if let Some(current) = self.0 {
            current.0.store(0, Relaxed);
        }
    }
}

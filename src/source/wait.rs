//! WAIT FOR SOURCE.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::SourceStatus;
use super::handle::Handle;
use crate::catalog::{Catalog, Source};
use crate::error::{Error, Result, WaitEvent, sql_error};
use crate::maintain::Wait;

const POLL_INTERVAL: Duration = Duration::from_millis(2);
const NOTICE_INTERVAL: Duration = Duration::from_secs(3);

/// Asks the poller where the upstream is, and waits until the source is there and has no copy left.
pub fn until_current(handle: &Handle, wait: Wait) -> Result<()> {
    let _waiting = wait.interrupt.waiting(WaitEvent::Source);
    let (mut request, mut noticed) = (0, Instant::now());
    handle.polls_wanted.send_modify(|wanted| (*wanted, request) = (*wanted + 1, *wanted + 1));
    loop {
        let has_arrived = {
            let status = handle.status.lock();
            status.answer.request >= request && status.position >= status.answer.position
        };
        // The catalog is read second, because the poll may have started a copy.
        let (catalog, source) = (handle.services.catalog(), handle.source()?);
        handle.check_is_running()?;
        if has_arrived && catalog.tables_of(source.id).all(|(_, origin)| origin.copy().is_none()) {
            stopped_tables(&source, &catalog).for_each(wait.notify);
            return Ok(());
        }
        if noticed.elapsed() >= NOTICE_INTERVAL {
            noticed = Instant::now();
            (wait.notify)(still_waiting(handle, &source, &catalog));
        }
        wait.interrupt.check()?;
        std::thread::sleep(POLL_INTERVAL);
    }
}

fn stopped_tables(source: &Source, catalog: &Catalog) -> impl Iterator<Item = Error> {
    catalog.tables_of(source.id).filter_map(|(table, origin)| {
        let cause = &origin.stop()?.error;
        Some(
            sql_error!(Warning, "table \"{}\" has stopped: {cause}", table.name)
                .with_hint_of(cause),
        )
    })
}

fn still_waiting(handle: &Handle, source: &Arc<Source>, catalog: &Catalog) -> Error {
    let (SourceStatus { state, error, warning, .. }, name) =
        (handle.report(source, catalog), &source.name);
    let notice =
        sql_error!(SuccessfulCompletion, "waiting for source \"{name}\", which is {state}");
    let reason = error.map(|error| error.to_string()).or(warning);
    reason.into_iter().fold(notice, Error::with_detail)
}

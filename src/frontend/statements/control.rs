//! BEGIN, COMMIT, ROLLBACK, savepoints and SET TRANSACTION.

use crate::error::Result;
use crate::frontend::session::{RoundTrip, Session};
use crate::frontend::settings::{Settings, isolation_name};
use crate::parser::{Transaction as Control, TransactionModes};

pub fn run(
    session: &mut Session,
    control: &Control,
    round_trip: RoundTrip,
) -> Result<&'static str> {
    let Session { shared, block, portals, .. } = session;
    match control {
        Control::Begin(modes) => block.begin(*modes).map(|()| "BEGIN"),
        Control::Start(modes) => block.begin(*modes).map(|()| "START TRANSACTION"),
        Control::Commit { chain } => block.end(true, *chain, portals),
        Control::Rollback { chain } => block.end(false, *chain, portals),
        Control::Savepoint(name) => block.savepoint(name, portals).map(|()| "SAVEPOINT"),
        Control::Release(name) => block.release(name).map(|()| "RELEASE"),
        Control::RollbackTo(name) => block.rollback_to(name, portals).map(|()| "ROLLBACK"),
        Control::SetModes(modes) => {
            block.warn_if_alone("SET TRANSACTION", round_trip)?;
            block.context()?.set_modes(*modes).map(|()| "SET")
        }
        Control::SetDefaultModes(modes) => {
            set_default_modes(&mut shared.settings.borrow_mut(), *modes).map(|()| "SET")
        }
    }
}

fn set_default_modes(settings: &mut Settings, modes: TransactionModes) -> Result<()> {
    if let Some(level) = modes.isolation {
        settings.set("default_transaction_isolation", Some(isolation_name(level)), false)?;
    }
    if let Some(is_read_only) = modes.read_only {
        settings.set("default_transaction_read_only", Some(&is_read_only.to_string()), false)?;
    }
    Ok(())
}

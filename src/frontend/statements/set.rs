//! SET, RESET and DISCARD.

use super::{Outcome, Request};
use crate::error::Result;
use crate::frontend::context::TransactionContext;
use crate::frontend::session::Session;
use crate::frontend::settings;
use crate::parser::Discard;

pub fn set(
    session: &Session,
    request: &Request,
    name: &str,
    values: &[String],
    is_local: bool,
) -> Result<Outcome> {
    if is_local {
        session.block.warn_if_alone("SET LOCAL", request.round_trip)?;
    }
    let text = settings::join_values(name, values)?;
    request.env.context.set_setting(name, text.as_deref(), is_local)?;
    Ok(Outcome::Done("SET".into()))
}

pub fn discard(session: &mut Session, request: &Request, what: Discard) -> Result<&'static str> {
    let transaction = &request.env.context.transaction;
    Ok(match what {
        Discard::All => {
            session.block.refuse_after_work("DISCARD ALL", request.round_trip)?;
            session.portals.close_all();
            session.statements.close_named();
            session.shared.settings.borrow_mut().discard();
            session.shared.sequences.discard();
            session.shared.locks.release_since(0);
            session.shared.temporaries.discard(transaction)?;
            "DISCARD ALL"
        }
        Discard::Sequences => {
            session.shared.sequences.discard();
            "DISCARD SEQUENCES"
        }
        // Every run checks that its plan is current, so there is nothing to discard.
        Discard::Plans => "DISCARD PLANS",
        Discard::Temporary => {
            session.shared.temporaries.discard(transaction).map(|()| "DISCARD TEMP")?
        }
    })
}

/// Without a name, this resets every setting.
pub fn reset(context: &TransactionContext, name: Option<&str>) -> Result<Outcome> {
    match name {
        Some(name) => context.set_setting(name, None, false)?,
        None => context.shared.settings.borrow_mut().reset_all(),
    }
    Ok(Outcome::Done("RESET".into()))
}

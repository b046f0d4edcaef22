//! SET, RESET and DISCARD.

use super::{Outcome, Request};
use crate::error::Result;
use crate::frontend::session::{Context, Session};
use crate::frontend::settings;
use crate::parser::Discard;

impl Session {
    pub(super) fn set(
        &self,
        request: &Request,
        name: &str,
        values: &[String],
        is_local: bool,
    ) -> Result<Outcome> {
        if is_local {
            self.warn_if_alone("SET LOCAL", request.place)?;
        }
        let text = settings::join_values(name, values)?;
        request.env.context.set_setting(name, text.as_deref(), is_local)?;
        Ok(Outcome::Done("SET".into()))
    }

    pub(super) fn discard(&mut self, request: &Request, what: Discard) -> Result<&'static str> {
        let transaction = &request.env.context.transaction;
        Ok(match what {
            Discard::All => {
                self.refuse_after_work("DISCARD ALL", request.place)?;
                self.close_cursor(None)?;
                self.close_named_statements();
                self.shared.settings.borrow_mut().discard();
                self.shared.sequences.take();
                self.shared.locks.release_since(0);
                self.shared.temporaries.discard(transaction)?;
                "DISCARD ALL"
            }
            Discard::Sequences => {
                self.shared.sequences.take();
                "DISCARD SEQUENCES"
            }
            // A plan is never stale.
            Discard::Plans => "DISCARD PLANS",
            Discard::Temporary => {
                self.shared.temporaries.discard(transaction).map(|()| "DISCARD TEMP")?
            }
        })
    }
}

/// No name resets everything.
pub fn reset(context: &Context, name: Option<&str>) -> Result<Outcome> {
    match name {
        Some(name) => context.set_setting(name, None, false)?,
        None => context.shared.settings.borrow_mut().reset_all(),
    }
    Ok(Outcome::Done("RESET".into()))
}

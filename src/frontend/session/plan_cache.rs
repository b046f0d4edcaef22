//! Plans for the queries that a client repeats as text, with another key each time.
//!
//! It changes no answer: at any error or doubt the text takes the ordinary road, which also gives
//! errors their positions.

use std::rc::Rc;

use hashbrown::HashMap;

use super::{Context, Place, Prepared, Session, StatementEnv, Status};
use crate::error::Result;
use crate::expr;
use crate::frontend::client::Tag;
use crate::parser::{self, Template};

const MAX_TEMPLATES: usize = 32;

#[derive(Default)]
pub struct PlanCache(HashMap<Template, Entry>);

enum Entry {
    /// Planning a template pays only if it comes again.
    SeenOnce,
    Planned(Rc<Prepared>),
    Unfit,
}

impl Session {
    /// None if nothing was run.
    pub(super) fn run_cached(&mut self, sql: &str) -> Result<Option<Tag>> {
        let template = parser::template(sql).filter(|_| self.status() != Status::Failed);
        let Some((template, literals)) = template else { return Ok(None) };
        let Some(entry) = self.plan_cache.0.remove(&template) else {
            if self.plan_cache.0.len() >= MAX_TEMPLATES {
                self.plan_cache.0.clear();
            }
            self.plan_cache.0.insert(template, Entry::SeenOnce);
            return Ok(None);
        };
        let context = self.begin_statement(None)?;
        let entry = match entry {
            Entry::Planned(prepared) if prepared.has_current_plan(&context) => {
                Entry::Planned(prepared)
            }
            Entry::Planned(_) => Entry::SeenOnce,
            Entry::SeenOnce => plan(&template, &context).map_or(Entry::Unfit, Entry::Planned),
            Entry::Unfit => Entry::Unfit,
        };
        let prepared = if let Entry::Planned(it) = &entry { Some(it.clone()) } else { None };
        self.plan_cache.0.insert(template, entry);
        let Some(prepared) = prepared else { return Ok(None) };

        let env = StatementEnv::new(context.clone(), Vec::new());
        let values = literals.iter().zip(prepared.parameters());
        let values = values.map(|(text, ty)| expr::parse_value(text, *ty, &env));
        let Ok(values) = values.collect() else { return Ok(None) };
        self.run_and_send(&prepared, context.env(values), Place::Script { is_last: true }).map(Some)
    }
}

fn plan(template: &Template, context: &Context) -> Option<Rc<Prepared>> {
    let parsed = parser::parse(&template.sql).ok()?.pop();
    let prepared = Prepared::new(context, parsed, (*template.sql).into(), template.types.clone());
    prepared.ok()?.into_plain_read().map(Rc::new)
}

//! Plans for the queries that a client repeats as text, with another key each time.
//!
//! A query's template is its text with parameters in place of its literals. The cache changes no
//! answer: at any error or doubt the text is parsed and planned as usual, which also gives errors
//! their positions.

use std::rc::Rc;

use hashbrown::HashMap;

use super::Prepared;
use crate::frontend::context::TransactionContext;
use crate::parser::{self, Template};

const MAX_TEMPLATES: usize = 32;

#[derive(Default)]
pub struct PlanCache(HashMap<Template, TemplateState>);

enum TemplateState {
    /// Planning a template pays only if it comes again.
    SeenOnce,
    Planned(Rc<Prepared>),
    /// The template could not be planned, or does more than read.
    Unfit,
}

impl PlanCache {
    /// Remembers a new template. Gives the template back if it has been seen before.
    pub fn repeated(&mut self, template: Template) -> Option<Template> {
        if self.0.contains_key(&template) {
            return Some(template);
        }
        if self.0.len() >= MAX_TEMPLATES {
            self.0.clear();
        }
        self.0.insert(template, TemplateState::SeenOnce);
        None
    }

    /// Returns the prepared statement for a repeated template, and plans it if need be. Returns
    /// `None` if the template is unfit, or if its plan is outdated, in which case the next call
    /// plans it again.
    pub fn get(
        &mut self,
        template: &Template,
        context: &TransactionContext,
    ) -> Option<Rc<Prepared>> {
        use TemplateState::{Planned, SeenOnce, Unfit};
        let state = self.0.get_mut(template)?;
        match state {
            Planned(prepared) if !prepared.has_current_plan(context) => *state = SeenOnce,
            SeenOnce => *state = plan(template, context).map_or(Unfit, Planned),
            Planned(_) | Unfit => {}
        }
        if let Planned(prepared) = state { Some(prepared.clone()) } else { None }
    }
}

fn plan(template: &Template, context: &TransactionContext) -> Option<Rc<Prepared>> {
    let parsed = parser::parse(&template.sql).ok()?.pop();
    let prepared = Prepared::new(context, parsed, (*template.sql).into(), template.types.clone());
    prepared.ok()?.into_plain_read().map(Rc::new)
}

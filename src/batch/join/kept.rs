//! Hash tables that outlive one run of their join.

use std::cell::RefCell;
use std::ptr;
use std::rc::Rc;

use hashbrown::HashMap;

use super::Input;
use super::probe::tracks_matches;
use super::table::Table;
use crate::batch::scope::Scope;
use crate::error::{Result, SqlState};
use crate::plan::{Join, Plan, Side, reads_outer};

/// By the address of the join.
#[derive(Default)]
pub struct KeptTables(RefCell<HashMap<*const Join, Kept>>);

struct Kept {
    /// A side that gives the same rows in every run.
    side: Option<Side>,
    table: Option<Rc<Table>>,
}

/// None on a join's first run, which may well be its only one.
pub fn side_to_keep(scope: &Scope, join: &Join) -> Option<Side> {
    if !scope.is_repeated() {
        return None;
    }
    let mut tables = scope.statement.kept_tables.0.borrow_mut();
    if let Some(kept) = tables.get(&ptr::from_ref(join)) {
        return kept.side;
    }
    let side = [Side::Right, Side::Left].into_iter().find(|side| can_keep(scope, join, *side));
    tables.insert(ptr::from_ref(join), Kept { side, table: None });
    None
}

/// None if the side is too large to hold, and then it is not tried again.
pub fn table<'q>(scope: &Scope<'q>, join: &'q Join, side: Side) -> Result<Option<Rc<Table>>> {
    let (tables, address) = (&scope.statement.kept_tables.0, ptr::from_ref(join));
    if let Some(Kept { table: table @ Some(_), .. }) = tables.borrow().get(&address) {
        return Ok(table.clone());
    }
    // From the top, so that this run's lookups do not narrow what later runs will need.
    let table = match build(&scope.top(), join, side) {
        Err(error) if error.state == SqlState::OutOfMemory => None,
        built => Some(Rc::new(built?)),
    };
    let kept = Kept { side: table.as_ref().map(|_| side), table: table.clone() };
    tables.borrow_mut().insert(address, kept);
    Ok(table)
}

fn build<'q>(scope: &Scope<'q>, join: &'q Join, side: Side) -> Result<Table> {
    let mut input = Input::open(scope, join, side)?;
    input.read_ahead(usize::MAX)?;
    Table::new(scope, join, side, input.buffer, input.memory)
}

fn can_keep(scope: &Scope, join: &Join, side: Side) -> bool {
    let (plan, volatiles) = (join.input(side), &scope.statement.volatiles);
    let mut keys = join.keys.iter().map(|key| key.expr(side));
    // A work table changes with each round.
    let is_recursive = |node: &Plan| matches!(node, Plan::WorkTable { .. });
    !tracks_matches(join.kind, side)
        && !plan.is_correlated()
        && !plan.any(&is_recursive)
        && !volatiles.in_plan(plan)
        && !keys.any(|key| reads_outer(key) || volatiles.in_expr(key))
}

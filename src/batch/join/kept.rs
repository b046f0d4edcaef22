//! A join in a correlated subquery or a recursion runs many times. If one side gives the same rows
//! each time, its hash table is built once and kept until the statement ends.

use std::cell::RefCell;
use std::ptr;
use std::rc::Rc;

use hashbrown::HashMap;

use super::JoinInput;
use super::probe::tracks_matches;
use super::table::JoinTable;
use crate::batch::scope::Scope;
use crate::error::{Result, SqlState};
use crate::plan::{Join, Plan, Side, reads_outer};

/// The key is the address of the join in the plan.
#[derive(Default)]
pub struct KeptTables(RefCell<HashMap<*const Join, KeptSide>>);

struct KeptSide {
    /// A side that gives the same rows in every run.
    side: Option<Side>,
    table: Option<Rc<JoinTable>>,
}

/// Returns None on a join's first run, which may well be its only one.
pub fn side_to_keep(scope: &Scope, join: &Join) -> Option<Side> {
    if !scope.is_repeated() {
        return None;
    }
    let mut tables = scope.statement.kept_tables.0.borrow_mut();
    if let Some(kept) = tables.get(&ptr::from_ref(join)) {
        return kept.side;
    }
    let side = [Side::Right, Side::Left].into_iter().find(|side| can_keep(scope, join, *side));
    tables.insert(ptr::from_ref(join), KeptSide { side, table: None });
    None
}

/// Returns None if the side does not fit in memory, and then the join stops trying to keep it.
pub fn table<'q>(scope: &Scope<'q>, join: &'q Join, side: Side) -> Result<Option<Rc<JoinTable>>> {
    let (tables, address) = (&scope.statement.kept_tables.0, ptr::from_ref(join));
    if let Some(KeptSide { table: table @ Some(_), .. }) = tables.borrow().get(&address) {
        return Ok(table.clone());
    }
    // The top scope has no bindings, so this run's lookups cannot hide rows that later runs need.
    let table = match build(&scope.top(), join, side) {
        Err(error) if error.state == SqlState::OutOfMemory => None,
        built => built?.map(Rc::new),
    };
    let kept = KeptSide { side: table.as_ref().map(|_| side), table: table.clone() };
    tables.borrow_mut().insert(address, kept);
    Ok(table)
}

fn build<'q>(scope: &Scope<'q>, join: &'q Join, side: Side) -> Result<Option<JoinTable>> {
    let mut input = JoinInput::open(scope, join, side)?;
    if !input.read_ahead(usize::MAX)? {
        return Ok(None);
    }
    Ok(JoinTable::build(scope, join, input)?.ok())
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

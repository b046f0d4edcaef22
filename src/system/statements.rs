//! `pg_stat_statements`, with the columns of PostgreSQL 15. Those for planning, blocks, WAL and JIT
//! are zero.

use super::table::{SystemTable, oid, row, table};
use super::{ServerState, Sources};
use crate::catalog::RoleId;
use crate::error::Result;
use crate::types::{Datum, Row};

pub(super) const TABLES: &[SystemTable] = &[
    table(
        11_440,
        "pg_stat_statements",
        "userid oid, dbid oid, toplevel bool = t, queryid int8, query text, plans int8 = 0,
         total_plan_time float8 = 0, min_plan_time float8 = 0, max_plan_time float8 = 0,
         mean_plan_time float8 = 0, stddev_plan_time float8 = 0, calls int8, total_exec_time float8,
         min_exec_time float8, max_exec_time float8, mean_exec_time float8, stddev_exec_time float8,
         rows int8, shared_blks_hit int8 = 0, shared_blks_read int8 = 0,
         shared_blks_dirtied int8 = 0, shared_blks_written int8 = 0, local_blks_hit int8 = 0,
         local_blks_read int8 = 0, local_blks_dirtied int8 = 0, local_blks_written int8 = 0,
         temp_blks_read int8 = 0, temp_blks_written int8 = 0, blk_read_time float8 = 0,
         blk_write_time float8 = 0, temp_blk_read_time float8 = 0, temp_blk_write_time float8 = 0,
         wal_records int8 = 0, wal_fpi int8 = 0, wal_bytes numeric = 0, jit_functions int8 = 0,
         jit_generation_time float8 = 0, jit_inlining_count int8 = 0, jit_inlining_time float8 = 0,
         jit_optimization_count int8 = 0, jit_optimization_time float8 = 0,
         jit_emission_count int8 = 0, jit_emission_time float8 = 0",
        statements,
    ),
    table(11_441, "pg_stat_statements_info", "dealloc int8, stats_reset timestamptz", |sources| {
        let (evictions, reset_at) = sources.server.statements.history();
        Ok(vec![row![evictions, Datum::Timestamptz(reset_at)]])
    }),
];

/// Everyone sees the figures. The text and the id are for the statement's own role and for those
/// who monitor.
fn statements(sources: &Sources) -> Result<Vec<Row>> {
    let user = sources.user();
    let sees_all = user.acts_as(RoleId::READ_ALL_STATS);
    let rows = sources.server.statements.list().into_iter().map(|(key, tally)| {
        let is_shown = sees_all || key.role == user.role;
        row![
            oid(key.role.0),
            oid(key.database.0),
            is_shown.then_some(key.query_id),
            if is_shown { &*tally.text } else { "<insufficient privilege>" },
            tally.calls,
            tally.total_time,
            tally.min_time,
            tally.max_time,
            tally.mean_time,
            (tally.squares / tally.calls as f64).sqrt(),
            tally.rows,
        ]
    });
    Ok(rows.collect())
}

/// `pg_stat_statements_reset(userid, dbid, queryid)`. Zero matches any value.
pub(super) fn reset(server: ServerState, args: &[Datum]) {
    let wanted = |at: usize| args.get(at).and_then(Datum::as_i64).filter(|value| *value != 0);
    let matches = |at: usize, value: i64| wanted(at).is_none_or(|wanted| wanted == value);
    match (0..args.len()).find_map(wanted) {
        None => server.statements.reset(),
        Some(_) => server.statements.remove(|key| {
            matches(0, key.role.0.into())
                && matches(1, key.database.0.into())
                && matches(2, key.query_id)
        }),
    }
}

//! The steps that most tests of jobs begin with.

use super::{JobProgress, Server, Session, eventually};

/// Creates `t (id, k, n)` with ids from 1, ten values of `k`, and `n` scattered over the ids.
pub fn filled_table(server: &Server, rows: u32) -> Session {
    let mut session = server.connect();
    session.run("CREATE TABLE t (id int PRIMARY KEY, k int, n int)");
    session.run(&format!(
        "INSERT INTO t SELECT i, i % 10, i * 7 % 501 FROM generate_series(1, {rows}) i"
    ));
    session
}

/// Starts a background job.
#[track_caller]
pub fn start_view(session: &mut Session, name: &str, rate_limit: i64, query: &str) {
    session.run(&format!("SET background_ddl = true; SET backfill_rate_limit = {rate_limit}"));
    session.run(&format!("CREATE MATERIALIZED VIEW {name} AS {query}"));
}

/// Pauses the newest job, which is that of `view`, once it has done this many rows.
#[track_caller]
pub fn hold_at(session: &mut Session, view: &str, rows: u64) -> JobProgress {
    let newest =
        |session: &mut Session| *session.jobs().last().expect("the job should not have ended");
    eventually("the job has come far enough", || (newest(session).done >= rows).then_some(()));
    session.run(&format!("ALTER MATERIALIZED VIEW {view} SET backfill_rate_limit TO 0"));
    newest(session)
}

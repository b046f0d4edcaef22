//! Reads of a view that has an ORDER BY. `e2e_test/postgres/view_order.sql` has their results.

use crate::harness::{Server, Session};

fn with_ordered_view(server: &Server) -> Session {
    let mut session = server.connect();
    session.run(
        "CREATE TABLE lap (runner int PRIMARY KEY, team int, secs int);
         INSERT INTO lap SELECT i, i % 3, 100 - i FROM generate_series(1, 50) i",
    );
    session.run("CREATE MATERIALIZED VIEW podium AS SELECT runner, team FROM lap ORDER BY secs");
    session
}

#[test]
fn only_a_read_whose_order_shows_is_sorted() {
    let server = Server::start();
    let mut session = with_ordered_view(&server);
    for (query, is_sorted) in [
        ("SELECT * FROM podium", true),
        ("SELECT * FROM podium WHERE team = 1", true),
        ("SELECT array_agg(runner) FROM podium", true),
        ("SELECT * FROM podium WHERE runner = 7", false),
        ("SELECT team, count(*) FROM podium GROUP BY team", false),
        ("SELECT * FROM podium JOIN lap USING (runner)", false),
        ("SELECT * FROM lap WHERE team IN (SELECT runner FROM podium)", false),
    ] {
        let plan = session.rows(&format!("EXPLAIN {query}"));
        assert_eq!(plan.iter().any(|line| line.contains("Sort")), is_sorted, "{plan:#?}");
    }
}

#[test]
fn the_order_holds_through_an_index_a_restart_and_a_transaction_that_writes() {
    const FIRST: &str = "SELECT * FROM podium WHERE team = 1 LIMIT 2";
    let mut server = Server::start();
    let mut session = with_ordered_view(&server);
    session.run("CREATE INDEX ON podium (team)");
    assert_eq!(session.rows(FIRST), ["49|1", "46|1"]);
    session.run("BEGIN; UPDATE lap SET secs = 0 WHERE runner = 4");
    assert_eq!(session.rows(FIRST), ["4|1", "49|1"]);
    session.run("COMMIT");
    server.kill();
    server.restart(&[]);
    assert_eq!(server.connect().rows(FIRST), ["4|1", "49|1"]);
}

//! `pg_stat_statements`.

use crate::harness::{Server, filled_table};

#[test]
fn a_statement_has_one_entry_whatever_its_constants_and_protocol() {
    let server = Server::start();
    let mut session = filled_table(&server, 10);
    session.run("SELECT pg_stat_statements_reset()");
    // From the second on, these run by a cached plan.
    for id in [1, 2, 3, 99] {
        session.run(&format!("SELECT k FROM t WHERE id = {id}"));
    }
    session.client.query("select k from t where id=$1", &[&4]).unwrap();
    session.run("PREPARE p AS SELECT k FROM t WHERE id = $1; EXECUTE p(5); DEALLOCATE p");
    session.run("UPDATE t SET n = -1 WHERE id < 4; UPDATE t SET n = 7 WHERE id < 3");
    session.run("CREATE TABLE few AS SELECT id FROM t LIMIT 2");
    session.error("SELECT 1 / (n - 7) FROM t");
    let mut transaction = session.client.transaction().unwrap();
    let portal = transaction.bind("SELECT id FROM t ORDER BY 1", &[]).unwrap();
    for _ in 0..2 {
        transaction.query_portal(&portal, 3).unwrap();
    }
    transaction.commit().unwrap();
    assert_eq!(
        session.sorted("SELECT query, calls, rows FROM pg_stat_statements"),
        [
            "COMMIT|1|0",
            "CREATE TABLE few AS SELECT id FROM t LIMIT $1|1|2",
            "SELECT id FROM t ORDER BY 1|1|6",
            "SELECT k FROM t WHERE id = $1|6|5",
            "SELECT pg_stat_statements_reset()|1|1",
            "START TRANSACTION|1|0",
            "UPDATE t SET n = $1 WHERE id < $2|2|5",
        ]
    );

    session.run("SELECT pg_sleep(0.02); SELECT pg_sleep(0)");
    let times = "SELECT max_exec_time >= 20 AND total_exec_time = min_exec_time + max_exec_time
                    AND abs(mean_exec_time - min_exec_time - stddev_exec_time) < 1e-6
                 FROM pg_stat_statements WHERE query = 'SELECT pg_sleep($1)'";
    assert_eq!(session.value(times), "t");
    let own = "SELECT query_id FROM pg_stat_activity WHERE pid = pg_backend_pid()";
    let id = session.value(own);
    let calls = format!("SELECT calls FROM pg_stat_statements WHERE queryid = {id}");
    assert_eq!(session.rows(&calls), ["1"]);
    session.run(&format!("SELECT pg_stat_statements_reset(queryid => {id})"));
    assert_eq!((session.rows(&calls).len(), session.rows(times).len()), (0, 1));
    session.run("SET pg_stat_statements.track = none");
    assert_eq!((session.value(own), session.rows(&calls).len()), ("NULL".into(), 0));
}

#[test]
fn only_its_role_and_those_who_monitor_see_a_statement() {
    let server = Server::start();
    let mut root = server.connect();
    root.run("CREATE USER ann; CREATE USER bob; CREATE USER eye IN ROLE pg_read_all_stats");
    server.connect_as("ann").run("SELECT 1 AS private");
    let anns = "SELECT query, queryid IS NULL, calls FROM pg_stat_statements
                WHERE userid = 'ann'::regrole";
    assert_eq!(server.connect_as("bob").value(anns), "<insufficient privilege>|t|1");
    for user in ["root", "eye", "ann"] {
        assert_eq!(server.connect_as(user).value(anns), "SELECT $1 AS private|f|1");
    }
    assert_eq!(server.connect_as("eye").sqlstate("SELECT pg_stat_statements_reset()"), "42501");
}

#[test]
fn the_least_used_entries_make_room() {
    let server = Server::start();
    let mut session = server.connect();
    session.run(&format!("SELECT 1 /* {} */", "é".repeat(5000)));
    session.run(&"SELECT 1;".repeat(50));
    session.run(&(0..6000).map(|n| format!("SET app.n = {n};")).collect::<String>());
    let kept = "SELECT count(*) BETWEEN 4700 AND 5000, max(calls), max(octet_length(query))
                FROM pg_stat_statements";
    assert_eq!(session.value(kept), "t|51|4095");
    assert_eq!(session.value("SELECT dealloc > 0 FROM pg_stat_statements_info"), "t");
}

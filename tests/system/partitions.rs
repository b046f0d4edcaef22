//! Partitioned tables: backfills and crashes while partitions come and go, concurrent sessions,
//! pruning and dumps.

use crate::harness::{Server, Session, eventually, hold_at, start_view};

const QUERY: &str = "SELECT part, k, count(*), sum(id) FROM t GROUP BY part, k";

/// Makes `t`, with 1,000 rows in each of the partitions `t0`, `t1` and `t2`.
fn partitioned_table(server: &Server) -> Session {
    let mut session = server.connect();
    session.run("CREATE TABLE t (id int, part int, k int, PRIMARY KEY (id, part)) PARTITION BY RANGE (part)");
    for part in 0..3 {
        let end = part + 1;
        session.run(&format!(
            "CREATE TABLE t{part} PARTITION OF t FOR VALUES FROM ({part}) TO ({end})"
        ));
    }
    session.run("INSERT INTO t SELECT n, n % 3, n % 10 FROM generate_series(1, 3000) n");
    session
}

#[test]
fn a_backfill_goes_on_while_partitions_come_and_go_and_the_server_crashes() {
    let mut server = Server::start();
    let mut session = partitioned_table(&server);
    session.run("CREATE TABLE other (k int, part int NOT NULL, id int NOT NULL)");
    session.run("INSERT INTO other SELECT n % 7, 5, n FROM generate_series(1, 800) n");
    start_view(&mut session, "v", 500, QUERY);
    hold_at(&mut session, "v", 300);

    session.run("ALTER TABLE t DETACH PARTITION t1");
    session.run("ALTER TABLE t ATTACH PARTITION other FOR VALUES FROM (5) TO (6)");
    session.run("UPDATE t SET part = 2 WHERE part = 0 AND id % 2 = 0");
    server.restart(&[]);
    session = server.connect();
    session.run("DROP TABLE t0");
    session.run("ALTER TABLE t ATTACH PARTITION t1 FOR VALUES FROM (1) TO (2)");
    assert_eq!(session.jobs().len(), 1);
    session.run("ALTER MATERIALIZED VIEW v SET backfill_rate_limit TO DEFAULT");
    eventually("the job ends", || session.jobs().is_empty().then_some(()));
    session.assert_view_equals("v", QUERY);
}

#[test]
fn a_view_is_not_rebuilt_when_partitions_change() {
    let mut server = Server::start();
    let mut session = partitioned_table(&server);
    session.run(&format!("CREATE MATERIALIZED VIEW v AS {QUERY}"));
    let build = "SELECT started_at, ended_at FROM freshet_catalog.jobs WHERE name = 'v'";
    let first_build = session.rows(build);
    for change in [
        "CREATE TABLE rest PARTITION OF t DEFAULT",
        "INSERT INTO t SELECT n, 9, n % 10 FROM generate_series(1, 60000) n",
        "ALTER TABLE t DETACH PARTITION t1",
        "DROP TABLE rest",
        "ALTER TABLE t ATTACH PARTITION t1 DEFAULT",
    ] {
        session.run(change);
        server.restart(&[]);
        session = server.connect();
        session.assert_view_equals("v", QUERY);
    }
    assert_eq!(session.rows(build), first_build);
}

#[test]
fn an_old_snapshot_cannot_write_by_bounds_that_have_changed() {
    let server = Server::start();
    let (mut session, mut old) = (partitioned_table(&server), server.connect());
    session.run("CREATE TABLE rest PARTITION OF t DEFAULT");
    for (part, table) in [(7, "t"), (8, "rest")] {
        old.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
        let end = part + 1;
        session.run(&format!(
            "CREATE TABLE t{part} PARTITION OF t FOR VALUES FROM ({part}) TO ({end})"
        ));
        assert_eq!(old.sqlstate(&format!("INSERT INTO {table} VALUES (1, {part}, 1)")), "40001");
        old.run("ROLLBACK");
    }
}

#[test]
fn a_change_of_partitions_waits_for_the_writers_of_any_of_them() {
    let server = Server::start();
    let (mut session, mut writer) = (partitioned_table(&server), server.connect());
    writer.run("BEGIN; DELETE FROM t1 WHERE id = 1");
    session.run("SET lock_timeout = 1");
    assert_eq!(session.sqlstate("ALTER TABLE t DETACH PARTITION t1"), "55P03");
}

#[test]
fn a_filter_on_the_key_leaves_out_other_partitions() {
    let server = Server::start();
    let mut session = partitioned_table(&server);
    session.run("CREATE TABLE rest PARTITION OF t DEFAULT");
    for (filter, expected) in [
        ("part = 1", &["t1"][..]),
        ("part >= 1 AND part < 3", &["t1", "t2"]),
        ("part IN (0, 7)", &["t0", "rest"]),
        ("part < 1 OR part IS NULL", &["t0", "rest"]),
        ("k = 1", &["t0", "t1", "t2", "rest"]),
    ] {
        let plan = session.rows(&format!("EXPLAIN SELECT * FROM t WHERE {filter}"));
        let scanned: Vec<_> =
            plan.iter().filter_map(|line| line.trim().strip_prefix("Scan ")).collect();
        assert_eq!(scanned, expected, "{filter}");
    }
}

#[test]
fn a_join_looks_up_its_keys_in_every_partition() {
    let server = Server::start();
    let mut session = partitioned_table(&server);
    let query = "SELECT id, part FROM (VALUES (7), (8), (9), (0)) wanted (id) JOIN t USING (id)";
    assert!(session.rows(&format!("EXPLAIN {query}")).concat().contains("looks up"));
    assert_eq!(
        session.sorted(query),
        session.sorted("SELECT id, part FROM t WHERE id IN (7, 8, 9)")
    );
}

#[test]
fn a_subscriber_gets_the_rows_of_the_partitions_as_they_come_and_go() {
    let server = Server::start();
    let (mut session, mut subscriber) = (server.connect(), server.connect());
    session.run(
        "CREATE TABLE t (part int, word text) PARTITION BY LIST (part);
         CREATE TABLE a (word text, part int); INSERT INTO a VALUES ('one', 1);
         CREATE TABLE b (LIKE t); INSERT INTO b VALUES (2, 'two');
         ALTER TABLE t ATTACH PARTITION a FOR VALUES IN (1)",
    );
    subscriber.run("BEGIN; DECLARE feed CURSOR FOR SUBSCRIBE t");
    for (change, expected) in [
        ("SELECT 1", "1|1|one"),
        ("ALTER TABLE t ATTACH PARTITION b DEFAULT", "1|2|two"),
        ("INSERT INTO a VALUES ('uno', 1)", "1|1|uno"),
        ("DROP TABLE b", "-1|2|two"),
    ] {
        session.run(change);
        let row = subscriber.value("FETCH 1 FROM feed");
        assert_eq!(row.split_once('|').unwrap().1, expected, "{change}");
    }
}

#[test]
fn a_dump_restores_partitions_with_their_keys_and_views() {
    let server = Server::start();
    let mut session = partitioned_table(&server);
    session.run(&format!(
        "CREATE TABLE rest PARTITION OF t DEFAULT PARTITION BY HASH (id);
         CREATE TABLE rest0 PARTITION OF rest FOR VALUES WITH (MODULUS 1, REMAINDER 0);
         CREATE TABLE kind (k int PRIMARY KEY);
         INSERT INTO kind SELECT generate_series(0, 9);
         ALTER TABLE t ADD FOREIGN KEY (k) REFERENCES kind, ADD CHECK (id > 0);
         CREATE INDEX ON t (k);
         CREATE TABLE note (id int, part int, FOREIGN KEY (id, part) REFERENCES t);
         CREATE MATERIALIZED VIEW v AS {QUERY}"
    ));
    let dump = server.dump();
    assert!(dump.contains("ALTER INDEX public.rest_k_idx ATTACH PARTITION public.rest0_k_idx"));
    let restored = Server::restored_from(&dump);
    let mut copy = restored.connect();
    for query in [
        "SELECT * FROM v",
        "SELECT tableoid::regclass, count(*) FROM t GROUP BY 1",
        "SELECT inhrelid::regclass, inhparent::regclass FROM pg_inherits",
        "SELECT conrelid::regclass, conname, conislocal FROM pg_constraint",
    ] {
        assert_eq!(copy.sorted(query), session.sorted(query), "{query}");
    }
}

#[test]
fn the_privilege_on_a_table_covers_its_partitions_only_through_it() {
    let server = Server::start();
    let mut session = partitioned_table(&server);
    session.run("CREATE ROLE clerk; GRANT ALL ON t TO clerk; SET ROLE clerk");
    session.run("UPDATE t SET part = 1 WHERE id = 3; TRUNCATE t");
    assert_eq!(session.sqlstate("SELECT * FROM t1"), "42501");
    assert_eq!(session.sqlstate("ALTER TABLE t DETACH PARTITION t1"), "42501");
}

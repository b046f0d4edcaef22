//! What the system tables say of things that PostgreSQL cannot be asked about: Freshet's own
//! wording of definitions, its sizes, and other sessions.

use std::process::Command;
use std::thread;

use crate::harness::{Server, Session, eventually, filled_table};

#[test]
fn every_built_in_relation_can_be_read() {
    let server = Server::start();
    let mut db = server.connect();
    db.run(
        "CREATE TABLE t (id serial PRIMARY KEY, n int CHECK (n > 0));
         CREATE INDEX ON t ((n + 1)) WHERE n > 2;
         CREATE VIEW v AS SELECT n FROM t",
    );
    db.run("CREATE MATERIALIZED VIEW m AS SELECT n, count(*) FROM t GROUP BY n");
    let names = db.rows("SELECT oid::regclass FROM pg_class WHERE oid < 16384");
    assert!(names.iter().any(|name| name == "information_schema.columns"));
    for name in names {
        db.run(&format!("SELECT * FROM {name}"));
    }
}

/// Checks that a view's definition gives the view, even with no search path.
#[track_caller]
fn definition(db: &mut Session, view: &str) -> String {
    let ask = format!("SELECT pg_get_viewdef('public.{view}'::regclass)");
    let shown = db.value(&ask);
    db.run("BEGIN; SET LOCAL search_path = ''");
    let dumped = db.value(&ask);
    db.run(&format!("CREATE VIEW public.copy AS {dumped}"));
    let rows = |view| format!("SELECT to_jsonb(v) FROM public.{view} v");
    assert_eq!(db.sorted(&rows("copy")), db.sorted(&rows(view)), "{dumped}");
    db.run("ROLLBACK");
    shown.trim().into()
}

#[test]
fn definitions_follow_renames() {
    let queries = [
        "SELECT a, t.b + 1 AS c FROM t WHERE a > 0 ORDER BY a",
        "SELECT * FROM t",
        "TABLE t",
        "SELECT public.t.a, extra FROM public.t, u",
        "SELECT * FROM t NATURAL JOIN u",
        "SELECT x.a, x.b, count(*) FROM t x JOIN u USING (a) GROUP BY x.a",
        "WITH t AS (SELECT a + 1 AS a FROM t), renamed AS (SELECT 7 AS z) SELECT * FROM t, renamed",
        "SELECT p, 'é t' AS t, (SELECT max(a) FROM u) FROM t AS x (p)",
        "SELECT to_jsonb(t) AS whole FROM t",
    ];
    let server = Server::start();
    let mut db = server.connect();
    db.run(
        "CREATE TABLE t (a int PRIMARY KEY, b int); INSERT INTO t VALUES (1, 2), (3, 4);
         CREATE TABLE u (a int, extra text); INSERT INTO u VALUES (1, 'x'), (5, 'y')",
    );
    for (number, query) in queries.iter().enumerate() {
        db.run(&format!("CREATE VIEW v{number} AS {query}"));
    }
    db.run("CREATE MATERIALIZED VIEW m (key, total) AS SELECT a, sum(b) FROM t GROUP BY a");
    assert_eq!(definition(&mut db, "v0"), format!("{};", queries[0]));
    for change in [
        "ALTER TABLE t ADD COLUMN extra text DEFAULT 'added'",
        "ALTER TABLE t RENAME COLUMN a TO id",
        "ALTER TABLE t RENAME TO renamed",
        "CREATE SCHEMA other; ALTER TABLE renamed SET SCHEMA other",
        "ALTER VIEW v1 RENAME COLUMN b TO \"B\"",
    ] {
        db.run(change);
        definition(&mut db, "m");
        for number in 0..queries.len() {
            definition(&mut db, &format!("v{number}"));
        }
    }
    assert_eq!(
        definition(&mut db, "v0"),
        "SELECT id AS a, t.b + 1 AS c FROM other.renamed AS t WHERE id > 0 ORDER BY id;"
    );
}

#[test]
fn row_counts_are_exact_and_sizes_add_up() {
    let server = Server::start();
    let mut db = server.connect();
    db.run("CREATE TABLE t (id int PRIMARY KEY, n int); CREATE INDEX ON t (n)");
    db.run("CREATE MATERIALIZED VIEW m AS SELECT n, max(id) FROM t GROUP BY n");
    db.run("INSERT INTO t SELECT g, g % 7 FROM generate_series(1, 1000) g");
    let counts = "SELECT relname, n_live_tup, reltuples FROM pg_stat_user_tables JOIN pg_class USING (relname)";
    assert_eq!(db.sorted(counts), ["m|7|7", "t|1000|1000"]);
    let sizes = "SELECT pg_relation_size('t') > 1000, pg_indexes_size('t') > 1000,
        pg_total_relation_size('t') = pg_table_size('t') + pg_indexes_size('t'),
        pg_table_size('m') > pg_relation_size('m'), pg_database_size('dev') > pg_table_size('t')";
    assert_eq!(db.value(sizes), "t|t|t|t|t");
    assert_eq!(db.value("SELECT matviewname, ispopulated FROM pg_matviews"), "m|t");
}

#[test]
fn a_session_is_seen_cancelled_and_terminated() {
    let server = Server::start();
    let (mut admin, mut other) = (server.connect(), server.connect());
    let pid = other.value("SET application_name = report; BEGIN; SELECT pg_backend_pid()");
    let activity =
        format!("SELECT application_name, state FROM pg_stat_activity WHERE pid = {pid}");
    assert_eq!(admin.value(&activity), "report|idle in transaction");
    thread::scope(|scope| {
        let sleeper = scope.spawn(|| other.sqlstate("SELECT pg_sleep(100)"));
        let cancel = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity
            WHERE state = 'active' AND query = 'SELECT pg_sleep(100)'";
        assert_eq!(eventually("it sleeps", || admin.rows(cancel).pop()), "t");
        assert_eq!(sleeper.join().unwrap(), "57014");
    });
    // The client hears of the error before the session turns idle.
    let aborted = "report|idle in transaction (aborted)";
    eventually("it is idle", || (admin.value(&activity) == aborted).then_some(()));
    assert_eq!(admin.value(&format!("SELECT pg_terminate_backend({pid})")), "t");
    eventually("it is gone", || admin.rows(&activity).is_empty().then_some(()));
    assert!(other.try_rows("ROLLBACK").is_err());
    assert_eq!(admin.value(&format!("SELECT pg_cancel_backend({pid})")), "f");
}

#[test]
fn every_describing_command_of_psql_runs() {
    const LISTS: &str = "d da dA dAc dAf dAo dAp db dc dconfig dC dd dD ddp dE des det deu dew df dF \
        dFd dFp dFt dg di dl dL dm dn do dO dp dP drds dRp dRs ds dt dT du dv dx dX dy l z";
    const SINGLE: [&str; 12] = [
        "d+ t",
        "d+ t_pkey",
        "d+ t_id_seq",
        "d+ v",
        "d+ m",
        "d pg_class",
        "d+ pg_tables",
        "df+ repeat",
        "do+ ||",
        "dTS+",
        "sv v",
        "sf repeat",
    ];
    let server = Server::start();
    let mut db = server.connect();
    db.run("CREATE TABLE t (id serial PRIMARY KEY, n int CHECK (n > 0)); CREATE VIEW v AS TABLE t");
    db.run("CREATE MATERIALIZED VIEW m AS SELECT count(*) FROM t");
    let lists = LISTS.split_whitespace().flat_map(|name| [name.to_owned(), format!("{name}+")]);
    let commands = lists.filter(|name| name != "z+").chain(SINGLE.map(String::from));
    let arguments = commands.map(|command| format!("--command=\\{command}"));
    let output = Command::new("psql").args(["-X", &server.url()]).args(arguments).output().unwrap();
    let complaints = String::from_utf8(output.stderr).unwrap();
    let errors: Vec<_> =
        complaints.lines().filter(|line| !line.starts_with("Did not find")).collect();
    assert_eq!(errors, [""; 0]);
    assert!(String::from_utf8(output.stdout).unwrap().contains("\"t_n_check\" CHECK (n > 0)"));
}

#[test]
fn show_create_keeps_a_views_column_list() {
    let server = Server::start();
    let mut session = server.connect();
    let views = [
        ("VIEW plain", "AS SELECT 1 AS a"),
        ("VIEW listed", "(b, \"C\") AS SELECT 1 AS a, 2"),
        ("MATERIALIZED VIEW kept", "(b) AS SELECT 1 AS a"),
    ];
    for (view, rest) in views {
        let statement = format!("CREATE {view} {rest}");
        session.run(&statement);
        let shown = session.value(&format!("SHOW CREATE {view}"));
        assert_eq!(shown.split_once('|').unwrap().1, statement);
    }
}

#[test]
fn pg_locks_lists_holders_and_waiters() {
    let server = Server::start();
    let (mut holder, mut waiter) = (filled_table(&server, 3), server.connect());
    let [holding, waiting] =
        [&mut holder, &mut waiter].map(|it| it.value("SELECT pg_backend_pid()"));
    holder.run("SELECT pg_advisory_lock(4294967298), pg_advisory_lock(4294967298), pg_advisory_lock_shared(3, 4)");
    holder.run("BEGIN; DELETE FROM t");
    let waiter = thread::spawn(move || waiter.run("DELETE FROM t"));
    let locks = |pid| {
        format!(
            "SELECT locktype, relation::regclass, classid, objid, objsubid, mode, granted, waitstart IS NULL
             FROM pg_locks WHERE pid = {pid}"
        )
    };
    let writing = "relation|t|NULL|NULL|NULL|RowExclusiveLock|t|t";
    let waits = || Some(holder.sorted(&locks(&waiting))).filter(|locks| locks.len() == 2);
    let waits = eventually("the second writer waits", waits);
    assert_eq!(waits, [writing, "tuple|t|NULL|NULL|NULL|ExclusiveLock|f|f"]);
    let advisory = ["advisory|NULL|1|2|1|ExclusiveLock|t|t", "advisory|NULL|3|4|2|ShareLock|t|t"];
    assert_eq!(holder.sorted(&locks(&holding)), [advisory[0], advisory[1], writing]);
    holder.run("COMMIT; SELECT pg_advisory_unlock_all()");
    waiter.join().unwrap();
    assert_eq!(holder.value("SELECT count(*) FROM pg_locks"), "0");
}

#[test]
fn internal_tables_are_listed_in_pg_toast_and_read_by_either_name() {
    let server = Server::start();
    let mut session = server.connect();
    session
        .run("CREATE TABLE t AS SELECT 1 AS a; CREATE MATERIALIZED VIEW v AS SELECT max(a) FROM t");
    let name = session.rows("SHOW INTERNAL TABLES").remove(0);
    let schema =
        format!("SELECT relnamespace::regnamespace FROM pg_class WHERE relname = '{name}'");
    assert_eq!(session.value(&schema), "pg_toast");
    let rows = session.sorted(&format!("SELECT * FROM {name}"));
    assert_eq!(session.sorted(&format!("SELECT * FROM pg_toast.{name}")), rows);
}

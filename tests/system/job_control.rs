//! Job commands that need several sessions, a restart or the passing of time.

use std::thread;

use postgres::NoTls;

use crate::harness::{Server, Session, eventually, filled_table, hold_at, start_view};

const CREATE_PAUSED: &str =
    "CREATE MATERIALIZED VIEW v WITH (backfill_rate_limit = 0) AS SELECT * FROM t";

fn states(session: &mut Session) -> Vec<String> {
    session.rows("SELECT name, state FROM freshet_catalog.jobs ORDER BY id")
}

fn actors_of_v(session: &mut Session) -> String {
    session.value("SELECT count(*), count(DISTINCT worker) FROM freshet_catalog.actors")
}

/// Runs a paused foreground CREATE, does something to it, and gives the error that it ends with.
fn interrupt_foreground(
    server: &Server,
    act: impl FnOnce(&mut Session, postgres::CancelToken),
) -> String {
    let (mut creator, mut other) = (server.connect(), server.connect());
    let token = creator.client.cancel_token();
    let sqlstate = thread::scope(|scope| {
        let creating = scope.spawn(|| creator.sqlstate(CREATE_PAUSED));
        eventually("the job is listed", || other.jobs().pop());
        act(&mut other, token);
        creating.join().unwrap()
    });
    assert_eq!(other.jobs(), []);
    assert_eq!(other.sqlstate("SELECT * FROM v"), "42P01");
    sqlstate
}

#[test]
fn a_foreground_create_is_aborted_by_cancel_drop_and_recovery() {
    let server = Server::start();
    filled_table(&server, 10);
    assert_eq!(
        interrupt_foreground(&server, |_, token| token.cancel_query(NoTls).unwrap()),
        "57014"
    );
    let cancel_job = |other: &mut Session, _| {
        let id = other.jobs()[0].id;
        other.run(&format!("CANCEL JOBS {id}"));
    };
    assert_eq!(interrupt_foreground(&server, cancel_job), "57014");
    for statement in ["DROP MATERIALIZED VIEW v", "RECOVER", "DROP TABLE t CASCADE"] {
        assert_eq!(interrupt_foreground(&server, |other, _| other.run(statement)), "57014");
    }
}

#[test]
fn a_foreground_create_is_aborted_when_its_client_is_lost() {
    let server = Server::start();
    let mut session = filled_table(&server, 10);
    let mut psql = std::process::Command::new("psql")
        .args([&server.url(), "-Xc", CREATE_PAUSED])
        .spawn()
        .unwrap();
    eventually("the job is listed", || session.jobs().pop());
    psql.kill().unwrap();
    psql.wait().unwrap();
    eventually("the job is aborted", || session.jobs().is_empty().then_some(()));
    assert_eq!(states(&mut session), ["v|cancelled"]);
}

#[test]
fn a_foreground_create_reports_its_progress() {
    let server = Server::start();
    let mut session = filled_table(&server, 450);
    session.run("CREATE MATERIALIZED VIEW v WITH (backfill_rate_limit = 100) AS SELECT * FROM t");
    let notices = session.notices();
    assert!(notices.iter().any(|notice| notice.contains("/450)")), "{notices:?}");
}

#[test]
fn wait_can_be_cancelled_and_leaves_the_job() {
    let server = Server::start();
    let mut session = filled_table(&server, 10);
    start_view(&mut session, "v", 0, "SELECT * FROM t");
    session.run("SET statement_timeout = 100");
    assert_eq!(session.sqlstate("WAIT"), "57014");
    assert_eq!(session.sqlstate("WAIT MATERIALIZED VIEW v"), "57014");
    session.run("RESET statement_timeout");
    assert_eq!(states(&mut session), ["v|paused"]);
}

#[test]
fn jobs_queue_for_places_and_a_paused_job_holds_none() {
    let server = Server::start();
    let mut session = filled_table(&server, 1000);
    session.run("ALTER SYSTEM SET max_concurrent_creating_streaming_jobs = 1");
    for name in ["a", "b", "c"] {
        start_view(&mut session, name, 1, "SELECT * FROM t");
    }
    assert_eq!(states(&mut session), ["a|backfilling", "b|queued", "c|queued"]);
    session.run("ALTER MATERIALIZED VIEW a SET backfill_rate_limit TO 0");
    assert_eq!(states(&mut session), ["a|paused", "b|backfilling", "c|queued"]);
    session.run("ALTER MATERIALIZED VIEW a SET backfill_rate_limit TO 1");
    assert_eq!(states(&mut session), ["a|queued", "b|backfilling", "c|queued"]);
    session.run("ALTER MATERIALIZED VIEW b SET backfill_rate_limit TO DEFAULT");
    session.run("WAIT MATERIALIZED VIEW b");
    assert_eq!(states(&mut session), ["a|backfilling", "b|finished", "c|queued"]);
    assert_eq!(session.jobs()[1].done, 0);
}

#[test]
fn a_view_on_a_creating_view_waits_for_it_across_a_restart() {
    let mut server = Server::start();
    let mut session = filled_table(&server, 1000);
    start_view(&mut session, "v", 500, "SELECT * FROM t");
    hold_at(&mut session, "v", 50);
    start_view(&mut session, "w", -1, "SELECT count(*) FROM v");
    server.restart(&["--workers", "3"]);
    let mut session = server.connect();
    assert_eq!(states(&mut session), ["v|paused", "w|queued"]);
    session.run("ALTER MATERIALIZED VIEW v SET backfill_rate_limit TO DEFAULT");
    session.run("WAIT");
    assert_eq!(session.value("SELECT * FROM w"), "1000");
}

#[test]
fn alter_system_holds_until_a_start_with_explicit_workers() {
    let mut server = Server::start();
    let mut session = filled_table(&server, 100);
    session.run("CREATE MATERIALIZED VIEW v AS SELECT * FROM t");
    session.run("ALTER SYSTEM SET workers = 67");
    server.restart(&[]);
    assert_eq!(actors_of_v(&mut server.connect()), "67|67");
    server.restart(&["--workers", "3"]);
    let mut session = server.connect();
    assert_eq!(actors_of_v(&mut session), "3|3");

    session.run("ALTER MATERIALIZED VIEW v SET PARALLELISM = 7 DEFERRED");
    assert_eq!(actors_of_v(&mut session), "3|3");
    server.restart(&["--workers", "2"]);
    let mut session = server.connect();
    assert_eq!(actors_of_v(&mut session), "7|2");
    session.run("INSERT INTO t SELECT i, 0, 0 FROM generate_series(101, 1000) i");
    session.assert_view_equals("v", "SELECT * FROM t");
}

#[test]
fn readers_see_no_gap_while_views_are_swapped() {
    let server = Server::start();
    let mut session = filled_table(&server, 10);
    session.run("CREATE MATERIALIZED VIEW a AS SELECT min(id) FROM t");
    session.run("CREATE MATERIALIZED VIEW b AS SELECT max(id) FROM t");
    thread::scope(|scope| {
        let swapping = scope
            .spawn(|| (0..40).for_each(|_| session.run("ALTER MATERIALIZED VIEW a SWAP WITH b")));
        let mut reader = server.connect();
        while !swapping.is_finished() {
            assert!(["1|10", "10|1"].contains(&&*reader.value("SELECT * FROM a, b")));
        }
    });
}

#[test]
fn dropping_gives_the_disk_space_back() {
    let server = Server::start();
    let mut session = server.connect();
    session.run("CREATE TABLE t AS SELECT i, md5(i::text) || md5((-i)::text) FROM generate_series(1, 40000) i");
    session.run("CREATE MATERIALIZED VIEW v AS SELECT * FROM t");
    let sizes = |is_log: bool| -> Vec<u64> {
        let folders = [server.data_dir(), server.data_dir().join("views")];
        let files = folders.iter().flat_map(|it| it.read_dir().unwrap().flatten());
        let chosen =
            files.filter(|file| is_log == file.path().extension().is_some_and(|it| it == "log"));
        chosen.flat_map(|file| file.metadata()).map(|metadata| metadata.len()).collect()
    };
    let bytes = || sizes(false).iter().sum::<u64>();
    assert!(bytes() > 3_000_000);
    session.run("DROP TABLE t CASCADE");
    eventually("the space is back", || (bytes() < 500_000).then_some(()));
    // The log's files are overwritten in turn, so they stay, but do not add up.
    assert!(sizes(true).len() <= 4);
}

#[test]
fn a_view_that_is_still_creating_cannot_be_swapped_in() {
    let server = Server::start();
    let mut session = filled_table(&server, 10);
    session.run("CREATE MATERIALIZED VIEW live AS SELECT count(*) FROM t");
    start_view(&mut session, "next", 0, "SELECT max(id) FROM t");
    assert_eq!(session.sqlstate("ALTER MATERIALIZED VIEW live SWAP WITH next"), "55000");
    assert_eq!(session.value("SELECT * FROM live"), "10");
}

#[test]
fn long_chunks_beside_a_writer_lose_and_repeat_nothing() {
    let server = Server::start();
    let mut session = filled_table(&server, 4000);
    let query = "SELECT k, max(md5(repeat(n::text, 2000))), count(*) FROM t GROUP BY k";
    start_view(&mut session, "v", -1, query);
    // The pauses are long enough for the chunks to grow long.
    while !session.jobs().is_empty() {
        std::thread::sleep(std::time::Duration::from_millis(200));
        session.run("UPDATE t SET n = n + 1 WHERE id % 500 = 0");
    }
    session.assert_view_equals("v", query);
    let job = "SELECT state, rows_done FROM freshet_catalog.jobs WHERE name = 'v'";
    assert_eq!(session.value(job), "finished|4000");
}

//! A job that never ends holds up no writer, no reader of another view, and no command.

use crate::harness::{Server, Session, filled_table, start_view};
use crate::stuck::patient;

const SUMS: &str = "SELECT k, sum(n) AS total FROM t GROUP BY k";
/// Over the rows of [`FILL`], this tests 27 billion triples and keeps none.
const PRODUCT: &str = "SELECT count(*) FROM big a, big b, big c WHERE a.n + b.n + c.n < 0";
/// This hashes 10 MB for each row.
const COSTLY_KEY: &str = "md5(repeat('x', 10000000 + n))";
const FILL: &str = "INSERT INTO big SELECT generate_series(1, 3000)";

/// The view `counted` shares the table `big` with the runaway job, and the other views do not.
fn bystanders() -> (Server, Session) {
    let server = Server::start();
    filled_table(&server, 50);
    let mut session = patient(&server);
    session.run("CREATE TABLE big (n int)");
    session.run("CREATE MATERIALIZED VIEW counted AS SELECT count(*) FROM big");
    session.run(&format!("CREATE MATERIALIZED VIEW sums AS {SUMS}"));
    session.run("CREATE MATERIALIZED VIEW overall AS SELECT sum(total) FROM sums");
    (server, session)
}

#[track_caller]
fn assert_others_go_on(server: &Server) {
    let (mut writer, mut reader) = (patient(server), patient(server));
    for _ in 0..2 {
        writer.run("UPDATE t SET n = n + 1; INSERT INTO big VALUES (1)");
        assert_eq!(reader.value("SELECT * FROM overall"), writer.value("SELECT sum(n) FROM t"));
        assert_eq!(reader.value("SELECT * FROM counted"), writer.value("SELECT count(*) FROM big"));
    }
    reader.assert_view_equals("sums", SUMS);
}

/// `kind` says what the job named `runaway` maintains. The job is still there afterwards.
fn recover_rescale_and_restart(server: &mut Server, kind: &str) {
    assert_others_go_on(server);
    let rescale = format!("ALTER {kind} runaway SET PARALLELISM = 1");
    for command in ["RECOVER", rescale.as_str(), "ALTER SYSTEM SET workers = 3"] {
        patient(server).run(command);
        assert_others_go_on(server);
    }
    server.restart(&[]);
    assert_others_go_on(server);
    assert!(server.terminate());
    server.restart(&[]);
    assert_others_go_on(server);
}

#[track_caller]
fn cancel_the_only_job(session: &mut Session) {
    let jobs = session.jobs();
    assert_eq!(jobs.len(), 1);
    session.run(&format!("CANCEL JOBS {}", jobs[0].id));
    assert_eq!(session.jobs(), []);
}

#[test]
fn a_runaway_backfill_holds_up_nothing() {
    let (mut server, mut session) = bystanders();
    session.run(FILL);
    start_view(&mut session, "runaway", -1, PRODUCT);
    recover_rescale_and_restart(&mut server, "MATERIALIZED VIEW");
    let mut session = patient(&server);
    cancel_the_only_job(&mut session);

    start_view(&mut session, "runaway", -1, PRODUCT);
    assert_others_go_on(&server);
    session.run("DROP MATERIALIZED VIEW runaway");
    assert_eq!(session.jobs(), []);
    assert_others_go_on(&server);
}

#[test]
fn a_runaway_change_holds_up_nothing() {
    let (mut server, mut session) = bystanders();
    session.run(&format!("CREATE MATERIALIZED VIEW runaway AS {PRODUCT}"));
    session.run(FILL);
    recover_rescale_and_restart(&mut server, "MATERIALIZED VIEW");
    let mut session = patient(&server);
    let read = "SET LOCAL statement_timeout = 200; SELECT * FROM runaway";
    assert_eq!(session.sqlstate(read), "57014");
    session.run("DROP MATERIALIZED VIEW runaway");
    session.run("FLUSH");
    assert_others_go_on(&server);
}

#[test]
fn a_costly_index_holds_up_nothing() {
    let (mut server, mut session) = bystanders();
    let create = format!("CREATE INDEX runaway ON big ({COSTLY_KEY})");
    session.run(FILL);
    session.run("SET background_ddl = true");
    session.run(&create);
    recover_rescale_and_restart(&mut server, "INDEX");
    let mut session = patient(&server);
    cancel_the_only_job(&mut session);

    session.run("SET background_ddl = true");
    session.run(&create);
    assert_others_go_on(&server);
    session.run("DROP INDEX runaway");
    assert_eq!(session.jobs(), []);
}

#[test]
fn a_costly_index_on_a_temporary_table_holds_up_nothing() {
    let (mut server, mut session) = bystanders();
    session.run("CREATE USER guest PASSWORD 'secret'");
    let start_index = |server: &Server| {
        let mut guest = server.connect_as("guest:secret");
        guest.run("CREATE TEMP TABLE mine (n int)");
        guest.run("INSERT INTO mine SELECT generate_series(1, 3000)");
        guest.run("SET background_ddl = true");
        guest.run(&format!("CREATE INDEX ON mine ({COSTLY_KEY})"));
        assert_others_go_on(server);
        guest
    };
    let _first = start_index(&server);
    session.run("RECOVER");
    assert_others_go_on(&server);
    cancel_the_only_job(&mut session);

    let _second = start_index(&server);
    assert!(server.terminate());
    server.restart(&[]);
    let _third = start_index(&server);
    server.restart(&[]);
    assert_others_go_on(&server);
    assert_eq!(patient(&server).jobs(), []);
}

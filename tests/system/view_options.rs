//! A view's options and its time zone: in the catalog, in dumps and across releases.

use crate::harness::{Server, Session};

const DAYS: &str = "SELECT at::date AS day FROM events";

fn with_events(server: &Server) -> Session {
    let mut session = server.connect();
    session.run(
        "CREATE TABLE events (id int, at timestamptz);
         INSERT INTO events VALUES (1, '2024-03-01 20:00+00'); SET TIME ZONE 'Asia/Tokyo'",
    );
    session
}

fn options(session: &mut Session, name: &str) -> String {
    session.value(&format!("SELECT reloptions FROM pg_class WHERE relname = '{name}'"))
}

#[test]
fn the_time_zone_shows_only_where_it_matters() {
    let server = Server::start();
    let mut session = with_events(&server);
    for (query, is_pinned) in [
        (DAYS, true),
        ("SELECT date_trunc('day', at) FROM events", true),
        ("SELECT id FROM events WHERE at < '2024-03-02'", true),
        ("SELECT id FROM events WHERE at > current_date", true),
        ("SELECT jsonb_agg(at) FROM events", true),
        ("SELECT at + interval '1 day' FROM events", true),
        ("SELECT max(at), concat(id, 'x') FROM events GROUP BY id", false),
        ("SELECT id FROM events WHERE at < '2024-03-02 00:00+00'", false),
        ("SELECT id FROM events WHERE at > now() - interval '1 hour'", false),
        ("SELECT (at AT TIME ZONE 'Europe/Oslo')::date FROM events", false),
        ("SELECT window_end FROM tumble(events, at, interval '1 day')", false),
    ] {
        session.run(&format!("CREATE MATERIALIZED VIEW v AS {query}"));
        let with = if is_pinned { " WITH (time_zone = 'Asia/Tokyo')" } else { "" };
        let expected = format!("public.v|CREATE MATERIALIZED VIEW v{with} AS {query}");
        assert_eq!(session.value("SHOW CREATE MATERIALIZED VIEW v"), expected);
        session.run("DROP MATERIALIZED VIEW v");
    }
}

#[test]
fn a_dump_keeps_the_zone_and_the_options() {
    let server = Server::start();
    let mut session = with_events(&server);
    session.run(&format!(
        "CREATE MATERIALIZED VIEW days WITH (max_lag = '90s', backfill_rate_limit = 5000,
             parallelism = 2, max_parallelism = 8, fillfactor = 70, toast.autovacuum_enabled = off)
             AS {DAYS};
         CREATE VIEW early AS SELECT count(*) FROM events WHERE at < '2024-03-02'"
    ));
    let dump = server.dump();
    let copy = Server::restored_from(&dump);
    assert_eq!(copy.dump(), dump);
    let mut restored = copy.connect();
    assert_eq!(restored.value("SELECT * FROM days, early"), "2024-03-02|0");
    assert_eq!(
        options(&mut restored, "days"),
        "{fillfactor=70,max_lag=90s,backfill_rate_limit=5000,parallelism=2,max_parallelism=8,\
         time_zone=Asia/Tokyo}"
    );
}

#[test]
fn time_windows_restore_after_their_table_has_changed() {
    let server = Server::start();
    let mut session = with_events(&server);
    session.run(
        "CREATE MATERIALIZED VIEW a AS SELECT * FROM TUMBLE(events, at, interval '1 hour');
         CREATE MATERIALIZED VIEW b AS SELECT events.id, window_end
             FROM HOP(public.events, events.at, (interval '1 hour'), interval '2 hours');
         CREATE VIEW c AS SELECT e.id FROM events x, LATERAL tumble(events, at, '1 day') e",
    );
    let all = "SELECT * FROM a, b, c";
    let expected = server.connect().sorted(all);
    assert_eq!(expected.len(), 2);
    for change in [
        "SELECT",
        "ALTER TABLE events RENAME TO happenings",
        "ALTER TABLE happenings RENAME at TO moment",
        "ALTER TABLE happenings ADD window_end int",
    ] {
        session.run(change);
        assert_eq!(Server::restored_from(&server.dump()).connect().sorted(all), expected);
    }
}

#[test]
fn a_rebuilt_dependent_keeps_only_a_time_zone_that_it_listed() {
    let server = Server::start();
    let mut session = with_events(&server);
    session.run(
        "CREATE VIEW p AS SELECT id, at FROM events;
         CREATE MATERIALIZED VIEW unlisted AS SELECT id FROM p;
         CREATE MATERIALIZED VIEW listed AS SELECT at::date FROM p; SET TIME ZONE 'UTC'",
    );
    session
        .run("CREATE OR REPLACE VIEW p AS SELECT id, at FROM events WHERE at::date = '2024-03-02'");
    assert_eq!(options(&mut session, "unlisted"), "{time_zone=UTC}");
    assert_eq!(session.value("SELECT count(*) FROM unlisted"), "0");
    assert_eq!(session.value("TABLE listed"), "2024-03-02");
}

#[test]
fn a_view_that_a_new_type_ties_to_a_time_zone_takes_the_altering_sessions() {
    let server = Server::start();
    let mut session = with_events(&server);
    session.run(
        "CREATE TABLE t (at timestamp); INSERT INTO t VALUES ('2024-03-01 20:00');
         CREATE VIEW p AS SELECT at FROM t WHERE at < '2024-03-02';
         CREATE MATERIALIZED VIEW m AS SELECT at::date FROM p; SET TIME ZONE 'UTC'",
    );
    session.run("ALTER TABLE t ALTER at TYPE timestamptz");
    assert_eq!(["p", "m"].map(|view| options(&mut session, view)), ["{time_zone=UTC}"; 2]);
    assert_eq!(session.value("TABLE m"), "2024-03-01");
}

#[test]
fn options_are_set_and_reset_in_transactions() {
    let mut server = Server::start();
    let mut session = with_events(&server);
    session.run(&format!("CREATE MATERIALIZED VIEW v AS {DAYS}"));
    session.run("BEGIN; ALTER MATERIALIZED VIEW v SET (max_lag = 5); ROLLBACK");
    assert_eq!(options(&mut session, "v"), "{time_zone=Asia/Tokyo}");
    session.run(
        "ALTER MATERIALIZED VIEW v SET (max_lag = '1min', parallelism = 1, autovacuum_enabled)",
    );
    assert_eq!(session.value("SELECT max(parallelism) FROM freshet_catalog.fragments"), "1");
    session.run("ALTER MATERIALIZED VIEW v SET (time_zone = 'UTC')");
    assert_eq!(session.value("TABLE v"), "2024-03-01");
    session.run("CREATE OR REPLACE MATERIALIZED VIEW v AS SELECT at::date + 10 AS day FROM events");
    assert_eq!(session.value("TABLE v"), "2024-03-11");
    session.run("ALTER MATERIALIZED VIEW v RESET (parallelism, fillfactor)");
    for bad in [
        "nonsense = 1",
        "max_lag = 'soon'",
        "time_zone = 'Nowhere'",
        "fillfactor = 1",
        "parallelism = 999",
        "max_parallelism = 0",
    ] {
        assert_eq!(session.sqlstate(&format!("ALTER MATERIALIZED VIEW v SET ({bad})")), "22023");
    }
    server.restart(&[]);
    assert_eq!(
        options(&mut server.connect(), "v"),
        "{autovacuum_enabled=true,max_lag=1min,time_zone=UTC}"
    );
}

#[test]
fn another_time_zone_database_rebuilds_only_the_jobs_that_read_it() {
    let mut server = Server::start();
    let mut session = with_events(&server);
    session.run(&format!(
        "CREATE MATERIALIZED VIEW local AS {DAYS};
         CREATE MATERIALIZED VIEW local_above AS TABLE local;
         CREATE MATERIALIZED VIEW unversioned AS {DAYS};
         CREATE MATERIALIZED VIEW zoneless AS SELECT max(at) FROM events;
         SET TIME ZONE 'UTC';
         CREATE MATERIALIZED VIEW utc AS {DAYS};
         CREATE MATERIALIZED VIEW named AS SELECT at AT TIME ZONE 'Europe/Oslo' FROM events;
         CREATE INDEX named_index ON events ((at AT TIME ZONE 'Europe/Oslo'))"
    ));
    let builds = "SELECT name, started_at FROM freshet_catalog.jobs";
    let before = session.rows(builds);
    server.edit_catalog(|entry| {
        if let Some(job) = entry.get_mut("Job").and_then(|job| job.as_object_mut())
            && job.remove("zone_database").is_some()
            && !job["statement"].as_str().unwrap().contains("VIEW unversioned")
        {
            job.insert("zone_database".into(), "1999a".into());
        }
    });
    let mut rebuilt_since = |before: &[String]| {
        server.restart(&[]);
        let mut session = server.connect();
        session.run("WAIT");
        assert_eq!(session.value("TABLE local_above"), "2024-03-02");
        let now = session.sorted(builds);
        let new = now.iter().filter(|build| !before.contains(build));
        (new.map(|it| it.split('|').next().unwrap().to_owned()).collect::<Vec<_>>(), now)
    };
    let (rebuilt, now) = rebuilt_since(&before);
    assert_eq!(rebuilt, ["local_above", "local", "named_index", "named"]);
    assert_eq!(rebuilt_since(&now).0, [""; 0]);
}

#[test]
fn search_and_cycle_survive_a_rename_and_a_dump() {
    let server = Server::start();
    let mut session = server.connect();
    session.run(
        "CREATE TABLE edge (a int, b int); INSERT INTO edge VALUES (1, 2), (2, 1);
         CREATE MATERIALIZED VIEW v AS WITH RECURSIVE r AS (
             SELECT b FROM edge WHERE a = 1 UNION ALL SELECT e.b FROM r JOIN edge e ON a = r.b)
             SEARCH BREADTH FIRST BY b SET s CYCLE b SET c TO 'Y' DEFAULT 'N' USING p
             SELECT s::text, c FROM r;
         ALTER TABLE edge RENAME b TO target",
    );
    let definition = session.value("SELECT pg_get_viewdef('v')");
    assert!(definition.contains("CYCLE b SET c TO 'Y' DEFAULT 'N' USING p"), "{definition}");
    let copy = Server::restored_from(&server.dump());
    let rows = "SELECT string_agg(s || c, ' ' ORDER BY s) FROM v";
    assert_eq!(copy.connect().value(rows), "(0,2)N (1,1)N (2,2)Y");
}

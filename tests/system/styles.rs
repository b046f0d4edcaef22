//! What is stored does not depend on the `DateStyle` and `IntervalStyle` of a later session.

use crate::harness::Server;

#[test]
fn a_materialized_view_keeps_its_styles_across_writers_restarts_and_dumps() {
    let mut server = Server::start();
    server.connect().run(
        "SET DateStyle = German; SET IntervalStyle = iso_8601;
         CREATE TABLE t (day date DEFAULT '01.02.2024', span interval DEFAULT '1 day');
         CREATE MATERIALIZED VIEW shown AS
             SELECT day::text || ' ' || span FROM t WHERE day > '03.01.2024';
         CREATE MATERIALIZED VIEW counted AS SELECT day, count(*) FROM t GROUP BY day",
    );
    server.restart(&[]);
    let copy = Server::restored_from(&server.dump());
    for server in [&server, &copy] {
        let mut session = server.connect();
        session.run("SET DateStyle = 'SQL, YMD'; INSERT INTO t DEFAULT VALUES");
        assert_eq!(session.value("SELECT * FROM shown"), "01.02.2024 P1D");
        let options = "SELECT array_to_string(reloptions, ' ') FROM pg_class WHERE relname";
        assert_eq!(
            session.value(&format!("{options} = 'shown'")),
            "date_style=German, DMY interval_style=iso_8601"
        );
        assert_eq!(
            session.rows(&format!("{options} = 'counted' AND reloptions IS NOT NULL")),
            [""; 0]
        );
        session.run("ALTER MATERIALIZED VIEW shown SET (date_style = 'ISO')");
        assert_eq!(session.value("SELECT * FROM shown"), "2024-02-01 P1D");
    }
}

#[test]
fn indexes_and_generated_columns_use_the_default_styles() {
    let server = Server::start();
    let mut session = server.connect();
    session.run(
        "SET DateStyle = SQL;
         CREATE TABLE t (day date, shown text GENERATED ALWAYS AS (day::text) STORED);
         CREATE UNIQUE INDEX ON t ((day::text))",
    );
    session.run("INSERT INTO t VALUES ('2024-02-01'); SET DateStyle = German");
    assert_eq!(session.sqlstate("INSERT INTO t VALUES ('2024-02-01')"), "23505");
    assert_eq!(session.value("SELECT shown FROM t"), "2024-02-01");
}

#[test]
fn a_partition_key_cannot_depend_on_the_styles() {
    let server = Server::start();
    let mut session = server.connect();
    let create = |key: &str| {
        format!("CREATE TABLE t (n int, day date, span interval) PARTITION BY LIST (({key}))")
    };
    for key in ["day::text", "span::text"] {
        assert_eq!(session.sqlstate(&create(key)), "42P17", "{key}");
    }
    session.run(&create("n::text"));
}

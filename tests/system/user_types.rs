//! Enums and domains: ALTER TYPE beneath live views and other sessions, restarts, the protocol and
//! pg_dump. `e2e_test/postgres/` has what one session can compare with PostgreSQL.

use std::io::{Read, Write};

use postgres::types::{FromSql, IsNull, Kind, ToSql, Type, to_sql_checked};

use crate::harness::{Server, Session, outdate};

const SCHEMA: &str = "
    CREATE TYPE stage AS ENUM ('lead', 'won', 'lost');
    CREATE DOMAIN amount AS int DEFAULT 1 NOT NULL CHECK (VALUE > 0);
    CREATE TABLE deal (stage stage, id int, word text, n amount, PRIMARY KEY (stage, id));
    CREATE INDEX ON deal (id, stage);
    INSERT INTO deal VALUES ('lead', 1, 'lost'), ('won', 2, 'lead'), ('lost', 3, 'lead')";

const VIEWS: [(&str, &str); 6] = [
    ("counted", "SELECT stage, count(*), sum(n) FROM deal GROUP BY stage"),
    ("printed", "SELECT id, stage::text FROM deal"),
    ("filtered", "SELECT id, stage FROM deal WHERE stage IN ('won', 'lost')"),
    ("parsed", "SELECT id, word::stage FROM deal"),
    ("capped", "SELECT id, least(stage, 'won') AS cap FROM deal"),
    ("checked", "SELECT id::amount FROM deal"),
];

fn with_views(server: &Server) -> Session {
    let mut session = server.connect();
    session.run(SCHEMA);
    for (name, query) in VIEWS {
        session.run(&format!("CREATE MATERIALIZED VIEW {name} AS {query}"));
    }
    session.run("CREATE INDEX ON capped (cap)");
    session
}

#[track_caller]
fn assert_views_hold(session: &mut Session, won: &str) {
    session.run("WAIT");
    for (name, query) in VIEWS {
        session.assert_view_equals(name, &query.replace("'won'", won));
    }
}

/// Runs a statement, and returns the names of the views that it rebuilds.
fn rebuilt_by(session: &mut Session, statement: &str) -> Vec<String> {
    let before = session.value("SELECT clock_timestamp()");
    session.run(statement);
    session.sorted(&format!("SELECT name FROM freshet_catalog.jobs WHERE started_at > '{before}'"))
}

#[test]
fn only_the_views_that_read_the_type_are_rebuilt_and_all_survive_a_kill() {
    let mut server = Server::start();
    let mut session = with_views(&server);
    assert_eq!(
        rebuilt_by(&mut session, "ALTER TYPE stage ADD VALUE 'offer' BEFORE 'won'"),
        ["parsed"]
    );
    session.run("INSERT INTO deal VALUES ('offer', 4, 'offer')");
    assert_views_hold(&mut session, "'won'");
    let rename = "ALTER TYPE stage RENAME VALUE 'won' TO 'signed'";
    assert_eq!(rebuilt_by(&mut session, rename), ["capped", "capped_cap_idx", "parsed"]);

    server.restart(&[]);
    let mut session = server.connect();
    assert_views_hold(&mut session, "'signed'");
    assert_eq!(session.sqlstate("INSERT INTO deal VALUES ('signed', 2)"), "23505");
    session.run("INSERT INTO deal VALUES ('signed', 5, 'signed'); DELETE FROM deal WHERE id = 2");
    assert_views_hold(&mut session, "'signed'");
    assert_eq!(session.sorted("SELECT id FROM capped WHERE cap = 'signed'"), ["3", "5"]);
    let stages = session.rows("SELECT stage FROM counted ORDER BY stage");
    assert_eq!(stages, ["lead", "offer", "signed", "lost"]);
    assert_eq!(rebuilt_by(&mut session, "ALTER DOMAIN amount ADD CHECK (VALUE < 5)"), ["checked"]);
    session.run("WAIT");
    assert_eq!(session.sqlstate("TABLE checked"), "23514");
    assert_eq!(session.sqlstate("ALTER DOMAIN amount ADD CHECK (random() < 2)"), "0A000");
    session.run("ALTER DOMAIN amount DROP CONSTRAINT amount_check1");
    assert_views_hold(&mut session, "'signed'");

    // After an upgrade the views are planned again from their SQL, which has the old names.
    session.run("ALTER TYPE stage RENAME TO phase; WAIT");
    let before = VIEWS.map(|(name, _)| session.sorted(&format!("TABLE {name}")));
    server.edit_catalog(outdate);
    server.restart(&[]);
    let mut session = server.connect();
    session.run("WAIT");
    assert_eq!(VIEWS.map(|(name, _)| session.sorted(&format!("TABLE {name}"))), before);
    assert!(session.rows("SELECT error FROM freshet_catalog.jobs WHERE error <> ''").is_empty());
}

#[test]
fn a_view_that_parses_labels_fails_exactly_while_its_query_does() {
    let server = Server::start();
    let mut session = with_views(&server);
    session.run("INSERT INTO deal VALUES ('won', 4, 'offer')");
    assert_eq!(session.sqlstate("TABLE parsed"), "22P02");
    session.run("BEGIN; ALTER TYPE stage ADD VALUE 'offer'");
    assert_eq!(session.value("SELECT word FROM parsed WHERE id = 4"), "offer");
    session.run("COMMIT");
    assert_views_hold(&mut session, "'won'");
    session.run("ALTER TYPE stage RENAME VALUE 'lead' TO 'cold'");
    assert_eq!(session.sqlstate("TABLE parsed"), "22P02");
    session.run("WAIT; UPDATE deal SET word = 'cold' WHERE word = 'lead'");
    assert_views_hold(&mut session, "'won'");
}

#[test]
fn no_transaction_stores_an_outdated_label() {
    let server = Server::start();
    let (mut first, mut second) = (with_views(&server), server.connect());

    first.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    second.run("ALTER TYPE stage RENAME VALUE 'won' TO 'a'");
    assert_eq!(first.value("SELECT stage FROM printed WHERE id = 2"), "won");
    assert_eq!(first.sqlstate("INSERT INTO deal VALUES ('won', 9)"), "40001");
    first.run("ROLLBACK");

    let create = "CREATE TABLE late AS SELECT stage FROM deal";
    first.run(&format!("BEGIN; {create}"));
    second.run("ALTER TYPE stage RENAME VALUE 'a' TO 'b'");
    first.run("ALTER TABLE late ADD n int");
    assert_eq!(first.sqlstate("COMMIT"), "40001");

    first.run("BEGIN; ALTER TYPE stage RENAME VALUE 'b' TO 'c'");
    second.run(create);
    assert_eq!(first.sqlstate("COMMIT"), "40001");

    first.run("BEGIN; CREATE MATERIALIZED VIEW fixed AS SELECT 'b'::stage FROM deal WHERE id = 1");
    second.run("ALTER TYPE stage RENAME VALUE 'b' TO 'd'");
    first.run("COMMIT; WAIT");
    assert_eq!(first.value("TABLE fixed"), "d");

    second.run("CREATE TYPE brief AS ENUM ()");
    first.run("BEGIN; CREATE TABLE orphan (b brief)");
    second.run("DROP TYPE brief");
    assert_eq!(first.sqlstate("COMMIT"), "42704");

    // ADD VALUE neither waits for a writer nor disturbs it.
    first.run("BEGIN ISOLATION LEVEL REPEATABLE READ; INSERT INTO deal VALUES ('d', 10)");
    second.run("ALTER TYPE stage ADD VALUE 'e'");
    first.run("INSERT INTO deal VALUES ('d', 11); COMMIT");
    assert_views_hold(&mut first, "'d'");
}

#[test]
fn parameters_and_copy_know_a_new_label_and_test_a_domain() {
    let server = Server::start();
    let mut session = with_views(&server);
    let insert =
        session.client.prepare("INSERT INTO deal VALUES ($1, 7) RETURNING stage, n").unwrap();
    assert_eq!(insert.params()[0].name(), "stage");
    assert_eq!(insert.columns()[1].type_().name(), "int4");
    session.run("ALTER TYPE stage ADD VALUE 'offer'");
    let row = session.client.query_one(&insert, &[&Label("offer".into())]).unwrap();
    assert_eq!(row.get::<_, Label>(0).0, "offer");
    assert!(session.client.query_one(&insert, &[&Label("nope".into())]).is_err());

    let mut copy = |statement: &str, data: &[u8]| {
        let mut writer = session.client.copy_in(statement).unwrap();
        writer.write_all(data).unwrap();
        writer.finish().map_err(|error| error.code().unwrap().code().to_owned())
    };
    assert_eq!(copy("COPY deal (stage, id) FROM STDIN", b"offer\t8\n"), Ok(1));
    for (line, state) in [("x\t9\t1", "22P02"), ("won\t9\t0", "23514"), ("won\t9\t\\N", "23502")] {
        assert_eq!(copy("COPY deal (stage, id, n) FROM STDIN", line.as_bytes()), Err(state.into()));
    }

    let (rows, mut binary) = (session.sorted("TABLE deal"), Vec::new());
    session
        .client
        .copy_out("COPY deal TO STDOUT BINARY")
        .unwrap()
        .read_to_end(&mut binary)
        .unwrap();
    session.run("TRUNCATE deal");
    let mut writer = session.client.copy_in("COPY deal FROM STDIN BINARY").unwrap();
    writer.write_all(&binary).unwrap();
    writer.finish().unwrap();
    assert_eq!(session.sorted("TABLE deal"), rows);
}

#[test]
fn a_dump_has_the_current_names_and_labels_and_restores() {
    let server = Server::start();
    let mut session = with_views(&server);
    session.run(
        "CREATE SCHEMA crm;
         CREATE DOMAIN \"Late\" AS stage DEFAULT 'won' CHECK (VALUE >= 'won');
         CREATE TABLE note (l \"Late\", seen stage[] DEFAULT '{won}', word text DEFAULT 'won',
                            CHECK (word <> 'won' OR 'won' = ANY (seen)));
         CREATE INDEX ON note (word) WHERE l::stage = 'won';
         CREATE VIEW words AS SELECT 'won' AS word, stage 'won', ARRAY['won']::stage[] FROM deal
             WHERE (stage, word) <> ('won', 'won') OR ROW('won', word) IN (SELECT stage, 'won' FROM deal);
         INSERT INTO note DEFAULT VALUES;
         ALTER DOMAIN amount ADD CONSTRAINT small CHECK (VALUE < 99) NOT VALID;
         COMMENT ON TYPE stage IS 'Where a deal is';
         ALTER TYPE stage ADD VALUE 'offer' BEFORE 'won';
         ALTER TYPE stage RENAME VALUE 'won' TO 'it''s won';
         ALTER TYPE stage RENAME TO phase;
         ALTER TYPE phase SET SCHEMA crm",
    );
    let first = server.dump();
    assert!(first.contains("('it''s won', 'won') OR ROW('it''s won', word)"), "{first}");
    let copy = Server::restored_from(&first);
    assert_eq!(copy.dump(), first);

    let mut restored = copy.connect();
    for session in [&mut session, &mut restored] {
        session.run("INSERT INTO note DEFAULT VALUES");
        assert_eq!(session.value("SELECT DISTINCT * FROM note"), "it's won|{\"it's won\"}|won");
        assert_eq!(session.value("SELECT DISTINCT * FROM words"), "won|it's won|{\"it's won\"}");
        assert_eq!(session.sqlstate("INSERT INTO note VALUES ('offer')"), "23514");
    }
    assert_eq!(restored.sorted("TABLE capped"), session.sorted("TABLE capped"));
}

/// A value of any enum, as the binary protocol carries it.
#[derive(Debug)]
struct Label(String);

type Failure = Box<dyn std::error::Error + Sync + Send>;

impl ToSql for Label {
    fn to_sql(&self, _: &Type, out: &mut bytes::BytesMut) -> Result<IsNull, Failure> {
        out.extend_from_slice(self.0.as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(ty: &Type) -> bool {
        matches!(ty.kind(), Kind::Enum(_))
    }

    to_sql_checked!();
}

impl FromSql<'_> for Label {
    fn from_sql(_: &Type, bytes: &[u8]) -> Result<Self, Failure> {
        Ok(Self(String::from_utf8(bytes.into())?))
    }

    fn accepts(ty: &Type) -> bool {
        matches!(ty.kind(), Kind::Enum(_))
    }
}

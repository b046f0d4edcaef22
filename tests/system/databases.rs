//! What takes more than one connection to see of databases. `e2e_test/postgres/databases.sql`
//! compares the statements themselves with PostgreSQL's.

use crate::harness::{Server, Session, filled_table, start_view};

const SHOP: &str = "
    CREATE TYPE mood AS ENUM ('fine'); CREATE SCHEMA sales; CREATE EXTENSION pgcrypto;
    CREATE SECRET token AS 'x'; CREATE FUNCTION one() RETURNS int LANGUAGE sql IMMUTABLE RETURN 1;
    CREATE TABLE t (id serial PRIMARY KEY, n int, mood mood);
    CREATE MATERIALIZED VIEW total AS SELECT sum(n * one()) FROM t";

fn try_connect(server: &Server, user: &str, database: &str) -> Result<Session, String> {
    let url = format!("postgresql://{user}@127.0.0.1:{}/{database}", server.port());
    Session::connect(&url).map_err(|error| error.code().unwrap().code().to_owned())
}

fn connect(server: &Server, database: &str) -> Session {
    try_connect(server, "root", database).unwrap()
}

fn created(server: &Server, database: &str) -> Session {
    connect(server, "postgres").run(&format!("CREATE DATABASE {database}"));
    connect(server, database)
}

#[test]
fn the_same_names_mean_other_objects_in_each_database_even_after_a_crash() {
    let mut server = Server::start();
    for (mut session, n) in [(server.connect(), 1), (created(&server, "shop"), 2)] {
        session.run(SHOP);
        session.run(&format!("INSERT INTO t (n) VALUES ({n})"));
    }
    server.kill();
    server.restart(&[]);
    for (database, sum) in [("dev", "11"), ("shop", "12")] {
        let mut session = connect(&server, database);
        session.run("INSERT INTO t (n) VALUES (10)");
        assert_eq!(session.value(&format!("TABLE {database}.public.total")), sum);
        assert_eq!(session.value("SELECT current_database()"), database);
        assert_eq!(session.sqlstate("TABLE postgres.public.total"), "0A000");
    }
    let mut names = server.connect();
    assert_eq!(names.sorted("SELECT datname FROM pg_database"), ["dev", "postgres", "shop"]);
}

#[test]
fn nothing_of_one_database_shows_in_another() {
    let server = Server::start();
    let (mut dev, mut shop) = (server.connect(), created(&server, "shop"));
    let listings = [
        "pg_class",
        "pg_namespace",
        "pg_type",
        "pg_enum",
        "pg_proc",
        "pg_extension",
        "pg_depend",
        "pg_attribute",
        "pg_default_acl",
        "freshet_catalog.jobs",
        "freshet_catalog.fragments",
        "freshet_catalog.actors",
        "freshet_catalog.internal_tables",
        "freshet_catalog.views",
        "freshet_catalog.secrets",
        "rw_relations",
    ];
    let mut counts = || listings.map(|it| (it, shop.value(&format!("SELECT count(*) FROM {it}"))));
    let before = counts();
    dev.run(SHOP);
    dev.run(
        "INSERT INTO t (n) VALUES (1); ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC",
    );
    start_view(&mut dev, "paused", 0, "SELECT * FROM t");
    assert_eq!(counts(), before);

    let [job, sequence] =
        ["paused", "t_id_seq"].map(|it| dev.value(&format!("SELECT '{it}'::regclass::oid")));
    assert_eq!(shop.rows("SHOW JOBS"), [""; 0]);
    shop.run("WAIT");
    assert_eq!(shop.sqlstate(&format!("CANCEL JOBS {job}")), "42704");
    assert_eq!(shop.sqlstate(&format!("SELECT nextval({sequence})")), "42P01");
    assert_eq!(dev.jobs().len(), 1);
    dev.run("SELECT pg_advisory_lock(1)");
    assert_eq!(shop.value("SELECT pg_try_advisory_lock(1)"), "t");
}

#[test]
fn a_drop_ends_the_jobs_and_frees_the_data() {
    let mut server = Server::start();
    let mut dev = filled_table(&server, 1000);
    dev.run(SHOP.replace(" t ", " u ").replace("FROM t", "FROM u").as_str());
    start_view(&mut dev, "paused", 0, "SELECT k, sum(n) FROM t GROUP BY k");
    assert_eq!(dev.sqlstate("DROP DATABASE dev"), "55006");
    let mut postgres = connect(&server, "postgres");
    let error = postgres.error("DROP DATABASE dev");
    assert_eq!(error.detail(), Some("There is 1 other session using the database."));
    postgres.run("DROP DATABASE dev WITH (FORCE)");
    assert!(dev.try_rows("SELECT 1").is_err());
    server.await_stored_relations(0);

    server.kill();
    server.restart(&[]);
    assert_eq!(try_connect(&server, "root", "dev").err().unwrap(), "3D000");
    let mut dev = created(&server, "dev");
    assert_eq!(dev.rows("SHOW JOBS"), [""; 0]);
    dev.run(SHOP);
}

#[test]
fn a_login_obeys_the_options_of_its_database() {
    let server = Server::start();
    let mut root = server.connect();
    root.run("CREATE USER ann CREATEDB; CREATE USER bob; ALTER ROLE bob SET lock_timeout = '2s'");
    server.connect_as("ann").run("CREATE DATABASE shop CONNECTION LIMIT 2");
    root.run(
        "ALTER DATABASE shop SET lock_timeout = '1s'; ALTER DATABASE shop SET app.tier = 'all';
         ALTER ROLE ann IN DATABASE shop SET app.tier = 'ann'",
    );
    let [mut ann, mut bob] = ["ann", "bob"].map(|it| try_connect(&server, it, "shop").unwrap());
    let settings = "SELECT current_setting('lock_timeout') || current_setting('app.tier')";
    assert_eq!([ann.value(settings), bob.value(settings)], ["1sann", "2sall"]);
    assert_eq!(try_connect(&server, "bob", "shop").err().unwrap(), "53300");
    ann.run("CREATE TABLE t (n int)");
    assert_eq!(bob.sqlstate("CREATE TABLE u (n int)"), "42501");
    assert_eq!(server.connect_as("ann").sqlstate("DROP DATABASE shop WITH (FORCE)"), "42501");

    root.run("ALTER DATABASE shop OWNER TO bob; REVOKE CONNECT ON DATABASE shop FROM PUBLIC");
    bob.run("CREATE TABLE u (n int)");
    assert_eq!(try_connect(&server, "ann", "shop").err().unwrap(), "42501");
    assert_eq!(root.sqlstate("DROP ROLE ann"), "2BP01");
    root.run("ALTER DATABASE shop ALLOW_CONNECTIONS false");
    assert_eq!(try_connect(&server, "root", "shop").err().unwrap(), "55000");
}

#[test]
fn views_outlive_the_name_of_their_database() {
    let server = Server::start();
    created(&server, "shop").run(
        "CREATE TYPE mood AS ENUM ('fine'); CREATE TABLE t AS SELECT 1 AS n;
         CREATE VIEW v AS SELECT shop.public.t.n, 'fine'::shop.public.mood FROM shop.public.t",
    );
    server.connect().run("ALTER DATABASE shop RENAME TO store");
    assert_eq!(connect(&server, "store").value("SELECT n || mood::text FROM v"), "1fine");
}

#[test]
fn what_a_database_cannot_have_is_refused() {
    let server = Server::start();
    let mut root = server.connect();
    for option in [
        "TEMPLATE postgres",
        "ENCODING 'LATIN1'",
        "LOCALE 'de_DE.UTF-8'",
        "LC_CTYPE 'tr_TR'",
        "OID 20000",
    ] {
        assert_eq!(root.sqlstate(&format!("CREATE DATABASE shop {option}")), "0A000", "{option}");
    }
    assert_eq!(root.sqlstate("ALTER DATABASE dev RENAME TO shop"), "0A000");
    assert_eq!(root.sqlstate("CREATE DATABASE shop; SELECT 1"), "25001");
}

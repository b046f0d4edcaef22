//! Sessions that meet on the same rows, keys and tables. Each test holds for any order in which the
//! threads happen to run.

use std::sync::Barrier;
use std::thread::{self, JoinHandle};

use postgres::NoTls;

use crate::harness::{Server, Session, eventually};

const CLIENTS: usize = 6;
/// It would run for years.
const ENDLESS_QUERY: &str = "SELECT count(*) FROM generate_series(1, 100000) a,
    generate_series(1, 100000) b, generate_series(1, 100000) c WHERE a + b + c < 0";

/// The rows of a statement, or its SQLSTATE.
type Outcome = Result<Vec<String>, String>;

fn attempt(session: &mut Session, sql: &str) -> Outcome {
    let state = |error: postgres::Error| error.code().expect("the connection should live").clone();
    session.try_rows(sql).map_err(|error| state(error).code().into())
}

/// For a statement that may have to wait.
fn in_background(mut session: Session, sql: &str) -> JoinHandle<(Session, Outcome)> {
    let sql = sql.to_owned();
    thread::spawn(move || {
        let outcome = attempt(&mut session, &sql);
        (session, outcome)
    })
}

/// Starts the clients together, each with its number and a session.
fn race<T: Send>(server: &Server, client: impl Fn(usize, &mut Session) -> T + Sync) -> Vec<T> {
    let (start, client) = (&Barrier::new(CLIENTS), &client);
    thread::scope(|scope| {
        let spawn = |number| {
            let mut session = server.connect();
            scope.spawn(move || {
                start.wait();
                client(number, &mut session)
            })
        };
        let threads: Vec<_> = (0..CLIENTS).map(spawn).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// Three accounts with 100 each, and two sessions.
fn bank() -> (Server, Session, Session) {
    let server = Server::start();
    let (mut first, second) = (server.connect(), server.connect());
    first.run("CREATE TABLE account (id int PRIMARY KEY, balance int NOT NULL)");
    first.run("INSERT INTO account VALUES (0, 100), (1, 100), (2, 100)");
    (server, first, second)
}

fn add(amount: i64, id: usize) -> String {
    format!("UPDATE account SET balance = balance + {amount} WHERE id = {id}")
}

fn balances(session: &mut Session) -> Vec<String> {
    session.rows("SELECT balance FROM account ORDER BY id")
}

/// Shows that a statement waits for a lock, and leaves nothing behind.
#[track_caller]
fn assert_waits(server: &Server, sql: &str) {
    let mut session = server.connect();
    session.run("SET lock_timeout = '20ms'");
    assert_eq!(session.sqlstate(sql), "55P03", "{sql}");
}

#[test]
fn transfers_between_hot_rows_lose_nothing_and_never_fail() {
    let (server, mut session, _) = bank();
    race(&server, |client, session| {
        for _ in 0..50 {
            // All lock the lower id first, so none can deadlock.
            session.run("BEGIN");
            session.run(&add(-1, 0));
            session.run(&add(1, 1 + client % 2));
            session.run("COMMIT");
        }
    });
    assert_eq!(balances(&mut session), ["-200", "250", "250"]);
}

#[test]
fn racing_upserts_count_every_row() {
    let server = Server::start();
    let mut session = server.connect();
    session.run("CREATE TABLE hit (id serial PRIMARY KEY, page int UNIQUE, n int)");
    race(&server, |_, session| {
        for round in 0..60 {
            session.run(&format!(
                "INSERT INTO hit (page, n) VALUES ({round} / 3, 1)
                 ON CONFLICT (page) DO UPDATE SET n = hit.n + 1"
            ));
        }
    });
    assert_eq!(session.value("SELECT count(*), min(n), max(n) FROM hit"), "20|18|18");
}

#[test]
fn read_committed_tests_its_condition_on_the_row_that_it_waited_for() {
    let (server, mut first, second) = bank();
    let withdraw = "UPDATE account SET balance = balance - 80 WHERE balance >= 80 RETURNING id";
    first.run(&format!("BEGIN; {}; DELETE FROM account WHERE id = 1", add(-50, 0)));
    let waiter = in_background(second, withdraw);
    assert_waits(&server, &add(1, 0));
    first.run("COMMIT");
    assert_eq!(waiter.join().unwrap().1, Ok(vec!["2".into()]));
    assert_eq!(balances(&mut first), ["50", "20"]);
}

#[test]
fn repeatable_read_keeps_its_snapshot_and_refuses_to_overwrite() {
    let (_server, mut first, mut second) = bank();
    for statement in [
        &add(1, 0),
        "DELETE FROM account WHERE id = 0",
        "SELECT * FROM account FOR UPDATE",
        "INSERT INTO account VALUES (0, 0) ON CONFLICT (id) DO UPDATE SET balance = 0",
    ] {
        first.run("BEGIN ISOLATION LEVEL REPEATABLE READ");
        let before = balances(&mut first);
        second.run(&add(10, 0));
        assert_eq!(balances(&mut first), before);
        first.run(&add(1, 1));
        assert_eq!(first.sqlstate(statement), "40001", "{statement}");
        first.run("COMMIT");
    }
    assert_eq!(balances(&mut first), ["140", "100", "100"]);
}

#[test]
fn racing_inserts_of_one_key_have_one_winner() {
    for constraint in ["PRIMARY KEY", "UNIQUE"] {
        let server = Server::start();
        let mut session = server.connect();
        session.run(&format!("CREATE TABLE seat (number int {constraint}, client int)"));
        let won = race(&server, |client, session| {
            let mut claim = |number| {
                let sql = format!("INSERT INTO seat VALUES ({number}, {client}) RETURNING *");
                attempt(session, &sql).map_err(|state| assert_eq!(state, "23505")).ok()
            };
            (0..50).filter_map(&mut claim).flatten().collect::<Vec<_>>()
        });
        let mut won = won.concat();
        won.sort();
        assert_eq!(won.len(), 50);
        assert_eq!(session.sorted("SELECT * FROM seat"), won);
    }
}

#[test]
fn an_insert_waits_to_learn_whether_its_key_is_taken() {
    let (server, mut first, _) = bank();
    for (ending, outcome) in [("ROLLBACK", Ok(vec![])), ("COMMIT", Err("23505".into()))] {
        first.run("DELETE FROM account WHERE id = 9");
        first.run("BEGIN; INSERT INTO account VALUES (9, 1)");
        let waiter = in_background(server.connect(), "INSERT INTO account VALUES (9, 2)");
        assert_waits(&server, "INSERT INTO account VALUES (9, 3)");
        first.run(ending);
        assert_eq!(waiter.join().unwrap().1, outcome);
    }
}

#[test]
fn a_deadlock_fails_one_transaction_and_lets_the_other_finish() {
    let (_server, mut first, mut second) = bank();
    first.run(&format!("BEGIN; {}", add(1, 0)));
    second.run(&format!("BEGIN; {}", add(1, 1)));
    let waiters = [in_background(first, &add(1, 1)), in_background(second, &add(1, 0))];
    let [(mut first, a), (mut second, b)] = waiters.map(|waiter| waiter.join().unwrap());
    assert_eq!([a, b].into_iter().filter_map(Result::err).collect::<Vec<_>>(), ["40P01"]);
    first.run("COMMIT");
    second.run("COMMIT");
    assert_eq!(balances(&mut first), ["101", "101", "100"]);
}

#[test]
fn locks_end_with_their_savepoint_or_their_connection() {
    let (server, mut first, mut second) = bank();
    first.run(&format!("BEGIN; {}; SAVEPOINT s; {}; ROLLBACK TO s", add(1, 0), add(1, 1)));
    second.run(&add(10, 1));
    assert_waits(&server, &add(10, 0));
    drop(first);
    second.run(&add(10, 0));
    assert_eq!(balances(&mut second), ["110", "110", "100"]);
}

#[test]
fn a_view_and_its_table_agree_within_one_statement() {
    let (server, mut session, _) = bank();
    session.run("CREATE MATERIALIZED VIEW total AS SELECT sum(balance) FROM account");
    session.run("CREATE MATERIALIZED VIEW doubled AS SELECT sum * 2 AS sum FROM total");
    race(&server, |client, session| {
        for _ in 0..50 {
            session.run(&add(1, client % 3));
            let gaps = "SELECT a.sum - t.sum, a.sum * 2 - d.sum
                        FROM (SELECT sum(balance) FROM account) a, total t, doubled d";
            assert_eq!(session.value(gaps), "0|0");
        }
    });
    assert_eq!(session.value("TABLE total"), "600");
}

#[test]
fn writes_racing_alter_table_are_all_kept() {
    let server = Server::start();
    let mut session = server.connect();
    session.run("CREATE TABLE entry (id serial PRIMARY KEY, n int)");
    let changes = [
        "ADD extra int DEFAULT 7",
        "ALTER n TYPE bigint",
        "ADD UNIQUE (id, n)",
        "DROP extra",
        "ADD extra serial",
        "ALTER n TYPE int",
        "DROP extra",
    ];
    race(&server, |client, session| {
        for change in changes.repeat(5) {
            let id = session.value("INSERT INTO entry (n) VALUES (1) RETURNING id");
            if client == 0 {
                session.run(&format!("ALTER TABLE entry {change}"));
            }
            session.run(&format!("UPDATE entry SET n = n + 1 WHERE id = {id}"));
        }
    });
    let counts = "SELECT count(*), count(*) FILTER (WHERE n = 2) FROM entry";
    assert_eq!(session.value(counts), "210|210");
}

#[test]
fn a_new_constraint_holds_for_the_writes_that_it_waited_for() {
    let (server, mut first, _) = bank();
    first.run("UPDATE account SET balance = id");
    for (change, state) in [
        ("ALTER TABLE account ADD CHECK (balance < id + 1)", "23514"),
        ("ALTER TABLE account ADD UNIQUE (balance)", "23505"),
        ("CREATE UNIQUE INDEX ON account (balance)", "23505"),
    ] {
        first.run(&format!("BEGIN; {}", add(1, 0)));
        let waiter = in_background(server.connect(), change);
        assert_waits(&server, change);
        first.run("COMMIT");
        assert_eq!(waiter.join().unwrap().1, Err(state.into()), "{change}");
        first.run(&add(-1, 0));
    }
}

#[test]
fn a_write_racing_drop_table_succeeds_or_finds_no_table() {
    let server = Server::start();
    let create = "CREATE TABLE brief (n int);
                  CREATE MATERIALIZED VIEW counted AS SELECT count(*) FROM brief";
    let mut session = server.connect();
    session.run(create);
    race(&server, |client, session| {
        for _ in 0..if client == 0 { 15 } else { 100 } {
            if client == 0 {
                session.run("DROP TABLE brief CASCADE");
                session.run(create);
            } else if let Err(state) = attempt(session, "INSERT INTO brief VALUES (1)") {
                assert_eq!(state, "42P01");
            }
        }
    });
    session.assert_view_equals("counted", "SELECT count(*) FROM brief");
}

#[test]
fn for_update_holds_its_rows_against_writers_only() {
    let (server, mut first, mut second) = bank();
    first.run("BEGIN; SELECT * FROM account WHERE id = 0 FOR UPDATE");
    assert_waits(&server, &add(1, 0));
    assert_eq!(balances(&mut second), ["100", "100", "100"]);
    assert_eq!(second.sqlstate("SELECT * FROM account FOR UPDATE NOWAIT"), "55P03");
    let next = "SELECT id FROM account ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED";
    assert_eq!(second.value(next), "1");

    let waiter = in_background(second, "SELECT balance FROM account WHERE id = 0 FOR UPDATE");
    first.run(&format!("{}; COMMIT", add(5, 0)));
    assert_eq!(waiter.join().unwrap().1, Ok(vec!["105".into()]));
}

#[test]
fn skip_locked_hands_each_task_to_one_client() {
    let server = Server::start();
    server.connect().run("CREATE TABLE task AS SELECT generate_series(1, 200) AS id");
    let take = "DELETE FROM task
                WHERE id = (SELECT id FROM task ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED)
                RETURNING id";
    let taken = race(&server, |_, session| {
        std::iter::from_fn(|| session.rows(take).pop()?.parse().ok()).collect::<Vec<u32>>()
    });
    let mut taken = taken.concat();
    taken.sort_unstable();
    assert_eq!(taken, (1..=200).collect::<Vec<_>>());
}

#[test]
fn long_statements_hold_up_no_one_and_can_be_cancelled() {
    let (server, mut first, mut second) = bank();
    first.run(&format!("BEGIN; {}", add(1, 0)));
    let start = |sql| {
        let session = server.connect();
        (session.client.cancel_token(), in_background(session, sql))
    };
    let running = [ENDLESS_QUERY, ENDLESS_QUERY, ENDLESS_QUERY, &add(1, 0)].map(start);
    (0..20).for_each(|_| second.run(&add(1, 1)));
    for (token, statement) in running {
        // A request that comes before its statement is lost.
        eventually("the statement ends", || {
            token.cancel_query(NoTls).unwrap();
            statement.is_finished().then_some(())
        });
        let (mut session, outcome) = statement.join().unwrap();
        assert_eq!(outcome, Err("57014".into()));
        let seen = eventually("no request is left", || attempt(&mut session, "SELECT 1").ok());
        assert_eq!(seen, ["1"]);
    }
    assert_eq!(balances(&mut second), ["100", "120", "100"]);
}

#[test]
fn statement_timeout_ends_work_and_waits_alike() {
    let (_server, mut first, mut second) = bank();
    first.run(&format!("BEGIN; {}", add(1, 0)));
    for sql in [
        ENDLESS_QUERY,
        "WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT count(*) FROM r",
        "SELECT pg_sleep(100000)",
        &format!("INSERT INTO account SELECT 7, 7 UNION ALL SELECT 8, ({ENDLESS_QUERY})"),
        &add(1, 0),
        "DROP TABLE account",
    ] {
        second.run("BEGIN; SET LOCAL statement_timeout = '200ms'");
        assert_eq!(second.sqlstate(sql), "57014", "{sql}");
        second.run("ROLLBACK");
    }
    assert_eq!(balances(&mut second), ["100", "100", "100"]);
}

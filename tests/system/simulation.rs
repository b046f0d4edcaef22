//! A seeded mix of writes, job commands, replacements, recoveries and crashes, with the promises checked after
//! every step.
//!
//! A schedule is drawn whole from its seed before anything runs, so a seed replays it whatever the
//! timing. `SIMULATION_SEEDS=5..6` runs chosen seeds; otherwise seeds run from 0 for a minute.

mod schedule;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::harness::{Server, Session};
use schedule::{Action, QUERIES, Step, schedule};

struct Simulation {
    server: Server,
    session: Session,
    /// The queries that the view of this name may have. There are two if a crash has hidden whether
    /// a replacement took effect.
    queries: BTreeMap<String, Vec<String>>,
    rows_done: BTreeMap<u32, u64>,
    acknowledged: BTreeSet<String>,
    crashes: usize,
}

impl Simulation {
    fn new() -> Self {
        let server = Server::start_with(&["--workers", "3", "--inline-rows", "0"]);
        let mut session = server.connect();
        session.run(
            "CREATE TABLE a (id int PRIMARY KEY, k int, n int); CREATE TABLE ledger (step int)",
        );
        session.run("SET streaming_max_parallelism = 7; CREATE TABLE b (k int, n int)");
        session.run("INSERT INTO a SELECT i, i % 6, i * 7 % 90 FROM generate_series(1, 120) i");
        session.run("INSERT INTO b SELECT i % 5, i % 40 FROM generate_series(1, 80) i");
        session.run(&format!("CREATE VIEW p AS {}", QUERIES[0]));
        let queries = BTreeMap::from([("p".into(), vec![QUERIES[0].into()])]);
        let (rows_done, acknowledged) = Default::default();
        Self { server, session, queries, rows_done, acknowledged, crashes: 0 }
    }

    fn take(&mut self, number: usize, step: &Step) {
        step.crash_at.inspect(|point| self.server.arm(&format!("crash {point}")));
        let result = self.act(number, &step.action);
        let has_crashed = step.crash_at.is_some() && self.server.disarm();
        match result.as_ref().map_err(|error| error.code().map(|code| code.code())) {
            // The schedule is blind, so it names views that are missing, present or too narrow.
            Ok(()) | Err(Some("42P01" | "42P07" | "22023")) => {}
            // A foreground job on a paused view meets its timeout.
            Err(Some("57014")) if matches!(step.action, Action::Create { .. }) => {}
            // So does a replacement, which may also be told to read itself.
            Err(Some("57014" | "42P17")) if matches!(step.action, Action::Replace { .. }) => {}
            Err(None) if has_crashed => {}
            Err(_) => panic!("unexpected {result:?}"),
        }
        if has_crashed || step.action == Action::Kill {
            self.crashes += 1;
            self.server.restart(&step.flags.each_ref().map(String::as_str));
            self.session = self.server.connect();
        }
    }

    fn act(&mut self, number: usize, action: &Action) -> Result<(), postgres::Error> {
        let session = &mut self.session;
        match action {
            Action::Write(sql) => {
                session.try_rows(&format!("{sql}; INSERT INTO ledger VALUES ({number})"))?;
                self.acknowledged.insert(number.to_string());
            }
            Action::Create { view, settings, query } => {
                let name = format!("v{view}");
                if !session.try_rows("SHOW MATERIALIZED VIEWS")?.contains(&name) {
                    self.queries.insert(name.clone(), vec![query.clone()]);
                }
                session.try_rows(&format!("{settings}; SET statement_timeout = 300"))?;
                let created =
                    session.try_rows(&format!("CREATE MATERIALIZED VIEW {name} AS {query}"));
                session.try_rows("RESET statement_timeout")?;
                created?;
            }
            Action::Replace { view, query } => self.replace(*view, query)?,
            Action::Cancel { view } => {
                for id in session.try_rows(&format!(
                    "SELECT id FROM freshet_catalog.jobs WHERE name = 'v{view}'"
                ))? {
                    session.try_rows(&format!("CANCEL JOB {id}"))?;
                }
            }
            Action::Run(sql) => drop(session.try_rows(sql)?),
            Action::Sleep { millis } => std::thread::sleep(Duration::from_millis(*millis)),
            Action::Kill => {}
        }
        Ok(())
    }

    fn replace(&mut self, view: Option<usize>, query: &str) -> Result<(), postgres::Error> {
        let (name, kind) =
            view.map_or(("p".into(), "VIEW"), |view| (format!("v{view}"), "MATERIALIZED VIEW"));
        let (url, session, is_done) =
            (self.server.url(), &mut self.session, AtomicBool::new(false));
        let filled =
            session.try_rows("SELECT name FROM rw_materialized_views WHERE status = 'Created'")?;
        let reads: Vec<_> =
            filled.iter().map(|view| format!("SELECT count(*) FROM {view}")).collect();
        session.try_rows("RESET ALL; SET statement_timeout = 1000")?;
        self.queries.entry(name.clone()).or_default().push(query.into());
        // Only a crash may end these statements, and it gives them no SQLSTATE.
        let repeat = |sql: &str| {
            let Ok(mut session) = Session::connect(&url) else { return };
            while !is_done.load(Ordering::Relaxed) {
                if let Err(error) = session.try_rows(sql) {
                    return assert_eq!(error.code(), None, "{sql}: {error:?}");
                }
                std::thread::sleep(Duration::from_millis(2));
            }
        };
        let replaced = std::thread::scope(|scope| {
            scope.spawn(|| repeat("UPDATE a SET n = (n + 1) % 90 WHERE id % 16 = 1"));
            scope.spawn(|| repeat(&reads.join("; ")));
            let replaced = session.try_rows(&format!("CREATE OR REPLACE {kind} {name} AS {query}"));
            is_done.store(true, Ordering::Relaxed);
            replaced
        });
        if replaced.is_ok() {
            self.queries.insert(name, vec![query.into()]);
        } else if replaced.as_ref().is_err_and(|error| error.code().is_some()) {
            self.queries.entry(name).or_default().pop();
        }
        session.try_rows("RESET statement_timeout")?;
        replaced.map(drop)
    }

    /// Returns a view's present query, which must be one of those that it may have.
    fn query_of(&mut self, view: &str) -> String {
        let sql = format!("SELECT definition FROM freshet_catalog.relations WHERE name = '{view}'");
        let (definition, queries) = (self.session.value(&sql), self.queries.get_mut(view).unwrap());
        queries.retain(|query| definition.ends_with(&format!(" AS {query}")));
        queries.first().unwrap_or_else(|| panic!("no statement has left {definition}")).clone()
    }

    fn check(&mut self) {
        let filled = "SELECT name FROM rw_materialized_views WHERE status = 'Created'";
        for view in self.session.rows(filled).into_iter().chain(["p".into()]) {
            let query = self.query_of(&view);
            self.session.assert_view_equals(&view, &query);
        }
        let session = &mut self.session;
        for job in session.jobs() {
            let before = self.rows_done.insert(job.id, job.done).unwrap_or(0);
            assert!(job.done >= before, "rows done fell from {before} to {job:?}");
            assert!(job.done < job.total || job.total == 0, "{job:?} is listed at 100%");
        }
        let ledger: BTreeSet<_> = session.rows("SELECT step FROM ledger").into_iter().collect();
        assert!(ledger.is_superset(&self.acknowledged), "an acknowledged write is lost");

        let owners = "SELECT id FROM rw_materialized_views";
        for table in ["internal_tables", "fragments", "actors"] {
            let orphans =
                format!("SELECT * FROM freshet_catalog.{table} WHERE job_id NOT IN ({owners})");
            assert_eq!(session.rows(&orphans), [""; 0], "in {table}");
        }
        let tables = "SELECT 'a'::regclass::oid::int UNION SELECT 'b'::regclass::oid::int UNION SELECT 'ledger'::regclass::oid::int";
        let known = session.rows(&format!(
            "{owners} UNION SELECT id FROM freshet_catalog.internal_tables UNION {tables}"
        ));
        let mut stored = self.server.stored_relations();
        stored.retain(|relation| !known.contains(&relation.to_string()));
        assert_eq!(stored, [0_u32; 0], "these relations have data but no owner");
    }

    /// Whatever has happened, every job that is left must be able to finish.
    fn drain(&mut self) {
        for view in self.session.rows("SHOW MATERIALIZED VIEWS") {
            self.session
                .run(&format!("ALTER MATERIALIZED VIEW {view} SET backfill_rate_limit TO DEFAULT"));
        }
        self.session.run("SET statement_timeout = '60s'");
        self.session.run("WAIT");
        assert_eq!(self.session.jobs(), []);
        self.check();
        assert_eq!(self.server.faults(), "");
    }
}

/// Says how to replay, if it is dropped by a failure.
struct Replay<'a>(u64, &'a [Step]);

impl Drop for Replay<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.1.iter().for_each(|step| eprintln!("{step:?}"));
            eprintln!("replay with SIMULATION_SEEDS={}..{}", self.0, self.0 + 1);
        }
    }
}

#[test]
fn a_seed_gives_the_same_schedule_each_time() {
    assert_eq!(schedule(1), schedule(1));
    assert_ne!(schedule(1), schedule(2));
}

#[test]
fn the_promises_hold_after_every_step() {
    let (seeds, time) = match std::env::var("SIMULATION_SEEDS") {
        Ok(range) => {
            let (first, end) = range.split_once("..").expect("a range such as 0..1000");
            (first.parse().unwrap()..end.parse().unwrap(), Duration::MAX)
        }
        Err(_) => (0..u64::MAX, Duration::from_secs(60)),
    };
    let (started, mut count, mut crashes) = (Instant::now(), 0, 0);
    for seed in seeds.take_while(|_| started.elapsed() < time) {
        let (steps, mut simulation) = (schedule(seed), Simulation::new());
        let mut replay = Replay(seed, &[]);
        for (number, step) in steps.iter().enumerate() {
            replay.1 = &steps[..=number];
            simulation.take(number, step);
            simulation.check();
        }
        simulation.drain();
        (count, crashes) = (count + 1, crashes + simulation.crashes);
    }
    println!("{count} seeds, {crashes} crashes");
}

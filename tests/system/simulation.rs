//! A seeded mix of writes, job commands, replacements, recoveries and crashes, with the promises checked after
//! every step.
//!
//! A schedule is drawn whole from its seed before anything runs, so a seed replays it whatever the
//! timing. `SIMULATION_SEEDS=5..6` runs chosen seeds; otherwise seeds run from 0 for a minute.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rand::prelude::*;

use crate::harness::{Server, Session};

const STEPS: usize = 30;
const VIEWS: usize = 4;

/// `{v}` stands for another view, which may be creating or missing. All have columns `k` and `n`.
const QUERIES: &[&str] = &[
    "SELECT k, n FROM a",
    "SELECT k, n FROM b WHERE n % 3 <> 0",
    "SELECT k, sum(n)::int AS n FROM a GROUP BY k",
    "SELECT min(k) AS k, max(n) AS n FROM b",
    "SELECT DISTINCT k, n % 4 AS n FROM b",
    "SELECT a.k, b.n FROM a JOIN b ON b.n = a.id",
    "SELECT a.k, count(b.n)::int AS n FROM a LEFT JOIN b ON b.n = a.id GROUP BY a.k",
    "SELECT x.k, y.n FROM a x FULL JOIN a y ON x.n = y.id",
    "SELECT k, n FROM a WHERE n > (SELECT avg(n) FROM b)",
    "SELECT k, n FROM a WHERE NOT EXISTS (SELECT FROM b WHERE b.n = a.id)",
    "SELECT k, n FROM a ORDER BY n DESC, k LIMIT 7",
    "SELECT k, n FROM a UNION ALL SELECT k, n FROM b UNION ALL SELECT 0, 0",
    "SELECT k, count(*)::int AS n FROM {v} GROUP BY k",
    "SELECT a.k, u.n FROM a JOIN {v} u ON u.n = a.id",
    "SELECT k, n FROM {v}",
    "SELECT k, max(n) AS n FROM p GROUP BY k",
    "SELECT * FROM p",
];

/// How many of [`QUERIES`] come before the first that reads a view.
const QUERIES_OF_TABLES: usize = 12;

const COMMIT_POINTS: &[&str] = &[
    "fragment-runs",
    "epoch-computed",
    "epoch-written",
    "epoch-synced",
    "epoch-published",
    "checkpoint-written",
    "checkpoint-synced",
];
const CREATE_POINTS: &[&str] =
    &["job-reserved", "job-placed", "job-started", "job-scanned", "job-finished"];
const REPLACE_POINTS: &[&str] =
    &["job-placed", "job-scanned", "job-finished", "ddl-publishing", "epoch-synced"];

#[derive(Clone, Debug, PartialEq)]
enum Action {
    /// Adds a row to `ledger` in the same transaction, to tell afterwards whether it landed.
    Write(String),
    Create {
        view: usize,
        settings: String,
        query: String,
    },
    /// Replaces a view, or with `None` the plain view `p`, beside a writer and a reader.
    Replace {
        view: Option<usize>,
        query: String,
    },
    Cancel {
        view: usize,
    },
    Run(String),
    Sleep {
        millis: u64,
    },
    Kill,
}

#[derive(Clone, Debug, PartialEq)]
struct Step {
    action: Action,
    crash_at: Option<&'static str>,
    /// For the next process, if this step ends the present one.
    flags: [String; 4],
}

fn schedule(seed: u64) -> Vec<Step> {
    let mut random = StdRng::seed_from_u64(seed);
    (0..STEPS).map(|_| step(&mut random)).collect()
}

fn step(random: &mut StdRng) -> Step {
    let view = random.random_range(0..VIEWS);
    let alter =
        |change: String| Action::Run(format!("ALTER MATERIALIZED VIEW v{view} SET {change}"));
    let rate = [0, 100, 300, 1000, -1].choose(random).unwrap();
    let (action, points): (_, &[&str]) = match random.random_range(0..100) {
        0..22 => (Action::Write(write(random)), &[]),
        22..34 => {
            let upstream = format!("v{}", random.random_range(0..VIEWS));
            // `p` reads only tables, so that no DROP takes it along.
            let view = random.random_ratio(3, 4).then_some(view);
            let queries = if view.is_some() { QUERIES } else { &QUERIES[..QUERIES_OF_TABLES] };
            let query = queries.choose(random).unwrap().replace("{v}", &upstream);
            (Action::Replace { view, query }, REPLACE_POINTS)
        }
        34..55 => {
            let vnodes = [1, 5, 256].choose(random).unwrap();
            let settings = format!(
                "SET background_ddl = {}; SET backfill_rate_limit = {rate}; SET streaming_max_parallelism = {vnodes}",
                *rate >= 0 || random.random()
            );
            let upstream = format!("v{}", random.random_range(0..VIEWS));
            let query = QUERIES.choose(random).unwrap().replace("{v}", &upstream);
            (Action::Create { view, settings, query }, CREATE_POINTS)
        }
        55..59 => (Action::Cancel { view }, &["job-aborting"]),
        59..65 => {
            (Action::Run(format!("DROP MATERIALIZED VIEW v{view} CASCADE")), &["ddl-publishing"])
        }
        65..74 => {
            let actors = ["1", "2", "5", "ADAPTIVE", "3 DEFERRED"].choose(random).unwrap();
            (alter(format!("PARALLELISM = {actors}")), &["job-altered"])
        }
        74..83 => {
            (alter(format!("backfill_rate_limit TO {rate}")), &["job-altered", "job-scanned"])
        }
        83..87 => (Action::Run("RECOVER".into()), &["recovery-rescaled"]),
        87..91 => {
            let workers = random.random_range(1..5);
            (Action::Run(format!("ALTER SYSTEM SET workers = {workers}")), &["recovery-rescaled"])
        }
        91..97 => (
            Action::Sleep { millis: random.random_range(10..80) },
            &["job-scanned", "job-finished"],
        ),
        _ => (Action::Kill, &[]),
    };
    let crash_at = [points, points, COMMIT_POINTS].concat().choose(random).copied();
    let workers = random.random_range(1..5).to_string();
    let inline_rows = ["0", "0", "128"].choose(random).unwrap().to_string();
    let flags = ["--workers".into(), workers, "--inline-rows".into(), inline_rows];
    Step { action, crash_at: crash_at.filter(|_| random.random_ratio(1, 6)), flags }
}

fn write(random: &mut StdRng) -> String {
    let (id, k) = (random.random_range(-20..200), random.random_range(0..6));
    match random.random_range(0..16) {
        0..4 => format!(
            "INSERT INTO a SELECT i, i % 6, i * {k} % 90 FROM generate_series({id}, {id} + 15) i \
             ON CONFLICT (id) DO UPDATE SET n = excluded.n"
        ),
        4..6 => format!("INSERT INTO b SELECT {k}, i % 9 * {k} FROM generate_series(1, 12) i"),
        6..9 => format!("UPDATE a SET n = nullif(n + 1, 50), k = (k + 1) % 6 WHERE id % 6 = {k}"),
        9..11 => {
            format!("UPDATE a SET id = -id WHERE id % 6 = {k} AND -id NOT IN (SELECT id FROM a)")
        }
        11..13 => format!(
            "DELETE FROM a WHERE id BETWEEN {id} AND {id} + 25; UPDATE b SET n = {id} WHERE n % 7 = {k}"
        ),
        13..15 => format!("DELETE FROM b WHERE k = {k}"),
        _ => "TRUNCATE b".into(),
    }
}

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
        assert_eq!(self.server.log(), "");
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

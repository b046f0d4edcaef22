//! The steps that a seed stands for.

use rand::prelude::*;

const STEPS: usize = 30;
const VIEWS: usize = 4;

/// `{v}` stands for another view, which may be creating or missing. All have columns `k` and `n`.
pub const QUERIES: &[&str] = &[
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
pub enum Action {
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
pub struct Step {
    pub action: Action,
    pub crash_at: Option<&'static str>,
    /// For the next process, if this step ends the present one.
    pub flags: [String; 4],
}

pub fn schedule(seed: u64) -> Vec<Step> {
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

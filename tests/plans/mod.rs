//! Golden plans: what the planner makes of some SQL, both as a query and as a materialized view.
//!
//! The plans are in `snapshots/`. After a change to the planner, run
//! `INSTA_UPDATE=always cargo test --lib golden_plans` and read the diff.
//!
//! These tests are compiled into the library, so that they can call the planner directly and tell
//! it that a table has millions of rows without loading any.

mod database;

use std::collections::BTreeMap;
use std::path::Path;

use crate::error::Result;
use database::Database;

/// The row counts are those of scale factor 1.
#[test]
fn tpch() {
    let rows = [
        ("region", 5),
        ("nation", 25),
        ("supplier", 10_000),
        ("customer", 150_000),
        ("part", 200_000),
        ("partsupp", 800_000),
        ("orders", 1_500_000),
        ("lineitem", 6_000_000),
    ];
    let database = Database::new(&read("benches/sql/tpch_tables.sql"), &rows);
    check("tpch", &database, &read("benches/sql/tpch_queries.sql").replace(":scale", "1"));
}

/// The row counts are those of ten million events.
#[test]
fn nexmark() {
    let rows =
        [("person", 200_000), ("auction", 600_000), ("bid", 9_200_000), ("side_input", 10_000)];
    let database = Database::new(&read("benches/sql/nexmark_tables.sql"), &rows);
    let queries = read("benches/sql/nexmark_queries.sql");
    check("nexmark", &database, &queries);
    let is_chosen = |case: &&str| {
        ["q4", "q8", "q9", "q16", "q17", "q19"]
            .iter()
            .any(|it| case.starts_with(&format!("-- {it}:")))
    };
    let cases: Vec<_> = queries.split("\n\n").filter(is_chosen).collect();
    check("nexmark_append_only", &database.append_only(), &cases.join("\n\n"));
}

#[test]
fn rewrites() {
    let rows =
        [("regions", 20), ("customers", 100_000), ("orders", 2_000_000), ("items", 8_000_000)];
    let database = Database::new(&read("tests/plans/shop.sql"), &rows);
    check("rewrites", &database, &read("tests/plans/rewrites.sql"));
}

/// Inlining all these projections into one another would make an expression of 2^40 nodes.
#[test]
fn decorrelation_does_not_inline_without_limit() {
    let rows = [("regions", 1), ("customers", 1), ("orders", 1), ("items", 1)];
    let database = Database::new(&read("tests/plans/shop.sql"), &rows);
    let innermost = "SELECT amount AS x FROM orders WHERE customer = c.id".to_owned();
    let doubled = (0..40).fold(innermost, |inner, _| format!("SELECT x + x AS x FROM ({inner}) t"));
    let sql = format!("SELECT ({doubled}) FROM customers c WHERE credit IN ({doubled})");
    database.explain_query(&sql).unwrap();
    database.explain_view(&sql).unwrap();
}

fn read(path: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).expect(path)
}

/// Compares the plans of a script's cases with the snapshots in `snapshots/{suite}`.
///
/// A case is a paragraph that holds a `-- name: description` comment and then one query. Cases of
/// the same name share a snapshot.
fn check(suite: &str, database: &Database, script: &str) {
    let mut snapshots = BTreeMap::<&str, Vec<String>>::new();
    for case in script.split("\n\n").map(str::trim).filter(|case| case.ends_with(';')) {
        let (name, _) = case.strip_prefix("-- ").and_then(|it| it.split_once(':')).expect(case);
        snapshots.entry(name).or_default().extend([
            case.to_owned(),
            section("As a query", database.explain_query(case)),
            section("As a view", database.explain_view(case)),
        ]);
    }
    assert!(!snapshots.is_empty(), "{suite} has no cases");

    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/plans/snapshots").join(suite);
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(folder);
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    let _bound = settings.bind_to_scope();
    for (name, paragraphs) in snapshots {
        insta::assert_snapshot!(name, paragraphs.join("\n\n"));
    }
}

fn section(title: &str, plan: Result<Vec<String>>) -> String {
    let lines = plan.unwrap_or_else(|error| vec![format!("ERROR: {}", error.message)]);
    format!("{title}:\n  {}", lines.join("\n  "))
}

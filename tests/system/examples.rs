//! The manual's SQL. A page's `sql` blocks run in order, through psql, on a server of their own.

use std::fs;
use std::path::PathBuf;

use crate::harness::Server;

/// The other lines are left blank, so that psql's errors have the page's line numbers.
fn examples(page: &str) -> String {
    let mut is_sql = false;
    let lines = page.lines().map(|line| match line.trim().strip_prefix("```") {
        Some(language) => {
            is_sql = language == "sql";
            ""
        }
        None if is_sql => line,
        None => "",
    });
    lines.collect::<Vec<_>>().join("\n")
}

#[test]
fn every_sql_example_runs() {
    let folders = ["docs", "docs/guide", "docs/internals"].map(|it| fs::read_dir(it).unwrap());
    let docs = folders.into_iter().flatten().map(|file| file.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|it| it == "md"));
    let (folder, mut pages_run) = (tempfile::tempdir().unwrap(), 0);
    for page in pages.chain(["README.md", "CONTRIBUTING.md"].map(PathBuf::from)) {
        let sql = examples(&fs::read_to_string(&page).unwrap());
        if !sql.trim().is_empty() {
            let script = folder.path().join(page.file_name().unwrap());
            fs::write(&script, sql).unwrap();
            Server::start().run_script(&script);
            pages_run += 1;
        }
    }
    assert!(pages_run > 1);
}

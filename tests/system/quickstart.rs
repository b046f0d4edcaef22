//! The README's example, run through psql.

use std::process::Command;

use crate::harness::Server;

#[test]
fn shows_a_jobs_progress_and_then_a_live_view() {
    let server = Server::start();
    let output = Command::new("psql")
        .args(["--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1"])
        .args(["--file=sql/examples/quickstart.sql", &server.url()])
        .output()
        .expect("psql should be installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let printed = String::from_utf8(output.stdout).unwrap();
    let lines: Vec<_> = printed.lines().filter(|line| !line.is_empty()).collect();
    let (job, view) = lines.split_first().unwrap();
    assert!(job.contains("|CREATE MATERIALIZED VIEW revenue"), "{printed}");
    let percent: f64 = job.rsplit(['|', '%']).nth(1).unwrap().parse().unwrap();
    assert!(0.0 < percent && percent < 100.0, "{job}");
    assert_eq!(view, ["east|500000", "west|500000", "east|500000", "west|500042"]);
}

#[test]
fn the_readme_shows_the_file_as_it_is() {
    let example = include_str!("../../sql/examples/quickstart.sql");
    assert!(include_str!("../../README.md").contains(example));
}

//! EXPLAIN of a query: the figures of ANALYZE, and the formats that tools read.

use postgres::types::Type;
use serde_json::{Value, json};

use crate::harness::{Server, Session, filled_table};

fn explain(session: &mut Session, options: &str, sql: &str) -> Value {
    let text = session.value(&format!("EXPLAIN (FORMAT JSON{options}) {sql}"));
    serde_json::from_str::<Value>(&text).expect(&text)[0].take()
}

fn pick(node: &Value, fields: &[&str]) -> Value {
    fields.iter().map(|field| node[field].clone()).collect()
}

#[test]
fn analyze_counts_the_rows_and_loops_of_each_node() {
    let server = Server::start();
    // A table of this size is scanned and filtered in column batches.
    let mut session = filled_table(&server, 5000);
    let bare = "EXPLAIN (ANALYZE, COSTS off, TIMING off, SUMMARY off)";
    let mut figures = |sql: &str| {
        let lines = session.rows(&format!("{bare} {sql}"));
        let figure = |line: &String| {
            let node = line.split_whitespace().next()?.trim_end_matches(':');
            Some(format!("{node} {}", line.rsplit_once("  (")?.1.trim_end_matches(')')))
        };
        lines.iter().filter_map(figure).collect::<Vec<_>>()
    };
    assert_eq!(
        figures("SELECT k FROM t WHERE id % 100 = 0"),
        [
            "Project actual rows=50 loops=1",
            "Filter actual rows=50 loops=1",
            "Scan actual rows=5000 loops=1"
        ]
    );
    assert_eq!(figures("SELECT * FROM t LIMIT 0").last().unwrap(), "Scan never executed");
    let lateral =
        "SELECT * FROM generate_series(1, 3) i, LATERAL (SELECT * FROM t WHERE id = i OFFSET 0) s";
    assert!(figures(lateral).contains(&"Lookup actual rows=1 loops=3".into()));
    assert_eq!(figures("DELETE FROM t WHERE id <= 7")[0], "Delete actual rows=7 loops=1");
    assert_eq!(session.value("SELECT count(*) FROM t"), "4993");

    let lines = session.rows("EXPLAIN ANALYZE SELECT 1");
    assert!(lines[0].contains("(estimated rows=1) (actual time="), "{lines:?}");
    assert!(lines.last().unwrap().starts_with("Execution Time: "));
    let slept = explain(&mut session, ", ANALYZE", "SELECT pg_sleep(0.02)");
    let time = slept["Plan"]["Actual Total Time"].as_f64().unwrap();
    assert!((20.0..=slept["Execution Time"].as_f64().unwrap()).contains(&time));
}

#[test]
fn json_has_the_nodes_and_fields_of_postgres() {
    let server = Server::start();
    let mut session = filled_table(&server, 100);
    let statement = session.client.prepare("EXPLAIN (FORMAT JSON) SELECT 1").unwrap();
    assert_eq!(statement.columns()[0].type_(), &Type::JSON);

    let plain = explain(&mut session, "", "SELECT k FROM t WHERE id = 7");
    let fields = ["Node Type", "Index Name", "Relation Name", "Plan Rows", "Actual Rows"];
    assert_eq!(pick(&plain["Plan"], &fields), json!(["Index Scan", "t_pkey", "t", 1, null]));
    assert_eq!(plain["Planning Time"], Value::Null);

    let sql = "SELECT a.id % 2, count(*) FROM t a JOIN t b USING (id)
               WHERE a.id::text NOT IN ('1', '#0\"<') GROUP BY 1 ORDER BY 2 DESC";
    let sort = explain(&mut session, ", ANALYZE, VERBOSE, BUFFERS", sql)["Plan"].take();
    assert_eq!(pick(&sort, &["Node Type", "Sort Key"]), json!(["Sort", ["count(*) DESC"]]));
    let aggregate = &sort["Plans"][0];
    let fields = ["Node Type", "Parent Relationship", "Actual Rows", "Actual Loops"];
    assert_eq!(pick(aggregate, &fields), json!(["Aggregate", "Outer", 2, 1]));
    let join = &aggregate["Plans"][0];
    assert_eq!(pick(join, &fields), json!(["Hash Join", "Outer", 99, 1]));
    assert_eq!(pick(join, &["Join Type", "Hash Cond"]), json!(["Inner", "(t.id = t.id)"]));
    let scan =
        join["Plans"].as_array().unwrap().iter().find(|it| it["Filter"].is_string()).unwrap();
    let fields = ["Node Type", "Schema", "Rows Removed by Filter"];
    assert_eq!(pick(scan, &fields), json!(["Seq Scan", "public", 1]));
    assert!(scan["Filter"].as_str().unwrap().contains("#0"));

    let xml = session.value(&format!("EXPLAIN (FORMAT XML) {sql}"));
    assert!(xml.contains("<Node-Type>Hash Join</Node-Type>") && xml.contains("&lt;"), "{xml}");
    let yaml = session.value("EXPLAIN (FORMAT YAML, COSTS off) DELETE FROM t");
    assert!(yaml.starts_with("- Plan: \n    Node Type: \"ModifyTable\"\n"), "{yaml}");
    assert!(
        yaml.contains("\n    Plans: \n      - Node Type: \"Seq Scan\"\n        Parent"),
        "{yaml}"
    );
}

#[test]
fn mistaken_options_are_refused() {
    let server = Server::start();
    let mut session = server.connect();
    for (options, state) in [
        ("TIMING", "22023"),
        ("WAL", "22023"),
        ("FORMAT html", "22023"),
        ("FORMAT", "42601"),
        ("ANALYZE 3", "42601"),
        ("COLOURS", "42601"),
    ] {
        assert_eq!(session.sqlstate(&format!("EXPLAIN ({options}) SELECT 1")), state, "{options}");
    }
}

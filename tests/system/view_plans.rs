//! Plans of views, where a poor one would give the right rows at a quadratic cost.

use crate::harness::Server;

#[test]
fn empty_tables_are_joined_by_their_keys_first() {
    let server = Server::start();
    let mut session = server.connect();
    session.run(
        "CREATE TABLE buyer (id int PRIMARY KEY, town int);
         CREATE TABLE seller (id int PRIMARY KEY, town int);
         CREATE TABLE sale (buyer_id int, seller_id int)",
    );
    let plan = session.rows(
        "EXPLAIN CREATE MATERIALIZED VIEW local_sales AS SELECT count(*) FROM buyer, seller, sale
         WHERE buyer.town = seller.town AND buyer_id = buyer.id AND seller_id = seller.id",
    );
    let consumer = |table: &str| {
        let mut lines = plan.iter().skip_while(|line| !line.contains(&format!("Scan {table} ")));
        lines.find(|line| line.contains("Exchange")).unwrap().split(',').next()
    };
    assert_ne!(consumer("buyer"), consumer("seller"), "{plan:#?}");
}

#[test]
fn a_join_on_a_unique_key_gets_sums_and_not_their_rows() {
    let server = Server::start();
    let mut session = server.connect();
    session.run(
        "CREATE TABLE buyer (id int PRIMARY KEY, town int);
         CREATE TABLE sale (buyer_id int, amount int)",
    );
    let mut aggregates = |call: &str| {
        let plan = session.rows(&format!(
            "EXPLAIN CREATE MATERIALIZED VIEW by_town AS
             SELECT town, {call} FROM sale JOIN buyer ON buyer_id = id GROUP BY town"
        ));
        plan.iter().filter(|line| line.contains("Aggregate")).count()
    };
    assert_eq!(aggregates("sum(amount)"), 2);
    // It could fail on a sale that the join leaves out.
    assert_eq!(aggregates("sum(1 / amount)"), 1);
}

#[test]
fn a_plan_grows_linearly_with_its_query() {
    let server = Server::start();
    let mut session = server.connect();
    session.run("CREATE TABLE t (a int, b int)");
    let repeated =
        |count: usize, part: &dyn Fn(usize) -> String| (0..count).map(part).collect::<String>();
    let queries: [&dyn Fn(usize) -> String; 4] = [
        &|count| {
            let when =
                |i| format!("WHEN (SELECT sum(b / {i}) FROM t WHERE a < o.a / o.b) > 1 THEN {i} ");
            format!("SELECT CASE {} END FROM t o", repeated(count, &|i| when(i + 1)))
        },
        &|count| {
            let join =
                |i| format!(", LATERAL (SELECT max(b) AS a FROM t WHERE b < l{i}.a) l{}", i + 1);
            format!("SELECT l{count}.a FROM t l0 {}", repeated(count, &join))
        },
        &|count| {
            let step = |i| {
                format!(", s{} AS (SELECT a FROM s{i} WHERE a < (SELECT avg(a) FROM s{i}))", i + 1)
            };
            format!("WITH s0 AS (TABLE t) {} TABLE s{count}", repeated(count, &step))
        },
        &|count| {
            let nested = repeated(count, &|_| "SELECT a FROM t WHERE b NOT IN (".to_owned());
            format!("{nested} SELECT 1 {}", ")".repeat(count))
        },
    ];
    for query in queries {
        let [small, large] = [25, 50].map(|count| {
            let plan =
                session.rows(&format!("EXPLAIN CREATE MATERIALIZED VIEW v AS {}", query(count)));
            plan.iter().filter(|line| line.starts_with("Fragment")).count()
        });
        assert!(large <= 2 * small + 10, "{small} and {large} fragments for {}", query(2));
    }
}

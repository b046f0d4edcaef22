use sqlparser::ast::{Expr, visit_expressions_mut};

use super::*;
use crate::error::SqlState;

/// The expression with every operation in parentheses.
fn grouped(sql: &str) -> String {
    let mut expr = parse_expression(sql).unwrap();
    assert_eq!(parse_expression(&expr.to_string()).unwrap(), expr, "{sql} prints as {expr}");
    let _ = visit_expressions_mut(&mut expr, |expr| {
        if matches!(expr, Expr::BinaryOp { .. } | Expr::UnaryOp { .. }) {
            *expr = Expr::Nested(Box::new(expr.clone()));
        }
        std::ops::ControlFlow::<()>::Continue(())
    });
    expr.to_string()
}

#[test]
fn expressions_group_as_in_postgres() {
    for (sql, expected) in [
        ("-2 ^ 2", "((-2) ^ 2)"),
        ("a ~ b || c", "((a ~ b) || c)"),
        ("a = b ~ c", "(a = (b ~ c))"),
        ("a OPERATOR(pg_catalog.~) b || c", "((a OPERATOR(pg_catalog.~) b) || c)"),
        ("~a & b", "((~ a) & b)"),
        ("- -a", "(-((-a)))"),
        ("a<>-1 AND a>=-1 AND a<-1", "(((a <> (-1)) AND (a >= (-1))) AND (a < (-1)))"),
        ("a*-1=-b/-1", "((a * (-1)) = ((-b) / (-1)))"),
        ("a NOT LIKE ALL (b || c)", "a !~~ ALL((b || c))"),
        ("a BETWEEN SYMMETRIC b AND c OR d", "((a BETWEEN SYMMETRIC (b AND c)) OR d)"),
        ("trim(leading from a) ISNULL", "ltrim(a) IS NULL"),
        ("position(a in b)", "\"position\"(b, a)"),
        ("interval '1' day + line", "('1'::INTERVAL DAY + line)"),
        ("'a'\n'b'", "'ab'"),
    ] {
        assert_eq!(grouped(sql), expected);
    }
}

#[test]
fn each_statement_keeps_its_text() {
    for sql in [
        "TABLE t",
        "SELECT top, global, t.from, (t).* FROM t sample FOR NO KEY UPDATE OF a, b",
        "SELECT sum(a) OVER (w ROWS 1 PRECEDING EXCLUDE NO OTHERS) FROM ROWS FROM (f(), g())",
        "SELECT 'é' OFFSET 1 ROW FETCH FIRST (1 + 1) ROWS ONLY",
        "INSERT INTO t TABLE s ON CONFLICT (lower(a), b) DO NOTHING",
        "CREATE MATERIALIZED VIEW v (a) WITH (backfill_rate_limit = 1) AS TABLE t WITH NO DATA",
        "CREATE TABLE t (a int DEFAULT 0 NOT NULL, b text DEFAULT '' COLLATE \"C\")",
        "CREATE TABLE t (a) AS SELECT * FROM unnest(x) WITH DATA",
        "ALTER MATERIALIZED VIEW v SET PARALLELISM = ADAPTIVE DEFERRED",
        "ALTER SEQUENCE s RESTART INCREMENT BY -2",
        "ALTER SYSTEM SET workers = 2",
        "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY DEFERRABLE",
        "COPY t (a) FROM STDIN WITH (FORMAT csv, HEADER match, FREEZE on) WHERE a > 0",
        "COPY (SELECT 1) TO STDOUT CSV HEADER FORCE QUOTE *",
        "EXPLAIN (ANALYZE, COSTS off) (SELECT 1)",
        "CANCEL JOBS 1, 2",
        "VACUUM ANALYZE t",
    ] {
        let parsed = parse(&format!(" {sql} ;;\n{sql} -- end"));
        let texts: Vec<_> = parsed.expect(sql).into_iter().map(|parsed| parsed.text).collect();
        assert_eq!(texts, [sql, sql]);
    }
}

#[test]
fn syntax_errors_point_at_the_mistake() {
    for (sql, near, column) in [
        ("UPDATE t SET a = CASE WHEN b THEN 1 END END WHERE id = 1", "\"END\"", 41),
        ("SELECT 1 FROM (SELECT a FROM t WHERE GROUP BY a) s", "\"GROUP\"", 38),
        ("SELECT 1 < 2 < 3", "\"<\"", 14),
        ("SELECT a FROM t WHERE", "end of input", 22),
        ("SELEC 1", "\"SELEC\"", 1),
    ] {
        let error = parse(sql).unwrap_err();
        assert_eq!(error.state, SqlState::SyntaxError, "{sql}");
        assert!(error.message.ends_with(near), "{sql}: {error}");
        assert_eq!(error.position, Some(Position { line: 1, column }), "{sql}");
    }
}

#[test]
fn unsupported_ddl_parses_and_keeps_its_error() {
    let statement = |sql: &str| parse(sql).expect(sql).remove(0).statement;
    let refusal = |sql: &str| match statement(sql) {
        Statement::CreateTable(table) => table.elements[0].get().err(),
        Statement::AlterTable(alter) => alter.changes[0].get().err(),
        other => panic!("{other:?}"),
    };
    for (sql, state) in [
        ("CREATE TABLE t (UNIQUE (a) DEFERRABLE)", SqlState::FeatureNotSupported),
        (
            "CREATE TABLE t (FOREIGN KEY (a) REFERENCES p MATCH PARTIAL)",
            SqlState::FeatureNotSupported,
        ),
        ("CREATE TABLE t (PRIMARY KEY (lower(a)))", SqlState::SyntaxError),
        ("ALTER TABLE t ENABLE ROW LEVEL SECURITY", SqlState::FeatureNotSupported),
        ("ALTER TABLE t ADD UNIQUE (a) NOT VALID", SqlState::FeatureNotSupported),
    ] {
        assert_eq!(refusal(sql).map(|error| error.state), Some(state), "{sql}");
    }
}

#[test]
fn markers_are_read_back_and_cannot_be_forged() {
    let window = "sum(a) OVER (PARTITION BY b ROWS 1 PRECEDING EXCLUDE TIES)";
    let Expr::Function(call) = parse_expression(window).unwrap() else { panic!("not a call") };
    let Some(ast::WindowType::WindowSpec(spec)) = &call.over else { panic!("no window") };
    let window = window_definition(spec);
    assert_eq!(window.exclusion, crate::expr::FrameExclusion::Ties);
    assert_eq!(window.partition_by, [parse_expression("b").unwrap()]);

    let expands = |sql| match parse_expression(sql).unwrap() {
        Expr::CompoundFieldAccess { root: _, access_chain } => {
            matches!(access_step(&access_chain[0]), AccessStep::AllFields)
        }
        other => panic!("{other:?}"),
    };
    assert!(expands("(r).*"));
    assert!(!expands("(r).\"*\""));

    let quoted = |text| ast::Ident::with_quote('"', text);
    assert!(matches!(conflict_key(&quoted("(a)")), Ok(ConflictKey::Column(_))));
    assert!(assignment_target(&quoted("a[1]").into()).unwrap().subscripts.is_empty());
    assert!(rows_from(&quoted("rows from").into(), &[]).unwrap().is_none());
}

#[test]
fn generated_sql_fits_and_runaway_sql_is_refused() {
    let nested = |depth| format!("SELECT {}1{}", "(SELECT ".repeat(depth), ")".repeat(depth));
    let check = move || {
        assert!(parse(&nested(200)).is_ok());
        assert!(parse(&format!("SELECT 1 WHERE a = 0{}", " OR a = 1".repeat(5_000))).is_ok());
        assert!(parse(&format!("VALUES (1){}", ", (-1)".repeat(50_000))).is_ok());
        for sql in [nested(5_000), format!("SELECT 1{}", "+1".repeat(50_000))] {
            assert_eq!(parse(&sql).unwrap_err().state, SqlState::StatementTooComplex);
        }
    };
    let thread = std::thread::Builder::new().stack_size(crate::config::THREAD_STACK_BYTES);
    thread.spawn(check).unwrap().join().unwrap();
}

#[test]
fn a_long_list_of_constants_is_read_like_any_other_list() {
    let items = (0..20).map(|item| format!("{item}, '{item}'")).collect::<Vec<_>>().join(", ");
    for rest in [")", ", b)", " || 'x')", ") IS NULL AND c"] {
        let sql = format!("a + 1 IN ({items}{rest}");
        assert_eq!(super::parse_expression(&sql).unwrap().to_string(), sql);
    }
    for rest in ["", ",", ",)", " 1)"] {
        assert!(super::parse_expression(&format!("a IN ({items}{rest}")).is_err(), "{rest}");
    }
}

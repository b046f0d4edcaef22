use super::*;
use crate::error::{SqlState, bail};
use crate::expr::Env;
use crate::plan::{ColumnId, ConflictUpdate, Join, JoinKey, OnConflict, RelationId, SetOpKind};
use crate::plan::{Write, WriteAction, WriteTarget};

fn values(rows: &[&[Option<i32>]]) -> Plan {
    let literals =
        |row: &&[Option<i32>]| row.iter().map(|it| Expr::literal((*it).into(), INT)).collect();
    Plan::Values { rows: rows.iter().map(literals).collect(), types: vec![INT; rows[0].len()] }
}

/// 1, 2, 3 and so on, without end.
fn naturals() -> Plan {
    let step =
        Plan::WorkTable { id: 0, types: vec![INT] }.project(vec![operator("+", col(0), int(1))]);
    Plan::Recursive {
        id: 0,
        seed: Box::new(values(&[&[Some(1)]])),
        step: Box::new(step),
        distinct: true,
        round: None,
    }
}

fn write(input: Plan, action: WriteAction) -> Plan {
    let (checks, unique_indexes) = (Vec::new(), Vec::new());
    let target = WriteTarget {
        table: RelationId(0),
        types: vec![INT; WIDTH],
        checks,
        unique_indexes,
        generated: Vec::new(),
        partitions: None,
    };
    Plan::Write(Box::new(Write { target, input, action, is_merge: false }))
}

#[test]
fn joins_follow_their_definition_whichever_side_is_built() {
    for (sizes, kind) in [[30, 1100], [1100, 30], [0, 5], [5, 0]]
        .into_iter()
        .flat_map(|it| JOIN_KINDS.map(|kind| (it, kind)))
    {
        let source = Rc::new(tables(&sizes));
        let [left, right] = [0, 1].map(|table| run(scan(table), &source).unwrap());
        let matches = |l: &Row, r: &Row| {
            !l[1].is_null()
                && l[1] == r[1]
                && l[2].as_i64().zip(r[2].as_i64()).is_some_and(|(l, r)| l <= r)
        };
        let nulls = vec![Datum::Null; WIDTH];
        let mut expected = Vec::new();
        for l in &left {
            let pairs: Vec<Row> =
                right.iter().filter(|r| matches(l, r)).map(|r| [&l[..], r].concat()).collect();
            match (kind, pairs.is_empty()) {
                (JoinKind::Semi, false) | (JoinKind::Anti, true) => expected.push(l.clone()),
                (JoinKind::Semi | JoinKind::Anti, _) => {}
                (JoinKind::Left | JoinKind::Full, true) => expected.push([&l[..], &nulls].concat()),
                _ => expected.extend(pairs),
            }
        }
        if matches!(kind, JoinKind::Right | JoinKind::Full) {
            let alone = right.iter().filter(|r| !left.iter().any(|l| matches(l, r)));
            expected.extend(alone.map(|r| [&nulls[..], r].concat()));
        }
        let keys = vec![JoinKey { left: col(1), right: col(1), nulls_match: false }];
        let condition = Some(Expr::compare(CompareOp::LtEq, col(2), col(5)));
        let join = Join { kind, left: scan(0), right: scan(1), keys, condition, lookup: None };
        let rows = run(Plan::Join(Box::new(join)), &source).unwrap();
        assert_eq!(sorted(rows), sorted(expected), "{kind:?} of {sizes:?}");
    }
}

#[test]
fn top_n_cuts_each_partition() {
    let source = Rc::new(tables(&[1000]));
    let cases = [
        (top_n(scan(0), vec![], vec![], 3, 2, false), vec![3, 4]),
        (top_n(scan(0), vec![], vec![1], 9, 2, false), vec![901, 2]),
        (top_n(scan(0), vec![], vec![1], 7, 1, true), vec![701, 801, 901]),
        (top_n(scan(0), vec![col(2)], vec![0], 1, 1, false), vec![8, 9, 10, 11, 12, 13, 7]),
        (top_n(naturals(), vec![], vec![], 0, 3, false), vec![1, 2, 3]),
    ];
    for (plan, expected) in cases {
        assert_eq!(first_column(run(plan, &source)), expected);
    }
}

#[test]
fn a_sort_merges_its_runs() {
    let input = top_n(naturals(), vec![], vec![], 0, 300_000, false);
    let input = input.project(vec![operator("%", operator("*", col(0), int(7)), int(300_000))]);
    let plan = Plan::Sort { input: Box::new(input), order: order_by(vec![0]) };
    assert!(first_column(run(plan, &Rc::default())).into_iter().eq(0..300_000));
}

#[test]
fn set_operations_count_duplicates() {
    let list = |items: &[i32]| {
        Box::new(Plan::Values {
            rows: items.iter().map(|it| vec![int(*it)]).collect(),
            types: vec![INT],
        })
    };
    for (kind, all, expected) in [
        (SetOpKind::Intersect, false, vec![1]),
        (SetOpKind::Intersect, true, vec![1, 1]),
        (SetOpKind::Except, false, vec![2]),
        (SetOpKind::Except, true, vec![1, 2, 2]),
    ] {
        let plan = Plan::SetOp { kind, all, left: list(&[1, 1, 1, 2, 2]), right: list(&[1, 1, 3]) };
        assert_eq!(first_column(run(plan, &Rc::default())), expected);
    }
}

#[test]
fn hashed_any_is_three_valued() {
    for (operands, expected) in [
        ([Some(1), Some(2)], Some(true)),
        ([Some(1), Some(9)], Some(false)),
        ([Some(3), Some(9)], None),
        ([None, Some(2)], None),
        ([Some(9), None], Some(false)),
    ] {
        let test = Expr::and(vec![eq(outer(0), col(0)), eq(outer(1), col(1))]);
        let (kind, mut subqueries) = (SubqueryKind::Any { operands: 2, test }, Vec::new());
        let rows = values(&[&[Some(1), Some(2)], &[Some(3), None]]);
        let root = values(&[&operands]).project(vec![subquery(
            &mut subqueries,
            kind,
            rows,
            vec![col(0), col(1)],
        )]);
        let rows = run(Query { root, subqueries, ctes: Vec::new() }, &Rc::default());
        assert_eq!(rows, Ok(vec![vec![expected.into()]]), "{operands:?}");
    }
}

#[test]
fn an_endless_query_meets_the_memory_limit_or_an_interrupt() {
    struct Cancelled(TimeZone);
    impl Env for Cancelled {
        fn time_zone(&self) -> &TimeZone {
            &self.0
        }
        fn check_interrupt(&self) -> Result<()> {
            bail!(QueryCanceled, "cancelled")
        }
    }
    let query = Query::from(Plan::Sort { input: Box::new(naturals()), order: order_by(vec![0]) });
    let mut source = tables(&[]);
    source.memory = crate::memory::Pool::new(1 << 20).into();
    let source = Rc::new(source);
    assert_eq!(run(query.clone(), &source).unwrap_err().state, SqlState::OutOfMemory);
    let mut rows = execute(Arc::new(query), source, Rc::new(Cancelled(TimeZone::utc()))).unwrap();
    assert_eq!(rows.next().unwrap().unwrap_err().state, SqlState::QueryCanceled);
    assert!(rows.next().is_none());
}

#[test]
fn an_upsert_may_not_hit_a_row_twice() {
    let upsert = |keys: [i32; 2]| {
        let input = values(&[&[Some(keys[0]), Some(50), None], &[Some(keys[1]), Some(60), None]]);
        let update = Some(ConflictUpdate { row: vec![col(0), col(4), col(2)], filter: None });
        let on_conflict = Some(OnConflict { arbiters: vec![RelationId(0)], update });
        run(write(input, WriteAction::Insert { on_conflict }), &Rc::new(tables(&[3])))
    };
    let expected =
        vec![vec![2.into(), 50.into(), 2.into()], vec![9.into(), 60.into(), Datum::Null]];
    assert_eq!(upsert([2, 9]), Ok(expected));
    assert_eq!(upsert([9, 9]).unwrap_err().state, SqlState::CardinalityViolation);
}

#[test]
fn a_with_query_that_writes_runs_unread_and_changes_each_row_once() {
    let source = Rc::new(tables(&[3, 2]));
    let mut target = scan(0);
    if let Plan::Scan(scan) = &mut target {
        scan.columns.insert(0, (ColumnId::LOCATOR, DataType::Bytea));
    }
    let input = Plan::join(JoinKind::Inner, target, scan(1), None);
    let update = write(input, WriteAction::Update { row: vec![col(1), int(7), col(4)] });
    let query = Query { root: Plan::unit(), subqueries: Vec::new(), ctes: vec![update] };
    run(optimized(query, &source), &source).unwrap();
    let expected: Vec<Row> = (0..3).map(|key| vec![key.into(), 7.into(), 0.into()]).collect();
    assert_eq!(run(scan(0), &source), Ok(expected));
}

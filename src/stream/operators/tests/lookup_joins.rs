//! Joins that look table 1 up by its key.

use super::*;
use crate::plan::fragment::OperatorPlan;

const LOOKED_UP: TwoTables = TwoTables { is_append_only: false, is_looked_up: true };

#[test]
fn lookup_joins_equal_their_query() {
    use CompareOp::{Eq, Gt, NotDistinct};
    use JoinKind::{Anti, Inner, Left, Semi};
    let conditions = [
        vec![compare(2, Eq, 3)],
        vec![compare(1, NotDistinct, 4), compare(2, Eq, 3)],
        vec![compare(2, Eq, 3), compare(1, Gt, 4)],
    ];
    let mut plans = Vec::new();
    for (kind, left) in [(Inner, 0), (Inner, 1), (Left, 0), (Left, 1), (Semi, 0), (Anti, 0)] {
        for terms in &conditions {
            let right = scan(1).filter(compare(2, Gt, 1));
            plans.push(Plan::join(kind, scan(left), right, Some(Expr::and(terms.clone()))));
        }
    }
    plans.push(Plan::join(JoinKind::Right, scan(1), scan(0), Some(compare(0, Eq, 5))));
    for plan in &plans {
        let graph = plan_view(plan.clone().into(), &LOOKED_UP, &TimeZone::utc()).unwrap();
        assert!(graph.fragments.iter().any(|fragment| {
            matches!(&fragment.plan.head, Head::Operator(OperatorPlan::Join(join)) if join.lookup.is_some())
        }));
    }
    check_over(&LOOKED_UP, plans);
}

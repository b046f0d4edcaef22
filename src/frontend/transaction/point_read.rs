//! The short path for an application's commonest query: some columns of the one row that has a key.
//!
//! Setting up the executor costs several times as much as such a read. So what depends only on the
//! catalog is worked out with the plan, and a run encodes the key, gets the value and decodes it.
//! A run that meets anything else, an error included, gives up before it has had any effect, and
//! the executor then runs the same plan.

use smallvec::SmallVec;

use super::{Isolation, Transaction};
use crate::batch::Rows;
use crate::catalog::{Catalog, JobState, RelationKind};
use crate::expr::{Env, Expr, ExprKind};
use crate::format::{Bytes, Projection, keys};
use crate::plan::{Plan, Query, RelationId, StorageKey, as_column};
use crate::txn::{encode_prefix, projection, vnode_of};
use crate::types::{Datum, Row};

/// The executor counts the memory of a larger row.
const MAX_ROW_BYTES: usize = 4 << 10;

pub struct PointRead {
    relation: RelationId,
    is_view: bool,
    key: StorageKey,
    /// The value of each of the key's columns.
    values: Vec<Expr>,
    projection: Projection,
    /// The query's whole condition, which includes the key's.
    predicate: Expr,
    /// The columns of the result, unless they are those of `projection`.
    output: Option<Vec<usize>>,
}

impl PointRead {
    /// Returns None unless the query is such a read. The result holds for this catalog alone.
    pub fn of(query: &Query, catalog: &Catalog) -> Option<Self> {
        let (plan, output) = match &query.root {
            Plan::Project { input, exprs } => {
                (&**input, Some(exprs.iter().map(as_column).collect::<Option<_>>()?))
            }
            plan => (plan, None),
        };
        let Plan::Filter { input, predicate } = plan else { return None };
        let Plan::Scan(scan) = &**input else { return None };
        let lookup = scan.lookup.as_ref().filter(|lookup| lookup.index.is_none())?;
        let relation = catalog.relation(scan.relation)?;
        let ([values], key) = (&lookup.prefixes[..], relation.storage_key()?) else { return None };
        let is_view = matches!(relation.kind, RelationKind::MaterializedView(_));
        let is_readable = match catalog.job(relation.id) {
            Some(job) if is_view => {
                job.state == JobState::Created
                    && !job.is_bypassed()
                    && catalog.checked_indexes_on(relation.id).next().is_none()
            }
            _ => relation.as_table().is_some(),
        };
        let applies = is_readable
            && catalog.out_of_step_beneath(relation.id).is_none()
            && query.ctes.is_empty()
            && !values.is_empty()
            && values.len() == key.columns.len()
            && values.iter().chain([predicate]).all(is_plain);
        applies.then(|| Self {
            relation: relation.id,
            is_view,
            key: key.clone(),
            values: values.clone(),
            projection: projection(relation, scan.columns.iter().map(|(id, _)| *id)),
            predicate: predicate.clone(),
            output,
        })
    }

    /// Call this within [`Transaction::statement`]. It returns None if it has given up.
    pub fn run(&self, transaction: &Transaction, env: &dyn Env) -> Option<Rows<'static>> {
        let is_single = |value: &Datum| !matches!(value, Datum::Null | Datum::Array(_));
        let values = self.values.iter().map(|value| value.eval(&[], env).ok().filter(is_single));
        let values = values.collect::<Option<SmallVec<[Datum; 4]>>>()?;
        let encoded = encode_prefix(&values, &self.key.columns);
        let key = keys::stored(self.relation, vnode_of(&values, &self.key)?, &encoded);
        let row = match self.get(transaction, &values[0], key.clone())? {
            Some(value) => Some(self.decode(&key, &value)?),
            None => None,
        };
        let row = match row {
            Some(row) if self.predicate.holds(&row, env).ok()? => Some(Ok(self.select(row))),
            _ => None,
        };
        Some(Box::new(row.into_iter()))
    }

    fn get(&self, transaction: &Transaction, first: &Datum, key: Bytes) -> Option<Option<Bytes>> {
        let catalog = transaction.catalog.borrow();
        if transaction.workspace.has_written_anything() || catalog.staged().is_some() {
            return None;
        }
        if !self.is_view {
            return transaction.snapshot.borrow().store.get(&key).ok();
        }
        let view = (self.relation, catalog.committed().version);
        (transaction.isolation() == Isolation::ReadCommitted)
            .then(|| transaction.frontend.maintainer.read_key(view, first, key))?
    }

    /// Gives up on a value that holds several rows, as that of a view may.
    fn decode(&self, key: &[u8], value: &[u8]) -> Option<Row> {
        if value.len() > MAX_ROW_BYTES {
            return None;
        }
        let (mut row, mut rows) = (Row::new(), 0i64);
        let count = |_: &mut Row, copies| rows = rows.saturating_add(copies);
        self.projection.decode_into(key, value, &mut row, count).ok()?;
        (rows == 1).then_some(row)
    }

    fn select(&self, row: Row) -> Row {
        match &self.output {
            Some(columns) => columns.iter().map(|column| row[*column].clone()).collect(),
            None => row,
        }
    }
}

/// Whether evaluating an expression early, or twice, makes no difference.
fn is_plain(expr: &Expr) -> bool {
    use ExprKind::{And, Cast, Column, Compare, IsNull, Literal, Not, Or, Parameter};
    !expr.any(&|part| {
        !matches!(
            part.kind,
            Literal(_)
                | Parameter(_)
                | Column(_)
                | Cast { .. }
                | Compare { .. }
                | And(_)
                | Or(_)
                | Not(_)
                | IsNull(_)
        )
    })
}

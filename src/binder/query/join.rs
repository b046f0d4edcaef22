//! Joins, lateral ones included, and the columns that USING merges.

use sqlparser::ast::{self, JoinConstraint, JoinOperator};

use super::locking::Locking;
use crate::binder::clause::Clause;
use crate::binder::growth::check_count;
use crate::binder::scope::{Item, Presence};
use crate::binder::state::Binder;
use crate::binder::variables::{Field, Rel, Source, close, outer_among, placed};
use crate::binder::{refuse, with_stack};
use crate::error::{Error, Result, bail, sql_error};
use crate::expr::{Expr, ExprKind};
use crate::limits::MAX_JOINS;
use crate::parser::{identifier, name_parts};
use crate::plan::{JoinKind, Plan};
use crate::types::DataType;

type Columns = Vec<(String, Expr)>;

impl Binder<'_> {
    pub fn join_tree(&mut self, tree: &ast::TableWithJoins, locks: &[Locking]) -> Result<Rel> {
        let ast::TableWithJoins { relation, joins } = tree;
        let first = self.level().items.len();
        let left = with_stack(|| self.factor(relation, locks))?;
        joins.iter().try_fold(left, |left, join| self.join(left, first, join, locks))
    }

    /// Binds a join. The items of its `left` side are the level's items from index `first` on.
    fn join(
        &mut self,
        mut left: Rel,
        first: usize,
        join: &ast::Join,
        locks: &[Locking],
    ) -> Result<Rel> {
        let ast::Join { relation, global, join_operator } = join;
        refuse(*global, "GLOBAL JOIN")?;
        let (kind, constraint) = match join_operator {
            JoinOperator::CrossJoin(JoinConstraint::None) => (JoinKind::Inner, None),
            JoinOperator::Join(on) | JoinOperator::Inner(on) => (JoinKind::Inner, Some(on)),
            JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => (JoinKind::Left, Some(on)),
            JoinOperator::Right(on) | JoinOperator::RightOuter(on) => (JoinKind::Right, Some(on)),
            JoinOperator::FullOuter(on) => (JoinKind::Full, Some(on)),
            _ => return Err(Error::unsupported("this kind of join")),
        };
        let middle = self.level().items.len();
        let mut right = with_stack(|| self.factor(relation, locks))?;
        let end = self.level().items.len();
        self.check_names(first, middle)?;
        let names = |names: &[ast::ObjectName]| -> Result<Vec<String>> {
            names.iter().map(|name| Ok(name_parts(name)?.join("."))).collect()
        };
        let condition = match constraint {
            None => None,
            Some(JoinConstraint::None) => bail!(SyntaxError, "JOIN requires ON or USING"),
            Some(JoinConstraint::On(on)) => Some(self.seeing_items_from(first, |binder| {
                binder.in_clause(Clause::JoinOn, |binder| binder.condition(on, "JOIN/ON"))
            })?),
            Some(JoinConstraint::Natural) => Some(self.merge(kind, first, middle, None, None)?),
            Some(JoinConstraint::Using(list)) => {
                Some(self.merge(kind, first, middle, Some(names(list)?), None)?)
            }
            Some(JoinConstraint::UsingAlias(list, alias)) => Some(self.merge(
                kind,
                first,
                middle,
                Some(names(list)?),
                Some(identifier(alias)),
            )?),
        };
        if kind.keeps_unmatched_right() {
            left = self.make_optional(left, first..middle);
        }
        if kind.keeps_unmatched_left() {
            right = self.make_optional(right, middle..end);
        }
        self.combine(kind, left, right, condition)
    }

    fn make_optional(&mut self, mut rel: Rel, items: std::ops::Range<usize>) -> Rel {
        let mut presence = Presence::Unmarked;
        if self.marks_rows {
            let mark = self.declare(Field::new("", DataType::Bool), Source::Input);
            (rel, presence) = (rel.with(mark, Expr::boolean(true)), Presence::Marked(mark));
        }
        let items = self.level().items[items].iter_mut();
        items
            .filter(|item| item.presence == Presence::Always)
            .for_each(|it| it.presence = presence);
        rel
    }

    /// Takes the visible columns of the items from index `first` on, and hides them in those items.
    pub fn take_columns(&mut self, first: usize) -> Columns {
        let items = self.level().items[first..].iter_mut().filter(|it| it.has_visible_columns);
        let take = |item: &mut Item| {
            item.has_visible_columns = false;
            item.columns.clone()
        };
        items.flat_map(take).collect()
    }

    /// Binds USING, or NATURAL if there are no `names`. It adds an item with the join's columns,
    /// and gives the join's condition.
    fn merge(
        &mut self,
        kind: JoinKind,
        first: usize,
        middle: usize,
        names: Option<Vec<String>>,
        alias: Option<String>,
    ) -> Result<Expr> {
        let (mut right, mut left) = (self.take_columns(middle), self.take_columns(first));
        let names = names.unwrap_or_else(|| {
            let is_shared = |name: &String| right.iter().any(|column| column.0 == *name);
            left.iter().map(|column| column.0.clone()).filter(is_shared).collect()
        });
        let (mut merged, mut terms) = (Columns::new(), Vec::new());
        for name in names {
            if merged.iter().any(|column| column.0 == name) {
                bail!(
                    DuplicateColumn,
                    "column name \"{name}\" appears more than once in USING clause"
                );
            }
            let sides = [take(&mut left, &name, "left")?, take(&mut right, &name, "right")?];
            sides.iter().for_each(|side| self.note_reference(side, None));
            let (mut choices, ty) =
                self.unify("JOIN/USING", sides.clone().map(Into::into).into())?;
            let is_left_cast = sides[0].ty != ty && sides[1].ty == ty;
            let [a, b] = sides.map(Into::into);
            terms.push(self.binary("=", a, b)?);
            let value = match kind {
                JoinKind::Full => Expr { kind: ExprKind::Coalesce(choices), ty },
                JoinKind::Right => choices.remove(1),
                JoinKind::Inner if is_left_cast => choices.remove(1),
                _ => choices.remove(0),
            };
            merged.push((name, value));
        }
        if alias.is_some() {
            let item = Item { has_visible_columns: false, ..Item::new(alias, merged.clone()) };
            let items = &mut self.level().items;
            items.push(item);
            let last = items.len() - 1;
            self.check_names(first, last)?;
        }
        self.level().items.push(Item::new(None, [merged, left, right].concat()));
        Ok(Expr::and(terms))
    }

    /// A join, which is lateral if the right side reads the left.
    pub fn combine(
        &mut self,
        kind: JoinKind,
        left: Rel,
        mut right: Rel,
        condition: Option<Expr>,
    ) -> Result<Rel> {
        self.joins += 1;
        check_count(self.joins, MAX_JOINS, "joins")?;
        let vars = [&left.vars[..], &right.vars].concat();
        let Some(read) = outer_among(&mut right.plan, &left.vars) else {
            let condition = condition.map(|condition| placed(&vars, condition));
            return Ok(Rel { plan: Plan::join(kind, left.plan, right.plan, condition), vars });
        };
        if kind.keeps_unmatched_right() {
            return Err(self.misplaced_lateral(read).with_detail(
                "The combining JOIN type must be INNER or LEFT for a LATERAL reference.",
            ));
        }
        match right.plan {
            // A function needs no plan of its own for each row.
            Plan::Expand { input, mut calls, ordinality }
                if kind == JoinKind::Inner && *input == Plan::unit() =>
            {
                for arg in calls.iter_mut().flat_map(|call| &mut call.args) {
                    arg.rewrite(&mut |node| {
                        if let ExprKind::Outer(var) = node.kind {
                            node.kind = ExprKind::Column(var);
                        }
                    });
                }
                Ok(left.expand(calls, ordinality, right.vars).filter(condition))
            }
            mut plan => {
                let args = close(&mut plan).into_iter().map(|arg| left.place(arg)).collect();
                let condition = condition.map(|condition| placed(&vars, condition));
                let (left, right) = (left.plan.into(), plan.into());
                Ok(Rel { plan: Plan::Apply { kind, left, right, args, condition }, vars })
            }
        }
    }

    pub fn misplaced_lateral(&mut self, var: usize) -> Error {
        let owner = self.level().items.iter().find(|item| item.column_holding(var).is_some());
        let name = owner.and_then(|item| item.name.as_deref()).unwrap_or_default();
        sql_error!(
            InvalidColumnReference,
            "invalid reference to FROM-clause entry for table \"{name}\""
        )
    }
}

fn take(columns: &mut Columns, name: &str, side: &str) -> Result<Expr> {
    let mut found = columns.extract_if(.., |column| column.0 == name);
    match (found.next(), found.next()) {
        (Some((_, column)), None) => Ok(column),
        (Some(_), Some(_)) => bail!(
            AmbiguousColumn,
            "common column name \"{name}\" appears more than once in {side} table"
        ),
        (None, _) => bail!(
            UndefinedColumn,
            "column \"{name}\" specified in USING clause does not exist in {side} table"
        ),
    }
}

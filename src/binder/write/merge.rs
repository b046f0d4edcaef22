//! MERGE. The join is computed once, with the number of the WHEN clause that each row takes. Each
//! clause is then an ordinary write of its own rows.

use sqlparser::ast::{self, MergeAction, MergeClauseKind, MergeInsertKind, MergeUpdateKind};

use super::Destination;
use crate::binder::Command;
use crate::binder::clause::Clause;
use crate::binder::position::{self, fail};
use crate::binder::query::{Output, rows_of};
use crate::binder::state::{Binder, Root};
use crate::binder::variables::{Field, Rel, Source, Var};
use crate::catalog::Privileges;
use crate::error::{Result, bail};
use crate::expr::{CompareOp, Expr, ExprKind};
use crate::plan::{JoinKind, Plan, Write, WriteAction};
use crate::types::{DataType, Datum};

/// The first of the level's items is the target.
const FIRST_SOURCE_ITEM: usize = 1;

/// What a WHEN clause does. Its expressions still read variables, and not column positions.
enum MergeEffect {
    Insert(Vec<Expr>),
    Update(Vec<Expr>),
    Delete,
    Nothing,
}

impl Binder<'_> {
    pub fn merge_into(&mut self, merge: &ast::Merge) -> Result<Root> {
        let ast::Merge {
            merge_token: _,
            optimizer_hints: _,
            into,
            table,
            source,
            on,
            clauses,
            output,
        } = merge;
        if !into || clauses.is_empty() || output.is_some() {
            bail!(SyntaxError, "MERGE takes INTO and at least one WHEN, and no RETURNING");
        }
        let table = ast::TableWithJoins { relation: table.clone(), joins: Vec::new() };
        let destination = self.changed_table(&table, "merge into")?;
        self.names.need(destination.table.id, Privileges::SELECT);
        let (stored, old) = self.changed_rows(&destination, &[], None)?;
        let source = self.seeing_items_from(FIRST_SOURCE_ITEM, |it| it.factor(source, &[]))?;
        self.check_names(0, FIRST_SOURCE_ITEM)?;
        let on = self.in_clause(Clause::JoinOn, |binder| binder.condition(on, "JOIN/ON"))?;
        let (is_unmatched, mut vars) = (self.read(stored.vars[0]).is_null(), stored.vars.clone());
        vars.extend(&source.vars);

        let (mut branches, mut effects, mut settled) = (Vec::new(), Vec::new(), Vec::new());
        for (number, clause) in (0..).zip(clauses) {
            let ast::MergeClause { when_token, clause_kind, predicate, action } = clause;
            let at = position::of_token(when_token);
            let (first_item, applies) = match clause_kind {
                MergeClauseKind::Matched => (0, is_unmatched.clone().negated()),
                MergeClauseKind::NotMatched => (FIRST_SOURCE_ITEM, is_unmatched.clone()),
                _ => fail!(at, SyntaxError, "syntax error at or near \"BY\""),
            };
            if settled.contains(&clause_kind) {
                bail!(
                    SyntaxError,
                    "unreachable WHEN clause specified after unconditional WHEN clause"
                );
            }
            settled.extend(predicate.is_none().then_some(clause_kind));
            self.seeing_items_from(first_item, |binder| -> Result<()> {
                let condition = binder.predicate(predicate.as_ref(), Clause::When)?;
                let test = Expr::and([applies].into_iter().chain(condition).collect());
                branches.push((test, Expr::literal(Datum::Int4(number), DataType::Int4)));
                effects.push(binder.effect(action, &destination, &old)?);
                Ok(())
            })?;
        }

        let inserts = effects.iter().any(|effect| matches!(effect, MergeEffect::Insert(_)));
        let kind = if inserts { JoinKind::Left } else { JoinKind::Inner };
        let joined = self.combine(kind, source, stored, Some(on))?;
        let otherwise = Expr::null(DataType::Int4).into();
        let choice = Expr { kind: ExprKind::Case { branches, otherwise }, ty: DataType::Int4 };
        let chosen = joined.project(vars.iter().map(|var| self.read(*var)).chain([choice]));
        let chosen = self.share_plan(chosen, Some(true));
        let choice = self.declare(Field::new("", DataType::Int4), Source::Temporary);
        vars.push(choice);

        let target = self.context.write_target(&destination.table)?;
        let mut writes = Vec::new();
        for (number, effect) in (0..).zip(effects) {
            let number = Expr::literal(Datum::Int4(number), DataType::Int4);
            let is_own = Expr::compare(CompareOp::Eq, self.read(choice), number);
            let rel = Rel { plan: chosen.clone(), vars: vars.clone() }.filter(Some(is_own));
            let (action, input) = match effect {
                MergeEffect::Insert(row) => {
                    (WriteAction::Insert { on_conflict: None }, rel.project(row))
                }
                MergeEffect::Update(row) => {
                    let row = row.into_iter().map(|value| rel.place(value)).collect();
                    (WriteAction::Update { row }, rel.plan)
                }
                MergeEffect::Delete => (WriteAction::Delete, rel.plan),
                MergeEffect::Nothing => continue,
            };
            self.admit_write(target.table, &action)?;
            let write = Write { target: target.clone(), input, action, is_merge: true };
            writes.push(Plan::Write(write.into()).project(Vec::new()));
        }
        let plan = match writes.is_empty() {
            true => Plan::Values { rows: Vec::new(), types: Vec::new() },
            false => Plan::Union(writes),
        };
        let output = Output { plan, columns: Vec::new() };
        Ok(Root { command: Command::Merge, output, gives_rows: false })
    }

    fn effect(
        &mut self,
        action: &MergeAction,
        destination: &Destination,
        old: &[Var],
    ) -> Result<MergeEffect> {
        match action {
            MergeAction::Insert(ast::MergeInsertExpr {
                insert_token: _,
                columns,
                kind_token: _,
                kind: MergeInsertKind::Values(values),
                insert_predicate: None,
            }) if let [row] = rows_of(values)?[..] => {
                self.merged_row(destination, columns, row).map(MergeEffect::Insert)
            }
            MergeAction::Update(ast::MergeUpdateExpr {
                update_token: _,
                kind: MergeUpdateKind::Set(assignments),
                update_predicate: None,
                delete_predicate: None,
            }) => self.updated_row(destination, assignments, old).map(MergeEffect::Update),
            MergeAction::Delete { delete_token: _ } => Ok(MergeEffect::Delete),
            MergeAction::DoNothing { do_token: _, nothing_token: _ } => Ok(MergeEffect::Nothing),
            other => bail!(SyntaxError, "syntax error in the MERGE action {other}"),
        }
    }
}

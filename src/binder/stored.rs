//! SQL that is stored with a relation: views, defaults, checks and index expressions.

use std::convert::Infallible;
use std::mem;
use std::ops::ControlFlow;

use sqlparser::ast;

use super::clause::Clause;
use super::coerce::Operand;
use super::function::Purpose;
use super::names::{resolve_name, resolved_fields};
use super::scope::Item;
use super::state::Binder;
use super::variables::{Field, Source, placed};
use super::{BindContext, Bound, ExpressionRole, refuse};
use crate::catalog::{Column, Definition, Index, IndexKey, Relation, ResolvedName};
use crate::error::Result;
use crate::expr::Expr;
use crate::parser;
use crate::plan::{ColumnId, RelationId, UniqueIndex, WriteTarget};
use crate::types::DataType;

impl BindContext<'_> {
    /// `sql` is the text of `query`.
    pub fn define_view(&self, query: &ast::Query, sql: &str) -> Result<(Bound, Definition)> {
        let (bound, names) = Binder::run(*self, None, |binder| {
            binder.inlining.purpose = Purpose::Describe;
            let bound = binder.whole_query(query)?;
            // The view would not follow a change of that relation's name or columns.
            refuse(binder.names.has_row_type, "in a view, the row type of a relation")?;
            Ok(bound)
        })?;
        let sql = names.styled.unstyle(query, sql.to_owned(), parser::parse_query)?;
        Ok((bound, names.into_definition(query, sql, self.zone.unstyled())))
    }

    pub fn bind_view(&self, definition: &Definition) -> Result<Bound> {
        let query = parser::parse_query(&definition.sql)?;
        let purpose = if definition.pins_any_body() { Purpose::Pin } else { Purpose::Describe };
        let bind = |binder: &mut Binder| {
            binder.inlining.purpose = purpose;
            binder.in_definition(definition, |it| it.whole_query(&query))
        };
        Binder::run(*self, None, bind).map(|(bound, _)| bound)
    }

    /// The expression reads a table row of `on`.
    pub fn define_expression(
        &self,
        expr: &ast::Expr,
        on: &Relation,
        role: ExpressionRole,
    ) -> Result<(Expr, Definition)> {
        let is_default = matches!(role, ExpressionRole::Default(_));
        let purpose = if is_default { Purpose::Define } else { Purpose::Pin };
        let mut binder = Binder::with_purpose(*self, purpose);
        let own = (!is_default).then(|| resolve_name(std::slice::from_ref(&on.name), on));
        own.iter().for_each(|own| binder.names.record(own));
        let bound = binder.row_expression(expr, on, own.as_ref(), role)?;
        let bodies = mem::take(&mut binder.names.bodies);
        let sql = with_lowercase_types(expr);
        let sql = binder.names.styled.unstyle(expr, sql, parser::parse_expression)?;
        let definition = binder.names.into_definition(expr, sql, self.zone.unstyled());
        Ok((bound, if is_default { definition } else { definition.with_bodies(bodies) }))
    }

    pub fn bind_expression(
        &self,
        definition: &Definition,
        on: &Relation,
        role: ExpressionRole,
    ) -> Result<Expr> {
        // If an expression may read its relation's columns, that relation is resolved first.
        let own = definition
            .resolved_names
            .first()
            .filter(|_| !matches!(role, ExpressionRole::Default(_)));
        Binder::new(*self, None).in_definition(definition, |binder| {
            binder.row_expression(&parser::parse_expression(&definition.sql)?, on, own, role)
        })
    }

    /// The default of each column of a table row, which is NULL unless the column or its domain has
    /// one.
    pub fn defaults(&self, table: &Relation) -> Result<Vec<Expr>> {
        (0..).map(ColumnId).take(table.columns.len()).map(|id| self.default(table, id)).collect()
    }

    pub(super) fn default(&self, table: &Relation, id: ColumnId) -> Result<Expr> {
        let column = &table.columns[usize::from(id.0)];
        match &column.default {
            _ if column.is_generated => Ok(Expr::null(column.ty)),
            Some(default) => self.bind_expression(default, table, ExpressionRole::Default(id)),
            None => self.default_of_type(column.ty),
        }
    }

    pub fn write_target(&self, table: &Relation) -> Result<WriteTarget> {
        let mut checks = Vec::new();
        for check in table.as_table().into_iter().flat_map(|table| &table.checks) {
            let condition = self.bind_expression(&check.condition, table, ExpressionRole::Check)?;
            checks.push((check.name.clone(), condition));
        }
        // If a row breaks several checks, PostgreSQL reports the one whose name sorts first.
        checks.sort_by(|a, b| a.0.cmp(&b.0));
        checks.extend(self.partition_constraint(table)?.map(|bound| (String::new(), bound)));
        let unique_indexes = (self.catalog.indexes_on(table.id))
            .filter(|(_, index)| index.is_unique && !index.is_storage_key)
            .filter(|(it, _)| !table.is_partitioned() || self.catalog.covers_all_partitions(it))
            .map(|(relation, index)| self.bind_index(relation.id, index, table))
            .collect::<Result<_>>()?;
        let types = table.columns.iter().map(|column| column.ty).collect();
        let mut generated = Vec::new();
        for (id, column) in table.live_columns().filter(|(_, column)| column.is_generated) {
            let Some(value) = &column.default else { continue };
            let value = self.bind_expression(value, table, ExpressionRole::Generated(id))?;
            generated.push((usize::from(id.0), value));
        }
        let partitions = self.partition_tree(table)?.map(Into::into);
        Ok(WriteTarget { table: table.id, types, checks, unique_indexes, generated, partitions })
    }

    /// The keys and the predicate, over a table row.
    pub fn bind_index(&self, id: RelationId, index: &Index, on: &Relation) -> Result<UniqueIndex> {
        let keys = index.keys.iter().map(|(key, _)| match key {
            IndexKey::Column(ColumnId(place)) => {
                Ok(Expr::column(usize::from(*place), on.columns[usize::from(*place)].ty))
            }
            IndexKey::Expression(key) => self.bind_expression(key, on, ExpressionRole::IndexKey),
        });
        let predicate = (index.predicate.as_ref())
            .map(|predicate| self.bind_expression(predicate, on, ExpressionRole::IndexPredicate));
        let (keys, predicate) = (keys.collect::<Result<_>>()?, predicate.transpose()?);
        Ok(UniqueIndex { id, keys, predicate })
    }
}

/// Tools pick apart defaults such as `nextval('s'::regclass)`, and expect PostgreSQL's spelling.
pub(super) fn with_lowercase_types(expr: &ast::Expr) -> String {
    let mut expr = expr.clone();
    let ControlFlow::<Infallible>::Continue(()) = ast::visit_expressions_mut(&mut expr, |node| {
        if let ast::Expr::Cast { data_type, .. } = node
            && !data_type.to_string().contains('"')
        {
            let name = ast::Ident::new(data_type.to_string().to_ascii_lowercase());
            *data_type = ast::DataType::Custom(name.into(), Vec::new());
        }
        ControlFlow::Continue(())
    });
    expr.to_string()
}

impl Binder<'_> {
    pub(super) fn row_expression(
        &mut self,
        expr: &ast::Expr,
        on: &Relation,
        own: Option<&ResolvedName>,
        role: ExpressionRole,
    ) -> Result<Expr> {
        let clause = match role {
            ExpressionRole::Default(_) => Clause::Default,
            ExpressionRole::Generated(_) => Clause::Generated,
            ExpressionRole::Check => Clause::Check,
            ExpressionRole::IndexKey => Clause::IndexKey,
            ExpressionRole::IndexPredicate => Clause::IndexPredicate,
        };
        self.in_level(clause, |binder| {
            let absent = binder.declare(Field::new("", DataType::Int4), Source::Temporary);
            let mut row = vec![absent; on.columns.len()];
            if let Some(own) = own {
                let mut columns = Vec::new();
                for (id, field) in resolved_fields(own, on) {
                    let (name, var) = (field.name.clone(), binder.declare(field, Source::Input));
                    row[usize::from(id.0)] = var;
                    columns.push((name, binder.read(var)));
                }
                binder.level().items.push(Item::new(own.written.last().cloned(), columns));
            }
            let value = binder.operand(expr)?;
            let value = match role {
                ExpressionRole::Default(id) | ExpressionRole::Generated(id) => {
                    binder.store(value, &on.columns[usize::from(id.0)], "default expression")?
                }
                ExpressionRole::Check => binder.require(value, DataType::Bool, "CHECK")?,
                ExpressionRole::IndexKey => binder.settle(value)?,
                ExpressionRole::IndexPredicate => binder.require(value, DataType::Bool, "WHERE")?,
            };
            Ok(placed(&row, value))
        })
    }

    /// The value for a column. `noun` is what an error calls it.
    pub fn store(&mut self, value: Operand, column: &Column, noun: &str) -> Result<Expr> {
        let Column { name, ty, typmod, .. } = column;
        let value = self.assign(value, *ty, *typmod, |given| {
            format!("column \"{name}\" is of type {ty} but {noun} is of type {given}")
        })?;
        // A parameter is read before the statement locks its table, so a RENAME VALUE may have come
        // in between.
        let may_be_stale = self.parameters.as_ref().is_some_and(|types| !types.is_empty());
        match ty.enum_within() {
            Some(_) if may_be_stale => Expr::call("freshet_relabel", vec![value]),
            _ => Ok(value),
        }
    }
}

//! The columns that a function declares, and casting its body's columns to them.

use super::Invocation;
use crate::binder::coerce::Operand;
use crate::binder::names::{resolve_name, resolved_fields};
use crate::binder::state::Binder;
use crate::binder::variables::Field;
use crate::catalog::{FunctionType, ResolvedName, SqlFunction};
use crate::error::{Error, Result, sql_error};
use crate::expr::{CastContext, Expr, ExprKind, Param, can_cast};
use crate::plan::{ColumnId, RelationId};
use crate::types::DataType;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// One value. In FROM it takes the alias as its name, unless an output parameter names it.
    Value { is_named: bool },
    /// Output parameters, or the row type of a relation.
    Row,
    /// `record`, with whatever columns the body has.
    AnyRow,
}

pub(super) fn named_record(values: Vec<Expr>, fields: &[Field]) -> Expr {
    let names = Some(fields.iter().map(|field| field.name.as_str().into()).collect());
    Expr { kind: ExprKind::Record { fields: values, names }, ty: DataType::Record }
}

impl Binder<'_> {
    /// The columns of a row type. A definition keeps those that it first saw, as it does for a star.
    pub(super) fn row_type(
        &self,
        id: RelationId,
    ) -> Option<(ResolvedName, Vec<(ColumnId, Field)>)> {
        let relation = self.context.catalog.relation(id)?;
        // No text can have this name, whose last part is empty. A replaced view keeps it.
        let written = [relation.first_id().to_string(), String::new()];
        let mut known = self.names.resolved().into_iter().flat_map(|it| &it.resolved_names);
        let resolved = known.find(|it| it.written == written).cloned().unwrap_or_else(|| {
            let used = relation.live_columns().map(|(id, _)| id).collect();
            ResolvedName { used, ..resolve_name(&written, relation) }
        });
        let fields = resolved_fields(&resolved, relation);
        Some((resolved, fields))
    }

    pub(super) fn row_fields(&mut self, id: RelationId) -> Result<Vec<Field>> {
        let missing = || sql_error!(UndefinedTable, "relation with OID {id} does not exist");
        let (resolved, fields) = self.row_type(id).ok_or_else(missing)?;
        self.names.record(&resolved);
        Ok(fields.into_iter().map(|(_, field)| Field { origin: None, ..field }).collect())
    }

    pub(super) fn result_columns(
        &mut self,
        function: &SqlFunction,
        types: &dyn Fn(&[Param]) -> Result<Vec<DataType>>,
    ) -> Result<(Shape, Vec<Field>)> {
        let (catalog, outputs) = (self.context.catalog, Vec::from_iter(function.outputs()));
        if outputs.len() > 1 {
            let mut fields = Vec::new();
            for (number, output) in (1..).zip(outputs) {
                let name = output.name.clone().unwrap_or_else(|| format!("column{number}"));
                let mut field = Field::new(name, types(&[output.ty.param(catalog)])?[0]);
                if let FunctionType::Row(id) = output.ty {
                    field.members = Some(self.row_fields(id)?.into());
                }
                fields.push(field);
            }
            return Ok((Shape::Row, fields));
        }
        Ok(match function.returns {
            FunctionType::Row(id) => (Shape::Row, self.row_fields(id)?),
            FunctionType::Value(DataType::Record) => (Shape::AnyRow, Vec::new()),
            other => {
                let name = outputs.first().and_then(|output| output.name.as_ref());
                let ty = types(&[other.param(catalog)])?[0];
                let shape = Shape::Value { is_named: name.is_some() };
                (shape, vec![Field::new(name.unwrap_or(&function.name), ty)])
            }
        })
    }

    /// Casts the body's columns to the declared ones. A result of type `record` takes its columns
    /// from the body instead.
    pub(super) fn fit_result(
        &mut self,
        call: &mut Invocation,
        mut given: Vec<(String, Expr)>,
    ) -> Result<Vec<Expr>> {
        let is_row = !matches!(call.shape, Shape::Value { .. });
        // The body may give the whole row as its only column.
        if let [(_, only)] = &given[..]
            && let Some(members) = self.members(only).filter(|_| is_row)
        {
            let values = self.fields_of(only, &members)?;
            given = members.iter().map(|it| it.name.clone()).zip(values).collect();
        }
        if call.shape == Shape::AnyRow && call.fields.is_empty() {
            call.fields = given.iter().map(|(name, it)| self.describe(it).named(name)).collect();
        }
        if let FunctionType::Row(id) = call.function.returns
            && let Some(relation) = self.context.catalog.relation(id)
            && relation.live_columns().count() == given.len()
        {
            // The caller's definition may be older than the relation's last columns.
            given.truncate(call.fields.len());
        }
        if given.len() != call.fields.len() {
            return Err(self.mismatch(call).with_detail(match is_row {
                false => "Final statement must return exactly one column.",
                true if given.len() < call.fields.len() => {
                    "Final statement returns too few columns."
                }
                true => "Final statement returns too many columns.",
            }));
        }
        let mut values = Vec::new();
        for (index, (_, expr)) in given.into_iter().enumerate() {
            let (actual, ty, number) = (expr.ty, call.fields[index].ty, index + 1);
            if !can_cast(actual, ty, CastContext::Assignment) {
                return Err(self.mismatch(call).with_detail(match is_row {
                    true => {
                        format!(
                            "Final statement returns {actual} instead of {ty} at column {number}."
                        )
                    }
                    false => format!("Actual return type is {actual}."),
                }));
            }
            let value = self.convert(Operand::from(expr), ty, call.fields[index].typmod, false)?;
            let field = &mut call.fields[index];
            field.members = field.members.take().or(self.describe(&value).members);
            values.push(value);
        }
        Ok(values)
    }

    pub(super) fn mismatch(&self, call: &Invocation) -> Error {
        let declared = match (call.function.returns, call.shape) {
            (FunctionType::Row(id), _) if let Some(it) = self.context.catalog.relation(id) => {
                it.name.clone()
            }
            (_, Shape::Value { .. }) => call.fields[0].ty.to_string(),
            _ => "record".into(),
        };
        sql_error!(
            InvalidFunctionDefinition,
            "return type mismatch in function declared to return {declared}"
        )
    }
}

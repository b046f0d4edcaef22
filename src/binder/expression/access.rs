//! Subscripts, fields of records, and stars.

use std::rc::Rc;

use sqlparser::ast::{self, AccessExpr, Subscript};

use crate::binder::coerce::Operand;
use crate::binder::position::{self, At, Blame, fail};
use crate::binder::state::Binder;
use crate::binder::variables::Field;
use crate::error::{Error, Result, bail};
use crate::expr::{CastContext, Expr, ExprKind, can_cast};
use crate::parser::{AccessStep, access_step, identifier, name_parts};
use crate::types::{Category, DataType, Datum, Dimension};

/// An entry of a select list.
pub struct Target {
    pub name: String,
    pub value: Operand,
}

pub fn member(record: &Expr, index: usize, ty: DataType) -> Expr {
    match &record.kind {
        ExprKind::Record { fields, names: _ } => fields[index].clone(),
        _ => Expr { kind: ExprKind::Field { record: record.clone().into(), index }, ty },
    }
}

pub fn is_slice(subscripts: &[&Subscript]) -> bool {
    subscripts.iter().any(|subscript| matches!(subscript, Subscript::Slice { .. }))
}

fn field_name(step: &AccessExpr) -> Option<&ast::Ident> {
    if let AccessStep::Field(name) = access_step(step) { Some(name) } else { None }
}

impl Binder<'_> {
    pub fn members(&self, value: &Expr) -> Option<Rc<[Field]>> {
        (value.ty == DataType::Record).then(|| self.describe(value).members)?
    }

    pub fn access(&mut self, root: &ast::Expr, mut steps: &[AccessExpr]) -> Result<Expr> {
        let mut value = if let ast::Expr::Identifier(first) = root {
            // Without parentheses, the leading names are those of a column.
            let rest = steps.iter().map_while(field_name);
            let name: Vec<_> = [first].into_iter().chain(rest).map(identifier).collect();
            steps = &steps[name.len() - 1..];
            self.column(&name, position::of_ident(first))?
        } else {
            self.operand(root)?.expr
        };
        let is_subscript = |step: &AccessExpr| matches!(step, AccessExpr::Subscript(_));
        for run in steps.chunk_by(|a, b| is_subscript(a) && is_subscript(b)) {
            value = match access_step(&run[0]) {
                AccessStep::Field(name) => self.field(&value, name)?,
                AccessStep::AllFields => {
                    return Err(Error::unsupported("row expansion via \"*\" here"));
                }
                AccessStep::Invalid(other) => {
                    bail!(SyntaxError, "syntax error at or near \"{other}\"")
                }
                AccessStep::Subscript => {
                    let subscripts = run.iter().filter_map(|step| match step {
                        AccessExpr::Subscript(subscript) => Some(subscript),
                        AccessExpr::Dot(_) => None,
                    });
                    self.subscripts(value, &subscripts.collect::<Vec<_>>())?
                }
            };
        }
        Ok(value)
    }

    fn field(&mut self, record: &Expr, name: &ast::Ident) -> Result<Expr> {
        let (name, ty) = (identifier(name), record.ty);
        if ty != DataType::Record {
            bail!(
                WrongObjectType,
                "column notation .{name} applied to type {ty}, which is not a composite type"
            );
        }
        let members = self.members(record).unwrap_or_default();
        match members.iter().position(|member| member.name == name) {
            Some(index) => Ok(member(record, index, members[index].ty)),
            None => {
                bail!(UndefinedColumn, "could not identify column \"{name}\" in record data type")
            }
        }
    }

    fn subscripts(&mut self, value: Expr, subscripts: &[&Subscript]) -> Result<Expr> {
        let ty = value.ty.base();
        if ty == DataType::Jsonb {
            let path =
                subscripts.iter().map(|it| Ok(self.jsonb_subscript(it)?.cast(DataType::Text)));
            let args = [Ok(value)].into_iter().chain(path).collect::<Result<_>>()?;
            return Expr::call("jsonb_extract_path", args);
        }
        if let (DataType::Name, [Subscript::Index { index }]) = (ty, subscripts) {
            return Expr::call("name_get", vec![value, self.array_index(index)?]);
        }
        if ty.element().is_none() {
            bail!(
                DatatypeMismatch,
                "cannot subscript type {ty} because it does not support subscripting"
            );
        }
        let name = if is_slice(subscripts) { "array_slice" } else { "array_get" };
        let open = [i32::MIN, i32::MAX].map(|bound| Expr::literal(bound.into(), DataType::Int4));
        let subscripts = self.array_subscripts(subscripts, &open)?;
        Expr::call(name, [value].into_iter().chain(subscripts).collect())
    }

    /// Gives one value for each subscript, or two if any of them is a slice. In a slice `[n]` means
    /// `[1:n]`, and `open` stands for a lower and an upper bound that are left out.
    pub fn array_subscripts(
        &mut self,
        subscripts: &[&Subscript],
        open: &[Expr; 2],
    ) -> Result<Vec<Expr>> {
        Dimension::check_count(subscripts.len())?;
        let (is_slice, mut values) = (is_slice(subscripts), Vec::new());
        for subscript in subscripts {
            match subscript {
                Subscript::Index { index } => {
                    values.extend(is_slice.then(|| Expr::literal(Datum::Int4(1), DataType::Int4)));
                    values.push(self.array_index(index)?);
                }
                Subscript::Slice { lower_bound, upper_bound, stride: None } => {
                    for (bound, open) in [lower_bound, upper_bound].into_iter().zip(open) {
                        values.push(match bound {
                            Some(bound) => self.array_index(bound)?,
                            None => open.clone(),
                        });
                    }
                }
                Subscript::Slice { .. } => bail!(SyntaxError, "syntax error at or near \":\""),
            }
        }
        Ok(values)
    }

    fn array_index(&mut self, index: &ast::Expr) -> Result<Expr> {
        let index = self.operand(index)?;
        if !can_cast(index.expr.ty, DataType::Int4, CastContext::Assignment) {
            fail!(index.at, DatatypeMismatch, "array subscript must have type integer");
        }
        self.coerce(index, DataType::Int4)
    }

    /// An integer or a text.
    pub fn jsonb_subscript(&mut self, subscript: &Subscript) -> Result<Expr> {
        let Subscript::Index { index } = subscript else {
            bail!(DatatypeMismatch, "jsonb subscript does not support slices");
        };
        let key = self.operand(index)?;
        let ty = key.expr.ty;
        if matches!(ty.category(), Category::String | Category::Unknown) {
            return self.coerce(key, DataType::Text);
        }
        if !can_cast(ty, DataType::Int4, CastContext::Implicit) {
            fail!(key.at, DatatypeMismatch, "subscript type {ty} is not supported");
        }
        self.coerce(key, DataType::Int4)
    }

    /// The columns that `table.*` or `(record).*` stands for. None for any other expression.
    pub fn star(&mut self, expr: &ast::Expr) -> Result<Option<Vec<Target>>> {
        match expr {
            ast::Expr::QualifiedWildcard(name, _) => self.table_star(name).map(Some),
            ast::Expr::CompoundFieldAccess { root, access_chain } => match &access_chain[..] {
                [steps @ .., last] if matches!(access_step(last), AccessStep::AllFields) => {
                    let at = position::of_expr(root);
                    let record = self.access(root, steps).blame(at)?;
                    self.record_star(&record, at).map(Some)
                }
                _ => Ok(None),
            },
            _ => Ok(None),
        }
    }

    pub fn table_star(&mut self, name: &ast::ObjectName) -> Result<Vec<Target>> {
        let at = position::of_name(name);
        let parts = name_parts(name)?;
        let (level, item) = match self.item(&parts) {
            Err(_) if let Some(row) = self.named_argument(&parts) => {
                return self.record_star(&row, at);
            }
            item => item.blame(at)?,
        };
        self.targets_for(self.levels[level].items[item].columns.clone(), at)
    }

    pub fn targets_for(&mut self, mut columns: Vec<(String, Expr)>, at: At) -> Result<Vec<Target>> {
        columns.retain(|(_, column)| !self.is_carried(column));
        self.grow(columns.len())?;
        let target = |(name, expr)| {
            self.note_reference(&expr, at);
            Target { name, value: Operand { expr, at } }
        };
        Ok(columns.into_iter().map(target).collect())
    }

    fn record_star(&mut self, record: &Expr, at: At) -> Result<Vec<Target>> {
        let Some(members) = self.members(record) else {
            match record.ty {
                DataType::Record => bail!(WrongObjectType, "record type has not been registered"),
                ty => bail!(WrongObjectType, "type {ty} is not composite"),
            }
        };
        let target = |(expr, field): (Expr, &Field)| Target {
            name: field.name.clone(),
            value: Operand { expr, at },
        };
        Ok(self.fields_of(record, &members)?.into_iter().zip(&*members).map(target).collect())
    }

    pub fn fields_of(&mut self, record: &Expr, members: &[Field]) -> Result<Vec<Expr>> {
        let is_listed = matches!(record.kind, ExprKind::Record { .. });
        self.grow_by_copies(record, if is_listed { 1 } else { members.len() })?;
        Ok(members.iter().enumerate().map(|(index, it)| member(record, index, it.ty)).collect())
    }

    /// A list in which stars are expanded.
    pub fn expanded<'e>(
        &mut self,
        items: impl IntoIterator<Item = &'e ast::Expr>,
    ) -> Result<Vec<Operand>> {
        let mut values = Vec::new();
        for item in items {
            match self.star(item)? {
                Some(targets) => values.extend(targets.into_iter().map(|target| target.value)),
                None => values.push(self.operand(item)?),
            }
        }
        Ok(values)
    }
}

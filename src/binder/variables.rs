//! Variables, and the steps that turn them into positions.

use std::rc::Rc;

use super::state::Binder;
use crate::expr::{Expr, ExprKind, TypmodSource};
use crate::plan::{ColumnId, Plan, RelationId};
use crate::types::{DataType, Datum, Typmod};

/// An index into the binder's variables.
pub type Var = usize;

/// What the binder knows about a column: its name, its type and where it comes from.
#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub ty: DataType,
    pub typmod: Typmod,
    pub origin: Option<(RelationId, ColumnId)>,
    /// The fields of a record, or of the records in an array, if the statement reveals them.
    pub members: Option<Rc<[Field]>>,
}

impl Field {
    pub fn new(name: impl Into<String>, ty: DataType) -> Self {
        Self { name: name.into(), ty, typmod: Typmod::NONE, origin: None, members: None }
    }

    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }
}

pub struct Variable {
    pub field: Field,
    /// The depth of the query that computes it.
    pub level: usize,
    pub source: Source,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// A column of an item of FROM.
    Input,
    /// The result of an aggregate or of GROUPING.
    Aggregate,
    Window,
    Set,
    /// A parameter of the function whose body is being bound.
    Argument,
    /// A value that the binder names for itself.
    Temporary,
}

/// A plan, and the variable that each of its columns holds.
pub struct Rel {
    pub plan: Plan,
    pub vars: Vec<Var>,
}

impl Rel {
    pub fn unit() -> Self {
        Self { plan: Plan::unit(), vars: Vec::new() }
    }

    pub fn place(&self, expr: Expr) -> Expr {
        placed(&self.vars, expr)
    }

    pub fn filter(self, predicate: Option<Expr>) -> Self {
        let Some(predicate) = predicate.map(|it| self.place(it)) else { return self };
        Self { plan: self.plan.filter(predicate), vars: self.vars }
    }

    pub fn project(self, exprs: impl IntoIterator<Item = Expr>) -> Plan {
        let exprs = exprs.into_iter().map(|expr| self.place(expr)).collect();
        self.plan.project(exprs)
    }

    /// Adds a column.
    pub fn with(mut self, var: Var, expr: Expr) -> Self {
        let mut exprs = self.plan.column_exprs();
        exprs.push(self.place(expr));
        self.vars.push(var);
        Self { plan: self.plan.project(exprs), vars: self.vars }
    }
}

/// Rewrites an expression to read these variables by their positions in a row. Any other variable
/// becomes an `Outer` value.
pub fn place(vars: &[Var], expr: &mut Expr) {
    expr.rewrite(&mut |node| {
        if let ExprKind::Column(var) = node.kind {
            let position = vars.iter().position(|known| *known == var);
            node.kind = position.map_or(ExprKind::Outer(var), ExprKind::Column);
        }
    });
}

pub fn placed(vars: &[Var], mut expr: Expr) -> Expr {
    place(vars, &mut expr);
    expr
}

/// Makes a plan a function of its outer values, and gives the arguments to call it with.
pub fn close(plan: &mut Plan) -> Vec<Expr> {
    let mut args: Vec<Expr> = Vec::new();
    rewrite_exprs(plan, &mut |node| {
        if let ExprKind::Outer(index) = &mut node.kind {
            let arg = Expr::column(*index, node.ty);
            *index = args.iter().position(|known| *known == arg).unwrap_or_else(|| {
                args.push(arg);
                args.len() - 1
            });
        }
    });
    args
}

/// The first of these variables that a plan reads as an outer value.
pub fn outer_among(plan: &mut Plan, vars: &[Var]) -> Option<Var> {
    let mut found = None;
    rewrite_exprs(plan, &mut |node| match node.kind {
        ExprKind::Outer(var) if vars.contains(&var) => found = found.or(Some(var)),
        _ => {}
    });
    found
}

/// Rewrites every expression in a plan, except in the right side of a lateral join, which [`close`]
/// has already made a function of its own arguments.
pub fn rewrite_exprs(plan: &mut Plan, rewriter: &mut impl FnMut(&mut Expr)) {
    plan.exprs_mut().into_iter().for_each(|expr| expr.rewrite(rewriter));
    match plan {
        Plan::Apply { left, .. } => rewrite_exprs(left, rewriter),
        _ => plan.inputs_mut().into_iter().for_each(|input| rewrite_exprs(input, rewriter)),
    }
}

impl Binder<'_> {
    pub fn declare(&mut self, field: Field, source: Source) -> Var {
        let level = self.levels.len().saturating_sub(1);
        self.variables.push(Variable { field, level, source });
        self.variables.len() - 1
    }

    /// Gives each column of a plan a new variable.
    pub fn introduce(&mut self, plan: Plan, fields: impl IntoIterator<Item = Field>) -> Rel {
        let vars = fields.into_iter().map(|field| self.declare(field, Source::Input)).collect();
        Rel { plan, vars }
    }

    pub fn read(&self, var: Var) -> Expr {
        Expr::column(var, self.variables[var].field.ty)
    }

    /// Whether the expression reads a variable of this kind from the current query.
    pub fn reads(&self, expr: &Expr, source: Source) -> bool {
        expr.any(&|node| {
            matches!(node.kind, ExprKind::Column(var) if self.variables[var].source == source
                && self.variables[var].level + 1 == self.levels.len())
        })
    }

    /// Derives the type modifier and the record fields of an expression's result. The caller must
    /// set the name.
    pub fn describe(&self, expr: &Expr) -> Field {
        let plain = Field::new("", expr.ty);
        let alike = |field: Field| Field { ty: expr.ty, origin: None, ..field };
        let shared = |exprs: &mut dyn Iterator<Item = &Expr>| {
            alike(common_field(expr.ty, exprs.map(|expr| self.describe(expr))))
        };
        match &expr.kind {
            ExprKind::Column(var) => self.variables[*var].field.clone(),
            ExprKind::Cast { typmod, .. } => Field { typmod: *typmod, ..plain },
            ExprKind::Subquery { id, .. } => alike(self.subquery_results[*id].clone()),
            ExprKind::Coalesce(choices) | ExprKind::Array(choices) => shared(&mut choices.iter()),
            ExprKind::Case { branches, otherwise } => {
                shared(&mut branches.iter().map(|branch| &branch.1).chain([&**otherwise]))
            }
            ExprKind::Call { function, args } => match function.typmod_source {
                Some(TypmodSource::FirstArgument) => shared(&mut args.iter().take(1)),
                Some(TypmodSource::AllArguments) => shared(&mut args.iter()),
                Some(TypmodSource::Precision)
                    if let [Expr { kind: ExprKind::Literal(Datum::Int4(digits)), .. }] =
                        args[..] =>
                {
                    let typmod = Typmod::new(expr.ty, &[digits.into()]).unwrap_or(Typmod::NONE);
                    Field { typmod, ..plain }
                }
                _ => plain,
            },
            ExprKind::Record { fields, names } => {
                let member = |(index, field)| match names {
                    Some(names) => self.describe(field).named(names[index as usize].as_str()),
                    None => self.describe(field).named(format!("f{}", index + 1)),
                };
                Field { members: Some((0u32..).zip(fields).map(member).collect()), ..plain }
            }
            ExprKind::Field { record, index } => {
                let members = self.describe(record).members;
                members.and_then(|members| members.get(*index).cloned()).unwrap_or(plain)
            }
            _ => plain,
        }
    }
}

/// What holds for a value that comes from any one of several columns.
pub fn common_field(ty: DataType, fields: impl Iterator<Item = Field>) -> Field {
    let merged = fields.reduce(|first, next| {
        let typmod = if first.typmod == next.typmod { first.typmod } else { Typmod::NONE };
        let members = match (first.members, next.members) {
            (Some(a), Some(b)) => a.iter().map(|m| m.ty).eq(b.iter().map(|m| m.ty)).then_some(a),
            (known, None) | (None, known) => known,
        };
        Field { typmod, members, ..first }
    });
    Field { ty, origin: None, ..merged.unwrap_or_else(|| Field::new("", ty)) }
}

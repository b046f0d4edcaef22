//! Calls: the keywords that look like functions, and the functions of the registry.

use sqlparser::ast::{self, FunctionArg, FunctionArgExpr};

use super::arguments::CallSyntax;
use crate::binder::coerce::{Operand, types_of};
use crate::binder::function::Resolution;
use crate::binder::state::Binder;
use crate::binder::type_name::catalog_type;
use crate::binder::variables::{Field, Source, Var};
use crate::error::{Result, bail};
use crate::expr::{
    CastContext, Expr, ExprKind, FunctionKind, Resolved, SetCall, can_cast, resolve_function,
};
use crate::types::{DataType, Typmod};

impl Binder<'_> {
    pub fn function(&mut self, function: &ast::Function) -> Result<Expr> {
        let call = self.call_syntax(function)?;
        self.call(call)
    }

    pub fn call(&mut self, mut call: CallSyntax) -> Result<Expr> {
        if let Some(query) = call.subquery {
            return match call.name.as_str() {
                "array" => self.array_subquery(query),
                _ => bail!(SyntaxError, "syntax error at or near \"SELECT\""),
            };
        }
        if call.is_bare {
            if let Some(bound) = self.keyword_call(&call)? {
                return Ok(bound);
            }
            match call.name.as_str() {
                "user" | "current_role" => call.name = "current_user".into(),
                "current_catalog" => call.name = "current_database".into(),
                _ => {}
            }
        }
        let references = self.level().references.len();
        if call.name == "current_user"
            && let Some(owner) = self.definer_name()?
        {
            return Ok(owner);
        }
        let mut args = match self.resolve_call(&call)? {
            Resolution::Sql(invocation) => return self.sql_call(&call, *invocation),
            Resolution::BuiltIn(args) => args,
            Resolution::NoCandidate => self.limited_arguments(&call)?,
        };
        if let Some(name) = self.built_in_member(&call.written) {
            call.name = name;
        }
        if !call.within_group.is_empty() {
            return self.ordered_set(&call, args, references);
        }
        let types = types_of(&args);
        let of_extension = self.extension_function(&call.name, &types);
        let resolved = match of_extension.map_or_else(|| resolve_function(&call.name, &types), Ok) {
            Ok(resolved) => resolved,
            Err(error) => {
                self.refuse_lacking_member(&call.written)?;
                // `int4(x)` is a cast.
                let ty = catalog_type(&call.name).filter(|ty| {
                    matches!(&args[..], [only] if can_cast(only.expr.ty, *ty, CastContext::Explicit))
                        && call.aggregate_clause().is_none()
                        && call.over.is_none()
                });
                let ty = ty.ok_or(error)?;
                return self.cast(args.remove(0), ty, Typmod::NONE);
            }
        };
        let (name, kind) = (&call.name, resolved.function.kind());
        let args = self.coerce_all(args, &resolved.arg_types)?;
        if kind == FunctionKind::Aggregate && args.is_empty() && !call.is_star {
            bail!(
                WrongObjectType,
                "{name}(*) must be used to call a parameterless aggregate function"
            );
        }
        match (kind, call.over, call.aggregate_clause()) {
            (FunctionKind::OrderedSetAggregate, _, _) => {
                bail!(WrongObjectType, "WITHIN GROUP is required for ordered-set aggregate {name}")
            }
            (FunctionKind::Aggregate | FunctionKind::Window, Some(over), _) => {
                self.window_call(&call, over, &resolved, args)
            }
            (FunctionKind::Aggregate, None, _) => {
                self.aggregate(&call, &resolved, args, references)
            }
            (FunctionKind::Window, None, _) => {
                bail!(WrongObjectType, "window function {name} requires an OVER clause")
            }
            (_, _, Some(clause)) => {
                bail!(
                    WrongObjectType,
                    "{clause} specified, but {name} is not an aggregate function"
                )
            }
            (_, Some(_), _) => bail!(
                WrongObjectType,
                "OVER specified, but {name} is not a window function nor an aggregate function"
            ),
            (FunctionKind::Set, None, None) => self.set_call(&resolved, args),
            (FunctionKind::Scalar, None, None) => Ok(scalar_call(&resolved, args)),
        }
    }

    /// The function that a piece of special syntax stands for.
    pub fn builtin(&mut self, name: &str, args: Vec<Operand>) -> Result<Expr> {
        let resolved = resolve_function(name, &types_of(&args))?;
        Ok(scalar_call(&resolved, self.coerce_all(args, &resolved.arg_types)?))
    }

    fn keyword_call(&mut self, call: &CallSyntax) -> Result<Option<Expr>> {
        let name = call.name.as_str();
        if !["row", "coalesce", "nullif", "greatest", "least", "grouping"].contains(&name) {
            return Ok(None);
        }
        if let Some(clause) = call.aggregate_clause().or(call.over.map(|_| "OVER".into())) {
            bail!(SyntaxError, "syntax error at or near \"{clause}\"");
        }
        if name == "row" {
            return self.row(&row_items(call.args)?, call.at).map(Some);
        }
        let mut args = self.arguments(call)?;
        match (name, args.len()) {
            ("nullif", 2) => self.nullif(args.remove(0), args.remove(0)),
            ("nullif", _) | (_, 0) => bail!(SyntaxError, "syntax error at or near \")\""),
            ("coalesce", _) => self.coalesce(args),
            ("grouping", _) => self.grouping(args),
            _ => self.extreme(name, args),
        }
        .map(Some)
    }

    pub fn check_allows_sets(&mut self) -> Result<()> {
        let clause = self.level().clause;
        if !clause.allows_sets() {
            bail!(
                FeatureNotSupported,
                "set-returning functions are not allowed in {}",
                clause.name()
            );
        }
        Ok(())
    }

    pub fn set_call(&mut self, resolved: &Resolved, args: Vec<Expr>) -> Result<Expr> {
        self.check_allows_sets()?;
        let call = SetCall::new(resolved, args);
        let names = call.column_names();
        let known = self.level().pending.sets.iter().find(|(_, known)| *known == call);
        let vars = match known {
            Some((vars, _)) => vars.clone(),
            None => {
                let members = call.args.first().and_then(|arg| self.describe(arg).members);
                let declare = |(index, ty): (usize, &DataType)| {
                    let name = names.get(index).unwrap_or(&call.function.name);
                    let members = members.clone().filter(|_| *ty == DataType::Record);
                    self.declare(Field { members, ..Field::new(*name, *ty) }, Source::Set)
                };
                let vars: Vec<Var> = call.types.iter().enumerate().map(declare).collect();
                self.level().pending.sets.push((vars.clone(), call));
                vars
            }
        };
        let mut columns: Vec<_> = vars.iter().map(|var| self.read(*var)).collect();
        if columns.len() == 1 {
            return Ok(columns.remove(0));
        }
        let names = Some(names.iter().map(|name| (*name).into()).collect());
        Ok(Expr { kind: ExprKind::Record { fields: columns, names }, ty: DataType::Record })
    }
}

fn scalar_call(resolved: &Resolved, args: Vec<Expr>) -> Expr {
    Expr { kind: ExprKind::Call { function: resolved.function, args }, ty: resolved.returns }
}

/// The fields of `ROW(...)`, which sqlparser reads as a call.
pub fn row_items(args: &[FunctionArg]) -> Result<Vec<ast::Expr>> {
    let item = |arg: &FunctionArg| match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Ok(expr.clone()),
        FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(name)) => {
            let star = ast::helpers::attached_token::AttachedToken::empty();
            Ok(ast::Expr::QualifiedWildcard(name.clone(), star))
        }
        other => bail!(SyntaxError, "syntax error at or near \"{other}\""),
    };
    args.iter().map(item).collect()
}

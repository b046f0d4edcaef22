//! The parts of a call, and its arguments in the order of the parameters.

use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArgumentClause};

use super::literal::untyped;
use crate::binder::coerce::Operand;
use crate::binder::position::{self, At, fail};
use crate::binder::refuse;
use crate::binder::state::Binder;
use crate::error::{Error, Result, bail};
use crate::expr::{Expr, ExprKind, all_functions, named_params};
use crate::limits::MAX_ARGUMENTS;
use crate::parser::{identifier, name_parts, variadic_argument};
use crate::types::{DataType, Datum};

#[derive(Default)]
pub struct CallSyntax<'s> {
    pub name: String,
    /// The name with its qualifiers, by which a user's function is found.
    pub written: Vec<String>,
    pub at: At,
    /// Unquoted and unqualified, so it may be a keyword such as COALESCE.
    pub is_bare: bool,
    pub args: &'s [FunctionArg],
    pub is_star: bool,
    pub is_distinct: bool,
    pub order_by: &'s [ast::OrderByExpr],
    pub within_group: &'s [ast::OrderByExpr],
    pub filter: Option<&'s ast::Expr>,
    pub over: Option<&'s ast::WindowType>,
    pub subquery: Option<&'s ast::Query>,
}

impl CallSyntax<'_> {
    /// The first of the clauses that only an aggregate takes.
    pub fn aggregate_clause(&self) -> Option<String> {
        let clauses = [
            (self.is_distinct, "DISTINCT"),
            (!self.within_group.is_empty(), "WITHIN GROUP"),
            (!self.order_by.is_empty(), "ORDER BY"),
            (self.filter.is_some(), "FILTER"),
        ];
        let star = self.is_star.then(|| format!("{}(*)", self.name));
        star.or_else(|| clauses.iter().find(|clause| clause.0).map(|clause| clause.1.to_owned()))
    }
}

impl Binder<'_> {
    pub fn call_syntax<'s>(&self, function: &'s ast::Function) -> Result<CallSyntax<'s>> {
        let ast::Function {
            name,
            uses_odbc_syntax,
            parameters,
            args,
            within_group,
            filter,
            null_treatment,
            over,
        } = function;
        refuse(
            *uses_odbc_syntax || *parameters != ast::FunctionArguments::None,
            "this form of call",
        )?;
        refuse(null_treatment.is_some(), "IGNORE NULLS or RESPECT NULLS")?;
        let (filter, over) = (filter.as_deref(), over.as_ref());
        let mut call = CallSyntax { within_group, filter, over, ..self.plain_call(name, &[])? };
        match args {
            ast::FunctionArguments::None => {}
            ast::FunctionArguments::Subquery(query) => call.subquery = Some(query),
            ast::FunctionArguments::List(list) => {
                let ast::FunctionArgumentList { duplicate_treatment, args, clauses } = list;
                call.is_distinct = *duplicate_treatment == Some(ast::DuplicateTreatment::Distinct);
                call.is_star = args[..] == [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)];
                call.args = if call.is_star { &[] } else { args };
                for clause in clauses {
                    let FunctionArgumentClause::OrderBy(keys) = clause else {
                        return Err(Error::unsupported(format_args!("{clause} in a call")));
                    };
                    call.order_by = keys;
                }
            }
        }
        Ok(call)
    }

    pub fn plain_call<'s>(
        &self,
        written: &ast::ObjectName,
        args: &'s [FunctionArg],
    ) -> Result<CallSyntax<'s>> {
        let parts = name_parts(written)?;
        let name = match &parts[..] {
            [name] => name.clone(),
            [schema, name] if ["pg_catalog", "information_schema"].contains(&schema.as_str()) => {
                name.clone()
            }
            // A definition's function may have moved out of a schema that has gone since.
            [schema, _]
                if self.names.resolved().is_none()
                    && self.context.find_schema(schema).is_none() =>
            {
                bail!(InvalidSchemaName, "schema \"{schema}\" does not exist")
            }
            _ => parts.join("."),
        };
        let is_bare = matches!(&written.0[..], [only]
            if only.as_ident().is_some_and(|word| word.quote_style.is_none()));
        Ok(CallSyntax {
            name,
            written: parts,
            at: position::of_name(written),
            is_bare,
            args,
            ..CallSyntax::default()
        })
    }

    pub fn arguments(&mut self, call: &CallSyntax) -> Result<Vec<Operand>> {
        let (mut values, mut named) = (Vec::new(), Vec::new());
        for arg in call.args {
            match arg {
                FunctionArg::Unnamed(_) if !named.is_empty() => {
                    bail!(SyntaxError, "positional argument cannot follow named argument")
                }
                FunctionArg::Unnamed(arg) => match variadic_argument(arg) {
                    Some(array) => values.extend(self.variadic(array)?),
                    None => values.push(self.argument(arg)?),
                },
                FunctionArg::Named { name, arg, operator: _ }
                | FunctionArg::ExprNamed { name: ast::Expr::Identifier(name), arg, operator: _ } => {
                    named.push((name, self.argument(arg)?));
                }
                FunctionArg::ExprNamed { name, arg: _, operator } => {
                    fail!(
                        position::after(name),
                        SyntaxError,
                        "syntax error at or near \"{operator}\""
                    )
                }
            }
        }
        if !named.is_empty() {
            add_named(&call.name, &mut values, named)?;
        }
        Ok(values)
    }

    pub fn limited_arguments(&mut self, call: &CallSyntax) -> Result<Vec<Operand>> {
        if call.args.len() > MAX_ARGUMENTS {
            bail!(
                TooManyArguments,
                "cannot pass more than {MAX_ARGUMENTS} arguments to a function"
            );
        }
        self.arguments(call)
    }

    pub fn argument(&mut self, arg: &FunctionArgExpr) -> Result<Operand> {
        match arg {
            FunctionArgExpr::Expr(expr) => self.operand(expr),
            FunctionArgExpr::QualifiedWildcard(name) => {
                let (item, at) = (self.item(&name_parts(name)?)?, position::of_name(name));
                Ok(Operand { expr: self.whole_row(item, at), at })
            }
            FunctionArgExpr::Wildcard | FunctionArgExpr::WildcardWithOptions(_) => {
                bail!(SyntaxError, "syntax error at or near \"*\"")
            }
        }
    }

    /// A function takes its arguments one by one, so the array's length must be known now.
    fn variadic(&mut self, array: &ast::Expr) -> Result<Vec<Operand>> {
        let mut array = self.operand(array)?;
        if array.expr.ty == DataType::Unknown {
            array.expr = self.coerce(array.clone(), DataType::Array(&DataType::Text))?;
        }
        let Some(element) = array.expr.ty.element() else {
            fail!(array.at, DatatypeMismatch, "VARIADIC argument must be an array");
        };
        let items = match array.expr.kind {
            ExprKind::Array(items) => items,
            ExprKind::Literal(Datum::Array(known)) => {
                known.items.iter().map(|it| Expr::literal(it.clone(), element)).collect()
            }
            _ => return Err(Error::unsupported("VARIADIC with a computed array")),
        };
        Ok(items.into_iter().map(|expr| Operand { expr, at: array.at }).collect())
    }
}

/// Appends a value for each remaining parameter: the one given by name, or the default.
fn add_named(
    function: &str,
    values: &mut Vec<Operand>,
    mut named: Vec<(&ast::Ident, Operand)>,
) -> Result<()> {
    for (index, (name, _)) in named.iter().enumerate() {
        let (at, name) = (position::of_ident(name), identifier(name));
        if named[..index].iter().any(|earlier| identifier(earlier.0) == name) {
            fail!(at, SyntaxError, "argument name \"{name}\" used more than once");
        }
    }
    let positional = values.iter().map(|value| value.expr.ty.to_string());
    let by_name = named.iter().map(|(name, it)| format!("{} => {}", identifier(name), it.expr.ty));
    let signature = positional.chain(by_name).collect::<Vec<_>>().join(", ");

    let params = named_params(function);
    let overload = all_functions().find(|it| it.name == function && !it.named_params.is_empty());
    let given = overload.and_then(|it| (values.len() + params.len()).checked_sub(it.params.len()));
    for (param, default) in given.and_then(|given| params.get(given..)).unwrap_or_default() {
        let found = named.iter().position(|(name, _)| identifier(name) == *param);
        values.push(found.map_or_else(|| untyped(default).into(), |at| named.remove(at).1));
    }
    if !named.is_empty() {
        bail!(UndefinedFunction, "function {function}({signature}) does not exist");
    }
    Ok(())
}

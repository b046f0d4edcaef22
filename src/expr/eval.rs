//! Evaluation of an expression over a row.
//!
//! Columns and literals are borrowed, and the arguments of a call stay on the stack, so most
//! expressions allocate nothing. Conditions have a path of their own that makes no [`Datum`].

use std::borrow::Cow;
use std::sync::Arc;

use smallvec::SmallVec;

use super::call::Call;
use super::{Body, CompareOp, Env, Expr, ExprKind, Function, cast, quantified, room};
use crate::error::{Error, Result};
use crate::types::{Datum, RecordValue, ShortNumeric, Typmod, size};

/// SQL's three truth values, with `None` for unknown.
pub(super) type Truth = Option<bool>;

impl Expr {
    pub fn eval(&self, row: &[Datum], env: &dyn Env) -> Result<Datum> {
        match &self.kind {
            ExprKind::Literal(value) => Ok(value.clone()),
            ExprKind::Column(index) => column(row, *index).cloned(),
            ExprKind::Outer(index) => env.outer(*index),
            ExprKind::Parameter(index) => env.parameter(*index),
            ExprKind::Call { function, .. }
                if function.short_form.is_some()
                    && let Some(result) = self.eval_short(row) =>
            {
                Ok(Datum::Numeric(result.into()))
            }
            ExprKind::Call { function, args } => call_scalar(function, args, row, env),
            ExprKind::Cast { arg, typmod, is_explicit } => {
                let value = cast(arg.eval(row, env)?, arg.ty, self.ty, env)?;
                let is_bare = *typmod == Typmod::NONE;
                room::counted(
                    if is_bare { Ok(value) } else { typmod.apply(value, *is_explicit) },
                    env,
                )
            }
            ExprKind::Checked { arg, rules } => {
                let value = arg.eval(row, env)?;
                rules.check(&value, env).map(|()| value)
            }
            ExprKind::Compare { .. }
            | ExprKind::And(_)
            | ExprKind::Or(_)
            | ExprKind::Not(_)
            | ExprKind::IsNull(_)
            | ExprKind::Quantified { .. } => self.truth(row, env).map(Datum::from),
            ExprKind::Fails(operand) => Ok(operand.eval_ref(row, env).is_err().into()),
            ExprKind::Case { branches, otherwise } => {
                for (condition, result) in branches {
                    if condition.holds(row, env)? {
                        return result.eval(row, env);
                    }
                }
                otherwise.eval(row, env)
            }
            ExprKind::Coalesce(choices) => choices
                .iter()
                .map(|choice| choice.eval(row, env))
                .find(|value| !matches!(value, Ok(Datum::Null)))
                .unwrap_or(Ok(Datum::Null)),
            ExprKind::Array(items) => gather(items, row, env).map(Datum::array),
            ExprKind::Record { fields, names } => {
                let fields = gather(fields, row, env)?;
                size::check_depth(&fields)?;
                Ok(Datum::Record(Arc::new(RecordValue { fields, names: names.clone() })))
            }
            ExprKind::Field { record, index } => match &*record.eval_ref(row, env)? {
                Datum::Record(record) => column(&record.fields, *index).cloned(),
                _ => Ok(Datum::Null),
            },
            ExprKind::Let { args, body } => body.eval(&eval_all(args, row, env)?, env),
            ExprKind::Subquery { id, args } => env.subquery(*id, &eval_all(args, row, env)?),
        }
    }

    /// Like [`Self::eval`], without a copy of a column or of a literal.
    #[inline]
    pub fn eval_ref<'a>(&'a self, row: &'a [Datum], env: &dyn Env) -> Result<Cow<'a, Datum>> {
        match self.borrowed(row) {
            Some(value) => Ok(Cow::Borrowed(value)),
            None => self.eval(row, env).map(Cow::Owned),
        }
    }

    /// The value of a column or of a literal.
    #[inline(always)]
    pub fn borrowed<'a>(&'a self, row: &'a [Datum]) -> Option<&'a Datum> {
        match &self.kind {
            ExprKind::Column(index) => row.get(*index),
            ExprKind::Literal(value) => Some(value),
            _ => None,
        }
    }

    /// Computes sums and products of short numerics in registers. It has no effects, and gives up
    /// on anything else, which [`Self::eval`] then computes in the general way.
    fn eval_short(&self, row: &[Datum]) -> Option<ShortNumeric> {
        let ExprKind::Call { function, args } = &self.kind else { return None };
        let (operator, [left, right]) = (function.short_form?, &args[..]) else { return None };
        operator.apply(left.short_operand(row)?, right.short_operand(row)?)
    }

    #[inline(always)]
    fn short_operand(&self, row: &[Datum]) -> Option<ShortNumeric> {
        match self.borrowed(row) {
            Some(Datum::Numeric(number)) => number.to_short(),
            Some(_) => None,
            None => self.eval_short(row),
        }
    }

    /// Whether a condition is true, as opposed to false or NULL. As in PostgreSQL's WHERE, a NULL
    /// term ends a conjunction, so later terms raise no error.
    pub fn holds(&self, row: &[Datum], env: &dyn Env) -> Result<bool> {
        let ExprKind::And(terms) = &self.kind else {
            return Ok(self.truth(row, env)? == Some(true));
        };
        for term in terms {
            if !term.holds(row, env)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(super) fn truth(&self, row: &[Datum], env: &dyn Env) -> Result<Truth> {
        match &self.kind {
            ExprKind::Compare { op, left, right } => {
                if let (Some(left), Some(right)) = (left.borrowed(row), right.borrowed(row)) {
                    return Ok(compare(*op, left, right));
                }
                Ok(compare(*op, &*left.eval_ref(row, env)?, &*right.eval_ref(row, env)?))
            }
            ExprKind::And(terms) => decide(false, terms.iter().map(|term| term.truth(row, env))),
            ExprKind::Or(terms) => decide(true, terms.iter().map(|term| term.truth(row, env))),
            ExprKind::Not(inner) => Ok(inner.truth(row, env)?.map(|truth| !truth)),
            ExprKind::IsNull(inner) => Ok(Some(Datum::is_null(&*inner.eval_ref(row, env)?))),
            ExprKind::Quantified { all, test, value, array } => {
                quantified::truth(*all, test, value.eval(row, env)?, array, row, env)
            }
            _ => Ok(self.eval_ref(row, env)?.as_bool()),
        }
    }
}

#[inline]
fn column(row: &[Datum], index: usize) -> Result<&Datum> {
    #[cold]
    fn missing(index: usize, width: usize) -> Error {
        Error::internal(format!("a row of {width} values has no column {index}"))
    }
    row.get(index).ok_or_else(|| missing(index, row.len()))
}

fn eval_all(exprs: &[Expr], row: &[Datum], env: &dyn Env) -> Result<Vec<Datum>> {
    exprs.iter().map(|expr| expr.eval(row, env)).collect()
}

fn gather(exprs: &[Expr], row: &[Datum], env: &dyn Env) -> Result<Vec<Datum>> {
    room::gather(exprs.iter().map(|expr| expr.eval(row, env)), env)
}

#[inline]
pub(super) fn compare(op: CompareOp, left: &Datum, right: &Datum) -> Truth {
    let is_known = op == CompareOp::NotDistinct || !(left.is_null() || right.is_null());
    is_known.then(|| op.accepts(left.compare(right)))
}

/// AND, which one false term decides, or OR, which one true term does. Later terms do not run.
#[inline]
pub(super) fn decide(decisive: bool, terms: impl Iterator<Item = Result<Truth>>) -> Result<Truth> {
    let mut outcome = Some(!decisive);
    for term in terms {
        match term? {
            Some(truth) if truth == decisive => return Ok(Some(decisive)),
            Some(_) => {}
            None => outcome = None,
        }
    }
    Ok(outcome)
}

fn call_scalar(function: &Function, exprs: &[Expr], row: &[Datum], env: &dyn Env) -> Result<Datum> {
    let Body::Scalar(body) = function.body else {
        return Err(Error::internal(format!("{} is not a scalar function", function.name)));
    };
    room::counted(invoke(function, exprs, row, env, body, || Datum::Null), env)
}

/// Evaluates the arguments, and runs `body` on them unless a NULL meets a strict function.
#[inline]
pub(super) fn invoke<T>(
    function: &Function,
    exprs: &[Expr],
    row: &[Datum],
    env: &dyn Env,
    body: fn(&Call) -> Result<T>,
    on_null: impl Fn() -> T,
) -> Result<T> {
    let run = |args: &[&Datum]| {
        if function.is_strict && args.iter().any(|arg| arg.is_null()) {
            return Ok(on_null());
        }
        body(&Call { args, env, exprs })
    };
    match exprs {
        [only] => run(&[&*only.eval_ref(row, env)?]),
        [first, second] => run(&[&*first.eval_ref(row, env)?, &*second.eval_ref(row, env)?]),
        [first, second, third] => {
            let (first, second) = (first.eval_ref(row, env)?, second.eval_ref(row, env)?);
            run(&[&first, &second, &*third.eval_ref(row, env)?])
        }
        _ => {
            let values = exprs.iter().map(|expr| expr.eval_ref(row, env));
            let values = values.collect::<Result<SmallVec<[_; 4]>>>()?;
            run(&values.iter().map(|value| &**value).collect::<SmallVec<[_; 4]>>())
        }
    }
}

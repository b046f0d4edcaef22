//! Follows a path through a document, depth first.
//!
//! A lax path forgives a document of another shape: it opens an array where it expects one item,
//! takes one item for an array, and passes over what is missing. A test has three outcomes, and
//! an error within it makes it unknown.

use std::slice;

use smol_str::SmolStr;

use super::tree::{Comparison, LAST_LEVEL, Path, PathStep, Start, Test};
use crate::error::{Error, Result, SqlState, bail, sql_error};
use crate::expr::{Env, check_size};
use crate::types::{DataType, Datum, Jsonb, Numeric};

/// The items up to the first error that the document caused, if there was one.
pub struct Found {
    items: Vec<Jsonb>,
    error: Option<Error>,
    is_lax: bool,
}

impl Found {
    pub fn items(self, is_silent: bool) -> Result<Vec<Jsonb>> {
        self.error.filter(|_| !is_silent).map_or(Ok(self.items), Err)
    }

    /// A lax path need not be followed past its first item.
    pub fn exists(self) -> Result<bool> {
        let is_settled = self.is_lax && !self.items.is_empty();
        self.items(is_settled).map(|items| !items.is_empty())
    }
}

#[derive(Default)]
struct Output {
    items: Vec<Jsonb>,
    bytes: usize,
}

#[derive(Clone, Copy)]
pub struct Walk<'a> {
    env: &'a dyn Env,
    root: &'a Jsonb,
    variables: &'a [(SmolStr, Jsonb)],
    current: &'a Jsonb,
    last_index: i64,
    is_lax: bool,
    /// Whether an item of the wrong shape is skipped and raises no error. That holds in a lax path,
    /// and after `.**` in a strict one.
    forgives_shape: bool,
}

impl<'a> Walk<'a> {
    pub fn new(
        root: &'a Jsonb,
        variables: &'a [(SmolStr, Jsonb)],
        is_lax: bool,
        env: &'a dyn Env,
    ) -> Self {
        Self { env, root, variables, current: root, last_index: 0, is_lax, forgives_shape: is_lax }
    }

    pub fn find(self, path: &Path) -> Result<Found> {
        let mut out = Output::default();
        match self.path(path, &mut out).err() {
            Some(error) if !error.state.code().starts_with("22") => Err(error),
            error => Ok(Found { items: out.items, error, is_lax: self.is_lax }),
        }
    }

    fn path(self, Path { start, steps }: &Path, out: &mut Output) -> Result<()> {
        let mut next = |item: &Jsonb| self.steps(item, steps, out);
        match start {
            Start::Root => next(self.root),
            Start::Current => next(self.current),
            Start::LastIndex => next(&integer(self.last_index)),
            Start::Literal(value) => next(value),
            Start::Variable(name) => match Jsonb::search(self.variables, name) {
                Ok(at) => next(&self.variables[at].1),
                Err(_) => bail!(UndefinedObject, "could not find jsonpath variable \"{name}\""),
            },
            Start::Signed { is_minus, operand } => {
                self.operands(operand)?.iter().try_for_each(|item| match item {
                    Jsonb::Number(number) if *is_minus => next(&Jsonb::Number(number.neg())),
                    Jsonb::Number(_) => next(item),
                    _ => bail!(
                        SqlJsonNumberNotFound,
                        "operand of a unary jsonpath operator is not a numeric value"
                    ),
                })
            }
            Start::Arithmetic((symbol, apply), operands) => {
                match (&self.operands(&operands[0])?[..], &self.operands(&operands[1])?[..]) {
                    ([Jsonb::Number(a)], [Jsonb::Number(b)]) => next(&Jsonb::Number(apply(a, b)?)),
                    _ => bail!(
                        SingletonSqlJsonItemRequired,
                        "operand of jsonpath operator {symbol} is not a single numeric value"
                    ),
                }
            }
            Start::Test(test) => next(&self.test(test)?.map_or(Jsonb::Null, Jsonb::Bool)),
        }
    }

    fn steps(self, item: &Jsonb, steps: &[PathStep], out: &mut Output) -> Result<()> {
        self.env.check_interrupt()?;
        let Some((step, rest)) = steps.split_first() else {
            out.bytes += item.bytes();
            check_size(out.bytes, self.env)?;
            out.items.push(item.clone());
            return Ok(());
        };
        let items = match step {
            PathStep::Key(_)
            | PathStep::Values
            | PathStep::Filter(_)
            | PathStep::Double
            | PathStep::Numeric(..) => self.opened(item),
            _ => slice::from_ref(item),
        };
        items.iter().try_for_each(|item| self.step(item, step, rest, out))
    }

    fn step(
        self,
        item: &Jsonb,
        step: &PathStep,
        rest: &[PathStep],
        out: &mut Output,
    ) -> Result<()> {
        use SqlState::{SqlJsonArrayNotFound, SqlJsonMemberNotFound, SqlJsonObjectNotFound};
        let mut next = |item: &Jsonb| self.steps(item, rest, out);
        let elements = match item {
            Jsonb::Array(items) => Some(items.as_slice()),
            _ => self.is_lax.then(|| slice::from_ref(item)),
        };
        match (step, item, elements) {
            (PathStep::Key(key), Jsonb::Object(members), _) => match Jsonb::search(members, key) {
                Ok(at) => next(&members[at].1),
                Err(_) if self.forgives_shape => Ok(()),
                Err(_) => {
                    bail!(SqlJsonMemberNotFound, "JSON object does not contain key \"{key}\"")
                }
            },
            (PathStep::Key(_), ..) => {
                self.misfit(SqlJsonMemberNotFound, "member accessor", "object")
            }
            (PathStep::Values, Jsonb::Object(_), _) => children(item).try_for_each(next),
            (PathStep::Values, ..) => {
                self.misfit(SqlJsonObjectNotFound, "wildcard member accessor", "object")
            }
            (PathStep::Elements, _, Some(elements)) => elements.iter().try_for_each(next),
            (PathStep::Subscripts(subscripts), _, Some(elements)) => {
                subscripts.iter().try_for_each(|(first, last)| {
                    self.run(elements, first, last.as_ref())?.iter().try_for_each(&mut next)
                })
            }
            (PathStep::Elements | PathStep::Subscripts(_), _, None) => {
                self.misfit(SqlJsonArrayNotFound, "array accessor", "array")
            }
            (PathStep::Size, _, Some(elements)) => next(&integer(elements.len() as i64)),
            (PathStep::Size, _, None) => {
                self.misfit(SqlJsonArrayNotFound, "item method .size()", "array")
            }
            (PathStep::Descendants { first, last }, ..) => {
                let forgiving = Self { forgives_shape: true, ..self };
                descendants(item, *first, *last).try_for_each(|it| forgiving.steps(it, rest, out))
            }
            (PathStep::Filter(test), ..) => match (Walk { current: item, ..self }).test(test)? {
                Some(true) => next(item),
                _ => Ok(()),
            },
            (PathStep::Type, ..) => next(&Jsonb::String(type_name(item).into())),
            (PathStep::Double, ..) => next(&self.double(item)?),
            (PathStep::Numeric(_, apply), Jsonb::Number(number), _) => {
                next(&Jsonb::Number(apply(number)))
            }
            (PathStep::Numeric(name, _), ..) => bail!(
                NonNumericSqlJsonItem,
                "jsonpath item method .{name}() can only be applied to a numeric value"
            ),
        }
    }

    fn misfit(self, state: SqlState, step: &str, kind: &str) -> Result<()> {
        if self.forgives_shape {
            return Ok(());
        }
        Err(Error::new(state, format!("jsonpath {step} can only be applied to an {kind}")))
    }

    fn run<'e>(self, items: &'e [Jsonb], first: &Path, last: Option<&Path>) -> Result<&'e [Jsonb]> {
        let inner = Self { last_index: items.len() as i64 - 1, ..self };
        let first = inner.index(first)?;
        let last = last.map_or(Ok(first), |last| inner.index(last))?;
        if !self.forgives_shape && (first < 0 || first > last || last > inner.last_index) {
            bail!(InvalidSqlJsonSubscript, "jsonpath array subscript is out of bounds");
        }
        let within = |index: i64| index.clamp(0, items.len() as i64) as usize;
        Ok(items.get(within(first)..within(last + 1)).unwrap_or_default())
    }

    fn index(self, path: &Path) -> Result<i64> {
        let [Jsonb::Number(index)] = &self.find(path)?.items(false)?[..] else {
            bail!(
                InvalidSqlJsonSubscript,
                "jsonpath array subscript is not a single numeric value"
            );
        };
        index.trunc(0).to_integer::<i32>(DataType::Int4).map(i64::from).map_err(|_| {
            sql_error!(InvalidSqlJsonSubscript, "jsonpath array subscript is out of integer range")
        })
    }

    fn double(self, item: &Jsonb) -> Result<Jsonb> {
        let parse = |text: &str| match Datum::parse(text, DataType::Float8, self.env.time_zone()) {
            Ok(Datum::Float8(value)) if value.is_finite() => Some(value),
            _ => None,
        };
        let number = match item {
            Jsonb::Number(number) => parse(&number.to_string()).map(|_| number.clone()),
            Jsonb::String(text) => parse(text).map(Numeric::from_f64),
            _ => None,
        };
        number.map(Jsonb::Number).ok_or_else(|| {
            sql_error!(
                NonNumericSqlJsonItem,
                "argument of jsonpath item method .double() is not a valid double precision number"
            )
        })
    }

    fn opened(self, item: &Jsonb) -> &[Jsonb] {
        match item {
            Jsonb::Array(items) if self.is_lax => items,
            _ => slice::from_ref(item),
        }
    }

    fn operands(self, path: &Path) -> Result<Vec<Jsonb>> {
        let items = self.find(path)?.items(false)?;
        Ok(items.iter().flat_map(|item| self.opened(item)).cloned().collect())
    }

    /// None if the document makes the path fail.
    fn tested(self, path: &Path) -> Result<Option<Vec<Jsonb>>> {
        let items = self.find(path)?.items(false).ok();
        Ok(items.map(|items| items.iter().flat_map(|item| self.opened(item)).cloned().collect()))
    }

    fn test(self, test: &Test) -> Result<Option<bool>> {
        match test {
            Test::And(tests) => self.connect(tests, false),
            Test::Or(tests) => self.connect(tests, true),
            Test::Not(test) => Ok(self.test(test)?.map(|holds| !holds)),
            Test::IsUnknown(test) => Ok(Some(self.test(test)?.is_none())),
            Test::Exists(path) => Ok(self.find(path)?.exists().ok()),
            Test::Compare(comparison, [left, right]) => {
                let Some(left) = self.tested(left)? else { return Ok(None) };
                let Some(right) = self.tested(right)? else { return Ok(None) };
                self.any(&left, |a| self.any(&right, |b| Ok(compare(*comparison, a, b))))
            }
            Test::StartsWith([whole, prefix]) => {
                let Some(wholes) = self.tested(whole)? else { return Ok(None) };
                let prefix = self.find(prefix)?.items(false)?;
                self.any(&wholes, |whole| match (whole, &prefix[..]) {
                    (Jsonb::String(whole), [Jsonb::String(prefix)]) => {
                        Ok(Some(whole.starts_with(prefix.as_str())))
                    }
                    _ => Ok(None),
                })
            }
            Test::Like(path, regex) => {
                let Some(items) = self.tested(path)? else { return Ok(None) };
                self.any(&items, |item| match item {
                    Jsonb::String(text) => regex.is_match(text).map(Some),
                    _ => Ok(None),
                })
            }
        }
    }

    /// `decisive` is the outcome of one side that settles the whole.
    fn connect(self, [left, right]: &[Test; 2], decisive: bool) -> Result<Option<bool>> {
        let left = self.test(left)?;
        if left == Some(decisive) {
            return Ok(left);
        }
        Ok(self.test(right)?.and_then(|right| if right == decisive { Some(right) } else { left }))
    }

    /// In a lax path true outweighs unknown, and in a strict one unknown outweighs true.
    fn any(
        self,
        items: &[Jsonb],
        test: impl Fn(&Jsonb) -> Result<Option<bool>>,
    ) -> Result<Option<bool>> {
        self.env.check_interrupt()?;
        let (decisive, mut outcome) = (self.is_lax.then_some(true), Some(false));
        for item in items {
            match test(item)? {
                found if found == decisive => return Ok(found),
                Some(false) => {}
                found => outcome = found,
            }
        }
        Ok(outcome)
    }
}

fn compare((symbol, accepts): Comparison, a: &Jsonb, b: &Jsonb) -> Option<bool> {
    match (a, b) {
        (Jsonb::Null, Jsonb::Null)
        | (Jsonb::Bool(_), Jsonb::Bool(_))
        | (Jsonb::Number(_), Jsonb::Number(_))
        | (Jsonb::String(_), Jsonb::String(_)) => Some(accepts(a.compare(b))),
        (Jsonb::Null, _) | (_, Jsonb::Null) => Some(matches!(symbol, "!=" | "<>")),
        _ => None,
    }
}

fn children(item: &Jsonb) -> impl DoubleEndedIterator<Item = &Jsonb> {
    let (elements, members): (&[_], &[_]) = match item {
        Jsonb::Array(elements) => (elements, &[]),
        Jsonb::Object(members) => (&[], members),
        _ => (&[], &[]),
    };
    elements.iter().chain(members.iter().map(|(_, value)| value))
}

/// Parents come before their children. The last level alone means the scalars at any level.
fn descendants(top: &Jsonb, first: u32, last: u32) -> impl Iterator<Item = &Jsonb> {
    let mut pending = vec![(top, 0)];
    let all = std::iter::from_fn(move || {
        let (item, level) = pending.pop()?;
        pending.extend(children(item).rev().take_while(|_| level < last).map(|it| (it, level + 1)));
        Some((item, level))
    });
    let wants_leaves = first == LAST_LEVEL && last == LAST_LEVEL;
    all.filter_map(move |(item, level)| {
        let is_leaf = level > 0 && !matches!(item, Jsonb::Array(_) | Jsonb::Object(_));
        (level >= first || wants_leaves && is_leaf).then_some(item)
    })
}

fn integer(value: i64) -> Jsonb {
    Jsonb::Number(Numeric::new(value.into(), 0))
}

fn type_name(item: &Jsonb) -> &'static str {
    match item {
        Jsonb::Null => "null",
        Jsonb::Bool(_) => "boolean",
        Jsonb::Number(_) => "number",
        Jsonb::String(_) => "string",
        Jsonb::Array(_) => "array",
        Jsonb::Object(_) => "object",
    }
}

//! Overload resolution, by the rules of PostgreSQL's chapter "Type Conversion".
//!
//! Among the overloads that the arguments reach by implicit casts, each rule narrows the field
//! until one is left:
//!
//! 1. the most exact matches;
//! 2. the most matches that are exact or the preferred type of the argument's category;
//! 3. for an untyped literal, the string category if it is on offer, or else the only category
//!    on offer, and within it the preferred type;
//! 4. untyped literals taken to have the one type of the other arguments.

use super::coercion::select_common_type;
use super::display::joined;
use super::registry::overloads;
use super::{Body, CastContext, Extension, FunctionRef, Param, can_cast, lacking};
use crate::error::{Error, Result, bail, sql_error};
use crate::types::{Category, DataType, RangeKind};

#[derive(Clone, Debug, PartialEq)]
pub struct Resolved {
    pub function: FunctionRef,
    /// What each argument must be cast to.
    pub arg_types: Vec<DataType>,
    pub returns: DataType,
    /// The columns of a set-returning function. For any other, only its result.
    pub column_types: Vec<DataType>,
}

/// Why no overload was chosen.
#[derive(Clone, Copy)]
pub(super) enum Mismatch {
    NoCandidate,
    Ambiguous,
}

/// Untyped literals and parameters are passed as [`DataType::Unknown`].
pub fn resolve_function(name: &str, args: &[DataType]) -> Result<Resolved> {
    lacking::refuse_function(name)?;
    let chosen = choose(candidates(name, args), &bases(args));
    let call = || format!("{name}({})", joined(args, ", "));
    let function = chosen.map_err(|mismatch| match mismatch {
        Mismatch::NoCandidate => {
            sql_error!(UndefinedFunction, "function {} does not exist", call())
                .with_hint(no_match_hint("function"))
        }
        Mismatch::Ambiguous => sql_error!(AmbiguousFunction, "function {} is not unique", call())
            .with_hint(ambiguity_hint("function")),
    })?;
    instantiate(function, args)
}

/// Resolves any operator but the six comparisons, for which see [`super::comparison_types`].
pub fn resolve_operator(name: &str, args: &[DataType]) -> Result<Resolved> {
    lacking::refuse_operator(name, args)?;
    let chosen = choose_operator(candidates(name, args), &bases(args));
    instantiate(chosen.map_err(|mismatch| operator_error(mismatch, name, args))?, args)
}

/// Resolves a function or an operator among an extension's own. Returns `None` if none fits.
pub fn resolve_in_extension(
    extension: Extension,
    name: &str,
    args: &[DataType],
) -> Option<Resolved> {
    // The functions of `citext` are among the built-in ones that they overload.
    let of_citext = overloads(name).iter().copied().filter(|it| {
        extension == Extension::Citext && !it.is_operator() && it.params.contains(&Param::Citext)
    });
    let all = extension.functions().chain(of_citext);
    let fitting = all.filter(|it| it.name == name && it.accepts_count(args.len()));
    let candidate = |overload| Candidate { overload, params: params_for(overload, args) };
    instantiate(choose(fitting.map(candidate).collect(), &bases(args)).ok()?, args).ok()
}

/// A user's function, with one parameter for each argument of a call.
pub struct UserOverload {
    pub params: Vec<Param>,
    /// Whether it hides a built-in function that has the same parameters.
    pub hides_built_in: bool,
    /// Another function takes the same arguments, because one of the two has defaults.
    pub is_ambiguous: bool,
}

/// Chooses among users' functions and the built-in ones named `built_in`. Returns `None` if a
/// built-in function wins. `call` describes the call for an error.
pub fn choose_overload(
    users: &[UserOverload],
    built_in: Option<&str>,
    args: &[DataType],
    call: impl Fn() -> String,
) -> Result<Option<usize>> {
    let built_in = built_in.into_iter().flat_map(|name| candidates(name, args));
    let mut all: Vec<_> =
        built_in.map(|it| Candidate { overload: None, params: it.params }).collect();
    for (index, user) in users.iter().enumerate() {
        match all.iter_mut().find(|other| other.params == user.params) {
            Some(hidden) if user.hides_built_in => hidden.overload = Some(index),
            Some(_) => {}
            None => all.push(Candidate { overload: Some(index), params: user.params.clone() }),
        }
    }
    // Only a user's function can have a parameter whose type is a domain.
    let chosen = exact_match(&all, args).map_or_else(|| choose(all, &bases(args)), Ok);
    match chosen {
        Ok(chosen) if chosen.is_none_or(|index| !users[index].is_ambiguous) => Ok(chosen),
        Err(Mismatch::NoCandidate) => {
            Err(sql_error!(UndefinedFunction, "function {} does not exist", call())
                .with_hint(no_match_hint("function")))
        }
        _ => Err(sql_error!(AmbiguousFunction, "function {} is not unique", call())
            .with_hint(ambiguity_hint("function"))),
    }
}

/// Gives the types that `wanted` stand for in a call that passes `args` for `params`.
pub fn polymorphic_types(
    params: &[Param],
    args: &[DataType],
    wanted: &[Param],
) -> Result<Vec<DataType>> {
    let beneath = |ty: DataType| if ty.base().is_array() { ty.base() } else { ty };
    let args: Vec<_> = args.iter().copied().map(beneath).collect();
    let Some(bindings) = Bindings::of(params, &args) else {
        bail!(DatatypeMismatch, "arguments of polymorphic types are not all alike");
    };
    wanted.iter().map(|param| bindings.type_of(*param)).collect()
}

/// A domain has the functions and the operators of its base.
fn bases(args: &[DataType]) -> Vec<DataType> {
    args.iter().map(|arg| arg.base()).collect()
}

pub(super) fn operator_error(mismatch: Mismatch, name: &str, args: &[DataType]) -> Error {
    let call = match args {
        [left, right] => format!("{left} {name} {right}"),
        _ => format!("{name} {}", joined(args, " ")),
    };
    match mismatch {
        Mismatch::NoCandidate => sql_error!(UndefinedFunction, "operator does not exist: {call}")
            .with_hint(no_match_hint("operator")),
        Mismatch::Ambiguous => sql_error!(AmbiguousFunction, "operator is not unique: {call}")
            .with_hint(ambiguity_hint("operator")),
    }
}

fn no_match_hint(noun: &str) -> String {
    format!(
        "No {noun} matches the given name and argument types. \
         You might need to add explicit type casts."
    )
}

fn ambiguity_hint(noun: &str) -> String {
    format!("Could not choose a best candidate {noun}. You might need to add explicit type casts.")
}

/// An overload, with one parameter for each argument of the call.
pub(super) struct Candidate<T> {
    pub overload: T,
    pub params: Vec<Param>,
}

fn candidates(name: &str, args: &[DataType]) -> Vec<Candidate<FunctionRef>> {
    let fitting = overloads(name).iter().filter(|function| function.accepts_count(args.len()));
    let all = fitting.map(|&overload| Candidate { overload, params: params_for(overload, args) });
    all.filter(|candidate| !candidate.params.contains(&Param::Citext)).collect()
}

fn params_for(function: FunctionRef, args: &[DataType]) -> Vec<Param> {
    (0..args.len()).map(|index| with_citext(function.param(index), args)).collect()
}

/// Replaces [`Param::Citext`] by the type itself, if an argument has it.
fn with_citext(param: Param, args: &[DataType]) -> Param {
    let mut types = args.iter().map(|arg| arg.base());
    match param {
        Param::Citext => types.find(|ty| ty.is_citext()).map_or(param, Param::Exact),
        _ => param,
    }
}

/// An operator first tries an untyped literal as the type of its other side.
pub(super) fn choose_operator<T: Copy>(
    candidates: Vec<Candidate<T>>,
    args: &[DataType],
) -> Result<T, Mismatch> {
    if let [DataType::Unknown, known] | [known, DataType::Unknown] = *args
        && let Some(overload) = exact_match(&candidates, &[known, known])
    {
        return Ok(overload);
    }
    choose(candidates, args)
}

fn exact_match<T: Copy>(candidates: &[Candidate<T>], args: &[DataType]) -> Option<T> {
    let exact = args.iter().map(|&arg| Param::Exact(arg));
    let found = candidates.iter().find(|found| found.params.iter().copied().eq(exact.clone()));
    found.map(|found| found.overload)
}

fn choose<T: Copy>(mut candidates: Vec<Candidate<T>>, args: &[DataType]) -> Result<T, Mismatch> {
    if let Some(overload) = exact_match(&candidates, args) {
        return Ok(overload);
    }
    candidates.retain(|candidate| Bindings::of(&candidate.params, args).is_some());
    if candidates.is_empty() {
        return Err(Mismatch::NoCandidate);
    }

    keep_best(&mut candidates, args, |param, arg| param == arg);
    keep_best(&mut candidates, args, |param, arg| {
        param == arg || (param.is_preferred() && param.category() == arg.category())
    });
    keep_likely_for_literals(&mut candidates, args);
    let mut known = args.iter().copied().filter(|&arg| arg != DataType::Unknown);
    if candidates.len() > 1
        && let Some(first) = known.next()
        && known.all(|other| other == first)
    {
        let assumed = vec![first; args.len()];
        candidates.retain(|candidate| Bindings::of(&candidate.params, &assumed).is_some());
    }
    match &candidates[..] {
        [only] => Ok(only.overload),
        _ => Err(Mismatch::Ambiguous),
    }
}

/// Keeps the candidates with the most parameters that suit a typed argument.
fn keep_best<T>(
    candidates: &mut Vec<Candidate<T>>,
    args: &[DataType],
    suits: impl Fn(DataType, DataType) -> bool,
) {
    let score = |candidate: &Candidate<T>| {
        let pairs = candidate.params.iter().zip(args).filter(|(_, arg)| **arg != DataType::Unknown);
        pairs.filter(|(param, arg)| matches!(param, Param::Exact(ty) if suits(*ty, **arg))).count()
    };
    let best = candidates.iter().map(score).max();
    candidates.retain(|candidate| Some(score(candidate)) == best);
}

/// Rule 3. It does nothing unless it settles every literal and leaves a candidate.
fn keep_likely_for_literals<T>(candidates: &mut Vec<Candidate<T>>, args: &[DataType]) {
    // A category, which polymorphic parameters lack, and whether the type is its preferred one.
    let rank = |param: Param| match param {
        Param::Exact(ty) => (Some(ty.category()), ty.is_preferred()),
        _ => (None, false),
    };
    let mut wanted = Vec::new();
    for index in (0..args.len()).filter(|&index| args[index] == DataType::Unknown) {
        let offers: Vec<_> = candidates.iter().map(|offer| rank(offer.params[index])).collect();
        let category = match offers[0].0 {
            _ if offers.iter().any(|offer| offer.0 == Some(Category::String)) => {
                Some(Category::String)
            }
            first if offers.iter().all(|offer| offer.0 == first) => first,
            _ => return,
        };
        wanted.push((index, (category, offers.contains(&(category, true)))));
    }
    let is_likely = |candidate: &Candidate<T>| {
        wanted.iter().all(|&(index, wanted)| rank(candidate.params[index]) == wanted)
    };
    if candidates.iter().any(is_likely) {
        candidates.retain(is_likely);
    }
}

/// What the two families of polymorphic parameters stand for in one call.
struct Bindings {
    element: Option<DataType>,
    compatible: DataType,
}

impl Bindings {
    /// `None` if the arguments do not fit the parameters.
    fn of(params: &[Param], args: &[DataType]) -> Option<Self> {
        let mut elements = Vec::new();
        let mut compatibles = Vec::new();
        for (&param, &arg) in params.iter().zip(args) {
            match param {
                _ if arg == DataType::Unknown => {}
                Param::Any => {}
                Param::Exact(ty) if can_cast(arg, ty, CastContext::Implicit) => {}
                Param::Exact(_) | Param::Citext => return None,
                Param::AnyNonArray if arg.element().is_some() => return None,
                Param::AnyEnum if !arg.base().is_enum() => return None,
                Param::AnyEnum => elements.push(arg.base()),
                Param::AnyElement | Param::AnyNonArray => elements.push(arg),
                Param::AnyArray => elements.push(arg.element()?),
                Param::AnyRange | Param::AnyMultirange => match (param, arg.base()) {
                    (Param::AnyRange, DataType::Range(kind))
                    | (Param::AnyMultirange, DataType::Multirange(kind)) => {
                        elements.push(kind.subtype());
                    }
                    _ => return None,
                },
                Param::AnyCompatible => compatibles.push(arg),
                Param::AnyCompatibleArray => compatibles.push(arg.element()?),
            }
        }
        if elements.is_empty() && params.contains(&Param::AnyEnum) {
            return None;
        }
        let compatible = select_common_type(&compatibles).ok()?;
        // A domain is kept only if every argument has it.
        if elements.windows(2).any(|pair| pair[0] != pair[1]) {
            elements = bases(&elements);
        }
        let fits = elements.windows(2).all(|pair| pair[0] == pair[1])
            && compatibles.iter().all(|&ty| can_cast(ty, compatible, CastContext::Implicit));
        fits.then(|| Self { element: elements.first().copied(), compatible })
    }

    fn type_of(&self, param: Param) -> Result<DataType> {
        let array_of = |element: DataType| {
            element.array().ok_or_else(|| {
                sql_error!(UndefinedObject, "could not find array type for data type {element}")
            })
        };
        match (param, self.element) {
            (Param::Exact(ty), _) => Ok(ty),
            (Param::Any, _) => Ok(DataType::Text),
            (Param::AnyCompatible, _) => Ok(self.compatible),
            (Param::AnyCompatibleArray, _) => array_of(self.compatible),
            (Param::AnyElement | Param::AnyNonArray | Param::AnyEnum, Some(element)) => Ok(element),
            (Param::AnyArray, Some(element)) => array_of(element),
            (Param::AnyRange, Some(element)) if let Some(kind) = RangeKind::over(element) => {
                Ok(DataType::Range(kind))
            }
            (Param::AnyMultirange, Some(element)) if let Some(kind) = RangeKind::over(element) => {
                Ok(DataType::Multirange(kind))
            }
            _ => bail!(
                DatatypeMismatch,
                "could not determine polymorphic type because input has type unknown"
            ),
        }
    }
}

fn instantiate(function: FunctionRef, args: &[DataType]) -> Result<Resolved> {
    let params = params_for(function, args);
    let bindings = Bindings::of(&params, args)
        .ok_or_else(|| Error::internal(format!("{function:?} was chosen but does not fit")))?;
    let arg_types = params.iter().zip(args).map(|(&param, &arg)| match param {
        Param::Any if arg != DataType::Unknown => Ok(arg),
        Param::AnyArray if arg != DataType::Unknown => Ok(arg.base()),
        _ => bindings.type_of(param),
    });
    let columns = match function.body {
        Body::Set(_, columns) => columns,
        _ => &[with_citext(function.returns, args)],
    };
    Ok(Resolved {
        function,
        arg_types: arg_types.collect::<Result<_>>()?,
        returns: bindings.type_of(with_citext(function.returns, args))?,
        column_types: columns
            .iter()
            .map(|&param| bindings.type_of(param))
            .collect::<Result<_>>()?,
    })
}

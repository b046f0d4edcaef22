//! Matches the arguments of a call with the parameters of a function, by place and by name.

use std::sync::Arc;

use sqlparser::ast::{self, FunctionArg, FunctionArgExpr};

use crate::catalog::{Catalog, SchemaId, SqlFunction};
use crate::expr::{Param, ParameterMode, UserOverload};
use crate::parser::{identifier, variadic_argument};

/// One argument as it is written.
pub struct Argument<'s> {
    pub name: Option<String>,
    pub says_variadic: bool,
    pub value: &'s FunctionArgExpr,
}

/// A function that the name may mean.
pub struct Visible {
    pub function: Arc<SqlFunction>,
    /// Its schema's place in the search path.
    pub rank: usize,
    pub hides_built_in: bool,
    pub search_path: Vec<SchemaId>,
}

/// A function that has a parameter for each argument, and a default for each other parameter.
pub struct Candidate {
    pub visible: Visible,
    /// The input parameter that each argument is for.
    pub slots: Vec<usize>,
    /// The variadic parameter, if it collects arguments into an array.
    pub collecting: Option<usize>,
}

/// Returns `None` if the list is malformed. Binding it as that of a built-in function says how.
pub fn written_arguments(args: &[FunctionArg]) -> Option<Vec<Argument<'_>>> {
    let mut written: Vec<Argument> = Vec::new();
    for arg in args {
        let (name, says_variadic, value) = match arg {
            FunctionArg::Unnamed(value) => (None, variadic_argument(value).is_some(), value),
            FunctionArg::Named { name, arg, .. }
            | FunctionArg::ExprNamed { name: ast::Expr::Identifier(name), arg, .. } => {
                (Some(identifier(name)), false, arg)
            }
            FunctionArg::ExprNamed { name: ast::Expr::Prefixed { value, .. }, arg, .. } => {
                let ast::Expr::Identifier(name) = &**value else { return None };
                (Some(identifier(name)), true, arg)
            }
            FunctionArg::ExprNamed { .. } => return None,
        };
        if written.last().is_some_and(|it| it.says_variadic || it.name.is_some() && name.is_none())
        {
            return None;
        }
        written.push(Argument { name, says_variadic, value });
    }
    Some(written)
}

impl Candidate {
    pub fn fitting(visible: Visible, written: &[Argument]) -> Option<Self> {
        let inputs: Vec<_> = visible.function.inputs().collect();
        let variadic = inputs.iter().position(|it| it.mode == ParameterMode::Variadic);
        let collecting = variadic.filter(|slot| {
            written.len() > *slot && written.iter().all(|it| it.name.is_none() && !it.says_variadic)
        });
        let mut slots = Vec::new();
        for (place, arg) in written.iter().enumerate() {
            let slot = match &arg.name {
                Some(_) => inputs.iter().position(|it| it.name == arg.name)?,
                None => place.min(collecting.unwrap_or(place)),
            };
            let is_free = slot < inputs.len() && !slots.contains(&slot);
            let is_spelled_out = variadic != Some(slot) || arg.says_variadic;
            if collecting != Some(slot) && !(is_free && is_spelled_out) {
                return None;
            }
            slots.push(slot);
        }
        let mut all = inputs.iter().enumerate();
        let is_complete = all.all(|(slot, it)| it.default.is_some() || slots.contains(&slot));
        is_complete.then_some(Self { visible, slots, collecting })
    }

    /// The type that each argument must have.
    pub fn params(&self, catalog: &Catalog) -> Vec<Param> {
        let inputs = self.visible.function.input_types();
        let param = |slot: &usize| match inputs[*slot].param(catalog) {
            param if self.collecting != Some(*slot) => param,
            Param::Exact(array) => Param::Exact(array.element().unwrap_or(array)),
            Param::AnyCompatibleArray => Param::AnyCompatible,
            _ => Param::AnyElement,
        };
        self.slots.iter().map(param).collect()
    }

    /// Of two candidates that take the same types, the one with the lower value wins.
    fn precedence(&self) -> (usize, bool) {
        (self.visible.rank, self.collecting.is_some())
    }
}

/// Keeps one candidate for each list of types.
pub fn without_hidden(
    catalog: &Catalog,
    mut candidates: Vec<Candidate>,
) -> (Vec<Candidate>, Vec<UserOverload>) {
    candidates.sort_by_key(Candidate::precedence);
    let (mut kept, mut overloads) = (Vec::<Candidate>::new(), Vec::<UserOverload>::new());
    for candidate in candidates {
        let params = candidate.params(catalog);
        if let Some(index) = overloads.iter().position(|known| known.params == params) {
            overloads[index].is_ambiguous |= kept[index].precedence() == candidate.precedence();
        } else {
            let hides_built_in = candidate.visible.hides_built_in;
            overloads.push(UserOverload { params, hides_built_in, is_ambiguous: false });
            kept.push(candidate);
        }
    }
    (kept, overloads)
}

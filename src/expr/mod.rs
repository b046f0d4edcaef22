//! Typed expressions, and the functions, operators and casts that they call.
//!
//! The binder [resolves](resolve_function) each call to one entry of the registry and casts the
//! arguments to that entry's types. From then on nothing is looked up: [`Expr::eval`] walks the
//! tree over a row, in a one-shot query and in a view alike. Whatever an expression needs from
//! outside, it asks of an [`Env`].

mod aggregate;
mod call;
mod cast;
mod catalog_function;
mod coercion;
mod column_term;
mod declaration;
mod display;
mod domain;
mod env;
mod eval;
mod extension;
mod function;
mod functions;
mod lacking;
mod prelude;
mod quantified;
mod regex;
mod registry;
mod resolve;
mod room;
mod set_call;
mod spool;
#[cfg(test)]
mod tests;
mod tree;
mod walk;
mod window;

pub use aggregate::{AggregateCall, Aggregator, Dependence, Retractable, Upkeep};
pub use cast::{cast, parse_value};
pub use catalog_function::{CatalogFunction, PrivilegeTarget};
pub use coercion::{CastContext, can_cast, common_type, comparison_types};
pub use column_term::{ColumnTerm, retain};
pub use declaration::{FunctionOptions, ParallelSafety, ParameterMode};
pub use domain::DomainRules;
pub use env::{
    AdvisoryKey, AdvisoryLock, Env, FoldingEnv, LockScope, SessionEnv, ZoneEnv, unstyled,
};
pub use extension::Extension;
pub use function::{
    Body, Function, FunctionKind, Param, Rollup, TimeUse, TypmodSource, Volatility,
};
pub use functions::pretty_size;
pub use registry::{FunctionRef, all_functions, function_exists, named_params};
pub use resolve::{
    Resolved, UserOverload, choose_overload, polymorphic_types, resolve_function,
    resolve_in_extension, resolve_operator,
};
pub use room::check_size;
pub use set_call::{SetCall, expand};
#[cfg(test)]
pub use spool::tests::spool;
pub use spool::{Disk, Spool};
pub use tree::{CompareOp, Expr, ExprKind, SortKey};
pub use window::{
    Carry, Course, Frame, FrameBound, FrameExclusion, FrameUnits, Stride, WindowBody, WindowCall,
    range_offset_type,
};

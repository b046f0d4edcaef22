//! Users' SQL functions. A call is replaced by the function's body, so no executor knows of them.
//!
//! ```text
//! call --resolve--> Invocation --body--> a plan that reads the parameters --inline--> expression
//!                                                                                \--> rows of FROM
//! ```
//!
//! While a body is bound, each parameter is a variable of the kind [`Source::Argument`], which the
//! body's plan reads as an outer value. A body that is one expression takes the call's place with
//! the arguments substituted, and any other becomes a subquery.
//!
//! [`Source::Argument`]: super::variables::Source::Argument

mod body;
mod calls;
mod candidate;
mod define;
mod inline;
mod resolve;
mod result;
mod scope;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use smallvec::SmallVec;

pub use calls::{Calls, calls_in};
pub use resolve::Resolution;
pub use result::Shape;
pub use scope::BodyScope;

use super::variables::{Field, Var};
use crate::catalog::{FunctionId, Privileges, RoleId, SchemaId, SqlFunction};
use crate::error::{Error, SqlState};
use crate::expr::Expr;
use crate::plan::RelationId;

/// A call whose function has been chosen.
pub struct Invocation {
    pub function: Arc<SqlFunction>,
    /// One for each input parameter, and of its type.
    args: Vec<Expr>,
    /// The variable that stands for each argument in the body.
    params: Vec<Var>,
    pub shape: Shape,
    /// The columns of the result.
    pub fields: Vec<Field>,
    /// The search path of the text that holds the call.
    search_path: Vec<SchemaId>,
}

/// The privileges that one call needs. A role of `None` is the current one.
#[derive(Clone, PartialEq)]
pub struct CallNeeds {
    pub function: FunctionId,
    /// This role needs EXECUTE.
    pub caller: Option<RoleId>,
    /// The name was looked up just now, which takes USAGE on the schema.
    pub is_looked_up: bool,
    /// This role needs the privileges on the relations that the body names.
    pub reader: Option<RoleId>,
    pub relations: SmallVec<[(RelationId, Privileges); 4]>,
}

/// Why a text is bound, which decides what a body that fails to bind means.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Purpose {
    /// A statement is about to run.
    #[default]
    Run,
    /// A definition is about to pin the bodies that it calls.
    Pin,
    /// A default or a function is being defined. What its functions name may be created later, as
    /// it is in a dump.
    Define,
    /// Only the columns of a view are wanted, and they follow from the functions' declarations.
    Describe,
}

impl Purpose {
    fn forgives(self, error: &Error) -> bool {
        match self {
            Self::Run | Self::Pin => false,
            _ if error.state == SqlState::StatementTooComplex => false,
            Self::Define => error.state != SqlState::FeatureNotSupported,
            Self::Describe => true,
        }
    }
}

/// An earlier call whose value holds a subquery.
struct KnownCall {
    function: FunctionId,
    args: Vec<Expr>,
    search_path: Vec<SchemaId>,
    /// The functions around the call, which may set the search path and the role.
    callers: Vec<FunctionId>,
    value: Expr,
}

/// What one statement's calls have added up to.
#[derive(Default)]
pub struct Inlining {
    pub purpose: Purpose,
    pub needs: Vec<CallNeeds>,
    /// The functions whose bodies are being bound, innermost last.
    stack: Vec<FunctionId>,
    /// The owner of the innermost of them that is SECURITY DEFINER.
    definer: Option<RoleId>,
    calls: usize,
    /// A column's default is being bound as part of a statement, which can run its subqueries.
    is_in_written_default: bool,
    known: Vec<KnownCall>,
    /// How often the subquery of each call reads each argument. A view may make as many copies.
    reads: HashMap<usize, Vec<usize>>,
    /// The subqueries within bodies that are volatile.
    volatile: BTreeSet<usize>,
}

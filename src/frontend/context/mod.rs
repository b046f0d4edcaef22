//! The parts of a session that a running query holds on to.
//!
//! A query's rows are computed lazily, and a cursor keeps them between statements, so a query
//! cannot borrow its session. It shares three values instead, each of which points to the next:
//! a [`StatementEnv`], its [`TransactionContext`] and the [`SharedSession`].

mod allowance;
mod env;
mod listing;
mod sequences;
mod session;
mod transaction;

pub use allowance::Charge;
pub use env::StatementEnv;
pub use listing::Listed;
pub use session::SharedSession;
pub use transaction::TransactionContext;

//! The commit loop, the only writer of the store.

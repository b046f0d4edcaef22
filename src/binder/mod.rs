//! From syntax to a typed plan.

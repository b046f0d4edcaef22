//! Expressions, functions, aggregates and casts.

//! Relational plans, their rewrites and their fragments.

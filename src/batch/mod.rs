//! One-shot execution of a plan.

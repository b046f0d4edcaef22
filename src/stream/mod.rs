//! Incremental execution of views.

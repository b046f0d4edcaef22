//! The coprocessor that owns the catalog and the jobs.

//! Sessions, their settings and their statements.

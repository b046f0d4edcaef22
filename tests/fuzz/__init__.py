"""Random queries and views, compared with PostgreSQL. See docs/internals/fuzzing.md."""

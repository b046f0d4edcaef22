"""Random queries and views, compared with PostgreSQL. See docs/fuzzing.md."""

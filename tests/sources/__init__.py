"""Tests in which Freshet follows a real PostgreSQL. docs/internals/testing.md describes them."""

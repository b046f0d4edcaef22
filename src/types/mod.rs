//! Values, rows and their encodings.

//! Transactions: locks, constraints, sequences and row ids.

//! Immutable descriptions of relations, jobs and vnode mappings.

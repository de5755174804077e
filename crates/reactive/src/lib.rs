//! Incremental computation.

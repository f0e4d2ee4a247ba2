//! A plain f64 backend, the oracle that the others are checked against.

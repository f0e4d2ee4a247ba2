//! A small ML library with a rocm feature of its own.

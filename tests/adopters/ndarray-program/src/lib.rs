//! An ndarray program that adopts the library.

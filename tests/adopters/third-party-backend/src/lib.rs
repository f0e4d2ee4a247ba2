//! A backend written outside the library.

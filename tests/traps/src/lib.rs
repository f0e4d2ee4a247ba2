//! Faults reported against other libraries, as tests on every backend.

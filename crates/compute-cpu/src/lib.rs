//! A CPU backend with run-time SIMD and threads.

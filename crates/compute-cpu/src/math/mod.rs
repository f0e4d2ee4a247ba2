//! Elementary functions on vectors of f32. `tools/fit.py` prints their constants, and
//! `tests/cpu/sweep.rs` checks their error on every f32.

mod exp;
mod gelu;
mod log;
mod polynomial;

pub(crate) use exp::{exp, exp_of_nonpositive, silu, tanh};
pub(crate) use gelu::{gelu_erf, gelu_tanh};
pub(crate) use log::log;

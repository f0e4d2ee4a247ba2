//! Elementary functions on vectors of f32. `tools/fit.py` prints their constants, and
//! `tests/cpu/sweep.rs` checks their error on every f32.

pub(crate) mod double;
mod exp;
mod gelu;
mod log;
mod polynomial;
mod pow;
mod sine;

pub(crate) use exp::{elu, exp, exp_of_nonpositive, sigmoid, silu, tanh};
pub(crate) use gelu::{erf, gelu_erf, gelu_tanh};
pub(crate) use log::log;
pub(crate) use pow::powers;
pub(crate) use sine::{LARGEST_ANGLE, cos, sin};

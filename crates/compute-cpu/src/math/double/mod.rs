//! Elementary functions of f64. Each is written for one element, with no branch or call, and the
//! compiler vectorises its loop. `V` says only whether the CPU has a fused multiply-add.

mod exp;
mod gelu;
mod log;
mod sine;

pub(crate) use exp::{elu, exp, sigmoid, silu, tanh};
pub(crate) use gelu::{erf, gelu_erf, gelu_tanh};
pub(crate) use log::{log, powers};
pub(crate) use sine::{cos, sin};

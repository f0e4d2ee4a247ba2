//! The structs of `brick.hip` and `brick_walk.hip`.

use bytemuck::{Pod, Zeroable};
use compute_core::MAX_RANK;

use crate::plan::divisor::Divisor;

/// The most inputs that a kernel has images of.
pub(super) const IMAGES: usize = 3;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(in crate::plan) struct Grid {
    pub(in crate::plan) bricks: u32,
    pub(super) axes: u32,
    pub(super) count: [Divisor; MAX_RANK],
    pub(super) jump: [[i64; MAX_RANK]; IMAGES + 1],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(in crate::plan) struct Length {
    pub(super) whole: u32,
    pub(super) last: u32,
    pub(super) bit: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Side {
    pub(super) extent: Divisor,
    pub(super) length: Length,
    pub(super) stride: i64,
    pub(super) pitch: [u32; IMAGES + 1],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(in crate::plan) struct Sides {
    pub(in crate::plan) steps: u32,
    pub(super) count: u32,
    pub(super) side: [Side; MAX_RANK],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Runs {
    pub(super) address: u64,
    pub(super) vectors: u32,
    pub(super) inverse: u32,
    pub(super) bytes: Length,
    pub(super) list: u32,
    pub(super) items: u32,
    pub(super) overlap: u32,
    pub(super) sides: Sides,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(in crate::plan) struct Image {
    pub(super) runs: Runs,
    pub(in crate::plan) start: u32,
    pub(super) shuffle: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Target {
    pub(super) runs: Runs,
    pub(super) within: Sides,
    pub(super) period: Divisor,
    pub(super) period_pitch: [u32; IMAGES],
    pub(super) plain_below: [u32; IMAGES],
    pub(super) repeats: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(in crate::plan) struct Walk {
    pub(in crate::plan) grid: Grid,
    pub(super) target: Target,
    pub(super) image: [Image; IMAGES],
}

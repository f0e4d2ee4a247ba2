//! The family of `planes.hip`, whose kernels are the direct convolution, pooling and upsampling.

use bytemuck::{Pod, Zeroable};
use compute_core::{DType, Layout, op};

use super::elementwise::THREADS;
use super::module::{Family, parameters};
use super::planner::View;
use super::{Module, Planner};
use crate::abilities::Abilities;

parameters! {
    struct Parameters { dtype: DType }
}

static FAMILY: Family<Parameters> = Family::new(
    "planes",
    &[
        include_str!("../../kernels/activation.hip"),
        include_str!("../../kernels/planes.hip"),
        include_str!("../../kernels/conv_direct.hip"),
        include_str!("../../kernels/pool.hip"),
        include_str!("../../kernels/upsample.hip"),
    ],
);

/// Those of one thread.
const PIXELS: usize = 4;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Planes {
    address: u64,
    strides: [i64; 5],
}

/// A pass of a convolution has all five axes. Another op's channels are groups of one plane.
fn five_axes(layout: &Layout) -> [(usize, isize); 5] {
    let axis = |layout: &Layout, axis: usize| (layout.shape()[axis], layout.strides()[axis]);
    if layout.rank() == 5 {
        return std::array::from_fn(|own| axis(layout, own));
    }
    let planar = op::planar(layout);
    let [images, channels, rows, columns] = std::array::from_fn(|own| axis(&planar, own));
    [images, channels, (1, 0), rows, columns]
}

impl Planes {
    pub(super) fn of(view: View) -> Self {
        Self {
            address: view.address(),
            strides: five_axes(view.layout).map(|(_, stride)| stride as i64),
        }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Sweep {
    len: u64,
    taps: u64,
    origin: i64,
    stride: i64,
    dilation: i64,
}

impl From<op::Sweep> for Sweep {
    fn from(sweep: op::Sweep) -> Self {
        Self {
            len: sweep.len as u64,
            taps: sweep.taps as u64,
            origin: sweep.origin,
            stride: sweep.stride,
            dilation: sweep.dilation,
        }
    }
}

/// `Results`, and then the rest of a kernel's argument.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Arguments<T> {
    y: Planes,
    sizes: [u64; 4],
    spacing: u64,
    items: u64,
    rest: T,
}

/// Launches `entry` of the module for a float `dtype`, to write `y`.
pub(super) fn launch(
    planner: &mut Planner<'_>,
    (dtype, entry): (DType, &'static str),
    y: View,
    rest: impl Pod,
) {
    let [images, groups, planes, rows, columns] = five_axes(y.layout).map(|(size, _)| size);
    let spacing = (rows * columns).div_ceil(PIXELS);
    let items = images * groups * planes * spacing;
    let arguments = Arguments {
        y: Planes::of(y),
        sizes: [groups, planes, rows, columns].map(|size| size as u64),
        spacing: spacing as u64,
        items: items as u64,
        rest,
    };
    planner.launch(
        module(dtype),
        entry,
        items.div_ceil(THREADS as usize),
        THREADS,
        &arguments,
    );
    planner.start_early();
}

fn module(dtype: DType) -> Module {
    FAMILY.module(Parameters { dtype })
}

pub(super) fn sample_modules(_: &Abilities) -> [Module; 3] {
    [DType::BF16, DType::F32, DType::F64].map(module)
}

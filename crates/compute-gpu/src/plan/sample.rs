use bytemuck::{Pod, Zeroable};
use compute_core::op::Sample;
use compute_core::{DType, Layout, Result};

use super::module::{Family, parameters, scalar};
use super::{Module, Planner};
use crate::abilities::Abilities;

parameters! {
    struct Parameters { dtype: DType }
}

static FAMILY: Family<Parameters> =
    Family::new("sample", &[include_str!("../../kernels/sample.hip")]);

/// Fewer threads would cut a search into too few parts.
const LEAST_THREADS: usize = 128;
const MOST_THREADS: usize = 1024;
const COLUMNS_PER_THREAD: usize = 8;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    x: u64,
    draws: u64,
    labels: u64,
    y: u64,
    rows: u64,
    x_stride: i64,
    x_step: i64,
    draw_stride: i64,
    label_stride: i64,
    label_step: i64,
    y_stride: i64,
    inverse_temperature: [u8; 8],
    top_p: [u8; 8],
    width: u32,
    index_size: u32,
}

/// The distance between the rows of `x`, `draws`, `labels` and `y`, if they are evenly spaced.
fn row_strides(op: &Sample) -> Option<[i64; 4]> {
    let [x, labels] =
        [op.x(), op.labels().unwrap_or(op.x())].map(|it| it.layout().split_last_axis().0);
    let mut starts = [x, *op.draws().layout(), labels, *op.y().layout()];
    Layout::coalesce(&mut starts);
    let stride = |starts: Layout| starts.strides().first().map_or(0, |&stride| stride as i64);
    (starts[0].rank() <= 1).then(|| starts.map(stride))
}

pub(super) fn supports(op: &Sample) -> bool {
    DType::FLOATS.contains(&op.x().dtype()) && row_strides(op).is_some()
}

pub(super) fn plan(planner: &mut Planner<'_>, op: &Sample) -> Result<()> {
    let (x, y) = (planner.input(op.x()), planner.output(op.y()));
    let labels = op.labels().map(|labels| planner.input(labels));
    let [x_stride, draw_stride, label_stride, y_stride] =
        row_strides(op).ok_or_else(|| planner.unsupported(op))?;
    let (_, width, step) = x.layout.split_last_axis();
    let arguments = Arguments {
        x: x.address(),
        draws: planner.input(op.draws()).address(),
        labels: labels.map_or(0, |labels| labels.address()),
        y: y.address(),
        rows: y.layout.len() as u64,
        x_stride,
        x_step: step as i64,
        draw_stride,
        label_stride,
        label_step: labels.map_or(0, |labels| labels.layout.split_last_axis().2 as i64),
        y_stride,
        inverse_temperature: scalar(op.temperature().recip(), x.dtype),
        top_p: scalar(op.top_p(), x.dtype),
        width: width as u32,
        index_size: y.dtype.size() as u32,
    };
    let threads = (width / COLUMNS_PER_THREAD).next_power_of_two();
    let threads = threads.clamp(LEAST_THREADS, MOST_THREADS) as u32;
    planner.launch(
        module(x.dtype),
        "sample_rows",
        y.layout.len(),
        threads,
        &arguments,
    );
    planner.start_early();
    Ok(())
}

fn module(dtype: DType) -> Module {
    FAMILY.module(Parameters { dtype })
}

pub(super) fn sample_modules(_: &Abilities) -> impl Iterator<Item = Module> + use<> {
    DType::FLOATS.iter().copied().map(module)
}

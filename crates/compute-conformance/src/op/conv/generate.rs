//! Convolutions on both sides of the choices that kernels make.

use compute_core::op::Window;
use compute_core::{Layout, Result};

use super::{CONV, output_shape, write};
use crate::generate::{Size, Source, Values};
use crate::op::matmul::ACTIVATIONS;
use crate::options::Options;
use crate::oracle::wide;

/// The multiplications of a case, roughly.
const MOST_WORK: usize = 400_000;

const ORDINARY: &[Values] = &[Values::Bell(1.0), Values::Between(0.0, 1.0)];
const EXACT: &[Values] = &[Values::Integers(3)];
const WILD: &[Values] = &[Values::Exponents(-6.0, 6.0), Values::NonFinite];

/// Groups, then the channels of `x` and of `y` in each.
fn channels(source: &mut Source<'_>) -> [usize; 3] {
    match source.size {
        Size::Tall => return [1, source.pick(&[1, 4]), source.pick(&[1, 4])],
        Size::Deep => return [1, source.depth().min(16384) / 2, source.pick(&[1, 4])],
        _ => {}
    }
    match source.draw(0..8) {
        0 | 1 => [source.draw(1..20usize), 1, source.pick(&[1, 1, 2, 17])],
        2 | 3 => [
            source.draw(2..4usize),
            source.pick(&[2, 3, 8, 9]),
            source.pick(&[2, 3, 8, 33]),
        ],
        _ => [
            1,
            source.pick(&[1, 3, 8, 8, 13, 16, 40]),
            source.pick(&[1, 7, 16, 33, 64, 130]),
        ],
    }
}

fn window(source: &mut Source<'_>) -> Window {
    let size = source.pick(&[1, 2, 3, 3, 3, 4, 7]);
    Window {
        size,
        stride: source.pick(&[1, 1, 1, 2, 2, 3, 5]),
        padding: source.pick(&[0, 0, size / 2, size / 2, size]),
        dilation: source.pick(&[1, 1, 1, 1, 2, 3]),
    }
}

pub(super) fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
    let [groups, inputs, outputs] = channels(source);
    let mut shape = source.planes_shape();
    let mut windows: Vec<_> = shape[2..].iter().map(|_| window(source)).collect();
    if source.size == Size::Deep {
        (shape, windows) = (
            vec![1, 0, 5],
            vec![Window {
                padding: 1,
                ..Window::new(3)
            }],
        );
    } else if source.size == Size::Tall {
        windows = vec![Window::new(1)];
    } else if source.one_in(6) {
        // A plain product, if the plane is large enough.
        (shape, windows) = (
            vec![shape[0], 0, source.pick(&[3, 16, 17]), 32],
            vec![Window::new(1); 2],
        );
    } else {
        let per_pixel = windows
            .iter()
            .fold(groups * inputs * outputs, |work, it| work * it.size);
        while shape[2..].iter().product::<usize>() * per_pixel > MOST_WORK.max(16 * per_pixel) {
            let longest = shape[2..]
                .iter_mut()
                .max()
                .expect("there is a spatial axis");
            *longest = longest.div_ceil(2);
        }
    }
    shape[1] = groups * inputs;
    for (len, window) in shape[2..].iter_mut().zip(&windows) {
        let (span, padding) = ((window.size - 1) * window.dilation + 1, 2 * window.padding);
        *len = (*len).max(match name {
            CONV => span.saturating_sub(padding),
            _ => (padding + 1).saturating_sub(span).div_ceil(window.stride) + 1,
        });
    }
    let output_padding = windows
        .iter()
        .map(|it| source.draw(0..it.stride.max(it.dilation)))
        .collect();
    let mut options = write(name, &windows, output_padding, groups);
    let pair = if name == CONV {
        [groups * outputs, inputs]
    } else {
        [groups * inputs, outputs]
    };
    let filters: Vec<usize> = pair
        .into_iter()
        .chain(windows.iter().map(|it| it.size))
        .collect();

    let kinds = match source.size {
        Size::Deep => ORDINARY,
        _ => source.pick(&[ORDINARY, ORDINARY, EXACT, EXACT, WILD]),
    };
    operand(source, "x", &shape, kinds)?;
    let finite = if source.one_in(8) { kinds } else { &kinds[..1] };
    operand(source, "weight", &filters, finite)?;
    if source.one_in(2) {
        let dtype = source.parameter_dtype();
        source.input("bias", dtype, &[groups * outputs], finite)?;
    }
    if source.one_in(3) {
        let activation = source.pick(&ACTIVATIONS[1..]).0;
        options = options.with("activation", activation);
    }
    let shape = output_shape(&options, &wide(&shape)?, &wide(&filters)?)?;
    source.output("y", source.dtype, &shape, None)?;
    Ok(options)
}

/// Now and then its channels lie side by side, which kernels can use as it is.
fn operand(
    source: &mut Source<'_>,
    name: &'static str,
    shape: &[usize],
    kinds: &[Values],
) -> Result<()> {
    if !source.one_in(5) {
        return source.input(name, source.dtype, shape, kinds);
    }
    let last = shape.len() - 1;
    let stored = Layout::contiguous(&[&shape[..1], &shape[2..], &shape[1..2]].concat())?;
    let order: Vec<usize> = [0, last].into_iter().chain(1..last).collect();
    source.input_in(name, stored.permute(&order)?, kinds)
}

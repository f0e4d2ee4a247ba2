pub(super) use compute_core::op::Pool;
use compute_core::op::{Pooling, Window};
use compute_core::{DType, Op, Result, TensorSpec};

use super::window;
use crate::contract::{Allowed, Arithmetic, magnitude};
use crate::family::{Bounds, Family, Form, Member, Specs, of_variant};
use crate::generate::{Source, Values};
use crate::options::Options;
use crate::oracle::{evaluate, wide};
use crate::problem::Problem;
use crate::suspect::Suspect;

const MAX: &str = "max_pool";

pub(super) const VALUES: &[Values] = &[
    Values::Bell(1.0),
    // Padding that counts as zero would win here.
    Values::Between(-9.0, -1.0),
    Values::Integers(100),
    Values::Exponents(-14.0, 14.0),
    Values::NonFinite,
    Values::OneOf(&[f64::NEG_INFINITY]),
];

fn read(options: &Options) -> Result<(Pooling, Vec<Window>, bool)> {
    let pooling = match options.get_or("count_padding", true)? {
        _ if options.name == MAX => Pooling::Max,
        true => Pooling::Average,
        false => Pooling::AverageWithoutPadding,
    };
    let sizes: Vec<usize> = options.get("kernel")?;
    Ok((
        pooling,
        window::read(options, &sizes, sizes.clone())?,
        options.get_or("ceil", false)?,
    ))
}

fn write(pooling: Pooling, windows: &[Window], ceil: bool) -> Options {
    let options = Options::new(pooling.name()).with("kernel", window::each(windows, |it| it.size));
    let options = window::write(options, windows).with("ceil", ceil);
    options.with_if(
        pooling != Pooling::Max,
        "count_padding",
        pooling == Pooling::Average,
    )
}

impl Family for Pool {
    fn members() -> Vec<Member> {
        [Pooling::Max, Pooling::Average]
            .map(|pooling| Member::new(pooling.name(), DType::FLOATS, 2))
            .into()
    }

    fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
        let pooling = match name {
            MAX => Pooling::Max,
            _ => source.pick(&[Pooling::Average, Pooling::AverageWithoutPadding]),
        };
        let (shape, ceil, is_global) = (source.planes_shape(), source.one_in(2), source.one_in(10));
        let window = |&len: &usize| {
            if is_global {
                return Window::new(len);
            }
            let size = source.pick(&[1, 2, 2, 3, 3, 5, 7, 300]).min(len + 1);
            let padding = source.draw(usize::from(size > len)..=size / 2);
            Window {
                stride: source.pick(&[1, 2, 3, size]),
                padding,
                ..Window::new(size)
            }
        };
        let windows: Vec<_> = shape[2..].iter().map(window).collect();
        source.input("x", source.dtype, &shape, VALUES)?;
        let shape = Self::output_shape(pooling, &windows, ceil, &wide(&shape)?)?;
        source.output("y", source.dtype, &shape, None)?;
        Ok(write(pooling, &windows, ceil))
    }

    fn form(options: &Options) -> Result<Form> {
        let all = &["kernel", "stride", "padding", "ceil", "count_padding"];
        Ok(Form {
            options: if options.name == MAX { &all[..4] } else { all },
            ..Form::plain(&["x"], &["y"])
        })
    }

    fn results(options: &Options, tensors: &Specs<'_>) -> Result<Vec<TensorSpec>> {
        let ((pooling, windows, ceil), x) = (read(options)?, tensors.get("x")?);
        let shape = Self::output_shape(pooling, &windows, ceil, &x)?;
        Ok(vec![TensorSpec::contiguous(x.dtype(), &shape)?])
    }

    fn build(options: &Options, on: &Specs<'_>) -> Result<Op> {
        let (pooling, windows, ceil) = read(options)?;
        Ok(Self::new(pooling, &windows, ceil, on.get("x")?, on.get("y")?)?.into())
    }

    of_variant!(Pool);

    fn options(&self) -> Option<Options> {
        Some(write(self.pooling(), self.windows(), self.ceil()))
    }

    fn bounds(&self, problem: &Problem) -> Result<Bounds> {
        let (x, arithmetic) = (
            problem.input(self.x()).values(),
            Arithmetic(self.x().dtype()),
        );
        let specs = (wide(self.x().shape())?, wide(self.y().shape())?);
        let exact = Self::new(
            self.pooling(),
            self.windows(),
            self.ceil(),
            specs.0,
            specs.1,
        )?;
        let y = evaluate(exact.clone(), &[&x])?.into_iter();
        if self.pooling() == Pooling::Max {
            return Ok(vec![y.map(|y| arithmetic.rounded(y)).collect()]);
        }
        let sizes = evaluate(exact, &[&x.into_iter().map(magnitude).collect::<Vec<_>>()])?;
        let allowed = |(y, size): (f64, f64)| match size * taps(self) as f64 {
            total if arithmetic.overflows(total) => Allowed::Anything,
            total => arithmetic.within(y, arithmetic.roundoff() * (total + 3.0 * y.abs())),
        };
        Ok(vec![y.zip(sizes).map(allowed).collect()])
    }

    fn suspects(&self, _: &Problem) -> Result<Vec<Suspect>> {
        let mut suspects = Suspect::reduced_precision(self.y().dtype());
        if self.pooling() != Pooling::Max {
            let other = self.pooling() != Pooling::Average;
            suspects.push(Suspect::option(
                "the other rule for counting the padding",
                "count_padding",
                other,
            ));
        }
        Ok(suspects)
    }

    fn products(&self) -> u64 {
        taps(self).saturating_mul(self.y().layout().len() as u64)
    }
}

fn taps(op: &Pool) -> u64 {
    op.windows()
        .iter()
        .map(|window| window.size as u64)
        .product()
}

use compute_core::op::BlockFormat;
pub(super) use compute_core::op::Dequantize;
use compute_core::{DType, Op, Result, TensorSpec};

use crate::contract::{Allowed, Arithmetic};
use crate::family::{Bounds, Family, Form, Member, Specs, of_variant};
use crate::generate::{Size, Source, Values};
use crate::options::{Options, wrong};
use crate::problem::Problem;
use crate::tensor::Tensor;

pub(super) const DTYPES: &[DType] = &[DType::F16, DType::BF16, DType::F32];
/// Scales as models have them.
pub(super) const SANE: Values = Values::Exponents(-13.0, -7.0);
/// Every finite size of f16, the subnormal ones included.
pub(super) const EXTREME: Values = Values::Exponents(-24.0, 16.0);

/// The option `type`.
pub(super) fn format(options: &Options) -> Result<BlockFormat> {
    let name: String = options.get("type")?;
    BlockFormat::from_name(&name).ok_or_else(|| {
        let names: Vec<_> = BlockFormat::ALL.iter().map(|it| it.name()).collect();
        let names = names.join(", ");
        wrong(format!(
            "option `type`: unknown name `{name}`; the types are {names}"
        ))
    })
}

/// The option `dtype`, which is the result's.
pub(super) fn result_dtype(options: &Options, default: DType) -> Result<DType> {
    match options.has("dtype") {
        true => options.dtype("dtype"),
        false => Ok(default),
    }
}

/// Adds the input `w`: `[n, k]` weights whose scales are each row's pick of `scales`.
pub(super) fn add_blocks(
    source: &mut Source<'_>,
    format: BlockFormat,
    [n, k]: [usize; 2],
    scales: &[Values],
) -> Result<()> {
    // The largest codes and factors of either sign, which overflow a narrow integer sum.
    let ends: &[f64] = source.pick(&[&[255.0][..], &[128.0], &[0.0, 127.0, 128.0, 255.0]]);
    let codes = match source.one_in(6) {
        true => Values::OneOf(ends),
        false => Values::Bits,
    };
    let (shape, offsets) = ([n, format.row_bytes(k)?], format.scale_offsets());
    let Tensor { spec, bytes } = source.tensor(DType::U8, &shape, &[codes])?;
    let halves = [n, k / format.block_len() * offsets.len()];
    let halves = source.tensor(DType::F16, &halves, scales)?;
    let (mut bytes, mut halves) = (bytes.to_vec(), halves.elements());
    for block in bytes.chunks_mut(format.block_bytes()) {
        for (&offset, half) in offsets.iter().zip(&mut halves) {
            block[offset..][..2].copy_from_slice(half);
        }
    }
    source.broadcast_input("w", &Tensor::new(spec, bytes), &shape)
}

impl Family for Dequantize {
    fn members() -> Vec<Member> {
        vec![Member::new("dequantize", DTYPES, 1)]
    }

    fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
        let format = source.pick(BlockFormat::ALL);
        let is_empty = source.one_in(30);
        let [n, k] = match source.size {
            Size::Small if is_empty => source.pick(&[[0, 256], [2, 0]]),
            Size::Small => source.draw([1..8usize, 1..600]),
            Size::Long => source.draw([60..70usize, 500..1100]),
            _ => source.draw([1..3usize, 8192..20000]),
        };
        let shape = [n, k.next_multiple_of(format.block_len())];
        let scales = [SANE, EXTREME, EXTREME, Values::SPECIAL, Values::Bits];
        add_blocks(source, format, shape, &scales)?;
        source.output("y", source.dtype, &shape, None)?;
        Ok(Options::new(name).with("type", format.name()))
    }

    fn form(_: &Options) -> Result<Form> {
        Ok(Form {
            options: &["type", "dtype"],
            ..Form::plain(&["w"], &["y"])
        })
    }

    fn results(options: &Options, tensors: &Specs<'_>) -> Result<Vec<TensorSpec>> {
        let shape = format(options)?.shape_of("dequantize", &tensors.get("w")?)?;
        let dtype = result_dtype(options, DType::F32)?;
        Ok(vec![TensorSpec::contiguous(dtype, &shape)?])
    }

    fn build(options: &Options, on: &Specs<'_>) -> Result<Op> {
        Ok(Self::new(format(options)?, on.get("w")?, on.get("y")?)?.into())
    }

    of_variant!(Dequantize);

    fn options(&self) -> Option<Options> {
        let options = Options::new("dequantize").with("type", self.format().name());
        Some(options.with("dtype", self.y().dtype().name()))
    }

    fn bounds(&self, problem: &Problem) -> Result<Bounds> {
        let blocks = problem.input(self.w()).dense_bytes()?;
        let allowed = self.format().weights(&blocks).map(|it| match it.value() {
            value if value.is_finite() => Arithmetic(self.y().dtype()).rounded(value.into()),
            _ => Allowed::NotFinite,
        });
        Ok(vec![allowed.collect()])
    }
}

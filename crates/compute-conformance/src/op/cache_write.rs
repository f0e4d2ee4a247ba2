pub(super) use compute_core::op::CacheWrite;
use compute_core::{BadIndex, DType, Op, Result, TensorSpec};

use crate::family::{Bounds, Family, Form, Member, Specs, of_variant};
use crate::generate::{Source, Values};
use crate::options::Options;
use crate::oracle;
use crate::problem::Problem;

const PADDING: f64 = CacheWrite::PADDING as f64;

impl Family for CacheWrite {
    fn members() -> Vec<Member> {
        // Only an element's size matters to a move, so this is one dtype of each, and the floats.
        const DTYPES: &[DType] = &[
            DType::F8E4M3,
            DType::F16,
            DType::BF16,
            DType::F32,
            DType::F64,
        ];
        vec![Member::new("cache_write", DTYPES, 1)]
    }

    fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
        source.favour_aligned_layouts();
        let shape @ [batch, heads, tokens, size] = source.new_tokens_shape();
        let capacity = source.draw(1..=tokens + 8);
        source.input("x", source.dtype, &shape, &[Values::Bits])?;
        source.perhaps_store_by_token()?;
        source.token_indices("slots", [batch, tokens], capacity, Some(PADDING))?;
        let cache = [batch, heads, capacity, size];
        source.output("y", source.dtype, &cache, Some(&[Values::Bits]))?;
        source.perhaps_store_by_token()?;
        Ok(Options::new(name))
    }

    fn form(_: &Options) -> Result<Form> {
        Ok(Form {
            previous: &[("y", "cache")],
            ..Form::plain(&["cache", "x", "slots"], &["y"])
        })
    }

    fn results(_: &Options, tensors: &Specs<'_>) -> Result<Vec<TensorSpec>> {
        Ok(vec![tensors.get("cache")?])
    }

    fn build(_: &Options, on: &Specs<'_>) -> Result<Op> {
        Ok(Self::new(on.get("x")?, on.get("slots")?, on.get("y")?)?.into())
    }

    of_variant!(CacheWrite);

    fn options(&self) -> Option<Options> {
        Some(Options::new("cache_write"))
    }

    fn bounds(&self, problem: &Problem) -> Result<Bounds> {
        oracle::same_bits(self, problem)
    }

    fn bad_index(&self, problem: &Problem) -> Option<BadIndex> {
        let (slots, capacity) = (problem.input(self.slots()), self.y().shape()[2]);
        let first = super::gather::first_outside(slots, capacity, Some(Self::PADDING));
        first.filter(|_| !self.x().layout().is_empty())
    }
}

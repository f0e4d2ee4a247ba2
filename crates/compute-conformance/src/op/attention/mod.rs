mod bound;
mod generate;
mod head;
mod suspects;

pub(super) use compute_core::op::Attention;
use compute_core::op::Operand;
use compute_core::{BadIndex, DType, Op, Result, TensorSpec};

use crate::family::{Bounds, Family, Form, Member, Specs, of_variant};
use crate::generate::Source;
use crate::options::Options;
use crate::problem::Problem;
use crate::suspect::Suspect;
use crate::tensor::Tensor;

impl Family for Attention {
    fn members() -> Vec<Member> {
        // A backend need not have it in f64, though a file of that is judged.
        const DTYPES: &[DType] = &[DType::F16, DType::BF16, DType::F32];
        vec![Member::new("attention", DTYPES, 3)]
    }

    fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
        generate::generate(name, source)
    }

    fn form(_: &Options) -> Result<Form> {
        Ok(Form {
            options: &["causal", "scale", "window", "softcap"],
            optional: &["mask", "lengths"],
            ..Form::plain(&["q", "k", "v"], &["y"])
        })
    }

    fn results(_: &Options, tensors: &Specs<'_>) -> Result<Vec<TensorSpec>> {
        let (q, v) = (tensors.get("q")?, tensors.get("v")?);
        Ok(vec![match (q.shape(), v.shape()) {
            (&[batch, heads, queries, _], &[.., size]) => {
                TensorSpec::contiguous(q.dtype(), &[batch, heads, queries, size])?
            }
            // The descriptor says what is wrong.
            _ => q,
        }])
    }

    fn build(options: &Options, on: &Specs<'_>) -> Result<Op> {
        let mut op = Self::new(on.get("q")?, on.get("k")?, on.get("v")?, on.get("y")?)?
            .with_causal(options.get_or("causal", false)?);
        if let Some(scale) = options.get_or("scale", None)? {
            op = op.with_scale(scale)?;
        }
        if let Some(window) = options.get_or("window", None)? {
            op = op.with_window(window)?;
        }
        if let Some(softcap) = options.get_or("softcap", None)? {
            op = op.with_softcap(softcap)?;
        }
        let op = on.optional(op, "mask", Self::with_mask)?;
        Ok(on.optional(op, "lengths", Self::with_lengths)?.into())
    }

    of_variant!(Attention);

    fn options(&self) -> Option<Options> {
        let options = Options::new("attention")
            .with("causal", self.causal())
            .with("scale", self.scale())
            .with_if(self.window().is_some(), "window", self.window())
            .with_if(self.softcap().is_some(), "softcap", self.softcap());
        Some(options)
    }

    fn bounds(&self, problem: &Problem) -> Result<Bounds> {
        Ok(vec![bound::allowed(self, problem)?])
    }

    fn suspects(&self, problem: &Problem) -> Result<Vec<Suspect>> {
        suspects::suspects(self, problem)
    }

    fn bad_index(&self, problem: &Problem) -> Option<BadIndex> {
        let is_run = self.keys() > 0 && !self.y().layout().is_empty();
        let mut lengths = head::lengths(self, problem).into_iter();
        lengths.find_map(Result::err).filter(|_| is_run)
    }

    fn products(&self) -> u64 {
        let rows = self.batch() * self.heads() * self.queries();
        let per_row = self.keys() * (self.head_size() + self.value_size());
        (rows as u64).saturating_mul(per_row as u64)
    }

    fn footprint(&self, operand: &Operand, _: Option<&Tensor>) -> usize {
        // The inputs are widened a head or a row at a time.
        match operand.name() {
            "y" => operand.layout().len(),
            _ => 0,
        }
    }
}

//! Each family's generator, bound and file form, in a file of its own.

mod attention;
mod binary;
mod cache_write;
mod cast;
mod compare;
mod conv;
mod copy;
mod cumsum;
mod dequantize;
mod draw;
mod fill;
mod gated;
mod gather;
mod gather_along;
mod matmul;
mod norm;
mod pool;
mod quantized_matmul;
mod random;
mod reduce;
mod rope;
mod sample;
mod scatter;
mod scatter_along;
mod select;
mod softmax;
mod sort;
mod unary;
mod upsample;
mod window;

use std::sync::LazyLock;

use compute_core::{Error, Op, Result, TensorSpec};

use crate::family::{Family, Form, Member, Specs};
use crate::generate::Source;
use crate::options::{Options, wrong};

static FAMILIES: &[Maker] = &[
    Maker::of::<unary::Function>(),
    Maker::of::<binary::Function>(),
    Maker::of::<norm::Norm>(),
    Maker::of::<softmax::Softmax>(),
    Maker::of::<matmul::Matmul>(),
    Maker::of::<quantized_matmul::QuantizedMatmul>(),
    Maker::of::<dequantize::Dequantize>(),
    Maker::of::<reduce::Reducer>(),
    Maker::of::<random::Random>(),
    Maker::of::<draw::Draw>(),
    Maker::of::<copy::StridedCopy>(),
    Maker::of::<cast::Cast>(),
    Maker::of::<fill::Fill>(),
    Maker::of::<select::Select>(),
    Maker::of::<gather::Gather>(),
    Maker::of::<scatter::Scatter>(),
    Maker::of::<attention::Attention>(),
    Maker::of::<rope::Rope>(),
    Maker::of::<gated::Gated>(),
    Maker::of::<cache_write::CacheWrite>(),
    Maker::of::<sort::Sort>(),
    Maker::of::<sample::Sample>(),
    Maker::of::<compare::Compare>(),
    Maker::of::<gather_along::GatherAlong>(),
    Maker::of::<scatter_along::ScatterAlong>(),
    Maker::of::<cumsum::Cumsum>(),
    Maker::of::<conv::Conv>(),
    Maker::of::<pool::Pool>(),
    Maker::of::<upsample::Upsample>(),
];

/// The functions of a [`Family`], as values.
#[derive(Debug)]
pub(crate) struct Maker {
    members: fn() -> Vec<Member>,
    recognise: fn(&Op) -> Option<Box<dyn Family>>,
    pub(crate) generate: fn(&'static str, &mut Source<'_>) -> Result<Options>,
    pub(crate) form: fn(&Options) -> Result<Form>,
    pub(crate) results: fn(&Options, &Specs<'_>) -> Result<Vec<TensorSpec>>,
    pub(crate) build: fn(&Options, &Specs<'_>) -> Result<Op>,
}

impl Maker {
    const fn of<F: Family + 'static>() -> Self {
        Self {
            members: F::members,
            recognise: |op| Some(Box::new(F::of(op)?)),
            generate: F::generate,
            form: F::form,
            results: F::results,
            build: F::build,
        }
    }
}

pub(crate) type Entry = (Member, &'static Maker);

pub(crate) static MEMBERS: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let entries =
        |maker: &'static Maker| (maker.members)().into_iter().zip(std::iter::repeat(maker));
    FAMILIES.iter().flat_map(entries).collect()
});

/// The names that cases are grouped by: each [`Op::name`], `linear` for a matmul with a bias or an
/// activation, and `widening_matmul` for either of f16 or bf16 with an f32 result.
pub fn op_names() -> impl ExactSizeIterator<Item = &'static str> {
    MEMBERS.iter().map(|(member, _)| member.name)
}

fn all_names() -> String {
    op_names().collect::<Vec<_>>().join(", ")
}

pub(crate) fn member(name: &str) -> Result<&'static Entry> {
    let found = MEMBERS.iter().find(|(member, _)| member.name == name);
    found.ok_or_else(|| Error::InvalidArgument {
        op: "check",
        detail: format!("there is no op `{name}`; the ops are {}", all_names()),
    })
}

/// The family that `options` name.
pub(crate) fn maker(options: &Options) -> Result<&'static Maker> {
    let name = options.name.as_str();
    let is_meant = |member: &Member| member.name == name || member.alias == Some(name);
    match MEMBERS.iter().find(|(member, _)| is_meant(member)) {
        Some((_, maker)) => Ok(maker),
        None => Err(wrong(format!(
            "unknown name `{name}`; the ops are {}",
            all_names()
        ))),
    }
}

pub(crate) fn family(op: &Op) -> Result<Box<dyn Family>> {
    let found = FAMILIES.iter().find_map(|maker| (maker.recognise)(op));
    found.ok_or_else(|| unsupported(op))
}

pub(crate) fn options(op: &Op) -> Result<Options> {
    family(op)?.options().ok_or_else(|| unsupported(op))
}

fn unsupported(op: &Op) -> Error {
    Error::Unsupported {
        device: "the conformance kit".into(),
        what: op.to_string(),
    }
}

//! All that the kit must know of a family of ops. Each file of `op/` implements [`Family`] once.

use compute_core::op::Operand;
use compute_core::{BadIndex, DType, Error, Op, Result, TensorSpec};

use crate::contract::Allowed;
use crate::generate::Source;
use crate::options::Options;
use crate::problem::Problem;
use crate::suspect::Suspect;
use crate::tensor::Tensor;

/// What each element of each output may be, in row-major order.
pub(crate) type Bounds = Vec<Vec<Allowed>>;
/// Given the row-major index and the exact value of an element of the first output, the error that
/// rounding leaves in it at most, before it is stored. [`crate::rounding::limit`] gives it for a sum.
pub(crate) type Limit<'a> = Box<dyn Fn(usize, f64) -> f64 + 'a>;
pub(crate) type Names = &'static [&'static str];

/// Ops that share a descriptor. The functions make an op from a generator or a file; the methods
/// describe an op that exists.
pub(crate) trait Family {
    /// The names that its ops go by, in a suite and in a file.
    fn members() -> Vec<Member>
    where
        Self: Sized;

    /// Gives `source` the operands of a case of member `name`, and returns its options.
    fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options>
    where
        Self: Sized;

    /// What a file with these options holds.
    fn form(options: &Options) -> Result<Form>
    where
        Self: Sized;

    /// The dtype and shape of each of [`Form::results`], given a file's other tensors.
    fn results(options: &Options, tensors: &Specs<'_>) -> Result<Vec<TensorSpec>>
    where
        Self: Sized;

    /// The op with these options, on these inputs and outputs.
    fn build(options: &Options, operands: &Specs<'_>) -> Result<Op>
    where
        Self: Sized;

    /// `op`, if it is of this family.
    fn of(op: &Op) -> Option<Self>
    where
        Self: Sized;

    /// The options that [`Family::build`] makes this op from, unless one of them has no word yet.
    fn options(&self) -> Option<Options>;

    /// The accuracy contract. The outputs are not empty.
    fn bounds(&self, problem: &Problem) -> Result<Bounds>;

    /// The tight test's limits, if the op adds up so many terms that its bounds are loose.
    fn limit<'a>(&'a self, _problem: &'a Problem) -> Result<Option<Limit<'a>>> {
        Ok(None)
    }

    /// The usual mistakes in such an op. A transposed operand is tried for every op.
    fn suspects(&self, _problem: &Problem) -> Result<Vec<Suspect>> {
        Ok(Vec::new())
    }

    /// What is wrong with the first output as a whole, though each element may be within `bounds`:
    /// the row-major index where it starts, and what is said of the elements from there.
    fn joint_fault(&self, _result: &Tensor, _bounds: &[Allowed]) -> Option<(usize, String)> {
        None
    }

    /// The first index out of range, which the device must report.
    fn bad_index(&self, _problem: &Problem) -> Option<BadIndex> {
        None
    }

    /// The multiplications that it takes, if they can far outnumber its operands' elements.
    fn products(&self) -> u64 {
        0
    }

    /// How many values of `data`, which `operand` reads, [`Family::bounds`] holds at once.
    fn footprint(&self, operand: &Operand, _data: Option<&Tensor>) -> usize {
        operand.layout().len()
    }
}

/// The cases that go by one name.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Member {
    pub(crate) name: &'static str,
    /// Another name that a file may give it.
    pub(crate) alias: Option<&'static str>,
    pub(crate) dtypes: &'static [DType],
    /// Its share of a suite's cases, for each dtype: more where kernels have more paths.
    pub(crate) weight: usize,
}

impl Member {
    pub(crate) fn new(name: &'static str, dtypes: &'static [DType], weight: usize) -> Self {
        Self {
            name,
            alias: None,
            dtypes,
            weight,
        }
    }
}

/// The options and tensors of a case file.
#[derive(Clone, Copy)]
pub(crate) struct Form {
    pub(crate) options: Names,
    pub(crate) required: Names,
    pub(crate) optional: Names,
    pub(crate) results: Names,
    /// Each result that may be read, with the tensor above that holds what it starts as.
    pub(crate) previous: &'static [(&'static str, &'static str)],
}

impl Form {
    /// These tensors give these results, and there is nothing more to say.
    pub(crate) fn plain(required: Names, results: Names) -> Self {
        Self {
            options: &[],
            required,
            optional: &[],
            results,
            previous: &[],
        }
    }
}

/// Dtypes and layouts, by name.
pub(crate) struct Specs<'a>(pub(crate) &'a dyn Fn(&str) -> Option<TensorSpec>);

impl Specs<'_> {
    pub(crate) fn get(&self, name: &str) -> Result<TensorSpec> {
        self.0(name).ok_or_else(|| missing(name))
    }

    /// Adds the operand `name` to `op`, if there is one.
    pub(crate) fn optional<T>(
        &self,
        op: T,
        name: &str,
        add: fn(T, TensorSpec) -> Result<T>,
    ) -> Result<T> {
        match self.0(name) {
            Some(spec) => add(op, spec),
            None => Ok(op),
        }
    }
}

pub(crate) fn missing(name: &str) -> Error {
    Error::InvalidArgument {
        op: "case",
        detail: format!("tensor `{name}` is missing"),
    }
}

/// Implements [`Family::of`] for the descriptor that a variant of [`Op`] holds.
macro_rules! of_variant {
    ($variant:ident) => {
        fn of(op: &Op) -> Option<Self> {
            match op {
                Op::$variant(op) => Some(op.clone()),
                _ => None,
            }
        }
    };
}
pub(crate) use of_variant;

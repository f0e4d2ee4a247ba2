//! Chains of a graph's elementwise steps as one kernel each, in the words of `fused.hip`.

mod chain;

use bytemuck::{Pod, Zeroable};
use chain::{Chain, Held, Source};
use compute_core::{DType, Op, Result, Use};
use smallvec::SmallVec;

use super::elementwise::{self, Walk};
use super::module::{Family, NUMBER, dtype_code, parameters};
use super::planner::View;
use super::{Module, Plan, Planner, Region, Resources};

parameters! {
    struct Parameters { elements: usize, bricks: bool, chunks: u32 }
}

static FAMILY: Family<Parameters> = Family::new(
    "fused",
    &[
        NUMBER,
        elementwise::SOURCE,
        kernel_files!(
            "activation",
            "elementary",
            "pow",
            "unary_functions",
            "binary_functions",
            "fused"
        ),
    ],
);

/// More loads than this, all under way at once, would leave too few threads on a compute unit.
const MOST_OPERANDS: usize = 10;
const MOST_OPTIONS: usize = 32;

/// A call in a graph.
pub(crate) struct Step {
    pub(crate) op: Op,
    /// Those of its inputs, then of its outputs.
    pub(crate) regions: SmallVec<[Region; 6]>,
    pub(crate) uses: Vec<Use>,
}

/// The kernel takes as many of the walk's operands as it has.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    options: [[u8; 8]; MOST_OPTIONS],
    zero: u64,
    walk: Walk<MOST_OPERANDS>,
}

/// One kernel for the first of some steps.
pub(crate) struct Fused<'a> {
    /// How many it stands for.
    pub(crate) steps: usize,
    /// Those among them that must still run after it. Each fills in one number.
    pub(crate) left_over: Vec<usize>,
    /// The outputs come first.
    operands: Vec<View<'a>>,
    options: Vec<[u8; 8]>,
    text: String,
    elements: usize,
}

impl<'a> Fused<'a> {
    /// `None` if no kernel would spare a result the way through memory.
    pub(crate) fn first_of(steps: &'a [Step]) -> Option<Self> {
        let lens = (2..=Chain::longest(steps).connected_len()).rev();
        let chains = lens
            .map(|len| Chain::longest(&steps[..len]))
            .take_while(|chain| chain.saved > 0);
        let fits =
            |it: &Self| it.operands.len() <= MOST_OPERANDS && it.options.len() + 2 <= MOST_OPTIONS;
        chains
            .filter_map(|chain| Self::new(&chain, steps))
            .find(fits)
    }

    fn new(chain: &Chain<'a>, steps: &[Step]) -> Option<Self> {
        let owed = chain.held.iter().filter(|held| held.is_owed);
        let (filled, stored): (Vec<&Held>, Vec<_>) =
            owed.partition(|held| matches!(steps[held.step].op, Op::Fill(_)));
        let mut operands: Vec<_> = stored.iter().map(|held| held.view).collect();
        let first_output = dtype_code(operands.first()?.dtype);
        let (mut options, mut fetches, mut body) = (Vec::new(), String::new(), String::new());
        for (to, &(dtype, source)) in chain.values.iter().enumerate() {
            let (to, option) = (format!("{to}, {}", dtype_code(dtype)), options.len());
            body += &match source {
                Source::Load(view) => {
                    fetches += &format!("FETCH({to}, {}) ", operands.len());
                    operands.push(view);
                    format!("LOAD({to}) ")
                }
                Source::Constant(pattern) => {
                    options.push(pattern);
                    format!("CONSTANT({to}, {option}) ")
                }
                Source::Unary(kind, x, own) => {
                    options.extend(own);
                    format!("UNARY({to}, {kind:?}, {x}, {option}) ")
                }
                Source::Cast(x) => format!("CAST({to}, {x}) "),
                Source::Binary(kind, a, b) => format!("BINARY({to}, {kind:?}, {a}, {b}) "),
                Source::Gated(kind, a, b) => format!("GATED({to}, {kind:?}, {a}, {b}) "),
            };
        }
        for (operand, Held { view, value, .. }) in stored.into_iter().enumerate() {
            body += &format!("STORE({value}, {}, {operand}) ", dtype_code(view.dtype));
        }
        let count = operands.len();
        Some(Self {
            steps: chain.len(),
            left_over: filled.iter().map(|held| held.step).collect(),
            text: format!(
                "#define OPERANDS {count}\n#define FIRST_OUTPUT {first_output}\n#define STEPS {fetches}{body}\n"
            ),
            elements: 16 / chain.values.iter().map(|(dtype, _)| dtype.size()).min()?,
            operands,
            options,
        })
    }

    fn module(&self) -> Module {
        let parameters = Parameters {
            elements: self.elements,
            bricks: false,
            chunks: 1,
        };
        FAMILY.module(parameters).after(self.text.clone())
    }

    pub(crate) fn plan(&self, resources: &mut dyn Resources, plan: &mut Plan) -> Result<()> {
        let views =
            std::array::from_fn(|place| self.operands.get(place).unwrap_or(&self.operands[0]));
        let arguments = Arguments {
            options: std::array::from_fn(|place| {
                self.options.get(place).copied().unwrap_or_default()
            }),
            zero: 0,
            walk: Walk::new(views, self.elements)?,
        };
        let planner = &mut Planner {
            resources,
            inputs: &[],
            outputs: &[],
            plan,
        };
        arguments
            .walk
            .launch(planner, (self.module(), "fused"), 1, &arguments);
        Ok(())
    }
}

/// A chain with every kind of step.
pub(super) fn sample_module() -> Module {
    let [narrow, wide] = [DType::BF16, DType::F32].map(dtype_code);
    let text = format!(
        "#define OPERANDS 4\n#define FIRST_OUTPUT {narrow}\n#define STEPS FETCH(0, {narrow}, 2) FETCH(1, {wide}, 3) \
         LOAD(0, {narrow}) LOAD(1, {wide}) CAST(2, {wide}, 0) CONSTANT(3, {wide}, 0) BINARY(4, {wide}, Div, 2, 3) \
         GATED(5, {wide}, Silu, 4, 1) UNARY(6, {wide}, Affine, 5, 1) CAST(7, {narrow}, 6) STORE(7, {narrow}, 0) STORE(5, {wide}, 1)\n"
    );
    FAMILY
        .module(Parameters {
            elements: 8,
            bricks: false,
            chunks: 1,
        })
        .after(text)
}

use std::cmp::Ordering;

use super::describe::describe_elementwise;
use super::operand::{Operands, accessors};
use crate::{DType, Result, TensorSpec};

/// A question about two numbers. -0 equals 0, and with a NaN only `NotEqual` is true.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    /// `a == b`.
    Equal,
    /// `a != b`.
    NotEqual,
    /// `a < b`.
    Less,
    /// `a <= b`.
    LessEqual,
    /// `a > b`.
    Greater,
    /// `a >= b`.
    GreaterEqual,
}

impl Comparison {
    /// All six.
    #[doc(hidden)]
    pub const ALL: [Self; 6] = [
        Self::Equal,
        Self::NotEqual,
        Self::Less,
        Self::LessEqual,
        Self::Greater,
        Self::GreaterEqual,
    ];

    /// The lower-case name, such as `less_equal`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Equal => "equal",
            Self::NotEqual => "not_equal",
            Self::Less => "less",
            Self::LessEqual => "less_equal",
            Self::Greater => "greater",
            Self::GreaterEqual => "greater_equal",
        }
    }

    /// The answers if `a` is less, equal or greater, and if there is a NaN.
    #[doc(hidden)]
    pub fn answers(self) -> [bool; 4] {
        use Ordering::{Equal, Greater, Less};
        [Some(Less), Some(Equal), Some(Greater), None].map(|order| self.holds(order))
    }

    /// The answer, given `a.partial_cmp(&b)`.
    #[doc(hidden)]
    pub fn holds(self, order: Option<Ordering>) -> bool {
        match self {
            Self::Equal => order.is_some_and(Ordering::is_eq),
            Self::NotEqual => order.is_none_or(Ordering::is_ne),
            Self::Less => order.is_some_and(Ordering::is_lt),
            Self::LessEqual => order.is_some_and(Ordering::is_le),
            Self::Greater => order.is_some_and(Ordering::is_gt),
            Self::GreaterEqual => order.is_some_and(Ordering::is_ge),
        }
    }
}

/// `y = comparison(a, b)` for each element, as 1 or 0. The inputs are `a`, `b`.
#[derive(Clone, Debug, PartialEq)]
pub struct Compare {
    pub(super) operands: Operands,
    comparison: Comparison,
}

impl Compare {
    /// `a` and `b` have one integer or float dtype, and are broadcast to the shape of `y`, of u8.
    pub fn new(
        comparison: Comparison,
        a: TensorSpec,
        b: TensorSpec,
        y: TensorSpec,
    ) -> Result<Self> {
        let operands =
            Operands::of_pair(comparison.name(), DType::NUMBERS, [&a, &b, &y], DType::U8)?;
        Ok(Self {
            operands,
            comparison,
        })
    }

    /// What is asked.
    pub fn comparison(&self) -> Comparison {
        self.comparison
    }

    accessors! {
        /// The left arguments, in the shape of `y`.
        a = inputs[0];
        /// The right arguments, in the shape of `y`.
        b = inputs[1];
        /// The answers.
        y = outputs[0];
    }
}

describe_elementwise!(Compare, reads_y: false, decomposition: None);

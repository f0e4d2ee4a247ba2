//! How the operands of a memory-bound op lie, where that is not in contiguous rows.

use std::fmt;

use compute_core::{Error, Layout, Result};

/// The options of `bench` that say so.
#[derive(clap::Args, Clone, Debug, Default, PartialEq)]
pub struct Arrangement {
    /// The first input is a contiguous tensor with its axes in this order, such as 0,2,1
    #[arg(long, value_delimiter = ',', value_name = "AXES")]
    pub permute: Vec<usize>,
    /// The second input is broadcast along these axes
    #[arg(long, value_delimiter = ',', value_name = "AXES")]
    pub broadcast: Vec<usize>,
    /// The axis of a reduction, running sum, softmax or norm [default: the last]
    #[arg(long)]
    pub axis: Option<usize>,
}

impl Arrangement {
    pub const PLAIN: &Self = &Self {
        permute: Vec::new(),
        broadcast: Vec::new(),
        axis: None,
    };

    pub fn check(&self, shape: &[usize]) -> Result<()> {
        let mut axes = self.permute.iter().chain(&self.broadcast).chain(&self.axis);
        match axes.find(|&&axis| axis >= shape.len()) {
            Some(axis) => Err(Error::InvalidArgument {
                op: "bench",
                detail: format!("the shape {shape:?} has no axis {axis}"),
            }),
            None => self.first(shape).map(drop),
        }
    }

    pub fn axis(&self, shape: &[usize]) -> usize {
        self.axis.unwrap_or(shape.len() - 1)
    }

    pub fn first(&self, shape: &[usize]) -> Result<Layout> {
        if self.permute.is_empty() {
            return Layout::contiguous(shape);
        }
        let mut stored = shape.to_vec();
        self.permute
            .iter()
            .zip(shape)
            .for_each(|(&axis, &size)| stored[axis] = size);
        Layout::contiguous(&stored)?.permute(&self.permute)
    }

    pub fn second(&self, shape: &[usize]) -> Result<Layout> {
        let mut stored = shape.to_vec();
        self.broadcast.iter().for_each(|&axis| stored[axis] = 1);
        Layout::contiguous(&stored)
    }
}

/// As it would be typed.
impl fmt::Display for Arrangement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let options = [
            ("permute", &self.permute[..]),
            ("broadcast", &self.broadcast),
            ("axis", self.axis.as_slice()),
        ];
        options
            .iter()
            .filter(|(_, axes)| !axes.is_empty())
            .try_for_each(|(name, axes)| {
                write!(
                    f,
                    " --{name} {}",
                    Vec::from_iter(axes.iter().map(usize::to_string)).join(",")
                )
            })
    }
}

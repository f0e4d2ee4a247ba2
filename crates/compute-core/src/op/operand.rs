//! Operands, and the checks that descriptors share.

use std::ops::Deref;

use crate::{DType, Error, Layout, Result, TensorSpec};

/// An input or output of an op: a [`TensorSpec`] with its name and its place in the call.
#[derive(Clone, Debug, PartialEq)]
pub struct Operand {
    spec: TensorSpec,
    name: &'static str,
    slot: usize,
}

impl Operand {
    /// The name that the descriptor gives it, such as `x` or `weight`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Its index among the op's inputs, or among its outputs.
    pub fn slot(&self) -> usize {
        self.slot
    }

    pub(super) fn set_spec(&mut self, spec: TensorSpec) {
        self.spec = spec;
    }

    pub(super) fn set_layout(&mut self, layout: Layout) {
        self.spec = TensorSpec::new(self.dtype(), layout);
    }
}

impl Deref for Operand {
    type Target = TensorSpec;

    fn deref(&self) -> &TensorSpec {
        &self.spec
    }
}

/// An op's name and operands, the inputs before the outputs.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Operands {
    op: &'static str,
    list: Vec<Operand>,
    inputs: usize,
}

impl Operands {
    #[inline]
    pub(super) fn new(op: &'static str) -> Self {
        Self {
            op,
            list: Vec::with_capacity(4),
            inputs: 0,
        }
    }

    /// Inputs `a` and `b`, which share one of `dtypes` and are broadcast to an output of `result`.
    #[inline]
    pub(super) fn of_pair(
        op: &'static str,
        dtypes: &[DType],
        [a, b, y]: [&TensorSpec; 3],
        result: DType,
    ) -> Result<Self> {
        let operands = Self::new(op);
        operands.check_dtype("a", a, dtypes)?;
        let operands = operands.output("y", y, &[result])?;
        let like = TensorSpec::new(a.dtype(), *y.layout());
        operands
            .input_like("a", a, &like)?
            .input_like("b", b, &like)
    }

    pub(super) fn op(&self) -> &'static str {
        self.op
    }

    pub(super) fn rename(&mut self, op: &'static str) {
        self.op = op;
    }

    #[inline]
    pub(super) fn inputs(&self) -> &[Operand] {
        &self.list[..self.inputs]
    }

    #[inline]
    pub(super) fn outputs(&self) -> &[Operand] {
        &self.list[self.inputs..]
    }

    pub(super) fn all(&self) -> &[Operand] {
        &self.list
    }

    pub(super) fn all_mut(&mut self) -> &mut [Operand] {
        &mut self.list
    }

    /// Adds an input that has one of `dtypes`.
    #[inline]
    pub(super) fn input(
        mut self,
        name: &'static str,
        spec: &TensorSpec,
        dtypes: &[DType],
    ) -> Result<Self> {
        self.input_at(self.inputs, name, spec, dtypes)?;
        Ok(self)
    }

    #[inline]
    pub(super) fn input_at(
        &mut self,
        slot: usize,
        name: &'static str,
        spec: &TensorSpec,
        dtypes: &[DType],
    ) -> Result<()> {
        self.check_dtype(name, spec, dtypes)?;
        let spec = *spec;
        self.list.insert(slot, Operand { spec, name, slot });
        self.inputs += 1;
        self.list[slot + 1..self.inputs]
            .iter_mut()
            .for_each(|later| later.slot += 1);
        Ok(())
    }

    /// Adds an input that is broadcast to the shape of `like`, and has its dtype.
    #[inline]
    pub(super) fn input_like(
        self,
        name: &'static str,
        spec: &TensorSpec,
        like: &TensorSpec,
    ) -> Result<Self> {
        let spec = self.broadcast(name, spec, like.shape())?;
        self.input(name, &spec, &[like.dtype()])
    }

    /// Adds a weight, bias or mask, once. It has the data's dtype, or f32 beside f16 and bf16.
    #[inline]
    pub(super) fn parameter_at(
        &mut self,
        slot: usize,
        name: &'static str,
        spec: &TensorSpec,
        data: DType,
    ) -> Result<()> {
        self.check_absent(name)?;
        let dtypes = [data, DType::F32];
        self.input_at(
            slot,
            name,
            spec,
            &dtypes[..if data.is_half() { 2 } else { 1 }],
        )
    }

    /// Adds an output that has one of `dtypes`, and does not overlap itself.
    #[inline]
    pub(super) fn output(
        mut self,
        name: &'static str,
        spec: &TensorSpec,
        dtypes: &[DType],
    ) -> Result<Self> {
        self.check_dtype(name, spec, dtypes)?;
        if !spec.layout().is_disjoint() {
            let detail = format!("output `{name}`, {spec}, overlaps itself");
            return Err(Error::Overlap {
                op: self.op,
                detail,
            });
        }
        let (spec, slot) = (*spec, self.outputs().len());
        self.list.push(Operand { spec, name, slot });
        Ok(self)
    }

    pub(super) fn broadcast(
        &self,
        name: &str,
        spec: &TensorSpec,
        shape: &[usize],
    ) -> Result<TensorSpec> {
        match spec.layout().broadcast_to(shape) {
            Ok(layout) => Ok(TensorSpec::new(spec.dtype(), layout)),
            Err(Error::Shape { detail, .. }) => {
                Err(Error::shape(self.op, format!("`{name}` {detail}")))
            }
            Err(other) => Err(other),
        }
    }

    #[inline]
    pub(super) fn check_shape(&self, name: &str, spec: &TensorSpec, shape: &[usize]) -> Result<()> {
        if !spec.layout().has_shape(shape) {
            let detail = format!(
                "`{name}` has shape {:?}, but must have {shape:?}",
                spec.shape()
            );
            return Err(Error::shape(self.op, detail));
        }
        Ok(())
    }

    #[inline]
    pub(super) fn check_rank(
        &self,
        name: &str,
        spec: &TensorSpec,
        fits: bool,
        wanted: impl std::fmt::Display,
    ) -> Result<()> {
        if !fits {
            let detail = format!(
                "`{name}` has shape {:?}, but must have {wanted}",
                spec.shape()
            );
            return Err(Error::shape(self.op, detail));
        }
        Ok(())
    }

    /// The sizes of an operand that is laid out as attention's are.
    #[inline]
    pub(super) fn heads_shape(&self, name: &str, spec: &TensorSpec) -> Result<[usize; 4]> {
        let axes = "four axes: batch, heads, tokens and size";
        self.check_rank(name, spec, spec.shape().len() == 4, axes)?;
        Ok(std::array::from_fn(|axis| spec.shape()[axis]))
    }

    #[inline]
    pub(super) fn check_absent(&self, name: &str) -> Result<()> {
        match self.list.iter().find(|operand| operand.name == name) {
            Some(_) => Err(Error::argument(
                self.op,
                format!("`{name}` was given twice"),
            )),
            None => Ok(()),
        }
    }

    #[inline]
    pub(super) fn check_dtype(
        &self,
        operand: &'static str,
        spec: &TensorSpec,
        dtypes: &[DType],
    ) -> Result<()> {
        let found = spec.dtype();
        if !dtypes.contains(&found) {
            return Err(Error::DType {
                op: self.op,
                operand,
                found,
                expected: format!("{}; `cast` converts", DType::list(dtypes)),
            });
        }
        Ok(())
    }

    /// Rounds an option to the precision that `data` computes in, where it must be finite.
    #[inline]
    pub(super) fn option(&self, name: &str, value: f64, data: DType) -> Result<f64> {
        let (rounded, precision) = match data {
            DType::F64 => (value, DType::F64),
            _ => (f64::from(value as f32), DType::F32),
        };
        if !rounded.is_finite() {
            let detail = format!("{name} is {value:e}, but must be finite in {precision}");
            return Err(Error::argument(self.op, detail));
        }
        Ok(rounded)
    }
}

/// Defines accessors for the operands that a descriptor always has.
macro_rules! accessors {
    ($($(#[$doc:meta])* $name:ident = $role:ident[$slot:literal];)*) => {$(
        $(#[$doc])*
        #[inline]
        pub fn $name(&self) -> &$crate::op::Operand {
            &self.operands.$role()[$slot]
        }
    )*};
}
pub(super) use accessors;

//! Gives a case its operands.

use compute_core::{DType, Layout, Result, TensorSpec};

use super::source::{Source, Style};
use super::values::{self, Values};
use crate::problem::Part;
use crate::tensor::Tensor;

impl Source<'_> {
    /// Adds an input whose rows each hold one of `kinds`. Now and then it repeats elements.
    pub(crate) fn input(
        &mut self,
        name: &'static str,
        dtype: DType,
        shape: &[usize],
        kinds: &[Values],
    ) -> Result<()> {
        let repeats = self.style == Style::Free && self.one_in(8);
        if repeats && self.one_in(4) && !shape.contains(&0) {
            let windows = Layout::new(0, shape, &vec![1; shape.len()])?;
            let data = self
                .tensor(dtype, &[windows.extent()], kinds)?
                .view(windows);
            self.add(name, false, data.spec, Some(data));
            return Ok(());
        }
        let stored = if repeats {
            self.collapse(shape)
        } else {
            shape.to_vec()
        };
        let data = self.tensor(dtype, &stored, kinds)?;
        self.broadcast_input(name, &data, shape)
    }

    /// Adds an input of the case's dtype, in just this layout.
    pub(crate) fn input_in(
        &mut self,
        name: &'static str,
        layout: Layout,
        kinds: &[Values],
    ) -> Result<()> {
        let data = self.tensor(self.dtype, layout.shape(), kinds)?;
        self.add(name, false, TensorSpec::new(self.dtype, layout), Some(data));
        Ok(())
    }

    /// Adds an input that holds `data`, broadcast to `shape`.
    pub(crate) fn broadcast_input(
        &mut self,
        name: &'static str,
        data: &Tensor,
        shape: &[usize],
    ) -> Result<()> {
        let dtype = data.spec.dtype();
        let layout = self.layout(dtype, data.spec.shape())?.broadcast_to(shape)?;
        let data = data.view(data.layout().broadcast_to(shape)?);
        self.add(name, false, TensorSpec::new(dtype, layout), Some(data));
        Ok(())
    }

    /// Adds an output. If the op reads it, it starts with values of `previous`.
    pub(crate) fn output(
        &mut self,
        name: &'static str,
        dtype: DType,
        shape: &[usize],
        previous: Option<&[Values]>,
    ) -> Result<()> {
        let placement = TensorSpec::new(dtype, self.layout(dtype, shape)?);
        let data = previous.map(|kinds| self.tensor(dtype, shape, kinds));
        self.add(name, true, placement, data.transpose()?);
        Ok(())
    }

    fn add(
        &mut self,
        name: &'static str,
        is_output: bool,
        placement: TensorSpec,
        data: Option<Tensor>,
    ) {
        self.parts.push(Part {
            name,
            is_output,
            placement,
            data,
        });
    }

    /// A contiguous tensor. Mostly all its rows are of one of `kinds`; else each has its own.
    pub(crate) fn tensor(
        &mut self,
        dtype: DType,
        shape: &[usize],
        kinds: &[Values],
    ) -> Result<Tensor> {
        let spec = TensorSpec::contiguous(dtype, shape)?;
        let one = [self.pick(kinds)];
        let kinds = if self.one_in(4) { kinds } else { &one };
        Ok(values::tensor(spec, kinds, &mut self.stream()))
    }
}

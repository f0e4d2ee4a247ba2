//! Tensors of `[batch, heads, tokens, size]`, as language models have them.

use compute_core::{DType, Layout, Result, TensorSpec};

use super::source::{Size, Source, Style};
use crate::tensor::Tensor;

impl Source<'_> {
    /// Models keep their heads aligned, and so do the fast paths.
    pub(crate) fn favour_aligned_layouts(&mut self) {
        if self.one_in(2) {
            self.style = self.pick(&[Style::Plain, Style::Plain, Style::Pitched]);
        }
    }

    pub(crate) fn head_size(&mut self) -> usize {
        match self.draw(0..8) {
            0 => self.draw(1..20usize),
            1 => self.draw(20..=256usize),
            _ => self.pick(&[16, 32, 32, 40, 64, 64, 64, 80, 96, 128, 128, 128, 192, 256]),
        }
    }

    /// The shape of a few new tokens, or of a prompt.
    pub(crate) fn new_tokens_shape(&mut self) -> [usize; 4] {
        let (batch, heads) = (self.pick(&[1, 1, 2, 3]), self.pick(&[1, 2, 3, 4, 5, 8, 12]));
        let mut shape = match self.size {
            Size::Tall => [1, 1, self.tall(), self.draw(2..4usize)],
            Size::Small => [
                batch,
                heads,
                self.pick(&[1, 1, 2, 7, 32, 33]),
                self.head_size(),
            ],
            _ => [
                batch,
                heads.min(5),
                self.draw(34..300usize),
                self.head_size(),
            ],
        };
        if self.size == Size::Small && self.one_in(50) {
            shape[self.draw(0..3usize)] = 0;
        }
        shape
    }

    /// Now and then makes the last operand some heads of a projection's output, in which each
    /// token's heads lie together.
    pub(crate) fn perhaps_store_by_token(&mut self) -> Result<()> {
        if self.style != Style::Plain || self.one_in(2) {
            return Ok(());
        }
        let before = self.pick(&[0, 0, 2]);
        let placement = &mut self
            .parts
            .last_mut()
            .expect("an operand was added")
            .placement;
        let [batch, heads, tokens, size] = [0, 1, 2, 3].map(|axis| placement.shape()[axis]);
        let all = Layout::contiguous(&[batch, tokens, before + heads, size])?.transpose(1, 2)?;
        *placement = TensorSpec::new(placement.dtype(), all.narrow(1, before, heads)?);
        Ok(())
    }

    /// Adds an input with a row of a table for each token: consecutive ones, or any. If `padding`
    /// is given, some are that; and now and then one is out of range.
    pub(crate) fn token_indices(
        &mut self,
        name: &'static str,
        [batch, tokens]: [usize; 2],
        rows: usize,
        padding: Option<f64>,
    ) -> Result<()> {
        let (dtype, mut stream) = (self.pick(DType::INDICES), self.stream());
        let batch = if self.one_in(4) { 1 } else { batch };
        let (is_consecutive, first) = (self.one_in(2), stream.below(rows));
        let padding = padding.filter(|_| self.one_in(2));
        let index = |place: usize| match padding {
            Some(padding) if stream.below(3) == 0 => padding,
            _ if is_consecutive => ((first + place) % rows) as f64,
            _ => stream.below(rows) as f64,
        };
        let mut indices: Vec<f64> = (0..batch * tokens).map(index).collect();
        if !indices.is_empty() && self.size == Size::Small && self.one_in(12) {
            // The last two are in range again, or padding, once they are cut to 32 bits.
            let bad = [
                rows as f64,
                -1.0,
                -2.0,
                f64::MIN,
                2f64.powi(32),
                u32::MAX.into(),
            ];
            let place = stream.below(indices.len());
            indices[place] = self.pick(&bad);
        }
        let data = Tensor::of_values(TensorSpec::contiguous(dtype, &[batch, tokens])?, &indices);
        self.broadcast_input(name, &data, &[batch, tokens])
    }
}

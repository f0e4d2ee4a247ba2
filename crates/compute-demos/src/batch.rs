//! An encoder's input: texts of several lengths, as tensors of one shape.

use anyhow::Result;
use compute_dispatch::{DType, Tensor};

use crate::head::Pooling;
use crate::layers::mask_value;

/// Texts padded to one length.
#[derive(Debug)]
pub struct Batch {
    /// `[length, texts]`. With the position outermost, the heads of all the texts are evenly
    /// spaced, so that attention is one strided batch.
    pub tokens: Tensor,
    /// `[texts, 1, 1, length]`: hides the padding, if there is any.
    pub mask: Option<Tensor>,
    /// `[texts, 1, length]`: what pooling makes of each token.
    pub shares: Tensor,
    /// The lengths of the texts that `mask` and `shares` were made for.
    lengths: Vec<usize>,
    /// Where every layer's attention writes, `[length * texts, width]`.
    pub attended: Tensor,
}

/// The length that `texts` are padded to, and whether any of them is shorter.
fn padding(texts: &[&[u32]]) -> (usize, bool) {
    let length = texts.iter().map(|text| text.len()).max().unwrap_or(1);
    (length, texts.iter().any(|text| text.len() < length))
}

impl Batch {
    /// Room for `texts`, on the device of the embeddings `words`.
    pub fn new(texts: &[&[u32]], words: &Tensor) -> Result<Self> {
        let ((length, is_padded), count) = (padding(texts), texts.len());
        let zeros = |dtype, shape: &[usize]| Tensor::zeros(words.device(), dtype, shape);
        let mask = is_padded.then(|| zeros(DType::F32, &[count, 1, 1, length]));
        Ok(Self {
            tokens: zeros(DType::U32, &[length, count])?,
            mask: mask.transpose()?,
            shares: zeros(words.dtype(), &[count, 1, length])?,
            lengths: Vec::new(),
            attended: zeros(words.dtype(), &[length * count, words.shape()[1]])?,
        })
    }

    pub fn fits(&self, texts: &[&[u32]]) -> bool {
        let (length, is_padded) = padding(texts);
        self.tokens.shape() == [length, texts.len()] && (self.mask.is_some() || !is_padded)
    }

    pub fn write(&mut self, texts: &[&[u32]], pooling: Pooling) -> Result<()> {
        let positions = 0..self.tokens.shape()[0];
        let row = |position| {
            texts
                .iter()
                .map(move |text| *text.get(position).unwrap_or(&0))
        };
        let tokens: Vec<u32> = positions.clone().flat_map(row).collect();
        self.tokens.write(&tokens)?;

        let lengths: Vec<usize> = texts.iter().map(|text| text.len()).collect();
        if lengths != self.lengths {
            let table = |value: &dyn Fn(usize, usize) -> f32| -> Vec<f32> {
                let row = |&length| positions.clone().map(move |at| value(at, length));
                lengths.iter().flat_map(row).collect()
            };
            if let Some(mask) = &self.mask {
                mask.write(&table(&|at, length| mask_value(at < length)))?;
            }
            let shares = table(&|at, length| pooling.share(at, length));
            Tensor::from_slice(self.shares.device(), &shares, self.shares.shape())?
                .cast_into(&self.shares)?;
            self.lengths = lengths;
        }
        Ok(())
    }
}

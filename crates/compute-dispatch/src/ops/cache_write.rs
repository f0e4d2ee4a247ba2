use compute_core::Result;
use compute_core::op::CacheWrite;

use crate::Tensor;

/// New tokens written into a KV cache, in any dtype.
impl Tensor {
    /// Writes each token of this `[batch, heads, tokens, size]` tensor to its slot of `cache`, which
    /// is `[batch, heads, slots, size]`. Keys and values that are heads of one tensor take one call.
    ///
    /// `slots` is u32, i32 or i64, and is broadcast to `[batch, tokens]`. A slot of -1 marks padding,
    /// which is skipped. Of a sequence's equal slots, the last wins. Any other slot out of range
    /// writes nothing, and is reported like a bad index of [`Tensor::gather_rows`].
    ///
    /// ```
    /// use compute_dispatch::Tensor;
    ///
    /// let device = compute_dispatch::device("cpu")?;
    /// let cache = Tensor::from_slice(&device, &[1.0f32, 2.0, 3.0], &[1, 1, 3, 1])?;
    /// let new = Tensor::from_slice(&device, &[9.0f32, 7.0], &[1, 1, 2, 1])?;
    /// new.write_cache_into(&Tensor::from_slice(&device, &[1i32, -1], &[2])?, &cache)?;
    /// assert_eq!(cache.to_vec::<f32>()?, [1.0, 9.0, 3.0]);
    /// # Ok::<(), compute_dispatch::Error>(())
    /// ```
    pub fn write_cache_into(&self, slots: &Self, cache: &Self) -> Result<()> {
        let op = CacheWrite::new(self.spec(), slots.spec(), cache.spec())?;
        cache.receive(op, &[self.buffer(), slots.buffer()])
    }
}

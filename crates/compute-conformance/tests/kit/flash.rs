//! A backend whose attention works as GPU kernels do, with one of their known faults or none.

use std::f32::consts::LOG2_E;

use compute_core::op::{Attention, Operand};
use compute_core::{
    Backend, BadIndex, Buffer, Call, DType, Device, DeviceInfo, DeviceKind, Op, Result, Scalar,
};

use crate::outside::round;

/// The keys whose sums are made apart, and then merged.
const PART: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    None,
    TiledHeads,
    WrongCorner,
    WideWindow,
    UnusedSlotsLeak,
    FiniteStandIn,
    MaskedPartPoisons,
    SumInF16,
    NoRescaling,
}

struct Flash(DeviceInfo, Flaw);

pub fn device(flaw: Flaw) -> Device {
    let info = DeviceInfo::new("flash", "attention in parts", DeviceKind::Cpu);
    Device::new(Flash(info, flaw))
}

impl Backend for Flash {
    type Storage = Buffer;

    fn info(&self) -> &DeviceInfo {
        &self.0
    }

    fn alloc(&self, size: usize) -> Result<Buffer> {
        compute_reference::device().alloc(size)
    }

    fn write(&self, storage: &mut Buffer, offset: usize, bytes: &[u8]) -> Result<()> {
        storage.write(offset, bytes)
    }

    fn read(&self, storage: &Buffer, offset: usize, bytes: &mut [u8]) -> Result<()> {
        storage.read(offset, bytes)
    }

    fn supports(&self, _: &Op) -> bool {
        true
    }

    fn run(&self, mut call: Call<'_, Buffer>) -> Result<()> {
        let (op, inputs) = (call.op(), call.inputs());
        let output = call.output(&op.outputs()[0]);
        let Op::Attention(op) = op else {
            return compute_reference::device().run(op, inputs, &[output]);
        };
        let read = |operand: &Operand| {
            let (bytes, dtype) = (inputs[operand.slot()].to_vec::<u8>()?, operand.dtype());
            let element =
                |at: usize| Scalar::from_bytes(dtype, &bytes[at * dtype.size()..][..dtype.size()]);
            let values = operand.layout().offsets().filter_map(element);
            Result::<Vec<_>>::Ok(values.map(Scalar::to_f64).collect())
        };
        let narrow = |operand| read(operand).map(|it| it.iter().map(|&it| it as f32).collect());
        let data = Data {
            op,
            flaw: self.1,
            q: narrow(op.q())?,
            k: narrow(op.k())?,
            v: narrow(op.v())?,
            mask: op.mask().map(narrow).transpose()?,
        };
        let lengths = op.lengths().map(read).transpose()?;
        let lengths = lengths.unwrap_or(vec![op.keys() as f64; op.batch()]);
        let fits = |length: &f64| (0.0..=op.keys() as f64).contains(length);
        let y = (0..op.batch() * op.heads() * op.queries()).flat_map(|row| {
            let length = Some(lengths[row / (op.heads() * op.queries())]).filter(fits);
            data.attend(row, length.unwrap_or(0.0) as usize)
        });
        let (mut bytes, dtype) = (output.to_vec::<u8>()?, op.y().dtype());
        for (at, y) in op.y().layout().offsets().zip(y) {
            let element = Scalar::Float(y.into()).to_bytes(dtype);
            bytes[at * dtype.size()..][..dtype.size()].copy_from_slice(&element[..dtype.size()]);
        }
        output.write(0, &bytes)?;
        let bad = lengths.iter().find(|length| !fits(length));
        bad.map_or(Ok(()), |&bad| {
            Err(BadIndex::new(bad as i64, op.keys()).report())
        })
    }
}

struct Data<'a> {
    op: &'a Attention,
    flaw: Flaw,
    q: Vec<f32>,
    k: Vec<f32>,
    v: Vec<f32>,
    mask: Option<Vec<f32>>,
}

impl Data<'_> {
    /// In base 2.
    fn score(&self, row: usize, first_key: usize, key: usize) -> f32 {
        let (op, size) = (self.op, self.op.head_size());
        let terms = self.q[row * size..][..size]
            .iter()
            .zip(&self.k[(first_key + key) * size..]);
        let z = terms.map(|(q, k)| q * k).sum::<f32>() * op.scale() as f32;
        let capped = |cap: f32| cap * (1.0 - 2.0 / ((2.0 * z / cap).exp() + 1.0));
        let z = op.softcap().map_or(z, |cap| capped(cap as f32));
        (z + self
            .mask
            .as_ref()
            .map_or(0.0, |mask| mask[row * op.keys() + key]))
            * LOG2_E
    }

    fn attend(&self, row: usize, length: usize) -> Vec<f32> {
        let Self { op, flaw, .. } = *self;
        let (head, query) = (row / op.queries(), row % op.queries());
        let kv_head = match flaw {
            Flaw::TiledHeads => head / op.heads() * op.kv_heads() + head % op.kv_heads(),
            _ => head / op.group(),
        };
        let mut visible = op.visible_keys(query, length);
        match flaw {
            Flaw::WrongCorner if op.causal() => visible.end = length.min(query + 1),
            Flaw::WideWindow => visible.start = visible.start.saturating_sub(1),
            _ => {}
        }
        let read = if flaw == Flaw::UnusedSlotsLeak {
            op.keys()
        } else {
            length
        };
        let hidden = if flaw == Flaw::FiniteStandIn {
            -5e4
        } else {
            f32::NEG_INFINITY
        };
        let weight = |score: f32, largest: f32| match score == f32::NEG_INFINITY {
            true if flaw != Flaw::MaskedPartPoisons => 0.0,
            _ => (score - largest).exp2(),
        };

        let (first_key, size) = (kv_head * op.keys(), op.value_size());
        let (mut sums, mut total, mut largest) = (vec![0.0; size], 0.0, hidden);
        for start in (0..read).step_by(PART) {
            let score = |key| match visible.contains(&key) {
                true => self.score(row, first_key, key),
                false => f32::NEG_INFINITY,
            };
            let scores: Vec<f32> = (start..read.min(start + PART)).map(score).collect();
            let own = scores.iter().copied().fold(hidden, f32::max);
            let before = largest;
            largest = largest.max(own);
            let kept = if flaw == Flaw::NoRescaling {
                1.0
            } else {
                weight(before, largest)
            };
            total *= kept;
            sums.iter_mut().for_each(|sum| *sum *= kept);
            let values = self.v[(first_key + start) * size..].chunks(size);
            for (&score, v) in scores.iter().zip(values) {
                let (p, factor) = (weight(score, own), weight(own, largest));
                total += p * factor;
                let p = round(p.into(), op.q().dtype()) as f32 * factor;
                sums.iter_mut().zip(v).for_each(|(sum, v)| *sum += p * v);
            }
            if flaw == Flaw::SumInF16 {
                let overflows = |sum: &&mut f32| round((**sum).into(), DType::F16).is_infinite();
                sums.iter_mut()
                    .filter(overflows)
                    .for_each(|sum| *sum *= f32::INFINITY);
            }
        }
        let mean = |sum: &f32| if total == 0.0 { 0.0 } else { sum / total };
        sums.iter().map(mean).collect()
    }
}

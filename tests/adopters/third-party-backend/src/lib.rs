//! A backend written outside the library, with copy and GELU alone.
//!
//! Its GELU takes only contiguous tensors. The device copies any other layout for it.

use std::f64::consts::{PI, SQRT_2};

use compute_core::op::{GeluForm, StridedCopy, Unary, UnaryFunction};
use compute_core::{Backend, Call, Device, DeviceInfo, DeviceKind, Error, Op, Result, Scalar};

/// A new device of this backend.
pub fn device() -> Device {
    let info = DeviceInfo::new("tiny", "GELU and copy alone", DeviceKind::Cpu);
    Device::new(Tiny { info })
}

struct Tiny {
    info: DeviceInfo,
}

impl Backend for Tiny {
    type Storage = Vec<u8>;

    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn alloc(&self, size: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        bytes.try_reserve(size).map_err(|_| Error::OutOfMemory {
            device: self.info.id.clone(),
            requested: size,
        })?;
        bytes.resize(size, 0);
        Ok(bytes)
    }

    fn write(&self, storage: &mut Vec<u8>, offset: usize, bytes: &[u8]) -> Result<()> {
        storage[offset..offset + bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    fn read(&self, storage: &Vec<u8>, offset: usize, bytes: &mut [u8]) -> Result<()> {
        bytes.copy_from_slice(&storage[offset..offset + bytes.len()]);
        Ok(())
    }

    fn supports(&self, op: &Op) -> bool {
        match op {
            Op::Copy(_) => true,
            Op::Unary(unary) => {
                let (x, y) = (unary.x().layout(), unary.y().layout());
                gate(unary.function()).is_some() && x.is_contiguous() && y.is_contiguous()
            }
            _ => false,
        }
    }

    fn run(&self, mut call: Call<'_, Vec<u8>>) -> Result<()> {
        match call.op() {
            Op::Copy(op) => copy(op, call.input(op.x()), call.output(op.y())),
            Op::Unary(op) => gelu(op, call.input(op.x()), call.output(op.y())),
            other => unreachable!("a device never passes on {other}, which `supports` refused"),
        }
        Ok(())
    }
}

fn copy(op: &StridedCopy, x: &[u8], y: &mut [u8]) {
    let size = op.x().dtype().size();
    for (from, to) in op.x().layout().offsets().zip(op.y().layout().offsets()) {
        y[to * size..][..size].copy_from_slice(&x[from * size..][..size]);
    }
}

/// The factor by which GELU multiplies its argument, for the forms that this backend knows.
fn gate(function: UnaryFunction) -> Option<fn(f64) -> f64> {
    match function {
        UnaryFunction::Gelu(GeluForm::Erf) => Some(|x| libm::erfc(-x / SQRT_2) / 2.0),
        UnaryFunction::Gelu(GeluForm::Tanh) => {
            Some(|x| 1.0 / (1.0 + (-(8.0 / PI).sqrt() * (x + 0.044715 * x.powi(3))).exp()))
        }
        _ => None,
    }
}

fn gelu(op: &Unary, x: &[u8], y: &mut [u8]) {
    let gate = gate(op.function()).expect("`supports` accepted it");
    let (dtype, size) = (op.x().dtype(), op.x().dtype().size());
    let x = &x[op.x().layout().offset() * size..op.x().buffer_size()];
    let y = &mut y[op.y().layout().offset() * size..];
    for (x, y) in x.chunks(size).zip(y.chunks_mut(size)) {
        let x = Scalar::from_bytes(dtype, x).map_or(f64::NAN, Scalar::to_f64);
        // At negative infinity the product alone would be NaN.
        let value = if x == f64::NEG_INFINITY {
            -0.0
        } else {
            x * gate(x)
        };
        y.copy_from_slice(&Scalar::Float(value).to_bytes(dtype)[..size]);
    }
}

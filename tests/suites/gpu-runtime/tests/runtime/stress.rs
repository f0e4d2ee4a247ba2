//! Many threads on shared devices. Each keeps a tensor of small integers and a copy of it on the
//! host, so that a wrong result of any op shows exactly, and stays until the next comparison.

use std::thread;

use compute_dispatch::{DType, Device, GeluForm, Graph, NormOptions, Result, Tensor};
use fastrand::Rng;
use hip_sim::Simulator;

use crate::harness::{assert_close, assert_same, on_hardware, open, stats, wavy};

const THREADS: usize = 16;
const SIDE: usize = 16;
const SHAPE: [usize; 2] = [SIDE, SIDE];

struct Worker {
    rng: Rng,
    state: Tensor,
    expected: Vec<f32>,
    /// The matrix that rotates each row one place to the left.
    rotation: Tensor,
    /// The input of `row_ops`, and its result.
    probe: [Tensor; 2],
    /// A graph that adds 1 to its tensor.
    increment: (Graph, Tensor),
}

fn row_ops(x: &Tensor) -> Result<Tensor> {
    x.gelu(GeluForm::Erf)?.layer_norm(NormOptions::new(1e-5))
}

impl Worker {
    fn new(device: &Device, seed: u64) -> Result<Self> {
        let rotation: Vec<_> = (0..SIDE * SIDE)
            .map(|i| f32::from(i / SIDE == (i + 1) % SIDE))
            .collect();
        let x = Tensor::from_slice(device, &wavy(SIDE * SIDE, seed as f32), &SHAPE)?;
        let y = row_ops(&x)?;
        assert_close(&y, &row_ops(&x.to_device(&open("reference"))?)?);
        let slot = Tensor::zeros(device, DType::F32, &SHAPE)?;
        let (graph, ()) = device.record(|| slot.affine_into(1.0, 1.0, &slot))?;
        Ok(Self {
            rng: Rng::with_seed(seed),
            state: Tensor::zeros(device, DType::F32, &SHAPE)?,
            expected: vec![0.0; SIDE * SIDE],
            rotation: Tensor::from_slice(device, &rotation, &SHAPE)?,
            probe: [x, y],
            increment: (graph, slot),
        })
    }

    /// Changes the state in a random way, and gives the number of ops that it took.
    fn step(&mut self) -> Result<usize> {
        let (state, device) = (&self.state, self.state.device());
        let (next, ops) = match self.rng.u8(0..7) {
            0 => {
                let terms: Vec<_> = (0..SIDE * SIDE)
                    .map(|_| f32::from(self.rng.i8(-9..=9)))
                    .collect();
                self.expected
                    .iter_mut()
                    .zip(&terms)
                    .for_each(|(sum, term)| *sum += term);
                (state.add(&Tensor::from_slice(device, &terms, &SHAPE)?)?, 1)
            }
            1 => {
                self.expected
                    .chunks_mut(SIDE)
                    .for_each(|row| row.rotate_left(1));
                (state.matmul(&self.rotation)?, 1)
            }
            2 => {
                let transposed =
                    (0..SIDE * SIDE).map(|i| self.expected[i % SIDE * SIDE + i / SIDE]);
                self.expected = transposed.collect();
                (state.t()?.copy()?, 1)
            }
            3 => (state.cast(DType::I32)?.cast(DType::F32)?, 2),
            4 => {
                let rows = SIDE + (self.rng.usize(..1 << 13) >> self.rng.u8(..13));
                let zeros = Tensor::zeros(device, DType::F32, &[rows, SIDE])?.narrow(
                    0,
                    rows - SIDE,
                    SIDE,
                )?;
                // The block goes back to the pool dirty.
                zeros.add_into(state, &zeros)?;
                (zeros, 1)
            }
            5 => (
                state.add(&row_ops(&self.probe[0])?.sub(&self.probe[1])?)?,
                4,
            ),
            _ => {
                let (graph, slot) = &self.increment;
                state.copy_into(slot)?;
                graph.replay()?;
                self.expected.iter_mut().for_each(|value| *value += 1.0);
                (slot.copy()?, 3)
            }
        };
        self.state = next;
        Ok(ops)
    }

    fn run(mut self, ops: usize) -> Result<()> {
        let mut done = 0;
        while done < ops {
            for _ in 0..self.rng.usize(1..40) {
                done += self.step()?;
            }
            assert_same(&self.state.to_vec()?, &self.expected);
            if self.rng.usize(..ops / 100) == 0 {
                self.state.device().trim()?;
            }
        }
        Ok(())
    }
}

/// Runs `ops` ops or more, and checks that all memory comes back.
fn stress(devices: &[Device], ops: usize) -> Result<()> {
    thread::scope(|scope| {
        for (seed, device) in devices.iter().cycle().take(THREADS).enumerate() {
            scope.spawn(move || {
                Worker::new(device, seed as u64)
                    .unwrap()
                    .run(ops / THREADS)
                    .unwrap()
            });
        }
    });
    for device in devices {
        device.trim()?;
        let stats = stats(device);
        assert_eq!((stats.in_use, stats.cached, stats.buffers), (0, 0, 0));
    }
    Ok(())
}

#[test]
fn sixteen_threads_on_two_simulated_cards() {
    Simulator::new().run(|| {
        let devices = ["rocm:0", "rocm:1"].map(open);
        // This opens rocBLAS, whose workspace stays.
        devices.iter().for_each(|device| drop(device.diagnostics()));
        let baseline = hip_sim::live(hip_sim::Object::Allocation);
        stress(&devices, 8000).unwrap();
        assert_eq!(hip_sim::live(hip_sim::Object::Allocation), baseline);
    });
}

#[test]
#[ignore = "needs the GPU that COMPUTE_DEVICE names"]
fn a_million_ops_on_hardware() {
    on_hardware(|device| {
        // A short run loads the kernels and the BLAS, which stay.
        let devices = [device.clone()];
        stress(&devices, 16_000)?;
        let baseline = stats(device).free.unwrap();
        stress(&devices, 1_000_000)?;
        let free = stats(device).free.unwrap();
        println!("the driver had {baseline} bytes free before, and has {free} after");
        assert!(free >= baseline);
        Ok(())
    });
}

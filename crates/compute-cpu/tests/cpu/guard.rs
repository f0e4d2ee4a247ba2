//! No kernel reads past either end of borrowed memory: a page that faults lies on each side.

use compute_core::op::Operand;
use compute_core::{DType, Device, Op, Result};

use crate::support::Order::{Columns, Rows};
use crate::support::devices;
use crate::{large, layouts, matmul};

/// A multiple of every page size in use.
const PAGE: usize = 64 << 10;

struct Mapping {
    start: *mut u8,
    usable: usize,
}

impl Mapping {
    fn new(size: usize) -> Self {
        let usable = size.next_multiple_of(PAGE);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: the mapping is new, and only its own middle is made accessible.
        unsafe {
            let all = libc::mmap(
                std::ptr::null_mut(),
                usable + 2 * PAGE,
                libc::PROT_NONE,
                flags,
                -1,
                0,
            );
            assert_ne!(all, libc::MAP_FAILED);
            let start = all.byte_add(PAGE);
            assert_eq!(
                libc::mprotect(start, usable, libc::PROT_READ | libc::PROT_WRITE),
                0
            );
            Self {
                start: start.cast(),
                usable,
            }
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and its buffers are gone.
        unsafe { libc::munmap(self.start.sub(PAGE).cast(), self.usable + 2 * PAGE) };
    }
}

fn run_against_both_guards(device: &Device, op: &Op) -> Result<()> {
    let sizes: Vec<usize> = op
        .inputs()
        .iter()
        .chain(op.outputs())
        .map(|operand: &Operand| operand.buffer_size())
        .collect();
    let mappings: Vec<Mapping> = sizes.iter().map(|&size| Mapping::new(size)).collect();
    for at_end in [false, true] {
        let lend = |(mapping, &size): (&Mapping, &usize)| {
            let offset = if at_end { mapping.usable - size } else { 0 };
            // SAFETY: the bytes are inside the mapping, which outlives the buffer.
            unsafe { compute_cpu::borrow_memory_mut(device, mapping.start.add(offset), size) }
        };
        let buffers = mappings
            .iter()
            .zip(&sizes)
            .map(lend)
            .collect::<Result<Vec<_>>>()?;
        let buffers: Vec<_> = buffers.iter().collect();
        let (inputs, outputs) = buffers.split_at(op.inputs().len());
        device.run(op, inputs, outputs)?;
    }
    Ok(())
}

#[test]
fn no_op_touches_memory_beside_its_operands() -> Result<()> {
    let mut ops = Vec::new();
    for (dtype, order) in [DType::F32, DType::F16, DType::F64]
        .into_iter()
        .flat_map(|dtype| [(dtype, Rows), (dtype, Columns)])
    {
        for shape in [[1, 1, 1], [2, 19, 7], [2, 37, 77]] {
            ops.extend(large::ops(dtype, shape, order, Rows)?);
        }
        for shape in [
            [1, 35, 67],
            [1, 131, 3],
            [9, 131, 7],
            [7, 45, 131],
            [23, 33, 5],
            [43, 19, 21],
            [50, 131, 71],
        ] {
            for orders in [[Rows, order, Rows], [Columns, order, Columns]] {
                ops.push(matmul::fused(matmul::product(dtype, shape, orders)).into());
            }
        }
    }
    for (seed, draw) in (1000..1100).zip(layouts::FAMILIES.iter().cycle()) {
        ops.push(draw(&mut layouts::Draws(seed, 0))?);
    }
    for device in devices() {
        ops.iter()
            .try_for_each(|op| run_against_both_guards(&device, op))?;
    }
    Ok(())
}

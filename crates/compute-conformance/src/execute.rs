//! Runs a case on a device so that whatever it does wrong shows.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{PoisonError, RwLock};

use compute_core::op::Operand;
use compute_core::{Buffer, Device, Error, Result};

use crate::case::operands;
use crate::judge::{judge, show};
use crate::op::gather::has_index_out_of_range;
use crate::pattern::unravel;
use crate::tensor::{Tensor, filled};
use crate::{Accuracy, Case, Failure, Fault};

/// The bytes after each tensor: more than a wave of 64 lanes stores at four bytes a lane.
pub(crate) const GUARD: usize = 512;
/// Fills outputs, and all of an input's buffer but its elements. It makes a NaN in every float.
pub(crate) const UNWRITTEN: u8 = 0xff;
/// Fills the rest of an output's buffer. It is no NaN, so that a stray copy of one shows.
const UNTOUCHED: u8 = 0xa5;

/// A device reports a bad index to whichever thread waits next, so such a case runs alone.
static BAD_INDICES: RwLock<()> = RwLock::new(());

pub(crate) fn check(case: &Case, device: &Device, guard: usize) -> Result<Accuracy, Failure> {
    let runs = observe(case, device, guard, 2)?;
    let accuracy = judge(case, &runs[0])?;
    for ((output, first), second) in case.op().outputs().iter().zip(&runs[0]).zip(&runs[1]) {
        if let Some(detail) = difference(output, first, second) {
            return Err(Failure::new(case, Fault::NotRepeatable, detail));
        }
    }
    Ok(accuracy)
}

/// The outputs of each of `repeats` runs, provided that nothing else was written.
pub(crate) fn observe(
    case: &Case,
    device: &Device,
    guard: usize,
    repeats: usize,
) -> Result<Vec<Vec<Tensor>>, Failure> {
    let failure = |fault, detail| Failure::new(case, fault, detail);
    let observed = catch_unwind(AssertUnwindSafe(|| Run::new(case, device, guard, repeats)));
    let run = match observed {
        Ok(run) => run.map_err(|error| failure(Fault::Error, error.to_string()))?,
        Err(payload) => {
            let text = payload.downcast_ref::<String>().map(String::as_str);
            let text = text.or(payload.downcast_ref::<&str>().copied());
            return Err(failure(Fault::Panic, text.unwrap_or("no message").into()));
        }
    };
    match run.misconduct(case) {
        Some((fault, detail)) => Err(failure(fault, detail)),
        None => Ok(run.outputs),
    }
}

/// Runs the op on `buffers`, waits, and says whether an index out of range was reported.
pub(crate) fn run_and_wait(case: &Case, device: &Device, buffers: &[&Buffer]) -> Result<bool> {
    let (inputs, outputs) = buffers.split_at(case.op().inputs().len());
    let mut reported = false;
    for step in [device.run(case.op(), inputs, outputs), device.synchronize()] {
        match step {
            Err(Error::IndexOutOfRange) if has_index_out_of_range(case) => reported = true,
            other => other?,
        }
    }
    Ok(reported)
}

struct Run {
    /// Every operand's buffer beforehand.
    before: Vec<Vec<u8>>,
    inputs_after: Vec<Vec<u8>>,
    outputs: Vec<Vec<Tensor>>,
    missed_bad_index: bool,
}

impl Run {
    fn new(case: &Case, device: &Device, guard: usize, repeats: usize) -> Result<Self> {
        let before = initial_buffers(case, guard)?;
        let bad_index = has_index_out_of_range(case);
        let _alone = bad_index.then(|| BAD_INDICES.write().unwrap_or_else(PoisonError::into_inner));
        let _shared =
            (!bad_index).then(|| BAD_INDICES.read().unwrap_or_else(PoisonError::into_inner));

        let buffers = before.iter().map(|bytes| device.upload(bytes));
        let buffers = buffers.collect::<Result<Vec<_>>>()?;
        let buffers: Vec<&Buffer> = buffers.iter().collect();
        let input_count = case.op().inputs().len();
        let (inputs, targets) = buffers.split_at(input_count);
        let mut outputs = Vec::new();
        let mut missed_bad_index = false;
        for repeat in 0..repeats {
            // The same buffers serve again, since a result may depend on their alignment.
            if repeat > 0 {
                let mut targets = targets.iter().zip(&before[input_count..]);
                targets.try_for_each(|(buffer, bytes)| buffer.write(0, bytes))?;
            }
            missed_bad_index |= run_and_wait(case, device, &buffers)? != bad_index;
            outputs.push(download(case.op().outputs(), targets)?);
        }
        let inputs_after = inputs.iter().map(|buffer| buffer.to_vec());
        Ok(Self {
            inputs_after: inputs_after.collect::<Result<_>>()?,
            before,
            outputs,
            missed_bad_index,
        })
    }

    fn misconduct(&self, case: &Case) -> Option<(Fault, String)> {
        let (inputs, outputs) = self.before.split_at(self.inputs_after.len());
        for ((input, before), after) in case
            .op()
            .inputs()
            .iter()
            .zip(inputs)
            .zip(&self.inputs_after)
        {
            if let Some(detail) = changes(input, before, after, "the buffer of input") {
                return Some((Fault::InputChanged, detail));
            }
        }
        for results in &self.outputs {
            for ((output, before), result) in case.op().outputs().iter().zip(outputs).zip(results) {
                let mut rightful = before.clone();
                result.place(output.layout(), &mut rightful);
                if let Some(detail) = changes(output, &rightful, &result.bytes, "the memory around")
                {
                    return Some((Fault::StrayWrite, detail));
                }
            }
        }
        let missed = "an index is out of range, but neither the op nor synchronize said so";
        self.missed_bad_index.then(|| (Fault::Error, missed.into()))
    }
}

pub(crate) fn download(outputs: &[Operand], buffers: &[&Buffer]) -> Result<Vec<Tensor>> {
    let pairs = outputs.iter().zip(buffers);
    pairs
        .map(|(output, buffer)| Ok(Tensor::new(**output, buffer.to_vec()?)))
        .collect()
}

pub(crate) fn initial_buffers(case: &Case, guard: usize) -> Result<Vec<Vec<u8>>> {
    let initial = |(index, operand): (usize, &Operand)| {
        let is_input = index < case.op().inputs().len();
        let gaps = if is_input { UNWRITTEN } else { UNTOUCHED };
        let mut bytes = filled(operand.buffer_size() + guard, gaps)?;
        match case.data().get(index) {
            Some(data) => data.place(operand.layout(), &mut bytes),
            None => {
                let size = operand.dtype().size();
                for position in operand.layout().offsets() {
                    bytes[position * size..][..size].fill(UNWRITTEN);
                }
            }
        }
        Ok(bytes)
    };
    operands(case.op()).enumerate().map(initial).collect()
}

fn changes(operand: &Operand, before: &[u8], after: &[u8], place: &str) -> Option<String> {
    if before == after {
        return None;
    }
    let (size, layout) = (operand.dtype().size(), operand.layout());
    let pairs = before.chunks(size).zip(after.chunks(size)).enumerate();
    let mut changed = pairs.filter(|(_, (before, after))| before != after);
    let (position, (_, value)) = changed.next()?;
    let (count, name, value) = (
        1 + changed.count(),
        operand.name(),
        show(operand.dtype(), value),
    );
    let total = before.len() / size;
    let start = layout.offsets().min().unwrap_or(0);
    let relation = match position {
        _ if position >= layout.extent() => format!(", {} past", position + 1 - layout.extent()),
        _ if position < start => format!(", {} before", start - position),
        _ => ", inside the span of".into(),
    };
    Some(format!(
        "{place} `{name}` changed, in {count} of {total} places\n\
         first: position {position}{relation} its elements, now holds {value}"
    ))
}

fn difference(output: &Operand, first: &Tensor, second: &Tensor) -> Option<String> {
    if first.bytes == second.bytes {
        return None;
    }
    let pairs = first.elements().zip(second.elements()).enumerate();
    let mut differing = pairs.filter(|(_, (first, second))| first != second);
    let (index, (first, second)) = differing.next()?;
    let [first, second] = [first, second].map(|element| show(output.dtype(), element));
    let (count, name) = (1 + differing.count(), output.name());
    let total = output.layout().len();
    let index = unravel(index, output.shape());
    Some(format!(
        "{count} of {total} elements of `{name}` differ between two runs, as after a race\n\
         first: {name}{index:?} was {first}, then {second}"
    ))
}

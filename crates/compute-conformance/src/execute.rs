//! Runs a case on a device so that whatever it does wrong shows.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{PoisonError, RwLock};

use compute_core::op::Operand;
use compute_core::{BadIndex, Buffer, Device, Error, Result};

use crate::finding::{Fault, Finding};
use crate::op;
use crate::problem::{Problem, operands};
use crate::tensor::{Tensor, UNWRITTEN, filled, show, unravel};

/// The bytes after each tensor: more than a wave of 64 lanes stores at four bytes a lane.
pub(crate) const GUARD: usize = 512;
/// Fills the rest of an output's buffer. It is no NaN, so that a stray copy of one shows.
pub(crate) const UNTOUCHED: u8 = 0xa5;

/// Some backends report a bad index to whichever thread waits next, so such a case runs alone.
static BAD_INDICES: RwLock<()> = RwLock::new(());

/// The outputs of each of `repeats` runs, provided that nothing else was written.
pub(crate) fn observe(
    problem: &Problem,
    device: &Device,
    guard: usize,
    repeats: usize,
) -> Result<Vec<Vec<Tensor>>, Finding> {
    let run = catching_panics(|| Ok(Run::new(problem, device, guard, repeats)?))?;
    run.check_conduct(problem)?;
    Ok(run.outputs)
}

pub(crate) fn catching_panics<T>(work: impl FnOnce() -> Result<T, Finding>) -> Result<T, Finding> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied());
        Err(Finding::new(
            Fault::Panic,
            text.unwrap_or("no message").into(),
        ))
    })
}

/// Runs the op on `buffers`, waits, and says whether an index out of range was reported.
pub(crate) fn run_and_wait(
    problem: &Problem,
    device: &Device,
    buffers: &[&Buffer],
) -> Result<bool> {
    let (inputs, outputs) = buffers.split_at(problem.op.inputs().len());
    let mut reported = false;
    for step in [
        device.run(&problem.op, inputs, outputs),
        device.synchronize(),
    ] {
        match step {
            Err(Error::IndexOutOfRange) if bad_index(problem)?.is_some() => reported = true,
            other => other?,
        }
    }
    Ok(reported)
}

pub(crate) fn bad_index(problem: &Problem) -> Result<Option<BadIndex>> {
    Ok(op::family(&problem.op)?.bad_index(problem))
}

/// A backend need not say which index was bad, but if it does, it must name the first.
fn check_report(first: BadIndex, reported: bool) -> Option<String> {
    if !reported {
        return Some("an index is out of range, but neither the op nor synchronize said so".into());
    }
    let named = BadIndex::last().filter(|&named| named != first)?;
    Some(format!(
        "it reported {named}, but the first one out of range is {first}"
    ))
}

struct Run {
    /// Every operand's buffer beforehand.
    before: Vec<Vec<u8>>,
    inputs_after: Vec<Vec<u8>>,
    outputs: Vec<Vec<Tensor>>,
    /// What was wrong with the report of a bad index.
    misreport: Option<String>,
}

impl Run {
    fn new(problem: &Problem, device: &Device, guard: usize, repeats: usize) -> Result<Self> {
        let before = initial_buffers(problem, guard)?;
        let first_bad = bad_index(problem)?;
        let bad_index = first_bad.is_some();
        let _alone = bad_index.then(|| BAD_INDICES.write().unwrap_or_else(PoisonError::into_inner));
        let _shared =
            (!bad_index).then(|| BAD_INDICES.read().unwrap_or_else(PoisonError::into_inner));

        let buffers = before.iter().map(|bytes| device.upload(bytes));
        let buffers = buffers.collect::<Result<Vec<_>>>()?;
        let buffers: Vec<&Buffer> = buffers.iter().collect();
        let input_count = problem.op.inputs().len();
        let (inputs, targets) = buffers.split_at(input_count);
        let mut outputs = Vec::new();
        let mut misreport = None;
        for repeat in 0..repeats {
            // The same buffers serve again, since a result may depend on their alignment.
            if repeat > 0 {
                let mut targets = targets.iter().zip(&before[input_count..]);
                targets.try_for_each(|(buffer, bytes)| buffer.write(0, bytes))?;
            }
            let reported = run_and_wait(problem, device, &buffers)?;
            misreport = misreport.or_else(|| check_report(first_bad?, reported));
            outputs.push(download(problem.op.outputs(), targets)?);
        }
        let inputs_after = inputs.iter().map(|buffer| buffer.to_vec());
        Ok(Self {
            inputs_after: inputs_after.collect::<Result<_>>()?,
            before,
            outputs,
            misreport,
        })
    }

    fn check_conduct(&self, problem: &Problem) -> Result<(), Finding> {
        let inputs = problem.op.inputs().iter().zip(&self.before);
        for ((input, before), after) in inputs.zip(&self.inputs_after) {
            if let Some(detail) = changes(input, before, after, "the buffer of input") {
                return Err(Finding::new(Fault::InputChanged, detail));
            }
        }
        for results in &self.outputs {
            let mut pairs = problem.op.outputs().iter().zip(results);
            pairs.try_for_each(|(output, result)| check_surroundings(output, result))?;
        }
        self.misreport
            .clone()
            .map_or(Ok(()), |detail| Err(Finding::new(Fault::Error, detail)))
    }
}

pub(crate) fn download(outputs: &[Operand], buffers: &[&Buffer]) -> Result<Vec<Tensor>> {
    let pairs = outputs.iter().zip(buffers);
    pairs
        .map(|(output, buffer)| Ok(Tensor::new(**output, buffer.to_vec()?)))
        .collect()
}

pub(crate) fn initial_buffers(problem: &Problem, guard: usize) -> Result<Vec<Vec<u8>>> {
    let initial = |(index, (operand, data)): (usize, (&Operand, &Option<Tensor>))| {
        let is_input = index < problem.op.inputs().len();
        image(
            operand,
            data.as_ref(),
            if is_input { UNWRITTEN } else { UNTOUCHED },
            guard,
        )
    };
    operands(&problem.op)
        .zip(&problem.data)
        .enumerate()
        .map(initial)
        .collect()
}

/// A buffer in which `operand` holds `data`, or else NaN, and all other bytes are `gaps`.
pub(crate) fn image(
    operand: &Operand,
    data: Option<&Tensor>,
    gaps: u8,
    guard: usize,
) -> Result<Vec<u8>> {
    let mut bytes = filled(operand.buffer_size() + guard, gaps)?;
    match data {
        Some(data) => data.place(operand.layout(), &mut bytes),
        None => {
            let size = operand.dtype().size();
            for position in operand.layout().offsets() {
                bytes[position * size..][..size].fill(UNWRITTEN);
            }
        }
    }
    Ok(bytes)
}

/// Fails if any byte of the buffer of `result` is no longer as [`image`] left it, but its elements.
pub(crate) fn check_surroundings(output: &Operand, result: &Tensor) -> Result<(), Finding> {
    let rightful = image(
        output,
        Some(result),
        UNTOUCHED,
        result.bytes.len() - output.buffer_size(),
    )?;
    match changes(output, &rightful, &result.bytes, "the memory around") {
        Some(detail) => Err(Finding::new(Fault::StrayWrite, detail)),
        None => Ok(()),
    }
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

pub(crate) fn difference(output: &Operand, first: &Tensor, second: &Tensor) -> Option<String> {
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

//! Takes an index out of range, which a kernel finds long after its call, back to its cause.
//!
//! Each op or graph that checks indices has a [`Report`] of its own. From its launch to the next
//! wait, all work is logged with the memory that it reads and writes. Usually no report has been
//! filled in by then, and the log is thrown away; otherwise it shows the [`Ledger`] which memory
//! holds something that came of the bad index.

mod ledger;
mod report;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use compute_core::{Call, Caller, Result};
use ledger::Ledger;
pub(super) use ledger::Verdict;
pub(super) use report::{Report, Reports};
use smallvec::SmallVec;

use super::{Memory, Runtime, Stream};
use crate::parallel::lock;

/// A log of this length, about 1 MiB, is ended by a wait. Drivers queue far fewer launches.
const LONGEST_LOG: usize = 8192;

/// The memory that an op or a whole graph reads and writes, by serial number.
#[derive(Default)]
pub(super) struct Flow {
    read: SmallVec<[u64; 4]>,
    written: SmallVec<[u64; 2]>,
    report: Option<Report>,
}

impl Flow {
    #[inline]
    pub(super) fn add(&mut self, call: &mut Call<'_, Memory>) {
        for input in call.inputs() {
            self.read.push(input.serial());
        }
        for output in call.outputs() {
            self.written.push(output.serial());
        }
    }
}

/// A graph's flow. Its replays share one report, which keeps the first bad index.
pub(super) struct GraphFlow {
    flow: Flow,
    /// The number of the thread whose replays are in the log, or 0.
    replayer: AtomicU64,
}

impl GraphFlow {
    pub(super) fn new(mut flow: Flow, report: Option<Report>) -> Arc<Self> {
        flow.report = report;
        let replayer = AtomicU64::new(0);
        Arc::new(Self { flow, replayer })
    }
}

enum Work {
    Op(Flow),
    Replay(Arc<GraphFlow>),
}

/// The part that the device's lock guards.
#[derive(Default)]
pub(super) struct Log {
    /// Queued work, with its thread if it checks indices.
    entries: Vec<(Work, Option<Caller>)>,
    ledger: Ledger,
}

/// The part that a drop of memory can reach, without the device's lock.
#[derive(Default)]
pub(super) struct Watch {
    /// Whether any memory may hold something that came of a bad index. Set under the device's lock.
    active: AtomicBool,
    dropped: Mutex<Vec<u64>>,
}

impl Watch {
    #[inline]
    fn is_active(&self) -> bool {
        self.active.load(Ordering::Relaxed)
    }

    #[inline]
    pub(super) fn note_drop(&self, serial: u64) {
        if self.is_active() {
            lock(&self.dropped).push(serial);
        }
    }
}

impl Runtime {
    /// Logs a call that is about to be queued.
    #[inline]
    pub(super) fn log_call(
        &self,
        stream: &mut Stream,
        call: &mut Call<'_, Memory>,
        report: Option<Report>,
    ) -> Result<()> {
        if report.is_none() && !self.watch.is_active() {
            return Ok(());
        }
        if stream.log.entries.len() >= LONGEST_LOG {
            self.settle(stream)?;
        }
        let giver = report.is_some().then(Caller::current);
        let mut flow = Flow::default();
        flow.add(call);
        flow.report = report;
        stream.log.entries.push((Work::Op(flow), giver));
        self.watch.active.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Logs a replay that is about to be queued.
    pub(super) fn log_replay(&self, stream: &mut Stream, graph: &Arc<GraphFlow>) -> Result<()> {
        let giver = graph.flow.report.is_some().then(Caller::current);
        if giver.is_none() && !self.watch.is_active() {
            return Ok(());
        }
        // One report cannot tell two threads' replays apart.
        let replayer = giver.as_ref().map_or(0, Caller::number);
        let shared = ![0, replayer].contains(&graph.replayer.load(Ordering::Relaxed));
        if shared || stream.log.entries.len() >= LONGEST_LOG {
            self.settle(stream)?;
        }
        graph.replayer.store(replayer, Ordering::Relaxed);
        let work = Work::Replay(Arc::clone(graph));
        stream.log.entries.push((work, giver));
        self.watch.active.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Waits for all queued work, and finds what this thread is to be told. `read` is the memory
    /// that it reads, if it does.
    pub(super) fn finish(&self, stream: &mut Stream, read: Option<&Memory>) -> Result<Verdict> {
        self.settle(stream)?;
        Ok(stream.log.ledger.judge(read.map(Memory::serial)))
    }

    /// Waits for all queued work, and moves what its reports say into the ledger.
    fn settle(&self, stream: &mut Stream) -> Result<()> {
        stream.wait()?;
        if !self.watch.is_active() {
            return Ok(());
        }
        let Log { entries, ledger } = &mut stream.log;
        for (work, giver) in entries.drain(..) {
            let flow = match &work {
                Work::Op(flow) => flow,
                Work::Replay(graph) => {
                    graph.replayer.store(0, Ordering::Relaxed);
                    &graph.flow
                }
            };
            ledger.spread(&flow.read, &flow.written);
            // SAFETY: the stream is idle, and stays so while we hold it.
            let found = flow.report.as_ref().and_then(|it| unsafe { it.take() });
            if let (Some(bad), Some(giver)) = (found, giver) {
                ledger.add(bad, giver, &flow.written);
            }
        }
        let mut dropped = lock(&self.watch.dropped);
        ledger.forget(&dropped);
        dropped.clear();
        let active = ledger.has_carriers();
        self.watch.active.store(active, Ordering::Relaxed);
        Ok(())
    }
}

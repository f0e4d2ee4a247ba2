use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use compute_dispatch::{DType, Device, Error, Result, Tensor};
use hip_sim::{Object, Simulator, live};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use crate::harness::{check_some_ops, simulated, stats};

on_every_gpu! {
    fn events_time_the_work_between_them(device) {
        let x = Tensor::zeros(device, DType::F32, &[1000])?;
        let count = |times| (0..times).try_for_each(|_| x.affine_into(1.0, 1.0, &x));
        count(1)?;
        let start = Instant::now();
        let elapsed = device.time(|| count(99))?;
        assert!(!elapsed.is_zero() && elapsed <= 2 * start.elapsed(), "{elapsed:?}");
        assert_eq!(x.to_vec::<f32>()?, [100.0; 1000]);
        Ok(())
    }
}

#[test]
fn timed_work_that_fails_gives_its_error_and_leaks_no_event() {
    simulated(Simulator::new(), |device| {
        assert_fails!(
            device.time(|| Err(Error::IndexOutOfRange)),
            Error::IndexOutOfRange
        );
        assert_eq!(live(Object::Event), 0);
        Ok(())
    });
}

/// Notes each span's name and, like a memory profiler, asks the device for its statistics.
struct SpanNames(Mutex<BTreeSet<&'static str>>, Device);

impl Subscriber for SpanNames {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }
    fn new_span(&self, span: &Attributes<'_>) -> Id {
        self.0.lock().unwrap().insert(span.metadata().name());
        stats(&self.1);
        Id::from_u64(1)
    }
    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &Event<'_>) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[test]
fn ops_compiles_and_transfers_have_spans() {
    let folder = tempfile::tempdir().unwrap();
    simulated(
        Simulator::new().env("COMPUTE_CACHE_DIR", folder.path()),
        |device| {
            let names = Arc::new(SpanNames(Mutex::default(), device.clone()));
            tracing::subscriber::with_default(names.clone(), || -> Result<()> {
                check_some_ops(device)?;
                device.diagnostics();
                device.record(|| device.alloc(4))?.0.replay()
            })?;
            let expected = [
                "op",
                "compile",
                "open_blas",
                "load",
                "allocate",
                "upload",
                "download",
                "build_graph",
                "replay",
            ];
            let names = names.0.lock().unwrap();
            assert!(names.is_superset(&expected.into()), "{names:?}");
            Ok(())
        },
    );
}

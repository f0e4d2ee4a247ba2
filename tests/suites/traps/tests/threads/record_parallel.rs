//! `Device::record_parallel`.

use compute_dispatch::{DType, Error, GeluForm, Policy, Result, Tensor, dispatch_gelu};
use rayon::prelude::*;

use crate::harness::{assert_refused, increment, indices, pool, scalar, table, value};

on_every_backend! {
    fn joined_ops_are_replayed_afresh(device) {
        let (input, weight) = (scalar(device, 1.0)?, scalar(device, 10.0)?);
        let (graph, sum) = device.record_parallel(|recorder| {
            let x = input.to_device(recorder)?;
            let term = |factor: u8| weight.mul(&x.affine(factor.into(), 0.0)?);
            let terms: Result<Vec<_>> = pool(4).install(|| (1..=8).into_par_iter().map(term).collect());
            let sum = Tensor::zeros(recorder, DType::F32, &[1])?;
            terms?.iter().try_for_each(|term| sum.add_into(term, &sum))?;
            assert_refused(value(&sum));
            Ok::<_, Error>(sum)
        })?;
        assert_eq!((value(&sum)?, sum.device()), (360.0, device));
        input.write(&[2.0_f32])?;
        graph.replay()?;
        assert_eq!(value(&sum)?, 720.0);
        let ops = graph.ops().len();
        assert_eq!((value(&sum.relu()?)?, graph.ops().len()), (720.0, ops));
        Ok(())
    }

    fn only_the_closures_ops_are_kept(device) {
        pool(1).install(|| {
            let (ours, theirs) = (scalar(device, 0.0)?, scalar(device, 0.0)?);
            let record = || device.record_parallel(|recorder| {
                rayon::yield_now();
                assert_eq!(value(&theirs)?, 1.0, "the other task has run in here");
                increment(&ours.to_device(recorder)?)
            });
            let (recorded, unrelated) = rayon::join(record, || increment(&theirs));
            unrelated.and(recorded?.0.replay())?;
            assert_eq!((value(&ours)?, value(&theirs)?), (2.0, 1.0));
            Ok(())
        })
    }

    fn an_input_that_missed_the_recorder_is_refused(device) {
        let (x, z) = (scalar(device, 1.0)?, scalar(device, 1.0)?);
        assert_refused(device.record_parallel(|_| pool(1).install(|| x.relu())));
        let (graph, _) = device.record_parallel(|recorder| z.to_device(recorder)?.add(&x.relu()?))?;
        x.write(&[2.0_f32])?;
        assert_refused(graph.replay());
        Ok(())
    }

    fn a_recorder_takes_writes_and_permuted_gathers_but_no_host_data(device) {
        let (table, at) = (table(device)?, indices(device, &[0; 4])?.reshape(&[2, 2])?);
        let (out, constant) = (Tensor::zeros(device, DType::F32, &[2, 2, 1])?, scalar(device, 0.0)?);
        let (graph, ()) = device.record_parallel(|recorder| {
            let policy = Policy::Strict(recorder.clone());
            assert_refused(dispatch_gelu(&[1.0_f32], GeluForm::Erf, &mut [0.0], &policy));
            assert_refused(recorder.record(|| Ok::<_, Error>(())));
            constant.to_device(recorder)?.write(&[4.0_f32])?;
            table.gather_rows_into(&at.to_device(recorder)?, &out.transpose(0, 1)?)
        })?;
        at.write(&[0_i64, 1, 0, 0])?;
        constant.fill(0.0)?;
        graph.replay()?;
        assert_eq!((out.to_vec::<f32>()?, value(&constant)?), (vec![5.0, 5.0, 6.0, 5.0], 4.0));
        Ok(())
    }
}

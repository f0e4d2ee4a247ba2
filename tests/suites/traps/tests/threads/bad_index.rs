//! Who hears of an index out of range, and what it leaves in memory.

use std::thread;

use compute_dispatch::{DType, Device, Error, Result, Tensor};

use crate::harness::{Other, increment, indices, pool, scalar, table, value};

const BAD: Result<()> = Err(Error::IndexOutOfRange);

/// Gathers row 7 of 2 into `out`. A CPU fails at once, and a GPU later.
fn gather_badly(out: &Tensor) -> Result<()> {
    let device = out.device();
    table(device)?.gather_rows_into(&indices(device, &[7])?, &out.reshape(&[1, 1])?)
}

fn read(tensor: &Tensor) -> Result<()> {
    value(tensor).map(drop)
}

/// Checks that `outcome`, or else a wait, has the error, and that it comes once.
#[track_caller]
fn assert_reported(device: &Device, outcome: Result<()>) {
    assert_eq!(outcome.and(device.synchronize()), BAD);
    assert_eq!(device.synchronize(), Ok(()));
}

on_every_backend! {
    fn a_bad_index_goes_to_the_thread_that_gave_it(device) {
        let (row, theirs, other) = (scalar(device, 1.0)?, scalar(device, 2.0)?, Other::new());
        let gathered = gather_badly(&row);
        assert_eq!(other.with(&theirs, value), Ok(2.0));
        assert_eq!(other.with(&theirs, |theirs| theirs.device().synchronize()), Ok(()));
        let message = gathered.and_then(|()| read(&row)).unwrap_err().to_string();
        assert!(message.contains("index 7 in a table of 2 rows"), "{message}");
        assert_eq!(value(&row), Ok(0.0));
        Ok(())
    }

    fn a_bad_index_leaves_the_same_bytes_everywhere(device) {
        let (table, at) = (table(device)?, indices(device, &[1, 0, 0, 1])?);
        let (rows, after) = (Tensor::zeros(device, DType::F32, &[4, 1])?, scalar(device, 0.0)?);
        let (graph, ()) = device.record(|| table.gather_rows_into(&at, &rows).and(increment(&after)))?;
        at.write(&[0_i64, 7, 1, 1])?;
        assert_reported(device, graph.replay());
        assert_eq!((rows.to_vec::<f32>()?, value(&after)?), (vec![5.0, 0.0, 6.0, 6.0], 2.0));

        // No view has these rows in order.
        let permuted = Tensor::full(device, DType::F32, &[2, 2, 1], 9.0)?;
        assert_reported(device, table.gather_rows_into(&at.reshape(&[2, 2])?, &permuted.transpose(0, 1)?));
        assert_eq!(permuted.to_vec::<f32>()?, [5.0, 6.0, 0.0, 6.0]);

        // A GPU stages a transposed table, and every device an input in the output's buffer.
        let wide = Tensor::from_slice(device, &[1.0_f32, 2.0, 3.0, 4.0], &[2, 2])?;
        let (staged, at) = (Tensor::full(device, DType::F32, &[2, 2], 9.0)?, indices(device, &[1, -1])?);
        assert_reported(device, wide.scatter_rows_into(&at, &staged.t()?));
        assert_eq!(staged.to_vec::<f32>()?, [9.0, 1.0, 9.0, 2.0]);
        assert_reported(device, wide.gather_rows_into(&at, &wide.t()?));
        assert_eq!(wide.to_vec::<f32>()?, [3.0, 0.0, 4.0, 0.0]);
        Ok(())
    }

    fn an_op_with_a_bad_index_is_still_recorded(device) {
        let (table, at, row) = (table(device)?, indices(device, &[7])?, scalar(device, 1.0)?);
        let (graph, outcome) = device.record(|| Ok::<_, Error>(table.gather_rows_into(&at, &row.reshape(&[1, 1])?)))?;
        assert_reported(device, outcome);
        at.write(&[1_i64])?;
        graph.replay()?;
        assert_eq!(value(&row)?, 6.0);
        Ok(())
    }

    fn a_result_carries_its_error_through_ops_graphs_and_threads(device) {
        let (row, own) = (scalar(device, 1.0)?, scalar(device, 2.0)?);
        let (graph, doubled) = device.record(|| row.affine(2.0, 0.0))?;
        let earlier = row.copy()?;
        let gathered = thread::scope(|scope| scope.spawn(|| gather_badly(&row)).join().unwrap());
        device.synchronize()?;
        graph.replay()?;
        let derived = doubled.add(&own)?;
        drop((graph, doubled, row));
        // These take over the memory that was dropped.
        let fresh = [scalar(device, 3.0)?, scalar(device, 3.0)?];
        fresh.iter().chain([&own, &earlier]).try_for_each(read)?;
        assert_eq!(gathered.and(read(&derived)), BAD);
        assert_eq!(value(&derived), Ok(2.0));
        Ok(())
    }

    fn the_giver_hears_even_after_another_thread_has(device) {
        let (row, other) = (scalar(device, 1.0)?, Other::new());
        let gathered = gather_badly(&row);
        assert_eq!(gathered.clone().and(other.with(&row, read)), BAD);
        assert_reported(device, gathered);
        Ok(())
    }

    fn a_workers_next_task_is_spared(device) {
        let (row, own, pool) = (scalar(device, 1.0)?, scalar(device, 2.0)?, pool(1));
        let gathered = pool.install(|| gather_badly(&row));
        pool.install(|| read(&own))?;
        assert_eq!(gathered.and(read(&row)), BAD);
        pool.install(|| read(&own).and(device.synchronize()))?;
        // With its result gone, no one else could hear of it.
        assert_eq!(pool.install(|| gather_badly(&own.copy()?)).and(pool.install(|| read(&own))), BAD);
        Ok(())
    }

    fn threads_that_share_a_graph_hear_of_their_own_replays(device) {
        let (table, at) = (table(device)?, indices(device, &[0])?);
        let (graph, _) = device.record(|| table.gather_rows(&at))?;
        graph.replay()?;
        at.write(&[7_i64])?;
        thread::scope(|scope| _ = scope.spawn(|| assert_reported(device, graph.replay())));
        device.synchronize()
    }

    fn each_bad_result_has_an_error_of_its_own(device) {
        let rows = [scalar(device, 1.0)?, scalar(device, 1.0)?];
        for (gathered, row) in rows.each_ref().map(gather_badly).into_iter().zip(&rows) {
            assert_eq!(gathered.and(read(row)), BAD);
        }
        device.synchronize()
    }

    /// This is past a page of reports, and past the longest log.
    fn an_error_outlasts_a_long_queue(device) {
        let (row, table, at) = (scalar(device, 1.0)?, table(device)?, indices(device, &[1])?);
        let gathered = Other::new().with(&row, gather_badly);
        let mut derived = row;
        for _ in 0..4200 {
            derived = derived.add(&table.gather_rows(&at)?)?;
        }
        assert_eq!(gathered.and(read(&derived)), BAD);
        assert_eq!(value(&derived), Ok(6.0 * 4200.0));
        Ok(())
    }
}

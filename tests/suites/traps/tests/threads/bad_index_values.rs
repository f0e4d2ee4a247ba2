//! The index and the table's size that come with the error.

use std::thread;

use compute_dispatch::{BadIndex, DType, Device, Error, Result, Tensor};

use crate::harness::{indices, table};

#[track_caller]
fn assert_names(device: &Device, outcome: Result<()>, index: i64, rows: usize) {
    assert_eq!(
        outcome.and(device.synchronize()),
        Err(Error::IndexOutOfRange)
    );
    assert_eq!(BadIndex::last(), Some(BadIndex::new(index, rows)));
}

on_every_backend! {
    fn the_first_bad_index_is_the_one_named(device) {
        let table = table(device)?;
        // Enough for several blocks of a GPU, and several threads of the CPU.
        let mut many = vec![1; 3000];
        (many[700], many[701], many[2999]) = (i64::MAX, -4, 2);
        let (at, rows) = (indices(device, &many)?, Tensor::zeros(device, DType::F32, &[3000, 1])?);
        assert_names(device, table.gather_rows(&at).map(drop), i64::MAX, 2);
        assert_names(device, rows.scatter_rows_into(&at, &table), i64::MAX, 2);
        for (dtype, index) in [(DType::I32, -3), (DType::U32, u32::MAX.into())] {
            let at = indices(device, &[0, index, 2])?.cast(dtype)?;
            assert_names(device, table.gather_rows(&at).map(drop), index, 2);
        }
        Ok(())
    }

    fn the_earliest_op_is_the_one_named(device) {
        let (small, large) = (table(device)?, Tensor::zeros(device, DType::F32, &[5, 1])?);
        let (first, second) = (indices(device, &[0, 9])?, indices(device, &[7])?);
        let both = || large.gather_rows(&first).and_then(|_| small.gather_rows(&second)).map(drop);
        assert_names(device, both(), 9, 5);
        first.fill(0)?;
        second.fill(0)?;
        let (graph, ()) = device.record(both)?;
        second.fill(7)?;
        assert_names(device, graph.replay(), 7, 2);
        first.fill(8)?;
        assert_names(device, graph.replay(), 8, 5);
        Ok(())
    }

    fn the_message_claims_no_values_that_are_not_known(device) {
        let at = indices(device, &[7])?;
        assert_names(device, table(device)?.gather_rows(&at).map(drop), 7, 2);
        let elsewhere = thread::spawn(|| (Error::IndexOutOfRange.to_string(), BadIndex::last()));
        let (message, values) = elsewhere.join().unwrap();
        assert!(!message.contains('7') && values.is_none(), "{message}");

        let empty = Tensor::zeros(device, DType::F32, &[0, 1])?;
        let message = empty.gather_rows(&at).unwrap_err().to_string();
        assert!(message.ends_with("a table of 0 rows") && BadIndex::last().is_none(), "{message}");
        Ok(())
    }
}

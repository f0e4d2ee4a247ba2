use std::thread;

use compute_dispatch::{DType, Error, Result, Tensor};
use hip_sim::{Object, Simulator, calls, live};

use crate::harness::{MIB, assert_same, open, simulated, wavy};

fn noise(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(len as u64).fill(&mut bytes);
    bytes
}

on_every_gpu! {
    fn any_size_arrives_whole_at_an_odd_offset(device) {
        let edges = [64 << 10, MIB, 2 * MIB].map(|edge| [edge - 1, edge, edge + 1]);
        for &size in edges.as_flattened().iter().chain(&[1, 27 * MIB + 5, 65 * MIB + 3]) {
            let (buffer, sent) = (device.alloc(size + 6)?, noise(size));
            buffer.write(3, &sent)?;
            assert_same(&buffer.to_vec()?, &[&[0; 3], &sent[..], &[0; 3]].concat());
            let mut received = vec![0; size];
            buffer.read(3, &mut received)?;
            assert_same(&received, &sent);
        }
        Ok(())
    }

    fn queued_uploads_keep_their_own_bytes(device) {
        for (size, count) in [(4, 10_000), (40_000, 50), (100_000, 9)] {
            let (buffer, sent) = (device.alloc(size * count)?, noise(size * count));
            let mut reused = vec![0; size];
            for (index, part) in sent.chunks(size).enumerate() {
                reused.copy_from_slice(part);
                buffer.write(index * size, &reused)?;
            }
            assert_same(&buffer.to_vec()?, &sent);
        }
        Ok(())
    }

    fn threads_transfer_at_once(device) {
        let round_trip = |size| {
            let sent = noise(size);
            (0..3).try_for_each(|_| device.upload(&sent)?.to_vec().map(|got| assert_same(&got, &sent)))
        };
        thread::scope(|scope| {
            let sizes = [100, 70_000, 5 * MIB, 9 * MIB];
            let threads = sizes.map(|size| scope.spawn(move || round_trip(size)));
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        })
    }

    fn a_large_plain_copy_respects_both_offsets(device) {
        let sent = noise(3 * MIB);
        let source = Tensor::from_slice(device, &sent, &[sent.len()])?;
        let target = Tensor::zeros(device, DType::U8, &[2 * MIB + 9])?;
        source.narrow(0, 5, 2 * MIB)?.copy_into(&target.narrow(0, 7, 2 * MIB)?)?;
        assert_same(&target.to_vec()?, &[&[0; 7], &sent[5..][..2 * MIB], &[0; 2]].concat());
        Ok(())
    }

    fn a_bad_index_is_reported_once_by_a_read_of_any_size(device) {
        let table = Tensor::zeros(device, DType::F32, &[4, 8])?;
        let indices = Tensor::from_slice(device, &[1_u32, 4], &[2])?;
        for size in [4, MIB] {
            let buffer = device.alloc(size)?;
            table.gather_rows(&indices)?;
            assert_fails!(buffer.to_vec::<u8>().map(drop), Error::IndexOutOfRange);
            device.synchronize()?;
        }
        Ok(())
    }
}

#[test]
fn small_uploads_do_not_wait_for_the_stream() {
    simulated(Simulator::new(), |device| {
        let token = Tensor::zeros(device, DType::U32, &[1])?;
        (0..1000_u32).try_for_each(|id| token.write(&[id]))?;
        assert_eq!(
            calls("hipStreamSynchronize") + calls("hipEventSynchronize"),
            0
        );
        assert_eq!(token.to_scalar::<u32>()?, 999);
        Ok(())
    });
}

#[test]
fn trim_frees_the_chunks_of_large_transfers() {
    simulated(Simulator::new(), |device| {
        let pinned = || (live(Object::PinnedAllocation), live(Object::Event));
        let (before, sent) = (pinned(), noise(5 * MIB));
        let buffer = device.upload(&sent)?;
        assert!(pinned() > before);
        device.trim()?;
        assert_eq!(pinned(), before);
        assert_same(&buffer.to_vec()?, &sent);
        Ok(())
    });
}

#[test]
fn tensors_move_between_cards_only_when_asked() {
    simulated(Simulator::new(), |device| -> Result<()> {
        let values = wavy(100_000, 0.0);
        let here = Tensor::from_slice(device, &values, &[values.len()])?;
        let there = here.to_device(&open("rocm:0"))?;
        assert_eq!(there.device().id(), "rocm:0");
        assert_same(&there.to_vec()?, &values);
        assert_fails!(here.add(&there), Error::DeviceMismatch { .. });
        Ok(())
    });
}

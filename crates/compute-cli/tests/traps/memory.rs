//! What `run` and `judge` need, and what they do when they cannot have it.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use compute_conformance::CaseFile;
use compute_core::DType::F32;
use tempfile::tempdir;

use crate::outside::file;
use crate::program::Folder;

thread_local! {
    static ALLOCATED: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes to `System` as it is.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are the same, and `memory` came from `System`.
        unsafe { System.dealloc(memory, layout) }
    }
}

fn rows(op: &str, mib: usize) -> Folder {
    let shape = [mib << 8, 1024];
    Folder::new(&[("op", op)], &[("x", F32, &shape, &vec![0.5; mib << 18])])
}

fn assert_runs_within_three_times(mib: usize) {
    let ops = [
        r#"{"op":"gelu"}"#,
        r#"{"op":"relu","in_place":true}"#,
        r#"{"op":"sum","axis":0}"#,
    ];
    for op in ops {
        let (status, text) =
            rows(op, mib).limited(&((3 * mib) << 10).to_string(), "run case -o out");
        assert_eq!(status, Some(0), "{text}");
    }
}

#[test]
fn run_takes_three_times_its_file_at_most() {
    // Up to 32 MiB, glibc keeps what is freed.
    assert_runs_within_three_times(36);
}

#[test]
#[ignore = "writes 720 MiB"]
fn run_takes_three_times_a_file_of_240_mib_at_most() {
    assert_runs_within_three_times(240);
}

/// It must either pass or be refused.
fn is_refused(folder: &Folder, kib: usize, arguments: &str) -> bool {
    match folder.limited(&kib.to_string(), arguments) {
        (Some(0), _) => false,
        (Some(2), text) if text.contains("error: ") => true,
        other => panic!("{arguments} in {kib} KiB: {other:?}"),
    }
}

#[test]
fn short_of_memory_is_status_2() {
    let folder = rows(r#"{"op":"softmax"}"#, 4);
    folder.expect("run case -o case", 0, &[]);
    let commands = [
        "run case -o out",
        "judge case",
        "check --op softmax --dtype f32 --cases 50 --threads 1",
    ];
    for arguments in commands {
        let limits = [4, 6, 8, 10, 12, 14, 16, 20, 24, 32, 48, 64].map(|mib| mib << 10);
        let refusals = limits
            .into_iter()
            .take_while(|&kib| is_refused(&folder, kib, arguments));
        assert!(refusals.count() > 0, "{arguments}");
    }
    let mut names = folder
        .0
        .path()
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().file_name());
    assert!(
        names.all(|name| name == "case" || name == "out"),
        "a draft was left"
    );
}

#[test]
fn a_thread_that_has_its_stack_and_no_more_is_status_2() {
    let folder = Folder(tempdir().unwrap());
    let arguments = "check --op relu --dtype f32 --cases 1 --threads 1";
    // The limits span a stack of 2 MiB, in steps finer than the stack for signals that follows it.
    let limits = (4096..6400).step_by(8);
    assert!(
        limits
            .filter(|&kib| is_refused(&folder, kib, arguments))
            .count()
            > 0
    );
}

fn assert_a_shared_weight_is_cheap([m, k, n]: [usize; 3]) {
    let (a, b, y) = (
        vec![0.5; m * k],
        vec![0.5; k * n],
        vec![k as f64 / 4.0; m * n],
    );
    let [flat, batched] = [&[m][..], &[m, 1]].map(|rows| {
        let [a_shape, y_shape] = [k, n].map(|columns| [rows, &[columns]].concat());
        let tensors = [
            ("a", F32, &a_shape[..], &a[..]),
            ("b", F32, &[k, n], &b),
            ("y", F32, &y_shape, &y),
        ];
        let file = CaseFile::from_bytes(&file(&[("op", r#"{"op":"matmul"}"#)], &tensors)).unwrap();
        let before = ALLOCATED.get();
        file.judge().unwrap().unwrap();
        ALLOCATED.get() - before
    });
    assert!(
        batched <= flat + flat / 10,
        "{batched} bytes against {flat}"
    );
}

#[test]
fn judge_does_not_expand_a_weight_that_a_batch_shares() {
    assert_a_shared_weight_is_cheap([128, 96, 384]);
    // This weight is larger than a slab.
    assert_a_shared_weight_is_cheap([3, 768, 3072]);
}

#[test]
#[ignore = "takes ten seconds"]
fn judge_does_not_expand_a_weight_that_512_rows_share() {
    assert_a_shared_weight_is_cheap([512, 768, 3072]);
}

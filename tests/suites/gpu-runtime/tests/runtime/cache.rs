use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use compute_dispatch::Device;
use compute_dispatch::gpu::kernel_stats;
use hip_sim::{Simulator, calls};

use crate::harness::{check_some_ops, open, output_of, processes, simulated};

/// Commands that check some ops on the cache in a folder, and print the cache's counts.
fn programs(device: &Device) -> impl Fn(&Path) -> Command {
    let process = processes(|| {
        check_some_ops(device)?;
        let stats = kernel_stats(device)?;
        println!("\ncounts {} {}", stats.compiled, stats.from_disk);
        Ok(())
    });
    move |folder| {
        let mut command = process();
        command.env("COMPUTE_CACHE_DIR", folder);
        command
    }
}

/// The modules that a program compiled, and those that it found on disk.
fn counts(mut program: Command) -> (usize, usize) {
    let output = output_of(&mut program);
    let line = output.lines().find_map(|line| line.strip_prefix("counts "));
    let (compiled, from_disk) = line.unwrap().split_once(' ').unwrap();
    (compiled.parse().unwrap(), from_disk.parse().unwrap())
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

on_every_gpu! {
    fn a_warm_cache_needs_no_compiler_and_a_damaged_one_is_rebuilt(device) {
        let (program, folder) = (programs(device), tempfile::tempdir().unwrap());
        let folder = &folder.path().join("not/yet/made");
        let (modules, _) = counts(program(folder));
        assert_eq!(counts(program(folder)), (0, modules));

        let entries = files(folder);
        assert_eq!(entries.len(), modules);
        let bytes = fs::read(&entries[0]).unwrap();
        let mut flipped = fs::read(&entries[1]).unwrap();
        flipped[100] ^= 1;
        fs::write(&entries[0], &bytes[..bytes.len() / 2]).unwrap();
        fs::write(&entries[1], flipped).unwrap();
        // This one is whole, but another kernel's.
        fs::write(&entries[2], bytes).unwrap();
        assert_eq!(counts(program(folder)), (3, modules - 3));
        assert_eq!(counts(program(folder)), (0, modules));
        Ok(())
    }

    fn a_folder_that_cannot_be_written_only_costs_time(device) {
        let program = programs(device);
        // Permissions would not stop root, but nobody can make a folder inside a file.
        let file = tempfile::NamedTempFile::new().unwrap();
        let (compiled, from_disk) = counts(program(&file.path().join("cache")));
        assert!(compiled >= 3 && from_disk == 0);
        Ok(())
    }

    fn sixteen_processes_share_an_empty_cache_while_some_are_killed(device) {
        let (program, folder) = (programs(device), tempfile::tempdir().unwrap());
        let mut children: Vec<_> = (0..16).map(|_| program(folder.path()).spawn().unwrap()).collect();
        // The first file shows that they have started to fill the cache.
        while files(folder.path()).is_empty() && children[0].try_wait().unwrap().is_none() {
            sleep(Duration::from_millis(1));
        }
        for (index, child) in children.iter_mut().enumerate().step_by(3) {
            child.kill().unwrap();
            sleep(Duration::from_millis(index as u64));
        }
        let mut killed = 0;
        for (index, child) in children.into_iter().enumerate() {
            let status = child.wait_with_output().unwrap().status;
            killed += usize::from(status.code().is_none());
            assert!(status.success() || (index % 3 == 0 && status.code().is_none()), "{index}: {status}");
        }
        assert!(killed > 0, "all had finished before they were killed");
        assert_eq!(counts(program(folder.path())).0, 0, "the survivors left a whole cache");
        Ok(())
    }
}

#[test]
fn threads_that_race_for_a_kernel_load_and_resolve_it_once() {
    simulated(Simulator::new(), |device| {
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| check_some_ops(device).unwrap());
            }
        });
        let loads = || ["hipModuleLoadData", "hipModuleGetFunction"].map(calls);
        let after_the_race = loads();
        assert_eq!(after_the_race, [3, 3]);
        check_some_ops(device)?;
        assert_eq!(loads(), after_the_race);
        Ok(())
    });
}

#[test]
fn cards_share_entries_only_with_their_own_architecture() {
    let folder = tempfile::tempdir().unwrap();
    let simulator = Simulator::new().devices("gfx90a,gfx1100,gfx90a");
    simulator.env("COMPUTE_CACHE_DIR", folder.path()).run(|| {
        let compiles = ["rocm:0", "rocm:1", "rocm:2"].map(|name| {
            let before = calls("hiprtcCompileProgram");
            check_some_ops(&open(name)).unwrap();
            calls("hiprtcCompileProgram") - before
        });
        assert_eq!(compiles, [3, 3, 0]);
    });
}

//! Starting processes on the simulator.

use std::cell::Cell;
use std::ffi::{OsStr, OsString};
use std::process::{Command, Output};
use std::{env, thread};

/// The exit status of a process that broke one of the simulator's rules.
pub const VIOLATION_STATUS: i32 = 99;

const RUN_SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/run");
/// Tells a child which of its test's closures to run.
const CLOSURE_VARIABLE: &str = "HIP_SIM_TEST_CLOSURE";
const FINISHED: &str = "hip-sim: the closure finished";

thread_local! {
    static CLOSURES_SEEN: Cell<usize> = const { Cell::new(0) };
}

/// The settings of a simulated installation: by default ROCm 6 with a gfx90a and a gfx1100.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Simulator {
    variables: Vec<(OsString, OsString)>,
    hidden: bool,
}

impl Simulator {
    /// The default installation.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the cards, as architectures separated by commas. There may be none.
    pub fn devices(self, architectures: &str) -> Self {
        self.env("HIP_SIM_DEVICES", architectures)
    }

    /// Lays the libraries out as ROCm 5, 6 or 7 does.
    pub fn rocm(self, major: u32) -> Self {
        self.env("HIP_SIM_ROCM", major.to_string())
    }

    /// Lays the libraries out for a release such as 7.2, and gives them its faults.
    pub fn release(self, major: u32, minor: u32) -> Self {
        self.rocm(major).env("HIP_SIM_MINOR", minor.to_string())
    }

    /// Leaves rocBLAS out of the installation.
    pub fn without_rocblas(self) -> Self {
        self.env("HIP_SIM_ROCBLAS", "0")
    }

    /// Sets the memory of each card.
    pub fn memory_mib(self, mebibytes: usize) -> Self {
        self.env("HIP_SIM_MEMORY_MIB", mebibytes.to_string())
    }

    /// Builds the installation, but points neither `ROCM_PATH` nor the loader at it.
    pub fn hidden(mut self) -> Self {
        self.hidden = true;
        self
    }

    /// Sets an environment variable of the child.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.variables
            .push((name.as_ref().into(), value.as_ref().into()));
        self
    }

    /// A command that starts `program` on the simulator, under the command's own process id.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(RUN_SCRIPT);
        if self.hidden {
            command.args(["env", "-uROCM_PATH", "-uHIP_PATH", "-uLD_LIBRARY_PATH"]);
        }
        command.arg(program).envs(self.variables.iter().cloned());
        command
    }

    /// Runs `body` on the simulator, by running the current test again in a child process.
    ///
    /// A test may call this several times. Its code before the call runs in the child too, where
    /// earlier closures are skipped; its code after the call does not.
    ///
    /// # Panics
    /// If the child fails, breaks a rule of the simulator, or never finishes `body`.
    #[track_caller]
    pub fn run(&self, body: impl FnOnce()) {
        if let Some(output) = self.output(body) {
            let finished = String::from_utf8_lossy(&output.stdout).contains(FINISHED);
            assert!(
                output.status.success() && finished,
                "failed on {self:?}\n{}",
                transcript(&output)
            );
        }
    }

    /// Like [`run`](Self::run), for a `body` that must fail with `message` in its standard error.
    #[track_caller]
    pub fn run_expecting_failure(&self, message: &str, body: impl FnOnce()) {
        if let Some(output) = self.output(body) {
            let explained = String::from_utf8_lossy(&output.stderr).contains(message);
            assert!(
                !output.status.success() && explained,
                "did not fail with {message:?} on {self:?}\n{}",
                transcript(&output)
            );
        }
    }

    /// What the child did; `None` inside a child that was started for a later closure.
    fn output(&self, body: impl FnOnce()) -> Option<Output> {
        let closure = CLOSURES_SEEN.replace(CLOSURES_SEEN.get() + 1).to_string();
        if let Ok(wanted) = env::var(CLOSURE_VARIABLE) {
            if wanted == closure {
                body();
                println!("{FINISHED}");
                std::process::exit(0);
            }
            return None;
        }
        let current = thread::current();
        let test = current.name().expect("called on a test's own thread");
        let output = self
            .command(env::current_exe().expect("the test program has a path"))
            .args([test, "--exact", "--include-ignored", "--nocapture"])
            .env(CLOSURE_VARIABLE, closure)
            .output();
        Some(output.expect("the simulator's script starts"))
    }
}

fn transcript(output: &Output) -> String {
    format!(
        "{}\n{}{}",
        output.status,
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    )
}

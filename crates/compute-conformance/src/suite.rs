//! Runs generated cases of every op and dtype.

use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use compute_core::{DType, Device, Error, Op, Result};

use crate::accuracy::Standard;
use crate::case::Case;
use crate::check::check;
use crate::execute;
use crate::failure::Failure;
use crate::file::CaseFile;
use crate::group::{Cases, Group, NamedCase};
use crate::op::{self, Entry};
use crate::report::{Outcome, Report};

/// The default number of cases for each unit of a family's weight.
const CASES_PER_WEIGHT: usize = 40;

/// Runs the default [`Suite`] on `device`. Ops that it lacks are skipped.
///
/// # Panics
/// With the whole report, if a case fails. Failures are saved under the temporary folder.
#[track_caller]
pub fn assert_conforms(device: &Device) {
    let suite = Suite::new().save_failures(std::env::temp_dir().join("compute-failures"));
    match suite.run(device) {
        Ok(report) => report.assert_passed(),
        Err(error) => panic!("{error}"),
    }
}

/// Which cases to run. A case depends only on the seed, its op, its dtype and its number.
///
/// Some cases of gather and scatter have an index out of range, which some backends report to whichever
/// thread waits next. Give the device no other work while those run, except through this crate.
///
/// ```
/// use compute_conformance::Suite;
/// use compute_core::DType;
///
/// let suite = Suite::new().ops(["softmax"]).dtypes([DType::BF16]).cases(10).seed(7);
/// suite.run(&compute_reference::device())?.assert_passed();
/// # Ok::<(), compute_core::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Suite {
    seed: u64,
    cases: Option<usize>,
    ops: Vec<String>,
    dtypes: Vec<DType>,
    threads: Option<usize>,
    require_all: bool,
    standard: Standard,
    folder: Option<PathBuf>,
    given: Option<Vec<NamedCase>>,
}

// A case may hold a custom op, which costs it these traits. A suite only reads its cases.
impl std::panic::UnwindSafe for Suite {}
impl std::panic::RefUnwindSafe for Suite {}

impl Suite {
    /// Every op and dtype, from seed 0, on all cores.
    pub fn new() -> Self {
        Self::default()
    }

    /// Generates other cases.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Shares at least `total` cases among the ops and dtypes. Each gets one or more, and the
    /// intricate ones get most.
    pub fn cases(self, total: usize) -> Self {
        let cases = Some(total);
        Self { cases, ..self }
    }

    /// Keeps only these of [`op_names`](crate::op_names). None at all keeps every op.
    pub fn ops(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let ops = names.into_iter().map(Into::into).collect();
        Self { ops, ..self }
    }

    /// Keeps only these dtypes. None at all keeps every dtype.
    pub fn dtypes(self, dtypes: impl IntoIterator<Item = DType>) -> Self {
        let dtypes = dtypes.into_iter().collect();
        Self { dtypes, ..self }
    }

    /// Uses the device from this many threads, at least one.
    pub fn threads(self, threads: usize) -> Self {
        let threads = Some(threads);
        Self { threads, ..self }
    }

    /// Whether a case that the device does not support fails. By default it is skipped, unless it
    /// is a copy, which is mandatory. Later versions add ops and dtypes, so name yours with
    /// [`Suite::ops`] and [`Suite::dtypes`].
    pub fn require_all(self, require_all: bool) -> Self {
        Self {
            require_all,
            ..self
        }
    }

    /// What results are held to; by default, [`Standard::WorstCase`].
    pub fn standard(self, standard: Standard) -> Self {
        Self { standard, ..self }
    }

    /// Saves each failure as a case file in `folder`, which is created when needed.
    pub fn save_failures(self, folder: impl Into<PathBuf>) -> Self {
        let folder = Some(folder.into());
        Self { folder, ..self }
    }

    /// The cases that it would run, for a caller that chooses among them.
    #[doc(hidden)]
    pub fn generate(&self) -> Result<Vec<NamedCase>> {
        let mut cases = Vec::new();
        for group in self.groups()? {
            let (name, dtype) = group.name_and_dtype();
            for number in 0..group.count {
                let case = Case(group.problem(self.seed, number)?);
                cases.push(NamedCase { name, dtype, case });
            }
        }
        Ok(cases)
    }

    /// Runs these cases in place of generated ones. Those of a name and dtype must be neighbours.
    #[doc(hidden)]
    pub fn only(self, cases: Vec<NamedCase>) -> Self {
        let given = Some(cases);
        Self { given, ..self }
    }

    /// Runs the cases. Each op and dtype stops at its first failure, and shrinks it.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] if an op's name is unknown, or the filters leave nothing to run;
    /// [`Error::OutOfMemory`], which says nothing of whether the device is right.
    pub fn run(&self, device: &Device) -> Result<Report> {
        self.run_with_progress(device, |_, _| ())
    }

    /// Like [`Suite::run`], and tells `progress` how many cases are done, of how many.
    pub fn run_with_progress(
        &self,
        device: &Device,
        progress: impl Fn(usize, usize) + Sync,
    ) -> Result<Report> {
        let groups = self.groups()?;
        let total = groups.iter().map(|group| group.count).sum();
        let (next, done) = (AtomicUsize::new(0), AtomicUsize::new(0));
        // All threads work down one list of every case, so none idles while another finishes.
        let locate = |mut position: usize| {
            groups.iter().find_map(|group| {
                let found = (position < group.count).then_some((group, position));
                position = position.wrapping_sub(group.count);
                found
            })
        };
        self.on_threads(|| {
            while let Some((group, number)) = locate(next.fetch_add(1, Ordering::Relaxed)) {
                self.run_case(device, group, number)?;
                progress(done.fetch_add(1, Ordering::Relaxed) + 1, total);
            }
            Ok(())
        })?;
        let unfinished = AtomicUsize::new(0);
        self.on_threads(|| {
            while let Some(group) = groups.get(unfinished.fetch_add(1, Ordering::Relaxed)) {
                self.shrink_and_save(device, &mut group.outcome());
            }
            Ok(())
        })?;
        let outcomes = groups.iter().map(|group| group.outcome().clone());
        Ok(Report::new(device, self.seed, outcomes.collect()))
    }

    fn on_threads(&self, work: impl Fn() -> Result<()> + Sync) -> Result<()> {
        let cores = || thread::available_parallelism().map_or(1, NonZero::get);
        thread::scope(|scope| {
            // A thread that cannot be started only makes the run slower.
            let helpers: Vec<_> = (1..self.threads.unwrap_or_else(cores))
                .map_while(|_| thread::Builder::new().spawn_scoped(scope, &work).ok())
                .collect();
            let own = work();
            let joined = helpers.into_iter().map(|helper| helper.join());
            joined
                .map(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .fold(own, Result::and)
        })
    }

    fn groups(&self) -> Result<Vec<Group<'_>>> {
        if let Some(given) = &self.given {
            let alike = given.chunk_by(|a, b| (a.name, a.dtype) == (b.name, b.dtype));
            let groups = alike.map(|cases| Group {
                cases: Cases::Given(cases),
                count: cases.len(),
                outcome: Mutex::new(Outcome::new(cases[0].name, cases[0].dtype)),
            });
            return Ok(groups.collect());
        }
        self.ops
            .iter()
            .try_for_each(|name| op::member(name).map(drop))?;
        let mut chosen = Vec::new();
        for entry @ (member, _) in op::MEMBERS.iter() {
            if self.ops.is_empty() || self.ops.iter().any(|name| name == member.name) {
                let wanted = |dtype: &&DType| self.dtypes.is_empty() || self.dtypes.contains(dtype);
                chosen.extend(
                    member
                        .dtypes
                        .iter()
                        .filter(wanted)
                        .map(|&dtype| (entry, dtype)),
                );
            }
        }
        if chosen.is_empty() {
            let dtypes: Vec<_> = self.dtypes.iter().map(|dtype| dtype.name()).collect();
            let (ops, dtypes) = (self.ops.join(", "), dtypes.join(", "));
            return Err(Error::InvalidArgument {
                op: "check",
                detail: format!("none of the ops ({ops}) takes any of the dtypes ({dtypes})"),
            });
        }
        let weights: usize = chosen.iter().map(|(entry, _)| entry.0.weight).sum();
        let total = self.cases.unwrap_or(weights * CASES_PER_WEIGHT);
        let group = |(entry, dtype): (&'static Entry, DType)| Group {
            cases: Cases::Generated(entry),
            count: total
                .saturating_mul(entry.0.weight)
                .div_ceil(weights)
                .max(1),
            outcome: Mutex::new(Outcome::new(entry.0.name, dtype)),
        };
        Ok(chosen.into_iter().map(group).collect())
    }

    fn run_case(&self, device: &Device, group: &Group<'_>, number: usize) -> Result<()> {
        if group.outcome().failed_before(number) {
            return Ok(());
        }
        let problem = group.problem(self.seed, number)?;
        let mandatory = self.require_all || matches!(problem.op, Op::Copy(_));
        if !mandatory && !device.supports(&problem.op) {
            group.outcome().skipped += 1;
            return Ok(());
        }
        let result = check(&problem, device, guard(number), self.standard);
        let error = result
            .as_ref()
            .err()
            .and_then(|found| found.error.as_deref());
        if let Some(error @ Error::OutOfMemory { .. }) = error {
            return Err(error.clone());
        }
        let result = result.map_err(|finding| Failure::new(&problem, finding, self.standard));
        let mut outcome = group.outcome();
        match result {
            Ok(accuracy) => {
                outcome.passed += 1;
                outcome.accuracy.merge(accuracy);
            }
            Err(_) if outcome.failed_before(number) => {}
            Err(failure) => outcome.failure = Some((number, failure)),
        }
        Ok(())
    }

    fn shrink_and_save(&self, device: &Device, outcome: &mut Outcome) {
        let Some((number, failure)) = outcome.failure.take() else {
            return;
        };
        let mut failure = failure.shrink_with(device, guard(number));
        if let Some(folder) = &self.folder {
            let id = device.id().replace(|c: char| !c.is_alphanumeric(), "");
            let (op, dtype, seed) = (outcome.op(), outcome.dtype(), self.seed);
            let path = folder.join(format!("{id}-{op}-{dtype}-{seed}-{number}.safetensors"));
            let origin = [("device", device.id().into()), ("seed", seed.to_string())];
            // If the folder cannot be made, saving says why.
            let _ = std::fs::create_dir_all(folder);
            let saved = CaseFile::of_failure(&failure, &origin).and_then(|file| file.save(&path));
            failure.note_saved(saved.map(|()| path).map_err(|error| error.to_string()));
        }
        outcome.failure = Some((number, failure));
    }
}

/// Some buffers end with their tensor, so that a memory checker sees a read past the end.
fn guard(number: usize) -> usize {
    if number % 4 == 2 { 0 } else { execute::GUARD }
}

//! The report of `compute check`, as text and as JSON.

use std::time::Instant;

use compute_conformance::{Outcome, Report};
use compute_core::Device;
use serde_json::{Value, json};

use crate::bench::brief::Timings;
use crate::info::Description;
use crate::quick::{Coverage, Replay};
use crate::{Result, print};

/// All that a check found.
pub(crate) struct Findings {
    pub(crate) tables: Vec<Table>,
    pub(crate) extras: Option<Extras>,
}

/// The cases of one run of the suite.
pub(crate) struct Table {
    title: Option<String>,
    /// Whether a vendor's BLAS was set aside for it.
    own_gemm: bool,
    pub(crate) report: Report,
    seconds: f64,
}

/// What only a quick check has.
pub(crate) struct Extras {
    pub(crate) replay: Replay,
    pub(crate) coverage: Coverage,
    pub(crate) timings: Timings,
    pub(crate) modules: Option<u64>,
}

impl Table {
    pub(crate) fn new(
        title: Option<String>,
        own_gemm: bool,
        report: Report,
        start: Instant,
    ) -> Self {
        Self {
            title,
            own_gemm,
            report,
            seconds: start.elapsed().as_secs_f64(),
        }
    }

    fn print(&self, device: &Device) -> Result<()> {
        let title = self.title.as_ref().map(|title| format!("{title}. "));
        let (title, report, seconds) = (title.unwrap_or_default(), &self.report, self.seconds);
        print(format_args!("\n{title}{report}, in {seconds:.1} s"))?;
        if let Some(path) = report.failures().find_map(|failure| failure.path()) {
            let setting = if self.own_gemm {
                "COMPUTE_BLAS=own "
            } else {
                ""
            };
            let path = path.display();
            print(format_args!(
                "To replay: {setting}compute run {path} --device {device} -o out.safetensors"
            ))?;
        }
        Ok(())
    }
}

impl Findings {
    pub(crate) fn passed(&self) -> bool {
        self.tables.iter().all(|table| table.report.passed())
            && self
                .extras
                .iter()
                .all(|extras| extras.replay.passed() && !extras.timings.any_wrong())
    }

    pub(crate) fn print(&self, device: &Device, description: &Description) -> Result<()> {
        let (version, os, arch) = (
            env!("CARGO_PKG_VERSION"),
            std::env::consts::OS,
            std::env::consts::ARCH,
        );
        print(format_args!(
            "compute {version} on {os} {arch}\n{description}"
        ))?;
        self.tables
            .iter()
            .try_for_each(|table| table.print(device))?;
        if let Some(extras) = &self.extras {
            print(format_args!("\n{}", extras.replay))?;
            print(format_args!("\n{}\n\n{}", extras.timings, extras.coverage))?;
            if let Some(modules) = extras.modules {
                print(format_args!("Loaded {modules} kernel modules"))?;
            }
            print(if self.passed() { "PASSED" } else { "FAILED" })?;
        }
        Ok(())
    }

    pub(crate) fn to_json(&self, seed: u64, device: &Device, description: &Description) -> Value {
        let (mut results, mut passed) = (Vec::new(), 0);
        for Table { title, report, .. } in &self.tables {
            for outcome in report.outcomes() {
                let mut result = outcome_json(outcome);
                if let Some(title) = title {
                    result["table"] = title.as_str().into();
                }
                results.push(result);
                passed += outcome.cases_passed();
            }
        }
        let mut all = json!({
            "version": env!("CARGO_PKG_VERSION"),
            "device": device.id(),
            "info": description.to_json(),
            "seed": seed,
            "passed": self.passed(),
            "cases_passed": passed,
            "seconds": self.tables.iter().map(|table| table.seconds).sum::<f64>(),
            "results": results,
        });
        if let Some(extras) = &self.extras {
            all["replay"] = extras.replay.to_json();
            all["coverage"] = extras.coverage.to_json();
            all["timings"] = extras.timings.to_json();
            all["modules"] = extras.modules.into();
        }
        all
    }
}

fn outcome_json(outcome: &Outcome) -> Value {
    let failure = outcome.failure().map(|failure| {
        json!({
            "fault": failure.fault().name(),
            "explanation": failure.to_string(),
            "case_file": failure.path().map(|path| path.display().to_string()),
        })
    });
    json!({
        "op": outcome.op(),
        "dtype": outcome.dtype().name(),
        "cases_passed": outcome.cases_passed(),
        "passed": failure.is_none(),
        "error_at_worst_share": outcome.accuracy().error_at_worst_share(),
        "worst_share_of_bound": outcome.accuracy().worst_share(),
        "worst_share_of_tight_limit": outcome.accuracy().tight_share(),
        "failure": failure,
    })
}

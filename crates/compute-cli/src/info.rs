//! `compute info`.

use std::fmt;

use clap::Args;
use compute_core::{Device, DeviceInfo, Error, GpuInfo};
use compute_rocm::VendorReport;
use serde_json::{Map, Value, json};

use crate::{Result, Verdict, print};

#[derive(Args)]
pub(crate) struct InfoArgs {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &InfoArgs) -> Result<Verdict> {
    let hosts = ["cpu", "reference"].map(compute_dispatch::device);
    let hosts = hosts
        .into_iter()
        .map(|host| Ok(Description::of_open(&host?)));
    let hosts = hosts.collect::<Result<Vec<_>>>()?;
    let vendors = [compute_rocm::report(), compute_cuda::report()].map(Vendor::new);
    let auto = compute_dispatch::device("auto");

    if args.json {
        let cards = vendors.iter().flat_map(|vendor| &vendor.cards);
        let devices: Vec<_> = hosts
            .iter()
            .chain(cards)
            .map(Description::to_json)
            .collect();
        print(json!({
            "version": env!("CARGO_PKG_VERSION"),
            "auto": auto.as_ref().ok().map(Device::id),
            "auto_problem": auto.as_ref().err().map(problem_json),
            "devices": devices,
            "vendors": vendors.iter().map(Vendor::to_json).collect::<Vec<_>>(),
        }))?;
        return Ok(Verdict::Fine);
    }
    print(format_args!("compute {}", env!("CARGO_PKG_VERSION")))?;
    hosts
        .iter()
        .try_for_each(|host| print(format_args!("\n{host}")))?;
    for vendor in &vendors {
        print(format_args!("\n{vendor}"))?;
        let mut cards = vendor.cards.iter();
        cards.try_for_each(|card| print(format_args!("\n{card}")))?;
    }
    match auto {
        Ok(device) => print(format_args!("\nauto: {device}"))?,
        Err(error) => print(format_args!("\nauto: {error}"))?,
    }
    Ok(Verdict::Fine)
}

struct Vendor {
    name: &'static str,
    facts: Vec<(String, String)>,
    cards: Vec<Description>,
    /// Why there is no card, or why some cannot be described.
    problems: Vec<Error>,
}

impl Vendor {
    fn new(report: VendorReport) -> Self {
        let (mut cards, mut problems) = (Vec::new(), Vec::new());
        for card in report.devices.unwrap_or_else(|error| vec![Err(error)]) {
            match card {
                Ok(info) => cards.push(Description::of_card(info)),
                Err(error) => problems.push(error),
            }
        }
        Self {
            name: report.name,
            facts: report.diagnostics,
            cards,
            problems,
        }
    }

    fn to_json(&self) -> Value {
        json!({
            "name": self.name,
            "available": self.cards.iter().any(|card| card.problem.is_none()),
            "diagnostics": facts_json(&self.facts),
            "problems": self.problems.iter().map(problem_json).collect::<Vec<_>>(),
        })
    }
}

impl fmt::Display for Vendor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.cards.len() {
            0 => write!(f, "{}: no device found", self.name)?,
            1 => write!(f, "{}: 1 device", self.name)?,
            count => write!(f, "{}: {count} devices", self.name)?,
        }
        let mut facts = self.facts.iter();
        facts.try_for_each(|(name, fact)| write_fact(f, name, fact))?;
        let mut problems = self.problems.iter();
        problems.try_for_each(|problem| write_problem(f, problem))
    }
}

/// All that is known of a device.
pub(crate) struct Description {
    info: DeviceInfo,
    free_memory: Option<usize>,
    diagnostics: Vec<(String, String)>,
    problem: Option<Error>,
}

impl Description {
    pub(crate) fn of_open(device: &Device) -> Self {
        let memory = device.memory_stats();
        Self {
            info: device.info().clone(),
            free_memory: memory.clone().ok().flatten().and_then(|stats| stats.free),
            diagnostics: device.diagnostics(),
            problem: memory.err(),
        }
    }

    /// Adds what is known of its vendor's installation.
    pub(crate) fn with_installation(mut self) -> Self {
        let installation = match self.info.id.split_once(':') {
            Some(("rocm", _)) => compute_rocm::report().diagnostics,
            Some(("cuda", _)) => compute_cuda::report().diagnostics,
            _ => Vec::new(),
        };
        self.diagnostics.extend(installation);
        self
    }

    fn of_card(info: DeviceInfo) -> Self {
        match compute_dispatch::device(&info.id) {
            Ok(device) => Self::of_open(&device),
            Err(error) => Self {
                info,
                free_memory: None,
                diagnostics: Vec::new(),
                problem: Some(error),
            },
        }
    }

    pub(crate) fn to_json(&self) -> Value {
        let gpu = self.info.gpu.as_ref().map(|gpu| {
            json!({
                "architecture": gpu.architecture,
                "wave_size": gpu.wave_size,
                "compute_units": gpu.compute_units,
                "total_memory": gpu.total_memory,
                "free_memory": self.free_memory,
                "integrated": gpu.integrated,
                "pci_address": gpu.pci_address,
                "max_threads_per_block": gpu.max_threads_per_block,
                "max_shared_memory": gpu.max_shared_memory,
                "max_grid": gpu.max_grid,
                "driver_version": gpu.driver_version,
                "runtime_version": gpu.runtime_version,
            })
        });
        json!({
            "id": self.info.id,
            "name": self.info.name,
            "gpu": gpu,
            "diagnostics": facts_json(&self.diagnostics),
            "problem": self.problem.as_ref().map(problem_json),
        })
    }

    fn write_gpu(&self, f: &mut fmt::Formatter<'_>, gpu: &GpuInfo) -> fmt::Result {
        let mut memory = format!("{} MiB", gpu.total_memory >> 20);
        if let Some(free) = self.free_memory {
            memory += &format!(", {} MiB free", free >> 20);
        }
        let kind = if gpu.integrated {
            "integrated"
        } else {
            "discrete"
        };
        let [x, y, z] = gpu.max_grid;
        let (threads, shared) = (gpu.max_threads_per_block, gpu.max_shared_memory >> 10);
        write_fact(f, "architecture", &gpu.architecture)?;
        write_fact(f, "wave size", gpu.wave_size)?;
        write_fact(f, "compute units", gpu.compute_units)?;
        write_fact(f, "memory", memory)?;
        write_fact(f, "kind", kind)?;
        write_fact(f, "PCI address", &gpu.pci_address)?;
        write_fact(
            f,
            "block limits",
            format_args!("{threads} threads, {shared} KiB shared"),
        )?;
        write_fact(f, "grid limits", format_args!("{x} x {y} x {z}"))?;
        write_fact(f, "driver version", &gpu.driver_version)?;
        write_fact(f, "runtime version", &gpu.runtime_version)
    }
}

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.info.id, self.info.name)?;
        if let Some(gpu) = &self.info.gpu {
            self.write_gpu(f, gpu)?;
        }
        let mut diagnostics = self.diagnostics.iter();
        diagnostics.try_for_each(|(name, fact)| write_fact(f, name, fact))?;
        let mut problem = self.problem.iter();
        problem.try_for_each(|problem| write_problem(f, problem))
    }
}

fn write_fact(f: &mut fmt::Formatter<'_>, name: &str, fact: impl fmt::Display) -> fmt::Result {
    write!(f, "\n  {name:<16} {fact}")
}

fn write_problem(f: &mut fmt::Formatter<'_>, problem: &Error) -> fmt::Result {
    let Error::Unavailable {
        device,
        reason,
        remedy,
    } = problem
    else {
        return write_fact(f, "problem", problem);
    };
    write_fact(f, "unavailable", format_args!("{device}: {reason}"))?;
    write_fact(f, "what to do", remedy)
}

fn problem_json(problem: &Error) -> Value {
    match problem {
        Error::Unavailable {
            device,
            reason,
            remedy,
        } => {
            json!({ "device": device, "reason": reason, "remedy": remedy })
        }
        other => json!({ "reason": other.to_string() }),
    }
}

fn facts_json(facts: &[(String, String)]) -> Map<String, Value> {
    let entry = |(name, fact): &(String, String)| (name.clone(), fact.as_str().into());
    facts.iter().map(entry).collect()
}

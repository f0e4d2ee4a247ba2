//! Spends a budget of kernel modules on the cases that reach most. It knows no op or kernel by
//! name, so one that is added is reached too.

use std::collections::BTreeSet;

use compute_conformance::NamedCase;
use compute_core::DType;
use compute_gpu::survey::{KernelName, Needs};

type Candidate = (NamedCase, Needs);

/// Something for a case to reach.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Goal {
    // From the most wanted to the least.
    Family(&'static str),
    FamilyIn16Bits(&'static str),
    Op(&'static str),
    Entry(&'static str, &'static str),
    /// The dtype's place in the order of preference, and the op.
    OpInDtype(usize, &'static str),
}

fn goals((named, needs): &Candidate) -> Vec<Goal> {
    let op = named.case.op();
    let mut operands = op.inputs().iter().chain(op.outputs());
    if operands.any(|operand| operand.layout().is_empty()) {
        return Vec::new();
    }
    let mut dtypes = [DType::F32, DType::BF16, DType::F16]
        .iter()
        .chain(DType::ALL);
    let place = dtypes.position(|&dtype| dtype == named.dtype).unwrap_or(0);
    let mut goals = vec![Goal::Op(named.name), Goal::OpInDtype(place, named.name)];
    for &KernelName { family, entry, .. } in &needs.kernels {
        goals.extend([Goal::Family(family), Goal::Entry(family, entry)]);
        goals.extend((named.dtype.is_half()).then_some(Goal::FamilyIn16Bits(family)));
    }
    goals
}

fn modules(needs: &Needs) -> impl Iterator<Item = &String> {
    needs.kernels.iter().map(|kernel| &kernel.module)
}

pub(super) struct Budget {
    modules: usize,
    spent: BTreeSet<String>,
    /// Room is kept for any one of these.
    reserved: Vec<Needs>,
}

impl Budget {
    pub(super) fn new(modules: usize, reserved: Vec<Needs>) -> Self {
        let spent = BTreeSet::new();
        Self {
            modules,
            spent,
            reserved,
        }
    }

    pub(super) fn spend(&mut self, needs: &Needs) {
        self.spent.extend(modules(needs).cloned());
    }

    /// Meets each goal in turn with its cheapest case, and gives every case that is then free.
    pub(super) fn spend_on(mut self, candidates: Vec<Candidate>) -> Vec<NamedCase> {
        let reached: Vec<_> = candidates.iter().map(goals).collect();
        for goal in reached.iter().flatten().collect::<BTreeSet<_>>() {
            let all = candidates.iter().zip(&reached);
            let fitting = all.filter(|(_, goals)| goals.contains(goal));
            // Of equals, one in 16 bits meets a later goal too.
            let price =
                |(named, needs): &&Candidate| (self.cost(modules(needs)), !named.dtype.is_half());
            if let Some((_, cheapest)) = fitting.map(|(candidate, _)| candidate).min_by_key(price)
                && self.affords(cheapest)
            {
                self.spend(cheapest);
            }
        }
        let is_free = |(_, needs): &Candidate| self.cost(modules(needs)) == 0;
        let free = candidates.into_iter().filter(is_free);
        free.map(|(named, _)| named).collect()
    }

    fn cost<'a>(&self, modules: impl Iterator<Item = &'a String>) -> usize {
        let new = modules.filter(|module| !self.spent.contains(*module));
        new.collect::<BTreeSet<_>>().len()
    }

    fn affords(&self, needs: &Needs) -> bool {
        self.reserved.iter().all(|reserved| {
            self.spent.len() + self.cost(modules(needs).chain(modules(reserved))) <= self.modules
        })
    }
}

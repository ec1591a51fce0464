//! The sequence of sweeps that makes up the optimizer.
//!
//! The first sweep builds SSA and simplifies single nodes. Then each *round* lets several passes make their
//! changes in one draft, and sweeps again only if there are any. `docs/optimizer.md` lists the passes of each.

use alloc::vec::Vec;

use ir_core::{Block, Body, Draft, Module, Sweep, Symbol};

use crate::branches::{Branches, TailCalls};
use crate::loops::LoopOptimizer;
use crate::sccp::Sccp;
use crate::simplify::Simplifier;
use crate::slots::{Outlook, Slots};
use crate::{Expansions, Passes, headers};

const SIMPLIFYING: Passes =
    Passes::LOADS.union(Passes::DEAD_STORES).union(Passes::FACTS).union(Passes::BUILTINS).union(Passes::ADDRESSES);
const FOR_LOOPS: Passes = Passes::INVERSION.union(Passes::HOISTING).union(Passes::PROMOTION).union(Passes::WIDENING);
const FOR_BRANCHES: Passes = Passes::THREADING.union(Passes::IF_CONVERSION).union(Passes::MERGING);
const FOR_CALLS: Passes = Passes::TAIL_CALLS.union(Passes::RECURSION);
const FOR_COUNTED_LOOPS: Passes =
    Passes::PEELING.union(Passes::CARRYING).union(Passes::VECTORIZING).union(Passes::UNROLLING);
const DRAFTING: Passes = FOR_LOOPS.union(FOR_BRANCHES).union(Passes::SCCP).union(FOR_CALLS);

/// How deep a nest of loops can be peeled from the inside out, less one.
const MAX_REPEATS: usize = 3;

/// Without [`Passes::REPEAT`], a larger function is not swept more often for its structs or counted loops.
const MAX_THRICE_SWEPT_NODES: usize = 3000;

/// Nor is a larger one vectorized: its loops then seldom are what it spends its time in.
const MAX_VECTORIZED_NODES: usize = 600;

/// Is shown the name and the result of each step.
type Observe<'a> = dyn FnMut(&'static str, &Body) + 'a;

/// What stays the same through the rounds over one function.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// The module that the function is in.
    pub module: &'a Module,
    /// Its symbol.
    pub symbol: Symbol,
    /// The optimizations to run.
    pub passes: Passes,
    /// With these, most of legalization is done on the way.
    pub expansions: Option<Expansions<'a>>,
}

/// Optimizes bodies. It keeps its memory from one to the next.
#[derive(Debug, Default)]
pub struct Optimizer {
    sweep: Sweep,
    draft: Draft,
    simplifier: Simplifier,
    sccp: Sccp,
    loops: LoopOptimizer,
    branches: Branches,
    tail_calls: TailCalls,
    slots: Slots,
    spare: Body,
    /// The loop headers of the draft.
    headers: Vec<Block>,
    /// Whether signed divisions by constants wait for a later sweep, which may know that no dividend is negative.
    spares_divisions: bool,
    /// Whether some have waited, or a slot has.
    needs_sweep: bool,
    exhausted: Passes,
}

impl Optimizer {
    /// Replaces `into` with an optimized, canonical copy of a verified body. `observe` is shown the name and the
    /// result of each step.
    pub fn run(&mut self, job: Job<'_>, source: &Body, into: &mut Body, observe: &mut Observe<'_>) {
        let Job { module, passes, expansions, .. } = job;
        (self.spares_divisions, self.needs_sweep) = (passes.intersects(DRAFTING), false);
        match expansions {
            Some(mut expansions) if !passes.intersects(SIMPLIFYING) && passes.contains(Passes::MEM2REG) => {
                self.sweep.run(source, into, &mut expansions);
            }
            _ => {
                let mut simplify = self.simplifier.rewrite(module, passes, expansions, self.spares_divisions);
                self.sweep.run(source, into, &mut simplify);
                self.needs_sweep = simplify.has_spared_division;
            }
        }
        self.exhausted = if self.sweep.ran_out_of_budget() { Passes::MEM2REG } else { Passes::empty() };
        observe("ssa", into);
        self.free_slots(job, into, observe);
        if !passes.intersects(DRAFTING | Passes::SPLITTING) {
            return;
        }

        self.loops.reset();
        self.restructure(job, into);
        observe("restructure", into);
        let mut last_passes = self.loops.prospects() | Passes::UNROLLING;
        if passes.contains(Passes::REPEAT) {
            for _ in 0..MAX_REPEATS {
                let has_changed = self.optimize_counted_loops(job, into, Passes::PEELING | Passes::CARRYING, observe);
                self.restructure(job, into);
                observe("repeat", into);
                if !has_changed {
                    break;
                }
            }
            last_passes = FOR_COUNTED_LOOPS;
        } else if into.nodes().len() > MAX_THRICE_SWEPT_NODES {
            last_passes = Passes::UNROLLING;
        } else {
            if into.nodes().len() > MAX_VECTORIZED_NODES {
                last_passes -= Passes::VECTORIZING;
            }
            if self.loops.has_short_nest() && last_passes.contains(Passes::PEELING) {
                self.optimize_counted_loops(job, into, Passes::PEELING, observe);
            }
        }
        self.spares_divisions = false;
        self.optimize_counted_loops(job, into, last_passes, observe);
        if self.needs_sweep {
            self.sweep_again(job, into);
        }
    }

    /// A round of the passes that work on any loop or branch.
    fn restructure(&mut self, job: Job<'_>, body: &mut Body) {
        let Job { module, passes, .. } = job;
        self.begin_round(body);
        let draft = &mut self.draft;
        if !self.sweep.saw_extra_entry() {
            if !self.headers.is_empty() {
                if passes.contains(Passes::SCCP) && !self.sccp.run(draft, &self.headers) {
                    self.exhausted |= Passes::SCCP;
                }
                if passes.intersects(FOR_LOOPS) && !self.loops.run(module, draft, &self.headers, passes) {
                    self.exhausted |= passes & FOR_LOOPS;
                }
            }
            if passes.intersects(FOR_BRANCHES) {
                let is_thrifty = !(passes.contains(Passes::REPEAT) || self.needs_sweep || self.loops.has_found_loop());
                self.branches.run(module, draft, passes, is_thrifty);
            }
            if passes.intersects(FOR_CALLS) {
                self.tail_calls.run(job, draft);
            }
        }
        self.spares_divisions &= passes.contains(Passes::REPEAT)
            || (self.loops.prospects().contains(Passes::PEELING)
                && self.draft.body().nodes().len() <= MAX_THRICE_SWEPT_NODES);
        self.end_round(job, body, self.needs_sweep);
    }

    /// A round of those of `wanted` that the job has. Returns whether they have changed anything.
    fn optimize_counted_loops(
        &mut self,
        job: Job<'_>,
        body: &mut Body,
        wanted: Passes,
        observe: &mut Observe<'_>,
    ) -> bool {
        let passes = job.passes & wanted;
        if passes.is_empty() || self.headers.is_empty() || self.sweep.saw_extra_entry() {
            return false;
        }
        self.begin_round(body);
        let changes = self.loops.run_on_counted(job, &mut self.draft, &self.headers, passes);
        self.end_round(job, body, false);
        if self.loops.has_grown_enough() {
            self.exhausted |= passes;
        }
        if !changes.is_empty() {
            observe("counted", body);
        }
        if changes.contains(Passes::PEELING) {
            self.free_slots(job, body, observe);
        }
        !changes.is_empty()
    }

    fn begin_round(&mut self, body: &mut Body) {
        self.headers.clear();
        self.headers.extend(headers(body));
        self.draft.begin(body);
    }

    fn end_round(&mut self, job: Job<'_>, body: &mut Body, sweeps_anyway: bool) {
        if !sweeps_anyway && !self.draft.is_changed() {
            return self.draft.abandon(body);
        }
        let mut simplify = self.simplifier.rewrite(job.module, job.passes, job.expansions, self.spares_divisions);
        self.sweep.run_draft(&mut self.draft, body, &mut simplify);
        self.needs_sweep = simplify.has_spared_division;
    }

    /// Sees to the slots that the sweeps so far have uncovered.
    fn free_slots(&mut self, job: Job<'_>, body: &mut Body, observe: &mut Observe<'_>) {
        if body.slots().is_empty() || !job.passes.contains(Passes::MEM2REG | Passes::SPLITTING) {
            return;
        }
        match self.slots.survey(body) {
            Outlook::Hopeless => return,
            Outlook::NeedsSweep => {}
            Outlook::NeedsSplit
                if body.nodes().len() > MAX_THRICE_SWEPT_NODES && !job.passes.contains(Passes::REPEAT) =>
            {
                return;
            }
            Outlook::NeedsSplit => {
                self.sweep.run(body, &mut self.spare, &mut self.slots);
                core::mem::swap(body, &mut self.spare);
                observe("split", body);
            }
        }
        self.needs_sweep = true;
        // This cannot wait for the next round if there are loops, whose counters may be among the slots.
        if headers(body).next().is_some() {
            self.sweep_again(job, body);
        }
    }

    fn sweep_again(&mut self, job: Job<'_>, body: &mut Body) {
        let mut simplify = self.simplifier.rewrite(job.module, job.passes, job.expansions, self.spares_divisions);
        self.sweep.run(body, &mut self.spare, &mut simplify);
        self.needs_sweep = simplify.has_spared_division;
        core::mem::swap(body, &mut self.spare);
    }

    /// The optimizations that stopped short in the last run, to keep compile time linear.
    pub fn exhausted_budgets(&self) -> Passes {
        self.exhausted
    }
}

//! The sequence of sweeps that makes up the optimizer.
//!
//! The first sweep builds SSA and simplifies single nodes. Then each *round* lets all the other passes make their
//! changes in one draft, and sweeps again only if there are any.

use alloc::vec::Vec;

use ir_core::{Block, Body, Draft, Module, Sweep};

use crate::branches::{Branches, TailCalls};
use crate::escapes::Escapes;
use crate::loops::LoopOptimizer;
use crate::sccp::Sccp;
use crate::simplify::Simplifier;
use crate::{Expansions, Passes, headers};

const SIMPLIFYING: Passes =
    Passes::LOADS.union(Passes::DEAD_STORES).union(Passes::FACTS).union(Passes::BUILTINS).union(Passes::ADDRESSES);
const FOR_LOOPS: Passes = Passes::INVERSION.union(Passes::HOISTING).union(Passes::PROMOTION).union(Passes::WIDENING);
const FOR_BRANCHES: Passes = Passes::THREADING.union(Passes::IF_CONVERSION);
const DRAFTING: Passes = FOR_LOOPS.union(FOR_BRANCHES).union(Passes::SCCP).union(Passes::TAIL_CALLS);

/// What stays the same through the rounds over one function.
#[derive(Clone, Copy)]
struct Job<'a> {
    module: &'a Module,
    passes: Passes,
    expansions: Option<Expansions<'a>>,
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
    escapes: Escapes,
    /// The loop headers of the draft.
    headers: Vec<Block>,
    exhausted: Passes,
}

impl Optimizer {
    /// Replaces `into` with an optimized, canonical copy of a verified body. With `expansions` it does most of
    /// legalization on the way. `observe` is shown the name and the result of each step.
    pub fn run(
        &mut self,
        module: &Module,
        source: &Body,
        into: &mut Body,
        passes: Passes,
        expansions: Option<Expansions<'_>>,
        observe: &mut dyn FnMut(&'static str, &Body),
    ) {
        let mut needs_sweep = false;
        match expansions {
            Some(mut expansions) if !passes.intersects(SIMPLIFYING) && passes.contains(Passes::MEM2REG) => {
                self.sweep.run(source, into, &mut expansions);
            }
            _ => {
                let mut simplify = self.simplifier.rewrite(module, passes, expansions);
                simplify.spares_divisions = passes.intersects(DRAFTING);
                self.sweep.run(source, into, &mut simplify);
                needs_sweep = simplify.has_spared_division;
            }
        }
        self.exhausted = if self.sweep.ran_out_of_budget() { Passes::MEM2REG } else { Passes::empty() };
        observe("ssa", into);

        let job = Job { module, passes, expansions };
        if passes.intersects(DRAFTING) {
            self.round(job, into, |this| this.restructure(module, passes) || needs_sweep);
            observe("restructure", into);
        }
        let has_short_loop = self.loops.take_short_loop();
        if passes.contains(Passes::PEELING)
            && (has_short_loop || passes.contains(Passes::REPEAT) && !self.headers.is_empty())
        {
            self.round(job, into, |this| this.unroll(module, Passes::PEELING));
            observe("peel", into);
        }
        if passes.contains(Passes::REPEAT) {
            self.round(job, into, |this| this.restructure(module, passes));
            self.loops.take_short_loop();
            observe("repeat", into);
        }
        if passes.contains(Passes::UNROLLING) && !self.headers.is_empty() {
            self.round(job, into, |this| this.unroll(module, Passes::UNROLLING));
            observe("unroll", into);
        }
    }

    /// Lets `edit` change a draft of the body. Sweeps if it does, or if it returns true.
    fn round(&mut self, job: Job<'_>, body: &mut Body, edit: impl FnOnce(&mut Optimizer) -> bool) {
        self.headers.clear();
        self.headers.extend(headers(body));
        self.draft.begin(body);
        if edit(self) || self.draft.is_changed() {
            let mut simplify = self.simplifier.rewrite(job.module, job.passes, job.expansions);
            self.sweep.run_draft(&mut self.draft, body, &mut simplify);
        } else {
            self.draft.abandon(body);
        }
    }

    fn unroll(&mut self, module: &Module, passes: Passes) -> bool {
        if !self.sweep.saw_extra_entry() {
            self.loops.unroll(module, &mut self.draft, &self.headers, passes);
        }
        false
    }

    /// Returns whether a sweep would pay even if nothing was changed.
    fn restructure(&mut self, module: &Module, passes: Passes) -> bool {
        let draft = &mut self.draft;
        if self.sweep.saw_extra_entry() {
            return false;
        }
        if !self.headers.is_empty() {
            if passes.contains(Passes::SCCP) && !self.sccp.run(draft, &self.headers) {
                self.exhausted |= Passes::SCCP;
            }
            if passes.intersects(FOR_LOOPS) && !self.loops.run(module, draft, &self.headers, passes) {
                self.exhausted |= passes & FOR_LOOPS;
            }
        }
        if passes.intersects(FOR_BRANCHES) {
            self.branches.run(module, draft, passes);
        }
        if passes.contains(Passes::TAIL_CALLS) {
            self.tail_calls.run(module, draft);
        }
        !draft.is_changed() && self.escapes.finds_promotable_slot(draft.body())
    }

    /// The optimizations that stopped short in the last run, to keep compile time linear.
    pub fn exhausted_budgets(&self) -> Passes {
        self.exhausted
    }
}

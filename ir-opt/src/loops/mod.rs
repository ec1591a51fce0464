//! Loop optimizations, made in a draft.
//!
//! Outer loops come first. Below -O3 those that make calls are left out, since a call writes anywhere and costs
//! more than could be saved. One [`scan`] of a loop serves [`widening`], [`inversion`], [`licm`] and [`scalar_promotion`]. A node is
//! scanned once for each loop around it, within a budget that is linear in the size of the body. [`unrolling`],
//! [`final_values`], [`predictive_commoning`], [`strength_reduction`] and [`vectorizing`] need the loops as those leave them,
//! and so have a later draft.

mod bit_counts;
mod final_values;
mod induction;
mod inversion;
mod licm;
mod predictive_commoning;
mod prefetching;
mod scalar_promotion;
mod scan;
mod strength_reduction;
mod trip_count;
mod unrolling;
mod vectorizing;
mod versioning;
mod widening;

use alloc::vec::Vec;

use ir_core::{Block, Body, Draft, Module, Node, Op};

pub(crate) use self::induction::InductionVariables;
use self::licm::Invariants;
use self::scan::Scan;
use self::unrolling::Unroller;
use self::vectorizing::Vectorizer;
pub(crate) use self::versioning::{Scope, Versioner};
use crate::coldness::Coldness;
use crate::remarks::{Reason, require};
use crate::{Job, Missed, Passes, Remark};

/// How many loops of a function are versioned, and how many peeled, vectorized or unrolled. Each grows several times.
pub(crate) const MAX_GROWN_LOOPS: usize = 64;

#[derive(Debug, Default)]
pub(crate) struct LoopOptimizer {
    scan: Scan,
    invariants: Invariants,
    unroller: Unroller,
    induction: InductionVariables,
    vectorizer: Vectorizer,
    /// How many loops of the function the passes for counted loops have changed.
    grown_loops: usize,
    coldness: Coldness,
    pub remarks: Vec<Remark>,
}

impl LoopOptimizer {
    /// Goes on to the next function.
    pub(crate) fn reset(&mut self) {
        self.grown_loops = 0;
        self.remarks.clear();
    }

    /// Runs the passes that work on any loop.
    pub(crate) fn run(&mut self, module: &Module, draft: &mut Draft, headers: &[Block], passes: Passes) {
        self.scan.reset(draft.body(), passes.contains(Passes::CALLING_LOOPS));
        self.invariants.reset();
        for &header in headers {
            if self.scan.run(module, draft.body(), header) {
                optimize(module, draft, &self.scan, &mut self.invariants, passes);
            }
        }
    }

    /// Whether [`run`](Self::run) has stopped before it had seen every loop.
    pub(crate) fn ran_out_of_budget(&self) -> bool {
        self.scan.ran_out_of_budget()
    }

    /// Whether a loop with few trips lies around another, or within one that makes no calls.
    pub(crate) fn has_short_nest(&mut self, module: &Module, body: &Body, headers: &[Block]) -> bool {
        let counts_from_constant =
            |phi| body.constant(body.operands(&body[phi])[0]).is_some() && induction::step(body, phi).is_some();
        let mut nests = (1..headers.len()).filter(|&at| has_inner_loop(body, headers, at - 1)).peekable();
        if nests.peek().is_some() {
            self.scan.reset(body, false);
        }
        nests.any(|at| {
            let [outer, inner] = [headers[at - 1], headers[at]];
            let (scan, may_be_short) = (&mut self.scan, |header| body.phis(header).any(counts_from_constant));
            let is_short = |scan: &Scan| unrolling::few_trips(body, scan).is_some();
            let has_short_inner = !has_inner_loop(body, headers, at)
                && may_be_short(inner)
                && scan.run(module, body, inner)
                && is_short(scan);
            // Outer loops are large, so few are scanned.
            (has_short_inner || may_be_short(outer))
                && scan.run(module, body, outer)
                && (has_short_inner || is_short(scan))
        })
    }

    /// Whether an access that `matters` is in a loop that the passes work on, or keeps them from one.
    pub(crate) fn meets(
        &mut self,
        job: Job<'_>,
        body: &Body,
        headers: &[Block],
        matters: impl Fn(&Node) -> bool,
    ) -> bool {
        self.scan.reset(body, job.passes.contains(Passes::CALLING_LOOPS));
        headers.iter().any(|&header| {
            let is_fit = self.scan.run(job.module, body, header);
            let mut nodes = self.scan.blocks.iter().flat_map(|&block| &body.nodes()[body.node_span(block).range()]);
            !self.scan.ran_out_of_budget()
                && nodes.any(|node| (is_fit || matches!(node.op, Op::MemCopy | Op::MemFill)) && matters(node))
        })
    }

    /// Whether an innermost loop counts.
    pub(crate) fn has_counted(&mut self, module: &Module, body: &Body, headers: &[Block]) -> bool {
        self.scan.reset(body, false);
        let mut innermost = (0..headers.len()).filter(|&at| !has_inner_loop(body, headers, at)).map(|at| headers[at]);
        innermost.any(|header| self.scan.run(module, body, header) && unrolling::exit_test(body, &self.scan).is_some())
    }

    /// Runs on each innermost loop the first of the passes for counted loops that applies to it. Nothing else may be
    /// changed in the same draft. Returns false if the function has as many grown loops as it may.
    pub(crate) fn run_on_counted(
        &mut self,
        job: Job<'_>,
        draft: &mut Draft,
        headers: &[Block],
        passes: Passes,
    ) -> bool {
        self.scan.reset(draft.body(), false);
        self.vectorizer.reset();
        self.coldness.forget();
        let mut is_complete = true;
        for (position, &header) in headers.iter().enumerate() {
            if self.grown_loops == MAX_GROWN_LOOPS {
                is_complete = false;
                break;
            } else if has_inner_loop(draft.body(), headers, position) {
                continue;
            }
            if let Err(reason) = self.optimize_counted(job, draft, header, passes)
                && passes.contains(Passes::VECTORIZING)
            {
                let location = draft.body().values(header).find_map(|value| draft.body().location(value));
                self.remarks.push(Remark { subject: Missed::Vectorizing(position + 1), location, reason });
            }
        }
        self.vectorizer.finish(draft);
        is_complete
    }

    /// The error says why the loop is neither gone nor vectorized.
    fn optimize_counted(
        &mut self,
        job: Job<'_>,
        draft: &mut Draft,
        header: Block,
        passes: Passes,
    ) -> Result<(), Reason> {
        let LoopOptimizer { scan, induction, unroller, vectorizer, .. } = self;
        let is_fit = scan.run(job.module, draft.body(), header) && !scan.has_inner_loop;
        require(is_fit, "it makes a call or a volatile access, or has several ways in")?;
        require(!self.coldness.ensure(draft.body())[header], "it is cold")?;
        let may_vectorize = job.passes.contains(Passes::VECTORIZING);
        let peeled = passes.contains(Passes::PEELING).then(|| unrolling::trips_to_peel(draft.body(), scan)).flatten();
        let peeled = peeled
            .filter(|&trips| !(may_vectorize && vectorizer.beats_peeling(job, draft.body(), scan, induction, trips)));
        let outcome = if let Some(trips) = peeled {
            unroller.peel(draft, scan, trips);
            Ok(())
        } else if passes.contains(Passes::FINAL_VALUES) && final_values::run(draft, scan, induction) {
            Ok(())
        } else if passes.contains(Passes::CARRYING) && predictive_commoning::run(job.module, draft, scan, induction) {
            Err("a trip loads what the one before has stored")
        } else {
            let attempt = passes.contains(Passes::VECTORIZING).then(|| vectorizer.run(job, draft, scan, induction));
            let outcome = attempt.unwrap_or(Err("the pass is switched off"));
            let has_changed = outcome.is_ok()
                || passes.contains(Passes::PREFETCHING) && prefetching::run(job.module, draft, scan)
                || passes.contains(Passes::UNROLLING) && unroller.unroll(draft, scan, &self.coldness)
                || passes.contains(Passes::STRENGTH_REDUCTION)
                    && strength_reduction::run(draft, scan, induction, job.module.pointer());
            if !has_changed {
                return outcome;
            }
            outcome
        };
        self.grown_loops += 1;
        outcome
    }
}

/// Whether some loop seems to lie around another.
pub(crate) fn has_nest(body: &Body, headers: &[Block]) -> bool {
    (0..headers.len()).any(|position| has_inner_loop(body, headers, position))
}

/// Whether the loop at a position among the headers lies around another, judging by the order of the blocks.
fn has_inner_loop(body: &Body, headers: &[Block], position: usize) -> bool {
    headers.get(position + 1).is_some_and(|next| Some(next) < body.predecessors(headers[position]).last())
}

fn optimize(module: &Module, draft: &mut Draft, scan: &Scan, invariants: &mut Invariants, passes: Passes) {
    let way_in = passes.contains(Passes::INVERSION).then(|| inversion::way_in(draft.body(), scan)).flatten();
    invariants.begin(draft.body(), passes.contains(Passes::HOISTING));

    // What the header computes must be there before its copy, and the rest only once the copy has let control in.
    invariants.visit(module, draft, scan, 0);
    if way_in.is_some() {
        invariants.hoist_from_header(draft, scan.header);
    }
    let mut entry = draft.insert_on(draft.edge(scan.preheader, 0));
    if passes.contains(Passes::WIDENING) {
        entry = widening::widen(draft, scan, entry, module.pointer());
    }
    if let Some(way_in) = way_in {
        entry = inversion::invert(draft, scan.header, entry, way_in);
        invariants.pass_header();
    }
    for position in 1..scan.blocks.len() {
        invariants.visit(module, draft, scan, position);
    }
    let promotes = passes.contains(Passes::PROMOTION);
    let promoted = promotes.then(|| scalar_promotion::promote(module, draft, scan, invariants, way_in.is_some()));
    draft.insert_on(entry);
    scalar_promotion::update_on_edges(draft, scan, promoted.as_deref().unwrap_or_default());
}

//! Loop optimizations, made in a draft.
//!
//! Outer loops come first. Below -O3 those that make calls are left out, since a call writes anywhere and costs
//! more than could be saved. One [`scan`] of a loop serves [`widening`], [`inversion`], [`hoisting`] and [`promotion`]. A node is
//! scanned once for each loop around it, within a budget that is linear in the size of the body. [`unrolling`],
//! [`carrying`] and [`vectorizing`] need the loops as those leave them, and so have a later draft.

mod carrying;
mod counting;
mod hoisting;
mod inversion;
mod promotion;
mod scan;
mod strides;
mod unrolling;
mod vectorizing;
mod widening;

use ir_core::{Block, Body, Draft, Module};

use self::hoisting::Invariants;
use self::scan::Scan;
use self::strides::Strides;
use self::unrolling::Unroller;
use self::vectorizing::Vectorizer;
use crate::{Job, Passes};

/// How many loops of one function are peeled, vectorized or unrolled, each of which makes it several times as large.
const MAX_GROWN_LOOPS: usize = 64;

/// A loop that is in no other must count to a constant of this size, for it to seem hot.
const MIN_HOT_BOUND: u128 = 256;

#[derive(Debug, Default)]
pub struct LoopOptimizer {
    scan: Scan,
    invariants: Invariants,
    unroller: Unroller,
    strides: Strides,
    vectorizer: Vectorizer,
    has_found_loop: bool,
    has_short_nest: bool,
    prospects: Passes,
    grown_loops: usize,
}

impl LoopOptimizer {
    /// Goes on to the next function.
    pub fn reset(&mut self) {
        (self.has_found_loop, self.has_short_nest) = (false, false);
        (self.prospects, self.grown_loops) = (Passes::empty(), 0);
    }

    /// Returns false if the budget ran out before every loop was seen.
    pub fn run(&mut self, module: &Module, draft: &mut Draft, headers: &[Block], passes: Passes) -> bool {
        self.scan.reset(draft.body(), passes.contains(Passes::CALLING_LOOPS));
        self.invariants.reset();
        let mut last_latch = Block::ENTRY;
        for &header in headers {
            let is_nested = header < last_latch;
            last_latch = draft.body().predecessors(header).iter().copied().fold(last_latch, Block::max);
            if self.scan.run(module, draft.body(), header) {
                self.has_found_loop = true;
                self.prospects |= prospects(draft.body(), &self.scan, is_nested);
                self.has_short_nest |=
                    self.scan.has_inner_loop && unrolling::few_trips(draft.body(), &self.scan).is_some();
                optimize(module, draft, &self.scan, &mut self.invariants, passes);
            }
        }
        !self.scan.ran_out_of_budget()
    }

    /// Whether [`run`](Self::run) has found a loop to optimize.
    pub fn has_found_loop(&self) -> bool {
        self.has_found_loop
    }

    /// The passes for counted loops that the loops which [`run`](Self::run) has seen could gain from.
    pub fn prospects(&self) -> Passes {
        self.prospects
    }

    /// Whether [`run`](Self::run) has seen a loop with few trips around another.
    pub fn has_short_nest(&self) -> bool {
        self.has_short_nest
    }

    /// Whether the passes for counted loops have changed as many as one function may have.
    pub fn has_grown_enough(&self) -> bool {
        self.grown_loops == MAX_GROWN_LOOPS
    }

    /// Runs on each innermost loop the first of the passes for counted loops that applies to it, and returns those
    /// that did. Nothing else may be changed in the same draft.
    pub fn run_on_counted(&mut self, job: Job<'_>, draft: &mut Draft, headers: &[Block], passes: Passes) -> Passes {
        let mut changes = Passes::empty();
        let LoopOptimizer { scan, strides, unroller, vectorizer, grown_loops, .. } = self;
        scan.reset(draft.body(), false);
        vectorizer.reset();
        for &header in headers {
            if *grown_loops == MAX_GROWN_LOOPS || !scan.run(job.module, draft.body(), header) || scan.has_inner_loop {
                continue;
            }
            changes |= if passes.contains(Passes::PEELING) && unroller.peel(draft, scan) {
                Passes::PEELING
            } else if passes.contains(Passes::CARRYING) && carrying::carry(job.module, draft, scan, strides) {
                Passes::CARRYING
            } else if passes.contains(Passes::VECTORIZING) && vectorizer.run(job, draft, scan, strides) {
                Passes::VECTORIZING
            } else if passes.contains(Passes::UNROLLING) && unroller.unroll(draft, scan) {
                Passes::UNROLLING
            } else {
                continue;
            };
            *grown_loops += 1;
        }
        changes
    }
}

/// The passes for counted loops that are worth trying on a loop, which may still test at its top.
fn prospects(body: &Body, scan: &Scan, is_nested: bool) -> Passes {
    match unrolling::count(body, scan).filter(|_| !scan.has_inner_loop && !scan.has_readers) {
        Some(_) if unrolling::is_short(body, scan) => Passes::PEELING,
        Some(count) if is_nested || body.constant(count.bound) >= Some(MIN_HOT_BOUND) => {
            Passes::CARRYING | Passes::VECTORIZING
        }
        _ => Passes::empty(),
    }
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
    let promoted = promotes.then(|| promotion::promote(module, draft, scan, invariants, way_in.is_some()));
    draft.insert_on(entry);
    promotion::update_on_edges(draft, scan, promoted.as_deref().unwrap_or_default());
}

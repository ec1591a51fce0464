//! Loop optimizations, made in a draft.
//!
//! Outer loops come first, and only those that make no calls, since a call writes anywhere and costs more than could
//! be saved. One [`scan`] of a loop serves [`widening`], [`inversion`], [`hoisting`] and [`promotion`]. A node is
//! scanned once for each loop around it, within a budget that is linear in the size of the body. [`unrolling`] has a
//! draft of its own.

mod counting;
mod hoisting;
mod inversion;
mod promotion;
mod scan;
mod unrolling;
mod widening;

use ir_core::{Block, Draft, Module};

use self::hoisting::Invariants;
use self::scan::Scan;
use self::unrolling::Unroller;
use crate::Passes;

#[derive(Debug, Default)]
pub struct LoopOptimizer {
    scan: Scan,
    invariants: Invariants,
    unroller: Unroller,
    has_short_loop: bool,
}

impl LoopOptimizer {
    /// Returns false if the budget ran out before every loop was seen.
    pub fn run(&mut self, module: &Module, draft: &mut Draft, headers: &[Block], passes: Passes) -> bool {
        self.scan.reset(draft.body());
        self.invariants.reset();
        for &header in headers {
            if self.scan.run(module, draft.body(), header) {
                self.has_short_loop |= unrolling::is_short(draft.body(), &self.scan);
                optimize(module, draft, &self.scan, &mut self.invariants, passes);
            }
        }
        !self.scan.ran_out_of_budget()
    }

    /// Whether [`run`](Self::run) has seen a loop that is worth peeling since this was last asked.
    pub fn take_short_loop(&mut self) -> bool {
        core::mem::take(&mut self.has_short_loop)
    }

    /// Peels and unrolls loops. Nothing else may be changed in the same draft.
    pub fn unroll(&mut self, module: &Module, draft: &mut Draft, headers: &[Block], passes: Passes) {
        self.scan.reset(draft.body());
        for &header in headers {
            if self.scan.run(module, draft.body(), header) {
                self.unroller.run(draft, &self.scan, passes);
            }
        }
    }
}

fn optimize(module: &Module, draft: &mut Draft, scan: &Scan, invariants: &mut Invariants, passes: Passes) {
    let way_in = passes.contains(Passes::INVERSION).then(|| inversion::way_in(draft.body(), scan)).flatten();
    invariants.begin(draft.body(), passes.contains(Passes::HOISTING));

    // What the header computes must be there before its copy, and the rest only once the copy has let control in.
    invariants.visit(module, draft, scan, 0);
    let mut entry = draft.insert_on(draft.edge(scan.preheader, 0));
    if passes.contains(Passes::WIDENING) {
        entry = widening::widen(draft, scan, entry, module.pointer());
    }
    if let Some(way_in) = way_in {
        entry = inversion::invert(draft, scan.header, entry, way_in);
        invariants.pass_header(draft.body(), scan.header);
    }
    for position in 1..scan.blocks.len() {
        invariants.visit(module, draft, scan, position);
    }
    let promotes = passes.contains(Passes::PROMOTION);
    let promoted = promotes.then(|| promotion::promote(module, draft, scan, invariants, way_in.is_some()));
    draft.insert_on(entry);
    promotion::store_at_exits(draft, scan, promoted.as_deref().unwrap_or_default());
}

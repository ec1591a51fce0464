//! Loop optimizations, made in a draft.
//!
//! Outer loops come first, and only those that make no calls, since a call writes anywhere and costs more than could
//! be saved. One [`scan`] of a loop serves [`widening`], [`inversion`], [`hoisting`] and [`promotion`]. A node is
//! scanned once for each loop around it, within a budget that is linear in the size of the body.

mod hoisting;
mod inversion;
mod promotion;
mod scan;
mod unrolling;
mod widening;

use ir_core::analysis::{Dominators, Loop, Loops};
use ir_core::{Block, Body, Draft, EntityVec, Module};

use self::hoisting::Invariants;
use self::scan::Scan;
use self::unrolling::Unroller;
use crate::Passes;

/// How many times the scans may cover the body.
const BUDGET_PER_NODE: usize = 6;

#[derive(Debug, Default)]
pub struct LoopOptimizer {
    dominators: Dominators,
    loops: Loops,
    last_blocks: EntityVec<Loop, Block>,
    scan: Scan,
    invariants: Invariants,
    unroller: Unroller,
}

/// The loop that is being optimized.
#[derive(Clone, Copy)]
struct Context<'a> {
    module: &'a Module,
    dominators: &'a Dominators,
    loops: &'a Loops,
    this: Loop,
    header: Block,
}

impl LoopOptimizer {
    fn analyse(&mut self, body: &Body) {
        self.dominators.compute(body);
        self.loops.compute(body, &self.dominators);
        self.last_blocks.reset(self.loops.all().len(), Block::ENTRY);
        for block in body.blocks() {
            if let Some(inner) = self.loops.innermost(block) {
                self.last_blocks[inner] = block;
            }
        }
        for (inner, data) in self.loops.all() {
            if let Some(parent) = data.parent.expand() {
                self.last_blocks[parent] = self.last_blocks[parent].max(self.last_blocks[inner]);
            }
        }
    }

    /// Peels and unrolls loops. Nothing else may be changed in the same draft.
    pub fn unroll(&mut self, module: &Module, draft: &mut Draft, passes: Passes) {
        self.analyse(draft.body());
        for (this, data) in self.loops.all().iter().filter(|(_, data)| !data.is_irreducible) {
            let context =
                Context { module, dominators: &self.dominators, loops: &self.loops, this, header: data.header };
            self.unroller.run(context, draft, self.last_blocks[this], passes);
        }
    }

    /// Returns false if the budget ran out before every loop was seen.
    pub fn run(&mut self, module: &Module, draft: &mut Draft, passes: Passes) -> bool {
        self.analyse(draft.body());
        self.scan.reset(BUDGET_PER_NODE * draft.body().nodes().len());
        self.invariants.reset();
        for (this, data) in self.loops.all().iter().rev().filter(|(_, data)| !data.is_irreducible) {
            let context =
                Context { module, dominators: &self.dominators, loops: &self.loops, this, header: data.header };
            if self.scan.run(context, draft.body(), self.last_blocks[this]) {
                optimize(context, draft, &self.scan, &mut self.invariants, passes);
            }
        }
        !self.scan.ran_out_of_budget()
    }
}

fn optimize(context: Context<'_>, draft: &mut Draft, scan: &Scan, invariants: &mut Invariants, passes: Passes) {
    let header = context.header;
    let &[preheader, latch, ..] = draft.body().predecessors(header) else { return };
    if latch < header {
        return;
    }
    let way_in = passes.contains(Passes::INVERSION).then(|| inversion::way_in(context, draft.body())).flatten();
    let moves_loads = passes.contains(Passes::HOISTING);
    invariants.begin(draft.body());

    // What the header computes must be there before its copy, and the rest only once the copy has let control in.
    let mut entry = draft.edge(preheader, 0);
    let mut is_certain = true;
    invariants.visit(context, draft, scan, header, moves_loads, &mut is_certain);
    entry = draft.insert_on(entry);
    if passes.contains(Passes::WIDENING) {
        let first_new = draft.body().nodes().len();
        entry = widening::widen(context, draft, scan, entry);
        invariants.add_variants(first_new..draft.body().nodes().len());
    }
    if let Some(way_in) = way_in {
        entry = inversion::invert(context, draft, entry, way_in);
        invariants.settle(draft.body(), header);
        is_certain = true;
    }
    for &block in &scan.blocks[1..] {
        invariants.visit(context, draft, scan, block, moves_loads, &mut is_certain);
    }
    let promoted = passes
        .contains(Passes::PROMOTION)
        .then(|| promotion::promote(context, draft, scan, invariants, way_in.is_some()));
    draft.insert_on(entry);
    if let Some(promoted) = promoted {
        promotion::store_at_exits(context, draft, scan, &promoted);
    }
}

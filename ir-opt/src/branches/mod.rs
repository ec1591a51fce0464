//! Changes to the control flow around joins.

mod if_conversion;
mod merging;
mod tail_calls;
mod threading;

use ir_core::{Block, Body, Draft, EntityVec, Module, Op, OpClass};

pub use self::tail_calls::TailCalls;
use self::threading::Threader;
use crate::Passes;

/// Threads, converts or merges the branches around each join.
#[derive(Debug, Default)]
pub struct Branches {
    /// The blocks that one of the three has changed or duplicated, which the others then leave alone.
    is_taken: EntityVec<Block, bool>,
}

impl Branches {
    pub fn run(&mut self, module: &Module, draft: &mut Draft, passes: Passes) {
        self.is_taken.reset(draft.body().block_count(), false);
        for block in draft.body().blocks() {
            if is_plain_join(draft.body(), block) && passes.contains(Passes::THREADING) {
                Threader { module, draft, is_threaded: &mut self.is_taken }.thread(block);
            }
        }
        // Merging saves too little to be worth a sweep of its own.
        let merges = passes.contains(Passes::MERGING) && (draft.is_changed() || passes.contains(Passes::REPEAT));
        for block in draft.body().blocks() {
            if draft.body()[draft.body().terminator(block)].op != Op::Branch {
                continue;
            }
            if passes.contains(Passes::IF_CONVERSION) {
                if_conversion::convert(draft, block, &mut self.is_taken);
            }
            if merges {
                merging::merge(draft, block, &mut self.is_taken);
            }
        }
    }
}

/// Whether several edges meet in a block, none of which closes a cycle.
#[inline]
fn is_plain_join(body: &Body, block: Block) -> bool {
    matches!(*body.predecessors(block), [_, .., last] if last < block)
}

/// About how many instructions a duplicate of a block adds, if it can be duplicated and that is at most `limit`.
pub fn duplication_cost(body: &Body, block: Block, limit: usize) -> Option<usize> {
    let mut cost = 0;
    for value in body.values(block) {
        let op = body[value].op;
        cost += match op.class() {
            OpClass::Leaf | OpClass::Pinned => 0,
            OpClass::Pure | OpClass::Partial => 1,
            _ if matches!(op, Op::Load | Op::Store | Op::Opaque) => 1,
            _ if matches!(op, Op::Jump | Op::Branch | Op::Switch) => 0,
            _ => return None,
        };
        if cost > limit {
            return None;
        }
    }
    body.label(block).is_none().then_some(cost)
}

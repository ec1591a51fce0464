//! Changes to the control flow around joins.

mod if_conversion;
mod tail_calls;
mod threading;

use ir_core::{Block, Body, Draft, EntityVec, Module, Op, OpClass};

pub use self::tail_calls::TailCalls;
use self::threading::Threader;
use crate::Passes;

/// Threads or converts the branches around each join.
#[derive(Debug, Default)]
pub struct Branches {
    /// The blocks that threading has duplicated. They are not converted as well.
    is_threaded: EntityVec<Block, bool>,
}

impl Branches {
    pub fn run(&mut self, module: &Module, draft: &mut Draft, passes: Passes) {
        self.is_threaded.reset(draft.body().block_count(), false);
        for block in draft.body().blocks() {
            if is_plain_join(draft.body(), block) && passes.contains(Passes::THREADING) {
                Threader { module, draft, is_threaded: &mut self.is_threaded }.thread(block);
            }
        }
        if passes.contains(Passes::IF_CONVERSION) {
            for block in draft.body().blocks() {
                if_conversion::convert(draft, block, &self.is_threaded);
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

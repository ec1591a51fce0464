//! Changes to the control flow around joins.

mod access_merging;
mod if_conversion;
mod load_pre;
mod switch_conversion;
mod tail_calls;
mod test_merging;
mod threading;

use ir_core::{Block, Body, Draft, EntityVec, Module, Node, Op, OpClass, Value};

pub(crate) use self::tail_calls::TailCalls;
use self::threading::Threader;
use crate::Passes;

/// The cost of a call or an exit, which is beyond the limit of every pass that has one.
const COSTLY: usize = 1000;

/// Threads, converts or merges the branches around each join.
#[derive(Debug, Default)]
pub(crate) struct Branches {
    /// The blocks that one of the passes has changed or duplicated, which the others then leave alone.
    is_taken: EntityVec<Block, bool>,
}

impl Branches {
    pub(crate) fn run(&mut self, module: &Module, draft: &mut Draft, passes: Passes) {
        self.is_taken.reset(draft.body().block_count(), false);
        for block in draft.body().blocks() {
            if is_plain_join(draft.body(), block) && passes.contains(Passes::THREADING) {
                Threader { module, draft, is_threaded: &mut self.is_taken }.thread(block);
            }
        }
        for block in draft.body().blocks().filter(|_| passes.contains(Passes::IF_CONVERSION)) {
            let is_taken = &mut self.is_taken;
            match draft.body()[draft.body().terminator(block)].op {
                Op::Branch => {
                    _ = if_conversion::convert(draft, block, is_taken) || access_merging::merge(draft, block, is_taken);
                }
                Op::Switch => _ = switch_conversion::convert(draft, block, module.pointer(), is_taken),
                _ => {}
            }
        }
        for block in draft.body().blocks().filter(|_| passes.contains(Passes::MERGING)) {
            test_merging::merge(draft, block, &mut self.is_taken);
        }
    }

    /// Eliminates the partially redundant loads in loops, after [`run`](Self::run). `end` is the first new node.
    pub(crate) fn eliminate_loads(&self, module: &Module, draft: &mut Draft, headers: &[Block], end: Value) {
        load_pre::run(module, draft, headers, &self.is_taken, end);
    }
}

/// Whether several edges meet in a block, none of which closes a cycle.
#[inline]
fn is_plain_join(body: &Body, block: Block) -> bool {
    matches!(*body.predecessors(block), [_, .., last] if last < block)
}

/// About how many instructions a node adds to the duplicate of its block, if it can be in one.
#[inline]
fn cost_in_duplicate(op: Op) -> Option<usize> {
    use Op::*;
    Some(match op.class() {
        OpClass::Leaf | OpClass::Pinned => 0,
        OpClass::Pure | OpClass::Partial => 1,
        _ if matches!(op, Load | Store | Opaque | Bind | ThreadAddr | TrapIf | Guard) => 1,
        _ if op.is_inert() || matches!(op, Jump | Branch | Switch) => 0,
        _ if matches!(op, Call | Leave | Raise | Unreachable) => COSTLY,
        _ => return None,
    })
}

/// About how many instructions a duplicate of a block adds, if it can be duplicated and that is at most `limit`.
pub(crate) fn duplication_cost(body: &Body, block: Block, limit: usize) -> Option<usize> {
    let add = |sum: usize, node: &Node| Some(sum.saturating_add(cost_in_duplicate(node.op)?)).filter(|&it| it <= limit);
    body.nodes()[body.node_span(block).range()].iter().try_fold(0, add).filter(|_| body.label(block).is_none())
}

pub(crate) fn can_duplicate(body: &Body, block: Block) -> bool {
    duplication_cost(body, block, usize::MAX).is_some()
}

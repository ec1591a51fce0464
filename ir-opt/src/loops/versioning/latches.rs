//! Latch merging: the back edges of a loop meet in one block, since only a loop with one latch gets a twin.
//!
//! `continue` and tail recursion make several. Needs a canonical body. Linear.

use ir_core::{Block, Body, Destination, Draft, Node, Op, Value};
use smallvec::SmallVec;

/// A loop with more is an interpreter's, whose trips have little in common.
const MAX_LATCHES: usize = 6;

/// Whether one edge enters a loop, and a few go back to its header.
pub(super) fn has_several(body: &Body, header: Block) -> bool {
    matches!(body.predecessors(header), [_, latches @ ..] if (2..=MAX_LATCHES).contains(&latches.len()) && latches[0] >= header)
}

pub(super) fn merge(draft: &mut Draft, header: Block) {
    for phi in draft.body().detached_phis(header) {
        let node = draft.body()[phi];
        let returning: SmallVec<[Value; MAX_LATCHES]> = draft.body().operand_list(&node)[1..].into();
        let returning = draft.list(returning);
        let merged = draft.push(Node::with_list(Op::Phi, node.ty, returning));
        draft.set_phi_operand(phi, 1, merged);
    }
    let block = draft.end_block(Destination { block: header, position: 1 });
    for position in 1..draft.body().predecessors(header).len() {
        let edge = draft.edge(draft.body().predecessors(header)[position], 0);
        draft.redirect(edge, Destination { block, position: position as u32 - 1 });
    }
}

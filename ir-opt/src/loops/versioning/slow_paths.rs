//! Slow-path splitting (tail duplication): a cold path that rejoins an innermost loop leaves it instead.
//!
//! The path gets its own copy of the rest of the trip, which then enters the loop again through a new outer header. So
//! the hot blocks no longer see what it writes or yields, and the passes after this one take it for a cold exit. The
//! copies have a budget. After Hwu and others, "The Superblock", 1993.

use ir_core::{Block, Body, Destination, Draft, Node, Op, OpClass, Value};
use smallvec::SmallVec;

use super::Subject;
use super::tails::Tail;

/// The most places in a loop at which slow paths rejoin it.
const MAX_JOINS: usize = 8;
/// How many operations a condition may have that is taken for invariant.
const CONDITION_DEPTH: u32 = 4;

#[derive(Debug, Default)]
pub(super) struct SlowPaths {
    /// The hot blocks that a cold one goes to, in order.
    joins: SmallVec<[Block; MAX_JOINS]>,
}

impl SlowPaths {
    /// About how many nodes splitting a loop adds, if it gains from that.
    pub(super) fn plan(&mut self, body: &Body, subject: Subject<'_>) -> Option<usize> {
        let Subject { scan, is_cold, .. } = subject;
        let is_rejoined = |&block: &Block| !is_cold[block] && body.predecessors(block).iter().any(|&it| is_cold[it]);
        self.joins.clear();
        self.joins.extend(scan.blocks[1..].iter().copied().filter(is_rejoined).take(MAX_JOINS + 1));
        (1..=MAX_JOINS).contains(&self.joins.len()).then_some(())?;
        // A twin lacks a slow path whose condition is invariant, at less cost. That comes too late for objects.
        let needs_split = |value: Value| match subject.check(body, value) {
            Some(check) => {
                subject.rejoins(body, value) && !is_invariant(body, subject, check.condition, CONDITION_DEPTH)
            }
            None => body[value].is_allocation(),
        };
        subject.values(body).any(needs_split).then_some(())?;
        self.joins.iter().map(|&join| Tail::cost(body, subject, join)).sum()
    }

    /// Splits the loop that has just been planned.
    pub(super) fn apply(&self, draft: &mut Draft, subject: Subject<'_>, tail: &mut Tail) {
        let outer_header = add_outer_header(draft, subject);
        for &join in &self.joins {
            let block = tail.copy(draft, subject, join, outer_header);
            for position in 0..draft.body().predecessors(join).len() {
                let from = draft.body().predecessors(join)[position];
                if subject.is_cold[from] {
                    draft.redirect(draft.edge(from, 0), Destination { block, position: position as u32 });
                }
            }
        }
    }
}

/// Puts a block before a loop whose phis have the operands of the header's.
fn add_outer_header(draft: &mut Draft, subject: Subject<'_>) -> Block {
    let header = subject.scan.header;
    for phi in draft.body().detached_phis(header) {
        let node = draft.body()[phi];
        let operands: SmallVec<[Value; 2]> = draft.body().operand_list(&node).into();
        let operands = draft.list(operands);
        let outer = draft.push(Node::with_list(Op::Phi, node.ty, operands));
        draft.set_phi_operand(phi, 0, outer);
    }
    let block = draft.end_block(Destination { block: header, position: 0 });
    draft.redirect(draft.edge(subject.scan.preheader, 0), Destination { block, position: 0 });
    block
}

fn is_invariant(body: &Body, subject: Subject<'_>, value: Value, depth: u32) -> bool {
    let has_invariant_operands =
        || body.operands(&body[value]).iter().all(|&operand| is_invariant(body, subject, operand, depth - 1));
    !subject.holds(body, value) || depth > 0 && body[value].op.class() == OpClass::Pure && has_invariant_operands()
}

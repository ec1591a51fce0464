//! Cold blocks: those that lead only to a dead end, and those that only unlikely edges lead to. Linear.

use core::ops::Index;

use ir_core::{Block, Body, EntityVec, Op, Probability};

#[derive(Debug, Default)]
pub(crate) struct Coldness(EntityVec<Block, bool>);

impl Index<Block> for Coldness {
    type Output = bool;

    fn index(&self, block: Block) -> &bool {
        &self.0[block]
    }
}

impl Coldness {
    /// Goes on to another body, for which [`ensure`](Self::ensure) will compute it if anyone asks.
    pub(crate) fn forget(&mut self) {
        self.0.reset(0, false);
    }

    pub(crate) fn ensure(&mut self, body: &Body) -> &Coldness {
        if self.0.as_slice().is_empty() {
            self.compute(body);
        }
        self
    }

    /// Needs a canonical body.
    pub(crate) fn compute(&mut self, body: &Body) {
        let is_cold = &mut self.0;
        is_cold.reset(body.block_count(), false);
        for block in body.blocks().rev() {
            is_cold[block] = match (body[body.terminator(block)].op, body.successors(block)) {
                (Op::Jump, &[to]) => is_cold[to],
                (op, _) => matches!(op, Op::Leave | Op::Raise | Op::Unreachable),
            };
        }
        // A trace that ends in an exit is hot all the same.
        is_cold[Block::ENTRY] = false;
        for block in body.blocks().skip(1) {
            let mut ways_in = body.predecessors(block).iter().copied().filter(|&from| from < block);
            let is_seldom_entered = ways_in.clone().all(|from| is_cold[from] || is_rare(body, from, block));
            is_cold[block] = is_seldom_entered
                || is_cold[block] && ways_in.all(|from| !probability(body, from, block).complement().is_rare());
        }
    }
}

/// A measured edge that leaves a loop is rare only beside the trips, so it is left out where it might be one.
fn is_rare(body: &Body, from: Block, to: Block) -> bool {
    let probability = probability(body, from, to);
    let closes_loop = |&block: &Block| matches!(*body.successors(block), [header] if header <= block);
    let is_header = || body.predecessors(from).last() >= Some(&from);
    probability == Probability::UNLIKELY
        || probability.is_rare() && !is_header() && !body.successors(from).iter().any(closes_loop)
}

/// What the input says of an edge.
fn probability(body: &Body, from: Block, to: Block) -> Probability {
    match &body[body.terminator(from)] {
        branch if branch.op != Op::Branch => Probability::UNKNOWN,
        branch if body.successors(from)[0] == to => branch.probability(),
        branch => branch.probability().complement(),
    }
}

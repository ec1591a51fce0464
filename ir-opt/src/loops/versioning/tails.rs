//! Tail duplication: copies of what is left of a trip from one of its blocks on.

use ir_core::{Block, Body, Destination, Draft, EntityVec};

use super::Subject;
use crate::branches::can_duplicate;

/// The most nodes that the copies of one round have.
pub(super) const BUDGET: usize = 4000;

#[derive(Debug, Default)]
pub(super) struct Tail {
    /// The duplicate of each block of the loop, or the entry if it has none.
    copies: EntityVec<Block, Block>,
}

impl Tail {
    /// About how many nodes the tail from a block has, if it can be copied.
    pub(super) fn cost(body: &Body, subject: Subject<'_>, start: Block) -> Option<usize> {
        let blocks = subject.scan.blocks.iter().filter(|&&block| block >= start);
        blocks.map(|&block| can_duplicate(body, block).then(|| body.node_span(block).len as usize)).sum()
    }

    /// The duplicate of a block of the latest tail.
    pub(super) fn copy_of(&self, block: Block) -> Block {
        self.copies[block]
    }

    /// Duplicates what a trip reaches from `start`, and the dead ends beside that, which would otherwise need phis. The
    /// copy of the latch goes to `next`. Returns the copy of `start`.
    pub(super) fn copy(&mut self, draft: &mut Draft, subject: Subject<'_>, start: Block, next: Block) -> Block {
        self.copies.grow(draft.body().block_count(), Block::ENTRY);
        subject.scan.blocks.iter().for_each(|&block| self.copies[block] = Block::ENTRY);
        self.copies[start] = draft.duplicate(start);
        for &block in &subject.scan.blocks {
            let copy = self.copies[block];
            for edge in draft.edges(copy).filter(|_| copy != Block::ENTRY) {
                let (to, body) = (draft.destination(edge), draft.body());
                let block = if to.block == subject.scan.header {
                    next
                } else if subject.scan.contains(to.block) {
                    if self.copies[to.block] == Block::ENTRY {
                        self.copies[to.block] = draft.duplicate(to.block);
                    }
                    self.copies[to.block]
                } else if subject.is_cold[to.block]
                    && body.successors(to.block).is_empty()
                    && can_duplicate(body, to.block)
                {
                    draft.duplicate(to.block)
                } else {
                    to.block
                };
                draft.redirect(edge, Destination { block, ..to });
            }
        }
        self.copies[start]
    }
}

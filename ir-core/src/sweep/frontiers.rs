//! Dominance frontiers, thinned so that a nest of loops costs linear space.
//!
//! Each join is added to the blocks between its predecessors and its immediate dominator, as in Cooper, Harvey and
//! Kennedy. The walk skips from a block of an inner loop to that loop's header: the header is in the block's frontier
//! already, so the iterated frontier, which is all that phi placement needs, stays the same.

use crate::analysis::Dominators;
use crate::{Block, BlockLists, Body, EntityVec};

#[derive(Debug, Default)]
pub struct Frontiers {
    joins: BlockLists<Block>,
    /// For a block that dominates a latch, the header of that loop; otherwise the block itself, or the entry.
    headers: EntityVec<Block, Block>,
}

impl Frontiers {
    pub fn compute(&mut self, body: &Body, dominators: &Dominators) {
        self.joins.reset(body.block_count());
        self.headers.reset(body.block_count(), Block::ENTRY);
        for &join in dominators.preorder().iter().rev().filter(|&&block| body.predecessors(block).len() > 1) {
            let top = dominators.idom(join);
            for &predecessor in body.predecessors(join).iter().filter(|&&block| dominators.is_reachable(block)) {
                let is_latch = dominators.dominates(join, predecessor);
                let mut block = predecessor;
                while block != top && self.joins.iter(block).next() != Some(join) {
                    let header = self.headers[block];
                    if header != block && dominators.depth(header) > dominators.depth(top) {
                        block = header;
                        continue;
                    }
                    self.joins.push(block, join);
                    if is_latch {
                        self.headers[block] = join;
                    }
                    block = dominators.idom(block);
                }
            }
        }
    }

    #[inline]
    pub fn of(&self, block: Block) -> impl Iterator<Item = Block> {
        self.joins.iter(block)
    }
}

//! The parts of a body that work can sink into.
//!
//! A *dead end* is a cold block without successors. A *region* is a cold block behind hot ones with all that it
//! dominates, such as a slow path or the old version of a loop; or a hot *way out*: a block that only computes a result and
//! returns it, or an empty one that leaves a loop or meets a cold path. Needs a canonical body. Linear.

use ir_core::analysis::Dominators;
use ir_core::{Block, Body, EntityVec, Op};

use crate::coldness::Coldness;

#[derive(Debug, Default)]
pub(super) struct ExitRegions {
    is_cold: Coldness,
    dominators: Dominators,
    /// The first block of each block's region, or else the entry.
    roots: EntityVec<Block, Block>,
}

impl ExitRegions {
    pub(super) fn compute(&mut self, body: &Body) {
        self.is_cold.compute(body);
        self.roots.reset(body.block_count(), Block::ENTRY);
        let has_cold_region = body.blocks().any(|block| self.is_cold[block] && !self.is_dead_end(body, block));
        if has_cold_region {
            self.dominators.compute(body);
        }
        let mut latch = Block::ENTRY;
        for block in body.blocks().skip(1) {
            latch = body.predecessors(block).last().copied().filter(|&last| last >= block).unwrap_or(latch);
            if has_cold_region && let Some(root) = self.root(self.dominators.idom(block)).filter(|&it| self.is_cold[it])
            {
                self.roots[block] = root;
            } else if self.is_cold[block] {
                self.roots[block] = if self.is_dead_end(body, block) { Block::ENTRY } else { block };
            } else if self.is_way_out(body, block, latch) {
                self.roots[block] = block;
            }
        }
    }

    /// `latch` is the last block of the latest loop that has begun.
    fn is_way_out(&self, body: &Body, block: Block, latch: Block) -> bool {
        let (last, rest) = body.nodes()[body.node_span(block).range()].split_last().expect("a block has an end");
        let meets_cold_path = |to: Block| to > block && body.predecessors(to).iter().any(|&from| self.is_cold[from]);
        match *body.successors(block) {
            [] => last.op == Op::Return && rest.iter().all(|node| node.op.is_pure() || node.op.is_leaf()),
            [to] => rest.is_empty() && (meets_cold_path(to) || block < latch && latch < to),
            _ => false,
        }
    }

    pub(super) fn is_cold(&self, block: Block) -> bool {
        self.is_cold[block]
    }

    pub(super) fn is_dead_end(&self, body: &Body, block: Block) -> bool {
        self.is_cold[block] && body.successors(block).is_empty()
    }

    /// The first block of the region that a block is in.
    pub(super) fn root(&self, block: Block) -> Option<Block> {
        Some(self.roots[block]).filter(|&root| root != Block::ENTRY)
    }

    /// The blocks of a region.
    pub(super) fn blocks(&self, root: Block) -> impl Iterator<Item = Block> {
        let tree = &self.dominators;
        let others = self.is_cold[root].then(|| &tree.preorder()[tree.number(root) + 1..tree.subtree_end(root)]);
        core::iter::once(root).chain(others.unwrap_or_default().iter().copied())
    }
}

//! The order of blocks for selection and allocation.
//!
//! A topological sort of the forward edges that finishes a loop before it leaves it, and otherwise goes on with the
//! likeliest successor of the block that it has just placed. Linear.

use alloc::vec::Vec;

use cranelift_entity::packed_option::PackedOption;
use ir_core::analysis::Loop;
use ir_core::{Block, EntityVec};

use super::Flow;
use super::prediction::Prediction;

#[derive(Clone, Copy, Debug, Default)]
struct Waiting {
    /// How many of its predecessors have been placed.
    arrivals: u32,
    /// The block below it on its stack of ready blocks.
    below: PackedOption<Block>,
}

#[derive(Clone, Copy, Debug, Default)]
struct LoopStack {
    /// The nearest reducible loop that holds this one, or is this one. Only such a loop can be kept together.
    reducible: PackedOption<Loop>,
    top: PackedOption<Block>,
}

#[derive(Debug, Default)]
pub struct BlockOrder {
    blocks: EntityVec<Block, Waiting>,
    /// The ready blocks of each loop. A header counts as part of what is around its loop.
    loops: EntityVec<Loop, LoopStack>,
    /// The ready blocks that are in no loop.
    top: PackedOption<Block>,
}

impl BlockOrder {
    pub fn run(&mut self, flow: Flow<'_>, prediction: &Prediction, order: &mut Vec<Block>) {
        let Flow { body, loops, .. } = flow;
        self.blocks.reset(body.block_count(), Waiting::default());
        self.loops.reset(loops.all().len(), LoopStack::default());
        for (this, data) in loops.all().iter().rev() {
            let reducible = if data.is_irreducible { self.region(data.parent.expand()) } else { Some(this) };
            self.loops[this].reducible = reducible.into();
        }

        let mut next = Some(Block::ENTRY);
        while let Some(block) = next {
            order.push(block);
            match *body.successors(block) {
                [only] => self.arrive(flow, block, only),
                [first, second] if prediction.probability(first) < prediction.probability(second) => {
                    self.make_ready(flow, first);
                    self.make_ready(flow, second);
                }
                ref successors => successors.iter().rev().for_each(|&successor| self.make_ready(flow, successor)),
            }
            next = self.take_ready(flow, block);
        }
        debug_assert_eq!(order.len(), body.block_count());
    }

    #[inline]
    fn region(&self, innermost: Option<Loop>) -> Option<Loop> {
        self.loops[innermost?].reducible.expand()
    }

    #[inline]
    fn stack(&mut self, region: Option<Loop>) -> &mut PackedOption<Block> {
        match region {
            Some(region) => &mut self.loops[region].top,
            None => &mut self.top,
        }
    }

    #[inline]
    fn arrive(&mut self, flow: Flow<'_>, from: Block, to: Block) {
        if to > from {
            self.blocks[to].arrivals += 1;
            // Predecessors are sorted, so those that close a cycle are the last.
            let awaited = flow.body.predecessors(to).get(self.blocks[to].arrivals as usize);
            if awaited.is_none_or(|&predecessor| predecessor >= to) {
                self.make_ready(flow, to);
            }
        }
    }

    #[inline]
    fn make_ready(&mut self, flow: Flow<'_>, block: Block) {
        let around = match flow.loops.innermost(block) {
            Some(inner) if flow.loops[inner].header == block => flow.loops[inner].parent.expand(),
            innermost => innermost,
        };
        self.blocks[block].below = core::mem::replace(self.stack(self.region(around)), block.into());
    }

    /// The latest ready block in the innermost loop around `after` that has one.
    #[inline]
    fn take_ready(&mut self, flow: Flow<'_>, after: Block) -> Option<Block> {
        let mut region = self.region(flow.loops.innermost(after));
        loop {
            if let Some(block) = self.stack(region).expand() {
                *self.stack(region) = self.blocks[block].below;
                return Some(block);
            }
            region = self.region(flow.loops[region?].parent.expand());
        }
    }
}

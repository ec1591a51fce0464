//! Block layout: the order of the blocks in the code.
//!
//! Needs the order and the frequencies. That order already lets the likelier side of each branch fall through. The
//! layout moves cold blocks to the end, and turns a loop that tests at its top so that the test is at the bottom and
//! the latch falls into it. Linear.

use alloc::vec::Vec;

use ir_core::machine::Schedule;
use ir_core::{Block, Body, EntityVec, Op};

use super::Flow;
use super::prediction::Prediction;

#[derive(Debug, Default)]
pub struct Layout {
    is_cold: EntityVec<Block, bool>,
    cold: Vec<Block>,
    /// The position of each header in the layout.
    positions: EntityVec<Block, u32>,
}

impl Layout {
    pub fn run(&mut self, flow: Flow<'_>, prediction: &Prediction, schedule: &mut Schedule) {
        let body = flow.body;
        self.is_cold.reset(body.block_count(), false);
        self.positions.reset(body.block_count(), 0);
        let layout = &mut schedule.layout;
        layout.push(Block::ENTRY);
        for &block in &schedule.order[1..] {
            // A join that is cold by itself would have made its predecessors cold.
            let mut forward = body.predecessors(block).iter().take_while(|&&from| from < block);
            let idom = flow.dominators.idom(block);
            let starts_cold_path =
                prediction.is_cold(block) && !prediction.is_cold(idom) && prediction.probability(block) < 0.5;
            self.is_cold[block] = starts_cold_path || forward.all(|&from| self.is_cold[from]);
            if self.is_cold[block] {
                self.cold.push(block);
                continue;
            }
            if let &[last] = &layout[layout.len() - 1..] {
                self.rotate(flow, last, block, layout);
            }
            self.positions[block] = layout.len() as u32;
            layout.push(block);
        }
        layout.append(&mut self.cold);
    }

    /// If `latch` ends an innermost loop whose header exits to `next`, moves the header between the two.
    #[inline]
    fn rotate(&self, flow: Flow<'_>, latch: Block, next: Block, layout: &mut [Block]) {
        let body = flow.body;
        if let (&[header], &[exiting]) = (body.successors(latch), body.predecessors(next))
            && header == exiting
            && header < latch
            && body[body.terminator(header)].op == Op::Branch
            && !follows_own_test(body, latch, header)
            && let Some(blocks) = layout.get_mut(self.positions[header] as usize..)
            && blocks.len() <= MAX_ROTATED_BLOCKS
            && blocks[0] == header
        {
            blocks.rotate_left(1);
        }
    }
}

/// Longer loops gain too little from one jump less.
const MAX_ROTATED_BLOCKS: usize = 64;

/// Whether a latch is only the back edge of the header's own branch, so that the loop tests at the bottom already.
fn follows_own_test(body: &Body, latch: Block, header: Block) -> bool {
    body.node_span(latch).len == 1 && body.predecessors(latch) == [header]
}

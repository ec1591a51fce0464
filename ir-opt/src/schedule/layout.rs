//! Block layout: the order of the blocks in the code.
//!
//! Needs the order for allocation, which already lets the likelier side of each branch fall through. The layout moves
//! cold blocks to the end, and turns a loop that tests at its top so that the test is at the bottom and the latch
//! falls into it. Linear.

use alloc::vec::Vec;

use ir_core::machine::Schedule;
use ir_core::{Block, Body};

use super::order::BlockOrder;

/// Longer loops gain too little from one jump less.
const MAX_ROTATED_BLOCKS: usize = 64;

#[derive(Debug, Default)]
pub struct Layout {
    cold: Vec<Block>,
}

impl Layout {
    pub fn run(&mut self, body: &Body, order: &BlockOrder, schedule: &mut Schedule) {
        let Schedule { layout, blocks, .. } = schedule;
        let mut previous = Block::ENTRY;
        for &block in &schedule.order {
            if !order.is_warm(block) {
                self.cold.push(block);
                continue;
            }
            if blocks[previous].loop_depth > 0 {
                rotate(body, previous, block, layout);
            }
            layout.push(block);
            previous = block;
        }
        layout.append(&mut self.cold);
    }
}

/// If `latch` ends a loop whose header exits to `next`, moves the header between the two.
#[inline]
fn rotate(body: &Body, latch: Block, next: Block, layout: &mut [Block]) {
    if let &[header] = body.successors(latch)
        && header < latch
        && body.predecessors(next) == [header]
        && body.successors(header).len() == 2
        && !tests_at_bottom(body, latch, header)
        && let Some(distance) = layout.iter().rev().take(MAX_ROTATED_BLOCKS).position(|&block| block == header)
    {
        let start = layout.len() - 1 - distance;
        layout[start..].rotate_left(1);
    }
}

/// Whether a latch is only the back edge of the header's own branch.
fn tests_at_bottom(body: &Body, latch: Block, header: Block) -> bool {
    body.node_span(latch).len == 1 && body.predecessors(latch) == [header]
}

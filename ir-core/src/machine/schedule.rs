//! The order in which a body's live nodes and blocks are turned into code.

use alloc::vec::Vec;

use crate::{Block, EntityVec, Span, Value};

/// One block of a [`Schedule`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ScheduledBlock {
    /// Its nodes in [`Schedule::nodes`].
    pub nodes: Span,
    /// How often it runs for each call of the function, by estimate.
    pub frequency: f32,
    /// How many loops it is in.
    pub loop_depth: u32,
}

/// A place for every live node of a canonical body, leaves aside.
///
/// In each block the live phis or parameters come first and the terminator last; effects keep their order; a live
/// `Result` directly follows its call or an earlier `Result`; and every operand comes before its use.
#[derive(Clone, Debug, Default)]
pub struct Schedule {
    /// Every block, in an order in which only edges that close a cycle go backwards. Selection and allocation work
    /// in this order, and do best when each loop is contiguous.
    pub order: Vec<Block>,
    /// Every block, in the order of the final code. The entry block is the first.
    pub layout: Vec<Block>,
    /// The contents of each block.
    pub blocks: EntityVec<Block, ScheduledBlock>,
    /// The nodes of all blocks.
    pub nodes: Vec<Value>,
    /// How many operands of live nodes name each value, up to 255.
    pub use_counts: EntityVec<Value, u8>,
}

impl Schedule {
    /// The nodes of a block, in order.
    #[inline]
    pub fn nodes(&self, block: Block) -> &[Value] {
        &self.nodes[self.blocks[block].nodes.range()]
    }
}

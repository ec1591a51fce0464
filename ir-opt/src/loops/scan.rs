//! One look at a loop: its blocks, its accesses to memory and its extensions of integers.

use alloc::vec::Vec;

use ir_core::{Block, Body, EntityRef, Op, Value};

use super::Context;
use crate::alias::{Location, Reach};

/// A loop with more stores than this is left alone, since each load is compared with each.
const MAX_STORES: usize = 48;

#[derive(Debug, Default)]
pub struct Scan {
    /// The blocks of the loop, in the body's order.
    pub blocks: Vec<Block>,
    /// The block nearest to the latches that every trip passes.
    pub last_certain: Block,
    pub loads: Vec<Value>,
    pub stores: Vec<(Value, Location)>,
    pub extensions: Vec<Value>,
    /// Whether something other than a plain load may read memory.
    pub has_readers: bool,
    budget: usize,
}

impl Scan {
    pub fn reset(&mut self, budget: usize) {
        self.budget = budget;
    }

    pub fn ran_out_of_budget(&self) -> bool {
        self.budget == 0
    }

    /// Returns whether the loop, whose last block is `last`, is one to optimize.
    pub fn run(&mut self, context: Context<'_>, body: &Body, last: Block) -> bool {
        self.blocks.clear();
        self.loads.clear();
        self.stores.clear();
        self.extensions.clear();
        self.has_readers = false;
        for block in (context.header.index()..=last.index()).map(Block::new) {
            let is_inside = context.loops.contains(context.this, block);
            self.budget = self.budget.saturating_sub(if is_inside { body.node_span(block).len as usize } else { 1 });
            if self.budget == 0 || (is_inside && !self.visit(context, body, block)) {
                return false;
            }
        }
        let latches = body.predecessors(context.header).iter().copied().filter(|&from| from >= context.header);
        self.last_certain = latches.reduce(|a, b| context.dominators.common_dominator(a, b)).unwrap_or(context.header);
        true
    }

    #[inline]
    fn visit(&mut self, context: Context<'_>, body: &Body, block: Block) -> bool {
        self.blocks.push(block);
        for value in body.values(block) {
            let node = &body[value];
            match node.op {
                Op::Load | Op::Store if node.mem_flags().is_volatile() => return false,
                Op::Load => self.loads.push(value),
                Op::Store => self.stores.push((value, Location::of(body, node))),
                Op::Sext | Op::Zext => self.extensions.push(value),
                op if op.is_pure() => {}
                Op::Entry | Op::IndirectJump => return false,
                _ => match Reach::of(context.module, node) {
                    Reach::None => {}
                    Reach::Reads => self.has_readers = true,
                    Reach::Writes => return false,
                },
            }
        }
        self.stores.len() <= MAX_STORES
    }
}

//! What a builder notes as it goes, so that the verifier need not walk a body that is plainly right.
//!
//! The builder checks each node's types, and gets the shape of blocks right by construction. That leaves dominance, and
//! few operands come from another block than their user's or the entry. Folding keeps dominance, since it only reaches
//! through operands.

use alloc::vec::Vec;
use core::ops::Range;

use super::flow;
use crate::analysis::Dominators;
use crate::{Block, Body, CallFlags, EntityRef, Module, Node, Op, Value};

/// The uses and the nodes whose rules can only be checked once a body is complete.
#[derive(Debug, Default)]
pub(crate) struct OpenChecks {
    /// The nodes after the entry block and before the current one.
    elsewhere: Range<u32>,
    /// The operands from there, leaves aside, each with the block that uses it.
    far_uses: Vec<(Value, Block)>,
    stack_limits: Vec<Value>,
    /// Whether there is an entry point or a handler, whose rules take a walk.
    has_special_edges: bool,
    asks_for_inlining: bool,
}

impl OpenChecks {
    pub(crate) fn clear(&mut self) {
        self.far_uses.clear();
        self.stack_limits.clear();
        (self.elsewhere, self.has_special_edges, self.asks_for_inlining) = Default::default();
    }

    /// Goes on to a block that starts at the end of `body`.
    #[inline]
    pub(crate) fn start_block(&mut self, body: &Body) {
        self.elsewhere = body.node_span(Block::ENTRY).len..body.nodes().len() as u32;
    }

    /// Takes note of a well-typed node that is about to be appended to `body`.
    #[inline(always)]
    pub(crate) fn note(&mut self, body: &Body, node: &Node) {
        let Range { start, end } = self.elsewhere;
        for &operand in body.operands(node) {
            if (operand.as_u32().wrapping_sub(start) < end - start) & !body[operand].op.is_leaf() {
                self.add_far_use(body, operand);
            }
        }
        match node.op {
            Op::Entry | Op::Catch => self.has_special_edges = true,
            Op::StackLimit => self.stack_limits.push(Value::new(body.nodes().len())),
            Op::Call | Op::TailCall => {
                self.has_special_edges |= node.call_flags().contains(CallFlags::HANDLED);
                self.asks_for_inlining |= node.call_flags().contains(CallFlags::INLINE);
            }
            _ => {}
        }
    }

    #[inline(never)]
    fn add_far_use(&mut self, body: &Body, operand: Value) {
        self.far_uses.push((operand, Block::new(body.block_count() - 1)));
    }

    pub(super) fn asks_for_inlining(&self) -> bool {
        self.asks_for_inlining
    }

    /// Whether the finished body is sure to be valid, its outline aside. If not, only a walk tells.
    pub(super) fn all_pass(&self, module: &Module, body: &Body, dominators: &Dominators) -> bool {
        let is_available = |&(operand, block): &(Value, Block)| {
            body.holds(dominators.idom(block), operand) || dominators.dominates(body.block_of(operand), block)
        };
        let is_in_place = |&limit: &Value| flow::check_stack_limit(module, body, body.block_of(limit), limit).is_ok();
        !self.has_special_edges && self.far_uses.iter().all(is_available) && self.stack_limits.iter().all(is_in_place)
    }
}

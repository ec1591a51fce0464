//! Local scheduling: the order of the nodes within each block.
//!
//! Needs the block of each node. Nodes keep the order in which they were built, which is what the source program's
//! author chose and rarely needs many registers. A node that sank from another block waits for its first use, and so
//! does one whose only operand lives on anyway: `i + 1` then follows the other uses of `i` and can take its
//! register. Linear.

use alloc::vec::Vec;

use ir_core::machine::Schedule;
use ir_core::{Block, BlockLists, Body, EntityVec, Node, Op, Span, Value};

use super::motion::Motion;

#[derive(Debug, Default)]
pub struct LocalOrder {
    /// The nodes that come to each block from another, in the order of their numbers.
    arrivals: BlockLists<Value>,
    is_waiting: EntityVec<Value, bool>,
    /// The nodes of the current block that were told to wait, and how many of them still do.
    deferred: Vec<Value>,
    waiting: usize,
    stack: Vec<Value>,
}

impl LocalOrder {
    pub fn run(&mut self, body: &Body, motion: &Motion, schedule: &mut Schedule) {
        self.arrivals.reset(body.block_count());
        for &value in motion.moved() {
            self.arrivals.push(motion.place(value).expect("a node that moved is scheduled"), value);
        }
        self.is_waiting.reset(body.nodes().len(), false);
        for block in body.blocks() {
            let start = schedule.nodes.len();
            self.order_block(body, motion, block, schedule);
            schedule.blocks[block].nodes = Span::between(start, schedule.nodes.len());
        }
    }

    #[inline]
    fn order_block(&mut self, body: &Body, motion: &Motion, block: Block, schedule: &mut Schedule) {
        let mut values = body.values(block);
        let terminator = values.next_back().expect("a block has a terminator");
        // A hoisted node has no user here but other hoisted nodes, so it too can wait.
        for value in self.arrivals.iter(block) {
            self.is_waiting[value] = true;
            self.deferred.push(value);
        }
        self.waiting = self.deferred.len();
        for value in values.filter(|&value| motion.place(value) == Some(block)) {
            let node = &body[value];
            if prefers_to_wait(body, schedule, node) {
                self.is_waiting[value] = true;
                self.deferred.push(value);
                self.waiting += 1;
            } else if self.waiting == 0 || node.op == Op::Phi {
                schedule.nodes.push(value);
            } else {
                self.place_with_operands(body, value, &mut schedule.nodes);
            }
        }
        for position in 0..self.deferred.len() {
            let value = self.deferred[position];
            if self.is_waiting[value] {
                self.stop_waiting(value);
                self.place_with_operands(body, value, &mut schedule.nodes);
            }
        }
        self.deferred.clear();
        schedule.nodes.push(terminator);
    }

    /// Appends a node after the waiting nodes that it depends on.
    fn place_with_operands(&mut self, body: &Body, user: Value, nodes: &mut Vec<Value>) {
        for &operand in body.operands(&body[user]) {
            let mut next = Some(operand).filter(|&operand| self.is_waiting[operand]);
            while let Some(value) = next {
                next = body.operands(&body[value]).iter().copied().find(|&operand| self.is_waiting[operand]);
                if next.is_some() {
                    self.stack.push(value);
                } else {
                    self.stop_waiting(value);
                    nodes.push(value);
                    next = self.stack.pop();
                }
            }
        }
        nodes.push(user);
    }

    #[inline]
    fn stop_waiting(&mut self, value: Value) {
        self.is_waiting[value] = false;
        self.waiting -= 1;
    }
}

#[inline]
fn prefers_to_wait(body: &Body, schedule: &Schedule, node: &Node) -> bool {
    node.op == Op::Add
        && body[node.b()].op == Op::Const
        && (schedule.use_counts[node.a()] > 1 || body[node.a()].op.is_leaf())
}

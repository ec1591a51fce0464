//! Counts the uses that live nodes make of each value. Dead nodes, dead cycles of phis included, count for nothing.
//!
//! One backward scan. Only a phi can name a node that the scan has passed, and what that revives goes on a stack.

use alloc::vec::Vec;

use ir_core::{Body, EntityRef, EntityVec, Node, Op, Value};

/// Whether a node with this many uses gets a place in the schedule.
#[inline]
pub fn is_scheduled(node: &Node, uses: u8) -> bool {
    if uses > 0 { !node.op.is_leaf() } else { node.is_required() }
}

#[derive(Debug, Default)]
pub struct Liveness {
    revived: Vec<Value>,
    calls: Vec<Value>,
}

impl Liveness {
    pub fn count_uses(&mut self, body: &Body, counts: &mut EntityVec<Value, u8>) {
        counts.reset(body.nodes().len(), 0);
        self.calls.clear();
        for (index, node) in body.nodes().iter().enumerate().rev() {
            let value = Value::new(index);
            if counts[value] == 0 && !node.is_required() {
                continue;
            }
            match node.op {
                Op::Phi => {
                    self.count_phi(body, value, counts);
                    continue;
                }
                Op::Call | Op::CallRoutine => self.calls.push(value),
                _ => {}
            }
            for &operand in body.operands(node) {
                counts[operand] = counts[operand].saturating_add(1);
            }
        }
    }

    fn count_phi(&mut self, body: &Body, phi: Value, counts: &mut EntityVec<Value, u8>) {
        let mut next = Some(phi);
        while let Some(user) = next {
            for &operand in body.operands(&body[user]) {
                if operand > phi && counts[operand] == 0 && !body[operand].is_required() {
                    self.revived.push(operand);
                }
                counts[operand] = counts[operand].saturating_add(1);
            }
            next = self.revived.pop();
        }
    }

    /// The calls of the last body, last first.
    pub fn calls(&self) -> &[Value] {
        &self.calls
    }
}

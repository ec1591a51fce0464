//! The values that some effect depends on. Unlike the sweep, it also finds the phis dead that only feed one another. Linear.

use alloc::vec::Vec;
use core::ops::Index;

use ir_core::{Body, EntityRef, EntityVec, Node, Value};

#[derive(Debug, Default)]
pub(super) struct LiveValues {
    is_live: EntityVec<Value, bool>,
    pending: Vec<Value>,
}

impl Index<Value> for LiveValues {
    type Output = bool;

    fn index(&self, value: Value) -> &bool {
        &self.is_live[value]
    }
}

impl LiveValues {
    pub(super) fn compute(&mut self, body: &Body) {
        self.is_live.fill_from(body.nodes().iter().map(Node::is_required));
        self.pending.extend((0..body.nodes().len()).map(Value::new).filter(|&value| self.is_live[value]));
        while let Some(value) = self.pending.pop() {
            let operands = body.operands(&body[value]).iter().copied();
            self.pending.extend(operands.filter(|&operand| !core::mem::replace(&mut self.is_live[operand], true)));
        }
    }
}

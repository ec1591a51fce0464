//! Tells whether another sweep would promote a slot.
//!
//! A sweep promotes only the slots whose accesses are in plain sight. It often uncovers more, such as a local whose
//! address was passed to an inlined callee. Linear.

use ir_core::{Body, EntityVec, Op, Slot};

/// Larger slots are taken for arrays.
const MAX_BYTES: u32 = 256;

#[derive(Debug, Default)]
pub struct Escapes {
    stays: EntityVec<Slot, bool>,
}

impl Escapes {
    pub fn finds_promotable_slot(&mut self, body: &Body) -> bool {
        if body.slots().is_empty() {
            return false;
        }
        self.stays.reset(body.slots().len(), false);
        for node in body.nodes() {
            let escaping = match (node.op, body.operands(node)) {
                (Op::Load | Op::Store, [_, rest @ ..]) if !node.mem_flags().is_volatile() => rest,
                // Most of these are dead, their constant having moved into the offset of an access.
                (Op::Add, &[_, addend]) if body[addend].op == Op::Const => continue,
                (_, operands) => operands,
            };
            for address in escaping.iter().map(|&operand| &body[operand]) {
                let base = if address.op == Op::Add { &body[address.a()] } else { address };
                if base.op == Op::SlotAddr {
                    self.stays[base.slot()] = true;
                }
            }
        }
        body.slots().iter().any(|(slot, data)| !self.stays[slot] && data.size <= MAX_BYTES)
    }
}

//! The verifier: checks every rule that the passes rely on, in time linear in the body.

mod error;
mod flow;
mod typing;

pub use error::{Place, Rule, VerifyError};
pub(crate) use typing::{check_node, check_signature};

use crate::analysis::Dominators;
use crate::{Block, Body, EntityRef, EntityVec, Module, Op, Slot, Value};

/// Checks bodies. It keeps its memory from one to the next.
#[derive(Clone, Debug, Default)]
pub struct Verifier {
    dominators: Dominators,
    block_of: EntityVec<Value, Block>,
    has_address: EntityVec<Slot, bool>,
}

impl Verifier {
    /// Checks a body against the module that it is meant for, and returns the first broken rule.
    pub fn verify(&mut self, module: &Module, body: &Body) -> Result<(), VerifyError> {
        let signature =
            module.signatures().get(body.sig()).ok_or(VerifyError::in_function(Rule::Foreign("signature")))?;
        check_signature(module, signature).map_err(VerifyError::in_function)?;
        self.has_address.reset(body.slots().len(), false);
        for (index, node) in body.nodes().iter().enumerate() {
            let at_node = |rule| VerifyError::at_node(Value::new(index), node.op, rule);
            check_node(module, body, node).map_err(at_node)?;
            if node.op == Op::SlotAddr && core::mem::replace(&mut self.has_address[node.slot()], true) {
                return Err(at_node(Rule::Other("a slot has one address node")));
            }
        }
        self.verify_flow(module, body)
    }
}

//! The verifier: checks every rule that the passes rely on, in time linear in the body.
//!
//! One walk in the dominator tree's preorder checks types and dominance together. Most nodes are alike, so it
//! remembers which combinations of operation and types it has found valid, and asks the typing rules only about new
//! ones.

mod error;
mod flow;
mod typing;
mod vector;

use alloc::vec::Vec;

pub use error::{Place, Rule, VerifyError};
pub(crate) use typing::{check_node, check_signature, checked_signature};

use self::error::require;
use crate::analysis::Dominators;
use crate::{Block, Body, EntityRef, EntityVec, Module, Node, Op, OpClass, Slot, Type, Value};

/// How many valid combinations are remembered.
const REMEMBERED: usize = 512;

/// What is known of a value once the walk has passed it: its type in the low byte, and above that the position in
/// preorder up to which it is available. Before, it is 0.
#[derive(Clone, Copy, Debug, Default)]
struct Seen(u32);

impl Seen {
    #[inline]
    fn new(ty: Type, available_until: usize) -> Seen {
        Seen((available_until as u32) << 8 | ty as u32)
    }

    #[inline]
    fn is_available_at(self, position: usize) -> bool {
        (self.0 >> 8) as usize > position
    }
}

/// Checks bodies. It keeps its memory from one to the next.
#[derive(Clone, Debug, Default)]
pub struct Verifier {
    dominators: Dominators,
    seen: EntityVec<Value, Seen>,
    has_address: EntityVec<Slot, bool>,
    valid_combinations: Vec<u64>,
}

impl Verifier {
    /// Checks a body against the module that it is meant for, and returns the first broken rule.
    pub fn verify(&mut self, module: &Module, body: &Body) -> Result<(), VerifyError> {
        checked_signature(module, body.sig()).map_err(VerifyError::in_function)?;
        self.valid_combinations.resize(REMEMBERED, 0);
        self.walk::<true>(module, body)
    }

    /// Checks a body whose nodes are known to be well typed, and returns its dominators.
    pub(crate) fn verify_flow(mut self, module: &Module, body: &Body) -> Result<Dominators, VerifyError> {
        self.walk::<false>(module, body)?;
        Ok(self.dominators)
    }

    /// The dominators of the body that was checked last.
    pub(crate) fn dominators(&self) -> &Dominators {
        &self.dominators
    }

    fn walk<const CHECKS_TYPES: bool>(&mut self, module: &Module, body: &Body) -> Result<(), VerifyError> {
        flow::check_outline(module, body).map_err(VerifyError::in_function)?;
        self.dominators.compute(body);
        self.seen.reset(body.nodes().len(), Seen::default());
        self.has_address.reset(body.slots().len(), false);
        let at = |value: Value| move |rule| VerifyError::at_node(value, body[value].op, rule);

        let everywhere = self.dominators.preorder().len();
        for position in 0..everywhere {
            let block = self.dominators.preorder()[position];
            let available_until = self.dominators.subtree_end(block);
            for (value, node) in body.values(block).zip(&body.nodes()[body.node_span(block).range()]) {
                if !self.is_familiar::<CHECKS_TYPES>(module, node, position) {
                    self.check::<CHECKS_TYPES>(module, body, block, value).map_err(at(value))?;
                }
                self.seen[value] = Seen::new(node.ty, if node.op.is_leaf() { everywhere } else { available_until });
            }
            flow::check_edges(body, block).map_err(at(body.terminator(block)))?;
            for (successor, edge) in body.edges(block) {
                for phi in body.phis(successor) {
                    let operand = body.lists.get(body[phi].span().range()).and_then(|operands| operands.get(edge));
                    operand
                        .map_or(Err(Rule::PhiArity), |&operand| self.check_dominance(body, operand, position))
                        .map_err(at(phi))?;
                }
            }
        }
        for block in body.blocks() {
            if !self.dominators.is_reachable(block) {
                for value in body.values(block) {
                    self.check::<CHECKS_TYPES>(module, body, block, value).map_err(at(value))?;
                }
                flow::check_edges(body, block).map_err(at(body.terminator(block)))?;
            }
        }
        Ok(())
    }

    /// Whether a node's operands are all available, and a node just like it has been found valid.
    #[inline]
    fn is_familiar<const CHECKS_TYPES: bool>(&self, module: &Module, node: &Node, position: usize) -> bool {
        if !is_self_contained(node.op) {
            return false;
        }
        let (combination, are_available) = self.combination(module, node, position);
        are_available & (!CHECKS_TYPES || self.valid_combinations[bucket(combination)] == combination)
    }

    /// All that decides whether a self-contained node is well typed, and whether its operands are available.
    #[inline]
    fn combination(&self, module: &Module, node: &Node, position: usize) -> (u64, bool) {
        // Only whether an access's alias class exists matters, not which it is.
        let has_foreign_class = node.mem_flags().class().index() >= module.alias_parents().len();
        let aux = if matches!(node.op, Op::Load | Op::Store) { has_foreign_class.into() } else { node.aux };
        let mut combination =
            u64::from(aux) << 24 | (module.pointer() as u64) << 16 | (node.ty as u64) << 8 | node.op as u64;
        let mut are_available = true;
        for (operand, mask) in node.slots.into_iter().zip(node.op.operand_masks()) {
            let seen =
                self.seen.as_slice().get(operand.as_bits() as usize & mask as usize).copied().unwrap_or_default();
            are_available &= seen.is_available_at(position) | (mask == 0);
            combination = combination << 8 | u64::from(seen.0 & mask & 0xff);
        }
        (combination, are_available)
    }

    #[inline(never)]
    fn check<const CHECKS_TYPES: bool>(
        &mut self,
        module: &Module,
        body: &Body,
        block: Block,
        value: Value,
    ) -> Result<(), Rule> {
        let node = &body[value];
        if CHECKS_TYPES {
            check_node(module, body, node)?;
        }
        match node.op.class() {
            OpClass::Leaf if node.op == Op::SlotAddr => {
                require(!core::mem::replace(&mut self.has_address[node.slot()], true), "a slot has one address node")?;
            }
            OpClass::Pinned | OpClass::Terminator => flow::check_place(module, body, block, value)?,
            _ => {}
        }
        if node.op == Op::Phi || !self.dominators.is_reachable(block) {
            return Ok(());
        }
        let position = self.dominators.number(block);
        body.operands(node).iter().try_for_each(|&operand| self.check_dominance(body, operand, position))?;
        if CHECKS_TYPES && is_self_contained(node.op) {
            let (combination, _) = self.combination(module, node, position);
            self.valid_combinations[bucket(combination)] = combination;
        }
        Ok(())
    }

    #[inline]
    fn check_dominance(&mut self, body: &Body, operand: Value, position: usize) -> Result<(), Rule> {
        let seen = self.seen.as_mut_slice().get_mut(operand.index()).ok_or(Rule::Foreign("value"))?;
        if !seen.is_available_at(position) {
            if !body[operand].op.is_leaf() {
                return Err(Rule::NotDominated(operand));
            }
            *seen = Seen::new(body.ty(operand), self.dominators.preorder().len());
        }
        Ok(())
    }
}

/// Whether a node's type, its auxiliary bits and its operands' types decide if it is valid, wherever it stands.
#[inline]
fn is_self_contained(op: Op) -> bool {
    const TABLE: [bool; Op::ALL.len()] = op_table!(|op| match op {
        Op::Const | Op::Load | Op::Store => true,
        Op::ThreadAddr | Op::Shuffle => false,
        _ => matches!(op.class(), OpClass::Pure | OpClass::Partial) && op.arity().is_some(),
    });
    TABLE[op as usize]
}

#[inline]
fn bucket(combination: u64) -> usize {
    (combination.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - REMEMBERED.ilog2())) as usize
}

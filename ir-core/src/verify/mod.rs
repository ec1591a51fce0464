//! The verifier: checks every rule that the passes rely on, in time linear in the body.
//!
//! One walk in the dominator tree's preorder checks types and dominance together.

mod built;
mod error;
mod flow;
mod handlers;
mod typing;
mod vector;

pub(crate) use built::OpenChecks;
pub use error::{ErrorSite, Rule, VerifyError};
pub(crate) use typing::{check_node, check_signature, checked_signature};

use self::error::require;
use crate::analysis::Dominators;
use crate::ir::Known;
use crate::{Block, Body, CallFlags, EntityRef, EntityVec, Module, Node, Op, OpClass, Slot, Value};

/// Checks bodies. It keeps its memory from one to the next.
#[derive(Clone, Debug, Default)]
pub struct Verifier {
    dominators: Dominators,
    /// For a value that the walk has passed, the position in preorder up to which it is available; otherwise 0.
    available_until: EntityVec<Value, u32>,
    has_address: EntityVec<Slot, bool>,
    asks_for_inlining: bool,
}

impl Verifier {
    /// Checks a body against the module that it is meant for, and returns the first broken rule.
    pub fn verify(&mut self, module: &Module, body: &Body) -> Result<(), VerifyError> {
        checked_signature(module, body.sig()).map_err(VerifyError::in_function)?;
        flow::check_outline(module, body).map_err(VerifyError::in_function)?;
        self.dominators.compute(body);
        self.walk(module, body)
    }

    /// Checks a body from the builder, which has left only some checks open.
    pub(crate) fn verify_built(
        &mut self,
        module: &Module,
        body: &Body,
        open: &OpenChecks,
    ) -> Result<Known, VerifyError> {
        flow::check_outline(module, body).map_err(VerifyError::in_function)?;
        self.dominators.compute(body);
        if open.all_pass(module, body, &self.dominators) {
            debug_assert_eq!(self.walk(module, body), Ok(()));
            self.asks_for_inlining = open.asks_for_inlining();
        } else {
            self.walk(module, body)?;
        }
        Ok(self.known())
    }

    /// What is known of the body that was checked last.
    pub(crate) fn known(&self) -> Known {
        Known { dominators: Some(self.dominators.result()), asks_for_no_inlining: !self.asks_for_inlining }
    }

    /// Needs the dominators.
    fn walk(&mut self, module: &Module, body: &Body) -> Result<(), VerifyError> {
        self.available_until.reset(body.nodes().len(), 0);
        self.has_address.reset(body.slots().len(), false);
        let Verifier { dominators, available_until, has_address, asks_for_inlining } = self;
        let mut walk = Walk {
            module,
            body,
            available_until: available_until.as_mut_slice(),
            has_address: has_address.as_mut_slice(),
            block: Block::ENTRY,
            position: 0,
            subtree_end: 0,
            call_flags: CallFlags::empty(),
        };
        for (position, &block) in (0..).zip(dominators.preorder()) {
            (walk.block, walk.position, walk.subtree_end) = (block, position, dominators.subtree_end(block) as u32);
            walk.nodes()?;
            walk.phi_operands()?;
        }
        if dominators.preorder().len() < body.block_count() {
            // Everything is available where nothing runs.
            walk.available_until.fill(EVERYWHERE);
            (walk.position, walk.subtree_end) = (0, EVERYWHERE);
            for block in body.blocks().filter(|&block| !dominators.is_reachable(block)) {
                walk.block = block;
                body.values(block).try_for_each(|value| walk.any_node(value))?;
            }
        }
        *asks_for_inlining = walk.call_flags.contains(CallFlags::INLINE);
        if walk.call_flags.contains(CallFlags::HANDLED) { handlers::check_flow(body, dominators) } else { Ok(()) }
    }
}

const EVERYWHERE: u32 = u32::MAX;

struct Walk<'a> {
    module: &'a Module,
    body: &'a Body,
    available_until: &'a mut [u32],
    has_address: &'a mut [bool],
    block: Block,
    /// The block's position in preorder, and the position after all that it dominates.
    position: u32,
    subtree_end: u32,
    /// Those of all calls so far. A `Catch` counts as a handled one.
    call_flags: CallFlags,
}

impl Walk<'_> {
    #[inline(always)]
    fn nodes(&mut self) -> Result<(), VerifyError> {
        use Op::*;
        let body = self.body;
        for (value, node) in body.values(self.block).zip(&body.nodes()[body.node_span(self.block).range()]) {
            let op = node.op;
            // Only the general code has to say what is wrong.
            let is_known_good = specialize!(match op {
                op @ (Const | SymbolAddr | SlotAddr | Add | ICmp | Sext | Zext | Load | Store | Call | Jump
                | Branch | LifetimeStart | LifetimeEnd) => self.node(value, &Node { op, ..*node }).is_ok(),
                _ => false,
            });
            if !is_known_good {
                self.any_node(value)?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn any_node(&mut self, value: Value) -> Result<(), VerifyError> {
        let node = &self.body[value];
        self.node(value, node).map_err(|rule| VerifyError::at_node(value, node.op, rule))
    }

    #[inline(always)]
    fn node(&mut self, value: Value, node: &Node) -> Result<(), Rule> {
        let Walk { module, body, block, .. } = *self;
        check_node(module, body, node)?;
        if matches!(node.op.class(), OpClass::Pinned | OpClass::Terminator) {
            flow::check_place(module, body, block, value, node)?;
        }
        if node.op != Op::Phi {
            for &operand in body.operands(node) {
                self.require_available(operand)?;
            }
        }
        if matches!(node.op, Op::Call | Op::TailCall) {
            self.call_flags |= node.call_flags();
        } else if node.op == Op::Catch {
            self.call_flags |= CallFlags::HANDLED;
        }
        if node.op.is_terminator() {
            flow::check_edges(body, block, node)?;
        } else if node.op == Op::SlotAddr {
            let had_address = core::mem::replace(&mut self.has_address[node.slot().index()], true);
            require(!had_address, "a slot has one address node")?;
        } else if node.op == Op::StackLimit {
            flow::check_stack_limit(module, body, block, value)?;
        }
        self.available_until[value.index()] = if node.op.is_leaf() { EVERYWHERE } else { self.subtree_end };
        Ok(())
    }

    /// Checks what the block hands to the phis of its successors.
    #[inline(always)]
    fn phi_operands(&self) -> Result<(), VerifyError> {
        let body = self.body;
        for (successor, edge) in body.edges(self.block) {
            for phi in body.phis(successor) {
                let operand = body.lists.get(body[phi].span().range()).and_then(|operands| operands.get(edge));
                let verdict = operand.map_or(Err(Rule::PhiArity), |&operand| self.require_available(operand));
                verdict.map_err(|rule| VerifyError::at_node(phi, Op::Phi, rule))?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn require_available(&self, operand: Value) -> Result<(), Rule> {
        let until = *self.available_until.get(operand.index()).ok_or(Rule::Foreign("value"))?;
        if until > self.position || self.body[operand].op.is_leaf() { Ok(()) } else { Err(Rule::NotDominated(operand)) }
    }
}

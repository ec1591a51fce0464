//! Turns a call whose result is returned at once into a tail call.
//!
//! The callee then runs without this frame, so the function must have nothing there that the callee could reach. The
//! target may still make a call where its convention leaves no choice. Linear.

use alloc::vec::Vec;

use ir_core::{Block, Body, CallFlags, CalleeFlags, Draft, Module, Op, Passing, Signature, Type, Value};

/// A larger function is not swept again only to give a call a return of its own.
const MAX_SWEPT_NODES: usize = 100;

#[derive(Debug, Default)]
pub struct TailCalls {
    /// Blocks after which the function does nothing but return, each with the value that it returns.
    worklist: Vec<(Block, Option<Value>)>,
    found: Vec<(Block, Value)>,
}

impl TailCalls {
    pub fn run(&mut self, module: &Module, draft: &mut Draft) {
        let body = draft.body();
        if !body.slots().is_empty() {
            return;
        }
        for block in body.blocks() {
            let terminator = &body[body.terminator(block)];
            if let (Op::Return, results @ ([] | [_])) = (terminator.op, body.operands(terminator)) {
                self.worklist.push((block, results.first().copied()));
            }
        }
        self.found.clear();
        while let Some((block, result)) = self.worklist.pop() {
            self.visit(module, body, block, result);
        }
        if self.found.is_empty() || !can_give_up_frame(module, body) {
            return;
        }
        let can_sweep = draft.is_changed() || body.nodes().len() <= MAX_SWEPT_NODES;
        for &(block, call) in &self.found {
            if !can_sweep && !draft.body().successors(block).is_empty() {
                continue;
            }
            let mut exit = draft.body()[call];
            (exit.op, exit.ty) = (Op::TailCall, Type::Void);
            draft.exit_at(block, call, exit.with_call_flags(exit.call_flags() | CallFlags::MAY_CALL));
        }
    }

    fn visit(&mut self, module: &Module, body: &Body, block: Block, result: Option<Value>) {
        let mut values = body.values(block).rev().skip(1);
        match values.find(|&value| !body[value].op.is_leaf() && body[value].op != Op::Phi) {
            Some(last) if body[last].op == Op::Call && result.is_none_or(|result| result == last) => {
                let (caller, callee) = (&module[body.sig()], &module[body[last].sig()]);
                let returns_alike = callee.results == caller.results;
                let is_plain = !callee.flags.intersects(CalleeFlags::NO_RETURN) && !passes_structs(callee);
                if returns_alike && is_plain && caller.convention == callee.convention {
                    self.found.push((block, last));
                }
            }
            None if super::is_plain_join(body, block) => {
                let phi = result.filter(|&result| body.phis(block).any(|phi| phi == result));
                for (position, &from) in body.predecessors(block).iter().enumerate() {
                    self.worklist.push((from, phi.map(|phi| body.operands(&body[phi])[position]).or(result)));
                }
            }
            _ => {}
        }
    }
}

fn passes_structs(signature: &Signature) -> bool {
    signature.params.iter().any(|param| matches!(param.passing, Passing::Struct(_) | Passing::StructResult(_)))
}

/// Whether nothing points into the frame, and nobody expects to come back to it.
fn can_give_up_frame(module: &Module, body: &Body) -> bool {
    !passes_structs(&module[body.sig()])
        && body.nodes().iter().all(|node| match node.op {
            Op::Call => !module[node.sig()].flags.contains(CalleeFlags::RETURNS_TWICE),
            Op::Alloca | Op::VaStart | Op::VaArgStruct | Op::FrameAddr | Op::StackSave => false,
            Op::ReadReg | Op::WriteReg | Op::InlineCode | Op::ExitCall => false,
            _ => true,
        })
}

//! Inlining a callee that has guards: where one fails, the copy calls the callee after all.
//!
//! An exit must find the callee's own frame, which a copy lacks. But once the copy has undone all that could be seen,
//! a call of the callee gets to the same exit with the same state, and returns what the exit's handler does.
//! The [plan](super::restart_plan) says where.

use ir_core::{BlockRef, Body, CallFlags, EntityRef, MemFlags, Module, Node, Op, Probability, Type, Value};

use super::copy::{Frame, Inliner, body_of};
use super::restart_plan::{Action, Mark};

/// Where the exits of a copy lead.
#[derive(Clone, Copy)]
pub(super) struct Restart {
    /// The block that calls the callee, or that starts its caller again.
    block: BlockRef,
    is_shared: bool,
    /// Where the blocks that undo its stores begin in [`Inliner::undo_blocks`], which has one for each mark.
    first_undo: usize,
}

impl Inliner {
    /// Starts on a copy with these marks, whose caller may have a way to start again there.
    pub(super) fn open_restart(&mut self, marks: &[Mark], shared: Option<BlockRef>) -> Restart {
        let first_undo = self.undo_blocks.len();
        self.undo_blocks.extend(marks.iter().map(|_| self.out.block()));
        Restart { block: shared.unwrap_or_else(|| self.out.block()), is_shared: shared.is_some(), first_undo }
    }

    /// The block from which a copy starts again, if it has marked a node.
    pub(super) fn restart_at(&self, frame: &Frame, marks: &[Mark], node: Value) -> Option<BlockRef> {
        let (restart, position) = (frame.restart?, |node| marks.binary_search_by_key(&node, |mark| mark.node).ok());
        let undo = marks[position(node)?].after.and_then(position);
        Some(undo.map_or(restart.block, |store| self.undo_blocks[restart.first_undo + store]))
    }

    /// Copies a marked node, unless it is a call or a cut. Returns whether it has.
    pub(super) fn copy_marked(&mut self, body: &Body, frame: &Frame, marks: &[Mark], mark: Mark) -> bool {
        let (node, restart) = (&body[mark.node], self.restart_at(frame, marks, mark.node).expect("it is marked"));
        match mark.action {
            Action::Log => {
                // The place may hold any byte, and have been written in any alias class.
                let ty = Some(body.ty(node.b())).filter(|&ty| ty != Type::Bool).unwrap_or(Type::I8);
                let old = self.append(body, frame, Node::load(ty, node.a(), node.offset(), MemFlags::new()));
                self.append(body, frame, *node);
                // A store has no value of its own.
                self.values[frame.source(mark.node).0] = old;
                true
            }
            Action::Restart if node.op == Op::Guard => {
                let branch = Node::new(Op::Branch, Type::Void, &[Value::NONE]).with_probability(Probability::LIKELY);
                let onward = self.out.block();
                let branch = self.out.terminate(branch, [onward, restart]);
                self.late_operands.push((branch, 0, frame.source(body.operands(node)[0])));
                self.go_on_in(frame, onward);
                true
            }
            Action::Restart => false,
            Action::Cut => {
                self.out.jump(restart);
                let unreachable = self.out.block();
                self.go_on_in(frame, unreachable);
                false
            }
        }
    }

    /// Writes the blocks that the exits of a copy lead to, once all its others are written.
    pub(super) fn add_restart(&mut self, module: &Module, frame: &Frame, marks: &[Mark]) {
        let Some(restart) = frame.restart else { return };
        let body = body_of(module, frame.function);
        self.out.set_location(frame.inherited_location);
        for (position, mark) in marks.iter().enumerate().filter(|(_, mark)| mark.action == Action::Log) {
            let store = &body[mark.node];
            self.out.start(self.undo_blocks[restart.first_undo + position]);
            self.append(body, frame, Node::store(store.a(), store.offset(), mark.node, MemFlags::new()));
            self.out.jump(self.restart_at(frame, marks, mark.node).expect("the store is marked"));
        }
        self.undo_blocks.truncate(restart.first_undo);
        if restart.is_shared {
            return;
        }
        self.go_on_in(frame, restart.block);
        let callee = self.out.leaf(Node::new(Op::SymbolAddr, module.pointer(), &[]).with_symbol(frame.function));
        let params = 0..module[body.sig()].params.len();
        let operands = self.out.list([callee].into_iter().chain(params.clone().map(|_| Value::NONE)));
        let call = Node::with_list(Op::TailCall, Type::Void, operands).with_sig(body.sig());
        let call = self.out.push(Inliner::as_call(module, frame, call.with_call_flags(CallFlags::NO_INLINE)));
        self.late_operands.extend(params.map(|position| (call, position + 1, frame.source(Value::new(position)))));
        self.return_results(module, frame, call);
    }
}

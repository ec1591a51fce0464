//! The starts and ends of blocks.

use ir_core::{BlockRef, Case, Node, Op, Probability, Symbol, Type};

use super::Lowerer;
use crate::read::graph::{Id, Statement};
use crate::read::{Fault, Result};
use crate::syntax::{Opcode, Role, TextType};

fn probability(percent: u32) -> Probability {
    if percent == 0 { Probability::UNKNOWN } else { Probability::from_percent(percent) }
}

impl Lowerer<'_> {
    #[inline(always)]
    pub(super) fn start_block(&mut self, id: Id, start: &Statement) -> Result<()> {
        (self.start, self.control, self.block) = (id, id, start.block());
        if start.opcode == Opcode::Start {
            for (index, position) in (0..).zip(0..self.graph.params.len()) {
                let id = self.graph.params[position];
                let value = self.emitter.push(Node::new(Op::Param, self.graph[id].ty.ty, &[]).with_index(index));
                self.graph[id].set_value(value);
            }
            return Ok(());
        }
        self.emitter.start(start.block());
        match start.opcode {
            Opcode::Merge | Opcode::LoopBegin if start.next != Id::NULL => self.start_phis(start.next),
            Opcode::Begin => self.set_label(start),
            _ => Ok(()),
        }
    }

    fn set_label(&mut self, begin: &Statement) -> Result<()> {
        let id = self.graph.operand(begin, 1);
        let label = self.graph[id];
        match label.opcode {
            Opcode::Null if self.graph.input(begin, 0).opcode != Opcode::IGoto => Ok(()),
            Opcode::Label => {
                self.emitter.set_label(Symbol::from_u32(self.graph.number(&label, 0)));
                Ok(())
            }
            _ => Err(self.wrong_operand(begin, 1, "a `label` constant")),
        }
    }

    fn start_phis(&mut self, first: Id) -> Result<()> {
        let mut id = first;
        while id != Id::NULL {
            if !self.graph.locations.is_empty() {
                self.locate(id);
            }
            let value = self.emitter.phi(self.graph[id].ty.ty);
            self.graph[id].set_value(value);
            id = self.graph[id].next;
        }
        // The inputs are set after the last block, when it is too late to make constants.
        id = first;
        while id != Id::NULL {
            let phi = self.graph[id];
            for position in 1..phi.operand_count as usize {
                if self.graph.input(&phi, position).opcode.role() == Role::Constant {
                    self.operand(&phi, position, phi.ty.ty)?;
                }
            }
            id = phi.next;
        }
        Ok(())
    }

    pub(super) fn set_phi_inputs(&mut self) -> Result<()> {
        for index in 0..self.graph.phis.len() {
            let phi = self.graph[self.graph.phis[index]];
            for position in 1..phi.operand_count as usize {
                let value = self.operand(&phi, position, phi.ty.ty)?;
                self.scratch.values.push(value);
            }
            let join = self.graph.input(&phi, 0);
            let predecessors = self.graph.references(join).map(|end| self.graph[end].block());
            self.emitter.set_phi_inputs(phi.value(), predecessors.zip(self.scratch.values.drain(..)));
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn end_block(&mut self, id: Id, end: &Statement) -> Result<()> {
        self.control = Id::NULL;
        if self.tail_call != Id::NULL
            && (end.opcode != Opcode::Unreachable || self.graph.operand(end, 0) != self.tail_call)
        {
            return Err(self.unfinished_tail_call());
        }
        let is_jump = matches!(end.opcode, Opcode::End | Opcode::LoopEnd);
        let target = (is_jump && end.next != Id::NULL).then(|| self.graph[end.next].block());
        let has_entries = self.graph.first_entry(end) != Id::NULL;
        if has_entries {
            self.attach_entries(end, target);
        }
        self.graph[id].set_block(self.block);
        match (end.opcode, target) {
            (_, Some(_)) if has_entries => {}
            (_, Some(target)) => _ = self.emitter.jump(target),
            (Opcode::If, _) => self.branch(end)?,
            (Opcode::Switch, _) => self.switch(end)?,
            (Opcode::IGoto, _) => {
                let node = Node::new(Op::IndirectJump, Type::Void, &[self.address(end, 1)?]);
                self.emitter.terminate(node, self.graph.list(end.next).map(|begin| self.graph[begin].block()));
            }
            _ if is_jump && !has_entries => return Err(end.fault("no block follows this end")),
            _ => {
                let node = self.exit(end)?;
                self.emitter.terminate(node, []);
            }
        }
        Ok(())
    }

    #[cold]
    pub(super) fn unfinished_tail_call(&self) -> Box<Fault> {
        self.graph[self.tail_call].fault("UNREACHABLE must follow a TAILCALL")
    }

    /// Ends the open block with an `Entry` for each `ENTRY` that hangs on `end`. The last goes on to `target`, or
    /// else to a new open block.
    #[cold]
    fn attach_entries(&mut self, end: &Statement, target: Option<BlockRef>) {
        for entry in self.graph.list(self.graph.first_entry(end)).map(|entry| &self.graph[entry]) {
            let target = target.filter(|_| entry.next == Id::NULL);
            let next = target.unwrap_or_else(|| self.emitter.block());
            let node = Node::new(Op::Entry, Type::Void, &[]).with_index(self.graph.number(entry, 1));
            self.emitter.terminate(node, [next, entry.block()]);
            if target.is_none() {
                self.emitter.start(next);
                self.block = next;
            }
        }
    }

    /// The terminator of a block that has no successors.
    fn exit(&mut self, end: &Statement) -> Result<Node> {
        Ok(match end.opcode {
            Opcode::Return | Opcode::ReturnAll => {
                let written = match end.opcode {
                    Opcode::Return => usize::from(self.graph.operand(end, 1) != Id::NULL),
                    _ => end.operand_count as usize - 1,
                };
                let expected = self.module[self.sig].results.len();
                if written != expected {
                    return Err(
                        end.fault(format!("the function returns {expected} value(s), but this gives {written}"))
                    );
                }
                for index in 0..expected {
                    let value = self.operand(end, index + 1, self.module[self.sig].results[index].ty)?;
                    self.scratch.values.push(value);
                }
                self.with_values(Op::Return, Type::Void)
            }
            Opcode::IJmp => {
                let target = self.address(end, 1)?;
                self.scratch.values.push(target);
                self.add_snapshot(end)?;
                self.with_values(Op::Leave, Type::Void)
            }
            _ => match std::mem::replace(&mut self.tail_call, Id::NULL) {
                Id::NULL => Node::new(Op::Unreachable, Type::Void, &[]),
                call => {
                    if !self.graph.locations.is_empty() {
                        self.locate(call);
                    }
                    self.call_node(&{ self.graph[call] }, Op::TailCall)?
                }
            },
        })
    }

    #[inline(always)]
    fn branch(&mut self, end: &Statement) -> Result<()> {
        let condition = self.integer_condition(end, 1, false)?;
        let first = &self.graph[end.next];
        let second = &self.graph[first.next];
        let (if_true, if_false) = match (first.opcode, second.opcode, second.next) {
            (Opcode::IfTrue, Opcode::IfFalse, Id::NULL) => (first, second),
            (Opcode::IfFalse, Opcode::IfTrue, Id::NULL) => (second, first),
            _ => return Err(end.fault("an IF needs one IF_TRUE and one IF_FALSE")),
        };
        let likelihood = match self.graph.number(if_true, 1) {
            0 => probability(self.graph.number(if_false, 1)).complement(),
            percent => probability(percent),
        };
        let node = Node::new(Op::Branch, Type::Void, &[condition]).with_probability(likelihood);
        self.emitter.terminate(node, [if_true.block(), if_false.block()]);
        Ok(())
    }

    fn switch(&mut self, end: &Statement) -> Result<()> {
        let (selector, ty) = self.integer(end, 1)?;
        if ty.ty.bits() > 64 {
            return Err(self.wrong_operand(end, 1, "an integer of at most 64 bits"));
        }
        self.scratch.cases.clear();
        self.scratch.blocks.clear();
        self.scratch.blocks.push(BlockRef::default());
        let mut default = None;
        let mut next = end.next;
        while next != Id::NULL {
            let arm = self.graph[next];
            if arm.opcode != Opcode::CaseDefault {
                self.add_case(&arm, ty)?;
            } else if default.replace(arm).is_some() {
                return Err(arm.fault("a SWITCH has only one CASE_DEFAULT"));
            }
            next = arm.next;
        }
        self.scratch.cases.sort_unstable_by_key(|case| case.low);

        self.scratch.blocks[0] = default.map_or_else(|| self.emitter.block(), |arm| arm.block());
        let likelihood = probability(default.map_or(0, |arm| self.graph.number(&arm, 1)));
        let cases = self.emitter.cases(self.scratch.cases.iter().copied());
        let node = Node::new(Op::Switch, Type::Void, &[selector]).with_span(cases).with_probability(likelihood);
        self.emitter.terminate(node, self.scratch.blocks.iter().copied());
        if default.is_none() {
            self.emitter.start(self.scratch.blocks[0]);
            self.emitter.terminate(Node::new(Op::Unreachable, Type::Void, &[]), []);
        }
        Ok(())
    }

    fn add_case(&mut self, arm: &Statement, TextType { ty, is_signed }: TextType) -> Result<()> {
        let low = self.constant_bits(arm, 1, ty)? as u64;
        let (high, percent) = match arm.opcode {
            Opcode::CaseRange => (self.constant_bits(arm, 2, ty)? as u64, 0),
            _ => (low, self.graph.number(arm, 2)),
        };
        let bias = if is_signed { ty.sign_bit() as u64 } else { 0 };
        if low ^ bias > high ^ bias {
            return Err(arm.fault("this range ends before it starts"));
        }
        let case = Case { low, high, successor: self.scratch.blocks.len() as u32, probability: probability(percent) };
        self.scratch.blocks.push(arm.block());
        // Cases are ordered without a sign, so a range from below zero to above it falls in two.
        if low > high {
            self.scratch.cases.extend([Case { low: 0, ..case }, Case { high: ty.mask() as u64, ..case }]);
        } else {
            self.scratch.cases.push(case);
        }
        Ok(())
    }
}

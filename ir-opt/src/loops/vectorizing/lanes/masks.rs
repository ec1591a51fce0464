//! The masks that stand for the conditions and the branches of a trip.

use ir_core::{Block, IntCond, Node, NodeWriter, Op, Type, Value};

use super::Lanes;

impl Lanes<'_> {
    /// The mask of a `Bool`, in lanes of an integer type.
    pub(in crate::loops::vectorizing) fn mask(&mut self, value: Value, lane: Type) -> Value {
        if self.induction.of(self.draft.body(), value).is_none() {
            return self.resize(Op::Sext, self.vectors[value], lane);
        }
        let bit = self.draft.push(Node::new(Op::Zext, lane, &[self.induction.copy_of(self.draft.body(), value)]));
        let bits = self.draft.push(Node::new(Op::Neg, lane, &[bit]));
        self.push(Op::Splat, lane, &[bits])
    }

    /// The mask of the trips that run a block, in lanes of an integer type.
    pub(super) fn block_mask(&mut self, block: Block, lane: Type) -> Value {
        let (body, ty) = (self.draft.body(), self.plan.vector(lane));
        let &[from] = body.predecessors(block) else {
            let is_conditional = self.plan.trip.is_conditional(block);
            let count = if is_conditional { body.predecessors(block).len() } else { 0 };
            let none = self.draft.constant(ty, if is_conditional { 0 } else { u128::MAX });
            return (0..count).fold(none, |so_far, position| {
                let way_in = self.block_mask(self.draft.body().predecessors(block)[position], lane);
                self.draft.binary(Op::Or, so_far, way_in)
            });
        };
        let (terminator, way) = (body[body.terminator(from)], body.successors(from).iter().position(|&to| to == block));
        let before = self.block_mask(from, lane);
        let taken = match terminator.op {
            Op::Branch if way == Some(0) => self.mask(terminator.a(), lane),
            Op::Branch => {
                let condition = self.mask(terminator.a(), lane);
                self.draft.unary(Op::Not, condition)
            }
            Op::Switch => self.case_mask(terminator, way.expect("it is a successor"), lane),
            _ => return before,
        };
        self.draft.binary(Op::And, before, taken)
    }

    /// The mask of the trips on which a switch goes to a successor.
    fn case_mask(&mut self, switch: Node, successor: usize, lane: Type) -> Value {
        let selector = self.operand(switch.a(), self.ty(switch.a()));
        let mut matched = self.draft.constant(self.ty(selector), 0);
        for position in 0..self.draft.body().cases(&switch).len() {
            let case = self.draft.body().cases(&switch)[position];
            // The default is taken where no other successor is.
            if if successor == 0 { case.successor != 0 } else { case.successor as usize == successor } {
                let is_in_case = if case.low == case.high {
                    self.draft.icmp_const(IntCond::Eq, selector, case.low.into())
                } else {
                    let offset = self.draft.binary_const(Op::Sub, selector, case.low.into());
                    self.draft.icmp_const(IntCond::Ule, offset, (case.high - case.low).into())
                };
                matched = self.draft.binary(Op::Or, matched, is_in_case);
            }
        }
        let taken = if successor == 0 { self.draft.unary(Op::Not, matched) } else { matched };
        self.resize(Op::Sext, taken, lane)
    }

    /// The phi of a join selects by the way in.
    pub(super) fn join(&mut self, phi: Value, lane: Type) -> Value {
        let block = self.draft.body().block_of(phi);
        let input = |lanes: &mut Self, position| {
            let body = lanes.draft.body();
            lanes.operand(body.operands(&body[phi])[position], lane)
        };
        let last = self.draft.body().predecessors(block).len() - 1;
        (0..last).rev().fold(input(self, last), |others, position| {
            let way_in = self.block_mask(self.draft.body().predecessors(block)[position], lane.as_int());
            let operands = [way_in, input(self, position), others];
            self.push(Op::BitSelect, lane, &operands)
        })
    }
}

//! How wide the lanes of each value are.
//!
//! C computes on bytes in 32 bits, and then stores the low 8. So a walk backwards from the stores and the reductions
//! finds how many low bits of each value count, and the value is computed in lanes of that width, or in its
//! [narrowest](crate::loops::vectorizing::narrowing) if those are narrower.

use ir_core::{Body, EntityVec, Node, Op, Typing, Value};

use super::{Plan, Use};
use crate::loops::induction::InductionVariables;
use crate::loops::vectorizing::narrowing::{Form, Widths};

impl Plan {
    pub(super) fn find_widths(
        &mut self,
        body: &Body,
        induction: &InductionVariables,
        widths: Option<Widths<'_>>,
    ) -> Option<()> {
        self.trip.values(body).for_each(|value| self.uses[value].bits = 0);
        let (reductions, mut widest) = (&self.reductions, 0);
        let mut need = |uses: &mut EntityVec<Value, Use>, value: Value, bits: u32| {
            let ty = body.ty(value);
            let mut bits = if ty.is_int() { bits.min(ty.bits()) } else { ty.bits() };
            if !induction.is_outside(body, value) {
                uses[value].bits = uses[value].bits.max(bits);
                bits = uses[value].reduction.map_or(bits, |position| reductions[position].term_bits);
            }
            widest = widest.max(bits);
            (ty.bits() <= 64).then_some(())
        };
        for phi in body.phis(self.trip.header).filter(|&phi| induction.of(body, phi).is_none()) {
            if let Some(flag) = self.flags.iter().find(|flag| flag.phi == phi) {
                need(&mut self.uses, flag.condition, 1)?;
                continue;
            }
            need(&mut self.uses, phi, u32::MAX)?;
            need(&mut self.uses, body.operands(&body[phi])[1], u32::MAX)?;
        }
        for value in self.trip.values(body).rev() {
            let (node, Use { bits: demand, link, .. }) = (&body[value], self.uses[value]);
            if matches!(node.op, Op::Branch | Op::Switch) {
                need(&mut self.uses, node.a(), u32::MAX)?;
            }
            if !self.is_in_lanes(body, induction, value) || self.trip.carries(body, value) {
                continue;
            } else if let Some((link, term)) = link {
                need(&mut self.uses, link.so_far, u32::MAX)?;
                link.condition.into_iter().try_for_each(|(condition, _)| need(&mut self.uses, condition, 1))?;
                let bits = self.term_bits(value);
                term.operands.into_iter().flatten().try_for_each(|operand| need(&mut self.uses, operand, bits))?;
                continue;
            }
            let (mut bits, mut form) = (width_for(body, node, demand), Form::Written);
            let may_narrow = node.op != Op::Store && self.uses[value].reduction.is_none();
            if let Some(widths) = widths.filter(|widths| may_narrow && widths.of(value).bits <= bits) {
                form = widths.of(value).form;
                if node.ty.is_int() && widths.of(value).bits < node.ty.bits() {
                    bits = widths.of(value).bits;
                    self.uses[value].is_signed = widths.extension(value, bits) == Op::Sext;
                }
            }
            self.uses[value] = Use { bits: 0, demand, form, ..self.uses[value] };
            need(&mut self.uses, value, bits)?;
            let (operands, bits) = match &form {
                _ if node.op == Op::Store => (&body.operands(node)[1..], bits),
                Form::Idiom(_, operands) | Form::Distance(_, operands) => (&operands[..], bits),
                Form::Packed(_, source, lane) => (core::slice::from_ref(source), lane.bits()),
                Form::Comparison(_, lane) => (body.operands(node), lane.bits()),
                Form::Written | Form::As(_) | Form::ShortProduct => (body.operands(node), bits),
            };
            for &operand in operands.iter().filter(|_| node.op != Op::Load) {
                let is_scalar_count = node.op.typing() == Typing::Shift && operand == node.b();
                if !(is_scalar_count && operand != node.a() && induction.of(body, operand) == Some(0)) {
                    need(&mut self.uses, operand, bits)?;
                }
            }
        }
        self.widest = widest;
        (widest >= 8).then_some(())
    }
}

/// How many low bits of a node and of its operands must be computed for its low `bits`, up to all that they have.
fn width_for(body: &Body, node: &Node, bits: u32) -> u32 {
    let count = || body.constant(node.b()).map_or(u32::MAX, |count| count as u32 % node.ty.bits());
    match node.op {
        _ if !node.ty.is_int() => u32::MAX,
        Op::Add | Op::Sub | Op::Neg | Op::And | Op::Or | Op::Xor | Op::Not | Op::Select | Op::Phi => bits,
        Op::Trunc | Op::Zext | Op::Sext => bits,
        // Few targets multiply bytes.
        Op::Mul => bits.max(16),
        Op::Shl if count() < bits => bits,
        Op::LShr | Op::AShr if count() < 64 => (bits + count()).next_power_of_two(),
        _ => u32::MAX,
    }
}

//! Loops that end when they have taken all bits off a value: the population count and bit length idioms.

use ir_core::{Block, Body, Draft, IntCond, NodeWriter, Op, Value};

use super::scan::Scan;
use crate::implication::Comparison;

/// A loop of one block goes on while the next value of a phi has bits left.
#[derive(Clone, Copy)]
pub(super) struct BitCount {
    pub phi: Value,
    /// The position of the header's successor outside the loop.
    pub way_out: usize,
    /// Whether a trip shifts the value right by one. Otherwise it clears its lowest bit that is set.
    shifts: bool,
}

impl BitCount {
    pub(super) fn at(body: &Body, scan: &Scan, header: Block) -> Option<BitCount> {
        let way_in = scan.staying_way(body, header)?;
        let test = Comparison::of(body, body[body.terminator(header)].a())?.with_outcome(way_in == 0);
        let (next, bound) = (&body[test.left], body.constant(test.right)?);
        let is_decrement = |value: Value, of| {
            body[value].op == Op::Add && body[value].a() == of && body.constant(body[value].b()) == Some(next.ty.mask())
        };
        let (phi, shifts) = match next.op {
            _ if test.cond != IntCond::Ne || bound != 0 || next.ty.bits() > 64 => return None,
            Op::LShr if body.constant(next.b()) == Some(1) => (next.a(), true),
            Op::And if is_decrement(next.b(), next.a()) => (next.a(), false),
            Op::And if is_decrement(next.a(), next.b()) => (next.b(), false),
            _ => return None,
        };
        let is_carried =
            body[phi].op == Op::Phi && body.holds(header, phi) && body.operands(&body[phi])[1] == test.left;
        is_carried.then_some(BitCount { phi, way_out: 1 - way_in, shifts })
    }

    /// Pushes how many trips come before the last, and what the phi is on that one.
    pub(super) fn push_last_trip(&self, draft: &mut Draft) -> (Value, Value) {
        let (ty, first) = (draft.ty(self.phi), draft.body().operands(&draft.body()[self.phi])[0]);
        let odd = draft.binary_const(Op::Or, first, 1);
        let leading = draft.unary(Op::Clz, odd);
        let highest = draft.binary_const(Op::Xor, leading, (ty.bits() - 1).into());
        let top = draft.binary(Op::LShr, first, highest);
        if self.shifts {
            return (highest, top);
        }
        let less = draft.binary_const(Op::Sub, first, 1);
        let others = draft.binary(Op::And, first, less);
        (draft.unary(Op::Popcnt, others), draft.binary(Op::Shl, top, highest))
    }
}

//! Lane-wise arithmetic, comparisons and conversions.

use ir_core::machine::VReg;
use ir_core::{FloatCond, Node, Op, Type, Value, Vector};

use super::{Input, X64Selector};
use crate::Features;
use crate::insn::{Insn, UNUSED};
use crate::opcode::{self, Alu, Opcode, packed};
use crate::select::float::{mask_predicate, rounding_mode};

/// The immediate of `vpermq` that exchanges the two middle quarters.
const MIDDLE_EXCHANGED: i32 = 0b11_01_10_00;

impl X64Selector<'_> {
    pub(super) fn one_instruction(&mut self, node: &Node) -> VReg {
        let (op, ty, a, from) = (node.op, node.ty, node.a(), self.body.ty(node.a()));
        let opcode = self.target.features.instruction(op, ty, from).expect("legalization has expanded the others");
        match op {
            Op::Bitmask => {
                let a = self.vreg(a);
                self.packed_unary(opcode, ty, a, 0)
            }
            Op::Zext
                if from.bits() == 128
                    && ty == from.with_lane_bits(2 * from.lane().bits())
                    && let Some(source) = self.upper_half_source(a) =>
            {
                self.packed(packed::interleave(from.lanes(), true), ty, source, Vector::default())
            }
            _ if op.arity() == Some(1) && ty.lane().bits() > from.lane().bits() => {
                let rm = self.use_low_bytes(a, ty.lanes() as u32 * from.lane().bytes());
                self.yield_packed(opcode, ty, None, rm, 0)
            }
            _ if op.arity() == Some(1) => self.packed_unary(opcode, ty, a, rounding_mode(op)),
            // The instruction packs each 128 bits by themselves.
            Op::SNarrow | Op::UNarrow if ty.bits() == 256 => {
                let mixed = self.packed(opcode, ty, a, node.b());
                self.packed_unary(packed::PERMUTE_QUARTERS, ty, mixed, MIDDLE_EXCHANGED)
            }
            _ if let Some([total, x, y]) = self.accumulation(node) => {
                let both = self.commutative(opcode, ty, x, y);
                self.packed(opcode, ty, total, both)
            }
            _ if op.is_commutative() => self.commutative(opcode, ty, a, node.b()),
            _ => self.packed(opcode, ty, a, node.b()),
        }
    }

    pub(super) fn and_lanes(&mut self, ty: Type, a: Value, b: Value) -> VReg {
        match [(a, b), (b, a)].into_iter().find(|&(first, _)| self.body[first].op == Op::Not && self.is_local(first)) {
            Some((not, other)) => self.packed(packed::AND_NOT, ty, self.body[not].a(), other),
            None => self.commutative(packed::AND, ty, a, b),
        }
    }

    pub(super) fn compare_float_lanes(&mut self, node: &Node) -> VReg {
        let (predicate, [a, b]) = mask_predicate(node);
        self.packed_with(opcode::COMPARE_TO_MASK.packed(self.body.ty(a).lane()), node.ty, a, b, predicate)
    }

    pub(super) fn bit_select(&mut self, ty: Type, mask: Value, ones: Value, zeros: Value) -> VReg {
        let test = &self.body[mask];
        if test.op == Op::Not {
            return self.bit_select(ty, test.a(), zeros, ones);
        }
        // x < y ? x : y  =>  minps, which gives y for NaN and for two zeros as well
        if test.op == Op::MaskFCmp && [(ones, zeros), (zeros, ones)].contains(&(test.a(), test.b())) {
            let cond = if test.a() == ones { test.float_cond() } else { test.float_cond().swapped() };
            if let FloatCond::Lt | FloatCond::Gt = cond {
                let opcode = if cond == FloatCond::Lt { opcode::FMIN } else { opcode::FMAX };
                return self.packed(opcode.packed(ty.lane()), ty, ones, zeros);
            }
        }
        if self.has(Features::AVX) && self.body.is_mask(mask) {
            let (source, ones, mask) = (self.use_reg(zeros), self.use_any(ones), self.use_reg(mask));
            let (result, opcode) = (self.temporary(ty), packed::blend_by_mask(ty).long(ty).with(Opcode::VEX));
            let reg = self.write(result);
            self.single(Insn::Blend { opcode, reg, source, ones, mask });
            return result;
        }
        let (ones, zeros) = (self.packed(packed::AND, ty, mask, ones), self.packed(packed::AND_NOT, ty, mask, zeros));
        self.packed(packed::OR, ty, ones, zeros)
    }

    /// The instructions give zero or the sign for a large count, so it is reduced first.
    pub(super) fn shift_lanes(&mut self, node: &Node) -> VReg {
        let (ty, a, count) = (node.ty, node.a(), node.b());
        let max = ty.lane().bits() - 1;
        if let Some(count) = self.bits_of(count) {
            return self.shift_by(node.op, ty, a, count as u32 & max);
        } else if let Some(counts) = self.body.vector_constant(count) {
            let counts = Vector::from_fn(ty, |lane| counts.lane(ty, lane) & u128::from(max));
            return self.packed(packed::shifts(node.op, ty).by_lanes, ty, a, counts);
        } else if self.body.ty(count).is_vector() {
            let counts = self.packed(packed::AND, ty, count, Vector::splat(ty, max.into()));
            return self.packed(packed::shifts(node.op, ty).by_lanes, ty, a, counts);
        }
        let (count, reduced) = (self.use_reg(count), self.temporary(Type::I32));
        let reg = self.overwrite(reduced, count);
        self.single(Insn::alu(Alu::And, Type::I32, reg, max as i32));
        let count = self.packed_unary(opcode::MOVD_TO_FLOAT, Type::I64X2, reduced, 0);
        self.packed(packed::shifts(node.op, ty).by_scalar, ty, a, count)
    }

    fn shift_by(&mut self, op: Op, ty: Type, a: impl Into<Input>, count: u32) -> VReg {
        let (a, result) = (self.input_reg(ty, a.into()), self.temporary(ty));
        let a = self.read(a);
        let source = if self.has(Features::AVX) { self.write(result) } else { self.overwrite(result, a) };
        let opcode = self.target.sse(packed::shifts(op, ty).by_immediate.long(ty));
        self.single(Insn::Op { opcode, reg: UNUSED, source, rm: a.into(), immediate: count as i32 });
        result
    }

    /// If each lane is an extension of its low 32 bits, a value that has the same low bits.
    fn short_factor(&self, value: Value, extension: Op) -> Option<Value> {
        let node = &self.body[value];
        let right = || self.body.uniform_constant(node.b());
        let is_unsigned = extension == Op::Zext;
        let fits = |lane: u128| if is_unsigned { lane >> 32 == 0 } else { i32::try_from(lane as i64).is_ok() };
        match node.op {
            Op::And if is_unsigned && right() == Some(u32::MAX.into()) => Some(node.a()),
            Op::And if is_unsigned && right().is_some_and(fits) => Some(value),
            Op::LShr if is_unsigned && right().is_some_and(|count| count % 64 >= 32) => Some(value),
            op if op == extension => Some(value),
            _ => self.body.vector_constant(value)?.lanes(node.ty).all(fits).then_some(value),
        }
    }

    /// Long multiplication with digits of 32 bits, less the products of those that are zero.
    pub(super) fn multiply_long_lanes(&mut self, ty: Type, a: Value, b: Value) -> VReg {
        if self.target.features.has_sse41() && [a, b].iter().all(|&it| self.short_factor(it, Op::Sext).is_some()) {
            return self.commutative(packed::MULTIPLY_SIGNED, ty, a, b);
        }
        let short = [a, b].map(|factor| self.short_factor(factor, Op::Zext));
        let factors = [short[0].unwrap_or(a), short[1].unwrap_or(b)].map(|factor| self.vreg(factor));
        let mut cross = None;
        for long in (0..2).filter(|&position| short[position].is_none()) {
            let high: Input = match self.body.vector_constant([a, b][long]) {
                Some(bits) => Vector::from_fn(ty, |lane| bits.lane(ty, lane) >> 32).into(),
                None => self.shift_by(Op::LShr, ty, factors[long], 32).into(),
            };
            let product = self.packed(packed::MULTIPLY_UNSIGNED, ty, high, factors[1 - long]);
            cross = Some(cross.map_or(product, |other: VReg| self.packed(packed::ADD_LONGS, ty, product, other)));
        }
        let low = self.packed(packed::MULTIPLY_UNSIGNED, ty, factors[0], factors[1]);
        cross.map_or(low, |cross| {
            let raised = self.shift_by(Op::Shl, ty, cross, 32);
            self.packed(packed::ADD_LONGS, ty, raised, low)
        })
    }

    /// The instruction wraps the square of the minimum to the minimum, which no other product gives.
    pub(super) fn multiply_q15(&mut self, ty: Type, a: Value, b: Value) -> VReg {
        let product = self.commutative(packed::MULTIPLY_Q15, ty, a, b);
        let has_wrapped = self.packed(packed::equal(ty), ty, product, Vector::splat(ty, ty.sign_bit()));
        self.packed(packed::XOR, ty, has_wrapped, product)
    }
}

//! A guest's flags: every operation sets all four, and a branch tests some.

use std::ops::Range;

use ir_core::{IntCond, NodeWriter, Op, Type, Value};

use super::Region;

/// The zero, sign, carry and overflow flags: carried one by one, or as the low bits of one value.
#[derive(Clone, Copy)]
pub(super) struct Flags {
    position: usize,
    ty: Type,
    is_packed: bool,
}

impl Region<'_, '_, '_> {
    pub(super) fn declare_flags(&mut self) {
        let (ty, is_packed) =
            self.pick(&[(Type::I8, false), (Type::Bool, false), (Type::I32, false), (Type::I32, true)]);
        self.flags = Some(Flags { position: self.carried.len(), ty, is_packed });
        for _ in self.flag_positions() {
            // What a context holds at first need not be 0 or 1.
            let first = self.leaf(ty);
            self.carry(first);
        }
    }

    pub(super) fn flag_positions(&self) -> Range<usize> {
        self.flags.map_or(0..0, |flags| flags.position..flags.position + if flags.is_packed { 1 } else { 4 })
    }

    pub(super) fn observe_flags(&mut self) {
        if self.one_in(2) {
            self.flag_positions().for_each(|position| self.f.observe(self.f.carried[position]));
        }
    }

    pub(super) fn use_flags(&mut self, can_nest: bool) {
        let flags = self.flags.expect("they are declared");
        if !self.one_in(5) {
            self.set_flags(flags);
        }
        let condition = self.test_flags(flags);
        if can_nest && self.one_in(2) { self.either(condition, Self::some_steps) } else { self.observe(condition) }
    }

    fn set_flags(&mut self, flags: Flags) {
        let int = self.int;
        let (a, b) = (if self.one_in(2) { self.some_int() } else { self.leaf(int) }, self.term_operand());
        let op = self.pick(&[Op::Sub, Op::Sub, Op::Sub, Op::Add, Op::And]);
        let result = self.binary(op, a, b);
        // Now and then a formula is that of the other operation, so that it looks right and is not.
        let subtracts = (op == Op::Sub) != self.one_in(10);
        let zero = if subtracts && self.one_in(3) {
            self.icmp(IntCond::Eq, a, b)
        } else {
            self.icmp_const(IntCond::Eq, result, 0)
        };
        let values = [
            zero,
            self.top_bit(result),
            self.carry_flag(subtracts, a, b, result),
            self.overflow_flag(subtracts, a, b, result),
        ];
        let values = values.map(|value| self.f.resize(Op::Zext, flags.ty, value));
        if !flags.is_packed {
            return self.carried[flags.position..][..4].copy_from_slice(&values);
        }
        let mut packed = self.f.binary_const(Op::And, self.f.carried[flags.position], 0xf0);
        for (value, bit) in values.into_iter().zip(0..) {
            let placed = self.unless_zero(Op::Shl, value, bit);
            packed = self.binary(Op::Or, packed, placed);
        }
        self.carried[flags.position] = packed;
    }

    /// As a `Bool`, or as an integer that is 0 or 1.
    fn top_bit(&mut self, value: Value) -> Value {
        let top = self.int.bits() - 1;
        if self.one_in(2) {
            self.binary_const(Op::LShr, value, top.into())
        } else {
            self.icmp_const(IntCond::Slt, value, 0)
        }
    }

    fn carry_flag(&mut self, subtracts: bool, a: Value, b: Value, result: Value) -> Value {
        match (self.below(3), subtracts) {
            (0, true) => self.icmp(IntCond::Ult, a, b),
            (0, false) => self.icmp(IntCond::Ult, result, a),
            (1, true) => self.icmp(IntCond::Ugt, result, a),
            _ => self.node(if subtracts { Op::USubOverflow } else { Op::UAddOverflow }, Type::Bool, &[a, b]),
        }
    }

    fn overflow_flag(&mut self, subtracts: bool, a: Value, b: Value, result: Value) -> Value {
        if self.one_in(3) {
            return self.node(if subtracts { Op::SSubOverflow } else { Op::SAddOverflow }, Type::Bool, &[a, b]);
        }
        let (changed, differ) = (self.binary(Op::Xor, a, result), self.binary(Op::Xor, a, b));
        let other = match subtracts {
            true => differ,
            false if self.one_in(2) => self.unary(Op::Not, differ),
            false => self.binary(Op::Xor, b, result),
        };
        let both = self.binary(Op::And, changed, other);
        self.top_bit(both)
    }

    fn test_flags(&mut self, flags: Flags) -> Value {
        let [zero, sign, carry, overflow] = [0, 1, 2, 3].map(|number| {
            if !flags.is_packed {
                return self.carried[flags.position + number];
            }
            let word = self.carried[flags.position];
            let shifted = self.unless_zero(Op::LShr, word, number as u128);
            self.binary_const(Op::And, shifted, 1)
        });
        let less = if self.one_in(2) {
            self.binary(Op::Xor, sign, overflow)
        } else {
            let differ = self.icmp(IntCond::Ne, sign, overflow);
            self.f.resize(Op::Zext, flags.ty, differ)
        };
        let mut tested = self.pick(&[less, less, carry, zero, sign, overflow]);
        if self.one_in(2) {
            let (op, other) = if self.one_in(4) {
                self.pick(&[(Op::And, zero), (Op::Xor, zero), (Op::Or, carry)])
            } else {
                (Op::Or, zero)
            };
            tested = self.binary(op, tested, other);
        }
        let (cond, bit) = (self.pick(&[IntCond::Ne, IntCond::Eq]), self.pick(&[0, 0, 1]));
        self.icmp_const(cond, tested, bit)
    }
}

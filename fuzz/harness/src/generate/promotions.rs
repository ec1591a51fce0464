//! Arithmetic on narrow elements in wider integers, with the idioms of codecs and those that just miss them.

use ir_core::{IntCond, Node, NodeWriter, Op, Type, Value};

use super::arrays::Trip;
use super::function::Function;

/// The ends of the narrow ranges.
const RANGES: [[i128; 2]; 4] = [[0, 255], [-128, 127], [-32768, 32767], [0, 65535]];
const CONSTANTS: [i128; 14] = [1, 2, 3, -1, 9, 127, 128, -128, 255, 256, 1000, 32767, -32768, 65535];

/// How the leaves of an expression are widened.
#[derive(Clone, Copy)]
struct Promotion {
    ty: Type,
    extension: Op,
}

impl Function<'_, '_> {
    pub(super) fn promoted_value(&mut self, trip: &mut Trip, ty: Type, depth: usize) -> Value {
        let extension = self.pick(&[Op::Zext, Op::Sext]);
        let promotion =
            Promotion { ty: self.pick(&[Type::I32, Type::I32, Type::I32, Type::I64, Type::I16]), extension };
        let (value, extension) = (self.promoted(trip, promotion, depth), self.pick(&[Op::Sext, Op::Zext]));
        self.resize(extension, ty, value)
    }

    fn promoted(&mut self, trip: &mut Trip, promotion: Promotion, depth: usize) -> Value {
        use Op::*;
        let Some(depth) = depth.checked_sub(1) else {
            let (leaf, extension) = (self.any_leaf(trip), self.pick(&[Zext, Sext]));
            let extension = if self.one_in(6) { extension } else { promotion.extension };
            return self.resize(extension, promotion.ty, leaf);
        };
        let a = self.promoted(trip, promotion, depth);
        let b = if self.one_in(4) {
            let constant = self.pick(&CONSTANTS);
            self.out.constant(promotion.ty, constant as u128)
        } else {
            self.promoted(trip, promotion, depth / 2)
        };
        let right_shift = self.pick(&[AShr, LShr]);
        match self.below(11) {
            0 => {
                let (sum, rounding) = (self.binary(Add, a, b), self.pick(&[1, 1, 1, 2]));
                let sum = self.binary_const(Add, sum, rounding);
                self.binary_const(right_shift, sum, 1)
            }
            1 => {
                let (product, count) = (self.binary(Mul, a, b), self.pick(&[16, 16, 8, 15, 0]));
                self.binary_const(right_shift, product, count)
            }
            2 => {
                let difference = self.binary(Sub, a, b);
                self.unary(Abs, difference)
            }
            3 | 4 => {
                let op = self.pick(&[Add, Sub, Mul]);
                let value = self.binary(op, a, b);
                self.clamped(value)
            }
            5 => {
                let (op, operand) =
                    (self.pick(&[AShr, LShr, Shl, SDiv, UDiv, SRem, URem]), self.pick(&[2, 3, 7, 9, 15, 17, 31]));
                self.binary_const(op, a, operand)
            }
            7 => self.binary(Mul, a, b),
            8 => {
                let (byte, float) = (self.resize(Zext, Type::I8, a), self.pick(&[Type::F32, Type::F64]));
                let (ty, op) =
                    self.pick(&[(Type::I8, FloatToUInt), (Type::I16, FloatToSInt), (Type::I16, FloatToUInt)]);
                let number = self.node(UIntToFloat, float, &[byte]);
                let number = if ty == Type::I8 { self.unary(Sqrt, number) } else { self.binary(FAdd, number, number) };
                let integer = self.node(op, ty, &[number]);
                self.resize(promotion.extension, promotion.ty, integer)
            }
            6 => {
                let cond = self.pick(IntCond::ALL);
                let condition = self.push(Node::icmp(cond, a, b));
                if self.one_in(2) { self.resize(Zext, promotion.ty, condition) } else { self.select(condition, b, a) }
            }
            _ => {
                let op = self.pick(&[Add, Sub, Mul, Mul, And, Or, Xor, SMin, SMax, UMin, UMax]);
                self.binary(op, a, b)
            }
        }
    }

    /// Holds a value at one or both ends of a range, by a minimum or a maximum, or by a selection that tests the value itself.
    pub(super) fn clamped(&mut self, value: Value) -> Value {
        let (ty, [low, high]) = (self.type_of(value), self.pick(&RANGES));
        let mut ends = [(low, Op::SMax, IntCond::Slt), (high, Op::SMin, IntCond::Sgt)];
        ends.rotate_left(self.below(2));
        let count = self.pick(&[2, 2, 2, 1]);
        ends[..count].iter().fold(value, |held, &(end, op, cond)| {
            let [end, near] = [8, 3].map(|n| end + if self.one_in(n) { self.pick(&[1, -1, 2]) } else { 0 });
            let (end, is_unsigned) = (self.out.constant(ty, end as u128), self.one_in(8));
            if self.one_in(2) {
                return self.binary(if is_unsigned { Op::UMin } else { op }, held, end);
            }
            let (cond, near) = (if is_unsigned { cond.unsigned() } else { cond }, self.out.constant(ty, near as u128));
            let (cond, [yes, no]) = if self.one_in(2) { (cond, [end, held]) } else { (cond.negated(), [held, end]) };
            let is_beyond = self.push(Node::icmp(cond, value, near));
            self.select(is_beyond, yes, no)
        })
    }
}

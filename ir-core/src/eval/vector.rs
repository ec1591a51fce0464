//! What each vector operation computes: one lane at a time, in terms of scalar operations.
//!
//! The definition is generic over what a scalar is. The folder computes with bits, the interpreter with bits and their
//! certainty, and legalization with nodes, which gives it the expansion of last resort.

use super::{Outcome, aes_source, eval};
use crate::{IntCond, Node, Op, Type, Typing, Vector, VectorOp};

/// A way to compute with scalars.
pub trait Scalars {
    /// What stands for a scalar.
    type Scalar: Copy;

    /// A constant. Bits beyond the type are dropped.
    fn constant(&mut self, ty: Type, bits: u128) -> Self::Scalar;

    /// A lane of the vector operation's operand at `position`. A scalar has only lane 0.
    fn operand(&mut self, position: usize, lane: usize) -> Self::Scalar;

    /// A pure operation, given as a node without operands. The first operand has the type `from`.
    fn compute(&mut self, node: Node, from: Type, operands: &[Self::Scalar]) -> Self::Scalar;
}

/// A lane of an operation's result. A scalar result has only lane 0.
pub fn lane<S: Scalars>(scalars: &mut S, operation: &VectorOp, index: usize) -> S::Scalar {
    Definition { scalars, operation }.lane(index).0
}

/// The result of an operation on constants, unless some lane of it is unspecified or undefined.
pub fn eval_vector(operation: &VectorOp, operands: [Vector; 3]) -> Option<Vector> {
    if operation.node.op == Op::PureCode {
        return None;
    }
    let mut bits = Bits { types: operation.operands, operands, is_definite: true };
    let result = Vector::from_fn(operation.node.ty, |index| lane(&mut bits, operation, index));
    bits.is_definite.then_some(result)
}

struct Bits {
    types: [Type; 3],
    operands: [Vector; 3],
    is_definite: bool,
}

impl Scalars for Bits {
    type Scalar = u128;

    fn constant(&mut self, ty: Type, bits: u128) -> u128 {
        bits & ty.mask()
    }

    fn operand(&mut self, position: usize, lane: usize) -> u128 {
        self.operands[position].lane(self.types[position], lane)
    }

    fn compute(&mut self, node: Node, from: Type, operands: &[u128]) -> u128 {
        let outcome = eval(&node, from, core::array::from_fn(|position| operands.get(position).map_or(0, |&it| it)));
        let Outcome::Value(bits) = outcome else {
            self.is_definite = false;
            return 0;
        };
        bits
    }
}

/// A scalar and its type.
type Typed<S> = (<S as Scalars>::Scalar, Type);

struct Definition<'a, S> {
    scalars: &'a mut S,
    operation: &'a VectorOp,
}

impl<S: Scalars> Definition<'_, S> {
    fn lane(&mut self, index: usize) -> Typed<S> {
        use Op::*;
        let VectorOp { node, operands: [first, ..], .. } = *self.operation;
        let (ty, lanes) = (node.ty.lane(), first.lanes());
        match node.op {
            Splat | LowHalf => self.operand(0, index),
            HighHalf => self.operand(0, lanes / 2 + index),
            Concat => self.of_both(index),
            ExtractLane => self.operand(0, node.lane()),
            InsertLane => self.operand(usize::from(index == node.lane()), index),
            Shuffle => self.of_both(self.operation.pattern().source(index)),
            Swizzle => self.swizzle(index),
            Bitcast => self.reinterpret(index),
            BitSelect => self.bit_select(index),
            MaskICmp | MaskFCmp => {
                let operands = [self.operand(0, index), self.operand(1, index)];
                let op = if node.op == MaskICmp { ICmp } else { FCmp };
                let holds = self.apply(Node { op, ty: Type::Bool, ..node }, &operands);
                let bit = self.convert(Zext, ty, holds);
                self.convert(Neg, ty, bit)
            }
            SAddSat | UAddSat | SSubSat | USubSat | UAverage | MulQ15 => {
                let [a, b] = [self.operand(0, index), self.operand(1, index)];
                self.saturating(node.op, a, b)
            }
            SNarrow | UNarrow => {
                let wide = self.of_both(index);
                self.narrow(ty, wide, node.op == SNarrow)
            }
            SAddPairs | UAddPairs | DotPairs => {
                let [even, odd] = [2 * index, 2 * index + 1].map(|lane| self.term_of_pair(lane));
                self.binary(Add, even, odd)
            }
            SumDistances => (8 * index..8 * index + 8).fold(self.constant(ty, 0), |sum, lane| {
                let [a, b] = [0, 1].map(|position| self.operand(position, lane));
                let [larger, smaller] = [UMax, UMin].map(|op| self.binary(op, a, b));
                let distance = self.binary(Sub, larger, smaller);
                let distance = self.convert(Zext, ty, distance);
                self.binary(Add, sum, distance)
            }),
            Bitmask => (0..lanes).fold(self.constant(ty, 0), |bits, lane| {
                let lane_bit = self.sign_at(lane);
                self.binary(Or, bits, lane_bit)
            }),
            AnyTrue | AllTrue => {
                let least_or_any = self.reduce(if node.op == AnyTrue { Or } else { UMin }, 0, 1);
                self.compare(IntCond::Ne, least_or_any, 0)
            }
            Reduce => self.reduce(node.reduction(), 0, 1),
            Compress => self.compress(index),
            ClMulEven => {
                let [a, b] = [0, 1].map(|position| self.operand(position, index & !1));
                self.binary([ClMul, ClMulHigh][index % 2], a, b)
            }
            AesSubstitute | AesUnsubstitute => {
                let byte = self.operand(0, aes_source(node.op, index));
                self.convert(node.op, ty, byte)
            }
            AesMix => self.mix_column([2, 3, 1, 1], index),
            AesUnmix => self.mix_column([14, 11, 13, 9], index),
            // A conversion to more lanes than it is given.
            _ if index >= lanes && first.is_vector() => self.constant(ty, 0),
            _ => {
                let arity = node.op.arity().unwrap_or(0);
                let operands = [0, 1, 2].map(|position| self.operand(position.min(arity - 1), index));
                debug_assert!(node.op.typing() != Typing::Vector);
                self.apply(Node::new(node.op, ty, &[]), &operands[..arity])
            }
        }
    }

    /// A lane of an operand. A scalar stands in every lane.
    fn operand(&mut self, position: usize, lane: usize) -> Typed<S> {
        let ty = self.operation.operands[position];
        (self.scalars.operand(position, if ty.is_vector() { lane } else { 0 }), ty.lane())
    }

    /// A lane of the first two operands, laid end to end.
    fn of_both(&mut self, lane: usize) -> Typed<S> {
        let lanes = self.operation.operands[0].lanes();
        self.operand(lane / lanes, lane % lanes)
    }

    fn swizzle(&mut self, index: usize) -> Typed<S> {
        let wanted = self.operand(1, index);
        (0..16).fold(self.constant(Type::I8, 0), |otherwise, position| {
            let is_wanted = self.compare(IntCond::Eq, wanted, position as u128);
            let byte = self.operand(0, index / 16 * 16 + position);
            self.select(is_wanted, byte, otherwise)
        })
    }

    fn compress(&mut self, index: usize) -> Typed<S> {
        let ty = self.operation.node.ty;
        let (mut result, mut kept) = (self.constant(ty.lane(), 0), self.constant(Type::I32, 0));
        for lane in 0..ty.lanes() {
            let [value, mask] = [0, 1].map(|position| self.operand(position, lane));
            let is_kept = self.compare(IntCond::Slt, mask, 0);
            let is_next = self.compare(IntCond::Eq, kept, index as u128);
            let (is_wanted, step) = (self.binary(Op::And, is_kept, is_next), self.convert(Op::Zext, kept.1, is_kept));
            (result, kept) = (self.select(is_wanted, value, result), self.binary(Op::Add, kept, step));
        }
        result
    }

    /// The sum of the bytes of a column, from a lane on and around, times their factors in AES's field.
    fn mix_column(&mut self, factors: [u128; 4], index: usize) -> Typed<S> {
        let (mut low, mut high) = (self.constant(Type::I8, 0), self.constant(Type::I8, 0));
        for (distance, factor) in factors.into_iter().enumerate() {
            let (byte, factor) =
                (self.operand(0, index & !3 | (index + distance) & 3), self.constant(Type::I8, factor));
            let [lower, upper] = [Op::ClMul, Op::ClMulHigh].map(|half| self.binary(half, byte, factor));
            (low, high) = (self.binary(Op::Xor, low, lower), self.binary(Op::Xor, high, upper));
        }
        // x^8 is x^4 + x^3 + x + 1, and `high` has only three bits.
        let residue = self.constant(Type::I8, 0x1b);
        let folded = self.binary(Op::ClMul, high, residue);
        self.binary(Op::Xor, low, folded)
    }

    /// A lane of a `Bitcast`: a part of one lane of the operand, or several of them together.
    fn reinterpret(&mut self, index: usize) -> Typed<S> {
        let (to, from) = (self.operation.node.ty.lane(), self.operation.operands[0].lane());
        let (start, mut bits) = (index as u32 * to.bits(), None);
        for offset in (0..to.bits()).step_by(from.bits() as usize) {
            let source = self.operand(0, ((start + offset) / from.bits()) as usize);
            if from == to {
                return source;
            }
            let source = self.convert(Op::Bitcast, from.as_int(), source);
            let part = self.shift(Op::LShr, source, start % from.bits());
            let part = self.convert(if to.bits() < from.bits() { Op::Trunc } else { Op::Zext }, to.as_int(), part);
            let part = self.shift(Op::Shl, part, offset);
            bits = Some(bits.map_or(part, |lower| self.binary(Op::Or, lower, part)));
        }
        self.convert(Op::Bitcast, to, bits.expect("a lane has bits"))
    }

    fn bit_select(&mut self, index: usize) -> Typed<S> {
        let [mask, ones, zeros] = [0, 1, 2].map(|position| self.operand(position, index));
        let (int, ty) = (mask.1, ones.1);
        let inverse = self.convert(Op::Not, int, mask);
        let [from_ones, from_zeros] = [(ones, mask), (zeros, inverse)].map(|(source, mask)| {
            let bits = self.convert(Op::Bitcast, int, source);
            self.binary(Op::And, bits, mask)
        });
        let bits = self.binary(Op::Or, from_ones, from_zeros);
        self.convert(Op::Bitcast, ty, bits)
    }

    fn saturating(&mut self, op: Op, a: Typed<S>, b: Typed<S>) -> Typed<S> {
        let ty = a.1;
        match op {
            Op::UAddSat => {
                let room = self.convert(Op::Not, ty, a);
                let addend = self.binary(Op::UMin, b, room);
                self.binary(Op::Add, a, addend)
            }
            Op::USubSat => {
                let subtrahend = self.binary(Op::UMin, a, b);
                self.binary(Op::Sub, a, subtrahend)
            }
            Op::UAverage => {
                let (either, different) = (self.binary(Op::Or, a, b), self.binary(Op::Xor, a, b));
                let half = self.shift(Op::LShr, different, 1);
                self.binary(Op::Sub, either, half)
            }
            Op::MulQ15 => {
                let [a, b] = [a, b].map(|factor| self.convert(Op::Sext, Type::I32, factor));
                let (product, half) = (self.binary(Op::Mul, a, b), self.constant(Type::I32, 1 << 14));
                let rounded = self.binary(Op::Add, product, half);
                let scaled = self.shift(Op::AShr, rounded, 15);
                self.narrow(ty, scaled, true)
            }
            _ => {
                let (op, test) =
                    if op == Op::SAddSat { (Op::Add, Op::SAddOverflow) } else { (Op::Sub, Op::SSubOverflow) };
                let overflows = self.apply(Node::new(test, Type::Bool, &[]), &[a, b]);
                let (sign, max) = (self.shift(Op::AShr, a, ty.bits() - 1), self.constant(ty, ty.mask() >> 1));
                let (limit, wrapped) = (self.binary(Op::Xor, sign, max), self.binary(op, a, b));
                self.select(overflows, limit, wrapped)
            }
        }
    }

    /// Clamps a signed integer to the range of a narrower one.
    fn narrow(&mut self, ty: Type, wide: Typed<S>, is_signed: bool) -> Typed<S> {
        let (min, max) = if is_signed { (!(ty.mask() >> 1), ty.mask() >> 1) } else { (0, ty.mask()) };
        let clamped = [(Op::SMax, min), (Op::SMin, max)].into_iter().fold(wide, |value, (op, bound)| {
            let bound = self.constant(wide.1, bound);
            self.binary(op, value, bound)
        });
        self.convert(Op::Trunc, ty, clamped)
    }

    /// What one lane adds to the sum of its pair.
    fn term_of_pair(&mut self, lane: usize) -> Typed<S> {
        let Node { op, ty, .. } = self.operation.node;
        let mut widened = |position| {
            let narrow = self.operand(position, lane);
            self.convert(if op == Op::UAddPairs { Op::Zext } else { Op::Sext }, ty.lane(), narrow)
        };
        let (term, factor) = (widened(0), (op == Op::DotPairs).then(|| widened(1)));
        factor.map_or(term, |factor| self.binary(Op::Mul, term, factor))
    }

    /// The top bit of a lane, at the lane's position in an `I32`.
    fn sign_at(&mut self, lane: usize) -> Typed<S> {
        let value = self.operand(0, lane);
        let is_negative = self.compare(IntCond::Slt, value, 0);
        let bit = self.convert(Op::Zext, Type::I32, is_negative);
        self.shift(Op::Shl, bit, lane as u32)
    }

    /// Combines the lanes `first`, `first + step` and so on, as folding the vector in halves does.
    fn reduce(&mut self, op: Op, first: usize, step: usize) -> Typed<S> {
        if step == self.operation.operands[0].lanes() {
            return self.operand(0, first);
        }
        let [low, high] = [first, first + step].map(|first| self.reduce(op, first, 2 * step));
        self.binary(op, low, high)
    }

    fn apply(&mut self, node: Node, operands: &[Typed<S>]) -> Typed<S> {
        let scalars = [0, 1, 2].map(|position| operands[position.min(operands.len() - 1)].0);
        (self.scalars.compute(node, operands[0].1, &scalars[..operands.len()]), node.ty)
    }

    fn constant(&mut self, ty: Type, bits: u128) -> Typed<S> {
        (self.scalars.constant(ty, bits), ty)
    }

    /// An operation with one operand. A conversion to the type that it has does nothing.
    fn convert(&mut self, op: Op, ty: Type, a: Typed<S>) -> Typed<S> {
        if ty == a.1 && op.typing() == Typing::Special { a } else { self.apply(Node::new(op, ty, &[]), &[a]) }
    }

    fn binary(&mut self, op: Op, a: Typed<S>, b: Typed<S>) -> Typed<S> {
        self.apply(Node::new(op, a.1, &[]), &[a, b])
    }

    fn shift(&mut self, op: Op, a: Typed<S>, count: u32) -> Typed<S> {
        if count == 0 {
            return a;
        }
        let count = self.constant(Type::I32, count.into());
        self.binary(op, a, count)
    }

    fn compare(&mut self, cond: IntCond, a: Typed<S>, bits: u128) -> Typed<S> {
        let b = self.constant(a.1, bits);
        self.apply(Node::new(Op::ICmp, Type::Bool, &[]).with_int_cond(cond), &[a, b])
    }

    fn select(&mut self, condition: Typed<S>, if_true: Typed<S>, if_false: Typed<S>) -> Typed<S> {
        self.apply(Node::new(Op::Select, if_true.1, &[]), &[condition, if_true, if_false])
    }
}

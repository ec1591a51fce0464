//! Conversions between vectors. Each converts the low lanes that both types have, and clears the result's others.

use ir_core::{FloatCond, IntCond, Node, NodeWriter, Op, Pattern, Type, Typing, Value, VectorOp};

use super::Expander;
use super::lanes::NO_BYTE;
use crate::lanewise::int;
use crate::legalize::expand::power_of_two;

/// The narrowest vector of `lane`s that has room for the lanes of a conversion.
fn between(lane: Type, to: Type, from: Type) -> Type {
    let bits = to.lanes().min(from.lanes()) as u32 * lane.bits();
    Type::vector(lane, bits.max(128)).expect("its lanes are no wider than those of one end")
}

impl Expander<'_> {
    pub(super) fn convert_lanes(&mut self, node: Node) -> Option<Value> {
        let (op, to, a, from) = (node.op, node.ty, node.a(), self.ty(node.a()));
        let half = to.with_bits(128);
        if from.bits() == 256 && 2 * to.lanes() <= from.lanes() {
            let low = self.pure(Op::LowHalf, [a]);
            return Some(self.convert(op, to, low));
        } else if to.bits() == 256 && 2 * from.lanes() <= to.lanes() {
            let halves = [self.convert(op, half, a), self.out.constant(half, 0)];
            return Some(self.pure(Op::Concat, halves));
        }
        let in_steps = match op.typing() {
            _ if !self.legality.holds(to) || !self.legality.holds(from) => None,
            Typing::IntToFloat => self.lanes_to_floats(op, to, a),
            Typing::FloatToInt => self.lanes_to_ints(op, to, a),
            _ if to.bits().max(from.bits()) == 256 || op == Op::FloatConvert => None,
            _ if op == Op::Trunc => Some(self.truncate_lanes(to, a)),
            _ => Some(self.extend_lanes(op, to, a)),
        };
        if in_steps.is_some() {
            in_steps
        } else if to.bits() == 256 {
            let upper = |lane| half.lanes() + lane % half.lanes();
            let sources = if from.bits() == 256 { self.halves(a) } else { [a, self.shuffle(a, a, upper)] };
            let halves = sources.map(|source| self.convert(op, half, source));
            Some(self.pure(Op::Concat, halves))
        } else if from.bits() == 256 && op == Op::Trunc {
            let halves = self.halves(a);
            let packed = self.pack(halves);
            Some(self.convert(op, to, packed))
        } else if from.bits() == 256 {
            let ([low, high], filled) = (self.halves(a).map(|source| self.convert(op, to, source)), from.lanes() / 2);
            Some(self.shuffle(low, high, |lane| if lane / filled == 1 { to.lanes() + lane - filled } else { lane }))
        } else {
            None
        }
    }

    fn has_conversion(&self, op: Op, to: Type, from: Type) -> bool {
        self.legality.has_vector(&VectorOp::new(op, to, from))
    }

    /// Interleaves the lanes with their upper halves.
    fn extend_lanes(&mut self, op: Op, to: Type, a: Value) -> Value {
        let from = self.ty(a);
        let doubled = from.with_lane_bits(2 * from.lane().bits());
        if doubled != to {
            let step = self.convert(op, doubled, a);
            return self.convert(op, to, step);
        }
        let upper = if op == Op::Sext { self.icmp_const(IntCond::Slt, a, 0) } else { self.out.constant(from, 0) };
        let pairs = self.shuffle(a, upper, |lane| lane / 2 + lane % 2 * from.lanes());
        self.convert(Op::Bitcast, to, pairs)
    }

    fn truncate_lanes(&mut self, to: Type, a: Value) -> Value {
        let from = self.ty(a);
        if !self.has_on(Op::Swizzle, Type::I8X16) {
            let zero = self.out.constant(from, 0);
            let packed = self.pack([a, zero]);
            return self.convert(Op::Trunc, to, packed);
        }
        let [kept, size] = [to, from].map(|ty| ty.lane().bytes() as usize);
        let source = |byte| Some(byte / kept * size + byte % kept).filter(|&source| source < 16);
        let indices = self.lanes_constant(Type::I8X16, |byte| source(byte).map_or(NO_BYTE, |source| source as u128));
        let bytes = self.as_lanes(Type::I8, a);
        let picked = self.binary(Op::Swizzle, bytes, indices);
        self.convert(Op::Bitcast, to, picked)
    }

    /// The lower halves of the lanes of two vectors.
    fn pack(&mut self, sources: [Value; 2]) -> Value {
        let from = self.ty(sources[0]);
        let (to, width) = (Op::SNarrow.result_type(from), from.lane().bits() / 2);
        let can_shuffle = self.legality.has_shuffle(to, Pattern::from_fn(to.lanes(), |lane| 2 * lane));
        if can_shuffle || !self.has_on(Op::SNarrow, from) {
            let [a, b] = sources.map(|source| self.convert(Op::Bitcast, to, source));
            self.shuffle(a, b, |lane| 2 * lane)
        } else if sources.iter().all(|&source| self.out.body().is_mask(source)) {
            self.pure(Op::SNarrow, sources)
        } else if self.has_on(Op::UNarrow, from) {
            let in_range = sources.map(|source| self.binary_const(Op::And, source, to.mask()));
            self.pure(Op::UNarrow, in_range)
        } else {
            let raised = sources.map(|source| self.shift(Op::Shl, source, width));
            let in_range = raised.map(|source| self.shift(Op::AShr, source, width));
            self.pure(Op::SNarrow, in_range)
        }
    }

    pub(super) fn narrow(&mut self, node: Node) -> Value {
        let sources = [node.a(), node.b()];
        if node.ty.bits() == 256 {
            let halves = sources.map(|source| self.halves(source)).map(|halves| self.pure(node.op, halves));
            return self.pure(Op::Concat, halves);
        }
        let clamped = sources.map(|source| self.clamp(source, node.ty, node.op == Op::SNarrow));
        self.pack(clamped)
    }

    /// Clamps signed lanes to the range of the lanes of a narrower type.
    fn clamp(&mut self, a: Value, narrow: Type, is_signed: bool) -> Value {
        let max = narrow.mask() >> u32::from(is_signed);
        let raised = self.binary_const(Op::SMax, a, if is_signed { !max } else { 0 });
        self.binary_const(Op::SMin, raised, max)
    }

    fn lanes_to_floats(&mut self, op: Op, to: Type, a: Value) -> Option<Value> {
        let (from, extension) = (self.ty(a), if op == Op::SIntToFloat { Op::Sext } else { Op::Zext });
        Some(match (from.lane(), to.lane()) {
            (Type::I64, _) => return None,
            (Type::I8 | Type::I16, _) => {
                let words = self.convert(extension, between(Type::I32, to, from), a);
                self.convert(Op::SIntToFloat, to, words)
            }
            (_, Type::F64) if self.has_conversion(op, to, to.as_int()) => {
                let wide = self.convert(extension, to.as_int(), a);
                self.convert(op, to, wide)
            }
            _ if op == Op::SIntToFloat => return None,
            // As the low bits of 2^52, an integer is added to it exactly.
            (_, Type::F64) => {
                let (wide, offset) = (self.convert(Op::Zext, to.as_int(), a), self.float(to, power_of_two(52)));
                let offset_bits = self.convert(Op::Bitcast, to.as_int(), offset);
                let sum = self.binary(Op::Or, wide, offset_bits);
                let sum = self.convert(Op::Bitcast, to, sum);
                self.binary(Op::FSub, sum, offset)
            }
            // Both halves convert exactly, so only their sum rounds.
            _ => {
                let halves = [self.binary_const(Op::And, a, 0xffff), self.shift(Op::LShr, a, 16)];
                let [low, high] = halves.map(|half| self.convert(Op::SIntToFloat, to, half));
                let weight = self.float(to, power_of_two(16));
                let high = self.binary(Op::FMul, high, weight);
                self.binary(Op::FAdd, high, low)
            }
        })
    }

    fn lanes_to_ints(&mut self, op: Op, to: Type, a: Value) -> Option<Value> {
        let (from, width) = (self.ty(a), to.lane().bits());
        let (is_signed, saturates) =
            (matches!(op, Op::FloatToSInt | Op::FloatToSIntSat), matches!(op, Op::FloatToSIntSat | Op::FloatToUIntSat));
        if width > from.lane().bits() {
            let doubles = self.convert(Op::FloatConvert, to.with_lane(Type::F64), a);
            return Some(self.convert(op, to, doubles));
        } else if width < 32 || (width < from.lane().bits() && self.has_conversion(op, from.as_int(), from)) {
            let wider = between(int((2 * width).max(32)), to, from);
            let wide = self.convert(if saturates { Op::FloatToSIntSat } else { Op::FloatToSInt }, wider, a);
            let in_range = if saturates { self.clamp(wide, to, is_signed) } else { wide };
            return Some(self.convert(Op::Trunc, to, in_range));
        }
        self.has_conversion(Op::FloatToSInt, to, from).then_some(())?;
        let limit = self.float(from, power_of_two(width - u32::from(is_signed || !saturates)));
        let is_large = self.fcmp(FloatCond::Ge, a, limit);
        let is_large_int = self.convert(Op::Trunc, to, is_large);
        if !saturates {
            // The upper half of the unsigned range is converted less its top bit.
            let reduced = self.binary(Op::FSub, a, limit);
            let reduced = self.select(is_large, reduced, a);
            let top_bit = self.binary_const(Op::And, is_large_int, to.sign_bit());
            let low_bits = self.convert(Op::FloatToSInt, to, reduced);
            return Some(self.binary(Op::Or, low_bits, top_bit));
        }
        let min = self.float(from, if is_signed { -power_of_two(width - 1) } else { 0.0 });
        let is_above = self.fcmp(FloatCond::Gt, a, min);
        let raised = self.select(is_above, a, min);
        let converted = self.convert(if is_signed { Op::FloatToSInt } else { Op::FloatToUInt }, to, raised);
        let max = self.out.constant(to, to.mask() >> u32::from(is_signed));
        let clamped = self.select(is_large_int, max, converted);
        if !is_signed {
            return Some(clamped);
        }
        let is_number = self.fcmp(FloatCond::Ordered, a, a);
        let is_number = self.convert(Op::Trunc, to, is_number);
        Some(self.binary(Op::And, clamped, is_number))
    }
}

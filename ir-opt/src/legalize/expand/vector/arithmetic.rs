//! Comparisons, shifts, products and saturation of integer lanes.

use ir_core::{IntCond, Node, NodeWriter, Op, Type, Value};

use super::Expander;

impl Expander<'_> {
    /// Every comparison comes down to `Eq` and `Sgt`.
    pub(super) fn compare_lanes(&mut self, cond: IntCond, a: Value, b: Value) -> Value {
        use IntCond::*;
        let ty = self.ty(a);
        match cond {
            Eq => {
                let [a, b] = [a, b].map(|operand| self.as_lanes(Type::I32, operand));
                let words = self.icmp(Eq, a, b);
                let neighbours = self.shuffle(words, words, |word| word ^ 1);
                let both = self.binary(Op::And, words, neighbours);
                self.convert(Op::Bitcast, ty, both)
            }
            // The sign of b - a, but for an overflow.
            Sgt => {
                let difference = self.binary(Op::Sub, b, a);
                let overflow = self.overflow_signs(Op::Sub, b, a, difference);
                let is_less = self.binary(Op::Xor, difference, overflow);
                self.sign_mask(is_less)
            }
            Slt | Ult => self.icmp(cond.swapped(), b, a),
            Ule | Uge if self.has_on(Op::UMin, ty) => {
                let extreme = self.binary(if cond == Ule { Op::UMin } else { Op::UMax }, a, b);
                self.icmp(Eq, extreme, a)
            }
            Ugt if !self.has_on(Op::UMin, ty) => {
                let [a, b] = [a, b].map(|operand| self.binary_const(Op::Xor, operand, ty.sign_bit()));
                self.icmp(Sgt, a, b)
            }
            Ne | Sle | Sge | Ule | Uge | Ugt => {
                let fails = self.icmp(cond.negated(), a, b);
                self.unary(Op::Not, fails)
            }
        }
    }

    /// Lanes that are negative where `result`, which is `a + b` or `a - b`, has overflowed.
    fn overflow_signs(&mut self, op: Op, a: Value, b: Value, result: Value) -> Value {
        let changed = self.binary(Op::Xor, a, result);
        let unexpected = self.binary(Op::Xor, b, if op == Op::Add { result } else { a });
        self.binary(Op::And, changed, unexpected)
    }

    pub(super) fn saturating(&mut self, op: Op, a: Value, b: Value) -> Value {
        let arithmetic = if matches!(op, Op::SAddSat | Op::UAddSat) { Op::Add } else { Op::Sub };
        if matches!(op, Op::UAddSat | Op::USubSat) {
            let room = if op == Op::UAddSat { self.unary(Op::Not, a) } else { a };
            let step = self.binary(Op::UMin, b, room);
            return self.binary(arithmetic, a, step);
        }
        let (wrapped, sign) = (self.binary(arithmetic, a, b), self.sign_mask(a));
        let overflow = self.overflow_signs(arithmetic, a, b, wrapped);
        let (overflows, limit) = (self.sign_mask(overflow), self.binary_const(Op::Xor, sign, self.ty(a).mask() >> 1));
        self.select(overflows, limit, wrapped)
    }

    pub(super) fn shift_lanes(&mut self, op: Op, a: Value, count: Value) -> Option<Value> {
        let (ty, width) = (self.ty(a), self.ty(a).lane().bits());
        let is_sign = op == Op::AShr && self.out.body().constant(count) == Some((width - 1).into());
        Some(if is_sign && self.has_comparison(IntCond::Sgt, ty) {
            self.icmp_const(IntCond::Slt, a, 0)
        } else if self.ty(count).is_vector() && (op != Op::AShr || !self.has_on(Op::LShr, ty)) {
            self.shift_each_lane(op, a, count)?
        } else if op == Op::AShr {
            // Flipping the old sign bit and subtracting it copies it upwards.
            let (shifted, sign) = (self.binary(Op::LShr, a, count), self.out.constant(ty, ty.sign_bit()));
            let sign = self.binary(Op::LShr, sign, count);
            let flipped = self.binary(Op::Xor, shifted, sign);
            self.binary(Op::Sub, flipped, sign)
        } else {
            // Bytes shift in pairs, and then lose what came from their neighbours.
            let (count, pairs) = (self.binary_const(Op::And, count, 7), self.as_lanes(Type::I16, a));
            let (shifted, ones) = (self.binary(op, pairs, count), self.out.constant(Type::I8, 0xff));
            let kept = self.binary(op, ones, count);
            let (shifted, kept) = (self.convert(Op::Bitcast, ty, shifted), self.convert(Op::Splat, ty, kept));
            self.binary(Op::And, shifted, kept)
        })
    }

    /// Shifts by each power of two those lanes whose count has that bit.
    fn shift_each_lane(&mut self, op: Op, a: Value, counts: Value) -> Option<Value> {
        let (ty, width) = (self.ty(a), self.ty(a).lane().bits());
        if op == Op::Shl && self.out.body().vector_constant(counts).is_some() {
            let factors = self.const_binary(Op::Shl, 1, counts);
            return Some(self.binary(Op::Mul, a, factors));
        }
        (ty.lane() != Type::I64).then(|| {
            (0..width.ilog2()).fold(a, |a, step| {
                let bit = self.binary_const(Op::And, counts, 1 << step);
                let (stays, shifted) = (self.icmp_const(IntCond::Eq, bit, 0), self.shift(op, a, 1 << step));
                self.select(stays, a, shifted)
            })
        })
    }

    pub(super) fn count_lane_ones(&mut self, a: Value) -> Value {
        let ty = self.ty(a);
        if ty.lane() != Type::I8 {
            let halves = self.convert(Op::Bitcast, ty.with_lane_bits(ty.lane().bits() / 2), a);
            let counts = self.unary(Op::Popcnt, halves);
            return self.pure(Op::UAddPairs, [counts]);
        } else if !self.has_on(Op::Swizzle, ty) {
            return self.count_ones(a);
        }
        let table = self.lanes_constant(ty, |nibble| (nibble % 16).count_ones().into());
        let nibbles = [self.binary_const(Op::And, a, 15), self.shift(Op::LShr, a, 4)];
        let [low, high] = nibbles.map(|nibble| self.binary(Op::Swizzle, table, nibble));
        self.binary(Op::Add, low, high)
    }

    /// The even and the odd lanes, extended to twice their width.
    fn even_and_odd(&mut self, a: Value, is_signed: bool) -> [Value; 2] {
        let (ty, width) = (self.ty(a), self.ty(a).lane().bits());
        let pairs = self.convert(Op::Bitcast, ty.with_lane_bits(2 * width), a);
        if is_signed {
            [self.shift(Op::Shl, pairs, width), pairs].map(|upper| self.shift(Op::AShr, upper, width))
        } else {
            [self.binary_const(Op::And, pairs, ty.mask()), self.shift(Op::LShr, pairs, width)]
        }
    }

    fn even_and_odd_products(&mut self, a: Value, b: Value, is_signed: bool) -> [Value; 2] {
        let [a, b] = [a, b].map(|factor| self.even_and_odd(factor, is_signed));
        [0, 1].map(|parity| self.binary(Op::Mul, a[parity], b[parity]))
    }

    /// A `Mul` or a `UMulHigh`.
    pub(super) fn multiply_in_pairs(&mut self, op: Op, a: Value, b: Value) -> Value {
        let (ty, width, [even, odd]) = (self.ty(a), self.ty(a).lane().bits(), self.even_and_odd_products(a, b, false));
        let [even, odd] = if op == Op::Mul {
            [self.binary_const(Op::And, even, ty.mask()), self.shift(Op::Shl, odd, width)]
        } else {
            [self.shift(Op::LShr, even, width), self.binary_const(Op::And, odd, !ty.mask())]
        };
        let both = self.binary(Op::Or, even, odd);
        self.convert(Op::Bitcast, ty, both)
    }

    pub(super) fn sum_distances(&mut self, a: Value, b: Value) -> Value {
        let [larger, smaller] = [Op::UMax, Op::UMin].map(|op| self.binary(op, a, b));
        let distances = self.binary(Op::Sub, larger, smaller);
        (0..3).fold(distances, |sums, _| self.pure(Op::UAddPairs, [sums]))
    }

    pub(super) fn add_pairs(&mut self, node: Node) -> Value {
        let (a, ty) = (node.a(), self.ty(node.a()));
        let [even, odd] = match node.op {
            Op::DotPairs => self.even_and_odd_products(a, node.b(), true),
            Op::SAddPairs if self.has_on(Op::DotPairs, ty) => {
                let ones = self.out.constant(ty, 1);
                return self.pure(Op::DotPairs, [a, ones]);
            }
            _ => self.even_and_odd(a, node.op == Op::SAddPairs),
        };
        self.binary(Op::Add, even, odd)
    }
}

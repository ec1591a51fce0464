//! Operations that move lanes.

use ir_core::{IntCond, Node, NodeWriter, Op, Pattern, Type, Value};

use super::Expander;

/// An index for which a swizzle gives zero.
pub(super) const NO_BYTE: u128 = 0x80;

impl Expander<'_> {
    pub(super) fn extract_lane(&mut self, a: Value, lane: usize) -> Value {
        let ty = self.ty(a);
        if ty.bits() == 256 {
            let half = self.halves(a)[2 * lane / ty.lanes()];
            return self.lane(half, lane % (ty.lanes() / 2));
        } else if ty.lane() == Type::I64 {
            let words = self.as_lanes(Type::I32, a);
            let words = [2 * lane, 2 * lane + 1].map(|word| self.lane(words, word));
            return self.joined(Type::I64, words);
        }
        let pairs = self.convert(Op::Bitcast, ty.with_lane_bits(2 * ty.lane().bits()), a);
        let pair = self.lane(pairs, lane / 2);
        self.parted(ty.lane(), pair)[lane % 2]
    }

    pub(super) fn insert_lane(&mut self, a: Value, lane: usize, scalar: Value) -> Value {
        let (ty, lanes) = (self.ty(a), self.ty(a).lanes());
        if !self.legality.holds(ty) {
            let (mut halves, half) = (self.halves(a), 2 * lane / lanes);
            halves[half] = self.with_lane(halves[half], lane % (lanes / 2), scalar);
            self.pure(Op::Concat, halves)
        } else if self.legality.is_wide(ty.lane()) {
            let ([low, high], words) = (self.parted(Type::I32, scalar), self.as_lanes(Type::I32, a));
            let words = self.with_lane(words, 2 * lane, low);
            let words = self.with_lane(words, 2 * lane + 1, high);
            self.convert(Op::Bitcast, ty, words)
        } else {
            let everywhere = self.convert(Op::Splat, ty, scalar);
            self.shuffle(a, everywhere, |other| if other == lane { lanes + other } else { other })
        }
    }

    pub(super) fn splat_by_shuffle(&mut self, ty: Type, scalar: Value) -> Value {
        let zero = self.out.constant(ty.with_bits(128), 0);
        let first = self.with_lane(zero, 0, scalar);
        let half = self.shuffle(first, first, |_| 0);
        if ty.bits() == 128 { half } else { self.pure(Op::Concat, [half, half]) }
    }

    /// Between a vector and an `I128`.
    pub(super) fn wide_integer_bitcast(&mut self, ty: Type, a: Value) -> Value {
        if ty == Type::I128 {
            let words = self.as_lanes(Type::I64, a);
            let words = [0, 1].map(|lane| self.lane(words, lane));
            return self.joined(ty, words);
        }
        let ([low, high], zero) = (self.parted(Type::I64, a), self.out.constant(Type::I64X2, 0));
        let words = self.with_lane(zero, 0, low);
        let words = self.with_lane(words, 1, high);
        self.convert(Op::Bitcast, ty, words)
    }

    /// The scalar that has these low and high halves.
    pub(in crate::legalize::expand) fn joined(&mut self, ty: Type, halves: [Value; 2]) -> Value {
        let [low, high] = halves.map(|half| self.convert(Op::Zext, ty, half));
        let high = self.shift(Op::Shl, high, ty.bits() / 2);
        self.binary(Op::Or, low, high)
    }

    /// The low and the high half of a scalar.
    pub(in crate::legalize::expand) fn parted(&mut self, half: Type, scalar: Value) -> [Value; 2] {
        [scalar, self.shift(Op::LShr, scalar, half.bits())].map(|part| self.convert(Op::Trunc, half, part))
    }

    pub(super) fn select_whole(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        let (ty, bit) = (self.ty(if_true), self.convert(Op::Zext, Type::I32, condition));
        let word = self.unary(Op::Neg, bit);
        let words = self.convert(Op::Splat, ty.with_lane(Type::I32), word);
        let mask = self.convert(Op::Bitcast, ty.as_int(), words);
        self.select(mask, if_true, if_false)
    }

    /// Offers each byte in turn to the lanes that ask for it.
    pub(super) fn swizzle(&mut self, bytes: Value, indices: Value) -> Value {
        let ty = self.ty(bytes);
        (0..16).fold(self.out.constant(ty, 0), |so_far, position| {
            let (asks, byte) = (self.icmp_const(IntCond::Eq, indices, position as u128), self.lane(bytes, position));
            let offer = self.convert(Op::Splat, ty, byte);
            let taken = self.binary(Op::And, asks, offer);
            self.binary(Op::Or, so_far, taken)
        })
    }

    /// A lane moves down by the number of dropped lanes below it, one binary digit of that at a time.
    pub(super) fn compress(&mut self, a: Value, mask: Value) -> Value {
        let (ty, ints) = (self.ty(a), self.ty(mask));
        let (lanes, zero, is_kept) = (ty.lanes(), self.constant(ints, 0), self.icmp_const(IntCond::Slt, mask, 0));
        let steps = (0..lanes.ilog2()).map(|digit| 1 << digit);
        let dropped = self.binary_const(Op::Add, is_kept, 1);
        let distances = steps.clone().fold(dropped, |sums, step| {
            let below = self.shuffle(zero, sums, |lane| lanes + lane - step);
            self.binary(Op::Add, sums, below)
        });
        let mut rows = [self.convert(Op::Bitcast, ints, a), distances].map(|row| self.binary(Op::And, row, is_kept));
        for step in steps {
            let digit = self.binary_const(Op::And, rows[1], step as u128);
            let moves = self.icmp_const(IntCond::Eq, digit, step as u128);
            rows = rows.map(|row| {
                let moving = self.binary(Op::And, row, moves);
                let (staying, moved) =
                    (self.binary(Op::Xor, row, moving), self.shuffle(moving, zero, |lane| lane + step));
                self.binary(Op::Or, staying, moved)
            });
        }
        self.convert(Op::Bitcast, ty, rows[0])
    }

    pub(super) fn reverse_bytes(&mut self, a: Value) -> Value {
        let ty = self.ty(a);
        if !self.has_on(Op::Swizzle, Type::I8X16) {
            return self.swap_bytes(a);
        }
        let bytes = self.as_lanes(Type::I8, a);
        let reversed = self.shuffle(bytes, bytes, |byte| byte ^ (ty.lane().bytes() as usize - 1));
        self.convert(Op::Bitcast, ty, reversed)
    }

    pub(super) fn expand_shuffle(&mut self, node: Node) -> Option<Value> {
        let (ty, operands, pattern) = (node.ty, [node.a(), node.b()], self.out.body().pattern(&node));
        let (lanes, bytes) = (pattern.len(), pattern.subdivided(ty.bytes() as usize));
        // What one operand gives, with its other lanes left where they are.
        let part = |operand| {
            let source = |lane| Some(pattern.source(lane)).filter(|source| source / lanes == operand);
            Pattern::from_fn(lanes, |lane| source(lane).map_or(lane, |source| source % lanes))
        };
        let blend = Pattern::from_fn(lanes, |lane| pattern.source(lane) / lanes * lanes + lane);
        let is_cheap = |pattern: Pattern| pattern.is(|lane| lane) || self.legality.has_shuffle(ty, pattern);
        let stays_in_half = (0..bytes.len()).all(|byte| bytes.source(byte) % bytes.len() / 16 == byte / 16);

        Some(if pattern == blend && self.legality.holds(ty) {
            let mask =
                self.lanes_constant(ty.as_int(), |lane| if pattern.source(lane) < lanes { u128::MAX } else { 0 });
            self.select(mask, operands[0], operands[1])
        } else if pattern.is_unary() || ![part(0), part(1), blend].into_iter().all(is_cheap) {
            if stays_in_half && self.has_on(Op::Swizzle, ty.with_lane(Type::I8)) {
                self.shuffle_by_swizzles(operands, bytes)
            } else if ty.bits() == 256 {
                self.shuffle_by_halves(operands, pattern)
            } else {
                let wider = ty.with_lane_bits(2 * ty.lane().bits());
                let pattern = pattern.regrouped(lanes / 2).filter(|_| wider.is_vector());
                return pattern.map(|pattern| self.shuffle_as(wider, operands, pattern));
            }
        } else {
            let [a, b] = [0, 1].map(|it| self.shuffle(operands[it], operands[it], |lane| part(it).source(lane)));
            self.shuffle(a, b, |lane| blend.source(lane))
        })
    }

    fn shuffle_as(&mut self, other: Type, operands: [Value; 2], pattern: Pattern) -> Value {
        let [a, b] = operands.map(|operand| self.convert(Op::Bitcast, other, operand));
        let shuffled = self.shuffle(a, b, |lane| pattern.source(lane));
        self.convert(Op::Bitcast, self.ty(operands[0]), shuffled)
    }

    fn shuffle_by_swizzles(&mut self, operands: [Value; 2], bytes: Pattern) -> Value {
        let (ty, count) = (self.ty(operands[0]), if bytes.is_unary() { 1 } else { 2 });
        let merged = (0..count).fold(self.out.constant(ty.with_lane(Type::I8), 0), |so_far, operand| {
            let index = |source: usize| if source / bytes.len() == operand { source as u128 % 16 } else { NO_BYTE };
            let table = self.as_lanes(Type::I8, operands[operand]);
            let indices = self.lanes_constant(self.ty(table), |byte| index(bytes.source(byte)));
            let part = self.binary(Op::Swizzle, table, indices);
            self.binary(Op::Or, part, so_far)
        });
        self.convert(Op::Bitcast, ty, merged)
    }

    /// Each half of the result comes from up to four halves. It starts with two, and takes in the others one by one.
    fn shuffle_by_halves(&mut self, operands: [Value; 2], pattern: Pattern) -> Value {
        let (lanes, sources) = (pattern.len() / 2, operands.map(|operand| self.halves(operand)));
        let halves = [0, lanes].map(|start| {
            let source = |lane| (pattern.source(start + lane) / lanes, pattern.source(start + lane) % lanes);
            let first = source(0).0;
            let others = (0..4).filter(|&half| half != first && (0..lanes).any(|lane| source(lane).0 == half));
            let (mut result, mut is_in_place) = (sources.as_flattened()[first], false);
            for other in others {
                result = self.shuffle(result, sources.as_flattened()[other], |lane| match source(lane) {
                    (half, position) if half == other => lanes + position,
                    (_, position) if !is_in_place => position,
                    _ => lane,
                });
                is_in_place = true;
            }
            if is_in_place { result } else { self.shuffle(result, result, |lane| source(lane).1) }
        });
        self.pure(Op::Concat, halves)
    }
}

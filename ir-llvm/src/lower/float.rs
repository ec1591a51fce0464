//! Comparisons, conversions and classification of floats.

use ir_core::{FloatCond, IntCond, Node, Op, Type};

use super::{Kind, Lowering, Scalar};

/// A condition of `fcmp`.
#[derive(Clone, Copy)]
pub enum FloatPredicate {
    Native(FloatCond),
    LessOrGreater,
    EqualOrUnordered,
    Always(bool),
}

impl Lowering {
    pub fn compare_floats(&mut self, predicate: FloatPredicate, a: Scalar, b: Scalar) -> Scalar {
        let (join, conds) = match predicate {
            FloatPredicate::Native(cond) => return self.fcmp(cond, a, b),
            FloatPredicate::Always(holds) => return self.constant(Kind::BOOL, holds.into()),
            FloatPredicate::LessOrGreater => (Op::Or, [FloatCond::Lt, FloatCond::Gt]),
            FloatPredicate::EqualOrUnordered => (Op::And, [FloatCond::Uge, FloatCond::Ule]),
        };
        let halves = conds.map(|cond| self.fcmp(cond, a, b));
        self.operation(join, Kind::BOOL, halves)
    }

    fn fcmp(&mut self, cond: FloatCond, a: Scalar, b: Scalar) -> Scalar {
        self.push(Node::fcmp(cond, a.value, b.value), Kind::BOOL)
    }

    /// `a` if `cond` holds or `b` is NaN, and otherwise `b`: C's `fmin` for `Lt`, and `fmax` for `Gt`.
    pub fn choose_number(&mut self, cond: FloatCond, a: Scalar, b: Scalar) -> Scalar {
        let holds = self.fcmp(cond, a, b);
        let chosen = self.select(holds, a, b);
        let is_nan = self.fcmp(FloatCond::Unordered, b, b);
        self.select(is_nan, a, chosen)
    }

    /// An `SIntToFloat` or `UIntToFloat`.
    pub fn integer_to_float(&mut self, op: Op, a: Scalar, kind: Kind) -> Scalar {
        let a = self.widen(a, op == Op::SIntToFloat);
        self.operation(op, kind, [a])
    }

    /// One of the four conversions from a float to an integer.
    pub fn float_to_integer(&mut self, op: Op, a: Scalar, kind: Kind) -> Scalar {
        let mut wide = self.operation(op, kind.widened(), [a]);
        if op == Op::FloatToUIntSat && !kind.is_native() {
            wide = self.with_constant(Op::UMin, wide, kind.mask());
        } else if op == Op::FloatToSIntSat && !kind.is_native() {
            wide = self.with_constant(Op::SMin, wide, kind.sign_bit() - 1);
            wide = self.with_constant(Op::SMax, wide, kind.sign_bit().wrapping_neg());
        }
        self.resize(wide, kind)
    }

    /// Whether a float is in one of the classes that the bits of `llvm.is.fpclass`'s mask select.
    pub fn is_in_class(&mut self, a: Scalar, classes: u128) -> Scalar {
        let sign = a.kind.sign_bit();
        let smallest_normal =
            1 << if a.kind.ty == Type::F32 { f32::MANTISSA_DIGITS - 1 } else { f64::MANTISSA_DIGITS - 1 };
        let infinity = sign - smallest_normal;
        let quiet_nan = infinity + smallest_normal / 2;
        let nans = [infinity + 1..quiet_nan, quiet_nan..sign];
        let positives = [0..1, 1..smallest_normal, smallest_normal..infinity, infinity..infinity + 1];
        let negatives = positives.clone().map(|range| sign + range.start..sign + range.end);

        // Each class is a range of the bits, or for a NaN of the bits without the sign.
        let bits = self.as_integer(a);
        let magnitude = self.with_constant(Op::And, bits, sign - 1);
        let numbers = negatives.into_iter().rev().chain(positives).map(|range| (bits, range));
        let mut result = self.constant(Kind::BOOL, 0);
        for (class, (tested, range)) in nans.into_iter().map(|range| (magnitude, range)).chain(numbers).enumerate() {
            if classes >> class & 1 != 0 {
                let distance = self.with_constant(Op::Sub, tested, range.start);
                let is_inside = self.compare_const(IntCond::Ult, distance, range.end - range.start);
                result = self.binary(Op::Or, result, is_inside);
            }
        }
        result
    }
}

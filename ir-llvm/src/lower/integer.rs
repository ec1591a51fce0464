//! Arithmetic, comparisons and changes of width for integers of 1 to 128 bits.

use std::cmp::Ordering;

use ir_core::{IntCond, NoWrap, Node, Op, Type, Typing};

use super::{Kind, Lowering, Scalar};

impl Lowering {
    /// Truncates, or extends with zeros.
    pub(crate) fn resize(&mut self, a: Scalar, kind: Kind) -> Scalar {
        let value = match kind.ty.bits().cmp(&a.kind.ty.bits()) {
            Ordering::Less => self.operation(Op::Trunc, kind, [a]).value,
            Ordering::Equal => a.value,
            Ordering::Greater => self.operation(Op::Zext, kind, [a]).value,
        };
        if kind.bits() < a.kind.bits() { self.adopt(value, kind) } else { Scalar { value, kind } }
    }

    /// Truncates, or extends with copies of the sign.
    pub(crate) fn resize_signed(&mut self, a: Scalar, kind: Kind) -> Scalar {
        if kind.bits() <= a.kind.bits() {
            return self.resize(a, kind);
        }
        let extended = if a.kind == Kind::BOOL {
            let bit = self.resize(a, kind);
            self.operation(Op::Neg, kind, [bit])
        } else {
            let a = self.widen(a, true);
            if a.kind.ty == kind.ty { a } else { self.operation(Op::Sext, kind, [a]) }
        };
        self.adopt(extended.value, kind)
    }

    /// The same number in a kind that the IR's arithmetic works on.
    #[inline]
    pub(crate) fn widen(&mut self, a: Scalar, is_signed: bool) -> Scalar {
        if a.kind.is_native() {
            a
        } else if is_signed {
            let top = self.move_to_top(a);
            self.with_constant(Op::AShr, top, a.kind.spare_bits())
        } else {
            self.resize(a, a.kind.widened())
        }
    }

    /// Widens an integer by putting zeros below it.
    pub(super) fn move_to_top(&mut self, a: Scalar) -> Scalar {
        let wide = self.resize(a, a.kind.widened());
        if a.kind.is_native() { wide } else { self.with_constant(Op::Shl, wide, a.kind.spare_bits()) }
    }

    /// An integer operation on two operands of one kind.
    #[inline]
    pub(crate) fn binary(&mut self, op: Op, a: Scalar, b: Scalar) -> Scalar {
        self.binary_no_wrap(op, a, b, NoWrap::empty())
    }

    pub(crate) fn binary_literal(&mut self, op: Op, a: Scalar, bits: u128) -> Scalar {
        let b = self.constant(a.kind, bits);
        self.binary(op, a, b)
    }

    /// As [`binary`](Self::binary), with no-wrap flags.
    pub(crate) fn binary_no_wrap(&mut self, op: Op, a: Scalar, mut b: Scalar, no_wrap: NoWrap) -> Scalar {
        if !a.kind.is_native() && op.typing() != Typing::Logic {
            let is_signed = matches!(op, Op::SDiv | Op::SRem | Op::SMin | Op::SMax);
            let (wide_a, wide_b) = (self.widen(a, is_signed || op == Op::AShr), self.widen(b, is_signed));
            let result = self.binary(op, wide_a, wide_b);
            return self.resize(result, a.kind);
        }
        if b.kind.ty == Type::I128 && op.typing() == Typing::Shift {
            b = match self.known(b.value) {
                Some(count) => self.constant(Kind::I64, count),
                None => self.resize(b, Kind::I64),
            };
        }
        let node = Node::new(op, a.kind.ty, &[a.value, b.value]);
        self.push(if op.has_no_wrap() { node.with_no_wrap(no_wrap) } else { node }, a.kind)
    }

    /// A division by a positive constant that leaves no remainder, as a difference of pointers has: a shift, and a
    /// product with the inverse of the divisor's odd part.
    pub(crate) fn exact_quotient(&mut self, op: Op, a: Scalar, b: Scalar) -> Option<Scalar> {
        let divisor =
            self.known(b.value).filter(|&it| a.kind.is_native() && (1..a.kind.ty.sign_bit()).contains(&it))?;
        let (shift, twos) = (if op == Op::SDiv { Op::AShr } else { Op::LShr }, divisor.trailing_zeros());
        let (shifted, odd) = (self.binary_literal(shift, a, twos.into()), divisor >> twos);
        // An odd number is its own inverse in 3 bits, and each of Newton's steps doubles those.
        let inverse = (0..6).fold(odd, |near: u128, _| near.wrapping_mul(2u128.wrapping_sub(odd.wrapping_mul(near))));
        Some(if odd == 1 { shifted } else { self.binary_literal(Op::Mul, shifted, inverse & a.kind.ty.mask()) })
    }

    pub(crate) fn compare(&mut self, cond: IntCond, mut a: Scalar, mut b: Scalar) -> Scalar {
        if !matches!(cond, IntCond::Eq | IntCond::Ne) {
            (a, b) = (self.widen(a, cond.is_signed()), self.widen(b, cond.is_signed()));
        }
        self.push(Node::icmp(cond, a.value, b.value), Kind::BOOL)
    }

    pub(crate) fn compare_const(&mut self, cond: IntCond, a: Scalar, bits: u128) -> Scalar {
        let b = self.constant(a.kind, bits);
        self.compare(cond, a, b)
    }

    /// -1, 0 or 1 as `a` is less than, equal to or greater than `b`.
    pub(crate) fn three_way(&mut self, less: IntCond, a: Scalar, b: Scalar, kind: Kind) -> Scalar {
        let [above, below] = [less.swapped(), less].map(|cond| {
            let holds = self.compare(cond, a, b);
            self.resize(holds, kind)
        });
        self.binary(Op::Sub, above, below)
    }

    pub(crate) fn abs(&mut self, a: Scalar) -> Scalar {
        let wide = self.widen(a, true);
        let magnitude = self.operation(Op::Abs, wide.kind, [wide]);
        self.resize(magnitude, a.kind)
    }

    /// The wrapped result of an `Add`, `Sub`, `Mul` or `Shl`, and whether it did wrap.
    pub(crate) fn overflowing(&mut self, op: Op, is_signed: bool, a: Scalar, b: Scalar) -> [Scalar; 2] {
        let result = self.binary(op, a, b);
        let [unsigned, signed] = match op {
            Op::Add => [Op::UAddOverflow, Op::SAddOverflow],
            Op::Sub => [Op::USubOverflow, Op::SSubOverflow],
            Op::Mul => [Op::UMulOverflow, Op::SMulOverflow],
            _ => {
                let restored = self.binary(if is_signed { Op::AShr } else { Op::LShr }, result, b);
                return [result, self.compare(IntCond::Ne, restored, a)];
            }
        };
        // At the top of a wider integer, an odd one overflows exactly when that does.
        let operands =
            [self.move_to_top(a), if op == Op::Mul { self.widen(b, is_signed) } else { self.move_to_top(b) }];
        [result, self.operation(if is_signed { signed } else { unsigned }, Kind::BOOL, operands)]
    }

    /// An `Add`, `Sub` or `Shl` that stops at the end of the range.
    pub(crate) fn saturating(&mut self, op: Op, is_signed: bool, a: Scalar, b: Scalar) -> Scalar {
        let [wrapped, overflows] = self.overflowing(op, is_signed, a, b);
        let limit = if is_signed {
            let sign = self.binary_literal(Op::AShr, a, (a.kind.bits() - 1).into());
            self.binary_literal(Op::Xor, sign, a.kind.sign_bit() - 1)
        } else {
            self.constant(a.kind, if op == Op::Sub { 0 } else { u128::MAX })
        };
        self.select(overflows, limit, wrapped)
    }
}

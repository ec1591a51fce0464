//! Identities of integer comparisons and of selections.

use crate::eval::compare_ints;
use crate::{Emitter, IntCond, Node, NodeWriter, Op, Type, Value};

impl Emitter {
    #[inline]
    pub(super) fn simplify_comparison(&mut self, node: &Node) -> Option<Value> {
        let (cond, x, y) = (node.int_cond(), node.a(), node.b());
        let (left, right) = (self.body[x], self.body[y]);
        Some(match (left.op, right.op) {
            // x < x  =>  0 < 0
            _ if x == y => self.truth(compare_ints(cond, left.ty, 0, 0)),
            // p != q  =>  p ^ q
            _ if left.ty == Type::Bool => {
                let differ = self.binary(Op::Xor, x, y);
                self.negated_if(cond == IntCond::Eq, differ)
            }
            (_, Op::Const | Op::WideConst) => return self.compare_with_constant(cond, x, self.body.constant(y)?),
            // ext(x) < ext(y)  =>  x < y
            (Op::Sext, Op::Sext) | (Op::Zext, Op::Zext) if self.body.ty(left.a()) == self.body.ty(right.a()) => {
                self.body.ty(left.a()).is_int().then_some(())?;
                self.icmp(if left.op == Op::Zext { cond.unsigned() } else { cond }, left.a(), right.a())
            }
            _ => return None,
        })
    }

    fn compare_with_constant(&mut self, cond: IntCond, x: Value, c: u128) -> Option<Value> {
        use IntCond::*;
        let left = self.body[x];
        let ty = left.ty;
        let is_equality = matches!(cond, Eq | Ne);
        // Most comparisons are of a loaded or given value, and are as simple as they get.
        if is_equality && !left.op.is_pure() {
            return None;
        }
        // The least and the greatest value that x can have, in the order of the condition.
        let (min, max) = match self.possible_bits(x) {
            bits if cond.is_signed() && bits & ty.sign_bit() != 0 => (ty.sign_bit(), ty.sign_bit() - 1),
            bits => (0, bits),
        };
        let holds_for = |bound: u128| compare_ints(cond, ty, bound, c);
        Some(match (cond, left.op) {
            // x < c  =>  true or false, if both bounds agree
            _ if !is_equality && holds_for(min) == holds_for(max) => self.truth(holds_for(min)),
            // x == c  =>  false, if c has a bit that x cannot
            (Eq | Ne, _) if c & !max != 0 => self.truth(cond == Ne),
            // x <= c  =>  x < c + 1
            (Sle | Ule, _) => self.icmp_const(if cond == Sle { Slt } else { Ult }, x, c.wrapping_add(1)),
            // x >= c  =>  x > c - 1
            (Sge | Uge, _) => self.icmp_const(if cond == Sge { Sgt } else { Ugt }, x, c.wrapping_sub(1)),
            // x < 1  =>  x == 0
            (Ult, _) if c == 1 => self.icmp_const(Eq, x, 0),
            // x > 0  =>  x != 0
            (Ugt, _) if c == 0 => self.icmp_const(Ne, x, 0),
            // zext(p) == c  =>  p or !p
            (_, Op::Zext) if self.body.ty(left.a()) == Type::Bool => self.negated_if(holds_for(0), left.a()),
            // zext(x) < c  =>  x < c. The bounds have shown that c fits.
            (_, Op::Zext) => self.icmp_const(cond.unsigned(), left.a(), c),
            // sext(x) < c  =>  x < c, if c fits
            (_, Op::Sext) if self.body.ty(left.a()).signed(c) == ty.signed(c) => self.icmp_const(cond, left.a(), c),
            // x - y == 0, x ^ y == 0  =>  x == y
            (Eq | Ne, Op::Sub | Op::Xor) if c == 0 => self.icmp(cond, left.a(), left.b()),
            // x % 2^n == 0  =>  x & (2^n - 1) == 0
            (Eq | Ne, Op::SRem)
                if let (0, Some(divisor)) = (c, self.right_constant(&left))
                    && divisor.is_power_of_two() =>
            {
                let low_bits = self.binary_const(Op::And, left.a(), divisor - 1);
                self.icmp_const(cond, low_bits, 0)
            }
            (Eq | Ne, Op::SRem | Op::URem) if c == 0 && ty.bits() <= 64 => {
                let is_multiple = self.is_multiple(&left)?;
                self.negated_if(cond == Ne, is_multiple)
            }
            // (p ? c1 : c2) < c  =>  p ? c1 < c : c2 < c
            (_, Op::Select)
                if let (Some(a), Some(b)) = (self.body.constant(left.b()), self.body.constant(left.c())) =>
            {
                let (if_true, if_false) = (self.truth(holds_for(a)), self.truth(holds_for(b)));
                self.select(left.a(), if_true, if_false)
            }
            _ => return None,
        })
    }

    /// Whether a remainder by a constant is 0, without dividing: the inverse of the divisor's odd part maps just the
    /// multiples to their quotients. Granlund and Montgomery, "Division by Invariant Integers using Multiplication", 9.
    fn is_multiple(&mut self, remainder: &Node) -> Option<Value> {
        let (ty, is_signed, divisor) = (remainder.ty, remainder.op == Op::SRem, self.right_constant(remainder)?);
        let divisor = if is_signed { ty.signed(divisor).unsigned_abs() } else { divisor };
        (divisor.count_ones() > 1).then_some(())?;
        let twos = divisor.trailing_zeros();
        let odd = divisor >> twos;
        // Each of Newton's steps doubles the bits that are right, of which there are three at first.
        let inverse = (0..5).fold(odd, |it, _| it.wrapping_mul(2u128.wrapping_sub(odd.wrapping_mul(it))));
        // Signed quotients are moved up to start at 0.
        let most = if is_signed { ty.mask() / 2 / divisor } else { ty.mask() / divisor };
        let bias = if is_signed { most } else { 0 };
        let product = self.binary_const(Op::Mul, remainder.a(), inverse);
        let biased = self.binary_const(Op::Add, product, bias << twos);
        let quotient = self.binary_const(Op::Rotr, biased, twos.into());
        Some(self.icmp_const(IntCond::Ule, quotient, most + bias))
    }

    pub(super) fn simplify_select(&mut self, node: &Node) -> Option<Value> {
        let (p, x, y, ty) = (node.a(), node.b(), node.c(), node.ty);
        let condition = self.body[p];
        Some(match (self.body.constant(x), self.body.constant(y)) {
            // p ? x : x  =>  x
            _ if x == y => x,
            // true ? x : y  =>  x
            _ if condition.op == Op::Const => [y, x][condition.bits() as usize],
            // !p ? x : y  =>  p ? y : x
            _ if condition.op == Op::Not => self.select(condition.a(), y, x),
            _ if condition.op == Op::FCmp && condition.a() == condition.b() => return self.canonicalization(node),
            // p ? q : false  =>  p & q
            (_, Some(0)) if ty == Type::Bool => self.binary(Op::And, p, x),
            // p ? true : q  =>  p | q
            (Some(1), _) if ty == Type::Bool => self.binary(Op::Or, p, y),
            // p ? 1 : 0  =>  zext(p), and p ? 0 : 1  =>  zext(!p)
            (Some(c @ 1), Some(0)) | (Some(c @ 0), Some(1)) if ty.is_int_or_bool() => {
                let bit = self.negated_if(c == 0, p);
                self.resize(Op::Zext, ty, bit)
            }
            // p ? y + 1 : y  =>  y + zext(p)
            _ if self.with_constant(Op::Add, x) == Some((y, 1)) => {
                let bit = self.convert(Op::Zext, ty, p);
                self.binary(Op::Add, y, bit)
            }
            _ if condition.op == Op::ICmp && ty.is_int() && ty.bits() <= 64 => return self.extreme(&condition, x, y),
            _ => return None,
        })
    }

    /// `test ? x : y` as a minimum, a maximum or a magnitude.
    fn extreme(&mut self, test: &Node, x: Value, y: Value) -> Option<Value> {
        use IntCond::*;
        let (cond, a, b) = (test.int_cond(), test.a(), test.b());
        let is_negation = |value: Value| {
            let (node, tested) = (&self.body[value], &self.body[a]);
            node.op == Op::Neg && node.a() == a
                || (node.op, tested.op) == (Op::Sub, Op::Sub) && (node.a(), node.b()) == (tested.b(), tested.a())
        };
        let is_near_zero = |other| self.body.constant(b).is_some_and(|c| c == 0 || c == other);
        // x < 0 ? -x : x, x > 0 ? x : -x  =>  abs(x)
        if (cond == Slt && y == a && is_negation(x) && is_near_zero(1))
            || (cond == Sgt && x == a && is_negation(y) && is_near_zero(self.body.ty(a).mask()))
        {
            return Some(self.unary(Op::Abs, a));
        }
        if let Some(clamped) = self.clamp(cond, [a, b], x, y).or_else(|| self.clamp(cond.negated(), [a, b], y, x)) {
            return Some(clamped);
        }
        // x < y ? x : y  =>  min(x, y)
        let op = match if (x, y) == (a, b) { cond } else { ((x, y) == (b, a)).then(|| cond.swapped())? } {
            Slt | Sle => Op::SMin,
            Sgt | Sge => Op::SMax,
            Ult | Ule => Op::UMin,
            Ugt | Uge => Op::UMax,
            Eq => return Some(y),
            Ne => return Some(x),
        };
        Some(self.binary(op, x, y))
    }

    /// `a > c ? c : max(a, d)`  =>  `min(max(a, d), c)`, and the like: `rest` is `a`, or holds it at the other end.
    fn clamp(&mut self, cond: IntCond, [a, b]: [Value; 2], limit: Value, rest: Value) -> Option<Value> {
        use IntCond::*;
        let ty = self.body.ty(a);
        let number =
            |value| self.body.constant(value).map(|it| if cond.is_signed() { ty.signed(it) } else { it as i128 });
        let (op, opposite, sign) = match cond {
            Sgt | Sge => (Op::SMin, Op::SMax, 1),
            Ugt | Uge => (Op::UMin, Op::UMax, 1),
            Slt | Sle => (Op::SMax, Op::SMin, -1),
            Ult | Ule => (Op::UMax, Op::UMin, -1),
            Eq | Ne => return None,
        };
        let other_end = Some(&self.body[rest]).filter(|inner| inner.op == opposite && inner.a() == a).map(Node::b);
        (rest == a || other_end.is_some()).then_some(())?;
        // Along the direction of the test, the first value that passes it is the limit or the one after.
        let (first, end) =
            (sign * number(b)? + i128::from(matches!(cond, Sgt | Ugt | Slt | Ult)), sign * number(limit)?);
        let is_ordered = other_end.is_none_or(|other| number(other).is_some_and(|other| sign * other <= end));
        ((0..=1).contains(&(first - end)) && is_ordered).then(|| self.binary(op, rest, limit))
    }

    fn negated_if(&mut self, negate: bool, p: Value) -> Value {
        if negate { self.unary(Op::Not, p) } else { p }
    }
}

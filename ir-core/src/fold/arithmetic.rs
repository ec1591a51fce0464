//! Identities of integer arithmetic.

use crate::{Emitter, NoWrap, Node, NodeWriter, Op, Type, Value};

/// How many operations are looked through for the sign of a dividend.
const SIGN_DEPTH: u32 = 9;

impl Emitter {
    #[inline]
    pub(super) fn simplify_arithmetic(&mut self, node: &Node) -> Option<Value> {
        match self.right_constant(node) {
            Some(c) => self.arithmetic_with_constant(node, c),
            None if node.op.arity() == Some(1) => self.unary_arithmetic(node),
            None => self.arithmetic_of_values(node),
        }
    }

    fn arithmetic_with_constant(&mut self, node: &Node, c: u128) -> Option<Value> {
        let (x, ty) = (node.a(), self.body.ty(node.a()));
        let signed_no_wrap = node.no_wrap() & NoWrap::SIGNED;
        Some(match (node.op, c) {
            // x + 0, x - 0, x * 1, x / 1  =>  x
            (Op::Add | Op::Sub, 0) | (Op::Mul | Op::SDiv | Op::UDiv, 1) => x,
            // x * 0, x % 1  =>  0
            (Op::Mul | Op::SMulHigh | Op::UMulHigh, 0) | (Op::SRem | Op::URem, 1) => self.constant(ty, 0),
            // x * -1, x / -1  =>  -x
            (Op::Mul | Op::SDiv, _) if c == ty.mask() => self.unary(Op::Neg, x),
            // x % -1  =>  0
            (Op::SRem, _) if c == ty.mask() => self.constant(ty, 0),
            // x - c  =>  x + -c
            (Op::Sub, _) => {
                let no_wrap = if c == ty.sign_bit() { NoWrap::empty() } else { signed_no_wrap };
                self.with_no_wrap(Op::Add, x, c.wrapping_neg(), no_wrap)
            }
            // (x + c1) + c2  =>  x + (c1 + c2)
            (Op::Add, _) if let Some((y, inner)) = self.with_constant(Op::Add, x) => {
                let sum = inner.wrapping_add(c);
                let is_exact = ty.signed(inner).checked_add(ty.signed(c)) == Some(ty.signed(sum));
                let no_wrap = if is_exact { signed_no_wrap & self.body[x].no_wrap() } else { NoWrap::empty() };
                self.with_no_wrap(Op::Add, y, sum, no_wrap)
            }
            // (x | c) - c  =>  x, if x has no bit of c
            (Op::Add, _)
                if let Some((y, _)) = self.tagged(x).filter(|&(_, tag)| tag.wrapping_add(c) & ty.mask() == 0) =>
            {
                y
            }
            // trunc(w) + c  =>  trunc(w + c), if neither loses anything
            (Op::Add, _) if self.body[x].op == Op::Trunc && self.body[x].no_wrap().intersects(node.no_wrap()) => {
                let (wide, held) = (self.body[x].a(), self.body[x].no_wrap());
                let is_signed = (held & node.no_wrap()).contains(NoWrap::SIGNED);
                let no_wrap = match (is_signed, c & ty.sign_bit() == 0) {
                    (true, true) => held,
                    (true, false) => NoWrap::SIGNED,
                    (false, _) => NoWrap::UNSIGNED,
                };
                let sum = self.binary_const(Op::Add, wide, if is_signed { ty.signed(c) as u128 } else { c });
                self.fold(Node::new(Op::Trunc, ty, &[sum]).with_no_wrap(no_wrap))
            }
            // (x * c1) * c2  =>  x * (c1 * c2)
            (Op::Mul, _) if let Some((y, inner)) = self.with_constant(Op::Mul, x) => {
                self.binary_const(Op::Mul, y, inner.wrapping_mul(c))
            }
            // x * 2^n  =>  x << n
            (Op::Mul, _) if c.is_power_of_two() => {
                let no_wrap = if c == ty.sign_bit() { NoWrap::empty() } else { node.no_wrap() };
                let count = self.constant(ty.at_most(Type::I64), c.ilog2().into());
                self.fold(Node::new(Op::Shl, ty, &[x, count]).with_no_wrap(no_wrap))
            }
            // x / c, signed  =>  x / c, unsigned, if neither is negative
            (Op::SDiv | Op::SRem, 2..) if let Some(unsigned) = self.unsigned_division(node) => self.fold(unsigned),
            // x / 2^n  =>  x >> n
            (Op::UDiv, _) if c.is_power_of_two() => self.binary_const(Op::LShr, x, c.ilog2().into()),
            // x % 2^n  =>  x & (2^n - 1)
            (Op::URem, _) if c.is_power_of_two() => self.binary_const(Op::And, x, c - 1),
            // Adding 0, or multiplying by 0 or 1, never wraps.
            (Op::SAddOverflow | Op::UAddOverflow | Op::SSubOverflow | Op::USubOverflow, 0)
            | (Op::SMulOverflow | Op::UMulOverflow, 0 | 1) => self.truth(false),
            _ => return None,
        })
    }

    fn unary_arithmetic(&mut self, node: &Node) -> Option<Value> {
        let inner = self.body[node.a()];
        Some(match (node.op, inner.op) {
            // --x, bswap(bswap(x)), bit_reverse(bit_reverse(x))  =>  x
            (Op::Neg, Op::Neg) | (Op::Bswap, Op::Bswap) | (Op::BitReverse, Op::BitReverse) => inner.a(),
            // One byte has one order.
            (Op::Bswap, _) if node.ty == Type::I8 => node.a(),
            // -(x - y)  =>  y - x
            (Op::Neg, Op::Sub) => self.binary(Op::Sub, inner.b(), inner.a()),
            // abs(abs(x))  =>  abs(x)
            (Op::Abs, Op::Abs) => node.a(),
            _ => return None,
        })
    }

    #[inline]
    fn arithmetic_of_values(&mut self, node: &Node) -> Option<Value> {
        let (x, y) = (node.a(), node.b());
        let (left, right) = (self.body[x], self.body[y]);
        Some(match (node.op, left.op, right.op) {
            // x - x  =>  0
            (Op::Sub, ..) if x == y => self.constant(node.ty, 0),
            // 0 - x  =>  -x
            (Op::Sub, ..) if self.body.constant(x) == Some(0) => self.unary(Op::Neg, y),
            // (x + y) - y  =>  x
            (Op::Sub, Op::Add, _) if left.b() == y => left.a(),
            // (x + y) - x  =>  y
            (Op::Sub, Op::Add, _) if left.a() == y => left.b(),
            // x - (x & -x)  =>  x & (x - 1)
            (Op::Sub, _, Op::And) if right.a() == x && self.body[right.b()] == Node::new(Op::Neg, node.ty, &[x]) => {
                let less = self.binary_const(Op::Sub, x, 1);
                self.binary(Op::And, x, less)
            }
            // x - -y  =>  x + y
            (Op::Sub, _, Op::Neg) => self.binary(Op::Add, x, right.a()),
            // x + -y  =>  x - y
            (Op::Add, _, Op::Neg) => self.binary(Op::Sub, x, right.a()),
            // -x + y  =>  y - x
            (Op::Add, Op::Neg, _) => self.binary(Op::Sub, y, left.a()),
            // y + (x - y)  =>  x
            (Op::Add, _, Op::Sub) if right.b() == x => right.a(),
            // min(x, x), max(x, x)  =>  x
            (Op::SMin | Op::SMax | Op::UMin | Op::UMax, ..) if x == y => x,
            _ => return None,
        })
    }

    /// The unsigned form of an `SDiv` or an `SRem`, if neither operand can be negative.
    pub fn unsigned_division(&self, node: &Node) -> Option<Node> {
        let op = if node.op == Op::SDiv { Op::UDiv } else { Op::URem };
        [node.b(), node.a()]
            .into_iter()
            .all(|it| self.is_never_negative(it, SIGN_DEPTH))
            .then_some(Node { op, ..*node })
    }

    /// Whether the sign bit of an integer is clear, judging by `depth` levels of its operands.
    fn is_never_negative(&self, value: Value, depth: u32) -> bool {
        let node = &self.body[value];
        let keeps_sign = matches!(node.op, Op::Add | Op::Mul | Op::Shl) && node.no_wrap().contains(NoWrap::SIGNED);
        // What is left of a constant that nothing larger is taken from is at most that.
        let minuend = (node.op == Op::Sub)
            .then(|| self.body.constant(node.a()))
            .flatten()
            .filter(|&it| self.possible_bits(node.b()) <= it);
        node.ty.is_int()
            && self.body.constant(value).or(minuend).unwrap_or_else(|| self.possible_bits(value)) & node.ty.sign_bit()
                == 0
            || (keeps_sign
                && depth > 0
                && [node.a(), node.b()].into_iter().all(|it| self.is_never_negative(it, depth - 1)))
    }

    /// Emits `x op c` with no-wrap flags.
    fn with_no_wrap(&mut self, op: Op, x: Value, c: u128, no_wrap: NoWrap) -> Value {
        let ty = self.body.ty(x);
        let c = self.constant(ty, c);
        self.fold(Node::new(op, ty, &[x, c]).with_no_wrap(no_wrap))
    }
}

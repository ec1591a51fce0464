//! Identities of bitwise operations and shifts.

use crate::{CallFlags, Emitter, NoWrap, Node, NodeWriter, Op, Type, Value};

impl Emitter {
    pub(super) fn simplify_logic(&mut self, node: &Node) -> Option<Value> {
        let (x, ty) = (node.a(), node.ty);
        let left = self.body[x];
        Some(match (node.op, self.right_constant(node)) {
            // !!x  =>  x
            (Op::Not, _) if left.op == Op::Not => left.a(),
            // !(x < y)  =>  x >= y
            (Op::Not, _) if left.op == Op::ICmp => self.icmp(left.int_cond().negated(), left.a(), left.b()),
            // !(x < y)  =>  x >= y or unordered
            (Op::Not, _) if left.op == Op::FCmp => self.fold(left.with_float_cond(left.float_cond().negated())),
            (Op::Not, _) => return None,
            // x & x, x | x  =>  x
            (Op::And | Op::Or, None) if x == node.b() => x,
            // x ^ x  =>  0
            (Op::Xor, None) if x == node.b() => self.constant(ty, 0),
            // x << n | x >> width - n  =>  rotl(x, n)
            (Op::Or | Op::Xor, None) if matches!(left.op, Op::Shl | Op::LShr) => return self.rotation(node),
            // (x & c1) | (x & c2)  =>  x & (c1 | c2)
            (Op::Or, None)
                if let Some((whole, first)) = self.masked(x)
                    && let Some((_, second)) = self.masked(node.b()).filter(|&(other, _)| other == whole) =>
            {
                self.binary_const(Op::And, whole, first | second)
            }
            // zext(p) & zext(q)  =>  zext(p & q)
            (op, None) if let (Some(p), Some(q)) = (self.extended_bool(x), self.extended_bool(node.b())) => {
                let both = self.binary(op, p, q);
                self.convert(Op::Zext, ty, both)
            }
            (_, None) => return None,
            // x | 0, x ^ 0  =>  x
            (Op::Or | Op::Xor, Some(0)) => x,
            // x & c  =>  0, if x has none of those bits
            (Op::And, Some(c)) if self.possible_bits(x) & c == 0 => self.constant(ty, 0),
            // x & c  =>  x, if x has no other bits
            (Op::And, Some(c)) if self.possible_bits(x) & !c == 0 => x,
            // (x | c1) & c2  =>  (x & c2) | (c1 & c2), if that drops the one or the other
            (Op::And, Some(c))
                if let Some((y, tag)) = self.with_constant(Op::Or, x).or_else(|| self.tagged(x))
                    && (tag & c == 0 || self.possible_bits(y) & c & !tag == 0) =>
            {
                if tag & c == 0 {
                    self.binary(Op::And, y, node.b())
                } else {
                    self.constant(ty, tag & c)
                }
            }
            // (x | y) & c  =>  x & c, if y has none of those bits
            (Op::And, Some(c)) if left.op == Op::Or && self.possible_bits(left.b()) & c == 0 => {
                self.binary(Op::And, left.a(), node.b())
            }
            (Op::And, Some(c)) if left.op == Op::Or && self.possible_bits(left.a()) & c == 0 => {
                self.binary(Op::And, left.b(), node.b())
            }
            // (x | c1) ^ c2  =>  x ^ (c1 ^ c2), if x has no bit of c1
            (Op::Xor, Some(c)) if let Some((y, tag)) = self.tagged(x) => self.binary_const(Op::Xor, y, tag ^ c),
            // x | -1  =>  -1
            (Op::Or, Some(c)) if c == ty.mask() => node.b(),
            // x ^ -1  =>  !x
            (Op::Xor, Some(c)) if c == ty.mask() => self.unary(Op::Not, x),
            // (x & c1) & c2  =>  x & (c1 & c2), and so for | and ^
            (op, Some(_)) if left.op == op && self.is_constant(left.b()) => {
                let both = self.binary(op, left.b(), node.b());
                self.binary(op, left.a(), both)
            }
            _ => return None,
        })
    }

    /// Matches `value` against `x & c`, or against `zext(trunc(x))`, which is the same.
    fn masked(&self, value: Value) -> Option<(Value, u128)> {
        let node = &self.body[value];
        match Some(node).filter(|node| node.op == Op::Zext).map(|node| &self.body[node.a()]) {
            Some(low) if low.op == Op::Trunc && self.body.ty(low.a()) == node.ty => Some((low.a(), low.ty.mask())),
            _ => self.with_constant(Op::And, value),
        }
    }

    fn extended_bool(&self, value: Value) -> Option<Value> {
        let node = &self.body[value];
        (node.op == Op::Zext && self.body.ty(node.a()) == Type::Bool).then(|| node.a())
    }

    fn rotation(&mut self, node: &Node) -> Option<Value> {
        let (first, second) = (self.body[node.a()], self.body[node.b()]);
        let (left, right) = if first.op == Op::Shl { (first, second) } else { (second, first) };
        (left.op == Op::Shl && right.op == Op::LShr && left.a() == right.a()).then_some(())?;
        let width = u128::from(node.ty.bits());
        // Counts are taken modulo the width. If both are 0, only `|` gives `x`.
        let is_complement = |count: Value, of: Value| {
            let count = &self.body[count];
            let is_rest = count.op == Op::Sub && count.b() == of && self.body.constant(count.a()) == Some(width);
            node.op == Op::Or && (is_rest || (count.op == Op::Neg && count.a() == of))
        };
        let (op, count) = match (self.right_constant(&left), self.right_constant(&right)) {
            (Some(up), Some(down)) if up + down == width => (Op::Rotl, left.b()),
            _ if is_complement(right.b(), left.b()) => (Op::Rotl, left.b()),
            _ if is_complement(left.b(), right.b()) => (Op::Rotr, right.b()),
            _ => return None,
        };
        Some(self.binary(op, left.a(), count))
    }

    pub(super) fn simplify_shift(&mut self, node: &Node) -> Option<Value> {
        let (op, x, ty) = (node.op, node.a(), node.ty);
        let last_bit = u128::from(ty.bits() - 1);
        let Some(count) = self.right_constant(node) else {
            // x << (n & c)  =>  x << n, if c keeps all that counts
            let (n, _) = self.with_constant(Op::And, node.b()).filter(|&(_, c)| c & last_bit == last_bit)?;
            return Some(self.binary(op, x, n));
        };
        Some(match (op, self.with_constant(op, x)) {
            // x << 0  =>  x
            _ if count == 0 => x,
            // x << c  =>  x << (c % width)
            _ if count > last_bit => self.binary_const(op, x, count & last_bit),
            // (x << c1) << c2  =>  0, if that shifts everything out
            (Op::Shl | Op::LShr, Some((_, inner))) if inner + count > last_bit => self.constant(ty, 0),
            // (x >> c1) >> c2  =>  x >> min(c1 + c2, width - 1)
            (Op::AShr, Some((y, inner))) => self.binary_const(op, y, (inner + count).min(last_bit)),
            // (x << c1) << c2  =>  x << (c1 + c2)
            (_, Some((y, inner))) => self.binary_const(op, y, inner + count),
            // (x * c1) << c2  =>  x * (c1 << c2)
            (Op::Shl, _) if let Some((y, factor)) = self.with_constant(Op::Mul, x) => {
                self.binary_const(Op::Mul, y, factor << count)
            }
            // (x >> c) << c  =>  x & (-1 << c)
            (Op::Shl, _)
                if let Some((y, inner)) = self.with_constant(Op::AShr, x).or(self.with_constant(Op::LShr, x))
                    && inner == count =>
            {
                self.binary_const(Op::And, y, ty.mask() << count)
            }
            // (x | c1) >> c2  =>  x >> c2, if that shifts the tag out
            (Op::AShr | Op::LShr, _) if let Some((y, _)) = self.tagged(x).filter(|(_, tag)| tag >> count == 0) => {
                self.binary(op, y, node.b())
            }
            // (x | c1) >> c2  =>  c1 >> c2, if that leaves only the tag
            (Op::LShr, _)
                if let Some((_, tag)) = self.tagged(x).filter(|&(y, _)| self.possible_bits(y) >> count == 0) =>
            {
                self.constant(ty, tag >> count)
            }
            // (ext(x) << c) >> c  =>  ext(x), if no bit was lost
            (Op::AShr, _) if let Some(restored) = self.shifted_back(x, count) => restored,
            // (x << c) >> c  =>  x, if no bit was lost
            (Op::AShr, _)
                if self.with_constant(Op::Shl, x).is_some_and(|(_, c)| c == count)
                    && self.body[x].no_wrap().contains(NoWrap::SIGNED) =>
            {
                self.body[x].a()
            }
            // (zext(x) << c) >> c  =>  zext(x), if no bit was lost
            (Op::LShr, _)
                if let Some((y, _)) = self.with_constant(Op::Shl, x).filter(|&(_, c)| c == count)
                    && self.possible_bits(y) <= ty.mask() >> count =>
            {
                y
            }
            // x >> c, signed  =>  x >> c, unsigned, if x is not negative
            (Op::AShr, _) if self.possible_bits(x) & ty.sign_bit() == 0 => self.binary(Op::LShr, x, node.b()),
            _ => return None,
        })
    }

    /// Matches `value` against `x | c`, `x ^ c` or `x + c`, where `x` has no bit of `c`, so that all are the same.
    pub(super) fn tagged(&self, value: Value) -> Option<(Value, u128)> {
        let node = Some(&self.body[value]).filter(|node| matches!(node.op, Op::Or | Op::Xor | Op::Add))?;
        Some((node.a(), self.body.constant(node.b())?)).filter(|&(x, tag)| self.possible_bits(x) & tag == 0)
    }

    /// A signed shift right by `count` of an extension that has been shifted left by as much.
    fn shifted_back(&mut self, shifted: Value, count: u128) -> Option<Value> {
        let (extended, _) = self.with_constant(Op::Shl, shifted).filter(|&(_, c)| c == count)?;
        let node = Some(self.body[extended]).filter(|node| matches!(node.op, Op::Sext | Op::Zext))?;
        let narrow = Some(self.body.ty(node.a())).filter(|ty| ty.is_int())?;
        let spare_bits = u128::from(node.ty.bits() - narrow.bits()).checked_sub(count)?;
        Some(if spare_bits == 0 { self.convert(Op::Sext, node.ty, node.a()) } else { extended })
    }

    /// The bits that may be set in an integer, judging by its node and perhaps by one more.
    pub(super) fn possible_bits(&self, value: Value) -> u128 {
        let node = &self.body[value];
        let all = node.ty.mask();
        if !matches!(node.op, Op::Zext | Op::And | Op::Trunc | Op::URem | Op::LShr | Op::Shl | Op::Call) {
            return all;
        }
        match (node.op, self.right_constant(node)) {
            (Op::Zext, _) => self.body.ty(node.a()).mask(),
            (Op::And, Some(c)) => c,
            (Op::Trunc, _) if node.no_wrap() == NoWrap::all() => all >> 1,
            (Op::URem, Some(c @ 2..)) => u128::MAX >> (c - 1).leading_zeros(),
            (Op::LShr, Some(count)) => all >> (count as u32 % node.ty.bits()),
            (Op::Shl, Some(count)) => {
                let shifted = &self.body[node.a()];
                let bits = if shifted.op == Op::Zext { self.body.ty(shifted.a()).mask() } else { all };
                all & bits << (count as u32 % node.ty.bits())
            }
            (Op::Call, _) if node.is_allocation() => all & u128::from(CallFlags::ALLOCATED_BITS),
            _ => all,
        }
    }
}

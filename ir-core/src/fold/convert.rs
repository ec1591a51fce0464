//! Identities of conversions.

use crate::{Emitter, NoWrap, Node, NodeWriter, Op, Type, Value};

/// How many operations an extension is moved across.
const WIDENING_DEPTH: u32 = 3;
/// How many `Or`s are searched for the fields of a packed integer.
const PACKING_DEPTH: u32 = 6;

impl Emitter {
    pub(super) fn simplify_conversion(&mut self, node: &Node) -> Option<Value> {
        let (x, ty) = (node.a(), node.ty);
        let inner = self.body[x];
        Some(match (node.op, inner.op) {
            // ext(ext(x)), sext(zext(x))  =>  ext(x)
            (Op::Sext, Op::Sext | Op::Zext) | (Op::Zext, Op::Zext) => self.convert(inner.op, ty, inner.a()),
            // sext(trunc(w) + y)  =>  w + sext(y), if neither the truncation nor the operation loses anything
            (Op::Sext | Op::Zext, Op::Trunc | Op::Add | Op::Sub | Op::Mul | Op::Shl)
                if self.has_wide_form(node.op, ty, x, WIDENING_DEPTH) =>
            {
                if inner.op == Op::Trunc {
                    return Some(inner.a());
                }
                let left = self.convert(node.op, ty, inner.a());
                if let (Op::Shl, Some(count)) = (inner.op, self.right_constant(&inner)) {
                    return Some(self.binary_const(Op::Shl, left, count % u128::from(inner.ty.bits())));
                }
                let right = self.convert(node.op, ty, inner.b());
                self.binary(inner.op, left, right)
            }
            // sext(x)  =>  zext(x), if x is not negative
            (Op::Sext, _) if self.possible_bits(x) & inner.ty.sign_bit() == 0 => self.convert(Op::Zext, ty, x),
            // zext(trunc(x))  =>  x, if x has no other bits
            (Op::Zext, Op::Trunc)
                if self.body.ty(inner.a()) == ty && self.possible_bits(inner.a()) <= inner.ty.mask() =>
            {
                inner.a()
            }
            // trunc(ext(x)), trunc(trunc(x))  =>  x, resized once
            (Op::Trunc, Op::Sext | Op::Zext | Op::Trunc) => self.resize(inner.op, ty, inner.a()),
            // trunc(x & c)  =>  trunc(x), if c keeps all that counts
            (Op::Trunc, Op::And) if self.right_constant(&inner).is_some_and(|c| c & ty.mask() == ty.mask()) => {
                self.convert(Op::Trunc, ty, inner.a())
            }
            // trunc(x + c), trunc(x ^ c)  =>  trunc(x), if c has none of those bits
            (Op::Trunc, Op::Add | Op::Xor) if self.right_constant(&inner).is_some_and(|c| c & ty.mask() == 0) => {
                self.convert(Op::Trunc, ty, inner.a())
            }
            // trunc((x << c) >> c)  =>  trunc(x), if none of those bits was lost
            (Op::Trunc, Op::LShr | Op::AShr)
                if let Some((y, count)) = self.with_constant(Op::Shl, inner.a())
                    && self.right_constant(&inner) == Some(count)
                    && count <= (inner.ty.bits() - ty.bits()).into() =>
            {
                self.convert(Op::Trunc, ty, y)
            }
            // trunc((x | y) >> c)  =>  trunc(x >> c), if y has none of those bits
            (Op::Trunc, Op::Or | Op::LShr) => {
                let (packed, count) = self.with_constant(Op::LShr, x).unwrap_or((x, 0));
                let (parts, window) = (self.body[packed], ty.mask().unbounded_shl(count as u32));
                (parts.op == Op::Or && count < parts.ty.bits().into()).then_some(())?;
                let orders = [(parts.a(), parts.b()), (parts.b(), parts.a())];
                let (kept, _) = orders.into_iter().find(|&(_, y)| self.packed_bits(y, PACKING_DEPTH) & window == 0)?;
                let lowered = self.binary_const(Op::LShr, kept, count);
                self.convert(Op::Trunc, ty, lowered)
            }
            // bitcast(x)  =>  x, if the type is the same, as it is for an alias in a draft
            (Op::Bitcast, _) if inner.ty == ty => x,
            // bitcast(bitcast(x))  =>  x
            (Op::Bitcast, Op::Bitcast) if self.body.ty(inner.a()) == ty => inner.a(),
            // narrow(widen(x))  =>  x, if x is no signalling NaN
            (Op::FloatConvert, Op::FloatConvert) if ty == Type::F32 && self.body[inner.a()].is_float_arithmetic() => {
                inner.a()
            }
            _ => return None,
        })
    }

    /// The bits that may be set in an integer that is put together from narrower ones.
    fn packed_bits(&self, value: Value, depth: u32) -> u128 {
        let node = &self.body[value];
        match (node.op, self.right_constant(node)) {
            (Op::Or, _) if depth > 0 => self.packed_bits(node.a(), depth - 1) | self.packed_bits(node.b(), depth - 1),
            (Op::Shl, Some(count)) => self.possible_bits(node.a()) << (count as u32 % node.ty.bits()) & node.ty.mask(),
            _ => self.body.constant(value).unwrap_or_else(|| self.possible_bits(value)),
        }
    }

    /// Whether a value is computed, without wrapping, from a `wide` one that `extension` would give back.
    fn has_wide_form(&self, extension: Op, wide: Type, value: Value, depth: u32) -> bool {
        let node = &self.body[value];
        let no_wrap = if extension == Op::Sext { NoWrap::SIGNED } else { NoWrap::UNSIGNED };
        let has_one = |operand| depth > 0 && self.has_wide_form(extension, wide, operand, depth - 1);
        node.no_wrap().contains(no_wrap)
            && match node.op {
                Op::Trunc => self.body.ty(node.a()) == wide,
                Op::Add | Op::Sub | Op::Mul => has_one(node.a()) || has_one(node.b()),
                Op::Shl => self.is_constant(node.b()) && has_one(node.a()),
                _ => false,
            }
    }
}

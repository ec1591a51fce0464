//! Identities of conversions.

use core::cmp::Ordering;

use crate::{Emitter, Node, Op, Type, Value};

impl Emitter {
    pub(super) fn simplify_conversion(&mut self, node: &Node) -> Option<Value> {
        let (x, ty) = (node.a(), node.ty);
        let inner = self.body[x];
        Some(match (node.op, inner.op) {
            // ext(ext(x)), sext(zext(x))  =>  ext(x)
            (Op::Sext, Op::Sext | Op::Zext) | (Op::Zext, Op::Zext) => self.convert(inner.op, ty, inner.a()),
            // sext(x)  =>  zext(x), if x is not negative
            (Op::Sext, _) if self.possible_bits(x) & inner.ty.sign_bit() == 0 => self.convert(Op::Zext, ty, x),
            // trunc(ext(x)), trunc(trunc(x))  =>  x, resized once
            (Op::Trunc, Op::Sext | Op::Zext | Op::Trunc) => self.resize(inner.op, ty, inner.a()),
            // trunc(x & c)  =>  trunc(x), if c keeps all that counts
            (Op::Trunc, Op::And) if self.right_constant(&inner).is_some_and(|c| c & ty.mask() == ty.mask()) => {
                self.convert(Op::Trunc, ty, inner.a())
            }
            // bitcast(x)  =>  x, if the type is the same, as it is for an alias in a draft
            (Op::Bitcast, _) if inner.ty == ty => x,
            // bitcast(bitcast(x))  =>  x
            (Op::Bitcast, Op::Bitcast) if self.body.ty(inner.a()) == ty => inner.a(),
            // narrow(widen(x))  =>  x
            (Op::FloatConvert, Op::FloatConvert) if ty == Type::F32 => inner.a(),
            _ => return None,
        })
    }

    /// Emits an integer as another integer type: truncated, as it is, or widened by `extension`.
    pub fn resize(&mut self, extension: Op, ty: Type, a: Value) -> Value {
        match ty.bits().cmp(&self.body.ty(a).bits()) {
            Ordering::Less => self.convert(Op::Trunc, ty, a),
            Ordering::Equal => a,
            Ordering::Greater => self.convert(extension, ty, a),
        }
    }
}

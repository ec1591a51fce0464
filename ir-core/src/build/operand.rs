//! Rust literals as operands.

use crate::eval::from_f64;
use crate::{Type, Value};

/// A Rust number or `bool` that can become a constant.
pub trait Literal: Copy {
    /// Its bits as a value of a type, if it is one. An integer fits if it does either as signed or as unsigned; a
    /// float is rounded.
    fn bits(self, ty: Type) -> Option<u128>;
}

macro_rules! integer_literals {
    ($($rust:ty)*) => {$(
        impl Literal for $rust {
            #[inline]
            fn bits(self, ty: Type) -> Option<u128> {
                let bits = self as u128 & ty.mask();
                (ty.is_int() && (bits == self as u128 || ty.signed(bits) == self as i128)).then_some(bits)
            }
        }
    )*};
}

integer_literals!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);

impl Literal for bool {
    fn bits(self, ty: Type) -> Option<u128> {
        (ty == Type::Bool).then_some(self.into())
    }
}

impl Literal for f64 {
    fn bits(self, ty: Type) -> Option<u128> {
        ty.is_float().then(|| from_f64(ty, self))
    }
}

impl Literal for f32 {
    fn bits(self, ty: Type) -> Option<u128> {
        if ty == Type::F32 { Some(self.to_bits().into()) } else { f64::from(self).bits(ty) }
    }
}

/// An operand whose type the operation knows: a [`Value`], or a [`Literal`].
pub trait IntoValue {
    /// The value; or the literal's bits as a `ty`, if it fits.
    fn value_or_bits(self, ty: Type) -> Result<Value, Option<u128>>;
}

impl IntoValue for Value {
    #[inline]
    fn value_or_bits(self, _: Type) -> Result<Value, Option<u128>> {
        Ok(self)
    }
}

impl<L: Literal> IntoValue for L {
    #[inline]
    fn value_or_bits(self, ty: Type) -> Result<Value, Option<u128>> {
        Err(self.bits(ty))
    }
}

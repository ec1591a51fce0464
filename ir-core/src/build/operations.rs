//! The builder's pure operations: one method for each.

use core::borrow::BorrowMut;

use super::{Builder, IntoValue};
use crate::{FloatCond, IntCond, Module, NoWrap, Node, Op, Type, Typing, Value};

/// Declares methods that share a parameter list and pass it on, after their operation, to another method.
macro_rules! operations {
    ($shared:ident $params:tt: $($name:ident $op:ident,)*) => {
        $(operations!(@one $shared $name $op $params);)*
    };
    (@one $shared:ident $name:ident $op:ident ($($param:ident: $ty:ty),*)) => {
        #[doc = concat!("Adds [`Op::", stringify!($op), "`].")]
        #[track_caller]
        #[inline]
        pub fn $name(&mut self, $($param: $ty),*) -> Value {
            self.$shared(Op::$op, $($param),*)
        }
    };
}

impl<M: BorrowMut<Module>> Builder<M> {
    operations! { unary(a: Value):
        neg Neg, abs Abs, not Not, bswap Bswap, popcnt Popcnt, clz Clz, ctz Ctz, fneg FNeg, fabs FAbs,
        sqrt Sqrt, floor Floor, ceil Ceil, ftrunc FTrunc, nearest Nearest,
        low_half LowHalf, high_half HighHalf, sadd_pairs SAddPairs, uadd_pairs UAddPairs, bitmask Bitmask,
        any_true AnyTrue, all_true AllTrue, bit_reverse BitReverse, aes_substitute AesSubstitute,
        aes_unsubstitute AesUnsubstitute, aes_mix AesMix, aes_unmix AesUnmix, float_to_half FloatToHalf,
    }

    operations! { binary(a: Value, b: impl IntoValue):
        add Add, sub Sub, mul Mul, smul_high SMulHigh, umul_high UMulHigh, smin SMin, smax SMax, umin UMin,
        umax UMax, and And, or Or, xor Xor, fadd FAdd, fsub FSub, fmul FMul, fdiv FDiv, fmin FMin,
        fmax FMax, copysign Copysign, sdiv SDiv, udiv UDiv, srem SRem, urem URem, shl Shl, lshr LShr,
        ashr AShr, rotl Rotl, rotr Rotr, sadd_overflow SAddOverflow, uadd_overflow UAddOverflow,
        ssub_overflow SSubOverflow, usub_overflow USubOverflow, smul_overflow SMulOverflow,
        umul_overflow UMulOverflow,
        sadd_sat SAddSat, uadd_sat UAddSat, ssub_sat SSubSat, usub_sat USubSat, uaverage UAverage, mul_q15 MulQ15,
        snarrow SNarrow, unarrow UNarrow, dot_pairs DotPairs, sum_distances SumDistances,
        swizzle Swizzle, concat Concat,
        bit_deposit BitDeposit, bit_extract BitExtract, clmul ClMul, clmul_high ClMulHigh, crc32 Crc32, crc32c Crc32c,
        clmul_even ClMulEven, compress Compress,
    }

    operations! { ternary(a: Value, b: impl IntoValue, c: impl IntoValue):
        fma Fma, mul_add MulAdd, add_carry AddCarry, sub_borrow SubBorrow, carry_out CarryOut,
        borrow_out BorrowOut,
    }

    operations! { convert(ty: Type, a: Value):
        sext Sext, zext Zext, trunc Trunc, bitcast Bitcast, sint_to_float SIntToFloat,
        uint_to_float UIntToFloat, float_to_sint FloatToSInt, float_to_uint FloatToUInt,
        float_to_sint_sat FloatToSIntSat, float_to_uint_sat FloatToUIntSat, float_convert FloatConvert,
        half_to_float HalfToFloat,
    }

    /// Adds an operation with one operand that is not a conversion.
    #[track_caller]
    pub fn unary(&mut self, op: Op, a: Value) -> Value {
        self.convert(op, op.result_type(self.type_of(a)), a)
    }

    /// Adds an operation with one operand and a result of the type `ty`.
    #[track_caller]
    pub fn convert(&mut self, op: Op, ty: Type, a: Value) -> Value {
        self.pure(op, ty, &[a], NoWrap::empty())
    }

    /// Adds an arithmetic or bitwise operation, or an overflow check, with two operands.
    #[track_caller]
    pub fn binary(&mut self, op: Op, a: Value, b: impl IntoValue) -> Value {
        self.binary_no_wrap(op, a, b, NoWrap::empty())
    }

    /// Adds an `Add`, `Sub`, `Mul` or `Shl` that does not wrap. Other operations ignore the flags.
    #[track_caller]
    pub fn binary_no_wrap(&mut self, op: Op, a: Value, b: impl IntoValue, no_wrap: NoWrap) -> Value {
        let ty = self.type_of(a);
        let second = match op {
            Op::Crc32 | Op::Crc32c => Type::I32,
            _ if op.typing() == Typing::Shift => ty.at_most(Type::I64),
            _ => ty,
        };
        let b = self.operand(second, b);
        self.pure(op, op.result_type(ty), &[a, b], no_wrap)
    }

    /// Adds a multiply-add, or an operation with a carry.
    #[track_caller]
    pub fn ternary(&mut self, op: Op, a: Value, b: impl IntoValue, c: impl IntoValue) -> Value {
        let ty = self.type_of(a);
        let b = self.operand(ty, b);
        let c = self.operand(if op.typing() == Typing::Float { ty } else { Type::Bool }, c);
        self.pure(op, op.result_type(ty), &[a, b, c], NoWrap::empty())
    }

    /// Compares two integers to a `Bool`, or two vectors of them to a mask.
    #[track_caller]
    pub fn icmp(&mut self, cond: IntCond, a: Value, b: impl IntoValue) -> Value {
        let ty = self.type_of(a);
        let b = self.operand(ty, b);
        self.append(if ty.is_vector() { Node::mask_icmp(cond, ty, a, b) } else { Node::icmp(cond, a, b) })
    }

    /// Compares two floats to a `Bool`, or two vectors of them to a mask.
    #[track_caller]
    pub fn fcmp(&mut self, cond: FloatCond, a: Value, b: impl IntoValue) -> Value {
        let ty = self.type_of(a);
        let b = self.operand(ty, b);
        self.append(if ty.is_vector() { Node::mask_fcmp(cond, ty, a, b) } else { Node::fcmp(cond, a, b) })
    }

    /// One of two values, by a `Bool`. Both are computed.
    #[track_caller]
    pub fn select(&mut self, condition: Value, if_true: Value, if_false: impl IntoValue) -> Value {
        let ty = self.type_of(if_true);
        let if_false = self.operand(ty, if_false);
        self.append(Node::new(Op::Select, ty, &[condition, if_true, if_false]))
    }

    #[track_caller]
    fn pure(&mut self, op: Op, ty: Type, operands: &[Value], no_wrap: NoWrap) -> Value {
        if !op.is_pure() || op.arity() != Some(operands.len()) {
            return self.fail(super::Misuse::Operation(op, crate::Rule::Other("this method cannot add it")));
        }
        let node = Node::new(op, ty, operands);
        self.append(if op.has_no_wrap() { node.with_no_wrap(no_wrap) } else { node })
    }
}

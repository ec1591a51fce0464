//! `eval` against Rust's own arithmetic, and at the edges that the IR decides.

use ir_core::eval::{Outcome, Undefined, eval};
use ir_core::{NoWrap, Node, Op, Type};

fn outcome(op: Op, ty: Type, from: Type, a: u128, b: u128) -> Outcome {
    eval(&Node::new(op, ty, &[]), from, [a, b, 0])
}

/// Compares every operation on one integer type, given as its unsigned and signed Rust types.
macro_rules! agrees_with_rust {
    ($test:ident, $ty:expr, $unsigned:ty, $signed:ty) => {
        #[test]
        fn $test() {
            let edges = [0, 1, 2, 7, <$unsigned>::BITS as $unsigned, <$unsigned>::MAX / 3, <$signed>::MAX as $unsigned];
            let values: Vec<$unsigned> = edges.iter().flat_map(|&value| [value, !value]).collect();
            for (&a, &b) in values.iter().flat_map(|a| values.iter().map(move |b| (a, b))) {
                let (x, y, count) = (a as $signed, b as $signed, b as u32);
                let expected = [
                    (Op::Add, Some(a.wrapping_add(b))),
                    (Op::Sub, Some(a.wrapping_sub(b))),
                    (Op::Mul, Some(a.wrapping_mul(b))),
                    (Op::UMulHigh, Some(a.carrying_mul(b, 0).1)),
                    (Op::UDiv, a.checked_div(b)),
                    (Op::URem, a.checked_rem(b)),
                    (Op::SDiv, x.checked_div(y).map(<$signed>::cast_unsigned)),
                    (Op::SRem, x.checked_rem(y).map(<$signed>::cast_unsigned)),
                    (Op::Abs, Some(x.unsigned_abs())),
                    (Op::SMin, Some(x.min(y).cast_unsigned())),
                    (Op::Shl, Some(a.wrapping_shl(count))),
                    (Op::LShr, Some(a.wrapping_shr(count))),
                    (Op::AShr, Some(x.wrapping_shr(count).cast_unsigned())),
                    (Op::Rotl, Some(a.rotate_left(count))),
                    (Op::Rotr, Some(a.rotate_right(count))),
                    (Op::Bswap, Some(a.swap_bytes())),
                    (Op::Clz, Some(a.leading_zeros() as $unsigned)),
                    (Op::Ctz, Some(a.trailing_zeros() as $unsigned)),
                    (Op::SAddOverflow, Some(x.checked_add(y).is_none().into())),
                    (Op::SSubOverflow, Some(x.checked_sub(y).is_none().into())),
                    (Op::SMulOverflow, Some(x.checked_mul(y).is_none().into())),
                    (Op::UMulOverflow, Some(a.checked_mul(b).is_none().into())),
                ];
                for (op, expected) in expected {
                    let undefined = if b == 0 { Undefined::ZeroDivisor } else { Undefined::QuotientOverflow };
                    let expected = expected.map_or(Outcome::Undefined(undefined), |bits| Outcome::Value(bits.into()));
                    assert_eq!(outcome(op, $ty, $ty, a.into(), b.into()), expected, "{op} of {a} and {b}");
                }
            }
        }
    };
}

agrees_with_rust!(bytes, Type::I8, u8, i8);
agrees_with_rust!(words, Type::I32, u32, i32);
agrees_with_rust!(double_words, Type::I64, u64, i64);
agrees_with_rust!(quad_words, Type::I128, u128, i128);

#[test]
fn the_signed_high_product_is_that_of_the_wide_one() {
    for (a, b) in (0..=u8::MAX).flat_map(|a| (0..=u8::MAX).map(move |b| (a, b))) {
        let high = ((i16::from(a as i8) * i16::from(b as i8)) >> 8) as u8;
        assert_eq!(outcome(Op::SMulHigh, Type::I8, Type::I8, a.into(), b.into()), Outcome::Value(high.into()));
    }
}

#[test]
fn a_broken_promise_is_unspecified() {
    let add = |promise| eval(&Node::new(Op::Add, Type::I8, &[]).with_no_wrap(promise), Type::I8, [127, 1, 0]);
    assert_eq!((add(NoWrap::SIGNED), add(NoWrap::UNSIGNED)), (Outcome::Unspecified(128), Outcome::Value(128)));
}

#[test]
fn floats_at_the_edges() {
    let bits = |number: f64| u128::from(number.to_bits());
    let binary = |op, a, b| outcome(op, Type::F64, Type::F64, bits(a), bits(b));
    assert_eq!(binary(Op::FMin, 0.0, -0.0), Outcome::Value(bits(-0.0)));
    assert_eq!(binary(Op::FMax, -0.0, 0.0), Outcome::Value(bits(0.0)));
    assert_eq!(binary(Op::FMax, 1.0, f64::NAN), Outcome::Value(bits(f64::NAN)));
    assert_eq!(binary(Op::Nearest, 2.5, 0.0), Outcome::Value(bits(2.0)));

    let to_byte = |op, number| outcome(op, Type::I8, Type::F64, bits(number), 0);
    assert_eq!(to_byte(Op::FloatToSInt, -128.9), Outcome::Value(0x80));
    assert_eq!(to_byte(Op::FloatToUInt, -0.9), Outcome::Value(0));
    assert!(matches!(to_byte(Op::FloatToSInt, 128.0), Outcome::Unspecified(_)));
    assert_eq!(to_byte(Op::FloatToSIntSat, 1e9), Outcome::Value(127));
    assert_eq!(to_byte(Op::FloatToUIntSat, f64::NAN), Outcome::Value(0));

    // Just above halfway between two floats, but exactly halfway once rounded to a double.
    let rounded_once = outcome(Op::UIntToFloat, Type::F32, Type::I64, (1 << 63) + (1 << 39) + 1, 0);
    assert_eq!(rounded_once, Outcome::Value(0x5f00_0001));
}

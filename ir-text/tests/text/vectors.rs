//! Vectors in the text. The fuzz targets read back every operation that is printed.

use crate::{call, expression, parse};

#[test]
fn the_signs_of_the_types_choose_the_operation() {
    let constants = "int16x8_t k = {-32768, -1, 0, 1, 2, 3, 4, 32767}; uint16x8_t u = BITCAST(k);";
    for (statements, expected) in [
        ("int16x8_t v = ADD_SAT(k, k); int16_t r = EXTRACT_LANE(v, 7)", 0x7fff),
        ("uint16x8_t v = ADD_SAT(u, u); int16_t r = EXTRACT_LANE(v, 7)", 0xfffe),
        ("int16_t r = REDUCE_MAX(k)", 0x7fff),
        ("uint16_t r = REDUCE_MAX(u)", 0xffff),
        ("int16x8_t n = NEG(k); int16x8_t v = LT(k, n); int32_t r = BITMASK(v)", 0b10),
        ("uint16x8_t n = NEG(u); int16x8_t v = LT(u, n); int32_t r = BITMASK(v)", 0b1111_1000),
        ("float32x8_t v = INT2FP(k); float r = EXTRACT_LANE(v, 1)", (-1f32).to_bits().into()),
    ] {
        let text = expression(&[], &format!("{constants} {statements}"));
        assert_eq!(call(&parse(&text), &[]), expected, "{statements}");
    }
}

#[test]
fn mistakes_are_named() {
    for (statements, message) in [
        ("int32x4_t r = {1, 2, 3}", "expected `,`"),
        ("int32x4_t r = 1", "a vector is written"),
        ("int32x4_t v = {1, 2, 3, 4}; int32_t r = EXTRACT_LANE(v, 4)", "no such lane"),
        ("int32x4_t v = {1, 2, 3, 4}; int32x4_t r = SQRT(v)", "there is no SQRT of int32x4_t"),
        ("int32x4_t v = {1, 2, 3, 4}; int32x4_t p = NEG(v); int32x4_t r = SHUFFLE(v, v, p)", "must be a constant"),
    ] {
        let error = ir_text::parse(&expression(&[], statements)).expect_err(statements).to_string();
        assert!(error.contains(message), "{statements}: {error}");
    }
}

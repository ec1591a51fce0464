//! A statement that is copied from an earlier one of its shape means what the parser would make of it.

use std::fmt::Write;

/// Functions whose statements repeat a few shapes, with numbers of several lengths in every kind of hole.
fn functions(random: &mut fastrand::Rng) -> String {
    let mut text = String::from("/*+class(1)*/ /*+class(2)*/ /*+class(3) in(1)*/\n");
    for function in 0..4 {
        writeln!(text, "func @f{function}(uintptr_t): int32_t\n{{").unwrap();
        for constant in 1..=12 {
            writeln!(text, "\tint32_t c_{constant} = {};", random.u64(..) >> random.u32(30..64)).unwrap();
            writeln!(text, "\tint8_t c_{} = {};", 20 + constant, random.u32(..400)).unwrap();
        }
        writeln!(text, "\tuintptr_t c_40 = func @g(int32_t, int8_t, int32_t): int32_t;").unwrap();
        let first = 10usize.pow(random.u32(1..4)) - 5;
        let last = first + 24;
        writeln!(text, "\tl_1 = START(l_{});\n\tuintptr_t d_2 = PARAM(l_1, \"arg_1\", 1);", last + 1).unwrap();
        writeln!(text, "\tint32_t d_{first}, l_{first} = LOAD(l_1, d_2);").unwrap();
        for (before, n) in (first..last).zip(first + 1..) {
            let (value, constant) = (random.usize(first..n), random.u32(1..=12));
            match random.u32(..2) {
                0 => writeln!(text, "\tint32_t d_{n}, l_{n} = LOAD(l_{before}, d_2) /*+class({})*/;", random.u32(..5)),
                _ => writeln!(
                    text,
                    "\tint32_t d_{n}, l_{n} = CALL/3(l_{before}, c_40, d_{value}, c_{}, c_{constant});",
                    20 + constant
                ),
            }
            .unwrap();
        }
        writeln!(text, "\tl_{} = RETURN(l_{last}, d_{last});\n}}", last + 1).unwrap();
    }
    // A name without a number is the same in each statement of a shape.
    if random.bool() { text.replace("d_2)", "base)").replace("d_2 =", "base =") } else { text }
}

/// The module as it prints, or the line of the error.
fn outcome(text: &str) -> Result<String, usize> {
    ir_text::parse(text).map(|module| ir_text::print(&module)).map_err(|error| error.line())
}

#[test]
fn copied_and_parsed_statements_agree_whatever_byte_is_changed() {
    const REPLACEMENTS: &[u8] = b"0123456789cdl_ ";
    let mut valid = 0;
    for seed in 0..600 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut text = functions(&mut random).into_bytes();
        if seed % 4 != 0 {
            let digits = (text.len() / 4..text.len()).filter(|&at| text[at].is_ascii_digit());
            let at = random.choice(digits.collect::<Vec<_>>()).unwrap();
            text[at] = *random.choice(REPLACEMENTS).unwrap();
        }
        let text = String::from_utf8(text).unwrap();
        // No shape has a semicolon inside it.
        let parsed = outcome(&text.replace("\n\t", "\n/*;*/"));
        assert_eq!(outcome(&text), parsed, "seed {seed}");
        valid += usize::from(parsed.is_ok());
    }
    assert!((150..500).contains(&valid), "{valid} of the texts are valid");
}

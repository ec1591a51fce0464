//! What texts mean: literals, signs, quirks, the order of statements, and several files in one module.

use ir_core::{Definition, Linkage, Module};
use ir_text::ReadOptions;

use crate::{EXTENSIONS, call, expression, parse};

#[test]
fn literals() {
    let cases: [(&str, u128); 16] = [
        ("int32_t r = 010", 10),
        ("int8_t r = -1", 0xff),
        ("int32_t r = 0xffff0005", 0xffff_0005),
        ("uint16_t r = 65537", 1),
        ("bool r = 256", 1),
        ("int32_t r = '\\377'", 0xffff_ffff),
        ("char r = 'ab'", 97),
        ("char r = ''", 39),
        ("char r = '\\e'", 27),
        ("uint128_t r = 340282366920938463463374607431768211455", u128::MAX),
        ("double r = 0x3ff0000000000000", 1f64.to_bits().into()),
        ("double r = -0", (-0f64).to_bits().into()),
        ("double r = .5e+1", 5f64.to_bits().into()),
        ("double r = - inf", f64::NEG_INFINITY.to_bits().into()),
        ("float r = nan", 0x7fc0_0000),
        // Rounded through a double, this would be 1.
        ("float r = 1.00000005960464478", 0x3f80_0001),
    ];
    for (statement, bits) in cases {
        assert_eq!(call(&parse(&expression(&[], statement)), &[]), bits, "{statement}");
    }
}

#[test]
fn operations_follow_the_written_types() {
    let double = |value: f64| u128::from(value.to_bits());
    let cases: [(&[&str], &str, &[u128], u128); 20] = [
        (&["int8_t", "int8_t"], "int8_t r = DIV(a, b)", &[0xfa, 2], 0xfd),
        (&["uint8_t", "uint8_t"], "uint8_t r = DIV(a, b)", &[0xfa, 2], 0x7d),
        (&["int8_t", "int8_t"], "bool r = LT(a, b)", &[0xff, 1], 1),
        (&["uint8_t", "uint8_t"], "bool r = LT(a, b)", &[0xff, 1], 0),
        (&["int8_t", "int8_t"], "bool r = ULT(a, b)", &[0xff, 1], 0),
        (&["uint8_t", "uint8_t"], "uint8_t r = MIN(a, b)", &[0xff, 1], 1),
        (&["uint8_t", "int32_t"], "uint8_t r = SAR(a, b)", &[0x80, 9], 0xc0),
        (&["uint8_t"], "double r = INT2FP(a)", &[0xff], double(255.0)),
        (&["char"], "double r = INT2FP(a)", &[0xff], double(-1.0)),
        (&["uint8_t", "uint8_t"], "uint8_t x = ADD_OV(a, b); bool r = OVERFLOW(x)", &[100, 100], 0),
        (&["int8_t", "int8_t"], "int8_t x = ADD_OV(a, b); bool r = OVERFLOW(x)", &[100, 100], 1),
        (&["uint16_t"], "uint32_t k = 3; uint16_t r = MUL(a, k)", &[0x6000], 0x2000),
        (&["int32_t"], "bool r = NOT(a)", &[256], 0),
        (&["double"], "bool r = NOT(a)", &[double(-0.0)], 1),
        (&["double", "int32_t"], "int32_t k = 9; int32_t r = COND(a, b, k)", &[double(f64::NAN), 4], 4),
        (&["bool"], "int32_t r = SEXT(a)", &[1], 1),
        (&["int32_t"], "bool r = TRUNC(a)", &[2], 0),
        (&["bool", "bool"], "bool r = SUB(a, b)", &[1, 0], 1),
        (&["bool", "bool"], "bool r = GT(a, b)", &[1, 0], 1),
        (&["int32_t"], "int32_t int128_t = NEG(a); int32_t @null = NEG(int128_t); int32_t r = COPY(@null)", &[5], 5),
    ];
    for (types, statements, arguments, result) in cases {
        let module = parse(&expression(types, statements));
        assert_eq!(call(&module, arguments), result, "{statements}");
        assert_eq!(call(&parse(&ir_text::print(&module)), arguments), result, "{statements}, printed");
    }
}

/// Sums `100 / i` for `i` from `n` down to 0, which a test leaves out.
const SUM: [&str; 22] = [
    "int32_t n = PARAM(start, \"n\", 1)",
    "int32_t zero = 0",
    "int32_t one = 1",
    "int32_t hundred = 100",
    "enter = END(start)",
    "head = LOOP_BEGIN(enter, again)",
    "int32_t i = PHI(head, n, lower)",
    "int32_t sum = PHI(head, zero, more)",
    "int32_t quotient = DIV(hundred, i)",
    "int32_t unused = MOD(hundred, zero)",
    "int32_t more = ADD(sum, quotient)",
    "int32_t lower = SUB(i, one)",
    "test = IF(head, i)",
    "body = IF_TRUE(test)",
    "again = LOOP_END(body)",
    "done = IF_FALSE(test)",
    "int32_t total = VAR(start, \"total\")",
    "stored = VSTORE(done, total, sum)",
    "uintptr_t address = VADDR(total)",
    "int32_t result, loaded = LOAD(stored, address)",
    "NOP",
    "exit = RETURN(loaded, result)",
];

#[test]
fn the_order_of_statements_is_free() {
    let (mut statements, mut random) = (SUM, fastrand::Rng::with_seed(1));
    for _ in 0..300 {
        let text = format!("{{ start = START(exit); {}; }}", statements.join(";\n"));
        assert_eq!(call(&parse(&text), &[4]), 25 + 33 + 50 + 100, "{text}");
        random.shuffle(&mut statements);
    }
}

#[test]
fn a_signed_range_may_cross_zero() {
    let text = "{ int8_t low = -2; int8_t high = 3; int32_t yes = 1; int32_t no = 0;
        s = START(e); int8_t x = PARAM(s, \"x\", 1); w = SWITCH(s, x);
        a = CASE_RANGE(w, low, high); e = RETURN(a, yes, f); b = CASE_DEFAULT(w); f = RETURN(b, no); }";
    for module in [parse(text), parse(&ir_text::print(&parse(text)))] {
        for x in i8::MIN..=i8::MAX {
            assert_eq!(call(&module, &[(x as u8).into()]), (-2..=3).contains(&x).into(), "{x}");
        }
    }
}

#[test]
fn layout_does_not_matter() {
    let clean = ir_text::print(&parse(EXTENSIONS));
    let variants = [
        clean.replace('\n', "\r\n"),
        format!("# a comment\n{clean}").replace('\n', "\r"),
        format!("\u{feff}{clean}"),
        clean.trim_end().to_owned(),
        format!("/* naïve */ # 表\n{clean}// no newline"),
        clean.replace(", ", ",").replace(" = ", "=").replace('\t', ""),
        clean.replace(", ", " /* , */ ,\x0b\x0c").replace(" = ", "\t=\n# =\n").replace("CALL/", "CALL / "),
    ];
    for variant in variants {
        assert_eq!(ir_text::print(&parse(&variant)), clean, "{variant}");
    }
}

fn returning(head: &str, value: u32) -> String {
    format!("{head}(): int32_t {{ int32_t k = {value}; s = START(e); e = RETURN(s, k); }}\n")
}

fn forwarding(head: &str, callee: &str) -> String {
    format!(
        "{head}(): int32_t {{ f = func {callee}(): int32_t; s = START(e); int32_t r, c = CALL(s, f); e = RETURN(c, r); }}\n"
    )
}

fn link(files: [&String; 2]) -> Result<Module, ir_text::SourceError> {
    let mut module = Module::default();
    files.iter().try_for_each(|file| ir_text::read(&mut module, "file", file.as_bytes(), &ReadOptions::default()))?;
    Ok(module)
}

#[test]
fn files_link_in_any_order() {
    let cases = [
        (forwarding("func test", "f"), returning("func f", 1), 1),
        (returning("static func f", 1) + &forwarding("func test", "f"), returning("func f", 2), 1),
        (returning("weak func f", 1) + &forwarding("func test", "f"), returning("func f", 2), 2),
        (forwarding("func test", "g"), returning("static func f", 3) + &forwarding("func g", "f"), 3),
    ];
    for (first, second, result) in &cases {
        for files in [[first, second], [second, first]] {
            assert_eq!(call(&link(files).unwrap(), &[]), *result, "{files:?}");
        }
    }
    let twice = returning("func f", 1);
    assert_eq!(link([&twice, &twice]).unwrap_err().message(), "`f` is defined twice");
}

#[test]
fn only_the_first_file_keeps_its_alias_classes() {
    let file = |name| format!("/*+class(1)*/ var {name}[1];");
    assert_eq!(link([&file("a"), &file("b")]).unwrap().alias_parents().len(), 2);
}

#[test]
fn data_is_laid_out_without_padding() {
    let module = parse("static const t[16] = { char 'a', int32_t -2, bool sym(later)+3, }; var later[3] = \"a\\0b\";");
    let table = &module[module.find("t").unwrap()];
    let Definition::Data(data) = table.definition() else { panic!("{table:?}") };
    assert_eq!((table.linkage, data.size, data.align, data.is_writable), (Linkage::Local, 16, 16, false));
    assert_eq!(data.bytes, [b'a', 0xfe, 0xff, 0xff, 0xff]);
    let address = data.addresses[0];
    assert_eq!((address.offset, Some(address.target), address.addend), (5, module.find("later"), 3));
}

#[test]
fn lines_become_locations_on_request() {
    let mut module = Module::default();
    let options = ReadOptions { line_locations: true, ..ReadOptions::default() };
    ir_text::read(&mut module, "file", expression(&["int32_t"], "int32_t r = NEG(a)").as_bytes(), &options).unwrap();
    let text = ir_text::print(&module);
    assert!(text.contains("NEG(d_2) /*+loc(2)*/;") && text.contains("RETURN(l_1, d_3) /*+loc(3)*/;"), "{text}");
}

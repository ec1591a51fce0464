//! Compiles small functions, and compares capstone's reading of the bytes with the instructions that were meant.

use capstone::prelude::{BuildsCapstone, Capstone};
use ir_aarch64::{Aarch64, Features};
use ir_compile::{Compiler, Options};
use ir_core::Type::{self, *};
use ir_core::{Builder, FloatCond, IntCond, Module, Op, Ordering, RmwOp, Signature, Value};

type Function<'a> = Builder<&'a mut Module>;

/// Makes the result from the parameters.
type Build = fn(&mut Function<'_>, [Value; 3]) -> Value;

struct Bench {
    compiler: Compiler<Aarch64>,
    capstone: Capstone,
}

impl Bench {
    fn new(features: Features) -> Bench {
        let target = Aarch64::new("aarch64-unknown-linux-gnu".parse().unwrap(), features).unwrap();
        let capstone = Capstone::new().arm64().mode(capstone::arch::arm64::ArchMode::Arm).build().unwrap();
        Bench { compiler: Compiler::new(target, Options::default()), capstone }
    }

    /// The instructions of a function, which must all be valid.
    fn listing(
        &mut self,
        params: &[Type],
        result: Type,
        build: impl Fn(&mut Function<'_>, [Value; 3]) -> Value,
    ) -> Vec<String> {
        let mut module = Module::new(I64);
        let mut f = module.build("f", Signature::new(params.iter().copied(), [result]));
        let params = [0, 1, 2].map(|position| f.param(position % params.len()));
        let result = build(&mut f, params);
        f.ret(&[result]);
        f.finish().unwrap();
        let (_, artifact) = self.compiler.compile_module(&module).unwrap().remove(0);
        let insns = self.capstone.disasm_all(&artifact.bytes[..artifact.code_size as usize], 0).unwrap();
        assert_eq!(4 * insns.len(), artifact.code_size as usize, "an invalid word follows {insns}");
        insns.iter().map(|insn| format!("{} {}", insn.mnemonic().unwrap(), insn.op_str().unwrap())).collect()
    }

    /// Compares all but copies, the return and the numbers of registers, which are the allocator's choice.
    #[track_caller]
    fn expect(
        &mut self,
        params: &[Type],
        result: Type,
        expected: &str,
        build: impl Fn(&mut Function<'_>, [Value; 3]) -> Value,
    ) {
        let listing = self.listing(params, result, build);
        let anonymous =
            listing.iter().map(|insn| insn.split_inclusive([' ', '[', ',', ']', '.']).map(without_number).collect());
        let is_noise =
            |insn: &String| ["ret ", "mov x, x", "mov w, w", "fmov d, d", "fmov s, s"].contains(&insn.as_str());
        let found: Vec<String> = anonymous.filter(|insn| !is_noise(insn)).collect();
        assert_eq!(found.join("; "), expected);
    }
}

fn without_number(token: &str) -> String {
    let is_register =
        token.starts_with(['x', 'w', 'b', 's', 'd', 'q', 'v']) && token[1..].starts_with(char::is_numeric);
    token.chars().filter(|c| !(is_register && c.is_numeric())).collect()
}

fn last_number(insn: &str) -> u64 {
    let text = insn.rsplit('#').next().unwrap();
    let digits = text.trim_start_matches('-');
    let magnitude =
        digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16)).unwrap();
    if text.starts_with('-') { magnitude.wrapping_neg() } else { magnitude }
}

#[test]
fn single_operations() {
    let bench = &mut Bench::new(Features::empty());
    let integer = [
        (Op::Add, "add R, R, R"),
        (Op::Sub, "sub R, R, R"),
        (Op::Mul, "mul R, R, R"),
        (Op::SDiv, "sdiv R, R, R"),
        (Op::URem, "udiv R, R, R; msub R, R, R, R"),
        (Op::And, "and R, R, R"),
        (Op::Or, "orr R, R, R"),
        (Op::Xor, "eor R, R, R"),
        (Op::Shl, "lsl R, R, R"),
        (Op::LShr, "lsr R, R, R"),
        (Op::AShr, "asr R, R, R"),
        (Op::Rotr, "ror R, R, R"),
        (Op::Rotl, "neg w, w; ror R, R, R"),
        (Op::SMin, "cmp R, R; csel R, R, R, lt"),
        (Op::UMax, "cmp R, R; csel R, R, R, hi"),
        (Op::Neg, "neg R, R"),
        (Op::Not, "mvn R, R"),
        (Op::Abs, "cmp R, Rzr; cneg R, R, lt"),
        (Op::Bswap, "rev R, R"),
        (Op::Clz, "clz R, R"),
        (Op::Ctz, "rbit R, R; clz R, R"),
    ];
    let float = [
        (Op::FAdd, "fadd R, R, R"),
        (Op::FSub, "fsub R, R, R"),
        (Op::FMul, "fmul R, R, R"),
        (Op::FDiv, "fdiv R, R, R"),
        (Op::FMin, "fmin R, R, R"),
        (Op::FMax, "fmax R, R, R"),
        (Op::FNeg, "fneg R, R"),
        (Op::FAbs, "fabs R, R"),
        (Op::Sqrt, "fsqrt R, R"),
        (Op::Floor, "frintm R, R"),
        (Op::Ceil, "frintp R, R"),
        (Op::FTrunc, "frintz R, R"),
        (Op::Nearest, "frintn R, R"),
        (Op::Fma, "fmadd R, R, R, R"),
    ];
    for (ty, register, table) in
        [(I32, "w", &integer[..]), (I64, "x", &integer), (F32, "s", &float), (F64, "d", &float)]
    {
        for &(op, expected) in table {
            let node = |params: [Value; 3]| ir_core::Node::new(op, ty, &params[..op.arity().unwrap()]);
            bench.expect(&[ty; 3], ty, &expected.replace('R', register), |f, params| f.node(node(params)));
        }
    }
    for (op, from, to, expected) in [
        (Op::Sext, I8, I64, "sxtb x, w"),
        (Op::Sext, I32, I64, "sxtw x, w"),
        (Op::Zext, I16, I64, "uxth w, w"),
        (Op::Bswap, I16, I16, "rev16 w, w"),
        (Op::Popcnt, I64, I64, "fmov d, x; cnt v.8b, v.8b; addv b, v.8b; fmov w, s"),
        (Op::Bitcast, F64, I64, "fmov x, d"),
        (Op::Bitcast, I32, F32, "fmov s, w"),
        (Op::SIntToFloat, I32, F64, "scvtf d, w"),
        (Op::UIntToFloat, I64, F32, "ucvtf s, x"),
        (Op::FloatToSIntSat, F32, I64, "fcvtzs x, s"),
        (Op::FloatToUInt, F64, I32, "fcvtzu w, d"),
        (Op::FloatConvert, F32, F64, "fcvt d, s"),
        (Op::FloatConvert, F64, F32, "fcvt s, d"),
    ] {
        bench.expect(&[from], to, expected, |f, [a, ..]| f.convert(op, to, a));
    }
}

/// Applies builder methods from the inside out.
macro_rules! nest {
    ($f:ident, $method:ident($($argument:tt),*)) => {{
        let arguments = ($(nest!(@argument $f, $argument),)*);
        nest!(@call $f, $method, arguments, $($argument)*)
    }};
    (@argument $f:ident, {$($call:tt)*}) => { nest!($f, $($call)*) };
    (@argument $f:ident, $plain:expr) => { $plain };
    (@call $f:ident, $method:ident, $all:ident, $a:tt) => { $f.$method($all.0) };
    (@call $f:ident, $method:ident, $all:ident, $a:tt $b:tt) => { $f.$method($all.0, $all.1) };
    (@call $f:ident, $method:ident, $all:ident, $a:tt $b:tt $c:tt) => { $f.$method($all.0, $all.1, $all.2) };
}

#[test]
fn folded_operands() {
    use IntCond::*;
    let patterns: [(&str, Build); 17] = [
        ("sub x, x, #5, lsl #12", |f, [a, ..]| f.add(a, -0x5000)),
        ("add x, x, x, lsl #9", |f, [a, b, _]| nest!(f, add({ shl(a, 9) }, b))),
        ("sub x, x, w, sxtw #2", |f, [a, _, w]| nest!(f, sub(a, { shl({ sext(I64, w) }, 2) }))),
        ("madd x, x, x, x", |f, [a, b, _]| nest!(f, add({ mul(a, b) }, b))),
        ("smull x, w, w", |f, [.., w]| nest!(f, mul({ sext(I64, w) }, { sext(I64, w) }))),
        ("umulh x, x, x", |f, [a, b, _]| f.umul_high(a, b)),
        ("bic x, x, x, lsr #3", |f, [a, b, _]| nest!(f, and(a, { not({ lshr(b, 3) }) }))),
        ("ubfx x, x, #4, #7", |f, [a, ..]| nest!(f, and({ lshr(a, 4) }, 127))),
        ("sbfx x, x, #0xa, #0x2c", |f, [a, ..]| nest!(f, ashr({ shl(a, 10) }, 20))),
        ("sbfiz x, x, #6, #0x20", |f, [.., w]| nest!(f, shl({ sext(I64, w) }, 6))),
        ("ror x, x, #0x3b", |f, [a, ..]| f.rotl(a, 5)),
        ("ldr x, [x, w, sxtw #3]", |f, [a, _, w]| nest!(f, load(I64, { add(a, { shl({ sext(I64, w) }, 3) }) }, 0))),
        ("ldursh x, [x, #-6]", |f, [a, ..]| nest!(f, sext(I64, { load(I16, a, (-6)) }))),
        ("mov w, #0x9c40; ldr x, [x, x]", |f, [a, ..]| f.load(I64, a, 40_000)),
        ("ldp x, x, [x, #8]; eor x, x, x", |f, [a, ..]| nest!(f, xor({ load(I64, a, 8) }, { load(I64, a, 16) }))),
        ("cmp x, x; csinc x, x, x, lo", |f, [a, b, _]| nest!(f, select({ icmp(Ult, a, b) }, a, { add(b, 1) }))),
        ("cmp x, x; ccmp w, #7, #0, lt; cset w, eq", |f, [a, b, w]| {
            nest!(f, zext(I64, { and({ icmp(Slt, a, b) }, { icmp(Eq, w, 7) }) }))
        }),
    ];
    let bench = &mut Bench::new(Features::empty());
    patterns.into_iter().for_each(|(expected, build)| bench.expect(&[I64, I64, I32], I64, expected, build));
}

#[test]
fn conditions() {
    let bench = &mut Bench::new(Features::empty());
    for (&cond, name) in IntCond::ALL.iter().zip("eq ne lt ge le gt lo hs ls hi".split(' ')) {
        bench.expect(&[I32; 2], Bool, &format!("cmp w, w; cset w, {name}"), |f, [a, b, _]| f.icmp(cond, a, b));
    }
    for (&cond, name) in FloatCond::ALL.iter().zip("eq ne mi pl ls hi gt le ge lt vc vs".split(' ')) {
        bench.expect(&[F64; 2], Bool, &format!("fcmp d, d; cset w, {name}"), |f, [a, b, _]| f.fcmp(cond, a, b));
    }
}

#[test]
fn atomics() {
    let patterns: [(&str, &str, Build); 3] = [
        ("ldarh w, [x]", "ldarh w, [x]", |f, [address, ..]| f.atomic_load(I16, address, Ordering::Acquire)),
        ("ldxrh w, [x]; eor w, w, w; stlxrh w, w, [x]; cbnz w, #0", "ldeorlh w, w, [x]", |f, [address, value, _]| {
            f.atomic_rmw(RmwOp::Xor, address, value, Ordering::Release)
        }),
        (
            "ldaxrh w, [x]; cmp w, w, uxth; b.ne #0x14; stlxrh w, w, [x]; cbnz w, #0",
            "casalh w, w, [x]",
            |f, [address, old, new]| f.atomic_cas(address, old, new, Ordering::SeqCst),
        ),
    ];
    for (in_loop, at_once, build) in patterns {
        Bench::new(Features::empty()).expect(&[I64, I16, I16], I16, in_loop, build);
        Bench::new(Features::LSE).expect(&[I64, I16, I16], I16, at_once, build);
    }
}

#[test]
fn every_logical_immediate() {
    let bench = &mut Bench::new(Features::empty());
    for (ty, element) in [I32, I64].into_iter().flat_map(|ty| (1..=ty.bits().ilog2()).map(move |log| (ty, 1u32 << log)))
    {
        for (ones, rotation) in (1..element).flat_map(|ones| (0..element).map(move |rotation| (ones, rotation))) {
            let repeated = (0..64).filter(|bit| bit % element < ones).map(|bit| 1u64 << bit).sum::<u64>();
            let mask = repeated.rotate_left(rotation) & ty.mask() as u64;
            let listing = bench.listing(&[ty], ty, |f, [a, ..]| f.or(a, mask));
            assert!(listing[0].starts_with("orr") && last_number(&listing[0]) == mask, "{mask:#x}: {listing:?}");
        }
    }
}

#[test]
fn every_float_immediate() {
    let bench = &mut Bench::new(Features::empty());
    for (ty, sixteenths, exponent) in (0..2 * 32 * 10).map(|n| ([F32, F64][n % 2], n / 2 % 32, n as i32 / 64 - 4)) {
        let number = f64::from(16 + sixteenths as u8 % 16) / 16.0
            * 2f64.powi(exponent)
            * if sixteenths < 16 { 1.0 } else { -1.0 };
        let listing = bench.listing(&[ty], ty, |f, _| f.constant(ty, number));
        let immediate = listing[0].strip_prefix("fmov").and_then(|insn| insn.split_once('#')?.1.parse().ok());
        assert_eq!(immediate, (-3..=4).contains(&exponent).then_some(number), "{listing:?}");
    }
}

#[test]
fn constants_of_every_shape() {
    let bench = &mut Bench::new(Features::empty());
    for shape in 0..256 {
        let chunks = [0, 1, 2, 3].map(|position| [0, 0xffff, 0x1234, 0x5555][shape >> (2 * position) & 3]);
        let bits = chunks.into_iter().rev().fold(0u64, |bits, chunk| bits << 16 | chunk);
        let listing = bench.listing(&[I64], I64, |f, _| f.constant(I64, bits));
        let mut value = 0;
        for insn in &listing[..listing.len() - 1] {
            let (head, shift) = insn.split_once(", lsl").map_or((&insn[..], 0), |(head, _)| (head, last_number(insn)));
            let kept = if insn.starts_with("movk") { value & !(0xffff << shift) } else { 0 };
            value = (kept | last_number(head) << shift) & if insn.contains(" w") { u32::MAX.into() } else { u64::MAX };
        }
        assert_eq!(value, bits, "{listing:?}");
    }
}

//! Checks the lattice and the transfer functions against `eval`, on every 8-bit operand that some bounds allow.

use alloc::vec::Vec;

use ir_core::eval::{Outcome, compare_ints, eval};
use ir_core::{IntCond, NoWrap, Node, Op, Type};

use super::bounds::{Bounds, Width};
use super::transfer::{backward, forward, no_wrap};

fn width(ty: Type) -> Width {
    Width::of(ty).unwrap()
}

fn holds(bounds: Bounds, ty: Type, bits: u64) -> bool {
    bounds.contains(width(ty).exactly(bits))
}

/// Sets of bytes, each with its tightest bounds: runs, which may wrap, and those with some bits fixed.
fn samples() -> Vec<(Bounds, Vec<u64>)> {
    let runs = [(0, 255), (0, 9), (3, 124), (0, 127), (120, 20), (128, 127), (250, 11), (200, 55), (1, 254)];
    let runs = runs.map(|(first, extent)| (first..=first + extent).map(|it| it & 0xff).collect::<Vec<u64>>());
    let tags = [(1, 1), (7, 2), (0xf0, 0xa0), (0x81, 0x80), (0x3c, 0x14)];
    let tags = tags.map(|(mask, tag)| (0..256).filter(|it| it & mask == tag).collect());
    let singles = [0, 1, 2, 3, 7, 0x40, 0x7f, 0x80, 0xf0, 0xfe, 0xff].map(|it| alloc::vec![it]);
    let with_bounds =
        |set: Vec<u64>| (set.iter().map(|&it| width(Type::I8).exactly(it)).reduce(Bounds::join).unwrap(), set);
    runs.into_iter().chain(tags).chain(singles).map(with_bounds).collect()
}

fn nodes() -> Vec<Node> {
    use Op::*;
    let plain = [
        Add,
        Sub,
        Mul,
        Neg,
        Abs,
        Shl,
        LShr,
        AShr,
        UDiv,
        URem,
        SDiv,
        SRem,
        And,
        Or,
        Xor,
        Not,
        SMin,
        SMax,
        UMin,
        UMax,
        Popcnt,
        Clz,
        Ctz,
        SAddOverflow,
        SSubOverflow,
        SMulOverflow,
        UAddOverflow,
        USubOverflow,
        UMulOverflow,
    ];
    let plain = plain.map(|op| Node::new(op, op.result_type(Type::I8), &[]));
    let flagged = [Add, Sub, Mul, Shl].into_iter().flat_map(|op| {
        [NoWrap::SIGNED, NoWrap::UNSIGNED].map(|flags| Node::new(op, Type::I8, &[]).with_no_wrap(flags))
    });
    let conversions =
        [(Zext, Type::I32), (Sext, Type::I64), (Trunc, Type::Bool)].map(|(op, ty)| Node::new(op, ty, &[]));
    let comparisons = IntCond::ALL.iter().map(|&cond| Node::new(ICmp, Type::Bool, &[]).with_int_cond(cond));
    plain.into_iter().chain(flagged).chain(conversions).chain(comparisons).collect()
}

fn result(node: &Node, ty: Type, a: u64, b: u64) -> Option<u64> {
    if let Outcome::Value(bits) = eval(node, ty, [a.into(), b.into(), 0]) { Some(bits as u64) } else { None }
}

#[test]
fn results_are_within_their_bounds() {
    let (samples, byte) = (samples(), width(Type::I8));
    for node in nodes() {
        let results: Vec<_> = (0..1 << 16).map(|both| result(&node, Type::I8, both >> 8, both & 0xff)).collect();
        for ((a, xs), (b, ys)) in samples.iter().flat_map(|a| samples.iter().map(move |b| (a, b))) {
            let mut occurs = [None; 256];
            for bits in
                xs.iter().flat_map(|x| ys.iter().map(move |y| x << 8 | y)).filter_map(|both| results[both as usize])
            {
                occurs[bits as usize & 0xff] = Some(bits);
            }
            let bounds = forward(&node, width(node.ty), byte, *a, *b);
            assert!(occurs.into_iter().flatten().all(|bits| holds(bounds, node.ty, bits)), "{node:?} {a:?} {b:?}");
            if node.op.has_no_wrap() && no_wrap(node.op, byte, *a, *b).contains(node.no_wrap()) {
                assert!(
                    xs.iter().all(|x| ys.iter().all(|y| results[(x << 8 | y) as usize].is_some())),
                    "{node:?} {a:?} {b:?}"
                );
            }
        }
    }
}

#[test]
fn operands_are_within_the_bounds_that_their_results_give() {
    let (samples, byte) = (samples(), width(Type::I8));
    for node in nodes().into_iter().filter(|node| node.op != Op::ICmp && node.no_wrap().is_empty()) {
        for (c, (_, xs)) in (0..256).flat_map(|c| samples.iter().map(move |sample| (c, sample))) {
            if backward(node.op, width(node.ty), byte, width(node.ty).any(), Some(c)).is_none() {
                continue;
            }
            let results = xs.iter().map(|&x| width(node.ty).exactly(result(&node, Type::I8, x, c).unwrap()));
            let bounds =
                backward(node.op, width(node.ty), byte, results.reduce(Bounds::join).unwrap(), Some(c)).unwrap();
            assert!(xs.iter().all(|&x| holds(bounds, Type::I8, x)), "{node:?} {c} {bounds:?}");
        }
    }
}

#[test]
fn a_comparison_keeps_the_values_that_can_satisfy_it() {
    let (samples, byte) = (samples(), width(Type::I8));
    for ((a, xs), (b, ys)) in samples.iter().flat_map(|a| samples.iter().map(move |b| (a, b))) {
        for &cond in IntCond::ALL {
            let narrowed = byte.satisfying(*a, cond, *b);
            for &x in xs.iter().filter(|&&x| ys.iter().any(|&y| compare_ints(cond, Type::I8, x.into(), y.into()))) {
                assert!(narrowed.is_some_and(|bounds| holds(bounds, Type::I8, x)), "{x} {cond} {b:?}");
            }
        }
    }
}

#[test]
fn nothing_overflows_at_the_ends_of_64_bits() {
    let word = width(Type::I64);
    let ends = [0, 1, 63, 1 << 32, (1 << 63) - 1, 1 << 63, u64::MAX - 1, u64::MAX];
    let pairs = || ends.into_iter().flat_map(|x| ends.map(|y| [x, y]));
    for node in nodes().into_iter().filter(|node| !matches!(node.op, Op::Zext | Op::Sext)) {
        let node = if node.ty == Type::I8 { node.with_type(Type::I64) } else { node };
        for (xs, ys) in pairs().flat_map(|xs| pairs().map(move |ys| (xs, ys))) {
            let [a, b] = [xs, ys].map(|[x, y]| word.exactly(x).join(word.exactly(y)));
            let bounds = forward(&node, width(node.ty), word, a, b);
            let mut results = xs.into_iter().flat_map(|x| ys.map(|y| result(&node, Type::I64, x, y))).flatten();
            assert!(results.all(|bits| holds(bounds, node.ty, bits)), "{node:?} {xs:?} {ys:?}");
        }
    }
}

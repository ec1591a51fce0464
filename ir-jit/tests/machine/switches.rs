//! Switches of every shape and size, against a search of their cases.

use ir_jit::*;

use crate::support::*;

/// The lowest and highest selector of a case, and what it returns. The default returns 0.
type Cases = Vec<(u64, u64, u32)>;

fn build(ty: Type, cases: &Cases, is_exhaustive: bool) -> Function {
    let mut f = Builder::new("switch", Signature::of::<extern "C" fn(u64) -> u32>());
    let blocks: Vec<_> = (0..=cases.iter().map(|case| case.2).max().unwrap()).map(|_| f.block()).collect();
    let arm = |&(low, high, result): &(u64, u64, u32)| {
        let probability = if low % 11 == 0 { Probability::LIKELY } else { Probability::UNKNOWN };
        SwitchArm { low, high, target: blocks[result as usize], probability }
    };
    let selector = if ty == Type::I64 { f.param(0) } else { f.trunc(ty, f.param(0)) };
    f.switch_ranges(selector, cases.iter().map(arm).collect(), blocks[0]);
    for (result, &block) in blocks.iter().enumerate() {
        f.switch_to(block);
        if result == 0 && is_exhaustive {
            f.unreachable();
        } else {
            let result = f.constant_bits(Type::I32, result as u128);
            let result = f.opaque(result);
            f.ret(&[result]);
        }
    }
    f.finish().unwrap()
}

fn check(jits: &[(String, Jit)], ty: Type, cases: &Cases, is_exhaustive: bool) {
    let (function, mask) = (build(ty, cases, is_exhaustive), ty.mask() as u64);
    let edges =
        cases.iter().flat_map(|&(low, high, _)| [low.wrapping_sub(1), low, high, high.wrapping_add(1), low ^ 1 << 32]);
    let selectors: Vec<u64> = edges.chain([0, 1, mask]).map(|selector| selector & mask).collect();
    for (name, jit) in jits {
        let switch = jit.compile(function.clone()).unwrap().typed::<extern "C" fn(u64) -> u32>().unwrap();
        for &selector in &selectors {
            let case = cases.get(cases.partition_point(|case| case.1 < selector)).filter(|case| case.0 <= selector);
            if case.is_some() || !is_exhaustive {
                let found = unsafe { switch.call(selector | (0x5a5a_a5a5_c3c3_3c00 & !mask)) };
                assert_eq!(found, case.map_or(0, |case| case.2), "{name}: {ty} {selector:#x} in {cases:x?}");
            }
        }
    }
}

#[test]
fn ranges_masks_and_tables_in_any_mix() {
    let (jits, mut random) = (jits(), Random(2));
    for round in 0..1200 {
        let ty = INTEGERS[round % 4];
        let (mask, targets) = (ty.mask() as u64, 1 + random.below([3, 20][round / 4 % 2]));
        let starts = [0, random.below(6), (mask >> 1) - 20, mask - 60, random.bits() & mask];
        let (mut next, mut cases) = (Some(starts[random.below(5) as usize]), Cases::new());
        for _ in 0..=random.below(40) {
            let Some(low) = next.filter(|&low| low <= mask) else { break };
            let high = low.saturating_add([0, 0, 0, 1, random.below(50)][random.below(5) as usize]).min(mask);
            cases.push((low, high, 1 + random.below(targets) as u32));
            let gap =
                if random.below(8) == 0 { (random.bits() & mask) >> (1 + random.below(30)) } else { random.below(4) };
            next = high.checked_add(1 + gap);
        }
        check(&jits, ty, &cases, round % 5 == 0);
    }
}

#[test]
fn a_hundred_thousand_sparse_cases() {
    let cases = (0..100_000).map(|number| (number * 1000, number * 1000, 1 + number as u32 % 500)).collect();
    check(&jits()[..2], Type::I32, &cases, false);
}

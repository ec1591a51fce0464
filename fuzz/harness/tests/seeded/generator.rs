//! The generator keeps its promises. If it did not, the differential checks would pass without looking.

use std::collections::HashSet;

use ir_compile::{Compiler, Observer, Pass, Stage};
use ir_core::{Op, Type};
use ir_fuzz::check::{Outcome, Stop};
use ir_fuzz::{Setup, generate, seed};
use ir_jit::Jit;

#[test]
fn every_operation_and_type_is_generated() {
    let mut ops: HashSet<Op> = Op::ALL.iter().copied().filter(|op| op.is_internal()).collect();
    // It needs a pinned register, so the embedding target makes it.
    ops.insert(Op::Bind);
    let mut types = HashSet::new();
    for seed in 0..1000 {
        for (_, body) in generate::program(&seed::input(seed)).functions() {
            ops.extend(body.nodes().iter().map(|node| node.op));
            types.extend(body.nodes().iter().map(|node| node.ty));
        }
    }
    assert_eq!(Op::ALL.iter().filter(|op| !ops.contains(op)).collect::<Vec<_>>(), [] as [&Op; 0]);
    assert_eq!(types, Type::ALL.iter().copied().collect());
}

#[test]
fn every_program_has_one_outcome() {
    // A fuzzer's input is far from random: it is short, or repeats itself.
    let repetitive = (0..=255).flat_map(|byte| [vec![byte; 700], [byte, 255, 1].repeat(200)]);
    for bytes in seed::first(1000).map(seed::input).chain(repetitive).chain([Vec::new()]) {
        if let Err(reason) = Outcome::expected(&generate::program(&bytes)) {
            panic!("{reason}, from {bytes:02x?}");
        }
    }
}

#[test]
fn checks_fail_often_and_hold_more_often() {
    let outcomes = (0..800).map(|seed| generate::program(&seed::input(seed))).filter_map(|module| {
        module.find(generate::ON_FAULT)?;
        Outcome::expected(&module).ok()
    });
    let (exited, others): (Vec<_>, Vec<_>) = outcomes.partition(|outcome| matches!(outcome.stop, Some(Stop::Exit(..))));
    assert!(exited.len() >= 10 && others.len() > exited.len(), "{} exits, {} others", exited.len(), others.len());
}

/// The nodes that the baseline tier has been given, and those of them that it has compiled.
#[derive(Default)]
struct Share {
    tried: usize,
    compiled: usize,
}

impl Observer for Share {
    fn after(&mut self, pass: Pass, stage: &Stage<'_>) {
        let nodes = if pass == Pass::Baseline { stage.body.nodes().len() } else { 0 };
        self.tried += nodes;
        self.compiled += stage.artifact.map_or(0, |_| nodes);
    }
}

#[test]
#[cfg_attr(target_pointer_width = "32", ignore = "32-bit x86 has no baseline tier")]
fn the_baseline_tier_and_the_pipeline_both_get_a_large_share_at_o0() {
    let (jit, mut share) = (Jit::new().unwrap(), Share::default());
    for seed in 0..2000 {
        let mut compiler = Compiler::new(jit.target().clone(), Setup(seed).for_baseline().options());
        compiler.compile_module_observed(&generate::program(&seed::input(seed)), &mut share).unwrap();
    }
    let percent = 100 * share.compiled / share.tried;
    assert!((25..=75).contains(&percent), "the baseline tier compiles {percent}% of the nodes");
}

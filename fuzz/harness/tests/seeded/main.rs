//! The fuzz targets on fixed seeds. `IR_FUZZ_SEEDS` multiplies their number, and may be a fraction.
//!
//! Wrong code can crash this process. `ir-fuzz hunt TARGET` tries the same seeds, each in a process of its own.

mod generator;
mod programs;
mod reducer;

use ir_fuzz::check::folds;
use ir_fuzz::{Target, seed};

macro_rules! targets {
    ($($name:ident $target:ident $count:literal,)*) => {$(
        #[test]
        fn $name() {
            for seed in seed::first($count) {
                Target::$target.check(&Target::$target.seeded_input(seed)).unwrap_or_else(|report| panic!("seed {seed}:\n{report}"));
            }
        }
    )*};
}

targets! {
    execution Execution 3000,
    kernels Kernels 1000,
    allocators Allocators 500,
    embedding Embedding 300,
    passes Passes 800,
    ssa_round_trip SsaRoundTrip 300,
    round_trip RoundTrip 400,
    llvm_round_trip LlvmRoundTrip 400,
    encoder Encoder 400,
    moves Moves 20_000,
    ssa_reader SsaReader 2000,
    ir_reader IrReader 3000,
    llvm_reader LlvmReader 3000,
}

#[test]
fn fold_rules_hold_for_all_8_bit_operands() {
    let tally = folds::check(false).unwrap_or_else(|failure| panic!("{failure}"));
    assert!(tally.evaluated > 10_000, "the rules were not found: {tally:?}");
}

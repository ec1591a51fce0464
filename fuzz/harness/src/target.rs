//! The fuzz targets.

use ir_core::Module;
use ir_text::ssa;

use crate::check::{self, Verdict};
use crate::{Setup, embedding, generate, seed};

/// Something that is checked on any bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Target {
    /// The interpreter against machine code, at any level and with any CPU features
    Execution,
    /// The same for loops over arrays, at the levels that vectorize
    Kernels,
    /// Each allocator against the interpreter and under the checker, with all registers and with a few
    Allocators,
    /// Guards, entry points, pinned and guest registers, stack maps, frames and conventions against a model
    Embedding,
    /// Each function before and after each pass, in the interpreter
    Passes,
    /// A program against what is read back from its `.ssa` text
    SsaRoundTrip,
    /// The same through `.ir` text
    RoundTrip,
    /// The same through LLVM's text
    LlvmRoundTrip,
    /// Machine code against capstone
    Encoder,
    /// Parallel moves against a model
    Moves,
    /// The `.ssa` reader on any bytes
    SsaReader,
    /// The `.ir` reader on any bytes
    IrReader,
    /// The `.ll` reader on any bytes
    LlvmReader,
}

/// A program, and how to compile it.
pub struct Case {
    /// The program.
    pub module: Module,
    /// How to compile it.
    pub setup: Setup,
}

impl Case {
    /// The case that any bytes stand for.
    pub fn new(bytes: &[u8]) -> Case {
        let (setup, rest) = Setup::take(bytes);
        Case { module: generate::program(rest), setup }
    }

    /// As [`new`](Self::new), with a [program that does not trap](generate::program_without_traps).
    pub fn without_traps(bytes: &[u8]) -> Case {
        let (setup, rest) = Setup::take(bytes);
        Case { module: generate::program_without_traps(rest), setup }
    }

    /// The program as `.ssa` text, below a comment that says what went wrong and how to see it again.
    pub fn report(&self, target: Target, failure: &str) -> String {
        let (name, setup) = (target.name(), self.setup);
        let header = format!("{failure}\n{setup}\nir-fuzz check {name} --setup {} FILE", setup.0);
        header.lines().map(|line| format!("// {line}\n")).chain([ssa::print(&self.module)]).collect()
    }
}

impl Target {
    /// Its name on command lines.
    pub fn name(self) -> String {
        clap::ValueEnum::to_possible_value(&self).expect("no target is hidden").get_name().to_owned()
    }

    /// The check that it makes, if its bytes stand for a [`Case`].
    pub fn program_check(self) -> Option<fn(&Module, Setup) -> Verdict> {
        Some(match self {
            Target::Execution | Target::Kernels => check::execution,
            Target::Allocators => check::allocators,
            Target::Passes => check::passes,
            Target::SsaRoundTrip => check::ssa_round_trip,
            Target::RoundTrip => check::round_trip,
            Target::LlvmRoundTrip => check::llvm_round_trip,
            Target::Encoder => check::encoder,
            Target::Embedding | Target::Moves | Target::SsaReader | Target::IrReader | Target::LlvmReader => {
                return None;
            }
        })
    }

    /// The case that bytes stand for, if it has a [`program_check`](Self::program_check).
    pub fn case(self, bytes: &[u8]) -> Case {
        if self == Target::Kernels {
            let (setup, rest) = Setup::take(bytes);
            Case { module: generate::kernels(rest), setup: setup.optimizing() }
        } else {
            Case::new(bytes)
        }
    }

    /// The input that a seed stands for.
    pub fn seeded_input(self, seed: u64) -> Vec<u8> {
        match self {
            Target::SsaReader if seed.is_multiple_of(2) => {
                seed::mutated(seed, include_str!("../../../ir-text/tests/ssa/version_1.ssa"))
            }
            Target::SsaReader => seed::mutated(seed, &ssa::print(&generate::program(&seed::bytes(seed, 250)))),
            Target::IrReader => {
                seed::mutated(seed, &ir_text::print(&generate::program_without_traps(&seed::bytes(seed, 250))))
            }
            Target::LlvmReader => seed::mutated(seed, include_str!("../samples/sample.ll")),
            _ => seed::input(seed),
        }
    }

    /// Checks one input. A failure comes with the program's text.
    pub fn check(self, bytes: &[u8]) -> Verdict {
        let Some(check) = self.program_check() else {
            return match self {
                Target::Embedding => embedding::check(bytes),
                Target::SsaReader => check::ssa_reader(bytes),
                Target::IrReader => check::ir_reader(bytes),
                Target::LlvmReader => check::llvm_reader(bytes),
                _ => check::moves(bytes),
            };
        };
        let case = self.case(bytes);
        let verdict = std::panic::catch_unwind(|| check(&case.module, case.setup));
        verdict.unwrap_or_else(|_| Err("a panic".into())).map_err(|failure| case.report(self, &failure))
    }

    /// Checks one input, and panics on a failure.
    pub fn fuzz(self, bytes: &[u8]) {
        if let Err(report) = self.check(bytes) {
            panic!("\n{report}");
        }
    }
}

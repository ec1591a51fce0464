//! The benchmark. `docs/performance.md` has its method and its latest tables.

mod allocators;
mod baseline;
mod beside_clang;
mod compile_time;
#[cfg(feature = "cranelift")]
mod cranelift;
mod measure;
mod modules;
mod passes;
mod phases;
mod run_time;
mod scaling;
mod setup;
mod shapes;
mod speculation;
mod table;
mod vectors;
mod wasm;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::{Parser, Subcommand, ValueEnum};
use ir_compile::Level;
use ir_corpus::{Corpus, Program, Set};

use crate::run_time::Contestant;
use crate::setup::{Setup, Subject};
use crate::shapes::{SHAPES, Shape};

/// Measures ir beside its peers, and prints Markdown tables. IR_PEER names the binary of dstogov/ir, and WASMTIME the
/// folder of wasmtime's wheel.
#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true)]
struct Arguments {
    /// What to measure [default: everything]
    parts: Vec<Part>,
    /// Only these programs and kernels
    #[arg(long, value_delimiter = ',')]
    only: Vec<String>,
    /// Takes the check set, on which nothing is tuned, in place of the tuning set
    #[arg(long)]
    check_set: bool,
    /// The processors that every compiler writes code for, when the programs are run
    #[arg(long, value_delimiter = ',', default_value = "x86-64,x86-64-v3")]
    march: Vec<String>,
    /// The ways to run them, beside gcc -O2
    #[arg(long, value_delimiter = ',', default_value = "o0,o1,o2,o3,clang")]
    run_with: Vec<Contestant>,
    /// How often to repeat a long measurement. Short ones are repeated more often
    #[arg(long, default_value = "4")]
    rounds: std::num::NonZero<usize>,
    /// How much of each workload to do
    #[arg(long, default_value_t = 100)]
    percent: u32,
    /// Divides the sizes of the shapes
    #[arg(long, default_value = "1")]
    shrink: std::num::NonZero<usize>,
    /// The levels at which to compile the shapes
    #[arg(long, value_delimiter = ',', default_value = "0,2,3", value_parser = level)]
    levels: Vec<Level>,
    /// Makes the instruction counts the new baseline
    #[arg(long)]
    record: bool,
    /// The `ir` binary [default: a fresh release build]
    #[arg(long)]
    ir: Option<PathBuf>,
    /// Keeps the programs' `.ir` files in this folder
    #[arg(long)]
    keep: Option<PathBuf>,
    #[command(subcommand)]
    task: Option<Task>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// The corpus as WebAssembly, beside wasmtime and V8
    Wasm,
    /// Compile time and code size beside the reference's
    Compile,
    /// The baseline tier beside the pipeline at -O0
    Baseline,
    /// Compile time at -O3 beside clang's at -O2
    Clang,
    /// Compile time by phase
    Phases,
    /// What each pass costs and gains
    Passes,
    /// The speed of the code beside gcc's
    Run,
    /// Vector kernels from the builder beside C intrinsics
    Vectors,
    /// The speed of the code from clang -O2's output beside clang's own
    Vectorized,
    /// The speed of guarded code beside unchecked code, and beside clang's
    Speculation,
    /// The register allocators side by side
    Allocators,
    /// Compile time and code speed beside Cranelift's
    #[cfg(feature = "cranelift")]
    Cranelift,
    /// From the builder to a callable pointer, beside cranelift-jit
    #[cfg(feature = "cranelift")]
    Latency,
    /// The compile time of guarded code beside Cranelift's
    #[cfg(feature = "cranelift")]
    SpeculationCompile,
    /// One thread and two
    Threads,
    /// Compiling SQLite's functions at their first call
    Lazy,
    /// Loading saved code beside compiling it
    Cache,
    /// Instructions for each node, by phase, beside the baseline (needs valgrind)
    Instructions,
    /// Growth with the size of one function (needs valgrind)
    Scaling,
}

#[derive(Subcommand)]
enum Task {
    /// Prints one of the huge functions as `.ir` text
    Shape {
        #[arg(value_parser = shape)]
        shape: &'static Shape,
        size: usize,
    },
    #[command(hide = true)]
    CountedPasses {
        #[arg(value_parser = level)]
        level: Level,
        file: PathBuf,
    },
    #[command(hide = true)]
    CountedShape {
        #[arg(value_parser = level)]
        level: Level,
        #[arg(value_parser = shape)]
        shape: &'static Shape,
        size: usize,
    },
}

fn level(digit: &str) -> Result<Level> {
    Level::ALL.get(digit.parse::<usize>()?).copied().context("the levels are 0 to 3")
}

fn shape(name: &str) -> Result<&'static Shape> {
    let names = || SHAPES.iter().map(|shape| shape.name).collect::<Vec<_>>().join(", ");
    SHAPES.iter().find(|shape| shape.name == name).with_context(|| format!("the shapes are {}", names()))
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    match arguments.task {
        Some(Task::Shape { shape, size }) => print!("{}", ir_text::print(&shape.build(size).module)),
        Some(Task::CountedPasses { level, file }) => phases::run_counted(level, &file)?,
        Some(Task::CountedShape { level, shape, size }) => scaling::run_counted(level, shape, size)?,
        None => report(&arguments)?,
    }
    Ok(())
}

fn report(arguments: &Arguments) -> Result<()> {
    let programs = chosen_programs(&arguments.only, if arguments.check_set { Set::Check } else { Set::Tuning })?;
    let (scratch, rounds) = (tempfile::tempdir()?, arguments.rounds.get());
    // It takes minutes, and some parts do without.
    let prepared = OnceCell::new();
    let setup = || match prepared.get() {
        Some(setup) => Ok(setup),
        None => prepare(arguments, &programs, arguments.keep.as_deref().unwrap_or(scratch.path()))
            .map(|setup| prepared.get_or_init(|| setup)),
    };
    for part in if arguments.parts.is_empty() { Part::value_variants() } else { &arguments.parts } {
        match part {
            Part::Wasm => wasm::report(&programs, rounds, arguments.percent),
            Part::Compile => compile_time::report(setup()?),
            Part::Baseline => baseline::report(setup()?),
            Part::Clang => beside_clang::report(setup()?),
            Part::Phases => phases::report_times(setup()?),
            Part::Passes => passes::report(setup()?),
            Part::Run => {
                arguments.march.iter().try_for_each(|march| run_time::report(setup()?, &arguments.run_with, march))
            }
            Part::Vectors => vectors::report_kernels(),
            Part::Vectorized => vectors::report_corpus(setup()?),
            Part::Speculation => speculation::report(rounds),
            Part::Allocators => allocators::report(setup()?),
            #[cfg(feature = "cranelift")]
            Part::Cranelift => cranelift::corpus::report(setup()?),
            #[cfg(feature = "cranelift")]
            Part::Latency => cranelift::latency::report(setup()?),
            #[cfg(feature = "cranelift")]
            Part::SpeculationCompile => cranelift::speculation::report(rounds),
            Part::Threads => modules::report_threads(setup()?),
            Part::Cache => modules::report_cache(setup()?),
            Part::Lazy => modules::report_lazy(setup()?),
            Part::Instructions => phases::report_instructions(setup()?, arguments.record),
            Part::Scaling => scaling::report(&arguments.levels, arguments.shrink.get()),
        }?;
    }
    Ok(())
}

fn chosen_programs(only: &[String], set: Set) -> Result<Vec<&'static Program>> {
    for name in only {
        ensure!(Program::all().any(|program| program.name == name), "there is no program named {name}");
    }
    Ok(Program::all()
        .filter(|program| only.is_empty() && program.set == set || only.iter().any(|name| name == program.name))
        .collect())
}

fn prepare(arguments: &Arguments, programs: &[&'static Program], folder: &Path) -> Result<Setup> {
    std::fs::create_dir_all(folder)?;
    let corpus = Corpus::default();
    let subjects = programs.iter().map(|program| Subject::new(&corpus, program, arguments.percent, folder));
    let subjects = subjects.collect::<Result<_>>()?;
    let ir = arguments.ir.clone().map_or_else(build_ir, Ok)?;
    Ok(Setup {
        ir,
        peer: std::env::var_os("IR_PEER").map(PathBuf::from),
        rounds: arguments.rounds.get(),
        corpus,
        subjects,
    })
}

/// Builds the command-line tool into this program's own target folder.
fn build_ir() -> Result<PathBuf> {
    let this = std::env::current_exe()?;
    let target_folder = this.ancestors().nth(2).context("the benchmark is not in a target folder")?;
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--release", "--package", "ir-cli", "--target-dir"]).arg(target_folder);
    ensure!(cargo.current_dir(env!("CARGO_MANIFEST_DIR")).status()?.success(), "cannot build ir");
    Ok(target_folder.join("release/ir"))
}

//! Runs the fuzz targets on seeded input, which needs no instrumented build, and shrinks what they find.

mod isolate;

use std::collections::HashSet;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;
use ir_fuzz::check::folds;
use ir_fuzz::{Case, Setup, Target, growth, seed};
use ir_text::ssa;

use isolate::isolated;

/// Runs the fuzz targets of the ir JIT back end on seeded input
#[derive(Parser)]
enum Command {
    /// Tries one seed after another, and saves a shrunk program for each kind of failure
    Hunt {
        target: Target,
        /// The first seed
        #[arg(long, default_value_t = 0)]
        from: u64,
        /// How long to go on
        #[arg(long, default_value_t = 60)]
        seconds: u64,
        /// Stop after this many failures have been saved
        #[arg(long, default_value_t = 5)]
        findings: usize,
        /// Where to save them
        #[arg(long, default_value = "target/findings")]
        into: PathBuf,
    },
    /// Checks a `.ssa` or `.ir` program, and exits with 1 if it fails
    Check {
        target: Target,
        file: PathBuf,
        /// The number that a report gives. 0 to 3 are the plain levels
        #[arg(long, default_value_t = 2)]
        setup: u64,
    },
    /// Checks and shrinks an input that libFuzzer has saved
    Shrink { target: Target, file: PathBuf },
    /// Writes the inputs of the first seeds, as a start for libFuzzer
    Corpus { target: Target, folder: PathBuf },
    /// Repeats generated fragments n and 10n times, and reports work that grows faster. Needs valgrind
    Growth {
        /// The first seed
        #[arg(long, default_value_t = 0)]
        from: u64,
        /// How many seeds to try
        #[arg(long, default_value_t = 100)]
        count: u64,
        /// The smaller number of copies
        #[arg(long, default_value_t = 100)]
        copies: usize,
        /// Only do the work, as for a profiler
        #[arg(long)]
        uncounted: bool,
    },
    /// Prints the program of a seed
    Show { seed: u64 },
    /// Checks each fold rule with every 8-bit constant, as well as every 8-bit operand
    Folds,
}

fn main() -> ExitCode {
    run(Command::parse()).map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(command: Command) -> Result<(), Box<dyn Error>> {
    let read = |file: &Path| std::fs::read(file).map_err(|error| format!("{}: {error}", file.display()));
    match command {
        Command::Hunt { target, from, seconds, findings, into } => {
            hunt(target, from, Duration::from_secs(seconds), findings, &into)?;
        }
        Command::Check { target, file, setup } => {
            let check = target.program_check().ok_or("this target takes no program")?;
            let text = String::from_utf8(read(&file)?)?;
            let parse = if ssa::is_ssa(text.as_bytes()) { ssa::parse } else { ir_text::parse };
            check(&parse(&text)?, Setup(setup))?;
        }
        Command::Shrink { target, file } => {
            let bytes = read(&file)?;
            let failure = attempt(target, &bytes).err().ok_or("the input does not fail")?;
            print!("{}", shrink(target, &bytes, failure));
        }
        Command::Corpus { target, folder } => {
            std::fs::create_dir_all(&folder)?;
            (0..200)
                .try_for_each(|seed| std::fs::write(folder.join(format!("seed-{seed}")), target.seeded_input(seed)))?;
        }
        Command::Show { seed } => print!("{}", ssa::print(&Case::new(&seed::input(seed)).module)),
        Command::Growth { from, count, copies, uncounted: true } => growth::work(from..from + count, copies)?,
        Command::Growth { from, count, copies, uncounted: false } => {
            let arguments = format!("growth --uncounted --from={from} --count={count} --copies={copies}");
            let findings = growth::check(from..from + count, &arguments.split(' ').collect::<Vec<_>>())?;
            findings.iter().for_each(|finding| println!("{finding}"));
            if !findings.is_empty() {
                return Err(format!("growth: {} findings in {count} fragments", findings.len()).into());
            }
        }
        Command::Folds => println!("{:?}", folds::check(true)?),
    }
    Ok(())
}

fn hunt(target: Target, from: u64, time: Duration, most: usize, into: &Path) -> Result<(), Box<dyn Error>> {
    let (start, mut kinds) = (Instant::now(), HashSet::new());
    let (mut runs, mut failures) = (0, 0);
    while start.elapsed() < time && kinds.len() < most {
        let seed = from.wrapping_add(runs);
        let bytes = target.seeded_input(seed);
        runs += 1;
        let Err(failure) = attempt(target, &bytes) else { continue };
        failures += 1;
        if kinds.insert(kind(&failure)) {
            let path = into.join(format!("{}-{seed}.ssa", target.name()));
            println!(
                "{} after {:.1?}: {}",
                path.display(),
                start.elapsed(),
                failure.lines().next().unwrap_or_default()
            );
            std::fs::create_dir_all(into)?;
            std::fs::write(path, shrink(target, &bytes, failure))?;
        }
    }
    let summary =
        format!("{}: {failures} failures in {runs} runs from seed {from}, {:.0?}", target.name(), start.elapsed());
    if failures > 0 {
        return Err(summary.into());
    }
    println!("{summary}");
    Ok(())
}

fn attempt(target: Target, bytes: &[u8]) -> Result<(), String> {
    isolated(target, || match target.program_check() {
        Some(check) => {
            let case = target.case(bytes);
            check(&case.module, case.setup)
        }
        None => target.check(bytes),
    })
}

/// What stays the same about a failure as its program shrinks.
fn kind(failure: &str) -> String {
    failure.lines().next().unwrap_or_default().replace(|c: char| c.is_ascii_digit(), "")
}

/// The report of a failure, on the smallest program and the plainest setup that show it.
fn shrink(target: Target, bytes: &[u8], mut failure: String) -> String {
    let Some(check) = target.program_check() else { return format!("{failure}\n\n{}", String::from_utf8_lossy(bytes)) };
    let (Case { module, mut setup }, wanted) = (target.case(bytes), kind(&failure));
    let mut still_fails = |module: &_, setup| match isolated(target, || check(module, setup)) {
        Err(found) if kind(&found) == wanted => {
            failure = found;
            true
        }
        _ => false,
    };
    let plainer = [0, 1, 2, 3].map(Setup);
    setup = plainer.into_iter().find(|&plain| still_fails(&module, plain)).unwrap_or(setup);
    let module = ir_reduce::reduce(module, |module| still_fails(module, setup));
    Case { module, setup }.report(target, &failure)
}

//! Compile time and code size beside the reference's, from the command line and on the same `.ir` file.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::measure::{interleaved, run};
use crate::setup::{Setup, Subject};
use crate::table::{Table, geometric_mean, milliseconds, ratio};

const READING: &[&str] = &["-O0", "-fsyntax-only"];
const LEVELS: [&str; 2] = ["-O2", "-O0"];

/// What one compiler takes for one program.
struct Cost {
    reading: f64,
    /// The whole command, at each of `LEVELS`.
    whole: [f64; 2],
    code_size: [u64; 2],
}

pub fn report(setup: &Setup) -> Result<()> {
    let programs: Vec<&Subject> = setup.programs().collect();
    let costs = programs.iter().map(|program| measure(setup, program)).collect::<Result<Vec<_>>>()?;

    for (level, name) in LEVELS.iter().enumerate() {
        let mut table = Table::new(
            &format!("Compile time at {name}, in ms of user CPU time"),
            [
                "Program",
                "Nodes",
                "Whole",
                "Reference",
                "Speed-up",
                "Less reading",
                "Reference",
                "Speed-up",
                "Code bytes",
                "Reference",
            ],
        );
        let whole = |cost: &Cost| cost.whole[level];
        let less_reading = |cost: &Cost| cost.whole[level] - cost.reading;
        for (program, costs) in programs.iter().zip(&costs) {
            let sizes = costs.iter().map(|cost| cost.code_size[level].to_string());
            let row = [program.name().into(), program.nodes.to_string()].into_iter();
            table.row(row.chain(comparison(costs, whole)).chain(comparison(costs, less_reading)).chain(sizes));
        }
        table.row(["Geometric mean", "", "", "", &mean(&costs, whole), "", "", &mean(&costs, less_reading)]);
        table.print();
    }

    let mut table =
        Table::new("Reading and verifying, in ms of user CPU time", ["Program", "Ours", "Reference", "Speed-up"]);
    for (program, costs) in programs.iter().zip(&costs) {
        table.row([program.name().into()].into_iter().chain(comparison(costs, |cost| cost.reading)));
    }
    table.row(["Geometric mean", "", "", &mean(&costs, |cost| cost.reading)]);
    table.print();
    Ok(())
}

/// Our cost, and then the reference's if there is one.
fn measure(setup: &Setup, program: &Subject) -> Result<Vec<Cost>> {
    let compilers: Vec<&Path> = [setup.ir.as_path()].into_iter().chain(setup.peer.as_deref()).collect();
    let invoke = |compiler: &Path, flags: &[&str]| run(Command::new(compiler).arg(&program.ir_file).args(flags));
    let compiling = LEVELS.map(|level| [level, "-fno-inline", "--dump-size"]);
    let commands = [READING, &compiling[0], &compiling[1]];

    let time = |index: usize| Ok(invoke(compilers[index / commands.len()], commands[index % commands.len()])?.1);
    let times = interleaved(10 * setup.rounds, compilers.len() * commands.len(), time)?;
    let cost = |(&compiler, times): (&&Path, &[f64])| {
        let size = |level: usize| -> Result<u64> {
            let (output, _) = invoke(compiler, &compiling[level])?;
            let text = String::from_utf8([output.stdout, output.stderr].concat())?;
            Ok(text
                .lines()
                .rev()
                .find_map(|line| line.strip_prefix("code size = "))
                .context("no code size")?
                .parse()?)
        };
        Ok(Cost { reading: times[0], whole: [times[1], times[2]], code_size: [size(0)?, size(1)?] })
    };
    compilers.iter().zip(times.chunks(commands.len())).map(cost).collect()
}

fn speed_up(costs: &[Cost], time: impl Fn(&Cost) -> f64) -> Option<f64> {
    Some(time(costs.get(1)?) / time(&costs[0]))
}

fn comparison(costs: &[Cost], time: impl Fn(&Cost) -> f64) -> [String; 3] {
    [milliseconds(time(&costs[0])), milliseconds(costs.get(1).map(&time)), ratio(speed_up(costs, &time))]
}

fn mean(costs: &[Vec<Cost>], time: impl Fn(&Cost) -> f64) -> String {
    ratio(geometric_mean(costs.iter().filter_map(|costs| speed_up(costs, &time))))
}

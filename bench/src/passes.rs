//! What each pass of -O2 costs in compile time and gains in run time, over the corpus.

use anyhow::Result;
use ir_compile::{Artifacts, Compiler, Level, Options, Passes};
use ir_core::Module;
use ir_corpus::Group;

use crate::measure::{interleaved, thread_time};
use crate::setup::{Setup, Subject, host_target};
use crate::table::{Table, geometric_mean};

/// A compile is short, so it is repeated this many times as often as a run.
const COMPILES_FOR_A_RUN: usize = 3;

pub(crate) fn report(setup: &Setup) -> Result<()> {
    let headings = ["Pass", "Compile time, %", "Changes", "Programs, %", "Kernels, %", "Most, %", "In"];
    let mut table =
        Table::new("What each pass adds to compile time, and how much longer the code runs without it", headings);
    let modules: Vec<Module> = setup.subjects.iter().map(Subject::import).collect::<Result<_>>()?;
    let percent = |ratio: Option<f64>| ratio.map_or_else(String::new, |ratio| format!("{:.1}", 100.0 * (ratio - 1.0)));
    for name in (Passes::for_level(2) - Passes::for_level(0)).names() {
        let (mut costs, mut gains) = (Vec::new(), Vec::new());
        for (subject, module) in setup.subjects.iter().zip(&modules) {
            let mut compilers = [Passes::empty(), Passes::named(name).expect("it has the name")]
                .map(|disabled| Compiler::new(host_target(), Options { disabled, ..Options::at(Level::O2) }));
            if subject.program.group == Group::Program {
                let compile = |index: usize| thread_time(|| Ok(compilers[index].compile_module(module)?));
                let times = interleaved(COMPILES_FOR_A_RUN * setup.rounds, 2, compile)?;
                costs.push(times[0] / times[1]);
            }
            // Timing the same code twice would only add noise.
            let is_changed = !is_same(&compilers[0].compile_module(module)?, &compilers[1].compile_module(module)?);
            gains.push((subject, is_changed.then(|| gain(setup, subject, name)).transpose()?));
        }
        let mean = |group| {
            let members = gains.iter().filter(|(subject, _)| subject.program.group == group);
            percent(geometric_mean(members.map(|(_, gain)| gain.unwrap_or(1.0))))
        };
        let changed = gains.iter().filter_map(|&(subject, gain)| Some((subject.name(), gain?)));
        let (place, most) = changed.clone().max_by(|a, b| a.1.total_cmp(&b.1)).unzip();
        table.row([
            format!("`{name}`"),
            percent(geometric_mean(costs)),
            changed.count().to_string(),
            mean(Group::Program),
            mean(Group::Kernel),
            percent(most),
            place.unwrap_or_default().into(),
        ]);
    }
    table.print();
    Ok(())
}

fn is_same(first: &Artifacts, second: &Artifacts) -> bool {
    first.iter().map(|(_, artifact)| &artifact.bytes).eq(second.iter().map(|(_, artifact)| &artifact.bytes))
}

/// The run time without a pass, over that with it.
fn gain(setup: &Setup, subject: &Subject, pass: &str) -> Result<f64> {
    let without = format!("-fno-{pass}");
    let flags = [&["-O2"][..], &["-O2", &without]];
    let times = interleaved(setup.rounds, 2, |index| subject.time_jitted(&setup.ir, &subject.ll_files, flags[index]))?;
    Ok(times[1] / times[0])
}

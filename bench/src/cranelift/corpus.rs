//! Compile time and code speed beside Cranelift, without inlining.
//!
//! Cranelift has no pass that promotes slots, so both get each function in SSA form, folded. A function that Cranelift
//! cannot take counts for neither, and runs as our code in both programs.

use std::process::Command;

use anyhow::{Result, anyhow, bail};
use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{ExternalName, LibCall};
use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::{Context, FinalizedRelocTarget};
use ir_compile::{Level, Plan};
use ir_core::machine::{Artifact, RelocKind, RelocTarget, Relocation, Target};
use ir_core::{Module, Routine, Symbol};

use super::translate::{Translation, promoted, translate};
use crate::measure::{interleaved, run, user_time};
use crate::setup::{Setup, Subject, compiler, host_target};
use crate::table::{Table, geometric_mean, milliseconds, ratio};

pub(crate) fn report(setup: &Setup) -> Result<()> {
    let isa = super::isa(true)?;
    let headings =
        ["Program", "Functions", "Left out", "Compile ms", "Cranelift", "Speed-up", "Run ms", "Cranelift", "Speed-up"];
    let mut table = Table::new("Beside Cranelift, at -O2", headings);
    let mut speed_ups = Vec::new();
    for program in setup.programs() {
        let module = promoted(&program.import()?)?;
        let translated = |(symbol, body)| Some((symbol, translate(&module, symbol, body, isa.frontend_config())?));
        let functions: Vec<(Symbol, Translation)> = module.functions().filter_map(translated).collect();

        let times = [
            compile_times(&*isa, &module, &functions, setup.rounds)?,
            run_times(&*isa, program, &module, &functions, setup.rounds)?,
        ];
        let counts = [functions.len(), module.functions().count() - functions.len()].map(|count| count.to_string());
        let comparisons =
            times.iter().flat_map(|times| [milliseconds(times[0]), milliseconds(times[1]), ratio(times[1] / times[0])]);
        table.row([program.name().into()].into_iter().chain(counts).chain(comparisons));
        speed_ups.push(times.map(|times| times[1] / times[0]));
    }
    let mean = |column: usize| ratio(geometric_mean(speed_ups.iter().map(|speed_ups| speed_ups[column])));
    table.row(["Geometric mean", "", "", "", "", &mean(0), "", "", &mean(1)]);
    table.print();
    Ok(())
}

/// Ours, then Cranelift's.
fn compile_times(
    isa: &dyn TargetIsa,
    module: &Module,
    functions: &[(Symbol, Translation)],
    rounds: usize,
) -> Result<Vec<f64>> {
    let (mut compiler, mut context, plan) = (compiler(Level::O2), Context::new(), Plan::default());
    interleaved(rounds, 2, |contestant| {
        let copies: Vec<_> =
            functions.iter().map(|(symbol, translation)| (*symbol, translation.function.clone())).collect();
        let compile = |(symbol, function)| -> Result<()> {
            if contestant == 0 {
                compiler.compile(module, &plan, symbol)?;
            } else {
                context.clear();
                context.func = function;
                context.compile(isa, &mut ControlPlane::default()).map_err(|error| anyhow!(error.inner))?;
            }
            Ok(())
        };
        let (outcome, time) = user_time(|| copies.into_iter().try_for_each(compile));
        outcome.and(Ok(time))
    })
}

/// Ours, then Cranelift's. Both are linked from an object file.
fn run_times(
    isa: &dyn TargetIsa,
    program: &Subject,
    module: &Module,
    functions: &[(Symbol, Translation)],
    rounds: usize,
) -> Result<Vec<f64>> {
    // One by one, so that a function that asks to be always inlined is there for Cranelift's code to call.
    let (mut compiler, plan) = (compiler(Level::O2), Plan::default());
    let compile = |(symbol, _)| Ok((symbol, compiler.compile(module, &plan, symbol)?));
    let ours: Vec<(Symbol, Artifact)> = module.functions().map(compile).collect::<Result<_>>()?;
    let mut theirs = ours.clone();
    for (symbol, translation) in functions {
        let position = theirs.partition_point(|(other, _)| other < symbol);
        theirs[position].1 = artifact(isa, translation)?;
    }
    let folder = tempfile::tempdir()?;
    let executables = ["ours", "theirs"].map(|name| folder.path().join(name));
    for (executable, artifacts) in executables.iter().zip([ours, theirs]) {
        let object = executable.with_extension("o");
        std::fs::write(&object, ir_object::write(module, host_target().triple(), &artifacts)?)?;
        run(Command::new("gcc").arg(object).args(["-lm", "-o"]).arg(executable))?;
    }
    interleaved(rounds, 2, |contestant| program.time_workload(&mut Command::new(&executables[contestant])))
}

/// Cranelift's code for a function, in the form that our linker takes.
fn artifact(isa: &dyn TargetIsa, translation: &Translation) -> Result<Artifact> {
    let mut context = Context::for_function(translation.function.clone());
    let code = context.compile(isa, &mut ControlPlane::default()).map_err(|error| anyhow!(error.inner))?;
    let mut relocations = Vec::new();
    for relocation in code.buffer.relocs() {
        let kind = match relocation.kind {
            Reloc::X86CallPCRel4 | Reloc::X86CallPLTRel4 => RelocKind::X86Branch,
            Reloc::X86PCRel4 => RelocKind::X86Relative,
            Reloc::X86GOTPCRel4 => RelocKind::X86GotRelative,
            other => bail!("Cranelift asks for the relocation {other}"),
        };
        let FinalizedRelocTarget::ExternalName(name) = &relocation.target else {
            bail!("Cranelift refers to its own code")
        };
        let target = match name {
            ExternalName::User(name) => {
                RelocTarget::Symbol(Symbol::from_u32(translation.function.params.user_named_funcs()[*name].index))
            }
            ExternalName::LibCall(LibCall::Memcpy) => RelocTarget::Routine(Routine::Memcpy),
            ExternalName::LibCall(LibCall::Memmove) => RelocTarget::Routine(Routine::Memmove),
            ExternalName::LibCall(LibCall::Memset) => RelocTarget::Routine(Routine::Memset),
            other => bail!("Cranelift calls {other:?}"),
        };
        relocations.push(Relocation { offset: relocation.offset, kind, target, addend: relocation.addend.try_into()? });
    }
    let (bytes, labels) = (code.code_buffer().to_vec(), translation.labels.clone());
    Ok(Artifact { code_size: bytes.len() as u32, bytes, align: 32, relocations, labels, ..Artifact::default() })
}

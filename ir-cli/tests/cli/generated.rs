//! The fuzzers' programs through `--emit-c` and `--emit-llvm`, against the interpreter.
//!
//! The interpreter and the folder share `eval`, so this also holds `eval` against compilers that do not use it.

use std::fs;

use ir_fuzz::check::{Outcome, Verdict};
use ir_fuzz::{Case, seed};
use libtest_mimic::Trial;

use crate::export::Language;
use crate::support::{Scratch, ir, outcome, test};

const PROGRAMS: u32 = 100;

pub fn tests() -> Vec<Trial> {
    let trial = |language: Language| {
        test(format!("generated::through{}", language.flag()), &[language.need()], move || {
            let verdicts = seed::first(PROGRAMS).filter_map(|seed| Some((seed, check(seed, language)?)));
            let (passed, failed): (Vec<_>, Vec<_>) = verdicts.partition(|(_, verdict)| verdict.is_ok());
            assert!(failed.is_empty(), "by seed: {failed:?}");
            assert!(passed.len() > seed::first(PROGRAMS).count() / 2, "only {} can be printed", passed.len());
        })
    };
    [Language::C, Language::Llvm].map(trial).into()
}

/// Checks the program of a seed, if the language can say it.
fn check(seed: u64, language: Language) -> Option<Verdict> {
    let (module, scratch) = (Case::new(&seed::input(seed)).module, Scratch::new());
    let expected = Outcome::expected(&module).unwrap();
    let mut print = ir();
    print.arg(scratch.file("program.ir", ir_text::print(&module))).arg(["-O0", "-O3"][seed as usize / 8 % 2]);
    let printed = outcome(print.arg(language.flag()));
    if printed.status == Some(2) && printed.stderr.contains("cannot be written in") {
        return None;
    }
    assert_eq!(printed.status, Some(0), "seed {seed}: {}", printed.stderr);

    let saver = scratch.file("saver.c", saver(&expected));
    let mut program = language.compile(&printed.stdout, &[saver], &scratch);
    let status = outcome(program.current_dir(scratch.path(""))).status;
    if status != Some(expected.status & 0xff) {
        return Some(Err(format!("the exit status is {status:?}")));
    }
    let data = expected.data.iter().map(|(name, _)| (name.clone(), fs::read(scratch.path(name)).unwrap())).collect();
    Some(expected.require(&Outcome { data, ..expected }))
}

/// C that writes each object of an outcome to a file of its name when the program ends.
fn saver(outcome: &Outcome) -> String {
    let save = |(name, bytes): &(String, Vec<u8>)| {
        format!("extern char {name}[]; fwrite({name}, 1, {}, fopen(\"{name}\", \"wb\"));\n", bytes.len())
    };
    let statements: String = outcome.data.iter().map(save).collect();
    format!("#include <stdio.h>\n__attribute__((destructor)) static void save(void) {{\n{statements}}}\n")
}

//! The IR reference keeps up with the IR.

use std::fs;

use ir_core::Op;
use libtest_mimic::Trial;

use crate::support::{Scratch, in_workspace, ir, stdout, tests};

pub fn tests() -> Vec<Trial> {
    tests![every_operation_is_described, the_example_runs]
}

fn page(name: &str) -> String {
    fs::read_to_string(in_workspace("docs").join(name)).unwrap()
}

fn every_operation_is_described() {
    let pages = page("ir-reference.md") + &page("vectors.md");
    let missing: Vec<_> = Op::ALL.iter().filter(|op| !pages.contains(&format!("`{op}`"))).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

fn the_example_runs() {
    let (reference, scratch) = (page("ir-reference.md"), Scratch::new());
    let example = reference.split("```").find_map(|part| part.strip_prefix("ir")).unwrap();
    assert_eq!(stdout(ir().arg(scratch.file("example.ir", example)).arg("--run")), "120\n");
}

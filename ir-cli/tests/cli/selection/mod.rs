//! Which x86 instructions are selected.
//!
//! Each file here starts with `; flags: ...`. Before each function, `; selects: ...` lists its mnemonics, with `[]`
//! after those that have a memory operand. Copies between registers, padding and returns are left out, so that the
//! allocator's choices do not matter.

use std::path::Path;

use libtest_mimic::Trial;

use crate::support::{in_workspace, ir, stdout, test};

pub fn tests() -> Vec<Trial> {
    let files = in_workspace("ir-cli/tests/cli/selection").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let trial = |path: std::path::PathBuf| {
        let name = format!("selection::{}", path.file_name()?.to_str()?.strip_suffix(".ll")?);
        Some(test(name, &[], move || check(&path)))
    };
    files.filter_map(trial).collect()
}

fn check(path: &Path) {
    let file = std::fs::read_to_string(path).unwrap();
    let flags = file.lines().find_map(|line| line.strip_prefix("; flags: ")).unwrap();
    let listing = stdout(ir().arg(path).args(["-O1", "-S", "-march=baseline"]).args(flags.split_whitespace()));
    let cases = file.split("; selects:").skip(1).map(|case| {
        let name = case.split(['@', '(']).nth(1).unwrap();
        (name, case.lines().next().unwrap().trim(), mnemonics(&listing, name))
    });
    let wrong: Vec<_> = cases.filter(|(_, wanted, found)| wanted != found).collect();
    assert!(wrong.is_empty(), "each function, what it should select and what it does: {wrong:#?}");
}

fn mnemonics(listing: &str, function: &str) -> String {
    let lines = listing.lines().skip_while(|line| line.strip_suffix(':') != Some(function)).skip(1);
    let summarize = |line: &str| {
        let (mnemonic, operands) = line.strip_prefix('\t').map(|line| line.split_once(' ').unwrap_or((line, "")))?;
        let is_copy = ["movl", "movq", "movaps", "vmovaps"].contains(&mnemonic) && !operands.contains(['(', '$']);
        let is_noise = is_copy || ["ret", "nop", "."].iter().any(|start| mnemonic.starts_with(start));
        (!is_noise).then(|| format!("{mnemonic}{}", if operands.contains('(') { "[]" } else { "" }))
    };
    lines.take_while(|line| !line.is_empty()).filter_map(summarize).collect::<Vec<_>>().join(" ")
}

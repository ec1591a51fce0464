//! Shows which instructions are selected. Registers lose their numbers, and copies between them, padding and returns
//! are left out, so that the allocator's choices do not matter.

use ir_compile::{Level, Options};
use ir_core::Module;

use crate::machine::Machine;
use crate::{Outcome, Result};

pub(crate) fn run(machine: &Machine<'_>, module: &Module, level: u8) -> Result<Vec<Outcome>> {
    let options = Options { verify: true, inline: Some(false), ..Options::at(Level::ALL[usize::from(level)]) };
    let outcome = |((symbol, _), assembly): ((_, _), String)| {
        let instructions: Vec<_> = assembly.lines().filter_map(|line| instruction(line.strip_prefix('\t')?)).collect();
        Outcome { symbol, text: instructions.join("; "), is_changed: true, body: None }
    };
    Ok(module.functions().zip(machine.target.assembly(module, options)?).map(outcome).collect())
}

fn instruction(line: &str) -> Option<String> {
    let (mnemonic, operands) = line.split_once(' ').unwrap_or((line, ""));
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"%#$_".contains(byte);
    let words = operands.as_bytes().chunk_by(|a, b| is_in_word(a) == is_in_word(b));
    let operands: String = words.map(|word| without_number(str::from_utf8(word).unwrap_or_default())).collect();
    let is_move =
        ["movl", "movq", "movaps", "vmovaps", "mov", "fmov", "mv", "c.mv", "fmv.s", "fmv.d"].contains(&mnemonic);
    let is_copy = is_move && operands.split_once(", ").is_some_and(|(to, from)| to == from);
    let is_noise = is_copy || line == "c.jr ra" || ["ret", "nop", "."].iter().any(|start| mnemonic.starts_with(start));
    (!is_noise).then(|| format!("{mnemonic} {operands}").trim_end().into())
}

/// The kind of a register or a label, or any other word as it is.
fn without_number(word: &str) -> &str {
    match word.trim_end_matches(|c: char| c.is_ascii_digit()) {
        "%rsp" | "%esp" | "%rip" => word,
        kind @ ("%xmm" | "%ymm" | "x" | "w" | "v" | "q" | "d" | "s" | "h" | "b" | "L") => kind,
        "a" | "t" if word.len() > 1 => "x",
        "fa" | "ft" | "fs" => "f",
        _ if word.starts_with('%') => "%r",
        _ => word,
    }
}

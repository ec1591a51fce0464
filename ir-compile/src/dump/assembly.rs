//! Disassembles artifacts.
//!
//! Capstone decodes the instructions. Their numeric targets are then replaced: by the symbol where a relocation
//! fills the field, and otherwise by a label.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::ops::Range;

use capstone::arch::{self, BuildsCapstone, BuildsCapstoneExtraMode, BuildsCapstoneSyntax};
use capstone::{Capstone, CsResult, Insn, InsnGroupType, Instructions};
use ir_core::machine::{Artifact, RelocKind, RelocTarget, Relocation};
use ir_core::{EntityRef, Module, Symbol};
use target_lexicon::{Architecture, Triple};

/// Capstone has failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DisassemblyError(String);

impl fmt::Display for DisassemblyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot disassemble: {}", self.0)
    }
}

impl std::error::Error for DisassemblyError {}

/// The assembly of some functions, with symbols and labels. Where a source location is the number of a line of
/// `source`, that line is shown.
pub fn assembly<'a>(
    module: &Module,
    triple: &Triple,
    functions: impl IntoIterator<Item = (Symbol, &'a Artifact)>,
    source: &[u8],
) -> Result<String, DisassemblyError> {
    let failure = |error: capstone::Error| DisassemblyError(error.to_string());
    let lines = source.split_inclusive(|&byte| byte == b'\n').collect();
    let is_riscv = matches!(triple.architecture, Architecture::Riscv64(_));
    let listing = Listing { module, decoder: decoder(triple.architecture).map_err(failure)?, lines, is_riscv };
    let mut text = String::new();
    for (symbol, artifact) in functions {
        let runs = listing.decode(&artifact.bytes[..artifact.code_size as usize]).map_err(failure)?;
        _ = listing.function(&mut text, symbol, artifact, &runs.iter().flat_map(|run| run.iter()).collect::<Vec<_>>());
    }
    Ok(text)
}

fn decoder(architecture: Architecture) -> CsResult<Capstone> {
    let x86 = |mode| Capstone::new().x86().mode(mode).syntax(arch::x86::ArchSyntax::Att).detail(true).build();
    match architecture {
        Architecture::X86_64 => x86(arch::x86::ArchMode::Mode64),
        Architecture::X86_32(_) => x86(arch::x86::ArchMode::Mode32),
        Architecture::Riscv64(_) => {
            let compressed = [arch::riscv::ArchExtraMode::RiscVC].into_iter();
            Capstone::new().riscv().mode(arch::riscv::ArchMode::RiscV64).extra_mode(compressed).detail(true).build()
        }
        _ => Capstone::new().arm64().mode(arch::arm64::ArchMode::Arm).detail(true).build(),
    }
}

struct Listing<'a> {
    module: &'a Module,
    decoder: Capstone,
    lines: Vec<&'a [u8]>,
    is_riscv: bool,
}

/// An address among an instruction's operands.
struct AddressOperand {
    /// Where it is in their text.
    text: Range<usize>,
    /// Its offset from the start of the function.
    offset: u64,
}

impl Listing<'_> {
    /// The runs of instructions that Capstone knows. RISC-V's hints and newer extensions lie between them.
    fn decode(&self, code: &[u8]) -> CsResult<Vec<Instructions<'_>>> {
        let (mut runs, mut start) = (Vec::new(), 0);
        while let Some(rest) = code.get(start as usize..).filter(|_| self.is_riscv || runs.is_empty()) {
            let run = self.decoder.disasm_all(rest, start)?;
            start = run.last().map_or(start, end);
            start += code.get(start as usize).map_or(1, |&first| riscv_length(first));
            runs.push(run);
        }
        Ok(runs)
    }

    fn function(&self, out: &mut String, symbol: Symbol, artifact: &Artifact, code: &[&Insn<'_>]) -> fmt::Result {
        let relocations: BTreeMap<u64, _> = artifact.relocations.iter().map(|it| (it.offset.into(), it)).collect();
        let relocation_in = |insn: &Insn<'_>| relocations.range(insn.address()..end(insn)).next().map(|(_, it)| *it);

        let targets = code.iter().filter(|insn| relocation_in(insn).is_none()).filter_map(|insn| self.address_in(insn));
        let mut labels: BTreeMap<u64, String> = targets.map(|target| (target.offset, String::new())).collect();
        for (number, name) in labels.values_mut().enumerate() {
            *name = format!(".L{}", number + 1);
        }
        labels.extend(artifact.entries.iter().map(|&(number, offset)| (offset.into(), format!(".Lentry{number}"))));
        labels.extend(artifact.labels.iter().map(|&(label, offset)| (offset.into(), self.name(label).into())));

        writeln!(out, "{}:", self.name(symbol))?;
        let mut locations = artifact.locations.iter().peekable();
        let mut offset = 0;
        for insn in code {
            while offset < insn.address() {
                labels.get(&offset).iter().try_for_each(|label| writeln!(out, "{label}:"))?;
                let length = riscv_length(artifact.bytes[offset as usize]);
                let unknown = artifact.bytes[offset as usize..][..length as usize].iter().rev();
                writeln!(out, "\t.insn 0x{}", unknown.map(|byte| format!("{byte:02x}")).collect::<String>())?;
                offset += length;
            }
            offset = end(insn);
            if let Some(label) = labels.get(&insn.address()) {
                writeln!(out, "{label}:")?;
            }
            while let Some((_, location)) = locations.next_if(|(offset, _)| u64::from(*offset) <= insn.address()) {
                let number = location.map_or(0, |location| location.index());
                if let Some(line) = self.lines.get(number.wrapping_sub(1)) {
                    writeln!(
                        out,
                        "\t# {number}: {}",
                        String::from_utf8_lossy(line).trim().replace(char::is_control, " ")
                    )?;
                }
            }
            let mut operands = insn.op_str().unwrap_or_default().to_owned();
            match (self.address_in(insn), relocation_in(insn)) {
                (Some(address), Some(relocation)) => {
                    operands.replace_range(address.text, &self.target(relocation, insn))
                }
                (Some(address), None) => operands.replace_range(address.text, &labels[&address.offset]),
                (None, Some(relocation)) => write!(operands, "\t# {}", self.target(relocation, insn))?,
                (None, None) => {}
            }
            writeln!(out, "\t{}", format!("{} {operands}", insn.mnemonic().unwrap_or_default()).trim_end())?;
        }

        // Constants, jump tables, and whatever Capstone could not decode.
        while let rest @ [_, ..] = &artifact.bytes[offset as usize..] {
            if let Some(label) = labels.get(&offset) {
                writeln!(out, "{label}:")?;
            }
            let until_label = labels.range(offset + 1..).next().map_or(u64::MAX, |(next, _)| next - offset);
            let row = &rest[..rest.len().min(until_label.min(16) as usize)];
            writeln!(out, "\t.byte {}", row.iter().map(|byte| format!("{byte:#04x}")).collect::<Vec<_>>().join(", "))?;
            offset += row.len() as u64;
        }
        writeln!(out)
    }

    /// The operand of a direct branch, or one that is relative to the instruction pointer.
    fn address_in(&self, insn: &Insn<'_>) -> Option<AddressOperand> {
        let operands = insn.op_str()?;
        let last_word = |end: usize| operands[..end].rfind([' ', '*', ':']).map_or(0, |separator| separator + 1)..end;
        if let Some(base) = operands.find("(%rip)") {
            let text = last_word(base);
            let displacement = if text.is_empty() { 0 } else { number(&operands[text.clone()])? };
            return Some(AddressOperand { text, offset: end(insn).wrapping_add(displacement) });
        }
        let groups = self.decoder.insn_detail(insn).ok()?;
        let is_branch = groups.groups().iter().any(|group| u32::from(group.0) == InsnGroupType::CS_GRP_BRANCH_RELATIVE);
        let text = last_word(operands.len());
        if self.is_riscv {
            // The operand is a distance.
            let mnemonic = insn.mnemonic()?.trim_start_matches("c.");
            let offset = insn.address().wrapping_add(number(&operands[text.clone()])?);
            return (mnemonic.starts_with('b') || mnemonic == "j").then_some(AddressOperand { text, offset });
        }
        let offset = number(operands[text.clone()].trim_start_matches('#'))?;
        (is_branch || insn.mnemonic() == Some("adr")).then_some(AddressOperand { text, offset })
    }

    fn target(&self, relocation: &Relocation, insn: &Insn<'_>) -> String {
        let name = match relocation.target {
            _ if relocation.kind == RelocKind::X86GotAddress => "_GLOBAL_OFFSET_TABLE_".into(),
            RelocTarget::Symbol(symbol) => self.name(symbol),
            RelocTarget::Routine(routine) => routine.name().into(),
            RelocTarget::Start => ".start".into(),
            RelocTarget::Address(address) => format!("{address:#x}").into(),
        };
        // An x86 distance counts from the end of the instruction, which the addend allows for.
        let to_end = end(insn) as i64 - i64::from(relocation.offset);
        let (suffix, bias) = match relocation.kind {
            RelocKind::X86Branch | RelocKind::X86Relative => ("", to_end),
            RelocKind::X86GotRelative => ("@GOTPCREL", to_end),
            RelocKind::X86GotOffset => ("@GOT", 0),
            RelocKind::X86GotTlsOffset => ("@GOTNTPOFF", 0),
            RelocKind::X86TlsDescriptor => ("@TLSGD", to_end),
            RelocKind::RvGot => ("@GOT", 0),
            RelocKind::RvTls => ("@TLSGD", 0),
            _ => ("", 0),
        };
        match i64::from(relocation.addend) + bias {
            0 => format!("{name}{suffix}"),
            addend => format!("{name}{suffix}{addend:+}"),
        }
    }

    /// A symbol's name, quoted unless it is a plain word.
    fn name(&self, symbol: Symbol) -> Cow<'_, str> {
        let name = self.module[symbol].name();
        let is_plain = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_.$".contains(c));
        if is_plain { name.into() } else { format!("{name:?}").into() }
    }
}

fn end(insn: &Insn<'_>) -> u64 {
    insn.address() + insn.len() as u64
}

/// Reads a number as Capstone prints it, wrapping a negative one.
fn number(text: &str) -> Option<u64> {
    match (text.strip_prefix('-'), text.strip_prefix("0x")) {
        (Some(magnitude), _) => number(magnitude).map(u64::wrapping_neg),
        (None, Some(digits)) => u64::from_str_radix(digits, 16).ok(),
        (None, None) => text.parse().ok(),
    }
}

/// The bytes of the RISC-V instruction that starts with this one.
fn riscv_length(first: u8) -> u64 {
    if first & 3 == 3 { 4 } else { 2 }
}

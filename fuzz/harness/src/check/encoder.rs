//! Has capstone decode what a back end wrote, for any CPU, whether this one can run it or not.

use std::collections::HashSet;

use capstone::InsnGroupType::CS_GRP_JUMP;
use capstone::arch::ArchOperand;
use capstone::arch::arm64::{self, Arm64OperandType};
use capstone::arch::riscv::{self, RiscVOperand};
use capstone::arch::x86::{self, X86InsnGroup as Group, X86OperandType};
use capstone::prelude::*;
use ir_aarch64::Aarch64;
use ir_compile::Compiler;
use ir_core::machine::{Artifact, CodegenError, Target};
use ir_core::{Convention, Module, Op, Type};
use ir_riscv64::Riscv64;
use ir_x64::{Features, X64};

use super::Verdict;
use crate::Setup;

const RISCV: &str = "riscv64gc-unknown-linux-gnu";

/// Whether the CPU has an instruction, given its mnemonic and capstone's groups.
type Has<'a> = &'a dyn Fn(&str, &[u32]) -> bool;

/// Every byte belongs to an instruction that the CPU has, and whatever points into the code points at the start of
/// one.
pub fn encoder(module: &Module, setup: Setup) -> Verdict {
    let is_for_x86 =
        module.signatures().values().any(|it| matches!(it.convention, Convention::SystemV | Convention::Win64));
    // The registers that programs name are the host's, which RISC-V shares with no other. Nor has it the host's extras.
    let mut nodes = module.functions().flat_map(|(_, body)| body.nodes());
    let needs_host = nodes.any(|node| match node.op {
        Op::AtomicLoad | Op::AtomicCas => node.ty == Type::I128,
        op => matches!(op, Op::ReadReg | Op::InlineCode | Op::SetFloatMode | Op::AtomicStore),
    });
    let triple = match (module.pointer(), setup.0 >> 61) {
        (Type::I32, _) => "i686-unknown-linux-gnu",
        _ if cfg!(target_arch = "riscv64") => RISCV,
        (_, 3) if !is_for_x86 && !needs_host => RISCV,
        (_, 4 | 5) if !is_for_x86 => "aarch64-unknown-linux-gnu",
        (_, 6) if !is_for_x86 => "aarch64-apple-darwin",
        (_, 7) => "x86_64-pc-windows-gnu",
        _ => "x86_64-unknown-linux-gnu",
    };
    let parsed = triple.parse().expect("it is a triple");
    let verdict = if triple.starts_with("aarch64") {
        let features = ir_aarch64::Features::from_bits_truncate(setup.feature_mask());
        let has = |mnemonic: &str, _: &[u32]| features.contains(aarch64_needs(mnemonic));
        let capstone = Capstone::new().arm64().mode(arm64::ArchMode::Arm).detail(true).build();
        check(module, setup, Aarch64::new(parsed, features), capstone, &has)
    } else if triple == RISCV {
        // Capstone knows none of the optional extensions.
        let (capstone, compressed) = (Capstone::new().riscv(), [riscv::ArchExtraMode::RiscVC].into_iter());
        let capstone = capstone.mode(riscv::ArchMode::RiscV64).extra_mode(compressed).detail(true).build();
        check(module, setup, Riscv64::new(parsed, ir_riscv64::Features::empty()), capstone, &|_, _| true)
    } else {
        let features = Features::from_bits_truncate(setup.feature_mask());
        let has = |mnemonic: &str, groups: &[u32]| needs(mnemonic, groups).iter().all(|&any| features.intersects(any));
        let mode = if module.pointer() == Type::I64 { x86::ArchMode::Mode64 } else { x86::ArchMode::Mode32 };
        check(module, setup, X64::new(parsed, features), Capstone::new().x86().mode(mode).detail(true).build(), &has)
    };
    verdict.map_err(|failure| format!("{triple}: {failure}"))
}

fn check(
    module: &Module,
    setup: Setup,
    target: Result<impl Target + Clone, CodegenError>,
    capstone: CsResult<Capstone>,
    has: Has,
) -> Verdict {
    let (target, capstone) = (target.map_err(|error| error.to_string())?, capstone.map_err(|error| error.to_string())?);
    let mut artifacts = Vec::new();
    for setup in [setup, setup.for_baseline()] {
        let mut compiler = Compiler::new(target.clone(), ir_compile::Options { verify: true, ..setup.options() });
        artifacts.extend(compiler.compile_module(module).map_err(|error| error.cause.to_string())?);
    }
    artifacts.iter_mut().try_for_each(|(symbol, artifact)| {
        if target.triple().to_string() == RISCV {
            replace_riscv_unknowns(&mut artifact.bytes[..artifact.code_size as usize]);
        }
        decode(&capstone, artifact, has).map_err(|failure| format!("{failure}\nin `{}`", module[*symbol].name()))
    })
}

/// Capstone knows neither `fence.tso` nor the hint `c.li zero` that follows a call of the tail convention. They become
/// `fence rw, rw` and `c.nop`.
fn replace_riscv_unknowns(mut code: &mut [u8]) {
    while let [first, ..] = *code
        && let Some((instruction, rest)) = code.split_at_mut_checked(if first & 3 == 3 { 4 } else { 2 })
    {
        match *instruction {
            [0x0f, 0, 0x30, 0x83] => instruction[3] = 0x03,
            [low, 0x40] if low & 0x83 == 1 => instruction.copy_from_slice(&[1, 0]),
            _ => {}
        }
        code = rest;
    }
}

fn decode(capstone: &Capstone, artifact: &Artifact, has: Has) -> Verdict {
    let code = &artifact.bytes[..artifact.code_size as usize];
    let instructions = capstone.disasm_all(code, 0).map_err(|error| error.to_string())?;
    let decoded: usize = instructions.iter().map(|instruction| instruction.len()).sum();
    if decoded != code.len() {
        return Err(format!("bytes that are no instruction\nat {decoded:#x}"));
    }
    let entries = artifact.entries.iter().map(|&(_, offset)| offset);
    let mut targets: Vec<u64> =
        artifact.labels.iter().map(|&(_, offset)| offset).chain(entries).map(u64::from).collect();
    for instruction in instructions.iter() {
        let detail = capstone.insn_detail(instruction).map_err(|error| error.to_string())?;
        let groups: Vec<u32> = detail.groups().iter().map(|group| group.0.into()).collect();
        if !has(instruction.mnemonic().unwrap_or_default(), &groups) {
            return Err(format!("an instruction that the CPU lacks\n{instruction}"));
        }
        let bytes = instruction.address()..instruction.address() + instruction.len() as u64;
        let mut fields = artifact.relocations.iter().map(|relocation| u64::from(relocation.offset));
        match fields.find(|field| bytes.contains(field)) {
            Some(field) if field + 4 > bytes.end => {
                return Err(format!("a relocation across instructions\n{instruction}"));
            }
            None if let Some(ArchOperand::RiscVOperand(RiscVOperand::Imm(distance))) =
                detail.arch_detail().operands().last() =>
            {
                let mnemonic = instruction.mnemonic().unwrap_or_default().trim_start_matches("c.");
                targets.extend(
                    (mnemonic.starts_with('b') || mnemonic == "j").then(|| bytes.start.wrapping_add_signed(*distance)),
                );
            }
            None if groups.contains(&CS_GRP_JUMP) => {
                targets.extend(detail.arch_detail().operands().last().and_then(immediate))
            }
            _ => {}
        }
    }
    let starts: HashSet<u64> = instructions.iter().map(|instruction| instruction.address()).collect();
    match targets.iter().find(|target| !starts.contains(target)) {
        Some(target) => Err(format!("a jump or label that is not at an instruction\n{target:#x}")),
        None => Ok(()),
    }
}

fn immediate(operand: &ArchOperand) -> Option<u64> {
    match *operand {
        ArchOperand::X86Operand(x86::X86Operand { op_type: X86OperandType::Imm(value), .. })
        | ArchOperand::Arm64Operand(arm64::Arm64Operand { op_type: Arm64OperandType::Imm(value), .. }) => {
            Some(value as u64)
        }
        _ => None,
    }
}

fn aarch64_needs(mnemonic: &str) -> ir_aarch64::Features {
    use ir_aarch64::Features;
    let atomics = ["cas", "swp", "ldadd", "ldclr", "ldeor", "ldset", "ldsmax", "ldsmin", "ldumax", "ldumin"];
    let by_start = [(&atomics[..], Features::LSE), (&["crc32"], Features::CRC), (&["aes", "pmull"], Features::AES)];
    by_start
        .iter()
        .filter(|(starts, _)| starts.iter().any(|start| mnemonic.starts_with(start)))
        .map(|it| it.1)
        .collect()
}

/// Sets of features, of each of which an x86 instruction needs one. Some features come with others.
fn needs(mnemonic: &str, groups: &[u32]) -> Vec<Features> {
    let any_avx = Features::AVX | Features::AVX2 | Features::FMA;
    let of_group = |&group: &u32| match group {
        Group::X86_GRP_SSE3 | Group::X86_GRP_SSSE3 | Group::X86_GRP_SSE41 => Some(Features::SSE41 | any_avx),
        Group::X86_GRP_SSE42 => Some(Features::SSE42 | any_avx),
        Group::X86_GRP_AVX => Some(any_avx),
        Group::X86_GRP_AES => Some(Features::AES),
        Group::X86_GRP_PCLMUL => Some(Features::PCLMUL),
        Group::X86_GRP_AVX2 => Some(Features::AVX2),
        Group::X86_GRP_BMI => Some(Features::BMI1),
        Group::X86_GRP_BMI2 => Some(Features::BMI2),
        Group::X86_GRP_FMA => Some(Features::FMA),
        _ => None,
    };
    let of_mnemonic = match mnemonic {
        "popcnt" => Some(Features::POPCNT),
        "lzcnt" => Some(Features::LZCNT),
        "vcvtph2ps" | "vcvtps2ph" => Some(Features::F16C),
        "movbe" => Some(Features::MOVBE),
        _ if mnemonic.starts_with('v') => Some(any_avx),
        _ => None,
    };
    groups.iter().filter_map(of_group).chain(of_mnemonic).collect()
}

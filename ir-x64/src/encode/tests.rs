//! Checks every opcode, with every register in every field and every kind of address, against capstone.

extern crate std;

use std::string::{String, ToString};
use std::vec::Vec;
use std::{format, vec};

use capstone::arch::x86::{ArchMode, X86OperandType};
use capstone::prelude::*;
use ir_backend::{Branch, CodeBuffer, Encoder, Label};
use ir_core::Type::{self, F32, F64, I8, I16, I32, I64};
use ir_core::machine::Reg;

use super::X64Encoder;
use super::bytes::{self, Fields, Operand};
use crate::insn::Cc;
use crate::opcode::*;
use crate::regs::{RAX, RSP};

const IMMEDIATE: i32 = 0x35;

fn decoder(mode: ArchMode) -> Capstone {
    Capstone::new().x86().mode(mode).detail(true).build().unwrap()
}

fn assemble(write: impl FnOnce(&mut CodeBuffer<Cc>)) -> Vec<u8> {
    let mut buffer = CodeBuffer::default();
    buffer.reset(0);
    write(&mut buffer);
    buffer.finish(&[], &[]).unwrap().bytes
}

/// The one instruction in `code`, with memory as `size[base index scale disp]`.
fn decode(decoder: &Capstone, code: &[u8]) -> String {
    let insns = decoder.disasm_count(code, 0, 1).unwrap();
    let insn = insns.first().unwrap_or_else(|| panic!("{code:02x?} is not an instruction"));
    assert_eq!(insn.len(), code.len(), "{insn} is not all of {code:02x?}");
    let name = |reg: RegId| decoder.reg_name(reg).unwrap_or_else(|| "-".into());
    let detail = decoder.insn_detail(insn).unwrap();
    let detail = detail.arch_detail();
    let operands = detail.x86().unwrap().operands().map(|operand| match operand.op_type {
        X86OperandType::Reg(reg) => name(reg),
        X86OperandType::Imm(immediate) => immediate.to_string(),
        X86OperandType::Mem(at) => {
            format!("{}[{} {} {} {}]", operand.size, name(at.base()), name(at.index()), at.scale(), at.disp())
        }
        X86OperandType::Invalid => unreachable!(),
    });
    [insn.mnemonic().unwrap().into()].into_iter().chain(operands).collect::<Vec<_>>().join(" ")
}

/// The name of an integer register of `size` bytes, or of an SSE register for 0.
fn register(number: u8, size: u32) -> String {
    let legacy = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"].get(usize::from(number));
    match (legacy, size) {
        (_, 0) => format!("xmm{number}"),
        (Some(name), 1) => format!("{}l", name.trim_end_matches('x')),
        (Some(name), _) => format!("{}{name}", ["", "e", "r"][size as usize / 4]),
        (None, _) => format!("r{number}{}", ["b", "w", "d", ""][size.ilog2() as usize]),
    }
}

/// Fills in a pattern. `rN`, `sN` and `mN` are the register, source and r/m fields with N bytes; `x`, `y` and `zN`
/// are the same for SSE; `i` is the immediate.
fn expected(pattern: &str, fields: Fields, rm: Operand, word: u32) -> String {
    let fill = |part: &str| {
        let (kind, size) = (&part[..1], part[1..].parse().ok());
        match (kind, size, rm) {
            ("x", None, _) if part == "x" => register(fields.reg.number(), 0),
            ("y", None, _) => register(fields.source.number(), 0),
            ("i", None, _) if part == "i" => IMMEDIATE.to_string(),
            ("r", Some(size), _) => register(fields.reg.number(), size),
            ("s", Some(size), _) => register(fields.source.number(), size),
            ("m" | "z", Some(size), Operand::Reg(reg)) => register(reg.number(), if kind == "z" { 0 } else { size }),
            ("m" | "z", Some(size), Operand::Memory { base, index, shift, disp }) => {
                let name = |reg: Option<Reg>| reg.map_or("-".into(), |reg| register(reg.number(), word));
                format!(
                    "{size}[{} {} {} {disp}]",
                    name(base),
                    name(Some(index).filter(|&index| index != RSP)),
                    1 << shift
                )
            }
            _ => part.into(),
        }
    };
    pattern.split(' ').map(fill).collect::<Vec<_>>().join(" ")
}

fn integer_forms(ty: Type) -> Vec<(Opcode, String)> {
    let mut forms = Vec::new();
    let mut add = |opcode: Opcode, pattern: &str| forms.push((opcode, pattern.replace('#', &ty.bytes().to_string())));
    for op in [Alu::Add, Alu::Or, Alu::Adc, Alu::Sbb, Alu::And, Alu::Sub, Alu::Xor, Alu::Cmp] {
        let name = format!("{op:?}").to_lowercase();
        add(op.to_reg().sized(ty), &format!("{name} r# m#"));
        add(op.to_rm().sized(ty), &format!("{name} m# r#"));
        add(op.with_immediate(ty, 1), &format!("{name} m# i"));
        add(op.with_immediate(ty, 1000), &format!("{name} m# i"));
    }
    for op in [Shift::Rol, Shift::Ror, Shift::Shl, Shift::Shr, Shift::Sar] {
        let name = format!("{op:?}").to_lowercase();
        add(op.by(IMMEDIATE).sized(ty), &format!("{name} m# i"));
        add(op.by(1).sized(ty), &format!("{name} m# 1"));
        add(op.by_cl().sized(ty), &format!("{name} m# cl"));
        if let Some(opcode) = op.by_any().filter(|_| !ty.is_narrow()) {
            add(opcode.wide(ty), &format!("{name}x r# m# s#"));
        }
    }
    for (opcode, name) in
        [(NOT, "not"), (NEG, "neg"), (MUL, "mul"), (IMUL_WIDENING, "imul"), (DIV, "div"), (IDIV, "idiv")]
    {
        add(opcode.sized(ty), &format!("{name} m#"));
    }
    add(store(ty), "mov m# r#");
    add(MOV_IMMEDIATE.sized_with_immediate(ty), "mov m# i");
    add(TEST.sized(ty), "test m# r#");
    add(TEST_IMMEDIATE.sized_with_immediate(ty), "test m# i");
    add(XCHG.sized(ty), "xchg m# r#");
    add(LOCK_XADD.sized(ty), "lock xadd m# r#");
    add(LOCK_CMPXCHG.sized(ty), "lock cmpxchg m# r#");
    if ty == I32 {
        add(LOCK_CMPXCHG8B, "lock cmpxchg8b z8");
    }
    if ty.is_narrow() {
        add(load(ty), "movzx r4 m#");
        add(sign_extend(ty, I32), "movsx r4 m#");
        add(sign_extend(ty, I64), "movsx r8 m#");
        return forms;
    }
    for (opcode, pattern) in [
        (load(ty), "mov r# m#"),
        (MOVBE_LOAD, "movbe r# m#"),
        (MOVBE_STORE, "movbe m# r#"),
        (LEA, "lea r# m#"),
        (IMUL, "imul r# m#"),
        (multiply_by(1), "imul r# m# i"),
        (multiply_by(1000), "imul r# m# i"),
        (CMOV.when(Cc::Greater), "cmovg r# m#"),
        (BT, "bt m# r#"),
        (BT_IMMEDIATE, "bt m# i"),
        (BSF, "bsf r# m#"),
        (BSR, "bsr r# m#"),
        (TZCNT, "tzcnt r# m#"),
        (LZCNT, "lzcnt r# m#"),
        (POPCNT, "popcnt r# m#"),
        (ANDN, "andn r# s# m#"),
        (BLSI, "blsi s# m#"),
        (BLSR, "blsr s# m#"),
        (RORX, "rorx r# m# i"),
    ] {
        add(opcode.wide(ty), pattern);
    }
    forms
}

/// The SSE forms, of which those with `y` have that operand only under VEX.
fn float_forms(ty: Type) -> Vec<(Opcode, String)> {
    let forms = [
        (load(ty), "movs$ x z#"),
        (store(ty), "movs$ z# x"),
        (MOVAPS, "movaps x z16"),
        (MOVUPS_LOAD, "movups x z16"),
        (MOVUPS_STORE, "movups z16 x"),
        (MOVD_TO_FLOAT.wide(ty), if ty == F32 { "movd x m4" } else { "movq x m8" }),
        (MOVD_FROM_FLOAT.wide(ty), if ty == F32 { "movd m4 x" } else { "movq m8 x" }),
        (UNPCKLPD, "unpcklpd x y z16"),
        (UNPCKHPD, "unpckhpd x y z16"),
        (UCOMIS.packed(ty), "ucomis$ x z#"),
        (INT_TO_FLOAT.scalar(ty), "cvtsi2s$ x y m4"),
        (INT_TO_FLOAT.scalar(ty).wide(I64), "cvtsi2s$ x y m8"),
        (FLOAT_TO_INT.scalar(ty), "cvtts$2si r4 z#"),
        (FLOAT_TO_INT.scalar(ty).wide(I64), "cvtts$2si r8 z#"),
        (FLOAT_TO_FLOAT.scalar(ty), if ty == F32 { "cvtss2sd x y z4" } else { "cvtsd2ss x y z8" }),
        (round(ty), "rounds$ x y z# i"),
        (SQRT.scalar(ty), "sqrts$ x y z#"),
        (ANDPS, "andps x y z16"),
        (ANDNPS, "andnps x y z16"),
        (ORPS, "orps x y z16"),
        (XORPS, "xorps x y z16"),
        (FADD.scalar(ty), "adds$ x y z#"),
        (FSUB.scalar(ty), "subs$ x y z#"),
        (FMUL.scalar(ty), "muls$ x y z#"),
        (FDIV.scalar(ty), "divs$ x y z#"),
        (FMIN.scalar(ty), "mins$ x y z#"),
        (FMAX.scalar(ty), "maxs$ x y z#"),
    ];
    let both = forms.into_iter().flat_map(|(opcode, pattern)| {
        [(opcode, pattern.replace(" y", "")), (opcode.with(Opcode::VEX), format!("v{pattern}"))]
    });
    let fused = (0..8).map(|bits| {
        let (accumulates, negates_product, negates_addend) = (bits & 1 != 0, bits & 2 != 0, bits & 4 != 0);
        let name = ["vfmadd", "vfnmadd", "vfmsub", "vfnmsub"][bits / 2];
        let pattern = format!("{name}{}s$ x y z#", if accumulates { 231 } else { 213 });
        (fused_multiply_add(accumulates, negates_product, negates_addend).wide(ty), pattern)
    });
    let fill =
        |pattern: String| pattern.replace('$', if ty == F32 { "s" } else { "d" }).replace('#', &ty.bytes().to_string());
    both.chain(fused).map(|(opcode, pattern)| (opcode, fill(pattern))).collect()
}

fn addresses(count: u8) -> Vec<Operand> {
    let mut addresses = Vec::new();
    for base in (0..count).map(Reg::int).map(Some).chain([None]) {
        for index in (0..count).map(Reg::int) {
            for (shift, disp) in (0..).zip([0, -128, 128, 127]) {
                addresses.push(Operand::Memory { base, index, shift: if index == RSP { 0 } else { shift }, disp });
            }
        }
    }
    addresses
}

fn check(decoder: &Capstone, word: u32, opcode: Opcode, pattern: &str, operands: &[Operand]) {
    let count = 2 * word as usize;
    let uses = |kinds: [&str; 2]| {
        pattern.split(' ').skip(1).any(|part| kinds.iter().any(|kind| part.starts_with(kind)) && part != "xadd")
    };
    for (step, &rm) in operands.iter().enumerate() {
        let pick = |is_used: bool, number: usize| if is_used { Reg::int((number % count) as u8) } else { RAX };
        let (reg, source) = (pick(uses(["r", "x"]), 7 * step + step / count), pick(uses(["s", "y"]), 5 * step + 3));
        let fields = Fields { opcode, reg, source, immediate: IMMEDIATE };
        let code = assemble(|buffer| bytes::write(buffer, fields, rm.encoded()));
        assert_eq!(decode(decoder, &code), expected(pattern, fields, rm, word), "{code:02x?}");
    }
}

#[test]
fn every_opcode_with_modrm() {
    let decoder = decoder(ArchMode::Mode64);
    let mut forms = vec![
        (sign_extend(I32, I64), "movsxd r8 m4".into()),
        (SET.when(Cc::Below), "setb m1".into()),
        (CALL_INDIRECT, "call m8".into()),
        (JUMP_INDIRECT, "jmp m8".into()),
    ];
    forms.extend([I8, I16, I32, I64].into_iter().flat_map(integer_forms));
    forms.extend([F32, F64].into_iter().flat_map(float_forms));
    let registers: Vec<_> = (0..32).map(|number| Operand::Reg(Reg::int(number % 16))).collect();
    let memory: Vec<_> = addresses(16).into_iter().step_by(37).collect();
    for (opcode, pattern) in forms {
        check(&decoder, 8, opcode, &pattern, &memory);
        if !["lea", "lock", "movbe", "vmovss", "vmovsd"].iter().any(|name| pattern.starts_with(name)) {
            check(&decoder, 8, opcode, &pattern, &registers);
        }
    }
}

#[test]
fn every_address() {
    check(&decoder(ArchMode::Mode64), 8, MOV, "mov r4 m4", &addresses(16));
    check(&decoder(ArchMode::Mode64), 8, ANDN, "andn r4 s4 m4", &addresses(16));
    check(&decoder(ArchMode::Mode32), 4, MOV, "mov r4 m4", &addresses(8));
    check(&decoder(ArchMode::Mode32), 4, x87_load(F64), "fld m8", &addresses(8));
    check(&decoder(ArchMode::Mode32), 4, x87_store(F32), "fstp m4", &addresses(8));
}

#[test]
fn opcodes_without_modrm() {
    let decoder = decoder(ArchMode::Mode64);
    let text = |opcode, reg| decode(&decoder, &assemble(|buffer| bytes::write_plain(buffer, opcode, reg)));
    for number in 0..16 {
        for (opcode, name, size) in
            [(PUSH, "push", 8), (POP, "pop", 8), (BSWAP, "bswap", 4), (BSWAP.wide(I64), "bswap", 8)]
        {
            assert_eq!(text(opcode, Reg::int(number)), format!("{name} {}", register(number, size)));
        }
    }
    for (opcode, name) in [(CDQ, "cdq"), (CDQ.wide(I64), "cqo"), (RET, "ret"), (INT3, "int3"), (UD2, "ud2")] {
        assert_eq!(text(opcode, RAX), name);
    }
    assert!(text(REP_MOVSB, RAX).starts_with("rep movsb"));
}

#[test]
fn padding_is_as_long_as_asked_and_does_nothing() {
    let decoder = decoder(ArchMode::Mode64);
    for size in 0..32 {
        let mut code = Vec::new();
        Cc::pad(size, &mut code);
        let insns = decoder.disasm_all(&code, 0).unwrap();
        assert!(insns.iter().all(|insn| insn.mnemonic() == Some("nop")));
        assert_eq!(insns.iter().map(|insn| insn.len()).sum::<usize>(), size as usize);
    }
}

/// Each label is followed by a `push` of its number, so that the decoded code shows where each branch has gone.
#[test]
fn relaxed_branches_reach_their_labels() {
    const LABELS: u32 = 100;
    let decoder = decoder(ArchMode::Mode64);
    let mut seed = 1u64;
    let mut random = |bound: u32| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 33) as u32 % bound
    };
    let mut sizes = [0; 7];
    for _ in 0..100 {
        let (mut buffer, mut wanted) = (CodeBuffer::default(), Vec::new());
        buffer.reset(LABELS);
        for label in 0..LABELS {
            if random(8) == 0 {
                buffer.align_loop(X64Encoder::LOOP_ALIGNMENT);
            }
            buffer.bind(Label::from_u32(label));
            buffer.put_bytes(&[0x6a, label as u8]);
            buffer.put_bytes(&vec![0x90; random(20) as usize]);
            let target = (label + random(24)).saturating_sub(12).min(LABELS - 1);
            buffer.branch(if random(2) == 0 { Cc::Always } else { Cc::Less }, Label::from_u32(target));
            wanted.push([0x6a, target as u8]);
        }
        let code = buffer.finish(&[], &[]).unwrap().bytes;
        let insns = decoder.disasm_all(&code, 0).unwrap();
        let reached = insns.iter().filter(|insn| insn.mnemonic().unwrap().starts_with('j')).map(|insn| {
            sizes[insn.len()] += 1;
            let target = usize::from_str_radix(insn.op_str().unwrap().trim_start_matches("0x"), 16).unwrap();
            [code[target], code[target + 1]]
        });
        assert_eq!(reached.collect::<Vec<_>>(), wanted);
    }
    assert!(sizes[2] > sizes[5] + sizes[6] && sizes[5] > 0 && sizes[6] > 0, "{sizes:?}");
}

#[test]
fn a_small_loop_is_kept_within_a_line() {
    for (before, body, start) in
        [(40, 22, 40), (40, 23, 64), (63, 10, 64), (64, 30, 64), (30, 40, 64), (16, 56, 16), (58, 100, 64)]
    {
        let code = assemble(|buffer| {
            let again = buffer.label();
            buffer.put_bytes(&vec![0x50; before]);
            buffer.align_loop(X64Encoder::LOOP_ALIGNMENT);
            buffer.bind(again);
            buffer.put_bytes(&vec![0x51; body]);
            buffer.branch(Cc::Less, again);
        });
        assert_eq!(code.iter().position(|&byte| byte == 0x51), Some(start), "{before} {body}");
    }
}

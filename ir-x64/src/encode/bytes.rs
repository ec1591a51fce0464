//! Writes the bytes of one instruction whose registers are known: prefixes, opcode, ModRM, SIB and the rest.
//!
//! The part before the displacement is at most eight bytes, so it is put together in a register and stored at once.

use ir_core::machine::{Branch, CodeBuffer, Label, Reg, RelocKind, RelocTarget};

use alloc::vec::Vec;

use crate::insn::Cc;
use crate::opcode::{self, Opcode};
use crate::regs::{RBP, RSP};

/// The operand in the r/m field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operand {
    Reg(Reg),
    /// An index of `RSP` is none.
    Memory {
        base: Option<Reg>,
        index: Reg,
        shift: u8,
        disp: i32,
    },
}

impl Operand {
    pub fn at(base: Reg, disp: i32) -> Operand {
        Operand::Memory { base: Some(base), index: RSP, shift: 0, disp }
    }
}

/// The values of the fields other than r/m.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fields {
    pub opcode: Opcode,
    pub reg: Reg,
    pub source: Reg,
    pub immediate: i32,
}

/// Some bytes, lowest first.
#[derive(Clone, Copy)]
struct Bytes {
    bits: u64,
    len: u32,
}

impl Bytes {
    /// Puts the lowest `len` bytes of `bits` in front.
    #[inline(always)]
    fn prepend(&mut self, bits: u32, len: u32) {
        self.bits = self.bits << (8 * len) | u64::from(bits);
        self.len += len;
    }
}

/// The bits of a REX prefix.
const REX: u32 = 0x40;
const REX_W: u32 = 8;
const REX_R: u32 = 4;
const REX_X: u32 = 2;
const REX_B: u32 = 1;

/// The modes of a ModRM byte, and its r/m values that stand for something else than a base.
const NO_DISP: u32 = 0x00;
const DISP_8: u32 = 0x40;
const DISP_32: u32 = 0x80;
const DIRECT: u32 = 0xc0;
const HAS_SIB: u32 = RSP.number() as u32;
const NO_BASE: u32 = RBP.number() as u32;

#[inline(always)]
fn low(reg: Reg) -> u32 {
    u32::from(reg.number()) & 7
}

/// `bit` if the register's number needs a fourth bit.
#[inline(always)]
fn extension(reg: Reg, bit: u32) -> u32 {
    (u32::from(reg.number()) >> 3 & 1) * bit
}

/// Without a REX prefix, the byte registers 4 to 7 are `ah` to `bh`.
#[inline(always)]
fn byte_prefix(opcode: Opcode, flag: u32, reg: Reg) -> u32 {
    if opcode.has(flag) && reg.number() >= 4 { REX } else { 0 }
}

/// Puts the opcode and its prefixes before `tail`.
#[inline(always)]
fn with_opcode(mut tail: Bytes, opcode: Opcode, source: Reg, mut rex: u32) -> Bytes {
    tail.prepend(opcode.byte(), 1);
    rex |= u32::from(opcode.has(Opcode::W)) * REX_W;
    if opcode.has(Opcode::VEX) {
        let last = (!u32::from(source.number()) & 15) << 3 | opcode.prefix();
        if rex & !REX_R == 0 && opcode.map() == 1 {
            tail.prepend(0xc5 | ((!rex & REX_R) << 5 | last) << 8, 2);
        } else {
            tail.prepend(0xc4 | ((!rex & 7) << 5 | opcode.map()) << 8 | ((rex & REX_W) << 4 | last) << 16, 3);
        }
        return tail;
    }
    match opcode.map() {
        0 => {}
        1 => tail.prepend(0x0f, 1),
        map => tail.prepend(if map == 2 { 0x380f } else { 0x3a0f }, 2),
    }
    if rex != 0 {
        tail.prepend(REX | rex, 1);
    }
    if opcode.prefix() != 0 {
        tail.prepend([0, 0x66, 0xf3, 0xf2][opcode.prefix() as usize], 1);
    }
    if opcode.has(Opcode::LOCK | Opcode::FS | Opcode::GS) {
        let segment = if opcode.has(Opcode::FS) { 0x64 } else { 0x65 };
        tail.prepend(if opcode.has(Opcode::LOCK) { 0xf0 } else { segment }, 1);
    }
    tail
}

/// Writes all that comes before the displacement, given ModRM and SIB without the register field.
#[inline(always)]
fn head(buffer: &mut CodeBuffer<Cc>, Fields { opcode, reg, source, .. }: Fields, mut modrm: Bytes, rex: u32) {
    modrm.bits |= u64::from(low(reg) | opcode.extension()) << 3;
    let rex = rex | extension(reg, REX_R) | byte_prefix(opcode, Opcode::BYTE_REG, reg);
    let bytes = with_opcode(modrm, opcode, source, rex);
    buffer.put(bytes.bits, bytes.len);
}

/// Writes an instruction with a ModRM byte.
#[inline(always)]
pub(super) fn write(buffer: &mut CodeBuffer<Cc>, fields: Fields, rm: Operand) {
    let (modrm, rex, disp, disp_len) = match rm {
        Operand::Reg(rm) => {
            let rex = extension(rm, REX_B) | byte_prefix(fields.opcode, Opcode::BYTE_RM, rm);
            (Bytes { bits: (DIRECT | low(rm)).into(), len: 1 }, rex, 0, 0)
        }
        Operand::Memory { base, index, shift, disp } => {
            let (mode, disp_len) = match base {
                None => (NO_DISP, 4),
                Some(base) if disp == 0 && low(base) != NO_BASE => (NO_DISP, 0),
                Some(_) if i8::try_from(disp).is_ok() => (DISP_8, 1),
                Some(_) => (DISP_32, 4),
            };
            let base_bits = base.map_or(NO_BASE, low);
            let modrm = if index == RSP && base.is_some() && base_bits != HAS_SIB {
                Bytes { bits: (mode | base_bits).into(), len: 1 }
            } else {
                let sib = u32::from(shift) << 6 | low(index) << 3 | base_bits;
                Bytes { bits: (mode | HAS_SIB | sib << 8).into(), len: 2 }
            };
            (modrm, extension(index, REX_X) | base.map_or(0, |base| extension(base, REX_B)), disp, disp_len)
        }
    };
    head(buffer, fields, modrm, rex);
    let len = disp_len + fields.opcode.immediate_bytes();
    if len != 0 {
        let disp = u64::from(disp as u32) & ((1 << (8 * disp_len)) - 1);
        buffer.put(disp | u64::from(fields.immediate as u32) << (8 * disp_len), len);
    }
}

/// Writes an instruction whose operand is a 32-bit field that is filled in later: relative to the next instruction in
/// 64-bit mode, and absolute in 32-bit mode. `note` gets the buffer at the field, and the bytes from there to the end.
pub(super) fn write_linked(buffer: &mut CodeBuffer<Cc>, fields: Fields, note: impl FnOnce(&mut CodeBuffer<Cc>, i32)) {
    head(buffer, fields, Bytes { bits: (NO_DISP | NO_BASE).into(), len: 1 }, 0);
    let len = 4 + fields.opcode.immediate_bytes();
    note(buffer, len as i32);
    buffer.put(u64::from(fields.immediate as u32) << 32, len);
}

/// Writes an opcode without a ModRM byte, with the number of `reg` added to it.
#[inline]
pub(super) fn write_plain(buffer: &mut CodeBuffer<Cc>, opcode: Opcode, reg: Reg) {
    let Bytes { bits, len } = with_opcode(Bytes { bits: 0, len: 0 }, opcode, reg, extension(reg, REX_B));
    buffer.put(bits | u64::from(low(reg)) << (8 * (len - 1)), len);
}

/// Writes a call or a jump to a place that the linker knows.
pub(super) fn write_transfer(buffer: &mut CodeBuffer<Cc>, opcode: Opcode, target: RelocTarget) {
    write_plain(buffer, opcode, Reg::int(0));
    buffer.relocate(RelocKind::X86Branch, target, -4);
    buffer.put(0, 4);
}

/// Writes a jump to a label on any condition.
#[inline]
pub(super) fn write_jump(buffer: &mut CodeBuffer<Cc>, cc: Cc, to: Label) {
    match cc {
        Cc::OrderedEqual => {
            let unordered = buffer.label();
            buffer.branch(Cc::Parity, unordered);
            buffer.branch(Cc::Equal, to);
            buffer.bind(unordered);
        }
        Cc::UnorderedOrNotEqual => {
            buffer.branch(Cc::NotEqual, to);
            buffer.branch(Cc::Parity, to);
        }
        _ => buffer.branch(cc, to),
    }
}

/// The recommended instruction of each length that does nothing.
const NOPS: [&[u8]; 9] = [
    &[],
    &[0x90],
    &[0x66, 0x90],
    &[0x0f, 0x1f, 0x00],
    &[0x0f, 0x1f, 0x40, 0],
    &[0x0f, 0x1f, 0x44, 0, 0],
    &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
    &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
    &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
];

impl Branch for Cc {
    /// A 32-bit distance from the end of its instruction, which is this many bytes from the start of the field.
    type Field = u8;

    const MAX_CODE_BYTES: usize = 1 << 30;

    #[inline]
    fn size(self, is_short: bool) -> u32 {
        if is_short { 2 } else { 5 + u32::from(self != Cc::Always) }
    }

    #[inline]
    fn short_form_reaches(self, distance: i64) -> bool {
        i8::try_from(distance - 2).is_ok()
    }

    #[inline]
    fn write(self, is_short: bool, distance: i64, out: &mut Vec<u8>) {
        let [a, b, c, d] = ((distance - i64::from(self.size(is_short))) as i32).to_le_bytes();
        match (self, is_short) {
            (Cc::Always, true) => out.extend_from_slice(&[opcode::SHORT_JUMP.byte() as u8, a]),
            (Cc::Always, false) => out.extend_from_slice(&[opcode::JUMP.byte() as u8, a, b, c, d]),
            (_, true) => out.extend_from_slice(&[opcode::SHORT_JUMP_IF.when(self).byte() as u8, a]),
            (_, false) => out.extend_from_slice(&[0x0f, opcode::JUMP_IF.when(self).byte() as u8, a, b, c, d]),
        }
    }

    fn pad(bytes: u32, out: &mut Vec<u8>) {
        (0..bytes / 8).for_each(|_| out.extend_from_slice(NOPS[8]));
        out.extend_from_slice(NOPS[bytes as usize % 8]);
    }

    fn patch(rest: u8, distance: i64, bytes: &mut [u8]) -> Option<()> {
        bytes[..4].copy_from_slice(&i32::try_from(distance - i64::from(rest)).ok()?.to_le_bytes());
        Some(())
    }
}

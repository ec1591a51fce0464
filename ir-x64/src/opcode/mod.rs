//! Opcodes: all of an instruction's encoding but its operands, in one word.

pub(crate) mod packed;

use ir_core::{PrefetchHint, Type};

use crate::insn::Cc;

/// The opcode byte, its map and prefix, the digit that extends it, the size of its immediate, and flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Opcode(u32);

const MAP_SHIFT: u32 = 8;
const PREFIX_SHIFT: u32 = 10;
const DIGIT_SHIFT: u32 = 12;
const IMMEDIATE_SHIFT: u32 = 16;

/// The escape bytes before an opcode, numbered as VEX numbers them.
#[derive(Clone, Copy)]
enum Map {
    Primary,
    X0F,
    X0F38,
    X0F3A,
}

/// The prefix that is part of an opcode, numbered as VEX numbers it.
#[derive(Clone, Copy)]
enum Prefix {
    X66 = 1,
    XF3,
    XF2,
}

impl Opcode {
    /// The register field holds a digit, not an operand.
    const HAS_DIGIT: u32 = 1 << 15;
    /// REX.W or VEX.W.
    pub(crate) const W: u32 = 1 << 19;
    /// The register field names a byte register.
    pub(crate) const BYTE_REG: u32 = 1 << 20;
    /// The r/m field, if it is a register, names a byte register.
    pub(crate) const BYTE_RM: u32 = 1 << 21;
    pub(crate) const VEX: u32 = 1 << 22;
    pub(crate) const LOCK: u32 = 1 << 23;
    pub(crate) const FS: u32 = 1 << 24;
    pub(crate) const GS: u32 = 1 << 25;
    /// VEX.L, for 256 bits.
    pub(crate) const L: u32 = 1 << 26;

    const fn new(map: Map, byte: u8) -> Opcode {
        Opcode((map as u32) << MAP_SHIFT | byte as u32)
    }

    const fn prefixed(self, prefix: Prefix) -> Opcode {
        Opcode(self.0 | (prefix as u32) << PREFIX_SHIFT)
    }

    const fn digit(self, digit: u8) -> Opcode {
        Opcode(self.0 | Opcode::HAS_DIGIT | (digit as u32) << DIGIT_SHIFT)
    }

    const fn immediate(self, bytes: u32) -> Opcode {
        Opcode(self.0 | bytes << IMMEDIATE_SHIFT)
    }

    /// This opcode with some of the flags above.
    pub(crate) const fn with(self, flags: u32) -> Opcode {
        Opcode(self.0 | flags)
    }

    /// Whether any of these flags is set.
    pub(crate) const fn has(self, flags: u32) -> bool {
        self.0 & flags != 0
    }

    /// Whether the opcode is one byte, with no prefix but what REX its operands need by their numbers and size.
    pub(crate) const fn is_bare(self) -> bool {
        const PREFIXES: u32 = Opcode::BYTE_REG | Opcode::BYTE_RM | Opcode::VEX | Opcode::LOCK | Opcode::FS | Opcode::GS;
        !self.has(3 << MAP_SHIFT | 3 << PREFIX_SHIFT | PREFIXES)
    }

    /// The form for 64 bits if `ty` has them, and otherwise that for 32.
    #[inline]
    pub(crate) const fn wide(self, ty: Type) -> Opcode {
        if matches!(ty, Type::I64 | Type::F64) { self.with(Opcode::W) } else { self }
    }

    /// The form for exactly the size of an integer. That for bytes has the opcode before.
    #[inline]
    pub(crate) const fn sized(self, ty: Type) -> Opcode {
        if !ty.is_narrow() {
            self.wide(ty)
        } else if matches!(ty, Type::I16) {
            self.prefixed(Prefix::X66)
        } else {
            Opcode(self.0 - 1).with(Opcode::BYTE_RM | if self.has(Opcode::HAS_DIGIT) { 0 } else { Opcode::BYTE_REG })
        }
    }

    /// As [`sized`](Self::sized), with an immediate of that size, or of 32 bits at most.
    #[inline]
    pub(crate) fn sized_with_immediate(self, ty: Type) -> Opcode {
        self.sized(ty).immediate(ty.bytes().min(4))
    }

    /// The form of a scalar SSE opcode for a float type.
    #[inline]
    pub(crate) const fn scalar(self, ty: Type) -> Opcode {
        self.prefixed(if matches!(ty, Type::F32) { Prefix::XF3 } else { Prefix::XF2 })
    }

    /// The form of a packed SSE opcode, or of `ucomis`, for a float type.
    pub(crate) const fn packed(self, ty: Type) -> Opcode {
        if matches!(ty, Type::F32) { self } else { self.prefixed(Prefix::X66) }
    }

    /// The form of `jcc`, `setcc` or `cmovcc` for a condition that the flags hold directly.
    #[inline]
    pub(crate) const fn when(self, cc: Cc) -> Opcode {
        Opcode(self.0 + cc as u32)
    }

    pub(crate) const fn byte(self) -> u32 {
        self.0 & 0xff
    }

    pub(crate) const fn map(self) -> u32 {
        self.0 >> MAP_SHIFT & 3
    }

    pub(crate) const fn prefix(self) -> u32 {
        self.0 >> PREFIX_SHIFT & 3
    }

    /// The digit for the register field, or 0.
    pub(crate) const fn extension(self) -> u32 {
        self.0 >> DIGIT_SHIFT & 7
    }

    pub(crate) const fn immediate_bytes(self) -> u32 {
        self.0 >> IMMEDIATE_SHIFT & 7
    }
}

/// The eight operations that share their encodings, by their digit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Alu {
    Add,
    Or,
    Adc,
    Sbb,
    And,
    Sub,
    Xor,
    Cmp,
}

impl Alu {
    /// `reg op= r/m`.
    #[inline]
    pub(crate) const fn to_reg(self) -> Opcode {
        primary(8 * self as u8 + 3)
    }

    /// `r/m op= reg`.
    pub(crate) const fn to_rm(self) -> Opcode {
        primary(8 * self as u8 + 1)
    }

    /// `r/m op= immediate`, in the shortest form for exactly the size of `ty`.
    #[inline]
    pub(crate) fn with_immediate(self, ty: Type, immediate: i32) -> Opcode {
        if ty.bits() > 8 && i8::try_from(immediate).is_ok() {
            primary(0x83).digit(self as u8).sized(ty).immediate(1)
        } else {
            primary(0x81).digit(self as u8).sized_with_immediate(ty)
        }
    }
}

/// The shifts and rotations, by their digit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shift {
    Rol = 0,
    Ror = 1,
    Shl = 4,
    Shr = 5,
    Sar = 7,
}

impl Shift {
    /// Shifts r/m by a constant, in the shortest form.
    pub(crate) const fn by(self, count: i32) -> Opcode {
        if count == 1 { primary(0xd1) } else { primary(0xc1).immediate(1) }.digit(self as u8)
    }

    /// Shifts r/m by `cl`.
    pub(crate) const fn by_cl(self) -> Opcode {
        primary(0xd3).digit(self as u8)
    }

    /// BMI2's `reg = r/m shifted by source`, which rotations lack.
    pub(crate) const fn by_any(self) -> Option<Opcode> {
        let opcode = Opcode::new(Map::X0F38, 0xf7).with(Opcode::VEX);
        match self {
            Shift::Shl => Some(opcode.prefixed(Prefix::X66)),
            Shift::Shr => Some(opcode.prefixed(Prefix::XF2)),
            Shift::Sar => Some(opcode.prefixed(Prefix::XF3)),
            Shift::Rol | Shift::Ror => None,
        }
    }
}

const fn primary(byte: u8) -> Opcode {
    Opcode::new(Map::Primary, byte)
}

const fn escaped(byte: u8) -> Opcode {
    Opcode::new(Map::X0F, byte)
}

/// A table of an opcode for each type, since a `match` would be an indirect jump for each load and store.
macro_rules! by_type {
    (|$ty:ident| $opcode:expr) => {
        const {
            let (mut table, mut index) = ([UD2; Type::ALL.len()], 0);
            while index < table.len() {
                let $ty = Type::ALL[index];
                (table[index], index) = ($opcode, index + 1);
            }
            table
        }
    };
}

/// `reg = r/m`, zero-extended if `ty` is narrower than 32 bits.
#[inline]
pub(crate) const fn load(ty: Type) -> Opcode {
    by_type!(|ty| match ty {
        Type::Bool | Type::I8 => escaped(0xb6).with(Opcode::BYTE_RM),
        Type::I16 => escaped(0xb7),
        Type::F32 | Type::F64 => escaped(0x10).scalar(ty),
        _ if ty.is_vector() => MOVUPS_LOAD.long(ty),
        _ => MOV.wide(ty),
    })[ty as usize]
}

/// `r/m = reg`.
#[inline]
pub(crate) const fn store(ty: Type) -> Opcode {
    by_type!(|ty| match ty {
        Type::F32 | Type::F64 => escaped(0x11).scalar(ty),
        _ if ty.is_vector() => MOVUPS_STORE.long(ty),
        _ => primary(0x89).sized(ty),
    })[ty as usize]
}

/// `reg = r/m`, sign-extended from `from` to `to`, or to 32 bits at least.
pub(crate) const fn sign_extend(from: Type, to: Type) -> Opcode {
    match from {
        Type::I8 => escaped(0xbe).with(Opcode::BYTE_RM),
        Type::I16 => escaped(0xbf),
        _ => primary(0x63),
    }
    .wide(to)
}

/// `reg = r/m * immediate`.
pub(crate) fn multiply_by(immediate: i32) -> Opcode {
    if i8::try_from(immediate).is_ok() { primary(0x6b).immediate(1) } else { primary(0x69).immediate(4) }
}

/// `reg = r/m`, rounded in the mode that the immediate gives.
pub(crate) const fn round(ty: Type) -> Opcode {
    Opcode::new(Map::X0F3A, if matches!(ty, Type::F32) { 0x0a } else { 0x0b }).prefixed(Prefix::X66).immediate(1)
}

/// `reg = ±(source * r/m) ± reg` or, unless `accumulates`, `reg = ±(source * reg) ± r/m`.
pub(crate) const fn fused_multiply_add(accumulates: bool, negates_product: bool, negates_addend: bool) -> Opcode {
    let byte = 0xa9 + 0x10 * accumulates as u8 + 4 * negates_product as u8 + 2 * negates_addend as u8;
    Opcode::new(Map::X0F38, byte).prefixed(Prefix::X66).with(Opcode::VEX)
}

/// Continues the CRC32C in `reg` over a `ty` in r/m, which does not have 16 bits.
pub(crate) const fn crc32c(ty: Type) -> Opcode {
    let opcode = Opcode::new(Map::X0F38, 0xf0 + !ty.is_narrow() as u8).prefixed(Prefix::XF2).wide(ty);
    if ty.is_narrow() { opcode.with(Opcode::BYTE_RM) } else { opcode }
}

pub(crate) const fn prefetch(hint: PrefetchHint) -> Opcode {
    match hint {
        PrefetchHint::Once => escaped(0x18).digit(0),
        PrefetchHint::Read => escaped(0x18).digit(1),
        PrefetchHint::Later => escaped(0x18).digit(2),
        PrefetchHint::Write => escaped(0x0d).digit(1),
    }
}

/// Pushes a float in memory on the x87 stack.
pub(crate) const fn x87_load(ty: Type) -> Opcode {
    primary(if matches!(ty, Type::F32) { 0xd9 } else { 0xdd }).digit(0)
}

/// Pops the x87 stack into a float in memory.
pub(crate) const fn x87_store(ty: Type) -> Opcode {
    x87_load(ty).digit(3)
}

// With a ModRM byte, on integers.
pub(crate) const MOV: Opcode = primary(0x8b);
pub(crate) const MOV_IMMEDIATE: Opcode = primary(0xc7).digit(0);
pub(crate) const MOVBE_LOAD: Opcode = Opcode::new(Map::X0F38, 0xf0);
pub(crate) const MOVBE_STORE: Opcode = Opcode::new(Map::X0F38, 0xf1);
pub(crate) const LEA: Opcode = primary(0x8d);
pub(crate) const TEST: Opcode = primary(0x85);
pub(crate) const TEST_IMMEDIATE: Opcode = primary(0xf7).digit(0);
pub(crate) const NOT: Opcode = primary(0xf7).digit(2);
pub(crate) const NEG: Opcode = primary(0xf7).digit(3);
pub(crate) const MUL: Opcode = primary(0xf7).digit(4);
pub(crate) const IMUL_WIDENING: Opcode = primary(0xf7).digit(5);
pub(crate) const DIV: Opcode = primary(0xf7).digit(6);
pub(crate) const IDIV: Opcode = primary(0xf7).digit(7);
pub(crate) const IMUL: Opcode = escaped(0xaf);
pub(crate) const CMOV: Opcode = escaped(0x40);
pub(crate) const SET: Opcode = escaped(0x90).digit(0).with(Opcode::BYTE_RM);
pub(crate) const BT: Opcode = escaped(0xa3);
pub(crate) const BT_IMMEDIATE: Opcode = escaped(0xba).digit(4).immediate(1);
pub(crate) const BSF: Opcode = escaped(0xbc);
pub(crate) const BSR: Opcode = escaped(0xbd);
pub(crate) const TZCNT: Opcode = BSF.prefixed(Prefix::XF3);
pub(crate) const LZCNT: Opcode = BSR.prefixed(Prefix::XF3);
pub(crate) const POPCNT: Opcode = escaped(0xb8).prefixed(Prefix::XF3);
pub(crate) const ANDN: Opcode = Opcode::new(Map::X0F38, 0xf2).with(Opcode::VEX);
pub(crate) const BLSI: Opcode = Opcode::new(Map::X0F38, 0xf3).digit(3).with(Opcode::VEX);
pub(crate) const BLSR: Opcode = Opcode::new(Map::X0F38, 0xf3).digit(1).with(Opcode::VEX);
pub(crate) const RORX: Opcode = Opcode::new(Map::X0F3A, 0xf0).prefixed(Prefix::XF2).immediate(1).with(Opcode::VEX);
pub(crate) const PEXT: Opcode = Opcode::new(Map::X0F38, 0xf5).prefixed(Prefix::XF3).with(Opcode::VEX);
pub(crate) const PDEP: Opcode = Opcode::new(Map::X0F38, 0xf5).prefixed(Prefix::XF2).with(Opcode::VEX);
pub(crate) const MOVNTI: Opcode = escaped(0xc3);
pub(crate) const XCHG: Opcode = primary(0x87);
pub(crate) const LOCK_XADD: Opcode = escaped(0xc1).with(Opcode::LOCK);
pub(crate) const LOCK_CMPXCHG: Opcode = escaped(0xb1).with(Opcode::LOCK);
pub(crate) const LOCK_CMPXCHG8B: Opcode = escaped(0xc7).digit(1).with(Opcode::LOCK);
pub(crate) const CALL_INDIRECT: Opcode = primary(0xff).digit(2);
pub(crate) const JUMP_INDIRECT: Opcode = primary(0xff).digit(4);

// With a ModRM byte, on SSE registers.
pub(crate) const MOVAPS: Opcode = escaped(0x28);
pub(crate) const MOVUPS_LOAD: Opcode = escaped(0x10);
pub(crate) const MOVUPS_STORE: Opcode = escaped(0x11);
pub(crate) const HALF_TO_FLOAT: Opcode = Opcode::new(Map::X0F38, 0x13).prefixed(Prefix::X66).with(Opcode::VEX);
/// Its result is in r/m. An immediate of zero rounds to nearest.
pub(crate) const FLOAT_TO_HALF: Opcode =
    Opcode::new(Map::X0F3A, 0x1d).prefixed(Prefix::X66).immediate(1).with(Opcode::VEX);
pub(crate) const MOVD_TO_FLOAT: Opcode = escaped(0x6e).prefixed(Prefix::X66);
pub(crate) const MOVD_FROM_FLOAT: Opcode = escaped(0x7e).prefixed(Prefix::X66);
pub(crate) const UNPCKLPD: Opcode = escaped(0x14).prefixed(Prefix::X66);
pub(crate) const UNPCKHPD: Opcode = escaped(0x15).prefixed(Prefix::X66);
pub(crate) const LDMXCSR: Opcode = escaped(0xae).digit(2);
pub(crate) const STMXCSR: Opcode = escaped(0xae).digit(3);
pub(crate) const UCOMIS: Opcode = escaped(0x2e);
pub(crate) const INT_TO_FLOAT: Opcode = escaped(0x2a);
pub(crate) const FLOAT_TO_INT: Opcode = escaped(0x2c);
pub(crate) const SQRT: Opcode = escaped(0x51);
pub(crate) const ANDPS: Opcode = escaped(0x54);
pub(crate) const ANDNPS: Opcode = escaped(0x55);
pub(crate) const ORPS: Opcode = escaped(0x56);
pub(crate) const XORPS: Opcode = escaped(0x57);
pub(crate) const FADD: Opcode = escaped(0x58);
pub(crate) const FMUL: Opcode = escaped(0x59);
pub(crate) const FLOAT_TO_FLOAT: Opcode = escaped(0x5a);
pub(crate) const FSUB: Opcode = escaped(0x5c);
pub(crate) const FMIN: Opcode = escaped(0x5d);
pub(crate) const FDIV: Opcode = escaped(0x5e);
pub(crate) const FMAX: Opcode = escaped(0x5f);
pub(crate) const COMPARE_TO_MASK: Opcode = escaped(0xc2).immediate(1);

// Without a ModRM byte. Those that take a register add its number to the opcode.
pub(crate) const PUSH: Opcode = primary(0x50);
pub(crate) const POP: Opcode = primary(0x58);
pub(crate) const MOV_TO_REG: Opcode = primary(0xb8);
pub(crate) const BSWAP: Opcode = escaped(0xc8);
pub(crate) const CDQ: Opcode = primary(0x99);
pub(crate) const REP_MOVSB: Opcode = primary(0xa4).prefixed(Prefix::XF3);
pub(crate) const RET: Opcode = primary(0xc3);
pub(crate) const RET_POPPING: Opcode = primary(0xc2);
pub(crate) const CALL: Opcode = primary(0xe8);
pub(crate) const JUMP: Opcode = primary(0xe9);
pub(crate) const JUMP_IF: Opcode = escaped(0x80);
pub(crate) const SHORT_JUMP: Opcode = primary(0xeb);
pub(crate) const SHORT_JUMP_IF: Opcode = primary(0x70);
pub(crate) const PAUSE: Opcode = primary(0x90).prefixed(Prefix::XF3);
pub(crate) const INT3: Opcode = primary(0xcc);
pub(crate) const UD2: Opcode = escaped(0x0b);

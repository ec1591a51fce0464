//! The opcodes that work on all lanes of a vector.

use ir_core::{Op, Type};

use super::{Map, Opcode, Prefix, escaped};

const fn sse2(byte: u8) -> Opcode {
    escaped(byte).prefixed(Prefix::X66)
}

/// An opcode of SSSE3 or later.
const fn later(byte: u8) -> Opcode {
    Opcode::new(Map::X0F38, byte).prefixed(Prefix::X66)
}

/// An opcode of SSSE3 or later that has an immediate.
const fn controlled(byte: u8) -> Opcode {
    Opcode::new(Map::X0F3A, byte).prefixed(Prefix::X66).immediate(1)
}

/// 0 for bytes, up to 3 for 64 bits.
fn size(ty: Type) -> u8 {
    ty.lane().bytes().ilog2() as u8
}

impl Opcode {
    /// The form for 256 bits, if `ty` has them.
    pub(crate) const fn long(self, ty: Type) -> Opcode {
        if ty.bits() == 256 { self.with(Opcode::L) } else { self }
    }

    /// Whether a packed opcode came after SSE2.
    pub(crate) fn is_later(self) -> bool {
        self.map() > Map::X0F as u32
    }

    /// The form of a scalar fused multiply-add for a float or for a vector.
    pub(crate) fn fused_on(self, ty: Type) -> Opcode {
        Opcode(self.0 - u32::from(ty.is_vector())).wide(ty.lane()).long(ty)
    }
}

/// The one instruction for an operation on integer lanes of the type that `operand` has.
pub(crate) fn on_ints(op: Op, operand: Type) -> Option<Opcode> {
    let by_size: &[Option<Opcode>] = match op {
        Op::And => return Some(AND),
        Op::Or => return Some(OR),
        Op::Xor => return Some(XOR),
        Op::Add => &[Some(sse2(0xfc)), Some(sse2(0xfd)), Some(sse2(0xfe)), Some(ADD_LONGS)],
        Op::Sub => &[Some(sse2(0xf8)), Some(sse2(0xf9)), Some(sse2(0xfa)), Some(sse2(0xfb))],
        Op::Mul => &[None, Some(sse2(0xd5)), Some(later(0x40))],
        Op::SMulHigh => &[None, Some(sse2(0xe5))],
        Op::UMulHigh => &[None, Some(sse2(0xe4))],
        Op::Abs => &[Some(later(0x1c)), Some(later(0x1d)), Some(later(0x1e))],
        Op::SMin => &[Some(later(0x38)), Some(sse2(0xea)), Some(later(0x39))],
        Op::SMax => &[Some(later(0x3c)), Some(sse2(0xee)), Some(later(0x3d))],
        Op::UMin => &[Some(sse2(0xda)), Some(later(0x3a)), Some(later(0x3b))],
        Op::UMax => &[Some(sse2(0xde)), Some(later(0x3e)), Some(later(0x3f))],
        Op::SAddSat => &[Some(sse2(0xec)), Some(sse2(0xed))],
        Op::UAddSat => &[Some(ADD_BYTES_SATURATING), Some(sse2(0xdd))],
        Op::SSubSat => &[Some(sse2(0xe8)), Some(sse2(0xe9))],
        Op::USubSat => &[Some(sse2(0xd8)), Some(sse2(0xd9))],
        Op::UAverage => &[Some(sse2(0xe0)), Some(sse2(0xe3))],
        Op::DotPairs => &[None, Some(sse2(0xf5))],
        Op::SumDistances => &[Some(sse2(0xf6))],
        Op::SNarrow => &[None, Some(sse2(0x63)), Some(sse2(0x6b))],
        Op::UNarrow => &[None, Some(sse2(0x67)), Some(later(0x2b))],
        Op::Bitmask => &[Some(sse2(0xd7)), None, Some(escaped(0x50)), Some(sse2(0x50))],
        _ => &[],
    };
    *by_size.get(usize::from(size(operand)))?
}

/// The one instruction for an operation on float lanes.
pub(crate) fn on_floats(op: Op, ty: Type) -> Option<Opcode> {
    let opcode = match op {
        Op::FAdd => super::FADD,
        Op::FSub => super::FSUB,
        Op::FMul => super::FMUL,
        Op::FDiv => super::FDIV,
        Op::Sqrt => super::SQRT,
        Op::Floor | Op::Ceil | Op::FTrunc | Op::Nearest => return Some(controlled(0x06 + size(ty))),
        _ => return None,
    };
    Some(opcode.packed(ty.lane()))
}

/// The one instruction for a conversion between these lanes.
pub(crate) fn conversion(op: Op, to: Type, from: Type) -> Option<Opcode> {
    Some(match (op, from.lane(), to.lane()) {
        (Op::Sext | Op::Zext, ..) => {
            let first = if op == Op::Sext { 0x20 } else { 0x30 } + [0, 3, 5][usize::from(size(from))];
            later(first + size(to) - size(from) - 1)
        }
        (Op::SIntToFloat, Type::I32, Type::F32) => escaped(0x5b),
        (Op::SIntToFloat, Type::I32, Type::F64) => escaped(0xe6).prefixed(Prefix::XF3),
        (Op::FloatToSInt, Type::F32, Type::I32) => escaped(0x5b).prefixed(Prefix::XF3),
        (Op::FloatToSInt, Type::F64, Type::I32) => sse2(0xe6),
        (Op::FloatConvert, from, _) => super::FLOAT_TO_FLOAT.packed(from),
        _ => return None,
    })
}

pub(crate) fn equal(ty: Type) -> Opcode {
    if size(ty) == 3 { later(0x29) } else { sse2(0x74 + size(ty)) }
}

pub(crate) fn greater(ty: Type) -> Opcode {
    if size(ty) == 3 { later(0x37) } else { sse2(0x64 + size(ty)) }
}

/// The forms of a shift of lanes above 8 bits.
pub(crate) struct Shifts {
    /// Shifts r/m into `source`.
    pub by_immediate: Opcode,
    /// The count is the low 64 bits of a vector.
    pub by_scalar: Opcode,
    /// AVX2 has it for lanes above 16 bits.
    pub by_lanes: Opcode,
}

pub(crate) fn shifts(op: Op, ty: Type) -> Shifts {
    let (digit, by_lanes) = match op {
        Op::LShr => (2, 0x45),
        Op::AShr => (4, 0x46),
        _ => (6, 0x47),
    };
    Shifts {
        by_immediate: sse2(0x70 + size(ty)).digit(digit).immediate(1),
        by_scalar: sse2(0xc0 + 8 * digit + size(ty)),
        by_lanes: later(by_lanes).wide(ty.lane()),
    }
}

/// Interleaves the lower or the upper halves of `lanes` lanes in each 128 bits.
pub(crate) fn interleave(lanes: usize, is_upper: bool) -> Opcode {
    sse2(if lanes == 2 { 0x6c + u8::from(is_upper) } else { 0x64 - lanes.ilog2() as u8 + 8 * u8::from(is_upper) })
}

/// AVX2's copy of lane 0 to all lanes.
pub(crate) fn broadcast(ty: Type) -> Opcode {
    later([0x78, 0x79, 0x58, 0x59][usize::from(size(ty))])
}

/// Replaces the lane that the immediate names with an integer in r/m.
pub(crate) fn insert(ty: Type) -> Opcode {
    match size(ty) {
        0 => controlled(0x20),
        1 => sse2(0xc4).immediate(1),
        _ => controlled(0x22).wide(ty.lane()),
    }
}

/// SSE4.1's copy of the lane that the immediate names to r/m.
pub(crate) fn extract(ty: Type) -> Opcode {
    controlled(0x14 + size(ty).min(2)).wide(ty.lane())
}

/// AVX's choice between `source` and r/m by the top bit of each lane of the register that the immediate names.
pub(crate) fn blend_by_mask(ty: Type) -> Opcode {
    controlled(if ty.lane().is_float() { 0x48 + size(ty) } else { 0x4c })
}

/// AVX's load or store of the lanes, of 32 or 64 bits, whose top bit is set in `source`.
pub(crate) fn masked_move(ty: Type, is_store: bool) -> Opcode {
    later(0x2a + size(ty) + 2 * u8::from(is_store)).with(Opcode::VEX).long(ty)
}

/// AVX2's gather with indices as wide as the lanes. It clears its mask, which is `source`.
pub(crate) fn gather(ty: Type) -> Opcode {
    later(0x8e + size(ty)).with(Opcode::VEX).wide(ty.lane()).long(ty)
}

/// A round of AES or of its inverse on `source`, with the key in r/m. The last round does not mix.
pub(crate) fn aes_round(is_inverse: bool, is_last: bool) -> Opcode {
    later(0xdc + 2 * u8::from(is_inverse) + u8::from(is_last))
}

pub(crate) const AES_UNMIX: Opcode = later(0xdb);
/// Bit 0 of the immediate picks the lane of `source`, and bit 4 that of r/m.
pub(crate) const MULTIPLY_CARRYLESS: Opcode = controlled(0x44);
pub(crate) const STREAM: Opcode = sse2(0xe7);
pub(crate) const AND: Opcode = sse2(0xdb);
/// `!source & r/m`.
pub(crate) const AND_NOT: Opcode = sse2(0xdf);
pub(crate) const OR: Opcode = sse2(0xeb);
pub(crate) const XOR: Opcode = sse2(0xef);
pub(crate) const ADD_BYTES_SATURATING: Opcode = sse2(0xdc);
pub(crate) const ADD_LONGS: Opcode = sse2(0xd4);
/// The 64-bit products of the even words.
pub(crate) const MULTIPLY_UNSIGNED: Opcode = sse2(0xf4);
pub(crate) const MULTIPLY_SIGNED: Opcode = later(0x28);
pub(crate) const MULTIPLY_Q15: Opcode = later(0x0b);
/// The sums of neighbouring products of the unsigned bytes of `source` and the signed ones of r/m.
pub(crate) const DOT_BYTES: Opcode = later(0x04);
/// Unlike [`extract`], it writes the register field, and is part of SSE2.
pub(crate) const EXTRACT_SHORT: Opcode = sse2(0xc5).immediate(1);
pub(crate) const INSERT_WORD: Opcode = controlled(0x21);
pub(crate) const INSERT_HALF: Opcode = controlled(0x18);
pub(crate) const EXTRACT_HALF: Opcode = controlled(0x19);
pub(crate) const SHUFFLE_BYTES: Opcode = later(0x00);
pub(crate) const SHUFFLE_LOW_SHORTS: Opcode = escaped(0x70).prefixed(Prefix::XF2).immediate(1);
pub(crate) const SHUFFLE_HIGH_SHORTS: Opcode = escaped(0x70).prefixed(Prefix::XF3).immediate(1);
pub(crate) const SHUFFLE_WORDS: Opcode = sse2(0x70).immediate(1);
/// Two words of `source`, then two of r/m.
pub(crate) const SHUFFLE_TWO: Opcode = escaped(0xc6).immediate(1);
pub(crate) const BLEND_SHORTS: Opcode = controlled(0x0e);
pub(crate) const BLEND_WORDS: Opcode = controlled(0x0c);
/// Shifts `source` and r/m, as one number, right by some bytes.
pub(crate) const ALIGN_BYTES: Opcode = controlled(0x0f);
/// These three cross the halves of 256 bits. The first has its indices in `source`.
pub(crate) const PERMUTE_WORDS: Opcode = later(0x36);
pub(crate) const PERMUTE_QUARTERS: Opcode = controlled(0x00).with(Opcode::W);
pub(crate) const PERMUTE_HALVES: Opcode = controlled(0x06);
pub(crate) const CLEAR_UPPER_HALVES: Opcode = escaped(0x77).with(Opcode::VEX);

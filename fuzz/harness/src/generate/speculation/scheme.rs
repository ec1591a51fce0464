//! Tagging schemes, and the many ways to write their boxing, unboxing and tests.

use ir_core::{FloatCond, IntCond, NodeWriter, Op, Type, Value};

use super::Region;
use crate::generate::Choices;

/// What a word holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Int,
    Float,
    Address,
}

/// How one program boxes its values.
#[derive(Clone, Copy)]
pub(in crate::generate) struct Scheme {
    pub(super) word: Type,
    /// The type of an unboxed integer. If it is the word's, boxing loses its top bits.
    pub(super) payload: Type,
    /// The type of an unboxed float, if there are any.
    pub(super) float: Option<Type>,
    tag_width: u32,
    /// The tag's lowest bit.
    tag_position: u32,
    /// The payload's lowest bit.
    pub(super) shift: u32,
    /// By kind.
    tags: [u128; 3],
    pub(super) extension: Op,
    /// What combines a tag and a payload.
    join: Op,
    /// A bit of the payload that boxing an integer sets as well. Such a box only looks like one.
    stray_bit: u128,
    /// What NaN boxing adds to the bits of a double.
    float_offset: u128,
    pub(super) canonicalizes: bool,
    /// Which way it tests and unboxes.
    habit: usize,
}

/// The top 16 bits of the first NaN that is a tag.
const FIRST_TAG: u128 = 0xfff9;

impl Scheme {
    pub(super) fn new(choices: &mut Choices<'_>) -> Scheme {
        use Type::{F32, F64, I8, I16, I32, I64};
        let (word, payload) =
            choices.pick(&[(I64, I32), (I64, I32), (I64, I32), (I64, I64), (I32, I32), (I32, I16), (I16, I8)]);
        let (room, tag_width) = (word.bits() - payload.bits(), choices.pick(&[3, 1, 2]));
        let first = choices.below(8) as u128;
        let mut scheme = Scheme {
            word,
            payload,
            float: (room == 32).then_some(F32),
            tag_width,
            tag_position: 0,
            shift: choices.pick(&[tag_width, room.max(tag_width)]),
            tags: [first, first + 1, first + 3],
            extension: choices.pick(&[Op::Sext, Op::Sext, Op::Zext]),
            join: choices.pick(&[Op::Or, Op::Or, Op::Add, Op::Xor]),
            stray_bit: 0,
            float_offset: 0,
            canonicalizes: choices.one_in(2),
            habit: choices.below(12),
        };
        let layout = choices.below(3);
        if room > 0 && layout > 0 {
            scheme.tag_width = choices.pick(&[16, 16, 8, 4]).min(room);
            (scheme.shift, scheme.extension) = (0, Op::Zext);
            if room == 32 && layout == 2 {
                let offset = choices.pick(&[0, 0, 1, 2, 7]);
                (scheme.tag_width, scheme.float, scheme.float_offset) = (16, Some(F64), offset << 48);
                scheme.tags = [first % 4, 0, 5].map(|tag| FIRST_TAG + tag + offset);
            } else if choices.one_in(2) {
                scheme.tags = scheme.tags.map(|tag| !tag);
            }
            scheme.tag_position = word.bits() - scheme.tag_width;
        }
        scheme.tags = scheme.tags.map(|tag| tag & ((1 << scheme.tag_width) - 1));
        if choices.one_in(10) {
            scheme.stray_bit = 1 << (scheme.shift + choices.pick(&[payload.bits() - 1, 2])).min(word.bits() - 1);
        }
        scheme
    }

    pub(super) fn has_low_tags(self) -> bool {
        self.tag_position == 0
    }

    pub(super) fn can_box_addresses(self) -> bool {
        self.word == Type::POINTER
    }

    /// Whether boxing keeps this integer.
    pub(super) fn keeps(self, bits: u128) -> bool {
        let shifted_back = self.word.signed((bits << self.shift) & self.word.mask()) >> self.shift;
        self.stray_bit == 0 && (self.word != self.payload || shifted_back == self.word.signed(bits))
    }

    /// The tag in its place.
    pub(super) fn tag(self, kind: Kind) -> u128 {
        self.tags[kind as usize] << self.tag_position
    }

    fn tag_mask(self) -> u128 {
        ((1 << self.tag_width) - 1) << self.tag_position
    }

    /// The bits of a boxed integer that neither the test nor unboxing looks at.
    pub(super) fn spare_bits(self) -> u128 {
        self.word.mask() & !(self.tag_mask() | self.payload.mask() << self.shift)
    }

    fn is_double(self, kind: Kind) -> bool {
        kind == Kind::Float && self.float == Some(Type::F64)
    }
}

impl Region<'_, '_, '_> {
    pub(super) fn boxed(&mut self, kind: Kind, value: Value) -> Value {
        let scheme = self.scheme;
        let value = if kind == Kind::Float { self.float_bits(value) } else { value };
        if scheme.is_double(kind) {
            return self.unless_zero(Op::Add, value, scheme.float_offset);
        }
        let wide = self.f.resize(scheme.extension, scheme.word, value);
        let placed = if kind == Kind::Address { wide } else { self.unless_zero(Op::Shl, wide, scheme.shift.into()) };
        self.unless_zero(scheme.join, placed, scheme.tag(kind) | if kind == Kind::Int { scheme.stray_bit } else { 0 })
    }

    fn float_bits(&mut self, value: Value) -> Value {
        let ty = self.type_of(value);
        if !self.scheme.canonicalizes {
            return self.convert(Op::Bitcast, ty.as_int(), value);
        }
        let (is_nan, nan) = (self.fcmp(FloatCond::Unordered, value, value), ir_core::eval::from_f64(ty, f64::NAN));
        if self.scheme.habit.is_multiple_of(2) {
            let nan = self.constant(ty, nan);
            let canonical = self.select(is_nan, nan, value);
            return self.convert(Op::Bitcast, ty.as_int(), canonical);
        }
        let (nan, bits) = (self.constant(ty.as_int(), nan), self.convert(Op::Bitcast, ty.as_int(), value));
        self.select(is_nan, nan, bits)
    }

    fn habit(&mut self) -> usize {
        if self.one_in(8) { self.below(12) } else { self.scheme.habit }
    }

    pub(super) fn has_tag(&mut self, kind: Kind, word: Value) -> Value {
        let scheme = self.scheme;
        let (tag, mask) = (scheme.tag(kind), scheme.tag_mask());
        if scheme.is_double(kind) {
            let bits = self.unless_zero(Op::Sub, word, scheme.float_offset);
            if self.habit().is_multiple_of(3) {
                let top = self.binary_const(Op::LShr, bits, 48);
                return self.icmp_const(IntCond::Ult, top, FIRST_TAG);
            }
            return self.icmp_const(IntCond::Ult, bits, FIRST_TAG << 48);
        }
        let (found, wanted) = match (self.habit() % 4, scheme.has_low_tags()) {
            (0, _) => (self.binary_const(Op::And, word, mask), tag),
            (1, true) => {
                let byte = self.convert(Op::Trunc, Type::I8, word);
                (self.binary_const(Op::And, byte, mask), tag)
            }
            (_, true) => {
                let op = if scheme.join == Op::Xor { Op::Xor } else { Op::Sub };
                let cleared = self.binary_const(op, word, tag);
                (self.binary_const(Op::And, cleared, mask), 0)
            }
            (1, false) if tag == mask => return self.icmp_const(IntCond::Uge, word, tag),
            (1, false) => {
                let cleared = self.binary_const(Op::Sub, word, tag);
                return self.icmp_const(IntCond::Ult, cleared, 1 << scheme.tag_position);
            }
            (2, false) => (self.binary_const(Op::LShr, word, scheme.tag_position.into()), tag >> scheme.tag_position),
            (_, false) => {
                let top = self.binary_const(Op::AShr, word, scheme.tag_position.into());
                let wanted = (scheme.word.signed(tag) >> scheme.tag_position) as u128;
                (self.convert(Op::Trunc, scheme.payload, top), wanted & scheme.payload.mask())
            }
        };
        self.icmp_const(IntCond::Eq, found, wanted)
    }

    /// The value in a word that has this kind.
    pub(super) fn unboxed(&mut self, kind: Kind, word: Value) -> Value {
        let scheme = self.scheme;
        if scheme.is_double(kind) {
            let bits = self.unless_zero(Op::Sub, word, scheme.float_offset);
            return self.convert(Op::Bitcast, Type::F64, bits);
        }
        let untagged = match self.habit() / 3 {
            1 => self.unless_zero(Op::Sub, word, scheme.tag(kind)),
            2 => self.unless_zero(Op::Xor, word, scheme.tag(kind)),
            habit if habit == 3 || kind == Kind::Address => {
                self.binary_const(Op::And, word, scheme.word.mask() & !scheme.tag_mask())
            }
            _ => word,
        };
        if kind == Kind::Address {
            return untagged;
        }
        let is_signed = scheme.extension == Op::Sext || scheme.word == scheme.payload;
        let shifted = self.unless_zero(if is_signed { Op::AShr } else { Op::LShr }, untagged, scheme.shift.into());
        let bits = self.f.resize(Op::Zext, scheme.payload, shifted);
        if kind == Kind::Float { self.convert(Op::Bitcast, Type::F32, bits) } else { bits }
    }

    /// The value in a word, behind a check of its tag.
    pub(super) fn checked_unboxed(&mut self, kind: Kind, word: Value) -> Value {
        let has_tag = self.has_tag(kind, word);
        self.check(has_tag);
        self.unboxed(kind, word)
    }

    /// A word that the compiler knows nothing of. Boxing its payload again may give another.
    pub(super) fn hidden_word(&mut self, kind: Kind, value: Value) -> Value {
        let (word, scheme) = (self.boxed(kind, value), self.scheme);
        let dirt = if kind == Kind::Int && self.one_in(3) { scheme.spare_bits() & 0x5a3c_69e1_a5c3_96f7 } else { 0 };
        let word = self.unless_zero(Op::Xor, word, dirt);
        self.unary(Op::Opaque, word)
    }

    /// A word that is not of this kind.
    pub(super) fn word_of_other_kind(&mut self, kind: Kind) -> Value {
        let scheme = self.scheme;
        let tag =
            if scheme.is_double(kind) { scheme.tag(Kind::Int) } else { scheme.tag(kind) ^ 1 << scheme.tag_position };
        self.maybe_hidden(scheme.word, tag | 0x20)
    }
}

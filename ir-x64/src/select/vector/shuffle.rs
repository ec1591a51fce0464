//! The shuffles that are one instruction. Legalization makes the others of these, of swizzles and of blends.

use ir_core::machine::VReg;
use ir_core::{Node, Op, Pattern, Type, Value, Vector};

use super::X64Selector;
use crate::Features;
use crate::opcode::{Opcode, packed};

/// An instruction for a shuffle.
#[derive(Clone, Copy)]
pub(super) enum Plan {
    /// It reads the first operand, and has this immediate.
    Unary(Opcode, i32),
    /// It reads the operands at these positions, and has this immediate.
    Binary(Opcode, [usize; 2], i32),
    /// It permutes the eight words of the first operand by a constant.
    Words(Pattern),
}

/// An immediate with a field of `bits` bits for each of `fields`.
fn immediate(bits: usize, fields: impl DoubleEndedIterator<Item = usize>) -> i32 {
    fields.rfold(0, |immediate, field| immediate << bits | field as i32)
}

/// Two bits for each of four lanes: where among four it comes from.
fn selectors(sources: &[u8]) -> i32 {
    immediate(2, sources.iter().map(|&source| usize::from(source % 4)))
}

pub(super) fn plan(features: Features, ty: Type, pattern: Pattern) -> Option<Plan> {
    let words = pattern.regrouped(ty.bytes() as usize / 4);
    if let Some(plan) = words.and_then(|words| blend(packed::BLEND_WORDS, words)).filter(|_| features.has_sse41()) {
        Some(plan)
    } else if ty.bits() == 256 {
        in_each_half(pattern).and_then(|half| within_128(features, half)).or_else(|| across_halves(ty, pattern))
    } else {
        within_128(features, pattern).or_else(|| one_word(words?).filter(|_| features.has_sse41()))
    }
}

/// A pattern that leaves every lane in its place.
fn blend(opcode: Opcode, pattern: Pattern) -> Option<Plan> {
    let operands = (0..pattern.len()).map(|lane| pattern.source(lane) / pattern.len());
    let is_blend = (0..pattern.len()).all(|lane| pattern.source(lane) % pattern.len() == lane);
    is_blend.then(|| Plan::Binary(opcode, [0, 1], immediate(1, operands)))
}

/// The pattern of 128 bits that one of 256 applies to the low halves, and again to the high ones.
fn in_each_half(pattern: Pattern) -> Option<Pattern> {
    let (lanes, half) = (pattern.len(), pattern.len() / 2);
    let low = Pattern::from_fn(half, |lane| pattern.source(lane) / lanes * half + pattern.source(lane) % half);
    let source = |lane| low.source(lane % half) / half * lanes + lane / half * half + low.source(lane % half) % half;
    pattern.is(source).then_some(low)
}

fn within_128(features: Features, pattern: Pattern) -> Option<Plan> {
    let (words, shorts, bytes) = (pattern.regrouped(4), pattern.regrouped(8), pattern.subdivided(16));
    let keeps = |lanes: &[u8], first: u8| lanes.iter().copied().eq(first..first + 4);
    match (words, shorts) {
        _ if !pattern.is_unary() => {}
        (Some(words), _) => return Some(Plan::Unary(packed::SHUFFLE_WORDS, selectors(&words))),
        (_, Some(shorts)) if keeps(&shorts[4..], 4) && shorts[..4].iter().all(|&source| source < 4) => {
            return Some(Plan::Unary(packed::SHUFFLE_LOW_SHORTS, selectors(&shorts[..4])));
        }
        (_, Some(shorts)) if keeps(&shorts[..4], 0) && shorts[4..].iter().all(|&source| source >= 4) => {
            return Some(Plan::Unary(packed::SHUFFLE_HIGH_SHORTS, selectors(&shorts[4..])));
        }
        _ => {}
    }
    let interleaving = |(lanes, is_upper): (usize, bool)| {
        let start = usize::from(is_upper) * lanes / 2;
        let operands = pattern.regrouped(lanes)?.operands_as(|lane| start + lane / 2 + lane % 2 * lanes)?;
        Some(Plan::Binary(packed::interleave(lanes, is_upper), operands, 0))
    };
    let two_of_each = || {
        let words = words.filter(|words| words[0] / 4 == words[1] / 4 && words[2] / 4 == words[3] / 4)?;
        Some(Plan::Binary(packed::SHUFFLE_TWO, [0, 2].map(|lane| words.source(lane) / 4), selectors(&words)))
    };
    let rotation = || {
        let count = bytes.source(0) % 16;
        let [low, high] = bytes.operands_as(|byte| count + byte)?;
        Some(Plan::Binary(packed::ALIGN_BYTES, [high, low], count as i32))
    };
    let later = || rotation().or_else(|| blend(packed::BLEND_SHORTS, shorts?));
    let mut interleavings = [2, 4, 8, 16].into_iter().flat_map(|lanes| [(lanes, false), (lanes, true)]);
    interleavings.find_map(interleaving).or_else(two_of_each).or_else(|| later().filter(|_| features.has_sse41()))
}

/// One operand with one word replaced by any of the other.
fn one_word(words: Pattern) -> Option<Plan> {
    (0..4).find_map(|place| {
        let source = words.source(place) % 4;
        let operands = words.operands_as(|lane| if lane == place { 4 + source } else { lane })?;
        Some(Plan::Binary(packed::INSERT_WORD, operands, (source << 6 | place << 4) as i32))
    })
}

fn across_halves(ty: Type, pattern: Pattern) -> Option<Plan> {
    if pattern.is(|_| 0) {
        return Some(Plan::Unary(packed::broadcast(ty), 0));
    } else if !pattern.is_unary() {
        let halves = pattern.regrouped(2)?;
        return Some(Plan::Binary(packed::PERMUTE_HALVES, [0, 1], immediate(4, halves.iter().map(|&it| it.into()))));
    }
    let quarters = pattern.regrouped(4).map(|quarters| Plan::Unary(packed::PERMUTE_QUARTERS, selectors(&quarters)));
    quarters.or_else(|| pattern.regrouped(8).map(Plan::Words))
}

impl X64Selector<'_> {
    pub(super) fn shuffle(&mut self, node: &Node) -> VReg {
        let (ty, operands) = (node.ty, [node.a(), node.b()]);
        match plan(self.target.features, ty, self.body.pattern(node)).expect("legalization has expanded the others") {
            Plan::Unary(opcode, immediate) => self.packed_unary(opcode, ty, node.a(), immediate),
            // From memory this one would read the first word, whichever it names.
            Plan::Binary(packed::INSERT_WORD, [a, b], immediate) => {
                let donor = self.vreg(operands[b]);
                self.packed_with(packed::INSERT_WORD, ty, operands[a], donor, immediate)
            }
            Plan::Binary(opcode, [a, b], immediate) => {
                self.packed_with(opcode, ty, operands[a], operands[b], immediate)
            }
            Plan::Words(words) => {
                let indices = Vector::from_fn(Type::I32X8, |lane| words[lane].into());
                self.packed(packed::PERMUTE_WORDS, ty, indices, node.a())
            }
        }
    }

    /// The instruction gives zero only for an index with its top bit set. Adding this sets it from 16 on.
    pub(super) fn swizzle(&mut self, ty: Type, bytes: Value, indices: Value) -> VReg {
        const BIAS: u8 = 0x70;
        if let Some(indices) = self.body.vector_constant(indices) {
            let biased = Vector::from_fn(ty, |byte| indices.0[byte].saturating_add(BIAS).into());
            return self.packed(packed::SHUFFLE_BYTES, ty, bytes, biased);
        }
        let masked = &self.body[indices];
        if masked.op == Op::And && self.body.uniform_constant(masked.b()).is_some_and(|mask| mask < 16) {
            return self.packed(packed::SHUFFLE_BYTES, ty, bytes, indices);
        }
        let biased = self.packed(packed::ADD_BYTES_SATURATING, ty, indices, Vector::splat(ty, BIAS.into()));
        self.packed(packed::SHUFFLE_BYTES, ty, bytes, biased)
    }
}

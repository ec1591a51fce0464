//! What a target takes as it is, as a table that costs one load for each node.

use alloc::boxed::Box;
use core::ops::Range;

use ir_core::machine::VectorUnit;
use ir_core::{Body, Node, Op, Pattern, StrictOp, Type, Typing, Vector, VectorOp};

/// What the table says of an operation and a result type: a bit for each scalar type of first operand with which the
/// target lacks it, and the four flags below. Zero stands for a node that needs no closer look.
type Entry = u32;

/// The result is an integer or a vector that is wider than a register.
const WIDE: Entry = 1 << 31;
/// The operation is a division, which is expanded when its divisor is a constant.
const DIVISION: Entry = 1 << 30;
/// The node may take or yield a vector. Those wait for a sweep of their own, so that the optimizer sees them whole.
const VECTOR: Entry = 1 << 29;
/// The operation is a specialized one on memory, or `Strict`. Whether the target has it depends on more than the table tells.
const EFFECT: Entry = 1 << 28;

/// The bit of each type as a first operand. A vector has none.
const OPERAND_BITS: [Entry; Type::ALL.len()] = {
    assert!(Type::SCALARS.len() <= EFFECT.ilog2() as usize);
    let (mut bits, mut position) = ([0; Type::ALL.len()], 0);
    while position < Type::SCALARS.len() {
        bits[Type::SCALARS[position] as usize] = 1 << position;
        position += 1;
    }
    bits
};

/// What remains to be done to a body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Work {
    /// It is legal.
    None,
    /// Some of its operations must be expanded.
    Expand,
    /// Some of its vector operations must be expanded.
    ExpandVectors,
    /// Its integers of this type, the widest in it, must be split; or all its vectors of this size, or both.
    Split(Type),
}

/// The operations that must be expanded for one target.
pub(super) struct Legality {
    pointer: Type,
    /// The sizes of the block operations that the target takes as they are.
    pub block_sizes: Range<u32>,
    vectors: VectorUnit,
    /// For each specialized operation on memory, a bit for each type with which the target has it.
    accesses: [u32; Op::ALL.len()],
    /// Whether the target has the atomic operations on 128 bits.
    pub has_quadruple_atomics: bool,
    table: Box<[[Entry; Op::ALL.len()]; Type::ALL.len()]>,
}

impl Legality {
    /// Asks `supports` about every operation that can be expanded.
    pub(super) fn new(pointer: Type, supports: &dyn Fn(Op, Type, Type) -> bool, vectors: VectorUnit) -> Legality {
        let mut legality = Legality {
            pointer,
            block_sizes: 0..0,
            vectors,
            accesses: [0; Op::ALL.len()],
            has_quadruple_atomics: pointer == Type::I64 && supports(Op::AtomicCas, Type::I128, Type::I128),
            table: Box::new([[0; Op::ALL.len()]; Type::ALL.len()]),
        };
        for &ty in Type::VECTORS {
            let entry = if ty.bits() <= legality.vector_bits() { VECTOR } else { VECTOR | WIDE };
            legality.table[ty as usize].fill(entry);
        }
        for (&op, &ty) in Op::ALL.iter().flat_map(|op| Type::SCALARS.iter().map(move |ty| (op, ty))) {
            let mut entry = if legality.is_wide(ty) { WIDE } else { 0 };
            if matches!(op, Op::SDiv | Op::UDiv | Op::SRem | Op::URem) {
                entry |= DIVISION;
            }
            if op.typing() == Typing::Vector || (op == Op::Bitcast && ty == Type::I128) {
                entry |= VECTOR;
            }
            for &operand in operand_types(op, &ty) {
                let is_lacking = if legality.is_wide(ty) || legality.is_wide(operand) {
                    // The runtime of a 32-bit target has nothing for 128 bits.
                    let has_routines = pointer == Type::I64 || ![ty, operand].contains(&Type::I128);
                    !(splits_directly(op) || (has_routines && is_routine(op)))
                } else {
                    !op.is_pure() || (can_expand(op, ty, operand) && !supports(op, ty, operand))
                };
                entry |= Entry::from(is_lacking) * OPERAND_BITS[operand as usize];
            }
            legality.table[ty as usize][op as usize] = entry;
        }
        for &op in Op::ALL.iter().filter(|op| op.is_specialized() && !op.is_pure()) {
            for &ty in Type::ALL {
                let is_native = legality.holds(ty) && !legality.is_wide(ty) && supports(op, ty, ty);
                legality.accesses[op as usize] |= u32::from(is_native) << ty as u32;
                legality.table[ty as usize][op as usize] |= EFFECT;
            }
        }
        Type::SCALARS.iter().for_each(|&ty| legality.table[ty as usize][Op::Strict as usize] |= EFFECT);
        legality
    }

    /// The widest integer that a register holds.
    pub(super) fn pointer(&self) -> Type {
        self.pointer
    }

    /// Whether a type is an integer that no register holds.
    pub(super) fn is_wide(&self, ty: Type) -> bool {
        ty.is_int() && ty.bits() > self.pointer.bits()
    }

    /// The width of the vector registers.
    pub(super) fn vector_bits(&self) -> u32 {
        self.vectors.bits
    }

    /// Whether a type is any but a vector that is computed in halves.
    pub(super) fn holds(&self, ty: Type) -> bool {
        !ty.is_vector() || ty.bits() <= self.vectors.bits.max(128)
    }

    /// Whether a vector operation needs no expansion. Splitting does away with those that only join or part halves.
    pub(super) fn has_vector(&self, operation: &VectorOp) -> bool {
        let fits = |&ty: &Type| self.holds(ty) && !self.is_wide(ty);
        match operation.node.op {
            Op::Concat | Op::LowHalf | Op::HighHalf => true,
            _ if !fits(&operation.node.ty) || !operation.operands.iter().all(fits) => false,
            Op::Bitcast => true,
            op if self.vectors.bits == 0 => super::split::computes_in_words(op),
            _ => (self.vectors.takes)(operation),
        }
    }

    /// Whether a shuffle of two `ty`s needs no expansion.
    pub(super) fn has_shuffle(&self, ty: Type, pattern: Pattern) -> bool {
        let constant = Some(Vector::from_fn(ty, |lane| pattern[lane].into()));
        self.has_vector(&VectorOp { constant, ..VectorOp::new(Op::Shuffle, ty, ty) })
    }

    /// Whether a specialized operation on memory that moves a `ty` needs no expansion.
    pub(super) fn has_access(&self, op: Op, ty: Type) -> bool {
        self.accesses[op as usize] >> ty as u32 & 1 != 0
    }

    /// Whether an operation must be expanded when it yields `ty` from a first operand of the type `operand`.
    #[inline]
    pub(super) fn lacks(&self, op: Op, ty: Type, operand: Type) -> bool {
        self.table[ty as usize][op as usize] & OPERAND_BITS[operand as usize] != 0
    }

    /// Whether a node, whose operands are in `body`, must be expanded.
    #[inline]
    pub(super) fn must_expand(&self, body: &Body, node: &Node) -> bool {
        let entry = self.table[node.ty as usize][node.op as usize];
        entry & !(WIDE | VECTOR) != 0 && self.is_expanded(body, node, entry)
    }

    fn is_expanded(&self, body: &Body, node: &Node, entry: Entry) -> bool {
        if node.op == Op::Strict {
            let lacks = |op| self.lacks(op, node.ty, body.ty(body.operands(node)[0]));
            return match node.strict_op() {
                StrictOp::Round => lacks(Op::Nearest),
                StrictOp::FromUInt => lacks(Op::UIntToFloat),
                // A target that cannot clamp has no unsigned conversion of its own, and the range of a wider one.
                StrictOp::ToUInt => lacks(Op::FloatToUIntSat),
                _ => false,
            };
        } else if entry & EFFECT != 0 {
            let moved = if matches!(node.op, Op::MaskedStore | Op::StreamStore) { body.ty(node.b()) } else { node.ty };
            return !self.has_access(node.op, moved);
        }
        (self.lacks(node.op, node.ty, body.ty(node.a())) && !self.is_native_block(body, node))
            || (entry & DIVISION != 0
                && body.constant(node.b()).is_some_and(|divisor| super::expand::avoids_division(node, divisor)))
    }

    fn is_native_block(&self, body: &Body, node: &Node) -> bool {
        (node.op == Op::MemCopy || (node.op == Op::MemFill && body.constant(node.b()).is_some()))
            && !node.mem_flags().is_volatile()
            && body
                .constant(node.c())
                .and_then(|size| u32::try_from(size).ok())
                .is_some_and(|size| self.block_sizes.contains(&size))
    }

    #[inline(never)]
    fn lacks_vector(&self, body: &Body, node: &Node) -> bool {
        body.is_vector_operation(node) && !self.has_vector(&VectorOp::of(body, node))
    }

    /// The next step towards a legal body.
    pub(super) fn work(&self, body: &Body) -> Work {
        let mut widest = None;
        for node in body.nodes() {
            let entry = self.table[node.ty as usize][node.op as usize];
            if entry != 0 {
                if self.must_expand(body, node) {
                    return Work::Expand;
                } else if entry & VECTOR != 0 && self.lacks_vector(body, node) {
                    return Work::ExpandVectors;
                } else if entry & WIDE != 0 {
                    // Vectors are split first, since their halves may leave wide integers.
                    widest = Some(widest.map_or(node.ty, |other: Type| other.at_least(node.ty)));
                }
            }
        }
        // Without vector registers, 128 bits of any type are split together.
        widest.map_or(Work::None, |ty| Work::Split(if ty.bits() == 128 { Type::I128 } else { ty }))
    }
}

/// The types that the first operand can have when an operation that legalization may expand yields `ty`.
fn operand_types(op: Op, ty: &Type) -> &[Type] {
    const INTS: &[Type] = &[Type::I8, Type::I16, Type::I32, Type::I64, Type::I128];
    match (op, op.typing()) {
        (Op::MemCopy | Op::MemMove | Op::MemFill, _) if *ty == Type::Void => &[Type::I32, Type::I64],
        (Op::ICmp, _) | (_, Typing::IntTest) if *ty == Type::Bool => INTS,
        (Op::Crc32 | Op::Crc32c, _) if *ty == Type::I32 => &INTS[..4],
        (Op::HalfToFloat, _) if ty.is_float() => &[Type::I16],
        (Op::FloatToHalf, _) if *ty == Type::I16 => &[Type::F32, Type::F64],
        (Op::Select, _) if ty.is_int() || ty.is_float() => &[Type::Bool],
        (_, Typing::Int | Typing::Logic | Typing::Shift | Typing::Carry) if ty.is_int() => core::slice::from_ref(ty),
        (_, Typing::Float) if ty.is_float() => core::slice::from_ref(ty),
        (_, Typing::IntToFloat) if ty.is_float() => INTS,
        (_, Typing::FloatToInt) if ty.is_int() => &[Type::F32, Type::F64],
        _ => &[],
    }
}

/// Whether there is an expansion for a pure operation on types that fit a register. The others are the base that
/// every target has.
fn can_expand(op: Op, ty: Type, operand: Type) -> bool {
    use Op::*;
    let is_narrow = |ty| matches!(ty, Type::I8 | Type::I16);
    match op {
        Select => is_narrow(ty) || ty.is_float(),
        Add | Sub | Mul | And | Or | Xor | Shl | LShr | AShr | SDiv | UDiv | FloatToSInt => is_narrow(ty),
        ICmp | SIntToFloat => is_narrow(operand),
        FAdd | FSub | FMul | FDiv | Sqrt => false,
        _ => true,
    }
}

/// Whether splitting has a rule for an operation on wide integers. The others are expanded into these first.
fn splits_directly(op: Op) -> bool {
    use Op::*;
    matches!(op, Add | Sub | Neg | Mul | And | Or | Xor | Not | Shl | LShr | AShr | Bswap | Popcnt | Clz | Ctz)
        || matches!(op, ICmp | Select)
}

/// Whether splitting makes a call to the runtime of an operation on wide integers.
fn is_routine(op: Op) -> bool {
    use Op::*;
    matches!(op, SDiv | UDiv | SRem | URem | SIntToFloat | UIntToFloat | FloatToSInt | FloatToUInt)
}

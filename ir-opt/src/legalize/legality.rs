//! What a target takes as it is, as a table that costs one load for each node.

use alloc::boxed::Box;
use core::ops::Range;

use ir_core::{Body, Node, Op, Type, Typing};

/// What the table says of an operation and a result type: a bit for each type of first operand with which the
/// target lacks it, and the two flags below. Zero stands for a node that needs no closer look.
type Entry = u32;

/// The result is an integer wider than a register.
const WIDE: Entry = 1 << 31;
/// The operation is a division, which is expanded when its divisor is a constant.
const DIVISION: Entry = 1 << 30;

const _: () = assert!(Type::ALL.len() <= 30);

/// What remains to be done to a body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Work {
    /// It is legal.
    None,
    /// Some of its operations must be expanded.
    Expand,
    /// Its integers of this type, the widest in it, must be split.
    Split(Type),
}

/// The operations that must be expanded for one target.
pub(super) struct Legality {
    pointer: Type,
    /// The sizes of the block operations that the target takes as they are.
    pub block_sizes: Range<u32>,
    table: Box<[[Entry; Type::ALL.len()]; Op::ALL.len()]>,
}

impl Legality {
    /// Asks `supports` about every operation that can be expanded.
    pub fn new(pointer: Type, supports: &dyn Fn(Op, Type, Type) -> bool) -> Legality {
        let mut legality =
            Legality { pointer, block_sizes: 0..0, table: Box::new([[0; Type::ALL.len()]; Op::ALL.len()]) };
        for (&op, &ty) in Op::ALL.iter().flat_map(|op| Type::SCALARS.iter().map(move |ty| (op, ty))) {
            let mut entry = if legality.is_wide(ty) { WIDE } else { 0 };
            if matches!(op, Op::SDiv | Op::UDiv | Op::SRem | Op::URem) {
                entry |= DIVISION;
            }
            for &operand in operand_types(op, &ty) {
                let is_lacking = if legality.is_wide(ty) || legality.is_wide(operand) {
                    !splits_directly(op)
                } else {
                    !op.is_pure() || (can_expand(op, ty, operand) && !supports(op, ty, operand))
                };
                entry |= Entry::from(is_lacking) << operand as u32;
            }
            legality.table[op as usize][ty as usize] = entry;
        }
        legality
    }

    /// The widest integer that a register holds.
    pub fn pointer(&self) -> Type {
        self.pointer
    }

    /// Whether a type is an integer that no register holds.
    pub fn is_wide(&self, ty: Type) -> bool {
        ty.is_int() && ty.bits() > self.pointer.bits()
    }

    /// Whether an operation must be expanded when it yields `ty` from a first operand of the type `operand`.
    #[inline]
    pub fn lacks(&self, op: Op, ty: Type, operand: Type) -> bool {
        self.table[op as usize][ty as usize] >> operand as u32 & 1 != 0
    }

    /// Whether a node, whose operands are in `body`, must be expanded.
    #[inline]
    pub fn must_expand(&self, body: &Body, node: &Node) -> bool {
        let entry = self.table[node.op as usize][node.ty as usize];
        entry & !WIDE != 0 && self.is_expanded(body, node, entry)
    }

    fn is_expanded(&self, body: &Body, node: &Node, entry: Entry) -> bool {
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

    /// The next step towards a legal body.
    pub fn work(&self, body: &Body) -> Work {
        let mut widest = None;
        for node in body.nodes() {
            let entry = self.table[node.op as usize][node.ty as usize];
            if entry != 0 {
                if self.must_expand(body, node) {
                    return Work::Expand;
                } else if entry & WIDE != 0 {
                    widest = widest.max(Some(node.ty));
                }
            }
        }
        widest.map_or(Work::None, Work::Split)
    }
}

/// The types that the first operand can have when an operation that legalization may expand yields `ty`.
fn operand_types(op: Op, ty: &Type) -> &[Type] {
    const INTS: &[Type] = &[Type::I8, Type::I16, Type::I32, Type::I64, Type::I128];
    match (op, op.typing()) {
        (Op::MemCopy | Op::MemMove | Op::MemFill, _) if *ty == Type::Void => &[Type::I32, Type::I64],
        (Op::ICmp, _) | (_, Typing::IntTest) if *ty == Type::Bool => INTS,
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
        || matches!(op, SDiv | UDiv | SRem | URem | ICmp | Select)
        || matches!(op, SIntToFloat | UIntToFloat | FloatToSInt | FloatToUInt)
}

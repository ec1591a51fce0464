//! What both vectorizers need to compute scalars side by side: the vectors that hold them, and what that costs.

use ir_core::{Body, MemFlags, Node, NodeWriter, Op, OpClass, Pattern, Type, Typing, Value, VectorOp};

use crate::Expansions;

/// After so many more vectors, a stored one is taken to be in the cache.
pub(crate) const STORES_IN_FLIGHT: u64 = 16;
/// What an operation costs that the target makes from others.
pub(crate) const EXPANSION_COST: u32 = 3;
/// The largest offset of an access, which leaves room to add that of another lane.
pub(crate) const MAX_OFFSET: u32 = 1 << 30;

/// So many scalars of one type, in the low lanes of a vector. Its further lanes hold anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Row {
    pub lane: Type,
    pub len: u32,
}

impl Row {
    pub(crate) fn bits(self) -> u32 {
        self.len * self.lane.bits()
    }

    /// The narrowest vector that holds it.
    pub(crate) fn vector(self) -> Type {
        Type::vector(self.lane, self.bits().max(128)).expect("a row is no wider than a vector")
    }

    /// The integer that holds it, if it does not fill a vector.
    fn part(self) -> Option<Type> {
        Type::int(self.bits()).filter(|&part| part != Type::I128)
    }

    /// Loads exactly its bytes.
    pub(crate) fn load(self, out: &mut impl NodeWriter, address: Value, offset: i32, flags: MemFlags) -> Value {
        let ty = self.vector();
        let loaded = out.emit(Node::load(self.part().unwrap_or(ty), address, offset, flags));
        let Some(part) = self.part() else { return loaded };
        let zeros = out.constant(ty.with_lane(part), 0);
        let filled = out.emit(Node::new(Op::InsertLane, ty.with_lane(part), &[zeros, loaded]));
        out.convert(Op::Bitcast, ty, filled)
    }

    /// The value by which exactly its bytes are stored.
    pub(crate) fn stored(self, out: &mut impl NodeWriter, vector: Value) -> Value {
        let Some(part) = self.part() else { return vector };
        let parts = out.convert(Op::Bitcast, self.vector().with_lane(part), vector);
        out.emit(Node::new(Op::ExtractLane, part, &[parts]))
    }
}

/// About how many instructions a scalar node takes.
pub(crate) fn scalar_cost(node: &Node) -> u32 {
    match node.op {
        Op::Phi | Op::Trunc | Op::Zext | Op::Sext | Op::Bitcast => 0,
        Op::FDiv | Op::Sqrt => EXPANSION_COST,
        op if op.class() == OpClass::Partial => EXPANSION_COST,
        _ => 1,
    }
}

/// How many instructions a pure node takes for a row of results, unless it has no good form there. The lanes may be
/// narrower than the node's type. A shift `has_one_count` if that is the same in all lanes.
pub(crate) fn vector_cost(
    target: Expansions<'_>,
    body: &Body,
    node: &Node,
    row: Row,
    has_one_count: bool,
) -> Option<u32> {
    use Op::*;
    let is_cheap_anyway = match (node.op, node.op.typing()) {
        (FCmp, _) | (_, Typing::Logic) => return Some(1),
        (Zext | Sext, _) => return Some(extension_cost(target, node.op, body.ty(node.a()).at_most(row.lane), row)),
        (ICmp, _) => return Some(2),
        (Bitcast, _) => return (node.ty != Type::Bool).then_some(0),
        (Select | Trunc, _) => return (node.ty != Type::Bool).then_some(1),
        (FDiv | Sqrt, _) => return Some(EXPANSION_COST),
        (SDiv | UDiv | SRem | URem, _) => {
            let divisor = body.constant(node.b()).filter(|&divisor| divisor > 1 && divisor < node.ty.sign_bit())?;
            let is_narrow = row.lane.bits() <= 32;
            return if divisor.is_power_of_two() {
                Some(EXPANSION_COST)
            } else {
                is_narrow.then_some(if has_on(target, UMulHigh, row.lane.bits()) { 1 } else { 3 } * EXPANSION_COST)
            };
        }
        (Mul, _) if row.lane == Type::I64 => return Some(2 * EXPANSION_COST),
        (_, Typing::Shift) if !has_one_count => (body.ty(node.b()) == node.ty).then_some(false)?,
        (Neg | Abs | SMin | SMax | UMin | UMax | Mul | FNeg | FAbs | Copysign | MulAdd | Bswap, _)
        | (_, Typing::Shift) => true,
        (SIntToFloat | UIntToFloat, _) => body.ty(node.a()).is_narrow(),
        (FloatConvert | FloatToSInt, _) | (_, Typing::Int | Typing::Float) => false,
        _ => return None,
    };
    let operand = if converts(node.op) { Row { lane: body.ty(node.a()), ..row } } else { row };
    let mut operation = VectorOp::new(node.op, row.vector(), operand.vector());
    if node.op.typing() == Typing::Shift && has_one_count {
        operation.operands[1] = Type::I32;
    }
    if target.has_vector(&operation) { Some(1) } else { is_cheap_anyway.then_some(EXPANSION_COST) }
}

/// How many instructions extend lanes of the type `from` to those of a row.
pub(crate) fn extension_cost(target: Expansions<'_>, extension: Op, from: Type, row: Row) -> u32 {
    let from = Row { lane: from, ..row };
    let is_one = from.lane == Type::Bool || target.has_vector(&VectorOp::new(extension, row.vector(), from.vector()));
    if is_one { 1 } else { (row.bits() / from.bits()).ilog2() }
}

/// Whether the target has an operation that is no conversion, for integer lanes of so many bits.
pub(crate) fn has_on(target: Expansions<'_>, op: Op, bits: u32) -> bool {
    let ty = Type::I8X16.with_lane_bits(bits);
    target.has_vector(&VectorOp::new(op, op.result_type(ty), ty))
}

/// How many instructions a shuffle takes, unless it would be made lane by lane.
pub(crate) fn shuffle_cost(target: Expansions<'_>, ty: Type, pattern: Pattern) -> Option<u32> {
    let has_swizzle = || target.has_vector(&VectorOp::new(Op::Swizzle, Type::I8X16, Type::I8X16));
    match () {
        _ if pattern.is(|lane| lane) => Some(0),
        _ if target.has_shuffle(ty, pattern) => Some(1),
        _ if pattern.is(|lane| pattern.source(lane) / ty.lanes() * ty.lanes() + lane) => Some(EXPANSION_COST),
        _ => (ty.bits() == 128 && has_swizzle()).then_some(EXPANSION_COST),
    }
}

/// Whether an operation takes the whole of an operand of another type.
pub(crate) fn converts(op: Op) -> bool {
    matches!(op, Op::FloatConvert | Op::Bitcast) || matches!(op.typing(), Typing::IntToFloat | Typing::FloatToInt)
}

/// The type of integer lanes.
pub(crate) fn int(bits: u32) -> Type {
    Type::int(bits).expect("lanes have 8 to 64 bits")
}

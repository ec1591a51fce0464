//! Expansions of vector operations. In order of preference an operation becomes the same on two halves of 128 bits,
//! if the target has no more; other vector operations; or one scalar operation for each lane.
//!
//! Nothing here is folded beyond [`Emitter::known_vector`](ir_core::Emitter::known_vector), so no rule can bring back
//! what was expanded. Many scalar expansions serve vectors as they are.

mod aes;
mod arithmetic;
mod convert;
mod lanes;
mod reduce;

use ir_core::eval::{self, Scalars};
use ir_core::{IntCond, Node, NodeWriter, Op, Pattern, Type, Typing, Value, Vector, VectorOp};

use super::Expander;

impl Expander<'_> {
    /// Emits a pure node that takes or yields a vector, or its expansion.
    pub(crate) fn emit_vector(&mut self, node: Node) -> Value {
        if let Some(known) = self.out.known_vector(&node) {
            known
        } else if self.legality.has_vector(&VectorOp::of(self.out.body(), &node)) {
            self.out.number(node)
        } else if self.is_for_scalar_unit(&node) {
            self.lane_by_lane(node)
        } else {
            self.expand_vector(node).unwrap_or_else(|| self.lane_by_lane(node))
        }
    }

    /// Whether a node yields 128 bits on a target that has no vector instructions to expand it into.
    fn is_for_scalar_unit(&self, node: &Node) -> bool {
        let has_scalar_form =
            !matches!(node.op, Op::Bitcast | Op::InsertLane | Op::AesSubstitute | Op::AesUnsubstitute);
        let yields_lanes = node.ty.is_vector() && has_scalar_form;
        self.legality.vector_bits() == 0 && yields_lanes && self.legality.holds(node.ty)
    }

    fn expand_vector(&mut self, node: Node) -> Option<Value> {
        use Op::*;
        let (op, ty, a, b) = (node.op, node.ty, node.a(), node.b());
        Some(match op {
            Sext | Zext | Trunc | FloatConvert => return self.convert_lanes(node),
            _ if matches!(op.typing(), Typing::IntToFloat | Typing::FloatToInt) => return self.convert_lanes(node),
            SNarrow | UNarrow => self.narrow(node),
            ExtractLane => self.extract_lane(a, node.lane()),
            InsertLane => self.insert_lane(a, node.lane(), b),
            Shuffle => return self.expand_shuffle(node),
            Reduce => self.reduce(node.reduction(), a),
            Bitmask => self.bitmask(a),
            AnyTrue => self.any_true(a),
            AllTrue => self.all_true(a),
            Compress => self.compress(a, b),
            ClMulEven | AesSubstitute | AesUnsubstitute | AesMix | AesUnmix if ty.bits() == 256 => self.by_halves(node),
            _ if !self.legality.holds(ty) => self.by_halves(node),

            Splat => self.splat_by_shuffle(ty, a),
            Bitcast => self.wide_integer_bitcast(ty, a),
            Swizzle => self.swizzle(a, b),
            Bswap => self.reverse_bytes(a),
            Select => self.select_whole(a, b, node.c()),
            MaskICmp => self.compare_lanes(node.int_cond(), a, b),
            MaskFCmp => {
                let opposite = node.with_float_cond(node.float_cond().negated());
                self.legality.has_vector(&VectorOp::of(self.out.body(), &opposite)).then_some(())?;
                let fails = self.emit(opposite);
                self.unary(Not, fails)
            }
            Shl | LShr | AShr => return self.shift_lanes(op, a, b),
            Popcnt => self.count_lane_ones(a),
            Mul | UMulHigh if ty.lane() != Type::I64 => self.multiply_in_pairs(op, a, b),
            SAddPairs | UAddPairs | DotPairs => self.add_pairs(node),
            SumDistances => self.sum_distances(a, b),
            SAddSat | UAddSat | SSubSat | USubSat => self.saturating(op, a, b),
            SDiv | UDiv | SRem | URem if self.out.body().uniform_constant(b) > Some(0) => self.divide(node),
            Neg | Not | Abs | SMin | SMax | UMin | UMax | SMulHigh | Rotl | Rotr | Clz | Ctz => self.expand(node),
            BitReverse | BitDeposit | BitExtract | ClMul | ClMulHigh => self.expand(node),
            AesSubstitute | AesUnsubstitute => self.substitute(op, a),
            AesMix => self.mix_columns(a),
            AesUnmix => self.unmix_columns(a),
            FNeg | FAbs | Copysign | FMin | FMax | MulAdd => self.expand(node),
            _ => return None,
        })
    }

    /// An operation whose halves depend only on the same halves of its operands.
    fn by_halves(&mut self, node: Node) -> Value {
        let ty = node.ty.with_bits(128);
        let [low, high] = [Op::LowHalf, Op::HighHalf].map(|half| {
            let node = node.map_operands(|it| if self.ty(it).is_vector() { self.pure(half, [it]) } else { it });
            self.emit(node.with_type(ty))
        });
        self.pure(Op::Concat, [low, high])
    }

    fn lane_by_lane(&mut self, node: Node) -> Value {
        let (operation, zero) = (VectorOp::of(self.out.body(), &node), self.out.constant(node.ty, 0));
        (0..node.ty.lanes()).fold(zero, |vector, lane| {
            let scalar = eval::lane(&mut Lanes { expander: self, node }, &operation, lane);
            self.emit(Node::new(Op::InsertLane, node.ty, &[vector, scalar]).with_lane(lane))
        })
    }

    /// An operation whose type follows from that of its first operand.
    pub(super) fn pure<const N: usize>(&mut self, op: Op, operands: [Value; N]) -> Value {
        self.emit(Node::new(op, op.result_type(self.ty(operands[0])), &operands))
    }

    fn halves(&mut self, a: Value) -> [Value; 2] {
        [Op::LowHalf, Op::HighHalf].map(|half| self.pure(half, [a]))
    }

    /// Whether the target has an operation that is not a conversion, for operands of the type `operand`.
    fn has_on(&self, op: Op, operand: Type) -> bool {
        self.legality.has_vector(&VectorOp::new(op, op.result_type(operand), operand))
    }

    fn has_comparison(&self, cond: IntCond, ty: Type) -> bool {
        let operation = VectorOp::new(Op::MaskICmp, ty, ty);
        self.legality.has_vector(&VectorOp { node: operation.node.with_int_cond(cond), ..operation })
    }

    /// The same bits as lanes of another type.
    fn as_lanes(&mut self, lane: Type, a: Value) -> Value {
        self.convert(Op::Bitcast, self.ty(a).with_lane(lane), a)
    }

    pub(super) fn lane(&mut self, a: Value, lane: usize) -> Value {
        self.emit(Node::new(Op::ExtractLane, self.ty(a).lane(), &[a]).with_lane(lane))
    }

    pub(super) fn with_lane(&mut self, a: Value, lane: usize, scalar: Value) -> Value {
        self.emit(Node::new(Op::InsertLane, self.ty(a), &[a, scalar]).with_lane(lane))
    }

    fn lanes_constant(&mut self, ty: Type, lane: impl FnMut(usize) -> u128) -> Value {
        self.out.any_constant(ty, Vector::from_fn(ty, lane))
    }

    /// Emits a shuffle, as one of a single vector if it can be.
    fn shuffle(&mut self, a: Value, b: Value, source: impl FnMut(usize) -> usize) -> Value {
        let ty = self.ty(a);
        let pattern = Pattern::from_fn(ty.lanes(), source);
        let only = if pattern.swapped().is_unary() { Some(b) } else { (pattern.is_unary() || a == b).then_some(a) };
        let (a, b, pattern) = match only {
            Some(only) => (only, only, Pattern::from_fn(ty.lanes(), |lane| pattern.source(lane) % ty.lanes())),
            None => (a, b, pattern),
        };
        let pattern = self.out.pattern(ty, pattern);
        self.emit(Node::new(Op::Shuffle, ty, &[a, b, pattern]))
    }
}

/// Computes the lanes of a node with scalar nodes.
struct Lanes<'a, 'b> {
    expander: &'a mut Expander<'b>,
    node: Node,
}

impl Scalars for Lanes<'_, '_> {
    type Scalar = Value;

    fn constant(&mut self, ty: Type, bits: u128) -> Value {
        self.expander.out.constant(ty, bits)
    }

    fn operand(&mut self, position: usize, lane: usize) -> Value {
        let operand = [self.node.a(), self.node.b(), self.node.c()][position];
        if self.expander.ty(operand).is_vector() { self.expander.lane(operand, lane) } else { operand }
    }

    fn compute(&mut self, node: Node, _: Type, operands: &[Value]) -> Value {
        self.expander.emit(node.with_operands(operands))
    }
}

//! Operations that take or yield a vector.
//!
//! A computed NaN never stays in a lane, since the expansion of almost any operation may look at a lane's bits.

use ir_core::eval::from_f64;
use ir_core::{FloatCond, IntCond, Node, NodeWriter, Op, Pattern, Type, Typing, Value, Vector};

use super::function::Function;

/// Whether an operation can yield a vector of a type.
fn yields(op: Op, ty: Type) -> bool {
    use Op::*;
    let (lane, is_int) = (ty.lane(), ty.lane().is_int());
    match (op, op.typing()) {
        (Splat | InsertLane | Shuffle | BitSelect | Select | Bitcast, _) => true,
        (Concat, _) => ty.bits() == 256,
        (LowHalf | HighHalf, _) => ty.bits() == 128,
        (Swizzle, _) => lane == Type::I8,
        (MulQ15, _) => lane == Type::I16,
        (SumDistances, _) => lane == Type::I64,
        (MaskFCmp, _) => is_int && lane.bits() >= 32,
        (Sext | Zext | SAddPairs | UAddPairs | DotPairs, _) => is_int && lane != Type::I8,
        (Trunc | SNarrow | UNarrow, _) => is_int && lane != Type::I64,
        (MaskICmp | SAddSat | UAddSat | SSubSat | USubSat | UAverage, _) => is_int,
        (_, Typing::Int | Typing::Logic | Typing::Shift | Typing::FloatToInt) => is_int,
        (FloatConvert, _) | (_, Typing::Float | Typing::IntToFloat) => !is_int,
        _ => false,
    }
}

impl Function<'_, '_> {
    /// Lanes that are all equal, or all drawn.
    pub(super) fn vector_constant(&mut self, ty: Type) -> Value {
        let shared = (!self.one_in(2)).then(|| self.program.choices.constant(ty));
        let bits = Vector::from_fn(ty, |_| shared.unwrap_or_else(|| self.program.choices.constant(ty)));
        self.out.any_constant(ty, bits)
    }

    /// Replaces each NaN with a number.
    pub(super) fn with_known_lanes(&mut self, value: Value) -> Value {
        let ty = self.type_of(value);
        let is_nan = self.push(Node::mask_fcmp(FloatCond::Unordered, ty, value, value));
        let stand_in = self.out.constant(ty, from_f64(ty.lane(), 12345.0));
        self.node(Op::BitSelect, ty, &[is_nan, stand_in, value])
    }

    fn vector_type(&mut self, is_fit: impl Fn(Type) -> bool) -> Type {
        self.program.ty_where(|ty| ty.is_vector() && is_fit(ty))
    }

    fn known_operand(&mut self, ty: Type, depth: usize) -> Value {
        let value = self.expression(ty, depth);
        self.with_known_bits(value)
    }

    pub(super) fn vector_expression(&mut self, ty: Type, depth: usize) -> Value {
        // Lanes are moved and chosen more often than any one operation is done on them.
        let common = [Op::Shuffle, Op::Shuffle, Op::Bitcast, Op::BitSelect, Op::MaskICmp, Op::And, Op::Not, Op::Mul];
        let favourites = if self.one_in(2) {
            [&common[..], &self.program.style.ops].concat()
        } else {
            Op::ALL.iter().copied().filter(|op| op.is_pure() && !op.needs_ssa_text()).collect()
        };
        let op = self.pick(&favourites.into_iter().filter(|&op| yields(op, ty)).collect::<Vec<_>>());
        let value = self.vector_operation(op, ty, depth);
        let may_compute_nan = op.typing() == Typing::Float || op == Op::FloatConvert;
        if may_compute_nan { self.with_known_lanes(value) } else { value }
    }

    pub(super) fn vector_operation(&mut self, op: Op, ty: Type, depth: usize) -> Value {
        use Op::*;
        let (lane, bits, mut node) = (ty.lane(), ty.lane().bits(), Node::new(op, ty, &[]));
        let from = match (op, op.typing()) {
            (Splat, _) => lane,
            (Select, _) => Type::Bool,
            (BitSelect, _) => ty.as_int(),
            (Concat, _) => ty.with_bits(128),
            (LowHalf | HighHalf, _) => ty.with_bits(256),
            (SNarrow | UNarrow, _) => ty.with_lane_bits(2 * bits),
            (SAddPairs | UAddPairs | DotPairs, _) => ty.with_lane_bits(bits / 2),
            (SumDistances, _) => ty.with_lane(Type::I8),
            (MaskFCmp, _) => ty.with_lane(if bits == 32 { Type::F32 } else { Type::F64 }),
            (Bitcast, _) => self.program.ty_where(|from| from != ty && from.bits() == ty.bits()),
            (Sext | Zext, _) => self.vector_type(|from| from.lane().is_int() && from.lane().bits() < lane.bits()),
            (Trunc, _) => self.vector_type(|from| from.lane().is_int() && from.lane().bits() > lane.bits()),
            (FloatConvert, _) => self.vector_type(|from| from.lane().is_float() && from.lane() != lane),
            (_, Typing::IntToFloat) => self.vector_type(|from| from.lane().is_int()),
            (_, Typing::FloatToInt) => self.vector_type(|from| from.lane().is_float()),
            _ => ty,
        };
        let a = if from.is_vector() { self.expression(from, depth) } else { self.known_operand(from, depth) };
        let operands = match op {
            Select | BitSelect => vec![a, self.second_operand(ty, depth), self.second_operand(ty, depth)],
            InsertLane => {
                node = node.with_lane(self.below(ty.lanes()));
                vec![a, self.known_operand(lane, depth)]
            }
            Shuffle => {
                let (b, pattern) = (if self.one_in(3) { a } else { self.second_operand(ty, depth) }, self.pattern(ty));
                vec![a, b, self.out.pattern(ty, pattern)]
            }
            SDiv | UDiv | SRem | URem => vec![a, self.divisor(ty, depth)],
            FloatToSInt | FloatToUInt => vec![self.small_floats(from, depth)],
            MulAdd => [(); 3].map(|()| self.small_floats(ty, 0)).into(),
            _ if op.typing() == Typing::Shift && self.one_in(2) => {
                let count = self.pick(&[Type::I32, Type::I8, Type::I64]);
                vec![a, self.second_operand(count, depth)]
            }
            _ => {
                [a].into_iter().chain((1..op.arity().unwrap_or(0)).map(|_| self.second_operand(from, depth))).collect()
            }
        };
        node = match op {
            MaskICmp => node.with_int_cond(self.pick(IntCond::ALL)),
            MaskFCmp => node.with_float_cond(self.pick(FloatCond::ALL)),
            _ => node,
        };
        self.push(node.with_operands(&operands))
    }

    /// Lanes that are neither 0 nor -1.
    fn divisor(&mut self, ty: Type, depth: usize) -> Value {
        if self.one_in(3) {
            let any = self.expression(ty, depth);
            let even = self.binary_const(Op::And, any, !1);
            return self.binary_const(Op::Or, even, 2);
        }
        let bits = self.program.choices.constant(ty);
        self.out.constant(ty, if bits == 0 || bits == ty.mask() { 7 } else { bits })
    }

    /// Integers that every type holds, and whose products are exact.
    fn small_floats(&mut self, ty: Type, depth: usize) -> Value {
        let any = self.expression(ty.as_int(), depth);
        let small = self.binary_const(Op::And, any, 127);
        self.node(Op::SIntToFloat, ty, &[small])
    }

    /// One of the families for which targets have instructions, on lanes of any width, or else any pattern.
    fn pattern(&mut self, ty: Type) -> Pattern {
        let len = ty.lanes() >> self.below(ty.lanes().ilog2() as usize);
        let (family, k, place) = (self.below(10), self.below(2 * len), self.below(len));
        let half = (len * 128 / ty.bits() as usize).max(1);
        let source = |lane: usize| match family {
            0 => k,
            1 => lane + k,
            2 => lane ^ k,
            3 => 2 * lane + k % 2,
            4 => k % 2 * len / 2 + lane / 2 + lane % 2 * len,
            5 => lane / half * half + k % 2 * half / 2 + lane % half / 2 + lane % 2 * len,
            6 if lane == place => k,
            6 => lane,
            7 => lane + self.below(2) * len,
            _ => self.below(2 * len),
        };
        Pattern::from_fn(len, source).subdivided(ty.lanes())
    }

    /// A scalar that is made of a vector.
    pub(super) fn scalar_of_vector(&mut self, ty: Type, depth: usize) -> Value {
        let is_bitmask = ty == Type::I32 && self.one_in(3);
        let from = self.vector_type(|from| match ty {
            _ if ty == Type::Bool || is_bitmask => from.lane().is_int(),
            Type::I128 => from.bits() == 128,
            _ => from.lane() == ty,
        });
        let node = match ty {
            _ if is_bitmask => Node::new(Op::Bitmask, ty, &[]),
            Type::Bool => Node::new(self.pick(&[Op::AnyTrue, Op::AllTrue]), ty, &[]),
            Type::I128 => Node::new(Op::Bitcast, ty, &[]),
            _ if self.one_in(2) => Node::new(Op::ExtractLane, ty, &[]).with_lane(self.below(from.lanes())),
            _ => {
                // The order of a float reduction is fixed, but its expansion computes NaNs that it then moves.
                let is_fit = |op: &Op| op.is_reduction() && (op.typing() == Typing::Float) == ty.is_float();
                let op = self.pick(&Op::ALL.iter().copied().filter(is_fit).collect::<Vec<_>>());
                Node::new(Op::Reduce, ty, &[]).with_reduction(op)
            }
        };
        let is_float_reduction = node.op == Op::Reduce && ty.is_float();
        let vector = if is_float_reduction { self.small_floats(from, depth) } else { self.expression(from, depth) };
        self.push(node.with_operands(&[vector]))
    }

    /// A scalar that depends on every bit of a vector.
    pub(super) fn digest(&mut self, vector: Value) -> Value {
        let (ty, words) = (self.type_of(vector), self.type_of(vector).with_lane(Type::I32));
        let vector = if ty == words { vector } else { self.node(Op::Bitcast, words, &[vector]) };
        let weights = self.out.any_constant(words, Vector::from_fn(words, |lane| 2 * lane as u128 + 3));
        let weighted = self.binary(Op::Mul, vector, weights);
        self.push(Node::new(Op::Reduce, Type::I32, &[weighted]).with_reduction(Op::Add))
    }
}

//! Writes the vector code for the trips of one vector, node by node.

use ir_core::{Block, Draft, EntityVec, NoWrap, Node, NodeWriter, Op, Pattern, Type, Typing, Value, Vector};

use super::accesses::{CHUNK, Elements, Method, shuffle};
use super::interleaving;
use super::narrowing::{Form, int};
use super::plan::Plan;
use crate::lanewise::{Row, converts};
use crate::loops::induction::InductionVariables;

pub(super) struct Lanes<'a> {
    pub draft: &'a mut Draft,
    /// Its copies are those of the first trip that a round of the vector loop makes.
    pub induction: &'a InductionVariables,
    pub plan: &'a Plan,
    /// The vector of each node that is computed in lanes. Those of the reductions' phis must be there already.
    pub vectors: &'a mut EntityVec<Value, Value>,
    /// How many trips of this round come before those of this vector.
    pub earlier_trips: u32,
}

impl Lanes<'_> {
    pub(super) fn write(&mut self) {
        let trip = self.plan.trip;
        for value in trip.values(self.draft.body()) {
            let body = self.draft.body();
            if !trip.carries(body, value) && self.plan.is_in_lanes(body, self.induction, value) {
                let (node, lane) = (body[value], self.plan.lane(body, value));
                self.vectors[value] = match node.op {
                    Op::Load => self.load(value, node),
                    Op::Store => self.store(value, node),
                    Op::Phi => self.join(value, lane),
                    _ if let Some((term, so_far)) = self.plan.term(value) => {
                        let term_lane = int(self.plan.term_bits(value));
                        let operands = term.operands.map(|operand| Some(self.operand(operand?, term_lane)));
                        let term = term.condense(self.draft, operands, node.ty);
                        self.draft.binary(node.op, self.vectors[[node.a(), node.b()][so_far]], term)
                    }
                    _ => self.in_form(self.plan.form(value), node, lane),
                };
            }
        }
    }

    fn in_form(&mut self, form: Form, node: Node, lane: Type) -> Value {
        match form {
            Form::Written => self.node(node, lane),
            Form::As(op) => self.node(Node::new(op, node.ty, self.draft.body().operands(&node)), lane),
            Form::Comparison(cond, lane) => {
                let [a, b] = [node.a(), node.b()].map(|it| self.operand(it, lane));
                self.draft.icmp(cond, a, b)
            }
            Form::Idiom(op, operands) => {
                let operands = operands.map(|it| self.operand(it, lane));
                self.push(op, lane, &operands)
            }
            Form::Distance(extension, operands) => {
                let [a, b] = operands.map(|it| self.operand(it, lane));
                if extension == Op::Zext && lane.is_narrow() {
                    let excesses = [[a, b], [b, a]].map(|operands| self.push(Op::USubSat, lane, &operands));
                    return self.push(Op::Or, lane, &excesses);
                }
                let order = if extension == Op::Zext { [Op::UMax, Op::UMin] } else { [Op::SMax, Op::SMin] };
                let ordered = order.map(|op| self.push(op, lane, &[a, b]));
                self.push(Op::Sub, lane, &ordered)
            }
            Form::Packed(last, source, from) => {
                let mut vector = self.operand(source, from);
                if from.bits() > 2 * lane.bits() {
                    vector = self.pack(Op::SNarrow, vector);
                }
                self.pack(last, vector)
            }
            Form::ShortProduct => {
                let [a, b] = [node.a(), node.b()].map(|it| self.operand(it, lane));
                let (b, shorts) = (self.draft.binary_const(Op::And, b, 0xffff), self.ty(a).with_lane(Type::I16));
                let factors = [a, b].map(|it| self.draft.convert(Op::Bitcast, shorts, it));
                self.push(Op::DotPairs, lane, &factors)
            }
        }
    }

    /// The row in lanes of half the width, by `SNarrow` or `UNarrow`.
    fn pack(&mut self, op: Op, vector: Value) -> Value {
        let half = self.ty(vector).with_bits(128);
        let halves = [Op::LowHalf, Op::HighHalf].map(|op| self.draft.convert(op, half, vector));
        self.draft.push(Node::new(op, op.result_type(half), &halves))
    }

    fn node(&mut self, node: Node, lane: Type) -> Value {
        let from = self.ty(node.a());
        match node.op {
            Op::ICmp | Op::FCmp => {
                let [a, b] = [node.a(), node.b()].map(|it| self.operand(it, from));
                match node.op {
                    Op::ICmp => self.draft.icmp(node.int_cond(), a, b),
                    _ => self.draft.fcmp(node.float_cond(), a, b),
                }
            }
            _ if lane == Type::Bool => {
                let body = self.draft.body();
                let varying = body.operands(&node).iter().find(|&&it| self.induction.of(body, it).is_none());
                let width = self.ty(self.vectors[*varying.expect("it would have a stride otherwise")]).lane();
                let masks = node.map_operands(|operand| self.mask(operand, width));
                self.draft.push(masks.with_type(self.plan.vector(width)))
            }
            Op::Zext if from == Type::Bool => {
                let mask = self.mask(node.a(), lane);
                self.push(Op::Neg, lane, &[mask])
            }
            Op::Sext | Op::Zext | Op::Trunc => {
                let narrow = self.operand(node.a(), if from.bits() < lane.bits() { from } else { lane });
                self.resize(node.op, narrow, lane)
            }
            Op::Select => {
                let operands =
                    [self.mask(node.a(), lane.as_int()), self.operand(node.b(), lane), self.operand(node.c(), lane)];
                self.push(Op::BitSelect, lane, &operands)
            }
            op if converts(op) => {
                let operand = self.operand(node.a(), from);
                self.push(op, lane, &[operand])
            }
            op if op.typing() == Typing::Shift && self.induction.of(self.draft.body(), node.b()) == Some(0) => {
                let operands = [self.operand(node.a(), lane), self.induction.copy_of(self.draft.body(), node.b())];
                self.push(op, lane, &operands)
            }
            _ => {
                let operands = node.map_operands(|operand| self.operand(operand, lane));
                self.draft.push(operands.with_type(self.plan.vector(lane)).with_no_wrap(NoWrap::empty()))
            }
        }
    }

    fn ty(&self, value: Value) -> Type {
        self.draft.body().ty(value)
    }

    fn push(&mut self, op: Op, lane: Type, operands: &[Value]) -> Value {
        self.draft.push(Node::new(op, self.plan.vector(lane), operands))
    }

    /// The same values in other lanes: truncated, as they are, or widened by `extension`.
    fn resize(&mut self, extension: Op, vector: Value, lane: Type) -> Value {
        self.draft.resize(extension, self.plan.vector(lane), vector)
    }

    /// The vector of a value that is no `Bool`, in lanes that are no wider than the plan demands.
    pub(super) fn operand(&mut self, value: Value, lane: Type) -> Value {
        let Some(stride) = self.induction.of(self.draft.body(), value) else {
            return self.resize(self.plan.extension(value), self.vectors[value], lane);
        };
        let scalar = self.draft.convert(Op::Trunc, lane, self.induction.copy_of(self.draft.body(), value));
        let first = self.push(Op::Splat, lane, &[scalar]);
        if stride == 0 {
            return first;
        }
        let ty = self.plan.vector(lane);
        let gains = Vector::from_fn(ty, |lane| self.trip_of(lane as i64).wrapping_mul(stride) as u128);
        let gains = self.draft.vector_constant(ty, gains);
        self.push(Op::Add, lane, &[first, gains])
    }

    /// The mask of a `Bool`, in lanes of an integer type.
    fn mask(&mut self, value: Value, lane: Type) -> Value {
        if self.induction.of(self.draft.body(), value).is_none() {
            return self.resize(Op::Sext, self.vectors[value], lane);
        }
        let bit = self.draft.push(Node::new(Op::Zext, lane, &[self.induction.copy_of(self.draft.body(), value)]));
        let bits = self.draft.push(Node::new(Op::Neg, lane, &[bit]));
        self.push(Op::Splat, lane, &[bits])
    }

    /// The mask of the trips that run a block, in lanes of an integer type.
    fn block_mask(&mut self, block: Block, lane: Type) -> Value {
        let (body, ty) = (self.draft.body(), self.plan.vector(lane));
        let &[from] = body.predecessors(block) else {
            let is_conditional = self.plan.trip.is_conditional(block);
            let count = if is_conditional { body.predecessors(block).len() } else { 0 };
            let none = self.draft.constant(ty, if is_conditional { 0 } else { u128::MAX });
            return (0..count).fold(none, |so_far, position| {
                let way_in = self.block_mask(self.draft.body().predecessors(block)[position], lane);
                self.draft.binary(Op::Or, so_far, way_in)
            });
        };
        let (terminator, is_first) = (body[body.terminator(from)], body.successors(from)[0] == block);
        let before = self.block_mask(from, lane);
        if terminator.op != Op::Branch {
            return before;
        }
        let condition = self.mask(terminator.a(), lane);
        let taken = if is_first { condition } else { self.draft.unary(Op::Not, condition) };
        self.draft.binary(Op::And, before, taken)
    }

    /// The phi of a join selects by the way in.
    fn join(&mut self, phi: Value, lane: Type) -> Value {
        let block = self.draft.body().block_of(phi);
        let input = |lanes: &mut Self, position| {
            let body = lanes.draft.body();
            lanes.operand(body.operands(&body[phi])[position], lane)
        };
        let last = self.draft.body().predecessors(block).len() - 1;
        (0..last).rev().fold(input(self, last), |others, position| {
            let way_in = self.block_mask(self.draft.body().predecessors(block)[position], lane.as_int());
            let operands = [way_in, input(self, position), others];
            self.push(Op::BitSelect, lane, &operands)
        })
    }

    /// Which trip of the round a lane stands for.
    fn trip_of(&self, lane: i64) -> i64 {
        i64::from(self.earlier_trips) + if self.plan.is_reversed { i64::from(self.plan.lanes) - 1 - lane } else { lane }
    }

    /// What an access touches, and the address and the offset of its first lane.
    fn place(&self, access: &Node) -> (Elements, Value, i32) {
        let body = self.draft.body();
        let stride = self.induction.of(body, access.a()).expect("the plan has checked it");
        let offset = access.offset() + (self.trip_of(0) * stride) as i32;
        (self.plan.elements(body, self.induction, access), self.induction.copy_of(body, access.a()), offset)
    }

    /// The whole address of a masked access, and its mask.
    fn masked_place(&mut self, value: Value, access: &Node) -> [Value; 2] {
        let (elements, address, offset) = self.place(access);
        let mask = self.block_mask(self.draft.body().block_of(value), elements.row.lane.as_int());
        [self.draft.binary_const(Op::Add, address, offset as u128), mask]
    }

    fn load(&mut self, value: Value, load: Node) -> Value {
        let ((elements, address, offset), flags) = (self.place(&load), load.mem_flags());
        let ty = elements.row.vector();
        match self.plan.method(value) {
            Method::Whole => elements.row.load(self.draft, address, offset, flags),
            Method::Masked => {
                let operands = self.masked_place(value, &load);
                self.push(Op::MaskedLoad, load.ty, &operands)
            }
            Method::Shuffled => {
                let mut half = |half| {
                    let (ty, steps) = (ty.with_bits(128), elements.steps(half).expect("the plan has checked it"));
                    let step = |picked: Option<Value>, (start, pattern): (i32, Pattern)| {
                        let chunk = self.draft.push(Node::load(ty, address, offset + start, flags));
                        Some(shuffle(self.draft, picked.unwrap_or(chunk), chunk, pattern))
                    };
                    steps.into_iter().fold(None, step).expect("there is a step")
                };
                let low = half(0);
                let Some(high) = (elements.halves() == 2).then(|| half(1)) else { return low };
                self.push(Op::Concat, load.ty, &[low, high])
            }
            Method::Interleaved => unreachable!("only stores are"),
            Method::ByLane => (0..self.plan.lanes as usize).fold(self.draft.constant(ty, 0), |vector, lane| {
                let scalar = Node::load(load.ty, address, offset + lane as i32 * elements.stride as i32, flags);
                let scalar = self.draft.push(scalar);
                self.draft.push(Node::new(Op::InsertLane, ty, &[vector, scalar]).with_lane(lane))
            }),
        }
    }

    fn store(&mut self, value: Value, store: Node) -> Value {
        let ((elements, address, offset), flags) = (self.place(&store), store.mem_flags());
        let vector = self.operand(store.b(), elements.row.lane);
        match self.plan.method(value) {
            Method::Whole => {
                let stored = elements.row.stored(self.draft, vector);
                self.draft.push(Node::store(address, offset, stored, flags))
            }
            Method::Masked => {
                let [address, mask] = self.masked_place(value, &store);
                self.draft.push(Node::new(Op::MaskedStore, Type::Void, &[address, vector, mask]))
            }
            Method::Interleaved => {
                self.vectors[value] = vector;
                self.store_interleaved(value, elements);
                vector
            }
            Method::Shuffled | Method::ByLane => (0..self.plan.lanes as usize).fold(vector, |_, lane| {
                let scalar = self.draft.push(Node::new(Op::ExtractLane, elements.row.lane, &[vector]).with_lane(lane));
                self.draft.push(Node::store(address, offset + lane as i32 * elements.stride as i32, scalar, flags))
            }),
        }
    }

    /// Writes all the stores that are interleaved with one, if that is the last in the trip.
    fn store_interleaved(&mut self, value: Value, elements: Elements) {
        let stores = interleaving::stores_with(self.draft.body(), self.plan.trip, self.induction, value, elements);
        let stores = stores.expect("the plan has checked it");
        if stores.iter().all(|&store| store <= value) {
            let lowest = self.draft.body()[stores[0]];
            let (_, address, offset) = self.place(&lowest);
            let vectors: interleaving::Chunks = stores.iter().map(|&store| self.vectors[store]).collect();
            for (chunk, number) in interleaving::interleave(self.draft, elements.row, &vectors).into_iter().zip(0..) {
                let left = elements.row.len * stores.len() as u32 - number * self.ty(chunk).lanes() as u32;
                let stored =
                    Row { len: left.min(self.ty(chunk).lanes() as u32), ..elements.row }.stored(self.draft, chunk);
                self.draft.push(Node::store(
                    address,
                    offset + (number * CHUNK as u32) as i32,
                    stored,
                    lowest.mem_flags(),
                ));
            }
        }
    }
}

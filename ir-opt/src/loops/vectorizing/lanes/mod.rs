//! Writes the vector code for the trips of one vector, node by node.

mod masks;
mod memory;

use ir_core::{Draft, EntityVec, NoWrap, Node, NodeWriter, Op, Type, Typing, Value, Vector};

use super::accesses::shuffle;
use super::carried::Recurrence;
use super::narrowing::Form;
use super::plan::Plan;
use super::sums::{Link, Term};
use crate::lanewise::{converts, int};
use crate::loops::induction::InductionVariables;

pub(super) struct Lanes<'a> {
    pub draft: &'a mut Draft,
    /// Its copies are those of the first trip that a round of the vector loop makes.
    pub induction: &'a InductionVariables,
    pub plan: &'a Plan,
    /// The vector of each node that is computed in lanes. Those of the reductions' phis must be there already, and for
    /// each recurrence what it got in the trips before.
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
                    _ if let Some(link) = self.plan.link(value) => self.add_term(link, int(self.plan.term_bits(value))),
                    _ => self.in_form(self.plan.form(value), node, lane),
                };
            }
            for recurrence in self.plan.recurrences.iter().filter(|recurrence| recurrence.source == value) {
                let (phi, row) = (recurrence.phi, self.plan.row(self.ty(recurrence.phi)));
                let (next, pattern) =
                    (self.operand(self.next(phi), row.lane), Recurrence::pattern(row, self.plan.is_reversed));
                self.vectors[phi] = shuffle(self.draft, self.vectors[phi], next, pattern);
            }
        }
    }

    /// What a phi of the header gets for the next trip.
    pub(super) fn next(&self, phi: Value) -> Value {
        self.draft.body().operands(&self.draft.body()[phi])[1]
    }

    fn add_term(&mut self, (link, term): (Link, Term), lane: Type) -> Value {
        let operands = term.operands.map(|operand| {
            let vector = self.operand(operand?, lane);
            let Some((condition, outcome)) = link.condition else { return Some(vector) };
            let mask = self.mask(condition, lane);
            let mask = if outcome { mask } else { self.draft.unary(Op::Not, mask) };
            Some(self.draft.binary(Op::And, vector, mask))
        });
        let term = term.condense(self.draft, operands, self.ty(link.so_far));
        self.draft.binary(link.op, self.vectors[link.so_far], term)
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
            Op::FloatToSInt | Op::FloatToUInt if lane.is_narrow() => {
                let words = self.node(Node::new(Op::FloatToSInt, Type::I32, &[node.a()]), Type::I32);
                self.resize(Op::Trunc, words, lane)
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

    /// Which trip of the round a lane stands for.
    fn trip_of(&self, lane: i64) -> i64 {
        i64::from(self.earlier_trips) + if self.plan.is_reversed { i64::from(self.plan.lanes) - 1 - lane } else { lane }
    }
}

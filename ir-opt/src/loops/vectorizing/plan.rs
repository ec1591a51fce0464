//! Decides whether the values of a loop can be computed in lanes, in how many, and how wide each value's lanes are.
//!
//! C computes on bytes in 32 bits, and then stores the low 8. So a walk backwards from the stores and the reductions
//! finds how many low bits of each value count, and the value is computed in lanes of that width.

use alloc::vec::Vec;

use ir_core::{Body, EntityVec, Node, Op, Type, Typing, Value};

use super::accesses::{Elements, Method};
use super::trip::Trip;
use crate::Expansions;
use crate::alias::Location;
use crate::lanewise::{self, Row};
use crate::loops::induction::InductionVariables;
use crate::remarks::{Reason, require};

/// What a branch within a trip costs, with its share of mispredictions, and what its masks do.
const BRANCH_COST: u32 = 2;

/// A phi that each trip combines with more terms. Each lane gathers its own share of them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reduction {
    pub phi: Value,
    pub op: Op,
}

#[derive(Clone, Copy, Debug, Default)]
struct Use {
    /// The width of its lanes, or 0 if no vector is made of it. For a `Bool` it is 1: its mask may have any width.
    bits: u32,
    /// The position of the reduction whose partial result it is.
    reduction: Option<usize>,
    /// How it moves its lanes, if it is an access.
    method: Method,
}

#[derive(Debug, Default)]
pub(super) struct Plan {
    pub trip: Trip,
    /// How many trips one vector stands for.
    pub lanes: u32,
    /// Whether the accesses mostly go down through memory, so that the last lane is that of the first trip.
    pub is_reversed: bool,
    pub reductions: Vec<Reduction>,
    /// About how many instructions the trips of one vector take.
    pub cost: u32,
    uses: EntityVec<Value, Use>,
}

impl Plan {
    /// Fails if the loop cannot be vectorized, or if that would not pay.
    pub(super) fn make(
        &mut self,
        body: &Body,
        trip: Trip,
        max_lanes: u32,
        induction: &InductionVariables,
        target: Expansions<'_>,
    ) -> Result<(), Reason> {
        self.trip = trip;
        self.uses.grow(body.node_span(trip.last).range().end, Use::default());
        trip.values(body).for_each(|value| self.uses[value] = Use::default());
        let widest = self.find_widths(body, induction).ok_or("it computes nothing that fits lanes")?;
        self.lanes = max_lanes.min(target.vector_bits() / widest);
        self.find_direction(body, induction).ok_or("an access does not step by a constant")?;
        self.find_reductions(body, induction).ok_or("it carries a value that is no reduction of integers")?;

        // In halves of an instruction, since a side of a branch is taken to run on half of the trips.
        let (mut scalar_cost, mut is_regular) = (0, !trip.has_branches());
        self.cost = 0;
        for value in trip.values(body) {
            let (node, share) = (&body[value], if trip.condition_of(body, value).is_some() { 1 } else { 2 });
            if node.op == Op::Branch {
                scalar_cost += share * BRANCH_COST;
                self.cost += BRANCH_COST;
            } else if self.is_in_lanes(body, induction, value) {
                scalar_cost += share * lanewise::scalar_cost(node);
                self.cost += self.cost_of(body, induction, value, target)?;
                is_regular &= self.method(value) == Method::Whole;
            }
        }
        // The less regular the code, the rougher the estimate.
        require(self.cost * if is_regular { 2 } else { 3 } < scalar_cost * self.lanes, "it would be no faster")
    }

    /// Whether a node of the loop is made into an operation on vectors.
    pub(super) fn is_in_lanes(&self, body: &Body, induction: &InductionVariables, value: Value) -> bool {
        body[value].op == Op::Store || (self.uses[value].bits > 0 && induction.of(body, value).is_none())
    }

    /// The type of the lanes in which a value of the loop is computed.
    pub(super) fn lane(&self, body: &Body, value: Value) -> Type {
        Type::int(self.uses[value].bits).filter(|_| body.ty(value).is_int()).unwrap_or(body.ty(value))
    }

    /// A `lane` for each trip.
    pub(super) fn row(&self, lane: Type) -> Row {
        Row { lane, len: self.lanes }
    }

    pub(super) fn vector(&self, lane: Type) -> Type {
        self.row(lane).vector()
    }

    pub(super) fn method(&self, access: Value) -> Method {
        self.uses[access].method
    }

    /// What an access that is in lanes touches.
    pub(super) fn elements(&self, body: &Body, induction: &InductionVariables, access: &Node) -> Elements {
        let stride = induction.of(body, access.a()).expect("the direction has been found");
        Elements {
            row: self.row(Location::of(body, access).ty),
            stride: if self.is_reversed { stride.wrapping_neg() } else { stride },
        }
    }

    /// Returns the width of the widest lanes.
    fn find_widths(&mut self, body: &Body, induction: &InductionVariables) -> Option<u32> {
        let mut widest = 0;
        let mut need = |uses: &mut EntityVec<Value, Use>, value: Value, bits: u32| {
            let ty = body.ty(value);
            let bits = if ty.is_int() { bits.min(ty.bits()) } else { ty.bits() };
            widest = widest.max(bits);
            if !induction.is_outside(body, value) {
                uses[value].bits = uses[value].bits.max(bits);
            }
            (ty.bits() <= 64).then_some(())
        };
        for phi in body.phis(self.trip.header).filter(|&phi| induction.of(body, phi).is_none()) {
            need(&mut self.uses, phi, u32::MAX)?;
            need(&mut self.uses, body.operands(&body[phi])[1], u32::MAX)?;
        }
        for value in self.trip.values(body).rev() {
            let node = &body[value];
            if node.op == Op::Branch {
                need(&mut self.uses, node.a(), 1)?;
            }
            if !self.is_in_lanes(body, induction, value) || self.trip.carries(body, value) {
                continue;
            }
            let bits = width_for(body, node, self.uses[value].bits);
            let operands = if node.op == Op::Store { &[node.b()] } else { body.operands(node) };
            need(&mut self.uses, value, bits)?;
            for &operand in operands.iter().filter(|_| node.op != Op::Load) {
                let is_scalar_count = node.op.typing() == Typing::Shift && operand == node.b();
                if !(is_scalar_count && operand != node.a() && induction.of(body, operand) == Some(0)) {
                    need(&mut self.uses, operand, bits)?;
                }
            }
        }
        Some(widest).filter(|&widest| widest >= 8)
    }

    /// The lanes go the way of the stores, or else of most loads. Fails unless each access has a stride.
    fn find_direction(&mut self, body: &Body, induction: &InductionVariables) -> Option<()> {
        let (mut stores, mut loads) = (0, 0);
        for value in self.trip.values(body).filter(|&value| self.is_in_lanes(body, induction, value)) {
            match body[value].op {
                Op::Store => stores += induction.of(body, body[value].a())?.signum(),
                Op::Load => loads += induction.of(body, body[value].a())?.signum(),
                _ => {}
            }
        }
        self.is_reversed = (stores, loads) < (0, 0);
        Some(())
    }

    /// Follows each phi that does not count through the trip. Nothing but its own next value may depend on it.
    fn find_reductions(&mut self, body: &Body, induction: &InductionVariables) -> Option<()> {
        self.reductions.clear();
        for value in self.trip.values(body) {
            if !self.is_in_lanes(body, induction, value) {
                continue;
            }
            let node = &body[value];
            let partial = |it| if induction.is_outside(body, it) { None } else { self.uses[it].reduction };
            let partials = [0, 1, 2].map(|position| partial(*body.operands(node).get(position)?));
            self.uses[value].reduction = match (node.op, partials) {
                (Op::Phi, _) if !self.trip.carries(body, value) => {
                    body.operands(node).iter().all(|&input| partial(input) == partials[0]).then_some(partials[0])?
                }
                (Op::Phi, _) => {
                    self.reductions.push(Reduction { phi: value, op: Op::Phi });
                    Some(node.ty.is_int().then_some(self.reductions.len() - 1)?)
                }
                (_, [None, None, None]) => None,
                (Op::Select, [None, Some(this), Some(other)]) if this == other => Some(this),
                (op, [Some(this), None, None] | [None, Some(this), None]) => {
                    let op = if op == Op::Sub && partials[0].is_some() { Op::Add } else { op };
                    let earlier = core::mem::replace(&mut self.reductions[this].op, op);
                    Some((op.is_reduction() && [Op::Phi, op].contains(&earlier)).then_some(this)?)
                }
                _ => return None,
            };
        }
        let closes = |(position, &Reduction { phi, op }): (usize, &Reduction)| {
            let next = body.operands(&body[phi])[1];
            op != Op::Phi && !induction.is_outside(body, next) && self.uses[next].reduction == Some(position)
        };
        self.reductions.iter().enumerate().all(closes).then_some(())
    }

    /// How many instructions a node takes in lanes, unless it has no good form there. Chooses the method of an access.
    fn cost_of(
        &mut self,
        body: &Body,
        induction: &InductionVariables,
        value: Value,
        target: Expansions<'_>,
    ) -> Result<u32, Reason> {
        let node = &body[value];
        match node.op {
            Op::Load | Op::Store => {
                let choice = self.elements(body, induction, node).choose(body, self.trip, induction, value, target);
                let (method, cost) = choice.ok_or(
                    "an access stands still, needs a mask that the target lacks, or is one of a row of stores",
                )?;
                self.uses[value].method = method;
                Some(cost)
            }
            Op::Phi if self.trip.carries(body, value) => Some(0),
            Op::Phi => (node.ty != Type::Bool).then(|| body.operands(node).len() as u32 - 1),
            _ => {
                let has_one_count = node.op.typing() == Typing::Shift && induction.of(body, node.b()) == Some(0);
                lanewise::vector_cost(target, body, node, self.row(self.lane(body, value)), has_one_count)
            }
        }
        .ok_or("the target lacks one of its operations")
    }
}

/// How many low bits of a node and of its operands must be computed for its low `bits`, up to all that they have.
fn width_for(body: &Body, node: &Node, bits: u32) -> u32 {
    let count = || body.constant(node.b()).map_or(u32::MAX, |count| count as u32 % node.ty.bits());
    match node.op {
        _ if !node.ty.is_int() => u32::MAX,
        Op::Add | Op::Sub | Op::Neg | Op::And | Op::Or | Op::Xor | Op::Not | Op::Select | Op::Phi => bits,
        Op::Trunc | Op::Zext | Op::Sext => bits,
        // Few targets multiply or shift bytes.
        Op::Mul => bits.max(16),
        Op::Shl if count() < bits => bits.max(16),
        Op::LShr | Op::AShr if count() < 64 => (bits + count()).next_power_of_two(),
        _ => u32::MAX,
    }
}

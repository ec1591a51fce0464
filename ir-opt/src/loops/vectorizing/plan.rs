//! Decides whether the values of a loop can be computed in lanes, in how many, and how wide each value's lanes are.
//!
//! C computes on bytes in 32 bits, and then stores the low 8. So a walk backwards from the stores and the reductions
//! finds how many low bits of each value count, and the value is computed in lanes of that width, or in its
//! [narrowest](super::narrowing) if those are narrower.

use alloc::vec::Vec;

use ir_core::{Body, EntityVec, Node, Op, Type, Typing, Value};
use smallvec::SmallVec;

use super::accesses::{Elements, Method};
use super::narrowing::{Form, Narrowing, Widths, int};
use super::sums::Term;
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
    /// The width of the lanes of its terms. If that is less than its own, it is a [condensed sum](super::sums).
    pub term_bits: u32,
}

#[derive(Clone, Copy, Debug, Default)]
struct Use {
    /// The width of its lanes, or 0 if no vector is made of it. For a `Bool` it is 1: its mask may have any width.
    bits: u32,
    /// How many of its bits the users need. If those are more, it is extended: by its sign if it `is_signed`.
    demand: u32,
    is_signed: bool,
    form: Form,
    /// What it adds to a condensed sum, and the position of the operand that is the sum so far.
    term: Option<(Term, usize)>,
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
    /// The same for one trip without vectors.
    pub scalar_cost: u32,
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
        narrowing: &mut Narrowing,
        target: Expansions<'_>,
    ) -> Result<(), Reason> {
        self.trip = trip;
        self.uses.grow(body.node_span(trip.last).range().end, Use::default());
        trip.values(body).for_each(|value| self.uses[value] = Use::default());
        let lanes = |widest: Option<u32>| {
            widest
                .map(|widest| max_lanes.min(target.vector_bits() / widest))
                .ok_or("it computes nothing that fits lanes")
        };
        self.lanes = lanes(self.find_widths(body, induction, None))?;
        self.find_direction(body, induction).ok_or("an access does not step by a constant")?;
        self.find_reductions(body, induction).ok_or("it carries a value that is no reduction of integers")?;
        let widens = |value: Value| matches!(body[value].op, Op::Zext | Op::Sext) && self.uses[value].bits > 0;
        if trip.values(body).any(widens) {
            let widths = narrowing.compute(body, trip, induction, target);
            // Lanes are added in groups of up to 64 bits, which the trips must fill.
            for least_term_bits in [8, 64] {
                (0..self.reductions.len()).for_each(|position| self.condense(widths, position, least_term_bits));
                self.lanes = lanes(self.find_widths(body, induction, Some(widths)))?;
                let fills = |it: &Reduction| it.term_bits == body.ty(it.phi).bits() || it.term_bits * self.lanes >= 64;
                if self.reductions.iter().all(fills) {
                    break;
                }
            }
        }

        // In halves of an instruction, since a side of a branch is taken to run on half of the trips.
        let (mut scalar_cost, mut is_regular) = (0, !trip.has_branches());
        self.cost = 0;
        for value in trip.values(body) {
            let (node, share) = (&body[value], if trip.condition_of(body, value).is_some() { 1 } else { 2 });
            if node.op == Op::Branch {
                scalar_cost += share * BRANCH_COST;
                self.cost += BRANCH_COST;
            } else if self.is_in_lanes(body, induction, value) {
                let stands_for_more = !matches!(self.form(value), Form::Written | Form::As(_) | Form::Comparison(..))
                    || self.term(value).is_some_and(|(term, _)| term.operands[1].is_some());
                scalar_cost += share * (lanewise::scalar_cost(node) + u32::from(stands_for_more));
                self.cost += self.extension_cost(body, value, target);
                self.cost += self.cost_of(body, induction, value, target)?;
                is_regular &= self.method(value) == Method::Whole;
            }
        }
        self.scalar_cost = scalar_cost / 2;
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

    /// Whether it also holds for so many lanes, which must be fewer.
    pub(super) fn can_run_in(&self, body: &Body, lanes: u32) -> bool {
        lanes < self.lanes && self.trip.values(body).all(|value| self.method(value) == Method::Whole)
    }

    /// The lanes of a reduction's partial results.
    pub(super) fn partial_row(&self, body: &Body, reduction: &Reduction) -> Row {
        let lane = body.ty(reduction.phi);
        Row { lane, len: self.lanes * reduction.term_bits / lane.bits() }
    }

    pub(super) fn form(&self, value: Value) -> Form {
        self.uses[value].form
    }

    /// What gives wider lanes of a value.
    pub(super) fn extension(&self, value: Value) -> Op {
        if self.uses[value].is_signed { Op::Sext } else { Op::Zext }
    }

    /// What a node adds to a condensed sum, and the position of its operand that is the sum so far.
    pub(super) fn term(&self, value: Value) -> Option<(Term, usize)> {
        self.uses[value].term
    }

    /// The width of the lanes of the term that a node adds to a sum.
    pub(super) fn term_bits(&self, value: Value) -> u32 {
        self.reductions[self.uses[value].reduction.expect("it is a partial result")].term_bits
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

    /// Condenses a reduction if it only adds narrow terms, and then from lanes of at least `least_bits`.
    fn condense(&mut self, widths: Widths<'_>, position: usize, least_bits: u32) {
        let (body, trip, Reduction { phi, op, .. }) = (widths.body, self.trip, self.reductions[position]);
        let is_partial = |value: Value| trip.holds(body, value) && self.uses[value].reduction == Some(position);
        let links: SmallVec<[_; 8]> = trip
            .values(body)
            .filter(|&value| value != phi && is_partial(value))
            .map(|link| {
                let so_far = usize::from(body[link].op == Op::Add && !is_partial(body[link].a()));
                (
                    link,
                    so_far,
                    matches!(body[link].op, Op::Add | Op::Sub).then(|| body.operands(&body[link])[1 - so_far]),
                )
            })
            .collect();
        let whole = body.ty(phi).bits();
        let least =
            |term: Option<Value>| term.filter(|_| op == Op::Add).map_or(whole, |it| Term::least_bits(widths, it));
        let bits = links.iter().map(|&(.., term)| least(term)).fold(least_bits, u32::max);
        let condensed = |term: Option<Value>| Term::of(widths, term.filter(|_| bits < whole)?, bits);
        let is_condensed = links.iter().all(|&(.., term)| condensed(term).is_some());
        self.reductions[position].term_bits = if is_condensed { bits } else { whole };
        for &(link, so_far, term) in &links {
            self.uses[link].term = condensed(term).filter(|_| is_condensed).map(|term| (term, so_far));
        }
    }

    /// Returns the width of the widest lanes.
    fn find_widths(&mut self, body: &Body, induction: &InductionVariables, widths: Option<Widths<'_>>) -> Option<u32> {
        self.trip.values(body).for_each(|value| self.uses[value].bits = 0);
        let (reductions, mut widest) = (&self.reductions, 0);
        let mut need = |uses: &mut EntityVec<Value, Use>, value: Value, bits: u32| {
            let ty = body.ty(value);
            let mut bits = if ty.is_int() { bits.min(ty.bits()) } else { ty.bits() };
            if !induction.is_outside(body, value) {
                uses[value].bits = uses[value].bits.max(bits);
                bits = uses[value].reduction.map_or(bits, |position| reductions[position].term_bits);
            }
            widest = widest.max(bits);
            (ty.bits() <= 64).then_some(())
        };
        for phi in body.phis(self.trip.header).filter(|&phi| induction.of(body, phi).is_none()) {
            need(&mut self.uses, phi, u32::MAX)?;
            need(&mut self.uses, body.operands(&body[phi])[1], u32::MAX)?;
        }
        for value in self.trip.values(body).rev() {
            let (node, Use { bits: demand, term, .. }) = (&body[value], self.uses[value]);
            if node.op == Op::Branch {
                need(&mut self.uses, node.a(), 1)?;
            }
            if !self.is_in_lanes(body, induction, value) || self.trip.carries(body, value) {
                continue;
            } else if let Some((term, so_far)) = term {
                need(&mut self.uses, body.operands(node)[so_far], u32::MAX)?;
                let bits = self.term_bits(value);
                term.operands.into_iter().flatten().try_for_each(|operand| need(&mut self.uses, operand, bits))?;
                continue;
            }
            let (mut bits, mut form) = (width_for(body, node, demand), Form::Written);
            let may_narrow = node.op != Op::Store && self.uses[value].reduction.is_none();
            if let Some(widths) = widths.filter(|widths| may_narrow && widths.of(value).bits <= bits) {
                form = widths.of(value).form;
                if node.ty.is_int() && widths.of(value).bits < node.ty.bits() {
                    bits = widths.of(value).bits;
                    self.uses[value].is_signed = widths.extension(value, bits) == Op::Sext;
                }
            }
            self.uses[value] = Use { bits: 0, demand, form, ..self.uses[value] };
            need(&mut self.uses, value, bits)?;
            let (operands, bits) = match &form {
                _ if node.op == Op::Store => (&body.operands(node)[1..], bits),
                Form::Idiom(_, operands) | Form::Distance(_, operands) => (&operands[..], bits),
                Form::Packed(_, source, lane) => (core::slice::from_ref(source), lane.bits()),
                Form::Comparison(_, lane) => (body.operands(node), lane.bits()),
                Form::Written | Form::As(_) | Form::ShortProduct => (body.operands(node), bits),
            };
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
                    self.reductions.push(Reduction { phi: value, op: Op::Phi, term_bits: node.ty.bits() });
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
        let closes = |(position, &Reduction { phi, op, .. }): (usize, &Reduction)| {
            let next = body.operands(&body[phi])[1];
            op != Op::Phi && !induction.is_outside(body, next) && self.uses[next].reduction == Some(position)
        };
        self.reductions.iter().enumerate().all(closes).then_some(())
    }

    /// How many instructions give the lanes that a value's users need.
    fn extension_cost(&self, body: &Body, value: Value, target: Expansions<'_>) -> u32 {
        let Use { bits, demand, .. } = self.uses[value];
        if demand <= bits || !body.ty(value).is_int() {
            return 0;
        }
        lanewise::extension_cost(target, self.extension(value), int(bits), self.row(int(demand)))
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
            _ if let Some((term, _)) = self.term(value) => Some(1 + term.cost(self.term_bits(value), node.ty)),
            _ => {
                let has_one_count = node.op.typing() == Typing::Shift && induction.of(body, node.b()) == Some(0);
                let row = self.row(self.lane(body, value));
                let cost_as = |op| {
                    lanewise::vector_cost(
                        target,
                        body,
                        &Node::new(op, node.ty, body.operands(node)),
                        row,
                        has_one_count,
                    )
                };
                match self.form(value) {
                    Form::Written | Form::Comparison(..) => {
                        lanewise::vector_cost(target, body, node, row, has_one_count)
                    }
                    Form::As(op) => cost_as(op),
                    Form::Idiom(..) => Some(1),
                    Form::Packed(..) | Form::ShortProduct => Some(2),
                    Form::Distance(..) => Some(3),
                }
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

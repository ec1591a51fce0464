//! Decides whether the values of a loop can be computed in lanes, in how many, and how wide each value's lanes are.

mod phis;
mod widths;

use alloc::vec::Vec;

use ir_core::{Body, EntityVec, Node, Op, Type, Typing, Value};

use super::accesses::{Elements, Method};
use super::carried::{Flag, Recurrence};
use super::narrowing::{Form, Narrowing};
use super::sums::{Link, Term};
use super::trip::Trip;
use crate::Expansions;
use crate::alias::Location;
use crate::lanewise::{self, Row, int};
use crate::loops::induction::InductionVariables;
use crate::remarks::{Reason, require};

const NO_LANES: Reason = "it computes nothing that fits lanes";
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
    /// What it adds to a condensed sum.
    link: Option<(Link, Term)>,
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
    pub flags: Vec<Flag>,
    /// Each comes after those that it takes its value from.
    pub recurrences: Vec<Recurrence>,
    /// The width of the widest lanes.
    widest: u32,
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
        let most_bits = target.vector_bits();
        self.find_carried(body, induction);
        self.find_widths(body, induction, None).ok_or(NO_LANES)?;
        self.lanes = max_lanes.min(most_bits / self.widest);
        self.find_direction(body, induction).ok_or("an access does not step by a constant")?;
        self.find_reductions(body, induction).ok_or("it carries a value that is no reduction of integers")?;
        let may_narrow =
            |value: Value| matches!(body[value].op, Op::Zext | Op::Sext | Op::Mul) && self.uses[value].bits > 0;
        if trip.values(body).any(may_narrow) {
            let widths = narrowing.compute(body, trip, induction, target);
            // Lanes are added in groups of up to 64 bits, which the trips must fill.
            for least_term_bits in [8, 64] {
                (0..self.reductions.len()).for_each(|position| self.condense(widths, position, least_term_bits));
                self.find_widths(body, induction, Some(widths)).ok_or(NO_LANES)?;
                self.lanes = max_lanes.min(most_bits / self.widest);
                let fills = |it: &Reduction| it.term_bits == body.ty(it.phi).bits() || it.term_bits * self.lanes >= 64;
                if self.reductions.iter().all(fills) {
                    break;
                }
            }
        }

        // In halves of an instruction, since a side of a branch is taken to run on half of the trips.
        let (mut scalar_cost, mut is_regular) = (0, !trip.has_branches());
        self.cost = self.flags.len() as u32;
        scalar_cost += 2 * self.cost;
        for value in trip.values(body) {
            let (node, share) = (&body[value], if trip.condition_of(body, value).is_some() { 1 } else { 2 });
            if matches!(node.op, Op::Branch | Op::Switch) {
                let cases = if node.op == Op::Switch { body.cases(node).len() as u32 } else { 0 };
                scalar_cost += share * (BRANCH_COST + cases.min(2));
                self.cost += BRANCH_COST + 2 * cases;
            } else if self.is_in_lanes(body, induction, value) {
                let stands_for_more = !matches!(self.form(value), Form::Written | Form::As(_) | Form::Comparison(..))
                    || self.link(value).is_some_and(|(_, term)| term.operands[1].is_some());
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

    /// What a node adds to a condensed sum.
    pub(super) fn link(&self, value: Value) -> Option<(Link, Term)> {
        self.uses[value].link
    }

    /// The lanes in which flags are gathered.
    pub(super) fn mask_row(&self) -> Row {
        self.row(int(self.widest))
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
            Op::Phi if self.uses[value].reduction.is_none() && self.trip.carries(body, value) => {
                let (row, by_halves) = (self.row(node.ty), 2 * lanewise::EXPANSION_COST);
                let cost = lanewise::shuffle_cost(target, row.vector(), Recurrence::pattern(row, self.is_reversed));
                cost.or((row.bits() == 256).then_some(by_halves))
            }
            Op::Phi if self.trip.carries(body, value) => Some(0),
            Op::FloatToSInt | Op::FloatToUInt if node.ty.is_narrow() => {
                let words = Node::new(Op::FloatToSInt, Type::I32, &[node.a()]);
                lanewise::vector_cost(target, body, &words, self.row(Type::I32), false).map(|cost| cost + 2)
            }
            Op::Phi => (node.ty != Type::Bool).then(|| body.operands(node).len() as u32 - 1),
            _ if let Some((link, term)) = self.link(value) => {
                Some(1 + u32::from(link.condition.is_some()) + term.cost(self.term_bits(value), node.ty))
            }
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

//! The phis of a loop that neither count nor reduce, and can still be had in lanes.

use ir_core::{Body, NodeWriter, Op, Pattern, Type, Value};

use super::trip::Trip;
use crate::lanewise::Row;

/// How many trips back a recurrence may reach.
const MAX_DELAY: usize = 4;

/// A phi that keeps its value until a condition first has some outcome, and another one from then on.
#[derive(Clone, Copy, Debug)]
pub(super) struct Flag {
    pub phi: Value,
    pub condition: Value,
    pub outcome: bool,
    /// The value that it gets, unless it is a `Bool` or the extension of one, which gets the outcome.
    pub raised: Option<Value>,
}

impl Flag {
    pub(super) fn of(body: &Body, trip: Trip, phi: Value) -> Option<Flag> {
        let next = &body[trip.result(body, phi)?];
        if next.op == Op::Select {
            let outcome = next.c() == phi;
            let [raised, kept] = if outcome { [next.b(), next.c()] } else { [next.c(), next.b()] };
            let is_fixed = !trip.holds(body, raised) || body[raised].op.is_leaf();
            return (kept == phi && is_fixed).then_some(Flag {
                phi,
                condition: next.a(),
                outcome,
                raised: Some(raised),
            });
        }
        let logic = if next.op == Op::Zext { &body[next.a()] } else { next };
        (logic.ty == Type::Bool && matches!(logic.op, Op::And | Op::Or)).then_some(())?;
        let is_own = |value: Value| value == phi || body[value].op == Op::Trunc && body[value].a() == phi;
        let condition = if is_own(logic.a()) { logic.b() } else { is_own(logic.b()).then(|| logic.a())? };
        Some(Flag { phi, condition, outcome: logic.op == Op::Or, raised: None })
    }

    /// Pushes what it is after some trips, given what it was before and whether one of them `has_hit`.
    pub(super) fn push_after(&self, out: &mut impl NodeWriter, before: Value, has_hit: Value) -> Value {
        let ty = out.ty(before);
        let (raised, kept) = match self.raised {
            Some(raised) => (raised, before),
            None => {
                let bit = out.convert(Op::Trunc, Type::Bool, before);
                (out.constant(ty, self.outcome.into()), out.convert(Op::Zext, ty, bit))
            }
        };
        out.select(has_hit, raised, kept)
    }
}

/// A first-order recurrence: a phi that holds a value of the trip before, which does not depend on it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Recurrence {
    pub phi: Value,
    /// The node after which its lanes are known, and how many trips after that node's it has the value.
    pub source: Value,
    pub delay: usize,
}

impl Recurrence {
    pub(super) fn of(body: &Body, trip: Trip, phi: Value) -> Option<Recurrence> {
        let earlier = core::iter::successors(trip.result(body, phi), |&value| {
            trip.carries(body, value).then(|| trip.result(body, value))?
        });
        let (source, delay) = earlier.zip(1..=MAX_DELAY).find(|&(value, _)| !trip.carries(body, value))?;
        let mut before =
            trip.values(body).take_while(|&value| value <= source).filter(|&value| !trip.carries(body, value));
        let is_needed_before = before.any(|value| body.operands(&body[value]).contains(&phi));
        (!is_needed_before && body.ty(phi) != Type::Bool).then_some(Recurrence { phi, source, delay })
    }

    /// The shuffle that takes the lane of the last trip from one vector, and those of all but the last from the next.
    pub(super) fn pattern(row: Row, is_reversed: bool) -> Pattern {
        let (lanes, last) = (row.vector().lanes(), row.len as usize - 1);
        Pattern::from_fn(lanes, |lane| match is_reversed {
            false if lane == 0 => last,
            false => lanes + lane - 1,
            true if lane == last => 0,
            true => lanes + (lane + 1) % lanes,
        })
    }
}

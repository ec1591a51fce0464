//! The vectors that go from one round of a stage to the next, and the scalars that they start from and end in.

use ir_core::{Draft, Node, NodeWriter, Op, Type, Value, Vector};
use smallvec::SmallVec;

use super::carried::{Flag, Recurrence};
use super::lanes::Lanes;
use super::plan::{Plan, Reduction};
use crate::lanewise::Row;

/// The most vectors in a round.
pub(super) const MAX_VECTORS: usize = 4;

/// Their variables, in the orders of the plan.
pub(super) struct Partials {
    /// One for each vector of a round, so that they need not wait for one another.
    reductions: SmallVec<[[Value; MAX_VECTORS]; 8]>,
    /// The masks of the lanes that have hit.
    flags: SmallVec<[Value; 8]>,
    /// The latest lanes of what each gets next.
    recurrences: SmallVec<[Value; 8]>,
}

impl Partials {
    /// `scalar` gives the variable of a phi.
    pub(super) fn start(draft: &mut Draft, plan: &Plan, word: Type, scalar: impl Fn(Value) -> Value) -> Partials {
        let variable = |draft: &mut Draft, first: Value| {
            let variable = draft.variable(draft.ty(first), word);
            draft.assign(variable, first);
            variable
        };
        let reductions = plan.reductions.iter().map(|reduction| {
            let first = neutral(draft, plan.partial_row(draft.body(), reduction), reduction.op);
            [(); MAX_VECTORS].map(|()| variable(draft, first))
        });
        let reductions = reductions.collect();
        let flags = plan.flags.iter().map(|_| {
            let none = neutral(draft, plan.mask_row(), Op::Or);
            variable(draft, none)
        });
        let flags = flags.collect();
        let recurrences = plan.recurrences.iter().map(|&Recurrence { phi, .. }| {
            let first = draft.read(scalar(phi), draft.ty(phi));
            let first = draft.push(Node::new(Op::Splat, plan.vector(draft.ty(phi)), &[first]));
            variable(draft, first)
        });
        Partials { reductions, flags, recurrences: recurrences.collect() }
    }

    /// Writes the vector of trips at a position in its round.
    pub(super) fn advance(&self, mut lanes: Lanes<'_>, position: usize) {
        let plan = lanes.plan;
        for (reduction, partials) in plan.reductions.iter().zip(&self.reductions) {
            let ty = plan.partial_row(lanes.draft.body(), reduction).vector();
            lanes.vectors[reduction.phi] = lanes.draft.read(partials[position], ty);
        }
        for (&Recurrence { phi, .. }, &variable) in plan.recurrences.iter().zip(&self.recurrences) {
            lanes.vectors[phi] = lanes.draft.read(variable, plan.vector(lanes.draft.ty(phi)));
        }
        lanes.write();
        for (&Reduction { phi, .. }, partials) in plan.reductions.iter().zip(&self.reductions) {
            lanes.draft.assign(partials[position], lanes.vectors[lanes.next(phi)]);
        }
        for (&Flag { condition, outcome, .. }, &variable) in plan.flags.iter().zip(&self.flags) {
            let (mask, row) = (lanes.mask(condition, plan.mask_row().lane), plan.mask_row());
            let hits = if outcome { mask } else { lanes.draft.unary(Op::Not, mask) };
            let before = lanes.draft.read(variable, row.vector());
            let after = lanes.draft.binary(Op::Or, before, hits);
            lanes.draft.assign(variable, after);
        }
        for (&Recurrence { phi, .. }, &variable) in plan.recurrences.iter().zip(&self.recurrences) {
            let latest = lanes.operand(lanes.next(phi), lanes.draft.ty(phi));
            lanes.draft.assign(variable, latest);
        }
    }

    /// Brings the variables of the phis up to date, after rounds of at most `count` vectors.
    pub(super) fn finish(self, draft: &mut Draft, plan: &Plan, count: usize, scalar: impl Fn(Value) -> Value) {
        for (reduction @ &Reduction { phi, op, .. }, partials) in plan.reductions.iter().zip(self.reductions) {
            let row = plan.partial_row(draft.body(), reduction);
            let gathered = gather(draft, &partials[..count], row, op);
            let share = draft.push(Node::new(Op::Reduce, row.lane, &[gathered]).with_reduction(op));
            let first = draft.read(scalar(phi), row.lane);
            let total = draft.binary(op, first, share);
            draft.assign(scalar(phi), total);
        }
        for (flag, variable) in plan.flags.iter().zip(self.flags) {
            let hits = gather(draft, &[variable], plan.mask_row(), Op::Or);
            let has_hit = draft.push(Node::new(Op::AnyTrue, Type::Bool, &[hits]));
            let before = draft.read(scalar(flag.phi), draft.ty(flag.phi));
            let after = flag.push_after(draft, before, has_hit);
            draft.assign(scalar(flag.phi), after);
        }
        for (&Recurrence { phi, .. }, variable) in plan.recurrences.iter().zip(self.recurrences) {
            let (ty, last) = (draft.ty(phi), if plan.is_reversed { 0 } else { plan.lanes as usize - 1 });
            let latest = draft.read(variable, plan.vector(ty));
            let latest = draft.push(Node::new(Op::ExtractLane, ty, &[latest]).with_lane(last));
            draft.assign(scalar(phi), latest);
        }
    }
}

fn neutral(draft: &mut Draft, row: Row, op: Op) -> Value {
    draft.constant(row.vector(), crate::neutral_bits(op, row.lane).expect("the plan has checked it"))
}

/// Combines the rows in some variables, into a vector whose further lanes are neutral.
fn gather(draft: &mut Draft, variables: &[Value], row: Row, op: Op) -> Value {
    let (ty, neutral) = (row.vector(), neutral(draft, row, op));
    let gathered = variables[1..].iter().fold(draft.read(variables[0], ty), |gathered, &variable| {
        let partial = draft.read(variable, ty);
        draft.binary(op, gathered, partial)
    });
    let used = Vector::from_fn(ty, |lane| if lane < row.len as usize { u128::MAX } else { 0 });
    let used = draft.vector_constant(ty, used);
    draft.select(used, gathered, neutral)
}

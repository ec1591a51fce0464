//! The control flow of a vectorized loop.
//!
//! Once the tests are passed, a *stage* makes a vector of trips in each round. With unrolling, one that makes several
//! comes before it, and one with fewer lanes may follow. Each goes on while that many trips are left, unless a single round is
//! known to make them all. All state is in variables, for which the sweep then makes the phis.

use alloc::vec::Vec;

use ir_core::{Block, Destination, Draft, Edge, EntityVec, IntCond, Node, NodeWriter, Op, Probability, Type, Value};
use smallvec::SmallVec;

use super::lanes::Lanes;
use super::overlap::MAX_TESTS;
use super::overlap::Overlaps;
use super::partials::{MAX_VECTORS, Partials};
use super::plan::Plan;
use super::results::LoopResult;
use crate::loops::induction::{self, InductionVariables};
use crate::loops::scan::Scan;
use crate::loops::trip_count::ExitTest;

/// The most instructions in a round of the first stage.
const MAX_ROUND_COST: u32 = 40;
/// The lanes of a last stage. Condensed sums need so many.
const TAIL_LANES: u32 = 8;
/// How likely control is to go on towards the vector code, in percent.
const ONWARD: u32 = 85;

type Edges = SmallVec<[Edge; 2 * MAX_TESTS]>;

/// Which stages there are.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    Single,
    Unrolled,
    /// One round of so many vectors.
    Straight(usize),
}

pub(super) struct Stages<'a> {
    draft: &'a mut Draft,
    scan: &'a Scan,
    induction: &'a mut InductionVariables,
    plan: &'a mut Plan,
    word: Type,
    /// The variable of each phi of the header, in their order.
    variables: SmallVec<[Value; 32]>,
    /// The edges that lead to the next block to be made.
    open: Edges,
}

impl<'a> Stages<'a> {
    pub(super) fn new(
        draft: &'a mut Draft,
        scan: &'a Scan,
        induction: &'a mut InductionVariables,
        plan: &'a mut Plan,
        word: Type,
    ) -> Self {
        let open = Edges::from_slice(&[draft.edge(scan.preheader, 0)]);
        Stages { draft, scan, induction, plan, word, variables: SmallVec::new(), open }
    }

    /// With a list for its `results` the loop may be skipped. Without, it makes at least one trip, whose values are
    /// needed after it.
    pub(super) fn write(
        mut self,
        count: ExitTest,
        overlaps: &Overlaps,
        vectors: &mut EntityVec<Value, Value>,
        results: Option<&mut Vec<LoopResult>>,
        shape: Shape,
    ) {
        vectors.grow(self.draft.body().node_span(self.plan.trip.last).range().end, Value::NONE);
        let left = self.draft.variable(self.word, self.word);
        let mut trips = self.start(count, results.is_some());
        if let Shape::Straight(count) = shape {
            // That may be one short of the trips that are known, and the tests must cover all that are made.
            trips = self.draft.constant(self.word, count as u128 * u128::from(self.plan.lanes));
        }
        self.draft.assign(left, trips);
        let has_tail = matches!(shape, Shape::Unrolled) && self.plan.can_run_in(self.draft.body(), TAIL_LANES);
        let least = if has_tail { TAIL_LANES } else { self.plan.lanes };
        let has_room = self.draft.icmp_const(IntCond::Uge, trips, least.into());
        let mut refusals = Edges::from_slice(&[self.branch(has_room).1]);
        if let Some(steps_evenly) = self.test_extensions(trips) {
            refusals.push(self.branch(steps_evenly).1);
        }
        for pair in 0..overlaps.tests() {
            let is_safe = overlaps.test(self.draft, self.induction, self.plan, trips, pair);
            refusals.push(self.branch(is_safe).1);
        }

        let fits = |&count: &usize| count as u32 * self.plan.cost <= MAX_ROUND_COST;
        let most = match shape {
            Shape::Single => None,
            Shape::Unrolled => [MAX_VECTORS, 2].into_iter().find(fits),
            Shape::Straight(count) => Some(count),
        };
        self.with_partials(most.unwrap_or(1), |stages, partials| match shape {
            Shape::Straight(count) => _ = stages.round(count, partials, vectors),
            _ => most
                .into_iter()
                .chain([1])
                .for_each(|count| stages.stage(left, count, most.is_none() && !has_tail, partials, vectors)),
        });
        if has_tail {
            self.plan.lanes = TAIL_LANES;
            self.with_partials(1, |stages, partials| stages.stage(left, 1, false, partials, vectors));
        }
        match results {
            Some(results) => self.leave_if_done(count, results),
            None => self.jump(),
        }
        self.open.extend(refusals);
        for phi in self.draft.body().detached_phis(self.scan.header) {
            let current = self.draft.read(self.variable(phi), self.draft.body().ty(phi));
            self.draft.set_phi_operand(phi, 0, current);
        }
        self.jump();
    }

    fn variable(&self, phi: Value) -> Value {
        self.variables[(phi.as_u32() - self.draft.body().node_span(self.scan.header).start) as usize]
    }

    /// Writes stages whose rounds have at most `count` vectors.
    fn with_partials(&mut self, count: usize, write: impl FnOnce(&mut Self, &Partials)) {
        let (variables, start) = (self.variables.clone(), self.draft.body().node_span(self.scan.header).start);
        let scalar = |phi: Value| variables[(phi.as_u32() - start) as usize];
        let partials = Partials::start(self.draft, self.plan, self.word, scalar);
        write(self, &partials);
        partials.finish(self.draft, self.plan, count, scalar);
    }

    /// Pushes whether no index that the plan takes to step evenly wraps before its extension, within so many trips.
    fn test_extensions(&mut self, trips: Value) -> Option<Value> {
        let mut all = None;
        for value in self.plan.trip.values(self.draft.body()) {
            let (node, body) = (self.draft.body()[value], self.draft.body());
            let Some(stride) = self.induction.assumed_stride(body, value) else { continue };
            let first = self.induction.copy_of(body, value);
            let steps = self.draft.binary_const(Op::UMin, trips, (1 << 32) + 1);
            let steps = self.draft.binary_const(Op::Sub, steps, 1);
            let travel = self.draft.binary_const(Op::Mul, steps, stride as u128);
            let last = self.draft.binary(Op::Add, first, travel);
            let narrow = self.draft.convert(Op::Trunc, Type::I32, last);
            let extended = self.draft.convert(node.op, node.ty, narrow);
            let fits = self.draft.icmp(IntCond::Eq, last, extended);
            all = Some(all.map_or(fits, |all| self.draft.binary(Op::And, all, fits)));
        }
        all
    }

    /// Ends a block. Its first edge is the open one then, and all lead to the header until they are moved.
    fn end_block(&mut self, terminator: Node, successors: usize) -> Block {
        let header = Destination { block: self.scan.header, position: 0 };
        let block = self.draft.end_block_with(terminator, &[header; 2][..successors]);
        self.open.drain(..).for_each(|edge| self.draft.redirect(edge, Destination { block, position: 0 }));
        self.open.push(self.draft.edge(block, 0));
        block
    }

    fn jump(&mut self) {
        self.end_block(Node::new(Op::Jump, Type::Void, &[]), 1);
    }

    /// Returns the block and the edge that is taken if the condition is false.
    fn branch(&mut self, condition: Value) -> (Block, Edge) {
        let branch =
            Node::new(Op::Branch, Type::Void, &[condition]).with_probability(Probability::from_percent(ONWARD));
        let block = self.end_block(branch, 2);
        (block, self.draft.edge(block, 1))
    }

    fn has_room(&mut self, trips: Value, vectors: usize) -> Value {
        self.draft.icmp_const(IntCond::Uge, trips, vectors as u128 * u128::from(self.plan.lanes))
    }

    /// Gives the phis their variables, and returns a number of trips that the stages may make.
    fn start(&mut self, count: ExitTest, can_skip_loop: bool) -> Value {
        for phi in self.draft.body().detached_phis(self.scan.header) {
            let (ty, first) = (self.draft.body().ty(phi), self.draft.body().operands(&self.draft.body()[phi])[0]);
            let variable = self.draft.variable(ty, self.word);
            self.draft.assign(variable, first);
            self.variables.push(variable);
        }
        self.induction.copy_first_trip(self.draft);
        let [tested, bound] = [count.tested, count.bound].map(|it| self.induction.copy_of(self.draft.body(), it));
        let repeats = count.push_least_repeats(self.draft, tested, bound);
        let repeats = self.draft.resize(Op::Zext, self.word, repeats);
        self.draft.binary_const(Op::Add, repeats, can_skip_loop.into())
    }

    /// A loop that makes `count` vectors of trips in each round.
    fn stage(
        &mut self,
        left: Value,
        count: usize,
        is_alone: bool,
        partials: &Partials,
        vectors: &mut EntityVec<Value, Value>,
    ) {
        let trips = self.draft.read(left, self.word);
        let has_room = self.has_room(trips, count);
        // The test before all stages is that of an only one. Without another way past it, its values can be reused.
        let past = if is_alone {
            self.jump();
            None
        } else {
            Some(self.branch(has_room).1)
        };
        let made = self.round(count, partials, vectors);
        let before = self.draft.read(left, self.word);
        let trips = self.draft.binary_const(Op::Sub, before, made as u128);
        self.draft.assign(left, trips);
        let has_room = self.has_room(trips, count);
        let (block, exit) = self.branch(has_room);
        self.draft.redirect(self.open[0], Destination { block, position: 0 });
        self.open = past.into_iter().chain([exit]).collect();
    }

    /// Makes `count` vectors of trips, and returns how many trips those are.
    fn round(&mut self, count: usize, partials: &Partials, vectors: &mut EntityVec<Value, Value>) -> i64 {
        self.copy_trip(0);
        for position in 0..count {
            let earlier_trips = position as u32 * self.plan.lanes;
            let lanes = Lanes { draft: self.draft, induction: self.induction, plan: self.plan, vectors, earlier_trips };
            partials.advance(lanes, position);
        }
        let made = count as i64 * i64::from(self.plan.lanes);
        for phi in self.draft.body().detached_phis(self.scan.header) {
            let Some(step) = induction::step(self.draft.body(), phi) else { continue };
            let current = self.induction.copy_of(self.draft.body(), phi);
            let next = self.draft.binary_const(Op::Add, current, step.wrapping_mul(made) as u128);
            self.draft.assign(self.variable(phi), next);
        }
        made
    }

    /// Copies the values that have a stride, as they are so many trips from where the variables stand.
    fn copy_trip(&mut self, distance: i64) {
        let (variables, start) = (&self.variables, self.draft.body().node_span(self.scan.header).start);
        self.induction.copy_trip(self.draft, |draft, phi| {
            let current = draft.read(variables[(phi.as_u32() - start) as usize], draft.body().ty(phi));
            let step = induction::step(draft.body(), phi).expect("a phi that has a stride counts");
            draft.binary_const(Op::Add, current, step.wrapping_mul(distance) as u128)
        });
    }

    /// Makes the loop's own test for the last trip that the stages have made.
    fn leave_if_done(&mut self, count: ExitTest, results: &mut Vec<LoopResult>) {
        self.copy_trip(-1);
        let [tested, bound] = [count.tested, count.bound].map(|it| self.induction.copy_of(self.draft.body(), it));
        let goes_on = self.draft.icmp(count.cond, tested, bound);
        let (_, done) = self.branch(goes_on);
        let (trip, exit) = (self.plan.trip, self.draft.edge(count.block, 1 - count.way_in));
        for phi in self.draft.body().detached_phis(self.scan.header) {
            let body = self.draft.body();
            let Some(value) = trip.result(body, phi) else { continue };
            let nodes = body.node_span(trip.header).range().start..body.node_span(trip.last).range().end;
            let merged = self.draft.read(self.variable(phi), body.ty(phi));
            results.push(LoopResult { value, nodes, exit, variable: self.variable(phi), merged });
        }
        let meeting = Destination { block: self.draft.end_block(self.draft.destination(exit)), position: 0 };
        [done, exit].into_iter().for_each(|edge| self.draft.redirect(edge, meeting));
    }
}

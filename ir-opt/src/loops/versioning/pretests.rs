//! Writes the tests that choose the twin of a loop.
//!
//! They evaluate its nodes as some trips would. The number of trips is only a guess, which a test then confirms by
//! showing that the loop would end there. A linear value that does not overflow on the first trip or the last does not
//! on any, and so lies between what it is on those two.

use alloc::vec::Vec;

use ir_core::{
    Body, Destination, Draft, Edge, EntityVec, IntCond, NoWrap, Node, NodeWriter, Op, Probability, Type, Value,
};

use super::Subject;
use super::plan::{Count, Kind, Plan};
use crate::alias::Location;
use crate::implication::Comparison;
use crate::loops::induction;
use crate::speculation::ranges::ascending;
use crate::speculation::{Check, unaliased};

/// A trip on which a value is evaluated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Trip {
    First,
    Second,
    /// The last that gets past the counted exit.
    Last,
    /// The one that takes it.
    Leaving,
}

#[derive(Clone, Copy, Debug, Default)]
struct Evaluated {
    on_trip: [Option<Value>; 4],
    /// Whether it has been tested not to overflow as a signed integer.
    is_exact: bool,
    /// The node of a trip after which it has been tested not to be negative.
    natural_after: Option<Value>,
}

#[derive(Debug, Default)]
pub(super) struct Pretests {
    values: EntityVec<Value, Evaluated>,
    /// The edges that are taken when a test fails.
    refusals: Vec<Edge>,
}

impl Pretests {
    /// Returns the edge that is taken when all tests pass. It leads to the old header, as those of their failures do.
    pub(super) fn write(&mut self, draft: &mut Draft, subject: Subject<'_>, plan: &Plan) -> Edge {
        self.values.grow(subject.homes.as_slice().len(), Evaluated::default());
        subject.values(draft.body()).for_each(|value| self.values[value] = Evaluated::default());
        let open = draft.edge(if plan.follows_first_trip { subject.latch } else { subject.scan.preheader }, 0);
        let header = draft.destination(open);
        let mut writer = Writer { state: self, draft, subject, plan, open, trips: None };
        writer.for_each_node(Writer::test_first_trip);
        writer.for_each_node(Writer::test_later_trips);
        plan.doubtful.iter().for_each(|&(load, store)| writer.test_apart(load, store));
        let open = writer.open;
        let open = draft.insert_on(open);
        // The loop keeps one way in, and one latch.
        let refused = draft.end_block(header);
        self.refusals.drain(..).for_each(|edge| draft.redirect(edge, Destination { block: refused, position: 0 }));
        open
    }

    /// What the tests have computed for a hoisted node.
    pub(super) fn hoisted(&self, value: Value) -> Value {
        self.values[value].on_trip[Trip::First as usize].expect("the first trip has been tested")
    }

    /// A node of the loop, with what the tests have shown.
    pub(super) fn strengthened(&self, body: &Body, subject: Subject<'_>, value: Value) -> Node {
        let node = body[value];
        match node.op {
            op if op.has_no_wrap() && self.values[value].is_exact => node.with_no_wrap(node.no_wrap() | NoWrap::SIGNED),
            // Widening then takes it for a signed counter.
            Op::Zext
                if subject.holds(body, node.a())
                    && self.values[node.a()].natural_after.is_some_and(|point| point < value)
                    && subject.is_on_every_trip(value) =>
            {
                Node::new(Op::Sext, node.ty, &[node.a()])
            }
            _ => node,
        }
    }
}

struct Writer<'a> {
    state: &'a mut Pretests,
    draft: &'a mut Draft,
    subject: Subject<'a>,
    plan: &'a Plan,
    /// The edge to the next test.
    open: Edge,
    /// How many trips get past the counted exit, at most.
    trips: Option<Value>,
}

impl Writer<'_> {
    fn for_each_node(&mut self, visit: fn(&mut Self, Value)) {
        for &block in &self.subject.scan.blocks {
            for value in self.draft.body().values(block) {
                if !self.draft.body()[value].op.is_leaf() {
                    visit(self, value);
                }
            }
        }
    }

    /// Goes on only if a `Bool` has an outcome.
    fn require(&mut self, condition: Value, holds: bool) {
        let probability = if holds { Probability::LIKELY } else { Probability::UNLIKELY };
        let branch = Node::new(Op::Branch, Type::Void, &[condition]).with_probability(probability);
        let block = self.draft.end_block_with(branch, &[self.draft.destination(self.open); 2]);
        self.draft.redirect(self.open, Destination { block, position: 0 });
        self.open = self.draft.edge(block, usize::from(!holds));
        self.state.refusals.push(self.draft.edge(block, usize::from(holds)));
    }

    fn require_comparison(&mut self, cond: IntCond, left: Value, right: Value) {
        let holds = self.draft.icmp(cond, left, right);
        self.require(holds, true);
    }

    fn require_natural(&mut self, value: Value) {
        let zero = self.draft.constant(self.draft.ty(value), 0);
        self.require_comparison(IntCond::Sge, value, zero);
    }

    fn require_exact(&mut self, op: Op, a: Value, b: Value) {
        let test = match op {
            Op::Add => Op::SAddOverflow,
            Op::Sub => Op::SSubOverflow,
            _ => Op::SMulOverflow,
        };
        let overflows = self.draft.push(Node::new(test, Type::Bool, &[a, b]));
        self.require(overflows, false);
    }

    fn kind(&self, value: Value) -> Kind {
        self.plan.kind(self.draft.body(), self.subject, value)
    }

    fn count(&self) -> Count {
        self.plan.count.expect("only a counted loop is tested for later trips")
    }

    /// The last trip that may get to a node.
    fn final_trip(&self, value: Value) -> Trip {
        if value <= self.count().branch { Trip::Leaving } else { Trip::Last }
    }

    /// Whether the old loop has just computed or checked a node.
    fn is_done(&self, value: Value) -> bool {
        self.plan.follows_first_trip && self.subject.is_on_every_trip(value)
    }

    /// What a value that depends on no changing memory is on a trip.
    fn on(&mut self, trip: Trip, value: Value) -> Value {
        let trip = if self.kind(value) == Kind::Invariant { Trip::First } else { trip };
        if !self.subject.holds(self.draft.body(), value) {
            return value;
        } else if let Some(known) = self.state.values[value].on_trip[trip as usize] {
            return known;
        }
        let node = self.draft.body()[value];
        let result = match node.op {
            _ if trip == Trip::First && self.is_done(value) => value,
            Op::Phi if trip == Trip::First => self.draft.body().operand_list(&node)[0],
            Op::Phi => {
                let (op, first, [step, steps]) = self.progress(trip, value);
                let distance = self.draft.binary(Op::Mul, step, steps);
                self.draft.binary(op, first, distance)
            }
            _ => {
                // Its flags hold only where the loop gets to it.
                let has_flags = node.op.has_no_wrap() || node.op == Op::Trunc;
                let node = if has_flags { node.with_no_wrap(NoWrap::empty()) } else { node };
                let node = node.map_operands(|operand| self.on(trip, operand));
                self.draft.push_copy_of(value, node)
            }
        };
        self.state.values[value].on_trip[trip as usize] = Some(result);
        result
    }

    /// How a linear phi gets to a trip: an operation, its first value, and the two factors of the other operand.
    fn progress(&mut self, trip: Trip, phi: Value) -> (Op, Value, [Value; 2]) {
        let ((op, step), ty) = (Plan::step(self.draft.body(), phi).expect("the phi is linear"), self.draft.ty(phi));
        let steps = if trip == Trip::Second {
            self.draft.constant(ty, 1)
        } else {
            let trips = self.trips();
            let trips = self.draft.resize(Op::Sext, ty, trips);
            self.draft.binary_const(Op::Sub, trips, (trip == Trip::Last).into())
        };
        (op, self.on(Trip::First, phi), [self.on(Trip::First, step), steps])
    }

    fn trips(&mut self) -> Value {
        if let Some(trips) = self.trips {
            return trips;
        }
        let Count { test, pace, .. } = self.count();
        let gap_on = |this: &mut Self, trip| {
            let [left, right] = [test.left, test.right].map(|side| this.on(trip, side));
            this.draft.binary(Op::Sub, right, left)
        };
        let gap = gap_on(self, Trip::First);
        let pace = match pace {
            Some(pace) => self.draft.constant(self.draft.ty(gap), pace as u128),
            None => {
                let next_gap = gap_on(self, Trip::Second);
                self.draft.binary(Op::Sub, gap, next_gap)
            }
        };
        let pace = self.draft.binary_const(Op::UMax, pace, 1);
        let room = self.draft.binary_const(Op::Sub, gap, (!matches!(test.cond, IntCond::Sle | IntCond::Ule)).into());
        let more = self.draft.binary(Op::UDiv, room, pace);
        let trips = self.draft.binary_const(Op::Add, more, 1);
        self.trips = Some(trips);

        let zero = self.draft.constant(self.draft.ty(trips), 0);
        self.require_comparison(IntCond::Sgt, trips, zero);
        let [left, right] = [test.left, test.right].map(|side| self.on(Trip::Leaving, side));
        self.require_comparison(test.cond.negated(), left, right);
        trips
    }

    /// In the order of the nodes, so that a load comes after the checks that protect it.
    fn test_first_trip(&mut self, value: Value) {
        let is_tested = self.plan.is_removed(value) || self.plan.count.is_some_and(|count| count.branch == value);
        if self.plan.is_hoisted(self.draft.body(), value) {
            self.on(Trip::First, value);
        } else if let Some(Comparison { cond, left, right }) = self.ceiling(value) {
            let [left, right] = [left, right].map(|side| self.on(Trip::First, side));
            self.require_comparison(cond, left, right);
        } else if is_tested
            && (!self.is_done(value) || self.subject.rejoins(self.draft.body(), value))
            && let Some(Check { condition, passes_if }) = self.subject.check(self.draft.body(), value)
        {
            let first = self.on(Trip::First, condition);
            self.require(first, passes_if);
        }
    }

    /// What stands for a check on all trips, if one comparison does.
    fn ceiling(&self, check: Value) -> Option<Comparison> {
        let body = self.draft.body();
        let Check { condition, passes_if } = self.plan.is_removed(check).then(|| self.subject.check(body, check))??;
        self.plan.ceiling(body, self.subject, condition, passes_if)
    }

    fn test_later_trips(&mut self, value: Value) {
        if self.plan.is_removed(value)
            && self.ceiling(value).is_none()
            && let Some(Check { condition, passes_if }) = self.subject.check(self.draft.body(), value)
            && self.kind(condition) != Kind::Invariant
        {
            self.test_convex(condition, passes_if, self.final_trip(value));
        }
    }

    /// Tests that a condition, which has an outcome on the first trip, has it up to another.
    fn test_convex(&mut self, condition: Value, holds: bool, last: Trip) {
        let node = self.draft.body()[condition];
        match node.op {
            _ if self.kind(condition) == Kind::Invariant => {}
            Op::Bitcast | Op::Not => self.test_convex(node.a(), holds == (node.op == Op::Bitcast), last),
            Op::And | Op::Or => [node.a(), node.b()].into_iter().for_each(|part| self.test_convex(part, holds, last)),
            _ => {
                [node.a(), node.b()].into_iter().for_each(|operand| self.test_exact(operand));
                let finally = self.on(last, condition);
                self.require(finally, holds);
                if node.op == Op::SMulOverflow
                    && [node.a(), node.b()].iter().all(|&it| self.kind(it) != Kind::Invariant)
                {
                    // A product is largest in a corner of the ranges of its factors.
                    for [of_a, of_b] in [[Trip::First, last], [last, Trip::First]] {
                        let (a, b) = (self.on(of_a, node.a()), self.on(of_b, node.b()));
                        self.require_exact(Op::Mul, a, b);
                    }
                }
                let test = Comparison::of(self.draft.body(), condition).map(|test| test.with_outcome(holds));
                if let Some(test) = test.filter(|test| !test.cond.is_signed() && test.cond != IntCond::Eq) {
                    // Below a value that is not negative, the unsigned order is the signed one.
                    let (low, high) =
                        if ascending(test.cond).1 { (test.right, test.left) } else { (test.left, test.right) };
                    self.test_natural(high, last);
                    if self.kind(low) != Kind::Invariant {
                        let holds_to_end = self.final_trip(low) == last || self.counts_up(low);
                        let point = if holds_to_end { low } else { self.count().branch };
                        self.state.values[low].natural_after.get_or_insert(point);
                    }
                }
            }
        }
    }

    fn counts_up(&self, value: Value) -> bool {
        let body = self.draft.body();
        body[value].op == Op::Phi && induction::step(body, value).is_some_and(|step| step > 0)
    }

    /// Tests that an exact value is not negative up to a trip.
    fn test_natural(&mut self, value: Value, last: Trip) {
        let [first, last] = [Trip::First, last].map(|trip| self.on(trip, value));
        self.require_natural(first);
        if last != first {
            self.require_natural(last);
        }
    }

    /// Tests that nothing overflows on the way to a linear value, on any trip that gets to it.
    fn test_exact(&mut self, value: Value) {
        if self.kind(value) == Kind::Invariant || core::mem::replace(&mut self.state.values[value].is_exact, true) {
            return;
        }
        let (node, last) = (self.draft.body()[value], self.final_trip(value));
        if node.op == Op::Phi {
            return self.test_exact_phi(value);
        }
        node.map_operands(|operand| {
            self.test_exact(operand);
            operand
        });
        if matches!(node.op, Op::Zext | Op::LShr) {
            return self.test_natural(node.a(), last);
        }
        for trip in [Trip::First, last] {
            match node.op {
                Op::Add | Op::Sub | Op::Mul => {
                    let [a, b] = [node.a(), node.b()].map(|operand| self.on(trip, operand));
                    self.require_exact(node.op, a, b);
                }
                Op::Shl | Op::Trunc => {
                    let [result, whole] = [value, node.a()].map(|it| self.on(trip, it));
                    let restored = match node.op {
                        Op::Shl => {
                            let count = self.on(trip, node.b());
                            self.draft.binary(Op::AShr, result, count)
                        }
                        _ => self.draft.convert(Op::Sext, self.draft.ty(whole), result),
                    };
                    self.require_comparison(IntCond::Eq, restored, whole);
                }
                _ => {}
            }
        }
    }

    fn test_exact_phi(&mut self, phi: Value) {
        let (op, first, [step, steps]) = self.progress(Trip::Leaving, phi);
        let trips = self.trips();
        if self.draft.ty(steps).bits() < self.draft.ty(trips).bits() {
            let restored = self.draft.convert(Op::Sext, self.draft.ty(trips), steps);
            self.require_comparison(IntCond::Eq, restored, trips);
        }
        self.require_exact(Op::Mul, step, steps);
        let distance = self.draft.binary(Op::Mul, step, steps);
        self.require_exact(op, first, distance);
        // That covers its step, unless the trip that leaves makes that too.
        let next = unaliased(self.draft.body(), self.draft.body().operand_list(&self.draft.body()[phi])[1]);
        match self.final_trip(next) {
            Trip::Last => self.state.values[next].is_exact = true,
            _ => self.test_exact(next),
        }
    }

    /// Tests that no trip's store reaches an invariant load.
    fn test_apart(&mut self, load: Value, store: Value) {
        let [read, written] = [load, store].map(|access| Location::of(self.draft.body(), &self.draft.body()[access]));
        let first = self.on(Trip::First, written.base);
        let last = match self.kind(written.base) {
            Kind::Invariant => first,
            _ => {
                self.test_exact(written.base);
                self.on(self.final_trip(store), written.base)
            }
        };
        let [lowest, highest] = [Op::SMin, Op::SMax].map(|op| self.draft.binary(op, first, last));
        let extent = self.draft.binary(Op::Sub, highest, lowest);
        self.require_natural(extent);
        // The distance from the first byte that is written to the last that is read, around the address space.
        let (address, [read_bytes, written_bytes]) =
            (self.on(Trip::First, read.base), [read, written].map(|it| i64::from(it.ty.bytes())));
        let distance = self.draft.binary(Op::Sub, address, lowest);
        let offsets = i64::from(read.offset) + read_bytes - 1 - i64::from(written.offset);
        let distance = self.draft.binary_const(Op::Add, distance, offsets as u128);
        let reach = self.draft.binary_const(Op::Add, extent, (written_bytes + read_bytes - 2) as u128);
        self.require_comparison(IntCond::Ugt, distance, reach);
    }
}

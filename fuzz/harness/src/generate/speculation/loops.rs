//! Counted loops with any start, step and test. Each is run here first, to learn its trips.

use ir_core::eval::{Outcome, compare_ints, eval};
use ir_core::{IntCond, NoWrap, Node, NodeWriter, Op, Type, Value};

use super::scheme::Kind;
use super::trips::Source;
use super::{Region, Step};
use crate::generate::function::Label;

/// How often a place in a region can run in one call, while the function has not cost more than the second number.
const MAX_FREQUENCY: usize = 200;
const MAX_COST: usize = 15_000;

/// Where a loop tests its counter.
#[derive(Clone, Copy, PartialEq)]
enum Test {
    Top,
    /// Before the loop, and after each step.
    Rotated,
    Bottom,
    /// At the bottom, but before the step.
    BeforeStep,
}

#[derive(Clone, Copy)]
struct Counter {
    start: Source,
    step: Source,
    /// `Add` or `Sub`.
    op: Op,
    /// The check for overflow before each step.
    overflow: Option<Op>,
    /// What has held on each step that was run here.
    promise: NoWrap,
    can_be_boxed: bool,
}

struct Plan {
    /// The first is the one that is tested.
    counters: Vec<Counter>,
    cond: IntCond,
    bound: Source,
    test: Test,
}

impl Region<'_, '_, '_> {
    pub(super) fn checked_loop(&mut self) {
        let most = if self.cost > MAX_COST { 2 } else { (MAX_FREQUENCY / self.frequency).clamp(1, 80) };
        let (mut plan, is_plain) = self.plan_loop();
        for _ in 0..self.pick(&[0, 0, 1, 2]) {
            let (start, step) = (self.f.pick(&self.sources), self.some_step());
            let counter = self.counter(start, step);
            plan.counters.push(Counter { overflow: None, ..counter });
        }
        // A loop that might go on for long, or whose bound may change, has a further counter that ends it.
        let is_foreseen = !self.has(Step::Disturb);
        let (mut trips, mut rounds) = self.run(&mut plan, most + 1);
        let needs_fuse = rounds > most || !(is_foreseen || is_plain);
        if needs_fuse {
            let [start, step] = [0, 1].map(|bits| Source::Term(self.f.constant(self.int, bits)));
            plan.counters.push(Counter {
                start,
                step,
                op: Op::Add,
                overflow: None,
                promise: NoWrap::all(),
                can_be_boxed: false,
            });
            let limit = self.pick(&[4, 9, 40]).min(most);
            trips = self.run(&mut plan, limit).0;
            rounds = limit;
        }
        for counter in &mut plan.counters {
            let promises = self.pick(&[NoWrap::empty(), NoWrap::empty(), NoWrap::SIGNED, NoWrap::all()]);
            counter.promise &= if is_foreseen { promises } else { NoWrap::empty() };
            counter.can_be_boxed &= self.one_in(2);
        }
        self.write_loop(&plan, trips, rounds, needs_fuse);
    }

    fn some_step(&mut self) -> i128 {
        let quarter = 1 << (self.int.bits() - 2);
        self.pick(&[1, 1, 1, 1, 1, -1, -1, -1, 2, 3, -2, 4, -5, 16, 0, quarter, -quarter - 1])
    }

    fn counter(&mut self, start: Source, step: i128) -> Counter {
        let (op, overflows, step) = match self.one_in(if step < 0 { 2 } else { 12 }) {
            true => (Op::Sub, [Op::SSubOverflow, Op::USubOverflow], -step),
            false => (Op::Add, [Op::SAddOverflow, Op::UAddOverflow], step),
        };
        let (int, bits) = (self.int, step as u128 & self.int.mask());
        let step = if self.one_in(6) { self.invariant(bits) } else { Source::Term(self.constant(int, bits)) };
        let overflow = if self.takes_risk() { Some(overflows[1]) } else { self.one_in(2).then_some(overflows[0]) };
        Counter { start, step, op, overflow, promise: NoWrap::all(), can_be_boxed: true }
    }

    /// A loop with one counter, and whether that goes up by one from a small constant to the length of an array.
    fn plan_loop(&mut self) -> (Plan, bool) {
        use IntCond::*;
        let (int, step) = (self.int, self.some_step());
        let mut cond = self.pick(if step < 0 { &[Sgt, Sge, Ugt, Ne, Uge] } else { &[Slt, Ult, Slt, Sle, Ne, Ule] });
        if self.one_in(16) {
            cond = self.pick(IntCond::ALL);
        }
        let (start, bound, is_plain) = if self.one_in(3) {
            // One end is near a boundary, and the other a few steps away, or not quite.
            let (anchor, count) = (self.program.choices.constant(int), self.pick(&[5, 1, 2, 9, 20, 0]));
            let anchor = self.pick(&[anchor, int.mask() >> 1, int.sign_bit(), int.mask(), 0]);
            let distance = (step * count + self.pick(&[0, 0, 1, -1])) as u128;
            let start = anchor.wrapping_sub(self.pick(&[distance, distance, 0, 3]));
            (self.invariant(start), self.invariant(start.wrapping_add(distance)), false)
        } else {
            let (first, high) = (self.pick(&[0, 0, 0, 1, 2]), self.f.program.choices.recent(&self.sources));
            let (high, is_constant) = (high.expect("there is an invariant"), !self.one_in(5));
            let low = if is_constant { Source::Term(self.constant(int, first)) } else { self.f.pick(&self.sources) };
            let is_plain = is_constant && step == 1 && matches!((cond, high), (Slt | Ult, Source::Length(_)));
            let high = if is_plain || !self.one_in(if step < 0 { 2 } else { 5 }) {
                high
            } else {
                let end = self.read(high);
                Source::Term(self.binary_const(Op::Sub, end, 1))
            };
            if step < 0 { (high, low, false) } else { (low, high, is_plain) }
        };
        let test = self.pick(&[Test::Top, Test::Top, Test::Top, Test::Rotated, Test::Bottom, Test::BeforeStep]);
        (Plan { counters: vec![self.counter(start, step)], cond, bound, test }, is_plain)
    }

    /// Runs the loop for at most so many rounds on each outer trip. Returns its trips, and the most rounds that it took.
    fn run(&self, plan: &mut Plan, limit: usize) -> (Vec<Vec<u128>>, usize) {
        let (mut trips, mut most) = (Vec::new(), 0);
        for outer in &self.trips {
            let (cond, bound) = (plan.cond, self.source_on(plan.bound, outer));
            let passes = |values: &[u128]| compare_ints(cond, self.int, values[0], bound);
            let mut values: Vec<u128> =
                plan.counters.iter().map(|counter| self.source_on(counter.start, outer)).collect();
            plan.counters.iter_mut().zip(&values).for_each(|(it, &value)| it.can_be_boxed &= self.scheme.keeps(value));
            let (mut goes_on, mut rounds) =
                (matches!(plan.test, Test::Bottom | Test::BeforeStep) || passes(&values), 0);
            while goes_on && rounds < limit {
                trips.push([&outer[..], &values].concat());
                rounds += 1;
                let step = |(counter, &value)| self.run_step(counter, value, outer);
                let Some(next) = plan.counters.iter_mut().zip(&values).map(step).collect::<Option<Vec<u128>>>() else {
                    break;
                };
                goes_on = passes(if plan.test == Test::BeforeStep { &values } else { &next });
                values = next;
            }
            most = most.max(rounds);
        }
        (trips, most)
    }

    /// The counter's next value, unless its check fails.
    fn run_step(&self, counter: &mut Counter, value: u128, outer: &[u128]) -> Option<u128> {
        let (int, operands) = (self.int, [value, self.source_on(counter.step, outer), 0]);
        if counter
            .overflow
            .is_some_and(|test| eval(&Node::new(test, Type::Bool, &[]), int, operands) == Outcome::Value(1))
        {
            return None;
        }
        let step = |promise| eval(&Node::new(counter.op, int, &[]).with_no_wrap(promise), int, operands);
        let Outcome::Value(next) = step(NoWrap::empty()) else { unreachable!("it may wrap") };
        counter.promise = counter.promise.iter().filter(|&promise| step(promise) == Outcome::Value(next)).collect();
        counter.can_be_boxed &= self.scheme.keeps(next);
        Some(next)
    }

    fn write_loop(&mut self, plan: &Plan, trips: Vec<Vec<u128>>, rounds: usize, has_fuse: bool) {
        let (header, after) = (self.label(), self.label());
        let (first, outer_sources, frequency) = (self.carried.len(), self.sources.len(), self.frequency);
        let starts: Vec<Value> = plan.counters.iter().map(|counter| self.read(counter.start)).collect();
        let mut counters = Vec::new();
        for ((counter, &start), number) in plan.counters.iter().zip(&starts).zip(self.counters..) {
            let carried = match counter.can_be_boxed {
                true if self.one_in(4) => self.hidden_word(Kind::Int, start),
                true => self.boxed(Kind::Int, start),
                false => start,
            };
            counters.push(Source::Counter { position: self.carry(carried), number, is_boxed: counter.can_be_boxed });
        }
        let tally = self.one_in(4).then(|| self.start_tally(counters[0], starts[0], plan.counters[0].step));
        if plan.test == Test::Rotated {
            self.test_bound(plan, starts[0], header, after)
        } else {
            self.jump(header)
        }

        self.frequency *= rounds.max(1);
        self.start_open(header);
        let outer_trips = std::mem::replace(&mut self.trips, trips);
        self.counters += counters.len();
        self.sources.extend(counters.iter().rev());
        self.ends.push(after);
        if plan.test == Test::Top {
            let (inside, value) = (self.label(), self.read(counters[0]));
            self.test_bound(plan, value, inside, after);
            self.start(inside);
        }
        if has_fuse {
            let count = self.read(counters[counters.len() - 1]);
            let goes_on = self.icmp_const(IntCond::Ult, count, rounds as u128);
            if self.one_in(3) { self.check(goes_on) } else { self.leave_unless(goes_on, after) }
        }
        tally.into_iter().for_each(|tally| self.step_tally(tally));
        self.some_steps();
        // A `continue`, with steps of its own.
        if plan.test == Test::Top && self.one_in(5) {
            let (condition, early, late) = (self.some_condition(), self.label(), self.label());
            self.branch(condition, early, late);
            self.start(early);
            plan.counters.iter().zip(&counters).for_each(|(it, &source)| _ = self.write_step(it, source));
            self.jump(header);
            self.start(late);
            self.some_steps();
        }
        let steps: Vec<_> =
            plan.counters.iter().zip(&counters).map(|(it, &source)| self.write_step(it, source)).collect();
        let [old, new] = steps[0];
        match plan.test {
            Test::Top => self.jump(header),
            Test::BeforeStep => self.test_bound(plan, old, header, after),
            Test::Rotated | Test::Bottom => self.test_bound(plan, new, header, after),
        }

        self.ends.pop();
        self.sources.truncate(outer_sources);
        (self.trips, self.counters, self.frequency) = (outer_trips, self.counters - counters.len(), frequency);
        self.start(after);
        for last in self.carried.split_off(first) {
            if self.one_in(3) {
                self.observe(last);
            }
        }
    }

    /// Steps a counter, and returns its old and its new value.
    fn write_step(&mut self, counter: &Counter, source: Source) -> [Value; 2] {
        let Source::Counter { position, is_boxed, .. } = source else { unreachable!("it is a counter") };
        let (old, step) = (self.read(source), self.read(counter.step));
        if let Some(test) = counter.overflow {
            let overflows = self.node(test, Type::Bool, &[old, step]);
            self.check_not(overflows);
        }
        let (scheme, node) = (self.scheme, Node::new(counter.op, self.int, &[old, step]));
        let new = self.push(node.with_no_wrap(counter.promise));
        self.carried[position] = if is_boxed && scheme.has_low_tags() && self.one_in(2) {
            let (word, wide) = (self.carried[position], self.f.resize(Op::Sext, scheme.word, step));
            let distance = self.binary_const(Op::Shl, wide, scheme.shift.into());
            self.binary(counter.op, word, distance)
        } else if is_boxed {
            self.boxed(Kind::Int, new)
        } else {
            new
        };
        [old, new]
    }

    fn test_bound(&mut self, plan: &Plan, value: Value, inside: Label, after: Label) {
        let bound = self.read(plan.bound);
        let (cond, yes, no) =
            if self.one_in(4) { (plan.cond.negated(), after, inside) } else { (plan.cond, inside, after) };
        let condition = self.written_somehow(cond, value, bound);
        self.branch(condition, yes, no);
    }
}

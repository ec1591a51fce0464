//! Loops in the shapes that loop passes recognize, with counters that come close to wrapping.

use ir_core::eval::{Outcome, compare_ints, eval};
use ir_core::{IntCond, NoWrap, Node, NodeWriter, Op, Type, Value};

use super::flow::BACK_EDGES;
use super::function::{FIRST_FREE, Function, Item, Label};
use super::memory::Pointer;

/// How often a place can run in one call.
const MAX_FREQUENCY: usize = 400;

/// A counter: it starts somewhere, and takes steps while it compares to a bound in some way.
#[derive(Clone, Copy)]
pub(super) struct Counter {
    pub start: Value,
    pub step: Value,
    pub promise: NoWrap,
    pub cond: IntCond,
    pub bound: Value,
    /// What the test adds to both the counter and the bound, as in `i + 1 < n`.
    pub lead: u128,
    /// Whether the first test comes before the first round.
    pub tests_first: bool,
    /// The most rounds that there can be.
    pub rounds: usize,
}

impl Function<'_, '_> {
    pub(super) fn most_rounds(&mut self, choices: &[usize]) -> usize {
        self.pick(choices).min(MAX_FREQUENCY / self.frequency).max(1)
    }

    /// A loop whose counter has any start, step and test. It is run here first, to see that it ends and what it can
    /// promise.
    pub(super) fn counted_loop(&mut self) {
        let ty = self.program.ty_where(Type::is_int);
        let most = self.most_rounds(&[4, 1, 2, 3, 7, 8, 9, 17]);
        let step = self.pick(&[1, 1, 1, -1, -1, 2, 3, 4, -2, 16i128]) as u128 & ty.mask();
        let distance = step.wrapping_mul(self.below(most + 1) as u128);
        let anchor = if self.one_in(2) { self.program.choices.constant(ty) } else { 0 };
        let start = if self.one_in(3) { anchor.wrapping_sub(distance) } else { anchor } & ty.mask();
        let bound = start.wrapping_add(distance) & ty.mask();
        let tests_first = distance == 0 || !self.one_in(2);
        let lead = self.pick(&[0, 0, 0, 0, 1, 2, -1, 100i128]) as u128 & ty.mask();
        let led = |value: u128| value.wrapping_add(lead) & ty.mask();

        let values_with = |cond: IntCond| {
            let mut values = vec![start];
            while let last = values[values.len() - 1]
                && ((values.len() == 1 && !tests_first) || compare_ints(cond, ty, led(last), led(bound)))
            {
                values.push(last.wrapping_add(step) & ty.mask());
                if values.len() > most + 2 {
                    return None;
                }
            }
            Some(values)
        };
        let mut candidates = IntCond::ALL[1..].to_vec();
        candidates.retain(|&cond| values_with(cond).is_some_and(|values| values.len() > 1 || distance == 0));
        let cond = self.pick(&candidates);
        let values = values_with(cond).expect("it is a candidate");
        let inside = &values[..values.len() - 1];

        let is_kept = |&promise: &NoWrap| {
            let add = Node::new(Op::Add, ty, &[]).with_no_wrap(promise);
            inside.iter().all(|&value| matches!(eval(&add, ty, [value, step, 0]), Outcome::Value(_)))
        };
        let promises: Vec<NoWrap> =
            [NoWrap::SIGNED, NoWrap::empty(), NoWrap::all(), NoWrap::UNSIGNED].into_iter().filter(is_kept).collect();
        let counter = Counter {
            start: self.maybe_hidden(ty, start),
            step: if self.one_in(8) { self.hidden(ty, step) } else { self.out.constant(ty, step) },
            promise: self.pick(&promises),
            cond,
            bound: self.maybe_hidden(ty, bound),
            lead,
            tests_first,
            rounds: inside.len(),
        };
        let max = inside.iter().copied().max().unwrap_or(0);
        if self.one_in(6) {
            let factor = self.some_constant(ty);
            return self.repeat(counter, |f, value| f.sum_up(value, factor));
        }
        self.repeat(counter, |f, value| {
            f.scope.push(if max < 128 { Item::Index(value, max as usize) } else { Item::Value(value) });
            f.assign();
            f.statements();
        });
    }

    /// A loop that takes the bits off a value, the lowest one that is set or by a shift, until none is left.
    pub(super) fn bit_loop(&mut self) {
        let ty = self.program.ty_where(|ty| ty.is_int() && ty.bits() <= 64);
        let (start, factor, shifts) = (self.value(ty), self.some_constant(ty), self.one_in(2));
        let (header, after) = (self.label(), self.label());
        let (position, zero) = (self.carried.len(), self.out.constant(ty, 0));
        self.carried.push(start);
        let tests_first = self.one_in(2);
        if tests_first {
            let has_bits = self.push(Node::icmp(IntCond::Ne, start, zero));
            self.branch(has_bits, header, after);
        } else {
            self.jump(header);
        }
        self.start_open(header);
        let bits = self.carried[position];
        let term = if self.one_in(6) { bits } else { factor };
        self.sum_up(term, factor);
        let next = if shifts {
            let count = self.pick(&[1, 1, 1, 2]);
            self.binary_const(Op::LShr, bits, count)
        } else {
            let less = self.binary_const(Op::Sub, bits, 1);
            self.binary(Op::And, bits, less)
        };
        self.carried[position] = next;
        let has_bits = self.push(Node::icmp(IntCond::Ne, next, zero));
        self.branch(has_bits, header, after);
        self.start(after);
        self.carried.pop();
        if !tests_first {
            self.observe(bits);
        }
    }

    /// Adds to some carried integers a multiple of a counter, or a fixed value. A formula can stand for such a loop.
    fn sum_up(&mut self, counter: Value, factor: Value) {
        let multiple = self.binary(Op::Mul, counter, factor);
        for position in FIRST_FREE..FIRST_FREE + self.free_count {
            let (old, term) = (self.carried[position], self.pick(&[counter, multiple, factor]));
            if self.type_of(old).is_int() && self.one_in(2) {
                let (op, term) = (self.pick(&[Op::Add, Op::Sub]), self.resize(Op::Sext, self.type_of(old), term));
                self.carried[position] = self.binary(op, old, term);
            }
        }
    }

    /// A loop over the elements of some arrays, which may overlap, by an index or by a pointer.
    pub(super) fn array_loop(&mut self) {
        let element = self.program.ty_where(|ty| ty != Type::Bool);
        let size = element.bytes() as usize;
        let Some(array) = self.pointer(2 * size, |_| true) else { return };
        let most = self.most_rounds(&[7, 3, 15, 31, 63]).min(array.room / size);
        let (count, max) = if self.one_in(3) {
            let ty = self.program.ty_where(Type::is_int);
            (self.maybe_hidden(ty, most as u128), most)
        } else {
            self.index(most)
        };
        let last = max.saturating_sub(1);

        if self.one_in(4) {
            let bound = self.element(array, (count, max), size).value;
            let (step, cond) = (self.word(size), self.pick(&[IntCond::Ne, IntCond::Ult]));
            let counter = Counter {
                start: array.value,
                step,
                promise: NoWrap::empty(),
                cond,
                bound,
                lead: 0,
                tests_first: true,
                rounds: max,
            };
            // The counter is an address, so it must not be taken for an ordinary value.
            return self.repeat(counter, |f, address| {
                f.visit_element(element, array.advanced(address, last * size, size), None)
            });
        }
        let ty = self.type_of(count);
        let counter = Counter {
            start: self.out.constant(ty, 0),
            step: self.out.constant(ty, 1),
            promise: self.pick(&[NoWrap::SIGNED, NoWrap::all(), NoWrap::empty()]),
            cond: self.pick(&[IntCond::Slt, IntCond::Ult, IntCond::Ne]),
            bound: count,
            lead: 0,
            tests_first: true,
            rounds: max,
        };
        let other = self.pointer((last + 1) * size, |other| other.is_writable).map(|other| {
            let shift = self.pick(&[0, size, 2 * size, 1]).min(other.room - (last + 1) * size);
            other.advanced(self.binary_const(Op::Add, other.value, shift as u128), shift, shift)
        });
        self.repeat(counter, |f, index| {
            f.scope.push(Item::Index(index, last));
            let (from, to) =
                (f.element(array, (index, last), size), other.map(|other| f.element(other, (index, last), size)));
            f.visit_element(element, from, to);
        });
    }

    /// Loads an element, and stores something made of it, or adds it to a carried value.
    fn visit_element(&mut self, ty: Type, from: Pointer, to: Option<Pointer>) {
        let loaded = self.push(Node::load(ty, from.value, 0, from.flags));
        self.scope.extend([Item::Pointer(from), Item::Value(loaded)]);
        match to.or(Some(from)).filter(|to| to.is_writable) {
            Some(to) if !self.one_in(3) => {
                let new = self.changed(loaded);
                let new = self.with_known_bits(new);
                self.push(Node::store(to.value, 0, new, to.flags));
            }
            _ => self.assign(),
        }
        if self.one_in(3) {
            self.statements();
        }
    }

    pub(super) fn repeat(&mut self, counter: Counter, round: impl FnOnce(&mut Self, Value)) {
        let counter = Counter { bound: self.unless_zero(Op::Add, counter.bound, counter.lead), ..counter };
        let (header, latch, after) = (self.label(), self.label(), self.label());
        let (position, frequency) = (self.carried.len(), self.frequency);
        let is_rotated = !counter.tests_first || self.one_in(3);
        let has_counter_outside =
            self.type_of(counter.start) != Type::POINTER || self.out.body().constant(counter.start).is_some();
        self.carried.push(counter.start);
        if is_rotated && counter.tests_first {
            self.test_counter(counter, counter.start, header, after);
        } else {
            self.jump(header);
        }

        self.frequency *= counter.rounds.max(1);
        self.start_open(header);
        let value = self.carried[position];
        if !is_rotated {
            let inside = self.label();
            self.test_counter(counter, value, inside, after);
            self.start(inside);
        }
        self.exits.extend([after, latch]);
        round(self, value);
        self.exits.truncate(self.exits.len() - 2);
        if self.has_edges(latch) {
            self.jump(latch);
            self.start(latch);
        }
        let next =
            self.push(Node::new(Op::Add, self.type_of(value), &[value, counter.step]).with_no_wrap(counter.promise));
        self.carried[position] = next;
        if is_rotated {
            self.test_counter(counter, next, header, after)
        } else {
            self.jump(header)
        }

        self.frequency = frequency;
        self.start(after);
        let last = self.carried.pop().expect("it was pushed above");
        if has_counter_outside && self.one_in(3) {
            self.observe(last);
        }
    }

    fn test_counter(&mut self, counter: Counter, value: Value, inside: Label, after: Label) {
        let value = self.unless_zero(Op::Add, value, counter.lead);
        let (mut cond, mut operands) = (counter.cond, [value, counter.bound]);
        if self.one_in(5) {
            (cond, operands) = (cond.swapped(), [counter.bound, value]);
        }
        let (cond, [yes, no]) =
            if self.one_in(4) { (cond.negated(), [after, inside]) } else { (cond, [inside, after]) };
        let condition = self.push(Node::icmp(cond, operands[0], operands[1]));
        self.branch(condition, yes, no);
    }

    /// A loop on any condition, with one or more back edges.
    pub(super) fn while_loop(&mut self) {
        let (header, inside, after) = (self.label(), self.label(), self.label());
        let frequency = self.frequency;
        self.jump(header);
        self.frequency += BACK_EDGES;
        self.start_open(header);
        let mut has_budget = self.spend_back_edge();
        if self.one_in(3) {
            let no = self.constant(Type::Bool, 0);
            has_budget = self.when_else(has_budget, no, Self::condition);
        }
        self.branch(has_budget, inside, after);
        self.start(inside);
        self.exits.extend([after, header]);
        self.statements();
        self.exits.truncate(self.exits.len() - 2);
        let goes_on = self.condition();
        self.branch(goes_on, header, after);
        self.frequency = frequency;
        self.start(after);
    }
}

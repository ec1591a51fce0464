//! Finds the values of a loop that are invariant or linear in the trip, and the checks that tests before it can replace.

use alloc::vec::Vec;

use ir_core::{Block, Body, EntityVec, IntCond, Module, Node, Op, OpClass, Type, Value};

use super::Subject;
use crate::alias::{Location, Reach};
use crate::implication::Comparison;
use crate::speculation::ranges::ascending;
use crate::speculation::{Check, Ranges, is_box, unaliased};

/// The tallest expression that is tested.
const MAX_HEIGHT: u8 = 24;
/// How many loads and stores that may meet are told apart by tests.
const MAX_DOUBTFUL_PAIRS: usize = 24;
/// How many fields a twin may carry in registers.
const MAX_CARRIED: usize = 6;
const MAX_NEST_ATTEMPTS: usize = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Kind {
    #[default]
    Variant,
    Invariant,
    /// Each trip adds the same to it, as long as nothing wraps. That may be a known constant.
    Linear(Option<i64>),
}

#[derive(Clone, Copy, Debug, Default)]
struct Facts {
    kind: Kind,
    height: u8,
    /// It is a check that the twin lacks.
    is_removed: bool,
}

/// The branch that ends a counted loop. The loop goes on while `test` holds, whose left side gains on its right.
#[derive(Clone, Copy, Debug)]
pub(super) struct Count {
    pub branch: Value,
    pub test: Comparison,
    /// What it gains on each trip, if that is a constant.
    pub pace: Option<i64>,
}

#[derive(Debug, Default)]
pub(super) struct Plan {
    facts: EntityVec<Value, Facts>,
    pub count: Option<Count>,
    /// The invariant loads, each with a store that only a test can tell from it.
    pub doubtful: Vec<(Value, Value)>,
    /// The loads of what the trip before has stored, each with that store. The twin has a phi for each.
    pub carried: Vec<(Value, Value)>,
    /// Whether the old loop makes the first trip.
    pub follows_first_trip: bool,
    /// Whether a phi is a box, or a field a phi, only once a trip has been made.
    pub has_boxed_phi: bool,
    /// Whether the twin lacks a path that rejoins the others.
    pub loses_slow_path: bool,
    /// For a nest, the blocks that each trip starts with, for as long as it passes all checks.
    lead_in: Vec<Block>,
    /// For a nest, the first node there that may keep control from the rest.
    barrier: Option<Value>,
}

impl Plan {
    /// Returns whether the loop gains from a twin.
    pub(super) fn make(&mut self, module: &Module, body: &Body, subject: Subject<'_>, ranges: Option<&Ranges>) -> bool {
        self.facts.grow(subject.homes.as_slice().len(), Facts::default());
        self.lead_in.clear();
        for tolerates_doubt in [true, false] {
            self.classify(module, body, subject, tolerates_doubt);
            let can_test = |&(_, store): &(Value, Value)| self.can_test(body, subject, store);
            if self.doubtful.len() <= MAX_DOUBTFUL_PAIRS && self.doubtful.iter().all(can_test) {
                break;
            }
        }
        let removes_checks = self.choose_checks(body, subject);
        self.loses_slow_path = subject.values(body).any(|value| self.is_removed(value) && subject.rejoins(body, value));
        let is_boxed_later = |phi: Value| {
            is_box(body, body.operand_list(&body[phi])[1]) || ranges.is_some_and(|it| it.learns_from_first_trip(phi))
        };
        let keeps_check = |value: Value| {
            subject.check(body, value).is_some() && is_cold_check(body, subject, value) && !self.is_removed(value)
        };
        let may_peel = ranges.is_some() && subject.values(body).any(keeps_check);
        let has_boxed_phi = may_peel
            && body.phis(subject.scan.header).any(|phi| self.facts[phi].kind == Kind::Variant && is_boxed_later(phi));
        self.carried.clear();
        if may_peel {
            self.find_carried(module, body, subject);
        }
        self.has_boxed_phi = has_boxed_phi || !self.carried.is_empty();
        self.follows_first_trip = self.has_boxed_phi || !self.can_test_ahead(module, body, subject);
        removes_checks || self.has_boxed_phi
    }

    /// The same for a loop around others. Only the loads of its lead-in are hoisted, so it needs no first trip.
    pub(super) fn make_for_nest(&mut self, module: &Module, body: &Body, subject: Subject<'_>) -> bool {
        self.facts.grow(subject.homes.as_slice().len(), Facts::default());
        (self.follows_first_trip, self.has_boxed_phi, self.loses_slow_path, self.barrier) = Default::default();
        self.carried.clear();
        let onward = |&block: &Block| {
            let way = subject.passing_way(body, block).or((body.successors(block).len() == 1).then_some(0))?;
            Some(body.successors(block)[way]).filter(|&to| body.predecessors(to).last() < Some(&to))
        };
        self.lead_in.clear();
        self.lead_in.extend(core::iter::successors(Some(subject.scan.header), onward));
        // With fewer loads hoisted, fewer checks may go, and one of those may be an earlier barrier.
        for _ in 0..MAX_NEST_ATTEMPTS {
            self.classify(module, body, subject, false);
            let removes_checks = self.choose_checks(body, subject);
            let stops = |&value: &Value| {
                self.may_leave(module, body, subject, value) || !self.is_removed(value) && subject.rejoins(body, value)
            };
            let values = self.lead_in.iter().flat_map(|&block| body.values(block)).filter(|&it| !body[it].op.is_leaf());
            let mut rest = values.skip_while(|value| !stops(value)).peekable();
            let barrier = rest.peek().copied();
            if rest.all(|value| !self.is_hoisted(body, value)) {
                return removes_checks;
            }
            self.barrier = barrier;
        }
        false
    }

    fn classify(&mut self, module: &Module, body: &Body, subject: Subject<'_>, tolerates_doubt: bool) {
        self.find_invariants(module, body, subject, tolerates_doubt);
        self.find_linear(body, subject);
        self.count = subject.values(body).find_map(|value| self.counted_exit(body, subject, value));
    }

    fn is_in_lead_in(&self, subject: Subject<'_>, value: Value) -> bool {
        self.lead_in.binary_search(&subject.homes[value]).is_ok()
    }

    /// Whether a node that may fault could be made before the loop.
    fn can_hoist(&self, subject: Subject<'_>, value: Value) -> bool {
        match subject.scan.has_inner_loop {
            true => self.is_in_lead_in(subject, value) && self.barrier.is_none_or(|barrier| value < barrier),
            false => subject.is_on_every_trip(value),
        }
    }

    /// The kind of any value.
    pub(super) fn kind(&self, body: &Body, subject: Subject<'_>, value: Value) -> Kind {
        self.facts_of(body, subject, value).kind
    }

    pub(super) fn is_removed(&self, check: Value) -> bool {
        self.facts[check].is_removed
    }

    /// Whether a node of the loop is invariant and may fault, so that the twin takes it from before the loop.
    pub(super) fn is_hoisted(&self, body: &Body, value: Value) -> bool {
        self.facts[value].kind == Kind::Invariant && body[value].op.class() != OpClass::Pure
    }

    /// How each trip changes a phi of the header: by `Add` or `Sub`, and what.
    pub(super) fn step(body: &Body, phi: Value) -> Option<(Op, Value)> {
        let next = &body[unaliased(body, body.operand_list(&body[phi])[1])];
        match next.op {
            Op::Add | Op::Sub if unaliased(body, next.a()) == phi => Some((next.op, next.b())),
            Op::Add if unaliased(body, next.b()) == phi => Some((next.op, next.a())),
            _ => None,
        }
    }

    fn facts_of(&self, body: &Body, subject: Subject<'_>, value: Value) -> Facts {
        if subject.holds(body, value) { self.facts[value] } else { Facts { kind: Kind::Invariant, ..Facts::default() } }
    }

    /// The height of a node, unless it is too tall.
    fn height(&self, body: &Body, subject: Subject<'_>, node: &Node) -> Option<u8> {
        let tallest = body.operands(node).iter().map(|&operand| self.facts_of(body, subject, operand).height).max();
        Some(tallest.unwrap_or(0) + 1).filter(|&height| height <= MAX_HEIGHT)
    }

    fn find_invariants(&mut self, module: &Module, body: &Body, subject: Subject<'_>, tolerates_doubt: bool) {
        self.doubtful.clear();
        for value in subject.values(body) {
            let node = &body[value];
            let may_be_invariant = match node.op.class() {
                OpClass::Pure => true,
                OpClass::Partial => self.can_hoist(subject, value),
                _ => node.op == Op::Load && node.mem_flags().is_plain() && self.can_hoist(subject, value),
            };
            let has_fixed_operands =
                || body.operands(node).iter().all(|&it| self.kind(body, subject, it) == Kind::Invariant);
            let height = (may_be_invariant && has_fixed_operands()).then(|| self.height(body, subject, node)).flatten();
            self.facts[value] = match height {
                Some(height)
                    if node.op != Op::Load || self.is_unwritten(module, body, subject, value, tolerates_doubt) =>
                {
                    Facts { kind: Kind::Invariant, height, is_removed: false }
                }
                _ => Facts::default(),
            };
        }
    }

    /// Whether the loop leaves alone what a load reads, once the tests that this notes have been passed.
    fn is_unwritten(
        &mut self,
        module: &Module,
        body: &Body,
        subject: Subject<'_>,
        load: Value,
        tolerates_doubt: bool,
    ) -> bool {
        if body[load].mem_flags().is_constant() {
            return true;
        }
        let read = Location::of(body, &body[load]);
        let mut conflicts = subject.scan.stores.iter().filter(|(_, written)| read.may_see(written, module, body));
        let is_unwritten = !subject.scan.has_writers
            && conflicts.clone().all(|(_, written)| tolerates_doubt && !is_likely_to_meet(body, &read, written));
        if is_unwritten {
            self.doubtful.extend(conflicts.by_ref().map(|&(store, _)| (load, store)));
        }
        is_unwritten
    }

    /// Finds the fields that each trip reads, and then sets to a box or steps.
    fn find_carried(&mut self, module: &Module, body: &Body, subject: Subject<'_>) {
        let is_certain = |access: Value| subject.is_on_every_trip(access) && body[access].mem_flags().is_plain();
        for &load in subject.scan.loads.iter().filter(|&&load| !subject.scan.has_writers && is_certain(load)) {
            let read = Location::of(body, &body[load]);
            let conflicts = subject.scan.stores.iter().filter(|(_, written)| read.may_see(written, module, body));
            let Some(&(store, _)) = conflicts.clone().find(|(_, written)| read.is_same(written)) else { continue };
            let others = conflicts.filter(|&&(other, _)| other != store);
            let stored = unaliased(body, body[store].b());
            let is_step = matches!(body[stored].op, Op::Add | Op::Sub) && unaliased(body, body[stored].a()) == load;
            let is_carried = self.kind(body, subject, read.base) == Kind::Invariant
                && load < store
                && is_certain(store)
                && (is_step || is_box(body, stored))
                && self.carried.len() < MAX_CARRIED
                && self.doubtful.len() + others.clone().count() <= MAX_DOUBTFUL_PAIRS
                && others.clone().all(|(other, written)| {
                    self.can_test(body, subject, *other) && !is_likely_to_meet(body, &read, written)
                });
            if is_carried {
                self.carried.push((load, store));
                self.doubtful.extend(others.map(|&(other, _)| (load, other)));
            }
        }
    }

    /// Whether tests before the loop can tell where a store goes.
    fn can_test(&self, body: &Body, subject: Subject<'_>, store: Value) -> bool {
        match self.kind(body, subject, body[store].a()) {
            Kind::Linear(_) => self.count.is_some(),
            kind => kind == Kind::Invariant,
        }
    }

    fn find_linear(&mut self, body: &Body, subject: Subject<'_>) {
        for value in subject.values(body) {
            let node = &body[value];
            if self.facts[value].kind == Kind::Invariant || !node.ty.is_int() || node.ty.bits() > 64 {
                continue;
            }
            let found = match node.op {
                Op::Phi if body.holds(subject.scan.header, value) => Plan::step(body, value)
                    .filter(|&(_, step)| self.kind(body, subject, step) == Kind::Invariant)
                    .map(|(op, step)| {
                        let stride =
                            constant(body, step).and_then(|it| if op == Op::Sub { it.checked_neg() } else { Some(it) });
                        (stride, 0)
                    }),
                op if op.class() == OpClass::Pure => {
                    self.stride(body, subject, node).zip(self.height(body, subject, node))
                }
                _ => None,
            };
            if let Some((stride, height)) = found {
                self.facts[value] = Facts { kind: Kind::Linear(stride), height, is_removed: false };
            }
        }
    }

    /// `None` unless a value is invariant or linear, and then its stride if that is a constant.
    fn stride_of(&self, body: &Body, subject: Subject<'_>, value: Value) -> Option<Option<i64>> {
        match self.kind(body, subject, value) {
            Kind::Variant => None,
            Kind::Invariant => Some(Some(0)),
            Kind::Linear(stride) => Some(stride),
        }
    }

    /// The same, for a pure node that is not invariant.
    fn stride(&self, body: &Body, subject: Subject<'_>, node: &Node) -> Option<Option<i64>> {
        let of = |value| self.stride_of(body, subject, value);
        let is_fixed = |value| self.kind(body, subject, value) == Kind::Invariant;
        let first = of(node.a())?;
        let power = || {
            constant(body, node.b())
                .filter(|count| (0..i64::from(node.ty.bits()) - 1).contains(count))
                .map(|count| 1 << count)
        };
        Some(match node.op {
            Op::Sext | Op::Zext | Op::Trunc | Op::Bitcast => first,
            Op::Add => first.zip(of(node.b())?).and_then(|(a, b)| a.checked_add(b)),
            Op::Sub => first.zip(of(node.b())?).and_then(|(a, b)| a.checked_sub(b)),
            Op::Mul if is_fixed(node.b()) => first.zip(constant(body, node.b())).and_then(|(a, b)| a.checked_mul(b)),
            Op::Mul if is_fixed(node.a()) => of(node.b())?.and(None),
            Op::Shl => {
                let factor = power()?;
                first.and_then(|stride| stride.checked_mul(factor))
            }
            // The rest touch only bits that no trip changes, as those of a tag.
            Op::AShr | Op::LShr => {
                Some(first.filter(|stride| power().is_some_and(|power| stride % power == 0))? / power()?)
            }
            Op::Or | Op::Xor | Op::And => {
                let touched = constant(body, node.b()).map(|bits| if node.op == Op::And { !bits } else { bits })?;
                Some(first.filter(|stride| touched >= 0 && touched.unbounded_shr(stride.trailing_zeros()) == 0)?)
            }
            _ => return None,
        })
    }

    fn counted_exit(&self, body: &Body, subject: Subject<'_>, branch: Value) -> Option<Count> {
        (body[branch].op == Op::Branch && subject.is_on_every_trip(branch) && !is_cold_check(body, subject, branch))
            .then_some(())?;
        let Check { condition, passes_if } = subject.check(body, branch)?;
        let test = Comparison::of(body, unaliased(body, condition))?.with_outcome(passes_if);
        let [left, right] = [test.left, test.right].map(|side| self.stride_of(body, subject, side));
        let gain = left?.zip(right?).and_then(|(left, right)| left.checked_sub(right));
        let (cond, is_swapped) = if test.cond == IntCond::Ne { (test.cond, gain? < 0) } else { ascending(test.cond) };
        let (left, right) = if is_swapped { (test.right, test.left) } else { (test.left, test.right) };
        let pace = gain.map(|gain| if is_swapped { gain.wrapping_neg() } else { gain });
        let is_counted = cond != IntCond::Eq && pace.is_none_or(|pace| pace > 0) && is_word(body.ty(left));
        is_counted.then_some(Count { branch, test: Comparison { cond, left, right }, pace })
    }

    /// Returns whether any is removed.
    fn choose_checks(&mut self, body: &Body, subject: Subject<'_>) -> bool {
        let mut removes_any = false;
        for value in subject.values(body).filter(|&value| !subject.is_cold[subject.homes[value]]) {
            let Some(Check { condition, passes_if }) = subject.check(body, value) else { continue };
            let is_for_all_trips = || {
                (self.is_in_lead_in(subject, value) || !subject.rejoins(body, value) && subject.is_on_every_trip(value))
                    && is_cold_check(body, subject, value)
                    && (self.ceiling(body, subject, condition, passes_if).is_some()
                        || self.count.is_some() && self.is_convex(body, subject, condition, passes_if, MAX_HEIGHT))
            };
            let is_removed = self.kind(body, subject, condition) == Kind::Invariant || is_for_all_trips();
            self.facts[value].is_removed = is_removed;
            removes_any |= is_removed && body[unaliased(body, condition)].op != Op::Const;
        }
        removes_any
    }

    /// A comparison of invariants that implies an outcome of a condition, as `m < n` does `x & m < n`.
    pub(super) fn ceiling(
        &self,
        body: &Body,
        subject: Subject<'_>,
        condition: Value,
        holds: bool,
    ) -> Option<Comparison> {
        let test = Comparison::of(body, unaliased(body, condition))?.with_outcome(holds);
        let (cond, is_swapped) = ascending(test.cond);
        let (low, right) = if is_swapped { (test.right, test.left) } else { (test.left, test.right) };
        let (node, is_fixed) =
            (&body[unaliased(body, low)], |value| self.kind(body, subject, value) == Kind::Invariant);
        let (cond, left) = match (node.op, cond) {
            _ if !is_fixed(right) || is_fixed(low) => return None,
            // A constant mask often takes a field out of a word, and says little about its values.
            (Op::And, IntCond::Ult | IntCond::Ule) if constant(body, node.b()).is_none() => {
                (cond, [node.b(), node.a()].into_iter().find(|&it| is_fixed(it))?)
            }
            (Op::URem, IntCond::Ult) if is_fixed(node.b()) => (IntCond::Ule, node.b()),
            _ => return None,
        };
        Some(Comparison { cond, left, right })
    }

    /// Whether the first trip and the last show that a condition has an outcome on all between, as long as nothing wraps.
    fn is_convex(&self, body: &Body, subject: Subject<'_>, condition: Value, holds: bool, depth: u8) -> bool {
        let node = &body[condition];
        let is_convex = |part, holds| depth > 0 && self.is_convex(body, subject, part, holds, depth / 2);
        let is_linear = |value| self.stride_of(body, subject, value).is_some() && is_word(body.ty(value));
        let is_fixed = |value| self.kind(body, subject, value) == Kind::Invariant;
        match (node.op, holds) {
            _ if is_fixed(condition) => true,
            (Op::Bitcast, _) => is_convex(node.a(), holds),
            (Op::Not, _) => is_convex(node.a(), !holds),
            (Op::And, true) | (Op::Or, false) => is_convex(node.a(), holds) && is_convex(node.b(), holds),
            (Op::ICmp, _) => {
                node.int_cond() != if holds { IntCond::Ne } else { IntCond::Eq }
                    && is_linear(node.a())
                    && is_linear(node.b())
            }
            (Op::SAddOverflow | Op::SSubOverflow | Op::SMulOverflow, false) => {
                is_linear(node.a()) && is_linear(node.b())
            }
            _ => false,
        }
    }

    /// Whether a node can end the twin's first trip.
    fn may_leave(&self, module: &Module, body: &Body, subject: Subject<'_>, value: Value) -> bool {
        match &body[value] {
            _ if self.is_removed(value) || self.count.is_some_and(|count| count.branch == value) => false,
            node if node.op.is_terminator() => {
                body.successors(subject.homes[value]).iter().any(|&to| !subject.scan.contains(to))
            }
            node if matches!(node.op, Op::Load | Op::Store) => !node.mem_flags().is_plain(),
            node => Reach::of(module, node) != Reach::None,
        }
    }

    /// Whether the first trip is sure to make each hoisted load and division, with the same operands, once the checks
    /// before it have been tested.
    fn can_test_ahead(&self, module: &Module, body: &Body, subject: Subject<'_>) -> bool {
        let may_leave = |value| self.may_leave(module, body, subject, value);
        self.doubtful.iter().all(|&(load, store)| load < store)
            && subject.values(body).skip_while(|&value| !may_leave(value)).all(|value| !self.is_hoisted(body, value))
    }
}

fn is_word(ty: Type) -> bool {
    ty.is_int() && ty.bits() <= 64
}

fn constant(body: &Body, value: Value) -> Option<i64> {
    let value = unaliased(body, value);
    body.constant(value).map(|bits| body.ty(value).signed(bits) as i64)
}

/// Whether a check is meant never to fail.
fn is_cold_check(body: &Body, subject: Subject<'_>, check: Value) -> bool {
    body[check].op != Op::Branch || body.successors(subject.homes[check]).iter().any(|&to| subject.is_cold[to])
}

/// Whether a test would probably find that a store reaches a load: both go by one pointer, and the load is not of a
/// header before the elements.
fn is_likely_to_meet(body: &Body, read: &Location, written: &Location) -> bool {
    let pointer = |address: Value| if body[address].op == Op::Add { body[address].a() } else { address };
    pointer(read.base) == pointer(written.base)
        && (read.base == written.base || read.base != pointer(read.base) || read.offset >= written.offset)
}

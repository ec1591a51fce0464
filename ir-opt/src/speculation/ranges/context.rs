//! What holds at one place of the walk: the bounds of each value, and which values are less than which.
//!
//! A condition that is assumed narrows the bounds of its operands, and of theirs in turn, until the walk leaves the
//! part of the dominator tree in which it holds. Each step looks a fixed distance.

use alloc::vec::Vec;

use ir_core::{Body, CallFlags, EntityRef, EntityVec, FloatCond, IntCond, NoWrap, Node, Op, Type, Value};
use smallvec::SmallVec;

use super::bounds::{Bounds, Width};
use super::transfer;
use crate::implication::Comparison;
use crate::overflow;

/// How many operations an assumption is carried back through.
const BACKWARD_DEPTH: u32 = 4;
/// How many are evaluated again, for what has been learned of their operands since.
const FORWARD_DEPTH: u32 = 2;
/// How many steps a proof of order may have, and how many upper limits of a value each tries.
const ORDER_DEPTH: u32 = 3;
const MAX_LIMITS: usize = 4;

/// A value that another is less than, or at most. With `Sge` it is a phi that [trails](Context::assume_trailing) the other.
#[derive(Clone, Copy, Debug)]
struct Limit {
    of: Value,
    cond: IntCond,
    limit: Value,
    /// One more than the index of the next older limit of the same value.
    older: u32,
}

/// How far the assumptions had got.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scope {
    narrowed: u32,
    limits: u32,
    passed_tests: u32,
}

#[derive(Debug, Default)]
pub(super) struct Context {
    bounds: EntityVec<Value, Bounds>,
    /// The bounds that assumptions have replaced.
    narrowed: Vec<(Value, Bounds)>,
    limits: Vec<Limit>,
    newest_limits: EntityVec<Value, u32>,
    /// The overflow tests that have come out false.
    passed_tests: Vec<Value>,
}

impl Context {
    /// Starts on a body. Every scope of the last one has been left.
    pub(super) fn reset(&mut self, body: &Body) {
        self.bounds.grow(body.nodes().len(), Bounds::default());
        self.newest_limits.grow(body.nodes().len(), 0);
        for (index, node) in body.nodes().iter().enumerate().filter(|(_, node)| node.op.is_leaf()) {
            if let Some(width) = Width::of(node.ty) {
                let bounds = if node.op == Op::Const { width.exactly(node.bits()) } else { width.any() };
                self.bounds[Value::new(index)] = bounds;
            }
        }
    }

    pub(super) fn scope(&self) -> Scope {
        let [narrowed, limits, passed_tests] =
            [self.narrowed.len(), self.limits.len(), self.passed_tests.len()].map(|len| len as u32);
        Scope { narrowed, limits, passed_tests }
    }

    /// Forgets what has been assumed since `scope` was taken.
    pub(super) fn leave(&mut self, scope: Scope) {
        for (value, bounds) in self.narrowed.drain(scope.narrowed as usize..).rev() {
            self.bounds[value] = bounds;
        }
        for limit in self.limits.drain(scope.limits as usize..).rev() {
            self.newest_limits[limit.of] = limit.older;
        }
        self.passed_tests.truncate(scope.passed_tests as usize);
    }

    /// The bounds of a leaf or of a value that has been defined, if its type has a [`Width`].
    #[inline]
    pub(super) fn bounds(&self, value: Value) -> Bounds {
        self.bounds[value]
    }

    #[inline]
    pub(super) fn set(&mut self, value: Value, bounds: Bounds) {
        self.bounds[value] = bounds;
    }

    /// Finds the bounds of a node that is neither a leaf nor a phi, where it stands.
    #[inline]
    pub(super) fn define(&mut self, body: &Body, value: Value, width: Width) -> Bounds {
        let node = &body[value];
        self.bounds[value] = match node.op {
            Op::Select => self.selection(body, node),
            Op::Call if node.is_allocation() => {
                let possible = CallFlags::ALLOCATED_BITS & width.mask();
                width.sharpen(Bounds { possible, umin: 1, ..width.any() }).unwrap_or(width.any())
            }
            _ => self.evaluate(body, node, width, 0),
        };
        self.bounds[value]
    }

    /// The bounds of a value, with what has been learned of its operands since it was defined.
    pub(super) fn current(&self, body: &Body, value: Value) -> Bounds {
        self.refreshed(body, value, FORWARD_DEPTH)
    }

    /// The outcome of a `Bool`, if it is known here.
    pub(super) fn outcome(&self, body: &Body, condition: Value) -> Option<bool> {
        self.refreshed(body, condition, FORWARD_DEPTH + 1).constant().map(|bits| bits != 0)
    }

    #[inline]
    fn refreshed(&self, body: &Body, value: Value, depth: u32) -> Bounds {
        let (node, known) = (&body[value], self.bounds[value]);
        match Width::of(node.ty) {
            Some(width) if depth > 0 && known.constant().is_none() && node.op.is_pure() => {
                width.meet(known, self.evaluate(body, node, width, depth - 1)).unwrap_or(known)
            }
            _ => known,
        }
    }

    fn evaluate(&self, body: &Body, node: &Node, width: Width, depth: u32) -> Bounds {
        let (first, second) = match (node.op.is_pure(), node.op.arity()) {
            (true, Some(1)) => (node.a(), node.a()),
            (true, Some(2)) => (node.a(), node.b()),
            _ => return width.any(),
        };
        let Some(from) = Width::of(body.ty(first)) else { return width.any() };
        let a = self.refreshed(body, first, depth);
        let b = if second == first { a } else { self.refreshed(body, second, depth) };
        match node.op {
            Op::ICmp => {
                let cond = node.int_cond();
                let is_ordered = |cond| self.is_ordered(body, first, cond, second);
                let by_order =
                    || if is_ordered(cond) { Some(true) } else { is_ordered(cond.negated()).then_some(false) };
                transfer::outcome(a.compare(cond, &b).or_else(by_order))
            }
            Op::Add | Op::Sub | Op::Mul
                if let flags = self.tested_flags(body, node)
                    && !flags.is_empty() =>
            {
                transfer::forward(&node.with_no_wrap(node.no_wrap() | flags), width, from, a, b)
            }
            _ => transfer::forward(node, width, from, a, b),
        }
    }

    /// The flags that the latest overflow tests have shown some arithmetic to deserve.
    #[inline]
    pub(super) fn tested_flags(&self, body: &Body, node: &Node) -> NoWrap {
        let latest = self.passed_tests.iter().rev().take(2);
        latest.fold(NoWrap::empty(), |flags, &test| flags | overflow::flags_by_test(body, &body[test], node))
    }

    /// Each side is seen under the outcome that picks it.
    fn selection(&mut self, body: &Body, select: &Node) -> Bounds {
        let [if_true, if_false] = [(true, select.b()), (false, select.c())].map(|(holds, side)| {
            let scope = self.scope();
            self.assume(body, select.a(), holds);
            let bounds = self.current(body, side);
            self.leave(scope);
            bounds
        });
        if_true.join(if_false)
    }

    /// Takes it that a `Bool` has an outcome from here on.
    pub(super) fn assume(&mut self, body: &Body, condition: Value, holds: bool) {
        self.narrow(body, condition, Width::BOOL.exactly(holds.into()), BACKWARD_DEPTH + 2);
    }

    fn narrow(&mut self, body: &Body, value: Value, bounds: Bounds, depth: u32) {
        let (node, old) = (&body[value], self.bounds[value]);
        let Some(width) = Width::of(node.ty) else { return };
        let Some(new) = width.meet(old, bounds).filter(|&new| new != old) else { return };
        self.narrowed.push((value, old));
        self.bounds[value] = new;
        if node.op == Op::Phi && depth > 0 {
            return self.narrow_trailing(body, value, width, depth - 1);
        }
        if depth == 0 || !node.op.is_pure() || node.op.arity() == Some(0) {
            return;
        }
        if node.ty == Type::Bool && node.op != Op::Trunc {
            return self.assume_parts(body, value, new.ones != 0, depth - 1);
        }
        let constant = || (node.op.arity() == Some(2) && body[node.b()].op == Op::Const).then(|| body[node.b()].bits());
        if let Some(operand) =
            Width::of(body.ty(node.a())).and_then(|from| transfer::backward(node.op, width, from, new, constant()))
        {
            self.narrow(body, node.a(), operand, depth - 1);
        }
    }

    /// Takes it that one phi is at most another from here on, so that what limits that limits it too.
    pub(super) fn assume_trailing(&mut self, follower: Value, leader: Value) {
        self.add_limit(follower, IntCond::Sle, leader);
        self.add_limit(leader, IntCond::Sge, follower);
    }

    fn narrow_trailing(&mut self, body: &Body, leader: Value, width: Width, depth: u32) {
        let followers: SmallVec<[Value; MAX_LIMITS]> =
            self.limits_of(leader).filter(|it| it.cond == IntCond::Sge).map(|it| it.limit).collect();
        for follower in followers {
            let bounds = width.satisfying(self.bounds[follower], IntCond::Sle, self.bounds[leader]);
            bounds.into_iter().for_each(|bounds| self.narrow(body, follower, bounds, depth));
        }
    }

    fn add_limit(&mut self, of: Value, cond: IntCond, limit: Value) {
        let older = core::mem::replace(&mut self.newest_limits[of], self.limits.len() as u32 + 1);
        self.limits.push(Limit { of, cond, limit, older });
    }

    /// The newest limits of a value.
    fn limits_of(&self, value: Value) -> impl Iterator<Item = &Limit> {
        let limit = |at: u32| self.limits.get((at as usize).wrapping_sub(1));
        core::iter::successors(limit(self.newest_limits[value]), move |it| limit(it.older)).take(MAX_LIMITS)
    }

    fn assume_parts(&mut self, body: &Body, condition: Value, holds: bool, depth: u32) {
        let node = &body[condition];
        let Some(width) = Width::of(body.ty(node.a())) else { return };
        match (node.op, holds) {
            (Op::Not | Op::Bitcast, _) => {
                self.narrow(body, node.a(), transfer::outcome(Some(holds == (node.op == Op::Bitcast))), depth)
            }
            (Op::And, true) | (Op::Or, false) => [node.a(), node.b()]
                .into_iter()
                .for_each(|it| self.narrow(body, it, transfer::outcome(Some(holds)), depth)),
            (Op::ICmp, _) => {
                let test = Comparison { cond: node.int_cond(), left: node.a(), right: node.b() }.with_outcome(holds);
                self.assume_side(body, width, test.left, test.cond, test.right, depth);
                self.assume_side(body, width, test.right, test.cond.swapped(), test.left, depth);
            }
            (Op::FCmp, _) => {
                use FloatCond::*;
                if matches!(
                    if holds { node.float_cond() } else { node.float_cond().negated() },
                    Eq | Lt | Le | Gt | Ge | Ordered
                ) {
                    [node.a(), node.b()]
                        .into_iter()
                        .for_each(|it| self.narrow(body, it, transfer::number(width), depth));
                }
            }
            (_, false) if overflow::tested_arithmetic(node.op).is_some() => self.assume_exact(body, condition, width),
            _ => {}
        }
    }

    fn assume_side(&mut self, body: &Body, width: Width, value: Value, cond: IntCond, other: Value, depth: u32) {
        if body[value].op == Op::Const {
            return;
        }
        if let Some(bounds) = width.satisfying(self.current(body, value), cond, self.current(body, other)) {
            self.narrow(body, value, bounds, depth);
        }
        if body[other].op != Op::Const && matches!(cond, IntCond::Slt | IntCond::Sle | IntCond::Ult | IntCond::Ule) {
            self.add_limit(value, cond, other);
        }
    }

    /// Takes note that an overflow test is false, also for the arithmetic that has been done beside it.
    fn assume_exact(&mut self, body: &Body, test: Value, width: Width) {
        self.passed_tests.push(test);
        let node = &body[test];
        if node.op == Op::SAddOverflow && node.a() == node.b() {
            self.narrow(body, node.a(), transfer::doubling_exactly(width), BACKWARD_DEPTH);
        }
        // One that the walk has not come to gets its bounds anew there.
        if let Some(twin) = overflow::arithmetic_beside(body, test) {
            self.narrow(body, twin, self.evaluate(body, &body[twin], width, 0), 0);
        }
    }

    /// Whether the comparisons that have been assumed show `a cond b`.
    fn is_ordered(&self, body: &Body, a: Value, cond: IntCond, b: Value) -> bool {
        let (cond, is_swapped) = transfer::ascending(cond);
        let (low, high) = if is_swapped { (b, a) } else { (a, b) };
        !matches!(cond, IntCond::Eq | IntCond::Ne) && self.is_below(body, low, cond, high, ORDER_DEPTH)
    }

    /// The same, for `<` or `<=`.
    fn is_below(&self, body: &Body, low: Value, cond: IntCond, high: Value, depth: u32) -> bool {
        let is_strict = matches!(cond, IntCond::Slt | IntCond::Ult);
        if low == high || self.bounds[low].compare(cond, &self.bounds[high]) == Some(true) {
            return low != high || !is_strict;
        }
        let Some(depth) = depth.checked_sub(1) else { return false };
        let [strict, loose] =
            if cond.is_signed() { [IntCond::Slt, IntCond::Sle] } else { [IntCond::Ult, IntCond::Ule] };
        // The two orders agree on values that are not negative.
        let through = |known: IntCond, limit: Value| {
            let agrees = known.is_signed() == cond.is_signed()
                || self.bounds[if known.is_signed() { low } else { limit }].smin >= 0;
            let rest = if matches!(known, IntCond::Slt | IntCond::Ult) { loose } else { cond };
            agrees && self.is_below(body, limit, rest, high, depth)
        };
        let node = &body[low];
        self.limits_of(low).any(|it| it.cond != IntCond::Sge && through(it.cond, it.limit))
            || match (node.op, Width::of(node.ty)) {
                (Op::URem, _) => through(IntCond::Ult, node.b()),
                (Op::And | Op::UMin, _) => through(IntCond::Ule, node.a()) || through(IntCond::Ule, node.b()),
                (Op::SMin, _) => through(IntCond::Sle, node.a()) || through(IntCond::Sle, node.b()),
                (Op::Add, Some(width)) if body[node.b()].op == Op::Const => {
                    let (base, step) = (self.bounds[node.a()], self.bounds[node.b()]);
                    let is_exact = transfer::no_wrap(Op::Add, width, base, step).contains(NoWrap::SIGNED);
                    step.smax < 0 && is_exact && through(IntCond::Slt, node.a())
                        || step.smax == 1 && !is_strict && self.is_below(body, node.a(), strict, high, depth)
                }
                _ => false,
            }
    }
}

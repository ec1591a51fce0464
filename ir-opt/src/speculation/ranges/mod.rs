//! Value range analysis: known bits and intervals, through phis and from branches, guards and traps.
//!
//! Needs a canonical body. A pass goes down the dominator tree, and takes each condition that control has got past into
//! its [`context`]. A loop's counters are guessed to move one way only. If a back edge refutes a guess, the pass is
//! repeated without it. Each pass is linear, and there are at most five. The tests that the last one has decided go, as
//! do needless masks and extensions, and arithmetic that cannot wrap is flagged. After Patterson, "Accurate Static Branch
//! Prediction by Value Range Propagation", 1995, and Bodík, Gupta and Sarkar, "ABCD", 2000.

mod bounds;
mod context;
#[cfg(test)]
mod tests;
mod transfer;

use alloc::vec::Vec;

use ir_core::analysis::Dominators;
use ir_core::{Block, Body, Draft, EntityVec, NoWrap, Node, NodeWriter, Op, Type, Value};
use smallvec::SmallVec;

pub(crate) use self::bounds::{Bounds, Width};
use self::context::{Context, Scope};
pub(crate) use self::transfer::{ascending, fits, forward};
use super::Check;

/// After so many passes with a refuted guess, no more are made.
const MAX_REFUTATIONS: usize = 3;
/// How many operations may lie between a counter and an index.
const INDEX_DEPTH: u32 = 3;
/// How many joins may lie between a counter's step and the back edge.
const JOIN_DEPTH: u32 = 2;
/// How many operands of each are looked at.
const JOIN_WIDTH: usize = 4;

/// How many phis of a header are compared with one another.
const MAX_COMPARED_PHIS: usize = 8;

/// What a pass takes a phi at the head of a loop to be, besides the value that it enters with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Guess {
    Anything,
    /// It does not wrap, and keeps the bits below its step.
    Counter,
    /// What an earlier pass has seen it get.
    Within(Bounds),
}

#[derive(Clone, Copy, Debug)]
struct LoopPhi {
    phi: Value,
    guess: Guess,
    /// Its bounds on the way in, those that the pass has gone by, and those on the back edges.
    entering: Bounds,
    assumed: Bounds,
    returning: Option<Bounds>,
}

/// What to do with a node.
#[derive(Clone, Copy, Debug)]
enum Finding {
    /// It is a check that always passes.
    Passes,
    Constant(u64),
    /// It is a branch with a known outcome.
    Goes(bool),
    Equals(Value),
    /// Another operation does the same at less cost.
    Becomes(Op),
    NoWrap(NoWrap),
}

#[derive(Debug, Default)]
pub(crate) struct Ranges {
    context: Context,
    /// Each block whose dominator subtree is being walked: where that ends, and the scope to return to.
    open: Vec<(usize, Scope)>,
    is_reached: EntityVec<Block, bool>,
    /// In the order of their nodes.
    loop_phis: Vec<LoopPhi>,
    /// The bounds of each operand of a phi on its edge, at its place in the body's lists. `None` if that is not taken.
    inputs: Vec<Option<Bounds>>,
    findings: Vec<(Value, Finding)>,
}

impl Ranges {
    pub(crate) fn run(&mut self, body: &Body, dominators: &Dominators, headers: &[Block]) {
        self.loop_phis.clear();
        for phi in headers.iter().flat_map(|&header| body.phis(header)) {
            let Some(any) = Width::of(body.ty(phi)).map(Width::any) else { continue };
            let is_counter = !dominators.is_irreducible() && step(body, phi, JOIN_DEPTH).is_some();
            let guess = if is_counter { Guess::Counter } else { Guess::Anything };
            self.loop_phis.push(LoopPhi { phi, guess, entering: any, assumed: any, returning: None });
        }
        self.context.reset(body);
        self.settle(body, dominators);
    }

    /// Goes over the body again if a loop's phi has turned out to have known bits, such as those of a tag.
    pub(crate) fn sharpen(&mut self, body: &Body, dominators: &Dominators) {
        let mut has_gained = false;
        for it in self.loop_phis.iter_mut().filter(|_| !dominators.is_irreducible()) {
            let seen = it.returning.map_or(it.entering, |returning| returning.join(it.entering));
            if it.guess == Guess::Anything && seen.unknown() != it.assumed.unknown() {
                (it.guess, has_gained) = (Guess::Within(seen), true);
            }
        }
        if has_gained {
            self.settle(body, dominators);
        }
    }

    /// The bounds of a phi's operand on its edge, unless that is never taken.
    pub(crate) fn input(&self, phi: &Node, position: usize) -> Option<Bounds> {
        self.inputs[phi.span().start as usize + position]
    }

    /// Whether more bits of a loop's phi are known after a trip than before the first.
    pub(crate) fn learns_from_first_trip(&self, phi: Value) -> bool {
        self.loop_phi(phi).map(|position| &self.loop_phis[position]).is_some_and(|it| {
            it.guess == Guess::Anything
                && it.returning.is_some_and(|later| it.entering.unknown() & !later.unknown() != 0)
        })
    }

    /// Makes the changes that the last pass has found.
    pub(crate) fn apply(&self, draft: &mut Draft) {
        for &(value, finding) in &self.findings {
            let node = draft.body()[value];
            match finding {
                Finding::Passes => draft.replace(value, Node::NOP),
                Finding::Constant(bits) => {
                    let constant = draft.constant(node.ty, bits.into());
                    draft.alias(value, constant);
                }
                Finding::Goes(outcome) => {
                    let constant = draft.constant(Type::Bool, outcome.into());
                    draft.replace(value, node.with_operands(&[constant]));
                }
                Finding::Equals(other) => draft.alias(value, other),
                Finding::Becomes(op) => draft.replace(value, Node::new(op, node.ty, draft.body().operands(&node))),
                Finding::NoWrap(flags) => draft.add_no_wrap(value, flags),
            }
        }
    }

    fn loop_phi(&self, phi: Value) -> Option<usize> {
        self.loop_phis.binary_search_by_key(&phi, |it| it.phi).ok()
    }

    fn settle(&mut self, body: &Body, dominators: &Dominators) {
        for refutations in 1.. {
            self.pass(body, dominators);
            let is_refuted = |it: &LoopPhi| it.returning.is_some_and(|returning| !it.assumed.contains(returning));
            if !self.loop_phis.iter().any(is_refuted) {
                return;
            }
            for it in self.loop_phis.iter_mut().filter(|it| refutations == MAX_REFUTATIONS || is_refuted(it)) {
                it.guess = Guess::Anything;
            }
        }
    }

    fn pass(&mut self, body: &Body, dominators: &Dominators) {
        self.findings.clear();
        self.inputs.clear();
        self.loop_phis.iter_mut().for_each(|it| it.returning = None);
        self.is_reached.reset(body.block_count(), dominators.is_irreducible());
        self.is_reached[Block::ENTRY] = true;
        let phis = body.nodes().iter().filter(|node| node.op == Op::Phi);
        self.inputs.resize(phis.map(|phi| phi.span().range().end).max().unwrap_or(0), None);

        let outermost = self.context.scope();
        for (number, &block) in dominators.preorder().iter().enumerate() {
            while let Some((_, scope)) = self.open.pop_if(|(end, _)| *end <= number) {
                self.context.leave(scope);
            }
            if self.is_reached[block] {
                self.open.push((dominators.subtree_end(block), self.context.scope()));
                self.enter(body, dominators, block);
                body.values(block).for_each(|value| self.visit(body, value));
                self.leave(body, dominators, block);
            }
        }
        self.open.clear();
        self.context.leave(outermost);
    }

    fn enter(&mut self, body: &Body, dominators: &Dominators, block: Block) {
        if let &[from] = body.predecessors(block)
            && let branch = &body[body.terminator(from)]
            && branch.op == Op::Branch
        {
            self.context.assume(body, branch.a(), body.successors(from)[0] == block);
        }
        let is_header = body.predecessors(block).iter().any(|&from| dominators.is_retreating(from, block));
        for phi in body.phis(block) {
            let Some(width) = Width::of(body.ty(phi)) else { continue };
            let inputs = self.inputs[body[phi].span().range()].iter().flatten().copied();
            let entering = inputs.reduce(Bounds::join).unwrap_or(width.any());
            let bounds = match self.loop_phi(phi) {
                Some(position) => {
                    let it = &mut self.loop_phis[position];
                    (it.entering, it.assumed) = (entering, guessed(body, it.guess, phi, width, entering));
                    it.assumed
                }
                None if is_header => width.any(),
                None => entering,
            };
            self.context.set(phi, bounds);
        }
        if is_header && body.predecessors(block).len() == 2 {
            self.find_trailing(body, block);
        }
    }

    /// A count of some trips stays at or below a counter of all, which starts no lower and is guessed not to wrap.
    fn find_trailing(&mut self, body: &Body, header: Block) {
        let phis = body.phis(header).take(MAX_COMPARED_PHIS).filter_map(|phi| self.loop_phi(phi));
        let phis: SmallVec<[LoopPhi; MAX_COMPARED_PHIS]> = phis.map(|position| self.loop_phis[position]).collect();
        let pace = |it: &LoopPhi| {
            let step = step(body, it.phi, 0).filter(|_| it.guess == Guess::Counter && it.entering.smin >= 0)?;
            body.constant(step).filter(|bits| bits & body.ty(step).sign_bit() == 0)
        };
        for (leader, pace) in phis.iter().filter_map(|it| Some((it, pace(it)?))) {
            let trails = |it: &&LoopPhi| {
                it.phi != leader.phi
                    && body.ty(it.phi) == body.ty(leader.phi)
                    && it.entering.smax <= leader.entering.smin
                    && largest_gain(body, it.phi, body.operand_list(&body[it.phi])[1], JOIN_DEPTH)
                        .is_some_and(|it| it <= pace)
            };
            phis.iter().filter(trails).for_each(|follower| self.context.assume_trailing(follower.phi, leader.phi));
        }
    }

    #[inline]
    fn visit(&mut self, body: &Body, value: Value) {
        let node = &body[value];
        if let Some(Check { condition, passes_if }) = Check::of(body, node) {
            if self.context.outcome(body, condition) == Some(passes_if) {
                self.findings.push((value, Finding::Passes));
            }
            return self.context.assume(body, condition, passes_if);
        }
        let Some(width) = Width::of(node.ty).filter(|_| node.op != Op::Phi && !node.op.is_leaf()) else { return };
        let finding = match self.context.define(body, value, width).constant() {
            Some(bits) => Some(Finding::Constant(bits)).filter(|_| node.op.is_pure()),
            None => self.simplification(body, node, width),
        };
        self.findings.extend(finding.map(|finding| (value, finding)));
    }

    /// What the bounds of its operands allow to be done with a node.
    #[inline]
    fn simplification(&self, body: &Body, node: &Node, width: Width) -> Option<Finding> {
        let bounds = |value| self.context.bounds(value);
        Some(match node.op {
            Op::Add | Op::Sub | Op::Mul | Op::Shl => {
                let flags = transfer::no_wrap(node.op, width, bounds(node.a()), bounds(node.b()));
                Finding::NoWrap(
                    Some(flags | self.context.tested_flags(body, node)).filter(|&it| !node.no_wrap().contains(it))?,
                )
            }
            // x & y  =>  x, if y has all the bits that x may have
            Op::And if bounds(node.a()).possible & !bounds(node.b()).ones == 0 => Finding::Equals(node.a()),
            Op::And if bounds(node.b()).possible & !bounds(node.a()).ones == 0 => Finding::Equals(node.b()),
            // x | y  =>  x, if x has all the bits that y may have
            Op::Or if bounds(node.b()).possible & !bounds(node.a()).ones == 0 => Finding::Equals(node.a()),
            // true ? x : y  =>  x
            Op::Select => Finding::Equals(if bounds(node.a()).constant()? != 0 { node.b() } else { node.c() }),
            // ext(trunc(x))  =>  x, if it fits
            Op::Sext | Op::Zext if body[node.a()].op == Op::Trunc && body.ty(body[node.a()].a()) == node.ty => {
                let (whole, needed) =
                    (body[node.a()].a(), if node.op == Op::Sext { NoWrap::SIGNED } else { NoWrap::UNSIGNED });
                Finding::Equals(fits(Width::of(body.ty(node.a()))?, bounds(whole)).contains(needed).then_some(whole)?)
            }
            // zext(i)  =>  sext(i), if it is not negative. Widening then needs only the signed flags
            Op::Zext
                if body.ty(node.a()) == Type::I32
                    && bounds(node.a()).smin >= 0
                    && self.counts(body, node.a(), INDEX_DEPTH) =>
            {
                Finding::Becomes(Op::Sext)
            }
            // (x << c) >> c  =>  x, if no bit was lost
            Op::AShr | Op::LShr if body[node.a()].op == Op::Shl && body[node.a()].b() == node.b() => {
                let (whole, needed) =
                    (body[node.a()].a(), if node.op == Op::AShr { NoWrap::SIGNED } else { NoWrap::UNSIGNED });
                let flags = transfer::no_wrap(Op::Shl, width, bounds(whole), bounds(node.b()));
                Finding::Equals(flags.contains(needed).then_some(whole)?)
            }
            // x / y, signed  =>  x / y, unsigned, if neither is negative
            Op::SDiv | Op::SRem if bounds(node.a()).smin >= 0 && bounds(node.b()).smin >= 0 => {
                Finding::Becomes(if node.op == Op::SDiv { Op::UDiv } else { Op::URem })
            }
            _ => return None,
        })
    }

    /// Whether a value is arithmetic on the counter of a loop.
    fn counts(&self, body: &Body, value: Value, depth: u32) -> bool {
        match &body[value] {
            node if node.op.has_no_wrap() => {
                depth > 0 && [node.a(), node.b()].into_iter().any(|it| self.counts(body, it, depth - 1))
            }
            node => {
                node.op == Op::Phi
                    && self.loop_phi(value).is_some_and(|it| self.loop_phis[it].guess == Guess::Counter)
                    && step(body, value, 0).is_some()
            }
        }
    }

    fn leave(&mut self, body: &Body, dominators: &Dominators, block: Block) {
        let terminator = body.terminator(block);
        let outcome =
            (body[terminator].op == Op::Branch).then(|| self.context.outcome(body, body[terminator].a())).flatten();
        self.findings.extend(outcome.map(|outcome| (terminator, Finding::Goes(outcome))));
        for (way, (to, position)) in body.edges(block).enumerate() {
            self.is_reached[to] |= outcome.is_none_or(|outcome| outcome == (way == 0));
            for phi in body.phis(to).filter(|&phi| Width::of(body.ty(phi)).is_some()) {
                let bounds = self.context.current(body, body.operand_list(&body[phi])[position]);
                self.inputs[body[phi].span().start as usize + position] = Some(bounds);
                if dominators.is_retreating(block, to)
                    && let Some(it) = self.loop_phi(phi).map(|position| &mut self.loop_phis[position])
                {
                    it.returning = Some(it.returning.map_or(bounds, |others| others.join(bounds)));
                }
            }
        }
    }
}

/// What the last back edge adds to a phi. Behind up to `joins` joins, that is a constant on some trips and 0 on others.
fn step(body: &Body, phi: Value, joins: u32) -> Option<Value> {
    fn added(body: &Body, phi: Value, next: Value, joins: u32) -> Option<Value> {
        let node = &body[next];
        match node.op {
            Op::Add => [(node.a(), node.b()), (node.b(), node.a())]
                .into_iter()
                .find_map(|(base, step)| (base == phi && (step < phi || body[step].op.is_leaf())).then_some(step)),
            Op::Phi if joins > 0 && next > phi => {
                let inputs = Some(body.operand_list(node)).filter(|inputs| inputs.len() <= JOIN_WIDTH)?;
                let mut steps = inputs.iter().filter(|&&it| it != phi).map(|&it| added(body, phi, it, joins - 1));
                let first = steps.next()??;
                (body[first].op == Op::Const && steps.all(|step| step == Some(first))).then_some(first)
            }
            _ => None,
        }
    }
    added(body, phi, *body.operand_list(&body[phi]).last()?, joins)
}

/// The most by which `next` is above a phi from which a trip computes it, if it is not below.
fn largest_gain(body: &Body, phi: Value, next: Value, depth: u32) -> Option<u128> {
    let node = &body[next];
    let gain = |earlier: &Value| largest_gain(body, phi, *earlier, depth.checked_sub(1)?);
    let largest = |inputs: &[Value]| inputs.iter().try_fold(0, |largest, input| Some(gain(input)?.max(largest)));
    match node.op {
        _ if next == phi => Some(0),
        Op::Add if node.a() == phi && body[node.b()].op == Op::Zext && body.ty(body[node.b()].a()) == Type::Bool => {
            Some(1)
        }
        Op::Add if node.a() == phi => body.constant(node.b()),
        Op::Select => largest(&[node.b(), node.c()]),
        // The phis of the header belong to the trip before.
        Op::Phi if !body.holds(body.block_of(phi), next) && body.operand_list(node).len() <= JOIN_WIDTH => {
            largest(body.operand_list(node))
        }
        _ => None,
    }
}

fn guessed(body: &Body, guess: Guess, phi: Value, width: Width, entering: Bounds) -> Bounds {
    match guess {
        Guess::Anything => width.any(),
        Guess::Within(seen) => seen.join(entering),
        Guess::Counter => {
            let (any, step) =
                (width.any(), step(body, phi, JOIN_DEPTH).and_then(|step| body.constant(step)).unwrap_or(1) as u64);
            let kept = step.wrapping_sub(1) & !step;
            let (ones, possible) = (entering.ones & kept, (entering.possible | !kept) & width.mask());
            let (smin, smax) =
                if width.signed(step) > 0 { (entering.smin, any.smax) } else { (any.smin, entering.smax) };
            width.sharpen(Bounds { ones, possible, smin, smax, ..any }).unwrap_or(any)
        }
    }
}

//! Widening: a narrow counter that the loop extends, to index with it, becomes a counter of the pointer's width.
//!
//! The narrow phi and its increment become truncations that promise to lose nothing, and folding then removes the
//! extensions. The increment must not wrap: either it promises so, or the test at the top of the loop shows it.

use ir_core::{Body, Destination, Draft, Edge, IntCond, NoWrap, Node, Op, Type, Value};
use smallvec::SmallVec;

use super::Context;
use super::inversion::staying_way;
use super::scan::Scan;
use crate::implication::Comparison;

const MAX_COUNTERS: usize = 8;
/// How many operations may lie between a counter and its extension.
const MAX_DEPTH: u32 = 3;

#[derive(Clone, Copy)]
struct Counter {
    phi: Value,
    /// `Sext` or `Zext`: what the wide counter is of the narrow one.
    extension: Op,
    /// What the truncations of the wide counter promise.
    promise: NoWrap,
    /// The node that adds a constant to the phi for the next trip, if it is that simple.
    increment: Option<Value>,
}

/// Widens the counters of a loop that is entered by one edge, and returns the edge by which it is entered then.
pub fn widen(context: Context<'_>, draft: &mut Draft, scan: &Scan, entry: Edge) -> Edge {
    let (body, wide, header) = (draft.body(), context.module.pointer(), context.header);
    let mut counters = SmallVec::<[Counter; MAX_COUNTERS]>::new();
    for node in scan.extensions.iter().map(|&extension| &body[extension]).filter(|node| node.ty == wide) {
        if matches!(node.op, Op::Sext | Op::Zext) && body.ty(node.a()) == Type::I32 {
            find_counters(context, body, node.op, node.a(), MAX_DEPTH, &mut counters);
        }
    }
    if counters.is_empty() {
        return entry;
    }

    // A new block takes over the header's edges and phis, and the old phis become ordinary nodes.
    let (first_old, count) = (body.node_span(header).start, body.phis(header).count() as u32);
    let counter_of = |phi| counters.iter().find(|counter| counter.phi == phi);
    let first_new = body.nodes().len() as u32;
    let pairs = || (0..count).map(|at| (Value::from_u32(first_old + at), Value::from_u32(first_new + at)));
    for (old, new) in pairs() {
        let mut phi = draft.body()[old];
        let stand_in = match counter_of(old) {
            Some(counter) => {
                Node::new(Op::Trunc, core::mem::replace(&mut phi.ty, wide), &[new]).with_no_wrap(counter.promise)
            }
            None => Node::new(Op::Bitcast, phi.ty, &[new]),
        };
        draft.push(phi);
        draft.replace(old, stand_in);
    }
    let mut wide_increments = SmallVec::<[_; MAX_COUNTERS]>::new();
    for counter in &counters {
        let new = Value::from_u32(counter.phi.as_u32() - first_old + first_new);
        wide_increments.push((new, counter.increment.map(|increment| widen_increment(draft, counter, new, increment))));
    }
    let new_header = draft.end_block(Destination { block: header, position: 0 });

    let mut new_entry = entry;
    for position in 0..draft.body().predecessors(header).len() {
        let edge = if position == 0 { entry } else { draft.edge(draft.body().predecessors(header)[position], 0) };
        draft.redirect(edge, Destination { block: new_header, position: position as u32 });
        for (counter, &(phi, wide_increment)) in counters.iter().zip(&wide_increments) {
            let narrow = draft.body().operands(&draft.body()[phi])[position];
            let same = wide_increment.filter(|_| counter.increment == Some(narrow));
            let input = same.unwrap_or_else(|| draft.push(Node::new(counter.extension, wide, &[narrow])));
            draft.set_phi_operand(phi, position as u32, input);
        }
        let after = draft.insert_on(edge);
        if position == 0 {
            new_entry = after;
        }
    }
    new_entry
}

/// Pushes the wide increment, and makes the narrow one its truncation.
fn widen_increment(draft: &mut Draft, counter: &Counter, phi: Value, increment: Value) -> Value {
    let (narrow, wide) = (draft.body()[increment], draft.body().ty(phi));
    let step = draft.body()[narrow.b()].bits();
    let step = if counter.extension == Op::Sext { narrow.ty.signed(step.into()) as u64 } else { step };
    let step = draft.constant(wide, step);
    let sum = draft.push(Node::new(Op::Add, wide, &[phi, step]));
    draft.replace(increment, Node::new(Op::Trunc, narrow.ty, &[sum]).with_no_wrap(counter.promise));
    sum
}

fn promise_for(extension: Op) -> NoWrap {
    if extension == Op::Sext { NoWrap::SIGNED } else { NoWrap::UNSIGNED }
}

/// Adds the counters from which `value` is computed without wrapping.
fn find_counters(
    context: Context<'_>,
    body: &Body,
    extension: Op,
    value: Value,
    depth: u32,
    counters: &mut SmallVec<[Counter; MAX_COUNTERS]>,
) {
    let node = &body[value];
    match node.op {
        Op::Add | Op::Sub | Op::Mul | Op::Shl if depth > 0 && node.no_wrap().contains(promise_for(extension)) => {
            [node.a(), node.b()]
                .into_iter()
                .for_each(|it| find_counters(context, body, extension, it, depth - 1, counters));
        }
        Op::Phi
            if body.holds(context.header, value)
                && counters.len() < MAX_COUNTERS
                && counters.iter().all(|counter| counter.phi != value) =>
        {
            counters.extend(counter(context, body, value, extension));
        }
        _ => {}
    }
}

/// Describes a phi, if each trip adds to it without wrapping.
fn counter(context: Context<'_>, body: &Body, phi: Value, extension: Op) -> Option<Counter> {
    let (&first, around) = body.operands(&body[phi]).split_first()?;
    let next = *around.first().filter(|&next| around.iter().all(|other| other == next))?;
    let (sum, mut promise) = (&body[next], promise_for(extension));
    let is_step = (sum.op == Op::Add && (sum.a() == phi || sum.b() == phi)) || (sum.op == Op::Sub && sum.a() == phi);
    let step = body.constant(sum.b()).filter(|_| is_step && sum.op == Op::Add);
    if !is_step
        || !(sum.no_wrap().contains(promise)
            || step == Some(1) && is_below_a_bound(context, body, phi, next, extension))
    {
        return None;
    }
    let is_positive = |bits: Option<u128>| bits.is_some_and(|bits| bits & sum.ty.sign_bit() == 0);
    if extension == Op::Sext && is_positive(body.constant(first)) && is_positive(step) {
        promise = NoWrap::all();
    }
    Some(Counter { phi, extension, promise, increment: step.map(|_| next) })
}

/// Whether `increment` runs only after the header has found `phi` less than something.
fn is_below_a_bound(context: Context<'_>, body: &Body, phi: Value, increment: Value, extension: Op) -> bool {
    let terminator = body.terminator(context.header);
    let Some(way) = staying_way(context, body, context.header).filter(|_| increment > terminator) else { return false };
    let less = if extension == Op::Sext { IntCond::Slt } else { IntCond::Ult };
    Comparison::of(body, body[terminator].a()).map(|test| test.with_outcome(way == 0)).is_some_and(|test| {
        (test.left == phi && test.cond == less) || (test.right == phi && test.cond == less.swapped())
    })
}

//! Induction variable widening: a narrow counter that the loop extends, to index with it, gets the pointer's width.
//!
//! The narrow phi becomes a truncation that is flagged as losing nothing, and folding then widens its increment and
//! removes the extensions. The increment must not wrap: either its flags say so, or the test at the top of the loop
//! shows it. The flags can also say that the counter is never negative, which makes its divisions unsigned.

use ir_core::{Body, Destination, Draft, Edge, IntCond, NoWrap, Node, NodeWriter, Op, Type, Value};
use smallvec::SmallVec;

use super::scan::Scan;
use crate::implication::Comparison;

const MAX_COUNTERS: usize = 8;
/// How many operations may lie between a counter and its extension.
const MAX_DEPTH: u32 = 3;

type Counters = SmallVec<[Counter; MAX_COUNTERS]>;

#[derive(Clone, Copy)]
struct Counter {
    phi: Value,
    /// `Sext` or `Zext`: what the wide counter is of the narrow one.
    extension: Op,
    /// The flags of the wide counter's truncation.
    no_wrap: NoWrap,
    increment: Value,
}

/// Widens the counters of a loop, and returns the edge by which it is entered then.
pub(super) fn widen(draft: &mut Draft, scan: &Scan, entry: Edge, wide: Type) -> Edge {
    let (body, header) = (draft.body(), scan.header);
    let mut counters = Counters::new();
    for node in scan.extensions.iter().map(|&extension| &body[extension]) {
        let extension = match node.op {
            Op::Sext | Op::Zext if node.ty == wide => node.op,
            Op::SDiv | Op::SRem if body[node.b()].op == Op::Const => Op::Sext,
            _ => continue,
        };
        if body.ty(node.a()) == Type::I32 && wide == Type::I64 {
            find_counters(body, scan, extension, node.a(), MAX_DEPTH, &mut counters);
        }
    }
    if counters.is_empty() {
        return entry;
    }

    // A new block takes over the header's edges and phis, and the old phis become ordinary nodes.
    let mut wide_phis = SmallVec::<[(Value, Op); MAX_COUNTERS]>::new();
    for old in body.detached_phis(header) {
        let phi = draft.body()[old];
        let counter = counters.iter().find(|counter| counter.phi == old);
        let new = draft.push(if counter.is_some() { phi.with_type(wide) } else { phi });
        let mut stand_in = Node::new(Op::Bitcast, phi.ty, &[new]);
        if let Some(counter) = counter {
            stand_in = Node::new(Op::Trunc, phi.ty, &[new]).with_no_wrap(counter.no_wrap);
            wide_phis.push((new, counter.extension));
            let increment = draft.body()[counter.increment];
            draft.replace(
                counter.increment,
                increment.with_no_wrap(increment.no_wrap() | no_wrap_for(counter.extension)),
            );
        }
        draft.replace(old, stand_in);
    }
    let new_header = draft.end_block(Destination { block: header, position: 0 });

    let edges = draft.body().predecessors(header).len();
    let mut widen_edge = |position: usize| {
        let edge = if position == 0 { entry } else { draft.edge(draft.body().predecessors(header)[position], 0) };
        draft.redirect(edge, Destination { block: new_header, position: position as u32 });
        for &(phi, extension) in &wide_phis {
            let narrow = draft.body().operands(&draft.body()[phi])[position];
            let input = draft.convert(extension, wide, narrow);
            draft.set_phi_operand(phi, position as u32, input);
        }
        draft.insert_on(edge)
    };
    let new_entry = widen_edge(0);
    for position in 1..edges {
        widen_edge(position);
    }
    new_entry
}

fn no_wrap_for(extension: Op) -> NoWrap {
    if extension == Op::Sext { NoWrap::SIGNED } else { NoWrap::UNSIGNED }
}

/// Adds the counters from which `value` is computed without wrapping.
fn find_counters(body: &Body, scan: &Scan, extension: Op, value: Value, depth: u32, counters: &mut Counters) {
    let node = &body[value];
    match node.op {
        Op::Add | Op::Sub | Op::Mul | Op::Shl if depth > 0 && node.no_wrap().contains(no_wrap_for(extension)) => {
            [node.a(), node.b()]
                .into_iter()
                .for_each(|it| find_counters(body, scan, extension, it, depth - 1, counters));
        }
        Op::Phi
            if body.holds(scan.header, value)
                && counters.len() < MAX_COUNTERS
                && counters.iter().all(|counter| counter.phi != value) =>
        {
            counters.extend(counter(body, scan, value, extension));
        }
        _ => {}
    }
}

/// Describes a phi, if each trip adds to it without wrapping.
fn counter(body: &Body, scan: &Scan, phi: Value, extension: Op) -> Option<Counter> {
    let (&first, around) = body.operands(&body[phi]).split_first()?;
    let next = *around.first().filter(|&next| around.iter().all(|other| other == next))?;
    let (sum, mut no_wrap) = (&body[next], no_wrap_for(extension));
    let is_step = (sum.op == Op::Add && (sum.a() == phi || sum.b() == phi)) || (sum.op == Op::Sub && sum.a() == phi);
    let step = body.constant(sum.b()).filter(|_| is_step && sum.op == Op::Add);
    // A step that is tested for overflow is made in the narrow type anyway.
    // One that depends on the counter would wait for its own extension.
    if !is_step
        || crate::dependence::latency(body, next, phi) > Some(1)
        || crate::overflow::is_tested(body, next)
        || !(sum.no_wrap().contains(no_wrap) || step == Some(1) && is_below_a_bound(body, scan, phi, next, extension))
    {
        return None;
    }
    let is_positive = |bits: Option<u128>| bits.is_some_and(|bits| bits & sum.ty.sign_bit() == 0);
    if extension == Op::Sext && is_positive(body.constant(first)) && is_positive(step) {
        no_wrap = NoWrap::all();
    }
    Some(Counter { phi, extension, no_wrap, increment: next })
}

/// Whether `increment` runs only after the header has found `phi` less than something.
fn is_below_a_bound(body: &Body, scan: &Scan, phi: Value, increment: Value, extension: Op) -> bool {
    let terminator = body.terminator(scan.header);
    let Some(way) = scan.staying_way(body, scan.header).filter(|_| increment > terminator) else { return false };
    let less = if extension == Op::Sext { IntCond::Slt } else { IntCond::Ult };
    Comparison::of(body, body[terminator].a()).map(|test| test.with_outcome(way == 0)).is_some_and(|test| {
        (test.left == phi && test.cond == less) || (test.right == phi && test.cond == less.swapped())
    })
}

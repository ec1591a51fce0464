//! Peeling for scalar replacement: a loop that carries an object, and replaces it with new ones, is entered with a new one.
//!
//! The object that it starts with may be any, so its phi could not be [replaced](crate::speculation::Objects). A copy of
//! the loop therefore makes the trips up to the first that makes an object, and then goes on in the original.

use ir_core::{Block, Body, Destination, Draft, Op, Value};

use super::Subject;
use super::tails::Tail;
use crate::speculation::can_delay_allocation;

/// Which trips give a phi a new object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Renewal {
    Always,
    /// Those that bring one to this phi of a join.
    Through(Value),
}

/// A value without its tag.
fn untagged(body: &Body, value: Value) -> Value {
    let node = &body[value];
    if matches!(node.op, Op::Add | Op::Or | Op::Xor) && body.constant(node.b()).is_some() { node.a() } else { value }
}

fn is_new(body: &Body, subject: Subject<'_>, value: Value) -> bool {
    let object = untagged(body, value);
    let is_stored =
        |&(store, _): &(Value, _)| untagged(body, body[store].b()) == object && !subject.is_cold[subject.homes[store]];
    can_delay_allocation(&body[object]) && subject.holds(body, object) && !subject.scan.stores.iter().any(is_stored)
}

fn renewal(body: &Body, subject: Subject<'_>, phi: Value) -> Option<Renewal> {
    let next = body.operand_list(&body[phi])[1];
    let is_join = body[next].op == Op::Phi && subject.holds(body, next) && subject.homes[next] != subject.scan.header;
    let inputs = if is_join { body.operand_list(&body[next]) } else { core::slice::from_ref(&next) };
    let others = inputs.iter().filter(|&&input| !is_new(body, subject, input));
    let is_stored = |&(store, _): &(Value, _)| body[store].b() == phi && !subject.is_cold[subject.homes[store]];
    match others.clone().count() {
        _ if subject.scan.stores.iter().any(is_stored) => None,
        0 => Some(Renewal::Always),
        count if count < inputs.len() && others.copied().all(|it| it == phi) => Some(Renewal::Through(next)),
        _ => None,
    }
}

/// What the copy of a loop must wait for, and about how many nodes that adds, if the loop gains from one.
pub(super) fn plan(body: &Body, subject: Subject<'_>) -> Option<(Renewal, usize)> {
    let renewal = body.phis(subject.scan.header).filter_map(|phi| renewal(body, subject, phi)).max()?;
    let tail = match renewal {
        Renewal::Always => 0,
        Renewal::Through(phi) => Tail::cost(body, subject, subject.homes[phi])?,
    };
    Some((renewal, tail + Tail::cost(body, subject, subject.scan.header)?))
}

pub(super) fn peel(draft: &mut Draft, subject: Subject<'_>, tail: &mut Tail, renewal: Renewal) {
    let header = subject.scan.header;
    let rest: Option<(Value, Block)> = match renewal {
        Renewal::Always => None,
        Renewal::Through(phi) => Some((phi, tail.copy(draft, subject, subject.homes[phi], header))),
    };
    let first = tail.copy(draft, subject, header, header);
    draft.redirect(draft.edge(subject.scan.preheader, 0), Destination { block: first, position: 0 });
    let Some((phi, rest)) = rest else { return };
    draft.redirect(draft.edge(tail.copy_of(subject.latch), 0), Destination { block: first, position: 1 });
    for position in 0..draft.body().predecessors(subject.homes[phi]).len() {
        let body = draft.body();
        if is_new(body, subject, body.operand_list(&body[phi])[position]) {
            let from = tail.copy_of(body.predecessors(subject.homes[phi])[position]);
            draft.redirect(draft.edge(from, 0), Destination { block: rest, position: position as u32 });
        }
    }
}

//! Predictive commoning: a load of what the trip before has stored, as of `a[i - 1]`, takes it from a register.
//!
//! That takes the delay of a store and a load out of the chain from one trip to the next. The load must be in the
//! header, so that the first trip is sure to make it, and the store in a block that every trip passes.

use ir_core::{Body, Draft, MemFlags, Module, Node, Value};
use smallvec::SmallVec;

use super::induction::InductionVariables;
use super::scan::Scan;
use crate::alias::Location;

const MAX_LOADS: usize = 4;

/// Returns whether it has changed the loop.
pub(super) fn run(module: &Module, draft: &mut Draft, scan: &Scan, induction: &mut InductionVariables) -> bool {
    let body = draft.body();
    let &[_, latch] = body.predecessors(scan.header) else { return false };
    let shares_base = |&load: &Value| scan.stores.iter().any(|(_, written)| written.base == body[load].a());
    let mut loads =
        scan.loads.iter().copied().filter(|&load| body.holds(scan.header, load)).filter(shares_base).peekable();
    if scan.has_readers || scan.has_inner_loop || loads.peek().is_none() {
        return false;
    }
    induction.compute(body, scan.header..=scan.header, |_| false);
    let pairs = loads.filter_map(|load| Some((load, stored_before(module, body, scan, induction, load)?)));
    let pairs: SmallVec<[_; MAX_LOADS]> = pairs.take(MAX_LOADS).collect();
    if pairs.is_empty() {
        return false;
    }

    induction.copy_first_trip(draft);
    let mut variables = SmallVec::<[Value; MAX_LOADS]>::new();
    for &(load, _) in &pairs {
        let node = draft.body()[load];
        let variable = draft.variable(node.ty, module.pointer());
        let first = draft.push(node.map_operands(|base| induction.copy_of(draft.body(), base)));
        draft.assign(variable, first);
        draft.replace(load, Node::load(node.ty, variable, 0, MemFlags::default()));
        variables.push(variable);
    }
    draft.insert_on(draft.edge(scan.preheader, 0));
    for (&variable, &(_, stored)) in variables.iter().zip(&pairs) {
        draft.assign(variable, stored);
    }
    draft.insert_on(draft.edge(latch, 0));
    true
}

/// The value that each trip leaves where the next one makes a load.
fn stored_before(
    module: &Module,
    body: &Body,
    scan: &Scan,
    induction: &InductionVariables,
    load: Value,
) -> Option<Value> {
    let read = Location::of(body, &body[load]);
    let stride = i32::try_from(induction.of(body, read.base)?).ok()?;
    let next = Location { offset: read.offset.checked_add(stride)?, ..read };
    let touches = |written: &Location| [read, next].iter().any(|it| it.may_see(written, module, body));
    let mut writers = scan.stores.iter().filter(|(_, written)| touches(written));
    let (&(store, written), None) = (writers.next()?, writers.next()) else { return None };

    let latch = body.predecessors(scan.header)[1];
    let is_before_latch = matches!(*body.predecessors(latch), [before] if body.holds(before, store));
    let is_on_every_trip = is_before_latch || body.holds(scan.header, store) || body.holds(latch, store);
    let is_apart = stride.unsigned_abs() >= read.ty.bytes();
    (written.is_same(&next) && is_apart && is_on_every_trip).then(|| body[store].b())
}

//! Promotion: a location that a loop keeps writing lives in a register, and is stored once on the way out.
//!
//! Its address must be invariant, and nothing else in the loop may touch it. The first trip must be sure to write it,
//! so that no store appears where the program had none.

use ir_core::{Body, Draft, MemFlags, Module, Node, Op, Type, Value};
use smallvec::SmallVec;

use super::hoisting::Invariants;
use super::scan::Scan;
use crate::alias::Location;

const MAX_PROMOTED: usize = 6;

/// A location that lives in a variable while its loop runs.
pub struct Promoted {
    location: Location,
    variable: Value,
}

/// Redirects the loop's accesses to variables, and pushes the nodes that give those their first values.
pub fn promote(
    module: &Module,
    draft: &mut Draft,
    scan: &Scan,
    invariants: &mut Invariants,
    is_inverted: bool,
) -> SmallVec<[Promoted; MAX_PROMOTED]> {
    let mut promoted = SmallVec::<[Promoted; MAX_PROMOTED]>::new();
    let accesses = || scan.loads.iter().copied().chain(scan.stores.iter().map(|&(store, _)| store));
    for position in 0..invariants.certain_stores.len() {
        let body = draft.body();
        let mut location = Location::of(body, &body[invariants.certain_stores[position]]);
        // The copy of an inverted loop's header runs before the variable has a value.
        let is_in_the_way = |access: Value| {
            touched(body, access).is_some_and(|other| match other.is_same(&location) {
                true => other.class != location.class || (is_inverted && body.holds(scan.header, access)),
                false => other.may_overlap(&location, module, body),
            })
        };
        let is_variable = promoted.iter().any(|earlier| earlier.variable == location.base);
        // Before the first store, the byte need not hold a valid `Bool`.
        let is_eligible = !scan.has_readers && !is_variable && location.ty != Type::Bool;
        if !is_eligible || promoted.len() == MAX_PROMOTED || accesses().any(is_in_the_way) {
            continue;
        }

        let variable = draft.variable(location.ty, module.pointer());
        for access in accesses() {
            let node = draft.body()[access];
            if touched(draft.body(), access).is_some_and(|other| other.is_same(&location)) {
                draft.replace(access, Node::new(node.op, node.ty, &[variable, node.b()]));
            }
        }
        location.base = invariants.hoist(draft, location.base);
        let first = draft.push(Node::load(location.ty, location.base, location.offset, flags(&location)));
        draft.assign(variable, first);
        promoted.push(Promoted { location, variable });
    }
    promoted
}

/// What a node touches, unless it was a load that has been hoisted.
fn touched(body: &Body, access: Value) -> Option<Location> {
    matches!(body[access].op, Op::Load | Op::Store).then(|| Location::of(body, &body[access]))
}

fn flags(location: &Location) -> MemFlags {
    MemFlags::default().in_class(location.class)
}

/// Writes the variables back on every edge that leaves the loop.
pub fn store_at_exits(draft: &mut Draft, scan: &Scan, promoted: &[Promoted]) {
    for &block in scan.blocks.iter().filter(|_| !promoted.is_empty()) {
        for (position, edge) in draft.edges(block).enumerate() {
            if scan.contains(draft.body().successors(block)[position]) {
                continue;
            }
            for Promoted { location, variable } in promoted {
                let last = draft.read(*variable, location.ty);
                draft.push(Node::store(location.base, location.offset, last, flags(location)));
            }
            draft.insert_on(edge);
        }
    }
}

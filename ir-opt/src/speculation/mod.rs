//! The passes for speculative code, which is mostly tags, checks and the states of exits.
//!
//! [`ranges`] removes the checks that are sure to pass, and [`unboxing`] takes the tags off what goes through phis. Loop
//! versioning then moves checks out of loops, and [`sinking`] leaves to the exits what only they need. [`nans`]
//! and [`object_phis`] prepare for them.

mod boxes;
mod exit_regions;
mod nans;
mod object_phis;
pub(crate) mod ranges;
mod sinking;
mod unboxing;

use ir_core::{Block, Body, Destination, Draft, Node, Op, Value};

pub(crate) use self::boxes::{is_box, payloads};
pub(crate) use self::nans::NanCanonicalizer;
pub(crate) use self::object_phis::ObjectPhis;
pub(crate) use self::ranges::Ranges;
pub(crate) use self::sinking::Sinker;
pub(crate) use self::unboxing::Unboxer;

/// What a sweep has come across that these passes work on.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sightings {
    /// A guard, or another exit with a state.
    pub has_guards: bool,
    /// A conditional trap, or a block that control does not leave.
    pub has_dead_ends: bool,
    pub has_allocations: bool,
    /// A call of the function itself.
    pub has_recursion: bool,
    /// A float whose bits are taken as an integer.
    pub has_float_bits: bool,
}

/// A `Guard` or a `TrapIf`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Check {
    pub condition: Value,
    /// The outcome with which control goes on.
    pub passes_if: bool,
}

impl Check {
    #[inline]
    pub(crate) fn of(body: &Body, node: &Node) -> Option<Check> {
        matches!(node.op, Op::Guard | Op::TrapIf)
            .then(|| Check { condition: body.operands(node)[0], passes_if: node.op == Op::Guard })
    }
}

/// The value that another yields, if a draft has made that an alias.
#[inline]
pub(crate) fn unaliased(body: &Body, mut value: Value) -> Value {
    while body[value].op == Op::Bitcast && body.ty(body[value].a()) == body.ty(value) {
        value = body[value].a();
    }
    value
}

/// Makes a block of the new nodes, which start with phis, and puts it between a join and its predecessors.
fn take_over_edges(draft: &mut Draft, join: Block) {
    let head = draft.end_block(Destination { block: join, position: 0 });
    for position in 0..draft.body().predecessors(join).len() {
        let edge = draft.edge(draft.body().predecessors(join)[position], 0);
        draft.redirect(edge, Destination { block: head, position: position as u32 });
    }
}

//! The passes for speculative code, which is mostly tags, checks and the states of exits.
//!
//! [`ranges`] removes the checks that are sure to pass, and [`unboxing`] takes the tags off what goes through phis. Loop
//! versioning then moves checks out of loops, and [`sinking`] leaves to the exits what only they need. [`objects`]
//! does that for allocations, and [`nans`] prepares for NaN boxing.

mod boxes;
mod exit_regions;
mod liveness;
mod nans;
mod objects;
pub(crate) mod ranges;
mod sinking;
mod unboxing;

use ir_core::{Block, Body, Copier, Node, Op, Probability, Type, Value};
use smallvec::SmallVec;

pub(crate) use self::boxes::{is_box, payloads};
pub(crate) use self::nans::NanCanonicalizer;
pub(crate) use self::objects::{Objects, Prospect, can_delay_allocation};
pub(crate) use self::ranges::{Bounds, Ranges, Width, forward};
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

/// The phis of a block's successors, each with what it takes from that block.
fn phi_inputs(body: &Body, from: Block) -> impl Iterator<Item = (Value, Value)> {
    let inputs = move |(to, position): (Block, usize)| {
        body.phis(to).map(move |phi| (phi, body.operand_list(&body[phi])[position]))
    };
    body.edges(from).flat_map(inputs)
}

/// Ends the block with a branch in place of a guard, whose plain copy is `copied`, and goes on in a new one. `compute` is
/// given the source's target and state, and writes them in the exit. Value numbering must not see what it writes.
fn branch_to_exit(
    copy: &mut Copier<'_>,
    guard: Value,
    copied: &Node,
    compute: impl FnOnce(&mut Copier<'_>, &[Value]) -> SmallVec<[Value; 32]>,
) -> Value {
    let (source, condition) = (copy.source, copy.out.body().operand_list(copied)[0]);
    if copy.out.body().constant(condition) == Some(1) {
        return condition;
    }
    let (onward, exit) = (copy.out.block(), copy.out.block());
    let branch = Node::new(Op::Branch, Type::Void, &[condition]).with_probability(Probability::LIKELY);
    copy.out.terminate(branch, [onward, exit]);
    copy.out.start(exit);
    let operands = compute(copy, &source.operand_list(&source[guard])[1..]);
    let operands = copy.out.list(operands);
    copy.out.terminate(Node::with_list(Op::Leave, Type::Void, operands).with_exit_id(source[guard].exit_id()), []);
    copy.out.start(onward);
    condition
}

//! How long a value waits for a phi that it is computed from: the length of a recurrence, as far as it is seen in a few steps.

use ir_core::{Body, Op, OpClass, Value};

/// How many operations may lie between a value and a phi that it is seen to depend on.
const MAX_DEPTH: u32 = 8;

/// The cycles of the slowest chain of operations from a phi, or any earlier node, to a value, if there is one.
pub(crate) fn latency(body: &Body, value: Value, phi: Value) -> Option<u32> {
    latency_within(body, value, phi, MAX_DEPTH)
}

fn latency_within(body: &Body, value: Value, phi: Value, depth: u32) -> Option<u32> {
    let node = &body[value];
    if value <= phi || depth == 0 || node.op == Op::Phi || node.op.arity().is_none() {
        return (value == phi).then_some(0);
    }
    let slowest = body.operands(node).iter().filter_map(|&it| latency_within(body, it, phi, depth - 1)).max()?;
    let own = match node.op {
        Op::Trunc | Op::Bitcast => 0,
        Op::Load => 5,
        op if op.class() == OpClass::Partial || matches!(op, Op::FDiv | Op::Sqrt) => 12,
        Op::Mul | Op::FCmp => 3,
        _ if node.is_float_arithmetic() => 3,
        _ => 1,
    };
    Some(slowest + own)
}

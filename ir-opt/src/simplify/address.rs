//! Moves a constant from deep inside an address into the offset of the access.
//!
//! `a[i + 1]` and `a[i - 1]` then share the address of `a[i]`, which saves instructions and shows that they do not
//! overlap.

use ir_core::{Body, Emitter, NoWrap, Node, Op, Value};

/// How many operations may lie between the address and the constant.
const MAX_DEPTH: u32 = 4;

/// A load or a store of the same bytes, with as much as possible in its offset.
#[inline]
pub fn extract_offset(out: &mut Emitter, access: Node) -> Node {
    if out.body()[access.a()].op != Op::Add {
        return access;
    }
    let addend = constant_part(out.body(), access.a(), MAX_DEPTH);
    match i32::try_from(addend).ok().and_then(|addend| addend.checked_add(access.offset())) {
        Some(offset) if addend != 0 => {
            let base = without_constant(out, access.a(), MAX_DEPTH);
            let operands = [base, access.b()];
            let access = Node::new(access.op, access.ty, &operands).with_mem_flags(access.mem_flags());
            access.with_offset(offset)
        }
        _ => access,
    }
}

/// Matches `sext(x + c)` where the addition does not wrap.
#[inline]
fn extended_sum(body: &Body, node: &Node) -> Option<(Value, i64)> {
    let sum = &body[node.a()];
    let is_exact = sum.op == Op::Add && sum.no_wrap().contains(NoWrap::SIGNED) && body[sum.b()].op == Op::Const;
    is_exact.then(|| (sum.a(), sum.ty.signed(body[sum.b()].bits().into()) as i64))
}

/// The constant that [`without_constant`] takes out of a value.
fn constant_part(body: &Body, value: Value, depth: u32) -> i64 {
    let node = &body[value];
    let right = || Some(&body[node.b()]).filter(|right| right.op == Op::Const).map(Node::bits);
    match node.op {
        Op::Const => node.ty.signed(node.bits().into()) as i64,
        _ if depth == 0 => 0,
        Op::Add => constant_part(body, node.a(), depth - 1).wrapping_add(constant_part(body, node.b(), depth - 1)),
        Op::Shl if let Some(count) = right() => constant_part(body, node.a(), depth - 1).wrapping_shl(count as u32),
        Op::Mul if let Some(factor) = right() => constant_part(body, node.a(), depth - 1).wrapping_mul(factor as i64),
        Op::Sext => extended_sum(body, node).map_or(0, |(_, addend)| addend),
        _ => 0,
    }
}

fn without_constant(out: &mut Emitter, value: Value, depth: u32) -> Value {
    if constant_part(out.body(), value, depth) == 0 {
        return value;
    }
    let node = out.body()[value];
    match node.op {
        Op::Const => out.constant(node.ty, 0),
        Op::Sext => out.convert(Op::Sext, node.ty, out.body()[node.a()].a()),
        op => {
            let left = without_constant(out, node.a(), depth - 1);
            let right = if op == Op::Add { without_constant(out, node.b(), depth - 1) } else { node.b() };
            out.binary(op, left, right)
        }
    }
}

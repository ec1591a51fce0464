//! Store combining: neighbouring bytes of one integer that are stored one after the other, in either order, become one store.
//!
//! Two stores are joined at a time, and the result with the one before. It takes a bounded number of steps for each store.

use ir_core::{Body, Emitter, Node, NodeWriter, Op, OpClass, Type, Value};

use crate::byte_parts;

/// How many nodes may lie between two stores.
const MAX_DISTANCE: usize = 24;

/// The bytes of an integer that a store writes.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Piece {
    whole: Value,
    start: u32,
    is_swapped: bool,
}

impl Piece {
    fn of(body: &Body, value: Value) -> Piece {
        let node = &body[value];
        let is_rotated = matches!(node.op, Op::Rotl | Op::Rotr) && node.ty == Type::I16;
        let is_swapped = node.op == Op::Bswap || is_rotated && body.constant(node.b()) == Some(8);
        let (whole, start) = byte_parts::origin(body, if is_swapped { node.a() } else { value });
        Piece { whole, start, is_swapped }
    }
}

/// If the latest effect is a store that goes with this one, takes it back and returns the store for both. The flag says
/// whether the bytes of its value must still be swapped.
#[inline]
pub(super) fn join(out: &mut Emitter, store: &Node) -> Option<(Node, bool)> {
    let is_piece = matches!(out.body()[store.b()].op, Op::Trunc | Op::Bswap | Op::Rotl | Op::Rotr);
    (is_piece && store.mem_flags().is_plain()).then(|| join_pieces(out, store))?
}

#[inline(never)]
fn join_pieces(out: &mut Emitter, store: &Node) -> Option<(Node, bool)> {
    let (body, ty) = (out.body(), out.ty(store.b()));
    let wide = Type::int(2 * ty.bits()).filter(|wide| ty.is_int() && wide.bits() <= 64)?;
    let earlier = (body.node_span(out.current()).start..body.nodes().len() as u32).map(Value::from_u32);
    let is_effect = |&value: &Value| body[value].op.class() > OpClass::Pure && body[value].op != Op::Nop;
    let before = earlier.rev().take(MAX_DISTANCE).find(is_effect)?;
    let looks = |store: &Node| (store.a(), store.mem_flags(), body.ty(store.b()));
    // Accesses of two widths would keep a slot from being promoted.
    let is_alike = body[before].op == Op::Store && looks(&body[before]) == looks(store);
    (is_alike && body[store.a()].op != Op::SlotAddr).then_some(())?;

    let [low, high] =
        if body[before].offset() < store.offset() { [body[before], *store] } else { [*store, body[before]] };
    let [first, second] = [low, high].map(|store| Piece::of(body, store.b()));
    let is_swapped = first.start > second.start;
    let is_in_row = low.offset().abs_diff(high.offset()) == ty.bytes()
        && first.start ^ second.start == ty.bytes()
        && first.start % ty.bytes() == 0
        && (ty == Type::I8 || [first.is_swapped, second.is_swapped] == [is_swapped; 2]);
    (is_in_row && first.whole == second.whole && body.ty(first.whole).is_int()).then_some(())?;

    out.cancel(before);
    let shifted = out.binary_const(Op::LShr, first.whole, (8 * first.start.min(second.start)).into());
    let value = out.convert(Op::Trunc, wide, shifted);
    Some((Node::store(low.a(), low.offset(), value, low.mem_flags()), is_swapped))
}

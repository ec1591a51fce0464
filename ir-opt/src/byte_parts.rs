//! Values that are only some bytes of another, on a little-endian machine.

use ir_core::{Body, Op, Type, Value};

/// How many nodes are looked through.
const MAX_STEPS: usize = 8;

/// The value that another is cut from, and the position there of its first byte. That may be the value itself.
pub(crate) fn origin(body: &Body, part: Value) -> (Value, u32) {
    let (mut whole, mut start, size) = (part, 0, body.ty(part).bytes());
    for _ in 0..MAX_STEPS {
        let node = &body[whole];
        let (source, skipped) = match node.op {
            Op::Bitcast | Op::Trunc if node.ty != Type::Bool => (node.a(), 0),
            Op::LShr | Op::AShr
                if let Some(count) = body.constant(node.b())
                    && node.ty.is_int()
                    && count % 8 == 0
                    && count < node.ty.bits().into() =>
            {
                (node.a(), count as u32 / 8)
            }
            Op::ExtractLane => (node.a(), node.lane() as u32 * node.ty.bytes()),
            Op::InsertLane if node.lane() == 0 => (node.b(), 0),
            _ => break,
        };
        if start + skipped + size > body.ty(source).bytes() {
            break;
        }
        (whole, start) = (source, start + skipped);
    }
    (whole, start)
}

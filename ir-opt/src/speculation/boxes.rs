//! Boxes, in any tagging scheme: a few layers around a payload, each an operation with a constant. A layer is a tag, a
//! shift, an extension, the bits of a float, or the replacement of every NaN by one.

use ir_core::eval::to_f64;
use ir_core::{Body, Draft, FloatCond, NoWrap, Node, NodeWriter, Op, Type, Value};
use smallvec::SmallVec;

use super::ranges::{self, Bounds, Width};
use super::unaliased;

pub(super) const MAX_LAYERS: usize = 6;

/// One operation of a box.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Layer {
    /// `Select` stands for the replacement of every NaN by one.
    pub op: Op,
    constant: u64,
    outer: Type,
    pub inner: Type,
}

/// From the outermost in.
pub(super) type Layers = SmallVec<[Layer; MAX_LAYERS]>;

impl Layer {
    /// The layer that a value is, and what is inside it.
    pub(super) fn of(body: &Body, value: Value) -> Option<(Layer, Value)> {
        let node = &body[value];
        let changes_payload = || {
            let inner = &body[node.a()];
            matches!(inner.op, Op::Sext | Op::Zext)
                && body.constant(node.b()).is_some_and(|c| c & body.ty(inner.a()).mask() != 0)
        };
        let (constant, inside) = match node.op {
            Op::Add if changes_payload() => return None,
            Op::Or | Op::Xor | Op::Add | Op::Shl => (body.constant(node.b())?, node.a()),
            Op::Sext | Op::Zext | Op::Bitcast => (0, node.a()),
            Op::Select => (body.constant(node.b())?, body.canonicalized_float(value)?),
            _ => return None,
        };
        let layer = Layer { op: node.op, constant: constant as u64, outer: node.ty, inner: body.ty(inside) };
        let is_alias = node.op == Op::Bitcast && layer.inner == layer.outer;
        (layer.inner != Type::Bool && Width::of(layer.inner).is_some() && !is_alias).then_some((layer, inside))
    }

    /// Layers of a lower rank lie further out. Only tags, whose rank is 0, repeat.
    pub(super) fn rank(self) -> u8 {
        match self.op {
            Op::Shl => 1,
            Op::Sext | Op::Zext => 2,
            Op::Bitcast => 3,
            Op::Select => 4,
            _ => 0,
        }
    }

    /// The operation that takes it off, and its constant.
    fn inverse(self) -> (Op, u64) {
        match self.op {
            Op::Or => (Op::And, !self.constant),
            Op::Add => (Op::Add, self.constant.wrapping_neg()),
            Op::Shl => (Op::AShr, self.constant),
            Op::Sext | Op::Zext => (Op::Trunc, 0),
            Op::Select => (Op::Bitcast, 0),
            op => (op, self.constant),
        }
    }

    /// The bounds of what is inside, if each value with these bounds comes out the same when the layer is taken off and
    /// put on again.
    pub(super) fn bounds_inside(self, outside: Bounds) -> Option<Bounds> {
        let (outer, inner) = (Width::of(self.outer)?, Width::of(self.inner)?);
        let has_layer = match self.op {
            Op::Or => self.constant & !outside.ones == 0,
            Op::Shl => u64::from(outside.possible.trailing_zeros()) >= self.constant,
            Op::Sext => ranges::fits(inner, outside).contains(NoWrap::SIGNED),
            Op::Zext => ranges::fits(inner, outside).contains(NoWrap::UNSIGNED),
            Op::Select => outside
                .constant()
                .is_some_and(|bits| bits == self.constant || !to_f64(self.outer, bits.into()).is_nan()),
            _ => true,
        };
        let (op, constant) = self.inverse();
        let node = Node::new(op, self.inner, &[]);
        has_layer.then(|| ranges::forward(&node, inner, outer, outside, outer.exactly(constant & outer.mask())))
    }

    fn take_off(self, draft: &mut Draft, value: Value) -> Value {
        match self.inverse() {
            (op @ (Op::Trunc | Op::Bitcast), _) => draft.convert(op, self.inner, value),
            (op, constant) => draft.binary_const(op, value, constant.into()),
        }
    }

    pub(super) fn put_on(self, draft: &mut Draft, value: Value, no_wrap: NoWrap) -> Value {
        if matches!(self.op, Op::Sext | Op::Zext | Op::Bitcast) {
            return draft.convert(self.op, self.outer, value);
        }
        let constant = draft.constant(self.outer, self.constant.into());
        if self.op == Op::Select {
            let is_nan = draft.fcmp(FloatCond::Unordered, value, value);
            return draft.select(is_nan, constant, value);
        }
        draft.push(Node::new(self.op, self.outer, &[value, constant]).with_no_wrap(no_wrap))
    }
}

/// Whether a value looks like a box.
pub(crate) fn is_box(body: &Body, value: Value) -> bool {
    let layers = core::iter::successors(Layer::of(body, value), |&(_, inside)| Layer::of(body, inside));
    layers.take(2).any(|(layer, _)| layer.rank() > 0)
}

/// What is inside each layer of a value, from the outermost in, for as long as that is the layer's first operand.
pub(crate) fn payloads(body: &Body, value: Value) -> impl Iterator<Item = Value> {
    let inside = |&outer: &Value| Layer::of(body, outer).filter(|(layer, _)| layer.op != Op::Select).map(|(_, it)| it);
    core::iter::successors(inside(&value), inside).take(MAX_LAYERS)
}

/// What is inside a value that has some layers, or could have.
pub(super) fn contents(draft: &mut Draft, boxed: Value, layers: &[Layer]) -> Value {
    let peel = |(_, value): (Value, Value), layer: &Layer| {
        Layer::of(draft.body(), unaliased(draft.body(), value))
            .filter(|(own, _)| own == layer)
            .map(|(_, inside)| (value, inside))
    };
    match (layers.iter().try_fold((boxed, boxed), peel), layers) {
        // The shift may have dropped bits that the phi must not have.
        (Some((shifted, _)), [.., shift]) if shift.op == Op::Shl => shift.take_off(draft, shifted),
        (Some((_, inside)), _) => inside,
        (None, _) => layers.iter().fold(boxed, |value, layer| layer.take_off(draft, value)),
    }
}

//! Induction variables: the values of a loop with one latch that change by a constant stride, and copies of them.

use core::ops::{Range, RangeInclusive};

use ir_core::{Block, Body, Draft, EntityVec, Node, Op, OpClass, Type, Value};

const MAX_ASSUMED_STRIDE: u64 = 1 << 16;

#[derive(Debug, Default)]
pub(crate) struct InductionVariables {
    /// The nodes that were looked at. What the loop uses from outside comes before them.
    nodes: Range<u32>,
    /// What each trip adds to a value, if that is a constant.
    strides: EntityVec<Value, Option<i64>>,
    /// The latest copy of each value that has a stride.
    copies: EntityVec<Value, Value>,
}

impl InductionVariables {
    /// Looks at the nodes of a loop's first blocks, from its header on. A load from a fixed address counts as fixed if
    /// it `is_trusted`.
    pub(crate) fn compute(&mut self, body: &Body, blocks: RangeInclusive<Block>, is_trusted: impl Fn(Value) -> bool) {
        self.compute_assuming(body, blocks, false, is_trusted);
    }

    /// The same. With `no_wrap`, an index of 32 bits is [assumed](Self::assumed_stride) to keep its stride when it is extended.
    pub(super) fn compute_assuming(
        &mut self,
        body: &Body,
        blocks: RangeInclusive<Block>,
        no_wrap: bool,
        is_trusted: impl Fn(Value) -> bool,
    ) {
        let (header, last) = blocks.into_inner();
        self.nodes = body.node_span(header).start..body.terminator(last).as_u32();
        self.strides.grow(self.nodes.end as usize, None);
        self.copies.grow(self.nodes.end as usize, Value::NONE);
        for value in self.nodes.clone().map(Value::from_u32) {
            let node = &body[value];
            let stride = match node.op {
                Op::Phi if body.holds(header, value) => step(body, value),
                Op::Load if node.ty != Type::Bool => self.of(body, node.a()).filter(|&it| it == 0 && is_trusted(value)),
                Op::Zext | Op::Sext if no_wrap && (body.ty(node.a()), node.ty) == (Type::I32, Type::I64) => {
                    self.of(body, node.a()).filter(|stride| stride.unsigned_abs() <= MAX_ASSUMED_STRIDE)
                }
                op if op.class() <= OpClass::Pure => self.derive(body, node),
                _ => None,
            };
            self.strides[value] = stride.map(|stride| node.ty.signed(stride as u128) as i64);
        }
    }

    fn derive(&self, body: &Body, node: &Node) -> Option<i64> {
        if body.operands(node).iter().all(|&operand| self.of(body, operand) == Some(0)) {
            return Some(0);
        }
        let first = self.of(body, node.a()).filter(|_| node.ty.is_int() && node.ty.bits() <= 64)?;
        Some(match node.op {
            Op::Add => first.wrapping_add(self.of(body, node.b())?),
            Op::Sub => first.wrapping_sub(self.of(body, node.b())?),
            Op::Mul => first.wrapping_mul(body.constant(node.b())? as i64),
            Op::Shl => first << (body.constant(node.b())? as u32 % node.ty.bits()),
            Op::Neg => first.wrapping_neg(),
            Op::Trunc => first,
            _ => return None,
        })
    }

    /// The stride of a value that was looked at, or from before the loop.
    #[inline]
    pub(crate) fn of(&self, body: &Body, value: Value) -> Option<i64> {
        if self.is_outside(body, value) { Some(0) } else { self.strides[value] }
    }

    /// The stride of an extension that has it only until its operand wraps.
    pub(super) fn assumed_stride(&self, body: &Body, value: Value) -> Option<i64> {
        self.of(body, value).filter(|&stride| stride != 0 && matches!(body[value].op, Op::Zext | Op::Sext))
    }

    #[inline]
    pub(super) fn is_outside(&self, body: &Body, value: Value) -> bool {
        value.as_u32() < self.nodes.start || body[value].op.is_leaf()
    }

    /// The latest copy of a value that has a stride.
    #[inline]
    pub(super) fn copy_of(&self, body: &Body, value: Value) -> Value {
        if self.is_outside(body, value) { value } else { self.copies[value] }
    }

    /// Pushes a copy of each value that has a stride, as it is on the first trip.
    pub(super) fn copy_first_trip(&mut self, draft: &mut Draft) {
        self.copy(draft, true, |draft, phi| draft.body().operands(&draft.body()[phi])[0]);
    }

    /// Copies again the values that change, for the trip on which the phis are what `phi` gives.
    pub(super) fn copy_trip(&mut self, draft: &mut Draft, phi: impl FnMut(&mut Draft, Value) -> Value) {
        self.copy(draft, false, phi);
    }

    fn copy(&mut self, draft: &mut Draft, is_first: bool, mut phi: impl FnMut(&mut Draft, Value) -> Value) {
        for value in self.nodes.clone().map(Value::from_u32) {
            let node = draft.body()[value];
            self.copies[value] = match self.strides[value] {
                Some(_) if node.op == Op::Phi => phi(draft, value),
                Some(_) if !node.op.is_leaf() && (is_first || !self.is_fixed(draft.body(), &node)) => {
                    draft.push(node.map_operands(|operand| self.copy_of(draft.body(), operand)))
                }
                _ => continue,
            };
        }
    }

    fn is_fixed(&self, body: &Body, node: &Node) -> bool {
        body.operands(node).iter().all(|&operand| self.of(body, operand) == Some(0))
    }
}

/// The constant that each trip adds to a phi of a header with one latch.
pub(super) fn step(body: &Body, phi: Value) -> Option<i64> {
    let &[_, next] = body.operands(&body[phi]) else { return None };
    let sum = Some(&body[next]).filter(|sum| sum.op == Op::Add && sum.a() == phi && sum.ty.bits() <= 64)?;
    Some(sum.ty.signed(body.constant(sum.b())?) as i64)
}

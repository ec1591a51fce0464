//! Loads and stores of rows, each by the method that the plan has chosen.

use ir_core::{Node, NodeWriter, Op, Pattern, Type, Value};

use super::Lanes;
use crate::lanewise::Row;
use crate::loops::vectorizing::accesses::{CHUNK, Elements, Method, shuffle};
use crate::loops::vectorizing::interleaving;

impl Lanes<'_> {
    /// What an access touches, and the address and the offset of its first lane.
    fn place(&self, access: &Node) -> (Elements, Value, i32) {
        let body = self.draft.body();
        let stride = self.induction.of(body, access.a()).expect("the plan has checked it");
        let offset = access.offset() + (self.trip_of(0) * stride) as i32;
        (self.plan.elements(body, self.induction, access), self.induction.copy_of(body, access.a()), offset)
    }

    /// The whole address of a masked access, and its mask.
    fn masked_place(&mut self, value: Value, access: &Node) -> [Value; 2] {
        let (elements, address, offset) = self.place(access);
        let mask = self.block_mask(self.draft.body().block_of(value), elements.row.lane.as_int());
        [self.draft.binary_const(Op::Add, address, offset as u128), mask]
    }

    pub(super) fn load(&mut self, value: Value, load: Node) -> Value {
        let ((elements, address, offset), flags) = (self.place(&load), load.mem_flags());
        let ty = elements.row.vector();
        match self.plan.method(value) {
            Method::Whole => elements.row.load(self.draft, address, offset, flags),
            Method::Masked => {
                let operands = self.masked_place(value, &load);
                self.push(Op::MaskedLoad, load.ty, &operands)
            }
            Method::Shuffled => {
                let mut half = |half| {
                    let (ty, steps) = (ty.with_bits(128), elements.steps(half).expect("the plan has checked it"));
                    let step = |picked: Option<Value>, (start, pattern): (i32, Pattern)| {
                        let chunk = self.draft.push(Node::load(ty, address, offset + start, flags));
                        Some(shuffle(self.draft, picked.unwrap_or(chunk), chunk, pattern))
                    };
                    steps.into_iter().fold(None, step).expect("there is a step")
                };
                let low = half(0);
                let Some(high) = (elements.halves() == 2).then(|| half(1)) else { return low };
                self.push(Op::Concat, load.ty, &[low, high])
            }
            Method::Interleaved => unreachable!("only stores are"),
            Method::ByLane => (0..self.plan.lanes as usize).fold(self.draft.constant(ty, 0), |vector, lane| {
                let scalar = Node::load(load.ty, address, offset + lane as i32 * elements.stride as i32, flags);
                let scalar = self.draft.push(scalar);
                self.draft.push(Node::new(Op::InsertLane, ty, &[vector, scalar]).with_lane(lane))
            }),
        }
    }

    pub(super) fn store(&mut self, value: Value, store: Node) -> Value {
        let ((elements, address, offset), flags) = (self.place(&store), store.mem_flags());
        let vector = self.operand(store.b(), elements.row.lane);
        match self.plan.method(value) {
            Method::Whole => {
                let stored = elements.row.stored(self.draft, vector);
                self.draft.push(Node::store(address, offset, stored, flags))
            }
            Method::Masked => {
                let [address, mask] = self.masked_place(value, &store);
                self.draft.push(Node::new(Op::MaskedStore, Type::Void, &[address, vector, mask]))
            }
            Method::Interleaved => {
                self.vectors[value] = vector;
                self.store_interleaved(value, elements);
                vector
            }
            Method::Shuffled | Method::ByLane => (0..self.plan.lanes as usize).fold(vector, |_, lane| {
                let scalar = self.draft.push(Node::new(Op::ExtractLane, elements.row.lane, &[vector]).with_lane(lane));
                self.draft.push(Node::store(address, offset + lane as i32 * elements.stride as i32, scalar, flags))
            }),
        }
    }

    /// Writes all the stores that are interleaved with one, if that is the last in the trip.
    fn store_interleaved(&mut self, value: Value, elements: Elements) {
        let stores = interleaving::stores_with(self.draft.body(), self.plan.trip, self.induction, value, elements);
        let stores = stores.expect("the plan has checked it");
        if stores.iter().all(|&store| store <= value) {
            let lowest = self.draft.body()[stores[0]];
            let (_, address, offset) = self.place(&lowest);
            let vectors: interleaving::Chunks = stores.iter().map(|&store| self.vectors[store]).collect();
            for (chunk, number) in interleaving::interleave(self.draft, elements.row, &vectors).into_iter().zip(0..) {
                let left = elements.row.len * stores.len() as u32 - number * self.ty(chunk).lanes() as u32;
                let stored =
                    Row { len: left.min(self.ty(chunk).lanes() as u32), ..elements.row }.stored(self.draft, chunk);
                self.draft.push(Node::store(
                    address,
                    offset + (number * CHUNK as u32) as i32,
                    stored,
                    lowest.mem_flags(),
                ));
            }
        }
    }
}

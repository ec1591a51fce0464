//! A stretch of a block whose only effects are plain loads and stores, and the order in which those will be made.
//!
//! A vector load is made where the first of its loads was, and a vector store where the last of its stores was. So
//! the order changes only where a store sinks below a later access, or a later load rises above it.

use alloc::vec::Vec;

use ir_core::{Body, Module, Node, Op, OpClass, Value};

use crate::alias::Location;
use crate::lanewise::{MAX_OFFSET, STORES_IN_FLIGHT};

/// A longer stretch is cut, since each store is compared with each access.
const MAX_ACCESSES: usize = 96;

#[derive(Clone, Copy, Debug)]
pub(super) struct Access {
    pub value: Value,
    pub location: Location,
    is_store: bool,
    /// The node in whose place it will be made. For a load that is the earliest of several.
    place: Value,
}

/// How many moves a [`Window`] had seen.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moves(usize);

#[derive(Debug, Default)]
pub(super) struct Window {
    /// In the order of the block.
    accesses: Vec<Access>,
    /// The position of each access that has moved, and its place before.
    moves: Vec<(usize, Value)>,
}

impl Window {
    /// Takes the next stretch of a block's values. Returns false at the end of the block.
    pub(super) fn fill(&mut self, body: &Body, values: &mut impl ExactSizeIterator<Item = Value>) -> bool {
        self.accesses.clear();
        self.moves.clear();
        let has_more = values.len() > 0;
        for value in values {
            let node = &body[value];
            if matches!(node.op, Op::Load | Op::Store) && node.mem_flags().is_plain() {
                // The sweep does not copy a sum that it can fold into the offset.
                let mut location = Location::of(body, &body.with_offset_folded(*node));
                if node.op == Op::Store {
                    location.ty = body.ty(stored(body, node));
                }
                if location.offset.unsigned_abs() >= MAX_OFFSET {
                    break;
                }
                self.accesses.push(Access { value, location, is_store: node.op == Op::Store, place: value });
                if self.accesses.len() == MAX_ACCESSES {
                    break;
                }
            } else if node.op.class() > OpClass::Pinned && node.op != Op::Nop {
                break;
            }
        }
        has_more
    }

    pub(super) fn stores(&self) -> impl Iterator<Item = Access> {
        self.accesses.iter().copied().filter(|access| access.is_store)
    }

    /// The access of the window that a value is, if it is one.
    pub(super) fn find(&self, value: Value) -> Option<&Access> {
        self.position(value).map(|position| &self.accesses[position])
    }

    fn position(&self, value: Value) -> Option<usize> {
        self.accesses.binary_search_by_key(&value, |access| access.value).ok()
    }

    /// Whether a store before a load is seen to write some of the bytes at a location.
    pub(super) fn has_written(&self, location: &Location, load: Value) -> bool {
        let mut earlier = self.stores().take_while(|store| store.value < load);
        earlier.any(|store| store.location.base == location.base && store.location.overlaps(location))
    }

    /// Whether a vector load from a base that moves by a stride would span what the trips just before have stored.
    pub(super) fn spans_earlier_trips(&self, loaded: &Location, stride: i64) -> bool {
        let (bytes, offset) = (i64::from(loaded.ty.bytes()), i64::from(loaded.offset));
        let stored = || self.stores().map(|store| store.location).filter(|it| it.base == loaded.base);
        let trips = 1..=STORES_IN_FLIGHT as i64 * bytes / stride.saturating_abs().max(bytes);
        let is_met = |at: i64| trips.clone().any(|trips| (offset..offset + bytes).contains(&(at - trips * stride)));
        let is_out_of_step = |lowest: i64| (lowest - offset) % bytes != 0 || stride % bytes != 0;
        let offsets = || stored().map(|location| i64::from(location.offset));
        stride != 0 && offsets().any(is_met) && offsets().min().is_some_and(is_out_of_step)
    }

    /// Notes that an access is made in the place of another.
    pub(super) fn move_to(&mut self, access: Value, place: Value) {
        let position = self.position(access).expect("only accesses of the window move");
        let access = &mut self.accesses[position];
        self.moves.push((position, access.place));
        access.place = if access.is_store { place } else { place.min(access.place) };
    }

    pub(super) fn mark(&self) -> Moves {
        Moves(self.moves.len())
    }

    pub(super) fn roll_back(&mut self, Moves(len): Moves) {
        self.moves.drain(len..).rev().for_each(|(position, place)| self.accesses[position].place = place);
    }

    /// Whether the accesses that have passed one another are independent.
    pub(super) fn is_in_order(&self, module: &Module, body: &Body) -> bool {
        self.accesses.iter().enumerate().filter(|(_, access)| access.is_store).all(|(position, store)| {
            let mut passed = self.accesses[position + 1..].iter().filter(|later| later.place < store.place);
            !passed.any(|later| match later.is_store {
                true => later.location.may_overlap(&store.location, module, body),
                false => later.location.may_see(&store.location, module, body),
            })
        })
    }
}

/// What a store stores. Copies of structs move floats as integers.
#[inline]
pub(super) fn stored(body: &Body, store: &Node) -> Value {
    let value = &body[store.b()];
    if value.op == Op::Bitcast && body.ty(value.a()).is_float() { value.a() } else { store.b() }
}

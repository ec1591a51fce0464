//! How the elements that an access touches in several trips get into lanes, or out of them.

use ir_core::{Body, Draft, Node, Op, Pattern, Type, Value, Vector, VectorOp};
use smallvec::SmallVec;

use super::interleaving;
use super::trip::Trip;
use crate::Expansions;
use crate::alias::Location;
use crate::lanewise::{self, EXPANSION_COST, MAX_OFFSET, Row};
use crate::loops::induction::InductionVariables;

/// The most bytes from one element to the next, and the most elements for a load by shuffles.
const MAX_STRIDE: u64 = 1 << 16;
const MAX_SHUFFLED_STRIDE: u64 = 4;
/// What it takes to store one lane.
const EXTRACTION_COST: u32 = 3;
/// The bytes of the vectors that are shuffled. Wider shuffles are slow.
pub(super) const CHUNK: i64 = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Method {
    /// The elements are neighbours, in the order of the lanes.
    #[default]
    Whole,
    /// The same, but only the lanes of the trips that make the access may be touched.
    Masked,
    /// A load takes all bytes from the first element to the last, and shuffles pick the elements.
    Shuffled,
    /// A store is [interleaved](super::interleaving) with its neighbours.
    Interleaved,
    /// Each lane has an access of its own.
    ByLane,
}

/// The elements of a row, and the bytes from that of one lane to that of the next.
#[derive(Clone, Copy, Debug)]
pub(super) struct Elements {
    pub row: Row,
    pub stride: i64,
}

/// A load of 128 bits at an offset from the first lane's element, and a shuffle of what has been picked so far with that.
/// The first has no shuffle: the second picks from both.
pub(super) type Step = (i32, Pattern);

impl Elements {
    /// The best method for an access of a trip, and the instructions that it takes.
    pub(super) fn choose(
        self,
        body: &Body,
        trip: Trip,
        induction: &InductionVariables,
        value: Value,
        target: Expansions<'_>,
    ) -> Option<(Method, u32)> {
        let (access, size, distance) = (&body[value], u64::from(self.row.lane.bytes()), self.stride.unsigned_abs());
        let is_apart = (size..=MAX_STRIDE).contains(&distance) && self.row.lane != Type::Bool;
        (is_apart && access.offset().unsigned_abs() < MAX_OFFSET).then_some(())?;
        let is_whole = self.stride == size as i64;
        if trip.condition_of(body, value).is_some() && (access.op == Op::Store || !is_always_touched(body, trip, value))
        {
            let op = if access.op == Op::Store { Op::MaskedStore } else { Op::MaskedLoad };
            let has_mask = is_whole && self.row.bits() >= 128 && target.has_access(op, self.row.vector());
            return has_mask.then_some((Method::Masked, 2));
        } else if is_whole {
            return Some((Method::Whole, 1));
        } else if access.op == Op::Store {
            if let Some(stores) = interleaving::stores_with(body, trip, induction, value, self) {
                return Some((Method::Interleaved, interleaving::cost(self, stores.len(), target)?));
            }
            // Straight-line vectorizing does better with any other row of stores.
            return (!has_neighbour(body, trip, value)).then_some((Method::ByLane, EXTRACTION_COST * self.row.len));
        }
        let mut insertion =
            VectorOp::new(Op::InsertLane, self.row.vector().with_bits(128), self.row.vector().with_bits(128));
        (insertion.node, insertion.operands[1]) = (insertion.node.with_lane(1), self.row.lane);
        let by_lane =
            (Method::ByLane, self.row.len * if target.has_vector(&insertion) { 2 } else { 2 * EXPANSION_COST });
        let can_shuffle = distance % size == 0 && distance <= MAX_SHUFFLED_STRIDE * size;
        let shuffled = can_shuffle.then(|| self.shuffling_cost(target)).flatten();
        Some(shuffled.filter(|&cost| cost < by_lane.1).map_or(by_lane, |cost| (Method::Shuffled, cost)))
    }

    fn shuffling_cost(self, target: Expansions<'_>) -> Option<u32> {
        let ty = self.row.vector().with_bits(128);
        let step_cost = |&(_, pattern): &Step| Some(1 + lanewise::shuffle_cost(target, ty, pattern)?);
        let half: u32 = self.steps(0)?.iter().map(step_cost).sum::<Option<u32>>()?;
        Some(self.halves() * (half + 1) - 1)
    }

    /// How many times 128 bits its vector has.
    pub(super) fn halves(self) -> u32 {
        self.row.vector().bits() / 128
    }

    /// How one half of a [shuffled](Method::Shuffled) load is made, unless its elements span less than a chunk. No byte
    /// is read before the lowest element or after the highest.
    pub(super) fn steps(self, half: u32) -> Option<SmallVec<[Step; MAX_SHUFFLED_STRIDE as usize]>> {
        let (size, len) = (i64::from(self.row.lane.bytes()), i64::from(self.row.len / self.halves()));
        let (lanes, place) = (CHUNK / size, |lane: i64| (i64::from(half) * len + lane) * self.stride);
        let (low, end) = (place(0).min(place(len - 1)), place(0).max(place(len - 1)) + size);
        (end - low >= CHUNK).then_some(())?;
        let starts = (low..end).step_by(CHUNK as usize).map(|start| start.min(end - CHUNK));
        let position = |start: i64, lane: usize| {
            let is_inside = (lane as i64) < len && (start..start + CHUNK).contains(&place(lane as i64));
            is_inside.then(|| ((place(lane as i64) - start) / size) as usize)
        };
        let (lanes, is_alone) = (lanes as usize, end - low == CHUNK);
        let step = |(number, start): (usize, i64)| {
            let source = |lane| match number {
                0 if is_alone => position(start, lane).unwrap_or(lane),
                0 => lane,
                1 => position(low, lane).or(position(start, lane).map(|it| lanes + it)).unwrap_or(lane),
                _ => position(start, lane).map_or(lane, |it| lanes + it),
            };
            (start as i32, Pattern::from_fn(lanes, source))
        };
        Some(starts.enumerate().map(step).collect())
    }
}

/// Pushes a shuffle of two vectors.
pub(super) fn shuffle(draft: &mut Draft, a: Value, b: Value, pattern: Pattern) -> Value {
    let ty = draft.body().ty(a);
    let indices = draft.vector_constant(ty.as_int(), Vector::from_fn(ty, |lane| pattern[lane].into()));
    draft.push(Node::new(Op::Shuffle, ty, &[a, b, indices]))
}

/// Whether every trip accesses the bytes of a load, which can then be made on those that skip it.
fn is_always_touched(body: &Body, trip: Trip, load: Value) -> bool {
    let location = Location::of(body, &body[load]);
    let covers = |&other: &Value| {
        matches!(body[other].op, Op::Load | Op::Store) && Location::of(body, &body[other]).covers(&location)
    };
    trip.values(body).filter(covers).any(|other| trip.condition_of(body, other).is_none())
}

/// Whether another store of the trip starts where one ends.
fn has_neighbour(body: &Body, trip: Trip, store: Value) -> bool {
    let location = Location::of(body, &body[store]);
    let mut stores = trip.values(body).filter(|&other| body[other].op == Op::Store);
    stores.any(|other| location.is_followed_by(&Location::of(body, &body[other])))
}

//! Interleaved stores: two or four neighbours that together fill their stride, as the channels of a sample do.
//!
//! Their vectors are zipped, 128 bits at a time, and stored whole where the last of them stood.

use ir_core::{Body, Draft, NodeWriter, Op, Pattern, Type, Value};
use smallvec::SmallVec;

use super::accesses::{Elements, shuffle};
use super::trip::Trip;
use crate::Expansions;
use crate::alias::Location;
use crate::lanewise::{self, Row};
use crate::loops::induction::InductionVariables;

const MAX_STORES: usize = 4;

/// Lanes in the order of memory, in vectors of 128 bits. A single one may be partly unused.
pub(super) type Chunks = SmallVec<[Value; 2 * MAX_STORES]>;

/// The stores that are interleaved with one, by their offsets. No other access may have their stride: the tests for
/// overlaps then keep all others apart from them, so that they can be put off.
pub(super) fn stores_with(
    body: &Body,
    trip: Trip,
    induction: &InductionVariables,
    store: Value,
    elements: Elements,
) -> Option<SmallVec<[Value; 2 * MAX_STORES]>> {
    let size = i64::from(elements.row.lane.bytes());
    let count = [2, MAX_STORES].into_iter().find(|&count| count as i64 * size == elements.stride)?;
    let stride = |access: Value| induction.of(body, body[access].a());
    let keeps_pace = |&other: &Value| matches!(body[other].op, Op::Load | Op::Store) && stride(other) == stride(store);
    let mut stores: SmallVec<_> = trip.values(body).filter(keeps_pace).take(count + 1).collect();
    stores.sort_unstable_by_key(|&other| body[other].offset());
    let is_alike = |&other: &Value| {
        (body[other].op, body[other].mem_flags()) == (Op::Store, body[store].mem_flags())
            && trip.condition_of(body, other).is_none()
    };
    let follows =
        |pair: &[Value]| Location::of(body, &body[pair[0]]).is_followed_by(&Location::of(body, &body[pair[1]]));
    let fills_chunks = elements.row.bits() * count as u32 >= 128;
    (fills_chunks && stores.len() == count && stores.iter().all(is_alike) && stores.windows(2).all(follows))
        .then_some(stores)
}

/// The instructions that each of `count` stores takes.
pub(super) fn cost(elements: Elements, count: usize, target: Expansions<'_>) -> Option<u32> {
    let ty = elements.row.vector().with_bits(128);
    let zip =
        lanewise::shuffle_cost(target, ty, zipping(ty, 0))?.max(lanewise::shuffle_cost(target, ty, zipping(ty, 1))?);
    Some(elements.halves() * (count.ilog2() * zip + 2) - 1)
}

/// Pushes the chunks that take a lane from each of `vectors` in turn.
pub(super) fn interleave(draft: &mut Draft, row: Row, vectors: &[Value]) -> Chunks {
    let ty = row.vector().with_bits(128);
    match *vectors {
        [vector] if row.vector() == ty => Chunks::from_slice(&[vector]),
        [vector] => [Op::LowHalf, Op::HighHalf].into_iter().map(|half| draft.convert(half, ty, vector)).collect(),
        _ => {
            let [even, odd] = [0, 1].map(|first| {
                let every_other: Chunks = vectors.iter().copied().skip(first).step_by(2).collect();
                interleave(draft, row, &every_other)
            });
            let halves = if row.bits() * vectors.len() as u32 > 128 { 2 } else { 1 };
            let pairs = even.into_iter().zip(odd).flat_map(|pair| (0..halves).map(move |half| (pair, half)));
            pairs.map(|((a, b), half)| shuffle(draft, a, b, zipping(ty, half))).collect()
        }
    }
}

/// Takes lanes in turn from the same half of two vectors.
fn zipping(ty: Type, half: usize) -> Pattern {
    let lanes = ty.lanes();
    Pattern::from_fn(lanes, |lane| lane % 2 * lanes + half * lanes / 2 + lane / 2)
}

//! Interleaved stores: two to four neighbours that together fill their stride, as the channels of a sample do.
//!
//! Their vectors are zipped, 128 bits at a time, and stored whole where the last of them stood.

use ir_core::{Body, Draft, NodeWriter, Op, Pattern, Type, Value};
use smallvec::SmallVec;

use super::accesses::{CHUNK, Elements, shuffle};
use super::trip::Trip;
use crate::Expansions;
use crate::alias::Location;
use crate::lanewise::{self, Row};
use crate::loops::induction::InductionVariables;

const MAX_STORES: usize = 4;

/// Lanes in the order of memory, in vectors of 128 bits. The last may be partly unused.
pub(super) type Chunks = SmallVec<[Value; 2 * MAX_STORES]>;

/// The stores that are interleaved with one, by their offsets. No other access with their stride may come between them: the
/// tests for overlaps keep all the rest apart from them, so that they can be put off.
pub(super) fn stores_with(
    body: &Body,
    trip: Trip,
    induction: &InductionVariables,
    store: Value,
    elements: Elements,
) -> Option<SmallVec<[Value; 2 * MAX_STORES]>> {
    let size = i64::from(elements.row.lane.bytes());
    let count = (2..=MAX_STORES).find(|&count| count as i64 * size == elements.stride)?;
    let stride = |access: Value| induction.of(body, body[access].a());
    let is_in_row = |&other: &Value| body[other].op == Op::Store && body[other].a() == body[store].a();
    let mut stores: SmallVec<_> = trip.values(body).filter(is_in_row).take(count + 1).collect();
    let keeps_pace = |other: &Value| {
        matches!(body[*other].op, Op::Load | Op::Store) && stride(*other) == stride(store) && !is_in_row(other)
    };
    // Where loads have the shape of a whole vector of stores, straight-line vectorizing needs no shuffles.
    let (is_packable, span) = (elements.stride >= CHUNK, stores[0]..stores[stores.len() - 1]);
    (!trip.values(body).filter(keeps_pace).any(|other| is_packable || span.contains(&other))).then_some(())?;
    stores.sort_unstable_by_key(|&other| body[other].offset());
    let is_alike =
        |&other: &Value| body[other].mem_flags() == body[store].mem_flags() && trip.condition_of(body, other).is_none();
    let follows =
        |pair: &[Value]| Location::of(body, &body[pair[0]]).is_followed_by(&Location::of(body, &body[pair[1]]));
    let fills_chunks = elements.row.bits() * count as u32 >= 128;
    (fills_chunks && stores.len() == count && stores.iter().all(is_alike) && stores.windows(2).all(follows))
        .then_some(stores)
}

/// The instructions that each of `count` stores takes.
pub(super) fn cost(elements: Elements, count: usize, target: Expansions<'_>) -> Option<u32> {
    let ty = elements.row.vector().with_bits(128);
    if count == 3 {
        let mut patterns = (0..3).flat_map(|chunk| thirds(ty, chunk));
        let shuffles = patterns.try_fold(0, |sum, pattern| Some(sum + lanewise::shuffle_cost(target, ty, pattern)?))?;
        return Some(elements.halves() * (shuffles / 3 + 2) - 1);
    }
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
        [a, b, c] => {
            let [a, b, c] = [a, b, c].map(|vector| interleave(draft, row, &[vector]));
            let chunks = (3 * row.bits()).div_ceil(128) as usize;
            let chunk = |number: usize| {
                let ([two, all], half) = (thirds(ty, number % 3), number / 3);
                let first_two = shuffle(draft, a[half], b[half], two);
                shuffle(draft, first_two, c[half], all)
            };
            (0..chunks).map(chunk).collect()
        }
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

/// The two shuffles for one of the chunks that take lanes in turn from three vectors: of the first two, and of
/// that with the third.
fn thirds(ty: Type, chunk: usize) -> [Pattern; 2] {
    let lanes = ty.lanes();
    let place = |lane: usize| ((chunk * lanes + lane) % 3, (chunk * lanes + lane) / 3);
    let first_two = |lane| place(lane).0 % 2 * lanes + place(lane).1;
    let all = |lane| if place(lane).0 == 2 { lanes + place(lane).1 } else { lane };
    [Pattern::from_fn(lanes, first_two), Pattern::from_fn(lanes, all)]
}

/// Takes lanes in turn from the same half of two vectors.
fn zipping(ty: Type, half: usize) -> Pattern {
    let lanes = ty.lanes();
    Pattern::from_fn(lanes, |lane| lane % 2 * lanes + half * lanes / 2 + lane / 2)
}

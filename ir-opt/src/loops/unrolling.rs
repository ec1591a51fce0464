//! Loop unrolling and complete peeling, of innermost loops that count.
//!
//! A short loop with a constant number of trips is peeled that many times, and the sweep folds its tests away. A
//! small loop with an unknown number gets a second loop before it, which makes several trips for each test for as
//! long as that many are left. Both only duplicate blocks, so they must be the only changes in their draft.

use ir_core::{
    Block, Body, Destination, Draft, Edge, EntityVec, IntCond, Node, NodeWriter, Op, Probability, Type, Value,
};

use super::scan::Scan;
use super::trip_count::ExitTest;
use crate::branches::duplication_cost;
use crate::coldness::Coldness;

const MAX_BLOCKS: usize = 12;
const MAX_PEELED_TRIPS: u32 = 16;
/// The most instructions in all the copies of a peeled loop.
const MAX_PEELED_COST: usize = 240;
/// The most instructions in all the copies of a loop that stays a loop.
const MAX_UNROLLED_COST: usize = 56;

#[derive(Debug, Default)]
pub(super) struct Unroller {
    /// The latest duplicate of each block.
    copies: EntityVec<Block, Block>,
}

/// How many trips a loop makes, if that is a small constant.
pub(super) fn few_trips(body: &Body, scan: &Scan) -> Option<u32> {
    let count = exit_test(body, scan)?;
    Some(count.tests(body, MAX_PEELED_TRIPS / 2)? - u32::from(count.lead == 0))
}

/// How a loop counts, at its top or at its bottom.
pub(super) fn exit_test(body: &Body, scan: &Scan) -> Option<ExitTest> {
    ExitTest::at(body, scan, scan.header).or_else(|| test_at_bottom(body, scan))
}

fn test_at_bottom(body: &Body, scan: &Scan) -> Option<ExitTest> {
    let &[_, latch] = body.predecessors(scan.header) else { return None };
    let &[block] = body.predecessors(latch) else { return None };
    ExitTest::at(body, scan, block)
}

/// What a copy of the loop's blocks costs, if there can be one.
fn cost(body: &Body, scan: &Scan) -> Option<usize> {
    (!scan.has_inner_loop && scan.blocks.len() <= MAX_BLOCKS).then_some(())?;
    scan.blocks.iter().map(|&block| duplication_cost(body, block, MAX_PEELED_COST)).sum()
}

/// How many trips a loop makes, if it pays to peel them all.
pub(super) fn trips_to_peel(body: &Body, scan: &Scan) -> Option<u32> {
    let trips = test_at_bottom(body, scan)?.tests(body, MAX_PEELED_TRIPS)?;
    (trips as usize * cost(body, scan)? <= MAX_PEELED_COST).then_some(trips)
}

impl Unroller {
    pub(super) fn peel(&mut self, draft: &mut Draft, scan: &Scan, trips: u32) {
        (0..trips).fold(draft.edge(scan.preheader, 0), |edge, _| self.copy_trip(draft, scan, edge));
    }

    /// Puts a copy of the loop's blocks on an edge to the header. Returns the copy's edge to the header.
    fn copy_trip(&mut self, draft: &mut Draft, scan: &Scan, edge: Edge) -> Edge {
        let latch = draft.body().predecessors(scan.header)[1];
        self.copies.grow(draft.body().block_count(), Block::ENTRY);
        for &block in &scan.blocks {
            self.copies[block] = draft.duplicate(block);
        }
        let redirect = |draft: &mut Draft, edge| {
            let to = draft.destination(edge);
            if scan.blocks.contains(&to.block) {
                draft.redirect(edge, Destination { block: self.copies[to.block], ..to });
            }
        };
        redirect(draft, edge);
        for &block in scan.blocks.iter().filter(|&&block| block != latch) {
            draft.edges(self.copies[block]).for_each(|edge| redirect(draft, edge));
        }
        draft.edge(self.copies[latch], 0)
    }

    /// Unrolls a loop that branches only to cold exits, if that pays. Returns whether it has.
    pub(super) fn unroll(&mut self, draft: &mut Draft, scan: &Scan, is_cold: &Coldness) -> bool {
        let (body, header, entry) = (draft.body(), scan.header, draft.edge(scan.preheader, 0));
        let Some((count, cost)) = test_at_bottom(body, scan).zip(cost(body, scan)) else { return false };
        let Some(factor) = [4, 2].into_iter().find(|&factor| factor * cost <= MAX_UNROLLED_COST) else { return false };
        let is_straight = |&block: &Block| {
            let mut onward = body.successors(block).iter().filter(|&&to| !is_cold[to] || scan.contains(to));
            block == count.block || onward.nth(1).is_none()
        };
        if !scan.blocks.iter().all(is_straight) || count.tests(body, MAX_PEELED_TRIPS).is_some() {
            return false;
        }
        let ty = body.ty(count.bound);
        let is_invariant = body[count.bound].op.is_leaf() || count.bound.as_u32() < body.node_span(header).start;
        if !is_invariant || !count.nears_bound() || ty.bits() < 32 {
            return false;
        }

        let mut edge = entry;
        for _ in 0..factor {
            edge = self.copy_trip(draft, scan, edge);
            draft.decide(self.copies[count.block], count.way_in);
        }
        let unrolled = draft.destination(entry).block;
        for (position, edge) in [(0, entry), (1, edge)] {
            let counter = draft.body().operands(&draft.body()[count.phi])[position as usize];
            let has_room = test_for_room(draft, count, counter, factor as i64);
            let branch = Node::new(Op::Branch, Type::Void, &[has_room]).with_probability(Probability::from_percent(85));
            let block = draft.end_block_with(branch, &[unrolled, header].map(|block| Destination { block, position }));
            draft.redirect(edge, Destination { block, position: 0 });
        }
        true
    }
}

/// Pushes a test of whether the loop goes on after each of the next `trips` trips, when its phi starts at `counter`.
fn test_for_room(draft: &mut Draft, count: ExitTest, counter: Value, trips: i64) -> Value {
    let (ty, stride) = (draft.ty(count.bound), count.step * trips);
    let mut counter = draft.convert(Op::Trunc, ty, counter);
    if count.lead != count.step {
        // What a trip before these would have tested.
        counter = draft.binary_const(Op::Add, counter, count.lead.wrapping_sub(count.step) as u128);
    }
    if count.cond == IntCond::Ne {
        let (high, low) = if stride > 0 { (count.bound, counter) } else { (counter, count.bound) };
        let distance = draft.binary(Op::Sub, high, low);
        return draft.icmp_const(IntCond::Ugt, distance, stride.unsigned_abs().into());
    }
    // The bound less the stride, held at the end of the type's range, where the strict test then fails.
    let least = if count.cond.is_signed() { ty.sign_bit() } else { 0 };
    let (end, clamp, cond) = match (count.cond.is_signed(), stride > 0) {
        (true, true) => (least, Op::SMax, IntCond::Slt),
        (false, true) => (least, Op::UMax, IntCond::Ult),
        (true, false) => (!least, Op::SMin, IntCond::Sgt),
        (false, false) => (!least, Op::UMin, IntCond::Ugt),
    };
    let clamped = draft.binary_const(clamp, count.bound, end.wrapping_add(stride as u128));
    let limit = draft.binary_const(Op::Sub, clamped, stride as u128);
    draft.icmp(cond, counter, limit)
}

//! Unrolling of innermost loops that count.
//!
//! A short loop with a constant number of trips is peeled that many times, and the sweep folds its tests away. A
//! small loop with an unknown number gets a second loop before it, which makes several trips for each test for as
//! long as that many are left. Both only duplicate blocks, so they must be the only changes in their draft.

use alloc::vec::Vec;

use ir_core::eval::compare_ints;
use ir_core::{Block, Body, Destination, Draft, Edge, EntityVec, IntCond, Node, Op, Probability, Type, Value};

use super::Context;
use super::inversion::staying_way;
use crate::Passes;
use crate::branches::duplication_cost;
use crate::implication::Comparison;

const MAX_BLOCKS: usize = 12;
const MAX_PEELED_TRIPS: u32 = 16;
/// The most instructions in all the copies of a peeled loop.
const MAX_PEELED_COST: usize = 240;
/// The most instructions in all the copies of a loop that stays a loop.
const MAX_UNROLLED_COST: usize = 56;

/// The test that ends a loop: it goes on while `phi + step`, perhaps truncated, compares so with `bound`.
#[derive(Clone, Copy)]
struct Count {
    /// The block that ends in the test, and the position of its successor in the loop.
    block: Block,
    way_in: usize,
    phi: Value,
    step: i64,
    cond: IntCond,
    bound: Value,
}

#[derive(Debug, Default)]
pub struct Unroller {
    blocks: Vec<Block>,
    /// The latest duplicate of each block.
    copies: EntityVec<Block, Block>,
}

impl Unroller {
    /// Unrolls the innermost loop whose last block is `last`, if that pays.
    pub fn run(&mut self, context: Context<'_>, draft: &mut Draft, last: Block, passes: Passes) {
        let body = draft.body();
        let &[preheader, latch] = body.predecessors(context.header) else { return };
        let Some(count) = find_count(context, body, latch) else { return };
        let Some(cost) = self.gather(context, body, last) else { return };
        self.copies.grow(body.block_count(), Block::ENTRY);

        let mut edge = draft.edge(preheader, 0);
        if let Some(trips) = constant_trips(body, count) {
            if passes.contains(Passes::PEELING) && trips as usize * cost <= MAX_PEELED_COST {
                for _ in 0..trips {
                    edge = self.copy_trip(draft, edge, latch);
                }
            }
        } else if passes.contains(Passes::UNROLLING) && self.blocks.len() == 2 {
            let Some(factor) = [4, 2].into_iter().find(|&factor| factor * cost <= MAX_UNROLLED_COST) else { return };
            self.unroll(draft, count, edge, latch, factor);
        }
    }

    /// Lists the loop's blocks, and returns what a copy of them costs.
    fn gather(&mut self, context: Context<'_>, body: &Body, last: Block) -> Option<usize> {
        self.blocks.clear();
        let (loops, mut cost) = (context.loops, 0);
        let range = (context.header.as_u32()..=last.as_u32()).map(Block::from_u32);
        (last.as_u32() - context.header.as_u32() < 4 * MAX_BLOCKS as u32).then_some(())?;
        for block in range.filter(|&block| loops.contains(context.this, block)) {
            (loops.innermost(block) == Some(context.this) && self.blocks.len() < MAX_BLOCKS).then_some(())?;
            cost += duplication_cost(body, block, MAX_PEELED_COST)?;
            self.blocks.push(block);
        }
        Some(cost)
    }

    /// Puts a copy of the loop's blocks on an edge to the header. Returns the copy's edge to the header.
    fn copy_trip(&mut self, draft: &mut Draft, edge: Edge, latch: Block) -> Edge {
        for &block in &self.blocks {
            self.copies[block] = draft.duplicate(block);
        }
        let redirect = |draft: &mut Draft, edge| {
            let to = draft.destination(edge);
            if self.blocks.contains(&to.block) {
                draft.redirect(edge, Destination { block: self.copies[to.block], ..to });
            }
        };
        redirect(draft, edge);
        for &block in self.blocks.iter().filter(|&&block| block != latch) {
            draft.edges(self.copies[block]).for_each(|edge| redirect(draft, edge));
        }
        draft.edge(self.copies[latch], 0)
    }

    fn unroll(&mut self, draft: &mut Draft, count: Count, entry: Edge, latch: Block, factor: usize) {
        let (body, header) = (draft.body(), self.blocks[0]);
        let ty = body.ty(count.bound);
        let is_invariant = body[count.bound].op.is_leaf() || count.bound.as_u32() < body.node_span(header).start;
        let counts_up = matches!(count.cond, IntCond::Slt | IntCond::Ult | IntCond::Sle | IntCond::Ule);
        let counts_down = matches!(count.cond, IntCond::Sgt | IntCond::Ugt | IntCond::Sge | IntCond::Uge);
        let nears_bound = count.cond == IntCond::Ne || if count.step > 0 { counts_up } else { counts_down };
        if !is_invariant || !nears_bound || ty.bits() < 32 || count.step.unsigned_abs() > 1 << 16 {
            return;
        }

        let mut edge = entry;
        for _ in 0..factor {
            edge = self.copy_trip(draft, edge, latch);
            draft.decide(self.copies[count.block], count.way_in);
        }
        let unrolled = draft.destination(entry).block;
        for (position, edge) in [(0, entry), (1, edge)] {
            let counter = draft.body().operands(&draft.body()[count.phi])[position as usize];
            let has_room = test_for_room(draft, count, counter, factor as i64);
            let branch = Node::new(Op::Branch, Type::Void, &[has_room]).with_probability(Probability::from_percent(85));
            let block =
                draft.end_block_with_branch(branch, [unrolled, header].map(|block| Destination { block, position }));
            draft.redirect(edge, Destination { block, position: 0 });
        }
    }
}

/// Pushes a test of whether the loop goes on after each of the next `trips` trips, when its phi starts at `counter`.
fn test_for_room(draft: &mut Draft, count: Count, mut counter: Value, trips: i64) -> Value {
    let ty = draft.body().ty(count.bound);
    if draft.body().ty(counter) != ty {
        counter = draft.push(Node::new(Op::Trunc, ty, &[counter]));
    }
    let stride = count.step * trips;
    if count.cond == IntCond::Ne {
        let ends = if stride > 0 { [count.bound, counter] } else { [counter, count.bound] };
        let (distance, stride) = (draft.push(Node::new(Op::Sub, ty, &ends)), draft.constant(ty, stride.unsigned_abs()));
        return draft.push(Node::icmp(IntCond::Ugt, distance, stride));
    }
    // The bound less the stride, held at the end of the type's range, where the strict test then fails.
    let least = if count.cond.is_signed() { ty.sign_bit() as u64 } else { 0 };
    let (end, clamp, cond) = match (count.cond.is_signed(), stride > 0) {
        (true, true) => (least, Op::SMax, IntCond::Slt),
        (false, true) => (least, Op::UMax, IntCond::Ult),
        (true, false) => (!least, Op::SMin, IntCond::Sgt),
        (false, false) => (!least, Op::UMin, IntCond::Ugt),
    };
    let (edge, stride) = (draft.constant(ty, end.wrapping_add(stride as u64)), draft.constant(ty, stride as u64));
    let clamped = draft.push(Node::new(clamp, ty, &[count.bound, edge]));
    let limit = draft.push(Node::new(Op::Sub, ty, &[clamped, stride]));
    draft.push(Node::icmp(cond, counter, limit))
}

/// Matches a loop that tests at its bottom against a [`Count`].
fn find_count(context: Context<'_>, body: &Body, latch: Block) -> Option<Count> {
    let &[block] = body.predecessors(latch) else { return None };
    let way_in = staying_way(context, body, block)?;
    let test = Comparison::of(body, body[body.terminator(block)].a())?.with_outcome(way_in == 0);
    let sides = [(test.left, test.cond, test.right), (test.right, test.cond.swapped(), test.left)];
    sides.into_iter().find_map(|(tested, cond, bound)| {
        let next = if body[tested].op == Op::Trunc { body[tested].a() } else { tested };
        let (sum, phi) = (&body[next], body[next].a());
        (sum.op == Op::Add && sum.ty.bits() <= 64 && body[phi].op == Op::Phi && body.holds(context.header, phi))
            .then_some(())?;
        let step = sum.ty.signed(body.constant(sum.b())?) as i64;
        (body.operands(&body[phi])[1] == next).then_some(Count { block, way_in, phi, step, cond, bound })
    })
}

/// How often the loop's body runs, if that is a small constant.
fn constant_trips(body: &Body, count: Count) -> Option<u32> {
    let (first, bound) = (body.constant(body.operands(&body[count.phi])[0])?, body.constant(count.bound)?);
    let ty = body.ty(count.bound);
    let after = |trips: u32| first.wrapping_add((i128::from(count.step) * i128::from(trips)) as u128) & ty.mask();
    (1..=MAX_PEELED_TRIPS).find(|&trips| !compare_ints(count.cond, ty, after(trips), bound))
}

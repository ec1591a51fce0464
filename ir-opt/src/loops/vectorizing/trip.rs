//! The blocks of one trip. They may branch and join, and in lanes all of them run, each under the mask of its conditions.

use core::ops::RangeInclusive;

use ir_core::{Block, Body, EntityRef, Node, Op, Value};

use crate::loops::scan::Scan;
use crate::remarks::{Reason, require};

const MAX_BLOCKS: usize = 20;
const MAX_CASES: usize = 8;
const MAX_NODES: u32 = 400;

/// From a loop's header up to the test at its bottom, which is its only way out. The blocks follow one another in the body.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Trip {
    pub header: Block,
    pub last: Block,
    /// A bit for each block, from the header on, that only some trips run.
    conditional: u32,
}

impl Trip {
    pub(super) fn of(body: &Body, scan: &Scan) -> Result<Trip, Reason> {
        const SHAPE: Reason = "it has another way out than a test at its bottom";
        let (header, &[.., last, latch]) = (scan.header, &*scan.blocks) else { return Err(SHAPE) };
        let is_in_row = last.index() - header.index() + 2 == scan.blocks.len();
        let closes = body.predecessors(header).len() == 2 && body.predecessors(latch) == [last];
        require(is_in_row && closes && body.node_span(latch).len == 1, SHAPE)?;
        let mut trip = Trip { header, last, conditional: 0 };
        require(scan.blocks.len() <= MAX_BLOCKS && trip.values(body).len() <= MAX_NODES as usize, "it is too large")?;

        let mut furthest = header;
        for (position, &block) in scan.blocks[..scan.blocks.len() - 2].iter().enumerate() {
            let end = &body[body.terminator(block)];
            let is_plain =
                matches!(end.op, Op::Jump | Op::Branch) || end.op == Op::Switch && body.cases(end).len() <= MAX_CASES;
            require(is_plain && body.label(block).is_none(), "it has a large switch or a computed jump")?;
            require(body.successors(block).iter().all(|&to| block < to && to <= last), SHAPE)?;
            trip.conditional |= u32::from(furthest > block) << position;
            furthest = body.successors(block).iter().copied().fold(furthest, Block::max);
        }
        let is_plain = |node: &Node| {
            (node.op.is_pure()
                || matches!(node.op, Op::Phi | Op::Load | Op::Store | Op::Jump | Op::Branch | Op::Switch))
                && !node.concerns_traps()
        };
        let has_only_stores = trip.values(body).all(|value| is_plain(&body[value]));
        require(has_only_stores, "it has a check, or an effect other than a store").map(|()| trip)
    }

    pub(super) fn blocks(self) -> RangeInclusive<Block> {
        self.header..=self.last
    }

    pub(super) fn has_branches(self) -> bool {
        self.header != self.last
    }

    /// Its nodes, but for the branch at its bottom.
    pub(super) fn values(
        self,
        body: &Body,
    ) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + Clone + use<> {
        (body.node_span(self.header).start..body.terminator(self.last).as_u32()).map(Value::from_u32)
    }

    pub(super) fn holds(self, body: &Body, value: Value) -> bool {
        (body.node_span(self.header).start..body.terminator(self.last).as_u32()).contains(&value.as_u32())
    }

    /// Whether a node of the trip is a phi that goes around the loop, and not one of a join.
    pub(super) fn carries(self, body: &Body, value: Value) -> bool {
        body[value].op == Op::Phi && body.holds(self.header, value)
    }

    /// What a phi of the header gets for the next trip, if this one computes that.
    pub(super) fn result(self, body: &Body, phi: Value) -> Option<Value> {
        Some(body.operands(&body[phi])[1]).filter(|&next| self.holds(body, next) && !body[next].op.is_leaf())
    }

    pub(super) fn is_conditional(self, block: Block) -> bool {
        self.conditional >> (block.index() - self.header.index()) & 1 != 0
    }

    /// The block of one of its nodes, if only some trips run that.
    pub(super) fn condition_of(self, body: &Body, value: Value) -> Option<Block> {
        let block = if self.has_branches() { body.block_of(value) } else { self.header };
        self.is_conditional(block).then_some(block)
    }
}

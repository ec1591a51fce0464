//! Scheduling: gives every live node a block and a position, and every block a place in the code.
//!
//! Needs a canonical body. Without [`Passes::GCM`] and [`Passes::LAYOUT`] everything stays where it was built, at
//! the cost of two scans of the nodes. Otherwise the steps are [`prediction`], [`order`], [`frequency`], [`motion`],
//! [`local`] and [`layout`].

mod frequency;
mod layout;
mod liveness;
mod local;
mod motion;
mod order;
mod prediction;

use ir_core::analysis::{Dominators, Loops};
use ir_core::machine::{Schedule, ScheduledBlock};
use ir_core::{Block, Body, EntityRef, EntityVec, Module, Span, Value};

use self::frequency::Frequencies;
use self::layout::Layout;
use self::liveness::Liveness;
use self::local::LocalOrder;
use self::motion::Motion;
use self::order::BlockOrder;
use self::prediction::Prediction;
use crate::Passes;

/// How often a loop is taken to go round each time it is entered.
const TRIPS_PER_LOOP: f32 = 8.0;

/// Makes [`Schedule`]s. It keeps its memory from one to the next.
#[derive(Debug, Default)]
pub struct Scheduler {
    liveness: Liveness,
    dominators: Dominators,
    loops: Loops,
    prediction: Prediction,
    order: BlockOrder,
    frequencies: Frequencies,
    motion: Motion,
    local: LocalOrder,
    layout: Layout,
    /// How many ranges from a loop's header to its last latch end at each block.
    closing_loops: EntityVec<Block, u32>,
}

/// A body with the analyses of its control flow.
#[derive(Clone, Copy)]
struct Flow<'a> {
    body: &'a Body,
    dominators: &'a Dominators,
    loops: &'a Loops,
}

impl Scheduler {
    /// Replaces `schedule` with one for a canonical body.
    pub fn run(&mut self, module: &Module, body: &Body, passes: Passes, schedule: &mut Schedule) {
        debug_assert!(body.is_canonical());
        schedule.order.clear();
        schedule.layout.clear();
        schedule.nodes.clear();
        schedule.blocks.reset(body.block_count(), ScheduledBlock { frequency: 1.0, ..ScheduledBlock::default() });
        self.liveness.count_uses(body, &mut schedule.use_counts);

        if !passes.intersects(Passes::GCM | Passes::LAYOUT) {
            self.keep_blocks(body, schedule);
            return keep_nodes(body, schedule);
        }
        self.dominators.compute(body);
        self.loops.compute(body, &self.dominators);
        let flow = Flow { body, dominators: &self.dominators, loops: &self.loops };
        self.prediction.run(module, flow, self.liveness.calls());
        self.order.run(flow, &self.prediction, &mut schedule.order);
        self.frequencies.run(flow, &self.prediction, schedule);

        if passes.contains(Passes::GCM) && !self.prediction.has_hidden_edges() {
            self.motion.run(flow, &self.prediction, schedule);
            self.local.run(body, &self.motion, schedule);
        } else {
            keep_nodes(body, schedule);
        }
        if passes.contains(Passes::LAYOUT) {
            self.layout.run(flow, &self.prediction, schedule);
        } else {
            schedule.layout.extend_from_slice(&schedule.order);
        }
    }

    /// Keeps the body's order of blocks, and takes a loop to be all blocks from a header to its last latch.
    fn keep_blocks(&mut self, body: &Body, schedule: &mut Schedule) {
        schedule.order.extend(body.blocks());
        schedule.layout.extend(body.blocks());
        self.closing_loops.reset(body.block_count(), 0);
        let mut depth = 0;
        for block in body.blocks() {
            if let Some(&latch) = body.predecessors(block).last().filter(|&&latch| latch >= block) {
                self.closing_loops[latch] += 1;
                depth += 1;
            }
            let data = &mut schedule.blocks[block];
            data.loop_depth = depth;
            data.frequency = (0..depth.min(4)).fold(1.0, |frequency, _| frequency * TRIPS_PER_LOOP);
            depth -= self.closing_loops[block];
        }
    }
}

/// Leaves every live node where it is stored.
fn keep_nodes(body: &Body, schedule: &mut Schedule) {
    for block in body.blocks() {
        let span = body.node_span(block).range();
        let start = schedule.nodes.len();
        let uses = &schedule.use_counts.as_slice()[span.clone()];
        for (index, (node, &uses)) in span.clone().zip(body.nodes()[span].iter().zip(uses)) {
            if liveness::is_scheduled(node, uses) {
                schedule.nodes.push(Value::new(index));
            }
        }
        schedule.blocks[block].nodes = Span::between(start, schedule.nodes.len());
    }
}

//! Global code motion: gives every live node a block.
//!
//! Needs dominators, loops, frequencies and use counts. A pure node may stand on the path of dominators from its
//! deepest operand to the common dominator of its uses. It leaves a loop, or sinks into a branch, where that saves
//! more than the longer live ranges cost; otherwise it stays where it was built. A node that may trap only sinks.
//! O(n log n). Click, "Global Code Motion / Global Value Numbering", 1995.

use alloc::vec::Vec;

use cranelift_entity::packed_option::PackedOption;
use ir_core::analysis::Loop;
use ir_core::machine::Schedule;
use ir_core::{Block, Body, EntityVec, Node, Op, OpClass, Value};

use super::Flow;
use super::liveness::is_scheduled;
use super::prediction::Prediction;

/// How many loops one node may leave, which keeps deep nests linear.
const MAX_HOISTED_LEVELS: usize = 8;
/// How many values that are cheap to compute again a loop without calls may keep in registers.
const CHEAP_VALUES_PER_LOOP: u8 = 4;

#[derive(Debug, Default)]
pub struct Motion {
    /// The highest block in which each node could stand. Only filled if there are loops.
    earliest: EntityVec<Value, Block>,
    /// The common dominator of the uses seen so far, and in the end the node's block.
    places: EntityVec<Value, PackedOption<Block>>,
    /// How many cheap values have left each loop.
    hoisted: EntityVec<Loop, u8>,
    /// The nodes that changed their block, last first.
    moved: Vec<Value>,
}

impl Motion {
    pub fn run(&mut self, flow: Flow<'_>, prediction: &Prediction, schedule: &Schedule) {
        let body = flow.body;
        self.places.reset(body.nodes().len(), None.into());
        self.moved.clear();
        if !flow.loops.all().is_empty() {
            self.hoisted.reset(flow.loops.all().len(), 0);
            self.find_earliest(body);
        }
        for block in body.blocks().rev() {
            // The operands of a phi are used at the ends of its block's predecessors.
            if let &[join] = body.successors(block)
                && body.phis(join).next().is_some()
            {
                let position = body.edge_position(block, join);
                for phi in body.phis(join).filter(|&phi| schedule.use_counts[phi] > 0) {
                    self.use_in(flow, body.operands(&body[phi])[position], block);
                }
            }
            for value in body.values(block).rev() {
                let node = &body[value];
                if !is_scheduled(node, schedule.use_counts[value]) {
                    self.places[value] = None.into();
                    continue;
                }
                let place =
                    if node.op.is_pure() { self.choose(flow, prediction, schedule, value, block) } else { block };
                self.places[value] = place.into();
                if place != block {
                    self.moved.push(value);
                }
                if node.op != Op::Phi {
                    body.operands(node).iter().for_each(|&operand| self.use_in(flow, operand, place));
                }
            }
        }
    }

    /// The blocks of a node's operands all dominate it, and a dominator has a lower number, so the deepest is the last.
    fn find_earliest(&mut self, body: &Body) {
        self.earliest.reset(body.nodes().len(), Block::ENTRY);
        for block in body.blocks() {
            for value in body.values(block) {
                let node = &body[value];
                self.earliest[value] = match node.op.class() {
                    OpClass::Leaf => continue,
                    OpClass::Pure => {
                        body.operands(node).iter().fold(Block::ENTRY, |last, &a| last.max(self.earliest[a]))
                    }
                    _ => block,
                };
            }
        }
    }

    #[inline]
    fn use_in(&mut self, flow: Flow<'_>, value: Value, block: Block) {
        if matches!(flow.body[value].op.class(), OpClass::Pure | OpClass::Partial) {
            let place = &mut self.places[value];
            *place = place.expand().map_or(block, |other| flow.dominators.common_dominator(block, other)).into();
        }
    }

    /// The block for a pure node that was built in `home` and whose users have their blocks.
    #[inline]
    fn choose(
        &mut self,
        flow: Flow<'_>,
        prediction: &Prediction,
        schedule: &Schedule,
        value: Value,
        home: Block,
    ) -> Block {
        let latest = self.places[value].expect("a live pure node has a user");
        let frequency = |block: Block| schedule.blocks[block].frequency;
        let mut best = latest;
        // Otherwise `latest` is the home, or a user was hoisted above it.
        if latest > home {
            if let Some(outside) = outside_loops_entered(flow, home, latest) {
                best = outside;
            }
            if frequency(best) > frequency(home) * sinking_threshold(flow.body, schedule, &flow.body[value], best) {
                best = home;
            }
        }
        let mut around = flow.loops.innermost(best);
        for _ in 0..MAX_HOISTED_LEVELS {
            let Some(this) = around.filter(|&this| self.earliest[value] < flow.loops[this].header) else { break };
            let outside = flow.dominators.idom(flow.loops[this].header);
            if flow.loops[this].is_irreducible || !self.is_worth_hoisting(flow.body, prediction, value, this) {
                break;
            }
            if frequency(outside) < frequency(best) {
                best = outside;
            }
            around = flow.loops.innermost(outside);
        }
        best
    }

    /// A hoisted value takes a register for the whole loop, or a reload that costs as much as a cheap operation.
    fn is_worth_hoisting(&mut self, body: &Body, prediction: &Prediction, value: Value, this: Loop) -> bool {
        let node = &body[value];
        match node.op {
            // These cost nothing, or merge with the instruction that uses them.
            Op::ICmp | Op::FCmp | Op::Trunc => false,
            _ if node.op.typing() == ir_core::Typing::IntTest => false,
            Op::Add | Op::Sub | Op::And | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::AShr | Op::Sext | Op::Zext
                if body
                    .operands(node)
                    .iter()
                    .all(|&operand| !body[operand].op.is_pure() || body[operand].op.is_leaf()) =>
            {
                let has_room = !prediction.makes_calls(this) && self.hoisted[this] < CHEAP_VALUES_PER_LOOP;
                self.hoisted[this] += u8::from(has_room);
                has_room
            }
            _ => true,
        }
    }

    /// The block of a node that is scheduled.
    #[inline]
    pub fn place(&self, value: Value) -> Option<Block> {
        self.places[value].expand()
    }

    /// The nodes that changed their block, last first.
    pub fn moved(&self) -> &[Value] {
        &self.moved
    }
}

/// The block before the outermost loop that holds `latest` and starts after `home`, if there is such a loop.
#[inline]
fn outside_loops_entered(flow: Flow<'_>, home: Block, latest: Block) -> Option<Block> {
    let mut outside = None;
    for _ in 0..MAX_HOISTED_LEVELS {
        let around = flow.loops.innermost(outside.unwrap_or(latest)).map(|this| &flow.loops[this]);
        let Some(data) = around.filter(|data| data.header > home) else { break };
        outside = Some(if data.is_irreducible { home } else { flow.dominators.idom(data.header) });
    }
    outside
}

/// The share of its home's frequency that a block must stay under for a node to sink there.
#[inline]
fn sinking_threshold(body: &Body, schedule: &Schedule, node: &Node, target: Block) -> f32 {
    // An edge that has no code of its own saves a jump.
    if body.node_span(target).len == 1 && body.successors(target).len() == 1 {
        return 0.3;
    }
    let ends_here = |&&operand: &&Value| !body[operand].op.is_leaf() && schedule.use_counts[operand] == 1;
    match body.operands(node).iter().filter(ends_here).count() {
        // The operands are probably live anyway, so the later the better.
        0 => 1.01,
        1 => 0.9,
        // Sinking trades one live range for several.
        _ => 0.4,
    }
}

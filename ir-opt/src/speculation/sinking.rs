//! Sinking into exits: what only exits need is computed in each of them.
//!
//! Needs a canonical body. A backward scan finds the values that the hot paths do not use. A sweep then turns each guard
//! with such a state into a branch to a block of its own, which computes the state and leaves; [dead ends and cold
//! regions](super::exit_regions) get their own copies likewise. Linear in the operands, since only shallow expressions sink.

use alloc::vec::Vec;

use ir_core::{Block, Body, Copier, EntityVec, GuardExit, Node, Op, OpClass, Rewrite, Value};

use super::exit_regions::ExitRegions;
use super::liveness::LiveValues;
use super::{branch_to_exit, phi_inputs};

/// How many operations may lie between a value that sinks and an exit.
const MAX_DISTANCE: u8 = 8;

/// The distance of a value that nothing uses, and of one that stays where it is.
const UNUSED: u8 = 0;
const HOT: u8 = u8::MAX;

#[derive(Debug, Default)]
pub(crate) struct Sinker {
    exits: ExitRegions,
    /// The sweep may keep or drop a dead phi, with all that only it uses. So that stays in place, and no exit asks for it.
    is_live: LiveValues,
    /// For a value that only exits use, the most operations between it and one, plus one.
    distances: EntityVec<Value, u8>,
    /// The guards that get a block, in order.
    guards: Vec<Value>,
    /// What the current exit has computed.
    copies: EntityVec<Value, Value>,
    copied: Vec<Value>,
    /// How many of those belong to the region that the sweep is in.
    region_copies: usize,
}

impl Sinker {
    /// Returns whether a sweep with this as its rewrite would gain anything.
    pub(crate) fn survey(&mut self, body: &Body) -> bool {
        self.exits.compute(body);
        self.find_distances(body);
        self.copies.reset(body.nodes().len(), Value::NONE);
        self.copied.clear();
        self.guards.clear();
        let (mut loop_start, mut has_exit_work) = (0, false);
        for block in body.blocks() {
            if body.predecessors(block).last() >= Some(&block) && !self.exits.is_cold(block) {
                loop_start = body.node_span(block).start;
            }
            for value in body.values(block) {
                let is_guard = self.is_hot_guard(body, block, value);
                // A truncation costs nothing, nor does what is computed before a loop.
                let costs = |operand: Value| body[operand].op != Op::Trunc && operand.as_u32() >= loop_start;
                let pays = |&operand: &Value| self.sinks(operand) && costs(operand);
                if (is_guard || self.exits.is_dead_end(body, block)) && body.operands(&body[value]).iter().any(pays) {
                    has_exit_work = true;
                    self.guards.extend(is_guard.then_some(value));
                }
            }
        }
        has_exit_work
    }

    fn is_exit(&self, body: &Body, block: Block) -> bool {
        self.exits.is_dead_end(body, block) || self.exits.root(block).is_some()
    }

    fn is_hot_guard(&self, body: &Body, block: Block, value: Value) -> bool {
        body[value].op == Op::Guard && body[value].guard_exit() == GuardExit::Jump && !self.exits.is_cold(block)
    }

    fn sinks(&self, value: Value) -> bool {
        self.distances[value] != UNUSED && self.distances[value] != HOT
    }

    fn reach(&mut self, operands: &[Value], distance: u8) {
        let distance = if distance > MAX_DISTANCE { HOT } else { distance };
        operands.iter().for_each(|&operand| self.distances[operand] = self.distances[operand].max(distance));
    }

    fn find_distances(&mut self, body: &Body) {
        self.distances.reset(body.nodes().len(), UNUSED);
        self.is_live.compute(body);
        for (block, phi) in body.blocks().flat_map(|block| body.phis(block).map(move |phi| (block, phi))) {
            for (&from, &operand) in body.predecessors(block).iter().zip(body.operand_list(&body[phi])) {
                self.reach(&[operand], if self.is_live[phi] && self.exits.root(from).is_some() { 1 } else { HOT });
            }
        }
        for (block, value) in body.blocks().rev().flat_map(|block| body.values(block).rev().map(move |it| (block, it)))
        {
            let (node, distance) = (&body[value], self.distances[value]);
            let operands = body.operands(node);
            match node.op {
                _ if distance == UNUSED && !node.is_required() => continue,
                _ if !self.is_live[value] => self.reach(operands, HOT),
                Op::Phi => {}
                _ if self.is_exit(body, block) => self.reach(operands, 1),
                op if op.class() == OpClass::Pure => {
                    self.reach(operands, distance.saturating_add(1));
                    continue;
                }
                Op::Guard if self.is_hot_guard(body, block, value) => {
                    let (others, state) = operands.split_at(operands.len() - body.exit_operands(node).1.len());
                    self.reach(others, HOT);
                    self.reach(state, 1);
                }
                _ => self.reach(operands, HOT),
            }
            self.distances[value] = HOT;
        }
    }

    /// Computes a value in the current exit. Value numbering must not see the copies.
    fn compute(&mut self, copy: &mut Copier<'_>, value: Value) -> Value {
        if !self.sinks(value) {
            return copy.value(value);
        } else if self.copies[value] == Value::NONE {
            let node = copy.source[value].map_operands(|operand| self.compute(copy, operand));
            self.copies[value] = copy.out.push(node);
            self.copied.push(value);
        }
        self.copies[value]
    }

    /// Keeps those of the region.
    fn forget_copies(&mut self) {
        self.copied.drain(self.region_copies..).for_each(|value| self.copies[value] = Value::NONE);
    }

    /// Computes what a block of an exit needs, for all that the current block dominates.
    fn compute_for(&mut self, copy: &mut Copier<'_>, block: Block) {
        let source = copy.source;
        let users = source.values(block).filter(|&user| source[user].op != Op::Phi);
        let operands = users.flat_map(|user| source.operands(&source[user]).iter().map(move |&it| (user, it)));
        for (user, operand) in operands.chain(phi_inputs(source, block)) {
            if self.is_live[user] && self.sinks(operand) {
                let own = self.compute(copy, operand);
                copy.replace_below(operand, own);
            }
        }
    }
}

impl Rewrite for Sinker {
    fn promotes_slots(&self) -> bool {
        false
    }

    fn enter(&mut self, copy: &mut Copier<'_>, block: Block) {
        let (source, root) = (copy.source, self.exits.root(block));
        if root.is_none_or(|root| root == block) {
            self.region_copies = 0;
            self.forget_copies();
        }
        if root == Some(block) {
            let exits = core::mem::take(&mut self.exits);
            exits.blocks(block).filter(|&it| !exits.is_dead_end(source, it)).for_each(|it| self.compute_for(copy, it));
            (self.exits, self.region_copies) = (exits, self.copied.len());
        } else if self.exits.is_dead_end(source, block) {
            self.compute_for(copy, block);
            self.forget_copies();
        }
    }

    fn node(&mut self, copy: &mut Copier<'_>, value: Value, node: Node) -> Value {
        if node.op != Op::Guard || self.guards.binary_search(&value).is_err() {
            return copy.out.emit(node);
        }
        branch_to_exit(copy, value, &node, |copy, operands| {
            let operands = operands.iter().map(|&operand| self.compute(copy, operand)).collect();
            self.forget_copies();
            operands
        })
    }
}

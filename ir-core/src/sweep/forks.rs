//! Jump threading on the way, for the joins that `&&` and `||` leave.
//!
//! A *fork* is a join that only branches on its one phi, which nothing else uses. The copy does without it: an edge that
//! brings a constant goes straight to that side, and any other branches by itself. No value is defined in a fork, so none
//! needs a new phi. The later rounds then see a loop's tests as its exits.

use super::edges::Target;
use super::{Copier, Walk};
use crate::analysis::Dominators;
use crate::{Block, BlockRef, Body, Op, Value};

/// Each edge looks at the inputs of all.
const MAX_EDGES: usize = 16;

/// The phi of a block that has only that and a branch on it.
#[inline(always)]
pub(super) fn tested_phi(body: &Body, block: Block) -> Option<Value> {
    let (first, last) = (Value::from_u32(body.node_span(block).start), &body[body.terminator(block)]);
    let has_only_leaves = || body.values(block).skip(1).rev().skip(1).all(|value| body[value].op.is_leaf());
    ((body[first].op == Op::Phi) & (last.op == Op::Branch) & (last.a() == first) && has_only_leaves()).then_some(first)
}

fn inputs(body: &Body, fork: Block) -> &[Value] {
    body.operand_list(&body[body[body.terminator(fork)].a()])
}

fn has_plain_edges(body: &Body, dominators: &Dominators, fork: Block) -> bool {
    let is_own = |&side: &Block| !body.is_join(side) && body.phis(side).next().is_none();
    let can_leave = |&from: &Block| {
        let position = body.edges(from).find(|&(to, _)| to == fork).map(|(_, position)| position);
        let brings_constant = || position.is_some_and(|position| body[inputs(body, fork)[position]].op == Op::Const);
        match body[body.terminator(from)].op {
            _ if dominators.is_retreating(from, fork) => false,
            Op::Jump => true,
            op => op == Op::Branch && brings_constant(),
        }
    };
    (2..=MAX_EDGES).contains(&body.predecessors(fork).len())
        && body.label(fork).is_none()
        && body.successors(fork).len() == 2
        && body.successors(fork).iter().all(is_own)
        && body.predecessors(fork).iter().all(can_leave)
}

impl Walk {
    /// Marks the survey's candidates that are forks.
    pub(super) fn find_forks(&mut self, body: &Body, dominators: &Dominators) {
        for &block in &self.survey.tested_joins {
            if self.placement.variables(block).next().is_none() && has_plain_edges(body, dominators, block) {
                self.edges.targets[block] = Target::Fork;
            }
        }
    }

    /// Adds an edge that brings a constant to a fork, and returns the block of the copy to which it goes.
    pub(super) fn add_edge_past(&mut self, copy: &mut Copier<'_>, fork: Block, position: usize) -> BlockRef {
        let holds = copy.source[inputs(copy.source, fork)[position]].bits() != 0;
        self.add_edge_to_join(copy, copy.source.successors(fork)[usize::from(!holds)], 0)
    }

    /// Ends a block that goes only to a fork with the fork's branch.
    #[inline(never)]
    pub(super) fn end_as_fork(&mut self, copy: &mut Copier<'_>, fork: Block, position: usize) {
        let (source, terminator) = (copy.source, copy.source.terminator(fork));
        let (inputs, sides) = (inputs(source, fork), source.successors(fork));
        let condition = copy.value(inputs[position]);
        if let Some(bits) = copy.out.body.constant(condition) {
            let target = self.add_edge_to_join(copy, sides[usize::from(bits == 0)], 0);
            copy.out.jump(target);
            return;
        }
        self.edges.successors.clear();
        for (&side, holds) in sides.iter().zip([true, false]) {
            let may_go_there = |&&input: &&Value| source.constant(input).is_none_or(|bits| (bits != 0) == holds);
            let is_critical = inputs.iter().filter(may_go_there).nth(1).is_some();
            let target = self.add_edge_to_join(copy, side, 0);
            self.edges.add_successor(copy.out, target, is_critical);
        }
        copy.out.copy_location(source, terminator);
        self.edges.terminate(copy, source[terminator].with_operands(&[condition]));
    }
}

//! Counts what a window's packs really save. A scalar stays if anything else uses it.

use alloc::vec::Vec;

use ir_core::{Body, EntityVec, Op, Value};

use super::Context;
use super::packs::{Mark, Packs, Recipe};
use crate::lanewise;

#[derive(Debug, Default)]
pub(super) struct Savings {
    /// How many operands of live nodes name each value. Empty until a window needs it.
    uses: EntityVec<Value, i32>,
    /// What the current window has added to those.
    changes: Vec<(Value, i32)>,
    released: Vec<Value>,
}

impl Savings {
    pub(super) fn reset(&mut self) {
        self.uses.reset(0, 0);
    }

    /// Whether the packs since a mark save `enough` instructions. If so, their scalars count as gone from then on.
    pub(super) fn commit_if_at_least(&mut self, enough: i32, context: Context<'_>, packs: &Packs, mark: Mark) -> bool {
        let Context { body, block, .. } = context;
        if self.uses.as_slice().is_empty() {
            self.count_uses(body);
        }
        let mut saved = 0;
        for pack in packs.since(mark) {
            saved -= packs[pack].cost as i32;
            match packs[pack].recipe {
                Recipe::Gather | Recipe::Count => packs.scalars(pack).iter().for_each(|&it| _ = self.add_uses(it, 1)),
                Recipe::Store(..) => {
                    saved += packs.scalars(pack).len() as i32;
                    self.released.extend(packs.scalars(pack).iter().map(|&store| body[store].b()));
                }
                _ => {}
            }
        }
        while let Some(value) = self.released.pop() {
            let node = &body[value];
            if self.add_uses(value, -1) == 0 && body.holds(block, value) && !node.op.is_leaf() && !node.is_required() {
                saved += lanewise::scalar_cost(node) as i32;
                self.released.extend(body.operands(node).iter().filter(|_| node.op.is_pure()));
            }
        }
        let undone = self.changes.drain(..).filter(|_| saved < enough);
        undone.for_each(|(value, count)| self.uses[value] -= count);
        saved >= enough
    }

    fn add_uses(&mut self, value: Value, count: i32) -> i32 {
        self.changes.push((value, count));
        self.uses[value] += count;
        self.uses[value]
    }

    /// Every phi counts as live, so that one walk backwards does.
    fn count_uses(&mut self, body: &Body) {
        self.uses.reset(body.nodes().len(), 0);
        for phi in body.blocks().flat_map(|block| body.phis(block)) {
            body.operands(&body[phi]).iter().for_each(|&operand| self.uses[operand] += 1);
        }
        for value in body.blocks().rev().flat_map(|block| body.values(block).rev()) {
            let node = &body[value];
            if node.op != Op::Phi && (node.is_required() || self.uses[value] > 0) {
                body.operands(node).iter().for_each(|&operand| self.uses[operand] += 1);
            }
        }
    }
}

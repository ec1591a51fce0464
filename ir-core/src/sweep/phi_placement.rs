//! Decides which blocks get a phi for which promoted variable.
//!
//! The candidates are the iterated dominance frontier of the blocks that write it (Cytron et al., 1991), and those
//! where it is dead are pruned. Liveness costs the size of the live range, which can add up to variables times
//! blocks, so it has a budget; past that, dead phis are left for the next pass to drop.

use alloc::vec::Vec;

use super::frontiers::Frontiers;
use super::survey::{Survey, Variable};
use crate::analysis::Dominators;
use crate::{Block, BlockLists, Body, EntityVec};

/// How many blocks the liveness walks may visit for each node of the body.
const BUDGET_PER_NODE: usize = 8;

/// The last variable for which each fact held in a block, so that nothing is cleared between variables.
#[derive(Clone, Copy, Debug)]
struct Stamps {
    is_written: Variable,
    is_candidate: Variable,
    is_live_in: Variable,
}

#[derive(Debug, Default)]
pub struct PhiPlacement {
    phis: BlockLists<Variable>,
    frontiers: Frontiers,
    stamps: EntityVec<Block, Stamps>,
    worklist: Vec<Block>,
    candidates: Vec<Block>,
    budget: usize,
}

impl PhiPlacement {
    pub fn run(&mut self, body: &Body, dominators: &Dominators, survey: &Survey) {
        self.phis.reset(body.block_count());
        self.budget = BUDGET_PER_NODE * body.nodes().len();
        let mut has_frontiers = false;
        for (variable, _) in survey.variables.iter().filter(|(_, data)| data.is_promoted) {
            let Some(region) = region_with_phis(dominators, survey, variable) else { continue };
            if !core::mem::replace(&mut has_frontiers, true) {
                self.frontiers.compute(body, dominators);
                let none = survey.variables.next_key();
                self.stamps
                    .reset(body.block_count(), Stamps { is_written: none, is_candidate: none, is_live_in: none });
            }
            self.find_candidates(dominators, survey, variable, region);
            let knows_liveness = !self.candidates.is_empty() && self.mark_live_in(body, survey, variable);
            for block in self.candidates.drain(..) {
                if !knows_liveness || self.stamps[block].is_live_in == variable {
                    self.phis.push(block, variable);
                }
            }
        }
    }

    fn find_candidates(&mut self, dominators: &Dominators, survey: &Survey, variable: Variable, region: Block) {
        for mention in survey.mentions(variable).filter(|mention| mention.writes) {
            self.stamps[mention.block].is_written = variable;
            self.worklist.push(mention.block);
        }
        while let Some(block) = self.worklist.pop() {
            for join in self.frontiers.of(block) {
                let stamps = &mut self.stamps[join];
                if stamps.is_candidate != variable && join != region && dominators.dominates(region, join) {
                    stamps.is_candidate = variable;
                    self.candidates.push(join);
                    if stamps.is_written != variable {
                        self.worklist.push(join);
                    }
                }
            }
        }
    }

    /// Returns false if the budget runs out first.
    fn mark_live_in(&mut self, body: &Body, survey: &Survey, variable: Variable) -> bool {
        for mention in survey.mentions(variable).filter(|mention| mention.reads_first) {
            self.stamps[mention.block].is_live_in = variable;
            self.worklist.push(mention.block);
        }
        let mut undecided = self.candidates.len();
        while let Some(block) = self.worklist.pop() {
            undecided -= usize::from(self.stamps[block].is_candidate == variable);
            if undecided == 0 {
                self.worklist.clear();
                break;
            }
            let predecessors = body.predecessors(block);
            self.budget = self.budget.saturating_sub(predecessors.len());
            if self.budget == 0 {
                self.worklist.clear();
                return false;
            }
            for &predecessor in predecessors {
                let stamps = &mut self.stamps[predecessor];
                if stamps.is_written != variable && stamps.is_live_in != variable {
                    stamps.is_live_in = variable;
                    self.worklist.push(predecessor);
                }
            }
        }
        true
    }

    /// The variables that get a phi in a block.
    #[inline]
    pub fn variables(&self, block: Block) -> impl Iterator<Item = Variable> + Clone {
        self.phis.iter(block)
    }

    pub fn ran_out_of_budget(&self) -> bool {
        self.budget == 0
    }
}

/// A block that strictly dominates every phi of a variable, or `None` if it plainly needs no phi.
#[inline]
fn region_with_phis(dominators: &Dominators, survey: &Survey, variable: Variable) -> Option<Block> {
    let mut mentions = survey.mentions(variable);
    let first = mentions.next()?;
    let (mut last, mut crosses_blocks, mut is_written_later) = (first.block, first.reads_first, false);
    for mention in mentions {
        last = mention.block;
        crosses_blocks |= mention.reads_first;
        is_written_later |= mention.writes;
    }
    // A write that comes before every other access makes the variable dead outside what it dominates.
    if !first.reads_first && dominators.dominates(first.block, last) {
        (crosses_blocks && is_written_later).then_some(first.block)
    } else {
        crosses_blocks.then_some(Block::ENTRY)
    }
}

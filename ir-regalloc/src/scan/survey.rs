//! Looks through a loop before the walk enters it: what it uses, how often, and how many registers it needs besides.
//!
//! Of the loops inside it only small and shallow ones are looked at, so no block is visited more than a few times.

use ir_core::machine::{MachineCode, VReg};
use ir_core::{Block, EntityRef};

use super::LinearScan;
use super::header::Candidate;
use super::loops::Loop;
use super::tables::{Outlook, Position, Traits};

/// How many levels further in a loop may be, and how many mentions it may have, to be looked at.
const INNER_DEPTH: u32 = 2;
const INNER_SIZE: u32 = 200;

/// The share of the iterations in which a block must run for its needs to count.
const OFTEN: f32 = 0.1;

/// The weight of a candidate before any use is counted. It tells candidates from other values.
pub const LISTED: f32 = f32::MIN_POSITIVE;

/// How many registers of a file the loop's own values need at once, those that stand for its parameters aside.
#[derive(Clone, Copy, Default)]
pub struct Pressure {
    pub any: u32,
    /// For those that cross calls.
    pub preserved: u32,
}

/// A survey under way.
struct Survey {
    /// The end of the loop.
    end: Position,
    position: Position,
    /// The share of the iterations in which the current block runs, at most 1.
    share: f32,
    now: [Pressure; 2],
    peak: [Pressure; 2],
}

impl LinearScan {
    /// Adds the earlier values that the current loop uses to the candidates, and weighs all candidates. A parameter
    /// is weighed under its leader, by every mention of its group.
    pub(super) fn survey(&mut self, code: &MachineCode) -> [Pressure; 2] {
        let around = self.tables.loops.states[self.around];
        let iterations = self.tables.blocks[self.block].frequency;
        let (end, none) = (self.tables.blocks[around.last].end, [Pressure::default(); 2]);
        let mut survey = Survey { end, position: 0, share: 1.0, now: none, peak: none };
        let mut block = self.block;
        while block <= around.last {
            let state = &self.tables.blocks[block];
            if state.is_header && self.is_passed_over(state.around) {
                block = self.tables.loops.states[state.around].last;
            } else if state.start != state.end {
                (survey.position, survey.share) = (state.start, (state.frequency / iterations).min(1.0));
                self.survey_block(code, block, &mut survey);
            }
            block = Block::new(block.index() + 1);
        }
        survey.peak
    }

    fn is_passed_over(&self, inner: Loop) -> bool {
        let state = &self.tables.loops.states[inner];
        let size = self.tables.blocks[state.last].end - self.tables.blocks[state.header].start;
        inner != self.around
            && (size > INNER_SIZE || state.depth > self.tables.loops.states[self.around].depth + INNER_DEPTH)
    }

    #[inline(always)]
    fn survey_block(&mut self, code: &MachineCode, block: Block, survey: &mut Survey) {
        let (data, share) = (&code.blocks[block], survey.share);
        for &param in &code.edge_values[data.params.range()] {
            self.survey_mention(param, 0.0, survey);
        }
        for inst in &code.insts.as_values_slice()[data.insts.range()] {
            for operand in &code.operands[inst.operands.range()] {
                self.survey_mention(operand.vreg, share, survey);
            }
        }
        // Passing a value on costs nothing if it stays in its slot.
        for &arg in &code.edge_values[data.args.range()] {
            self.survey_mention(arg, 0.0, survey);
        }
    }

    #[inline(always)]
    fn survey_mention(&mut self, vreg: VReg, weight: f32, survey: &mut Survey) {
        let (value, position) = (&self.tables.values[vreg], survey.position);
        survey.position += 1;
        if value.def < self.loop_start || value.is(Traits::CONSTANT) {
            if self.weights[vreg] == 0.0 && weight > 0.0 {
                self.candidates.push(Candidate::new(vreg, None, false));
            }
            self.weights[vreg] += weight;
            return;
        }
        if self.weights[value.leader] > 0.0 {
            self.weights[value.leader] += weight;
            return;
        }
        let (now, peak) = (&mut survey.now[value.class as usize], &mut survey.peak[value.class as usize]);
        let crosses = || u32::from(self.tables.mention(value.def).outlook().contains(Outlook::CROSSES_CALL));
        if value.def == position {
            (now.any, now.preserved) = (now.any + 1, now.preserved + crosses());
            if survey.share >= OFTEN {
                (peak.any, peak.preserved) = (peak.any.max(now.any), peak.preserved.max(now.preserved));
            }
        }
        if self.tables.mention(position).next >= survey.end {
            (now.any, now.preserved) = (now.any.saturating_sub(1), now.preserved.saturating_sub(crosses()));
        }
    }
}

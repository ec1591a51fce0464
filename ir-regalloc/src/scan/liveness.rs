//! Liveness and next-use analysis, the backward pass: chains the uses of each value, marks where it dies, and collects
//! hints.
//!
//! One pass is enough because liveness here ignores the backward edges of enclosing loops. The walk adds the rule
//! that what was defined before a loop stays live throughout it. The sets are one word wide: values whose intervals
//! do not overlap share a bit, and a value that gets none is live up to its last use. Linear time.
//! Boissinot et al., "A Non-iterative Data-Flow Algorithm for Computing Liveness Sets in Strict SSA Programs", 2011.

use core::hint::select_unpredictable as select;

use ir_core::machine::{Constraint, MachineBlock, MachineCode, Operand, RegSet, VReg};
use ir_core::{Block, EntityRef, EntityVec};

use super::loops::Loops;
use super::tables::{BlockState, Mention, NEVER, Position, Prospect, RangeFlags, Tables, Traits, Value, ValueSet};
use crate::registers::only;

/// A successor that runs less often than this share of its predecessor does not count as likely.
const LIKELY: f32 = 0.2;

/// Fills in the tables.
#[inline(never)]
pub(super) fn analyze(code: &MachineCode, tables: &mut Tables) {
    let Tables { values, mentions, blocks, loops, contested, .. } = tables;
    let mut pass = Pass {
        values: values.as_mut_slice(),
        mentions,
        position: (code.operands.len() + code.edge_values.len() + 1) as Position,
        block: Block::ENTRY,
        block_end: 0,
        next_call: NEVER,
        calls: 0,
        unassigned: ValueSet::MAX,
        ahead: Prospect::default(),
        crossing_fixed: 0,
        contested: RegSet::EMPTY,
    };
    for (index, data) in code.blocks.as_values_slice().iter().enumerate().rev() {
        pass.block(code, Block::new(index), data, blocks, loops);
    }
    *contested = pass.contested;
}

struct Pass<'a> {
    values: &'a mut [Value],
    mentions: &'a mut [Mention],
    /// The position of the mention that was seen last.
    position: Position,
    block: Block,
    block_end: Position,
    /// The position just after the uses of the next call in code order.
    next_call: Position,
    /// How many calls have been seen in this block.
    calls: u32,
    unassigned: ValueSet,
    ahead: Prospect,
    crossing_fixed: ValueSet,
    contested: RegSet,
}

impl Pass<'_> {
    #[inline(always)]
    fn block(
        &mut self,
        code: &MachineCode,
        block: Block,
        data: &MachineBlock,
        blocks: &mut EntityVec<Block, BlockState>,
        loops: &mut Loops,
    ) {
        (self.block, self.block_end) = (block, self.position);
        self.calls = 0;
        self.join(&code.edges[data.successors.range()], data.frequency, blocks, loops);
        blocks[block].live_out = self.ahead.live;
        if data.args.len > 0 {
            let target = code.edges[data.successors.start as usize];
            for (&arg, &param) in code.edge_values[data.args.range()].iter().zip(code.params(target)).rev() {
                self.pass_on(arg, param, target <= block);
            }
        }
        for inst in code.insts.as_values_slice()[data.insts.range()].iter().rev() {
            if !inst.clobbers.is_empty() {
                self.clobbering_inst(code, &code.operands[inst.operands.range()], inst.clobbers);
            } else if inst.operands.len > 0 {
                self.operands(&code.operands[inst.operands.range()]);
            }
        }
        let state = &mut blocks[block];
        if data.params.len > 0 {
            for &param in code.edge_values[data.params.range()].iter().rev() {
                let value = &mut self.values[param.index()];
                if self.ahead.urgent & value.mask != 0 {
                    value.traits |= Traits::URGENT;
                }
                self.define(param, RangeFlags::ON_EDGE);
            }
        }
        (state.start, state.end) = (self.position, self.block_end);
        state.ahead = self.ahead;
        if self.calls > 0 {
            loops.states[state.around].calls += self.calls as f32 * state.frequency;
        }
        if state.is_header | state.is_side_entry {
            enter_loop(state, loops);
        }
    }

    /// Finds what lies ahead of the end of the current block.
    #[inline(always)]
    fn join(&mut self, successors: &[Block], frequency: f32, blocks: &EntityVec<Block, BlockState>, loops: &Loops) {
        let mut ahead = Prospect::default();
        for &successor in successors {
            if successor <= self.block {
                ahead.nears_latch = true;
                continue;
            }
            let state = &blocks[successor];
            ahead.live |= state.ahead.live;
            if state.is_side_entry {
                let entered = loops.outermost(state.around, self.block);
                ahead.live |= entered.map_or(0, |entered| entered.live_in & !self.unassigned);
            }
            if state.frequency >= frequency * LIKELY {
                ahead.crossing |= state.ahead.crossing;
                ahead.urgent |= state.ahead.urgent;
                ahead.nears_latch |= state.ahead.nears_latch;
            }
        }
        self.ahead = ahead;
    }

    #[inline(always)]
    fn operands(&mut self, operands: &[Operand]) {
        // The use whose register a definition takes over, and that definition.
        let mut reuse = (usize::MAX, VReg::default());
        for (index, operand) in operands.iter().enumerate().rev() {
            if operand.is_def() {
                self.define(operand.vreg, RangeFlags::empty());
                match operand.constraint {
                    Constraint::Reuse(input) => reuse = (input.into(), operand.vreg),
                    Constraint::ReuseCommutative => reuse = (0, operand.vreg),
                    _ => {}
                }
            } else {
                let dies = self.read(operand.vreg, RangeFlags::empty());
                if let Constraint::Fixed(reg) = operand.constraint {
                    self.values[operand.vreg.index()].hint = Some(reg);
                    self.note_fixed(only(reg), operand.vreg);
                } else if index == reuse.0 && dies {
                    self.follow(operand.vreg, reuse.1);
                }
            }
        }
    }

    /// Notes that an instruction other than a call takes registers from all that is live but `user`.
    #[inline(always)]
    fn note_fixed(&mut self, regs: RegSet, user: VReg) {
        let others = self.ahead.live & !self.values[user.index()].mask;
        if others != 0 {
            self.crossing_fixed |= others;
            self.contested |= regs;
        }
    }

    #[inline(always)]
    fn clobbering_inst(&mut self, code: &MachineCode, operands: &[Operand], clobbers: RegSet) {
        let mut uses = operands;
        while let [rest @ .., def] = uses
            && def.is_def()
        {
            self.define(def.vreg, RangeFlags::empty());
            uses = rest;
        }
        if crate::is_call(code, clobbers) {
            (self.calls, self.next_call) = (self.calls + 1, self.position);
            self.ahead = Prospect { crossing: self.ahead.live, urgent: 0, nears_latch: false, ..self.ahead };
        } else {
            self.crossing_fixed |= self.ahead.live;
            self.contested |= clobbers;
        }
        for operand in uses.iter().rev() {
            self.read(operand.vreg, RangeFlags::empty());
            if let Constraint::Fixed(reg) = operand.constraint {
                self.values[operand.vreg.index()].hint = Some(reg);
            }
        }
    }

    /// Notes a use, and says whether a value other than a constant dies there.
    #[inline(always)]
    fn read(&mut self, vreg: VReg, range_flags: RangeFlags) -> bool {
        self.position -= 1;
        let value = &mut self.values[vreg.index()];
        let next = core::mem::replace(&mut value.next_use, self.position);
        let mention = &mut self.mentions[self.position as usize];
        if value.mask == ValueSet::MAX {
            // A constant is kept for the rest of its block, or for a whole loop if the header wants it.
            *mention =
                Mention::new(vreg, next, self.block, range_flags | when(next >= self.block_end, RangeFlags::DIES));
            return false;
        }
        // Every other use is a last one, so this is better done without a branch.
        let is_last = next == NEVER;
        let fresh = select(is_last, self.unassigned & self.unassigned.wrapping_neg(), 0);
        self.unassigned ^= fresh;
        value.mask |= fresh;
        value.def = value.def.max(self.position);
        let dies = is_last | (value.mask & !self.ahead.live != 0);
        let crosses = when(value.mask & self.ahead.crossing != 0, RangeFlags::CROSSES_CALL);
        *mention = Mention::new(vreg, next, self.block, range_flags | crosses | when(dies, RangeFlags::DIES));
        self.ahead.live |= value.mask;
        self.ahead.urgent |= value.mask;
        dies
    }

    #[inline(always)]
    fn define(&mut self, vreg: VReg, mut range_flags: RangeFlags) {
        self.position -= 1;
        let value = &mut self.values[vreg.index()];
        let (last_use, mask) = (core::mem::replace(&mut value.def, self.position), value.mask);
        if (self.ahead.crossing | self.crossing_fixed) & mask != 0 || mask == 0 && last_use >= self.next_call {
            if mask & !self.ahead.crossing == 0 {
                range_flags |= RangeFlags::CROSSES_CALL;
                value.traits |= Traits::CROSSES_CALL;
            }
            range_flags |= when(self.crossing_fixed & mask != 0, RangeFlags::CROSSES_FIXED);
            self.ahead.crossing &= !mask;
            self.crossing_fixed &= !mask;
        }
        self.unassigned |= mask;
        self.ahead.live &= !mask;
        self.ahead.urgent &= !mask;
        self.mentions[self.position as usize] = Mention::new(vreg, value.next_use, self.block, range_flags);
    }

    /// Notes that a jump passes `arg` to `param`, which has not been seen if the jump goes backwards.
    #[inline(always)]
    fn pass_on(&mut self, arg: VReg, param: VReg, backwards: bool) {
        let urgent = self.ahead.urgent;
        let dies = self.read(arg, RangeFlags::ON_EDGE);
        // Passing a value on is no more urgent than using what it becomes.
        if !self.values[param.index()].is(Traits::URGENT) {
            self.ahead.urgent = urgent;
        }
        if !dies {
        } else if !backwards {
            self.follow(arg, param);
        } else if self.values[arg.index()].leader != arg && self.values[param.index()].leader == param {
            self.values[param.index()].leader = self.values[arg.index()].leader;
        } else {
            // A copy on every trip costs more than one on the way out.
            self.values[arg.index()].leader = self.values[param.index()].leader;
        }
    }

    /// Makes `dying`, whose register is handed on to `heir`, want the register that `heir` wants.
    #[inline(always)]
    fn follow(&mut self, dying: VReg, heir: VReg) {
        let Value { leader, hint, traits, .. } = self.values[heir.index()];
        let value = &mut self.values[dying.index()];
        value.hint = select(hint.is_none(), value.hint, hint);
        value.leader = select(value.leader == dying, leader, value.leader);
        self.ahead.crossing |= select(traits.contains(Traits::CROSSES_CALL), value.mask, 0);
    }
}

#[inline(always)]
fn when(condition: bool, range_flags: RangeFlags) -> RangeFlags {
    RangeFlags::from_bits_retain(u32::from(condition) * range_flags.bits())
}

/// Adds an entry to the summary of its loop, and at the header adds that to the summary of the next loop out.
fn enter_loop(entry: &mut BlockState, loops: &mut Loops) {
    let inner = &mut loops.states[entry.around];
    inner.live_in |= entry.ahead.live;
    if !entry.is_header {
        return;
    }
    (entry.ahead.live, entry.ahead.nears_latch) = (inner.live_in, false);
    if inner.calls >= entry.frequency * LIKELY {
        entry.ahead.crossing = inner.live_in;
    }
    let inner = *inner;
    let outer = &mut loops.states[inner.parent];
    outer.calls += inner.calls;
    if inner.first_entry < outer.header {
        outer.live_in |= inner.live_in;
    }
}

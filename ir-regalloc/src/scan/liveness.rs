//! The backward pass: chains the uses of each value, marks where it dies, and collects hints.
//!
//! One pass is enough because liveness here ignores the backward edges of enclosing loops. The walk adds the rule
//! that what was defined before a loop stays live throughout it. The sets are one word wide: values whose intervals
//! do not overlap share a bit, and a value that gets none is live up to its last use. Linear time.
//! Boissinot et al., "A Non-iterative Data-Flow Algorithm for Computing Liveness Sets in Strict SSA Programs", 2011.

use ir_core::machine::{Constraint, Inst, MachineCode, Operand, OperandRole, RegSet, VReg};
use ir_core::{Block, Span};

use super::loops::Loop;
use super::tables::{Mention, NEVER, Outlook, Position, Tables, Traits, ValueSet, frequency};

/// The most operands that an unconstrained instruction has. A file needs at least this many registers.
const MAX_PLAIN_OPERANDS: usize = 4;

/// A successor that runs less often than this share of its predecessor does not count as likely.
const LIKELY: f32 = 0.2;

/// Fills in the tables. Unless `THOROUGH`, no value gets a bit.
pub fn analyze<const THOROUGH: bool>(code: &MachineCode, tables: &mut Tables) {
    let position = tables.mentions.len() as Position;
    let mut pass = Pass::<THOROUGH> {
        code,
        tables,
        position,
        block: Block::ENTRY,
        block_end: position,
        in_loop: false,
        next_call: NEVER,
        calls: 0,
        unassigned: ValueSet::MAX,
        live: 0,
        crossing: 0,
        crossing_fixed: 0,
        urgent: 0,
        nears_latch: false,
    };
    for block in code.blocks.keys().rev() {
        pass.block(block);
    }
}

struct Pass<'a, const THOROUGH: bool> {
    code: &'a MachineCode,
    tables: &'a mut Tables,
    /// The position of the mention that was seen last.
    position: Position,
    block: Block,
    block_end: Position,
    in_loop: bool,
    /// The position just after the uses of the next call in code order.
    next_call: Position,
    /// How many calls have been seen in this block.
    calls: u32,
    unassigned: ValueSet,
    live: ValueSet,
    crossing: ValueSet,
    crossing_fixed: ValueSet,
    urgent: ValueSet,
    nears_latch: bool,
}

impl<const THOROUGH: bool> Pass<'_, THOROUGH> {
    #[inline]
    fn block(&mut self, block: Block) {
        let code = self.code;
        (self.block, self.block_end, self.calls) = (block, self.position, 0);
        let around = self.tables.loops.around[block];
        self.in_loop = around != Loop::ROOT;
        let constants = self.tables.loop_constants.len();
        if THOROUGH {
            self.join_successors();
        }
        if let args @ [_, ..] = code.args(block) {
            for (&arg, &param) in args.iter().zip(code.params(code.successors(block)[0])).rev() {
                let urgent = self.urgent;
                if self.read(arg, Outlook::ARGUMENT) {
                    self.follow(arg, param);
                }
                // Passing a value on is no more urgent than using what it becomes.
                if THOROUGH && !self.tables.values[param].is(Traits::URGENT) {
                    self.urgent = urgent;
                }
            }
        }
        for inst in code.insts(block).rev() {
            self.inst(inst);
        }
        for &param in code.params(block).iter().rev() {
            let value = &mut self.tables.values[param];
            if THOROUGH && self.urgent & value.mask() != 0 {
                value.traits |= Traits::URGENT;
            }
            self.define(param);
        }
        let state = &mut self.tables.blocks[block];
        (state.start, state.end) = (self.position, self.block_end);
        if THOROUGH {
            (state.live_in, state.crossing, state.urgent) = (self.live, self.crossing, self.urgent);
            state.nears_latch = self.nears_latch && self.calls == 0;
            if self.in_loop {
                self.add_to_loop(around, Span::between(constants, self.tables.loop_constants.len()));
            }
        }
    }

    #[inline]
    fn join_successors(&mut self) {
        let Tables { blocks, loops, .. } = &*self.tables;
        let (mut live, mut crossing, mut urgent) = (0, 0, 0);
        let likely = self.code.blocks[self.block].frequency * LIKELY;
        self.nears_latch = false;
        for &successor in self.code.successors(self.block) {
            // A block that has not been seen has empty sets.
            let state = &blocks[successor];
            live |= state.live_in;
            if successor > self.block
                && let Some(entered) = loops.outermost(successor, self.block)
            {
                live |= loops.states[entered].live_in;
            }
            let data = &self.code.blocks[successor];
            if data.frequency >= likely {
                self.nears_latch |= state.nears_latch || successor <= self.block;
                urgent |= state.urgent;
                crossing |= state.crossing;
            }
        }
        self.live = live & !self.unassigned;
        (self.crossing, self.urgent) = (crossing & self.live, urgent & self.live);
    }

    /// Adds the block to the summary of its loop, and at the header adds that to the summary of the next loop out.
    fn add_to_loop(&mut self, around: Loop, constants: Span) {
        let (code, block) = (self.code, self.block);
        let Tables { blocks, loops, .. } = &mut *self.tables;
        let state = &mut loops.states[around];
        state.calls += self.calls as f32 * frequency(code, block);
        state.constants = joined(state.constants, constants);
        if block != state.header {
            if let Some(&outside) = code.predecessors(block).iter().min().filter(|&&first| first < state.header) {
                state.side_entry = state.side_entry.min(outside);
                state.live_in |= self.live;
            }
            return;
        }
        state.live_in |= self.live;
        let inner = *state;
        if inner.calls >= frequency(code, block) * LIKELY {
            blocks[block].crossing = self.live;
        }
        let outer = &mut loops.states[inner.parent];
        outer.calls += inner.calls;
        outer.constants = joined(outer.constants, inner.constants);
        let first_entry = code.predecessors(block).iter().fold(inner.side_entry, |first, &other| first.min(other));
        if first_entry < outer.header {
            outer.side_entry = outer.side_entry.min(first_entry);
            outer.live_in |= inner.live_in;
        }
    }

    #[inline(always)]
    fn inst(&mut self, inst: Inst) {
        let data = &self.code.insts[inst];
        let operands = &self.code.operands[data.operands.range()];
        let mut uses = operands;
        let mut plain = data.clobbers.is_empty() && operands.len() <= MAX_PLAIN_OPERANDS;
        if let [rest @ .., last] = operands
            && last.role == OperandRole::Def
        {
            plain &= !matches!(last.constraint, Constraint::Fixed(_));
            uses = rest;
        }
        if !(plain
            && uses.iter().all(|it| it.role == OperandRole::Use && !matches!(it.constraint, Constraint::Fixed(_))))
        {
            return self.constrained_inst(inst, operands, data.clobbers);
        }
        let Some(def) = operands.get(uses.len()) else {
            for operand in uses.iter().rev() {
                self.read(operand.vreg, Outlook::empty());
            }
            return;
        };
        self.define(def.vreg);
        let reused = match def.constraint {
            Constraint::Reuse(index) => index.into(),
            Constraint::ReuseCommutative => 0,
            _ => usize::MAX,
        };
        for (index, operand) in uses.iter().enumerate().rev() {
            if self.read(operand.vreg, Outlook::empty()) && index == reused {
                self.follow(operand.vreg, def.vreg);
            }
        }
    }

    #[inline(never)]
    fn constrained_inst(&mut self, inst: Inst, operands: &[Operand], clobbers: RegSet) {
        self.tables.constrained[inst] = true;
        let (uses, defs) = operands.split_at(operands.partition_point(|operand| !operand.is_def()));
        let mut taken = clobbers;
        for operand in defs.iter().rev() {
            self.define(operand.vreg);
            if let Constraint::Fixed(reg) = operand.constraint {
                taken = taken.with(reg);
            }
        }
        let is_call = is_call(self.code, clobbers);
        if is_call {
            self.calls += 1;
            self.next_call = self.position;
            (self.crossing, self.urgent) = (self.live, 0);
        }
        let survivors = self.live;
        for operand in uses.iter().rev() {
            self.read(operand.vreg, Outlook::empty());
            if let Constraint::Fixed(reg) = operand.constraint {
                self.tables.values[operand.vreg].hint = Some(reg);
                taken = taken.with(reg);
            }
        }
        if THOROUGH && !is_call && !taken.is_empty() && survivors != 0 && inst != Inst::default() {
            self.crossing_fixed |= survivors;
            self.tables.contested |= taken;
        }
    }

    /// Notes a use, and says whether the value dies there.
    #[inline(always)]
    fn read(&mut self, vreg: VReg, mut outlook: Outlook) -> bool {
        self.position -= 1;
        let value = &mut self.tables.values[vreg];
        let next = core::mem::replace(&mut value.next_use, self.position);
        let mut dies = next == NEVER;
        if dies {
            value.last_use = self.position;
        }
        if value.is(Traits::CONSTANT) {
            dies = next >= self.block_end;
            if THOROUGH && self.in_loop {
                self.tables.loop_constants.push(vreg);
            }
        } else if THOROUGH && dies && self.unassigned != 0 {
            value.bit = self.unassigned.trailing_zeros() as u8;
            let mask = value.mask();
            self.unassigned ^= mask;
            self.live |= mask;
            self.urgent |= mask;
        } else if THOROUGH && value.mask() != 0 {
            let mask = value.mask();
            dies = self.live & mask == 0;
            outlook.set(Outlook::CROSSES_CALL, self.crossing & mask != 0);
            self.live |= mask;
            self.urgent |= mask;
        } else if value.last_use >= self.next_call {
            outlook |= Outlook::CROSSES_CALL;
        }
        if dies {
            outlook |= Outlook::DIES;
        }
        self.tables.mentions[self.position as usize] = Mention { next, block: self.block, outlook, passed_in: None };
        dies
    }

    #[inline(always)]
    fn define(&mut self, vreg: VReg) {
        self.position -= 1;
        let value = &mut self.tables.values[vreg];
        value.def = self.position;
        let mut outlook = if value.next_use == NEVER { Outlook::DIES } else { Outlook::empty() };
        let mask = value.mask();
        if THOROUGH && mask != 0 {
            if (self.crossing | self.crossing_fixed) & mask != 0 {
                outlook.set(Outlook::CROSSES_CALL, self.crossing & mask != 0);
                value.traits.set(Traits::CROSSES_FIXED, self.crossing_fixed & mask != 0);
                self.crossing &= !mask;
                self.crossing_fixed &= !mask;
            }
            self.unassigned |= mask;
            self.live &= !mask;
            self.urgent &= !mask;
        } else if value.last_use >= self.next_call {
            outlook |= Outlook::CROSSES_CALL;
        }
        self.tables.mentions[self.position as usize] =
            Mention { next: value.next_use, block: self.block, outlook, passed_in: None };
    }

    /// Makes `dying`, whose register is handed on to `heir`, want the register that `heir` wants.
    #[inline(always)]
    fn follow(&mut self, dying: VReg, heir: VReg) {
        let Tables { values, mentions, .. } = &mut *self.tables;
        let (leader, hint, heir_def) = (values[heir].leader, values[heir].hint, values[heir].def);
        let value = &mut values[dying];
        if value.is(Traits::CONSTANT) {
            return;
        }
        value.hint = hint.or(value.hint);
        if value.leader == dying {
            value.leader = leader;
        } else if heir_def == 0 && leader == heir {
            // The parameter of a loop, met on the backward edge, joins the group that its argument is already in.
            values[heir].leader = value.leader;
            return;
        }
        if THOROUGH && heir_def != 0 && mentions[heir_def as usize].outlook.contains(Outlook::CROSSES_CALL) {
            self.crossing |= value.mask();
        }
    }
}

/// Whether an instruction overwrites most of the registers that a callee need not preserve.
#[inline]
fn is_call(code: &MachineCode, clobbers: RegSet) -> bool {
    let volatile = code.allocatable - code.preserved;
    (volatile & clobbers).len() > (volatile - clobbers).len()
}

/// Two adjacent spans as one.
fn joined(first: Span, second: Span) -> Span {
    if first.len == 0 { second } else { Span { start: first.start, len: first.len + second.len } }
}

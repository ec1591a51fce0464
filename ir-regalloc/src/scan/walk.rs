//! The forward walk over blocks, and over the instructions that ask for nothing special.

use alloc::format;
use alloc::vec::Vec;

use ir_core::machine::{
    CodegenError, Constraint, EditKind, Inst, Location, MachineCode, MoveSource, Operand, OperandRole, ParallelMoves,
    Reg, RegSet, VReg,
};
use ir_core::{Block, Type};

use super::edges::EdgeCopy;
use super::header::Candidate;
use super::loops::Loop;
use super::merge::Arrival;
use super::registers::Registers;
use super::slots::Slots;
use super::tables::{NEVER, Outlook, Position, Tables, Traits, Value, ValueSet};

/// A place where a value leaves a register without having been stored. It becomes a store only if the value turns
/// out to be read back, and is not better stored at its definition.
#[derive(Clone, Copy, Debug)]
pub struct Departure {
    pub vreg: VReg,
    pub block: Block,
    pub position: Position,
}

/// Something that must happen before an instruction.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// An edit, in which slots still bear the names of their values.
    Edit(EditKind),
    /// The departure of this value from this register.
    Departure(VReg, Reg),
}

/// The state of the walk, and all the scratch memory of an allocator.
#[derive(Default)]
pub struct Scan<const THOROUGH: bool> {
    pub tables: Tables,
    pub regs: Registers,
    pub locations: Vec<Location>,
    pub commuted: Vec<Inst>,
    pub steps: Vec<(Inst, Step)>,
    pub departures: Vec<Departure>,
    pub edge_copies: Vec<EdgeCopy>,
    /// The indices of the operands that were left in their slots.
    pub spilled_operands: Vec<u32>,
    pub moves: ParallelMoves,
    pub candidates: Vec<Candidate>,
    pub arrivals: Vec<Arrival>,
    pub slots: Slots,
    /// The value that holds each bit of a [`ValueSet`] at this point.
    pub bit_owners: Vec<VReg>,
    /// For each file, the widest type in the function.
    pub widest: Option<[Type; 2]>,

    pub block: Block,
    pub inst: Inst,
    /// The position of the next mention.
    pub position: Position,
    /// The innermost loop.
    pub around: Loop,
    /// What was defined before this position is live throughout the current loop.
    pub loop_start: Position,
    /// The registers that the current loop's header has handed out.
    pub reserved: RegSet,

    pub allocatable: RegSet,
    pub preserved: RegSet,
    pub used: RegSet,
    /// The first instruction that wanted more registers than there are.
    pub starved: Option<Inst>,
}

impl<const THOROUGH: bool> Scan<THOROUGH> {
    pub fn walk(&mut self, code: &MachineCode) -> Result<(), CodegenError> {
        self.regs.reset();
        self.locations.clear();
        self.locations.resize(code.operands.len(), Location::Reg(Reg::int(0)));
        self.commuted.clear();
        self.steps.clear();
        self.departures.clear();
        self.edge_copies.clear();
        self.spilled_operands.clear();
        self.bit_owners.resize(ValueSet::BITS as usize, VReg::default());
        (self.allocatable, self.preserved) = (code.allocatable, code.preserved);
        (self.used, self.starved, self.widest, self.around, self.loop_start, self.reserved) = Default::default();

        for block in code.blocks.keys() {
            self.enter(code, block);
            for inst in code.insts(block) {
                self.inst = inst;
                if self.tables.constrained[inst] {
                    self.constrained_inst(code);
                } else {
                    let span = code.insts[inst].operands;
                    self.plain_inst(code, span.start as usize, &code.operands[span.range()]);
                }
            }
            if let Some(inst) = self.starved {
                return Err(CodegenError::Allocation(format!("{inst} needs more registers than there are")));
            }
            self.leave(code, block);
        }
        Ok(())
    }

    #[inline(always)]
    fn enter(&mut self, code: &MachineCode, block: Block) {
        let data = &code.blocks[block];
        self.block = block;
        self.inst = Inst::from_u32(data.insts.start);
        self.position = self.tables.blocks[block].start;
        let around = self.tables.loops.around[block];
        if around != self.around {
            self.switch_loop(around);
        }
        match code.predecessors(block) {
            &[only] if data.params.len == 0 && only < block => {
                self.regs.restore(self.tables.blocks[only].exit, &mut self.tables.values);
                self.drop_dead(self.loop_start);
            }
            _ => self.merge(code, block),
        }
    }

    /// Makes a loop the current one, with the homes that its header has settled, if it has been passed.
    fn switch_loop(&mut self, around: Loop) {
        if THOROUGH {
            for (_, vreg) in self.regs.contents(self.tables.loops.states[self.around].settled) {
                let leader = self.tables.values[vreg].leader;
                self.tables.values[leader].traits -= Traits::SETTLED;
            }
        }
        self.around = around;
        self.loop_start = self.tables.start_of(around);
        self.claim_homes();
    }

    /// Makes the registers that the current loop's header holds the homes of their values.
    pub fn claim_homes(&mut self) {
        let settled = self.tables.loops.states[self.around].settled;
        self.reserved = settled.occupied;
        for (reg, vreg) in self.regs.contents(settled) {
            let leader = self.tables.values[vreg].leader;
            let leader = &mut self.tables.values[leader];
            leader.home = Some(reg);
            leader.traits |= Traits::SETTLED;
        }
    }

    /// Whether a value may be live at the start of the current block, given that all from before `loop_start` are.
    #[inline]
    pub fn is_live_in(&self, value: &Value, loop_start: Position) -> bool {
        let mask = value.mask();
        let used_ahead = if THOROUGH && mask != 0 {
            self.tables.blocks[self.block].live_in & mask != 0
        } else {
            !value.is(Traits::CONSTANT)
        };
        used_ahead && value.next_use != NEVER || value.def < loop_start
    }

    /// Frees the registers of the values that are not live at the start of the current block.
    #[inline]
    pub fn drop_dead(&mut self, loop_start: Position) {
        let is_dead = |&reg: &Reg| !self.is_live_in(&self.tables.values[self.regs.holder(reg)], loop_start);
        let dead = self.regs.occupied.iter().filter(is_dead).collect();
        self.regs.release(dead, &mut self.tables.values);
    }

    #[inline(always)]
    fn leave(&mut self, code: &MachineCode, block: Block) {
        for &arg in code.args(block) {
            self.tables.mentions[self.position as usize].passed_in = self.tables.values[arg].reg;
            self.pass_use(arg);
        }
        match code.successors(block) {
            [] => {}
            &[header] if header <= block => self.close_loop(code, header),
            _ => self.tables.blocks[block].exit = self.regs.snapshot(),
        }
    }

    /// Steps over a use, and says whether the value is dead after it.
    #[inline(always)]
    pub fn pass_use(&mut self, vreg: VReg) -> bool {
        let mention = self.tables.mentions[self.position as usize];
        self.position += 1;
        let value = &mut self.tables.values[vreg];
        value.next_use = mention.next;
        mention.outlook.contains(Outlook::DIES) && value.def >= self.loop_start
    }

    /// An instruction with a few uses that may be in any register, and at most one definition.
    #[inline(always)]
    fn plain_inst(&mut self, code: &MachineCode, first: usize, operands: &[Operand]) {
        let (mut read, mut dying) = (RegSet::EMPTY, RegSet::EMPTY);
        for (index, operand) in (first..).zip(operands) {
            if operand.role == OperandRole::Def {
                return self.plain_def(code, first, index, read, dying);
            }
            let reg = match self.tables.values[operand.vreg].reg {
                Some(reg) => reg,
                None => match self.fetch(code, index, read) {
                    Some(reg) => reg,
                    None => {
                        self.pass_use(operand.vreg);
                        continue;
                    }
                },
            };
            self.locations[index] = Location::Reg(reg);
            read = read.with(reg);
            if self.pass_use(operand.vreg) {
                dying = dying.with(reg);
            }
        }
        self.regs.release(dying, &mut self.tables.values);
    }

    /// Brings the value of a use into a register outside `blocked`, or leaves the operand in its slot.
    #[inline(never)]
    fn fetch(&mut self, code: &MachineCode, index: usize, blocked: RegSet) -> Option<Reg> {
        let Operand { vreg, constraint, .. } = code.operands[index];
        let from = self.tables.backing(vreg);
        if constraint == Constraint::RegOrSpill && from != MoveSource::Constant(vreg) && !self.worth_loading(vreg) {
            self.leave_in_slot(index, vreg);
            return None;
        }
        let outlook = self.tables.mentions[self.position as usize].outlook;
        let reg = self.choose(code, vreg, outlook, blocked);
        self.evict(reg);
        self.emit(from.to_reg(self.tables.values[vreg].ty, reg));
        self.adopt(vreg, reg);
        Some(reg)
    }

    /// Records that a value has been reloaded or rematerialized.
    #[inline]
    pub fn adopt(&mut self, vreg: VReg, reg: Reg) {
        let value = &mut self.tables.values[vreg];
        if value.is(Traits::CONSTANT) {
            value.def = self.position;
        }
        self.regs.place(reg, vreg, value, false);
        self.used = self.used.with(reg);
    }

    pub fn leave_in_slot(&mut self, index: usize, vreg: VReg) {
        self.tables.values[vreg].traits |= Traits::SPILLED;
        self.locations[index] = Location::Spill(Tables::slot_name(vreg));
        self.spilled_operands.push(index as u32);
    }

    #[inline(always)]
    fn plain_def(&mut self, code: &MachineCode, first: usize, index: usize, read: RegSet, dying: RegSet) {
        let Operand { vreg, constraint, .. } = code.operands[index];
        let outlook = self.tables.mentions[self.position as usize].outlook;
        let input = match constraint {
            Constraint::Reuse(offset) => Some(first + usize::from(offset)),
            Constraint::ReuseCommutative => {
                if self.should_commute(vreg, first, dying) {
                    self.commute(first);
                }
                Some(first)
            }
            _ => None,
        };
        let reg = match input.map(|input| (input, self.locations[input])) {
            Some((_, Location::Reg(reg))) if dying.contains(reg) => {
                self.regs.release(dying, &mut self.tables.values);
                reg
            }
            Some((input, Location::Reg(from))) => {
                let reg = self.copy_input(code, vreg, outlook, from, read);
                self.locations[input] = Location::Reg(reg);
                self.regs.release(dying, &mut self.tables.values);
                reg
            }
            _ => {
                self.regs.release(dying, &mut self.tables.values);
                let reg = self.choose(code, vreg, outlook, RegSet::EMPTY);
                self.evict(reg);
                reg
            }
        };
        self.locations[index] = Location::Reg(reg);
        self.define(vreg, Some(reg), Inst::from_u32(self.inst.as_u32() + 1));
    }

    /// Whether the second of two commuting uses is the better one to overwrite.
    #[inline]
    fn should_commute(&self, def: VReg, first: usize, dying: RegSet) -> bool {
        let [Location::Reg(left), Location::Reg(right)] = self.locations[first..first + 2] else { return false };
        dying.contains(right) && (!dying.contains(left) || self.wish(def) == Some(right))
    }

    #[inline]
    fn commute(&mut self, first: usize) {
        self.locations.swap(first, first + 1);
        self.commuted.push(self.inst);
    }

    /// Frees a register for a result that overwrites a value which lives on in `from`, and copies the value there.
    #[inline(never)]
    fn copy_input(&mut self, code: &MachineCode, def: VReg, outlook: Outlook, from: Reg, read: RegSet) -> Reg {
        let input = self.regs.holder(from);
        let ty = self.tables.values[input].ty;
        let copy = |to| EditKind::Move { ty, from: Location::Reg(from), to: Location::Reg(to) };
        if self.wish(def) == Some(from) {
            // The result belongs here, so it is the old value that moves.
            let outlook = self.outlook_of(input);
            if let Some(to) = self.free_reg(input, outlook, read) {
                self.emit(copy(to));
                self.used = self.used.with(to);
                self.regs.transfer(from, to, &mut self.tables.values);
                return from;
            }
        }
        let reg = self.choose(code, def, outlook, read.without(from));
        self.evict(reg);
        if reg != from {
            self.emit(copy(reg));
        }
        reg
    }

    /// Steps over the definition of a value, which is in `reg` or else in its slot, and is there before `next`.
    #[inline(always)]
    pub fn define(&mut self, vreg: VReg, reg: Option<Reg>, next: Inst) {
        self.position += 1;
        let value = &mut self.tables.values[vreg];
        (value.def_reg, value.after_def) = (reg, next);
        if THOROUGH && let Some(owner) = self.bit_owners.get_mut(usize::from(value.bit)) {
            *owner = vreg;
        }
        let Some(reg) = reg else { return };
        self.used = self.used.with(reg);
        if value.next_use != NEVER {
            self.regs.place(reg, vreg, value, THOROUGH);
            let leader = value.leader;
            self.tables.values[leader].home.get_or_insert(reg);
        }
    }

    /// Empties a register, if need be, before the current instruction.
    #[inline(always)]
    pub fn evict(&mut self, reg: Reg) {
        if self.regs.occupied.contains(reg) {
            self.evict_from(reg, reg);
        }
    }

    /// Empties an occupied register whose value, until the pending parallel move, is in `origin`.
    pub fn evict_from(&mut self, reg: Reg, origin: Reg) {
        if THOROUGH && self.regs.dirty.contains(reg) {
            let vreg = self.regs.holder(reg);
            self.departures.push(Departure { vreg, block: self.block, position: self.position });
            self.steps.push((self.inst, Step::Departure(vreg, origin)));
        }
        self.regs.release(RegSet::EMPTY.with(reg), &mut self.tables.values);
    }

    #[inline]
    pub fn emit(&mut self, edit: EditKind) {
        self.steps.push((self.inst, Step::Edit(edit)));
    }
}

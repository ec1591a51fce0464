//! The common instruction: a few uses that may be in any register, and at most one definition.

use core::hint::select_unpredictable as select;

use ir_core::Span;
use ir_core::machine::{
    Constraint, EditKind, Inst, Location, MachineCode, MoveSource, Operand, OperandRole, Reg, RegSet, VReg,
};

use super::LinearScan;
use super::tables::RangeFlags;
use crate::registers::only;

impl LinearScan {
    /// Gives the operands their locations, or finds one that needs more and returns false, having at most reloaded.
    #[inline(always)]
    pub(super) fn plain_inst(&mut self, code: &MachineCode, span: Span) -> bool {
        if span.len > crate::MAX_PLAIN_OPERANDS {
            return false;
        }
        let (first, end) = (span.range().start, span.range().end);
        let (mut read, mut dying) = (RegSet::EMPTY, RegSet::EMPTY);
        for index in first..end {
            let operand = &code.operands[index];
            let is_fixed = matches!(operand.constraint, Constraint::Fixed(_));
            if operand.role != OperandRole::Use || is_fixed {
                if operand.role != OperandRole::Def || is_fixed || index + 1 < end {
                    self.position = self.inst_start;
                    return false;
                }
                self.plain_def(operand, first, index, read, dying);
                return true;
            }
            let reg = self.reg_of(operand.vreg).or_else(|| self.fetch(operand, index, read));
            let dies = self.pass_use(operand.vreg);
            if let Some(reg) = reg {
                read = read.with(reg);
                dying |= select(dies, only(reg), RegSet::EMPTY);
                self.locations[index] = Location::Reg(reg);
            }
        }
        self.regs.release(dying);
        true
    }

    /// Brings the value of a use into a register outside `blocked`, or leaves it in its slot.
    #[inline(never)]
    fn fetch(&mut self, operand: &Operand, index: usize, blocked: RegSet) -> Option<Reg> {
        let vreg = operand.vreg;
        let from = self.tables.backing(vreg);
        if operand.constraint == Constraint::RegOrSpill
            && from != MoveSource::Constant(vreg)
            && !self.worth_loading(vreg)
        {
            self.leave_in_slot(index, vreg);
            return None;
        }
        let reg = self.take(vreg, blocked);
        self.emit(from.to_reg(self.tables.values[vreg].ty, reg));
        self.adopt(vreg, reg);
        Some(reg)
    }

    /// Empties the best register outside `blocked` for the value that is mentioned next.
    #[inline(always)]
    fn take(&mut self, vreg: VReg, blocked: RegSet) -> Reg {
        match self.free_reg(vreg, self.tables.mention(self.position).range_flags(), blocked) {
            Some(reg) => reg,
            None => {
                let reg = self.victim(vreg, blocked);
                self.evict(reg, Some(reg));
                reg
            }
        }
    }

    #[inline(always)]
    fn plain_def(&mut self, def: &Operand, first: usize, index: usize, read: RegSet, dying: RegSet) {
        let reg = match def.constraint {
            Constraint::Reuse(offset) => self.overwrite(def.vreg, first + usize::from(offset), read, dying),
            Constraint::ReuseCommutative => {
                if self.should_commute(def.vreg, first, dying) {
                    self.locations.swap(first, first + 1);
                    self.commuted.push(self.inst);
                }
                self.overwrite(def.vreg, first, read, dying)
            }
            _ => {
                self.regs.release(dying);
                self.take(def.vreg, RegSet::EMPTY)
            }
        };
        self.locations[index] = Location::Reg(reg);
        self.define(def.vreg, Some(reg), Inst::from_u32(self.inst.as_u32() + 1));
    }

    /// Whether the second of two commuting uses is the better one to overwrite.
    #[inline(always)]
    fn should_commute(&self, def: VReg, first: usize, dying: RegSet) -> bool {
        let [Location::Reg(left), Location::Reg(right)] = self.locations[first..first + 2] else { return false };
        dying.contains(right) && (!dying.contains(left) || self.wish(def) == Some(right))
    }

    /// Frees the register of the operand `input` for a definition.
    #[inline(always)]
    fn overwrite(&mut self, def: VReg, input: usize, read: RegSet, dying: RegSet) -> Reg {
        let reg = match self.locations[input] {
            Location::Reg(reg) if dying.contains(reg) => reg,
            _ => self.copy_input(def, input, read),
        };
        self.regs.release(dying);
        reg
    }

    /// Separates an input that lives on from the result that would overwrite it, and returns the result's register.
    #[inline(never)]
    fn copy_input(&mut self, def: VReg, input: usize, read: RegSet) -> Reg {
        let Location::Reg(from) = self.locations[input] else { unreachable!("a reused input wants a register") };
        let survivor = self.regs.holder(from);
        let ty = self.tables.values[survivor].ty;
        let copy = |to| EditKind::Move { ty, from: Location::Reg(from), to: Location::Reg(to) };
        // If the result belongs in this register, it is the old value that moves, unless a loop would move it back.
        if self.wish(def) == Some(from)
            && self.tables.values[survivor].def >= self.loop_start
            && let Some(to) = self.free_reg(survivor, self.range_flags_of(survivor) - RangeFlags::DIES, read)
        {
            self.emit(copy(to));
            self.used = self.used.with(to);
            self.regs.transfer(from, to, &mut self.tables.values[survivor].seen_in);
            return from;
        }
        let reg = self.take(def, read.without(from));
        if reg != from {
            self.emit(copy(reg));
            self.locations[input] = Location::Reg(reg);
        }
        reg
    }
}

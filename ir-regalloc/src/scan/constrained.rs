//! Calls, and other instructions with fixed registers, clobbers, temporaries or many operands.
//!
//! All the copies before such an instruction are planned first and made as one parallel move, so the order in which
//! operands claim their registers never costs a copy.

use ir_core::machine::{
    Constraint, Inst, Location, MachineCode, MoveScratch, MoveSource, Operand, OperandRole, Reg, RegSet, VReg,
};

use super::choice::prefer;
use super::tables::{Outlook, Tables, Traits, frequency};
use super::walk::{Scan, Step};

/// The claims of one instruction on the registers.
#[derive(Default)]
struct Claims {
    /// The registers of fixed uses.
    fixed: RegSet,
    /// Those of them whose present values must make way.
    displaced: RegSet,
    /// The registers that some use reads.
    read: RegSet,
    /// Those of them that are read until the end.
    late: RegSet,
    /// The registers that the instruction overwrites.
    written: RegSet,
    /// Those of them that are written before all uses are read.
    early: RegSet,
    /// The registers of values that die here.
    dying: RegSet,
    /// The registers that the parallel move fills with a value that stays there.
    arriving: RegSet,
}

/// The plan for one instruction.
struct Plan {
    claims: Claims,
    /// Where the value of each arriving register is before the parallel move, if that is a register.
    origins: [Option<Reg>; Reg::COUNT],
}

impl<const THOROUGH: bool> Scan<THOROUGH> {
    #[inline(never)]
    pub fn constrained_inst(&mut self, code: &MachineCode) {
        let data = &code.insts[self.inst];
        let first = data.operands.start as usize;
        let operands = &code.operands[data.operands.range()];
        let (uses, defs) = operands.split_at(operands.partition_point(|operand| !operand.is_def()));
        let (start, first_def) = (self.position, first + uses.len());
        let idle = self.allocatable - self.regs.occupied - (self.preserved - self.used);
        let claims = Claims { written: data.clobbers, ..Claims::default() };
        let plan = &mut Plan { claims, origins: [None; Reg::COUNT] };

        let mut floating_defs = false;
        for (index, def) in (first_def..).zip(defs) {
            let Constraint::Fixed(reg) = def.constraint else {
                floating_defs = true;
                continue;
            };
            self.locations[index] = Location::Reg(reg);
            plan.claims.written = plan.claims.written.with(reg);
            if def.role == OperandRole::EarlyDef {
                plan.claims.early = plan.claims.early.with(reg);
            }
        }
        let mut floating_uses = false;
        for (index, operand) in (first..).zip(uses) {
            match operand.constraint {
                Constraint::Fixed(reg) => self.fixed_use(plan, index, *operand, reg),
                _ => floating_uses = true,
            }
        }
        if floating_uses {
            for (index, &operand) in (first..).zip(uses) {
                let is_constant = self.tables.values[operand.vreg].is(Traits::CONSTANT);
                if operand.constraint == Constraint::Reg || operand.constraint == Constraint::RegOrSpill && is_constant
                {
                    self.register_use(code, plan, index, operand);
                }
            }
        }
        for operand in uses {
            if self.pass_use(operand.vreg)
                && let Some(reg) = self.tables.values[operand.vreg].reg
            {
                plan.claims.dying = plan.claims.dying.with(reg);
            }
        }
        let after_uses = core::mem::replace(&mut self.position, start);
        if floating_defs {
            for (offset, &def) in defs.iter().enumerate() {
                self.early_def(code, plan, first, first_def + offset, def);
            }
        }
        if floating_uses {
            for (index, &operand) in (first..).zip(uses) {
                if operand.constraint == Constraint::RegOrSpill
                    && !self.tables.values[operand.vreg].is(Traits::CONSTANT)
                {
                    self.flexible_use(plan, index, operand);
                }
            }
        }
        self.regs.release(plan.claims.dying, &mut self.tables.values);
        self.rescue(code, plan, code.returns_twice && !data.clobbers.is_empty());
        if floating_defs {
            for (index, &def) in (first_def..).zip(defs) {
                if (def.role, def.constraint) == (OperandRole::Def, Constraint::Reg) {
                    let reg = self.claim(
                        code,
                        plan,
                        def.vreg,
                        self.outlook_at_def(def.vreg),
                        plan.claims.written | plan.claims.late,
                    );
                    plan.claims.written = plan.claims.written.with(reg);
                    self.locations[index] = Location::Reg(reg);
                }
            }
        }
        self.flush_moves(code, idle - plan.claims.read);

        self.position = after_uses;
        for (index, def) in (first_def..).zip(defs) {
            if let Location::Reg(reg) = self.locations[index]
                && self.starved.is_none()
            {
                self.define(def.vreg, Some(reg), Inst::from_u32(self.inst.as_u32() + 1));
            }
        }
    }

    fn outlook_at_def(&self, vreg: VReg) -> Outlook {
        self.tables.mentions[self.tables.values[vreg].def as usize].outlook
    }

    /// Adds a copy of a value, from where it is before the parallel move, to `to`. Returns the register that it is from.
    #[inline]
    fn copy_to(&mut self, plan: &Plan, vreg: VReg, to: Reg) -> Option<Reg> {
        let origin = self.tables.values[vreg].reg.and_then(|reg| plan.origin(reg));
        let from = origin.map_or_else(|| self.tables.backing(vreg), MoveSource::Reg);
        self.moves.add(self.tables.values[vreg].ty, from, Location::Reg(to));
        self.used = self.used.with(to);
        origin
    }

    /// Makes the free register `to` the place of a value.
    fn relocate(&mut self, plan: &mut Plan, vreg: VReg, to: Reg) {
        plan.origins[to.index()] = self.copy_to(plan, vreg, to);
        plan.claims.arriving = plan.claims.arriving.with(to);
        match self.tables.values[vreg].reg {
            Some(from) => {
                self.regs.transfer(from, to, &mut self.tables.values);
                plan.claims.displaced = plan.claims.displaced.without(from);
            }
            None => self.adopt(vreg, to),
        }
    }

    /// Sends the value in an occupied register to its slot.
    fn spill(&mut self, plan: &mut Plan, reg: Reg) {
        self.evict_from(reg, plan.origin(reg).unwrap_or(reg));
        plan.claims.dying = plan.claims.dying.without(reg);
    }

    /// Empties the best register for a value outside `blocked`.
    fn claim(&mut self, code: &MachineCode, plan: &mut Plan, vreg: VReg, outlook: Outlook, blocked: RegSet) -> Reg {
        let reg = self.choose(code, vreg, outlook, blocked);
        if self.regs.occupied.contains(reg) {
            self.spill(plan, reg);
        }
        reg
    }

    #[inline]
    fn fixed_use(&mut self, plan: &mut Plan, index: usize, operand: Operand, reg: Reg) {
        self.locations[index] = Location::Reg(reg);
        if !plan.claims.fixed.contains(reg) && self.tables.values[operand.vreg].reg != Some(reg) {
            self.copy_to(plan, operand.vreg, reg);
            plan.claims.displaced = plan.claims.displaced.with(reg);
        }
        plan.claims.fixed = plan.claims.fixed.with(reg);
        plan.claims.read_in(reg, operand.role);
    }

    fn register_use(&mut self, code: &MachineCode, plan: &mut Plan, index: usize, operand: Operand) {
        let unfit = plan.claims.unfit_for(operand.role);
        let reg = match self.tables.values[operand.vreg].reg {
            Some(reg) if !unfit.contains(reg) => reg,
            _ => {
                let outlook = self.outlook_of(operand.vreg);
                let reg = self.claim(code, plan, operand.vreg, outlook, unfit | plan.claims.read);
                if self.starved.is_none() {
                    self.relocate(plan, operand.vreg, reg);
                }
                reg
            }
        };
        self.locations[index] = Location::Reg(reg);
        plan.claims.read_in(reg, operand.role);
    }

    fn flexible_use(&mut self, plan: &mut Plan, index: usize, operand: Operand) {
        match self.tables.values[operand.vreg].reg {
            Some(reg) if !plan.claims.unfit_for(operand.role).contains(reg) => {
                self.locations[index] = Location::Reg(reg);
                plan.claims.read_in(reg, operand.role);
            }
            unfit => {
                if let Some(reg) = unfit {
                    self.spill(plan, reg);
                }
                self.leave_in_slot(index, operand.vreg);
            }
        }
    }

    /// Finds a register for a definition that is written early or over an input. The others wait.
    fn early_def(&mut self, code: &MachineCode, plan: &mut Plan, first: usize, index: usize, def: Operand) {
        let input = match def.constraint {
            Constraint::Reuse(offset) => Some(first + usize::from(offset)),
            Constraint::ReuseCommutative => Some(first),
            Constraint::Reg if def.role == OperandRole::EarlyDef => None,
            _ => return,
        };
        let Claims { dying, written, late, read, displaced, .. } = plan.claims;
        let reg = match input.map(|input| self.locations[input]) {
            Some(Location::Reg(reg)) if (dying - written - late - displaced).contains(reg) => reg,
            _ => {
                let reg = self.claim(code, plan, def.vreg, self.outlook_at_def(def.vreg), written | read);
                if let Some(input) = input.filter(|_| self.starved.is_none()) {
                    self.copy_to(plan, code.operands[input].vreg, reg);
                    self.locations[input] = Location::Reg(reg);
                    plan.claims.read = plan.claims.read.with(reg);
                }
                plan.claims.early = plan.claims.early.with(reg);
                reg
            }
        };
        plan.claims.written = plan.claims.written.with(reg);
        self.locations[index] = Location::Reg(reg);
    }

    /// Takes the values that live on out of the registers that will not keep them, or out of `all` registers.
    #[inline]
    fn rescue(&mut self, code: &MachineCode, plan: &mut Plan, all: bool) {
        let Claims { written, displaced, read, .. } = plan.claims;
        let doomed = if all { self.allocatable } else { written | displaced };
        // Saving another register in the prologue is not worth it for a call that seldom runs.
        let seldom = THOROUGH && frequency(code, self.block) < 0.25 * frequency(code, ir_core::Block::ENTRY);
        let safe = self.allocatable - doomed - read - if seldom { self.preserved - self.used } else { RegSet::EMPTY };
        for reg in (doomed & self.regs.occupied).iter() {
            let vreg = self.regs.holder(reg);
            let value = &self.tables.values[vreg];
            let refuges = (safe & value.class.regs()) - self.regs.occupied;
            let refuges = prefer(refuges, self.wish(vreg).into_iter().collect());
            match prefer(refuges, self.used | (refuges - self.preserved)).first() {
                Some(to) if !value.is(Traits::CONSTANT) => self.relocate(plan, vreg, to),
                _ => self.spill(plan, reg),
            }
        }
    }

    /// Emits the pending parallel move before the current instruction.
    #[inline]
    fn flush_moves(&mut self, code: &MachineCode, dead: RegSet) {
        let scratch = self.move_scratch(code, dead);
        let (steps, inst) = (&mut self.steps, self.inst);
        self.moves.resolve(&scratch, |edit| steps.push((inst, Step::Edit(edit))));
    }

    #[inline]
    pub fn move_scratch(&mut self, code: &MachineCode, dead: RegSet) -> MoveScratch {
        let widest = *self.widest.get_or_insert_with(|| code.widest_types());
        MoveScratch { dead, borrowable: self.allocatable, widest, slots: Tables::SCRATCH_SLOTS }
    }
}

impl Claims {
    #[inline]
    fn read_in(&mut self, reg: Reg, role: OperandRole) {
        self.read = self.read.with(reg);
        if role == OperandRole::LateUse {
            self.late = self.late.with(reg);
        }
    }

    /// The registers in which a use with this role cannot stay.
    fn unfit_for(&self, role: OperandRole) -> RegSet {
        self.displaced | if role == OperandRole::LateUse { self.written } else { self.early }
    }
}

impl Plan {
    /// The register that, before the parallel move, holds the value which is planned for `reg`.
    #[inline]
    fn origin(&self, reg: Reg) -> Option<Reg> {
        if self.claims.arriving.contains(reg) { self.origins[reg.index()] } else { Some(reg) }
    }
}

//! Settles the registers at the start of a block that has several predecessors or has parameters.
//!
//! The block starts from the registers of its most frequent predecessor, so that the hottest edge needs no copies.

use ir_core::Block;
use ir_core::machine::{MachineCode, Reg, RegSet, VReg};

use super::tables::{NEVER, Outlook, Traits, frequency};
use super::walk::Scan;

impl<const THOROUGH: bool> Scan<THOROUGH> {
    pub fn merge(&mut self, code: &MachineCode, block: Block) {
        let earlier = || code.predecessors(block).iter().copied().filter(|&predecessor| predecessor < block);
        let Some(primary) = earlier().max_by(|&a, &b| frequency(code, a).total_cmp(&frequency(code, b))) else {
            return self.regs.release(self.regs.occupied, &mut self.tables.values);
        };
        self.regs.restore(self.tables.blocks[primary].exit, &mut self.tables.values);
        // Until its definition is passed, a parameter's `def_reg` is the register that is planned for it.
        for (&param, &arg) in code.params(block).iter().zip(code.args(primary)) {
            self.tables.values[param].def_reg = self.tables.values[arg].reg;
        }

        let headed = self.tables.loops.headed_by(block);
        let mut live_before = self.loop_start;
        if let Some(headed) = headed {
            // At the only entry of a loop the block's own set is exact, as far as that loop is concerned.
            let state = self.tables.loops.states[headed];
            if THOROUGH && state.side_entry == block {
                self.switch_loop(state.parent);
                live_before = self.loop_start;
                self.switch_loop(headed);
            }
        }
        self.drop_dead(live_before);
        if THOROUGH && headed.is_some() {
            self.settle_loop(code);
        } else {
            if THOROUGH {
                self.reconcile(code, primary);
            }
            self.plan_params(code, headed.is_some());
        }

        let entry = self.regs.snapshot();
        for predecessor in earlier() {
            let exit = self.tables.blocks[predecessor].exit;
            self.regs.restore(exit, &mut self.tables.values);
            self.connect(code, predecessor, block, entry, live_before);
        }
        self.regs.restore(entry, &mut self.tables.values);
        for &param in code.params(block) {
            let value = &mut self.tables.values[param];
            let reg = value.def_reg;
            if reg.is_none() && value.next_use != NEVER {
                value.traits |= Traits::SPILLED | Traits::MEMORY_PARAM;
            }
            self.define(param, reg, self.inst);
        }
        if let Some(headed) = headed {
            self.reserved = self.regs.occupied;
            for reg in self.regs.occupied.iter() {
                let leader = self.tables.values[self.regs.holder(reg)].leader;
                self.tables.values[leader].home = Some(reg);
            }
            let state = &mut self.tables.loops.states[headed];
            (state.entry, state.reserved) = (entry, self.reserved);
        }
    }

    /// Drops the values that too many of the other predecessors would have to reload.
    fn reconcile(&mut self, code: &MachineCode, primary: Block) {
        let mut missing_weight = [0.0f32; Reg::COUNT];
        let (mut missing, mut total) = (RegSet::EMPTY, 0.0);
        for &predecessor in code.predecessors(self.block) {
            let weight = frequency(code, predecessor);
            total += weight;
            if predecessor == primary {
                continue;
            }
            let exit = self.tables.blocks[predecessor].exit;
            let (mut absent, mut dirty) = (self.regs.occupied, RegSet::EMPTY);
            for (there, vreg) in self.regs.contents(exit) {
                if let Some(here) = self.tables.values[vreg].reg {
                    absent = absent.without(here);
                    if exit.dirty.contains(there) {
                        dirty = dirty.with(here);
                    }
                }
            }
            self.regs.dirty |= dirty;
            missing |= absent;
            for reg in absent.iter() {
                missing_weight[reg.index()] += weight;
            }
        }
        let urgent = self.tables.blocks[self.block].urgent;
        let too_costly = |&reg: &Reg| {
            let value = &self.tables.values[self.regs.holder(reg)];
            let wanted = urgent & value.mask() != 0 || value.def < self.loop_start && self.reserved.contains(reg);
            !wanted && missing_weight[reg.index()] > 0.25 * total
        };
        let dropped = missing.iter().filter(too_costly).collect();
        self.regs.release(dropped, &mut self.tables.values);
    }

    /// Gives each parameter the register of its argument if that is free, or else another, or none.
    fn plan_params(&mut self, code: &MachineCode, is_header: bool) {
        let mut taken = RegSet::EMPTY;
        let mut unplaced = false;
        for &param in code.params(self.block) {
            let value = &mut self.tables.values[param];
            let is_free = |&reg: &Reg| !(self.regs.occupied | taken).contains(reg);
            value.def_reg = value.def_reg.filter(is_free).filter(|_| value.next_use != NEVER);
            match value.def_reg {
                Some(reg) => taken = taken.with(reg),
                None => unplaced = true,
            }
        }
        if !unplaced {
            return;
        }
        for &param in code.params(self.block) {
            let value = &self.tables.values[param];
            if value.def_reg.is_none() && value.next_use != NEVER && (is_header || self.wants_reg(code, param)) {
                let outlook = self.tables.mentions[value.def as usize].outlook;
                let reg = self.free_reg(param, outlook, taken);
                self.tables.values[param].def_reg = reg;
                taken |= reg.into_iter().collect();
            }
        }
    }

    /// Whether a parameter is better off in a register than in the slot where its arguments may already be.
    fn wants_reg(&self, code: &MachineCode, param: VReg) -> bool {
        let _ = code;
        !self.outlook_of(param).contains(Outlook::ARGUMENT) || self.wish(param).is_some()
    }
}

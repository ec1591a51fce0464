//! Settles the registers at the start of a block that has several predecessors or has parameters.
//!
//! The block starts from the registers of its most frequent predecessor, so that the hottest edge needs no copies.
//! Where the others disagree, a value gets a register if it will soon need one anyway, or if few edges must load it.

use ir_core::Block;
use ir_core::machine::{MachineCode, Reg, RegSet, VReg};

use super::tables::{NEVER, Position, Traits, Value, frequency};
use super::walk::Scan;

/// The share of a block's entries on which a value may be loaded without being needed soon.
const TOLERATED_LOADS: f32 = 0.25;

/// A value that some predecessor has in a register, though the most frequent one has not.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    vreg: VReg,
    reg: Reg,
    dirty: bool,
}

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
        let live_before = match headed.map(|headed| &self.tables.loops.states[headed]) {
            // At the only entry of a loop the block's own set is exact, as far as that loop is concerned.
            Some(state) if THOROUGH && state.side_entry == block => self.tables.start_of(state.parent),
            _ => self.loop_start,
        };
        self.drop_dead(live_before);
        match (THOROUGH, headed) {
            (true, Some(_)) => self.settle_loop(code),
            (true, None) => self.settle_merge(code, primary),
            (false, _) => _ = self.plan_params(code),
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
            let state = &mut self.tables.loops.states[headed];
            (state.entry, state.settled) = (entry, self.regs.snapshot());
            self.claim_homes();
        }
    }

    fn settle_merge(&mut self, code: &MachineCode, primary: Block) {
        self.poll_predecessors(code, primary);
        let taken = self.plan_params(code);
        for index in 0..self.arrivals.len() {
            let Arrival { vreg, reg, dirty } = self.arrivals[index];
            let value = &self.tables.values[vreg];
            let reg = self.settled_home(value).unwrap_or(reg);
            if value.reg.is_none() && !(self.regs.occupied | taken).contains(reg) {
                self.regs.place(reg, vreg, &mut self.tables.values[vreg], dirty);
            }
        }
    }

    /// Whether a value that is live here will have to be in a register before any call can take it out again.
    #[inline]
    fn is_needed_soon(&self, value: &Value) -> bool {
        let state = &self.tables.blocks[self.block];
        let urgent = if value.def >= state.start {
            value.is(Traits::URGENT)
        } else {
            state.urgent & value.mask() != 0 && value.next_use != NEVER
        };
        urgent || self.settled_home(value).is_some_and(|home| state.nears_latch || self.preserved.contains(home))
    }

    /// Drops the values that too many of the other predecessors would have to load, and lists what those have besides.
    fn poll_predecessors(&mut self, code: &MachineCode, primary: Block) {
        self.arrivals.clear();
        let own = self.tables.blocks[primary].exit;
        let mut missing_weight = [0.0f32; Reg::COUNT];
        let (mut missing, mut moved, mut total) = (RegSet::EMPTY, RegSet::EMPTY, 0.0);
        for &predecessor in code.predecessors(self.block) {
            let weight = frequency(code, predecessor);
            total += weight;
            let exit = self.tables.blocks[predecessor].exit;
            if (exit.start, exit.occupied) == (own.start, own.occupied) {
                self.regs.dirty |= exit.dirty & self.regs.occupied;
                continue;
            }
            let (mut absent, mut dirty) = (self.regs.occupied, RegSet::EMPTY);
            for (there, vreg) in self.regs.contents(exit) {
                let value = &self.tables.values[vreg];
                if let Some(here) = value.reg {
                    absent = absent.without(here);
                    if exit.dirty.contains(there) {
                        dirty = dirty.with(here);
                    }
                    if here != there {
                        moved = moved.with(here);
                    }
                } else if self.is_live_in(value, self.loop_start) && self.is_needed_soon(value) {
                    self.arrivals.push(Arrival { vreg, reg: there, dirty: exit.dirty.contains(there) });
                }
            }
            self.regs.dirty |= dirty;
            missing |= absent;
            for reg in absent.iter() {
                missing_weight[reg.index()] += weight;
            }
        }
        let too_costly = |&reg: &Reg| {
            missing_weight[reg.index()] > TOLERATED_LOADS * total
                && !self.is_needed_soon(&self.tables.values[self.regs.holder(reg)])
        };
        let dropped = missing.iter().filter(too_costly).collect();
        self.regs.release(dropped, &mut self.tables.values);

        // Some edge has to move these anyway, so they may as well go where the loop's header will want them.
        for reg in ((moved | missing) - dropped).iter() {
            let home = self.settled_home(&self.tables.values[self.regs.holder(reg)]);
            if let Some(home) = home.filter(|&home| !self.regs.occupied.contains(home)) {
                self.regs.transfer(reg, home, &mut self.tables.values);
            }
        }
    }

    /// Gives each parameter the register of its argument if that is free, or else another, or none. Returns them.
    fn plan_params(&mut self, code: &MachineCode) -> RegSet {
        let mut taken = self.regs.occupied;
        let mut unplaced = false;
        for (index, &param) in (0..).zip(code.params(self.block)) {
            let value = &self.tables.values[param];
            let reg = if value.next_use == NEVER || THOROUGH && self.belongs_in_memory(code, value, index) {
                None
            } else {
                let home = if THOROUGH { self.settled_home(value) } else { None };
                [home, value.def_reg].into_iter().flatten().find(|&reg| !taken.contains(reg))
            };
            self.tables.values[param].def_reg = reg;
            match reg {
                Some(reg) => taken = taken.with(reg),
                None => unplaced = true,
            }
        }
        for (index, &param) in (0..).zip(if unplaced { code.params(self.block) } else { &[] }) {
            let value = &self.tables.values[param];
            if value.def_reg.is_none()
                && value.next_use != NEVER
                && let Some(reg) = self.free_reg(param, self.tables.mentions[value.def as usize].outlook, taken)
                && !(THOROUGH && self.belongs_in_memory(code, value, index))
            {
                self.tables.values[param].def_reg = Some(reg);
                taken = taken.with(reg);
            }
        }
        taken
    }

    /// Whether a parameter is better left in the slot where enough of its arguments are already.
    #[inline]
    fn belongs_in_memory(&self, code: &MachineCode, param: &Value, index: Position) -> bool {
        if self.is_needed_soon(param) {
            return false;
        }
        let (mut loads, mut total) = (0.0, 0.0);
        for &predecessor in code.predecessors(self.block) {
            let args = code.args(predecessor);
            let position = self.tables.blocks[predecessor].end - args.len() as Position + index;
            let is_spilled = self.tables.mentions[position as usize].passed_in.is_none()
                && !self.tables.values[args[index as usize]].is(Traits::CONSTANT);
            total += frequency(code, predecessor);
            loads += if is_spilled { frequency(code, predecessor) } else { 0.0 };
        }
        loads > TOLERATED_LOADS * total
    }
}

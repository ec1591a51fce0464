//! Which register a value takes, and which value gives one up. Nothing here can make an allocation wrong.

use ir_core::machine::{MachineCode, Reg, RegSet, VReg};

use super::tables::{NEVER, Outlook, Traits, Value, frequency};
use super::walk::Scan;

/// How many of a value's coming uses count towards keeping it in a register.
const LOOKAHEAD: usize = 3;

/// The members of `set` that are also in `better`, if there are any.
#[inline(always)]
pub fn prefer(set: RegSet, better: RegSet) -> RegSet {
    if (set & better).is_empty() { set } else { set & better }
}

impl<const THOROUGH: bool> Scan<THOROUGH> {
    /// The register in which a value would save a copy.
    #[inline(always)]
    pub fn wish(&self, vreg: VReg) -> Option<Reg> {
        let value = &self.tables.values[vreg];
        self.tables.values[value.leader].home.or(value.hint)
    }

    /// The register that the header of the current loop keeps a value, or another of its group, in.
    #[inline]
    pub fn settled_home(&self, value: &Value) -> Option<Reg> {
        let leader = &self.tables.values[value.leader];
        leader.home.filter(|_| leader.is(Traits::SETTLED))
    }

    /// What is likely to happen to a value, as seen from its next use.
    #[inline]
    pub fn outlook_of(&self, vreg: VReg) -> Outlook {
        let next = self.tables.values[vreg].next_use;
        self.tables.mentions.get(next as usize).map_or(Outlook::empty(), |mention| mention.outlook)
    }

    /// The best register for a value outside `blocked`. The caller must empty it.
    #[inline(always)]
    pub fn choose(&mut self, code: &MachineCode, vreg: VReg, outlook: Outlook, blocked: RegSet) -> Reg {
        match self.free_reg(vreg, outlook, blocked) {
            Some(reg) => reg,
            None => self.victim(code, vreg, blocked),
        }
    }

    /// The best free register for a value outside `blocked`.
    #[inline(always)]
    pub fn free_reg(&self, vreg: VReg, outlook: Outlook, blocked: RegSet) -> Option<Reg> {
        let value = &self.tables.values[vreg];
        let mut free = (self.allocatable & value.class.regs()) - self.regs.occupied - blocked;
        let leader = &self.tables.values[value.leader];
        let home = leader.home.filter(|&home| free.contains(home));
        if home.is_some() && leader.is(Traits::SETTLED) {
            return home;
        }
        if outlook.contains(Outlook::CROSSES_CALL) {
            free = prefer(free, self.preserved);
        }
        if let Some(wish) = home.or(value.hint).filter(|&wish| free.contains(wish)) {
            return Some(wish);
        }
        if THOROUGH {
            free = prefer(free, free - self.reserved);
            if value.is(Traits::CROSSES_FIXED) {
                free = prefer(free, (free - self.tables.contested) - (self.preserved - self.used));
            }
        }
        (free - self.preserved).first().or_else(|| prefer(free, self.used).first())
    }

    /// The register outside `blocked`, of the file of `vreg`, whose value is least worth keeping.
    #[inline(never)]
    fn victim(&mut self, code: &MachineCode, vreg: VReg, blocked: RegSet) -> Reg {
        let file = self.tables.values[vreg].class.regs();
        match self.weakest(code, (self.regs.occupied & file) - blocked) {
            Some((reg, _)) => reg,
            None => {
                self.starved.get_or_insert(self.inst);
                Reg::from_index(file.0.trailing_zeros() as usize)
            }
        }
    }

    /// Of some occupied registers, the one whose value is least worth keeping, and its worth.
    pub fn weakest(&self, code: &MachineCode, regs: RegSet) -> Option<(Reg, f32)> {
        regs.iter().map(|reg| (reg, self.worth(code, reg))).min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// What keeping the value in a register saves, for each position that it stays there.
    #[inline]
    pub fn worth(&self, code: &MachineCode, reg: Reg) -> f32 {
        let value = &self.tables.values[self.regs.holder(reg)];
        let distance = |to: u32| to.saturating_sub(self.position) as f32 + 4.0;
        if !THOROUGH {
            return 1.0 / distance(value.next_use);
        }
        let here = frequency(code, self.block);
        let mut worth = 0.0f32;
        for (position, mention) in self.tables.uses_from(value.next_use).take(LOOKAHEAD) {
            worth = worth.max((frequency(code, mention.block) / here).min(1.0) / distance(position));
        }
        if value.def < self.loop_start && self.tables.values[value.leader].is(Traits::SETTLED) {
            // The header holds the value, so the backward edge is one more use.
            worth = worth.max(1.0 / distance(self.tables.blocks[self.tables.loops.states[self.around].last].end));
        }
        if value.is(Traits::CONSTANT) {
            worth * 0.3
        } else if self.regs.dirty.contains(reg) && value.def >= self.loop_start && !value.is(Traits::SPILLED) {
            worth * 2.0
        } else {
            worth
        }
    }

    /// Whether a spilled value that the current use could read from its slot should be loaded even so.
    #[inline]
    pub fn worth_loading(&self, vreg: VReg) -> bool {
        let next = self.tables.mentions[self.position as usize].next;
        THOROUGH
            && next != NEVER
            && next < self.tables.blocks[self.block].end
            && self.free_reg(vreg, Outlook::empty(), self.preserved - self.used).is_some()
    }
}

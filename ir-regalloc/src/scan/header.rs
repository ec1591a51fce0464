//! Loop headers: settles the registers at the start of a loop.
//!
//! The values that the loop uses most get registers before it starts, preserved ones if it makes calls. Those that
//! it does not use stay only if the loop's own values leave room, so that spills and reloads fall outside it.

use ir_core::machine::{MachineCode, Reg, RegClass, RegSet, VReg};

use super::LinearScan;
use super::survey::{LISTED, Pressure};
use super::tables::{NEVER, Traits};
use crate::registers::{only, prefer};

/// What happens in a smaller share of the iterations than this is not worth planning for.
const RARE: f32 = 0.05;

/// A value that could be in a register at the start of a loop.
#[derive(Clone, Copy, Debug)]
pub(super) struct Candidate {
    vreg: VReg,
    /// The loads and stores that a register saves in each iteration.
    weight: f32,
    /// Its register on the way in.
    incoming: Option<Reg>,
    is_param: bool,
    /// The registers that would do, or none if it gets no register.
    eligible: RegSet,
}

impl Candidate {
    pub(super) fn new(vreg: VReg, incoming: Option<Reg>, is_param: bool) -> Candidate {
        Candidate { vreg, weight: 0.0, incoming, is_param, eligible: RegSet::EMPTY }
    }
}

impl LinearScan {
    #[inline(never)]
    pub(super) fn settle_loop(&mut self, code: &MachineCode, entry_frequency: f32) {
        let pressure = self.weigh_candidates(code);
        self.select_candidates(pressure, (entry_frequency / self.tables.blocks[self.block].frequency).min(1.0));
        self.regs.release(self.regs.occupied);
        // Those that can stay where they are go first. An argument that lives on has the first claim, since an outer
        // loop may want it back there.
        let mut taken = RegSet::EMPTY;
        for is_param in [false, true] {
            for index in 0..self.candidates.len() {
                let candidate = &mut self.candidates[index];
                let can_stay =
                    |&reg: &Reg| candidate.is_param == is_param && (candidate.eligible - taken).contains(reg);
                if let Some(reg) = candidate.incoming.filter(can_stay) {
                    candidate.eligible = RegSet::EMPTY;
                    taken = taken.with(reg);
                    self.seat(index, reg);
                }
            }
        }
        for index in 0..self.candidates.len() {
            let Candidate { vreg, eligible, .. } = self.candidates[index];
            let free = prefer(eligible - taken, only(self.wish(vreg)));
            let free = prefer(free, self.cheap());
            if let Some(reg) = prefer(free, free - self.tables.contested).first() {
                taken = taken.with(reg);
                self.seat(index, reg);
            }
        }
        self.used |= taken;
    }

    fn seat(&mut self, candidate: usize, reg: Reg) {
        let Candidate { vreg, is_param, .. } = self.candidates[candidate];
        let value = &mut self.tables.values[vreg];
        if is_param {
            value.def_reg = Some(reg);
            return;
        }
        if value.is(Traits::CONSTANT) {
            value.def = value.def.min(self.loop_start - 1);
        }
        // Clean, so that a store which the loop turns out to need is made before it.
        self.regs.place(reg, vreg, &mut value.seen_in);
    }

    /// Lists the candidates, heaviest first.
    fn weigh_candidates(&mut self, code: &MachineCode) -> [Pressure; RegClass::COUNT] {
        self.candidates.clear();
        self.weights.grow(code.vregs.len(), 0.0);
        for &param in code.params(self.block) {
            let value = &mut self.tables.values[param];
            let incoming = value.def_reg.take();
            if value.next_use != NEVER {
                self.weights[value.leader] = LISTED;
                self.candidates.push(Candidate::new(param, incoming, true));
            }
        }
        for reg in self.regs.occupied.iter() {
            let vreg = self.regs.holder(reg);
            // A value that outlives the parameter that it starts cannot share that one's home.
            let leader = &mut self.tables.values[vreg].leader;
            if self.weights[*leader] == LISTED {
                *leader = vreg;
            }
            self.weights[vreg] = LISTED;
            self.candidates.push(Candidate::new(vreg, Some(reg), false));
        }
        let pressure = self.survey();

        let values = &self.tables.values;
        let key =
            |candidate: &Candidate| if candidate.is_param { values[candidate.vreg].leader } else { candidate.vreg };
        for candidate in &mut self.candidates {
            let is_constant = values[candidate.vreg].is(Traits::CONSTANT);
            candidate.weight = self.weights[key(candidate)] * if is_constant { 0.4 } else { 1.0 };
        }
        for candidate in &self.candidates {
            self.weights[key(candidate)] = 0.0;
        }
        self.candidates
            .retain(|candidate| candidate.incoming.is_some() || candidate.is_param || candidate.weight > RARE);
        self.candidates.sort_unstable_by_key(|candidate| {
            u64::from(!candidate.weight.to_bits()) << 32 | u64::from(candidate.vreg.as_u32())
        });
        pressure
    }

    /// Decides which candidates get a register, and of which kind. `entries` is the share of iterations that are first.
    fn select_candidates(&mut self, pressure: [Pressure; RegClass::COUNT], entries: f32) {
        let calls = self.tables.loops.states[self.around].calls / self.tables.blocks[self.block].frequency;
        let mut rooms = self.files.map(|file| Pressure { any: file.len(), preserved: (file & self.preserved).len() });
        for candidate in &mut self.candidates {
            let value = &self.tables.values[candidate.vreg];
            let class = value.class as usize;
            let (file, room, need) = (self.files[class], &mut rooms[class], pressure[class]);
            // What is used in every iteration is worth as much as the loop's own values, though not as the last few.
            let is_heavy = candidate.weight >= 1.0 && !value.is(Traits::CONSTANT);
            if room.any <= if is_heavy { need.any.min(file.len() * 2 / 3) } else { need.any } {
                continue;
            }
            let crosses = !candidate.is_param || value.is(Traits::CROSSES_CALL);
            let lost = if crosses { calls } else { 0.0 };
            let is_used = candidate.weight > if candidate.incoming.is_some() { RARE } else { entries.max(RARE) };
            let has_preserved = candidate.incoming.is_some_and(|reg| self.preserved.contains(reg));
            let has_preserved_room = room.preserved > if is_heavy { 0 } else { need.preserved };
            candidate.eligible = if calls < RARE && (is_used || candidate.incoming.is_some() || candidate.is_param) {
                file
            } else if lost >= RARE && has_preserved_room && (is_used || has_preserved) {
                room.preserved -= 1;
                file & self.preserved
            } else if is_used && candidate.weight > 2.0 * lost {
                file - self.preserved
            } else {
                continue;
            };
            room.any -= 1;
        }
    }
}

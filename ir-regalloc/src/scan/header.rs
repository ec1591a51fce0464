//! Settles the registers at the start of a loop.
//!
//! The values that the loop uses most get registers before it starts, preserved ones if it makes calls. Those that
//! it does not use stay only if the loop's own values leave room, so that spills and reloads fall outside it.

use ir_core::machine::{MachineCode, Reg, RegClass, RegSet, VReg};
use ir_core::{Block, EntityRef};

use super::choice::prefer;
use super::loops::LoopState;
use super::registers::NOWHERE;
use super::tables::{NEVER, Outlook, Position, Traits};
use super::walk::Scan;

/// How many uses of a value are weighed, and how many uses of constants are looked at, for one loop.
const SAMPLE: usize = 64;

/// A value that could be in a register at the start of a loop.
#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    vreg: VReg,
    /// The loads and stores that a register saves in each iteration.
    weight: f32,
    /// Its register on the way in.
    incoming: Option<Reg>,
    is_param: bool,
    /// The registers that would do, or none if it gets no register.
    eligible: RegSet,
}

impl<const THOROUGH: bool> Scan<THOROUGH> {
    #[inline(never)]
    pub fn settle_loop(&mut self, code: &MachineCode) {
        let state = self.tables.loops.states[self.around];
        self.gather_candidates(code, &state);
        self.select_candidates(code, &state);
        self.regs.release(self.regs.occupied);

        // Those that can stay where they are go first.
        let mut taken = RegSet::EMPTY;
        for staying in [true, false] {
            for index in 0..self.candidates.len() {
                let Candidate { vreg, incoming, is_param, eligible, .. } = self.candidates[index];
                let free = eligible - taken;
                let choice = if staying {
                    incoming.filter(|&reg| free.contains(reg))
                } else {
                    let free = prefer(free, RegSet::EMPTY.with(self.wish(vreg)));
                    let free = prefer(free, free - (self.preserved - self.used));
                    prefer(free, free - self.tables.contested).first()
                };
                let Some(reg) = choice else { continue };
                taken = taken.with(reg);
                self.candidates[index].eligible = RegSet::EMPTY;
                let value = &mut self.tables.values[vreg];
                if is_param {
                    value.def_reg = reg;
                } else {
                    if value.is(Traits::CONSTANT) {
                        value.def = value.def.min(self.loop_start - 1);
                    }
                    // Clean, so that a store which the loop turns out to need is made before it.
                    self.regs.place(reg, vreg, value, false);
                }
            }
        }
        self.used |= taken;
    }

    fn gather_candidates(&mut self, code: &MachineCode, state: &LoopState) {
        self.candidates.clear();
        let end = self.tables.blocks[state.last].end;
        for &param in code.params(self.block) {
            let incoming =
                Some(core::mem::replace(&mut self.tables.values[param].def_reg, NOWHERE)).filter(|&reg| reg != NOWHERE);
            if self.tables.values[param].next_use != NEVER {
                self.add_candidate(param, incoming, true, end);
            }
        }
        for reg in self.regs.occupied.iter() {
            self.add_candidate(self.regs.holder(reg), Some(reg), false, end);
        }
        let mut live = self.tables.blocks[self.block].ahead.live;
        while live != 0 {
            self.consider(self.bit_owners[live.trailing_zeros() as usize], end);
            live &= live - 1;
        }
        for index in state.constants.range().rev().take(SAMPLE) {
            self.consider(self.tables.loop_constants[index], end);
        }
        for candidate in &self.candidates {
            self.tables.values[candidate.vreg].traits -= Traits::CANDIDATE;
        }
    }

    /// Adds a value that is in no register, if the loop uses it and it is there to be had.
    #[inline]
    fn consider(&mut self, vreg: VReg, end: Position) {
        let Some(value) = self.tables.values.as_slice().get(vreg.index()) else { return };
        let is_available = value.is(Traits::CONSTANT) || value.def < self.loop_start;
        if is_available && !value.is(Traits::CANDIDATE) && value.next_use < end {
            self.add_candidate(vreg, None, false, end);
        }
    }

    fn add_candidate(&mut self, vreg: VReg, incoming: Option<Reg>, is_param: bool, end: Position) {
        let value = &self.tables.values[vreg];
        let uses = self.tables.uses_from(value.next_use).take_while(|&(position, _)| position < end).take(SAMPLE);
        let (mut weight, mut block) = (0.0, None);
        for (_, mention) in uses {
            // One reload serves a block, and passing a value on is free if it stays in its slot.
            let repeated = block.replace(mention.block()) == Some(mention.block());
            let share = if repeated || mention.outlook().contains(Outlook::ARGUMENT) { 0.25 } else { 1.0 };
            weight += share * self.tables.blocks[mention.block()].frequency;
        }
        weight /= self.tables.blocks[self.block].frequency;
        if is_param {
            weight *= 2.5;
        } else if value.is(Traits::CONSTANT) {
            weight *= 0.5;
        }
        self.tables.values[vreg].traits |= Traits::CANDIDATE;
        self.candidates.push(Candidate { vreg, weight, incoming, is_param, eligible: RegSet::EMPTY });
    }

    /// Goes through the candidates from the heaviest, and decides which get a register, and of which kind.
    fn select_candidates(&mut self, code: &MachineCode, state: &LoopState) {
        self.candidates.sort_unstable_by(|a, b| b.weight.total_cmp(&a.weight).then(a.vreg.cmp(&b.vreg)));
        let calls = state.calls / self.tables.blocks[self.block].frequency;
        // Counting is only needed if the loop's values would not all fit with the candidates, even in one file.
        let fewest = self.files.iter().map(|file| file.len()).filter(|&len| len > 0).min().unwrap_or(0);
        let fits = state.defined.count_ones() + self.candidates.len() as u32 <= fewest;
        let pressure = if fits { [0; 2] } else { self.inner_pressure(code, state) };
        for class in [RegClass::Int, RegClass::Float] {
            let file = self.files[class as usize];
            let mut room = file.len().saturating_sub(pressure[class as usize]).max(file.len() / 3);
            let mut preserved_room = (file & self.preserved).len();
            for candidate in &mut self.candidates {
                let value = &self.tables.values[candidate.vreg];
                if value.class != class || room == 0 {
                    continue;
                }
                let crosses =
                    !candidate.is_param || self.tables.mention(value.def).outlook().contains(Outlook::CROSSES_CALL);
                let lost = if crosses { calls } else { 0.0 };
                let seldom_lost = lost < 0.05;
                let worthwhile = candidate.incoming.is_some() && seldom_lost || candidate.weight > 0.1;
                let has_preserved = candidate.incoming.is_some_and(|reg| self.preserved.contains(reg));
                candidate.eligible = if !seldom_lost && preserved_room > 0 && (worthwhile || has_preserved) {
                    preserved_room -= 1;
                    file & self.preserved
                } else if worthwhile
                    && (seldom_lost || candidate.weight > lost * if candidate.is_param { 1.0 } else { 2.0 })
                {
                    if seldom_lost { file } else { file - self.preserved }
                } else {
                    continue;
                };
                room -= 1;
            }
        }
    }

    /// For each file, about how many registers the values that are defined in the loop's own blocks need at once.
    fn inner_pressure(&self, code: &MachineCode, state: &LoopState) -> [u32; 2] {
        let (mut live, mut peak) = ([0u32; 2], [0u32; 2]);
        let hot = 0.1 * self.tables.blocks[self.block].frequency;
        let inside = self.loop_start + code.blocks[self.block].params.len;
        let mut block = self.block;
        while block <= state.last {
            let inner = self.tables.blocks[block].around;
            if inner != self.around {
                block = self.tables.loops.states[inner].last;
            } else {
                let counts = self.tables.blocks[block].frequency >= hot;
                let mut position = self.tables.blocks[block].start;
                let params = code.params(block).iter().map(|&param| (param, true));
                let operands = code.insts(block).flat_map(|inst| code.operands(inst)).map(|it| (it.vreg, it.is_def()));
                let args = code.args(block).iter().map(|&arg| (arg, false));
                params.chain(operands).chain(args).for_each(|(vreg, is_def)| {
                    let value = &self.tables.values[vreg];
                    let class = value.class as usize;
                    if value.def >= inside && !value.is(Traits::CONSTANT) {
                        live[class] += u32::from(is_def);
                        if counts {
                            peak[class] = peak[class].max(live[class]);
                        }
                        if self.tables.mentions[position as usize].next == NEVER {
                            live[class] = live[class].saturating_sub(1);
                        }
                    }
                    position += 1;
                });
            }
            block = Block::new(block.index() + 1);
        }
        peak
    }
}

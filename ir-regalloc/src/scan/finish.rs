//! Writes the edits out: merges the steps of the walk, the stores and the copies on edges, and names the slots.

use alloc::vec::Vec;

use ir_core::machine::{
    Allocation, CodegenError, Edit, EditKind, Inst, Location, MachineCode, MoveSource, Reg, RegSet, SpillSlot, VReg,
};

use super::edges::EdgeCopy;
use super::slots::{Slots, grow};
use super::tables::{Tables, Traits};
use super::walk::{Scan, Step};

impl<const THOROUGH: bool> Scan<THOROUGH> {
    pub fn finish(&mut self, code: &MachineCode, allocation: &mut Allocation) -> Result<(), CodegenError> {
        self.slots.assign(code, &mut self.tables, THOROUGH.then_some(&self.departures), &self.edge_copies)?;
        for &index in &self.spilled_operands {
            allocation.locations[index as usize] = Location::Spill(self.slots.of(code.operands[index as usize].vreg));
        }
        allocation.commuted.clone_from(&self.commuted);
        allocation.edits.clear();
        let mut scratch = self.move_scratch(code, RegSet::EMPTY);
        let spare = self.allocatable - (self.preserved - self.used);
        let mut writer = Writer {
            tables: &self.tables,
            slots: &self.slots,
            steps: &self.steps,
            next_spill: 0,
            edits: &mut allocation.edits,
            scratch_slots: [None; 2],
            scratch_size: scratch.widest.iter().map(|ty| ty.bytes().next_power_of_two()).max().unwrap_or(1),
            bytes: self.slots.bytes,
            used: self.used,
        };
        if !self.edge_copies.is_empty() {
            for (state, data) in self.tables.blocks.as_slice().iter().zip(code.blocks.values()) {
                if let [copies @ .., EdgeCopy::Keep(kept)] = &self.edge_copies[state.copies.range()] {
                    let jump = Inst::from_u32(data.insts.start + data.insts.len - 1);
                    writer.catch_up(jump);
                    for &copy in copies {
                        if let Some((ty, from, to)) = writer.edge_copy(jump, copy) {
                            self.moves.add(ty, from, to);
                        }
                    }
                    scratch.dead = spare - *kept;
                    self.moves.resolve(&scratch, |edit| writer.push(jump, edit, false));
                }
            }
        }
        writer.catch_up(Inst::from_u32(code.insts.len() as u32));
        (allocation.spill_bytes, allocation.used) = (writer.bytes, writer.used);
        Ok(())
    }
}

struct Writer<'a> {
    tables: &'a Tables,
    slots: &'a Slots,
    /// The steps that have not been written.
    steps: &'a [(Inst, Step)],
    /// The first spill whose definition has not been passed.
    next_spill: usize,
    edits: &'a mut Vec<Edit>,
    /// The slots of the parallel moves, which exist only once they are needed.
    scratch_slots: [Option<SpillSlot>; 2],
    scratch_size: u32,
    bytes: u32,
    used: RegSet,
}

impl Writer<'_> {
    /// Writes the steps and the stores that come before instructions up to `last`.
    fn catch_up(&mut self, last: Inst) {
        while let [(inst, step), rest @ ..] = self.steps
            && *inst <= last
        {
            self.steps = rest;
            self.store_definitions(*inst);
            match *step {
                Step::Edit(edit) => self.push(*inst, edit, true),
                Step::Departure(vreg, reg) => self.depart(*inst, vreg, reg),
            }
        }
        self.store_definitions(last);
    }

    #[inline]
    fn store_definitions(&mut self, last: Inst) {
        while let Some(spill) = self.slots.spills.get(self.next_spill) {
            let value = &self.tables.values[spill.vreg];
            if value.after_def > last {
                break;
            }
            self.next_spill += 1;
            if let Some(reg) = value.def_reg.filter(|_| value.is(Traits::STORED_AT_DEF)) {
                self.store(value.after_def, spill.vreg, reg);
            }
        }
    }

    fn depart(&mut self, before: Inst, vreg: VReg, reg: Reg) {
        if self.tables.values[vreg].is_stored_on_departure() {
            self.store(before, vreg, reg);
        }
    }

    fn store(&mut self, before: Inst, vreg: VReg, reg: Reg) {
        let (ty, to) = (self.tables.values[vreg].ty, Location::Spill(self.slots.of(vreg)));
        self.edits.push(Edit { before, kind: EditKind::Move { ty, from: Location::Reg(reg), to } });
    }

    /// Writes a departure, or returns what a copy adds to the parallel move of its edge.
    fn edge_copy(&mut self, jump: Inst, copy: EdgeCopy) -> Option<(ir_core::Type, MoveSource, Location)> {
        let EdgeCopy::Copy { source, from, target, to, clean } = copy else {
            if let EdgeCopy::Departure(vreg, reg) = copy {
                self.depart(jump, vreg, reg);
            }
            return None;
        };
        let value = &self.tables.values[source];
        let to = to.map_or_else(|| Location::Spill(self.slots.of(target)), Location::Reg);
        let is_stored = value.is(Traits::STORED_AT_DEF) || clean && value.is(Traits::SPILLED);
        let from = match from {
            _ if is_stored && to == Location::Spill(self.slots.of(source)) => return None,
            Some(reg) => MoveSource::Reg(reg),
            None if value.is(Traits::CONSTANT) => MoveSource::Constant(source),
            None => MoveSource::Spill(self.slots.of(source), value.ty),
        };
        Some((self.tables.values[target].ty, from, to))
    }

    /// Writes an edit. If `named`, its slots still bear the names of their values.
    #[inline]
    fn push(&mut self, before: Inst, mut kind: EditKind, named: bool) {
        match &mut kind {
            EditKind::Move { from, to, .. } => {
                if let Location::Reg(reg) = *to {
                    self.used = self.used.with(reg);
                }
                if let (Location::Spill(slot), _) | (_, Location::Spill(slot)) = (from, to) {
                    *slot = self.final_slot(*slot, named);
                }
            }
            EditKind::Materialize { to, .. } => self.used = self.used.with(*to),
        }
        self.edits.push(Edit { before, kind });
    }

    fn final_slot(&mut self, slot: SpillSlot, named: bool) -> SpillSlot {
        match Tables::SCRATCH_SLOTS.iter().position(|&scratch| scratch == slot) {
            Some(index) => *self.scratch_slots[index].get_or_insert_with(|| grow(&mut self.bytes, self.scratch_size)),
            None if named => self.slots.of(VReg::from_u32(slot.0)),
            None => slot,
        }
    }
}

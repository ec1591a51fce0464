//! Counts what an allocation adds to the code.

use core::ops::AddAssign;

use ir_core::machine::{Allocation, EditKind, Location, MachineCode};

/// A number of instructions.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    /// How many there are in the code.
    pub count: u64,
    /// How many run in each call of the function, by the blocks' frequencies.
    pub weighted: f64,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Tally) {
        self.count += other.count;
        self.weighted += other.weighted;
    }
}

/// The cost of an allocation. Add several up with `+=`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Statistics {
    /// The instructions that were selected, for scale.
    pub instructions: Tally,
    /// Stores to spill slots.
    pub spills: Tally,
    /// Loads from spill slots, operands that are read from one included.
    pub reloads: Tally,
    /// Copies between registers.
    pub moves: Tally,
    /// Constants put in registers.
    pub constants: Tally,
    /// The preserved registers that are used, each of which the prologue saves.
    pub saved_registers: u64,
    /// The size of the spill area.
    pub spill_bytes: u64,
}

impl Statistics {
    /// Counts the edits of an allocation for `code`.
    pub fn of(code: &MachineCode, allocation: &Allocation) -> Statistics {
        let mut total = Statistics {
            saved_registers: (allocation.used & code.preserved).len().into(),
            spill_bytes: allocation.spill_bytes.into(),
            ..Statistics::default()
        };
        let mut edits = allocation.edits.iter().peekable();
        for (block, data) in &code.blocks {
            let one = Tally { count: 1, weighted: data.frequency.into() };
            for inst in code.insts(block) {
                total.instructions += one;
                while let Some(edit) = edits.next_if(|edit| edit.before <= inst) {
                    *match edit.kind {
                        EditKind::Move { to: Location::Spill(_), .. } => &mut total.spills,
                        EditKind::Move { from: Location::Spill(_), .. } => &mut total.reloads,
                        EditKind::Move { .. } => &mut total.moves,
                        EditKind::Materialize { .. } => &mut total.constants,
                    } += one;
                }
                for location in &allocation.locations[code.insts[inst].operands.range()] {
                    if let Location::Spill(_) = location {
                        total.reloads += one;
                    }
                }
            }
        }
        total
    }
}

impl AddAssign for Statistics {
    fn add_assign(&mut self, other: Statistics) {
        self.instructions += other.instructions;
        self.spills += other.spills;
        self.reloads += other.reloads;
        self.moves += other.moves;
        self.constants += other.constants;
        self.saved_registers += other.saved_registers;
        self.spill_bytes += other.spill_bytes;
    }
}

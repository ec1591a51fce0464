//! Notes the copies that an edge needs. They are ordered later, when it is known which slots are the same.

use ir_core::machine::{MachineCode, Reg, RegSet, VReg};
use ir_core::{Block, Span};

use super::tables::{NEVER, Position, Snapshot};
use super::walk::{Departure, Scan};

/// One part of what an edge does.
#[derive(Clone, Copy, Debug)]
pub enum EdgeCopy {
    /// A value leaves this register without having been stored.
    Departure(VReg, Reg),
    /// `source` becomes `target`, which is the same value or a parameter. Without a register, each is in its slot.
    Copy { source: VReg, from: Option<Reg>, target: VReg, to: Option<Reg>, clean: bool },
    /// The values in these registers stay there. It comes last.
    Keep(RegSet),
}

impl<const THOROUGH: bool> Scan<THOROUGH> {
    /// Connects the end of the current block to the header of a loop.
    pub fn close_loop(&mut self, code: &MachineCode, header: Block) {
        let entry = self.tables.loops.states[self.tables.loops.around[header]].entry;
        self.connect(code, self.block, header, entry, self.tables.blocks[header].start);
    }

    /// Notes what turns the present registers, those at the end of `from`, into those that `to` starts with: `entry`
    /// and the parameters. Whatever was defined before `live_before` is live there.
    pub fn connect(&mut self, code: &MachineCode, from: Block, to: Block, entry: Snapshot, live_before: Position) {
        let first = self.edge_copies.len();
        // The registers whose values stay where they are, and those whose values need not be stored yet.
        let (mut kept, mut excused) = (entry.occupied, entry.dirty);
        if !self.regs.matches(entry) {
            excused = RegSet::EMPTY;
            for (reg, vreg) in self.regs.contents(entry) {
                let now = self.tables.values[vreg].reg;
                if now != Some(reg) {
                    kept = kept.without(reg);
                    self.edge_copies.push(EdgeCopy::Copy {
                        source: vreg,
                        from: now,
                        target: vreg,
                        to: Some(reg),
                        clean: false,
                    });
                }
                match now {
                    Some(now) if entry.dirty.contains(reg) => excused = excused.with(now),
                    Some(_) => {}
                    None => _ = self.tables.backing(vreg),
                }
            }
        }
        for (&source, &target) in code.args(from).iter().zip(code.params(to)) {
            let param = &self.tables.values[target];
            let (now, wanted) = (self.tables.values[source].reg, param.def_reg);
            if self.tables.mentions[param.def as usize].next == NEVER {
                continue;
            }
            match now {
                Some(reg) if wanted == now => {
                    kept = kept.with(reg);
                    continue;
                }
                Some(_) => {}
                None => _ = self.tables.backing(source),
            }
            let clean = now.is_none_or(|reg| !self.regs.dirty.contains(reg));
            self.edge_copies.push(EdgeCopy::Copy { source, from: now, target, to: wanted, clean });
        }
        if THOROUGH {
            for reg in (self.regs.dirty - excused).iter() {
                let vreg = self.regs.holder(reg);
                let value = &self.tables.values[vreg];
                if if to <= from { value.def < live_before } else { self.is_live_in(value, live_before) } {
                    self.departures.push(Departure { vreg, block: from, position: self.tables.blocks[from].end });
                    self.edge_copies.push(EdgeCopy::Departure(vreg, reg));
                }
            }
        }
        if self.edge_copies.len() > first {
            self.edge_copies.push(EdgeCopy::Keep(kept));
            self.tables.blocks[from].copies = Span::between(first, self.edge_copies.len());
        }
    }
}

//! The contents of the registers at the walk's current point.

use alloc::vec::Vec;

use ir_core::EntityVec;
use ir_core::machine::{Reg, RegSet, VReg};

use super::tables::{Snapshot, Value};

/// Which value each register holds. It keeps [`Value::reg`] in step.
pub struct Registers {
    holders: [VReg; Reg::COUNT],
    pub occupied: RegSet,
    /// The occupied registers whose values may not have been stored on the way here.
    pub dirty: RegSet,
    /// The holders of all snapshots.
    pool: Vec<VReg>,
    /// The last snapshot that was taken or restored.
    latest: Snapshot,
    /// Whether a value has been placed since then.
    changed: bool,
}

impl Default for Registers {
    fn default() -> Self {
        Registers {
            holders: [VReg::default(); Reg::COUNT],
            occupied: RegSet::EMPTY,
            dirty: RegSet::EMPTY,
            pool: Vec::new(),
            latest: Snapshot::default(),
            changed: false,
        }
    }
}

impl Registers {
    pub fn reset(&mut self) {
        self.pool.clear();
        (self.occupied, self.dirty, self.latest, self.changed) = Default::default();
    }

    /// The value in an occupied register.
    #[inline]
    pub fn holder(&self, reg: Reg) -> VReg {
        self.holders[reg.index()]
    }

    /// Puts a value that is in no register in a free one.
    #[inline]
    pub fn place(&mut self, reg: Reg, vreg: VReg, value: &mut Value, dirty: bool) {
        debug_assert!(!self.occupied.contains(reg) && value.reg.is_none());
        value.reg = Some(reg);
        self.holders[reg.index()] = vreg;
        self.occupied = self.occupied.with(reg);
        self.changed = true;
        if dirty {
            self.dirty = self.dirty.with(reg);
        }
    }

    /// Empties those of `regs` that are occupied.
    #[inline]
    pub fn release(&mut self, regs: RegSet, values: &mut EntityVec<VReg, Value>) {
        for reg in (regs & self.occupied).iter() {
            values[self.holder(reg)].reg = None;
        }
        self.occupied -= regs;
        self.dirty -= regs;
    }

    /// Moves the value in `from` to the free register `to`.
    #[inline]
    pub fn transfer(&mut self, from: Reg, to: Reg, values: &mut EntityVec<VReg, Value>) {
        let (vreg, dirty) = (self.holder(from), self.dirty.contains(from));
        self.release(RegSet::EMPTY.with(from), values);
        self.place(to, vreg, &mut values[vreg], dirty);
    }

    #[inline]
    pub fn snapshot(&mut self) -> Snapshot {
        if !self.is_latest() {
            self.latest.start = self.pool.len() as u32;
            self.latest.occupied = self.occupied;
            self.changed = false;
            for reg in self.occupied.iter() {
                self.pool.push(self.holders[reg.index()]);
            }
        }
        Snapshot { dirty: self.dirty, ..self.latest }
    }

    #[inline]
    fn is_latest(&self) -> bool {
        !self.changed && self.occupied == self.latest.occupied
    }

    /// Whether the registers are known to hold the values of a snapshot and no others.
    #[inline]
    pub fn matches(&self, snapshot: Snapshot) -> bool {
        self.is_latest() && (snapshot.start, snapshot.occupied) == (self.latest.start, self.occupied)
    }

    #[inline]
    pub fn contents(&self, snapshot: Snapshot) -> impl Iterator<Item = (Reg, VReg)> {
        snapshot.occupied.iter().zip(self.pool[snapshot.start as usize..].iter().copied())
    }

    #[inline]
    pub fn restore(&mut self, snapshot: Snapshot, values: &mut EntityVec<VReg, Value>) {
        if !self.matches(snapshot) {
            self.release(self.occupied, values);
            for (reg, &vreg) in snapshot.occupied.iter().zip(&self.pool[snapshot.start as usize..]) {
                self.holders[reg.index()] = vreg;
                values[vreg].reg = Some(reg);
            }
            (self.occupied, self.latest, self.changed) = (snapshot.occupied, snapshot, false);
        }
        self.dirty = snapshot.dirty;
    }
}

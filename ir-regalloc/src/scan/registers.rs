//! The contents of the registers at the walk's current point, and at the ends of the blocks behind it.
//!
//! Blocks are short, so saving, restoring and comparing contents must be cheap. All three work on whole rows of
//! holders, as vector code, and leave the values alone: a value only remembers where it was last seen.

use alloc::vec::Vec;

use ir_core::machine::{Reg, RegSet, VReg};

use super::tables::Value;

/// Stands for no register. It is never handed out.
pub const NOWHERE: Reg = Reg::int(31);

const ROW: usize = 16;
const ROWS: usize = Reg::COUNT / ROW;

/// The holders of some consecutive registers. That of a free register means nothing.
type Row = [VReg; ROW];

/// The contents of the registers at some point.
#[derive(Clone, Copy, Debug, Default)]
pub struct Snapshot {
    pub occupied: RegSet,
    /// The occupied registers whose values may not have been stored on the way here.
    pub dirty: RegSet,
    /// Where its rows start in the pool.
    start: u32,
}

/// Which value each register holds.
#[derive(Default)]
pub struct Registers {
    holders: [Row; ROWS],
    pub occupied: RegSet,
    /// The occupied registers whose values may not have been stored on the way here.
    pub dirty: RegSet,
    /// The rows of all snapshots.
    pool: Vec<Row>,
    /// Where the pool has a copy of `holders`, or [`UNSAVED`].
    saved_at: u32,
    /// How many rows a snapshot has, and for each row how far into a snapshot it is.
    stride: usize,
    offsets: [usize; ROWS],
    /// The rows that a snapshot has, in order.
    rows: [usize; ROWS],
}

const UNSAVED: u32 = u32::MAX;

/// The lanes in which two rows are equal.
#[inline(always)]
fn equal_lanes(a: &Row, b: &Row) -> u64 {
    (0..ROW).fold(0u16, |lanes, lane| lanes | u16::from(a[lane] == b[lane]) << lane).into()
}

impl Registers {
    /// Empties the registers. Only `usable` ones will be filled.
    pub fn reset(&mut self, usable: RegSet) {
        self.pool.clear();
        (self.occupied, self.dirty, self.saved_at, self.stride) = (RegSet::EMPTY, RegSet::EMPTY, UNSAVED, 0);
        for row in 0..ROWS {
            self.offsets[row] = 0;
            if row == 0 || (usable.0 >> (ROW * row)) as u16 != 0 {
                (self.rows[self.stride], self.offsets[row]) = (row, self.stride);
                self.stride += 1;
            }
        }
    }

    /// The value in an occupied register.
    #[inline(always)]
    pub fn holder(&self, reg: Reg) -> VReg {
        self.holders.as_flattened()[reg.index()]
    }

    /// The register that holds a value.
    #[inline(always)]
    pub fn find(&self, vreg: VReg, value: &mut Value) -> Option<Reg> {
        if self.holder(value.seen_in) == vreg && self.occupied.contains(value.seen_in) {
            return Some(value.seen_in);
        }
        if value.seen_in == NOWHERE {
            return None;
        }
        self.search(vreg).inspect(|&reg| value.seen_in = reg)
    }

    #[inline(never)]
    fn search(&self, vreg: VReg) -> Option<Reg> {
        (self.gather(|_, row| equal_lanes(&self.holders[row], &[vreg; ROW])) & self.occupied).first()
    }

    /// Makes a set from the lanes that `lanes` gives for each row of a snapshot, by its offset and its number.
    #[inline(always)]
    fn gather(&self, lanes: impl Fn(usize, usize) -> u64) -> RegSet {
        let mut set = lanes(0, 0);
        for offset in 1..self.stride {
            let row = self.rows[offset % ROWS] % ROWS;
            set |= lanes(offset, row) << (ROW * row);
        }
        RegSet(set)
    }

    /// Puts a value that is in no register in a free one.
    #[inline(always)]
    pub fn place(&mut self, reg: Reg, vreg: VReg, value: &mut Value, dirty: bool) {
        debug_assert!(!self.occupied.contains(reg) && reg != NOWHERE);
        value.seen_in = reg;
        self.holders.as_flattened_mut()[reg.index()] = vreg;
        self.occupied = self.occupied.with(reg);
        self.saved_at = UNSAVED;
        if dirty {
            self.dirty = self.dirty.with(reg);
        }
    }

    #[inline(always)]
    pub fn release(&mut self, regs: RegSet) {
        self.occupied -= regs;
        self.dirty -= regs;
    }

    /// Moves `value` from its register to a free one.
    #[inline]
    pub fn transfer(&mut self, from: Reg, to: Reg, value: &mut Value) {
        let dirty = self.dirty.contains(from);
        self.release(RegSet::EMPTY.with(from));
        self.place(to, self.holder(from), value, dirty);
    }

    #[inline(always)]
    pub fn snapshot(&mut self) -> Snapshot {
        if self.saved_at == UNSAVED {
            self.saved_at = self.pool.len() as u32;
            self.pool.push(self.holders[0]);
            for offset in 1..self.stride {
                self.pool.push(self.holders[self.rows[offset % ROWS] % ROWS]);
            }
        }
        Snapshot { occupied: self.occupied, dirty: self.dirty, start: self.saved_at }
    }

    #[inline(always)]
    pub fn restore(&mut self, snapshot: &Snapshot) {
        if self.saved_at != snapshot.start {
            self.saved_at = snapshot.start;
            self.holders[0] = self.pool[snapshot.start as usize];
            for offset in 1..self.stride {
                self.holders[self.rows[offset % ROWS] % ROWS] = self.pool[snapshot.start as usize + offset];
            }
        }
        (self.occupied, self.dirty) = (snapshot.occupied, snapshot.dirty);
    }

    /// The value in a register that is occupied in a snapshot.
    #[inline(always)]
    pub fn holder_in(&self, snapshot: &Snapshot, reg: Reg) -> VReg {
        self.pool[snapshot.start as usize + self.offsets[reg.index() / ROW]][reg.index() % ROW]
    }

    /// The register that holds a value in a snapshot.
    #[inline(always)]
    pub fn find_in(&self, snapshot: &Snapshot, vreg: VReg, likely: Reg) -> Option<Reg> {
        if snapshot.occupied.contains(likely) && self.holder_in(snapshot, likely) == vreg {
            return Some(likely);
        }
        self.search_in(snapshot, vreg)
    }

    #[inline(never)]
    pub fn search_in(&self, snapshot: &Snapshot, vreg: VReg) -> Option<Reg> {
        let holding = self.gather(|offset, _| equal_lanes(&self.pool[snapshot.start as usize + offset], &[vreg; ROW]));
        (holding & snapshot.occupied).first()
    }

    /// The registers that hold the same value in two snapshots.
    #[inline(always)]
    pub fn agreement(&self, a: &Snapshot, b: &Snapshot) -> RegSet {
        let both = a.occupied & b.occupied;
        if a.start == b.start || both.is_empty() {
            return both;
        }
        let (a, b) = (a.start as usize, b.start as usize);
        both & self.gather(|offset, _| equal_lanes(&self.pool[a + offset], &self.pool[b + offset]))
    }
}

//! What a register allocator returns.

use alloc::boxed::Box;
use alloc::vec::Vec;

use super::{CodegenError, Inst, MachineCode, Reg, RegSet, VReg};
use crate::Type;

/// A place in the frame's spill area, by its byte offset, which is a multiple of the size of what it holds. Some
/// offsets past any such area stand for [`Home`]s.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SpillSlot(pub u32);

impl SpillSlot {
    const FIRST_HOME: u32 = 3 << 29;
    /// No value reaches from one home's offset to the next.
    const HOME_BYTES: u32 = 8;

    /// The slot that stands for one of [`MachineCode::homes`].
    pub fn of_home(index: usize) -> SpillSlot {
        SpillSlot(Self::FIRST_HOME + index as u32 * Self::HOME_BYTES)
    }

    /// The position among [`MachineCode::homes`] of the one that this slot stands for, if it stands for one.
    #[inline]
    pub fn home(self) -> Option<usize> {
        self.0.checked_sub(Self::FIRST_HOME).map(|offset| (offset / Self::HOME_BYTES) as usize)
    }
}

/// A slot of a virtual machine's own frame, to which the values that are bound to it may be spilled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Home {
    /// The pinned register that points to the frame.
    pub base: Reg,
    /// What is added to it.
    pub offset: i32,
}

/// Where a value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location {
    /// In a register.
    Reg(Reg),
    /// In the spill area.
    Spill(SpillSlot),
}

/// What an [`Edit`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EditKind {
    /// Copies a value. At least one of the locations is a register, and two registers are of one file.
    Move {
        /// The type of the value.
        ty: Type,
        /// Where it is.
        from: Location,
        /// Where it goes.
        to: Location,
    },
    /// Puts a constant virtual register in a register.
    Materialize {
        /// The constant.
        vreg: VReg,
        /// Where it goes.
        to: Reg,
    },
}

/// An instruction that the allocator adds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edit {
    /// The instruction that it precedes.
    pub before: Inst,
    /// What it does.
    pub kind: EditKind,
}

/// A location for every operand, and the edits that bring values there.
#[derive(Clone, Debug, Default)]
pub struct Allocation {
    /// The location of each of [`MachineCode::operands`].
    pub locations: Vec<Location>,
    /// The edits, in the order of their instructions and then of execution.
    pub edits: Vec<Edit>,
    /// The `ReuseCommutative` instructions whose first two locations were exchanged, in order. Only checking needs it.
    pub commuted: Vec<Inst>,
    /// The size of the spill area in bytes. The frame aligns it to 16.
    pub spill_bytes: u32,
    /// Every register that an operand or an edit writes.
    pub used: RegSet,
}

impl Allocation {
    /// Empties the allocation, and gives each operand of `code` an arbitrary location to be overwritten.
    pub fn reset(&mut self, code: &MachineCode) {
        self.locations.resize(code.operands.len(), Location::Spill(SpillSlot(0)));
        self.edits.clear();
        self.commuted.clear();
        (self.spill_bytes, self.used) = (0, RegSet::EMPTY);
    }
}

/// Assigns registers and spill slots. It owns its scratch memory, and is reused from function to function.
pub trait RegisterAllocator {
    /// Replaces the contents of `allocation` with an allocation for `code`.
    fn allocate(&mut self, code: &MachineCode, allocation: &mut Allocation) -> Result<(), CodegenError>;
}

impl<A: RegisterAllocator + ?Sized> RegisterAllocator for Box<A> {
    fn allocate(&mut self, code: &MachineCode, allocation: &mut Allocation) -> Result<(), CodegenError> {
        (**self).allocate(code, allocation)
    }
}

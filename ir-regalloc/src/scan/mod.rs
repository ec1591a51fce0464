//! The native allocators: one forward walk over SSA code, which carries the contents of the registers along.
//!
//! A value is in at most one register at a time. It enters one where it is defined or needed, and leaves it when it
//! dies or when the register is wanted for something more urgent; that is all the splitting there is. The steps:
//!
//! 1. [`loops`] finds the ranges of blocks that backward edges span.
//! 2. [`liveness`] walks backwards once, to chain each value's uses, mark its deaths and collect hints.
//! 3. [`walk`] gives each operand a location, through [`plain`] or, for calls and the like, [`constrained`];
//!    [`choice`] says which register to take or to empty. A block with one predecessor inherits its [`registers`].
//!    [`merge`] settles them for the other blocks, [`header`] for loops after a [`survey`], and [`edges`] notes the copies that make
//!    each predecessor agree.
//! 4. [`slots`] decides where each spilled value is stored and packs the slots; [`webs`] lets a block parameter share
//!    one with its arguments.
//! 5. [`finish`] puts the edits in order.
//!
//! Nothing is kept for each pair of a value and a block, so time and memory are linear in the size of the code, but
//! for sorting the spilled values. Braun and Hack, "Register Spilling and Live-Range Splitting for SSA-Form
//! Programs", 2009; Traub, Holloway and Smith, "Quality and Speed in Linear-scan Register Allocation", 1998.

mod choice;
mod constrained;
mod edges;
mod finish;
mod header;
mod liveness;
mod loops;
mod merge;
mod plain;
mod registers;
mod slots;
mod survey;
mod tables;
mod walk;
mod webs;

use core::mem;

use ir_core::machine::{Allocation, CodegenError, MachineCode, RegisterAllocator};

use self::walk::Scan;

/// The default allocator. It weighs its choices by exact liveness, block frequencies and loops.
#[derive(Default)]
pub struct LinearScan(Scan<true>);

/// The allocator for the quickest compiles. It keeps values in registers across blocks and loops, but takes each to
/// be live from its definition to its last use, and weighs nothing.
#[derive(Default)]
pub struct Fast(Scan<false>);

impl RegisterAllocator for LinearScan {
    fn allocate(&mut self, code: &MachineCode, allocation: &mut Allocation) -> Result<(), CodegenError> {
        self.0.allocate(code, allocation)
    }
}

impl RegisterAllocator for Fast {
    fn allocate(&mut self, code: &MachineCode, allocation: &mut Allocation) -> Result<(), CodegenError> {
        self.0.allocate(code, allocation)
    }
}

impl<const THOROUGH: bool> Scan<THOROUGH> {
    fn allocate(&mut self, code: &MachineCode, allocation: &mut Allocation) -> Result<(), CodegenError> {
        self.tables.reset(code)?;
        liveness::analyze::<THOROUGH>(code, &mut self.tables);
        mem::swap(&mut self.locations, &mut allocation.locations);
        let walked = self.walk(code);
        mem::swap(&mut self.locations, &mut allocation.locations);
        walked?;
        self.finish(code, allocation)
    }
}

//! What the back end's parts exchange. An ISA implements [`Target`], an allocator implements
//! [`RegisterAllocator`], and neither knows the other.

mod allocation;
mod artifact;
mod code;
mod moves;
mod reg;
mod schedule;
mod target;

pub use allocation::{Allocation, Edit, EditKind, Location, RegisterAllocator, SpillSlot};
pub use artifact::{Artifact, RelocKind, RelocTarget, Relocation};
pub use code::{Constraint, Inst, InstData, MachineBlock, MachineCode, Operand, OperandRole, VReg, VRegData};
pub use moves::{MoveScratch, MoveSource, ParallelMoves};
pub use reg::{Reg, RegClass, RegSet};
pub use schedule::{Schedule, ScheduledBlock};
pub use target::{CodegenError, Target, Unit};

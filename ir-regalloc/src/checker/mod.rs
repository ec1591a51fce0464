//! Proves an allocation right, whichever allocator made it.
//!
//! [`constraints`] looks at each instruction and edit alone. [`flow`] then shows that on every path each use finds
//! its value in its location. Neither shares code with an allocator.

mod constraints;
mod flow;

use alloc::format;
use alloc::string::String;

use ir_core::machine::{Allocation, CodegenError, Inst, MachineCode, VReg};

/// Checks allocations. Its time grows with the sum, over all blocks, of the values that are live there.
#[derive(Default)]
pub struct Checker {
    flow: flow::Flow,
}

impl Checker {
    /// Succeeds if `allocation` meets every constraint of `code` and computes what it computes.
    ///
    /// # Errors
    ///
    /// [`CodegenError::Allocation`], with a text that starts with the instruction at fault.
    pub fn check(&mut self, code: &MachineCode, allocation: &Allocation) -> Result<(), CodegenError> {
        let checked = constraints::check(code, allocation).and_then(|()| self.flow.check(code, allocation));
        checked.map_err(|Fault(inst, what)| CodegenError::Allocation(format!("{inst}: {what}")))
    }
}

/// What is wrong at an instruction, or in the edits before it.
struct Fault(Inst, String);

/// The value that an instruction finds at the location of one of its operands.
fn value_at(code: &MachineCode, allocation: &Allocation, inst: Inst, index: usize) -> VReg {
    let exchanged = index < 2 && allocation.commuted.binary_search(&inst).is_ok();
    code.operands(inst)[index ^ usize::from(exchanged)].vreg
}

//! Places `vzeroupper`. SSE code is slow while the upper half of any register is in use, so they are cleared before
//! each call and return that such a use can reach, unless it passes 256 bits itself. No value lives in a float register
//! across a call there. O(n).

use alloc::vec::Vec;

use ir_backend::Selected;
use ir_core::machine::{Inst, MachineCode, VReg};
use ir_core::{Block, EntityVec};

use crate::insn::Insn;
use crate::opcode::{self, packed};

/// The scratch memory of placing them.
#[derive(Default)]
pub(crate) struct UpperHalves {
    starts_dirty: EntityVec<Block, bool>,
    pending: Vec<Block>,
    places: Vec<Inst>,
}

#[cold]
pub(crate) fn clear_upper_halves(code: &MachineCode, selected: &mut Selected<Insn>, scratch: &mut UpperHalves) {
    let UpperHalves { starts_dirty, pending, places } = scratch;
    starts_dirty.reset(code.blocks.len(), false);
    pending.extend(code.blocks.keys());
    while let Some(block) = pending.pop() {
        if walk(code, selected, block, starts_dirty[block], |_| {}) {
            let successors = code.successors(block).iter().copied();
            pending.extend(successors.filter(|&successor| !core::mem::replace(&mut starts_dirty[successor], true)));
        }
    }
    for block in code.blocks.keys() {
        walk(code, selected, block, starts_dirty[block], |inst| places.push(inst));
    }
    places.drain(..).for_each(|inst| selected.prepend(inst, Insn::bare(packed::CLEAR_UPPER_HALVES)));
}

/// Calls `clear` for each instruction of a block that needs it, and says whether upper halves are in use at the end.
fn walk(
    code: &MachineCode,
    selected: &Selected<Insn>,
    block: Block,
    mut is_dirty: bool,
    mut clear: impl FnMut(Inst),
) -> bool {
    let is_long = |vreg: VReg| code.vregs[vreg].ty.bits() == 256;
    for inst in code.insts(block) {
        let reads_long = || code.operands(inst).iter().any(|it| !it.is_def() && is_long(it.vreg));
        if is_dirty && selected.bundle(inst).iter().any(leaves_function) && !reads_long() {
            clear(inst);
            is_dirty = false;
        }
        is_dirty = is_dirty || code.operands(inst).iter().any(|it| is_long(it.vreg));
    }
    is_dirty || code.args(block).iter().copied().any(is_long)
}

fn leaves_function(insn: &Insn) -> bool {
    match *insn {
        Insn::Op { opcode, .. } => opcode == opcode::CALL_INDIRECT,
        Insn::Call(_) | Insn::ThreadAddress(_) | Insn::Epilogue | Insn::Return => true,
        _ => false,
    }
}

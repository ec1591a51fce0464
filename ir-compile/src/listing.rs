//! Prints selected instructions as the allocator sees them.

use std::fmt;

use ir_core::machine::{Allocation, Constraint, EditKind, Location, MachineCode, OperandRole};

/// Blocks, operands and clobbers, and with an allocation also each operand's location and the edits. Every line is a
/// comment of the `.ir` format.
#[derive(Clone, Copy)]
pub struct MachineListing<'a> {
    /// The instructions.
    pub code: &'a MachineCode,
    /// Their registers.
    pub allocation: Option<&'a Allocation>,
}

fn place(location: Location) -> String {
    match location {
        Location::Reg(reg) => format!("{reg:?}"),
        Location::Spill(slot) => format!("[spill+{}]", slot.0),
    }
}

impl fmt::Display for MachineListing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let code = self.code;
        let mut edits = self.allocation.iter().flat_map(|allocation| &allocation.edits).peekable();
        for (block, data) in &code.blocks {
            writeln!(f, "// {block}{:?}: frequency {}, depth {}", code.params(block), data.frequency, data.loop_depth)?;
            for inst in code.insts(block) {
                while let Some(edit) = edits.next_if(|edit| edit.before == inst) {
                    match edit.kind {
                        EditKind::Move { ty, from, to } => writeln!(f, "//     {} = {ty} {}", place(to), place(from))?,
                        EditKind::Materialize { vreg, to } => writeln!(f, "//     {to:?} = constant {vreg}")?,
                    }
                }
                write!(f, "//   {inst}:")?;
                for (operand, index) in code.operands(inst).iter().zip(code.insts[inst].operands.range()) {
                    let role = match operand.role {
                        OperandRole::Use => "use",
                        OperandRole::LateUse => "late-use",
                        OperandRole::Def => "def",
                        OperandRole::EarlyDef => "early-def",
                    };
                    write!(f, " {role} {}", operand.vreg)?;
                    match (self.allocation, operand.constraint) {
                        (Some(allocation), _) => write!(f, "@{}", place(allocation.locations[index]))?,
                        (None, Constraint::Reg) => {}
                        (None, constraint) => write!(f, ":{constraint:?}")?,
                    }
                }
                match code.insts[inst].clobbers {
                    clobbers if clobbers.is_empty() => writeln!(f)?,
                    clobbers => writeln!(f, " clobbers {clobbers:?}")?,
                }
            }
            writeln!(f, "//   to {:?} with {:?}", code.successors(block), code.args(block))?;
        }
        Ok(())
    }
}

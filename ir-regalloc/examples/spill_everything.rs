//! A complete register allocator from the public API alone. Every value lives in a slot of its own, and visits a
//! register only for the instruction that mentions it.
//!
//! Run it with `cargo run -p ir-regalloc --example spill_everything`.

use ir_core::machine::{
    Allocation, CodegenError, Constraint, Edit, EditKind, Inst, Location, MachineCode, MoveScratch, MoveSource,
    ParallelMoves, Reg, RegClass, RegSet, RegisterAllocator, SpillSlot, VReg,
};
use ir_regalloc::{Checker, LinearScan, Statistics};

// The crate's generator of random functions stands in for a target.
#[path = "../tests/regalloc/assemble.rs"]
#[allow(dead_code)]
mod assemble;
#[path = "../tests/regalloc/generate.rs"]
mod generate;

/// Wide enough for any value.
const SLOT_BYTES: u32 = 32;

#[derive(Default)]
struct SpillEverything {
    moves: ParallelMoves,
}

/// The first two slots are for the parallel moves.
fn slot(vreg: VReg) -> SpillSlot {
    SpillSlot((vreg.as_u32() + 2) * SLOT_BYTES)
}

fn source(code: &MachineCode, vreg: VReg) -> MoveSource {
    let data = code.vregs[vreg];
    if data.is_constant { MoveSource::Constant(vreg) } else { MoveSource::Spill(slot(vreg), data.ty) }
}

impl RegisterAllocator for SpillEverything {
    fn allocate(&mut self, code: &MachineCode, allocation: &mut Allocation) -> Result<(), CodegenError> {
        allocation.reset(code);
        allocation.spill_bytes = (code.vregs.len() as u32 + 2) * SLOT_BYTES;
        allocation.used = code.allocatable;
        let scratch = MoveScratch {
            dead: code.allocatable,
            borrowable: code.allocatable,
            widest: code.widest_types(),
            slots: [SpillSlot(0), SpillSlot(SLOT_BYTES)],
        };
        for block in code.blocks.keys() {
            let last = code.insts(block).next_back().expect("a block has an instruction");
            for inst in code.insts(block) {
                place_operands(code, inst, inst == last, allocation)?;
            }
            if let [successor] = *code.successors(block) {
                for (&arg, &param) in code.args(block).iter().zip(code.params(successor)) {
                    self.moves.add(code.vregs[param].ty, source(code, arg), Location::Spill(slot(param)));
                }
                self.moves.resolve(&scratch, |kind| allocation.edits.push(Edit { before: last, kind }));
            }
        }
        Ok(())
    }
}

/// Gives each operand a register of its own, with a load before the instruction or a store after it.
fn place_operands(code: &MachineCode, inst: Inst, is_last: bool, out: &mut Allocation) -> Result<(), CodegenError> {
    let fixed = code.operands(inst).iter().filter_map(|operand| match operand.constraint {
        Constraint::Fixed(reg) => Some(reg),
        _ => None,
    });
    let mut free = code.allocatable - code.insts[inst].clobbers - fixed.collect::<RegSet>();
    let mut take = |class: RegClass| -> Result<Reg, CodegenError> {
        let reg = (free & class.regs()).first();
        reg.inspect(|&reg| free = free.without(reg))
            .ok_or(CodegenError::Allocation(format!("{inst} needs more registers")))
    };

    let locations = &mut out.locations[code.insts[inst].operands.range()];
    for (index, operand) in code.operands(inst).iter().enumerate() {
        let (data, home) = (code.vregs[operand.vreg], Location::Spill(slot(operand.vreg)));
        locations[index] = match operand.constraint {
            Constraint::RegOrSpill if !data.is_constant => home,
            Constraint::Reg | Constraint::RegOrSpill => Location::Reg(take(RegClass::of(data.ty))?),
            Constraint::Fixed(reg) => Location::Reg(reg),
            Constraint::Reuse(input) => locations[usize::from(input)],
            Constraint::ReuseCommutative => locations[0],
        };
        // Uses come before definitions, so the edits come out in order.
        match locations[index] {
            Location::Reg(reg) if !operand.is_def() => {
                out.edits.push(Edit { before: inst, kind: source(code, operand.vreg).to_reg(data.ty, reg) });
            }
            from @ Location::Reg(_) if !is_last => {
                let kind = EditKind::Move { ty: data.ty, from, to: home };
                out.edits.push(Edit { before: Inst::from_u32(inst.as_u32() + 1), kind });
            }
            _ => {}
        }
    }
    Ok(())
}

fn main() -> Result<(), CodegenError> {
    let allocators: [(&str, &mut dyn RegisterAllocator); 2] =
        [("spill everything", &mut SpillEverything::default()), ("linear scan", &mut LinearScan::default())];
    for (name, allocator) in allocators {
        let (mut allocation, mut total) = (Allocation::default(), Statistics::default());
        for code in (0..200).map(generate::function) {
            allocator.allocate(&code, &mut allocation)?;
            Checker::default().check(&code, &allocation)?;
            total += Statistics::of(&code, &allocation);
        }
        println!("{name}: proved right, with {} spills and {} reloads", total.spills.count, total.reloads.count);
    }
    Ok(())
}

#[test]
fn passes_the_checker() {
    main().unwrap();
}

//! Runs the edits that resolve a parallel move on a model, in which each location holds a token and a width.

use std::collections::BTreeMap;

use arbitrary::Unstructured;
use ir_core::machine::{
    EditKind, Location, MoveScratch, MoveSource, ParallelMoves, Reg, RegClass, RegSet, SpillSlot, VReg,
};
use ir_core::{EntityRef, Type};

use super::Verdict;

const REGISTERS: [Reg; 7] =
    [Reg::int(0), Reg::int(1), Reg::int(2), Reg::float(0), Reg::float(1), Reg::int(3), Reg::float(2)];
const SLOTS: u32 = 5;
const SCRATCH_SLOTS: [SpillSlot; 2] = [SpillSlot(16 * SLOTS), SpillSlot(16 * SLOTS + 16)];

/// The value that was somewhere at the start, or a constant, and how many of its low bits are still there.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Content {
    origin: Result<Location, VReg>,
    bits: u32,
}

/// Afterwards each destination holds what its source held, and no location that matters has changed.
pub fn moves(bytes: &[u8]) -> Verdict {
    let mut bytes = Unstructured::new(bytes);
    let mut below = |bound: usize| bytes.choose_index(bound).unwrap_or(0);
    let mut resolver = ParallelMoves::default();
    // The second round shows whether the first has left anything behind.
    (0..2).try_for_each(|_| round(&mut resolver, &mut below))
}

fn round(resolver: &mut ParallelMoves, below: &mut dyn FnMut(usize) -> usize) -> Verdict {
    let registers = &REGISTERS[..4 + below(4)];
    let slots = (0..below(SLOTS as usize + 1) as u32).map(|i| Location::Spill(SpillSlot(16 * i)));
    let types =
        |class| if class == RegClass::Int { &[Type::I64, Type::I32, Type::I8][..] } else { &[Type::F64, Type::F32] };
    let mut places = Vec::new();
    for location in registers.iter().copied().map(Location::Reg).chain(slots) {
        let class =
            if let Location::Reg(reg) = location { reg.class() } else { [RegClass::Int, RegClass::Float][below(2)] };
        places.push((location, types(class)[below(types(class).len())]));
    }
    let start: BTreeMap<Location, Content> =
        places.iter().map(|&(location, ty)| (location, Content { origin: Ok(location), bits: ty.bits() })).collect();

    let dead: RegSet = registers.iter().copied().filter(|_| below(4) == 3).collect();
    let mut expected = start.clone();
    expected.retain(|location, _| !matches!(location, Location::Reg(reg) if dead.contains(*reg)));
    let mut copies = Vec::new();
    for (number, &(to, old)) in places.iter().enumerate() {
        let fits =
            |&&(_, ty): &&(Location, Type)| matches!(to, Location::Spill(_)) || RegClass::of(ty) == RegClass::of(old);
        let sources: Vec<_> = places.iter().filter(fits).collect();
        let (from, origin, ty) = match below(sources.len() + 2) {
            0 => continue,
            1 => (MoveSource::Constant(VReg::new(number)), Err(VReg::new(number)), old),
            pick => match *sources[pick - 2] {
                (Location::Reg(reg), ty) => (MoveSource::Reg(reg), Ok(Location::Reg(reg)), ty),
                (Location::Spill(slot), ty) => (MoveSource::Spill(slot, ty), Ok(Location::Spill(slot)), ty),
            },
        };
        // An integer can be copied as a narrower one, which is how a truncation costs nothing.
        let ty = if ty.is_int() && below(4) == 3 { Type::I8 } else { ty };
        expected.insert(to, Content { origin, bits: ty.bits() });
        copies.insert(below(copies.len() + 1), (ty, from, to));
    }

    let borrowable = registers.iter().copied().collect();
    let scratch = MoveScratch { dead, borrowable, widest: [Type::I64, Type::F64], slots: SCRATCH_SLOTS };
    let mut edits = Vec::new();
    copies.iter().for_each(|&(ty, from, to)| resolver.add(ty, from, to));
    resolver.resolve(&scratch, |edit| edits.push(edit));
    run(start, &edits, &expected)
        .map_err(|failure| format!("{failure}\ncopies: {copies:?}\ndead: {dead:?}\nedits: {edits:?}"))
}

fn run(mut state: BTreeMap<Location, Content>, edits: &[EditKind], expected: &BTreeMap<Location, Content>) -> Verdict {
    for &edit in edits {
        let (to, content) = match edit {
            EditKind::Materialize { vreg, to } => (Location::Reg(to), Content { origin: Err(vreg), bits: 64 }),
            EditKind::Move { ty, from, to } => {
                let is_in_file = |location| !matches!(location, Location::Reg(reg) if reg.class() != RegClass::of(ty));
                if matches!((from, to), (Location::Spill(_), Location::Spill(_)))
                    || !is_in_file(from)
                    || !is_in_file(to)
                {
                    return Err(format!("an edit that no target has\n{edit:?}"));
                }
                let content = state.get(&from).ok_or(format!("an edit reads nothing\n{edit:?}"))?;
                (to, Content { bits: content.bits.min(ty.bits()), ..*content })
            }
        };
        state.insert(to, content);
    }
    let is_wrong = |&(location, wanted): &(&Location, &Content)| {
        state[location].origin != wanted.origin || state[location].bits < wanted.bits
    };
    expected.iter().find(is_wrong).map_or(Ok(()), |(location, _)| Err(format!("a wrong value\nin {location:?}")))
}

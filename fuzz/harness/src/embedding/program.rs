//! Random programs for a small virtual machine, each of whose cells is kept in one of the ways that a JIT can ask for.

use ir_core::{Op, Type};

use crate::generate::Choices;

/// The most cells of a program.
pub const CELLS: usize = 40;
/// How many branches one run can take.
pub const FUEL: u32 = 40;

/// How the generated code keeps a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keeping {
    Variable,
    /// In a variable that the collector updates.
    Reference,
    Bound,
    Guest,
    /// In the pinned register at this position.
    Pinned(usize),
}

#[derive(Clone, Copy, Debug)]
pub struct Cell {
    pub ty: Type,
    pub keeping: Keeping,
}

/// An instruction. Cells and steps are named by their positions.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// `to = (a op b) + 1`, on the cells' bits.
    Compute {
        op: Op,
        to: usize,
        a: usize,
        b: usize,
    },
    Set {
        to: usize,
        bits: u64,
    },
    /// Keeps a value alive beyond the next change of its cell.
    Copy {
        to: usize,
        from: usize,
    },
    Swap(usize, usize),
    /// Goes to a step if a cell is odd, for as long as there is fuel.
    Branch {
        on: usize,
        target: usize,
    },
    /// Exits if the low three bits of a cell are clear.
    Guard(usize),
    /// Puts a cell in its slot.
    Store(usize),
    /// Calls a helper that records all slots.
    Observe,
    /// Calls a helper that records all slots, and changes that of one cell.
    Share(usize),
    /// Calls a collector, which moves every reference.
    Collect,
    Return,
}

#[derive(Debug)]
pub struct Program {
    pub cells: Vec<Cell>,
    pub steps: Vec<Step>,
    /// The steps at which the extra entry points start.
    pub entries: Vec<usize>,
    pub has_fixed_frame: bool,
}

impl Program {
    /// The program that any bytes stand for, on a machine that has so many pinned registers to spare.
    pub fn new(bytes: &[u8], pinned: usize) -> Program {
        let mut choices = Choices::new(bytes);
        let (length, has_fixed_frame) = (choices.between(1, 80), choices.one_in(4));
        let entries: Vec<_> = (0..choices.pick(&[0, 0, 1, 3])).map(|_| choices.below(length)).collect();
        // A function has guest registers or extra entry points.
        let other = if entries.is_empty() { Keeping::Guest } else { Keeping::Bound };
        let keepings = choices.subset(&[Keeping::Bound, Keeping::Variable, Keeping::Reference, other], 4);
        let types = choices.subset(&[Type::POINTER, Type::I32, Type::I64, Type::F64, Type::F32, Type::I8], 3);
        let (count, pinned) = (choices.between(1, CELLS), choices.below(pinned + 1));
        let cell = |position| match if position < pinned { Keeping::Pinned(position) } else { choices.pick(&keepings) }
        {
            keeping @ (Keeping::Pinned(_) | Keeping::Reference) => Cell { ty: Type::POINTER, keeping },
            keeping => Cell { ty: choices.pick(&types), keeping },
        };
        let cells = (0..count).map(cell).collect();
        let steps = (0..length).map(|_| step(&mut choices, count, length)).chain([Step::Return]).collect();
        Program { cells, steps, entries, has_fixed_frame }
    }

    /// The positions of the cells that an exit carries. Guest registers are in their slots by then.
    pub fn state(&self) -> impl Iterator<Item = usize> {
        (0..self.cells.len()).filter(|&cell| self.cells[cell].keeping != Keeping::Guest)
    }
}

fn step(choices: &mut Choices<'_>, cells: usize, steps: usize) -> Step {
    let [to, a, b] = [(); 3].map(|()| choices.below(cells));
    match choices.below(32) {
        0..=6 => Step::Compute { op: choices.pick(&[Op::Add, Op::Xor, Op::Mul, Op::Sub]), to, a, b },
        7..=9 => Step::Compute { op: Op::Add, to, a: to, b },
        10 => Step::Set { to, bits: choices.constant(Type::I64) as u64 },
        11..=13 => Step::Copy { to, from: a },
        14..=15 => Step::Swap(a, b),
        16..=21 => Step::Branch { on: a, target: choices.below(steps) },
        22 => Step::Guard(a),
        23..=25 => Step::Store(a),
        26..=27 => Step::Observe,
        28..=29 => Step::Share(a),
        30 => Step::Collect,
        _ if choices.one_in(3) => Step::Return,
        _ => Step::Guard(a),
    }
}

//! What the scan knows about each value, each mention of a value and each block.

use alloc::vec::Vec;

use ir_core::machine::{CodegenError, Inst, MachineCode, MoveSource, Reg, RegClass, RegSet, SpillSlot, VReg};
use ir_core::{Block, EntityVec, Span, Type};

use super::loops::{Loop, Loops};

/// A point in the code. Each mention of a value, as an operand, parameter or argument, has its own, in code order.
pub type Position = u32;

/// Later than every position.
pub const NEVER: Position = u32::MAX;

/// The frequency of a block, made positive and small enough to add up.
#[inline]
pub fn frequency(code: &MachineCode, block: Block) -> f32 {
    code.blocks[block].frequency.clamp(1e-9, 1e24)
}

/// A set of values. A value holds one of the bits from its definition to its last use, if one is to be had; the
/// others count as live throughout that interval.
pub type ValueSet = u64;

/// The numbers of the bits of a set.
#[inline]
pub fn bits(mut set: ValueSet) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        let bit = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        bit
    })
}

bitflags::bitflags! {
    /// Facts about a value.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Traits: u8 {
        /// It is rematerialized, never stored.
        const CONSTANT = 1;
        /// Something reads or writes its slot.
        const SPILLED = 1 << 1;
        /// It is stored where it is defined, rather than wherever it leaves a register.
        const STORED_AT_DEF = 1 << 2;
        /// It is live across an instruction, other than a call, that takes fixed registers.
        const CROSSES_FIXED = 1 << 3;
        /// It is a block parameter that its predecessors leave in its slot.
        const MEMORY_PARAM = 1 << 4;
        /// It leads a group of which the header of the current loop keeps one in its home.
        const SETTLED = 1 << 5;
        /// It is a block parameter that is likely to be used before any call.
        const URGENT = 1 << 6;
    }

    /// Facts about what follows a mention.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Outlook: u8 {
        /// No path from here uses the value without going round an enclosing loop.
        const DIES = 1;
        /// The value is likely to live across a call.
        const CROSSES_CALL = 1 << 1;
        /// The mention is an argument of a jump.
        const ARGUMENT = 1 << 2;
    }
}

/// One mention of a value.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mention {
    /// The value's next use in code order, or [`NEVER`].
    pub next: Position,
    pub block: Block,
    pub outlook: Outlook,
    /// For an argument, the register that it is in at the end of its block.
    pub passed_in: Option<Reg>,
}

/// The state of a virtual register.
#[derive(Clone, Copy, Debug)]
pub struct Value {
    /// Its first use, in code order, that the walk has not passed.
    pub next_use: Position,
    /// Its definition; for a constant, where it was last put in a register.
    pub def: Position,
    /// Its last use in code order.
    pub last_use: Position,
    /// The value that stands for all those that phis and two-address instructions would like in one register.
    pub leader: VReg,
    /// The first instruction after its definition.
    pub after_def: Inst,
    /// The register that holds it now.
    pub reg: Option<Reg>,
    /// The register that it was defined in.
    pub def_reg: Option<Reg>,
    /// The register that its first constrained use asks for.
    pub hint: Option<Reg>,
    /// In a leader, the register that its followers should take.
    pub home: Option<Reg>,
    /// The number of its bit in a [`ValueSet`], or [`NO_BIT`].
    pub bit: u8,
    pub ty: Type,
    pub class: RegClass,
    pub traits: Traits,
}

const _: () = assert!(size_of::<Value>() == 32);

/// Stands for the bit of a value that has none.
pub const NO_BIT: u8 = u8::MAX;

impl Value {
    /// The set of this value alone, which is empty if it has no bit.
    #[inline]
    pub fn mask(&self) -> ValueSet {
        ValueSet::checked_shl(1, self.bit.into()).unwrap_or(0)
    }

    #[inline]
    pub fn is(&self, traits: Traits) -> bool {
        self.traits.intersects(traits)
    }

    /// Whether it is stored wherever it leaves a register unstored.
    #[inline]
    pub fn is_stored_on_departure(&self) -> bool {
        self.is(Traits::SPILLED) && !self.is(Traits::STORED_AT_DEF)
    }
}

/// The contents of the registers at some point, saved in a pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    pub occupied: RegSet,
    pub dirty: RegSet,
    /// Where the values of `occupied` start in the pool.
    pub start: u32,
}

/// The state of a block.
#[derive(Clone, Copy, Debug, Default)]
pub struct BlockState {
    /// The values that are used on some path from its start that goes round no enclosing loop, parameters aside.
    pub live_in: ValueSet,
    /// Those of them that are likely to live across a call.
    pub crossing: ValueSet,
    /// Those of them that are likely to be used before any call.
    pub urgent: ValueSet,
    /// Whether it is likely to reach a backward edge before any call.
    pub nears_latch: bool,
    /// The registers at its end.
    pub exit: Snapshot,
    /// The positions of its mentions.
    pub start: Position,
    pub end: Position,
    /// The copies on its outgoing edge.
    pub copies: Span,
}

/// Everything that the backward pass tells the walk.
#[derive(Default)]
pub struct Tables {
    pub values: EntityVec<VReg, Value>,
    pub mentions: Vec<Mention>,
    pub blocks: EntityVec<Block, BlockState>,
    /// Whether each instruction needs more than plain uses and one definition.
    pub constrained: EntityVec<Inst, bool>,
    pub loops: Loops,
    /// The uses of constants inside loops, last first.
    pub loop_constants: Vec<VReg>,
    /// The registers that instructions other than calls demand or overwrite.
    pub contested: RegSet,
}

impl Tables {
    /// The slots that parallel moves may use, under the names that they have until the slots are packed.
    pub const SCRATCH_SLOTS: [SpillSlot; 2] = [SpillSlot(u32::MAX - 1), SpillSlot(u32::MAX)];

    pub fn reset(&mut self, code: &MachineCode) -> Result<(), CodegenError> {
        // Position 0 is before everything.
        let positions = code.operands.len() + code.edge_values.len() + 1;
        if positions.max(code.vregs.len()) >= i32::MAX as usize {
            return Err(CodegenError::TooLarge("it has over 2^31 operands"));
        }
        self.values.fill_from(code.vregs.iter().map(|(vreg, data)| Value {
            next_use: NEVER,
            def: 0,
            last_use: 0,
            leader: vreg,
            after_def: Inst::default(),
            reg: None,
            def_reg: None,
            hint: None,
            home: None,
            bit: NO_BIT,
            ty: data.ty,
            class: RegClass::of(data.ty),
            traits: if data.is_constant { Traits::CONSTANT } else { Traits::empty() },
        }));
        // The backward pass writes every mention that the walk reads, so old ones may stay.
        self.mentions.resize(positions, Mention::default());
        self.blocks.reset(code.blocks.len(), BlockState::default());
        self.constrained.reset(code.insts.len(), false);
        self.loop_constants.clear();
        self.contested = RegSet::EMPTY;
        Ok(())
    }

    /// The position before which every value is live throughout a loop.
    #[inline]
    pub fn start_of(&self, around: Loop) -> Position {
        if around == Loop::ROOT { 0 } else { self.blocks[self.loops.states[around].header].start }
    }

    /// The name of a value's slot until the slots are packed.
    #[inline]
    pub fn slot_name(vreg: VReg) -> SpillSlot {
        SpillSlot(vreg.as_u32())
    }

    /// Where to get a value that is in no register. From now on it must be stored.
    #[inline]
    pub fn backing(&mut self, vreg: VReg) -> MoveSource {
        let value = &mut self.values[vreg];
        if value.is(Traits::CONSTANT) {
            return MoveSource::Constant(vreg);
        }
        value.traits |= Traits::SPILLED;
        MoveSource::Spill(Tables::slot_name(vreg), value.ty)
    }

    /// The uses of a value from `first` on, in code order.
    #[inline]
    pub fn uses_from(&self, mut first: Position) -> impl Iterator<Item = (Position, &Mention)> {
        core::iter::from_fn(move || {
            let mention = self.mentions.get(first as usize)?;
            Some((core::mem::replace(&mut first, mention.next), mention))
        })
    }
}

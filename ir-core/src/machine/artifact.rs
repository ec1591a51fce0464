//! The compiler's output for one function.

use alloc::vec::Vec;

use crate::{Routine, SourceLoc, Symbol};

/// What a relocation refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RelocTarget {
    /// A symbol of the function's module.
    Symbol(Symbol),
    /// A function of the runtime.
    Routine(Routine),
    /// An address that the IR gave as a constant.
    Address(u64),
}

/// How a relocation is applied. S is the target's address, A the addend and P the address of the field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RelocKind {
    /// The 32 bits S + A - P of an x86 call or jump. If S is too far away, the linker goes through a stub.
    X86Branch,
    /// The 32 bits S + A - P, for a symbol that the module defines and the linker keeps within reach.
    X86Relative,
    /// The 32 bits G + A - P, where G is the address of a word that holds S.
    X86GotRelative,
}

/// A field of the code that the linker fills in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// Where the field is in the code.
    pub offset: u32,
    /// How it is computed.
    pub kind: RelocKind,
    /// What it refers to.
    pub target: RelocTarget,
    /// The constant that is added.
    pub addend: i32,
}

/// The relocatable machine code of one function. It does not depend on the address at which it is put.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Artifact {
    /// The instructions, starting at the entry point, and then constants and jump tables.
    pub bytes: Vec<u8>,
    /// How many of the bytes are instructions.
    pub code_size: u32,
    /// The alignment that the first byte needs.
    pub align: u32,
    /// The fields to fill in.
    pub relocations: Vec<Relocation>,
    /// The offset of each label whose block survived. The linker gives the others an address that traps.
    pub labels: Vec<(Symbol, u32)>,
    /// The number and offset of each extra entry point.
    pub entries: Vec<(u32, u32)>,
    /// The offsets at which the source location changes, in ascending order.
    pub locations: Vec<(u32, Option<SourceLoc>)>,
}

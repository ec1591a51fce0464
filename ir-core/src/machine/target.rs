//! The description of an ISA that the pipeline works from.

use alloc::string::String;

use target_lexicon::Triple;

use super::{Allocation, Artifact, MachineCode, Schedule};
use crate::{Body, Module, Op, Symbol, Type, Value};

/// Why a valid function cannot be compiled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CodegenError {
    /// The target cannot do what a node asks.
    #[error("{reason}")]
    Unsupported {
        /// The node, in the body that the failing pass was given.
        node: Option<Value>,
        /// What cannot be done.
        reason: String,
    },
    /// The function is past a limit, which the text names.
    #[error("the function is too large: {0}")]
    TooLarge(&'static str),
    /// The allocator failed, or the checker found its output wrong.
    #[error("register allocation failed: {0}")]
    Allocation(String),
}

/// A function as the back end gets it.
#[derive(Clone, Copy)]
pub struct Unit<'a> {
    /// The module that it belongs to.
    pub module: &'a Module,
    /// Its symbol.
    pub symbol: Symbol,
    /// Its optimized body: canonical, and legal for the target.
    pub body: &'a Body,
    /// The order of its nodes and blocks.
    pub schedule: &'a Schedule,
}

/// An ISA with an ABI and a set of CPU features.
pub trait Target {
    /// The opcodes of the selected instructions, and the scratch memory of selection and encoding.
    type State: Default;

    /// The platform.
    fn triple(&self) -> &Triple;

    /// The type of an address, which is also the widest integer that a register holds.
    fn pointer(&self) -> Type;

    /// Whether [`select`](Self::select) takes an operation that yields `ty` from a first operand of the type
    /// `operand`. Legalization expands the others.
    fn supports(&self, op: Op, ty: Type, operand: Type) -> bool;

    /// Chooses instructions, replacing the contents of `state` and `code`.
    fn select(&self, unit: Unit<'_>, state: &mut Self::State, code: &mut MachineCode) -> Result<(), CodegenError>;

    /// Lays out the frame and encodes the instructions that `select` chose.
    fn emit(
        &self,
        unit: Unit<'_>,
        state: &mut Self::State,
        code: &MachineCode,
        allocation: &Allocation,
    ) -> Result<Artifact, CodegenError>;
}

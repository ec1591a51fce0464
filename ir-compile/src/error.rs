//! Why a function did not compile.

use ir_core::machine::CodegenError;
use ir_core::{SourceLoc, Type, VerifyError};

use crate::Pass;

/// A failure, with the function that it happened in.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot compile `{function}`: {cause}")]
pub struct CompileError {
    /// The function's name.
    pub function: String,
    /// The source location of the node at fault, if it has one.
    pub location: Option<SourceLoc>,
    /// What went wrong.
    pub cause: Cause,
}

/// What kept a function from compiling.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    /// The symbol is not a function that the module defines.
    #[error("it has no body")]
    NoBody,
    /// The module's addresses have the first type, and the target's the second.
    #[error("its addresses are {0}, but the target's are {1}")]
    ForeignModule(Type, Type),
    /// The function is valid, but this target cannot compile it.
    #[error(transparent)]
    Codegen(#[from] CodegenError),
    /// A pass wrote an invalid body, which is a bug in the compiler.
    #[error("the pass `{0}` broke a rule of the IR: {1}")]
    Invalid(Pass, VerifyError),
}

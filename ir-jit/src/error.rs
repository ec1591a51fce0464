//! What can go wrong between a module and a callable function.

use std::io;

use ir_compile::CompileError;
use ir_core::machine::CodegenError;
use ir_core::{BuildError, DefineError, Signature, Type};

/// Why code could not be built, compiled, linked or given a type. What was installed before keeps working.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The builder was misused.
    #[error(transparent)]
    Build(#[from] BuildError),
    /// A module refused a definition.
    #[error(transparent)]
    Define(#[from] DefineError),
    /// A function cannot be compiled.
    #[error(transparent)]
    Compile(#[from] CompileError),
    /// There is no back end for this machine, or it refuses the custom convention.
    #[error(transparent)]
    Target(#[from] CodegenError),
    /// The module was made for a machine with another size of address.
    #[error("the module's addresses are {0}, but this process's are {host}", host = Type::POINTER)]
    ForeignModule(Type),
    /// Neither the module nor a resolver has the symbol.
    #[error("undefined symbol `{0}`")]
    Undefined(String),
    /// A function of the module was not among the artifacts to link.
    #[error("`{0}` has not been compiled")]
    NotCompiled(String),
    /// The symbol is not of the kind that its use needs.
    #[error("`{name}` is not {expected}")]
    WrongKind {
        /// The symbol's name.
        name: String,
        /// What it had to be.
        expected: &'static str,
    },
    /// A function would be called by a signature that is not its own.
    #[error("`{name}` is `{callee}`, and cannot be called as `{caller}`")]
    WrongSignature {
        /// The function's name.
        name: String,
        /// Its signature.
        callee: Box<Signature>,
        /// The signature that the caller expects.
        caller: Box<Signature>,
    },
    /// An [exit handler](crate::Import::exit_handler) is called, or its address is needed.
    #[error("an exit handler can only be the direct target of an exit, in code that is not compiled lazily")]
    MisusedHandler,
    /// Unwind or debug information cannot be written.
    #[cfg(feature = "debug-info")]
    #[error(transparent)]
    DebugInfo(#[from] ir_object::ObjectError),
    /// An instruction cannot reach its target.
    #[error("the code at {from:#x} cannot reach {to:#x}")]
    OutOfReach {
        /// The address of the instruction's field.
        from: usize,
        /// The address of the target.
        to: usize,
    },
    /// The limit on code or data memory has been reached.
    #[error("out of {what} memory: {needed} bytes are needed, and {used} of {limit} are in use")]
    OutOfMemory {
        /// `code` or `data`.
        what: &'static str,
        /// The size of the block that did not fit.
        needed: usize,
        /// How many bytes are in use.
        used: usize,
        /// How many bytes there are.
        limit: usize,
    },
    /// A shared library cannot be loaded.
    #[error("cannot load `{name}`: {reason}")]
    Library {
        /// The library's name or path.
        name: String,
        /// What the system said.
        reason: String,
    },
    /// The system refused memory or a file.
    #[error("the system refused a request of the loader: {0}")]
    System(#[from] io::Error),
}

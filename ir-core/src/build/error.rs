//! What can go wrong in a builder.

use alloc::string::String;
use core::panic::Location;

use crate::{BlockRef, DefineError, Op, Rule, Type, VerifyError};

/// A wrong use of a [`Builder`](crate::Builder).
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Misuse {
    /// An operation was given operands or attributes that do not fit it.
    #[error("{0}: {1}")]
    Operation(Op, Rule),
    /// A literal does not fit the type that it needs to have.
    #[error("the literal is not a value of type {0}")]
    Literal(Type),
    /// A variable was given a value of another type.
    #[error("a variable of type {expected} cannot hold a value of type {found}")]
    VariableType {
        /// The variable's type.
        expected: Type,
        /// The value's type.
        found: Type,
    },
    /// The function has no parameter at this position.
    #[error("there is no parameter {0}")]
    NoSuchParam(usize),
    /// A handle does not come from this builder or its module.
    #[error("the {0} does not belong to this function")]
    Foreign(&'static str),
    /// Something was added after a block had ended and before the next was started.
    #[error("the current block has ended: call `switch_to` first")]
    NoOpenBlock,
    /// A block was left, or the function finished, before the block had ended.
    #[error("the current block must end in a jump, a branch or an exit first")]
    BlockNotEnded,
    /// A block was started for the second time.
    #[error("{0} has been filled already")]
    BlockFilled(BlockRef),
    /// A symbol was called whose signature the module does not know.
    #[error("`{0}` has no signature")]
    NoSignature(String),
    /// Guest registers were declared wrongly.
    #[error("guest registers: {0}")]
    Guest(&'static str),
    /// A bound variable was declared or used wrongly.
    #[error("a bound variable: {0}")]
    Bound(&'static str),
    /// The function as a whole breaks a rule of the IR.
    #[error(transparent)]
    Invalid(#[from] VerifyError),
    /// The module refused the function.
    #[error(transparent)]
    Define(#[from] DefineError),
}

/// The first misuse of a [`Builder`](crate::Builder).
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot build `{function}`: {misuse} (at {caller})")]
pub struct BuildError {
    /// The name of the function that was being built.
    pub function: String,
    /// What was wrong.
    pub misuse: Misuse,
    /// The place in the Rust source at which the builder was called.
    pub caller: &'static Location<'static>,
}

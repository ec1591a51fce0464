//! The rules of the IR, as errors.

use core::fmt;

use crate::{Block, Op, Type, Value};

/// A rule that a body breaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Rule {
    /// An operand has the wrong type.
    #[error("operand {} must be {expected}, not {found}", position + 1)]
    OperandType {
        /// The operand's position, from 0.
        position: u32,
        /// The type that it must have.
        expected: Type,
        /// The type that it has.
        found: Type,
    },
    /// An operand has the wrong kind of type.
    #[error("operand {} must be {expected}, not {found}", position + 1)]
    OperandKind {
        /// The operand's position, from 0.
        position: u32,
        /// The types that it may have.
        expected: &'static str,
        /// The type that it has.
        found: Type,
    },
    /// The node has the wrong type.
    #[error("the result must be {expected}, not {found}")]
    ResultType {
        /// The types that it may have.
        expected: &'static str,
        /// The type that it has.
        found: Type,
    },
    /// There are too many values or too few.
    #[error("it takes {expected} values, not {found}")]
    Count {
        /// How many there must be.
        expected: u32,
        /// How many there are.
        found: u32,
    },
    /// An index refers to nothing in this function or module.
    #[error("it names a {0} that does not exist here")]
    Foreign(&'static str),
    /// An operand is not computed on every path to its use.
    #[error("its operand {0} is not computed on every path that leads here")]
    NotDominated(Value),
    /// A phi has no operand for some predecessor, or one too many.
    #[error("a phi has one operand for each predecessor")]
    PhiArity,
    /// A block does not end in a terminator.
    #[error("the block does not end in a jump, a branch or an exit")]
    NoTerminator,
    /// A successor was never filled.
    #[error("it goes to a block that was never filled")]
    EmptySuccessor,
    /// The function is past a limit.
    #[error("the function is too large: {0}")]
    TooLarge(&'static str),
    /// Another rule, in words.
    #[error("{0}")]
    Other(&'static str),
}

/// Where a rule is broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// In the function as a whole.
    Function,
    /// In a block.
    Block(Block),
    /// At a node, which has this operation.
    Node(Value, Op),
}

/// A broken rule and its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VerifyError {
    /// Where it is broken.
    pub place: Place,
    /// The rule.
    pub rule: Rule,
}

impl VerifyError {
    pub(crate) fn in_function(rule: Rule) -> VerifyError {
        VerifyError { place: Place::Function, rule }
    }

    pub(crate) fn in_block(block: Block, rule: Rule) -> VerifyError {
        VerifyError { place: Place::Block(block), rule }
    }

    pub(crate) fn at_node(value: Value, op: Op, rule: Rule) -> VerifyError {
        VerifyError { place: Place::Node(value, op), rule }
    }
}

impl fmt::Display for VerifyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.place {
            Place::Function => write!(f, "{}", self.rule),
            Place::Block(block) => write!(f, "{block}: {}", self.rule),
            Place::Node(value, op) => write!(f, "{value} ({op}): {}", self.rule),
        }
    }
}

impl core::error::Error for VerifyError {}

/// Fails with a rule in words unless it holds.
#[inline]
pub(super) fn require(holds: bool, rule: &'static str) -> Result<(), Rule> {
    if holds { Ok(()) } else { Err(Rule::Other(rule)) }
}

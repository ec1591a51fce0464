#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod alias;
mod branches;
mod byte_parts;
mod coldness;
mod dependence;
mod implication;
mod inline;
mod lanewise;
mod legalize;
mod loops;
mod optimizer;
mod overflow;
mod passes;
mod remarks;
mod rounds;
mod sccp;
mod schedule;
mod simplify;
mod slp;
mod speculation;
mod sroa;
mod trapping_division;

use ir_core::{Block, Body, Op, Type};

pub use inline::{InlinePlan, InlinePolicy, Inliner};
pub use legalize::{Expansions, Legalizer};
pub use optimizer::{Job, Optimizer};
pub use passes::Passes;
pub use remarks::{Missed, Remark};
pub use schedule::Scheduler;

/// The blocks of a canonical body at which an edge closes a cycle.
#[inline]
fn headers(body: &Body) -> impl Iterator<Item = Block> {
    body.blocks().filter(|block| body.predecessors(*block).last() >= Some(block))
}

/// The bits that leave the other operand as it is, if an operation on integers of at most 64 bits can gather its
/// operands in any order.
fn neutral_bits(op: Op, ty: Type) -> Option<u128> {
    let bits = match op {
        Op::Add | Op::Or | Op::Xor | Op::UMax => 0,
        Op::Mul => 1,
        Op::And | Op::UMin => ty.mask(),
        Op::SMax => ty.sign_bit(),
        Op::SMin => ty.mask() >> 1,
        _ => return None,
    };
    (ty.bits() <= 64).then_some(bits)
}

/// Runs the example of the manual.
#[cfg(doctest)]
#[doc = include_str!("../../docs/writing-a-pass.md")]
struct WritingAPass;

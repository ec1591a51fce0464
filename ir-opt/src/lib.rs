//! The optimizer of the `ir` JIT back end.
//!
//! Every pass is a struct that owns its scratch memory, so a warm one allocates nothing.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod alias;
mod branches;
mod escapes;
mod implication;
mod inline;
mod legalize;
mod loops;
mod optimizer;
mod passes;
mod sccp;
mod schedule;
mod simplify;

pub use inline::{InlinePlan, InlinePolicy, Inliner};
pub use legalize::{Expansions, Legalized, Legalizer};
pub use optimizer::Optimizer;
pub use passes::Passes;
pub use schedule::Scheduler;

/// The blocks of a canonical body at which an edge closes a cycle.
#[inline]
fn headers(body: &ir_core::Body) -> impl Iterator<Item = ir_core::Block> {
    body.blocks().filter(|block| body.predecessors(*block).last() >= Some(block))
}

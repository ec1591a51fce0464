//! Inlining: replaces calls with copies of their callees.
//!
//! An [`InlinePlan`] chooses the calls once for a whole module, callees first, so the size of every result is known
//! beforehand and no cycle is followed round. An [`Inliner`] then writes one function from the module's own bodies. It needs
//! no other function to be compiled, so the result is the same on any number of threads and in any order. The copy is
//! neither folded nor canonical: a sweep comes next. Both steps are linear, in the module and in the result.

mod copy;
mod handlers;
mod plan;
mod policy;
mod restart;
mod restart_plan;
mod summary;
#[cfg(test)]
mod tests;

pub use copy::Inliner;
pub use plan::InlinePlan;
pub use policy::InlinePolicy;

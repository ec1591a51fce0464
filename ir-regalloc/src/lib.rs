//! Register allocators for the `ir` JIT back end.
//!
//! Each implements [`RegisterAllocator`](ir_core::machine::RegisterAllocator), and knows no ISA.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

#[cfg(feature = "regalloc2")]
mod adapter;
mod checker;
mod listing;
mod scan;
mod statistics;

#[cfg(feature = "regalloc2")]
pub use adapter::Regalloc2;
pub use checker::Checker;
pub use listing::Listing;
pub use scan::{Fast, LinearScan};
pub use statistics::{Statistics, Tally};

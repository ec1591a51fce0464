//! Register allocators for the `ir` JIT back end.
//!
//! Each implements [`RegisterAllocator`](ir_core::machine::RegisterAllocator), and knows no ISA.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod checker;
mod scan;
mod statistics;

pub use checker::Checker;
pub use scan::{Fast, LinearScan};
pub use statistics::{Statistics, Tally};

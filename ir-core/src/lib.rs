//! The intermediate representation of the `ir` JIT back end.
//!
//! A [`Module`] holds functions and data. A function's [`Body`] is a graph of 16-byte [`Node`]s in which pure nodes
//! float and effects sit in order in blocks. Users write one with a [`Builder`]; a pass writes a new one from an old
//! one with a [`Sweep`]. The [`machine`] module holds the traits that join targets and register allocators.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

#[macro_use]
mod macros;

pub mod analysis;
mod block_lists;
mod build;
mod entity_vec;
pub mod eval;
mod fold;
mod ir;
pub mod machine;
mod sweep;
mod verify;

pub use block_lists::BlockLists;
pub use build::*;
pub use cranelift_entity::EntityRef;
pub use entity_vec::EntityVec;
pub use ir::*;
pub use sweep::{Copier, Destination, Draft, Edge, Rewrite, Sweep};
pub use verify::{Place, Rule, Verifier, VerifyError};

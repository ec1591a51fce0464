#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod compiler;
#[cfg(feature = "dump")]
pub mod dump;
mod error;
mod observer;
mod options;
#[cfg(feature = "parallel")]
mod parallel;
mod pipeline;

pub use compiler::{Artifacts, Compiler, Plan};
pub use error::{Cause, CompileError};
pub use ir_opt::Passes;
pub use observer::{Observer, Pass, Stage, Timings};
pub use options::{AllocatorKind, Level, Options};
#[cfg(feature = "parallel")]
pub use parallel::compile_in_parallel;

//! Writing bodies.

mod emitter;
mod value_table;

pub use emitter::{Emitter, Scope};

//! The `.ir` text format of the `ir` JIT back end.
//!
//! ```
//! let text = "{ l_1 = START(l_2); int32_t x = PARAM(l_1, \"x\", 1); int32_t y = ADD(x, x); l_2 = RETURN(l_1, y); }";
//! let module = ir_text::parse(text)?;
//! assert!(ir_text::print(&module).contains("int32_t d_3 = ADD(d_2, d_2);"));
//! # Ok::<(), ir_text::SourceError>(())
//! ```

#![forbid(unsafe_code)]

mod c;
mod dot;
mod error;
mod pieces;
mod print;
mod read;
mod syntax;

pub use c::emit_c;
pub use dot::{print_dot, print_node};
pub use error::{SourceError, Unsupported};
pub use pieces::{Piece, pieces};
pub use print::{Portable, print, print_body, print_for_reference};
pub use read::{ReadOptions, parse, read};

//! The system's unwinder: tells it about generated frames, and has it walk the stack.

#[cfg_attr(unix, path = "dwarf.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub(super) use system::Registration;
pub(crate) use system::frames;

/// A frame of any language, with a call in progress.
pub(crate) struct Frame {
    pub return_address: usize,
    /// The stack pointer before that call.
    pub stack_pointer: usize,
}

//! The way from generated code into the loader, at a first call or at an exit.
//!
//! A stub jumps through a word, which at first leads back into the stub. There it pushes its index and goes to a
//! header, which adds the address of a [`Runtime`] and saves every register.

use crate::host::Registers;

/// What a row of stubs calls.
pub(crate) trait Runtime {
    /// Decides where the thread goes on, by changing `registers`.
    ///
    /// # Safety
    ///
    /// `this` is the value that the header was written for, and `registers` are those at the stub with this index.
    unsafe fn enter(this: *const Self, index: u32, registers: &mut Registers);
}

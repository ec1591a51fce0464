//! The unwinder of GCC or LLVM, which reads `.eh_frame` sections.

use std::ffi::{c_int, c_void};
use std::iter;
use std::sync::Arc;

use super::Frame;
use crate::Error;
use crate::fork::NoFork;
use crate::memory::Arena;
use crate::tools::{LoadedFunction, described};

type Visitor = extern "C" fn(context: *mut c_void, frames: &mut Vec<Frame>) -> c_int;

unsafe extern "C" {
    #[allow(improper_ctypes, reason = "the unwinder only passes the pointer on")]
    fn _Unwind_Backtrace(visit: Visitor, frames: &mut Vec<Frame>) -> c_int;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
    fn __register_frame(entry: *const u8);
    fn __deregister_frame(entry: *const u8);
}

/// A section that the unwinder knows, until this is dropped. It is stored as words to be aligned.
#[derive(Debug)]
pub(in crate::tools) struct Registration(Box<[u64]>);

impl Registration {
    pub fn new(functions: &[LoadedFunction<'_>], _arena: &Arc<Arena>) -> Result<Registration, Error> {
        let mut section = ir_object::loaded::eh_frame(&target_lexicon::HOST, &described(functions))?;
        section.resize(section.len().next_multiple_of(8), 0);
        let registration = Registration(section.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect());
        // The unwinder has a lock of its own, which a fork must not find held.
        let _section = NoFork::enter();
        // SAFETY: the section is well-formed, and stays in place until it is deregistered.
        registration.entries().for_each(|entry| unsafe { __register_frame(entry) });
        Ok(registration)
    }

    /// What the unwinder wants: GCC's takes the whole section, and LLVM's each function's entry.
    fn entries(&self) -> impl Iterator<Item = *const u8> {
        // SAFETY: each entry starts with its length, and the last is an aligned zero.
        let length = |entry: *const u8| unsafe { entry.cast::<u32>().read() } as usize;
        let all = iter::successors(Some(self.0.as_ptr().cast::<u8>()), move |&entry| {
            Some(entry.wrapping_add(4 + length(entry))).filter(|&next| length(next) != 0)
        });
        let (skipped, taken) = if cfg!(target_env = "gnu") { (0, 1) } else { (1, usize::MAX) };
        all.skip(skipped).take(taken)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let _section = NoFork::enter();
        // SAFETY: these were registered.
        self.entries().for_each(|entry| unsafe { __deregister_frame(entry) });
    }
}

extern "C" fn collect(context: *mut c_void, frames: &mut Vec<Frame>) -> c_int {
    const GO_ON: c_int = 0;
    // SAFETY: the unwinder has just passed this context.
    frames.push(unsafe { Frame { return_address: _Unwind_GetIP(context), stack_pointer: _Unwind_GetCFA(context) } });
    GO_ON
}

/// The frames of this thread, innermost first.
pub(crate) fn frames() -> Vec<Frame> {
    let mut frames = Vec::new();
    // SAFETY: `collect` takes this argument.
    unsafe { _Unwind_Backtrace(collect, &mut frames) };
    frames
}

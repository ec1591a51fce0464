//! Finds the references in generated frames, for a garbage collector.
//!
//! The system's unwinder does the walking, so Rust and C frames may lie between the generated ones.

use crate::tools::unwinder;
use crate::{Error, Jit, Origin};

impl Jit {
    /// Visits each call in progress on this thread that [`Builder::call_collecting`](crate::Builder::call_collecting)
    /// has made in this JIT's code, innermost first. `visit` gets the call's origin and its references, and can change
    /// them: the frame goes on with the new values.
    ///
    /// It needs [`Tools::unwinder`](crate::Tools::unwinder), here and in any other JIT that has frames on the stack.
    ///
    /// # Safety
    ///
    /// Each reference must be left at a value with which its function can soundly go on, and `visit` must not walk
    /// the stack itself.
    pub unsafe fn walk_references(&self, mut visit: impl FnMut(Origin, &mut [usize])) -> Result<(), Error> {
        if !self.tools().unwinder {
            return Err(Error::WrongKind { name: "the JIT".into(), expected: "one that has `Tools::unwinder` set" });
        }
        for [frame, caller] in unwinder::frames().array_windows() {
            let in_call = frame.return_address.wrapping_sub(1);
            let Some(image) = self.index().candidate(in_call) else { continue };
            let Some(function) = image.function_at(in_call) else { continue };
            let Some(map) = function.stack_map(in_call) else { continue };
            let first = std::ptr::with_exposed_provenance_mut(caller.stack_pointer - map.depth as usize);
            // SAFETY: the compiler says that the slot is there, and its function waits for this one to return.
            let references = unsafe { std::slice::from_raw_parts_mut(first, map.size as usize / size_of::<usize>()) };
            visit(function.origin(in_call), references);
        }
        Ok(())
    }
}

//! Registers `.eh_frame` sections with the system's unwinder.

use std::iter;

unsafe extern "C" {
    fn __register_frame(entry: *const u8);
    fn __deregister_frame(entry: *const u8);
}

/// A section that the unwinder knows, until this is dropped. It is stored as words to be aligned.
#[derive(Debug)]
pub(super) struct Registration(Box<[u64]>);

impl Registration {
    /// `section` must end in an entry of length zero.
    pub fn new(mut section: Vec<u8>) -> Registration {
        section.resize(section.len().next_multiple_of(8), 0);
        let registration = Registration(section.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect());
        // The unwinder has a lock of its own, which a fork must not find held.
        let _section = crate::fork::NoFork::enter();
        // SAFETY: the section is well-formed, and stays in place until it is deregistered.
        registration.entries().for_each(|entry| unsafe { __register_frame(entry) });
        registration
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
        let _section = crate::fork::NoFork::enter();
        // SAFETY: these were registered.
        self.entries().for_each(|entry| unsafe { __deregister_frame(entry) });
    }
}

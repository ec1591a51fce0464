//! GDB's JIT interface: a list of symbol files in memory, and a function on which the debugger keeps a breakpoint.

use std::hint::black_box;
use std::ptr::{self, NonNull};

use super::{LoadedFunction, described};
use crate::Error;
use crate::fork::Lock;

#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    file: *const u8,
    size: u64,
}

#[repr(u32)]
enum Action {
    None,
    Register,
    Unregister,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: Action,
    relevant: *mut Entry,
    first: *mut Entry,
}

#[unsafe(no_mangle)]
static mut __jit_debug_descriptor: Descriptor =
    Descriptor { version: 1, action: Action::None, relevant: ptr::null_mut(), first: ptr::null_mut() };

/// Guards the descriptor and the links of all entries.
static LIST: Lock<()> = Lock::new(());

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn __jit_debug_register_code() {
    // The call, and the stores before it, are for a reader that the compiler cannot see.
    black_box(&raw mut __jit_debug_descriptor);
}

/// Changes the list, and tells the debugger.
fn edit_list(action: Action, entry: *mut Entry, edit: impl FnOnce(&mut *mut Entry)) {
    LIST.with(|()| {
        let descriptor = &raw mut __jit_debug_descriptor;
        // SAFETY: the lock is held.
        let descriptor = unsafe { &mut *descriptor };
        edit(&mut descriptor.first);
        (descriptor.action, descriptor.relevant) = (action, entry);
        __jit_debug_register_code();
    });
}

/// A symbol file that the debugger knows, until this is dropped.
#[derive(Debug)]
pub(super) struct Registration {
    entry: NonNull<Entry>,
    _file: Vec<u8>,
}

// SAFETY: the entry is touched only under the lock.
unsafe impl Send for Registration {}
// SAFETY: a shared reference gives no access to the entry.
unsafe impl Sync for Registration {}

pub(super) fn announce(functions: &[LoadedFunction<'_>], source_file: Option<&str>) -> Result<Registration, Error> {
    Ok(Registration::new(ir_object::loaded::symbol_file(&target_lexicon::HOST, &described(functions), source_file)?))
}

impl Registration {
    fn new(file: Vec<u8>) -> Registration {
        let entry =
            Entry { next: ptr::null_mut(), previous: ptr::null_mut(), file: file.as_ptr(), size: file.len() as u64 };
        let entry = NonNull::from(Box::leak(Box::new(entry)));
        let new = entry.as_ptr();
        // SAFETY: the lock is held, and every entry in the list is alive.
        edit_list(Action::Register, new, |first| unsafe {
            (*new).next = *first;
            if let Some(second) = first.as_mut() {
                second.previous = new;
            }
            *first = new;
        });
        Registration { entry, _file: file }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let old = self.entry.as_ptr();
        // SAFETY: the lock is held, and every entry in the list is alive.
        edit_list(Action::Unregister, old, |first| unsafe {
            let Entry { next, previous, .. } = *old;
            *previous.as_mut().map_or(first, |previous| &mut previous.next) = next;
            if let Some(next) = next.as_mut() {
                next.previous = previous;
            }
        });
        // SAFETY: the entry came from a `Box`, and is out of the list.
        drop(unsafe { Box::from_raw(old) });
    }
}

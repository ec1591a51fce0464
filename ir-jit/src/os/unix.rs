//! The system calls of Linux and its relatives.

use std::ffi::{CStr, c_int, c_void};
use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::sync::LazyLock;
use std::{io, ptr};

use super::Access;

const ANONYMOUS: c_int = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_NORESERVE;

fn protection(access: Access) -> c_int {
    match access {
        Access::None => libc::PROT_NONE,
        Access::ReadWrite => libc::PROT_READ | libc::PROT_WRITE,
        Access::ReadExecute => libc::PROT_READ | libc::PROT_EXEC,
    }
}

pub(crate) fn page_size() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Maps `size` bytes of `file`, or of zeros, at `address` or else anywhere.
///
/// # Safety
///
/// Nothing may depend on what is at `address` now.
unsafe fn map(address: Option<usize>, size: usize, access: Access, file: Option<&File>) -> io::Result<usize> {
    let (sharing, descriptor) = file.map_or((ANONYMOUS, -1), |file| (libc::MAP_SHARED, file.as_raw_fd()));
    let flags = sharing | address.map_or(0, |_| libc::MAP_FIXED);
    // SAFETY: the caller gives up the pages that a fixed mapping replaces.
    let start = unsafe { libc::mmap(address.unwrap_or(0) as _, size, protection(access), flags, descriptor, 0) };
    if start == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(start as usize) }
}

/// A range of the address space, given back when dropped. Its methods take whole pages inside it.
#[derive(Debug)]
pub(crate) struct Mapping(pub(super) Range<usize>);

impl Mapping {
    /// Reserves addresses, with no memory behind them yet.
    pub fn reserve(size: usize) -> io::Result<Mapping> {
        // SAFETY: the system chooses unused addresses.
        let start = unsafe { map(None, size, Access::None, None) }?;
        Ok(Mapping(start..start + size))
    }

    pub fn start(&self) -> usize {
        self.0.start
    }

    /// # Safety
    ///
    /// Nothing may be using the pages in a way that `access` forbids.
    pub unsafe fn protect(&self, pages: Range<usize>, access: Access) -> io::Result<()> {
        // SAFETY: by the caller's promise.
        let status = unsafe { libc::mprotect(pages.start as _, pages.len(), protection(access)) };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }

    /// Gives the pages' memory back to the system. They read as zero afterwards.
    ///
    /// # Safety
    ///
    /// Nothing may be using the pages.
    pub unsafe fn discard(&self, pages: Range<usize>, access: Access) -> io::Result<()> {
        // SAFETY: by the caller's promise.
        unsafe { map(Some(pages.start), pages.len(), access, None) }.map(drop)
    }

    /// Puts new executable memory behind `pages`, and returns a second, writable view of it. The memory starts as
    /// a copy of their first `kept` bytes, and the exchange is atomic, so code there can keep running.
    ///
    /// # Safety
    ///
    /// The first `kept` bytes must be readable and not be written meanwhile, and the others unused.
    pub unsafe fn map_twice(&self, pages: Range<usize>, kept: usize) -> io::Result<Mapping> {
        let file = memory_file(pages.len())?;
        // SAFETY: the system chooses unused addresses.
        let start = unsafe { map(None, pages.len(), Access::ReadWrite, Some(&file)) }?;
        let view = Mapping(start..start + pages.len());
        // SAFETY: the view is new and large enough, and every byte in use has the same value after the exchange.
        unsafe {
            ptr::copy_nonoverlapping(pages.start as *const u8, start as *mut u8, kept);
            map(Some(pages.start), pages.len(), Access::ReadExecute, Some(&file))?;
        }
        Ok(view)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this value owns the range.
        unsafe { libc::munmap(self.0.start as _, self.0.len()) };
    }
}

/// A sparse file that lives in memory and has no name.
#[cfg(any(target_os = "linux", target_os = "android"))]
fn memory_file(size: usize) -> io::Result<File> {
    use std::os::fd::FromRawFd;

    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is valid for writing.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    // Growing a file past the limit would kill the process with a signal.
    if limit.rlim_cur < size as libc::rlim_t {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"ir-jit".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and has no other owner.
    let file = unsafe { File::from_raw_fd(descriptor) };
    file.set_len(size as u64)?;
    Ok(file)
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
fn memory_file(_size: usize) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Has `before` called before each `fork`, and `after` in both processes after it.
pub(crate) fn on_fork(before: extern "C" fn(), after: extern "C" fn()) {
    // SAFETY: the handlers are safe functions that live as long as the process.
    unsafe { libc::pthread_atfork(Some(before), Some(after), Some(after)) };
}

/// The address of a function or variable of this process or of the maths library. For a thread-local variable it is
/// that of the calling thread's copy.
pub(crate) fn find_symbol(name: &CStr) -> Option<usize> {
    #[cfg(target_env = "gnu")]
    unsafe extern "C" {
        fn at_quick_exit(handler: extern "C" fn()) -> c_int;
    }
    // A Rust program that does no maths is not linked to libm.
    // SAFETY: loading the maths library has no effect on the program.
    static MATHS: LazyLock<usize> =
        LazyLock::new(|| unsafe { libc::dlopen(c"libm.so.6".as_ptr(), libc::RTLD_LAZY) } as _);
    // SAFETY: the handle is `RTLD_DEFAULT` or that of a library that stays open.
    let find_in =
        |handle: *mut c_void| Some(unsafe { libc::dlsym(handle, name.as_ptr()) } as usize).filter(|&at| at != 0);
    match name.to_bytes() {
        // glibc links these into each program instead of exporting them.
        b"atexit" => Some(libc::atexit as *const () as usize),
        #[cfg(target_env = "gnu")]
        b"at_quick_exit" => Some(at_quick_exit as *const () as usize),
        b"pthread_atfork" => Some(libc::pthread_atfork as *const () as usize),
        _ => find_in(libc::RTLD_DEFAULT)
            .or_else(|| Some(*MATHS as *mut c_void).filter(|it| !it.is_null()).and_then(find_in)),
    }
}

/// Runs `work` so that C code sees no change in `errno`.
pub(crate) fn preserving_errno<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(not(target_vendor = "apple"))]
    use libc::__errno_location as errno_location;
    #[cfg(target_vendor = "apple")]
    use libc::__error as errno_location;

    // SAFETY: the location is this thread's, and lives as long as the thread.
    let saved = unsafe { *errno_location() };
    let result = work();
    // SAFETY: as above.
    unsafe { *errno_location() = saved };
    result
}

/// A pointer for each thread. Unlike a Rust thread-local it can still be used while the process exits.
pub(crate) struct ThreadKey(libc::pthread_key_t);

impl ThreadKey {
    /// Whether `on_exit` gets a pointer again if it sets it again.
    pub const HAS_ROUNDS: bool = true;

    /// When a thread ends with a pointer set, `on_exit` gets it.
    pub fn new(on_exit: unsafe extern "C" fn(*mut c_void)) -> io::Result<ThreadKey> {
        let mut key = 0;
        // SAFETY: `key` is valid for writing.
        match unsafe { libc::pthread_key_create(&mut key, Some(on_exit)) } {
            0 => Ok(ThreadKey(key)),
            code => Err(io::Error::from_raw_os_error(code)),
        }
    }

    pub fn get(&self) -> *mut c_void {
        // SAFETY: the key is never deleted.
        unsafe { libc::pthread_getspecific(self.0) }
    }

    /// # Safety
    ///
    /// `on_exit` must be able to take `pointer`.
    pub unsafe fn set(&self, pointer: *mut c_void) {
        // SAFETY: the key is never deleted.
        unsafe { libc::pthread_setspecific(self.0, pointer) };
    }
}

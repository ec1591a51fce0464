//! All that the loader asks of the operating system. A port supplies these items and nothing else.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub(crate) use system::{Mapping, ThreadKey, find_symbol, on_fork, page_size, preserving_errno};

/// What a range of pages may be used for. No page is ever both writable and executable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    None,
    ReadWrite,
    ReadExecute,
}

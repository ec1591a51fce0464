//! All that the loader asks of the operating system. A port supplies these items and nothing else.

#[cfg(unix)]
mod unix;

#[cfg(unix)]
pub(crate) use unix::{Mapping, ThreadKey, find_symbol, on_fork, page_size, preserving_errno};

/// What a range of pages may be used for. No page is ever both writable and executable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    None,
    ReadWrite,
    ReadExecute,
}

//! Finds the function that an address belongs to.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use ir_core::SourceLoc;

use crate::Jit;
use crate::fork::Lock;
use crate::image::Image;

/// The images that have something to look up, by their first address.
#[derive(Debug, Default)]
pub(crate) struct Index(Lock<BTreeMap<usize, Weak<Image>>>);

impl Index {
    pub fn add(&self, image: &Arc<Image>) {
        self.0.with(|images| images.insert(image.allocation.code().start, Arc::downgrade(image)));
    }

    pub fn remove(&self, image: &Image) {
        self.0.with(|images| images.remove(&image.allocation.code().start));
    }

    /// The only image that can hold an address.
    pub fn candidate(&self, address: usize) -> Option<Arc<Image>> {
        self.0.with(|images| images.range(..=address).next_back()?.1.upgrade())
    }
}

/// Where an instruction comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    /// The name of its function.
    pub function: Arc<str>,
    /// Its distance from the start of the function.
    pub offset: usize,
    /// The source location that the builder had when it got the operation.
    pub location: Option<SourceLoc>,
}

impl Jit {
    /// The origin of the instruction that holds an address, in live code that has source locations. For a return
    /// address, ask for the byte before.
    ///
    /// It does not allocate, and generated code holds none of its locks, so a handler of a fault there may call it.
    pub fn origin(&self, address: *const u8) -> Option<Origin> {
        Some(self.index().candidate(address.addr())?.function_at(address.addr())?.origin(address.addr()))
    }
}

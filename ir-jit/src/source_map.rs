//! From an instruction to the source: its location, and the calls that were inlined on the way there.

use std::sync::Arc;
use std::{iter, mem};

use ir_core::machine::Artifact;
use ir_core::{EntityRef, InlinedCall, InlinedCallData, Module, SourceLoc};

use crate::{Jit, index};

/// One function on the way to an instruction, whether or not it has a frame on the stack.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFrame {
    /// Its name.
    pub function: Arc<str>,
    /// The location of the instruction in it, or of its call of the function before.
    pub location: Option<SourceLoc>,
}

/// The locations and inlined calls of one loaded function.
#[derive(Debug)]
pub(crate) struct SourceMap {
    locations: Vec<(u32, Option<SourceLoc>)>,
    inlined_ranges: Vec<(u32, Option<InlinedCall>)>,
    /// Each inlined call, with the name of its callee.
    inlined_calls: Vec<(Arc<str>, InlinedCallData)>,
}

impl SourceMap {
    pub(crate) fn take(module: &Module, artifact: &mut Artifact) -> SourceMap {
        let named = |&call: &InlinedCallData| (module[call.callee].shared_name(), call);
        SourceMap {
            locations: mem::take(&mut artifact.locations),
            inlined_ranges: mem::take(&mut artifact.inlined_ranges),
            inlined_calls: artifact.inlined_calls.iter().map(named).collect(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.locations.is_empty()
    }

    pub(crate) fn location(&self, offset: usize) -> Option<SourceLoc> {
        value_at(&self.locations, offset)
    }
}

/// What holds at an offset, in a list of the offsets at which that changes.
fn value_at<T: Copy>(ranges: &[(u32, Option<T>)], offset: usize) -> Option<T> {
    ranges[..ranges.partition_point(|&(start, _)| start as usize <= offset)].last()?.1
}

impl Jit {
    /// The function that the instruction at an address was written in, then each caller into which that was inlined.
    /// It is empty where [`origin`](Self::origin) is `None`, and may be called wherever that may.
    pub fn source_frames(&self, address: *const u8) -> impl Iterator<Item = SourceFrame> + use<> {
        let address = address.addr();
        let image = index::image_at(address).filter(|image| image.belongs_to(self));
        let mut next = image.as_ref().and_then(|image| image.function_at(address)).map(|function| {
            let offset = address - function.code.start;
            (function.source.location(offset), value_at(&function.source.inlined_ranges, offset))
        });
        iter::from_fn(move || {
            let (location, call) = next.take()?;
            let function = image.as_ref()?.function_at(address)?;
            let call = call.map(|call| &function.source.inlined_calls[call.index()]);
            next = call.map(|(_, call)| (call.location, call.caller));
            Some(SourceFrame { function: Arc::clone(call.map_or(&function.name, |(name, _)| name)), location })
        })
    }
}

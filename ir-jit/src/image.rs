//! Loaded code, with all that it needs to stay valid.

use std::mem;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use ir_core::machine::{Artifact, Handler, HandlerKind, StackMap, TrapSite};
use ir_core::{Module, Symbol};
use smallvec::SmallVec;

use crate::branches::Branches;
use crate::frame::FrameTable;
use crate::memory::Allocation;
use crate::ownership::{self, Handle, Node, Owner};
use crate::patching::Patchables;
use crate::source_map::SourceMap;
#[cfg(feature = "debug-info")]
use crate::tools::unwinder::LateRegistration;
use crate::tools::{Announcement, LoadedFunction};
use crate::{Error, Jit, Origin, index};

/// One function or module in memory. Every handle to a part of it owns the whole.
#[derive(Debug)]
pub(crate) struct Image {
    /// In ascending order of address.
    pub functions: SmallVec<[FunctionMap; 1]>,
    is_indexed: bool,
    /// This is withdrawn before the memory is freed.
    _announcement: Option<Box<Announcement>>,
    /// So is this.
    #[cfg(feature = "debug-info")]
    late_frames: LateRegistration,
    pub allocation: Allocation,
    /// What the code refers to.
    pub owners: Vec<Owner>,
    pub node: Option<Box<Node>>,
    /// Its calls and jumps that are rewritten.
    pub branches: OnceLock<Arc<Branches>>,
    pub patchables: Option<Box<Patchables>>,
}

impl Image {
    /// Completes the loading of some functions, and tells the tools about them.
    pub(crate) fn publish(
        jit: &Jit,
        module: &Module,
        artifacts: &mut [(Symbol, Artifact)],
        address_of: impl Fn(Symbol) -> usize,
        allocation: Allocation,
        owners: Vec<Owner>,
    ) -> Result<Handle, Error> {
        let loaded = artifacts.iter().map(|(symbol, artifact)| LoadedFunction {
            name: module[*symbol].name(),
            address: address_of(*symbol),
            artifact,
        });
        for (symbol, artifact) in &*artifacts {
            artifact.handlers.iter().try_for_each(|handler| check_reachable(jit, module[*symbol].name(), handler))?;
        }
        let announcement = jit.tools().announce(loaded, jit.arena(), &address_of)?;
        let map = |(symbol, artifact): &mut (Symbol, Artifact)| {
            let frame = jit.keeps_frame_tables().then(|| FrameTable::of(artifact)).flatten();
            FunctionMap { frame, ..FunctionMap::take(module, *symbol, address_of(*symbol), artifact) }
        };
        let functions: SmallVec<_> = artifacts.iter_mut().map(map).collect();
        let mut image = Image::new(functions, allocation, owners);
        image._announcement = announcement;
        image.patchables = Patchables::find(module, &image.allocation, &address_of);
        #[cfg(feature = "debug-info")]
        if !jit.tools().unwinder {
            image.late_frames.keep(artifacts.iter_mut().map(|(_, artifact)| mem::take(&mut artifact.unwind)));
            image.is_indexed |= image.late_frames.has_frames();
        }
        let image = Handle::new(image);
        if image.is_indexed {
            index::add(&image);
        }
        Ok(image)
    }

    pub(crate) fn without_functions(allocation: Allocation, owners: Vec<Owner>) -> Handle {
        Handle::new(Image::new(SmallVec::new(), allocation, owners))
    }

    #[inline]
    fn new(functions: SmallVec<[FunctionMap; 1]>, allocation: Allocation, mut owners: Vec<Owner>) -> Image {
        Image {
            is_indexed: functions.iter().any(FunctionMap::is_worth_indexing),
            functions,
            _announcement: None,
            #[cfg(feature = "debug-info")]
            late_frames: LateRegistration::default(),
            allocation,
            node: Node::of(&mut owners),
            branches: OnceLock::new(),
            patchables: None,
            owners,
        }
    }

    pub(crate) fn belongs_to(&self, jit: &Jit) -> bool {
        Arc::ptr_eq(self.allocation.arena(), jit.arena())
    }

    /// Tells the unwinder about the functions, unless it knows them.
    #[cfg(feature = "debug-info")]
    pub(crate) fn register_frames(&self) -> Result<(), Error> {
        self.late_frames.register(self.functions.iter().map(|function| function.code.clone()), self.allocation.arena())
    }

    /// Some of the code, or a copy if it can be rewritten.
    pub(crate) fn bytes(&self, range: Range<usize>) -> &[u8] {
        let code = self.allocation.code();
        // SAFETY: the image keeps its code readable, and only its branches are written once it is installed.
        let all = unsafe {
            match self.branches.get() {
                Some(branches) => branches.copy_of(code.clone()),
                None => std::slice::from_raw_parts(std::ptr::with_exposed_provenance(code.start), code.len()),
            }
        };
        &all[range.start - code.start..range.end - code.start]
    }

    /// The function whose code holds an address.
    pub(crate) fn function_at(&self, address: usize) -> Option<&FunctionMap> {
        let candidate = self.functions.get(self.functions.partition_point(|function| function.code.end <= address));
        candidate.filter(|function| function.code.contains(&address))
    }
}

/// Refuses a handler of the function `name` that no exception could find in this JIT.
fn check_reachable(jit: &Jit, name: &str, handler: &Handler) -> Result<(), Error> {
    match handler.kind {
        HandlerKind::Own { .. } if !jit.keeps_frame_tables() => Err(Error::NoFrameTables(name.into())),
        HandlerKind::Platform { .. } if !jit.tools().lead_to_landing_pads() => Err(Error::NoUnwinder(name.into())),
        _ => Ok(()),
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        if let Some(branches) = self.branches.get() {
            branches.forget();
        }
        if self.is_indexed {
            index::remove(self);
        }
        if !self.owners.is_empty() {
            ownership::release(mem::take(&mut self.owners));
        }
    }
}

/// What is remembered of an artifact once it is loaded.
#[derive(Debug)]
pub(crate) struct FunctionMap {
    pub name: Arc<str>,
    pub code: Range<usize>,
    pub entries: Vec<(u32, u32)>,
    pub source: SourceMap,
    stack_maps: Vec<StackMap>,
    pub frame: Option<Box<FrameTable>>,
    pub traps: Vec<TrapSite>,
    pub is_baseline: bool,
}

impl FunctionMap {
    fn take(module: &Module, symbol: Symbol, address: usize, artifact: &mut Artifact) -> FunctionMap {
        FunctionMap {
            name: module[symbol].shared_name(),
            code: address..address + artifact.code_size as usize,
            entries: mem::take(&mut artifact.entries),
            source: SourceMap::take(module, artifact),
            stack_maps: mem::take(&mut artifact.stack_maps),
            frame: None,
            traps: mem::take(&mut artifact.traps),
            is_baseline: artifact.is_baseline,
        }
    }

    fn is_worth_indexing(&self) -> bool {
        !self.source.is_empty() || !self.stack_maps.is_empty() || !self.traps.is_empty() || self.frame.is_some()
    }

    /// Where the instruction that holds an address comes from.
    pub(crate) fn origin(&self, address: usize) -> Origin {
        let offset = address - self.code.start;
        Origin { function: Arc::clone(&self.name), offset, location: self.source.location(offset) }
    }

    /// The stack map of the call that holds an address.
    pub(crate) fn stack_map(&self, address: usize) -> Option<&StackMap> {
        let offset = (address - self.code.start) as u32;
        self.stack_maps.get(self.stack_maps.partition_point(|map| map.end <= offset)).filter(|map| map.start <= offset)
    }
}

//! The memory that the builders of one module, or those of `Builder::new` on one thread, hand on to one another,
//! so that each allocates only its result.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::panic::Location;

use cranelift_entity::PrimaryMap;

use super::builder::VariableData;
use super::{Emitter, Variable};
use crate::Verifier;
use crate::verify::OpenChecks;

/// What a builder holds while it runs.
#[derive(Debug)]
pub(super) struct Buffers {
    pub out: Box<Emitter>,
    pub open_checks: OpenChecks,
    pub variables: PrimaryMap<Variable, VariableData>,
    pub callers: Vec<(u32, &'static Location<'static>)>,
}

impl Buffers {
    pub(super) fn with_room() -> Buffers {
        let (open_checks, variables) = Default::default();
        Buffers { out: Box::new(Emitter::with_room()), open_checks, variables, callers: Vec::with_capacity(64) }
    }
}

#[derive(Debug, Default)]
pub(super) struct Scratch {
    pub buffers: Option<Buffers>,
    pub verifier: Verifier,
}

/// What a module's last builder has left. A copy of the module starts without.
#[derive(Debug, Default)]
pub(crate) struct SpareScratch(pub(super) Option<Box<Scratch>>);

impl Clone for SpareScratch {
    fn clone(&self) -> SpareScratch {
        SpareScratch(None)
    }
}

#[cfg(feature = "std")]
std::thread_local! {
    static OF_THREAD: core::cell::Cell<SpareScratch> = const { core::cell::Cell::new(SpareScratch(None)) };
}

impl SpareScratch {
    /// Takes what the thread's last builder has left.
    pub(super) fn of_thread() -> SpareScratch {
        SpareScratch(None).exchange_with_thread()
    }

    pub(super) fn leave_to_thread(self) {
        self.exchange_with_thread();
    }

    /// A thread that is ending has none, and neither has one without `std`.
    fn exchange_with_thread(self) -> SpareScratch {
        #[cfg(feature = "std")]
        return OF_THREAD.try_with(|spare| spare.replace(self)).unwrap_or_default();
        #[cfg(not(feature = "std"))]
        SpareScratch(None)
    }
}

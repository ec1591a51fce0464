//! Jumps whose target can change while other threads run them.
//!
//! A stub jumps through a word of data, so retargeting is one atomic store. No instruction is ever rewritten, which
//! makes it right on every processor and with either kind of code memory.

use std::mem;
use std::sync::Arc;

use ir_core::{HostFunction, Signature};

use crate::fork::Lock;
use crate::image::Image;
use crate::memory::{Allocation, Extent, Word};
use crate::resolve::{self, Owner};
use crate::{Error, Import, Jit, Typed, abi, host};

/// What a jump word keeps alive: its target, and the former targets that a thread may still be running in.
#[derive(Debug, Default)]
pub(crate) struct Targets {
    current: Option<Owner>,
    retired: Vec<Owner>,
}

impl Targets {
    /// Makes a word of `stubs` lead to `target`.
    pub fn replace(this: &Arc<Lock<Targets>>, stubs: &Allocation, word: usize, target: Import) -> Retired {
        let former = this.with(|targets| {
            // SAFETY: the allocation is borrowed, and `targets` keeps the code alive.
            unsafe { stubs.word(word).store(target.address) };
            mem::replace(&mut targets.current, target.owner)
        });
        Retired { former, targets: Arc::clone(this) }
    }
}

impl Drop for Targets {
    fn drop(&mut self) {
        self.retired.extend(self.current.take());
        resolve::release(mem::take(&mut self.retired));
    }
}

/// An address that leads to a target that can be changed: a function to be redefined, or a jump to be linked later.
///
/// Link code to it through [`Import::from`]. It changes no register and no stack, so it can be the target of a call,
/// a tail call or a guard. It keeps its target alive, so a target that leads back to the stub is never freed until
/// the stub is retargeted.
#[derive(Clone, Debug)]
pub struct Stub {
    image: Arc<Image>,
    targets: Arc<Lock<Targets>>,
    signature: Option<Signature>,
}

impl Jit {
    /// A stub that leads to `target`. If that has a signature, all later targets must be callable by it.
    pub fn stub(&self, target: impl Into<Import>) -> Result<Stub, Error> {
        let target = target.into().plain()?;
        let (mut code, mut data) = (Extent::default(), Extent::default());
        code.push(host::VENEER, host::VENEER);
        data.push(Word::SIZE, Word::SIZE);
        let allocation = self.arena().install(code, data, |code, mut data| {
            host::write_jump_through(code, data.address);
            data.put(&target.address.to_ne_bytes());
            Ok(())
        })?;
        let targets = Arc::new(Lock::new(Targets { current: target.owner, retired: Vec::new() }));
        let image = Image::without_functions(allocation, vec![targets.clone()]);
        Ok(Stub { image, targets, signature: target.signature })
    }
}

impl Stub {
    /// Makes the stub lead elsewhere. Each thread that passes through reaches either the old target or the new.
    pub fn retarget(&self, target: impl Into<Import>) -> Result<Retired, Error> {
        let target = target.into().plain()?;
        if let (Some(caller), Some(callee)) = (&self.signature, &target.signature) {
            abi::check_call("the new target", caller, callee)?;
        }
        Ok(Targets::replace(&self.targets, &self.image.allocation, 0, target))
    }

    /// The stub's address, which never changes. It is valid for as long as the stub lives.
    pub fn address(&self) -> *const u8 {
        std::ptr::with_exposed_provenance(self.image.allocation.code().start)
    }

    /// A handle that calls through the stub as `F`, if that is the signature of its first target.
    pub fn typed<F: HostFunction>(&self) -> Result<Typed<F>, Error> {
        let not_a_function = || Error::WrongKind { name: "the stub's target".into(), expected: "a function" };
        Typed::new(&self.image, self.address().addr(), "the stub", self.signature.as_ref().ok_or_else(not_a_function)?)
    }
}

impl From<&Stub> for Import {
    fn from(stub: &Stub) -> Import {
        Import { signature: stub.signature.clone(), ..Import::address(stub.address()).owned_by(stub.image.clone()) }
    }
}

/// The target that a stub or an exit had before. Threads may still be running in it, so if this is only dropped, the
/// target stays alive for as long as the jump does.
#[derive(Debug)]
pub struct Retired {
    former: Option<Owner>,
    targets: Arc<Lock<Targets>>,
}

impl Retired {
    /// Lets go of the former target, which is freed unless something else holds it.
    ///
    /// # Safety
    ///
    /// Every thread that reached it through the jump must have left it, as at a safepoint after the retargeting.
    pub unsafe fn release(mut self) {
        self.former = None;
    }
}

impl Drop for Retired {
    fn drop(&mut self) {
        if let Some(former) = self.former.take() {
            self.targets.with(|targets| targets.retired.push(former));
        }
    }
}

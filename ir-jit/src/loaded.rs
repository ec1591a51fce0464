//! Handles to whole modules.

use std::sync::Arc;

use hashbrown::HashMap;
use ir_core::{Definition, EntityRef, Linkage, Module, SigRef, Signature, Symbol};
use rustc_hash::FxBuildHasher;

use crate::lazy::LazyCompiler;
use crate::link::DSO_HANDLE;
use crate::ownership::Handle;
use crate::{Code, Error, Import, Resolver};

#[derive(Clone, Copy, Debug)]
struct Export {
    address: usize,
    sig: Option<SigRef>,
    is_local: bool,
}

/// A module in memory. It is freed when this handle, those to its functions and the code that uses it are gone.
///
/// As a [`Resolver`] it offers the symbols that are not local.
#[derive(Clone, Debug)]
pub struct LoadedModule {
    pub(crate) image: Handle,
    exports: HashMap<Arc<str>, Export, FxBuildHasher>,
    /// Those of the module, by their numbers there.
    signatures: Vec<Signature>,
    constructors: Vec<usize>,
    destructors: Vec<usize>,
    dso_handle: Option<usize>,
    pub(crate) lazy: Option<Arc<LazyCompiler>>,
}

impl LoadedModule {
    pub(crate) fn new(module: &Module, image: Handle, addresses: &[usize]) -> LoadedModule {
        let mut exports = HashMap::with_capacity_and_hasher(addresses.len(), FxBuildHasher);
        for (symbol, entry) in module.symbols() {
            let is_absorbed = module.body(symbol).is_some() && addresses[symbol.index()] == 0;
            if !matches!(entry.definition(), Definition::External) && !entry.is_thread_local && !is_absorbed {
                let (sig, is_local) = (signature_of(module, module.resolve(symbol)), entry.linkage == Linkage::Local);
                exports.insert(entry.shared_name(), Export { address: addresses[symbol.index()], sig, is_local });
            }
        }
        let address = |symbol: Symbol| Some(addresses[symbol.index()]).filter(|&address| address != 0);
        let [constructors, destructors] = [module.startup_functions(), module.exit_functions()]
            .map(|functions| functions.into_iter().filter_map(address).collect());
        let dso_handle = module.find(DSO_HANDLE).and_then(address);
        let signatures = module.signatures().values().cloned().collect();
        LoadedModule { image, exports, signatures, constructors, destructors, dso_handle, lazy: None }
    }

    fn signature(&self, export: &Export) -> Option<Signature> {
        export.sig.map(|sig| self.signatures[sig.index()].clone())
    }

    /// A function of the module. A local one that was inlined wherever it is used no longer exists.
    pub fn function(&self, name: &str) -> Result<Code, Error> {
        let (name, export) = self.exports.get_key_value(name).ok_or_else(|| Error::Undefined(name.into()))?;
        let not_a_function = || Error::WrongKind { name: name.to_string(), expected: "a function" };
        let signature = self.signature(export).ok_or_else(not_a_function)?;
        Ok(Code { image: self.image.clone(), address: export.address, name: Arc::clone(name), signature })
    }

    /// The address of a function, label or data object that is not thread-local. It is valid while the module is.
    pub fn address(&self, name: &str) -> Option<*mut u8> {
        self.exports.get(name).map(|export| std::ptr::with_exposed_provenance_mut(export.address))
    }

    /// How many functions have been compiled. In a module that was loaded lazily, the number grows as it runs.
    pub fn compiled_functions(&self) -> usize {
        self.image.functions.len() + self.lazy.as_ref().map_or(0, |lazy| lazy.compiled_functions())
    }

    /// The addresses of the module's constructors, in the order in which they run.
    pub fn constructors(&self) -> impl Iterator<Item = *const u8> {
        self.constructors.iter().map(|&function| std::ptr::with_exposed_provenance(function))
    }

    /// Runs the module's constructors, in ascending order of priority. Loading alone runs no code.
    ///
    /// # Safety
    ///
    /// As for any call of generated code: see [`Typed`](crate::Typed).
    pub unsafe fn run_constructors(&self) {
        // SAFETY: by the caller's promise.
        self.constructors.iter().for_each(|&function| unsafe { run(function) });
    }

    /// Destroys the module's static C++ objects, and runs its destructors in descending order of priority. Dropping
    /// alone runs no code.
    ///
    /// # Safety
    ///
    /// As for any call of generated code: see [`Typed`](crate::Typed).
    pub unsafe fn run_destructors(&self) {
        if let Some(handle) = self.dso_handle
            && let Some(finalize) = crate::Host.resolve("__cxa_finalize")
        {
            // SAFETY: this is its signature, and the caller answers for the destructors that it calls.
            unsafe { std::mem::transmute::<*const u8, extern "C" fn(usize)>(finalize.as_ptr())(handle) };
        }
        // SAFETY: by the caller's promise.
        self.destructors.iter().for_each(|&function| unsafe { run(function) });
    }
}

/// The signature that a function was compiled with, or that its import was checked against. Data and labels have none,
/// whatever they were declared as.
fn signature_of(module: &Module, symbol: Symbol) -> Option<SigRef> {
    let is_imported = matches!(module[symbol].definition(), Definition::External);
    module.body(symbol).map(|body| body.sig()).or(module[symbol].sig().filter(|_| is_imported))
}

/// # Safety
///
/// `function` is the address of a function without parameters that is sound to call.
unsafe fn run(function: usize) {
    // SAFETY: by the caller's promise.
    unsafe { std::mem::transmute::<*const u8, extern "C" fn()>(std::ptr::with_exposed_provenance(function))() }
}

impl Resolver for LoadedModule {
    fn resolve(&self, name: &str) -> Option<Import> {
        let export = self.exports.get(name).filter(|export| !export.is_local)?;
        Some(Import::code(export.address, self.signature(export), Some(self.image.owner())))
    }
}

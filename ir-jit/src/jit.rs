//! The JIT itself: a pool of compilers and an arena, which any number of threads share.

use std::fmt;
use std::sync::Arc;

use ir_compile::{Compiler, Options};
use ir_core::machine::{Artifact, CodeOptions, CustomConvention, RegisterAllocator};
use ir_core::{BuildError, Builder, Definition, EntityRef, Function, Module, Symbol};

use crate::fork::Lock;
use crate::host::{self, Features, HostTarget};
use crate::link::{Linked, Linker};
use crate::memory::{self, Arena};
use crate::resolve::Borrowed;
use crate::{Code, Error, Host, LoadedModule, MemoryKind, MemoryUse, Resolver, Tools};

/// Makes a register allocator for each thread that compiles.
pub type NewAllocator = fn() -> Box<dyn RegisterAllocator + Send>;

/// A compiler is not kept after a job with more nodes than this in one function, or sixteen times as many in all. Its scratch
/// memory has grown to several megabytes, and making a new one costs little beside that much work.
const LARGE_JOB: usize = 1 << 14;

/// A function to compile.
pub trait IntoFunction {
    /// The checked function.
    #[track_caller]
    fn into_function(self) -> Result<Function, BuildError>;
}

impl IntoFunction for Function {
    fn into_function(self) -> Result<Function, BuildError> {
        Ok(self)
    }
}

impl IntoFunction for Builder {
    fn into_function(self) -> Result<Function, BuildError> {
        self.finish()
    }
}

/// How a [`Jit`] compiles and loads.
#[derive(Clone)]
pub struct Config {
    /// The level of optimization, and the other options of the compiler.
    pub options: Options,
    /// The CPU features that the code may use. By default, all that this processor has.
    pub features: Features,
    /// What [`Convention::Custom`](ir_core::Convention::Custom) means in this JIT's code.
    pub convention: Option<CustomConvention>,
    /// A register allocator of the user's own, in place of the one that `options` choose.
    pub allocator: Option<NewAllocator>,
    /// Finds the symbols that modules do not define. By default, [`Host`].
    pub resolver: Arc<dyn Resolver + Send + Sync>,
    /// The kind of code memory. By default, the fastest that works here, unless a debugger or a perf map needs
    /// [`MemoryKind::Protected`].
    pub memory: Option<MemoryKind>,
    /// The most bytes of code and constants at any time, rounded up to a page. By default, 512 MiB (64 MiB in a
    /// 32-bit process). Only the pages in use take memory.
    pub code_limit: usize,
    /// The same for writable data. Both together are cut to 2,047 MiB (256 MiB), which is also the default.
    pub data_limit: usize,
    /// Whether to keep the tables by which a [`Caller`](crate::Caller) walks generated frames. Code that throws, has
    /// handlers or calls helpers needs them. They are off by default, since they add to the time of loading.
    pub frame_tables: bool,
    /// The unwinder, debugger and profiler that are told about the code.
    pub tools: Tools,
}

impl Default for Config {
    fn default() -> Config {
        Config {
            options: Options::default(),
            features: host::host_features(),
            convention: None,
            allocator: None,
            resolver: Arc::new(Host),
            memory: None,
            code_limit: memory::REACH.next_power_of_two() / 4,
            data_limit: memory::REACH,
            frame_tables: false,
            tools: Tools::default(),
        }
    }
}

struct Shared {
    config: Config,
    target: HostTarget,
    arena: Arc<Arena>,
    /// The compilers that no thread is using. They are large, so they stay where they are.
    #[allow(clippy::vec_box)]
    idle: Lock<Vec<Box<Compiler<HostTarget>>>>,
}

/// Compiles functions and modules, and loads them into this process. Clones are the same JIT, and code can outlive
/// them all.
#[derive(Clone)]
pub struct Jit(Arc<Shared>);

impl Jit {
    /// A JIT for this processor that optimizes at the default level.
    pub fn new() -> Result<Jit, Error> {
        Jit::with(Config::default())
    }

    /// A JIT that works as `config` says.
    pub fn with(config: Config) -> Result<Jit, Error> {
        let target = config.convention.iter().try_fold(host::target(config.features)?, HostTarget::with_convention)?;
        let memory = config.memory.or(config.tools.need_private_code().then_some(MemoryKind::Protected));
        let arena = match memory {
            Some(kind) => Arena::new(kind, config.code_limit, config.data_limit)?,
            None => Arena::best(config.code_limit, config.data_limit)?,
        };
        Ok(Jit(Arc::new(Shared { config, target, arena, idle: Lock::default() })))
    }

    /// This JIT with other options, such as another level. The two share their memory and the rest of their
    /// configuration, so the code of one can call and replace that of the other.
    ///
    /// A tier keeps its compilers warm between jobs, so make each one once.
    pub fn tier(&self, options: Options) -> Jit {
        let Shared { config, target, arena, .. } = &*self.0;
        let config = Config { options, ..config.clone() };
        Jit(Arc::new(Shared { config, target: target.clone(), arena: Arc::clone(arena), idle: Lock::default() }))
    }

    /// Compiles and loads one function: a [`Builder`], which is the quickest way, or what it has finished.
    #[track_caller]
    pub fn compile(&self, function: impl IntoFunction) -> Result<Code, Error> {
        self.compile_with(function, &())
    }

    /// As [`compile`](Self::compile), but asks `resolver` for symbols before this JIT's own.
    #[track_caller]
    pub fn compile_with(&self, function: impl IntoFunction, resolver: &dyn Resolver) -> Result<Code, Error> {
        self.compile_with_options(function, resolver, self.options().code)
    }

    /// As [`compile_with`](Self::compile_with), with a frame and pinned registers of this function's own.
    #[track_caller]
    pub fn compile_with_options(
        &self,
        function: impl IntoFunction,
        resolver: &dyn Resolver,
        options: CodeOptions,
    ) -> Result<Code, Error> {
        self.compile_function(&function.into_function()?, resolver, options)
    }

    fn compile_function(
        &self,
        &Function { ref module, symbol }: &Function,
        resolver: &dyn Resolver,
        options: CodeOptions,
    ) -> Result<Code, Error> {
        let not_a_function = || Error::WrongKind { name: symbol.to_string(), expected: "a function of its module" };
        let signature = module[module.body(symbol).ok_or_else(not_a_function)?.sig()].clone();
        let mut artifacts = self.with_compiler(job_size(module), |compiler| {
            compiler.set_code_options(options);
            let artifacts = compiler.compile_module(module);
            compiler.set_code_options(self.options().code);
            artifacts
        })?;
        let linked = self.link_artifacts(module, &artifacts, resolver)?;
        let (image, addresses) = linked.publish(self, module, &mut artifacts)?;
        let address = addresses[symbol.index()];
        let name = Arc::clone(&image.function_at(address).ok_or_else(not_a_function)?.name);
        Ok(Code { image, address, name, signature })
    }

    /// Compiles and loads every function of a module, and its data.
    pub fn compile_module(&self, module: &Module) -> Result<LoadedModule, Error> {
        self.compile_module_with(module, &())
    }

    /// As [`compile_module`](Self::compile_module), but asks `resolver` for symbols before this JIT's own.
    pub fn compile_module_with(&self, module: &Module, resolver: &dyn Resolver) -> Result<LoadedModule, Error> {
        self.link(module, self.compile_artifacts(module)?, resolver)
    }

    pub(crate) fn compile_artifacts(&self, module: &Module) -> Result<Vec<(Symbol, Artifact)>, Error> {
        Ok(self.with_compiler(job_size(module), |compiler| compiler.compile_module(module))?)
    }

    /// Loads a module whose functions have been compiled for [`target`](Self::target) already, perhaps on other
    /// threads or with an observer.
    pub fn link(
        &self,
        module: &Module,
        mut artifacts: Vec<(Symbol, Artifact)>,
        resolver: &dyn Resolver,
    ) -> Result<LoadedModule, Error> {
        check_artifacts(module, &artifacts)?;
        let (image, addresses) =
            self.link_artifacts(module, &artifacts, resolver)?.publish(self, module, &mut artifacts)?;
        Ok(LoadedModule::new(module, image, &addresses))
    }

    /// The back end that this JIT compiles with.
    pub fn target(&self) -> &HostTarget {
        &self.0.target
    }

    /// The options that this JIT compiles with.
    pub fn options(&self) -> &Options {
        &self.0.config.options
    }

    /// The kind of code memory.
    pub fn memory_kind(&self) -> MemoryKind {
        self.0.arena.kind()
    }

    /// How much memory the live code and data take.
    pub fn memory_use(&self) -> MemoryUse {
        self.0.arena.cycles.collect();
        self.0.arena.used()
    }

    pub(crate) fn arena(&self) -> &Arc<Arena> {
        &self.0.arena
    }

    #[cfg(feature = "cache")]
    pub(crate) fn convention(&self) -> Option<&CustomConvention> {
        self.0.config.convention.as_ref()
    }

    pub(crate) fn tools(&self) -> &Tools {
        &self.0.config.tools
    }

    pub(crate) fn keeps_frame_tables(&self) -> bool {
        self.0.config.frame_tables
    }

    pub(crate) fn resolver(&self) -> Borrowed<'_> {
        Borrowed(&*self.0.config.resolver)
    }

    /// Lends a compiler to `work`, whose functions have at most so many nodes.
    pub(crate) fn with_compiler<R>(&self, nodes: usize, work: impl FnOnce(&mut Compiler<HostTarget>) -> R) -> R {
        let mut compiler = self.0.idle.with(Vec::pop).unwrap_or_else(|| self.new_compiler());
        let result = work(&mut compiler);
        if nodes <= LARGE_JOB {
            self.0.idle.with(|idle| idle.push(compiler));
        }
        result
    }

    #[cold]
    fn new_compiler(&self) -> Box<Compiler<HostTarget>> {
        let (target, options) = (self.0.target.clone(), self.options().clone());
        Box::new(match self.0.config.allocator {
            Some(new_allocator) => Compiler::with_allocator(target, options, new_allocator()),
            None => Compiler::new(target, options),
        })
    }

    fn link_artifacts(
        &self,
        module: &Module,
        artifacts: &[(Symbol, Artifact)],
        resolver: &dyn Resolver,
    ) -> Result<Linked, Error> {
        Linker::new(module, &(Borrowed(resolver), self.resolver()))?.link(artifacts, self.arena())
    }
}

fn job_size(module: &Module) -> usize {
    let sizes = module.functions().map(|(_, body)| body.nodes().len());
    let (largest, total) = sizes.fold((0, 0), |(largest, total), size| (size.max(largest), total + size));
    largest.max(total / 16)
}

/// Safe code can make any artifact. What its instructions do is for the caller to answer for, but handles and tools
/// rely on its extent, and so on the address of its function.
fn check_artifacts(module: &Module, artifacts: &[(Symbol, Artifact)]) -> Result<(), Error> {
    let definition = |symbol| module.symbols().get(symbol).map(|entry| entry.definition());
    let mut is_seen = vec![false; module.symbols().len()];
    for (symbol, artifact) in artifacts {
        let is_own_label = |&(label, _): &(Symbol, u32)| matches!(definition(label), Some(Definition::Label(_)));
        let fits = module.body(*symbol).is_some()
            && !std::mem::replace(&mut is_seen[symbol.index()], true)
            && artifact.code_size as usize <= artifact.bytes.len()
            && artifact.handlers.iter().flat_map(|it| it.symbols()).all(|named| definition(named).is_some())
            && artifact.labels.iter().all(is_own_label);
        if !fits {
            let expected = "a function of the module with one artifact that fits it";
            return Err(Error::WrongKind { name: symbol.to_string(), expected });
        }
    }
    Ok(())
}

impl fmt::Debug for Jit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Jit").field("options", self.options()).field("memory", &self.memory_use()).finish()
    }
}

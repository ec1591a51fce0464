//! Compiles a module on several threads.
//!
//! Each thread has a compiler of its own and takes the largest function that is left, so that none is kept waiting
//! by a large one at the end. Compiling is a pure function, so the result is that of one thread.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicUsize, Ordering};

use ir_core::Module;
use ir_core::machine::Target;

use crate::{Artifacts, CompileError, Compiler, Observer, Options, Plan};

/// As [`Compiler::compile_module`], on every thread of the current rayon pool. Each thread gets an observer from
/// `new_observer`, and they are returned with the artifacts.
pub fn compile_in_parallel<T: Target + Clone + Sync, O: Observer + Send>(
    target: &T,
    options: &Options,
    module: &Module,
    new_observer: impl Fn() -> O + Sync,
) -> (Result<Artifacts, CompileError>, Vec<O>) {
    let plan = Plan::new(module, options);
    let mut queue: Vec<_> =
        plan.functions(module).map(|(symbol, body)| (Reverse(body.nodes().len()), symbol)).collect();
    queue.sort_unstable();
    let taken = AtomicUsize::new(0);

    let shares = rayon::broadcast(|_| {
        let (mut compiler, mut observer) = (Compiler::new(target.clone(), options.clone()), new_observer());
        let mut results = Vec::new();
        while let Some(&(_, symbol)) = queue.get(taken.fetch_add(1, Ordering::Relaxed)) {
            results.push((symbol, compiler.compile_observed(module, &plan, symbol, &mut observer)));
        }
        (results, observer)
    });

    let (results, observers): (Vec<_>, Vec<_>) = shares.into_iter().unzip();
    let mut results: Vec<_> = results.into_iter().flatten().collect();
    results.sort_by_cached_key(|&(symbol, _)| symbol);
    (results.into_iter().map(|(symbol, result)| Ok((symbol, result?))).collect(), observers)
}

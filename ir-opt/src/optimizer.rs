//! The sequence of sweeps that makes up the optimizer.

use ir_core::{Body, Module, Sweep};

use crate::Passes;

/// Optimizes bodies. It keeps its memory from one to the next.
#[derive(Debug, Default)]
pub struct Optimizer {
    sweep: Sweep,
    exhausted: Passes,
}

impl Optimizer {
    /// Replaces `into` with an optimized, canonical copy of a verified body. `observe` is shown the name and the
    /// result of each step.
    pub fn run(
        &mut self,
        _module: &Module,
        source: &Body,
        into: &mut Body,
        _passes: Passes,
        observe: &mut dyn FnMut(&'static str, &Body),
    ) {
        self.sweep.run(source, into, &mut ());
        self.exhausted = if self.sweep.ran_out_of_budget() { Passes::MEM2REG } else { Passes::empty() };
        observe("ssa", into);
    }

    /// The optimizations that stopped short in the last run, to keep compile time linear.
    pub fn exhausted_budgets(&self) -> Passes {
        self.exhausted
    }
}

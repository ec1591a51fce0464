//! Chooses the calls to inline, walking the call graph from the callees up.

use alloc::vec::Vec;

use ir_core::{EntityVec, Module, Symbol};

use super::policy::{Candidate, InlinePolicy};
use super::summary::{Heat, Site, Summaries, Summary};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Visit {
    Pending,
    /// Its callees are being visited, so a call of it closes a cycle.
    Open,
    Done,
}

/// The calls of a module that are to be inlined. It is reusable, and threads can share it.
#[derive(Clone, Debug, Default)]
pub struct InlinePlan {
    summaries: Summaries,
    visits: EntityVec<Symbol, Visit>,
    /// The open functions, each with the number of its sites that have been followed.
    stack: Vec<(Symbol, usize)>,
}

impl InlinePlan {
    /// Replaces the plan with one for `module`, which must not change while the plan is in use.
    pub fn compute(&mut self, module: &Module, policy: InlinePolicy) {
        if module.functions().nth(1).is_none() {
            self.summaries.functions.reset(0, Summary::default());
            return;
        }
        self.summaries.compute(module);
        self.visits.reset(module.symbols().len(), Visit::Pending);
        for (root, _) in module.functions() {
            self.open(root);
            while let Some((caller, followed)) = self.stack.pop() {
                if let Some(&Site { callee, .. }) = self.sites(caller).get(followed) {
                    self.stack.push((caller, followed + 1));
                    self.open(callee);
                } else {
                    self.choose(module, policy, caller);
                    self.visits[caller] = Visit::Done;
                }
            }
        }
    }

    fn open(&mut self, function: Symbol) {
        if self.visits[function] == Visit::Pending {
            self.visits[function] = Visit::Open;
            self.stack.push((function, 0));
        }
    }

    /// Decides on the calls of one function. Those in loops have the first claim on its room to grow.
    fn choose(&mut self, module: &Module, policy: InlinePolicy, caller: Symbol) {
        let Summaries { functions, sites, .. } = &mut self.summaries;
        let Summary { size: original, sites: own_sites, .. } = functions[caller];
        let mut grown = original;
        for in_loop in [true, false] {
            for site in sites[own_sites.range()].iter_mut().filter(|site| (site.heat == Heat::InLoop) == in_loop) {
                let (callee, callee_symbol) = (&functions[site.callee], &module[site.callee]);
                let candidate = Candidate { site, callee, callee_symbol, original, grown };
                if self.visits[site.callee] == Visit::Done && candidate.is_inlined(policy) {
                    site.is_inlined = true;
                    grown = grown + callee.size;
                    grown.weight -= u64::from(site.weight);
                }
            }
        }
        functions[caller].size = grown;
    }

    pub(super) fn summary(&self, function: Symbol) -> Option<&Summary> {
        self.summaries.functions.as_slice().get(function.as_u32() as usize)
    }

    pub(super) fn sites(&self, function: Symbol) -> &[Site] {
        self.summary(function).map_or(&[], |summary| &self.summaries.sites[summary.sites.range()])
    }
}

//! Chooses the calls to inline, walking the call graph from the callees up.

use alloc::vec::Vec;

use ir_core::{Body, EntityRef, EntityVec, Module, Op, Symbol};

use super::policy::{Candidate, InlinePolicy, is_requested};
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
            return self.summaries.reset(0);
        }
        self.summaries.reset(module.symbols().len());
        self.visits.reset(module.symbols().len(), Visit::Pending);
        // On request, only the few functions that take part are looked at closely.
        let is_by_cost = policy != InlinePolicy::OnRequest;
        if is_by_cost {
            self.summaries.count_uses(module);
        }
        for (root, _) in module.functions().filter(|(_, body)| is_by_cost || has_request(module, body)) {
            self.open(module, root);
            while let Some((caller, followed)) = self.stack.pop() {
                let Some(&Site { callee, flags, .. }) = self.sites(caller).get(followed) else {
                    self.choose(module, policy, caller);
                    self.visits[caller] = Visit::Done;
                    continue;
                };
                self.stack.push((caller, followed + 1));
                if is_by_cost || is_requested(flags, module[callee].inlining) {
                    self.open(module, callee);
                }
            }
        }
    }

    /// Whether a function is local and inlined wherever it is used, so that it needs no code of its own.
    pub fn is_absorbed(&self, function: Symbol) -> bool {
        let uses = self.summaries.uses.as_slice().get(function.index());
        uses.is_some_and(|uses| !uses.is_named_elsewhere && uses.inlined > 0 && uses.inlined == uses.operands)
    }

    fn open(&mut self, module: &Module, function: Symbol) {
        if self.visits[function] == Visit::Pending {
            self.visits[function] = Visit::Open;
            self.summaries.add_function(module, function);
            self.stack.push((function, 0));
        }
    }

    /// Decides on the calls of one function. Those in loops have the first claim on its room to grow.
    fn choose(&mut self, module: &Module, policy: InlinePolicy, caller: Symbol) {
        let Summaries { functions, sites, uses, .. } = &mut self.summaries;
        let Summary { size: original, sites: own_sites, .. } = functions[caller];
        let mut grown = original;
        for in_loop in [true, false] {
            for site in sites[own_sites.range()].iter_mut().filter(|site| (site.heat == Heat::InLoop) == in_loop) {
                let (callee, callee_symbol) = (&functions[site.callee], &module[site.callee]);
                let uses = uses.as_mut_slice().get_mut(site.callee.index());
                let is_only_use = uses.as_ref().is_some_and(|uses| uses.operands == 1 && !uses.is_named_elsewhere);
                let candidate = Candidate { site, callee, callee_symbol, is_only_use, original, grown };
                if self.visits[site.callee] == Visit::Done && candidate.is_inlined(policy) {
                    site.is_inlined = true;
                    uses.into_iter().for_each(|uses| uses.inlined += 1);
                    grown = grown + callee.size;
                    grown.weight -= u64::from(site.weight);
                }
            }
        }
        functions[caller].size = grown;
    }

    pub(super) fn summary(&self, function: Symbol) -> Option<&Summary> {
        self.summaries.functions.as_slice().get(function.index())
    }

    pub(super) fn sites(&self, function: Symbol) -> &[Site] {
        self.summary(function).map_or(&[], |summary| &self.summaries.sites[summary.sites.range()])
    }
}

fn has_request(module: &Module, body: &Body) -> bool {
    body.nodes().iter().filter(|node| matches!(node.op, Op::Call | Op::TailCall)).any(|call| {
        let target = &body[body.operands(call)[0]];
        target.op == Op::SymbolAddr && is_requested(call.call_flags(), module[module.resolve(target.symbol())].inlining)
    })
}

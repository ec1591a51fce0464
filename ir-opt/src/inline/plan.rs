//! Chooses the calls to inline, walking the call graph from the callees up.

use alloc::vec::Vec;

use ir_core::{Body, CallFlags, EntityRef, EntityVec, Inlining, Module, Op, Symbol};

use super::policy::{Candidate, GROWN, InlinePolicy, RECURSIVE, can_unroll_to, is_requested};
use super::restart_plan::Mark;
use super::summary::{Heat, Site, Size, Summaries, Summary};
use crate::remarks::require;
use crate::{Missed, Remark};

/// A requested copy of up to this many nodes is always made. Larger ones draw on a budget for the whole module.
const MAX_FREE_COPY_NODES: u64 = 256;
/// The budget in nodes: so many, and so many more for each node of the module.
const BASE_BUDGET: u64 = 1 << 18;
const BUDGET_PER_NODE: u64 = 16;
/// How many levels of copies of a function may lie below the first within itself.
const MAX_NESTED_COPIES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Visit {
    Unseen,
    Summarized,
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
    /// How many more nodes large copies may add on request. Without it, a chain of them would cost its square.
    budget: u64,
    /// How many they would add in all.
    requested_nodes: u64,
}

impl InlinePlan {
    /// Replaces the plan with one for `module`, which must not change while the plan is in use.
    pub fn compute(&mut self, module: &Module, policy: InlinePolicy) {
        // Counting the uses takes a pass over the module. Requests need it only to keep large copies few.
        let is_by_cost = policy != InlinePolicy::OnRequest;
        if self.plan(module, policy, is_by_cost) && !is_by_cost {
            self.plan(module, policy, true);
        }
    }

    /// Returns whether the large copies that were requested would more than double the module.
    fn plan(&mut self, module: &Module, policy: InlinePolicy, counts_uses: bool) -> bool {
        self.summaries.reset(module.symbols().len());
        self.requested_nodes = 0;
        self.visits.reset(module.symbols().len(), Visit::Unseen);
        // A function by itself can only call itself.
        let is_alone = module.functions().nth(1).is_none();
        let is_by_cost = policy != InlinePolicy::OnRequest;
        let nodes: u64 = module.functions().map(|(_, body)| body.nodes().len() as u64).sum();
        self.budget = BASE_BUDGET + BUDGET_PER_NODE * nodes;
        let is_any_callee_eager = module.functions().any(|(function, _)| module[function].inlining == Inlining::Always);
        // Only the functions that can take part are looked at closely.
        let takes_part = |&(function, body): &(Symbol, &Body)| match (is_alone, is_by_cost) {
            (true, true) => calls(module, body).any(|(callee, _)| callee == function),
            (true, false) => false,
            (false, true) => true,
            (false, false) => {
                (is_any_callee_eager || body.may_ask_for_inlining())
                    && calls(module, body).any(|(callee, flags)| is_requested(flags, module[callee].inlining))
            }
        };
        for (root, _) in module.functions().filter(takes_part) {
            if counts_uses && !is_alone && self.summaries.uses.as_slice().is_empty() {
                self.summaries.count_uses(module);
            }
            self.walk_from(module, policy, root);
        }
        self.requested_nodes > nodes
    }

    /// Whether a function is local and inlined wherever it is used, so that it needs no code of its own.
    pub fn is_absorbed(&self, function: Symbol) -> bool {
        let uses = self.summaries.uses.as_slice().get(function.index());
        uses.is_some_and(|uses| !uses.is_named_elsewhere && uses.inlined > 0 && uses.inlined == uses.operands)
    }

    /// The calls of a function that have been judged, and are not inlined.
    pub fn remarks<'a>(&'a self, module: &'a Module, function: Symbol) -> impl Iterator<Item = Remark> + 'a {
        self.sites(function).iter().filter(|site| !site.is_inlined && !site.refusal.is_empty()).map(move |site| {
            Remark {
                subject: Missed::Inlining(site.callee),
                location: module.body(function).and_then(|body| body.location(site.call)),
                reason: site.refusal,
            }
        })
    }

    /// Follows only the calls that stand a chance, so that a cycle through a large function does not count as one.
    fn walk_from(&mut self, module: &Module, policy: InlinePolicy, root: Symbol) {
        self.open(module, root);
        while let Some((caller, followed)) = self.stack.pop() {
            let Some(&site) = self.sites(caller).get(followed) else {
                self.choose(module, policy, caller);
                self.visits[caller] = Visit::Done;
                continue;
            };
            self.stack.push((caller, followed + 1));
            if policy != InlinePolicy::OnRequest || is_requested(site.flags, module[site.callee].inlining) {
                self.summarize(module, site.callee);
                let size = self.summaries.functions[caller].size;
                let candidate = self.candidate(module, &site, size, size);
                // How much of a callee with exits is copied is not known yet.
                if candidate.callee.has_exits || candidate.judge(policy).is_ok() {
                    self.open(module, site.callee);
                }
            }
        }
    }

    fn summarize(&mut self, module: &Module, function: Symbol) {
        if self.visits[function] == Visit::Unseen {
            self.visits[function] = Visit::Summarized;
            self.summaries.add_function(module, function);
        }
    }

    fn open(&mut self, module: &Module, function: Symbol) {
        self.summarize(module, function);
        if self.visits[function] < Visit::Open {
            self.visits[function] = Visit::Open;
            self.stack.push((function, 0));
        }
    }

    fn candidate<'a>(&'a self, module: &'a Module, site: &'a Site, original: Size, grown: Size) -> Candidate<'a> {
        let uses = self.summaries.uses.as_slice().get(site.callee.index());
        let (callee, callee_symbol) = (&self.summaries.functions[site.callee], &module[site.callee]);
        let is_only_use = !callee.has_exits && uses.is_some_and(|uses| uses.operands == 1 && !uses.is_named_elsewhere);
        let uses = uses.map_or(0, |uses| uses.operands);
        Candidate { site, callee, callee_symbol, is_only_use, uses, original, grown }
    }

    /// Decides on the calls of one function. Those in loops have the first claim on its room to grow. Calls of itself
    /// come last, as each takes a copy of all the rest.
    fn choose(&mut self, module: &Module, policy: InlinePolicy, caller: Symbol) {
        let Summary { size: original, sites, has_stack_limit, has_exits, .. } = self.summaries.functions[caller];
        let (mut grown, mut dropped) = (original, 0);
        for turn in 0..3 {
            if turn == 2 && has_exits {
                dropped = self.summaries.plan_restarts(module, caller);
            }
            self.summaries.functions[caller].size = grown.less(dropped);
            for index in sites.range() {
                let site = self.summaries.sites[index];
                let is_recursive = site.callee == caller;
                if turn != if is_recursive { 2 } else { u8::from(site.heat != Heat::InLoop) } {
                    continue;
                }
                let candidate = self.candidate(module, &site, original, grown);
                let verdict = match is_recursive {
                    true => candidate.judge_recursive(policy),
                    false if candidate.callee.has_stack_limit && !has_stack_limit => {
                        Err("only the callee has a stack limit")
                    }
                    false => candidate.judge(policy).and(require(self.visits[site.callee] == Visit::Done, RECURSIVE)),
                };
                let is_inlined = verdict.is_ok();
                // A callee that moves into its only caller is not compiled by itself, so that adds nothing.
                let Summary { size, has_exits, .. } = *candidate.callee;
                let catches = self.summaries.functions[caller].catches.joined(candidate.callee.catches);
                let is_free = size.nodes <= MAX_FREE_COPY_NODES || candidate.is_only_use || !candidate.is_requested();
                let cost = if is_inlined && !is_free { size.nodes } else { 0 };
                self.requested_nodes += cost;
                let obstacle = if catches.is_some() { GROWN } else { "the callee catches exceptions of another kind" };
                self.summaries.sites[index].refusal = verdict.err().unwrap_or(obstacle);
                if is_inlined && let Some((left, catches)) = self.budget.checked_sub(cost).zip(catches) {
                    self.summaries.functions[caller].catches = catches;
                    self.budget = left;
                    grown = grown + size;
                    grown.weight -= u64::from(site.weight);
                    self.summaries.sites[index].is_inlined = true;
                    if let Some(uses) = self.summaries.uses.as_mut_slice().get_mut(site.callee.index()) {
                        uses.inlined += u32::from(!is_recursive && !has_exits);
                    }
                }
            }
        }
        if !has_exits {
            grown = self.nest_copies(policy, caller, grown);
        }
        self.summaries.functions[caller].size = grown.less(dropped);
    }

    /// Gives the copies of a function within itself copies of their own, while it stays small. Returns its size then.
    fn nest_copies(&mut self, policy: InlinePolicy, function: Symbol, mut grown: Size) -> Size {
        let calls = self.sites(function).iter().filter(|site| site.is_inlined && site.callee == function).count();
        let summary = &mut self.summaries.functions[function];
        while calls > 0 && summary.nested_copies < MAX_NESTED_COPIES {
            let deeper = (0..calls).fold(summary.size, |total, _| total + grown);
            if !can_unroll_to(deeper, false, policy) {
                break;
            }
            (grown, summary.nested_copies) = (deeper, summary.nested_copies + 1);
        }
        grown
    }

    pub(super) fn marks(&self, function: Symbol) -> &[Mark] {
        self.summary(function).map_or(&[], |summary| &self.summaries.marks[summary.marks.range()])
    }

    pub(super) fn summary(&self, function: Symbol) -> Option<&Summary> {
        self.summaries.functions.as_slice().get(function.index())
    }

    pub(super) fn sites(&self, function: Symbol) -> &[Site] {
        self.summary(function).map_or(&[], |summary| &self.summaries.sites[summary.sites.range()])
    }
}

/// The callee and the flags of each direct call.
fn calls<'a>(module: &'a Module, body: &'a Body) -> impl Iterator<Item = (Symbol, CallFlags)> {
    body.nodes().iter().filter(|node| matches!(node.op, Op::Call | Op::TailCall)).filter_map(|call| {
        let target = &body[body.operands(call)[0]];
        (target.op == Op::SymbolAddr).then(|| (module.resolve(target.symbol()), call.call_flags()))
    })
}

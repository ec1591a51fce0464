//! Runs the [rounds](crate::rounds) of the optimizer over one function.

use alloc::vec::Vec;

use ir_core::analysis::Dominators;
use ir_core::{Block, Body, Draft, Module, Op, Rewrite, Sweep, Symbol, Value};

use crate::branches::{Branches, TailCalls};
use crate::loops::{LoopOptimizer, MAX_GROWN_LOOPS, Scope, Versioner, has_nest};
use crate::rounds::{AFTER_SSA, Condition, Conditions, FOR_BRANCHES, FOR_CALLS, FOR_LOOPS, ROUNDS, Round, Work};
use crate::sccp::Sccp;
use crate::simplify::{self, Simplifier};
use crate::slp::Packer;
use crate::speculation::{NanCanonicalizer, Objects, Prospect, Ranges, Sightings, Sinker, Unboxer};
use crate::sroa::{Sroa, SroaNeed};
use crate::{Expansions, Missed, Passes, Remark, headers};

/// What stays the same through the rounds over one function.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// The module that the function is in.
    pub module: &'a Module,
    /// Its symbol.
    pub symbol: Symbol,
    /// The optimizations to run.
    pub passes: Passes,
    /// With these, most of legalization is done on the way.
    pub expansions: Option<Expansions<'a>>,
}

impl<'a> Job<'a> {
    /// The job of an optimization level from 0 to 3, for no target in particular.
    pub fn at(level: u8, module: &'a Module, symbol: Symbol) -> Job<'a> {
        Job { module, symbol, passes: Passes::for_level(level), expansions: None }
    }
}

/// What the rounds so far have done, as far as later ones depend on it.
#[derive(Clone, Copy, Debug, Default)]
struct Progress {
    counted_changed: bool,
    has_uncovered: bool,
    objects_changed: bool,
    /// Whether slots wait for the next `Restructure` round to promote them.
    slots_wait: bool,
    versioned_loops: usize,
}

/// Optimizes bodies. It keeps its memory from one to the next.
#[derive(Debug, Default)]
pub struct Optimizer {
    sweep: Sweep,
    draft: Draft,
    simplifier: Simplifier,
    sccp: Sccp,
    loops: LoopOptimizer,
    branches: Branches,
    tail_calls: TailCalls,
    sroa: Sroa,
    dominators: Dominators,
    ranges: Ranges,
    unboxer: Unboxer,
    versioner: Versioner,
    sinker: Sinker,
    nans: NanCanonicalizer,
    objects: Objects,
    packer: Packer,
    spare: Body,
    /// The loop headers of the body, as the latest sweep has left it.
    headers: Vec<Block>,
    exhausted: Passes,
}

impl Optimizer {
    /// Replaces `body` with an optimized, canonical copy of a verified one. `observe` is shown the name and the result of
    /// each round that runs.
    pub fn run(&mut self, job: Job<'_>, source: &Body, body: &mut Body, observe: &mut dyn FnMut(&'static str, &Body)) {
        self.exhausted = Passes::empty();
        self.loops.reset();
        let mut progress = Progress::default();
        let rounds = if job.passes.intersects(AFTER_SSA) { ROUNDS } else { &ROUNDS[..1] };
        let mut holding = Conditions::all_of(&[]);
        for (position, round) in rounds.iter().enumerate() {
            if position > 0 && !(round.may_run(job.passes, holding) && self.is_due(job, round, body)) {
                continue;
            }
            let later = &rounds[position + 1..];
            if progress.versioned_loops > 0 && matches!(round.work, Work::Restructure | Work::CountedLoops) {
                self.versioner.keep_hot_loops(body, &mut self.headers);
            }
            match round.work {
                Work::Ssa => self.build_ssa(job, later, source, body),
                Work::Sroa | Work::EarlySroa => {
                    let need = self.survey_slots(job, body);
                    let can_wait =
                        round.work == Work::EarlySroa && need != SroaNeed::Nothing && self.can_slots_wait(job, body);
                    progress.slots_wait = can_wait;
                    if can_wait || !self.prepare_slots(need, body) {
                        continue;
                    }
                    self.sweep_again(job, later, body);
                }
                Work::Recursion => self.eliminate_recursion(job, later, body),
                Work::Restructure => self.restructure(job, later, body, core::mem::take(&mut progress.slots_wait)),
                Work::CountedLoops => {
                    let unrolls = progress.versioned_loops > 0 && job.passes.contains(Passes::TWIN_UNROLLING);
                    let passes = if unrolls { job.passes | Passes::UNROLLING } else { job.passes };
                    progress.counted_changed =
                        self.optimize_counted_loops(Job { passes, ..job }, round.passes, later, body)
                }
                Work::Speculate => self.speculate(job, later, body, &mut progress),
                Work::Sink if self.sinker.survey(body) => {
                    sweep_with(&mut self.sinker, &mut self.sweep, body, &mut self.spare, &mut self.headers);
                }
                Work::ChooseNans if self.nans.survey(body) => {
                    sweep_with(&mut self.nans, &mut self.sweep, body, &mut self.spare, &mut self.headers);
                }
                Work::VersionNests if has_nest(body, &self.headers) => {
                    self.version_nests(job, later, body, &mut progress)
                }
                Work::MergeLatches if self.merge_latches(job, later, body) => {}
                Work::SplitPaths if self.split_slow_paths(job, later, body) => progress.has_uncovered = true,
                Work::Escapes => {
                    progress.objects_changed = self.replace_objects(job, later, body);
                    progress.has_uncovered |= progress.objects_changed;
                }
                Work::PeelObjects if self.peel_for_objects(job, later, body) => progress.objects_changed = true,
                Work::Pack if self.finds_packs(job, body) => {
                    sweep_with(&mut self.packer, &mut self.sweep, body, &mut self.spare, &mut self.headers);
                }
                Work::Sink | Work::ChooseNans | Work::VersionNests => continue,
                Work::MergeLatches | Work::SplitPaths | Work::PeelObjects | Work::Pack => continue,
            }
            holding = self.conditions(job, progress);
            observe(round.name, body);
        }
    }

    /// The optimizations that stopped short in the last run, to keep compile time linear.
    pub fn exhausted_budgets(&self) -> Passes {
        self.exhausted
    }

    /// What the last run has left undone.
    pub fn remarks(&self) -> impl Iterator<Item = Remark> {
        let reason = "going on would take more than linear time";
        let budget = Remark { subject: Missed::Budget(self.exhausted), location: None, reason };
        self.loops.remarks.iter().copied().chain(Some(budget).filter(|_| !self.exhausted.is_empty()))
    }

    /// The conditions that hold, or that take more than the latest sweep to rule out.
    #[inline]
    fn conditions(&self, job: Job<'_>, progress: Progress) -> Conditions {
        let (sightings, has_loops) = (self.simplifier.sightings, !self.headers.is_empty());
        Condition::Repeats.when(job.passes.contains(Passes::REPEAT))
            | Condition::HasLoops.when(has_loops)
            | Condition::HasShortNest.when(has_loops)
            | Condition::HasTwins.when(has_loops && progress.versioned_loops > 0)
            | Condition::HasRecursion.when(sightings.has_recursion)
            | Condition::HasChecks.when(sightings.has_guards || sightings.has_dead_ends)
            | Condition::HasAllocations.when(sightings.has_allocations)
            | Condition::HasBoxedFloats.when(sightings.has_guards && sightings.has_float_bits)
            | Condition::HasExits.when(sightings.has_guards || sightings.has_allocations)
            | Condition::CountedChanged.when(progress.counted_changed)
            | Condition::Uncovered.when(progress.has_uncovered)
            | Condition::ObjectsChanged.when(progress.objects_changed)
    }

    /// Whether a round that may run has something to work on.
    fn is_due(&mut self, job: Job<'_>, round: &Round, body: &Body) -> bool {
        let Optimizer { sweep, simplifier, loops, versioner, headers, .. } = self;
        let mut has_checks = || {
            simplifier.sightings.has_guards
                || job.passes.contains(Passes::REPEAT)
                || !headers.is_empty() && versioner.has_checked_loop(job.module, body, headers)
        };
        !(round.work.is_for_speculation() && sweep.saw_extra_entry())
            && (!round.conditions.has(Condition::HasShortNest) || loops.has_short_nest(job.module, body, headers))
            && (!round.conditions.has(Condition::HasChecks) || has_checks())
    }

    /// The job for a round. It expands all divisions only if no later round seems to have anything to do.
    #[inline]
    fn for_round<'a>(&mut self, job: Job<'a>, later: &[Round], body: &Body) -> Job<'a> {
        let holding = self.conditions(job, Progress { counted_changed: true, ..Progress::default() });
        let is_last = later.iter().filter(|round| round.may_run(job.passes, holding)).all(|round| {
            let has_division =
                || body.nodes().iter().any(|node| matches!(node.op, Op::SDiv | Op::SRem | Op::UDiv | Op::URem));
            match round.work {
                // Below -O3 this one seldom runs.
                Work::Restructure => {
                    round.conditions.has(Condition::CountedChanged) && !holding.has(Condition::Repeats)
                }
                Work::CountedLoops => has_division() && !self.loops.has_counted(job.module, body, &self.headers),
                _ => true,
            }
        });
        Job { expansions: job.expansions.map(|it| if is_last { it } else { it.with_divisions_waiting() }), ..job }
    }

    fn build_ssa(&mut self, job: Job<'_>, later: &[Round], source: &Body, body: &mut Body) {
        self.headers.clear();
        let job = self.for_round(job, later, source);
        match job.expansions {
            Some(mut expansions) if job.passes & simplify::PASSES == Passes::MEM2REG => {
                self.sweep.run(source, body, &mut expansions);
            }
            _ => self.sweep.run(source, body, &mut self.simplifier.rewrite(job)),
        }
        self.exhausted.set(Passes::MEM2REG, self.sweep.ran_out_of_budget());
        if !later.is_empty() {
            find_headers(body, &mut self.headers);
        }
    }

    fn survey_slots(&mut self, job: Job<'_>, body: &Body) -> SroaNeed {
        let may_promote = !body.slots().is_empty() && job.passes.contains(Passes::MEM2REG | Passes::SPLITTING);
        if may_promote { self.sroa.survey(body) } else { SroaNeed::Nothing }
    }

    /// Whether the slots that the survey has found matter to no loop, and to no round before `Restructure`.
    fn can_slots_wait(&mut self, job: Job<'_>, body: &Body) -> bool {
        let Sightings { has_guards, has_allocations, has_recursion, .. } = self.simplifier.sightings;
        !(has_guards
            || has_allocations
            || has_recursion && self.sroa.are_all_private()
            || self.loops.meets(job, body, &self.headers, |node| self.sroa.concerns(body, node)))
    }

    /// Returns whether the next sweep will promote more slots.
    fn prepare_slots(&mut self, need: SroaNeed, body: &mut Body) -> bool {
        match need {
            SroaNeed::Nothing => false,
            SroaNeed::Sweep => true,
            SroaNeed::Split => {
                sweep_with(&mut self.sroa, &mut self.sweep, body, &mut self.spare, &mut self.headers);
                true
            }
        }
    }

    fn eliminate_recursion(&mut self, job: Job<'_>, later: &[Round], body: &mut Body) {
        let job = self.for_round(job, later, body);
        self.draft.begin(body);
        if !self.sweep.saw_extra_entry() {
            self.tail_calls.run(Job { passes: Passes::RECURSION, ..job }, &mut self.draft);
        }
        self.finish_draft(job, body, false);
    }

    fn speculate(&mut self, job: Job<'_>, later: &[Round], body: &mut Body, progress: &mut Progress) {
        let job = self.for_round(job, later, body);
        let Optimizer { draft, dominators, ranges, unboxer, versioner, headers, .. } = self;
        let (passes, has_guards) = (job.passes, self.simplifier.sightings.has_guards);
        dominators.compute(body);
        ranges.run(body, dominators, headers);
        // Without guards, one extension or shift is no sign of a box.
        let unboxes = passes.contains(Passes::UNBOXING) && unboxer.plan(body, ranges, if has_guards { 1 } else { 2 });
        // A twin is of the loop that is left once the objects are gone.
        let awaits_objects = self.simplifier.sightings.has_allocations
            && passes.contains(Passes::SINKING)
            && later.iter().any(|round| round.work == Work::Escapes);
        let versions = passes.contains(Passes::VERSIONING) && !headers.is_empty();
        progress.has_uncovered = unboxes || versions && awaits_objects;
        draft.begin(body);
        if unboxes {
            unboxer.apply(draft);
        } else {
            ranges.sharpen(draft.body(), dominators);
            if passes.contains(Passes::UNBOXING) && self.simplifier.sightings.has_float_bits {
                self.nans.bypass(draft);
            }
        }
        if passes.contains(Passes::RANGES) {
            ranges.apply(draft);
        }
        if versions && !progress.has_uncovered {
            let may_peel = has_guards && passes.contains(Passes::UNBOXING) && progress.versioned_loops == 0;
            let limit = MAX_GROWN_LOOPS - progress.versioned_loops;
            let versions =
                versioner.run(job, draft, headers, dominators, Scope::Innermost(may_peel.then_some(ranges)), limit);
            progress.versioned_loops += versions.count;
            progress.has_uncovered = versions.has_uncovered;
            if versions.count == limit {
                self.exhausted |= Passes::VERSIONING;
            }
        }
        self.finish_draft(job, body, false);
    }

    fn version_nests(&mut self, job: Job<'_>, later: &[Round], body: &mut Body, progress: &mut Progress) {
        let (job, limit) = (self.for_round(job, later, body), MAX_GROWN_LOOPS - progress.versioned_loops);
        self.dominators.compute(body);
        self.draft.begin(body);
        let Optimizer { draft, dominators, versioner, headers, .. } = self;
        progress.versioned_loops += versioner.run(job, draft, headers, dominators, Scope::Nests, limit).count;
        self.finish_draft(job, body, false);
    }

    /// Returns whether a loop had several.
    fn merge_latches(&mut self, job: Job<'_>, later: &[Round], body: &mut Body) -> bool {
        let job = self.for_round(job, later, body);
        self.draft.begin(body);
        self.versioner.merge_latches(job.module, &mut self.draft, &self.headers);
        self.finish_draft(job, body, false)
    }

    /// Returns whether there were any.
    fn split_slow_paths(&mut self, job: Job<'_>, later: &[Round], body: &mut Body) -> bool {
        let job = self.for_round(job, later, body);
        self.draft.begin(body);
        if !self.versioner.split_slow_paths(job.module, &mut self.draft, &self.headers, &mut self.dominators) {
            self.exhausted |= Passes::SLOW_PATHS;
        }
        self.finish_draft(job, body, false)
    }

    /// Returns whether there were any.
    fn replace_objects(&mut self, job: Job<'_>, later: &[Round], body: &mut Body) -> bool {
        let prospect = self.objects.plan(job.module, body);
        if prospect == Prospect::OutOfBudget {
            self.exhausted |= Passes::SINKING;
        } else if prospect == Prospect::Gains {
            sweep_with(&mut self.objects, &mut self.sweep, body, &mut self.spare, &mut self.headers);
            self.sweep_again(job, later, body);
        }
        prospect == Prospect::Gains
    }

    /// Returns whether any loop was.
    fn peel_for_objects(&mut self, job: Job<'_>, later: &[Round], body: &mut Body) -> bool {
        let job = self.for_round(job, later, body);
        self.draft.begin(body);
        if !self.versioner.peel_for_objects(job.module, &mut self.draft, &self.headers, &mut self.dominators) {
            self.exhausted |= Passes::SINKING;
        }
        self.finish_draft(job, body, false)
    }

    fn restructure(&mut self, job: Job<'_>, later: &[Round], body: &mut Body, slots_wait: bool) {
        let Job { module, passes, .. } = job;
        let need = if slots_wait || self.headers.is_empty() { self.survey_slots(job, body) } else { SroaNeed::Nothing };
        let promotes_slots = self.prepare_slots(need, body);
        let (job, end) = (self.for_round(job, later, body), Value::from_u32(body.nodes().len() as u32));
        self.draft.begin(body);
        let draft = &mut self.draft;
        if !self.sweep.saw_extra_entry() {
            if !self.headers.is_empty() {
                if passes.contains(Passes::SCCP) && !self.sccp.run(draft, &self.headers) {
                    self.exhausted |= Passes::SCCP;
                }
                if passes.intersects(FOR_LOOPS) {
                    self.loops.run(module, draft, &self.headers, passes);
                    self.exhausted |= if self.loops.ran_out_of_budget() { passes & FOR_LOOPS } else { Passes::empty() };
                }
            }
            if passes.intersects(FOR_BRANCHES) {
                self.branches.run(module, draft, passes);
            }
            if passes.contains(Passes::LOAD_PRE) {
                self.branches.eliminate_loads(module, draft, &self.headers, end);
            }
            if passes.intersects(FOR_CALLS) {
                self.tail_calls.run(job, draft);
            }
        }
        self.finish_draft(job, body, promotes_slots);
    }

    /// Returns whether anything has changed.
    fn optimize_counted_loops(&mut self, job: Job<'_>, passes: Passes, later: &[Round], body: &mut Body) -> bool {
        let passes = passes & job.passes;
        if self.sweep.saw_extra_entry() {
            return false;
        }
        let job = self.for_round(job, later, body);
        self.draft.begin(body);
        if !self.loops.run_on_counted(job, &mut self.draft, &self.headers, passes) {
            self.exhausted |= passes;
        }
        self.finish_draft(job, body, false)
    }

    /// Returns whether it has swept.
    fn finish_draft(&mut self, job: Job<'_>, body: &mut Body, sweeps_anyway: bool) -> bool {
        if !sweeps_anyway && !self.draft.is_changed() {
            self.draft.abandon(body);
            return false;
        }
        self.sweep.run_draft(&mut self.draft, body, &mut self.simplifier.rewrite(job));
        find_headers(body, &mut self.headers);
        true
    }

    fn sweep_again(&mut self, job: Job<'_>, later: &[Round], body: &mut Body) {
        let job = self.for_round(job, later, body);
        sweep_with(&mut self.simplifier.rewrite(job), &mut self.sweep, body, &mut self.spare, &mut self.headers);
    }

    fn finds_packs(&mut self, job: Job<'_>, body: &Body) -> bool {
        let target = job.expansions.filter(|target| target.vector_bits() > 0);
        target.is_some_and(|target| self.packer.survey(job.module, body, &self.headers, target))
    }
}

/// Replaces a body with its copy through a rewrite.
fn sweep_with(
    rewrite: &mut impl Rewrite,
    sweep: &mut Sweep,
    body: &mut Body,
    spare: &mut Body,
    found: &mut Vec<Block>,
) {
    sweep.run(body, spare, rewrite);
    core::mem::swap(body, spare);
    find_headers(body, found);
}

fn find_headers(body: &Body, found: &mut Vec<Block>) {
    found.clear();
    found.extend(headers(body));
}

//! The order of the optimizer: a table of rounds.
//!
//! A round lets its passes make their changes in one draft, and then sweeps the body if there are any. Every sweep folds,
//! numbers values (GVN), builds SSA and runs the passes over single nodes. A sweep costs far more than any one pass, which
//! is why passes share it. Most divisions by constants wait for the last round: an earlier one may prove them unsigned, or vectorize them.

use self::Condition::*;
use self::Work::*;
use crate::Passes;

/// Every round, in order. One runs if any of its passes is switched on and all of its conditions hold.
#[rustfmt::skip]
pub(crate) const ROUNDS: &[Round] = &[
    round("ssa",         Ssa,          Passes::empty(),      &[]),
    round("split",       EarlySroa,    Passes::SPLITTING,    &[HasLoops]),
    round("recursion",   Recursion,    Passes::RECURSION,    &[HasRecursion]),

    // Unboxing uncovers counters, and a loop's first trip the boxes that it enters its twin with.
    round("nans",        ChooseNans,   Passes::UNBOXING,     &[HasBoxedFloats]),
    round("latches",     MergeLatches, Passes::VERSIONING,   &[HasExits, HasLoops]),
    round("speculate",   Speculate,    FOR_CHECKS,           &[HasChecks]),
    round("slow-paths",  SplitPaths,   Passes::SLOW_PATHS,   &[HasExits, HasLoops]),
    round("objects",     Escapes,      Passes::SINKING,      &[HasAllocations]),
    round("renewals",    PeelObjects,  Passes::SINKING,      &[HasAllocations, HasLoops]),
    round("objects",     Escapes,      Passes::SINKING,      &[ObjectsChanged]),
    round("objects",     Escapes,      Passes::SINKING,      &[ObjectsChanged]),
    round("speculate",   Speculate,    FOR_CHECKS,           &[Uncovered]),
    round("speculate",   Speculate,    FOR_CHECKS,           &[Uncovered]),
    round("speculate",   Speculate,    FOR_CHECKS,           &[Uncovered]),
    round("speculate",   Speculate,    FOR_CHECKS,           &[Uncovered]),
    round("nests",       VersionNests, Passes::VERSIONING,   &[HasTwins]),
    round("sink",        Sink,         Passes::SINKING,      &[HasExits]),

    // With `HasTwins`, these and the later rounds skip the old versions of loops, and `TWIN_UNROLLING` adds `UNROLLING`.
    round("restructure", Restructure,  RESTRUCTURING,        &[]),

    // Each repetition peels one more level of a nest of loops, from the inside.
    round("counted",     CountedLoops, UNCOVERING,           &[Repeats, HasLoops]),
    round("split",       Sroa,         Passes::SPLITTING,    &[Repeats, HasLoops, CountedChanged]),
    round("repeat",      Restructure,  RESTRUCTURING,        &[Repeats]),
    round("counted",     CountedLoops, UNCOVERING,           &[Repeats, HasLoops, CountedChanged]),
    round("split",       Sroa,         Passes::SPLITTING,    &[Repeats, HasLoops, CountedChanged]),
    round("repeat",      Restructure,  RESTRUCTURING,        &[Repeats, CountedChanged]),
    round("counted",     CountedLoops, UNCOVERING,           &[Repeats, HasLoops, CountedChanged]),
    round("split",       Sroa,         Passes::SPLITTING,    &[Repeats, HasLoops, CountedChanged]),
    round("repeat",      Restructure,  RESTRUCTURING,        &[Repeats, CountedChanged]),

    round("counted",     CountedLoops, Passes::PEELING,      &[HasLoops, HasShortNest]),
    round("split",       Sroa,         Passes::SPLITTING,    &[HasLoops, CountedChanged]),
    round("repeat",      Restructure,  RESTRUCTURING,        &[HasLoops, CountedChanged]),
    round("counted",     CountedLoops, FOR_COUNTED_LOOPS,    &[HasLoops]),
    round("split",       Sroa,         Passes::SPLITTING,    &[CountedChanged]),

    round("slp",         Pack,         Passes::SLP,          &[]),
];

pub(crate) const FOR_CHECKS: Passes = Passes::RANGES.union(Passes::UNBOXING).union(Passes::VERSIONING);
pub(crate) const FOR_LOOPS: Passes =
    Passes::INVERSION.union(Passes::HOISTING).union(Passes::PROMOTION).union(Passes::WIDENING);
pub(crate) const FOR_BRANCHES: Passes =
    Passes::THREADING.union(Passes::IF_CONVERSION).union(Passes::MERGING).union(Passes::LOAD_PRE);
pub(crate) const FOR_CALLS: Passes = Passes::TAIL_CALLS.union(Passes::RECURSION);
const RESTRUCTURING: Passes =
    Passes::SPLITTING.union(Passes::SCCP).union(FOR_LOOPS).union(FOR_BRANCHES).union(FOR_CALLS);
/// The passes for counted loops that give the others more to do.
const UNCOVERING: Passes = Passes::PEELING.union(Passes::CARRYING).union(Passes::STRENGTH_REDUCTION);
const FOR_COUNTED_LOOPS: Passes = UNCOVERING
    .union(Passes::FINAL_VALUES)
    .union(Passes::VECTORIZING)
    .union(Passes::UNROLLING)
    .union(Passes::PREFETCHING);

/// Without any of these, only the first round runs.
pub(crate) const AFTER_SSA: Passes = RESTRUCTURING
    .union(FOR_COUNTED_LOOPS)
    .union(FOR_CHECKS)
    .union(Passes::SINKING)
    .union(Passes::SLOW_PATHS)
    .union(Passes::SLP);

/// A row of [`ROUNDS`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Round {
    /// Its name in dumps and timings.
    pub name: &'static str,
    pub work: Work,
    pub passes: Passes,
    pub conditions: Conditions,
}

const fn round(name: &'static str, work: Work, passes: Passes, conditions: &[Condition]) -> Round {
    Round { name, work, passes, conditions: Conditions::all_of(conditions) }
}

/// What a round does before its sweep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Work {
    /// Nothing. This round always runs, and makes the source canonical.
    Ssa,
    /// Promotes the slots that are left.
    Sroa,
    /// The same, if the next rounds depend on it, as they do on a loop's counter. Otherwise `Restructure` does it on the way.
    EarlySroa,
    /// Turns tail recursion into a loop, for all the passes over loops to see. `Restructure` finds what it uncovers.
    Recursion,
    /// Range analysis, and then unboxing if there are boxes, or else loop versioning.
    Speculate,
    /// Loop versioning, for the loops around innermost ones.
    VersionNests,
    /// Makes the NaNs canonical whose bits are tested.
    ChooseNans,
    /// Gives each innermost loop one latch.
    MergeLatches,
    /// Lets the slow paths of loops leave them.
    SplitPaths,
    /// Replaces objects with their fields until they escape. One that only another has held is left for the next round.
    Escapes,
    /// Peels the loops that carry new objects, but start with an old one.
    PeelObjects,
    /// Sinks into exits.
    Sink,
    /// `Sroa` unless that has had its turn, and then SCCP and the passes over loops, branches and calls.
    Restructure,
    /// Gives each innermost loop the first of the round's passes that applies to it.
    CountedLoops,
    /// Vectorizes straight-line code.
    Pack,
}

impl Round {
    #[inline]
    pub(crate) fn may_run(&self, passes: Passes, holding: Conditions) -> bool {
        holding.includes(self.conditions) && passes.intersects(self.passes)
    }
}

impl Work {
    pub(crate) fn is_for_speculation(self) -> bool {
        !matches!(self, Ssa | Sroa | EarlySroa | Recursion | Restructure | CountedLoops | Pack)
    }
}

/// What a round can depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Condition {
    /// [`Passes::REPEAT`] is switched on.
    Repeats,
    HasLoops,
    /// The function calls itself.
    HasRecursion,
    /// A loop of a few trips lies around or within another.
    HasShortNest,
    /// The latest `CountedLoops` round that ran has changed the body.
    CountedChanged,
    /// There are guards; or traps or dead ends, which without [`Passes::REPEAT`] must be worth it, in a loop that makes no calls.
    HasChecks,
    /// A loop has been versioned.
    HasTwins,
    HasAllocations,
    /// There are guards, and floats that are taken as integers.
    HasBoxedFloats,
    /// There are guards or allocations.
    HasExits,
    /// The latest `Speculate` round that ran has left more for another to do, or a path has been split or an object replaced since.
    Uncovered,
    /// The latest `Escapes` round, or a `PeelObjects` round since, has changed the body.
    ObjectsChanged,
}

impl Condition {
    /// A set of only this one, if it holds.
    #[inline]
    pub(crate) const fn when(self, holds: bool) -> Conditions {
        Conditions((holds as u16) << self as u16)
    }
}

/// A set of them. Most functions are small, and most rounds are ruled out by one test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Conditions(u16);

impl Conditions {
    #[inline]
    pub(crate) const fn all_of(conditions: &[Condition]) -> Conditions {
        match conditions {
            [] => Conditions(0),
            [first, rest @ ..] => Conditions(first.when(true).0 | Conditions::all_of(rest).0),
        }
    }

    #[inline]
    pub(crate) fn has(self, condition: Condition) -> bool {
        self.includes(condition.when(true))
    }

    #[inline]
    pub(crate) fn includes(self, others: Conditions) -> bool {
        others.0 & !self.0 == 0
    }
}

impl core::ops::BitOr for Conditions {
    type Output = Conditions;

    #[inline]
    fn bitor(self, other: Conditions) -> Conditions {
        Conditions(self.0 | other.0)
    }
}

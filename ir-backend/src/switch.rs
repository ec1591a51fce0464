//! Switch lowering: plans jump tables, bit tests and a binary search.
//!
//! One greedy pass groups the sorted cases into clusters: single ranges, sets of bits, and jump tables. A balanced
//! search then picks the cluster, and leaves out the tests that the path to it has made needless. O(n).

use alloc::vec::Vec;
use core::mem;

use ir_core::{Case, IntCond, Span, Type};
use smallvec::SmallVec;

use crate::Label;

/// One step of a switch's code. The selector is zero-extended, and comparisons are unsigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SwitchStep {
    /// A label stands here.
    Bind(Label),
    /// Goes to a label. The last step of a switch, and only that, is a `Leave` or a `Table`.
    Jump(Label),
    /// As `Jump`, at the end of the block, so that it can fall through.
    Leave(Label),
    /// Makes the *index* the selector less this constant.
    Rebase(u64),
    /// Compares the selector with a constant.
    Compare(u64),
    /// Compares the index with a constant.
    CompareIndex(u64),
    /// Goes to a label if the last comparison came out so.
    Branch(IntCond, Label),
    /// Goes to a label if this mask, of at most a word, has the bit at the index.
    TestBit(u64, Label),
    /// Goes through the entry at the index of this jump table. An entry is a 32-bit distance from the table's start.
    Table(Label),
}

const MIN_TABLE_CASES: usize = 5;
/// A table has at most this many entries for each case, and `TABLE_SLACK` more.
const TABLE_ENTRIES_PER_CASE: u64 = 8;
const TABLE_SLACK: u64 = 32;
/// How many ends of cases make bit tests worthwhile, for one, two and three targets. A range has two.
const MIN_BIT_TEST_ENDS: [usize; 3] = [3, 5, 6];
/// Up to this many clusters are tried one after the other.
const MAX_CHAIN: usize = 3;
/// A case that is at least this likely, in percent, is tested first.
const DOMINANT_CASE: u32 = 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Range,
    Bits,
    Table,
}

#[derive(Clone, Copy, Debug)]
struct Cluster {
    kind: Kind,
    cases: Span,
}

/// A switch that is to be planned.
#[derive(Clone, Copy)]
pub(crate) struct Switch<'a> {
    pub cases: &'a [Case],
    pub selector: Type,
    /// The widest integer that a register holds.
    pub word: Type,
    /// Whether some case always matches.
    pub is_exhaustive: bool,
    /// The label of the successor at a position.
    pub successor: &'a dyn Fn(usize) -> Label,
}

/// The jump tables of a function's switches, and the scratch memory of planning them.
#[derive(Debug, Default)]
pub(crate) struct Switches {
    /// Each jump table, with its run of `entries`.
    pub tables: Vec<(Label, Span)>,
    pub entries: Vec<Label>,
    cases: Vec<Case>,
    clusters: Vec<Cluster>,
    steps: Vec<SwitchStep>,
}

impl Switches {
    pub(crate) fn clear(&mut self) {
        self.tables.clear();
        self.entries.clear();
    }

    /// Plans a switch, numbering new labels from `label_count` on. Hand the steps back to [`recycle`](Self::recycle).
    pub(crate) fn plan(&mut self, switch: Switch<'_>, label_count: &mut u32) -> Vec<SwitchStep> {
        let Switches { tables, entries, cases, clusters, steps } = self;
        merge_neighbours(switch.cases, cases);
        find_clusters(cases, switch.word.bits().into(), clusters);
        steps.clear();

        let is_dominant = |case: &&Case| case.probability.percent().is_some_and(|percent| percent >= DOMINANT_CASE);
        if let Some(case) = switch.cases.iter().find(is_dominant).filter(|case| case.low == case.high) {
            let target = (switch.successor)(case.successor as usize);
            steps.extend([SwitchStep::Compare(case.low), SwitchStep::Branch(IntCond::Eq, target)]);
        }
        let mut planner =
            Planner { switch, default: (switch.successor)(0), cases, steps, tables, entries, label_count };
        planner.search(clusters, 0, switch.selector.mask() as u64);
        if let Some(last) = steps.last_mut()
            && let SwitchStep::Jump(target) = *last
        {
            *last = SwitchStep::Leave(target);
        }
        mem::take(steps)
    }

    /// Keeps the memory of a plan for the next.
    pub(crate) fn recycle(&mut self, steps: Vec<SwitchStep>) {
        self.steps = steps;
    }
}

/// Copies the cases that do not go to the default, and joins those that touch and have one target.
fn merge_neighbours(cases: &[Case], merged: &mut Vec<Case>) {
    merged.clear();
    for case in cases.iter().filter(|case| case.successor != 0) {
        match merged.last_mut() {
            Some(last) if last.successor == case.successor && last.high + 1 == case.low => last.high = case.high,
            _ => merged.push(*case),
        }
    }
}

fn find_clusters(cases: &[Case], word_bits: u64, clusters: &mut Vec<Cluster>) {
    clusters.clear();
    let mut start = 0;
    while let rest @ [first, ..] = &cases[start..] {
        let is_dense =
            |(case, count): &(&Case, u64)| case.high - first.low < count * TABLE_ENTRIES_PER_CASE + TABLE_SLACK;
        let dense = rest.iter().zip(1..).take_while(is_dense).count();
        let mut targets = SmallVec::<[u32; 4]>::new();
        let shares_masks = |case: &&Case| {
            let is_known = targets.contains(&case.successor);
            let fits = case.high - first.low < word_bits && (is_known || targets.len() < MIN_BIT_TEST_ENDS.len());
            targets.extend((fits && !is_known).then_some(case.successor));
            fits
        };
        let masked = rest.iter().take_while(shares_masks).count();
        let ends: usize = rest[..masked].iter().map(|case| 1 + usize::from(case.low != case.high)).sum();
        let (kind, len) = if masked >= dense.max(1) && ends >= MIN_BIT_TEST_ENDS[targets.len() - 1] {
            (Kind::Bits, masked)
        } else if dense >= MIN_TABLE_CASES {
            (Kind::Table, dense)
        } else {
            (Kind::Range, 1)
        };
        clusters.push(Cluster { kind, cases: Span::between(start, start + len) });
        start += len;
    }
}

struct Planner<'a> {
    switch: Switch<'a>,
    default: Label,
    /// The switch's cases, merged.
    cases: &'a [Case],
    steps: &'a mut Vec<SwitchStep>,
    tables: &'a mut Vec<(Label, Span)>,
    entries: &'a mut Vec<Label>,
    label_count: &'a mut u32,
}

impl Planner<'_> {
    fn target(&self, case: &Case) -> Label {
        (self.switch.successor)(case.successor as usize)
    }

    fn label(&mut self) -> Label {
        *self.label_count += 1;
        Label::from_u32(*self.label_count - 1)
    }

    /// Dispatches a selector that is known to lie from `min` to `max`. The recursion is logarithmic.
    fn search(&mut self, clusters: &[Cluster], min: u64, max: u64) {
        if clusters.len() > MAX_CHAIN {
            let (lower, upper) = clusters.split_at(clusters.len() / 2);
            let (pivot, label) = (self.cases[upper[0].cases.start as usize].low, self.label());
            self.steps.extend([SwitchStep::Compare(pivot), SwitchStep::Branch(IntCond::Uge, label)]);
            self.search(lower, min, pivot - 1);
            self.steps.push(SwitchStep::Bind(label));
            return self.search(upper, pivot, max);
        }
        let mut min = min;
        for (position, cluster) in clusters.iter().enumerate() {
            let cases = &self.cases[cluster.cases.range()];
            let (low, high) = (cases[0].low, cases[cases.len() - 1].high);
            let is_last = position + 1 == clusters.len();
            let is_certain = is_last && (self.switch.is_exhaustive || (low, high) == (min, max));
            if cluster.kind != Kind::Range {
                let miss = if is_last { self.default } else { self.label() };
                self.indexed(cluster.kind, cases, (!is_certain).then_some(miss));
                if is_last {
                    return;
                }
                self.steps.push(SwitchStep::Bind(miss));
            } else if is_certain {
                return self.steps.push(SwitchStep::Jump(self.target(&cases[0])));
            } else {
                self.range(&cases[0], min, max);
            }
            if low == min {
                min = high.saturating_add(1);
            }
        }
        self.steps.push(SwitchStep::Jump(self.default));
    }

    fn range(&mut self, case: &Case, min: u64, max: u64) {
        let (compare, cond) = if case.low == case.high {
            (SwitchStep::Compare(case.low), IntCond::Eq)
        } else if case.low == min {
            (SwitchStep::Compare(case.high), IntCond::Ule)
        } else if case.high == max {
            (SwitchStep::Compare(case.low), IntCond::Uge)
        } else {
            self.steps.push(SwitchStep::Rebase(case.low));
            (SwitchStep::CompareIndex(case.high - case.low), IntCond::Ule)
        };
        self.steps.extend([compare, SwitchStep::Branch(cond, self.target(case))]);
    }

    /// Plans bit tests or a table, after a test that sends a selector outside the cluster to `miss`.
    fn indexed(&mut self, kind: Kind, cases: &[Case], miss: Option<Label>) {
        let (low, high) = (cases[0].low, cases[cases.len() - 1].high);
        // A few wasted entries are cheaper than a subtraction, if no other cluster has those selectors.
        let is_free = if kind == Kind::Bits { high < 32 } else { low < 4 };
        let base = if is_free && low == self.cases[0].low { 0 } else { low };
        self.steps.push(SwitchStep::Rebase(base));
        if let Some(miss) = miss {
            self.steps.extend([SwitchStep::CompareIndex(high - base), SwitchStep::Branch(IntCond::Ugt, miss)]);
        }
        if kind == Kind::Bits {
            for (position, case) in cases.iter().enumerate() {
                let same_target = |other: &&Case| other.successor == case.successor;
                if !cases[..position].iter().any(|other| same_target(&other)) {
                    let bits = |case: &Case| u64::MAX >> (63 - (case.high - case.low)) << (case.low - base);
                    let mask = cases.iter().filter(same_target).map(bits).sum();
                    self.steps.push(SwitchStep::TestBit(mask, self.target(case)));
                }
            }
            return self.steps.push(SwitchStep::Jump(self.default));
        }
        let (table, start) = (self.label(), self.entries.len());
        for case in cases {
            let target = self.target(case);
            self.entries.resize(start + (case.low - base) as usize, self.default);
            self.entries.resize(start + (case.high - base) as usize + 1, target);
        }
        self.tables.push((table, Span::between(start, self.entries.len())));
        self.steps.push(SwitchStep::Table(table));
    }
}

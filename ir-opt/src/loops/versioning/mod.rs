//! Loop versioning (loop predication): an innermost loop gets a fast twin without its checks, and tests that choose it.
//!
//! A check is a guard, a conditional trap or a branch out of the loop or to a slow path. The twin lacks those that are invariant, and the
//! cold ones that compare linear functions of the trip, which hold on all trips if they do on the first and the last.
//! When a test fails, the loop runs as it was written, so an exit has the state and the effects that it would have had.
//! If a load that the tests need is safe only behind a check that must stay, the old loop makes the first trip, and the
//! tests come after it. A field that each trip rewrites then becomes a phi. In a later draft, a loop around innermost ones gets a twin in the same way, which also lacks
//! their tests where it can. [`plan`] classifies the nodes, [`pretests`] writes the tests and [`twin`] the loop. Linear.

mod carried_objects;
mod latches;
mod plan;
mod pretests;
mod slow_paths;
mod tails;
mod twin;

use alloc::vec::Vec;

use ir_core::analysis::Dominators;
use ir_core::{Block, Body, Draft, EntityRef, EntityVec, IntCond, Module, Node, Op, Value};

use self::plan::Plan;
use self::pretests::Pretests;
use self::slow_paths::SlowPaths;
use self::tails::Tail;
use self::twin::Twin;
use super::has_inner_loop;
use super::scan::Scan;
use crate::Job;
use crate::coldness::Coldness;
use crate::speculation::{Check, Ranges};

/// The most nodes in a loop that is doubled, and the most ways out of it.
const MAX_NODES: u32 = 1000;
const MAX_EXITS: usize = 32;

/// What has become of the loops of a function.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Versions {
    pub count: usize,
    /// Whether a twin has lost a slow path, or is entered with boxes that the old loop has made, so that it shows more.
    pub has_uncovered: bool,
}

/// The loops that get a twin.
#[derive(Clone, Copy)]
pub(crate) enum Scope<'a> {
    /// With the ranges, also to let a first trip show the types of their phis.
    Innermost(Option<&'a Ranges>),
    /// Those whose inner loops are innermost.
    Nests,
}

/// A loop that is worked on.
#[derive(Clone, Copy)]
struct Subject<'a> {
    scan: &'a Scan,
    latch: Block,
    dominators: &'a Dominators,
    is_cold: &'a Coldness,
    /// The block of each node that the body had before the draft.
    homes: &'a EntityVec<Value, Block>,
}

impl Subject<'_> {
    fn holds(&self, body: &Body, value: Value) -> bool {
        let home = self.homes.as_slice().get(value.index());
        home.is_some_and(|&home| self.scan.contains(home)) && !body[value].op.is_leaf()
    }

    fn is_on_every_trip(&self, value: Value) -> bool {
        self.dominators.dominates(self.homes[value], self.latch)
    }

    /// Its nodes in order, leaves aside.
    fn values<'b>(&'b self, body: &'b Body) -> impl Iterator<Item = Value> + Clone + 'b {
        self.scan.blocks.iter().flat_map(|&block| body.values(block)).filter(|&value| !body[value].op.is_leaf())
    }

    /// The check that a node is.
    fn check(&self, body: &Body, value: Value) -> Option<Check> {
        Check::of(body, &body[value]).or_else(|| {
            let way = self.passing_way(body, self.homes[value]).filter(|_| body[value].op.is_terminator())?;
            Some(Check { condition: body[value].a(), passes_if: way == 0 })
        })
    }

    /// If a block ends in a check, the position of the successor that passes it.
    fn passing_way(&self, body: &Body, block: Block) -> Option<usize> {
        self.scan.staying_way(body, block).or_else(|| match (body[body.terminator(block)].op, body.successors(block)) {
            (Op::Branch, &[first, second]) if self.is_cold[first] != self.is_cold[second] => {
                Some(self.is_cold[first].into())
            }
            _ => None,
        })
    }

    /// Whether a check leads to a slow path within the loop.
    fn rejoins(&self, body: &Body, check: Value) -> bool {
        body[check].op == Op::Branch && self.scan.staying_way(body, self.homes[check]).is_none()
    }
}

#[derive(Debug, Default)]
pub(crate) struct Versioner {
    scan: Scan,
    is_cold: Coldness,
    homes: EntityVec<Value, Block>,
    plan: Plan,
    pretests: Pretests,
    twin: Twin,
    slow_paths: SlowPaths,
    tail: Tail,
}

/// The edges that leave a loop, each as its block and its position there.
fn exits<'a>(body: &'a Body, scan: &'a Scan) -> impl Iterator<Item = (Block, usize)> + Clone {
    scan.blocks.iter().flat_map(move |&from| {
        (0..body.successors(from).len())
            .filter(move |&way| !scan.contains(body.successors(from)[way]))
            .map(move |way| (from, way))
    })
}

/// The old version of a loop is entered or repeated only when a test fails.
fn is_hot_loop(body: &Body, is_cold: &Coldness, header: Block) -> bool {
    !is_cold[header] && body.predecessors(header).iter().any(|&latch| latch >= header && !is_cold[latch])
}

/// Whether the loop at a position among the headers seems to lie around others, and those around none.
fn is_shallow_nest(body: &Body, headers: &[Block], position: usize) -> bool {
    let latch = body.predecessors(headers[position]).last();
    let mut inner = (position + 1..headers.len()).take_while(|&at| Some(&headers[at]) < latch);
    has_inner_loop(body, headers, position) && !inner.any(|at| has_inner_loop(body, headers, at))
}

impl Versioner {
    /// Whether a loop that could be versioned has a trap or a cold exit that is worth the analysis, which is one of integers.
    pub(crate) fn has_checked_loop(&mut self, module: &Module, body: &Body, headers: &[Block]) -> bool {
        self.scan.reset(body, false);
        self.is_cold.compute(body);
        headers.iter().any(|&header| {
            if self.scan_loop(module, body, header, false).is_none() {
                return false;
            }
            let is_cold = |&(from, way): &(Block, usize)| self.is_cold[body.successors(from)[way]];
            let nodes = self.scan.blocks.iter().flat_map(|&block| body.values(block));
            let traps = nodes.filter_map(|value| Check::of(body, &body[value])).map(|check| check.condition);
            // A loop that has only cold ways out ends by one of them.
            let has_end = !exits(body, &self.scan).all(|exit| is_cold(&exit));
            let branches = exits(body, &self.scan).filter(is_cold).map(|(from, _)| &body[body.terminator(from)]);
            let branches = branches.filter(|branch| has_end && branch.op == Op::Branch).map(Node::a);
            traps.chain(branches).any(|condition| body[condition].op != Op::FCmp && !tests_for_zero(body, condition))
        })
    }

    /// Versions at most `limit` loops. The draft may have aliases, but no new blocks.
    pub(crate) fn run(
        &mut self,
        job: Job<'_>,
        draft: &mut Draft,
        headers: &[Block],
        dominators: &Dominators,
        scope: Scope<'_>,
        limit: usize,
    ) -> Versions {
        let mut versions = Versions::default();
        self.is_cold.compute(draft.body());
        self.begin(draft.body());
        let (is_for_nests, mut last_block) = (matches!(scope, Scope::Nests), Block::ENTRY);
        for (position, &header) in headers.iter().enumerate() {
            if versions.count == limit {
                break;
            } else if is_for_nests && (header <= last_block || !is_shallow_nest(draft.body(), headers, position)) {
                continue;
            }
            let Some(latch) = self.scan_loop(job.module, draft.body(), header, is_for_nests) else { continue };
            let Versioner { scan, is_cold, homes, plan, pretests, twin, .. } = self;
            let subject = Subject { scan, latch, dominators, is_cold, homes };
            let gains = match scope {
                Scope::Innermost(ranges) => plan.make(job.module, draft.body(), subject, ranges),
                Scope::Nests => !dominators.is_irreducible() && plan.make_for_nest(job.module, draft.body(), subject),
            };
            if !gains {
                continue;
            }
            last_block = *scan.blocks.last().expect("a loop has its header");
            if versions.count == 0 {
                twin.find_uses(draft.body(), homes);
            }
            let entry = pretests.write(draft, subject, plan);
            twin.write(draft, subject, plan, pretests, entry);
            versions.count += 1;
            versions.has_uncovered |= plan.has_boxed_phi || plan.loses_slow_path;
        }
        versions
    }

    /// Merges the [latches] of the innermost loops that make no calls.
    pub(crate) fn merge_latches(&mut self, module: &Module, draft: &mut Draft, headers: &[Block]) {
        self.scan.reset(draft.body(), false);
        for &header in headers {
            let body = draft.body();
            if latches::has_several(body, header) && self.scan.run(module, body, header) && !self.scan.has_inner_loop {
                latches::merge(draft, header);
            }
        }
    }

    /// Whether a cold block goes to a hot one that may be in a loop.
    fn has_slow_path(&self, body: &Body, headers: &[Block]) -> bool {
        let last_latch = headers.iter().filter_map(|&header| body.predecessors(header).last()).max();
        let is_rejoining = |block: Block| matches!(*body.successors(block), [to] if to > block && !self.is_cold[to]);
        body.blocks().any(|block| {
            Some(&block) > headers.first() && Some(&block) < last_latch && self.is_cold[block] && is_rejoining(block)
        })
    }

    /// Takes the [slow paths](slow_paths) out of loops. Returns false if the budget has not been enough.
    pub(crate) fn split_slow_paths(
        &mut self,
        module: &Module,
        draft: &mut Draft,
        headers: &[Block],
        dominators: &mut Dominators,
    ) -> bool {
        self.is_cold.compute(draft.body());
        if !self.has_slow_path(draft.body(), headers) {
            return true;
        }
        let mut slow_paths = core::mem::take(&mut self.slow_paths);
        let is_enough = self.copy_tails(module, draft, headers, dominators, |draft, subject, tail, budget| {
            let Some(cost) = slow_paths.plan(draft.body(), subject) else { return Some(budget) };
            budget.checked_sub(cost).inspect(|_| slow_paths.apply(draft, subject, tail))
        });
        self.slow_paths = slow_paths;
        is_enough
    }

    /// Peels the loops that have [carried objects](carried_objects). Returns false if the budget has not been enough.
    pub(crate) fn peel_for_objects(
        &mut self,
        module: &Module,
        draft: &mut Draft,
        headers: &[Block],
        dominators: &mut Dominators,
    ) -> bool {
        self.is_cold.compute(draft.body());
        self.copy_tails(module, draft, headers, dominators, |draft, subject, tail, budget| {
            let Some((renewal, cost)) = carried_objects::plan(draft.body(), subject) else { return Some(budget) };
            budget.checked_sub(cost).inspect(|_| carried_objects::peel(draft, subject, tail, renewal))
        })
    }

    /// Shows `change` each innermost loop. It returns what it leaves of a budget, or `None` if that is too small.
    fn copy_tails(
        &mut self,
        module: &Module,
        draft: &mut Draft,
        headers: &[Block],
        dominators: &mut Dominators,
        mut change: impl FnMut(&mut Draft, Subject<'_>, &mut Tail, usize) -> Option<usize>,
    ) -> bool {
        dominators.compute(draft.body());
        self.begin(draft.body());
        let (mut budget, mut is_enough) = (tails::BUDGET, true);
        for &header in headers {
            let Some(latch) = self.scan_loop(module, draft.body(), header, false) else { continue };
            let Versioner { scan, is_cold, homes, tail, .. } = self;
            let left = change(draft, Subject { scan, latch, dominators, is_cold, homes }, tail, budget);
            (budget, is_enough) = (left.unwrap_or(budget), is_enough && left.is_some());
        }
        is_enough
    }

    fn begin(&mut self, body: &Body) {
        self.scan.reset(body, true);
        self.homes.fill_from(body.blocks().flat_map(|block| body.values(block).map(move |_| block)));
    }

    /// Takes the old versions of loops out of a list of headers.
    pub(crate) fn keep_hot_loops(&mut self, body: &Body, headers: &mut Vec<Block>) {
        self.is_cold.compute(body);
        headers.retain(|&header| is_hot_loop(body, &self.is_cold, header));
    }

    /// The latch of a loop that can be versioned.
    fn scan_loop(&mut self, module: &Module, body: &Body, header: Block, is_nest: bool) -> Option<Block> {
        let &[_, latch] = body.predecessors(header) else { return None };
        let Versioner { scan, is_cold, .. } = self;
        // Beside a call, checks cost little.
        let has_obstacle = |block: Block| {
            let is_hot_call = |node: &Node| node.op == Op::Call && !node.is_allocation() && !is_cold[block];
            body.nodes()[body.node_span(block).range()].iter().any(|node| node.op == Op::Catch || is_hot_call(node))
        };
        let is_fit = is_hot_loop(body, is_cold, header)
            && scan.run(module, body, header)
            && scan.has_inner_loop == is_nest
            && scan.blocks.iter().map(|&block| body.node_span(block).len).sum::<u32>() <= MAX_NODES
            && scan.blocks.iter().all(|&block| !has_obstacle(block))
            && exits(body, scan).count() <= MAX_EXITS;
        is_fit.then_some(latch)
    }
}

/// Whether a condition compares a whole value with zero, as the check of a divisor or a pointer does. That is cheap, and
/// little follows from it.
fn tests_for_zero(body: &Body, condition: Value) -> bool {
    let test = &body[condition];
    test.op == Op::ICmp
        && matches!(test.int_cond(), IntCond::Eq | IntCond::Ne)
        && body.constant(test.b()) == Some(0)
        && !matches!(body[test.a()].op, Op::And | Op::LShr | Op::AShr | Op::Trunc)
}

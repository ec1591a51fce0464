//! Range-test merging: a chain of branches that compare one integer with constants, and leave for one place, becomes one.
//!
//! `'0' <= c && c <= '9'` becomes one comparison, and `c == ' ' || c == '\t' || c == '\n'` a switch, which the back
//! end turns into a test of one bit. Control passes straight through the chain to the new test. Linear.

use ir_core::{
    Block, Body, Case, Destination, Draft, EntityVec, IntCond, Node, NodeWriter, Op, Probability, Type, Value,
};
use smallvec::SmallVec;

use super::if_conversion::speculation_cost;
use crate::implication::{Comparison, Range};

const MAX_TESTS: usize = 8;
/// Fewer tests than this are as quickly made one by one.
const MIN_SWITCH_TESTS: usize = 3;
/// The cases of a switch must lie this close together, to be the bits of a word.
const MAX_SWITCH_SPAN: u64 = 64;

/// Ranges of unsigned integers, each from its first to its last, in ascending order and apart from one another.
type Set = SmallVec<[(u64, u64); 2 * MAX_TESTS]>;

/// A branch that goes to an empty block if an integer is within a range.
#[derive(Clone, Copy)]
struct Test {
    block: Block,
    /// The position of that successor.
    way_out: usize,
    subject: Value,
    range: Range,
    /// The join that follows the empty block, and the position of the edge to it.
    exit: (Block, usize),
}

impl Test {
    #[inline]
    fn at(body: &Body, block: Block, way_out: usize) -> Option<Test> {
        let branch = &body[body.terminator(block)];
        (branch.op == Op::Branch && branch.probability().percent().is_none()).then_some(())?;
        let empty = body.successors(block)[way_out];
        (body.node_span(empty).len == 1 && body[body.terminator(empty)].op == Op::Jump).then_some(())?;
        let test = Comparison::of(body, branch.a())?.with_outcome(way_out == 0);
        let bound = Some(&body[test.right]).filter(|bound| bound.op == Op::Const)?;
        let range = Range::satisfying(test.cond, bound.ty, bound.bits())?;
        Some(Test { block, way_out, subject: test.left, range, exit: body.edges(empty).next()? })
    }

    /// The test that is made when this one does not leave, if it can be merged with it.
    fn next(&self, body: &Body) -> Option<Test> {
        let block = body.successors(self.block)[1 - self.way_out];
        let is_alike = |next: &Test| {
            let agrees = |phi| body.operands(&body[phi])[self.exit.1] == body.operands(&body[phi])[next.exit.1];
            (next.subject, next.exit.0) == (self.subject, self.exit.0) && body.phis(self.exit.0).all(agrees)
        };
        speculation_cost(body, block).filter(|&cost| cost <= 2)?;
        (0..2).filter_map(|way_out| Test::at(body, block, way_out)).find(is_alike)
    }
}

/// Merges the longest chain from the branch of `head` for which that pays. It marks the blocks that it takes.
#[inline]
pub(super) fn merge(draft: &mut Draft, head: Block, is_taken: &mut EntityVec<Block, bool>) {
    let body = draft.body();
    let Some(first) = (0..2).find_map(|way_out| Test::at(body, head, way_out)) else { return };
    let chain = core::iter::successors(Some(first), |test| test.next(body)).take(MAX_TESTS);
    let chain: SmallVec<[Test; MAX_TESTS]> =
        chain.take_while(|it| !is_taken[it.block] && !is_taken[it.exit.0]).collect();
    for tests in (2..=chain.len()).rev().map(|len| &chain[..len]) {
        let Some(terminator) = merged_test(draft, tests) else { continue };
        let last = tests[tests.len() - 1];
        let [stay, leave] = [1 - last.way_out, last.way_out].map(|way| draft.destination(draft.edge(last.block, way)));
        let merged = draft.end_block_with(terminator, &[stay, leave]);
        for test in tests {
            is_taken[test.block] = true;
            draft.decide(test.block, 1 - test.way_out);
        }
        return draft.redirect(draft.edge(last.block, 0), Destination { block: merged, position: 0 });
    }
}

/// Whether an empty block is a way out of one of two tests that become the test of a range. That saves more than
/// threading one of them does.
pub(super) fn leaves_range_test(body: &Body, empty: Block) -> bool {
    let only_predecessor = |block| if let &[before] = body.predecessors(block) { Some(before) } else { None };
    let is_in_pair = |first: Test| {
        first.next(body).is_some_and(|second| {
            let pair = [first, second];
            pair.iter().any(|test| body.successors(test.block)[test.way_out] == empty)
                && single_range(&union(&pair), body.ty(first.subject)).is_some()
        })
    };
    let mut heads = core::iter::successors(only_predecessor(empty), |&block| only_predecessor(block)).take(2);
    heads.any(|head| (0..2).filter_map(|way_out| Test::at(body, head, way_out)).any(is_in_pair))
}

fn union(tests: &[Test]) -> Set {
    let mut set: Set = tests.iter().flat_map(|test| test.range.unwrapped()).collect();
    set.sort_unstable();
    set.dedup_by(|next, earlier| {
        let touches = next.0 <= earlier.1.saturating_add(1);
        earlier.1 = if touches { earlier.1.max(next.1) } else { earlier.1 };
        touches
    });
    set
}

/// The ends of a range, and how an integer's distance from the first compares with theirs if it is not in the set.
fn single_range(set: &Set, ty: Type) -> Option<(IntCond, u64, u64)> {
    match **set {
        [(low, high)] => Some((IntCond::Ugt, low, high)),
        [(0, below), (above, end)] if u128::from(end) == ty.mask() => Some((IntCond::Ule, below + 1, above - 1)),
        _ => None,
    }
}

/// A terminator that goes to its second successor if one of the tests leaves, unless none is cheap.
fn merged_test(draft: &mut Draft, tests: &[Test]) -> Option<Node> {
    let (subject, set) = (tests[0].subject, union(tests));
    let Some((cond, low, high)) = single_range(&set, draft.ty(subject)) else {
        (tests.len() >= MIN_SWITCH_TESTS && set.last()?.1 - set[0].0 < MAX_SWITCH_SPAN).then_some(())?;
        let case = |&(low, high)| Case { low, high, successor: 1, probability: Probability::default() };
        return Some(Node::new(Op::Switch, Type::Void, &[subject]).with_span(draft.cases(set.iter().map(case))));
    };
    let distance = draft.binary_const(Op::Sub, subject, low.into());
    Some(Node::new(Op::Branch, Type::Void, &[draft.icmp_const(cond, distance, (high - low).into())]))
}

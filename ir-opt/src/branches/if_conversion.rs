//! If-conversion: a few branches whose sides only compute a few values become straight code and `Select`s.
//!
//! A branch with nothing on either side goes the same way. Linear: a region has a bounded size.

use ir_core::{Block, Body, Destination, Draft, EntityVec, IntCond, Node, Op, OpClass, Probability, Type, Value};
use smallvec::SmallVec;

use super::is_plain_join;
use crate::dependence::latency;

/// The most instructions that replace one branch: those of both sides, and the selections.
const MAX_COST: usize = 7;
/// What each further branch of a region adds to that.
const NESTED_BRANCH_COST: usize = 2;
const MAX_BRANCHES: usize = 3;
const MAX_BLOCKS: usize = 3 * MAX_BRANCHES + 1;
pub(super) const SELECT_COST: usize = 2;
/// A branch that the input calls this lopsided, in percent, is predicted well enough.
const PREDICTABLE: u32 = 85;
/// A selection that makes each trip wait so many cycles for the one before is slower than a branch that seldom turns.
const SLOW_RECURRENCE: u32 = 7;
/// The cycles that a selection of floats by a mask takes.
const MASKING_LATENCY: u32 = 4;

/// The blocks from a branch up to the first at which all its paths meet. Only the first is entered from outside.
struct Region {
    blocks: SmallVec<[Block; MAX_BLOCKS + 1]>,
    join: Block,
    branches: usize,
    /// What it costs to run all the blocks.
    cost: usize,
    is_predictable: bool,
}

/// Converts the region that starts with the branch of `head`, if that pays, and says whether it has. It marks the
/// blocks that it takes.
#[inline]
pub(super) fn convert(draft: &mut Draft, head: Block, is_taken: &mut EntityVec<Block, bool>) -> bool {
    let body = draft.body();
    let is_cheap = |&side: &Block| speculation_cost(body, side).is_some();
    if body.successors(head).iter().all(is_cheap)
        && let Some(region) = Region::find(body, head)
        && region.blocks.iter().chain([&region.join]).all(|&block| !is_taken[block])
        && region.pays(draft)
    {
        region.blocks.iter().for_each(|&block| is_taken[block] = true);
        region.straighten(draft);
        return true;
    }
    false
}

impl Region {
    /// Takes in the lowest block that an edge leads to, until all edges lead to the same.
    #[inline(never)]
    fn find(body: &Body, head: Block) -> Option<Region> {
        let mut region = Region { blocks: SmallVec::new(), join: head, branches: 0, cost: 0, is_predictable: false };
        let mut targets = SmallVec::<[Block; MAX_BRANCHES + 3]>::new();
        let mut block = head;
        loop {
            let terminator = &body[body.terminator(block)];
            if terminator.op == Op::Branch {
                region.is_predictable |= is_predictable(terminator);
                region.branches += 1;
            }
            region.blocks.push(block);
            targets.extend_from_slice(body.successors(block));
            let is_small = region.branches <= MAX_BRANCHES && region.blocks.len() <= MAX_BLOCKS;
            block = targets.iter().copied().min().filter(|&next| next > block && is_small)?;

            let edges = targets.len();
            targets.retain(|&mut target| target != block);
            if targets.is_empty() {
                return is_plain_join(body, block).then_some(Region { join: block, ..region });
            }
            (edges - targets.len() == body.predecessors(block).len()).then_some(())?;
            region.cost += cost_of(body, body.values(block).filter(|&it| body[it].op != Op::Phi), block)?;
        }
    }

    /// Each block that follows another, with that one.
    fn steps(&self) -> impl Iterator<Item = (Block, Block)> {
        self.blocks.iter().copied().zip(self.blocks[1..].iter().copied().chain([self.join]))
    }

    /// A branch that stays since it seldom turns is marked so.
    fn pays(&self, draft: &mut Draft) -> bool {
        let (mut cost, mut usual) = (self.cost, None);
        for (_, join) in self.steps() {
            for phi in draft.body().detached_phis(join) {
                merged_input(draft, self.blocks[0], join, phi, &mut |draft, select| {
                    usual = usual.or(slow_recurrence(draft.body(), &select, phi));
                    cost += selection_cost(draft.body(), &select);
                    // It stands for the selection, and is no input of the phi.
                    phi
                });
            }
        }
        if let Some(outcome) = usual {
            self.expect(draft, outcome);
            return false;
        }
        cost <= if self.is_predictable { 0 } else { MAX_COST + (self.branches - 1) * NESTED_BRANCH_COST }
    }

    /// Has the way that a single branch mostly goes laid out as the straight one.
    fn expect(&self, draft: &mut Draft, outcome: bool) {
        let branch = draft.body().terminator(self.blocks[0]);
        if self.branches == 1 && draft.body()[branch].probability().percent().is_none() {
            let probability = Probability::from_percent(if outcome { PREDICTABLE } else { 100 - PREDICTABLE });
            draft.replace(branch, draft.body()[branch].with_probability(probability));
        }
    }

    /// Runs the blocks one after the other, with the selections for a join before it.
    fn straighten(&self, draft: &mut Draft) {
        for (from, to) in self.steps() {
            for phi in draft.body().detached_phis(to) {
                let input = merged_input(draft, self.blocks[0], to, phi, &mut |draft, select| draft.push(select));
                draft.set_phi_operand(phi, self.position(draft.body(), from, to), input.expect("some way leads there"));
            }
            draft.decide(from, 0);
            let edge = draft.insert_on(draft.edge(from, 0));
            draft.redirect(edge, Destination { block: to, position: self.position(draft.body(), from, to) });
        }
    }

    /// The operand of a block's phis that stays. The last join may have edges from elsewhere.
    fn position(&self, body: &Body, from: Block, to: Block) -> u32 {
        if to == self.join { body.edge_position(from, to) as u32 } else { 0 }
    }
}

/// What a phi of `join` gets when control passes `block`, if it can then get there. `select` makes the selections.
fn merged_input(
    draft: &mut Draft,
    block: Block,
    join: Block,
    phi: Value,
    select: &mut impl FnMut(&mut Draft, Node) -> Value,
) -> Option<Value> {
    let body = draft.body();
    match *body.successors(block) {
        _ if block > join => None,
        [yes, no] => {
            let (condition, ty) = (body[body.terminator(block)].a(), body.ty(phi));
            match [yes, no].map(|side| merged_input(draft, side, join, phi, select)) {
                [Some(if_true), Some(if_false)] if if_true != if_false || if_true == phi => {
                    Some(select(draft, Node::new(Op::Select, ty, &[condition, if_true, if_false])))
                }
                [if_true, if_false] => if_true.or(if_false),
            }
        }
        [next] if next != join => merged_input(draft, next, join, phi, select),
        _ => Some(body.operands(&body[phi])[body.edge_position(block, join)]),
    }
}

/// What a block costs, if it is cheap and can run whichever way the branches before it go.
#[inline]
pub(super) fn speculation_cost(body: &Body, block: Block) -> Option<usize> {
    cost_of(body, body.values(block), block)
}

#[inline]
fn cost_of(body: &Body, mut values: impl Iterator<Item = Value>, block: Block) -> Option<usize> {
    let add = |cost: usize, value| Some(cost + computing_cost(body, &body[value])?).filter(|&cost| cost <= MAX_COST);
    values.try_fold(0, add).filter(|_| body.label(block).is_none())
}

/// What a node costs, if it can run whichever way the branches before it go.
#[inline]
pub(super) fn computing_cost(body: &Body, node: &Node) -> Option<usize> {
    Some(match (node.op, node.op.class()) {
        (_, OpClass::Leaf) | (Op::Jump | Op::Branch | Op::Trunc, _) => 0,
        (Op::FNeg | Op::FAbs, _) => 1,
        (op, _) if op.is_specialized() || op == Op::PureCode => return None,
        (_, OpClass::Pure | OpClass::Partial) if !fits_a_register(node.ty) => return None,
        (Op::Mul, _) if matches!(body.constant(node.b()), Some(3 | 5 | 9)) => 1,
        (Op::Mul | Op::Select, _) => 2,
        (Op::SDiv, _) if body.constant(node.b()).is_some_and(|divisor| divisor.is_power_of_two()) => 3,
        (_, OpClass::Pure) if node.op.arity() > Some(0) => 1,
        _ => return None,
    })
}

pub(super) fn is_predictable(branch: &Node) -> bool {
    branch.probability().percent().is_some_and(|percent| percent.max(100 - percent) >= PREDICTABLE)
}

/// A float is selected without a branch only by a mask, which a comparison of the same type gives.
pub(super) fn selection_cost(body: &Body, select: &Node) -> usize {
    let condition = &body[select.a()];
    let has_mask = condition.op == Op::FCmp && body.ty(condition.a()) == select.ty;
    if has_mask || fits_a_register(select.ty) { SELECT_COST } else { MAX_COST * MAX_BRANCHES }
}

/// The usual outcome of a branch that seldom turns, if a selection for `result` would make a trip wait long for the one before.
fn slow_recurrence(body: &Body, select: &Node, result: Value) -> Option<bool> {
    let condition = &body[select.a()];
    let is_slow = |kept: Value, other: Value| {
        // Widening has perhaps moved the phi, and left a copy in its place.
        let phi = &body[if body[kept].op == Op::Bitcast { body[kept].a() } else { kept }];
        let Some(wait) = (phi.op == Op::Phi).then(|| latency(body, select.a(), kept)).flatten() else { return false };
        let is_extreme = body.operands(condition).iter().all(|it| [kept, other].contains(it));
        let own = if select.ty.is_float() && !is_extreme { MASKING_LATENCY } else { 1 };
        // The best so far is replaced, or a state advances where what it indexes matches.
        let is_record = body.operands(phi).last() == Some(&result) && latency(body, other, kept).is_none();
        let is_match = condition.op == Op::ICmp && matches!(condition.int_cond(), IntCond::Eq | IntCond::Ne);
        is_record && wait + own >= SLOW_RECURRENCE || is_match && reads_by(body, condition, kept)
    };
    is_slow(select.b(), select.c()).then_some(true).or_else(|| is_slow(select.c(), select.b()).then_some(false))
}

/// Whether a comparison is of something that is loaded by a phi.
fn reads_by(body: &Body, comparison: &Node, phi: Value) -> bool {
    let loaded = |value: Value| if matches!(body[value].op, Op::Sext | Op::Zext) { body[value].a() } else { value };
    let mut sides = body.operands(comparison).iter().map(|&side| loaded(side));
    sides.any(|side| body[side].op == Op::Load && latency(body, side, phi).is_some())
}

fn fits_a_register(ty: Type) -> bool {
    ty.is_int_or_bool() && ty.bits() <= 64
}

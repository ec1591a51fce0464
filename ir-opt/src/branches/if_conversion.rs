//! If-conversion: a few branches whose sides only compute a few values become straight code and `Select`s.
//!
//! A branch with nothing on either side goes the same way. Linear: a region has a bounded size.

use ir_core::{Block, Body, Destination, Draft, EntityVec, Node, Op, OpClass, Type, Value};
use smallvec::SmallVec;

use super::{COSTLY, is_plain_join};

/// The most instructions that replace one branch: those of both sides, and the selections.
const MAX_COST: usize = 7;
/// What each further branch of a region adds to that.
const NESTED_BRANCH_COST: usize = 2;
const MAX_BRANCHES: usize = 3;
const MAX_BLOCKS: usize = 3 * MAX_BRANCHES + 1;
pub(super) const SELECT_COST: usize = 2;
/// A branch that the input calls this lopsided, in percent, is predicted well enough.
const PREDICTABLE: u32 = 85;
/// How many operations may lie between a condition and a phi that it is seen to depend on.
const MAX_DEPTH: u32 = 8;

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
            region.cost += speculation_cost(body, block)?;
        }
    }

    fn pays(&self, draft: &mut Draft) -> bool {
        let mut cost = self.cost;
        for phi in draft.body().detached_phis(self.join) {
            self.merged_input(draft, self.blocks[0], phi, &mut |draft, select| {
                cost += if chains_loads(draft.body(), &select, phi) {
                    COSTLY
                } else {
                    selection_cost(draft.body(), &select)
                };
                // It stands for the selection, and is no input of the phi.
                phi
            });
        }
        cost <= if self.is_predictable { 0 } else { MAX_COST + (self.branches - 1) * NESTED_BRANCH_COST }
    }

    /// What a phi of the join gets when control passes `block`. `select` makes the selections.
    fn merged_input(
        &self,
        draft: &mut Draft,
        block: Block,
        phi: Value,
        select: &mut impl FnMut(&mut Draft, Node) -> Value,
    ) -> Value {
        let body = draft.body();
        match *body.successors(block) {
            [yes, no] => {
                let (condition, ty) = (body[body.terminator(block)].a(), body.ty(phi));
                let [if_true, if_false] = [yes, no].map(|side| self.merged_input(draft, side, phi, select));
                let is_same = if_true == if_false && if_true != phi;
                if is_same {
                    if_true
                } else {
                    select(draft, Node::new(Op::Select, ty, &[condition, if_true, if_false]))
                }
            }
            [next] if next != self.join => self.merged_input(draft, next, phi, select),
            _ => body.operands(&body[phi])[body.edge_position(block, self.join)],
        }
    }

    /// Runs the blocks one after the other, and then the selections.
    fn straighten(&self, draft: &mut Draft) {
        let (head, last) = (self.blocks[0], self.blocks[self.blocks.len() - 1]);
        let position = draft.body().edge_position(last, self.join) as u32;
        for phi in draft.body().detached_phis(self.join) {
            let input = self.merged_input(draft, head, phi, &mut |draft, select| draft.push(select));
            draft.set_phi_operand(phi, position, input);
        }
        draft.insert_on(draft.edge(last, 0));
        for pair in self.blocks.windows(2) {
            draft.decide(pair[0], 0);
            draft.redirect(draft.edge(pair[0], 0), Destination { block: pair[1], position: 0 });
        }
    }
}

/// What a block costs, if it is cheap and can run whichever way the branches before it go.
#[inline]
pub(super) fn speculation_cost(body: &Body, block: Block) -> Option<usize> {
    let mut cost = 0;
    for node in &body.nodes()[body.node_span(block).range()] {
        cost += computing_cost(body, node)?;
        if cost > MAX_COST {
            return None;
        }
    }
    body.label(block).is_none().then_some(cost)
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

/// Whether the selection for `result` keeps or replaces a loop's phi by what is loaded there, as the search for the
/// position of a maximum does. Each trip would wait for the load of the one before, whereas the branch seldom turns.
fn chains_loads(body: &Body, select: &Node, result: Value) -> bool {
    let keeps = |kept: Value, other: Value| {
        // Widening has perhaps moved the phi, and left a copy in its place.
        let phi = &body[if body[kept].op == Op::Bitcast { body[kept].a() } else { kept }];
        phi.op == Op::Phi
            && body.operands(phi).last() == Some(&result)
            && depends_on(body, select.a(), kept, true, MAX_DEPTH)
            && !depends_on(body, other, kept, false, MAX_DEPTH)
    };
    keeps(select.b(), select.c()) || keeps(select.c(), select.b())
}

/// Whether a value is computed from a phi, within `depth` operations, of which one is a load if it `needs_load`.
fn depends_on(body: &Body, value: Value, phi: Value, needs_load: bool, depth: u32) -> bool {
    let node = &body[value];
    if value <= phi || depth == 0 || node.op == Op::Phi {
        return value == phi && !needs_load;
    }
    let needs_load = needs_load && node.op != Op::Load;
    node.op.arity().is_some() && body.operands(node).iter().any(|&it| depends_on(body, it, phi, needs_load, depth - 1))
}

fn fits_a_register(ty: Type) -> bool {
    ty.is_int_or_bool() && ty.bits() <= 64
}

//! If-conversion by merging accesses: for a branch whose sides access memory alike, and so cannot simply both be run.
//!
//! The sides become one block that makes each pair of accesses once. Two stores to one place store a selection, as
//! in merging sorted runs. Two loads from one base load at a selected offset, as in walking down a tree. No address
//! is touched that the branch would not have touched. Linear: the sides have a bounded size.

use ir_core::{Block, Checkpoint, Destination, Draft, EntityVec, MemFlags, Node, NodeWriter, Op, OpClass, Value};
use smallvec::SmallVec;

use super::if_conversion::{SELECT_COST, computing_cost, is_predictable, selection_cost};
use super::is_plain_join;

/// The most instructions that are added to those which both sides have.
const MAX_COST: usize = 9;
const MAX_SIDE_NODES: u32 = 16;

/// Each phi of the join, with what it gets from the merged block.
type PhiInputs = SmallVec<[(Value, Value); MAX_COST]>;

/// Writes the block that is to replace both sides, so that its cost is known.
struct Merger<'a> {
    draft: &'a mut Draft,
    start: Checkpoint,
    condition: Value,
    /// What stands for each value of the sides.
    copies: SmallVec<[(Value, Value); 2 * MAX_SIDE_NODES as usize]>,
    /// The cost of the nodes that only one side has, and of the selections.
    cost: usize,
}

/// Merges the sides of the branch of `head`, if that pays, and says whether it has. It marks the blocks that it takes.
#[inline]
pub(super) fn merge(draft: &mut Draft, head: Block, is_taken: &mut EntityVec<Block, bool>) -> bool {
    let body = draft.body();
    let is_short = |side| (2..=MAX_SIDE_NODES).contains(&body.node_span(side).len);
    let &[yes, no] = body.successors(head) else { return false };
    if !(is_short(yes) && is_short(no)) {
        return false;
    }
    let (&[join], &[other]) = (body.successors(yes), body.successors(no)) else { return false };
    let blocks = [head, yes, no, join];
    let is_merged = join == other && blocks.iter().all(|&it| !is_taken[it]) && merge_diamond(draft, blocks);
    if is_merged {
        blocks[..3].iter().for_each(|&block| is_taken[block] = true);
    }
    is_merged
}

#[inline(never)]
fn merge_diamond(draft: &mut Draft, [head, yes, no, join]: [Block; 4]) -> bool {
    let body = draft.body();
    let branch = &body[body.terminator(head)];
    let only_jumps = |side| body[body.terminator(side)].op == Op::Jump && body.label(side).is_none();
    if is_predictable(branch) || !(only_jumps(yes) && only_jumps(no) && is_plain_join(body, join)) {
        return false;
    }

    let (start, condition, position) = (draft.checkpoint(), branch.a(), body.edge_position(yes, join) as u32);
    let Some(inputs) = (Merger { draft, start, condition, copies: SmallVec::new(), cost: 0 }).write([yes, no], join)
    else {
        draft.roll_back(start);
        return false;
    };
    inputs.into_iter().for_each(|(phi, input)| draft.set_phi_operand(phi, position, input));
    let block = draft.end_block(Destination { block: join, position });
    draft.decide(head, 0);
    draft.redirect(draft.edge(head, 0), Destination { block, position: 0 });
    true
}

impl Merger<'_> {
    /// Returns `None` if the sides are not alike, or if merging them costs too much.
    fn write(mut self, sides: [Block; 2], join: Block) -> Option<PhiInputs> {
        let [mut rest_of_yes, mut rest_of_no] = sides.map(|side| self.draft.body().values(side));
        loop {
            let pair = [self.copy_up_to_effect(&mut rest_of_yes)?, self.copy_up_to_effect(&mut rest_of_no)?];
            if pair.iter().all(|&effect| self.draft.body()[effect].op == Op::Jump) {
                break;
            }
            let access = self.access(pair)?;
            self.copies.extend(pair.map(|original| (original, access)));
        }
        let mut inputs = PhiInputs::new();
        for phi in self.draft.body().detached_phis(join) {
            let body = self.draft.body();
            let values = sides.map(|side| self.copy_of(body.operands(&body[phi])[body.edge_position(side, join)]));
            inputs.push((phi, self.select(values)));
        }
        (self.cost <= MAX_COST).then_some(inputs)
    }

    /// Copies the nodes that only compute, and returns the first that does more. A node that the other side has too
    /// is copied once, and costs nothing.
    fn copy_up_to_effect(&mut self, values: &mut impl Iterator<Item = Value>) -> Option<Value> {
        for value in values {
            let body = self.draft.body();
            match body[value].op.class() {
                OpClass::Leaf => continue,
                OpClass::Pure => {}
                _ => return Some(value),
            }
            let (cost, node) = (computing_cost(body, &body[value])?, self.copied(value));
            let commuted = if node.op.is_commutative() { node.commuted() } else { node };
            let twin = self.draft.pushed_since(self.start).find(|&other| [node, commuted].contains(&body[other]));
            self.cost = if twin.is_some() { self.cost.saturating_sub(cost) } else { self.cost + cost };
            let copy = twin.unwrap_or_else(|| self.draft.push(node));
            self.copies.push((value, copy));
        }
        None
    }

    /// The one access that does for a pair, if there is one.
    fn access(&mut self, pair: [Value; 2]) -> Option<Value> {
        let [first, second] = pair.map(|access| self.copied(access));
        let is_plain = |node: &Node| matches!(node.op, Op::Load | Op::Store) && node.mem_flags().is_plain();
        let is_alike = (first.op, first.ty, first.a()) == (second.op, second.ty, second.a());
        (is_plain(&first) && is_plain(&second) && is_alike).then_some(())?;
        // A slot may yet become an SSA value, and must if it is a variable of the draft.
        (self.draft.body()[first.a()].op != Op::SlotAddr).then_some(())?;

        let flags = if first.mem_flags() == second.mem_flags() { first.mem_flags() } else { MemFlags::default() };
        let access = match first.op {
            Op::Store => {
                let is_same_place = first.offset() == second.offset();
                (is_same_place && self.draft.ty(first.b()) == self.draft.ty(second.b())).then_some(())?;
                Node::store(first.a(), first.offset(), self.select([first.b(), second.b()]), flags)
            }
            _ if first.offset() == second.offset() => first.with_mem_flags(flags),
            _ => {
                let word = self.draft.ty(first.a());
                let [yes, no] = [first, second].map(|load| self.draft.constant(word, load.offset() as u128));
                let offset = self.draft.select(self.condition, yes, no);
                self.cost += SELECT_COST;
                Node::load(first.ty, self.draft.binary(Op::Add, first.a(), offset), 0, flags)
            }
        };
        Some(self.draft.push(access))
    }

    fn select(&mut self, [yes, no]: [Value; 2]) -> Value {
        if yes == no {
            return yes;
        }
        let select = self.draft.select(self.condition, yes, no);
        self.cost += selection_cost(self.draft.body(), &self.draft.body()[select]);
        select
    }

    /// A node of a side, with the copies of its operands.
    fn copied(&self, value: Value) -> Node {
        self.draft.body()[value].map_operands(|operand| self.copy_of(operand))
    }

    fn copy_of(&self, value: Value) -> Value {
        self.copies.iter().find(|&&(original, _)| original == value).map_or(value, |&(_, copy)| copy)
    }
}

//! Writes the fast twin of a loop, and merges its values with those of the old loop where control leaves them.

use alloc::vec::Vec;

use ir_core::{
    Block, BlockLists, Body, Destination, Draft, Edge, EntityRef, EntityVec, Node, NodeWriter, Op, Type, Value,
};
use smallvec::SmallVec;

use super::plan::Plan;
use super::pretests::Pretests;
use super::{MAX_EXITS, Subject, exits};
use crate::speculation::{is_box, payloads};

/// An operand of a node.
#[derive(Clone, Copy, Debug)]
struct Use {
    user: Value,
    position: u32,
}

impl Use {
    fn value(self, body: &Body) -> Value {
        body.operands(&body[self.user])[self.position as usize]
    }
}

#[derive(Debug, Default)]
pub(super) struct Twin {
    /// The uses of each block's values in other blocks.
    uses: BlockLists<Use>,
    values: EntityVec<Value, Value>,
    blocks: EntityVec<Block, Block>,
    /// The uses of the current loop's values outside it, by the [payload] of the value.
    escapes: Vec<(Value, Use)>,
}

impl Twin {
    /// Prepares for the loops of a body.
    pub(super) fn find_uses(&mut self, body: &Body, homes: &EntityVec<Value, Block>) {
        self.uses.reset(body.block_count());
        self.values.grow(homes.as_slice().len(), Value::NONE);
        self.blocks.grow(body.block_count(), Block::ENTRY);
        for (user, &block) in (0..).map(Value::new).zip(homes.as_slice()) {
            for (position, &operand) in (0..).zip(body.operands(&body[user])) {
                if !body[operand].op.is_leaf() && homes[operand] != block {
                    self.uses.push(homes[operand], Use { user, position });
                }
            }
        }
    }

    /// Puts the twin on the edge `entry`.
    pub(super) fn write(
        &mut self,
        draft: &mut Draft,
        subject: Subject<'_>,
        plan: &Plan,
        pretests: &Pretests,
        entry: Edge,
    ) {
        let Subject { scan, .. } = subject;
        for &(load, store) in &plan.carried {
            let (ty, stored) = (draft.ty(load), draft.body()[store].b());
            let phi = Node::with_list(Op::Phi, ty, draft.list([stored; 2]));
            self.values[load] = draft.push(phi);
        }
        for &block in &scan.blocks {
            self.blocks[block] = self.copy_block(draft, subject, plan, pretests, block);
        }
        for &block in &scan.blocks {
            for edge in draft.edges(self.blocks[block]) {
                let to = draft.destination(edge);
                if scan.contains(to.block) {
                    draft.redirect(edge, Destination { block: self.blocks[to.block], ..to });
                }
            }
        }
        for &block in &scan.blocks {
            self.close_phis(draft, subject, block);
        }
        for old in draft.body().detached_phis(scan.header) {
            let first = draft.body().operand_list(&draft.body()[old])[usize::from(plan.follows_first_trip)];
            draft.set_phi_operand(self.values[old], 0, first);
        }
        for &(load, store) in &plan.carried {
            draft.set_phi_operand(self.values[load], 1, self.copy_of(draft.body(), subject, draft.body()[store].b()));
        }
        draft.redirect(entry, Destination { block: self.blocks[scan.header], position: 0 });
        self.merge_at_exits(draft, subject, plan);
    }

    fn copy_of(&self, body: &Body, subject: Subject<'_>, value: Value) -> Value {
        if subject.holds(body, value) { self.values[value] } else { value }
    }

    /// Gives the copies of a block's phis the operands that come from later blocks.
    fn close_phis(&self, draft: &mut Draft, subject: Subject<'_>, block: Block) {
        let first = draft.body().predecessors(block).partition_point(|&from| from < block);
        for position in first..draft.body().predecessors(block).len() {
            for old in draft.body().detached_phis(block) {
                let operand = draft.body().operand_list(&draft.body()[old])[position];
                draft.set_phi_operand(self.values[old], position as u32, self.copy_of(draft.body(), subject, operand));
            }
        }
    }

    /// The copy still leads to the old blocks. The phis of headers get their operands later.
    fn copy_block(
        &mut self,
        draft: &mut Draft,
        subject: Subject<'_>,
        plan: &Plan,
        pretests: &Pretests,
        block: Block,
    ) -> Block {
        let terminator = draft.body().terminator(block);
        for value in draft.body().values(block).filter(|&value| value != terminator) {
            self.values[value] = match draft.body()[value].op {
                op if op.is_leaf() || plan.is_removed(value) => continue,
                Op::Load if plan.carried.iter().any(|&(load, _)| load == value) => continue,
                _ if plan.is_hoisted(draft.body(), value) => pretests.hoisted(value),
                _ => {
                    let node = pretests.strengthened(draft.body(), subject, value);
                    let node = self.with_copied_operands(draft, subject, node);
                    draft.push_copy_of(value, node)
                }
            };
        }
        let is_removed = plan.is_removed(terminator);
        let only_way = subject.passing_way(draft.body(), block).filter(|_| is_removed);
        let edges = draft.body().edges(block).enumerate().filter(|&(way, _)| only_way.is_none_or(|only| only == way));
        let destinations: SmallVec<[Destination; 2]> =
            edges.map(|(_, (block, at))| Destination { block, position: at as u32 }).collect();
        let node = match is_removed {
            true => Node::new(Op::Jump, Type::Void, &[]),
            false => self.with_copied_operands(draft, subject, draft.body()[terminator]),
        };
        draft.end_block_with(node, &destinations)
    }

    fn with_copied_operands(&self, draft: &mut Draft, subject: Subject<'_>, node: Node) -> Node {
        let body = draft.body();
        if node.op.arity().is_some() {
            return node.map_operands(|operand| self.copy_of(body, subject, operand));
        }
        let operands: SmallVec<[Value; 16]> =
            body.operand_list(&node).iter().map(|&it| self.copy_of(body, subject, it)).collect();
        node.with_span(draft.list(operands))
    }

    /// Each exit gets a copy of one block of phis, which the later uses then name. The sweep merges those copies.
    /// A box is made again behind the phi of its payload, so that it can still sink.
    fn merge_at_exits(&mut self, draft: &mut Draft, subject: Subject<'_>, plan: &Plan) {
        let (body, scan) = (draft.body(), subject.scan);
        let exits: SmallVec<[(Block, usize); MAX_EXITS]> = exits(body, scan).collect();
        let uses =
            scan.blocks.iter().flat_map(|&block| self.uses.iter(block)).filter(|it| !subject.holds(body, it.user));
        self.escapes.clear();
        self.escapes.extend(uses.map(|it| (payload(body, subject, it.value(body)), it)));
        self.escapes.sort_unstable_by_key(|&(value, _)| value);

        // Leaves must be pushed before the phis.
        let mut phis = SmallVec::<[Node; 16]>::new();
        for uses in self.escapes.chunk_by(|a, b| a.0 == b.0) {
            let (value, ty) = (uses[0].0, draft.ty(uses[0].0));
            let undefined = draft.constant(ty, 0);
            let is_defined = |from| subject.dominators.dominates(subject.homes[value], from);
            let pairs = exits
                .iter()
                .map(|&(from, _)| if is_defined(from) { [value, self.values[value]] } else { [undefined; 2] });
            phis.push(Node::with_list(Op::Phi, ty, draft.list(pairs.flatten())));
        }
        let phis: SmallVec<[Value; 16]> = phis.into_iter().map(|phi| draft.push(phi)).collect();
        for (uses, merged) in self.escapes.chunk_by(|a, b| a.0 == b.0).zip(phis) {
            let mut remade = SmallVec::from_buf_and_len([(uses[0].0, merged); 8], 1);
            for &(_, it) in uses {
                let boxed = remake(draft, it.value(draft.body()), &mut remade);
                draft.set_operand(it.user, it.position, boxed);
            }
        }
        let mut first = None;
        for (position, &(from, way)) in (0..).step_by(2).zip(&exits) {
            let onward = draft.destination(draft.edge(from, way));
            let block = match first {
                Some(first) => draft.duplicate(first),
                None => *first.insert(draft.end_block(onward)),
            };
            draft.redirect(draft.edge(block, 0), onward);
            draft.redirect(draft.edge(from, way), Destination { block, position });
            if !plan.is_removed(draft.body().terminator(from)) {
                draft.redirect(draft.edge(self.blocks[from], way), Destination { block, position: position + 1 });
            }
        }
    }
}

/// The innermost value of the loop that another is a box of, or else that itself.
fn payload(body: &Body, subject: Subject<'_>, value: Value) -> Value {
    let is_held = |&inside: &Value| subject.holds(body, inside);
    if is_box(body, value) { payloads(body, value).take_while(is_held).last().unwrap_or(value) } else { value }
}

/// Pushes a box anew, around the copy of its payload. `remade` has that, and the layers that have been pushed.
fn remake(draft: &mut Draft, value: Value, remade: &mut SmallVec<[(Value, Value); 8]>) -> Value {
    if let Some(&(_, copy)) = remade.iter().rev().find(|&&(original, _)| original == value) {
        return copy;
    }
    let layer = draft.body()[value];
    let inside = remake(draft, layer.a(), remade);
    let copy = draft.push_copy_of(value, layer.with_operands(&[inside]));
    remade.push((value, copy));
    copy
}

//! The control flow of a sweep: ending a block of the copy, and starting one with its phis.
//!
//! An edge carries one value for each *column* of its target: the variables that get a phi there, then the live
//! phis of the source. Edges that arrive before the target is copied wait in a list, so a column whose values agree
//! needs no phi. Edges that close a cycle are appended to the phis that exist by then.

use alloc::vec::Vec;

use super::survey::{Survey, VariableData};
use super::{Copier, Walk};
use crate::{Block, BlockLists, BlockRef, Body, Emitter, EntityRef, EntityVec, Node, Op, Span, Type, Value};

/// What has become of a block of the source.
#[derive(Clone, Copy, Debug)]
pub(super) enum Target {
    Unreached,
    /// It is a [fork](super::forks), and has no copy.
    Fork,
    /// It has no phis, and its only edge has arrived.
    Plain(BlockRef),
    Waiting(BlockRef),
    /// It has been started. The phis of its columns begin at this index of `Edges::values`.
    Started(BlockRef, u32),
}

#[derive(Debug, Default)]
pub(super) struct Edges {
    pub targets: EntityVec<Block, Target>,
    /// For each edge that waits for a block, the index in `values` of its first column.
    waiting: BlockLists<u32>,
    values: Vec<Value>,
    /// The successors of the terminator that is being copied: where it goes, and where that leads if the edge is split.
    pub successors: Vec<(BlockRef, Option<BlockRef>)>,
    has_unordered_block: bool,
}

impl Edges {
    pub(super) fn reset(&mut self, source: &Body) {
        self.targets.reset(source.block_count(), Target::Unreached);
        self.waiting.reset(source.block_count());
        self.values.clear();
        self.has_unordered_block = false;
    }

    /// Whether a block was copied that no earlier block goes to.
    pub(super) fn has_unordered_block(&self) -> bool {
        self.has_unordered_block
    }

    #[inline(always)]
    pub(super) fn add_successor(&mut self, out: &mut Emitter, target: BlockRef, is_critical: bool) {
        self.successors.push(if is_critical { (out.block(), Some(target)) } else { (target, None) });
    }

    /// Ends the block with the successors that have been added, and writes the blocks that split its edges.
    #[inline(always)]
    pub(super) fn terminate(&mut self, copy: &mut Copier<'_>, mut node: Node) {
        match node.op {
            Op::Switch => node = node.with_span(copy.out.cases(copy.source.cases(&node).iter().copied())),
            Op::Branch if copy.out.body[node.a()].op == Op::Not => {
                node =
                    node.map_operands(|not| copy.out.body[not].a()).with_probability(node.probability().complement());
                self.successors.swap(0, 1);
            }
            _ => {}
        }
        copy.out.terminate(node, self.successors.iter().map(|&(next, _)| next));
        for &(edge_block, target) in &self.successors {
            if let Some(target) = target {
                copy.out.start(edge_block);
                copy.out.jump(target);
            }
        }
    }

    /// The value of a column at the start of `block`, which is a new phi unless the edges agree.
    #[inline]
    fn merge(&mut self, copy: &mut Copier<'_>, block: Block, column: u32, ty: Type, later_edges: LaterEdges) -> Value {
        let mut inputs = self.waiting.iter(block).map(|first| self.values[(first + column) as usize]);
        if !later_edges.may_differ
            && let Some(first) = inputs.next()
            && inputs.all(|input| input == first)
        {
            self.values.push(Value::NONE);
            return first;
        }
        let lists = &mut copy.out.body.lists;
        let list = Span::append(lists, self.waiting.iter(block).map(|first| self.values[(first + column) as usize]));
        lists[list.range()].reverse();
        lists.resize(lists.len() + later_edges.count, Value::NONE);
        let phi = copy.out.push(Node::with_list(Op::Phi, ty, list));
        self.values.push(phi);
        phi
    }
}

/// The edges that reach a block after it is copied.
#[derive(Clone, Copy)]
struct LaterEdges {
    count: usize,
    /// Whether they can bring the column a new value.
    may_differ: bool,
}

impl Walk {
    /// Starts the copy of a block with its phis, or returns false if nothing can reach it.
    #[inline(always)]
    pub(super) fn start_block(&mut self, copy: &mut Copier<'_>, block: Block) -> bool {
        let Target::Plain(target) = self.edges.targets[block] else { return self.start_join(copy, block) };
        open(copy, block, target, true);
        self.forget_shared(copy, block);
        true
    }

    /// What one copy of a shared block defines must not outlast the blocks that it dominates. Returns whether the
    /// block is shared.
    #[inline(always)]
    fn forget_shared(&self, copy: &mut Copier<'_>, block: Block) -> bool {
        let source = copy.source;
        let is_shared = self.survey.has_shared && self.survey.is_shared(source.terminator(block));
        if is_shared {
            for value in source.values(block).filter(|&value| !source[value].op.is_leaf()) {
                copy.replace_below(value, Value::NONE);
            }
        }
        is_shared
    }

    #[inline(never)]
    fn start_join(&mut self, copy: &mut Copier<'_>, block: Block) -> bool {
        let (source, dominators) = (copy.source, copy.dominators);
        let target = match self.edges.targets[block] {
            Target::Waiting(target) => target,
            Target::Fork => return true,
            _ if dominators.is_irreducible() && dominators.has_side_entry(source, block) => {
                self.edges.has_unordered_block = true;
                copy.out.block()
            }
            _ => return false,
        };
        let predecessors = source.predecessors(block);
        let count = predecessors.iter().filter(|&&from| dominators.is_retreating(from, block)).count();
        let has_one_edge = count == 0 && self.edges.waiting.iter(block).nth(1).is_none();
        open(copy, block, target, has_one_edge);
        self.edges.targets[block] = Target::Started(target, self.edges.values.len() as u32);

        let mut column = 0;
        for variable in self.placement.variables(block) {
            let VariableData { ty, cell, .. } = self.survey.variables[variable];
            let value = self.edges.merge(copy, block, column, ty, LaterEdges { count, may_differ: count > 0 });
            copy.replace_below(cell, value);
            column += 1;
        }
        let is_shared = self.forget_shared(copy, block);
        for (column, phi) in (column..).zip(source.phis(block).filter(|&phi| self.survey.is_live(phi))) {
            let may_differ = count > 0 && (is_shared || !is_invariant(source, &self.survey, phi));
            let value = self.edges.merge(copy, block, column, source.ty(phi), LaterEdges { count, may_differ });
            copy.replace(phi, value);
        }
        true
    }

    /// Ends the copy of a block with a terminator whose operands are the copy's.
    #[inline(always)]
    pub(super) fn end_block(&mut self, copy: &mut Copier<'_>, block: Block, node: Node) {
        let source = copy.source;
        let mut edges = source.edges(block);
        let only_successor = match node.op {
            Op::Jump => Some(0),
            Op::Branch | Op::Switch if edges.len() == 1 => Some(0),
            Op::Branch => copy.out.body.constant(node.a()).map(|condition| usize::from(condition == 0)),
            Op::Switch => copy.out.body.constant(node.a()).map(|selector| source.switch_target(&node, selector as u64)),
            Op::IndirectJump | Op::Entry | Op::Catch => None,
            _ => {
                copy.out.terminate(node, []);
                return;
            }
        };
        if let Some(edge) = only_successor.and_then(|position| edges.nth(position)) {
            if matches!(self.edges.targets[edge.0], Target::Fork) {
                return self.end_as_fork(copy, edge.0, edge.1);
            }
            let target = self.add_edge(copy, edge);
            copy.out.jump(target);
            return;
        }

        self.end_with_choice(copy, block, node);
    }

    #[inline(never)]
    fn end_with_choice(&mut self, copy: &mut Copier<'_>, block: Block, node: Node) {
        let source = copy.source;
        self.edges.successors.clear();
        for (successor, position) in source.edges(block) {
            let target = self.add_edge(copy, (successor, position));
            self.edges.add_successor(copy.out, target, source.is_join(successor));
        }
        self.edges.terminate(copy, node);
    }

    /// Hands the current values of its columns to `to`, and returns its block in the copy.
    #[inline(always)]
    fn add_edge(&mut self, copy: &mut Copier<'_>, (to, position): (Block, usize)) -> BlockRef {
        let source = copy.source;
        if !source.is_join(to) && source.nodes()[source.node_span(to).start as usize].op != Op::Phi {
            let target = copy.out.block();
            self.edges.targets[to] = Target::Plain(target);
            return target;
        }
        self.add_edge_to_join(copy, to, position)
    }

    #[inline(never)]
    pub(super) fn add_edge_to_join(&mut self, copy: &mut Copier<'_>, to: Block, position: usize) -> BlockRef {
        let source = copy.source;
        let first = self.edges.values.len();
        for variable in self.placement.variables(to) {
            self.edges.values.push(copy.read(&self.survey.variables[variable]));
        }
        for phi in source.phis(to).filter(|&phi| self.survey.is_live(phi)) {
            self.edges.values.push(copy.value(source.operands(&source[phi])[position]));
        }

        let target = match self.edges.targets[to] {
            Target::Unreached => copy.out.block(),
            Target::Fork => {
                self.edges.values.truncate(first);
                return self.add_edge_past(copy, to, position);
            }
            Target::Plain(target) | Target::Waiting(target) => target,
            Target::Started(target, phis) => {
                let (before, inputs) = self.edges.values.split_at(first);
                for (&phi, &input) in before[phis as usize..].iter().zip(inputs).filter(|(phi, _)| **phi != Value::NONE)
                {
                    let body = &mut copy.out.body;
                    let list = body[phi].span();
                    body.lists[list.range().end] = input;
                    body.nodes[phi.index()] = body[phi].with_span(Span { len: list.len + 1, ..list });
                }
                self.edges.values.truncate(first);
                return target;
            }
        };
        self.edges.targets[to] = Target::Waiting(target);
        self.edges.waiting.push(to, first as u32);
        target
    }
}

/// Starts the copy of a block, or goes on with the block before if that is all that leads to it.
#[inline(always)]
fn open(copy: &mut Copier<'_>, block: Block, target: BlockRef, has_one_edge: bool) {
    let label = copy.source.label(block);
    if !(has_one_edge && label.is_none() && copy.out.reopen(target)) {
        copy.out.start(target);
    }
    if let Some(label) = label {
        copy.out.set_label(label);
    }
}

/// Whether a phi merges only itself and one other value, which has one definition.
fn is_invariant(body: &Body, survey: &Survey, phi: Value) -> bool {
    let mut others = body.operands(&body[phi]).iter().filter(|&&operand| operand != phi);
    others.next().is_some_and(|first| !survey.is_shared(*first) && others.all(|other| other == first))
}

//! The sweep: copies a body through the folding emitter, which is how every pass changes one.
//!
//! Needs a verified body. The copy is [canonical](Body::is_canonical). On the way, dead nodes and unreachable blocks
//! are left behind, nodes are folded and numbered (GVN) within the scope of their dominators, slots whose address goes
//! nowhere become pruned SSA values, constant branches are taken and straight lines of blocks merged. A [`Rewrite`]
//! adds a pass's own changes. One walk backwards and one forwards, in the dominator tree's preorder.

mod draft;
mod edges;
mod forks;
mod frontiers;
mod phi_placement;
mod survey;

use alloc::vec::Vec;

pub use self::draft::{Checkpoint, Destination, Draft, Edge};
use self::edges::Edges;
use self::phi_placement::PhiPlacement;
use self::survey::{Role, Survey, VariableData};
use crate::analysis::Dominators;
use crate::{Block, Body, Emitter, EntityRef, EntityVec, Node, NodeWriter, Op, Scope, Span, Type, Value};

/// A pass's part in a [`Sweep`]. Values and blocks that it is given by number are the source's; the operands of the
/// nodes that it is given are the copy's.
#[expect(unused_variables, reason = "the names document the methods")]
pub trait Rewrite {
    /// Whether slots become SSA values.
    #[inline]
    fn promotes_slots(&self) -> bool {
        true
    }

    /// Whether the edges into a join that only branches on its one phi go past it. The hooks then see that join as a block
    /// that jumps, and the copy has none for it.
    #[inline]
    fn threads_jumps(&self) -> bool {
        false
    }

    /// A block is about to be copied. Its phis are there already.
    #[inline]
    fn enter(&mut self, copy: &mut Copier<'_>, block: Block) {}

    /// The innermost block that was entered and not left has been copied, with all that it dominates.
    #[inline]
    fn leave(&mut self) {}

    /// Copies a node and returns what stands for it, which may be anything if it has no value. It is not called for
    /// leaves, phis, parameters, terminators, dead nodes or accesses to promoted slots.
    #[inline]
    fn node(&mut self, copy: &mut Copier<'_>, value: Value, node: Node) -> Value {
        copy.out.emit(node)
    }

    /// Returns the terminator to use. It has the same successors, unless it is an exit. A `Branch` or a `Switch`
    /// whose operand is a constant becomes a jump.
    #[inline]
    fn terminator(&mut self, copy: &mut Copier<'_>, block: Block, node: Node) -> Node {
        node
    }
}

/// Changes nothing beyond what every sweep does.
impl Rewrite for () {}

/// The two bodies of a sweep under way, and the correspondence between them.
pub struct Copier<'a> {
    /// The body that is read.
    pub source: &'a Body,
    /// Its dominators.
    pub dominators: &'a Dominators,
    /// The body that is written.
    pub out: &'a mut Emitter,
    /// Whether the body has an extra entry point. Nothing may then be carried from one block to another.
    pub has_extra_entry: bool,
    /// What stands for each value of the source, and after those for each field of a slot.
    copies: &'a mut [Value],
    /// The copies that were overwritten, to be put back on the way up the dominator tree.
    overwritten: &'a mut Vec<(Value, Value)>,
}

impl Copier<'_> {
    /// What stands for a leaf, or for a live value that dominates the current place.
    #[inline]
    pub fn value(&mut self, value: Value) -> Value {
        match self.copies[value.index()] {
            Value::NONE => self.copy_leaf(value),
            copy => copy,
        }
    }

    /// Makes `copy` stand for `value` from here on.
    #[inline]
    pub fn replace(&mut self, value: Value, copy: Value) {
        self.copies[value.index()] = copy;
    }

    /// A variable that was never written may hold anything, and holds zero.
    #[inline]
    fn read(&mut self, variable: &VariableData) -> Value {
        match self.copies[variable.cell.index()] {
            Value::NONE => self.out.constant(variable.ty, 0),
            value => value,
        }
    }

    /// The bits of a value as a type of the same size.
    #[inline]
    fn reinterpret(&mut self, value: Value, ty: Type) -> Value {
        if self.out.body.ty(value) == ty { value } else { self.out.convert(Op::Bitcast, ty, value) }
    }

    /// As [`replace`](Self::replace), but only for the blocks that the current one dominates.
    #[inline]
    pub fn replace_below(&mut self, value: Value, copy: Value) {
        self.overwritten.push((value, core::mem::replace(&mut self.copies[value.index()], copy)));
    }

    #[inline]
    fn restore(&mut self, overwritten: usize) {
        for &(cell, copy) in self.overwritten[overwritten..].iter().rev() {
            self.copies[cell.index()] = copy;
        }
        self.overwritten.truncate(overwritten);
    }

    #[inline(never)]
    fn copy_leaf(&mut self, value: Value) -> Value {
        let node = self.source[value];
        let copy = match node.op {
            Op::Const | Op::SymbolAddr => self.out.leaf(node),
            // It floats, so its operand may have another copy at the next use.
            Op::Trunc | Op::Sext | Op::Zext | Op::Bitcast | Op::Shl | Op::Or | Op::Xor | Op::Add => {
                let node = node.map_operands(|operand| self.value(operand));
                return self.out.emit(node);
            }
            Op::SlotAddr => self.out.slot_address(self.source.slots()[node.slot()], node.ty),
            _ => self.out.copy_constant(self.source, value).expect("operands are copied before their users"),
        };
        self.replace(value, copy);
        copy
    }

    /// A node of the source, with the copy's operands.
    #[inline(always)]
    fn with_copied_operands(&mut self, node: &Node) -> Node {
        node.looked_up(self.copies).unwrap_or_else(|| self.with_copied_leaves_or_list(node))
    }

    #[inline(never)]
    fn with_copied_leaves_or_list(&mut self, node: &Node) -> Node {
        if node.op.arity().is_some() {
            return node.map_operands(|operand| self.value(operand));
        }
        let start = self.out.body.lists.len();
        for &operand in self.source.operands(node) {
            let operand = self.value(operand);
            self.out.body.lists.push(operand);
        }
        node.with_span(Span::between(start, self.out.body.lists.len()))
    }
}

/// A block whose dominator subtree is being copied, and the state to return to afterwards.
#[derive(Clone, Copy, Debug)]
struct OpenBlock {
    subtree_end: u32,
    overwritten: u32,
    scope: Scope,
}

/// What a sweep works with, apart from the two bodies.
#[derive(Debug, Default)]
struct Walk {
    survey: Survey,
    placement: PhiPlacement,
    edges: Edges,
    open: Vec<OpenBlock>,
}

/// Copies bodies. It keeps its memory from one to the next.
#[derive(Debug, Default)]
pub struct Sweep {
    dominators: Dominators,
    out: Emitter,
    copies: EntityVec<Value, Value>,
    overwritten: Vec<(Value, Value)>,
    walk: Walk,
    spare: Body,
}

impl Sweep {
    /// Replaces `into` with a canonical copy of `source`.
    pub fn run(&mut self, source: &Body, into: &mut Body, rewrite: &mut impl Rewrite) {
        self.copy(source, &[], into, rewrite);
    }

    /// As [`run`](Self::run), for a body with changes.
    pub fn run_draft(&mut self, draft: &mut Draft, into: &mut Body, rewrite: &mut impl Rewrite) {
        draft.commit();
        self.copy(&draft.body, &draft.shared, into, rewrite);
    }

    fn copy(&mut self, source: &Body, shared: &[Span], into: &mut Body, rewrite: &mut impl Rewrite) {
        let dominators = match &source.known.dominators {
            Some(dominators) => {
                source.warm_up();
                dominators
            }
            None => {
                self.dominators.compute(source);
                &self.dominators
            }
        };
        let Walk { survey, placement, .. } = &mut self.walk;
        survey.run(source, dominators, shared, rewrite.promotes_slots());
        placement.run(source, dominators, survey);
        self.copies.reset(source.nodes().len() + survey.variables.len(), Value::NONE);
        self.overwritten.clear();
        let mut copy = Copier {
            source,
            dominators,
            out: &mut self.out,
            has_extra_entry: survey.has_extra_entry,
            copies: self.copies.as_mut_slice(),
            overwritten: &mut self.overwritten,
        };
        self.walk.run(&mut copy, rewrite);
        self.out.finish(into).expect("a copy of a valid body is valid");

        into.is_canonical = !self.walk.edges.has_unordered_block();
        if !into.is_canonical {
            self.put_in_order(into);
        }
    }

    /// Sweeps again, because a branch was folded that led into an irreducible loop.
    #[cold]
    fn put_in_order(&mut self, body: &mut Body) {
        let mut spare = core::mem::take(&mut self.spare);
        core::mem::swap(body, &mut spare);
        self.run(&spare, body, &mut ());
        self.spare = spare;
    }

    /// Whether the body of the last sweep has an extra entry point.
    pub fn saw_extra_entry(&self) -> bool {
        self.walk.survey.has_extra_entry
    }

    /// Whether the last sweep ran out of time to tell which phis are dead, and kept them.
    pub fn ran_out_of_budget(&self) -> bool {
        self.walk.placement.ran_out_of_budget()
    }
}

impl Walk {
    fn run(&mut self, copy: &mut Copier<'_>, rewrite: &mut impl Rewrite) {
        let (source, dominators) = (copy.source, copy.dominators);
        self.edges.reset(source);
        if rewrite.threads_jumps() {
            self.find_forks(source, dominators);
        }
        copy.out.begin(source.sig());

        let outermost = copy.out.scope();
        let mut number = 0;
        while let Some(&block) = dominators.preorder().get(number) {
            while let Some(finished) = self.open.pop_if(|open| open.subtree_end as usize <= number) {
                copy.restore(finished.overwritten as usize);
                copy.out.leave_scope(finished.scope);
                rewrite.leave();
            }
            let subtree_end = dominators.subtree_end(block);
            let overwritten = copy.overwritten.len() as u32;
            if block != Block::ENTRY && !self.start_block(copy, block) {
                number = subtree_end;
                continue;
            }
            if copy.has_extra_entry {
                copy.out.leave_scope(outermost);
            }
            self.open.push(OpenBlock { subtree_end: subtree_end as u32, overwritten, scope: copy.out.scope() });
            self.copy_block(copy, rewrite, block);
            number += 1;
        }
        self.open.drain(..).for_each(|_| rewrite.leave());
    }

    #[inline]
    fn copy_block(&mut self, copy: &mut Copier<'_>, rewrite: &mut impl Rewrite, block: Block) {
        let source = copy.source;
        let mut values = source.values(block);
        let terminator = values.next_back().expect("a block has a terminator");
        if block == Block::ENTRY {
            for param in values.clone().take_while(|&value| source[value].op == Op::Param) {
                let value = copy.out.push(source[param]);
                copy.replace(param, value);
            }
        }
        rewrite.enter(copy, block);
        if !copy.out.is_open() {
            rewrite.terminator(copy, block, Node::new(Op::Jump, Type::Void, &[]));
            return;
        }

        for (value, node) in values.zip(&source.nodes()[source.node_span(block).range()]) {
            match self.survey.role(value) {
                Role::Skipped => {}
                Role::Access(variable) if node.op == Op::Load => {
                    let current = copy.read(&self.survey.variables[variable]);
                    let current = copy.reinterpret(current, node.ty);
                    copy.replace(value, current);
                }
                Role::Access(variable) => {
                    let stored = copy.value(node.b());
                    let VariableData { cell, ty, .. } = self.survey.variables[variable];
                    let stored = copy.reinterpret(stored, ty);
                    copy.replace_below(cell, stored);
                }
                Role::Copied { skips_sum } => {
                    copy.out.copy_location(source, value);
                    let node = if skips_sum { source.with_offset_folded(*node) } else { *node };
                    let node = copy.with_copied_operands(&node);
                    let result = rewrite.node(copy, value, node);
                    copy.replace(value, result);
                }
            }
        }

        copy.out.copy_location(source, terminator);
        let node = copy.with_copied_operands(&source[terminator]);
        let node = rewrite.terminator(copy, block, node);
        self.end_block(copy, block, node);
    }
}

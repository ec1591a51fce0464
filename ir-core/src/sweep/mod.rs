//! The sweep: copies a body through the folding emitter, which is how every pass changes one.
//!
//! Needs a verified body. The copy is [canonical](Body::is_canonical). On the way, dead nodes and unreachable blocks
//! are left behind, nodes are folded and numbered within the scope of their dominators, slots whose address goes
//! nowhere become pruned SSA values, constant branches are taken and straight lines of blocks merged. A [`Rewrite`]
//! adds a pass's own changes. One walk backwards and one forwards, in the dominator tree's preorder.

mod edges;
mod frontiers;
mod phi_placement;
mod survey;

use alloc::vec::Vec;

use self::edges::Edges;
use self::phi_placement::PhiPlacement;
use self::survey::{Role, Survey, Variable};
use crate::analysis::Dominators;
use crate::{Block, Body, Emitter, EntityRef, EntityVec, Node, Op, Scope, Value};

/// A pass's part in a [`Sweep`]. Values and blocks that it is given by number are the source's; the operands of the
/// nodes that it is given are the copy's.
#[expect(unused_variables, reason = "the names document the methods")]
pub trait Rewrite {
    /// The bits of a phi that is known to be constant.
    #[inline]
    fn constant_phi(&self, phi: Value) -> Option<u128> {
        None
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
    copies: &'a mut [Value],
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

    #[inline(never)]
    fn copy_leaf(&mut self, value: Value) -> Value {
        let node = self.source[value];
        let copy = match node.op {
            Op::Const | Op::SymbolAddr => self.out.leaf(node),
            Op::SlotAddr => {
                let slot = self.out.slot(self.source.slots()[node.slot()]);
                self.out.leaf(node.with_slot(slot))
            }
            _ => {
                self.out.constant(node.ty, self.source.constant(value).expect("operands are copied before their users"))
            }
        };
        self.replace(value, copy);
        copy
    }

    /// A node of the source, with the copy's operands.
    #[inline]
    fn with_copied_operands(&mut self, node: &Node) -> Node {
        if node.op.arity().is_some() {
            return node.map_operands(|operand| self.value(operand));
        }
        let start = self.out.body.lists.len();
        for &operand in self.source.operands(node) {
            let operand = self.value(operand);
            self.out.body.lists.push(operand);
        }
        node.with_span(crate::Span::between(start, self.out.body.lists.len()))
    }
}

/// The value that each promoted variable has at the current place.
#[derive(Debug, Default)]
struct Variables {
    values: EntityVec<Variable, Value>,
    /// The values that were overwritten, to be put back on the way up the dominator tree.
    overwritten: Vec<(Variable, Value)>,
}

impl Variables {
    /// A variable that was never written may hold anything, and holds zero.
    #[inline]
    fn get(&self, variable: Variable, survey: &Survey, out: &mut Emitter) -> Value {
        match self.values[variable] {
            Value::NONE => out.constant(survey.variables[variable].ty, 0),
            value => value,
        }
    }

    #[inline]
    fn set(&mut self, variable: Variable, value: Value) {
        self.overwritten.push((variable, core::mem::replace(&mut self.values[variable], value)));
    }

    #[inline]
    fn restore(&mut self, overwritten: usize) {
        for (variable, value) in self.overwritten.drain(overwritten..).rev() {
            self.values[variable] = value;
        }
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
    variables: Variables,
    edges: Edges,
    open: Vec<OpenBlock>,
}

/// Copies bodies. It keeps its memory from one to the next.
#[derive(Debug, Default)]
pub struct Sweep {
    dominators: Dominators,
    out: Emitter,
    copies: EntityVec<Value, Value>,
    walk: Walk,
    spare: Body,
}

impl Sweep {
    /// Replaces `into` with a canonical copy of `source`.
    pub fn run(&mut self, source: &Body, into: &mut Body, rewrite: &mut impl Rewrite) {
        self.dominators.compute(source);
        self.copy(source, into, rewrite);
    }

    /// As [`run`](Self::run), for a caller that has the dominators of `source` already.
    pub fn run_with(
        &mut self,
        source: &Body,
        dominators: &mut Dominators,
        into: &mut Body,
        rewrite: &mut impl Rewrite,
    ) {
        core::mem::swap(&mut self.dominators, dominators);
        self.copy(source, into, rewrite);
        core::mem::swap(&mut self.dominators, dominators);
    }

    fn copy(&mut self, source: &Body, into: &mut Body, rewrite: &mut impl Rewrite) {
        self.copies.reset(source.nodes().len(), Value::NONE);
        let copies = self.copies.as_mut_slice();
        let mut copy = Copier { source, dominators: &self.dominators, out: &mut self.out, copies };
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
        let (mut dominators, mut spare) = (core::mem::take(&mut self.dominators), core::mem::take(&mut self.spare));
        core::mem::swap(body, &mut spare);
        self.run(&spare, body, &mut ());
        core::mem::swap(&mut self.dominators, &mut dominators);
        self.spare = spare;
    }

    /// Whether the last sweep ran out of time to tell which phis are dead, and kept them.
    pub fn ran_out_of_budget(&self) -> bool {
        self.walk.placement.ran_out_of_budget()
    }
}

impl Walk {
    fn run(&mut self, copy: &mut Copier<'_>, rewrite: &mut impl Rewrite) {
        let (source, dominators) = (copy.source, copy.dominators);
        self.survey.run(source, dominators);
        self.placement.run(source, dominators, &self.survey);
        self.variables.values.reset(self.survey.variables.len(), Value::NONE);
        self.variables.overwritten.clear();
        self.edges.reset(source);
        copy.out.begin(source.sig());

        let mut number = 0;
        while let Some(&block) = dominators.preorder().get(number) {
            while let Some(finished) = self.open.pop_if(|open| open.subtree_end as usize <= number) {
                self.variables.restore(finished.overwritten as usize);
                copy.out.leave_scope(finished.scope);
                rewrite.leave();
            }
            let subtree_end = dominators.subtree_end(block);
            let overwritten = self.variables.overwritten.len() as u32;
            if block != Block::ENTRY && !self.start_block(copy, rewrite, block) {
                number = subtree_end;
                continue;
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

        let has_locations = source.has_locations();
        for value in values {
            let node = &source[value];
            match self.survey.role(value) {
                Role::Skipped => {}
                Role::Access(variable) if node.op == Op::Load => {
                    let current = self.variables.get(variable, &self.survey, copy.out);
                    copy.replace(value, current);
                }
                Role::Access(variable) => self.variables.set(variable, copy.value(node.b())),
                Role::Copied => {
                    if has_locations {
                        copy.out.set_location(source.location(value));
                    }
                    let node = copy.with_copied_operands(node);
                    let result = rewrite.node(copy, value, node);
                    copy.replace(value, result);
                }
            }
        }

        if has_locations {
            copy.out.set_location(source.location(terminator));
        }
        let node = copy.with_copied_operands(&source[terminator]);
        let node = rewrite.terminator(copy, block, node);
        self.end_block(copy, block, node);
    }
}

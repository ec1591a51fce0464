//! Jump threading: an edge that decides the branch at the end of its target gets a copy of the target without it.
//!
//! An edge decides a branch by the constant that it gives a phi, perhaps through an earlier join, or by the branch
//! that it comes from. An edge that gives a phi a comparison gets a copy too, so that the machine can branch on the
//! flags. Loop headers are left alone, which keeps the graph reducible. Linear: each step looks a fixed distance.

use ir_core::eval::{Outcome, eval};
use ir_core::{Block, Body, Destination, Draft, EntityVec, IntCond, Linkage, Module, Op, Type, Value};

use super::test_merging::leaves_range_test;
use super::{duplication_cost, is_plain_join};
use crate::implication::{Comparison, decides};

/// The most instructions in a block that is duplicated.
const MAX_COST: usize = 6;
/// How many operations may lie between a phi and the branch.
const MAX_CHAIN: u32 = 3;
/// How many joins a constant is followed through.
const MAX_JOINS: u32 = 3;
/// How many branches before an edge are asked.
const MAX_BRANCHES: usize = 2;
/// A join with more edges than this is not copied for each comparison, nor searched for a later join's constants.
const MAX_EDGES: usize = 16;

pub(super) struct Threader<'a> {
    pub module: &'a Module,
    pub draft: &'a mut Draft,
    pub is_threaded: &'a mut EntityVec<Block, bool>,
}

/// A join that ends in a branch or a switch.
#[derive(Clone, Copy)]
struct Join {
    block: Block,
    /// The operand of the terminator.
    selector: Value,
    /// The phi of the block from which, with constants, the selector is computed.
    phi: Option<Value>,
}

/// An edge into a block on the way to a [`Join`], or into the join itself.
#[derive(Clone, Copy)]
struct Step {
    block: Block,
    position: usize,
    /// What the block computes from one of its phis, and hands to the next block or branches on.
    result: Value,
}

impl Threader<'_> {
    pub(super) fn thread(&mut self, block: Block) {
        let body = self.draft.body();
        let terminator = &body[body.terminator(block)];
        if !matches!(terminator.op, Op::Branch | Op::Switch) || duplication_cost(body, block, MAX_COST).is_none() {
            return;
        }
        let join = Join { block, selector: terminator.a(), phi: source_phi(body, block, terminator.a()) };
        // Edges that go the same way share a copy.
        let mut copies = [None; 2];
        for position in 0..body.predecessors(block).len() {
            let body = self.draft.body();
            let from = body.predecessors(block)[position];
            let input = join.phi.map(|phi| body.operands(&body[phi])[position]);
            let path = &[Step { block, position, result: join.selector }];
            let way = input
                .and_then(|input| self.way_for(join, input, path))
                .or_else(|| way_after(body, join, from, position).filter(|_| !leaves_range_test(body, from)));
            let copy = match (way, input) {
                (Some(way @ 0..2), _) => *copies[way].get_or_insert_with(|| self.copy_going(block, way)),
                (Some(way), _) => self.copy_going(block, way),
                (None, Some(input)) if join.phi == Some(join.selector) && is_worth_a_branch(body, block, input) => {
                    self.thread_inputs(join, from, input, path, MAX_JOINS);
                    self.duplicate(block)
                }
                (None, Some(input)) => {
                    self.thread_inputs(join, from, input, path, MAX_JOINS);
                    continue;
                }
                (None, None) => continue,
            };
            self.draft.redirect(self.draft.edge(from, 0), Destination { block: copy, position: position as u32 });
        }
    }

    /// Threads the edges that give constants to the phi of `block` from which `result` is computed. `path` leads on from
    /// `block` to the join, which is its first element.
    fn thread_inputs(&mut self, join: Join, block: Block, result: Value, path: &[Step], joins_left: u32) {
        let body = self.draft.body();
        let edges = body.predecessors(block).len();
        if joins_left == 0 || !is_plain_join(body, block) || edges > MAX_EDGES {
            return;
        }
        let is_small = |_: &Value| duplication_cost(body, block, MAX_COST / 2).is_some();
        let Some(phi) = source_phi(body, block, result).filter(is_small) else { return };
        for position in 0..edges {
            let body = self.draft.body();
            let (from, input) = (body.predecessors(block)[position], body.operands(&body[phi])[position]);
            let mut longer = smallvec::SmallVec::<[_; MAX_JOINS as usize + 1]>::from_slice(path);
            longer.push(Step { block, position, result });
            let Some(way) = self.way_for(join, input, &longer) else {
                self.thread_inputs(join, from, input, &longer, joins_left - 1);
                continue;
            };
            let mut next = Destination { block: self.copy_going(join.block, way), position: path[0].position as u32 };
            for &Step { block, position, .. } in &longer[1..] {
                let copy = self.duplicate(block);
                self.draft.redirect(self.draft.edge(copy, 0), next);
                next = Destination { block: copy, position: position as u32 };
            }
            self.draft.redirect(self.draft.edge(from, 0), next);
        }
    }

    fn duplicate(&mut self, block: Block) -> Block {
        self.is_threaded[block] = true;
        self.draft.duplicate(block)
    }

    fn copy_going(&mut self, block: Block, way: usize) -> Block {
        let copy = self.duplicate(block);
        self.draft.decide(copy, way);
        copy
    }

    /// The position of the successor that is taken when the far end of `path` gets `input`, if that is a leaf.
    fn way_for(&self, join: Join, input: Value, path: &[Step]) -> Option<usize> {
        let body = self.draft.body();
        let is_address = match body[input].op {
            Op::Const => false,
            Op::SlotAddr => true,
            Op::SymbolAddr if self.module[body[input].symbol()].linkage != Linkage::Weak => true,
            _ => return None,
        };
        let selector = if is_address {
            let is_unchanged = path[1..].iter().all(|step| body[step.result].op == Op::Phi);
            let test = Comparison::of(body, join.selector).filter(|_| is_unchanged)?;
            let is_null_test = Some(test.left) == join.phi && body.constant(test.right) == Some(0);
            (is_null_test && matches!(test.cond, IntCond::Eq | IntCond::Ne))
                .then_some(u128::from(test.cond == IntCond::Ne))?
        } else {
            path.iter().try_rfold(body[input].bits().into(), |bits, step| evaluate(body, step.result, bits))?
        };
        let terminator = &body[body.terminator(join.block)];
        Some(if terminator.op == Op::Branch {
            usize::from(selector == 0)
        } else {
            body.switch_target(terminator, selector as u64)
        })
    }
}

fn is_phi_of(body: &Body, block: Block, value: Value) -> bool {
    body[value].op == Op::Phi && body.holds(block, value)
}

/// The phi of `block` that is the only variable in `value`, if only scalars lie between them.
fn source_phi(body: &Body, block: Block, mut value: Value) -> Option<Value> {
    for _ in 0..=MAX_CHAIN {
        let node = &body[value];
        if is_phi_of(body, block, value) {
            return Some(value);
        }
        let (&first, rest) =
            body.operands(node).split_first().filter(|_| node.op.is_pure() && !body.is_vector_operation(node))?;
        rest.iter().all(|&operand| body[operand].op == Op::Const).then_some(())?;
        value = first;
    }
    None
}

/// The bits of a value when the phi that [`source_phi`] found has the bits `input`.
fn evaluate(body: &Body, value: Value, input: u128) -> Option<u128> {
    let node = &body[value];
    if node.op == Op::Phi {
        return Some(input);
    }
    let mut operands = [evaluate(body, node.a(), input)?, 0, 0];
    for (bits, &operand) in operands.iter_mut().zip(body.operands(node)).skip(1) {
        *bits = body[operand].bits().into();
    }
    if let Outcome::Value(bits) = eval(node, body.ty(node.a()), operands) { Some(bits) } else { None }
}

/// The position of the successor that the join's branch takes, if the branches that lead to `from` decide it.
fn way_after(body: &Body, join: Join, mut from: Block, position: usize) -> Option<usize> {
    if body.ty(join.selector) != Type::Bool {
        return None;
    }
    let on_edge =
        |value| if is_phi_of(body, join.block, value) { body.operands(&body[value])[position] } else { value };
    let asked = Comparison::of(body, join.selector).map(|it| Comparison {
        left: on_edge(it.left),
        right: on_edge(it.right),
        ..it
    });
    for _ in 0..MAX_BRANCHES {
        let &[before] = body.predecessors(from) else { break };
        let branch = &body[body.terminator(before)];
        if branch.op == Op::Branch {
            let holds = body.successors(before)[0] == from;
            let outcome = match asked {
                Some(asked) => {
                    Comparison::of(body, branch.a()).and_then(|it| it.with_outcome(holds).decides(body, asked))
                }
                None => decides(body, branch.a(), holds, on_edge(join.selector)),
            };
            if let Some(outcome) = outcome {
                return Some(usize::from(!outcome));
            }
        }
        from = before;
    }
    None
}

/// Whether a branch of its own on `input` beats making a `Bool` of it for the join to test.
fn is_worth_a_branch(body: &Body, join: Block, input: Value) -> bool {
    matches!(body[input].op, Op::ICmp | Op::FCmp) && body.predecessors(join).len() <= MAX_EDGES
}

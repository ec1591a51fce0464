//! Finds whether a function with exits can [start again](super::restart) at each of them, and what a copy must do for that.
//!
//! Before an exit, a plain store can be undone, if every way to the exit has made it once. Any other effect cannot, so the
//! blocks from which no return avoids one are left to the callee: partial inlining. Linear.

use alloc::vec::Vec;

use ir_core::{Block, Body, CallFlags, EntityVec, Module, Node, Op, Passing, Value};

use crate::alias::{self, Reach};

/// How many stores a copy may undo. Each keeps two registers until the last exit.
const MAX_STORES: usize = 8;

/// What a copy does at a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    /// It keeps what the store overwrites.
    Log,
    /// The guard starts the function again, or those of the callee that is inlined here do.
    Restart,
    /// It goes no further, and starts the function again.
    Cut,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Mark {
    pub node: Value,
    pub action: Action,
    /// The latest store on the way here.
    pub after: Option<Value>,
}

/// What a copy of a function is like.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    /// Whether it has no effect that could be seen.
    pub is_pure: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Unseen,
    Exit,
    /// A call of a copy without effects, which may start its caller again in place of itself.
    PureCall,
    /// A collector would not know the references in the log.
    Allocation,
    Store,
    Irreversible,
}

#[derive(Clone, Copy, Debug, Default)]
struct BlockFacts {
    /// Whether it has an exit, or leads to one.
    reaches_exit: bool,
    /// Whether some way from it returns, without an irreversible effect before an exit.
    can_return: bool,
    /// Once a copy is known to get here, the latest store that it has then made.
    arrival: Option<Option<Value>>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct RestartPlanner {
    blocks: EntityVec<Block, BlockFacts>,
    kinds: EntityVec<Value, Kind>,
    work: Vec<Block>,
    /// In the order of their nodes.
    pub marks: Vec<Mark>,
}

impl RestartPlanner {
    /// `None` if there can be no copy.
    pub(super) fn plan(
        &mut self,
        module: &Module,
        body: &Body,
        pure_calls: impl Iterator<Item = Value>,
    ) -> Option<Shape> {
        let signature = &module[body.sig()];
        let has_struct =
            signature.params.iter().any(|it| matches!(it.passing, Passing::Struct(_) | Passing::StructResult(_)));
        if has_struct || signature.variadic_from.is_some() {
            return None;
        }
        self.kinds.fill_from(body.nodes().iter().map(|node| kind_of(module, body, node)));
        for call in pure_calls.filter(|&call| !body[call].call_flags().intersects(OBSERVED)) {
            self.kinds[call] = Kind::PureCall;
        }
        let has_effect = self.kinds.as_slice().iter().any(|kind| matches!(kind, Kind::Store | Kind::Irreversible));
        if !has_effect {
            // Then no handler runs within a copy, and it is as pure as its callees.
            self.kinds.as_mut_slice().iter_mut().filter(|it| **it == Kind::PureCall).for_each(|it| *it = Kind::Exit);
        }
        self.blocks.reset(body.block_count(), BlockFacts::default());
        let has_exit = |this: &Self, block| body.values(block).any(|value| this.kinds[value] == Kind::Exit);
        self.spread_backwards(body, |facts| &mut facts.reaches_exit, has_exit, |_, _| true);
        let returns = |_: &Self, block| matches!(body[body.terminator(block)].op, Op::Return | Op::TailCall);
        let is_passable =
            |this: &Self, block| this.before_exits(body, block).all(|it| this.kinds[it] != Kind::Irreversible);
        self.spread_backwards(body, |facts| &mut facts.can_return, returns, is_passable);
        (self.blocks[Block::ENTRY].can_return && self.mark_copy(body)).then_some(Shape { is_pure: !has_effect })
    }

    /// Whether the latest plan leaves a block to the callee.
    pub(super) fn is_dropped(&self, block: Block) -> bool {
        let BlockFacts { reaches_exit, can_return, arrival } = self.blocks[block];
        arrival.is_none() || reaches_exit && !can_return
    }

    /// Sets a flag in the admitted blocks that are seeds, or lead to one through admitted blocks.
    fn spread_backwards(
        &mut self,
        body: &Body,
        flag: fn(&mut BlockFacts) -> &mut bool,
        is_seed: impl Fn(&Self, Block) -> bool,
        is_admitted: impl Fn(&Self, Block) -> bool,
    ) {
        let mut work = core::mem::take(&mut self.work);
        work.clear();
        work.extend(body.blocks().filter(|&block| is_seed(self, block)));
        while let Some(block) = work.pop() {
            if !*flag(&mut self.blocks[block]) && is_admitted(self, block) {
                *flag(&mut self.blocks[block]) = true;
                work.extend(body.predecessors(block));
            }
        }
        self.work = work;
    }

    /// The nodes of a block that are exits, or that one can follow.
    fn before_exits(&self, body: &Body, block: Block) -> impl Iterator<Item = Value> + use<> {
        let goes_on = body.successors(block).iter().any(|&next| self.blocks[next].reaches_exit);
        let span = body.node_span(block).range();
        let last = span.clone().rfind(|&index| goes_on || self.kinds.as_slice()[index] == Kind::Exit);
        (span.start..last.map_or(span.start, |last| last + 1)).map(|index| Value::from_u32(index as u32))
    }

    /// Follows a copy from its entry. Returns whether it can start again at each exit, and at little cost.
    fn mark_copy(&mut self, body: &Body) -> bool {
        self.marks.clear();
        self.blocks[Block::ENTRY].arrival = Some(None);
        self.work.push(Block::ENTRY);
        let (mut has_loop, mut is_partial) = (false, false);
        while let Some(block) = self.work.pop() {
            let mut after = self.blocks[block].arrival.flatten();
            if self.is_dropped(block) {
                let node = body.values(block).find(|&it| body[it].op != Op::Phi && !body[it].op.is_leaf());
                let node = node.expect("a block has a terminator");
                self.marks.push(Mark { node, action: Action::Cut, after });
                is_partial |= body[body.terminator(block)].op != Op::Leave;
                continue;
            }
            for node in self.before_exits(body, block) {
                match self.kinds[node] {
                    Kind::Exit | Kind::PureCall => self.marks.push(Mark { node, action: Action::Restart, after }),
                    Kind::Store => self.marks.push(Mark { node, action: Action::Log, after: after.replace(node) }),
                    Kind::Allocation if after.is_some() => return false,
                    _ => {}
                }
            }
            for &next in body.successors(block) {
                has_loop |= next <= block;
                match self.blocks[next].arrival {
                    None => {
                        self.blocks[next].arrival = Some(after);
                        self.work.push(next);
                    }
                    Some(other) if other != after && self.blocks[next].reaches_exit => return false,
                    Some(_) => {}
                }
            }
        }
        self.marks.sort_unstable_by_key(|mark| mark.node);
        let stores = self.marks.iter().filter(|mark| mark.action == Action::Log).count();
        // The callee would repeat the loop.
        stores <= MAX_STORES && !(is_partial && has_loop)
    }
}

/// The calls at which the caller's own frame matters.
const OBSERVED: CallFlags = CallFlags::STACK_MAP.union(CallFlags::HANDLED);

fn kind_of(module: &Module, body: &Body, node: &Node) -> Kind {
    let is_own = |address: Value| {
        let object = &body[alias::object(module, body, address)];
        object.op == Op::SlotAddr || object.is_allocation()
    };
    match node.op {
        Op::Guard | Op::Leave => Kind::Exit,
        Op::Load | Op::Store if node.mem_flags().is_volatile() => Kind::Irreversible,
        Op::Store if is_own(node.a()) => Kind::Unseen,
        Op::Store if node.mem_flags().is_plain() => Kind::Store,
        Op::Call if node.is_allocation() && !node.call_flags().intersects(OBSERVED) => Kind::Allocation,
        Op::Store | Op::Call | Op::TailCall => Kind::Irreversible,
        op if op.uses_float_environment() || Reach::of(module, node) == Reach::Writes => Kind::Irreversible,
        _ => Kind::Unseen,
    }
}

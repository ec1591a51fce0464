//! What the optimizer does to single nodes while a sweep copies them.
//!
//! The sweep goes down the dominator tree, so whatever was learned in the blocks above holds for the node at hand.
//! [`memory`] knows what loads and stores have seen, and [`facts`] which way branches went. [`builtins`] and
//! [`read_only`] need no context. Each result is folded at once, so one sweep follows a whole chain of consequences.

mod address;
mod builtins;
mod facts;
mod flags;
mod load_combining;
mod memory;
mod read_only;
mod store_combining;

use alloc::vec::Vec;

use ir_core::{Block, CallFlags, Copier, Emitter, Module, Node, NodeWriter, Op, OpClass, Rewrite, Symbol, Type, Value};

use self::facts::Facts;
use self::memory::Memory;
use crate::speculation::{Check, Sightings};
use crate::{Expansions, Job, Passes};

/// The scratch memory of [`Simplify`].
#[derive(Debug, Default)]
pub(crate) struct Simplifier {
    memory: Memory,
    facts: Facts,
    /// The first node of the nearest loop header that dominates the current block.
    loop_start: Option<Value>,
    scopes: Vec<Scope>,
    /// What the latest sweep has come across.
    pub sightings: Sightings,
}

/// The state when an open block was entered.
#[derive(Clone, Copy, Debug)]
struct Scope {
    memory: u32,
    facts: u32,
    loop_start: Option<Value>,
}

/// The passes that a [`Simplify`] runs, and those that need its [`Sightings`].
pub(crate) const PASSES: Passes = Passes::MEM2REG
    .union(Passes::LOADS)
    .union(Passes::DEAD_STORES)
    .union(Passes::FACTS)
    .union(Passes::BUILTINS)
    .union(Passes::ADDRESSES)
    .union(Passes::FLAGS)
    .union(Passes::COMBINING)
    .union(Passes::THREADING)
    .union(crate::rounds::FOR_CHECKS)
    .union(Passes::RECURSION)
    .union(Passes::SINKING);

impl Simplifier {
    /// The rewrite for one sweep.
    pub(crate) fn rewrite<'a>(&'a mut self, Job { module, symbol, passes, expansions }: Job<'a>) -> Simplify<'a> {
        self.sightings = Sightings::default();
        Simplify { state: self, module, symbol, passes, expansions }
    }
}

pub(crate) struct Simplify<'a> {
    state: &'a mut Simplifier,
    module: &'a Module,
    symbol: Symbol,
    passes: Passes,
    expansions: Option<Expansions<'a>>,
}

impl Rewrite for Simplify<'_> {
    #[inline]
    fn promotes_slots(&self) -> bool {
        self.passes.contains(Passes::MEM2REG)
    }

    #[inline]
    fn threads_jumps(&self) -> bool {
        self.passes.contains(Passes::THREADING)
    }

    #[inline]
    fn enter(&mut self, copy: &mut Copier<'_>, block: Block) {
        let Simplifier { memory, facts, loop_start, scopes, .. } = &mut *self.state;
        if block == Block::ENTRY {
            if copy.has_extra_entry {
                self.passes -= Passes::LOADS | Passes::FACTS;
            }
            memory.reset(copy.source.block_count(), self.passes);
            facts.reset(copy.source.block_count());
        }
        scopes.push(Scope { memory: memory.len(), facts: facts.len(), loop_start: *loop_start });
        match *copy.source.predecessors(block) {
            [from] => {
                memory.enter_from(from, block);
                facts.enter_from(copy, from, block);
            }
            ref predecessors => {
                let is_header = predecessors.iter().any(|&from| copy.dominators.is_retreating(from, block));
                memory.enter_join(predecessors, block, is_header);
                if is_header {
                    let out = copy.out.body();
                    *loop_start = Some(Value::from_u32(out.node_span(copy.out.current()).start));
                }
            }
        }
    }

    #[inline]
    fn leave(&mut self) {
        let scope = self.state.scopes.pop().expect("a block is left once for each time that it is entered");
        self.state.memory.truncate(scope.memory);
        self.state.facts.truncate(scope.facts);
        self.state.loop_start = scope.loop_start;
    }

    #[inline]
    fn node(&mut self, copy: &mut Copier<'_>, _: Value, node: Node) -> Value {
        match node.op {
            Op::SDiv | Op::SRem if let Some(unsigned) = copy.out.unsigned_division(&node) => {
                self.unsigned_division(copy.out, unsigned)
            }
            Op::UDiv | Op::URem => self.unsigned_division(copy.out, node),
            Op::Select => {
                let condition = fold_flags(self.passes, copy.out, node.a());
                emit(self.expansions, copy.out, node.with_operands(&[condition]))
            }
            Op::Or
                if self.combines_bytes()
                    && let Some((load, swaps)) = load_combining::find(copy.out, &node) =>
            {
                let mut word = self.state.memory.load(self.module, copy, load);
                if swaps {
                    word = emit(self.expansions, copy.out, Node::new(Op::Bswap, load.ty, &[word]));
                }
                copy.out.resize(Op::Zext, node.ty, word)
            }
            Op::Bitcast => {
                self.state.sightings.has_float_bits |= copy.out.body().ty(node.a()).is_float() && node.ty.is_int();
                emit(self.expansions, copy.out, node)
            }
            op if op.class() <= OpClass::Pinned => emit(self.expansions, copy.out, node),
            _ => self.effect(copy, node),
        }
    }

    #[inline]
    fn terminator(&mut self, copy: &mut Copier<'_>, block: Block, node: Node) -> Node {
        self.state.memory.end_block(self.module, copy.out, block, node.op);
        if node.op != Op::Branch {
            self.state.sightings.has_guards |= node.op == Op::Leave;
            // With nothing before it, an `Unreachable` is no failed check.
            let reports = || copy.source.node_span(block).len > 1;
            self.state.sightings.has_dead_ends |= node.op == Op::Raise || node.op == Op::Unreachable && reports();
            return node;
        }
        let node = node.map_operands(|condition| fold_flags(self.passes, copy.out, condition));
        if !self.passes.contains(Passes::FACTS) {
            return node;
        }
        match self.state.facts.branch(copy.out.body(), block, node.a()) {
            Some(outcome) => node.map_operands(|_| copy.out.constant(Type::Bool, outcome.into())),
            None => node,
        }
    }
}

impl Simplify<'_> {
    /// A processor without vectors may be slow to access any address.
    #[inline]
    fn combines_bytes(&self) -> bool {
        self.passes.contains(Passes::COMBINING) && self.expansions.is_some_and(|target| target.vector_bits() > 0)
    }

    #[inline]
    fn effect(&mut self, copy: &mut Copier<'_>, mut node: Node) -> Value {
        let Simplifier { memory, facts, loop_start, sightings, .. } = &mut *self.state;
        match node.op {
            Op::Load | Op::Store if !node.mem_flags().is_volatile() => {
                node = copy.out.fold_address(node);
                if self.passes.contains(Passes::ADDRESSES) {
                    node = address::regroup(copy.out, node, *loop_start);
                }
                if node.op == Op::Store {
                    return self.store(copy, node);
                }
                if self.passes.contains(Passes::LOADS)
                    && let Some(constant) = read_only::load(self.module, copy.out, &node)
                {
                    return constant;
                }
                return memory.load(self.module, copy, node);
            }
            Op::ThreadAddr => return memory.thread_address(copy, node),
            op if op.is_inert() => {
                if op == Op::LifetimeStart {
                    memory.start_lifetime();
                }
                return copy.out.push(node);
            }
            Op::Call if node.is_allocation() => sightings.has_allocations = true,
            Op::Call if !node.call_flags().contains(CallFlags::HANDLED) => {
                if self.passes.contains(Passes::BUILTINS)
                    && let Some(result) = builtins::expand(self.module, copy.out, &node)
                {
                    return result;
                }
                let callee = &copy.out.body()[copy.out.body().operand_list(&node)[0]];
                sightings.has_recursion |= callee.op == Op::SymbolAddr && callee.symbol() == self.symbol;
            }
            _ if let Some(Check { condition, passes_if }) = Check::of(copy.out.body(), &node) => {
                if self.passes.contains(Passes::FACTS) && facts.check(copy.out.body(), condition, passes_if) {
                    return condition;
                }
                sightings.has_guards |= node.op == Op::Guard;
                sightings.has_dead_ends |= node.op == Op::TrapIf;
            }
            Op::GuardedLoad | Op::GuardedStore if !node.mem_flags().is_volatile() => {
                return memory.guarded_access(self.module, copy, node);
            }
            Op::TrappingSDiv | Op::TrappingUDiv | Op::TrappingSRem | Op::TrappingURem => {
                return self.trapping_division(copy, &node);
            }
            _ => {}
        }
        memory.other_effect(self.module, &node);
        emit(self.expansions, copy.out, node)
    }

    #[inline]
    fn store(&mut self, copy: &mut Copier<'_>, mut store: Node) -> Value {
        while self.combines_bytes()
            && let Some((wider, swaps)) = store_combining::join(copy.out, &store)
        {
            let swap = Node::new(Op::Bswap, copy.out.ty(wider.b()), &[wider.b()]);
            store =
                if swaps { wider.with_operands(&[wider.a(), emit(self.expansions, copy.out, swap)]) } else { wider };
        }
        self.state.memory.store(self.module, copy, store)
    }

    #[inline(never)]
    fn unsigned_division(&self, out: &mut Emitter, node: Node) -> Value {
        match self.expansions {
            Some(expansions) if self.state.loop_start.is_some() => expansions.emit_in_loop(out, node),
            expansions => emit(expansions, out, node),
        }
    }

    #[inline(never)]
    fn trapping_division(&mut self, copy: &mut Copier<'_>, node: &Node) -> Value {
        let (checks, division) = crate::trapping_division::expand(copy.out, node);
        checks.into_iter().flatten().for_each(|check| _ = self.effect(copy, check));
        self.node(copy, Value::NONE, division)
    }
}

#[inline]
fn emit(expansions: Option<Expansions<'_>>, out: &mut Emitter, node: Node) -> Value {
    match expansions {
        Some(expansions) => expansions.emit(out, node),
        None => out.emit(node),
    }
}

#[inline]
fn fold_flags(passes: Passes, out: &mut Emitter, condition: Value) -> Value {
    passes.contains(Passes::FLAGS).then(|| flags::fold(out, condition)).flatten().unwrap_or(condition)
}

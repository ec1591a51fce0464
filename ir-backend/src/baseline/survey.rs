//! The backward walk: counts uses, drops dead nodes and empty blocks, and refuses what only the pipeline can do.
//!
//! The blocks stay in their stored order if each comes after its dominators, and otherwise take the tree's preorder. So
//! every use is seen before its definition. O(n).

use alloc::vec::Vec;
use core::hint::select_unpredictable;

use cranelift_entity::packed_option::PackedOption;
use ir_core::analysis::Dominators;
use ir_core::machine::{Obstacle, RegSet, Unit};
use ir_core::{Block, Body, CallFlags, Convention, EntityRef, EntityVec, Node, Op, OpClass, Type, Value, op_table};

use super::arithmetic::index_shift;
use super::conditions::underlying_condition;
use super::loops::{Interval, LoopForest};
use super::memory::block_routine;
use super::needs::{Needs, Platform};
use super::values::{Accesses, Place, Position, Role, ValueState};
use crate::STACK_ALIGN;
use crate::select::without_references;

/// A use counts four times as much for each loop around it, up to this many.
const MAX_WEIGHED_DEPTH: u32 = 8;
/// The types that fit no register of the tier, with a bit for each.
const UNFIT_TYPES: u32 = 1 << Type::I128 as u32 | u32::MAX << Type::SCALARS.len();

/// What the survey does with a node. These are few, so that it takes one jump to get there.
#[derive(Clone, Copy)]
enum Kind {
    Ignored,
    Slot,
    Jump,
    Load,
    Store,
    Branch,
    Sum,
    Comparison,
    Conversion,
    Arithmetic,
    Other,
}

const KINDS: [Kind; Op::ALL.len()] = op_table!(|op| match op {
    Op::Const | Op::SymbolAddr | Op::LifetimeStart | Op::LifetimeEnd | Op::Nop => Kind::Ignored,
    Op::SlotAddr => Kind::Slot,
    Op::Jump => Kind::Jump,
    Op::Load => Kind::Load,
    Op::Store => Kind::Store,
    Op::Branch => Kind::Branch,
    Op::Add => Kind::Sum,
    Op::ICmp => Kind::Comparison,
    Op::Sext | Op::Zext | Op::Trunc => Kind::Conversion,
    Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::AShr => Kind::Arithmetic,
    _ => Kind::Other,
});

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct BlockState {
    /// The block whose code runs when this one is jumped to: another, if this one only jumps. An unreachable one has
    /// none, and neither has one that the survey has yet to reach.
    pub target: PackedOption<Block>,
    /// Where the last block that goes back to it ends, or 0.
    loop_end: Position,
    /// Whether it dominates such a block.
    is_header: bool,
    pub feeds_phis: bool,
}

#[derive(Debug, Default)]
pub(super) struct Survey {
    pub values: EntityVec<Value, ValueState>,
    pub blocks: EntityVec<Block, BlockState>,
    /// The blocks that have code, and their nodes that have, both from the last to the first.
    pub layout: Vec<Block>,
    pub steps: Vec<Value>,
    /// The phis, the values that are used outside their blocks, and the addresses of the slots.
    pub homeless: Vec<Value>,
    pub loops: LoopForest,
    /// For each position from the last to the first, how many calls follow it.
    later_calls: Vec<u32>,
    last_position: Position,
    pub has_labels: bool,
    pub needs: Needs,
    order: Vec<Block>,
    /// The blocks that start the runs after the current block, nearest last, each with the end of the run that it dominates.
    dominated_runs: Vec<(Block, Position)>,
}

impl Survey {
    pub(super) fn run(
        &mut self,
        unit: Unit<'_>,
        platform: &Platform<'_>,
        dominators: &Dominators,
    ) -> Result<(), Obstacle> {
        let body = unit.body;
        self.needs.begin(unit, platform)?;
        self.values.reset(body.nodes().len(), ValueState::default());
        self.blocks.reset(body.block_count(), BlockState::default());
        self.layout.clear();
        self.steps.clear();
        self.homeless.clear();
        self.loops.clear();
        self.later_calls.clear();
        self.dominated_runs.clear();
        // A node ends at most one stretch.
        (self.last_position, self.has_labels) = (body.nodes().len() as Position, false);

        let mut order = core::mem::take(&mut self.order);
        order.clear();
        order.extend(body.blocks().filter(|&block| dominators.is_reachable(block)));
        let is_stored_in_order = order.iter().all(|&block| dominators.idom(block) <= block);
        let blocks = if is_stored_in_order { &order } else { dominators.preorder() };
        let mut values = core::mem::take(&mut self.values);
        let mut surveyor = Surveyor { unit, platform, dominators, survey: self, depth: 0, calls: 0, verdict: Ok(()) };
        let mut types = surveyor.blocks(blocks, body.nodes(), values.as_mut_slice());
        if order.len() < body.block_count() {
            types |= surveyor.unreachable_leaves();
        }
        let (verdict, unfit) = (surveyor.verdict, types & UNFIT_TYPES);
        (self.order, self.values) = (order, values);
        if unfit != 0 {
            return Err(Obstacle::Type(Type::ALL[unfit.trailing_zeros() as usize]));
        }
        verdict.and_then(|()| self.needs.check_pins(platform))
    }

    /// Every position.
    pub(super) fn everywhere(&self) -> Interval {
        Interval { start: self.last_position + 1 - self.later_calls.len() as Position, end: self.last_position }
    }

    /// Whether a call lies within an interval.
    #[inline]
    pub(super) fn has_call(&self, Interval { start, end }: Interval) -> bool {
        let later_calls = |position: Position| self.later_calls[(self.last_position - position) as usize];
        later_calls(start) != later_calls(end)
    }
}

/// The place that the survey has come to.
#[derive(Clone, Copy)]
struct Here {
    position: Position,
    weight: u32,
    block_end: Position,
    /// The end of the blocks that follow without a gap, and that this one dominates.
    dominated_end: Position,
}

impl Here {
    #[inline(always)]
    fn mention(self, state: &mut ValueState, role: Role, until: Position) {
        state.uses += 1;
        state.role = role;
        state.weight = state.weight.saturating_add(self.weight);
        state.end = state.end.max(until);
    }

    #[inline(always)]
    fn count(self, values: &mut [ValueState], operand: Value, role: Role) {
        let state = &mut values[operand.index()];
        self.mention(state, role, self.position);
        state.accesses = Accesses::ESCAPES;
    }

    /// Counts the address of a load or a store. If that is a variable, the `accessed` value may become its alias.
    #[inline(always)]
    fn count_address<'v>(
        self,
        values: &'v mut [ValueState],
        nodes: &[Node],
        access: &Node,
        accessed: Value,
    ) -> &'v mut ValueState {
        let alias_end = values[accessed.index()].end;
        let may_be_alias = (nodes[access.a().index()].op == Op::SlotAddr) & (alias_end <= self.block_end);
        let state = &mut values[access.a().index()];
        self.mention(state, Role::Address, select_unpredictable(may_be_alias, alias_end, 0).max(self.position));
        state.accesses.add(nodes[accessed.index()].ty, (access.offset() == 0) & access.mem_flags().is_plain());
        state
    }

    /// Whether a value's only use is in this stretch, where its operands are sure to be in place.
    #[inline(always)]
    fn can_defer(self, state: &ValueState) -> bool {
        (state.uses == 1) & (state.end == self.position)
    }
}

struct Surveyor<'a> {
    unit: Unit<'a>,
    platform: &'a Platform<'a>,
    dominators: &'a Dominators,
    survey: &'a mut Survey,
    /// How many loops the current block is in.
    depth: u32,
    /// How many calls follow.
    calls: u32,
    /// The first obstacle.
    verdict: Result<(), Obstacle>,
}

impl Surveyor<'_> {
    /// Goes on to the stretch before.
    #[inline]
    fn next_position(&mut self) -> Position {
        self.survey.later_calls.push(self.calls);
        self.survey.everywhere().start
    }

    /// Returns a bit for the type of each node. As parameters, the two arrays are known to be apart from all else.
    #[inline(never)]
    fn blocks(&mut self, blocks: &[Block], nodes: &[Node], values: &mut [ValueState]) -> u32 {
        let (values, mut types) = (&mut values[..nodes.len()], 0);
        for &block in blocks.iter().rev() {
            types |= self.block(block, nodes, values);
            if self.verdict.is_err() {
                break;
            }
        }
        types
    }

    #[inline(always)]
    fn block(&mut self, block: Block, nodes: &[Node], values: &mut [ValueState]) -> u32 {
        let (body, position) = (self.unit.body, self.next_position());
        let (onward, feeds_phis) = self.edges(block, nodes, position);
        let (weight, dominated_end) =
            (1 << (2 * self.depth.min(MAX_WEIGHED_DEPTH)), self.dominated_end(block, position));
        let mut here = Here { position, weight, block_end: position, dominated_end };
        if feeds_phis {
            self.phi_operands(block, here, values);
        }
        let (first_step, span, mut types) = (self.survey.steps.len(), body.node_span(block).range(), 0);
        for (index, node) in nodes[..span.end].iter().enumerate().skip(span.start).rev() {
            types |= 1 << node.ty as u32;
            self.node(&mut here, Value::new(index), node, nodes, values);
        }

        let Survey { blocks, steps, layout, loops, has_labels, .. } = &mut *self.survey;
        let has_label = body.label(block).is_some();
        let is_landing = (block == Block::ENTRY) | (has_label & self.unit.options.landing_pads);
        let has_phis = nodes[span.start].op == Op::Phi;
        let only_jumps = (steps.len() == first_step + 1) & (nodes[span.end - 1].op == Op::Jump);
        let state = &mut blocks[block];
        if only_jumps & onward.is_some() & !(feeds_phis | has_phis | is_landing) {
            steps.pop();
            state.target = onward;
        } else {
            layout.push(block);
            (state.target, state.feeds_phis) = (block.into(), feeds_phis);
        }
        *has_labels |= has_label;
        if state.loop_end != 0 {
            loops.add(Interval { start: here.position, end: state.loop_end });
            self.depth -= u32::from(state.is_header);
        }
        types
    }

    /// Notes the edges that go back. Gives the target of the last successor, and whether any successor has phis.
    #[inline(always)]
    fn edges(&mut self, block: Block, nodes: &[Node], end: Position) -> (PackedOption<Block>, bool) {
        let (body, mut onward, mut feeds_phis) = (self.unit.body, None.into(), false);
        for &successor in body.successors(block) {
            let state = &mut self.survey.blocks[successor];
            onward = state.target;
            if onward.is_none() {
                state.loop_end = state.loop_end.max(end);
                let is_new_header = !state.is_header && self.dominators.dominates(successor, block);
                state.is_header |= is_new_header;
                self.depth += u32::from(is_new_header);
            }
            feeds_phis |= nodes[body.node_span(successor).start as usize].op == Op::Phi;
        }
        (onward, feeds_phis)
    }

    #[inline(always)]
    fn dominated_end(&mut self, block: Block, mut end: Position) -> Position {
        let runs = &mut self.survey.dominated_runs;
        while let Some((_, run_end)) = runs.pop_if(|&mut (next, _)| self.dominators.dominates(block, next)) {
            end = run_end;
        }
        runs.push((block, end));
        end
    }

    #[inline(never)]
    fn phi_operands(&mut self, block: Block, here: Here, values: &mut [ValueState]) {
        let body = self.unit.body;
        for (successor, position) in body.edges(block) {
            for phi in body.phis(successor) {
                here.count(values, body.operand_list(&body[phi])[position], Role::Value);
            }
        }
        // No moves can be put on the edge to a label.
        if body[body.terminator(block)].op == Op::IndirectJump {
            self.verdict = Err(Obstacle::Operation(Op::Phi));
        }
    }

    #[inline(always)]
    fn node(&mut self, here: &mut Here, value: Value, node: &Node, nodes: &[Node], values: &mut [ValueState]) {
        let own = values[value.index()];
        let is_deferred = match KINDS[node.op as usize] {
            Kind::Ignored => return,
            Kind::Slot => return self.survey.homeless.push(value),
            Kind::Jump => false,
            Kind::Load if own.uses != 0 || node.is_required() => {
                let variable = here.count_address(values, nodes, node, value);
                (variable.start, variable.is_defined) = (here.position, false);
                false
            }
            Kind::Store => {
                here.count(values, node.b(), Role::Value);
                let variable = here.count_address(values, nodes, node, node.b());
                // Before a store that dominates every load, another is dead.
                variable.start = select_unpredictable(variable.is_defined, variable.start, here.position);
                variable.is_defined |= variable.end <= here.dominated_end;
                false
            }
            Kind::Branch => {
                here.count(values, underlying_condition(self.unit.body, node.a()).0, Role::Branch);
                false
            }
            Kind::Sum if own.uses != 0 => {
                let is_second = matches!(nodes[node.b().index()].op, Op::Shl | Op::Mul);
                here.count(values, node.a(), select_unpredictable(is_second, Role::Value, Role::Index));
                here.count(values, node.b(), select_unpredictable(is_second, Role::Index, Role::Value));
                here.can_defer(&own) & (own.role == Role::Address)
            }
            Kind::Comparison if own.uses != 0 => {
                here.count(values, node.a(), Role::Value);
                here.count(values, node.b(), Role::Value);
                here.can_defer(&own) & matches!(own.role, Role::Branch | Role::Selector)
            }
            Kind::Conversion if own.uses != 0 => {
                here.count(values, node.a(), Role::Value);
                false
            }
            Kind::Arithmetic if own.uses != 0 && own.role != Role::Index => {
                here.count(values, node.a(), Role::Value);
                here.count(values, node.b(), Role::Value);
                false
            }
            _ => {
                // A copy, so that the place can stay in registers.
                let mut there = *here;
                let verdict = self.other_node(&mut there, value, node, values);
                return (here.position, self.verdict) = (there.position, self.verdict.and(verdict));
            }
        };
        let state = &mut values[value.index()];
        state.start = here.position;
        if is_deferred {
            state.place = Place::Deferred;
        } else {
            self.survey.steps.push(value);
            if own.end > here.block_end {
                self.survey.homeless.push(value);
            }
        }
    }

    #[inline(never)]
    fn other_node(
        &mut self,
        here: &mut Here,
        value: Value,
        node: &Node,
        values: &mut [ValueState],
    ) -> Result<(), Obstacle> {
        let (body, survey) = (self.unit.body, &mut *self.survey);
        let own = &mut values[value.index()];
        if node.op.is_leaf() || (own.uses == 0 && !node.is_required() && node.op != Op::Phi) {
            return Ok(());
        }
        if node.op == Op::StackLimit {
            // The prologue computes the operand by itself.
            return survey.needs.add_stack_limit(body, value);
        }
        own.start = here.position;
        if own.end > here.block_end || node.op == Op::Phi {
            survey.homeless.push(value);
        }
        let is_deferred = here.can_defer(own)
            && match own.role {
                Role::Index => index_shift(body, node).is_some(),
                Role::Branch => node.op == Op::FCmp,
                _ => false,
            };
        if is_deferred {
            own.place = Place::Deferred;
        } else if node.op.class() == OpClass::Pinned {
            return Ok(());
        } else {
            survey.steps.push(value);
        }

        let mut operands = body.operands(node);
        if let Some(role) = self.note_needs(here, node, values)? {
            here.count(values, underlying_condition(body, operands[0]).0, role);
            operands = &operands[1..];
        }
        operands.iter().for_each(|&operand| here.count(values, operand, Role::Value));
        Ok(())
    }

    /// Notes what a node needs beyond its operands. Gives the role of the first, if that is a condition to be tested.
    #[inline(always)]
    fn note_needs(
        &mut self,
        here: &mut Here,
        node: &Node,
        values: &mut [ValueState],
    ) -> Result<Option<Role>, Obstacle> {
        let (Unit { module, body, .. }, needs) = (self.unit, &mut self.survey.needs);
        match node.op {
            Op::Call if node.call_flags().contains(CallFlags::STACK_MAP) => {
                check_references(body, node)?;
                needs.add_call(self.platform, &without_references(&module[node.sig()]))?;
                self.pass_call(here);
            }
            Op::Call => {
                needs.add_call(self.platform, &module[node.sig()])?;
                self.pass_call(here);
            }
            // The platform's unwinder restores only the registers that C preserves.
            Op::Catch if body.catcher(node).personality.is_some() => {
                needs.frame.clobbered |= RegSet::ALL - self.platform.rules(Convention::C)?.preserved;
            }
            Op::MemCopy | Op::MemMove | Op::MemFill => {
                if let Some(routine) = block_routine(body, node) {
                    needs.add_call(self.platform, &routine.signature(module.pointer()))?;
                    self.pass_call(here);
                }
            }
            Op::Return if needs.returns_first_param() => {
                here.count(values, Value::new(0), Role::Value);
            }
            Op::TailCall => needs.add_tail_call(self.unit, self.platform, node)?,
            Op::TrapIf => return Ok(Some(Role::Branch)),
            Op::Select | Op::BranchlessSelect if !node.ty.is_float() => return Ok(Some(Role::Selector)),
            Op::Guard => {
                needs.has_exits = true;
                return Ok(Some(Role::Branch));
            }
            Op::Leave | Op::GuardedLoad | Op::GuardedStore => needs.has_exits = true,
            Op::FrameAddr => needs.frame.has_pointer = true,
            Op::ReadReg if node.reg() == self.platform.roles.stack_pointer => {}
            Op::ReadReg | Op::WriteReg => needs.frame.pinned = needs.frame.pinned.with(node.reg()),
            Op::Bind => needs.frame.pinned |= node.home().map(|home| home.base).into(),
            Op::Return | Op::Switch | Op::IndirectJump | Op::Unreachable | Op::Opaque | Op::Trap => {}
            Op::Catch | Op::Raise | Op::Fence | Op::Prefetch | Op::SpinHint | Op::StreamStore => {}
            Op::PureCode => return Err(Obstacle::Operation(node.op)),
            op if op.is_pure() || op.is_atomic_access() || op.unchecked_division().is_some() => {}
            op => return Err(Obstacle::Operation(op)),
        }
        Ok(None)
    }

    /// The results of a call belong to the stretch after it, and its operands to the one before.
    #[inline]
    fn pass_call(&mut self, here: &mut Here) {
        self.calls += 1;
        here.position = self.next_position();
    }

    /// A leaf is available everywhere, even if no path leads to the block that holds it. Returns their types.
    #[cold]
    fn unreachable_leaves(&mut self) -> u32 {
        let (body, mut types) = (self.unit.body, 0);
        let unreachable = body.blocks().filter(|&block| !self.dominators.is_reachable(block));
        for leaf in unreachable.flat_map(|block| body.values(block)).filter(|&value| body[value].op.is_leaf()) {
            types |= 1 << body.ty(leaf) as u32;
            self.survey.homeless.extend((body[leaf].op == Op::SlotAddr).then_some(leaf));
        }
        types
    }
}

/// Refuses a stack map that the pipeline has an error for.
#[cold]
fn check_references(body: &Body, call: &Node) -> Result<(), Obstacle> {
    let slot =
        body.operand_list(call)[1..].last().map(|&address| &body[address]).filter(|node| node.op == Op::SlotAddr);
    let is_fit = slot.is_some_and(|node| body.slots()[node.slot()].align <= STACK_ALIGN);
    if is_fit { Ok(()) } else { Err(Obstacle::Frame) }
}

//! Writes a function with copies of its callees in place of the calls that the plan chose.

use alloc::vec::Vec;

use ir_core::{
    Block, BlockRef, Body, CallFlags, Emitter, EntityRef, EntityVec, InlineTree, InlinedCall, InlinedCallData, Module,
    Node, Op, OpClass, Passing, Slot, SlotData, SourceLoc, Span, Symbol, Type, Value,
};

use super::InlinePlan;
use super::handlers::Handler;
use super::restart::Restart;
use super::restart_plan::Mark;
use super::summary::Site;

/// A slot of a body that has not been swept is taken for a variable up to this size, and gets no lifetime.
const MAX_VARIABLE_BYTES: u32 = 8;

/// A value of one copy of a function: an index into [`Inliner::values`].
#[derive(Clone, Copy)]
pub(super) struct Source(pub usize);

/// One copy of a function that is being written. Values, blocks and slots are numbered from a base.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub function: Symbol,
    first_value: usize,
    first_block: usize,
    first_slot: usize,
    /// Where its entries in [`Inliner::exits`] begin.
    first_exit: usize,
    /// Where its entries in [`Inliner::live_slots`] begin.
    first_live_slot: usize,
    /// The block and the node to copy next, and the first of its sites and of its marks that have not been passed.
    pub block: Block,
    pub next: Value,
    next_site: usize,
    next_mark: usize,
    /// Where its caller goes on.
    continuation: BlockRef,
    /// Where its exceptions go, if it is inside a handled call.
    pub handler: Option<Handler>,
    /// Where its guards lead, if it is inlined and has any.
    pub restart: Option<Restart>,
    /// The stack pointer on entry, if the function changes it.
    saved_stack: Option<Value>,
    /// The call that it stands for, and where the calls begin that have been inlined into it before.
    call: Option<InlinedCall>,
    first_call: usize,
    /// The key of the location that its nodes get if they have none of their own.
    pub inherited_location: Option<SourceLoc>,
}

impl Frame {
    pub(super) fn source(&self, value: Value) -> Source {
        Source(self.first_value + value.index())
    }

    /// A function that is compiled by itself keeps its exits.
    fn marks<'a>(&self, plan: &'a InlinePlan) -> &'a [Mark] {
        if self.restart.is_some() { plan.marks(self.function) } else { &[] }
    }

    /// What one of its body's inlined calls, or else the body itself, has become.
    fn inlined_call(&self, own: Option<InlinedCall>) -> Option<InlinedCall> {
        own.map(|own| InlinedCall::new(self.first_call + own.index())).or(self.call)
    }
}

/// Copies callees into their callers.
#[derive(Default)]
pub struct Inliner {
    pub(super) out: Emitter,
    /// The callers of the function being copied, outermost first. Each has stopped at its call.
    callers: Vec<Frame>,
    /// What each value has become, or `NONE` so far: a body may store a node after its users.
    pub(super) values: Vec<Value>,
    /// Calls cut a block in pieces. These are the first and the last piece of each.
    blocks: Vec<(BlockRef, BlockRef)>,
    /// The pieces from which the open frames return, each with its results in `results`.
    exits: Vec<(BlockRef, Span)>,
    results: Vec<Source>,
    /// The addresses of the open frames' slots whose lifetimes end with their frame.
    live_slots: Vec<Value>,
    /// The operands of the `Catch` nodes that the open frames' calls get.
    pub(super) catchers: Vec<Value>,
    /// The blocks that undo the open frames' stores.
    pub(super) undo_blocks: Vec<BlockRef>,
    /// Whether each slot of the latest callee has a `LifetimeStart` there.
    has_own_lifetime: EntityVec<Slot, bool>,
    /// What is filled in at the end: parameters with their arguments, operands, and the inputs of phis.
    late_params: Vec<(Source, Source)>,
    pub(super) late_operands: Vec<(Value, usize, Source)>,
    phis: Vec<(Value, Span)>,
    phi_inputs: Vec<(BlockRef, Source)>,
    tree: InlineTree,
}

impl Inliner {
    /// If `plan`, which must be for `module`, inlines anything into `function`, writes the result to `into` and
    /// returns true.
    pub fn run(&mut self, module: &Module, plan: &InlinePlan, function: Symbol, into: &mut Body) -> bool {
        if !plan.sites(function).iter().any(|site| site.is_inlined) {
            return false;
        }
        self.values.clear();
        self.blocks.clear();
        self.results.clear();
        self.phi_inputs.clear();
        self.catchers.clear();
        self.tree.clear();
        let entry = self.out.begin(body_of(module, function).sig());
        let mut frame = self.open_frame(module, function, entry, None);
        loop {
            if let Some(callee) = self.copy_until_call(module, plan, &mut frame) {
                frame = self.enter(module, plan, frame, callee);
                continue;
            }
            self.collect_phi_inputs(body_of(module, frame.function), &frame);
            self.add_restart(module, &frame, frame.marks(plan));
            let Some(caller) = self.callers.pop() else { break };
            frame = self.leave(module, &frame, caller);
        }
        self.resolve();
        self.out.finish(into).expect("copies of valid bodies make a valid one");
        if into.has_locations() {
            into.set_inline_tree(&self.tree);
        }
        true
    }

    fn open_frame(&mut self, module: &Module, function: Symbol, entry: BlockRef, call: Option<InlinedCall>) -> Frame {
        let body = body_of(module, function);
        let frame = Frame {
            function,
            first_value: self.values.len(),
            first_block: self.blocks.len(),
            first_slot: self.out.body().slots().len(),
            first_exit: self.exits.len(),
            first_live_slot: self.live_slots.len(),
            block: Block::ENTRY,
            next: Value::new(0),
            next_site: 0,
            next_mark: 0,
            continuation: self.out.block(),
            handler: None,
            restart: None,
            saved_stack: None,
            call,
            first_call: self.tree.calls.len(),
            inherited_location: None,
        };
        for &earlier in body.inline_tree().into_iter().flat_map(|tree| tree.calls.values()) {
            self.tree.calls.push(InlinedCallData { caller: frame.inlined_call(earlier.caller), ..earlier });
        }
        self.values.resize(frame.first_value + body.nodes().len(), Value::NONE);
        for block in body.blocks() {
            let first = if block == Block::ENTRY { entry } else { self.out.block() };
            self.blocks.push((first, first));
        }
        for &slot in body.slots().values() {
            self.out.slot(slot);
        }
        frame
    }

    /// Copies nodes up to the end of the body, or up to a call that is inlined, whose callee it returns.
    fn copy_until_call(&mut self, module: &Module, plan: &InlinePlan, frame: &mut Frame) -> Option<Symbol> {
        let (body, sites) = (body_of(module, frame.function), plan.sites(frame.function));
        let depth = self.callers.iter().rev().take_while(|caller| caller.function == frame.function).count();
        let is_deepest = plan.summary(frame.function).is_some_and(|summary| depth > summary.nested_copies);
        let stays = |site: &&Site| !site.is_inlined || (is_deepest && site.callee == frame.function);
        frame.next_site += sites[frame.next_site..].iter().take_while(stays).count();
        let site = sites.get(frame.next_site);
        let end = site.map_or(body.nodes().len(), |site| site.call.index() + 1);
        let marks = frame.marks(plan);
        for value in (frame.next.index()..end).map(Value::new) {
            if !self.out.is_open() {
                frame.block = Block::new(frame.block.index() + 1);
                self.out.start(self.blocks[frame.first_block + frame.block.index()].0);
                if let Some(label) = body.label(frame.block) {
                    self.out.set_label(label);
                }
            }
            let location = self.location_key(body, frame, value);
            self.out.set_location(location);
            if let Some(&mark) = marks.get(frame.next_mark).filter(|mark| mark.node == value) {
                frame.next_mark += 1;
                if self.copy_marked(body, frame, marks, mark) {
                    continue;
                }
            }
            if site.is_some_and(|site| site.call == value) {
                frame.next = value;
                frame.next_site += 1;
            } else if let Some(node) = self.plain_copy(&body[value], frame) {
                self.values[frame.source(value).0] = self.out.push(node);
            } else {
                self.copy_node(module, body, frame, value);
            }
        }
        site.map(|site| site.callee)
    }

    #[inline]
    fn location_key(&mut self, body: &Body, frame: &Frame, value: Value) -> Option<SourceLoc> {
        if !body.has_locations() {
            return frame.inherited_location;
        }
        Some(self.tree.key(body.location(value), frame.inlined_call(body.inlined_call(value))))
    }

    /// The copy of a node that only needs new operands, all of which are there.
    #[inline(always)]
    fn plain_copy(&self, node: &Node, frame: &Frame) -> Option<Node> {
        let is_access = (node.op == Op::Store) | (node.op == Op::Load) & !node.mem_flags().is_constant();
        let is_plain = is_access | matches!(node.op.class(), OpClass::Pure | OpClass::Partial);
        is_plain.then(|| node.looked_up(&self.values[frame.first_value..])).flatten()
    }

    pub(super) fn copy_node(&mut self, module: &Module, body: &Body, frame: &Frame, value: Value) {
        let (node, is_inlined) = (body[value], !self.callers.is_empty());
        self.values[frame.source(value).0] = match node.op {
            Op::WideConst | Op::VectorConst => self.out.copy_constant(body, value).expect("it is a constant"),
            Op::SlotAddr => self.out.leaf(node.with_slot(Slot::new(frame.first_slot + node.slot().index()))),
            Op::Const | Op::SymbolAddr => self.out.leaf(node),
            Op::Phi => self.out.phi(node.ty),
            Op::Return if is_inlined => {
                return self.exit(frame, body.operands(&node).iter().map(|&result| frame.source(result)));
            }
            // The caller's check covers the frame that they now share.
            Op::StackLimit if is_inlined => return,
            Op::TailCall if is_inlined => {
                let call = self.append(body, frame, Inliner::as_call(module, frame, node));
                return self.return_results(module, frame, call);
            }
            // An exit that gets here lies behind a cut.
            Op::Guard if is_inlined => return,
            Op::Leave if is_inlined => self.out.terminate(Node::new(Op::Unreachable, Type::Void, &[]), []),
            Op::Call if frame.handler.is_some() => return self.copy_call_under_handler(module, body, frame, value),
            Op::Result if self.values[frame.source(value).0] != Value::NONE => return,
            Op::Catch => return self.copy_catch(module, body, frame, node),
            // Memory that is constant while the callee runs need not be so while the caller does.
            _ if is_inlined && let Some(node) = crate::alias::without_constancy(&node) => {
                self.append(body, frame, node)
            }
            _ => self.append(body, frame, node),
        };
    }

    /// Appends a node with the new values of its operands.
    pub(super) fn append(&mut self, body: &Body, frame: &Frame, node: Node) -> Value {
        let copy = Value::new(self.out.body().nodes().len());
        let mut position = 0;
        let mut translate = |operand| {
            let source = frame.source(operand);
            if self.values[source.0] == Value::NONE {
                self.late_operands.push((copy, position, source));
            }
            position += 1;
            self.values[source.0]
        };
        let node = match node.op.arity() {
            None => node.with_span(self.out.list(body.operands(&node).iter().copied().map(translate))),
            _ if node.op == Op::Switch => {
                node.map_operands(translate).with_span(self.out.cases(body.cases(&node).iter().copied()))
            }
            _ => node.map_operands(&mut translate),
        };
        if !node.op.is_terminator() {
            return self.out.push(node);
        }
        self.terminate(body, frame, node)
    }

    /// Ends the current piece with a node that has the successors of the frame's block.
    pub(super) fn terminate(&mut self, body: &Body, frame: &Frame, node: Node) -> Value {
        let successors = body.successors(frame.block).iter();
        self.out.terminate(node, successors.map(|block| self.blocks[frame.first_block + block.index()].0))
    }

    /// Starts a copy of `callee` in the piece that `caller` has reached, with its parameters bound to the arguments.
    fn enter(&mut self, module: &Module, plan: &InlinePlan, caller: Frame, callee: Symbol) -> Frame {
        let piece = *self.last_piece_of(&caller);
        let (caller_body, params) = (body_of(module, caller.function), &module[body_of(module, callee).sig()].params);
        let (location, outer) = (caller_body.location(caller.next), caller_body.inlined_call(caller.next));
        let call = self.tree.calls.push(InlinedCallData { callee, location, caller: caller.inlined_call(outer) });
        let mut frame = self.open_frame(module, callee, piece, Some(call));
        frame.inherited_location = self.location_key(caller_body, &caller, caller.next);
        let arguments = &caller_body.operands(&caller_body[caller.next])[1..];
        for (position, (param, &argument)) in params.iter().zip(arguments).enumerate() {
            let (param_source, argument) = (frame.source(Value::new(position)), caller.source(argument));
            self.values[param_source.0] = match &param.passing {
                Passing::Struct(layout) => {
                    self.copy_struct(module.pointer(), SlotData { size: layout.size, align: layout.align }, argument)
                }
                _ => self.values[argument.0],
            };
            if self.values[param_source.0] == Value::NONE {
                self.late_params.push((param_source, argument));
            }
        }
        frame.next = Value::new(params.len());
        frame.handler = self.handler_of_callee(module, caller_body, &caller);
        if let Some(summary) = plan.summary(callee).filter(|summary| summary.has_exits) {
            let shared = self.restart_at(&caller, caller.marks(plan), caller.next).filter(|_| summary.is_pure);
            frame.restart = Some(self.open_restart(plan.marks(callee), shared));
        }
        self.start_lifetimes(module, &frame);
        if plan.summary(callee).is_some_and(|summary| summary.has_alloca) {
            frame.saved_stack = Some(self.out.push(Node::new(Op::StackSave, module.pointer(), &[])));
        }
        self.callers.push(caller);
        frame
    }

    /// Limits the slots of a callee to its call, so that they can share their room with those of other calls.
    fn start_lifetimes(&mut self, module: &Module, frame: &Frame) {
        let body = body_of(module, frame.function);
        let is_in_memory = |(_, data): &(Slot, &SlotData)| body.is_canonical() || data.size > MAX_VARIABLE_BYTES;
        let mut slots = body.slots().iter().filter(is_in_memory).peekable();
        if slots.peek().is_none() {
            return;
        }
        self.has_own_lifetime.reset(body.slots().len(), false);
        for start in body.nodes().iter().filter(|node| node.op == Op::LifetimeStart) {
            self.has_own_lifetime[body[start.a()].slot()] = true;
        }
        for (slot, _) in slots {
            let address = self.slot_until_return(module.pointer(), Slot::new(frame.first_slot + slot.index()));
            if !self.has_own_lifetime[slot] {
                self.out.push(Node::new(Op::LifetimeStart, Type::Void, &[address]));
            }
        }
    }

    /// The address of a slot, whose lifetime will end when the innermost frame does.
    fn slot_until_return(&mut self, pointer: Type, slot: Slot) -> Value {
        let address = self.out.leaf(Node::new(Op::SlotAddr, pointer, &[]).with_slot(slot));
        self.live_slots.push(address);
        address
    }

    /// The callee's own copy of a struct.
    fn copy_struct(&mut self, pointer: Type, shape: SlotData, original: Source) -> Value {
        let slot = self.out.slot(shape);
        let address = self.slot_until_return(pointer, slot);
        self.out.push(Node::new(Op::LifetimeStart, Type::Void, &[address]));
        let size = self.out.constant(pointer, shape.size.into());
        let copy = self.out.push(Node::new(Op::MemCopy, Type::Void, &[address, Value::NONE, size]));
        self.late_operands.push((copy, 1, original));
        address
    }

    /// The call that stands for a tail call in a copy.
    pub(super) fn as_call(module: &Module, frame: &Frame, mut node: Node) -> Node {
        (node.op, node.ty) = (Op::Call, module[node.sig()].result_type());
        let mut flags = node.call_flags() - CallFlags::MAY_CALL;
        flags.set(CallFlags::HANDLED, frame.handler.is_some());
        node.with_call_flags(flags)
    }

    /// Makes a copy return what the call that has just been appended does.
    pub(super) fn return_results(&mut self, module: &Module, frame: &Frame, call: Value) {
        let signature = &module[self.out.body()[call].sig()];
        let first_result = self.values.len();
        for (result, index) in signature.results.iter().zip(0..) {
            let projection = Node::new(Op::Result, result.ty, &[call]).with_index(index);
            self.values.push(if index == 0 { call } else { self.out.push(projection) });
        }
        frame.handler.into_iter().for_each(|handler| self.add_catch(frame, handler));
        self.exit(frame, (first_result..self.values.len()).map(Source));
    }

    /// Ends the current piece with a jump to where the caller goes on.
    fn exit(&mut self, frame: &Frame, results: impl Iterator<Item = Source>) {
        let piece = *self.last_piece_of(frame);
        self.exits.push((piece, Span::append(&mut self.results, results)));
        self.out.jump(frame.continuation);
    }

    /// Continues `caller` after its call, whose results are the phis of what `callee` returns.
    fn leave(&mut self, module: &Module, callee: &Frame, mut caller: Frame) -> Frame {
        let (body, call) = (body_of(module, caller.function), caller.next);
        let is_handled = body[call].call_flags().contains(CallFlags::HANDLED);
        let successor = |this: &Self, position: usize| {
            this.blocks[caller.first_block + body.successors(caller.block)[position].index()].0
        };
        if let Some(handler) = callee.handler {
            self.out.start(handler.landing);
            self.release_frame(callee);
            let outer = caller.handler.filter(|_| !is_handled);
            self.out.jump(outer.map_or_else(|| successor(self, 1), |outer| outer.landing));
            if is_handled {
                self.catchers.truncate(handler.operands.start as usize);
            }
        }
        let returned = is_handled.then(|| successor(self, 0));
        self.out.start(callee.continuation);
        *self.last_piece_of(&caller) = callee.continuation;

        let first_result = self.values.len();
        for (position, result) in module[body[call].sig()].results.iter().enumerate() {
            let exits = self.exits[callee.first_exit..].iter();
            let inputs = exits.map(|&(piece, results)| (piece, self.results[results.range()][position]));
            let phi = self.out.phi(result.ty);
            self.phis.push((phi, Span::append(&mut self.phi_inputs, inputs)));
            self.values.push(phi);
        }
        let results = first_result..self.values.len();
        self.exits.truncate(callee.first_exit);
        self.release_frame(callee);
        self.live_slots.truncate(callee.first_live_slot);

        caller.next = Value::new(call.index() + 1);
        if body[call].op == Op::Call {
            self.values[caller.source(call).0] = self.values.get(first_result).copied().unwrap_or(Value::NONE);
            for result in body.extra_results(call) {
                self.values[caller.source(result).0] = self.values[first_result + body[result].index() as usize];
                caller.next = Value::new(result.index() + 1);
            }
        } else if self.callers.is_empty() {
            let results = self.out.list(self.values[results].iter().copied());
            self.out.terminate(Node::with_list(Op::Return, Type::Void, results), []);
        } else {
            self.exit(&caller, results.map(Source));
        }
        if let Some((returned, handler)) = returned.zip(callee.handler) {
            // A jump takes the place of the `Catch`, and the handler's phis have their values from the landing.
            let catch = body.terminator(caller.block);
            (caller.next.index()..catch.index())
                .for_each(|leaf| self.copy_node(module, body, &caller, Value::new(leaf)));
            self.out.jump(returned);
            *self.last_piece_of(&caller) = handler.landing;
            caller.next = Value::new(catch.index() + 1);
        }
        caller
    }

    /// Gives back the slots and the stack of the innermost frame.
    fn release_frame(&mut self, frame: &Frame) {
        for &address in &self.live_slots[frame.first_live_slot..] {
            self.out.push(Node::new(Op::LifetimeEnd, Type::Void, &[address]));
        }
        if let Some(saved) = frame.saved_stack {
            self.out.push(Node::new(Op::StackRestore, Type::Void, &[saved]));
        }
    }

    pub(super) fn last_piece_of(&mut self, frame: &Frame) -> &mut BlockRef {
        &mut self.blocks[frame.first_block + frame.block.index()].1
    }

    fn collect_phi_inputs(&mut self, body: &Body, frame: &Frame) {
        for block in body.blocks() {
            for phi in body.phis(block) {
                let pieces =
                    body.predecessors(block).iter().map(|from| self.blocks[frame.first_block + from.index()].1);
                let inputs = pieces.zip(body.operands(&body[phi]).iter().map(|&input| frame.source(input)));
                self.phis.push((self.values[frame.source(phi).0], Span::append(&mut self.phi_inputs, inputs)));
            }
        }
    }

    /// Fills in what was used before it was copied. An argument is never the parameter of a later frame.
    fn resolve(&mut self) {
        for (param, argument) in self.late_params.drain(..) {
            self.values[param.0] = self.values[argument.0];
        }
        for (user, position, operand) in self.late_operands.drain(..) {
            self.out.set_operand(user, position, self.values[operand.0]);
        }
        for (phi, inputs) in self.phis.drain(..) {
            let inputs = self.phi_inputs[inputs.range()].iter();
            self.out.set_phi_inputs(phi, inputs.map(|&(piece, input)| (piece, self.values[input.0])));
        }
    }
}

pub(super) fn body_of(module: &Module, function: Symbol) -> &Body {
    module.body(function).expect("the plan names only functions of its module")
}

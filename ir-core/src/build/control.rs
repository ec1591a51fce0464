//! The builder's calls, and the ways in which it ends a block.

use alloc::format;
use alloc::vec::Vec;
use core::borrow::BorrowMut;
use core::ops::Index;

use smallvec::SmallVec;

use super::{Builder, Literal, Misuse};
use crate::{
    BlockRef, CallFlags, Case, GuardExit, HostFunction, InlineCode, Module, Node, Op, Passing, Probability, SigRef,
    Signature, SlotData, Symbol, Type, Value,
};

/// The results of a call. Indexing past them gives a value that the builder reports when it is used.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Results(SmallVec<[Value; 2]>);

impl Results {
    /// Every result.
    pub fn as_slice(&self) -> &[Value] {
        &self.0
    }
}

impl Index<usize> for Results {
    type Output = Value;

    fn index(&self, position: usize) -> &Value {
        self.0.get(position).unwrap_or(&Value::NONE)
    }
}

/// One arm of a switch, before its target has a position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SwitchArm {
    /// The lowest selector that matches, zero-extended.
    pub low: u64,
    /// The highest selector that matches, zero-extended.
    pub high: u64,
    /// Where it goes.
    pub target: BlockRef,
    /// How likely it is.
    pub probability: Probability,
}

impl<M: BorrowMut<Module>> Builder<M> {
    /// Calls a function of the module, or one that was declared there with its signature.
    #[track_caller]
    pub fn call(&mut self, callee: Symbol, args: &[Value]) -> Results {
        self.call_with(callee, args, CallFlags::empty())
    }

    /// As [`call`](Self::call), with a request such as [`CallFlags::INLINE`].
    #[track_caller]
    pub fn call_with(&mut self, callee: Symbol, args: &[Value], flags: CallFlags) -> Results {
        let Some((sig, address)) = self.direct_callee(callee, args) else { return Results::default() };
        self.add_call(sig, address, args, flags)
    }

    /// Calls an allocator, and gives the address of the new object. If only exits see that object, it is made in them.
    ///
    /// The callee must do nothing else that the function could notice, so it moves no object, and the function does not
    /// touch the allocator's own state. It may be called later, or not at all. Its result is not null, is a multiple of 8,
    /// and is below 2^48.
    #[track_caller]
    pub fn allocate(&mut self, allocator: Symbol, args: &[Value]) -> Value {
        self.call_with(allocator, args, CallFlags::ALLOCATE | CallFlags::NO_INLINE)[0]
    }

    /// Calls the function at an address. For a variadic one, the signature need list only the named parameters.
    #[track_caller]
    pub fn call_indirect(&mut self, signature: &Signature, address: Value, args: &[Value]) -> Results {
        let sig = self.module().intern(signature);
        let sig = self.with_variadic_args(sig, args);
        self.add_call(sig, address, args, CallFlags::empty())
    }

    /// Calls a function of this process, such as `helper as extern "C" fn(i64) -> i64`. Pinned registers keep their
    /// values.
    #[track_caller]
    pub fn call_host<F: HostFunction>(&mut self, function: F, args: &[Value]) -> Results {
        let address = self.constant(self.pointer(), function.address());
        self.call_indirect(&Signature { flags: crate::CalleeFlags::FOREIGN, ..F::signature() }, address, args)
    }

    /// Runs a piece of machine code on some values.
    #[track_caller]
    pub fn inline_code(&mut self, code: InlineCode, inputs: &[Value]) -> Results {
        let types: SmallVec<[Type; 4]> = code.outputs.iter().map(|&(ty, _)| ty).collect();
        let can_float = code.can_float() && code.inputs.len() == inputs.len();
        let code = self.module().intern_inline_code(code);
        if can_float {
            let node = Node::new(Op::PureCode, types[0], &[inputs[0], inputs[inputs.len() - 1]]);
            return self.add_with_results(node.with_code(code), &types);
        }
        let node = self.with_list(Op::InlineCode, &[], inputs).with_code(code);
        self.add_with_results(node, &types)
    }

    /// Goes on if a `Bool` is true, and otherwise leaves the function for an address. Like the arguments of a tail call,
    /// the state must not point into the frame. To give the exit an id, use [`deopt_unless`](Self::deopt_unless).
    #[track_caller]
    pub fn guard(&mut self, condition: Value, target: Value, exit: GuardExit, state: &[Value]) {
        self.add_guard(condition, target, exit, 0, state);
    }

    #[track_caller]
    pub(super) fn add_guard(&mut self, condition: Value, target: Value, exit: GuardExit, id: u32, state: &[Value]) {
        let node = self.with_list(Op::Guard, &[condition, target], state).with_guard_exit(exit).with_exit_id(id);
        match self.guest {
            None => self.append(node),
            Some(_) => self.defer_exit(node, target, state),
        };
    }

    /// Ends the block by going to another.
    #[track_caller]
    pub fn jump(&mut self, target: BlockRef) {
        self.end(Node::new(Op::Jump, Type::Void, &[]), &[target]);
    }

    /// Ends the block by going to one of two others, by a `Bool`.
    #[track_caller]
    pub fn branch(&mut self, condition: Value, if_true: BlockRef, if_false: BlockRef) {
        self.branch_with(condition, if_true, if_false, Probability::UNKNOWN);
    }

    /// As [`branch`](Self::branch), with the likelihood that the condition is true.
    #[track_caller]
    pub fn branch_with(&mut self, condition: Value, if_true: BlockRef, if_false: BlockRef, probability: Probability) {
        let node = Node::new(Op::Branch, Type::Void, &[condition]).with_probability(probability);
        if if_true != if_false {
            self.end(node, &[if_true, if_false]);
        } else if self.checked_rarely(node).is_some() {
            self.jump(if_true);
        }
    }

    /// Ends the block by going to the target whose number equals an integer, or else to `default`.
    #[track_caller]
    pub fn switch<L: Literal>(
        &mut self,
        selector: Value,
        cases: impl IntoIterator<Item = (L, BlockRef)>,
        default: BlockRef,
    ) {
        let ty = self.type_of(selector);
        let arm = |(number, target): (L, BlockRef)| {
            let bits = number.bits(ty)? as u64;
            Some(SwitchArm { low: bits, high: bits, target, probability: Probability::UNKNOWN })
        };
        match cases.into_iter().map(arm).collect() {
            Some(arms) => self.switch_ranges(selector, arms, default),
            None => _ = self.fail(Misuse::Literal(ty)),
        }
    }

    /// As [`switch`](Self::switch), with ranges that do not overlap, in any order.
    #[track_caller]
    pub fn switch_ranges(&mut self, selector: Value, mut arms: Vec<SwitchArm>, default: BlockRef) {
        let mut successors: Vec<BlockRef> =
            arms.iter().map(|arm| arm.target).filter(|&target| target != default).collect();
        successors.sort_unstable();
        successors.dedup();
        arms.sort_unstable_by_key(|arm| arm.low);
        let cases = self.out.cases(arms.iter().map(|&SwitchArm { low, high, target, probability }| {
            let successor = successors.binary_search(&target).map_or(0, |position| position as u32 + 1);
            Case { low, high, successor, probability }
        }));
        successors.insert(0, default);
        self.end(Node::new(Op::Switch, Type::Void, &[selector]).with_span(cases), &successors);
    }

    /// Makes an extra entry point with a number, as for on-stack replacement, and returns the block in which it starts.
    ///
    /// Call this before adding any operation. The entry point sets up the frame but takes no parameters: its block
    /// reads what it needs from pinned registers or memory, sets the variables, and jumps into the function. No block
    /// that it reaches can use a parameter, except through a variable.
    #[track_caller]
    pub fn entry_point(&mut self, number: u32) -> BlockRef {
        let body = self.out.body();
        let is_preamble = |node: &Node| node.op.is_leaf() || matches!(node.op, Op::Param | Op::Entry);
        let first_param = self.module.borrow()[body.sig()].params.first();
        let obstacle = if !body.nodes().iter().all(is_preamble) {
            Some("it must come before every other operation")
        } else if self.entries.contains(&number) {
            Some("another entry point has the same number")
        } else {
            let returns_struct =
                first_param.is_some_and(|param| matches!(param.passing, crate::Passing::StructResult(_)));
            returns_struct.then_some("it has no parameters, so it cannot tell where a struct result goes")
        };
        if let Some(obstacle) = obstacle {
            self.fail(Misuse::Operation(Op::Entry, crate::Rule::Other(obstacle)));
        }
        self.entries.push(number);
        let (next, entry) = (self.block(), self.block());
        self.end(Node::new(Op::Entry, Type::Void, &[]).with_index(number), &[next, entry]);
        self.switch_to(next);
        entry
    }

    /// A new symbol whose address is that of a block, for [`indirect_jump`](Self::indirect_jump). Data can hold it.
    #[track_caller]
    pub fn label(&mut self, block: BlockRef) -> Symbol {
        self.is_own(block);
        let name = format!("{}.label{}", self.module.borrow()[self.symbol].name(), self.labels.len());
        let label = self.module().declare_local(&name);
        self.labels.push((block, label));
        label
    }

    /// Ends the block by going to an address, which must be that of one of this function's labels.
    #[track_caller]
    pub fn indirect_jump(&mut self, address: Value) {
        let (block, target) = match self.dispatch {
            Some(dispatch) => dispatch,
            None => (self.block(), self.variable(self.pointer())),
        };
        self.dispatch = Some((block, target));
        self.set(target, address);
        self.jump(block);
    }

    /// One block makes all indirect jumps, which keeps the number of edges linear.
    #[track_caller]
    pub(super) fn add_dispatch_block(&mut self) {
        let Some((block, target)) = self.dispatch else { return };
        self.switch_to(block);
        let address = self.get(target);
        let landings: Vec<BlockRef> = (0..self.labels.len()).map(|_| self.block()).collect();
        self.end(Node::new(Op::IndirectJump, Type::Void, &[address]), &landings);
        for (position, landing) in landings.into_iter().enumerate() {
            let (block, label) = self.labels[position];
            self.switch_to(landing);
            self.out.set_label(label);
            self.jump(block);
        }
    }

    /// Ends the block by returning.
    #[track_caller]
    pub fn ret(&mut self, results: &[Value]) {
        let node = self.with_list(Op::Return, &[], results);
        self.end(node, &[]);
    }

    /// Ends the block with a call that takes this frame's place. If the target cannot do that, compiling fails.
    #[track_caller]
    pub fn tail_call(&mut self, callee: Symbol, args: &[Value]) {
        if let Some((sig, address)) = self.direct_callee(callee, args) {
            let node = self.with_list(Op::TailCall, &[address], args);
            self.end(node.with_sig(sig), &[]);
        }
    }

    /// As [`tail_call`](Self::tail_call), to an address.
    #[track_caller]
    pub fn tail_call_indirect(&mut self, signature: &Signature, address: Value, args: &[Value]) {
        let sig = self.module().intern(signature);
        let node = self.with_list(Op::TailCall, &[address], args).with_sig(self.with_variadic_args(sig, args));
        self.end(node, &[]);
    }

    /// Ends the block by jumping to an address, with the frame and the registers as they are.
    #[track_caller]
    pub fn leave(&mut self, address: Value, state: &[Value]) {
        self.add_leave(address, 0, state);
    }

    #[track_caller]
    pub(super) fn add_leave(&mut self, address: Value, id: u32, state: &[Value]) {
        let node = self.with_list(Op::Leave, &[address], state);
        self.end(node.with_exit_id(id), &[]);
    }

    /// Ends a block whose end is never reached.
    #[track_caller]
    pub fn unreachable(&mut self) {
        self.end(Node::new(Op::Unreachable, Type::Void, &[]), &[]);
    }

    #[track_caller]
    pub(super) fn end(&mut self, node: Node, successors: &[BlockRef]) {
        if matches!(node.op, Op::Return | Op::TailCall | Op::Leave) {
            self.flush_guest_for_exit();
        }
        let op = node.op;
        let mut node = specialize!(match op {
            op @ (Op::Jump | Op::Branch) => self.checked(Node { op, ..node }),
            _ => self.checked_rarely(node),
        });
        for &successor in successors {
            if !self.is_own(successor) {
                node = None;
            }
        }
        if let Some(node) = node {
            self.out.terminate(node, successors.iter().map(|successor| successor.toggled(self.tag)));
        }
    }

    pub(super) fn with_list(&mut self, op: Op, first: &[Value], rest: &[Value]) -> Node {
        self.has_exits |= matches!(op, Op::Guard | Op::Leave | Op::TailCall) || op.is_guarded_access();
        Node::with_list(op, Type::Void, self.out.list(first.iter().chain(rest).map(|value| value.toggled(self.tag))))
    }

    #[track_caller]
    fn direct_callee(&mut self, callee: Symbol, args: &[Value]) -> Option<(SigRef, Value)> {
        let address = self.address_of(callee);
        let module = self.module.borrow();
        let data = module.symbols().get(callee)?;
        let Some(sig) = module[module.resolve(callee)].sig() else {
            self.fail(Misuse::NoSignature(data.name().into()));
            return None;
        };
        Some((self.with_variadic_args(sig, args), address))
    }

    /// The signature of one call: the callee's, and the types of any arguments that its `...` takes.
    pub(super) fn with_variadic_args(&mut self, sig: SigRef, args: &[Value]) -> SigRef {
        let callee = &self.module.borrow()[sig];
        if callee.variadic_from.is_none() {
            return sig;
        }
        let mut signature = callee.clone();
        signature.params.extend(args.iter().skip(callee.params.len()).map(|&arg| self.type_of(arg).into()));
        self.module().intern(&signature)
    }

    #[track_caller]
    pub(super) fn add_call(&mut self, sig: SigRef, address: Value, args: &[Value], flags: CallFlags) -> Results {
        let first_param = self.module.borrow()[sig].params.first().map(|param| &param.passing);
        let (Some(Passing::StructResult(layout)), [result, others @ ..]) = (first_param, args) else {
            return self.add_plain_call(sig, address, args, flags);
        };
        // A callee may write its result while it still reads the same memory by another name, as in `*p = f(p)`.
        let extent = SlotData { size: layout.size, align: layout.align };
        let temporary = self.slot(extent);
        self.start_lifetime(temporary);
        let results = self.add_plain_call(sig, address, &[&[temporary], others].concat(), flags);
        self.mem_copy(*result, temporary, extent.size);
        self.end_lifetime(temporary);
        results
    }

    #[track_caller]
    fn add_plain_call(&mut self, sig: SigRef, address: Value, args: &[Value], flags: CallFlags) -> Results {
        let types: SmallVec<[Type; 4]> = self.module.borrow()[sig].results.iter().map(|result| result.ty).collect();
        let node = self.with_list(Op::Call, &[address], args).with_sig(sig).with_call_flags(flags);
        match self.handler {
            None => self.add_with_results(node, &types),
            Some(handler) => self.add_handled_call(node, &types, handler),
        }
    }

    #[track_caller]
    pub(super) fn add_with_results(&mut self, mut node: Node, types: &[Type]) -> Results {
        node.ty = types.first().copied().unwrap_or(Type::Void);
        let call = self.append(node);
        let mut results = Results(types.first().map(|_| call).into_iter().collect());
        for (index, &ty) in (0..).zip(types).skip(1) {
            results.0.push(self.append(Node::new(Op::Result, ty, &[call]).with_index(index)));
        }
        results
    }
}

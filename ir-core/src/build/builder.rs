//! The builder's state: blocks, variables, constants and the first misuse.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::borrow::BorrowMut;
use core::mem::take;
use core::panic::Location;

use cranelift_entity::PrimaryMap;

use super::guest::Guest;
use super::scratch::Buffers;
use super::{BuildError, Emitter, IntoValue, Literal, Misuse, Scope, SpareScratch, Tag, availability};
use crate::ir::Known;
use crate::machine::Home;
use crate::verify::{OpenChecks, check_node, checked_signature};
use crate::{
    Block, BlockRef, Body, Definition, EntityRef, ErrorSite, Function, MemFlags, Module, Node, Op, OpClass, Passing,
    Rule, Signature, SlotData, SourceLoc, Symbol, Type, Value, Verifier, VerifyError,
};

/// The memory in which a larger function was built goes with it, and is not kept for the next.
const MAX_SCRATCH_NODES: usize = 1 << 14;

handles! {
    /// A mutable variable of a function under construction.
    Variable "var";
}

#[derive(Clone, Copy, Debug)]
pub(super) struct VariableData {
    pub ty: Type,
    /// The address of the slot that holds it until the function is compiled.
    address: Value,
    /// A value that it is known to have, and the block in which that holds.
    known: Option<(Block, Value)>,
}

/// Builds one function from blocks and mutable variables.
///
/// It starts in the entry block. Fill a block, end it with a jump, a branch or an exit, and
/// [`switch_to`](Self::switch_to) another. Operations are folded and merged as they are added, and the compiler turns the
/// variables into pruned SSA. No method panics: the first misuse is kept, and `finish` returns it. The values,
/// blocks and variables that it gives are its own: another builder refuses them.
///
/// ```
/// use ir_core::{Builder, IntCond, Signature, Type};
///
/// let mut f = Builder::new("triangle", Signature::of::<extern "C" fn(i64) -> i64>());
/// let (n, total) = (f.variable(Type::I64), f.variable(Type::I64));
/// let (body, done) = (f.block(), f.block());
/// f.set(n, f.param(0));
/// f.set(total, 0);
/// f.jump(body);
///
/// f.switch_to(body);
/// let (count, so_far) = (f.get(n), f.get(total));
/// let (next, sum) = (f.sub(count, 1), f.add(so_far, count));
/// f.set(n, next);
/// f.set(total, sum);
/// let more = f.icmp(IntCond::Sgt, next, 0);
/// f.branch(more, body, done);
///
/// f.switch_to(done);
/// f.ret(&[sum]);
/// let function = f.finish()?;
/// # Ok::<(), ir_core::BuildError>(())
/// ```
#[derive(Debug)]
pub struct Builder<M = Module> {
    pub(super) module: M,
    pub(super) symbol: Symbol,
    /// Boxed, since a builder is moved several times.
    pub(super) out: Box<Emitter>,
    open_checks: OpenChecks,
    /// Every method takes and gives handles that have it. Only what goes to `out`, or indexes a table, is without.
    pub(super) tag: Tag,
    /// The places in the user's source that have added nodes, each with the first node that it can have added.
    callers: Vec<(u32, &'static Location<'static>)>,
    /// The numbers of the extra entry points.
    pub(super) entries: Vec<u32>,
    /// Whether there is a guard, a `leave` or a tail call.
    pub(super) has_exits: bool,
    checks_exits: bool,
    pub(super) variables: PrimaryMap<Variable, VariableData>,
    /// The bound variables, in order, with their slots.
    pub(super) bound: Vec<(Variable, Home)>,
    /// What the entry block computes, which every block can reuse.
    entry_scope: Option<Scope>,
    /// The blocks whose address has been taken, with their labels.
    pub(super) labels: Vec<(BlockRef, Symbol)>,
    /// The block that makes every indirect jump, and the variable that tells it where to.
    pub(super) dispatch: Option<(BlockRef, Variable)>,
    pub(super) guest: Option<Box<Guest>>,
    /// The addresses of the slots that hold references during calls, by their size in units of 32 bits.
    pub(super) reference_slots: Vec<Option<Value>>,
    /// Where calls go if they throw, and the address of the slot that then holds the exception.
    pub(super) handler: Option<BlockRef>,
    pub(super) exception_slot: Option<Value>,
    /// The stack limit, and the code of its trap.
    pub(super) stack_limit: Option<(Value, crate::TrapCode)>,
    /// The data that says whether the function has been invalidated.
    pub(super) invalidation_flag: Option<Symbol>,
    pub(super) folds: bool,
    canonicalizes_nans: bool,
    first_misuse: core::cell::OnceCell<(Misuse, &'static Location<'static>)>,
}

impl Builder {
    /// Starts a function for this process, in a module of its own.
    #[track_caller]
    pub fn new(name: &str, signature: Signature) -> Builder {
        let mut module = Module::default();
        module.builder_scratch = SpareScratch::of_thread();
        let symbol = module.declare(name);
        Builder::start(module, symbol, &signature)
    }

    /// Checks the function. Its variables stay in slots until it is compiled.
    #[track_caller]
    pub fn finish(self) -> Result<Function, BuildError> {
        let (mut module, outcome) = self.define_and_keep_scratch();
        take(&mut module.builder_scratch).leave_to_thread();
        outcome.map(|symbol| Function { module, symbol })
    }
}

impl Module {
    /// Starts a function of this module.
    #[track_caller]
    pub fn build(&mut self, name: &str, signature: Signature) -> Builder<&mut Module> {
        let symbol = self.declare(name);
        Builder::start(self, symbol, &signature)
    }

    /// Starts the function that a symbol of this module stands for, such as a local one.
    #[track_caller]
    pub fn build_symbol(&mut self, symbol: Symbol, signature: Signature) -> Builder<&mut Module> {
        if self.symbols().is_valid(symbol) {
            return Builder::start(self, symbol, &signature);
        }
        let stand_in = self.declare_local("?");
        let builder = Builder::start(self, stand_in, &signature);
        builder.fail(Misuse::Foreign("symbol"));
        builder
    }

    /// The symbol of a function with this name and signature, which may be defined here or elsewhere.
    pub fn declare_function(&mut self, name: &str, signature: &Signature) -> Symbol {
        let (symbol, sig) = (self.declare(name), self.intern(signature));
        self.declare_signature(symbol, sig);
        symbol
    }
}

impl Builder<&mut Module> {
    /// Checks the function and adds it to the module. Its variables stay in slots until it is compiled.
    #[track_caller]
    pub fn finish(self) -> Result<Symbol, BuildError> {
        self.define_and_keep_scratch().1
    }
}

impl<M: BorrowMut<Module>> Builder<M> {
    #[track_caller]
    fn start(mut module: M, symbol: Symbol, signature: &Signature) -> Builder<M> {
        let sig = module.borrow_mut().intern(signature);
        module.borrow_mut().declare_signature(symbol, sig);
        let spare = module.borrow_mut().builder_scratch.0.as_mut().and_then(|spare| spare.buffers.take());
        let Buffers { mut out, mut open_checks, mut variables, mut callers } = spare.unwrap_or_else(Buffers::with_room);
        open_checks.clear();
        variables.clear();
        callers.clear();
        out.begin(sig);
        for (index, param) in (0..).zip(&signature.params) {
            out.push(Node::new(Op::Param, param.ty, &[]).with_index(index));
        }
        let (labels, first_misuse) = Default::default();
        let builder = Builder {
            module,
            symbol,
            out,
            open_checks,
            tag: Tag::next(),
            callers,
            entries: Vec::new(),
            has_exits: false,
            checks_exits: true,
            variables,
            bound: Vec::new(),
            entry_scope: None,
            labels,
            dispatch: None,
            guest: None,
            reference_slots: Vec::new(),
            handler: None,
            exception_slot: None,
            stack_limit: None,
            invalidation_flag: None,
            folds: true,
            canonicalizes_nans: false,
            first_misuse,
        };
        if let Err(rule) = checked_signature(builder.module.borrow(), sig) {
            builder.fail(VerifyError::in_function(rule).into());
        }
        builder
    }

    /// Keeps the function exactly as it is written from here on: nothing is folded or merged.
    #[must_use]
    pub fn without_folding(mut self) -> Builder<M> {
        self.folds = false;
        self
    }

    /// From here on, the only NaN that float arithmetic yields is [the canonical one](Type::canonical_nan), so that
    /// results have the same bits on every target and at every level. It costs a test of each result.
    #[must_use]
    pub fn with_canonical_nans(mut self) -> Builder<M> {
        self.canonicalizes_nans = true;
        self
    }

    /// Lets exits and tail calls carry addresses in the frame, for a language in which those are only numbers. The frame
    /// is gone by then, so an access there is still undefined.
    #[must_use]
    pub fn with_dangling_addresses(mut self) -> Builder<M> {
        self.checks_exits = false;
        self
    }

    /// The module, in which to declare what the function refers to.
    pub fn module(&mut self) -> &mut Module {
        self.module.borrow_mut()
    }

    /// The symbol of the function that is being built.
    pub fn symbol(&self) -> Symbol {
        self.symbol
    }

    /// The first misuse so far, which `finish` is going to return.
    pub fn misuse(&self) -> Option<&Misuse> {
        self.first_misuse.get().map(|(misuse, _)| misuse)
    }

    /// The type of an address.
    pub fn pointer(&self) -> Type {
        self.module.borrow().pointer()
    }

    /// The type of a value.
    pub fn type_of(&self, value: Value) -> Type {
        self.out.body.nodes.get(value.toggled(self.tag).index()).map_or(Type::Void, |node| node.ty)
    }

    /// The bits of a value, if folding has shown it to be a constant.
    pub fn as_constant(&self, value: Value) -> Option<u128> {
        let value = value.toggled(self.tag);
        self.out.body.nodes.get(value.index()).and_then(|_| self.out.body.constant(value))
    }

    /// The parameter at a position, from 0.
    #[track_caller]
    pub fn param(&self, position: usize) -> Value {
        match self.out.body.nodes.get(position) {
            Some(node) if node.op == Op::Param => Value::new(position).toggled(self.tag),
            _ => self.fail(Misuse::NoSuchParam(position)),
        }
    }

    /// A constant of a type, from a Rust number or `bool`. A vector has it in every lane.
    #[track_caller]
    pub fn constant(&mut self, ty: Type, literal: impl Literal) -> Value {
        self.operand(ty, literal)
    }

    /// A constant of a type, from its bits. Those beyond the type are dropped. A vector has them in every lane.
    #[track_caller]
    pub fn constant_bits(&mut self, ty: Type, bits: u128) -> Value {
        match ty {
            Type::Void => self.fail(Misuse::Literal(ty)),
            _ if self.can_append() => self.out.constant(ty, bits).toggled(self.tag),
            _ => Value::NONE,
        }
    }

    /// Sets the source location of the operations that follow.
    pub fn set_location(&mut self, location: Option<SourceLoc>) {
        self.out.set_location(location);
    }

    /// A new variable. Until it is set, it holds an unspecified value.
    #[track_caller]
    pub fn variable(&mut self, ty: Type) -> Variable {
        let address = self.slot(SlotData { size: ty.bytes(), align: ty.bytes().max(1) });
        self.variables.push(VariableData { ty, address, known: None }).toggled(self.tag)
    }

    /// The value that a variable has here.
    #[track_caller]
    pub fn get(&mut self, variable: Variable) -> Value {
        let variable = variable.toggled(self.tag);
        let Some(&VariableData { ty, address, known }) = self.variables.get(variable) else {
            return self.fail(Misuse::Foreign("variable"));
        };
        match known {
            Some((block, value)) if self.folds && block == self.out.current() && self.can_append() => value,
            _ => {
                let value = self.check_and_emit(Node::load(ty, address, 0, MemFlags::default()));
                self.variables[variable].known = Some((self.out.current(), value));
                value
            }
        }
    }

    /// Gives a variable a new value.
    #[track_caller]
    pub fn set(&mut self, variable: Variable, value: impl IntoValue) {
        let index = variable.toggled(self.tag);
        let Some(&VariableData { ty, address, .. }) = self.variables.get(index) else {
            self.fail(Misuse::Foreign("variable"));
            return;
        };
        let value = self.operand(ty, value);
        let value = if self.bound.is_empty() { value } else { self.bind(variable, value) };
        self.check_and_emit(Node::store(address, 0, value, MemFlags::default()));
        self.variables[index].known = Some((self.out.current(), value));
        if self.type_of(value) != ty {
            self.fail(Misuse::VariableType { expected: ty, found: self.type_of(value) });
        }
    }

    /// A new block, to be filled later.
    pub fn block(&mut self) -> BlockRef {
        self.out.block().toggled(self.tag)
    }

    /// Whether the current block has ended, so that the next step must be [`switch_to`](Self::switch_to).
    pub fn has_block_ended(&self) -> bool {
        !self.out.is_open()
    }

    /// Starts filling a block. The current one must have ended.
    #[track_caller]
    pub fn switch_to(&mut self, block: BlockRef) {
        if !self.is_own(block) {
            return;
        }
        if self.out.is_open() {
            self.fail(Misuse::BlockNotEnded);
        } else if self.out.started(block.toggled(self.tag)).is_some() {
            self.fail(Misuse::BlockFilled(block));
        } else {
            // Which other blocks dominate this one is not known before all edges are; a sweep merges across them.
            let entry_scope = *self.entry_scope.get_or_insert(self.out.scope());
            self.out.leave_scope(entry_scope);
            self.open_checks.start_block(&self.out.body);
            self.out.start(block.toggled(self.tag));
        }
    }

    /// Adds any node that has no list of operands and does not end the block. The other methods are short for this.
    #[track_caller]
    #[inline]
    pub fn node(&mut self, node: Node) -> Value {
        if node.op.arity().is_none() || matches!(node.op.class(), OpClass::Pinned | OpClass::Terminator) {
            return self.fail(Misuse::Operation(node.op, Rule::Other("it has a method of its own")));
        }
        self.append(node)
    }

    #[track_caller]
    pub(super) fn append(&mut self, node: Node) -> Value {
        use Op::*;
        // With the operation known, its typing rule and its way through the emitter are a few instructions.
        let op = node.op;
        specialize!(match op {
            op @ (Load | Store | Add | Sub | Mul | And | Or | Xor | Shl | LShr | AShr | ICmp | Sext | Zext | Trunc) =>
                self.check_and_emit(Node { op, ..node }),
            _ => self.checked_rarely(node).map_or(Value::NONE, |node| self.emit(node)),
        })
    }

    #[track_caller]
    #[inline(always)]
    fn check_and_emit(&mut self, node: Node) -> Value {
        match self.checked(node) {
            Some(node) => self.emit(node),
            None => Value::NONE,
        }
    }

    #[inline(always)]
    fn emit(&mut self, node: Node) -> Value {
        let value = if self.folds || node.op.is_leaf() { self.out.emit(node) } else { self.out.push(node) };
        let is_canonicalized = self.canonicalizes_nans && node.is_float_arithmetic();
        if is_canonicalized { self.out.canonical_float(value) } else { value }.toggled(self.tag)
    }

    #[track_caller]
    #[inline]
    pub(super) fn operand(&mut self, ty: Type, operand: impl IntoValue) -> Value {
        match operand.value_or_bits(ty.lane()) {
            Ok(value) => value,
            Err(Some(bits)) => self.constant_bits(ty, bits),
            Err(None) => self.fail(Misuse::Literal(ty)),
        }
    }

    /// A node as the emitter takes it, if it can be appended here. A list of operands has lost its tags already.
    #[track_caller]
    #[inline(always)]
    pub(super) fn checked(&mut self, node: Node) -> Option<Node> {
        if !self.can_append() {
            return None;
        }
        let node = node.map_operands(|operand| operand.toggled(self.tag));
        if let Err(rule) = check_node(self.module.borrow(), &self.out.body, &node) {
            self.fail(Misuse::Operation(node.op, rule));
            return None;
        }
        self.open_checks.note(&self.out.body, &node);
        self.callers.push((self.out.body.nodes.len() as u32, Location::caller()));
        Some(node)
    }

    /// The one copy of [`checked`](Self::checked) that takes every operation.
    #[track_caller]
    #[inline(never)]
    pub(super) fn checked_rarely(&mut self, node: Node) -> Option<Node> {
        self.checked(node)
    }

    #[track_caller]
    #[inline]
    pub(super) fn can_append(&self) -> bool {
        if !self.out.is_open() {
            self.fail(Misuse::NoOpenBlock);
        }
        self.first_misuse.get().is_none()
    }

    #[track_caller]
    pub(super) fn is_own(&self, block: BlockRef) -> bool {
        let is_own = block.toggled(self.tag).index() < self.out.block_refs();
        if !is_own {
            self.fail(Misuse::Foreign("block"));
        }
        is_own
    }

    /// Keeps a misuse if it is the first, and returns a value to go on with.
    #[track_caller]
    #[cold]
    pub(super) fn fail(&self, misuse: Misuse) -> Value {
        let caller = Location::caller();
        self.first_misuse.get_or_init(|| (misuse, caller));
        Value::NONE
    }

    /// Gives back the module, which keeps the memory in which the function was built, unless that is large.
    #[track_caller]
    #[inline(always)]
    fn define_and_keep_scratch(mut self) -> (M, Result<Symbol, BuildError>) {
        if self.out.body.nodes.len() > MAX_SCRATCH_NODES {
            let outcome = self.define(&mut Verifier::default(), take);
            return (self.module, outcome.map(|()| self.symbol));
        }
        let mut scratch = self.module().builder_scratch.0.take().unwrap_or_default();
        let outcome = self.define(&mut scratch.verifier, |body| body.clone());
        let Builder { mut module, symbol, out, open_checks, variables, callers, .. } = self;
        scratch.buffers = Some(Buffers { out, open_checks, variables, callers });
        module.borrow_mut().builder_scratch.0 = Some(scratch);
        (module, outcome.map(|()| symbol))
    }

    /// Checks the body, and gives the module what `detach` makes of it.
    #[track_caller]
    fn define(&mut self, verifier: &mut Verifier, detach: fn(&mut Body) -> Body) -> Result<(), BuildError> {
        if self.out.is_open() {
            self.fail(Misuse::BlockNotEnded);
        }
        self.add_dispatch_block();
        if let Some(guest) = self.guest.take().filter(|_| self.first_misuse.get().is_none()) {
            self.add_guest_transfers(*guest);
        }
        let caller = Location::caller();
        let outcome = match self.first_misuse.take() {
            Some(first) => Err(first),
            None => match self.check_body(verifier) {
                Ok(known) => {
                    let body = Box::new(Body { known, ..detach(&mut self.out.body) });
                    self.add_to_module(body).map_err(|misuse| (misuse, caller))
                }
                Err(error) => Err(self.blame(error, caller)),
            },
        };
        outcome.map_err(|(misuse, caller)| BuildError {
            function: self.module.borrow()[self.symbol].name().into(),
            misuse,
            caller,
        })
    }

    /// Checks the rules that no single node shows to be broken.
    fn check_body(&mut self, verifier: &mut Verifier) -> Result<Known, VerifyError> {
        self.out.link()?;
        let (module, body) = (self.module.borrow(), &self.out.body);
        let known = verifier.verify_built(module, body, &self.open_checks)?;
        if !self.entries.is_empty() {
            availability::check_params(body)?;
        }
        let has_frame_memory = || {
            body.slots().len()
                > self.variables.len() + self.reference_slots.iter().chain([&self.exception_slot]).flatten().count()
                || module[body.sig()].params.iter().any(|param| matches!(param.passing, Passing::Struct(_)))
                || body.nodes().iter().any(|node| matches!(node.op, Op::Alloca | Op::VaArgStruct))
        };
        if self.has_exits && self.checks_exits && has_frame_memory() {
            availability::check_frame_addresses(module, body)?;
        }
        Ok(known)
    }

    /// An error in the user's terms, and the line that has added the node at fault, or else `finish`'s.
    #[cold]
    fn blame(
        &self,
        mut error: VerifyError,
        finish: &'static Location<'static>,
    ) -> (Misuse, &'static Location<'static>) {
        let culprit = match error.place {
            ErrorSite::Node(value, _) => Some(value),
            ErrorSite::Block(block) => Some(self.out.body().terminator(block)),
            ErrorSite::Function => None,
        };
        let caller = culprit.and_then(|value| self.callers.iter().rfind(|&&(first, _)| first <= value.as_u32()));
        if let Rule::NotDominated(operand) = &mut error.rule {
            *operand = operand.toggled(self.tag);
        }
        (error.into(), caller.map_or(finish, |&(_, caller)| caller))
    }

    fn add_to_module(&mut self, body: Box<Body>) -> Result<(), Misuse> {
        let module = self.module.borrow_mut();
        module.define_built(self.symbol, body)?;
        for &(_, label) in &self.labels {
            module.define_verified(label, Definition::Label(self.symbol))?;
        }
        Ok(())
    }
}

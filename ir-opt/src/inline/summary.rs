//! What one look at a body tells the inliner: its size, its direct calls and what ties it to its own frame.

use alloc::vec::Vec;
use core::hint::select_unpredictable;

use ir_core::{
    Block, Body, CallFlags, CalleeFlags, Definition, EntityRef, EntityVec, Linkage, Module, Node, Op, Param, Passing,
    Signature, Span, Symbol, Value, op_table,
};

use super::restart_plan::{Mark, RestartPlanner};
use crate::remarks::Reason;

/// Slots up to this size are taken for variables, which end up in registers.
const VARIABLE_BYTES: u32 = 16;

/// About how many nodes a copy takes to undo its stores and call its function.
const RESTART_NODES: u64 = 32;

/// The extent of a function, with whatever has been inlined into it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Size {
    /// How many machine instructions it will have, by estimate.
    pub weight: u64,
    /// At most how many nodes a copy takes.
    pub nodes: u64,
    /// At most how many bytes its slots take.
    pub slot_bytes: u64,
    /// How many bytes of stack it will need, by estimate.
    pub frame_bytes: u64,
}

impl Size {
    /// The size without some code that is never reached.
    pub(super) fn less(self, weight: u64) -> Size {
        Size { weight: self.weight.saturating_sub(weight), ..self }
    }
}

impl core::ops::Add for Size {
    type Output = Size;

    fn add(self, other: Size) -> Size {
        Size {
            weight: self.weight + other.weight,
            nodes: self.nodes + other.nodes,
            slot_bytes: self.slot_bytes + other.slot_bytes,
            frame_bytes: self.frame_bytes + other.frame_bytes,
        }
    }
}

/// How often a call runs, by the looks of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Heat {
    Cold,
    Normal,
    InLoop,
}

/// A direct call that matches the signature of a function of the module.
#[derive(Clone, Copy, Debug)]
pub(super) struct Site {
    pub call: Value,
    pub callee: Symbol,
    pub flags: CallFlags,
    pub heat: Heat,
    pub is_tail_call: bool,
    /// Whether the linker may put another function in the callee's place.
    pub is_replaceable: bool,
    /// The weight of the call itself.
    pub weight: u32,
    /// How many arguments are constants or addresses of slots, with which a copy may shrink.
    pub known_arguments: u32,
    pub is_inlined: bool,
    /// Why not, once it has been judged.
    pub refusal: Reason,
}

/// The exceptions that a function has handlers for. A call has one handler, and a function one personality routine, so
/// a callee is inlined only if this agrees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Catches {
    #[default]
    Nothing,
    /// The platform's, by this personality routine, or else the runtime's own.
    Only(Option<Symbol>),
    Several,
}

impl Catches {
    /// What a function catches that has the handlers of both, if one can be inlined into the other.
    pub(super) fn joined(self, other: Catches) -> Option<Catches> {
        match (self, other) {
            (Catches::Nothing, any) | (any, Catches::Nothing) => Some(any),
            _ => (self == other && self != Catches::Several).then_some(self),
        }
    }
}

/// What is known of one function.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Summary {
    pub size: Size,
    /// Its sites in [`Summaries::sites`], in the order of their nodes.
    pub sites: Span,
    /// Whether it depends on having a frame and registers of its own.
    pub needs_own_frame: bool,
    /// Whether it has guards or other exits, for which a copy [calls it](super::restart) after all.
    pub has_exits: bool,
    /// What a copy does for those, in [`Summaries::marks`].
    pub marks: Span,
    /// Whether it has exits, but no effect that could be seen.
    pub is_pure: bool,
    /// How many more levels of copies of itself those have that stand for its calls of itself.
    pub nested_copies: usize,
    pub has_alloca: bool,
    pub has_tail_call: bool,
    pub catches: Catches,
    pub has_stack_limit: bool,
}

/// What refers to a symbol.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Uses {
    /// How many operands are its address, and how many of those belong to calls that are inlined.
    pub operands: u32,
    pub inlined: u32,
    /// Whether anything else may: data, an alias, a label, the loader or another module.
    pub is_named_elsewhere: bool,
}

/// The summaries of those functions of a module that have been looked at.
#[derive(Clone, Debug, Default)]
pub(super) struct Summaries {
    pub functions: EntityVec<Symbol, Summary>,
    pub sites: Vec<Site>,
    pub marks: Vec<Mark>,
    restarts: RestartPlanner,
    /// Empty unless they have been counted.
    pub uses: EntityVec<Symbol, Uses>,
    /// How many operands name each node of a body.
    operand_counts: EntityVec<Value, u32>,
}

impl Summaries {
    /// Forgets every function.
    pub(super) fn reset(&mut self, symbols: usize) {
        self.functions.reset(symbols, Summary::default());
        self.uses.reset(0, Uses::default());
        self.sites.clear();
        self.marks.clear();
    }

    pub(super) fn count_uses(&mut self, module: &Module) {
        let uses = &mut self.uses;
        uses.reset(module.symbols().len(), Uses::default());
        for (symbol, data) in module.symbols() {
            uses[symbol].is_named_elsewhere |= data.linkage != Linkage::Local || data.attributes.retention.is_some();
            match data.definition() {
                Definition::Function(body) => {
                    body.count_operands(&mut self.operand_counts);
                    let counted = body.nodes().iter().zip(self.operand_counts.as_slice());
                    for (address, count) in counted.filter(|(node, _)| node.op == Op::SymbolAddr) {
                        uses[address.symbol()].operands += count;
                    }
                }
                Definition::Data(data) => {
                    data.addresses.iter().for_each(|to| uses[to.target].is_named_elsewhere = true)
                }
                Definition::Alias(other) | Definition::Label(other) => uses[*other].is_named_elsewhere = true,
                Definition::External => {}
            }
        }
        for initializer in
            module.constructors.iter().chain(&module.destructors).filter(|it| module.symbols().is_valid(it.function))
        {
            uses[initializer.function].is_named_elsewhere = true;
        }
    }

    pub(super) fn add_function(&mut self, module: &Module, symbol: Symbol) {
        let Some(body) = module.body(symbol) else { return };
        let first_site = self.sites.len();
        let mut size = size_of_frame(&module[body.sig()], body);
        let mut needs_own_frame = body.blocks().any(|block| body.label(block).is_some());
        let (mut has_alloca, mut has_tail_call, mut has_stack_limit, mut has_exits) = (false, false, false, false);
        let (mut heats, mut catches) = (Heats::default(), Catches::Nothing);
        for (value, node) in (0..).map(Value::from_u32).zip(body.nodes()) {
            size.weight += u64::from(weight(body, node));
            match node.op {
                op if !IS_NOTABLE[op as usize] => {}
                Op::Call | Op::TailCall => {
                    let signature = &module[node.sig()];
                    needs_own_frame |= signature.flags.contains(CalleeFlags::RETURNS_TWICE);
                    has_tail_call |= node.op == Op::TailCall;
                    // A tail call in a copy becomes a call, its results and a jump.
                    size.nodes += signature.results.len() as u64 + 1;
                    self.add_site(module, body, value, heats.at(body, value));
                }
                Op::Catch => {
                    let personality = body.catcher(node).personality.map(|address| body[address].symbol());
                    catches = catches.joined(Catches::Only(personality)).unwrap_or(Catches::Several);
                }
                Op::Alloca => has_alloca = true,
                Op::Guard | Op::Leave => has_exits = true,
                Op::StackLimit => has_stack_limit = true,
                _ => needs_own_frame = true,
            }
        }
        if has_exits {
            size.nodes += 2 * module[body.sig()].results.len() as u64 + RESTART_NODES;
        }
        let sites = Span::between(first_site, self.sites.len());
        self.functions[symbol] = Summary {
            size,
            sites,
            needs_own_frame,
            has_exits,
            has_alloca,
            has_tail_call,
            has_stack_limit,
            catches,
            ..Summary::default()
        };
    }

    /// Completes the summary of a function with exits, once its calls of others are decided. Returns the weight of
    /// what a copy leaves to the function itself.
    pub(super) fn plan_restarts(&mut self, module: &Module, symbol: Symbol) -> u64 {
        let (Summaries { functions, sites, marks, restarts, .. }, Some(body)) = (self, module.body(symbol)) else {
            return 0;
        };
        let is_pure = |site: &&Site| site.is_inlined && functions[site.callee].is_pure;
        let pure_calls = sites[functions[symbol].sites.range()].iter().filter(is_pure).map(|site| site.call);
        let (shape, summary) = (restarts.plan(module, body, pure_calls), &mut functions[symbol]);
        let Some(shape) = shape else {
            summary.needs_own_frame = true;
            return 0;
        };
        summary.is_pure = shape.is_pure && !summary.has_alloca;
        summary.marks = Span::append(marks, restarts.marks.iter().copied());
        let dropped = body.blocks().filter(|&block| restarts.is_dropped(block)).flat_map(|block| body.values(block));
        dropped.map(|value| u64::from(weight(body, &body[value]))).sum()
    }

    fn add_site(&mut self, module: &Module, body: &Body, call: Value, heat: Heat) {
        let node = &body[call];
        let [target, arguments @ ..] = body.operands(node) else { return };
        if body[*target].op != Op::SymbolAddr {
            return;
        }
        let (named, signature) = (body[*target].symbol(), &module[node.sig()]);
        let callee = module.resolve(named);
        let Some(definition) = module.body(callee).map(|callee| &module[callee.sig()]) else { return };
        if !matches(signature, definition) {
            return;
        }
        let is_cold = (signature.flags | definition.flags).intersects(CalleeFlags::COLD | CalleeFlags::NO_RETURN);
        self.sites.push(Site {
            call,
            callee,
            flags: node.call_flags(),
            heat: if is_cold { Heat::Cold } else { heat },
            is_tail_call: node.op == Op::TailCall,
            is_replaceable: module.alias_chain(named).any(|symbol| module[symbol].linkage == Linkage::Weak),
            weight: weight(body, node),
            known_arguments: arguments.iter().filter(|&&argument| body[argument].op.is_leaf()).count() as u32,
            is_inlined: false,
            refusal: "",
        });
    }
}

/// The operations that tie a function to a frame and registers of its own. The form of a `va_list` goes by the function's
/// convention, and a bound slot is the function's own only while it runs.
const fn needs_frame(op: Op) -> bool {
    use Op::*;
    matches!(op, VaStart | VaArg | VaArgStruct | VaCopy | FrameAddr | ReadReg | WriteReg | Bind)
        || matches!(op, ExitCall | Entry | IndirectJump | GuardedLoad | GuardedStore)
}

/// A table spares the other nodes an indirect jump.
const IS_NOTABLE: [bool; Op::ALL.len()] = op_table!(|op| {
    needs_frame(op)
        || matches!(op, Op::Call | Op::TailCall | Op::Catch | Op::Alloca | Op::Guard | Op::Leave | Op::StackLimit)
});

/// Takes the blocks between the ends of a backward edge for a loop, which is right for the orders that front ends
/// produce, and harmless otherwise.
#[derive(Default)]
struct Heats {
    /// The first block that has not been passed, and the last that jumps back to one that has.
    next: Block,
    loop_end: Option<Block>,
}

impl Heats {
    /// The heat of a node that follows those asked about so far.
    fn at(&mut self, body: &Body, value: Value) -> Heat {
        let ahead = (self.next.index()..body.block_count()).map(Block::new);
        for block in ahead.take_while(|&block| body.node_span(block).start <= value.as_u32()) {
            self.loop_end = self.loop_end.max(body.predecessors(block).last().copied());
            self.next = Block::new(block.index() + 1);
        }
        let block = Block::new(self.next.index() - 1);
        match body[body.terminator(block)].op {
            Op::Unreachable | Op::Raise => Heat::Cold,
            _ if Some(block) <= self.loop_end => Heat::InLoop,
            _ => Heat::Normal,
        }
    }
}

/// Whether a call passes and expects just what the definition takes and returns.
fn matches(call: &Signature, definition: &Signature) -> bool {
    let is_scalar = |param: &Param| !matches!(param.passing, Passing::Struct(_) | Passing::StructResult(_));
    let agree = |a: &[Param], b: &[Param]| {
        a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a == b || (a.ty == b.ty && is_scalar(a) && is_scalar(b)))
    };
    call.convention == definition.convention
        && !(call.flags | definition.flags).contains(CalleeFlags::RETURNS_TWICE)
        && agree(&call.params, &definition.params)
        && agree(&call.results, &definition.results)
}

/// The size of a copy, but for the weight of its nodes.
fn size_of_frame(signature: &Signature, body: &Body) -> Size {
    let struct_copies = signature.params.iter().filter_map(|param| match &param.passing {
        Passing::Struct(layout) => Some((layout.size, layout.align)),
        _ => None,
    });
    // Around the nodes come a jump and the saving and restoring of the stack, and a phi for each result.
    let mut size = Size { nodes: (body.nodes().len() + signature.results.len()) as u64 + 4, ..Size::default() };
    for (bytes, align) in body.slots().values().map(|slot| (slot.size, slot.align)).chain(struct_copies) {
        // Its lifetime's markers; for a struct's copy also an address and a size, and the copying.
        size.nodes += 5;
        size.slot_bytes += u64::from(bytes) + u64::from(align);
        size.frame_bytes += if bytes > VARIABLE_BYTES { bytes.into() } else { 0 };
    }
    size
}

/// How many machine instructions a node of an unoptimized body will take, by estimate.
#[inline]
fn weight(body: &Body, node: &Node) -> u32 {
    use Op::*;
    const COUNTS: [bool; Op::ALL.len()] = op_table!(|op| {
        let is_free =
            matches!(op, Phi | Param | Result | Jump | Catch | Return | StackLimit | Unreachable | Trunc | Zext);
        !(is_free || op.is_leaf() || op.is_inert())
    });
    if matches!(node.op, Call | TailCall | Switch) {
        return 2 + node.span().len;
    }
    // Which nodes are accesses is hard to predict.
    let address = select_unpredictable(matches!(node.op, Load | Store), node.a(), Value::default());
    let is_variable = matches!(node.op, Load | Store) & (body[address].op == SlotAddr);
    (COUNTS[node.op as usize] & !is_variable).into()
}

//! The sixteen-byte node, and typed access to what each operation keeps in it.

use super::{
    CallFlags, CodeRef, FloatCond, GuardExit, IntCond, MemFlags, NoWrap, ORDERING_BITS, Op, OpClass, Ordering,
    PrefetchHint, Probability, RmwOp, Routine, SigRef, Slot, Span, Symbol, Type, Typing, Value,
};
use crate::machine::{Home, Reg};
use crate::{FloatFlags, StrictOp};

/// One operation with its operands.
///
/// Operands fill the three slots from the front, and immediates from the back. An operation with a list of
/// operands keeps the list's [`Span`] in the first two. What is unused is zero, so equal nodes have equal bits.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(C)]
pub struct Node {
    /// The operation.
    pub op: Op,
    /// The type of the node's value.
    pub ty: Type,
    pub(crate) aux: u16,
    pub(crate) slots: [Value; 3],
}

const _: () = assert!(size_of::<Node>() == 16);

/// The bit of an `Add`, above its [`NoWrap`] flags, for [`Node::is_in_bounds`].
const IN_BOUNDS: u16 = NoWrap::all().bits() + 1;

impl Node {
    /// A `Nop`.
    pub const NOP: Node = Node { op: Op::Nop, ty: Type::Void, aux: 0, slots: [Value::ZERO; 3] };

    /// A node with up to three operands and no attributes.
    #[inline]
    pub fn new(op: Op, ty: Type, operands: &[Value]) -> Node {
        let slots = core::array::from_fn(|i| operands.get(i).copied().unwrap_or_default());
        Node { op, ty, aux: 0, slots }
    }

    /// A node whose operands are a list made by [`Emitter::list`](crate::Emitter::list).
    #[inline]
    pub fn with_list(op: Op, ty: Type, list: Span) -> Node {
        Node::new(op, ty, &[]).with_span(list)
    }

    /// A `Const`. Bits beyond the type are dropped.
    #[inline]
    pub fn constant(ty: Type, bits: u64) -> Node {
        let bits = bits & ty.mask() as u64;
        Node::new(Op::Const, ty, &[Value::from_bits(bits as u32), Value::from_bits((bits >> 32) as u32)])
    }

    /// An `ICmp`.
    #[inline]
    pub fn icmp(cond: IntCond, a: Value, b: Value) -> Node {
        Node::new(Op::ICmp, Type::Bool, &[a, b]).with_int_cond(cond)
    }

    /// An `FCmp`.
    #[inline]
    pub fn fcmp(cond: FloatCond, a: Value, b: Value) -> Node {
        Node::new(Op::FCmp, Type::Bool, &[a, b]).with_float_cond(cond)
    }

    /// A `MaskICmp` of two vectors of the type `operand`.
    pub fn mask_icmp(cond: IntCond, operand: Type, a: Value, b: Value) -> Node {
        Node::new(Op::MaskICmp, operand, &[a, b]).with_int_cond(cond)
    }

    /// A `MaskFCmp` of two vectors of the type `operand`.
    pub fn mask_fcmp(cond: FloatCond, operand: Type, a: Value, b: Value) -> Node {
        Node::new(Op::MaskFCmp, operand.as_int(), &[a, b]).with_float_cond(cond)
    }

    /// A `Load`.
    #[inline]
    pub fn load(ty: Type, address: Value, offset: i32, flags: MemFlags) -> Node {
        Node::new(Op::Load, ty, &[address]).with_offset(offset).with_mem_flags(flags)
    }

    /// A `Store`.
    #[inline]
    pub fn store(address: Value, offset: i32, value: Value, flags: MemFlags) -> Node {
        Node::new(Op::Store, Type::Void, &[address, value]).with_offset(offset).with_mem_flags(flags)
    }

    /// A `ThreadWord`. With a `table_offset` it loads the word at `offset` in the block whose address is at
    /// `table_offset` in the thread's table of blocks; without, the word at `offset` from the thread pointer.
    pub fn thread_word(pointer: Type, table_offset: Option<i32>, offset: i32) -> Node {
        let slots = [Value::default(), Value::from_bits(table_offset.unwrap_or(0) as u32)];
        Node { aux: table_offset.is_some().into(), ..Node::new(Op::ThreadWord, pointer, &slots) }.with_offset(offset)
    }

    /// The table offset of a `ThreadWord`.
    pub fn table_offset(&self) -> Option<i32> {
        (self.aux != 0).then_some(self.slots[1].as_bits() as i32)
    }

    /// The place to which the value of a `Bind` may be spilled, if it names one.
    #[inline]
    pub fn home(&self) -> Option<Home> {
        Some(Home { base: Reg::from_index(usize::from(self.aux).checked_sub(1)?), offset: self.offset() })
    }

    /// Gives a `Bind` its place; see [`Builder::bound_variable`](crate::Builder::bound_variable).
    #[must_use]
    pub fn with_home(self, Home { base, offset }: Home) -> Node {
        Node { aux: base.index() as u16 + 1, ..self }.with_offset(offset)
    }

    /// The first operand of an operation with a fixed number of them.
    #[inline]
    pub fn a(&self) -> Value {
        self.slots[0]
    }

    /// The second operand of an operation with a fixed number of them.
    #[inline]
    pub fn b(&self) -> Value {
        self.slots[1]
    }

    /// The third operand of an operation with a fixed number of them.
    #[inline]
    pub fn c(&self) -> Value {
        self.slots[2]
    }

    /// This node with `map` applied to its operands, unless they are in a list.
    #[inline]
    pub fn map_operands(mut self, mut map: impl FnMut(Value) -> Value) -> Node {
        for operand in &mut self.slots[..self.op.arity().unwrap_or(0)] {
            *operand = map(*operand);
        }
        self
    }

    /// This node with each operand replaced by its entry in a table, which is not empty. It gives `None` if they are in a
    /// list, or if an entry is [`Value::NONE`]. Nothing here branches on how many there are, which is hard to predict.
    #[inline(always)]
    pub fn looked_up(mut self, table: &[Value]) -> Option<Node> {
        let mut is_complete = self.op.arity().is_some();
        for (slot, mask) in self.slots.iter_mut().zip(self.op.operand_masks()) {
            let operand = table[(slot.as_bits() & mask) as usize].as_bits() & mask;
            is_complete &= operand != Value::NONE.as_bits();
            *slot = Value::from_bits(operand | slot.as_bits() & !mask);
        }
        is_complete.then_some(self)
    }

    /// This node with other operands, of which its operation has a fixed number.
    pub fn with_operands(mut self, operands: &[Value]) -> Node {
        self.slots[..operands.len()].copy_from_slice(operands);
        self
    }

    /// This node with its first two operands exchanged, and without the flag that tells them apart.
    #[inline]
    #[must_use]
    pub fn commuted(mut self) -> Node {
        self.slots.swap(0, 1);
        if self.op == Op::Add { self.with_in_bounds(false) } else { self }
    }

    /// This node with another type.
    pub fn with_type(self, ty: Type) -> Node {
        Node { ty, ..self }
    }

    /// The bits of a `Const`, zero-extended.
    #[inline]
    pub fn bits(&self) -> u64 {
        u64::from(self.slots[0].as_bits()) | u64::from(self.slots[1].as_bits()) << 32
    }

    /// The operand list of an operation that has one, or the cases of a `Switch`.
    #[inline]
    pub fn span(&self) -> Span {
        let at = usize::from(self.op == Op::Switch);
        Span { start: self.slots[at].as_bits(), len: self.slots[at + 1].as_bits() }
    }

    /// This node with another [`span`](Self::span).
    #[inline]
    pub fn with_span(mut self, span: Span) -> Node {
        let at = usize::from(self.op == Op::Switch);
        self.slots[at] = Value::from_bits(span.start);
        self.slots[at + 1] = Value::from_bits(span.len);
        self
    }

    /// Whether the node must stay even if nothing uses its value.
    #[inline]
    pub fn is_required(&self) -> bool {
        self.op.class() >= OpClass::Effect || (self.op == Op::Load && !self.mem_flags().is_plain())
    }

    /// Whether the node is a call with [`CallFlags::ALLOCATE`].
    #[inline]
    pub fn is_allocation(&self) -> bool {
        self.op == Op::Call && self.call_flags().contains(CallFlags::ALLOCATE)
    }

    /// Whether the node computes floats from floats, rather than moving their bits. Any NaN that it yields is quiet.
    #[inline]
    pub fn is_float_arithmetic(&self) -> bool {
        match self.op {
            Op::FNeg | Op::FAbs | Op::Copysign => false,
            Op::FloatConvert => true,
            Op::Reduce => self.ty.is_float(),
            op => op.typing() == Typing::Float,
        }
    }

    #[inline]
    fn immediate(&self) -> u32 {
        self.slots[2].as_bits()
    }

    #[inline]
    fn set_immediate(&mut self, bits: u32) {
        self.slots[2] = Value::from_bits(bits);
    }
}

/// Declares a getter, and a method that returns a changed copy, for each attribute.
macro_rules! attributes {
    ($($doc:literal $get:ident, $with:ident: $ty:ty = |$node:ident| $read:expr, |$new:ident| $write:expr;)*) => {
        impl Node {$(
            #[doc = concat!("The ", $doc, ".")]
            #[inline]
            pub fn $get(&self) -> $ty {
                let $node = self;
                $read
            }

            #[doc = concat!("Sets the ", $doc, ".")]
            #[inline]
            #[must_use]
            pub fn $with(self, $new: $ty) -> Node {
                let mut $node = self;
                $write;
                $node
            }
        )*}
    };
}

attributes! {
    "condition of an `ICmp` or `MaskICmp`"
    int_cond, with_int_cond: IntCond = |n| IntCond::ALL[usize::from(n.aux)], |cond| n.aux = cond as u16;
    "condition of an `FCmp` or `MaskFCmp`"
    float_cond, with_float_cond: FloatCond = |n| FloatCond::ALL[usize::from(n.aux)], |cond| n.aux = cond as u16;
    "lane of an `ExtractLane` or `InsertLane`"
    lane, with_lane: usize = |n| n.aux.into(), |lane| n.aux = u16::try_from(lane).unwrap_or(u16::MAX);
    "operation by which a `Reduce` combines lanes"
    reduction, with_reduction: Op = |n| Op::ALL[usize::from(n.aux)], |op| n.aux = op as u16;
    "flags of an `Add`, `Sub`, `Mul` or `Shl`"
    no_wrap, with_no_wrap: NoWrap = |n| NoWrap::from_bits_truncate(n.aux),
        |flags| n.aux = n.aux & IN_BOUNDS | flags.bits();
    "in-bounds flag of an `Add`: `a` is an address and `b` an offset, and the sum stays in the object of `a`"
    is_in_bounds, with_in_bounds: bool = |n| n.aux & IN_BOUNDS != 0,
        |holds| n.aux = n.aux & !IN_BOUNDS | (u16::from(holds) * IN_BOUNDS);
    "flags of a `Load`, a `Store` or a block operation"
    mem_flags, with_mem_flags: MemFlags = |n| MemFlags(n.aux), |flags| n.aux = flags.0;
    "flags of a `Call` or `TailCall`"
    call_flags, with_call_flags: CallFlags = |n| CallFlags::from_bits_retain(n.aux), |flags| n.aux = flags.bits();
    "ordering of an atomic operation or a `Fence`"
    ordering, with_ordering: Ordering = |n| Ordering::ALL[usize::from(n.aux & ORDERING_BITS)],
        |order| n.aux = n.aux & !ORDERING_BITS | order as u16;
    "likelihood of the first successor of a `Branch` or `Switch`"
    probability, with_probability: Probability = |n| Probability(n.aux), |likelihood| n.aux = likelihood.0;
    "operation of a `Strict`"
    strict_op, with_strict_op: StrictOp = |n| StrictOp::ALL[usize::from(n.aux)], |op| n.aux = op as u16;
    "flags that a `FloatFlags` asks for"
    float_flags, with_float_flags: FloatFlags = |n| FloatFlags::from_bits_truncate(n.aux.into()),
        |flags| n.aux = flags.bits() as u16;
    "hint of a `Prefetch`"
    prefetch_hint, with_prefetch_hint: PrefetchHint = |n| PrefetchHint::ALL[usize::from(n.aux)],
        |hint| n.aux = hint as u16;
    "factor of the indices of a `Gather`: 1, 2, 4 or 8"
    scale, with_scale: u8 = |n| n.aux as u8, |scale| n.aux = scale.into();
    "way in which a `Guard` leaves"
    guard_exit, with_guard_exit: GuardExit = |n| GuardExit::ALL[usize::from(n.aux)], |exit| n.aux = exit as u16;
    "number that the user has given to the exit of a `Guard` or a `Leave`. It is 0 for any other node"
    exit_id, with_exit_id: u32 = |n| if matches!(n.op, Op::Guard | Op::Leave) { n.immediate() } else { 0 },
        |id| n.set_immediate(id);
    "register of a `ReadReg` or `WriteReg`"
    reg, with_reg: Reg = |n| Reg::from_index(usize::from(n.aux)), |reg| n.aux = reg.index() as u16;
    "no-alias flag of a `Param`, which is C's `restrict`: during the call, memory that is changed and that is reached \
    through this pointer is reached through no other"
    is_unaliased, with_unaliased: bool = |n| n.aux != 0, |is_unaliased| n.aux = is_unaliased.into();
    "byte offset of a `Load`, `Store` or `ThreadWord`"
    offset, with_offset: i32 = |n| n.immediate() as i32, |offset| n.set_immediate(offset as u32);
    "position of a `Param` or `Result`, or the number of an `Entry`"
    index, with_index: u32 = |n| n.immediate(), |index| n.set_immediate(index);
    "alignment in bytes of an `Alloca`"
    align, with_align: u32 = |n| n.immediate(), |align| n.set_immediate(align);
    "symbol of a `SymbolAddr` or `ThreadAddr`"
    symbol, with_symbol: Symbol = |n| Symbol::from_u32(n.immediate()), |symbol| n.set_immediate(symbol.as_u32());
    "slot of a `SlotAddr`"
    slot, with_slot: Slot = |n| Slot::from_u32(n.immediate()), |slot| n.set_immediate(slot.as_u32());
    "signature of a `Call`, `TailCall` or `VaArgStruct`"
    sig, with_sig: SigRef = |n| SigRef::from_u32(n.immediate()), |sig| n.set_immediate(sig.as_u32());
    "code of an `InlineCode` or a `PureCode`"
    code, with_code: CodeRef = |n| CodeRef::from_u32(n.immediate()), |code| n.set_immediate(code.as_u32());
    "operation of an `AtomicRmw`"
    rmw_op, with_rmw_op: RmwOp = |n| RmwOp::ALL[n.immediate() as usize], |op| n.set_immediate(op as u32);
    "callee of a `CallRoutine`"
    routine, with_routine: Routine = |n| Routine::ALL[n.immediate() as usize], |callee| n.set_immediate(callee as u32);
}

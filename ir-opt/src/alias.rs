//! Alias analysis: whether two memory accesses can touch the same byte.
//!
//! They cannot if they lie apart from one base, or if they are in different objects. An address stays in an object
//! as long as only offsets are added to it. Alias classes tell only which stores a load may see, since a store can
//! give memory another type. Constant time.

use ir_core::{
    AliasClass, Body, CallFlags, CalleeFlags, CodeEffect, Definition, Linkage, Module, Node, Op, OpClass, Type, Value,
};

/// How many additions are searched for the object behind an address.
const MAX_DEPTH: u32 = 4;
/// A wider mask may be taking the tag off an address.
const MAX_OFFSET_MASK: u128 = (1 << 24) - 1;

/// The bytes that a load or a store touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Location {
    pub base: Value,
    pub offset: i32,
    pub ty: Type,
    pub class: AliasClass,
}

impl Location {
    /// What a `Load` or a `Store` of `body` touches.
    #[inline]
    pub(crate) fn of(body: &Body, access: &Node) -> Location {
        let ty = if access.op == Op::Load { access.ty } else { body.ty(access.b()) };
        Location { base: access.a(), offset: access.offset(), ty, class: access.mem_flags().class() }
    }

    /// Whether both start at the same address and have the same type.
    #[inline]
    pub(crate) fn is_same(&self, other: &Location) -> bool {
        (self.base, self.offset, self.ty) == (other.base, other.offset, other.ty)
    }

    #[inline]
    fn end(&self) -> i64 {
        i64::from(self.offset) + i64::from(self.ty.bytes())
    }

    /// Whether `next` is of the same type, and starts where this ends.
    #[inline]
    pub(crate) fn is_followed_by(&self, next: &Location) -> bool {
        (self.base, self.end(), self.ty) == (next.base, next.offset.into(), next.ty)
    }

    /// Whether every byte of `other` is one of these.
    #[inline]
    pub(crate) fn covers(&self, other: &Location) -> bool {
        self.base == other.base && self.offset <= other.offset && other.end() <= self.end()
    }

    /// Whether the two, which have one base, have a byte in common.
    #[inline]
    pub(crate) fn overlaps(&self, other: &Location) -> bool {
        i64::from(self.offset) < other.end() && i64::from(other.offset) < self.end()
    }

    /// Whether the two can have a byte in common. A base that they share must have one value for both.
    #[inline]
    pub(crate) fn may_overlap(&self, other: &Location, module: &Module, body: &Body) -> bool {
        if self.base == other.base {
            return self.overlaps(other);
        }
        may_be_one_object(module, body, self.base, other.base)
    }

    /// Whether a load from here can read what a store to `written` has left. If not, the load may move above the store,
    /// but not below it.
    #[inline]
    pub(crate) fn may_see(&self, written: &Location, module: &Module, body: &Body) -> bool {
        (self.base == written.base || module.may_alias(self.class, written.class))
            && self.may_overlap(written, module, body)
    }

    /// Whether the bytes lie within a slot or a data object, so that they can be read at any time.
    pub(crate) fn is_always_readable(&self, module: &Module, body: &Body) -> bool {
        self.offset >= 0 && object_size(module, body, self.base).is_some_and(|size| self.end() as u64 <= size)
    }
}

/// The size of the slot or the data object that starts at an address.
pub(crate) fn object_size(module: &Module, body: &Body, address: Value) -> Option<u64> {
    let node = &body[address];
    match node.op {
        Op::SlotAddr => Some(body.slots()[node.slot()].size.into()),
        Op::SymbolAddr => match module[node.symbol()].definition() {
            Definition::Data(data) if module[node.symbol()].linkage != Linkage::Weak => Some(data.size),
            _ => None,
        },
        _ => None,
    }
}

fn may_be_one_object(module: &Module, body: &Body, a: Value, b: Value) -> bool {
    let objects = [a, b].map(|address| object(module, body, address));
    let [a, b] = objects.map(|object| &body[object]);
    let is_given = |node: &Node| matches!(node.op, Op::Param | Op::SymbolAddr);
    match (a.op, b.op) {
        (Op::SlotAddr, Op::SlotAddr) => a.slot() == b.slot(),
        (Op::SymbolAddr, Op::SymbolAddr) => {
            // A resolver or a linker may give one object two names, and a section is an array of its objects.
            let symbols = [a.symbol(), b.symbol()];
            let is_open = |symbol| {
                let data = &module[module.binding(symbol)];
                !data.is_defined() || data.linkage == Linkage::Weak || data.attributes.section.is_some()
            };
            module.resolve(symbols[0]) == module.resolve(symbols[1]) || symbols.into_iter().all(is_open)
        }
        (Op::Param, Op::Param) => a.index() == b.index() || !(a.is_unaliased() || b.is_unaliased()),
        (Op::Param, Op::SymbolAddr) => !a.is_unaliased(),
        (Op::SymbolAddr, Op::Param) => !b.is_unaliased(),
        // What the function makes did not exist when the caller computed its arguments.
        _ if is_new(module, a) => objects[0] == objects[1] || !(is_given(b) || is_new(module, b)),
        _ => !(is_given(a) && is_new(module, b)),
    }
}

/// Whether a node gives the address of an object that the function makes.
#[inline]
fn is_new(module: &Module, node: &Node) -> bool {
    matches!(node.op, Op::SlotAddr | Op::Alloca)
        || (node.op == Op::Call && (node.is_allocation() || module[node.sig()].flags.contains(CalleeFlags::ALLOCATES)))
}

/// The address of the new object, symbol or unaliased parameter that `address` is derived from, or else `address`.
pub(crate) fn object(module: &Module, body: &Body, address: Value) -> Value {
    fn search(module: &Module, body: &Body, value: Value, depth: u32) -> Option<Value> {
        let node = &body[value];
        match node.op {
            Op::Add if depth > 0 => search(module, body, base_of(body, node, depth - 1)?, depth - 1),
            Op::SymbolAddr => Some(value),
            Op::Param => node.is_unaliased().then_some(value),
            _ => is_new(module, node).then_some(value),
        }
    }
    search(module, body, address, MAX_DEPTH).unwrap_or(address)
}

/// The operand of an `Add` that is the address, if the other is sure to be an offset. An object's address may itself be
/// part of an offset into another, as in `out + (end + !cursor)`.
#[inline]
fn base_of(body: &Body, sum: &Node, depth: u32) -> Option<Value> {
    if sum.is_in_bounds() || is_offset(body, sum.b(), depth) {
        Some(sum.a())
    } else {
        is_offset(body, sum.a(), depth).then(|| sum.b())
    }
}

/// Whether an integer is made in a way in which addresses are not.
fn is_offset(body: &Body, value: Value, depth: u32) -> bool {
    use Op::*;
    let node = &body[value];
    match node.op {
        Const | Sext | Zext | Shl | Mul | LShr | UDiv | URem => true,
        And => body.constant(node.b()).is_some_and(|mask| mask <= MAX_OFFSET_MASK),
        Add | Sub => depth > 0 && [node.a(), node.b()].into_iter().all(|term| is_offset(body, term, depth - 1)),
        _ => false,
    }
}

/// What a node that is neither a `Load` nor a `Store` may do to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    /// Nothing.
    None,
    /// It may read any of it, or leave the function for code that does.
    Reads,
    /// It may read and write any of it.
    Writes,
}

impl Reach {
    #[inline]
    pub(crate) fn of(module: &Module, node: &Node) -> Reach {
        match node.op {
            Op::Guard | Op::GuardedLoad | Op::TrapIf | Op::StackLimit => Reach::Reads,
            Op::TrappingSDiv | Op::TrappingUDiv | Op::TrappingSRem | Op::TrappingURem => Reach::Reads,
            // Whatever the callee promises, the collector changes the references, and a throw writes the exception.
            Op::Call if node.call_flags().intersects(CallFlags::STACK_MAP | CallFlags::HANDLED) => Reach::Writes,
            Op::Call if node.is_allocation() => Reach::Reads,
            Op::Call => match module[node.sig()].flags {
                flags if flags.contains(CalleeFlags::RETURNS_TWICE) => Reach::Writes,
                // Even a pure callee may unwind or jump to code that looks at memory.
                flags if flags.intersects(CalleeFlags::PURE | CalleeFlags::READ_ONLY) => Reach::Reads,
                _ => Reach::Writes,
            },
            Op::InlineCode => match module.inline_code()[node.code()].effect {
                CodeEffect::Pure => Reach::None,
                CodeEffect::Reads => Reach::Reads,
                CodeEffect::Writes => Reach::Writes,
            },
            Op::ThreadWord | Op::MaskedLoad | Op::Gather => Reach::Reads,
            Op::LifetimeStart | Op::LifetimeEnd | Op::Prefetch => Reach::None,
            op if op.uses_float_environment() => Reach::None,
            op if op.class() == OpClass::Effect => Reach::Writes,
            _ => Reach::None,
        }
    }
}

/// A node without its flag of constant memory, if it has one. That flag holds only for one call of a function.
#[inline]
pub(crate) fn without_constancy(node: &Node) -> Option<Node> {
    let is_constant =
        matches!(node.op, Op::Load | Op::GuardedLoad | Op::MemCopy | Op::MemMove) && node.mem_flags().is_constant();
    is_constant.then(|| node.with_mem_flags(node.mem_flags().changeable()))
}

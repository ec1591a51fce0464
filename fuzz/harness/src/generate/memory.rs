//! Pointers that may alias, and accesses that stay within their objects.

use ir_core::{
    AliasClass, IntCond, MemFlags, NoWrap, Node, NodeWriter, Op, Ordering, RmwOp, SlotData, TrapCode, Type, Value,
};

use super::function::{CURSOR, Function, Item};
use super::signatures::Effects;
use super::{SHARED_SIZE, add_data, data};

/// How long an object lives.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum Lifetime {
    Caller,
    Frame,
    Statement,
}

/// An address, and what may be done with it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Pointer {
    pub value: Value,
    /// How many initialized bytes start at it.
    pub room: usize,
    pub align: usize,
    pub is_writable: bool,
    pub flags: MemFlags,
    pub lifetime: Lifetime,
}

impl Pointer {
    /// The room at a plain pointer.
    pub(super) const PLAIN_ROOM: usize = 48;

    /// The kind of pointer that is passed to functions and carried around loops.
    pub(super) fn plain(value: Value, lifetime: Lifetime) -> Pointer {
        Pointer { value, room: Self::PLAIN_ROOM, align: 16, is_writable: true, flags: MemFlags::default(), lifetime }
    }

    /// This pointer after a step of at most `distance` bytes, by a multiple of `unit`.
    pub(super) fn advanced(self, value: Value, distance: usize, unit: usize) -> Pointer {
        Pointer { value, room: self.room - distance, align: 1 << (self.align | unit).trailing_zeros(), ..self }
    }
}

impl Function<'_, '_> {
    /// Brings into scope the shared data that this function may use, and a slot where it may not write that.
    pub(super) fn add_first_pointers(&mut self) {
        let shared = &self.program.shared;
        let (half, plain) = (SHARED_SIZE / 2, MemFlags::default());
        let objects = [
            (shared.read_only, 0, SHARED_SIZE, plain.constant()),
            (shared.typed, 0, half, plain.in_class(shared.classes[0])),
            (shared.typed, half, half, plain.in_class(shared.classes[1])),
            (shared.untyped, 0, SHARED_SIZE, plain),
        ];
        for (symbol, offset, room, flags) in objects.into_iter().take(if self.effects == Effects::None { 0 } else { 4 })
        {
            let mut value = self.symbol_address(symbol);
            if offset != 0 {
                value = self.binary_const(Op::Add, value, offset as u128);
            }
            if self.one_in(3) {
                value = self.unary(Op::Opaque, value);
            }
            let is_writable = self.effects == Effects::Any && !flags.is_constant();
            self.scope.push(Item::Pointer(Pointer {
                value,
                room,
                align: 16,
                is_writable,
                flags,
                lifetime: Lifetime::Caller,
            }));
        }
        if self.effects != Effects::Any {
            self.array(Pointer::PLAIN_ROOM, 16);
        }
    }

    /// A pointer in scope with at least this room. There always is a plain one.
    pub(super) fn pointer(&mut self, room: usize, is_fit: impl Fn(&Pointer) -> bool) -> Option<Pointer> {
        let cursor = self.carried.get(CURSOR).map(|&value| Pointer::plain(value, Lifetime::Frame));
        if let Some(cursor) = cursor.filter(|cursor| cursor.room >= room && is_fit(cursor))
            && self.one_in(5)
        {
            return Some(cursor);
        }
        self.find(|_, item| match item {
            Item::Pointer(pointer) if pointer.room >= room && is_fit(&pointer) => Some(pointer),
            _ => None,
        })
    }

    /// An address that can stand for a [plain](Pointer::plain) pointer of a lifetime.
    pub(super) fn plain_pointer(&mut self, lifetime: Lifetime) -> Option<Value> {
        let base = self.pointer(Pointer::PLAIN_ROOM, |p| p.is_writable && p.align >= 16 && p.lifetime <= lifetime)?;
        let offset = 16 * self.below((base.room - Pointer::PLAIN_ROOM).min(32) / 16 + 1);
        Some(if offset == 0 { base.value } else { self.binary_const(Op::Add, base.value, offset as u128) })
    }

    /// An integer from 0 to at most `limit`, and its maximum.
    pub(super) fn index(&mut self, limit: usize) -> (Value, usize) {
        let is_fit = |_: &_, item| {
            if let Item::Index(value, max) = item { (max <= limit).then_some((value, max)) } else { None }
        };
        if !self.one_in(4)
            && let Some(found) = self.find(is_fit)
        {
            return found;
        }
        let ty = self.program.ty_where(Type::is_int);
        let (value, mask) = (self.expression(ty, 1), (1 << (limit.min(127) + 1).ilog2()) - 1);
        (self.binary_const(Op::And, value, mask as u128), mask)
    }

    /// `base + index * scale`, written in one of the ways that front ends do.
    pub(super) fn element(&mut self, base: Pointer, (index, max): (Value, usize), scale: usize) -> Pointer {
        let extension = self.pick(&[Op::Sext, Op::Zext]);
        let mut offset = self.resize(extension, Type::POINTER, index);
        if scale > 1 {
            let (op, factor) = if scale.is_power_of_two() && self.one_in(2) {
                (Op::Shl, scale.ilog2() as usize)
            } else {
                (Op::Mul, scale)
            };
            let (factor, promise) = (self.word(factor), self.pick(&[NoWrap::empty(), NoWrap::SIGNED]));
            offset = self.push(Node::new(op, Type::POINTER, &[offset, factor]).with_no_wrap(promise));
        }
        let sum = Node::new(Op::Add, Type::POINTER, &[base.value, offset]).with_in_bounds(self.one_in(2));
        base.advanced(self.push(sum), max * scale, scale)
    }

    /// A pointer at or after `base` that leaves `size` bytes.
    fn moved(&mut self, base: Pointer, size: usize) -> Pointer {
        let spare = base.room - size;
        if self.one_in(2) {
            let scale = if self.one_in(4) { self.pick(&[1, 2, 3, 4, 8, 12, 16]) } else { size.max(1) };
            let index = self.index(spare / scale);
            return self.element(base, index, scale);
        }
        let offset = self.small_offset(spare, size);
        base.advanced(self.binary_const(Op::Add, base.value, offset as u128), offset, offset)
    }

    /// One of a few offsets, so that accesses often overlap.
    fn small_offset(&mut self, spare: usize, size: usize) -> usize {
        match self.below(6) {
            0..=2 => 0,
            3 => (size * self.below(4)).min(spare),
            4 => self.below(9).min(spare),
            _ => spare,
        }
    }

    /// The address, offset and flags of an access.
    fn place(&mut self, ty: Type, is_write: bool) -> Option<(Value, i32, MemFlags)> {
        let size = ty.bytes() as usize;
        let mut pointer = self.pointer(size, |pointer| pointer.is_writable || !is_write)?;
        if self.one_in(3) {
            pointer = self.moved(pointer, size);
            self.scope.push(Item::Pointer(pointer));
        }
        let mut offset = self.small_offset(pointer.room - size, size) as i32;
        if self.one_in(12) {
            // The same place, from far away.
            let distance = self.pick(&[-1, 128, -129, 4096, 1 << 15, 1 << 24, i32::MAX - 1024, i32::MIN]);
            pointer.value = self.binary_const(Op::Sub, pointer.value, distance as u128);
            if self.one_in(2) {
                pointer.value = self.unary(Op::Opaque, pointer.value);
            }
            offset = offset.min(1024) + distance;
        }
        Some((pointer.value, offset, self.flags(pointer)))
    }

    /// The pointer's flags, or some that promise less.
    fn flags(&mut self, pointer: Pointer) -> MemFlags {
        let parent = self.program.module.alias_parents()[pointer.flags.class().as_u32() as usize];
        match self.below(12) {
            9 => pointer.flags.in_class(parent),
            10 => pointer.flags.in_class(AliasClass::ANY),
            11 if self.effects == Effects::Any => MemFlags::default().volatile(),
            _ => pointer.flags,
        }
    }

    pub(super) fn load(&mut self, ty: Type) -> Option<Value> {
        if matches!(ty, Type::I32 | Type::I64) && self.one_in(12) {
            return self.load_in_pieces(ty);
        }
        // Most bytes are not a `Bool`.
        let stored = if ty == Type::Bool { Type::I8 } else { ty };
        let (address, offset, flags) = self.place(stored, false)?;
        let value = self.push_access(Node::load(stored, address, offset, flags));
        Some(if ty == Type::Bool { self.resize(Op::Zext, ty, value) } else { value })
    }

    /// Puts neighbouring pieces together in either order, at times with one astray or with a store between.
    fn load_in_pieces(&mut self, ty: Type) -> Option<Value> {
        let (whole, piece) = (self.pick(&[Type::I16, Type::I32, ty]), self.pick(&[Type::I8, Type::I8, Type::I16]));
        let stores = self.one_in(6);
        let (address, offset, flags) = self.place(whole, stores)?;
        let (count, is_swapped) = (whole.bytes() / piece.bytes(), self.one_in(2));
        let mut word = None;
        for position in 0..count {
            let from = if self.one_in(30) { self.below(count as usize) as u32 } else { position };
            let loaded = self.push_access(Node::load(piece, address, offset + (from * piece.bytes()) as i32, flags));
            let wide = self.resize(Op::Zext, ty, loaded);
            let place = if is_swapped { count - 1 - position } else { position };
            let moved = self.binary_const(Op::Shl, wide, (place * piece.bits()).into());
            word = Some(word.map_or(moved, |so_far| self.binary(Op::Or, so_far, moved)));
            if stores && self.one_in(3) {
                let other = self.some_constant(piece);
                self.push_access(Node::store(address, offset, other, flags));
            }
        }
        word
    }

    pub(super) fn store(&mut self) {
        let ty = self.program.ty();
        let value = self.value(ty);
        let value = self.with_known_bits(value);
        let Some((address, offset, flags)) = self.place(ty, true) else { return };
        let store = Node::store(address, offset, value, flags);
        if matches!(ty, Type::I32 | Type::I64) && self.one_in(6) {
            self.store_in_pieces(store)
        } else {
            _ = self.push_access(store)
        }
    }

    /// Stores the pieces of an integer in either order, at times with one astray or with a load between.
    fn store_in_pieces(&mut self, store: Node) {
        let piece = self.pick(&[Type::I8, Type::I8, Type::I16]);
        let count = self.type_of(store.b()).bytes() / piece.bytes();
        let (is_swapped, goes_down, shift) = (self.one_in(2), self.one_in(3), self.pick(&[Op::LShr, Op::AShr]));
        for position in (0..count).map(|turn| if goes_down { count - 1 - turn } else { turn }) {
            let place = if is_swapped { count - 1 - position } else { position };
            let place = if self.one_in(30) { self.below(count as usize) as u32 } else { place };
            let moved = self.binary_const(shift, store.b(), (place * piece.bits()).into());
            let (part, offset) =
                (self.resize(Op::Zext, piece, moved), store.offset() + (position * piece.bytes()) as i32);
            self.push_access(Node::store(store.a(), offset, part, store.mem_flags()));
            if self.one_in(12) {
                let seen = self.push_access(Node::load(piece, store.a(), offset, store.mem_flags()));
                self.observe(seen);
            }
        }
    }

    /// Loads a place and stores to it, at times with other statements between.
    pub(super) fn update_memory(&mut self) {
        let ty = self.program.ty_where(|ty| ty != Type::Bool);
        let Some((address, offset, flags)) = self.place(ty, true) else { return };
        let old = self.push_access(Node::load(ty, address, offset, flags));
        if self.one_in(3) {
            self.statements();
        }
        let new = match self.below(8) {
            7 if ty.is_int() => {
                let op = self.pick(&[Op::Not, Op::Neg, Op::Bswap]);
                self.unary(op, old)
            }
            _ => self.changed(old),
        };
        let new = self.with_known_bits(new);
        self.push_access(Node::store(address, offset, new, flags));
        if self.one_in(3) {
            let seen = self.pick(&[old, new]);
            self.scope.push(Item::Value(seen));
        }
    }

    /// A branch whose sides both load or both store, through one pointer.
    pub(super) fn twin_accesses(&mut self) {
        let position = self.free_position();
        let (old, ty) = (self.carried[position], self.type_of(self.carried[position]));
        let (size, condition) = (ty.bytes() as usize, self.condition());
        let Some(base) = self.pointer(size, |pointer| pointer.is_writable && ty != Type::Bool) else { return };
        let index = self.index((base.room - size) / size);
        let stores = self.pick(&[&[true][..], &[false], &[false, true], &[true, false]]);
        let (sides, after) = ([self.label(), self.label()], self.label());
        self.branch(condition, sides[0], sides[1]);
        for side in sides {
            self.start(side);
            let pointer = if index.1.is_multiple_of(2) { base } else { self.element(base, index, size) };
            for &is_store in stores {
                let offset = if is_store && !self.one_in(6) { 0 } else { self.small_offset(pointer.room - size, size) };
                let (flags, offset) = (self.flags(pointer), offset as i32);
                if is_store {
                    let value = if self.one_in(2) { self.changed(old) } else { self.carried[position] };
                    let value = self.with_known_bits(value);
                    self.push_access(Node::store(pointer.value, offset, value, flags));
                } else {
                    self.carried[position] = self.push_access(Node::load(ty, pointer.value, offset, flags));
                }
            }
            self.jump(after);
        }
        self.start(after);
    }

    pub(super) fn slot(&mut self, size: usize, align: usize) -> Value {
        let slot = self.out.slot(SlotData { size: size as u32, align: align as u32 });
        self.out.leaf(Node::new(Op::SlotAddr, Type::POINTER, &[]).with_slot(slot))
    }

    pub(super) fn declare_variable(&mut self) {
        let ty = self.program.ty();
        let (address, value) = (self.slot(ty.bytes() as usize, ty.bytes() as usize), self.second_operand(ty, 1));
        let store = Node::store(address, 0, value, MemFlags::default());
        if self.one_in(4) {
            // No one store dominates the loads.
            let condition = self.condition();
            let opposite = self.unary(Op::Not, condition);
            [condition, opposite].into_iter().for_each(|condition| self.when(condition, |f| _ = f.push(store)));
        } else {
            self.push(store);
        }
        self.scope.push(Item::Variable(address, ty));
    }

    pub(super) fn read_variable(&mut self, ty: Type) -> Option<Value> {
        let address =
            self.find(
                |_, item| if let Item::Variable(address, its) = item { (its == ty).then_some(address) } else { None },
            )?;
        Some(self.push(Node::load(ty, address, 0, MemFlags::default())))
    }

    pub(super) fn write_variable(&mut self) {
        let found =
            self.find(|_, item| if let Item::Variable(address, ty) = item { Some((address, ty)) } else { None });
        let Some((address, ty)) = found else { return self.declare_variable() };
        let old = self.push(Node::load(ty, address, 0, MemFlags::default()));
        if self.one_in(3) {
            self.observe(old);
        }
        let new = self.changed(old);
        self.push(Node::store(address, 0, new, MemFlags::default()));
    }

    pub(super) fn declare_array(&mut self) {
        let has_large_one = self.out.body().slots().values().any(|slot| slot.size > 1000);
        let size = self.pick(&[16, 8, 4, 24, 64, 200, if has_large_one { 48 } else { 5000 }]);
        let align = self.pick(&[8, 16, 16, 1, 4, 64]);
        self.array(size, align);
    }

    fn array(&mut self, size: usize, align: usize) {
        let value = self.slot(size, align);
        let pointer = Pointer { room: size.min(1024), align, ..Pointer::plain(value, Lifetime::Frame) };
        self.initialize(pointer);
    }

    /// Gives every byte a value, and brings the pointer into scope.
    pub(super) fn initialize(&mut self, pointer: Pointer) {
        let size = self.word(pointer.room);
        let word = self.program.ty_where(|ty| ty.is_int() && pointer.room.is_multiple_of(ty.bytes() as usize));
        if pointer.room <= 8 * word.bytes() as usize && self.one_in(2) {
            for offset in (0..pointer.room).step_by(word.bytes() as usize) {
                let value = self.leaf(word);
                self.push(Node::store(pointer.value, offset as i32, value, MemFlags::default()));
            }
        } else if let Some(source) = self.pointer(pointer.room, |source| source.lifetime == Lifetime::Caller)
            && self.one_in(2)
        {
            self.node(Op::MemCopy, Type::Void, &[pointer.value, source.value, size]);
        } else {
            let byte = self.second_operand(Type::I8, 0);
            self.node(Op::MemFill, Type::Void, &[pointer.value, byte, size]);
        }
        self.scope.push(Item::Pointer(pointer));
    }

    /// Makes a new pointer from others, in a way that an alias analysis may or may not see through.
    pub(super) fn derive_pointer(&mut self) {
        let Some(base) = self.pointer(16, |_| true) else { return };
        let pointer = match self.below(7) {
            0 => self.moved(base, 16),
            5 => self.moved_by_difference(base),
            1 => {
                let other = self.pointer(16, |_| true).unwrap_or(base);
                let condition = self.condition();
                Pointer {
                    value: self.select(condition, base.value, other.value),
                    room: base.room.min(other.room),
                    align: base.align.min(other.align),
                    is_writable: base.is_writable && other.is_writable,
                    flags: MemFlags::default(),
                    lifetime: if base.lifetime < other.lifetime { other.lifetime } else { base.lifetime },
                }
            }
            2 => {
                let cell = self.slot(16, 16);
                let cell = if self.one_in(2) { self.unary(Op::Opaque, cell) } else { cell };
                self.push(Node::store(cell, 0, base.value, MemFlags::default()));
                self.statements();
                Pointer { value: self.push(Node::load(Type::POINTER, cell, 0, MemFlags::default())), ..base }
            }
            3 => {
                let other = self.pointer(1, |_| true).unwrap_or(base);
                let is_same = self.push(Node::icmp(IntCond::Eq, base.value, other.value));
                return self.observe(is_same);
            }
            4 if self.effects == Effects::Any => {
                let symbol = add_data(&mut self.program.module, "per_thread", data(vec![7; Pointer::PLAIN_ROOM], true));
                self.program.module[symbol].is_thread_local = true;
                let value = self.push(Node::new(Op::ThreadAddr, Type::POINTER, &[]).with_symbol(symbol));
                Pointer::plain(value, Lifetime::Caller)
            }
            _ => {
                self.carried[CURSOR] = self.plain_pointer(Lifetime::Frame).unwrap_or(self.carried[CURSOR]);
                return;
            }
        };
        self.scope.push(Item::Pointer(pointer));
    }

    /// The same address, plus a zero that is computed from addresses in another object.
    fn moved_by_difference(&mut self, base: Pointer) -> Pointer {
        let other = self.pointer(1, |_| true).unwrap_or(base).value;
        let (end, cursor) = (self.binary_const(Op::Add, other, 1), self.unary(Op::Opaque, other));
        let complement = self.unary(Op::Not, cursor);
        let mut terms = [base.value, end, complement];
        terms.rotate_left(self.below(3));
        let part = self.binary(Op::Add, terms[1], terms[2]);
        let is_in_bounds = terms[0] == base.value && terms[2] == complement && self.one_in(2);
        let sum = Node::new(Op::Add, Type::POINTER, &[terms[0], part]).with_in_bounds(is_in_bounds);
        Pointer { value: self.push(sum), ..base }
    }

    /// Loads through a pointer that may be null, after a test. The load must not be moved above it.
    pub(super) fn null_check(&mut self) {
        let ty = self.program.ty_where(|ty| ty != Type::Bool);
        let Some(base) = self.pointer(ty.bytes() as usize, |_| true) else { return };
        let (condition, null, fallback) = (self.condition(), self.word(0), self.leaf(ty));
        let pointer = self.select(condition, base.value, null);
        let is_valid = if self.one_in(2) { condition } else { self.icmp_const(IntCond::Ne, pointer, 0) };
        let value = self.when_else(is_valid, fallback, |f| f.push(Node::load(ty, pointer, 0, base.flags)));
        self.observe(value);
    }

    pub(super) fn block_operation(&mut self) {
        let Some(to) = self.pointer(4, |pointer| pointer.is_writable) else { return };
        let op = self.pick(&[Op::MemFill, Op::MemMove, Op::MemCopy]);
        let (source, room) = match self.pointer(1, |from| op != Op::MemCopy || from.flags.is_constant()) {
            _ if op == Op::MemFill => (self.second_operand(Type::I8, 1), to.room),
            Some(from) if op == Op::MemMove || self.one_in(2) => {
                let from = self.moved(from, 1);
                (from.value, to.room.min(from.room))
            }
            // From one half of the object to the other, or onto itself.
            _ => {
                let distance = self.pick(&[to.room.div_ceil(2), 0]);
                (self.binary_const(Op::Add, to.value, distance as u128), to.room / 2)
            }
        };
        let size = if self.one_in(4) {
            let (index, _) = self.index(room);
            self.resize(Op::Zext, Type::POINTER, index)
        } else {
            let most = self.pick(&[17, 40, 300]);
            let size = self.below(room.min(most) + 1);
            self.word(size)
        };
        let flags = if op == Op::MemFill { self.flags(to) } else { MemFlags::default() };
        self.push(Node::new(op, Type::Void, &[to.value, source, size]).with_mem_flags(flags));
    }

    pub(super) fn atomic(&mut self) {
        let ty = self.program.ty_where(|ty| ty.is_int() && ty != Type::I128);
        let size = ty.bytes() as usize;
        let pointer = self.pointer(size, |pointer| pointer.is_writable && pointer.align >= size);
        let Some(Pointer { value: address, .. }) = pointer.filter(|_| self.effects == Effects::Any) else { return };
        let operand = self.second_operand(ty, 1);
        let node = self.atomic_node(ty, address, operand);
        let old = if node.op == Op::Fence { self.push(node) } else { self.push_access(node) };
        if node.ty != Type::Void && !self.one_in(3) {
            self.observe(old);
        }
    }

    /// An atomic operation on an aligned `ty`, or a fence.
    pub(super) fn atomic_node(&mut self, ty: Type, address: Value, operand: Value) -> Node {
        let mut ordering = self.pick(Ordering::ALL);
        let node = match self.below(6) {
            0 => Node::new(Op::AtomicLoad, ty, &[address]),
            1 => Node::new(Op::AtomicStore, Type::Void, &[address, operand]),
            2 => Node::new(Op::Fence, Type::Void, &[]),
            3 => {
                let flags =
                    if self.may_trap() { MemFlags::default().trapping(TrapCode(3)) } else { MemFlags::default() };
                let present = self.push(Node::load(ty, address, 0, flags));
                let expected = if self.one_in(2) { self.leaf(ty) } else { present };
                Node::new(Op::AtomicCas, ty, &[address, expected, operand])
            }
            _ => Node::new(Op::AtomicRmw, ty, &[address, operand]).with_rmw_op(self.pick(RmwOp::ALL)),
        };
        if matches!(
            (node.op, ordering),
            (Op::AtomicLoad, Ordering::Release)
                | (Op::AtomicStore, Ordering::Acquire)
                | (Op::AtomicLoad | Op::AtomicStore, Ordering::AcqRel)
        ) {
            ordering = Ordering::SeqCst;
        }
        node.with_ordering(ordering)
    }

    /// Some statements with an object that grows the stack, and is released in one of three ways.
    pub(super) fn alloca(&mut self) {
        if self.program.style.is_plain {
            return self.declare_variable();
        }
        let saved = self.one_in(2).then(|| self.node(Op::StackSave, Type::POINTER, &[]));
        let room = self.pick(&[48, 16, 1, 100]);
        let pages = if self.frequency == 1 && self.one_in(8) { 9000 } else { 0 };
        let mut size = self.word(room + pages);
        if !self.one_in(3) {
            let (extra, _) = self.index(63);
            let extra = self.resize(Op::Zext, Type::POINTER, extra);
            size = self.binary(Op::Add, extra, size);
        }
        let align = self.pick(&[16, 16, 1, 64]);
        let value = self.push(Node::new(Op::Alloca, Type::POINTER, &[size]).with_align(align as u32));
        let outer = self.scope.len();
        self.initialize(Pointer { room, align, ..Pointer::plain(value, Lifetime::Statement) });
        let allocas = self.alloca_count();
        self.statements();
        self.scope.truncate(outer);
        if let Some(saved) = saved {
            self.node(Op::StackRestore, Type::Void, &[saved]);
        } else if align <= 16 && allocas == self.alloca_count() && self.one_in(2) {
            self.node(Op::StackFree, Type::Void, &[size]);
        }
    }

    fn alloca_count(&self) -> usize {
        self.out.body().nodes().iter().filter(|node| node.op == Op::Alloca).count()
    }
}

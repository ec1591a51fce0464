//! Guest registers, for binary translators: fields of a context struct that live in SSA values between flushes.
//!
//! Each register is a variable. A flush or a reload is a block that stays empty until the function is finished,
//! when a forward data-flow pass has found which registers may differ from memory there. A reload loads every
//! register that the function touches, and SSA construction drops the loads that no read or store can see. An access
//! that carries the registers to its exit waits in such a block too, and so does a guard: if registers may have changed,
//! it becomes a branch to a cold block that stores them and leaves.
//!
//! A register within another, as `al` is in `rax`, is a *part* of that *whole*. Only wholes have variables and are stored.

use alloc::boxed::Box;
use alloc::vec;
use alloc::vec::Vec;
use core::borrow::BorrowMut;

use cranelift_entity::PrimaryMap;

use super::subregisters::Field;
use super::{Builder, IntoValue, Misuse, Tag, Variable};
use crate::{
    Block, BlockRef, EntityRef, EntityVec, GuardExit, Module, Node, Op, Ordering, Probability, SourceLoc, Type, Value,
};

handles! {
    /// A register of a guest machine; see [`Builder::guest_register`].
    GuestReg "guest";
}

/// A set of guest registers.
#[derive(Clone, Copy, Debug, Default, Eq)]
pub struct GuestRegs(u128, Tag);

/// The tag only tells which builder the members are from.
impl PartialEq for GuestRegs {
    fn eq(&self, other: &GuestRegs) -> bool {
        self.0 == other.0
    }
}

impl GuestRegs {
    /// No register.
    pub const NONE: GuestRegs = GuestRegs(0, Tag::NONE);
    /// Every register, declared so far or later.
    pub const ALL: GuestRegs = GuestRegs(u128::MAX, Tag::NONE);
    /// How many registers a function can declare.
    pub const LIMIT: usize = u128::BITS as usize;

    /// The set of these registers.
    pub fn of(regs: impl IntoIterator<Item = GuestReg>) -> GuestRegs {
        let only =
            |GuestReg(bits)| GuestRegs(1u128.checked_shl(bits & Tag::INDEX).unwrap_or(0), Tag(bits & !Tag::INDEX));
        regs.into_iter().map(only).fold(GuestRegs::NONE, GuestRegs::union)
    }

    /// The registers of either set.
    pub fn union(self, other: GuestRegs) -> GuestRegs {
        GuestRegs(self.0 | other.0, self.1.joined(other.1))
    }

    /// The registers of this set that are not in the other.
    pub fn without(self, other: GuestRegs) -> GuestRegs {
        GuestRegs(self.0 & !other.0, self.1.joined(other.1))
    }

    /// The registers of both sets.
    fn common(self, other: GuestRegs) -> impl Iterator<Item = GuestReg> {
        let mut bits = self.0 & other.0;
        core::iter::from_fn(move || {
            let lowest = (bits != 0).then(|| GuestReg::from_u32(bits.trailing_zeros()))?;
            bits &= bits - 1;
            Some(lowest)
        })
    }
}

#[derive(Clone, Copy, Debug)]
struct Register {
    field: Field,
    /// The widest register that it lies in, which may be itself.
    whole: GuestReg,
    variable: Option<Variable>,
}

/// What a block does to the set of registers that may differ from memory.
#[derive(Clone, Copy, Debug, Default)]
struct Effect {
    cleaned: GuestRegs,
    changed: GuestRegs,
}

/// A block that stores and then loads some registers, on the way from one block to another.
#[derive(Debug)]
struct Transfer {
    from: Block,
    block: BlockRef,
    to: BlockRef,
    stored: GuestRegs,
    loaded: GuestRegs,
    /// What it does instead, if it moves no registers.
    exit: Option<Box<DeferredExit>>,
}

/// A guard or a guarded access, whose exit needs the registers that may have changed.
#[derive(Debug)]
struct DeferredExit {
    /// The `Guard` itself, or the `Load` or the `Store` that is to be guarded.
    node: Node,
    target: Value,
    state: Vec<Value>,
    location: Option<SourceLoc>,
    /// Where a load leaves its value.
    result: Option<Variable>,
}

#[derive(Debug)]
pub(super) struct Guest {
    context: Value,
    registers: PrimaryMap<GuestReg, Register>,
    /// The registers that lie in others.
    parts: GuestRegs,
    /// The wholes that have a variable.
    touched: GuestRegs,
    effects: EntityVec<Block, Effect>,
    transfers: Vec<Transfer>,
}

impl Guest {
    fn effect(&mut self, block: Block) -> &mut Effect {
        self.effects.grow(block.index() + 1, Effect::default());
        &mut self.effects[block]
    }

    /// A set with the wholes of its parts.
    fn with_wholes(&self, regs: GuestRegs) -> GuestRegs {
        regs.union(GuestRegs::of(regs.common(self.parts).map(|part| self.registers[part].whole)))
    }

    /// The place and the variable of each register of both sets that has one.
    fn variables(&self, regs: GuestRegs, others: GuestRegs) -> impl Iterator<Item = (Field, Variable)> {
        regs.common(others).filter_map(|reg| Some((self.registers[reg].field, self.registers[reg].variable?)))
    }

    /// Adds a register: as a part of an earlier one, or as the whole of those that it overlaps.
    fn declare(&mut self, field: Field) -> Result<GuestReg, &'static str> {
        let new = self.registers.next_key();
        if new.index() == GuestRegs::LIMIT {
            return Err("a function can have at most 128");
        }
        let mut wholes = self.registers.iter().filter(|&(reg, old)| old.whole == reg);
        if let Some((whole, _)) = wholes.find(|(_, old)| old.field.holds(field)) {
            self.parts = self.parts.union(GuestRegs::of([new]));
            return Ok(self.registers.push(Register { field, whole, variable: None }));
        }
        for (reg, old) in self.registers.iter_mut().filter(|(_, old)| old.field.overlaps(field)) {
            if !field.holds(old.field) {
                return Err("of two that overlap, one must lie within the other, and be aligned if that is a vector");
            } else if old.variable.is_some() {
                return Err("declare a register before you use one that lies within it");
            }
            (old.whole, self.parts) = (new, self.parts.union(GuestRegs::of([reg])));
        }
        Ok(self.registers.push(Register { field, whole: new, variable: None }))
    }
}

impl<M: BorrowMut<Module>> Builder<M> {
    /// Gives the address of the struct that holds the guest registers. Call it once, in the entry block.
    ///
    /// From here on the registers live in values. Those that may have changed are stored at each return, tail call
    /// and `leave`, and when a guard fails. Those that may be read before they are written are loaded here. Other
    /// accesses to their memory, as by a helper, need [`sharing_guest`](Self::sharing_guest).
    #[track_caller]
    pub fn guest_context(&mut self, context: Value) {
        if self.guest.is_some() || self.out.current() != Block::ENTRY || self.type_of(context) != self.pointer() {
            self.fail(Misuse::Guest("the context is one address, given once, in the entry block"));
            return;
        }
        let (registers, parts, touched, effects, transfers) = Default::default();
        self.guest = Some(Box::new(Guest { context, registers, parts, touched, effects, transfers }));
        self.reload_guest(GuestRegs::ALL);
    }

    /// Declares a register of any type, at `offset` bytes into the context.
    ///
    /// It may lie within another, as `al`, `ah` and `eax` do in `rax`. The two then share their bytes as they do in
    /// memory: setting the part keeps the rest of the whole. Declare the whole before you use a part.
    #[track_caller]
    pub fn guest_register(&mut self, ty: Type, offset: i32) -> GuestReg {
        let guest = self.guest.as_mut().ok_or("call `guest_context` first");
        match guest.and_then(|guest| guest.declare(Field { ty, offset })) {
            Ok(reg) => reg.toggled(self.tag),
            Err(reason) => {
                self.fail(Misuse::Guest(reason));
                GuestReg::default()
            }
        }
    }

    /// The value that a guest register has here.
    #[track_caller]
    pub fn get_guest(&mut self, reg: GuestReg) -> Value {
        let Some((_, variable, within)) = self.locate_guest(reg) else { return Value::NONE };
        let whole = self.get(variable);
        self.extract_field(whole, within)
    }

    /// Gives a guest register a new value.
    #[track_caller]
    pub fn set_guest(&mut self, reg: GuestReg, value: impl IntoValue) {
        let Some((whole, variable, within)) = self.locate_guest(reg) else { return };
        let value = self.operand(within.ty, value);
        self.set_field(variable, within, value);
        self.change_effect(|effect| effect.changed = effect.changed.union(GuestRegs::of([whole])));
    }

    /// Says that nothing will read the present values of some registers, so that they need not be stored. For a
    /// part without its whole it does nothing.
    #[track_caller]
    pub fn discard_guest(&mut self, dead: GuestRegs) {
        if dead.1.joined(self.tag) != self.tag {
            self.fail(Misuse::Foreign("guest register"));
        }
        self.change_effect(|effect| {
            *effect = Effect { cleaned: effect.cleaned.union(dead), changed: effect.changed.without(dead) }
        });
    }

    /// Stores those of some registers that may have changed, and the wholes of those that are parts. If a later access
    /// faults, its handler finds them there.
    #[track_caller]
    pub fn flush_guest(&mut self, regs: GuestRegs) {
        self.transfer(regs, GuestRegs::NONE);
        if self.guest.is_some() {
            // To the optimizer a fault reads nothing, so the next flush would make this one dead.
            self.fence(Ordering::Relaxed);
        }
    }

    /// Stores all registers that may have changed, for an operation that leaves the function.
    #[track_caller]
    pub(super) fn flush_guest_for_exit(&mut self) {
        self.transfer(GuestRegs::ALL, GuestRegs::NONE);
    }

    /// Takes the values of some registers from memory again, in place of any that have not been flushed.
    #[track_caller]
    pub fn reload_guest(&mut self, regs: GuestRegs) {
        self.transfer(GuestRegs::NONE, regs);
    }

    /// Builds something, such as the call of a helper, that may read and may write these registers in memory.
    #[track_caller]
    pub fn sharing_guest<R>(&mut self, reads: GuestRegs, writes: GuestRegs, build: impl FnOnce(&mut Self) -> R) -> R {
        self.flush_guest(reads.union(writes));
        let outer = self.divert_handler();
        let result = build(self);
        self.on_both_edges(outer, |f| f.reload_guest(writes));
        result
    }

    /// The whole of a register, its variable, and the register's place in that.
    #[track_caller]
    fn locate_guest(&mut self, reg: GuestReg) -> Option<(GuestReg, Variable, Field)> {
        let registers = self.guest.as_ref().map(|guest| &guest.registers);
        let found = registers.and_then(|all| all.get(reg.toggled(self.tag)).map(|&it| (it, all[it.whole])));
        let Some((Register { field, whole, .. }, outer)) = found else {
            self.fail(Misuse::Foreign("guest register"));
            return None;
        };
        let variable = outer.variable.unwrap_or_else(|| self.variable(outer.field.ty));
        let guest = self.guest.as_mut()?;
        guest.registers[whole].variable = Some(variable);
        guest.touched = guest.touched.union(GuestRegs::of([whole]));
        Some((whole, variable, field.within(outer.field)))
    }

    fn change_effect(&mut self, change: impl FnOnce(&mut Effect)) {
        if let Some(guest) = &mut self.guest
            && self.out.is_open()
        {
            change(guest.effect(self.out.current()));
        }
    }

    #[track_caller]
    #[inline]
    fn transfer(&mut self, stored: GuestRegs, loaded: GuestRegs) {
        if self.guest.is_none() || stored.union(loaded) == GuestRegs::NONE {
            return self.discard_guest(stored.union(loaded));
        }
        self.add_transfer(stored, loaded, None);
    }

    #[track_caller]
    fn add_transfer(&mut self, stored: GuestRegs, loaded: GuestRegs, exit: Option<Box<DeferredExit>>) {
        let (from, block, to) = (self.out.current(), self.block(), self.block());
        self.jump(block);
        self.switch_to(to);
        let Some(guest) = &mut self.guest else { return };
        guest.transfers.push(Transfer { from, block, to, stored, loaded, exit });
        let cleaned = guest.with_wholes(stored).union(loaded);
        self.discard_guest(cleaned);
    }

    /// Leaves room for a `Guard`, or for a guarded `Load` or `Store` that carries the registers, and gives its value.
    #[track_caller]
    pub(super) fn defer_exit(&mut self, node: Node, target: Value, state: &[Value]) -> Value {
        if self.guest.is_none() {
            return self.fail(Misuse::Guest("call `guest_context` first"));
        } else if self.checked_rarely(node).is_none() {
            return Value::NONE;
        }
        let (result, location) = ((node.op == Op::Load).then(|| self.variable(node.ty)), self.out.location());
        let deferred = DeferredExit { node, target, state: state.to_vec(), location, result };
        self.add_transfer(GuestRegs::NONE, GuestRegs::NONE, Some(Box::new(deferred)));
        result.map_or(Value::NONE, |result| self.get(result))
    }

    /// Fills the blocks of the flushes and reloads. Every other block must be filled, and free of misuse.
    #[track_caller]
    pub(super) fn add_guest_transfers(&mut self, mut guest: Guest) {
        let changed_at_end = self.changed_guest_registers(&mut guest);
        for Transfer { from, block, to, stored, loaded, exit } in core::mem::take(&mut guest.transfers) {
            self.set_location(exit.as_ref().and_then(|exit| exit.location));
            self.switch_to(block);
            let changed = changed_at_end[from];
            match exit {
                Some(guard) if guard.node.op == Op::Guard => {
                    self.add_deferred_guard(&guest, &guard, changed, to);
                    continue;
                }
                Some(access) => self.add_deferred_access(&guest, *access, changed),
                None => {
                    self.store_guest(&guest, guest.with_wholes(stored), changed);
                    self.load_guest(&guest, loaded);
                }
            }
            self.jump(to);
        }
    }

    #[track_caller]
    fn store_guest(&mut self, guest: &Guest, regs: GuestRegs, changed: GuestRegs) {
        for (field, variable) in guest.variables(regs, changed) {
            let value = self.get(variable);
            self.store(guest.context, field.offset, value);
        }
    }

    #[track_caller]
    fn load_guest(&mut self, guest: &Guest, regs: GuestRegs) {
        for (field, variable) in guest.variables(regs, guest.touched) {
            let value = self.load(field.ty, guest.context, field.offset);
            self.set(variable, value);
        }
        for Register { field, whole, .. } in regs.common(guest.parts).map(|part| guest.registers[part]) {
            if let Some((outer, variable)) =
                guest.variables(GuestRegs::of([whole]), GuestRegs::ALL.without(regs)).next()
            {
                let value = self.load(field.ty, guest.context, field.offset);
                self.set_field(variable, field.within(outer), value);
            }
        }
    }

    /// Ends the block with a guard that goes on in `onward`.
    #[track_caller]
    fn add_deferred_guard(&mut self, guest: &Guest, guard: &DeferredExit, changed: GuestRegs, onward: BlockRef) {
        let DeferredExit { node, target, ref state, .. } = *guard;
        if changed == GuestRegs::NONE {
            self.append(node);
            return self.jump(onward);
        }
        let (holds, failed) = (self.out.body().operand_list(&node)[0].toggled(self.tag), self.block());
        self.branch_with(holds, onward, failed, Probability::LIKELY);
        self.switch_to(failed);
        self.store_guest(guest, GuestRegs::ALL, changed);
        if node.guard_exit() == GuardExit::Jump {
            return self.add_leave(target, node.exit_id(), state);
        }
        // Only a guard can make a tail call without a signature.
        self.append(node);
        self.unreachable();
    }

    #[track_caller]
    fn add_deferred_access(&mut self, guest: &Guest, access: DeferredExit, changed: GuestRegs) {
        let DeferredExit { node, target, mut state, result, .. } = access;
        for (field, variable) in guest.variables(GuestRegs::ALL, changed) {
            state.extend([self.constant(Type::I32, field.offset), self.get(variable)]);
        }
        let value = self.guarded_access(node, target, &state);
        result.into_iter().for_each(|result| self.set(result, value));
    }

    /// The registers that may differ from memory at the end of each block. A block is visited again only when its
    /// set has grown.
    fn changed_guest_registers(&self, guest: &mut Guest) -> EntityVec<Block, GuestRegs> {
        let body = self.out.body();
        let mut goes_on_in = vec![None; self.out.block_refs()];
        guest.transfers.iter().for_each(|transfer| {
            goes_on_in[transfer.block.toggled(self.tag).index()] = Some(transfer.to.toggled(self.tag))
        });
        guest.effects.grow(body.block_count(), Effect::default());

        let mut at_end = EntityVec::default();
        at_end.reset(body.block_count(), GuestRegs::NONE);
        body.blocks().for_each(|block| at_end[block] = guest.effects[block].changed);
        let mut pending: Vec<Block> = body.blocks().rev().collect();
        while let Some(block) = pending.pop() {
            // Until the emitter has finished, a body's successors are references.
            let targets = body.successors(block).iter().map(|target| BlockRef::from_u32(target.as_u32()));
            for successor in targets.filter_map(|target| self.out.started(goes_on_in[target.index()].unwrap_or(target)))
            {
                let grown = at_end[successor].union(at_end[block].without(guest.effects[successor].cleaned));
                if core::mem::replace(&mut at_end[successor], grown) != grown {
                    pending.push(successor);
                }
            }
        }
        at_end
    }
}

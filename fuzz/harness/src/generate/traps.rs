//! Traps, and accesses at the edges of guard pages. Most are near misses, so that a program gets somewhere first.

use ir_core::{IntCond, MemFlags, Node, NodeWriter, Op, Symbol, TrapCode, Type, Value};

use super::function::{Function, Item};
use super::signatures::Effects;
use super::{Program, add_data, data};

/// The start of the name of an object of three [`PAGE`]s. Whoever runs the program makes the outer two inaccessible.
pub const FENCED: &str = "fenced";
/// A multiple of the size of a page.
pub const PAGE: usize = 1 << 14;
/// The target of guarded accesses and of guards that can fail, which whoever runs the program supplies. Arriving there ends the program.
pub const ON_FAULT: &str = "on_fault";

impl Program<'_> {
    pub(super) fn add_fenced_data(&mut self) -> Symbol {
        let mut bytes = vec![0; 3 * PAGE];
        let noise = crate::seed::bytes(self.choices.below(256) as u64, 256);
        bytes[PAGE..][..noise.len()].copy_from_slice(&noise);
        bytes[2 * PAGE - noise.len()..2 * PAGE].copy_from_slice(&noise);
        add_data(&mut self.module, FENCED, ir_core::Data { align: PAGE as u32, ..data(bytes, true) })
    }
}

impl Function<'_, '_> {
    /// Whether the function may have operations that concern traps.
    pub(super) fn may_trap(&self) -> bool {
        self.program.fenced.is_some() && self.effects == Effects::Any
    }

    /// One of a few codes, so that neighbours often have the same.
    pub(super) fn trap_code(&mut self) -> TrapCode {
        TrapCode(self.pick(&[1, 1, 2, 0, 255]))
    }

    /// A load, a store or an atomic access as it is, or at times with a trap code. It must not fault.
    pub(super) fn push_access(&mut self, node: Node) -> Value {
        let node = if self.may_trap() && self.one_in(2) { node.with_trap_code(self.trap_code()) } else { node };
        self.push(node)
    }

    /// A limit that is never reached, as the function's first effect.
    pub(super) fn stack_limit(&mut self) {
        let zeros = self.symbol_address(self.program.shared.zeros);
        let limit = match self.below(3) {
            0 => self.word(PAGE),
            1 => self.push(Node::load(Type::POINTER, zeros, 8, MemFlags::default())),
            _ => {
                let zero = self.push(Node::load(Type::POINTER, zeros, 0, MemFlags::default()));
                self.binary_const(Op::Add, zero, 100)
            }
        };
        let code = self.trap_code();
        self.push(Node::new(Op::StackLimit, Type::Void, &[limit]).with_trap_code(code));
    }

    pub(super) fn trapping(&mut self) {
        if !self.may_trap() {
            return self.store();
        }
        if self.one_in(3) {
            self.move_in_source();
        }
        let code = self.trap_code();
        match self.below(12) {
            0 | 1 => {
                let condition = self.unlikely();
                self.push(Node::trap_if(condition, code));
            }
            2 => {
                let condition = self.unlikely();
                self.when(condition, |f| f.terminate(Node::new(Op::Raise, Type::Void, &[]).with_trap_code(code), &[]));
            }
            3 | 4 => self.trapping_division(code),
            5 => {
                let (ty, condition) = (self.program.ty_where(Type::is_int), self.condition());
                let (if_true, if_false) = (self.value(ty), self.second_operand(ty, 1));
                let chosen = self.node(Op::BranchlessSelect, ty, &[condition, if_true, if_false]);
                self.observe(chosen);
            }
            6 | 7 if self.can_exit() => self.guarded_access(),
            _ => self.access_near_guard_page(code),
        }
    }

    /// A `Bool` that is seldom true.
    fn unlikely(&mut self) -> Value {
        match self.below(6) {
            0 => self.condition(),
            1 => self.always(false),
            2 => {
                let (index, max) = self.index(127);
                let cond = self.pick(&[IntCond::Ugt, IntCond::Ugt, IntCond::Uge]);
                self.icmp_const(cond, index, max as u128)
            }
            _ => {
                let ty = self.program.ty_where(Type::is_int);
                let (a, b) = (self.value(ty), self.second_operand(ty, 1));
                self.push(Node::icmp(IntCond::Eq, a, b))
            }
        }
    }

    fn trapping_division(&mut self, by_zero: TrapCode) {
        let op = self.pick(&[Op::TrappingSDiv, Op::TrappingUDiv, Op::TrappingSRem, Op::TrappingURem]);
        let ty = self.program.ty_where(|ty| ty.is_int() && (ty != Type::I128 || Type::POINTER == Type::I64));
        let a = if self.one_in(6) { self.maybe_hidden(ty, ty.sign_bit()) } else { self.value(ty) };
        let mut b = if self.one_in(6) { self.maybe_hidden(ty, ty.mask()) } else { self.second_operand(ty, 1) };
        if !self.one_in(4) {
            b = self.binary_const(Op::Or, b, 1);
        }
        let node = Node::new(op, ty, &[a, b]).with_trap_code(by_zero);
        let result = self.push(if op == Op::TrappingSDiv { node.with_overflow_code(TrapCode(9)) } else { node });
        if !self.one_in(4) {
            self.observe(result);
        }
    }

    /// An address and an offset from which `size` bytes may lie across an edge of the accessible page, or beyond it.
    fn near_guard_page(&mut self, size: usize, is_hidden: bool) -> (Value, i32) {
        let mut base = self.symbol_address(self.program.fenced.expect("the function may trap"));
        if is_hidden {
            base = self.unary(Op::Opaque, base);
        }
        let (index, max) = if self.one_in(3) { (self.word(0), 0) } else { self.index(127) };
        let index = self.resize(Op::Zext, Type::POINTER, index);
        // How many bytes of the furthest access are in a guard page.
        let beyond = self.pick(&[0, 0, 0, 0, 0, 1, size / 2, size]);
        if self.one_in(4) {
            (self.binary(Op::Sub, base, index), (PAGE + max - beyond) as i32)
        } else {
            (self.binary(Op::Add, base, index), (2 * PAGE - size - max + beyond) as i32)
        }
    }

    /// A few accesses of one place, whose values are used in the ways that fold a load.
    fn access_near_guard_page(&mut self, code: TrapCode) {
        let ty = self.program.ty_where(|ty| ty != Type::Bool);
        let is_hidden = self.one_in(2);
        let (address, offset) = self.near_guard_page(ty.bytes() as usize, is_hidden);
        for _ in 0..=self.below(3) {
            let flags = MemFlags::default().trapping(if self.one_in(6) { self.trap_code() } else { code });
            let (load, other) = (Node::load(ty, address, offset, flags), self.leaf(ty));
            match self.below(7) {
                0 => _ = self.push(load),
                1 | 2 => {
                    let new = if self.one_in(2) { other } else { self.push(load) };
                    let new = self.changed(new);
                    let new = self.with_known_bits(new);
                    self.push(Node::store(address, offset, new, flags));
                }
                3 if ty.is_int() => {
                    let (earlier, loaded) = (self.condition(), self.push(load));
                    let masked = if self.one_in(2) { self.binary_const(Op::And, loaded, 0x21) } else { loaded };
                    let (test, op) = (self.icmp_const(IntCond::Eq, masked, 0), self.pick(&[Op::And, Op::Or]));
                    let condition = if self.one_in(2) { self.binary(op, earlier, test) } else { test };
                    self.when(condition, |f| f.observe(other));
                }
                4 => {
                    let loaded = self.push(load);
                    self.scope.push(Item::Value(loaded));
                    self.observe_expression();
                }
                5 if ty.is_int() && ty != Type::I128 => {
                    let sum = self.binary_const(Op::Add, address, offset as u128);
                    let aligned = self.binary_const(Op::And, sum, u128::from(ty.bytes()).wrapping_neg());
                    let node = self.atomic_node(ty, aligned, other);
                    let old = self.push(if node.op.is_atomic_access() { node.with_trap_code(code) } else { node });
                    self.scope.extend((node.ty != Type::Void).then_some(Item::Value(old)));
                }
                _ => {
                    let loaded = self.push(load);
                    // The trap is all that keeps this from faulting. Data that the compiler can see may be read at any time.
                    let last_byte = Node::load(Type::I8, address, offset + ty.bytes() as i32 - 1, MemFlags::default());
                    let (byte, changed) =
                        ((self.one_in(2) && is_hidden).then(|| self.push(last_byte)), self.changed(loaded));
                    [changed].into_iter().chain(byte).for_each(|value| self.observe(value));
                }
            }
        }
    }

    /// Whether an exit handler can stand in for the function.
    pub(super) fn can_exit(&self) -> bool {
        self.can_return_through_guard() && self.signature.result_type().bits() <= 64
    }

    fn guarded_access(&mut self) {
        let ty = self.program.ty_where(|ty| ty != Type::Bool);
        let is_hidden = self.one_in(2);
        let (address, offset) = self.near_guard_page(ty.bytes() as usize, is_hidden);
        let on_fault = self.program.module.declare(ON_FAULT);
        let mut exit = vec![self.symbol_address(on_fault)];
        for _ in 0..self.pick(&[1, 0, 3, 24]) {
            // A handler gets a wider integer as several values.
            let ty = self.program.ty_where(|ty| ty.is_float() || ty.bits() <= Type::POINTER.bits());
            let value = self.leaf(ty);
            exit.push(self.with_known_bits(value));
        }
        if self.one_in(2) {
            let node = self.list_node(Op::GuardedLoad, ty, [address].into_iter().chain(exit));
            let loaded = self.push(node.with_offset(offset));
            self.observe(loaded);
        } else {
            let value = self.value(ty);
            let value = self.with_known_bits(value);
            let node = self.list_node(Op::GuardedStore, Type::Void, [address, value].into_iter().chain(exit));
            self.push(node.with_offset(offset));
        }
    }
}

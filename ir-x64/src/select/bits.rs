//! Bitwise operations, shifts and counts.

use ir_core::machine::{OperandRole, VReg};
use ir_core::{Node, Op, Type, Value};

use super::X64Selector;
use super::address::Sum;
use super::integer::computed;
use crate::Features;
use crate::insn::{Cc, Insn, UNUSED};
use crate::opcode::{self, Alu, Shift};
use crate::regs::RCX;

impl X64Selector<'_> {
    pub(super) fn and(&mut self, value: Value, node: &Node) {
        let (a, b, ty) = (node.a(), node.b(), node.ty);
        match self.bits_of(b) {
            // x & 0xff  =>  movzx
            Some(mask @ (0xff | 0xffff | 0xffff_ffff)) => {
                let kept = Type::int(mask.count_ones()).expect("the mask has the size of an integer");
                let (a, result) = (self.use_any(a), self.def(value));
                return self.single(Insn::op(opcode::load(kept), result, a));
            }
            Some(mask @ ..0xffff_ffff) => return self.alu_immediate(value, Type::I32, Alu::And, a, mask as i32),
            None if !ty.is_narrow() && self.has(Features::BMI1) => {
                for (x, y) in [(a, b), (b, a)] {
                    let inner = &self.body[y];
                    if inner.op == Op::Not && self.has_one_use(y) {
                        let (inverted, x, result) = (self.use_reg(inner.a()), self.use_rm(x), self.def(value));
                        return self.single(Insn::three(opcode::ANDN.wide(ty), result, inverted, x));
                    }
                    // x & (x - 1)  =>  blsr,  x & -x  =>  blsi
                    let opcode = match inner.op {
                        Op::Add if self.immediate(inner.b()) == Some(-1) => opcode::BLSR,
                        Op::Neg => opcode::BLSI,
                        _ => continue,
                    };
                    if inner.a() == x {
                        let (x, result) = (self.use_any(x), self.def(value));
                        return self.single(Insn::three(opcode.wide(ty), UNUSED, result, x));
                    }
                }
            }
            _ => {}
        }
        self.alu(value, node, Alu::And);
    }

    pub(super) fn not(&mut self, value: Value, node: &Node) {
        if node.ty == Type::Bool {
            self.alu_immediate(value, node.ty, Alu::Xor, node.a(), 1);
        } else {
            self.in_place(value, node, opcode::NOT);
        }
    }

    /// A `Trunc` to `Bool`. The others share their operand's register.
    pub(super) fn lowest_bit(&mut self, value: Value, node: &Node) {
        self.alu_immediate(value, node.ty, Alu::And, node.a(), 1);
    }

    pub(super) fn shift(&mut self, value: Value, node: &Node, op: Shift) {
        let is_rotation = matches!(op, Shift::Rol | Shift::Ror);
        let ty = if is_rotation { node.ty } else { computed(node.ty) };
        let count = self.bits_of(node.b()).map(|count| (count % u64::from(node.ty.bits())) as i32);
        if op == Shift::Shl && count == Some(1) {
            return self.lea(value, ty, Sum { base: Some(node.a()), index: Some(node.a()), shift: 0, disp: 0 });
        }
        let a = match op {
            Shift::Shr | Shift::Sar => self.widened(node.a(), op == Shift::Sar, Type::I32),
            _ => self.vreg(node.a()),
        };
        let has_bmi2 = !ty.is_narrow() && self.has(Features::BMI2);
        match count {
            Some(count) if is_rotation && has_bmi2 => {
                let (rm, reg) = (self.read(a).into(), self.def(value));
                let immediate = if op == Shift::Ror { count } else { -count & (ty.bits() as i32 - 1) };
                self.single(Insn::Op { opcode: opcode::RORX.wide(ty), reg, source: UNUSED, rm, immediate });
            }
            Some(count) => {
                let a = self.read(a);
                let result = self.def_reusing(value, a);
                self.single(Insn::shift(op, ty, result, count));
            }
            None => {
                let count = self.shift_count(node.b(), node.ty, is_rotation);
                let a = self.read(a);
                if let Some(opcode) = op.by_any().filter(|_| has_bmi2) {
                    let (count, result) = (self.read(count), self.def(value));
                    return self.single(Insn::three(opcode.wide(ty), result, count, a));
                }
                self.fixed(count, OperandRole::Use, RCX);
                let result = self.def_reusing(value, a);
                self.single(Insn::on(op.by_cl().sized(ty), result, 0));
            }
        }
    }

    /// Looks through the operations that leave alone the bits of a count that select one of `ty`'s bits.
    pub(super) fn bare_count(&self, mut count: Value, ty: Type) -> Value {
        let mask = u64::from(ty.bits() - 1);
        loop {
            let node = &self.body[count];
            match node.op {
                Op::And if self.bits_of(node.b()).is_some_and(|bits| bits & mask == mask) => {}
                Op::Zext | Op::Sext if self.body.ty(node.a()) != Type::Bool => {}
                _ => return count,
            }
            if !self.has_one_use(count) {
                return count;
            }
            count = node.a();
        }
    }

    /// A register for the count of a shift of a `ty`. The processor takes it modulo 32 or 64.
    fn shift_count(&mut self, count: Value, ty: Type, is_rotation: bool) -> VReg {
        let count = self.bare_count(count, ty);
        if !ty.is_narrow() || is_rotation {
            return self.vreg(count);
        }
        let (count, masked) = (self.use_reg(count), self.temporary(Type::I32));
        let result = self.overwrite(masked, count);
        self.single(Insn::alu(Alu::And, Type::I32, result, ty.bits() as i32 - 1));
        masked
    }

    pub(super) fn swap_bytes(&mut self, value: Value, node: &Node) {
        if !node.ty.is_narrow() && self.has(Features::MOVBE) && self.can_fold_load(node.a()) {
            let (memory, result) = (self.use_rm(node.a()), self.def(value));
            return self.single(Insn::op(opcode::MOVBE_LOAD.wide(node.ty), result, memory));
        }
        let a = self.use_reg(node.a());
        let reg = self.def_reusing(value, a);
        self.single(match node.ty {
            Type::I16 => Insn::shift(Shift::Rol, Type::I16, reg, 8),
            ty => Insn::Plain { opcode: opcode::BSWAP.wide(ty), reg },
        });
    }

    /// A `BitDeposit` or a `BitExtract`.
    pub(super) fn move_bits(&mut self, value: Value, node: &Node) {
        let opcode = if node.op == Op::BitDeposit { opcode::PDEP } else { opcode::PEXT };
        let (bits, mask, result) = (self.use_reg(node.a()), self.use_rm(node.b()), self.def(value));
        self.single(Insn::three(opcode.wide(node.ty), result, bits, mask));
    }

    pub(super) fn checksum(&mut self, value: Value, node: &Node) {
        let (so_far, data) = (self.use_reg(node.b()), self.use_rm(node.a()));
        let result = self.def_reusing(value, so_far);
        self.single(Insn::op(opcode::crc32c(self.body.ty(node.a())), result, data));
    }

    pub(super) fn count_bits(&mut self, value: Value, node: &Node) {
        let (ty, width) = (node.ty, u64::from(node.ty.bits()));
        let (a, result) = (self.use_rm(node.a()), self.def(value));
        // A scan leaves its result undefined for 0. `bsr` finds the width less one, less the count.
        let (opcode, for_zero) = match node.op {
            Op::Popcnt => (opcode::POPCNT, None),
            Op::Clz if self.has(Features::LZCNT) => (opcode::LZCNT, None),
            Op::Ctz if self.has(Features::BMI1) => (opcode::TZCNT, None),
            Op::Clz => (opcode::BSR, Some(2 * width - 1)),
            _ => (opcode::BSF, Some(width)),
        };
        self.push(Insn::op(opcode.wide(ty), result, a));
        if let Some(bits) = for_zero {
            let to = self.scratch(Type::I32);
            self.push(Insn::Set { to, bits });
            self.push(Insn::op(opcode::CMOV.when(Cc::Equal), result, to));
            if node.op == Op::Clz {
                self.push(Insn::alu(Alu::Xor, Type::I32, result, width as i32 - 1));
            }
        }
        self.end();
    }
}

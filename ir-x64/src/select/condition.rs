//! Condition codes: turns a `Bool` into flags, inside the bundle that consumes them.
//!
//! These methods add uses and then perhaps a scratch register, so a consumer adds its own uses before calling them,
//! and its definitions after.

use ir_core::{IntCond, Node, Op, Type, Value};

use super::X64Selector;
use super::integer::Source;
use crate::insn::{Cc, Insn};
use crate::opcode::{self, Alu};

/// Whether a bundle that tests for overflow may also define the result of the arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sharing {
    Allowed,
    Forbidden,
}

impl X64Selector<'_> {
    /// Sets the flags, and gives the condition that then holds exactly if the `Bool` is true.
    pub(super) fn test(&mut self, condition: Value, sharing: Sharing) -> Cc {
        let node = &self.body[condition];
        if node.op == Op::Not && self.is_local(condition) {
            return self.test_operand(node.a(), self.has_one_use(condition), sharing).negated();
        }
        self.test_operand(condition, true, sharing)
    }

    /// As [`test`](Self::test). A load is folded only if `is_only_path`: no other instruction will do this too.
    fn test_operand(&mut self, condition: Value, is_only_path: bool, sharing: Sharing) -> Cc {
        let node = &self.body[condition];
        // A comparison from another block is repeated only if that keeps no more registers alive.
        let repeats = self.is_local(condition)
            || (node.op == Op::ICmp && self.body[node.b()].op == Op::Const && self.has_one_use(condition));
        if repeats && let Some(cc) = self.compute_flags(node, is_only_path && self.has_one_use(condition), sharing) {
            return cc;
        }
        if is_only_path && self.can_fold_load(condition) {
            let memory = self.use_rm(condition);
            self.push(Insn::alu(Alu::Cmp, Type::Bool, memory, 0));
        } else {
            let reg = self.use_reg(condition);
            self.push(Insn::op(opcode::TEST.sized(Type::Bool), reg, reg));
        }
        Cc::NotEqual
    }

    /// Computes a node into the flags, if it is of a kind that can be.
    #[inline]
    fn compute_flags(&mut self, node: &Node, may_fold: bool, sharing: Sharing) -> Option<Cc> {
        Some(match node.op {
            Op::ICmp => self.compare_ints(node, may_fold),
            Op::FCmp => self.compare_floats(node, may_fold),
            Op::SAddOverflow | Op::SSubOverflow | Op::SMulOverflow => {
                self.overflow(node, sharing);
                Cc::Overflow
            }
            Op::UAddOverflow | Op::USubOverflow | Op::CarryOut | Op::BorrowOut => {
                self.overflow(node, sharing);
                Cc::Below
            }
            Op::Trunc => self.test_mask(node.a(), 1, may_fold),
            _ => return None,
        })
    }

    fn compare_ints(&mut self, node: &Node, may_fold: bool) -> Cc {
        let (mut a, mut b, mut cond) = (node.a(), node.b(), node.int_cond());
        let ty = self.body.ty(a);
        if let Some(immediate) = self.immediate(b) {
            if immediate == 0
                && matches!(cond, IntCond::Eq | IntCond::Ne)
                && self.body[a].op == Op::And
                && self.is_sole_use(a)
            {
                let is_nonzero = self.test_and(&self.body[a], may_fold);
                return if cond == IntCond::Ne { is_nonzero } else { is_nonzero.negated() };
            }
            let insn = if immediate == 0 && !(may_fold && self.can_fold_load(a)) {
                let a = self.use_reg(a);
                Insn::op(opcode::TEST.sized(ty), a, a)
            } else {
                // A 16-bit immediate stalls the decoder, but is still better than an extension.
                Insn::alu(Alu::Cmp, ty, self.use_rm_if(may_fold, a), immediate)
            };
            self.push(insn);
            return Cc::of(cond);
        }
        if self.can_fold_load(a) {
            (a, b, cond) = (b, a, cond.swapped());
        }
        let (a, b) = (self.use_reg(a), self.use_rm_if(may_fold, b));
        self.push(Insn::op(Alu::Cmp.to_reg().sized(ty), a, b));
        Cc::of(cond)
    }

    /// Gives the condition under which an `And` is not zero.
    fn test_and(&mut self, and: &Node, may_fold: bool) -> Cc {
        let (a, b) = self.commuted(and);
        let mask = self.bits_of(b);
        if !and.ty.is_narrow() {
            let is_shift = |value: Value, op| self.body[value].op == op && self.is_sole_use(value);
            let is_single_bit = |value| is_shift(value, Op::Shl) && self.bits_of(self.body[value].a()) == Some(1);
            // (x >> n) & 1, x & (1 << n)  =>  bt x, n
            let bit = if mask == Some(1) && is_shift(a, Op::LShr) && self.bits_of(self.body[a].b()).is_none() {
                Some((self.body[a].a(), self.body[a].b()))
            } else {
                [(a, b), (b, a)].into_iter().find(|&(_, y)| is_single_bit(y)).map(|(x, y)| (x, self.body[y].b()))
            };
            if let Some((bits, position)) = bit {
                let position = self.bare_count(position, and.ty);
                let (bits, position) = (self.use_reg(bits), self.use_reg(position));
                self.push(Insn::op(opcode::BT.wide(and.ty), position, bits));
                return Cc::Below;
            }
        }
        match mask {
            Some(mask) if mask >> 32 == 0 || mask.is_power_of_two() || self.immediate(b).is_some() => {
                self.test_mask(a, mask, may_fold)
            }
            _ => {
                let (a, b) = (self.use_reg(a), self.use_rm_if(may_fold, b));
                self.push(Insn::op(opcode::TEST.sized(and.ty), a, b));
                Cc::NotEqual
            }
        }
    }

    /// Gives the condition under which a value has a bit of `mask`, which is one bit or fits an immediate.
    fn test_mask(&mut self, value: Value, mask: u64, may_fold: bool) -> Cc {
        let ty = match mask {
            ..=0xff => Type::I8,
            0x100..=0xffff_ffff => self.body.ty(value).at_most(Type::I32),
            _ => Type::I64,
        };
        // Reading fewer bytes than the load would is safe, unless it may trap.
        let is_whole = ty.bytes() == self.body.ty(value).bytes();
        let rm = self.use_rm_if(may_fold && (is_whole || !self.is_trapping_load(value)), value);
        if ty == Type::I64 && mask.is_power_of_two() {
            self.push(Insn::on(opcode::BT_IMMEDIATE.wide(ty), rm, mask.ilog2() as i32));
            return Cc::Below;
        }
        self.push(Insn::on(opcode::TEST_IMMEDIATE.sized_with_immediate(ty), rm, mask as i32));
        Cc::NotEqual
    }

    fn compare_floats(&mut self, node: &Node, may_fold: bool) -> Cc {
        let (cc, is_swapped) = Cc::of_floats(node.float_cond());
        let (a, b) = if is_swapped { (node.b(), node.a()) } else { (node.a(), node.b()) };
        let opcode = self.target.sse(opcode::UCOMIS.packed(self.body.ty(a)));
        let (a, b) = (self.use_reg(a), self.use_float_rm(may_fold, b));
        self.push(Insn::op(opcode, a, b));
        cc
    }

    /// Does the arithmetic of an overflow test.
    fn overflow(&mut self, node: &Node, sharing: Sharing) {
        let (ty, a) = (self.body.ty(node.a()), self.use_reg(node.a()));
        let (op, arithmetic) = match node.op {
            Op::SAddOverflow | Op::UAddOverflow => (Some(Alu::Add), Some(Op::Add)),
            Op::SSubOverflow | Op::USubOverflow => (Some(Alu::Sub), Some(Op::Sub)),
            Op::CarryOut => (Some(Alu::Adc), None),
            Op::BorrowOut => (Some(Alu::Sbb), None),
            _ => (None, Some(Op::Mul)),
        };
        let b = self.use_source(node.b());
        if arithmetic.is_none() {
            self.set_carry(node.c(), sharing);
        }
        let wanted = arithmetic
            .filter(|_| sharing == Sharing::Allowed)
            .and_then(|op| self.adopt_neighbour(op, node.a(), node.b()));
        let result = match wanted {
            Some(vreg) => self.write_early(vreg),
            None if op == Some(Alu::Sub) => return self.push(b.applied(Alu::Cmp, ty, a)),
            // a + c overflows as a - -c does
            None if node.op == Op::SAddOverflow
                && let Source::Immediate(addend) = b
                && let Some(negated) =
                    addend.checked_neg().filter(|&it| ty.signed(it as u128 & ty.mask()) == it.into()) =>
            {
                return self.push(Source::Immediate(negated).applied(Alu::Cmp, ty, a));
            }
            None => self.scratch(ty),
        };
        self.push(Insn::Copy { ty, to: result, from: a });
        self.push(match (op, b) {
            (Some(op), _) => b.applied(op, ty, result),
            (None, Source::Operand(b)) => Insn::op(opcode::IMUL.wide(ty), result, b),
            (None, Source::Immediate(factor)) => Insn::multiply(ty, result, result.into(), factor),
        });
    }

    /// Puts a `Bool` in the carry flag.
    pub(super) fn set_carry(&mut self, carry: Value, sharing: Sharing) {
        let node = &self.body[carry];
        if matches!(node.op, Op::UAddOverflow | Op::USubOverflow) && self.is_local(carry) {
            self.overflow(node, sharing);
        } else {
            let carry = self.use_reg(carry);
            self.push(Insn::on(opcode::BT_IMMEDIATE, carry, 0));
        }
    }

    /// Puts a comparison or an overflow test in a register, zero-extended.
    pub(super) fn materialize_condition(&mut self, value: Value) {
        let cc = self
            .compute_flags(&self.body[value], true, Sharing::Allowed)
            .expect("the node is a comparison or an overflow test");
        let result = self.def(value);
        // Unlike `movzx` afterwards, this does not wait for the register's old value.
        self.push(Insn::Set { to: result, bits: 0 });
        let Some((zero, parity, combine)) = cc.parts() else {
            return self.single(Insn::on(opcode::SET.when(cc), result, 0));
        };
        let other = self.scratch(Type::Bool);
        self.push(Insn::on(opcode::SET.when(zero), result, 0));
        self.push(Insn::on(opcode::SET.when(parity), other, 0));
        self.single(Insn::op(combine.to_reg().sized(Type::Bool), result, other));
    }

    /// Whether a `Select` overwrites its value for true, rather than that for false.
    pub(super) fn overwrites_true(&self, select: &Node) -> bool {
        let is_cheap = |value: Value| self.dies_here(value) || self.body[value].op.is_leaf();
        is_cheap(select.b()) && !is_cheap(select.c())
    }

    pub(super) fn select_int(&mut self, value: Value, node: &Node) {
        let is_inverted = self.overwrites_true(node);
        let (kept, moved) = if is_inverted { (node.b(), node.c()) } else { (node.c(), node.b()) };
        let (kept, moved) = (self.use_reg(kept), self.use_any(moved));
        let cc = self.test(node.a(), Sharing::Allowed);
        let cc = if is_inverted { cc.negated() } else { cc };
        let cmov = |cc, to, from| Insn::op(opcode::CMOV.when(cc).wide(node.ty), to, from);
        // The two conditions that make `UnorderedOrNotEqual` each move by themselves.
        let (result, from) = if cc == Cc::OrderedEqual {
            let result = self.def_early(value);
            self.push(Insn::Copy { ty: node.ty, to: result, from: moved });
            (result, kept)
        } else {
            (self.def_reusing(value, kept), moved)
        };
        if matches!(cc, Cc::OrderedEqual | Cc::UnorderedOrNotEqual) {
            self.push(cmov(Cc::NotEqual, result, from));
            self.single(cmov(Cc::Parity, result, from));
        } else {
            self.single(cmov(cc, result, from));
        }
    }
}

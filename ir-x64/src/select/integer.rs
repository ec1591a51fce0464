//! Integer arithmetic and extension.

use ir_backend::{Constant, Instruction, RegRef};
use ir_core::machine::{Constraint, OperandRole, RegSet, VReg};
use ir_core::{Node, Op, Type, Value};

use super::X64Selector;
use super::address::{Folding, Sum};
use super::condition::Sharing;
use crate::insn::{Cc, Insn, Rm};
use crate::opcode::{self, Alu, Opcode, Shift};
use crate::regs::{RAX, RDX};

/// The size in which an integer is computed.
#[inline]
pub(super) fn computed(ty: Type) -> Type {
    ty.promoted()
}

/// A positive factor as `(1 << count) + 1` or `(1 << count) - 1`.
fn near_power(factor: i32) -> Option<(u32, Alu)> {
    let powers = [(factor as u32 - 1, Alu::Add), (factor as u32 + 1, Alu::Sub)];
    powers.into_iter().find(|(power, _)| power.is_power_of_two()).map(|(power, op)| (power.ilog2(), op))
}

impl X64Selector<'_> {
    /// Defines a value over the bundle's first operand, or over the second if they commute and it is a register.
    #[inline]
    pub(super) fn def_over_first(&mut self, value: Value, commutes: bool, second: Rm) -> RegRef {
        let vreg = self.vreg(value);
        let may_swap = commutes && matches!(second, Rm::Direct(_));
        self.operand(vreg, OperandRole::Def, if may_swap { Constraint::ReuseCommutative } else { Constraint::Reuse(0) })
    }

    /// Whether to fold a load into an instruction that overwrites `first`. If that lives on, it is better to load,
    /// and overwrite the loaded value.
    #[inline]
    pub(super) fn folds_second(&self, node: &Node, first: Value) -> bool {
        !node.op.is_commutative() || self.dies_here(first) || self.body[first].op == Op::Phi
    }

    /// `value = a op b`, for an opcode that overwrites its register operand.
    #[inline]
    fn two_address(&mut self, value: Value, node: &Node, opcode: Opcode) {
        let (a, b) = self.commuted(node);
        self.use_reg(a);
        let b = self.use_rm_if(!node.ty.is_narrow() && self.folds_second(node, a), b);
        let result = self.def_over_first(value, node.op.is_commutative(), b);
        self.single(Insn::op(opcode.wide(node.ty), result, b));
    }

    /// `value = a op immediate`.
    #[inline]
    pub(super) fn alu_immediate(&mut self, value: Value, ty: Type, op: Alu, a: Value, immediate: i32) {
        let a = self.use_reg(a);
        let result = self.def_reusing(value, a);
        self.single(Insn::alu(op, computed(ty), result, immediate));
    }

    pub(super) fn alu(&mut self, value: Value, node: &Node, op: Alu) {
        match self.immediate(node.b()) {
            Some(immediate) => self.alu_immediate(value, node.ty, op, node.a(), immediate),
            None => self.two_address(value, node, op.to_reg()),
        }
    }

    pub(super) fn lea(&mut self, value: Value, ty: Type, sum: Sum) {
        let (address, result) = (self.use_sum(sum), self.def(value));
        self.single(Insn::op(opcode::LEA.wide(ty), result, address));
    }

    /// Whether this is probably a value's last use, so that overwriting its register costs no copy.
    #[inline]
    pub(super) fn dies_here(&self, value: Value) -> bool {
        self.has_one_use(value) && (self.is_local(value) || self.body[value].op == Op::Phi)
    }

    /// Whether a product is of a phi, or of a sum with a product by the same factor, as in an unrolled loop.
    fn continues_hash(&self, product: &Node) -> bool {
        let so_far = &self.body[product.a()];
        let is_alike = |&term: &Value| self.body[term].op == Op::Mul && self.body[term].b() == product.b();
        so_far.op == Op::Phi
            || matches!(so_far.op, Op::Add | Op::Xor) && self.body.operands(so_far).iter().any(is_alike)
    }

    pub(super) fn add(&mut self, value: Value, node: &Node) {
        let (a, b) = (node.a(), node.b());
        if let Some(immediate) = self.immediate(b) {
            let sum = self.match_sum(a, immediate, Folding::SoleUse);
            if sum.index.is_none() && sum.base == Some(a) && self.dies_here(a) {
                return self.alu_immediate(value, node.ty, Alu::Add, a, immediate);
            }
            return self.lea(value, node.ty, sum);
        }
        let sum = self.match_addition(node, 0, Folding::SoleUse);
        let is_plain =
            sum == Sum { base: Some(a), index: Some(b), shift: 0, disp: 0 } && self.body[a].op != Op::SlotAddr;
        if is_plain && (self.dies_here(a) || self.dies_here(b)) {
            self.two_address(value, node, Alu::Add.to_reg());
        } else {
            self.lea(value, node.ty, sum);
        }
    }

    pub(super) fn multiply(&mut self, value: Value, node: &Node) {
        let a = Some(node.a());
        match self.immediate(node.b()) {
            // x * (1 + (1 << n))  =>  x + (x << n)
            Some(factor @ (3 | 5 | 9)) => {
                self.lea(value, node.ty, Sum { base: a, index: a, shift: factor.ilog2() as u8, disp: 0 })
            }
            // The next trip of a loop may wait for this, as for a hash, and two quick steps take less time than one slow.
            Some(factor @ 7..)
                if self.continues_hash(node)
                    && let Some((count, op)) = near_power(factor) =>
            {
                let (x, shifted) = (self.use_reg(node.a()), self.temporary(node.ty));
                let to = self.overwrite(shifted, x);
                self.single(Insn::shift(Shift::Shl, computed(node.ty), to, count as i32));
                let (shifted, x) = (self.read(shifted), self.use_reg(node.a()));
                let result = self.def_reusing(value, shifted);
                self.single(Insn::op(op.to_reg().wide(node.ty), result, x));
            }
            Some(immediate) => {
                let (rm, reg) = (self.use_wide_rm(node.a()), self.def(value));
                self.single(Insn::multiply(node.ty, reg, rm, immediate));
            }
            None => self.two_address(value, node, opcode::IMUL),
        }
    }

    /// The operations that need the product in `rdx:rax`.
    pub(super) fn multiply_wide(&mut self, value: Value, node: &Node) {
        // A constant is best made in `rax`, unless a loop can keep it elsewhere.
        let makes_constant = self.body[node.b()].op == Op::Const && !self.is_in_loop();
        let (a, b) = if makes_constant { (node.b(), node.a()) } else { self.commuted(node) };
        self.use_fixed(a, RAX);
        let factor = self.use_rm(b);
        self.def_fixed(value, RDX);
        if let Some(low) = self.adopt_neighbour(Op::Mul, a, b) {
            self.fixed(low, OperandRole::Def, RAX);
        }
        let opcode = if node.op == Op::SMulHigh { opcode::IMUL_WIDENING } else { opcode::MUL };
        let opcode = opcode.wide(self.body.ty(a));
        self.push(Insn::on(opcode, factor, 0));
        if node.op == Op::UMulOverflow {
            self.push(Insn::on(opcode::SET.when(Cc::Overflow), RDX, 0));
        }
        self.end_using(RegSet::of(&[RAX, RDX]));
    }

    pub(super) fn divide(&mut self, value: Value, node: &Node) {
        let is_signed = matches!(node.op, Op::SDiv | Op::SRem);
        let dividend = self.widened(node.a(), is_signed, Type::I32);
        let divisor = self.widened(node.b(), is_signed, Type::I32);
        self.fixed(dividend, OperandRole::Use, RAX);
        let divisor = self.operand(divisor, OperandRole::LateUse, Constraint::Reg);
        let (own, twin, other) = match node.op {
            Op::SDiv => (RAX, Op::SRem, RDX),
            Op::UDiv => (RAX, Op::URem, RDX),
            Op::SRem => (RDX, Op::SDiv, RAX),
            _ => (RDX, Op::UDiv, RAX),
        };
        self.def_fixed(value, own);
        if let Some(twin) = self.adopt_neighbour(twin, node.a(), node.b()) {
            self.fixed(twin, OperandRole::Def, other);
        }
        let (extend, opcode) = if is_signed {
            (Insn::bare(opcode::CDQ.wide(node.ty)), opcode::IDIV)
        } else {
            (Insn::op(Alu::Xor.to_reg(), RDX, RDX), opcode::DIV)
        };
        self.push(extend);
        self.push(Insn::on(opcode.wide(node.ty), divisor, 0));
        self.end_using(RegSet::of(&[RAX, RDX]));
    }

    /// An instruction whose only operand is both read and written.
    pub(super) fn in_place(&mut self, value: Value, node: &Node, opcode: Opcode) {
        let a = self.use_reg(node.a());
        let result = self.def_reusing(value, a);
        self.single(Insn::on(opcode.wide(node.ty), result, 0));
    }

    pub(super) fn abs(&mut self, value: Value, node: &Node) {
        let ty = node.ty;
        let (a, result) = (self.use_reg(node.a()), self.def_early(value));
        self.push(Insn::Copy { ty, to: result, from: a });
        self.push(Insn::on(opcode::NEG.sized(ty), result, 0));
        self.single(Insn::op(opcode::CMOV.when(Cc::Sign).wide(ty), result, a));
    }

    pub(super) fn min_max(&mut self, value: Value, node: &Node) {
        let takes_second = match node.op {
            Op::SMin => Cc::Greater,
            Op::SMax => Cc::Less,
            Op::UMin => Cc::Above,
            _ => Cc::Below,
        };
        self.use_reg(node.a());
        let b = self.use_any(node.b());
        let result = self.def_over_first(value, true, b.into());
        self.push(Insn::op(Alu::Cmp.to_reg().sized(node.ty), result, b));
        self.single(Insn::op(opcode::CMOV.when(takes_second).wide(node.ty), result, b));
    }

    pub(super) fn with_carry(&mut self, value: Value, node: &Node, op: Alu) {
        let a = self.use_reg(node.a());
        let b = self.use_source(node.b());
        self.set_carry(node.c(), Sharing::Allowed);
        let result = self.def_reusing(value, a);
        self.single(b.applied(op, computed(node.ty), result));
    }

    /// The second operand of an [`Alu`] operation, without folding a load.
    pub(super) fn use_source(&mut self, value: Value) -> Source {
        self.immediate(value).map_or_else(|| Source::Operand(self.use_any(value)), Source::Immediate)
    }

    /// Extends `from` into `to`, which has the type `ty`, folding a load if `may_fold`.
    fn extend_into(&mut self, to: VReg, ty: Type, from: Value, is_signed: bool, may_fold: bool) {
        let narrow = self.body.ty(from);
        let opcode = if is_signed { opcode::sign_extend(narrow, ty) } else { opcode::load(narrow) };
        let (from, to) = (self.use_rm_if(may_fold, from), self.write(to));
        self.single(Insn::op(opcode, to, from));
    }

    pub(super) fn extension(&mut self, value: Value, node: &Node) {
        let to = self.vreg(value);
        self.extend_into(to, node.ty, node.a(), node.op == Op::Sext, true);
    }

    /// A register that holds an integer or a `Bool`, extended to at least the size of `ty`.
    pub(super) fn widened(&mut self, value: Value, is_signed: bool, ty: Type) -> VReg {
        let node = &self.body[value];
        if node.ty.bits() >= ty.bits() {
            return self.vreg(value);
        }
        if node.op == Op::Const {
            let bits =
                if is_signed { node.ty.signed(node.bits().into()) as u128 & ty.mask() } else { node.bits().into() };
            return self.constant(ty, Constant::Bits(bits as u64));
        }
        if !is_signed && Insn::is_zero_extended(self.body, node) {
            let vreg = self.vreg(value);
            let data = &mut self.code.vregs[vreg];
            data.ty = data.ty.at_least(ty);
            return vreg;
        }
        let extended = self.temporary(ty);
        self.extend_into(extended, ty, value, is_signed, true);
        extended
    }
}

/// The second operand of an [`Alu`] operation.
#[derive(Clone, Copy)]
pub(super) enum Source {
    Immediate(i32),
    Operand(RegRef),
}

impl Source {
    /// `reg op= self`, in exactly the size of `ty`.
    pub(super) fn applied(self, op: Alu, ty: Type, reg: RegRef) -> Insn {
        match self {
            Source::Immediate(immediate) => Insn::alu(op, ty, reg, immediate),
            Source::Operand(source) => Insn::op(op.to_reg().sized(ty), reg, source),
        }
    }
}

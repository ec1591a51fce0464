//! Addressing modes: matches them, and folds loads into the instructions that use them.

use ir_backend::{Frame, FrameArea, Literal, Memory, MemoryBase};
use ir_core::{Node, Op, Value};

use super::X64Selector;
use crate::Features;
use crate::insn::{NO_INDEX, Rm};

/// The bound on what is added to a symbol in a relocation, so that the sum stays within reach.
const MAX_SYMBOL_OFFSET: u32 = 1 << 24;

/// `base + (index << shift) + disp`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Sum {
    pub base: Option<Value>,
    pub index: Option<Value>,
    pub shift: u8,
    pub disp: i32,
}

/// Which nodes a [`Sum`] takes apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Folding {
    /// Any in this block or just before it, since an address mode is free.
    Local,
    /// Only those that need not be computed anyway.
    SoleUse,
}

impl X64Selector<'_> {
    #[inline]
    fn folds(&self, value: Value, folding: Folding) -> bool {
        match folding {
            Folding::Local => self.is_local(value) || self.is_just_before(value),
            Folding::SoleUse => self.is_sole_use(value),
        }
    }

    /// Moves the constant of `x + c`, times `1 << shift`, into `disp`, and gives `x`.
    #[inline]
    fn without_offset(&self, value: Value, shift: u8, disp: &mut i32, folding: Folding) -> Value {
        let node = &self.body[value];
        if node.op == Op::Add
            && self.folds(value, folding)
            && let Some(offset) = self.immediate(node.b())
            && let Ok(sum) = i32::try_from(i64::from(*disp) + (i64::from(offset) << shift))
        {
            *disp = sum;
            return node.a();
        }
        value
    }

    /// Takes apart `x << 1`, `x << 2` or `x << 3`.
    #[inline]
    fn as_scaled(&self, value: Value, folding: Folding) -> Option<(Value, u8)> {
        let node = &self.body[value];
        // A scale takes no more registers than its result would, so it is folded from any block.
        let is_wanted = node.op == Op::Shl && (folding == Folding::Local || self.has_one_use(value));
        let count = if is_wanted { self.bits_of(node.b())? } else { return None };
        matches!(count, 1..=3).then(|| (node.a(), count as u8))
    }

    /// Matches `value + disp`.
    #[inline]
    pub(super) fn match_sum(&self, value: Value, mut disp: i32, folding: Folding) -> Sum {
        let value = self.without_offset(value, 0, &mut disp, folding);
        let node = &self.body[value];
        match node.op {
            Op::Add if self.folds(value, folding) => self.match_addition(node, disp, folding),
            Op::Shl if let Some((index, shift)) = self.as_scaled(value, folding) => {
                // Without a base the displacement takes four bytes.
                let base = Some(index).filter(|_| shift == 1);
                Sum { base, index: Some(index), shift: shift - u8::from(base.is_some()), disp }
            }
            _ => Sum { base: Some(value), index: None, shift: 0, disp },
        }
    }

    /// Matches the sum of an `Add`'s two operands and `disp`.
    pub(super) fn match_addition(&self, add: &Node, mut disp: i32, folding: Folding) -> Sum {
        let (a, b) = (add.a(), add.b());
        let (base, (index, shift)) = match (self.as_scaled(b, folding), self.as_scaled(a, folding)) {
            (Some(scaled), _) => (a, scaled),
            (None, Some(scaled)) => (b, scaled),
            (None, None) if self.body[b].op == Op::SlotAddr => (b, (a, 0)),
            (None, None) => (a, (b, 0)),
        };
        let base = self.without_offset(base, 0, &mut disp, folding);
        let index = self.without_offset(index, shift, &mut disp, folding);
        Sum { base: Some(base), index: Some(index), shift, disp }
    }

    /// Adds the registers of a sum to the bundle.
    #[inline]
    pub(super) fn use_sum(&mut self, Sum { base, index, shift, disp }: Sum) -> Rm {
        let has_index = index.is_some();
        let index = index.map_or(NO_INDEX, |index| self.use_reg(index));
        let Some(base) = base else { return Rm::Absolute { index, shift, disp } };
        let node = &self.body[base];
        match node.op {
            Op::SlotAddr
                if disp.unsigned_abs() < Frame::MAX_OFFSET
                    && let Some(offset) = self.static_slot(node.slot()) =>
            {
                Rm::Frame { area: FrameArea::Slots, index, shift, disp: offset + disp }
            }
            Op::SymbolAddr
                if !has_index
                    && disp.unsigned_abs() < MAX_SYMBOL_OFFSET
                    && self.target.reaches(&self.unit, node.symbol()) =>
            {
                Rm::Symbol { symbol: node.symbol(), disp }
            }
            Op::Const if let Some(disp) = self.immediate(base).and_then(|address| address.checked_add(disp)) => {
                Rm::Absolute { index, shift, disp }
            }
            _ => Rm::Based { base: self.use_reg(base), index, shift, disp },
        }
    }

    /// Adds the registers of the memory at `address + offset` to the bundle.
    #[inline(always)]
    pub(super) fn use_address(&mut self, address: Value, offset: i32) -> Rm {
        let op = self.body[address].op;
        if op == Op::Add || op == Op::Shl || op.is_leaf() {
            return self.use_compound_address(address, offset);
        }
        Rm::at(self.use_reg(address), offset)
    }

    #[inline(never)]
    fn use_compound_address(&mut self, address: Value, offset: i32) -> Rm {
        let sum = self.match_sum(address, offset, Folding::Local);
        self.use_sum(sum)
    }

    /// Adds the register of a [`Memory`], if it has one, to the bundle.
    pub(super) fn memory(&mut self, memory: Memory) -> Rm {
        match memory.base {
            MemoryBase::Reg(base) => Rm::at(self.read(base), memory.offset),
            MemoryBase::Frame(area) => Rm::frame(area, memory.offset),
        }
    }

    /// A value for an instruction that reads exactly its size: in memory, if it is a load that can be folded.
    #[inline]
    pub(super) fn use_rm(&mut self, value: Value) -> Rm {
        if self.can_fold_load(value) {
            let load = &self.body[value];
            self.take_over_load(value);
            return self.use_address(load.a(), load.offset());
        }
        self.use_any(value).into()
    }

    /// As [`use_rm`](Self::use_rm), if `may_fold`.
    #[inline]
    pub(super) fn use_rm_if(&mut self, may_fold: bool, value: Value) -> Rm {
        if may_fold { self.use_rm(value) } else { self.use_any(value).into() }
    }

    /// An integer for an instruction that reads at least 32 bits, which a narrower load must not grow to.
    #[inline]
    pub(super) fn use_wide_rm(&mut self, value: Value) -> Rm {
        self.use_rm_if(!self.body.ty(value).is_narrow(), value)
    }

    /// A float for a scalar instruction. A constant other than 0 is read from the pool, unless a loop can keep it in
    /// a register.
    pub(super) fn use_float_rm(&mut self, may_fold: bool, value: Value) -> Rm {
        match self.bits_of(value) {
            Some(bits @ 1..) if !self.is_in_loop() => {
                let size = self.body.ty(value).bytes();
                Rm::Literal(self.literal(Literal::new(bits.into(), size)))
            }
            _ => self.use_rm_if(may_fold, value),
        }
    }

    /// The operands of a node, with a load that can be folded second if they commute.
    #[inline]
    pub(super) fn commuted(&self, node: &Node) -> (Value, Value) {
        let (a, b) = (node.a(), node.b());
        // A loop keeps a float constant in a register, which three operands leave alone.
        let is_register =
            || self.body[b].op != Op::Const || (node.ty.is_float() && self.has(Features::AVX) && self.is_in_loop());
        if self.can_fold_load(a) && node.op.is_commutative() && is_register() && !self.can_fold_load(b) {
            return (b, a);
        }
        (a, b)
    }
}

//! Addresses, accesses to memory, and the machine's own state.

use cranelift_codegen::entity::EntityRef;
use cranelift_codegen::ir::{self as clif, AtomicRmwOp, Endianness, GlobalValueData, InstructionData as Data, Opcode};
use ir_jit::{MemFlags, Node, Op, Ordering, RmwOp, Type, Value};

use super::Translator;
use super::types::{int, value_type};
use super::values::Operand;
use crate::error::{Refusal, refuse};
use crate::link::Item;
use crate::runtime::ir_trap_code;
use crate::settings::PINNED_REG;

/// The bytes that an access touches.
pub(super) struct Place {
    pub base: Value,
    pub offset: i32,
    /// Whether they lie in a slot, so that the access cannot trap.
    is_in_slot: bool,
}

impl Translator<'_> {
    pub(super) fn slot(&self, slot: clif::StackSlot) -> Operand {
        self.tables.slots.get(slot.index()).copied().unwrap_or(Operand::Missing)
    }

    /// An integer of any width as an address or a size.
    pub(super) fn pointer(&mut self, value: clif::Value) -> Value {
        let value = self.get(value);
        self.resize(Op::Zext, Type::POINTER, value)
    }

    pub(super) fn address(&mut self, inst: clif::Inst) -> Result<(), Refusal> {
        let (start, distance) = match self.source.dfg.insts[inst] {
            Data::StackAddr { stack_slot, offset, .. } => (self.slot(stack_slot), offset.into()),
            Data::FuncAddr { func_ref, .. } => (self.start_of(self.function(func_ref)?.0)?, 0),
            Data::UnaryGlobalValue { global_value, .. }
                if let Some(GlobalValueData::Symbol { name, offset, .. }) =
                    self.source.global_values.get(global_value) =>
            {
                (self.start_of(self.item(name)?)?, offset.bits())
            }
            _ => refuse!("its operand is not a symbol"),
        };
        if value_type(self.result_type(inst))? != Type::POINTER {
            refuse!("an address has {} bits on this machine", Type::POINTER.bits());
        }
        let address = start.displaced(distance).unwrap_or_else(|| {
            let start = self.materialize(start);
            self.f.add(start, distance).into()
        });
        self.define(inst, [address]);
        Ok(())
    }

    fn start_of(&mut self, item: Item) -> Result<Operand, Refusal> {
        if self.is_helper(item) {
            refuse!("a helper can only be called directly");
        }
        let symbol = self.symbol(item);
        let base = self.f.address_of(symbol);
        Ok(if let Item::Data(_) = item { Operand::Address { base, offset: 0, slot_size: None } } else { base.into() })
    }

    /// Where `size` bytes lie that are at a distance from an address.
    pub(super) fn locate(&mut self, address: Operand, distance: i32, size: u64) -> Place {
        if let Some(Operand::Address { base, offset: offset @ 0.., slot_size }) = address.displaced(distance.into())
            && slot_size.is_none_or(|slot_size| size.saturating_add(offset as u64) <= slot_size.into())
        {
            return Place { base, offset, is_in_slot: slot_size.is_some() };
        }
        let address = self.materialize(address);
        Place { base: self.resize(Op::Zext, Type::POINTER, address), offset: distance, is_in_slot: false }
    }

    pub(super) fn mem_flags(&self, flags: clif::MemFlags) -> Result<clif::MemFlagsData, Refusal> {
        let known = &self.source.dfg.mem_flags;
        if known.is_valid(flags) { Ok(known[flags]) } else { refuse!("its flags belong to another function") }
    }

    /// The value with the bytes of each lane reversed, if the flags ask for the other order than this machine's.
    pub(super) fn in_byte_order(&mut self, flags: clif::MemFlagsData, value: Value) -> Value {
        let ty = self.f.type_of(value);
        if flags.explicit_endianness() != Some(Endianness::Big) || ty.lane() == Type::I8 {
            return value;
        }
        let bits = self.cast(ty.as_int(), value);
        let swapped = self.f.bswap(bits);
        self.cast(ty, swapped)
    }

    pub(super) fn load(
        &mut self,
        inst: clif::Inst,
        opcode: Opcode,
        address: clif::Value,
        flags: clif::MemFlags,
        offset: i32,
    ) -> Result<(), Refusal> {
        use Opcode::*;
        let (result, flags) = (self.result_type(inst), self.mem_flags(flags)?);
        let ty = value_type(result)?;
        let (stored, bits) = match opcode {
            Uload8 | Sload8 => (Type::I8, 8),
            Uload16 | Sload16 => (Type::I16, 16),
            Uload32 | Sload32 => (Type::I32, 32),
            Uload8x8 | Sload8x8 => (Type::I8X16, 64),
            Uload16x4 | Sload16x4 => (Type::I16X8, 64),
            Uload32x2 | Sload32x2 => (Type::I32X4, 64),
            _ => (ty, result.bits()),
        };
        let place = self.locate(self.operand(address), offset, (bits / 8).into());
        let loaded_type = if bits == stored.bits() { stored } else { int(bits) };
        let loaded = self.f.load_with(loaded_type, place.base, place.offset, access_flags(flags, &place));
        let loaded = self.in_low_bits(stored, loaded);
        let mut value = self.in_byte_order(flags, loaded);
        if stored != ty {
            let is_signed = matches!(opcode, Sload8 | Sload16 | Sload32 | Sload8x8 | Sload16x4 | Sload32x2);
            value = self.f.convert(if is_signed { Op::Sext } else { Op::Zext }, ty, value);
        }
        self.define(inst, [value]);
        Ok(())
    }

    pub(super) fn store(
        &mut self,
        opcode: Opcode,
        [value, address]: [clif::Value; 2],
        flags: clif::MemFlags,
        offset: i32,
    ) -> Result<(), Refusal> {
        let (flags, whole) = (self.mem_flags(flags)?, self.get(value));
        let (narrowed, bits) = match opcode {
            Opcode::Istore8 => (self.low_bits(whole, 8), 8),
            Opcode::Istore16 => (self.low_bits(whole, 16), 16),
            Opcode::Istore32 => (self.low_bits(whole, 32), 32),
            _ => (whole, self.type_of(value).bits()),
        };
        let ordered = self.in_byte_order(flags, narrowed);
        let stored = self.low_bits(ordered, bits);
        let place = self.locate(self.operand(address), offset, (bits / 8).into());
        self.f.store_with(place.base, place.offset, stored, access_flags(flags, &place).changeable());
        Ok(())
    }

    pub(super) fn atomic(&mut self, inst: clif::Inst, flags: clif::MemFlags) -> Result<(), Refusal> {
        let (data, flags) = (self.source.dfg.insts[inst], self.mem_flags(flags)?);
        if flags.explicit_endianness() == Some(Endianness::Big) {
            refuse!("big-endian atomics are not supported");
        }
        let node = match data {
            Data::StoreNoOffset { args: [value, address], .. } => {
                Node::new(Op::AtomicStore, Type::Void, &[self.pointer(address), self.get(value)])
            }
            _ => {
                let (ty, args) = (value_type(self.result_type(inst))?, self.source.dfg.inst_args(inst));
                let mut operands = self.get_all(&args[1..]);
                operands.insert(0, self.pointer(args[0]));
                match data {
                    Data::AtomicRmw { op, .. } => Node::new(Op::AtomicRmw, ty, &operands).with_rmw_op(rmw_op(op)),
                    Data::AtomicCas { .. } => Node::new(Op::AtomicCas, ty, &operands),
                    _ => Node::new(Op::AtomicLoad, ty, &operands),
                }
            }
        };
        let node = node.with_ordering(Ordering::SeqCst);
        let old = self.f.node(flags.trap_code().map_or(node, |code| node.with_trap_code(ir_trap_code(code))));
        self.define(inst, [old]);
        Ok(())
    }

    /// Checks the stack against a global value: the context, with offsets added and loads made.
    pub(super) fn stack_limit(&mut self, limit: clif::GlobalValue) -> Result<(), Refusal> {
        let (mut offsets, mut global) = (Vec::new(), self.source.global_values.get(limit));
        while let Some(&GlobalValueData::Load { base, offset, .. }) = global
            && offsets.len() < self.source.global_values.len()
        {
            offsets.push(offset.into());
            global = self.source.global_values.get(base);
        }
        let context = self.source.signature.special_param_index(clif::ArgumentPurpose::VMContext);
        let (Some(GlobalValueData::VMContext), Some(context)) = (global, context) else {
            refuse!("the stack limit must be the `vmctx` parameter, or be loaded from it")
        };
        let context = self.f.param(context);
        let limit = offsets.into_iter().rfold(context, |base, offset| self.f.load(Type::POINTER, base, offset));
        self.f.stack_limit(limit, ir_trap_code(clif::TrapCode::STACK_OVERFLOW));
        Ok(())
    }

    pub(super) fn machine_state(&mut self, inst: clif::Inst, opcode: Opcode) -> Result<(), Refusal> {
        use Opcode::*;
        if matches!(opcode, GetPinnedReg | SetPinnedReg) && !self.environment.flags.enable_pinned_reg() {
            refuse!("it needs the setting `enable_pinned_reg`");
        }
        self.needs_own_frame |= matches!(opcode, GetFramePointer | GetStackPointer | GetReturnAddress);
        let mut result = None;
        match (opcode, self.source.dfg.inst_args(inst)) {
            (Nop, _) => {}
            (Debugtrap, _) => self.f.trap(),
            (Fence, _) => self.f.fence(Ordering::SeqCst),
            (SequencePoint, _) => self.f.fence(Ordering::Relaxed),
            (GetPinnedReg, _) => result = Some(self.f.read_reg(Type::POINTER, PINNED_REG)),
            (SetPinnedReg, &[value]) => {
                let value = self.pointer(value);
                self.f.write_reg(PINNED_REG, value);
            }
            (GetStackPointer, _) => result = Some(self.f.stack_save()),
            (GetFramePointer, _) if cfg!(target_arch = "riscv64") => {
                refuse!("Cranelift's frame pointer is not where the psABI has it")
            }
            (GetFramePointer, _) => result = Some(self.f.frame_address()),
            (GetReturnAddress, _) => {
                let (frame, offset) = (self.f.frame_address(), if cfg!(target_arch = "riscv64") { -8 } else { 8 });
                result = Some(self.f.load(Type::POINTER, frame, offset));
            }
            _ => refuse!("it is not supported"),
        }
        self.define(inst, result);
        Ok(())
    }
}

/// Alias regions are left out: they hold within one function, and ours may be inlined.
fn access_flags(flags: clif::MemFlagsData, place: &Place) -> MemFlags {
    let known = if flags.readonly() && !place.is_in_slot { MemFlags::new().constant() } else { MemFlags::new() };
    flags.trap_code().filter(|_| !place.is_in_slot).map_or(known, |code| known.trapping(ir_trap_code(code)))
}

fn rmw_op(op: AtomicRmwOp) -> RmwOp {
    match op {
        AtomicRmwOp::Add => RmwOp::Add,
        AtomicRmwOp::Sub => RmwOp::Sub,
        AtomicRmwOp::And => RmwOp::And,
        AtomicRmwOp::Nand => RmwOp::Nand,
        AtomicRmwOp::Or => RmwOp::Or,
        AtomicRmwOp::Xor => RmwOp::Xor,
        AtomicRmwOp::Xchg => RmwOp::Swap,
        AtomicRmwOp::Umin => RmwOp::UMin,
        AtomicRmwOp::Umax => RmwOp::UMax,
        AtomicRmwOp::Smin => RmwOp::SMin,
        AtomicRmwOp::Smax => RmwOp::SMax,
    }
}

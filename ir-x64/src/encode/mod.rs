//! Encoding: turns allocated instructions into bytes, under the driver in [`ir_backend::emit_function`].

pub(crate) mod bytes;
mod frame;
mod pic;
mod stack_check;
#[cfg(test)]
mod tests;
mod writer;

use ir_backend::{
    Constant, Emission, Encoder, Frame, FrameArea, FrameRequest, Label, Literal, LoopAlignment, STACK_ALIGN,
    StackCheck, emit_function,
};
use ir_core::machine::{
    Allocation, Artifact, CodegenError, EditKind, Location, MachineCode, Reg, RegClass, RelocKind, RelocTarget,
    SpillSlot, Unit, VReg,
};
use ir_core::{Routine, Type};

use crate::insn::{Cc, Insn, ROOM_PREFIX, Rm};
use crate::opcode::{self, Alu, Opcode, packed};
use crate::regs::{RAX, RBX, RDX, RSP};
use crate::{State, X64};
use bytes::{Fields, Operand};
pub(crate) use frame::{MAX_UNROLLED_PROBES, PAGE_BYTES, StackFrame};
pub(crate) use writer::Writer;

pub(crate) fn emit(
    target: &X64,
    unit: Unit<'_>,
    state: &mut State,
    code: &MachineCode,
    allocation: &Allocation,
) -> Result<Artifact, CodegenError> {
    let frame = StackFrame::new(target, &FrameRequest::new(unit, &state.selected, code, allocation))?;
    let emission = Emission::new(unit, &state.selected, code, allocation, &mut state.scratch);
    emit_function(&mut X64Encoder { emission, target, word: target.word, frame })
}

struct X64Encoder<'a> {
    emission: Emission<'a, Insn, Cc>,
    target: &'a X64,
    word: Type,
    frame: StackFrame,
}

ir_backend::deref_to!(X64Encoder<'a>.emission: Emission<'a, Insn, Cc>);

impl<'a> Encoder<'a> for X64Encoder<'a> {
    type Insn = Insn;
    type Branch = Cc;

    const JUMP: Cc = Cc::Always;
    const LOOP_ALIGNMENT: LoopAlignment = LoopAlignment { line: 64, max_line_padding: 47, align: 16, max_padding: 10 };

    fn frame(&self) -> &Frame {
        &self.frame.layout
    }

    fn landing_pad(&mut self) {
        self.writer().landing_pad();
    }

    fn may_delay_prologue(&self) -> bool {
        self.frame.is_worth_delaying
    }

    fn prologue(&mut self) {
        Writer { buffer: self.emission.buffer, target: self.target }.build_frame(&self.frame);
    }

    fn check_stack(&mut self, check: &StackCheck) {
        self.compare_with_limit(check);
    }

    fn undefined(&mut self) {
        bytes::write_plain(self.buffer, opcode::UD2, RAX);
    }

    #[inline(always)]
    fn edit(&mut self, edit: EditKind) {
        match edit {
            EditKind::Move { ty, from, to: Location::Reg(to) } => self.copy(ty, to, from),
            EditKind::Move { ty, from: Location::Reg(from), to: Location::Spill(slot) } => {
                let store =
                    if ty.is_float_or_vector() { self.target.sse(opcode::store(ty)) } else { opcode::store(ty) };
                self.op(store, from, self.spill(slot));
            }
            EditKind::Move { .. } => unreachable!("the allocator has moved a value between two spill slots"),
            EditKind::Materialize { vreg, to } => self.materialize(vreg, to),
        }
    }

    #[inline(always)]
    fn encode(&mut self, insn: &Insn) {
        match *insn {
            Insn::Op { opcode, reg, source, ref rm, immediate } => {
                let source = if opcode.has(Opcode::VEX) { self.reg(source) } else { RAX };
                let fields = Fields { opcode, reg: self.reg(reg), source, immediate };
                if opcode.has(Opcode::BYTE_REG | Opcode::BYTE_RM) && self.word == Type::I32 {
                    return self.write_with_byte_registers(fields, rm);
                }
                self.write(fields, rm, |reg| reg);
            }
            Insn::Branch { cc, taken, other } => self.branch(cc, taken, other),
            Insn::Call(target) => bytes::write_patchable(self.buffer, opcode::CALL, target),
            _ => self.encode_rare(insn),
        }
    }
}

impl X64Encoder<'_> {
    #[inline(never)]
    fn encode_rare(&mut self, insn: &Insn) {
        match *insn {
            Insn::Op { .. } | Insn::Branch { .. } | Insn::Call(_) => unreachable!("these are not rare"),
            Insn::Blend { opcode, reg, source, ones, mask } => {
                let immediate = i32::from(self.reg(mask).number()) << 4;
                self.encode(&Insn::Op { opcode, reg, source, rm: ones.into(), immediate });
            }
            Insn::Plain { opcode, reg } => self.plain(opcode, self.reg(reg)),
            Insn::Set { to, bits } => {
                let to = self.reg(to);
                self.writer().set(to, bits);
            }
            Insn::Copy { ty, to, from } => {
                let (to, from) = (self.reg(to), self.location(from));
                if from != Location::Reg(to) {
                    self.copy(ty, to, from);
                }
            }
            Insn::Bind(label) => self.buffer.bind(label),
            Insn::Jump { cc, to } => bytes::write_jump(self.buffer, cc, to),
            Insn::Goto(to) => self.goto(to),
            Insn::JumpOut { cc: Cc::Always, to } => bytes::write_patchable(self.buffer, opcode::JUMP, to),
            Insn::JumpOut { cc, to } => bytes::write_transfer(self.buffer, opcode::JUMP_IF.when(cc), to),
            Insn::Exit(exit) => self.emission.record_exit(exit, self.frame.locate(FrameArea::Spills)),
            Insn::Fault(fault) => self.begin_fault(fault),
            Insn::TrapIf(cc, node) => {
                let trap = self.trap_label(node);
                bytes::write_jump(self.buffer, cc, trap);
            }
            Insn::Epilogue => self.with_frame(|writer, frame| writer.tear_down_frame(frame)),
            Insn::AfterEpilogue => self.with_frame(|writer, frame| writer.resume_frame(frame)),
            Insn::Return => self.ret(),
            Insn::ThreadAddress(symbol) => self.thread_address(RelocTarget::Symbol(symbol)),
            Insn::ThreadAddressAnywhere { symbol, to } => self.thread_address_anywhere(self.reg(to), symbol),
            Insn::TransferAnywhere { to, is_tail: true } => {
                self.transfer_anywhere(to, opcode::JUMP, opcode::JUMP_INDIRECT)
            }
            Insn::TransferAnywhere { to, .. } => self.transfer_anywhere(to, opcode::CALL, opcode::CALL_INDIRECT),
            Insn::RestoreStack(bytes) => self.writer().alu(Alu::Sub, RSP, bytes),
            Insn::Room(order) => self.buffer.put_bytes(&[ROOM_PREFIX[0], ROOM_PREFIX[1], order]),
            Insn::Inline(code) => self.put_inline_code(code),
        }
    }

    #[inline(never)]
    fn branch(&mut self, cc: Cc, taken: Label, other: Label) {
        if self.falls_to(other) {
            bytes::write_jump(self.buffer, cc, taken);
        } else if self.falls_to(taken) {
            bytes::write_jump(self.buffer, cc.negated(), other);
        } else {
            let (cc, first, second) =
                if self.is_hotter(other, taken) { (cc.negated(), other, taken) } else { (cc, taken, other) };
            bytes::write_jump(self.buffer, cc, first);
            self.buffer.branch(Cc::Always, second);
        }
    }

    #[inline(always)]
    fn writer(&mut self) -> Writer<'_> {
        Writer { buffer: self.emission.buffer, target: self.target }
    }

    /// Writes a part of an epilogue, unless the frame has not been set up here.
    fn with_frame(&mut self, write: impl FnOnce(&mut Writer<'_>, &StackFrame)) {
        if self.has_frame {
            write(&mut Writer { buffer: self.emission.buffer, target: self.target }, &self.frame);
        }
    }

    fn ret(&mut self) {
        self.with_frame(|writer, frame| writer.tear_down_frame(frame));
        match self.selected.abi.popped_bytes {
            0 => self.plain(opcode::RET, RAX),
            bytes => {
                self.plain(opcode::RET_POPPING, RAX);
                self.buffer.put(bytes.into(), 2);
            }
        }
        self.with_frame(|writer, frame| writer.resume_frame(frame));
    }

    fn goto(&mut self, to: Label) {
        if !self.falls_to(to) {
            self.buffer.branch(Cc::Always, to);
        }
    }

    #[inline]
    fn spill(&self, slot: SpillSlot) -> Operand {
        let (base, offset) = self.spill_address(slot, self.frame.locate(FrameArea::Spills));
        Operand::at(base, offset)
    }

    /// Encodes an instruction with a ModRM byte. `rename` applies to each register of its r/m operand.
    #[inline(always)]
    fn write(&mut self, fields: Fields, rm: &Rm, rename: impl Fn(Reg) -> Reg) {
        let memory = |this: &Self, base: Option<Reg>, index, shift, disp| Operand::Memory {
            base: base.map(&rename),
            index: rename(this.reg(index)),
            shift,
            disp,
        };
        let bits = match *rm {
            Rm::Based { base, index, shift, disp } => memory(self, Some(self.reg(base)), index, shift, disp).encoded(),
            Rm::Direct(reg) => match self.location(reg) {
                Location::Reg(reg) => Operand::Reg(rename(reg)).encoded(),
                Location::Spill(slot) => {
                    let (base, offset) = self.spill_address(slot, self.frame.locate(FrameArea::Spills));
                    Operand::at(rename(base), offset).encoded()
                }
            },
            Rm::Frame { area, index, shift, disp } => {
                let (base, start) = self.frame.locate(area);
                memory(self, Some(base), index, shift, start.wrapping_add(disp)).encoded()
            }
            Rm::Absolute { index, shift, disp } => memory(self, None, index, shift, disp).encoded(),
            Rm::Symbol { symbol, disp } => return self.writer().write_at_symbol(fields, symbol, disp),
            Rm::Label(label) => return self.write_at_label(fields, label),
            Rm::Literal(index) => return self.write_at_literal(fields, self.selected.literal(index)),
        };
        bytes::write(self.buffer, fields, bits);
    }

    /// In 32-bit mode only the first four registers have a low byte. Any other byte operand changes places with one
    /// of those around the instruction, which leaves the flags alone. No byte instruction uses these two implicitly.
    #[inline(never)]
    fn write_with_byte_registers(&mut self, fields: Fields, rm: &Rm) {
        let first = Some(fields.reg).filter(|_| fields.opcode.has(Opcode::BYTE_REG));
        let second = match *rm {
            Rm::Direct(reg) if let Location::Reg(reg) = self.location(reg) => Some(reg),
            _ => None,
        };
        let second = second.filter(|&reg| fields.opcode.has(Opcode::BYTE_RM) && first != Some(reg));
        let mut spare = [RBX, RDX].into_iter().filter(|&reg| first != Some(reg) && second != Some(reg));
        let swaps =
            [first, second].map(|reg| reg.filter(|reg| reg.number() >= 4).and_then(|reg| Some((reg, spare.next()?))));
        let renamed = |reg: Reg| {
            let partner = |&(a, b): &(Reg, Reg)| if reg == a { Some(b) } else { (reg == b).then_some(a) };
            swaps.iter().flatten().find_map(partner).unwrap_or(reg)
        };
        let exchange =
            |this: &mut Self| swaps.iter().flatten().for_each(|&(a, b)| this.op(opcode::XCHG, a, Operand::Reg(b)));
        exchange(self);
        self.write(Fields { reg: renamed(fields.reg), ..fields }, rm, renamed);
        exchange(self);
    }

    #[inline(never)]
    fn write_at_label(&mut self, fields: Fields, label: Label) {
        if self.is_pic() {
            return self.write_at_label_anywhere(fields, label);
        }
        self.writer().write_at_label(fields, label);
    }

    #[inline(never)]
    fn write_at_literal(&mut self, fields: Fields, literal: Literal) {
        let label = self.buffer.literal(literal);
        self.write_at_label(fields, label);
    }

    #[inline]
    fn op(&mut self, opcode: Opcode, reg: Reg, rm: Operand) {
        self.writer().op(opcode, reg, rm);
    }

    #[inline(always)]
    fn plain(&mut self, opcode: Opcode, reg: Reg) {
        bytes::write_plain(self.buffer, opcode, reg);
    }

    #[inline(always)]
    fn copy(&mut self, ty: Type, to: Reg, from: Location) {
        let (float_opcode, from) = match from {
            Location::Reg(from) if !ty.is_float_or_vector() => {
                return bytes::write(self.buffer, Fields::new(opcode::MOV.wide(ty), to), Operand::Reg(from).encoded());
            }
            // This does not wait for the upper part of its target, as `movsd` would.
            Location::Reg(from) => (opcode::MOVAPS.long(ty), Operand::Reg(from)),
            Location::Spill(slot) => (opcode::load(ty), self.spill(slot)),
        };
        self.op(if ty.is_float_or_vector() { self.target.sse(float_opcode) } else { opcode::MOV.wide(ty) }, to, from);
    }

    #[inline(never)]
    fn materialize(&mut self, vreg: VReg, to: Reg) {
        let lea = opcode::LEA.wide(self.word);
        match (self.selected.constant(vreg), to.class()) {
            (Constant::Bits(0), RegClass::Int) => {
                bytes::write(self.buffer, Fields::new(Alu::Xor.to_reg(), to), Operand::Reg(to).encoded())
            }
            (Constant::Bits(bits), RegClass::Int) => self.writer().set(to, bits),
            (Constant::Bits(0), RegClass::Float) => self.writer().clear_float(to),
            (Constant::Bits(bits), RegClass::Float) => {
                let ty = self.code.vregs[vreg].ty;
                let literal = Literal::new(bits.into(), ty.bytes());
                self.write_at_literal(Fields::new(self.target.sse(opcode::load(ty)), to), literal);
            }
            (Constant::Vector(index), _) => self.materialize_vector(self.code.vregs[vreg].ty, index, to),
            (Constant::Symbol(symbol), _) if self.is_pic() => self.symbol_address_anywhere(to, symbol),
            (Constant::Symbol(symbol), _) => {
                let is_within_reach = self.target.reaches(&self.unit, symbol);
                self.writer().symbol_address(to, symbol, is_within_reach);
            }
            (Constant::Slot { offset, align }, _) => {
                let padding = align.saturating_sub(STACK_ALIGN) as i32;
                self.op(lea, to, self.frame.operand(FrameArea::Slots, offset.wrapping_add(padding)));
                if padding != 0 {
                    self.writer().alu(Alu::And, to, align.wrapping_neg() as i32);
                }
            }
        }
    }

    /// All zeros and all ones come from combining the register with itself.
    fn materialize_vector(&mut self, ty: Type, index: u32, to: Reg) {
        let literal = self.selected.literal(index);
        let opcode = match literal.bits.uniform_lane(ty) {
            Some(0) => packed::XOR,
            Some(bits) if bits == ty.mask() => packed::equal(Type::I32).long(ty),
            _ => return self.write_at_literal(Fields::new(self.target.sse(opcode::load(ty)), to), literal),
        };
        let fields = Fields { source: to, ..Fields::new(self.target.sse(opcode), to) };
        self.writer().write(fields, Operand::Reg(to));
    }

    fn thread_address(&mut self, symbol: RelocTarget) {
        if let Some(&argument) = self.target.c_rules().args[0].first() {
            // The prefixes do nothing, but a linker expects these sixteen bytes, which it may replace.
            self.buffer.put_bytes(&[0x66]);
            bytes::write_linked(
                self.emission.buffer,
                Fields::new(opcode::LEA.wide(self.word), argument),
                |buffer, rest| {
                    buffer.relocate(RelocKind::X86TlsDescriptor, symbol, -rest);
                },
            );
            self.buffer.put_bytes(&[0x66, 0x66]);
        } else {
            bytes::write_linked(self.buffer, Fields::new(opcode::LEA, RAX), |buffer, _| {
                buffer.relocate(RelocKind::X86AbsoluteTlsDescriptor, symbol, 0);
            });
            self.op(opcode::store(self.word), RAX, Operand::at(RSP, 0));
        }
        bytes::write_transfer(
            self.emission.buffer,
            opcode::CALL.wide(self.word),
            RelocTarget::Routine(Routine::TlsGetAddr),
        );
    }
}

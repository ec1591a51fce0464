//! Prologues and epilogues. The linkage is the return address, the frame pointer if any, and the pushed registers.

use ir_core::machine::{
    Allocation, CodegenError, Frame, FrameArea, FrameExtras, FrameNeeds, MachineCode, Reg, RegClass, RegSet, Unit,
    UnwindStep,
};

use super::X64Encoder;
use super::bytes::{self, Operand};
use crate::insn::Cc;
use crate::opcode::{self, Alu};
use crate::regs::{R10, RAX, RBP, RSP};
use crate::{State, X64};

/// The least size of the guard below a stack. Whatever moves the stack pointer this far touches each page on the way.
pub(crate) const PAGE_BYTES: i32 = 4096;
/// The most pages that are touched without a loop.
const MAX_UNROLLED_PROBES: i32 = 4;
/// What System V promises that a signal handler leaves alone below the stack pointer.
const RED_ZONE_BYTES: u32 = 128;
const FLOAT_SAVE_BYTES: u32 = 16;

/// A frame, with the registers that are saved in it.
pub(super) struct StackFrame {
    pub layout: Frame,
    /// The saved integer registers, but for the frame pointer.
    pushed: RegSet,
    floats: RegSet,
    has_pointer: bool,
    /// For each area, the register that it is addressed from and its distance from there.
    areas: [(Reg, i32); FrameArea::ALL.len()],
    is_dynamic: bool,
    /// Whether early exits may skip the prologue, and would gain by it.
    pub is_worth_delaying: bool,
    /// The counter of the loop that touches a large frame. No convention passes an argument in it or preserves it.
    probe_counter: Reg,
}

impl StackFrame {
    pub fn new(
        target: &X64,
        unit: Unit<'_>,
        state: &State,
        code: &MachineCode,
        allocation: &Allocation,
    ) -> Result<StackFrame, CodegenError> {
        let (needs, fixed, word_bytes) =
            (&state.selected.frame, unit.options.fixed_frame.as_ref(), target.word.bytes());
        let written = (allocation.used | needs.clobbered) & code.preserved;
        let mut saved = (fixed.map_or(written, |fixed| fixed.saved) & target.regs()) - needs.pinned;
        let refuse = |reason: &str| Err(CodegenError::Unsupported { node: None, reason: reason.into() });
        if !(written - needs.pinned - saved).is_empty() {
            return refuse("a call overwrites a preserved register that the fixed frame does not save");
        }
        if needs.has_pointer {
            saved = saved.without(RBP);
        }
        let (pushed, floats) = (saved & RegClass::Int.regs(), saved & RegClass::Float.regs());
        let has_red_zone = target.is_64_bit() && !target.is_windows() && !state.has_exits;
        let extras = FrameExtras {
            spill_bytes: allocation.spill_bytes,
            float_save_bytes: floats.len() * FLOAT_SAVE_BYTES,
            linkage_bytes: (1 + u32::from(needs.has_pointer) + pushed.len()) * word_bytes,
            red_zone: if has_red_zone { RED_ZONE_BYTES } else { 0 },
        };
        // Code that is compiled into another function's frame expects one of a whole, aligned size.
        let makes_calls = needs.makes_calls || (state.has_exits && (needs.has_pointer || !saved.is_empty()));
        let layout = Frame::new(&FrameNeeds { makes_calls, ..*needs }, extras, fixed)?;
        let probe_counter = if target.is_64_bit() { R10 } else { RAX };
        if state.selected.abi.popped_bytes > u16::MAX.into() {
            return refuse("a function that pops its arguments can have at most 65,535 bytes of them");
        }
        let has_probe_loop = layout.local_bytes as i32 / PAGE_BYTES > MAX_UNROLLED_PROBES;
        if has_probe_loop && needs.pinned.contains(probe_counter) {
            return refuse("the register that probes a large frame is pinned");
        }
        let pointer = layout.offset(FrameArea::Incoming) - 2 * word_bytes as i32;
        let areas = FrameArea::ALL.map(|area| {
            let is_left_behind = needs.is_dynamic && !matches!(area, FrameArea::Outgoing | FrameArea::Dynamic);
            if is_left_behind { (RBP, layout.offset(area) - pointer) } else { (RSP, layout.offset(area)) }
        });
        let (has_pointer, is_dynamic) = (needs.has_pointer, needs.is_dynamic);
        // Windows describes one prologue, at the entry. The others promise a frame to code that inspects it.
        let is_pinned_down = target.is_windows() || has_pointer || fixed.is_some() || state.has_exits;
        // After the entry, the counter of a probe loop may hold a value.
        let is_worth_delaying = !is_pinned_down && !has_probe_loop && (!saved.is_empty() || layout.local_bytes != 0);
        Ok(StackFrame { layout, pushed, floats, has_pointer, areas, is_dynamic, is_worth_delaying, probe_counter })
    }

    /// The register that an area is addressed from, and its distance from there.
    #[inline]
    pub fn locate(&self, area: FrameArea) -> (Reg, i32) {
        self.areas[area as usize]
    }

    #[inline]
    pub fn operand(&self, area: FrameArea, offset: i32) -> Operand {
        let (base, start) = self.locate(area);
        Operand::at(base, start.wrapping_add(offset))
    }

    fn is_empty(&self) -> bool {
        !self.has_pointer && self.pushed.is_empty() && self.floats.is_empty() && self.layout.local_bytes == 0
    }

    /// Each saved float register, with its offset in its area.
    fn float_saves(&self) -> impl Iterator<Item = (Reg, i32)> + use<> {
        self.floats.iter().zip((0..).step_by(FLOAT_SAVE_BYTES as usize))
    }
}

impl X64Encoder<'_> {
    /// Notes that the stack pointer is now `depth` bytes below the CFA.
    fn note_depth(&mut self, depth: u32) {
        if !self.frame.has_pointer {
            self.buffer.unwind(UnwindStep::Cfa { reg: RSP, offset: depth });
        }
    }

    pub(super) fn build_frame(&mut self) {
        let word_bytes = self.word.bytes();
        let mut depth = word_bytes;
        if self.frame.has_pointer {
            depth += word_bytes;
            self.plain(opcode::PUSH, RBP);
            self.buffer.unwind(UnwindStep::Cfa { reg: RSP, offset: depth });
            self.buffer.unwind(UnwindStep::Saved { reg: RBP, offset: depth });
            self.op(opcode::MOV.wide(self.word), RBP, Operand::Reg(RSP));
            self.buffer.unwind(UnwindStep::Cfa { reg: RBP, offset: depth });
        }
        for reg in self.frame.pushed.iter() {
            depth += word_bytes;
            self.plain(opcode::PUSH, reg);
            self.note_depth(depth);
            self.buffer.unwind(UnwindStep::Saved { reg, offset: depth });
        }
        let local_bytes = self.frame.layout.local_bytes;
        if local_bytes != 0 {
            self.probe(local_bytes as i32);
            self.alu(Alu::Sub, RSP, local_bytes as i32);
            self.note_depth(depth + local_bytes);
        }
        let layout = self.frame.layout;
        for (reg, offset) in self.frame.float_saves() {
            self.op(self.target.sse(opcode::MOVUPS_STORE), reg, self.frame.operand(FrameArea::FloatSaves, offset));
            let below_cfa = layout.offset(FrameArea::Incoming) - layout.offset(FrameArea::FloatSaves) - offset;
            self.buffer.unwind(UnwindStep::Saved { reg, offset: below_cfa as u32 });
        }
    }

    /// Reads each whole page of the `bytes` below the stack pointer, from the top.
    fn probe(&mut self, bytes: i32) {
        let (pages, counter) = (bytes / PAGE_BYTES, self.frame.probe_counter);
        if pages <= MAX_UNROLLED_PROBES {
            return (1..=pages).for_each(|page| self.op(opcode::TEST, RAX, Operand::at(RSP, -page * PAGE_BYTES)));
        }
        self.op(Alu::Xor.to_reg(), counter, Operand::Reg(counter));
        let next_page = self.buffer.label();
        self.buffer.bind(next_page);
        self.alu(Alu::Sub, counter, PAGE_BYTES);
        self.op(opcode::TEST, RAX, Operand::Memory { base: Some(RSP), index: counter, shift: 0, disp: 0 });
        self.alu(Alu::Cmp, counter, -pages * PAGE_BYTES);
        bytes::write_jump(self.buffer, Cc::NotEqual, next_page);
    }

    pub(super) fn tear_down_frame(&mut self) {
        if self.frame.is_empty() || !self.has_frame {
            return;
        }
        self.buffer.unwind(UnwindStep::Remember);
        for (reg, offset) in self.frame.float_saves() {
            self.op(self.target.sse(opcode::MOVUPS_LOAD), reg, self.frame.operand(FrameArea::FloatSaves, offset));
        }
        let (word_bytes, mut pushed) = (self.word.bytes(), self.frame.pushed);
        let mut depth = (1 + pushed.len()) * word_bytes;
        if self.frame.is_dynamic {
            self.op(opcode::LEA.wide(self.word), RSP, Operand::at(RBP, -((pushed.len() * word_bytes) as i32)));
        } else if self.frame.layout.local_bytes != 0 {
            self.alu(Alu::Add, RSP, self.frame.layout.local_bytes as i32);
            self.note_depth(depth);
        }
        while let Some(reg) = pushed.last() {
            pushed = pushed.without(reg);
            depth -= word_bytes;
            self.plain(opcode::POP, reg);
            self.note_depth(depth);
        }
        if self.frame.has_pointer {
            self.plain(opcode::POP, RBP);
            self.buffer.unwind(UnwindStep::Cfa { reg: RSP, offset: word_bytes });
        }
    }

    /// Notes that the code after an epilogue has the frame again.
    pub(super) fn resume_frame(&mut self) {
        if !self.frame.is_empty() && self.has_frame {
            self.buffer.unwind(UnwindStep::Restore);
        }
    }

    pub(super) fn ret(&mut self) {
        self.tear_down_frame();
        match self.selected.abi.popped_bytes {
            0 => self.plain(opcode::RET, RAX),
            bytes => {
                self.plain(opcode::RET_POPPING, RAX);
                self.buffer.put(bytes.into(), 2);
            }
        }
        self.resume_frame();
    }
}

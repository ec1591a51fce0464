//! Encoding, as far as it is the same for every ISA.
//!
//! Needs selected code and its allocation. It walks the blocks in layout order and hands each edit and instruction to
//! the target. Blocks that only jump are left out, jumps to the next block too, and a jump to a short block that does
//! not fall through is replaced by a copy of it. O(n).

mod buffer;

use alloc::vec::Vec;
use core::ops::DerefMut;

pub use buffer::{Branch, CodeBuffer, Label, Literal};

use super::select::exit_state;
use super::{
    Allocation, Artifact, CodegenError, EditKind, Exit, ExitValue, Inst, Location, MachineCode, Reg, RegRef, Selected,
    SpillSlot, Unit, UnwindStep,
};
use crate::{Block, EntityRef, EntityVec, Op, Value};

/// The most bundles and edits in a block that is copied into each block that jumps to it, if it returns, and if it is
/// an interpreter's dispatch, whose copies are predicted better.
const MAX_COPIED_RETURN: usize = 2;
const MAX_COPIED_DISPATCH: usize = 16;
/// A loop is aligned if its start runs this often for each call.
const MIN_ALIGNED_FREQUENCY: f32 = 4.0;

/// The part of encoding that knows the ISA.
pub trait Encoder<'a>: DerefMut<Target = Emission<'a, Self::Insn, Self::Branch>> {
    /// The target's instruction.
    type Insn: 'a;
    /// The target's kinds of branch.
    type Branch: Branch + 'a;

    /// The unconditional branch.
    const JUMP: Self::Branch;

    /// Marks a place that an indirect jump or call may reach.
    fn landing_pad(&mut self);

    /// Sets up the frame at an entry point.
    fn prologue(&mut self);

    /// Aligns the start of a hot loop.
    fn align_loop(&mut self);

    /// Encodes a move or a constant.
    fn edit(&mut self, edit: EditKind);

    /// Encodes an instruction of the current bundle.
    fn encode(&mut self, insn: &Self::Insn);
}

#[derive(Clone, Copy, Debug, Default)]
struct BlockState {
    /// The first of its edits.
    first_edit: u32,
    /// The block whose code runs when this one is jumped to: another, if this one only jumps.
    target: Block,
    is_placed: bool,
    starts_loop: bool,
    /// The number of the extra entry point that it is.
    entry: Option<u32>,
}

/// The scratch memory of encoding.
pub struct EmitScratch<B: Branch> {
    buffer: CodeBuffer<B>,
    blocks: EntityVec<Block, BlockState>,
    /// The blocks that have code, in order.
    layout: Vec<Block>,
}

impl<B: Branch> Default for EmitScratch<B> {
    fn default() -> Self {
        EmitScratch { buffer: CodeBuffer::default(), blocks: EntityVec::default(), layout: Vec::new() }
    }
}

/// A function in the middle of encoding.
pub struct Emission<'a, I, B: Branch> {
    /// The function.
    pub unit: Unit<'a>,
    /// Its operands and blocks.
    pub code: &'a MachineCode,
    /// Its instructions.
    pub selected: &'a Selected<I>,
    /// Where its code goes.
    pub buffer: &'a mut CodeBuffer<B>,
    allocation: &'a Allocation,
    blocks: &'a mut EntityVec<Block, BlockState>,
    layout: &'a mut Vec<Block>,
    /// The locations from the first operand of the current bundle on.
    locations: &'a [Location],
    /// The block that is placed after the current one.
    next: Option<Block>,
}

impl<'a, I, B: Branch> Emission<'a, I, B> {
    /// Empties `scratch` for a new function.
    pub fn new(
        unit: Unit<'a>,
        selected: &'a Selected<I>,
        code: &'a MachineCode,
        allocation: &'a Allocation,
        scratch: &'a mut EmitScratch<B>,
    ) -> Self {
        let EmitScratch { buffer, blocks, layout } = scratch;
        buffer.reset(selected.label_count);
        Emission { unit, code, selected, buffer, allocation, blocks, layout, locations: &[], next: None }
    }

    /// Where the register that an instruction of the current bundle names is.
    #[inline]
    pub fn location(&self, reg: RegRef) -> Location {
        match usize::from(reg.0).checked_sub(Reg::COUNT) {
            Some(position) => self.locations[position],
            None => Location::Reg(Reg::from_index(reg.0.into())),
        }
    }

    /// As [`location`](Self::location), for an operand that must be in a register.
    #[inline]
    pub fn reg(&self, reg: RegRef) -> Reg {
        match self.location(reg) {
            Location::Reg(reg) => reg,
            Location::Spill(_) => unreachable!("the allocator has spilled an operand that needs a register"),
        }
    }

    /// Whether the end of the current block falls through to the label of a block.
    #[inline]
    pub fn falls_to(&self, label: Label) -> bool {
        self.next == Some(self.blocks[Block::new(label.index())].target)
    }

    /// Whether the label of one block is reached more often than that of another.
    pub fn is_hotter(&self, label: Label, other: Label) -> bool {
        let frequency = |label: Label| self.code.blocks[Block::new(label.index())].frequency;
        frequency(label) > frequency(other)
    }

    /// Notes that the jump just appended is the exit of a `Guard` or a `Leave` in the current bundle. `spill` says
    /// where a spill slot is.
    pub fn record_exit(&mut self, exit: Value, spill: impl Fn(SpillSlot) -> ExitValue) {
        let body = self.unit.body;
        let mut locations = self.locations.iter();
        let mut place = |value: Value| match body[value].op {
            Op::Const => ExitValue::Constant(body[value].bits()),
            _ => match locations.next().expect("each value of the state is an operand") {
                Location::Reg(reg) => ExitValue::Reg(*reg),
                Location::Spill(slot) => spill(*slot),
            },
        };
        let state = exit_state(body, exit).iter().map(|&value| (body.ty(value), place(value))).collect();
        let offset = self.buffer.offset();
        self.buffer.notes.exits.push(Exit { offset, location: body.location(exit), state });
    }

    fn terminator(&self, block: Block) -> &'a crate::Node {
        let body = self.unit.body;
        &body[body.terminator(self.unit.schedule.order[block.index()])]
    }

    fn edit_count(&self, block: Block) -> usize {
        (self.blocks[Block::new(block.index() + 1)].first_edit - self.blocks[block].first_edit) as usize
    }

    /// The successor to which a block's last bundle jumps, if it has no instructions.
    #[inline]
    fn jump_target(&self, block: Block) -> Option<Block> {
        let last = self.code.blocks[block].insts.range().end - 1;
        if self.selected.bundles[last].len == 0 { self.code.successors(block).first().copied() } else { None }
    }

    /// Finds the edits of each block and the blocks that only jump, and lists the others.
    fn plan_blocks(&mut self) {
        let (code, edits) = (self.code, &self.allocation.edits);
        self.blocks
            .reset(code.blocks.len() + 1, BlockState { first_edit: edits.len() as u32, ..BlockState::default() });
        let mut first_edit = edits.len();
        for (block, data) in code.blocks.iter().rev() {
            let count =
                edits[..first_edit].iter().rev().take_while(|edit| edit.before.as_u32() >= data.insts.start).count();
            first_edit -= count;
            self.blocks[block].first_edit = first_edit as u32;
            self.blocks[block].target = block;
            if data.successors.len == 2 && self.terminator(block).op == Op::Entry {
                let entry = code.successors(block)[1];
                (self.blocks[entry].entry, self.blocks[entry].target) = (Some(self.terminator(block).index()), entry);
            } else if count == 0
                && data.insts.len == 1
                && let Some(successor) = self.jump_target(block)
                && !self.needs_landing_pad(block)
            {
                if successor > block {
                    self.blocks[block].target = self.blocks[successor].target;
                } else if code.blocks[successor].insts.len > 1 || self.jump_target(successor).is_none() {
                    // That block is sure to stay, so a cycle of empty blocks keeps a jump.
                    self.blocks[block].target = successor;
                }
            }
        }
        self.layout.clear();
        let blocks = self.unit.schedule.layout.iter().map(|&block| self.selected.blocks[block]);
        self.layout.extend(blocks.filter(|&block| self.blocks[block].target == block));
    }

    fn needs_landing_pad(&self, block: Block) -> bool {
        self.unit.options.landing_pads && self.unit.body.label(self.unit.schedule.order[block.index()]).is_some()
    }

    /// Marks the blocks that a hot edge reaches from further down.
    fn find_loop_starts(&mut self) {
        for &block in self.layout.iter() {
            self.blocks[block].is_placed = true;
            let data = &self.code.blocks[block];
            if data.loop_depth == 0 || data.frequency < MIN_ALIGNED_FREQUENCY {
                continue;
            }
            for &successor in self.code.successors(block) {
                let target = self.blocks[successor].target;
                let is_hot = self.code.blocks[successor].frequency.min(data.frequency) * 2.0
                    >= self.code.blocks[target].frequency;
                self.blocks[target].starts_loop |= self.blocks[target].is_placed && is_hot;
            }
        }
    }

    /// Whether a jump to a block is better replaced by its code.
    fn is_worth_copying(&self, block: Block) -> bool {
        let limit = match self.terminator(block).op {
            Op::Return if self.selected.frame.clobbered.is_empty() => MAX_COPIED_RETURN,
            Op::IndirectJump if self.jump_target(block).is_none() => MAX_COPIED_DISPATCH,
            _ => return false,
        };
        let size = self.code.blocks[block].insts.len as usize + self.edit_count(block);
        size <= limit && !self.selected.is_unique[block]
    }

    fn note_location(&mut self, inst: Inst) {
        let location = self.unit.body.location(self.selected.origins[inst.index()]);
        let offset = self.buffer.offset();
        let locations = &mut self.buffer.notes.locations;
        locations.pop_if(|(start, _)| *start == offset);
        if locations.last().and_then(|&(_, last)| last) != location {
            locations.push((offset, location));
        }
    }
}

/// Encodes a whole function.
pub fn emit_function<'a, E: Encoder<'a>>(encoder: &mut E) -> Result<Artifact, CodegenError> {
    let (unit, code, selected) = (encoder.unit, encoder.code, encoder.selected);
    encoder.plan_blocks();
    if unit.options.optimize {
        encoder.find_loop_starts();
    }
    for position in 0..encoder.layout.len() {
        let block = encoder.layout[position];
        encoder.next = encoder.layout.get(position + 1).copied();
        begin_block(encoder, block);
        emit_block(encoder, block);
        if let Some(successor) = encoder.jump_target(block) {
            let target = encoder.blocks[successor].target;
            if encoder.next == Some(target) {
                continue;
            } else if unit.options.optimize && encoder.is_worth_copying(target) {
                emit_block(encoder, target);
            } else {
                encoder.buffer.branch(E::JUMP, Label::of(target));
            }
        }
    }
    encoder.next = None;
    for cold in &selected.cold_code {
        encoder.locations = &encoder.allocation.locations[cold.first_operand as usize..];
        selected.cold_insns[cold.insns.range()].iter().for_each(|insn| encoder.encode(insn));
    }

    let emission = &mut **encoder;
    for block in code.blocks.keys() {
        emission.buffer.bind_like(Label::of(block), Label::of(emission.blocks[block].target));
    }
    let mut artifact = emission.buffer.finish(&selected.tables, &selected.table_entries)?;
    for (block, &original) in code.blocks.keys().zip(&unit.schedule.order) {
        if let Some(symbol) = unit.body.label(original) {
            artifact.labels.push((symbol, emission.buffer.label_offset(Label::of(block))));
        }
    }
    Ok(artifact)
}

#[inline]
fn begin_block<'a, E: Encoder<'a>>(encoder: &mut E, block: Block) {
    let BlockState { starts_loop, entry, .. } = encoder.blocks[block];
    let options = encoder.unit.options;
    if starts_loop {
        encoder.align_loop();
    }
    encoder.buffer.bind(Label::of(block));
    if let Some(number) = entry {
        let offset = encoder.buffer.offset();
        encoder.buffer.notes.entries.push((number, offset));
        encoder.buffer.unwind(UnwindStep::Reset);
    }
    let is_entry = entry.is_some() || block == Block::ENTRY;
    if options.landing_pads && (is_entry || encoder.needs_landing_pad(block)) {
        encoder.landing_pad();
    }
    if entry.is_some() || (is_entry && !options.skip_prologue) {
        encoder.prologue();
    }
}

/// Encodes the edits and bundles of a block.
fn emit_block<'a, E: Encoder<'a>>(encoder: &mut E, block: Block) {
    let (code, selected, allocation) = (encoder.code, encoder.selected, encoder.allocation);
    let mut edits = &allocation.edits[encoder.blocks[block].first_edit as usize..];
    for inst in code.insts(block) {
        if !selected.origins.is_empty() {
            encoder.note_location(inst);
        }
        while let [edit, rest @ ..] = edits
            && edit.before == inst
        {
            encoder.edit(edit.kind);
            edits = rest;
        }
        encoder.locations = &allocation.locations[code.insts[inst].operands.start as usize..];
        for insn in selected.bundle(inst) {
            encoder.encode(insn);
        }
    }
}

//! Branch relaxation and the literal pool: the bytes of a function while they are written, with labels, branches of
//! several sizes, and a pool of literals.
//!
//! A branch first takes the room of its long form, and an alignment the most that it could need. Such a *gap* only
//! ever shrinks, so distances only shrink, every stage is valid, and relaxation can stop after a fixed number of
//! passes. The code is then copied once, into the artifact. O(n).

mod late_start;
mod splice;

use alloc::vec::Vec;
use core::ops::Range;

use hashbrown::HashMap;
use ir_core::machine::{
    Artifact, CodegenError, Reg, RelocKind, RelocTarget, Relocation, TrapKind, TrapSite, UnwindStep,
};
use ir_core::{Block, Body, EntityRef, Span, Type, Value, Vector};
use rustc_hash::FxBuildHasher;

pub(crate) use self::splice::LiteralUse;

/// A place in a function's code or data.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
pub struct Label(u32);
cranelift_entity::entity_impl!(Label, "label");

impl Label {
    /// The label of a machine block.
    #[inline]
    pub fn of(block: Block) -> Label {
        Label(block.as_u32())
    }
}

/// Where a call, or a jump out of the function, goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallTarget {
    /// To a place that the linker knows.
    Direct(RelocTarget),
    /// To the address in a register.
    Reg(Reg),
}

/// Read-only bytes that follow the code, aligned to their size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Literal {
    /// The bytes, lowest first.
    pub bits: Vector,
    /// How many there are: 4, 8, 16 or 32.
    pub size: u8,
}

impl Literal {
    /// The lowest `size` bytes of a number.
    pub fn new(bits: u128, size: u32) -> Literal {
        Literal { bits: Vector::from_halves([bits, 0]), size: size as u8 }
    }

    /// A vector of a type.
    pub fn vector(ty: Type, bits: Vector) -> Literal {
        Literal { bits, size: ty.bytes() as u8 }
    }
}

/// A target's kinds of branch, and its other ways of referring to a label. A distance is measured from the start of
/// the branch or the field.
pub trait Branch: Copy {
    /// A kind of field that holds the distance to a label.
    type Field: Copy;

    /// The size of the largest function.
    const MAX_CODE_BYTES: usize;

    /// The size of the short or the long form.
    fn size(self, is_short: bool) -> u32;

    /// Whether the short form goes this far.
    fn short_form_reaches(self, distance: i64) -> bool;

    /// The size of the smallest form between the short and the long one that goes this far, if there is one.
    #[inline]
    fn middle_size(self, _distance: i64) -> Option<u32> {
        None
    }

    /// Appends the form of a size.
    fn write(self, size: u32, distance: i64, out: &mut Vec<u8>);

    /// Appends instructions that do nothing.
    fn pad(bytes: u32, out: &mut Vec<u8>);

    /// Fills in the field at the start of `bytes`, or returns `None` if the distance does not fit.
    fn patch(field: Self::Field, distance: i64, bytes: &mut [u8]) -> Option<()>;
}

/// Where a hot loop is put. All sizes are powers of two, or limits in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoopAlignment {
    /// What the processor fetches at once. A loop that fits is kept within one such line.
    pub line: u8,
    /// The most padding for that.
    pub max_line_padding: u8,
    /// The alignment of a larger loop.
    pub align: u8,
    /// The most padding for that, which is at most `max_line_padding`.
    pub max_padding: u8,
}

impl LoopAlignment {
    /// The padding at `offset` for a loop of `size` bytes, or of more than a line if that is 0.
    fn padding(self, offset: u32, size: u8) -> u8 {
        let to_multiple = |of: u8| (offset.wrapping_neg() % u32::from(of)) as u8;
        let (padding, limit) = match size {
            0 => (to_multiple(self.align), self.max_padding),
            _ => (to_multiple(self.line), self.max_line_padding.min(size - 1)),
        };
        if padding <= limit { padding } else { 0 }
    }
}

#[derive(Clone, Copy, Debug)]
enum GapKind<B> {
    Branch(B, Label),
    /// Pads before a loop. The number is the loop's size if that is at most a line, and otherwise 0.
    Align(LoopAlignment, u8),
    /// Pads until a relocation's field is patchable. The number is how many bytes of its instruction precede it.
    Patchable(RelocKind, u8),
    /// Room that has been reserved and is not needed.
    Unused,
}

#[derive(Clone, Copy, Debug)]
struct Gap<B> {
    kind: GapKind<B>,
    /// Where its room starts in the unrelaxed code.
    offset: u32,
    room: u8,
    size: u8,
}

/// A place in the unrelaxed code, and the number of gaps before it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Mark {
    offset: u32,
    gaps: u32,
}

#[derive(Clone, Copy, Debug)]
enum LabelUse<F> {
    /// A field that holds the distance to the label.
    Field(F),
    /// The relocation at this index, to whose addend the label's offset is added.
    Addend(u32),
}

/// The end of a trap site that is still being written.
const OPEN: u32 = u32::MAX;

/// The most that moves a field of four bytes off any boundary.
const MAX_CALL_PADDING: u8 = 3;

/// Enough for a word at any offset below 16.
const PUT_ROOM: usize = 24;

/// How many bytes are moved for a short run of code.
const COPIED_AT_ONCE: usize = 64;

/// A function's code under construction. It is reused from function to function.
pub struct CodeBuffer<B: Branch> {
    /// The code, and then room to write whole words past its end.
    bytes: Vec<u8>,
    len: u32,
    gaps: Vec<Gap<B>>,
    /// The gaps that wait while the start of the code is written, and otherwise spare memory.
    other_gaps: Vec<Gap<B>>,
    /// How many bytes the gaps before each have given up, and then all of them.
    savings: Vec<u32>,
    labels: Vec<Mark>,
    /// The offset of the label that was bound last.
    last_label: u32,
    label_uses: Vec<(Mark, Label, LabelUse<B::Field>)>,
    literals: Vec<(Label, Literal)>,
    literal_labels: HashMap<Literal, Label, FxBuildHasher>,
    /// The artifact's tables, each in ascending order of offsets in the unrelaxed code.
    pub(crate) notes: Artifact,
    /// The function's `CodeOptions::patchable_calls`.
    pub(crate) has_patchable_calls: bool,
}

impl<B: Branch> Default for CodeBuffer<B> {
    fn default() -> Self {
        CodeBuffer {
            bytes: Vec::new(),
            len: 0,
            gaps: Vec::new(),
            other_gaps: Vec::new(),
            savings: Vec::new(),
            labels: Vec::new(),
            last_label: 0,
            label_uses: Vec::new(),
            literals: Vec::new(),
            literal_labels: HashMap::default(),
            notes: Artifact::default(),
            has_patchable_calls: false,
        }
    }
}

impl<B: Branch> CodeBuffer<B> {
    /// Empties the buffer, and makes the first `labels` labels.
    pub fn reset(&mut self, labels: u32) {
        self.len = 0;
        self.gaps.clear();
        self.labels.clear();
        self.labels.resize(labels as usize, Mark::default());
        self.last_label = 0;
        self.label_uses.clear();
        for (_, literal) in self.literals.drain(..) {
            self.literal_labels.remove(&literal);
        }
        self.notes.relocations.clear();
        self.notes.labels.clear();
        self.notes.entries.clear();
        self.notes.locations.clear();
        self.notes.inlined_ranges.clear();
        self.notes.unwind.clear();
        self.notes.exits.clear();
        self.notes.stack_maps.clear();
        self.notes.handlers.clear();
        self.notes.traps.clear();
        self.notes.align = 16;
    }

    /// How many bytes there are before relaxation.
    #[inline]
    pub fn offset(&self) -> u32 {
        self.len
    }

    /// Appends the lowest `len` bytes of `bits`, lowest first.
    #[inline]
    pub fn put(&mut self, bits: u64, len: u32) {
        self.put_two(0, 0, bits, len);
    }

    /// As [`put`](Self::put), twice. Writing whole words takes one check and two stores.
    #[inline(always)]
    pub fn put_two(&mut self, first: u64, first_len: u32, second: u64, second_len: u32) {
        let start = self.len as usize;
        let room = match self.bytes.get_mut(start..start + PUT_ROOM) {
            Some(room) => room,
            None => &mut self.grow(PUT_ROOM)[..PUT_ROOM],
        };
        room[..8].copy_from_slice(&first.to_le_bytes());
        room[first_len as usize % 16..][..8].copy_from_slice(&second.to_le_bytes());
        self.len = start as u32 + first_len + second_len;
    }

    /// Makes sure of room for `bytes` more, and gives it.
    #[cold]
    #[inline(never)]
    fn grow(&mut self, bytes: usize) -> &mut [u8] {
        let start = self.len as usize;
        if self.bytes.len() < start + bytes {
            self.bytes.resize(2 * start + bytes, 0);
        }
        &mut self.bytes[start..start + bytes]
    }

    /// Appends bytes.
    pub fn put_bytes(&mut self, bytes: &[u8]) {
        // The function is refused in the end if it gets this large, so the rest does not matter.
        let len = bytes.len().min((B::MAX_CODE_BYTES + 1).saturating_sub(self.len as usize));
        self.grow(len).copy_from_slice(&bytes[..len]);
        self.len += len as u32;
    }

    #[inline]
    fn mark(&self) -> Mark {
        Mark { offset: self.offset(), gaps: self.gaps.len() as u32 }
    }

    /// A new label.
    #[inline]
    pub fn label(&mut self) -> Label {
        self.labels.push(Mark::default());
        Label::new(self.labels.len() - 1)
    }

    pub(crate) fn label_count(&self) -> u32 {
        self.labels.len() as u32
    }

    /// Makes new labels until there are `count`.
    pub(crate) fn make_labels(&mut self, count: u32) {
        self.labels.resize(count as usize, Mark::default());
    }

    /// Puts a label here.
    #[inline]
    pub fn bind(&mut self, label: Label) {
        self.labels[label.index()] = self.mark();
        self.last_label = self.offset();
    }

    /// Removes the last `len` bytes, which must be plain ones, unless a label stands or the source location changes
    /// after the first of them.
    pub fn take_back(&mut self, len: u32) -> bool {
        let start = self.offset() - len;
        let is_one_location = self.notes.locations.last().is_none_or(|&(from, _)| from <= start)
            && self.notes.inlined_ranges.last().is_none_or(|&(from, _)| from <= start);
        let is_free = self.last_label <= start && is_one_location;
        if is_free {
            self.len = start;
        }
        is_free
    }

    /// Puts a label where a bound one is.
    pub fn bind_like(&mut self, label: Label, bound: Label) {
        self.labels[label.index()] = self.labels[bound.index()];
    }

    /// Appends a branch.
    #[inline]
    pub fn branch(&mut self, branch: B, target: Label) {
        let room = branch.size(false);
        self.gaps.push(Gap {
            kind: GapKind::Branch(branch, target),
            offset: self.offset(),
            room: room as u8,
            size: room as u8,
        });
        self.put(0, room);
    }

    /// Pads before the label of a loop.
    pub fn align_loop(&mut self, alignment: LoopAlignment) {
        let room = alignment.max_line_padding;
        self.gaps.push(Gap { kind: GapKind::Align(alignment, 0), offset: self.offset(), room, size: room });
        self.grow(room.into());
        self.len += u32::from(room);
    }

    /// Pads before a call or a jump whose field follows `opcode_bytes` others, if the function is to have
    /// [patchable calls](ir_core::machine::CodeOptions::patchable_calls).
    #[inline]
    pub fn align_call(&mut self, kind: RelocKind, opcode_bytes: u8) {
        if self.has_patchable_calls {
            let (kind, room) = (GapKind::Patchable(kind, opcode_bytes), MAX_CALL_PADDING);
            self.gaps.push(Gap { kind, offset: self.offset(), room, size: room });
            self.put(0, room.into());
        }
    }

    /// Notes that the bytes appended next hold the distance to a label.
    pub fn refer(&mut self, field: B::Field, label: Label) {
        self.label_uses.push((self.mark(), label, LabelUse::Field(field)));
    }

    /// Notes that the linker fills in the bytes appended next.
    #[inline]
    pub fn relocate(&mut self, kind: RelocKind, target: RelocTarget, addend: i32) {
        self.notes.relocations.push(Relocation { offset: self.offset(), kind, target, addend });
    }

    /// Notes that the linker fills in the bytes appended next with the address of a label plus `addend`.
    pub fn relocate_label(&mut self, kind: RelocKind, label: Label, addend: i32) {
        self.label_uses.push((self.mark(), label, LabelUse::Addend(self.notes.relocations.len() as u32)));
        self.relocate(kind, RelocTarget::Start, addend);
    }

    /// Notes how the instruction just appended has changed the frame.
    #[inline]
    pub fn unwind(&mut self, step: UnwindStep) {
        self.notes.unwind.push((self.offset(), step));
    }

    /// Notes that the instructions from here to [`end_trap_site`](Self::end_trap_site) may fault. For
    /// [`TrapKind::Exit`], give the number of a label in place of the offset.
    pub fn begin_trap_site(&mut self, kind: TrapKind) {
        self.end_trap_site();
        self.notes.traps.push(TrapSite { start: self.offset(), end: OPEN, kind });
    }

    /// As `begin_trap_site` and `end_trap_site` around the instructions from `start` up to here.
    #[inline]
    pub fn note_trap_site(&mut self, start: u32, kind: TrapKind) {
        self.notes.traps.push(TrapSite { start, end: self.len, kind });
    }

    /// Ends the latest trap site here, unless it has ended.
    #[inline]
    pub fn end_trap_site(&mut self) {
        if let Some(site) = self.notes.traps.last_mut().filter(|site| site.end == OPEN) {
            site.end = self.len;
        }
    }

    /// Notes that the code from here on comes from a node.
    #[inline]
    pub fn note_origin(&mut self, body: &Body, node: Value) {
        start_range(&mut self.notes.locations, self.len, body.location(node));
        if body.inline_tree().is_some() {
            start_range(&mut self.notes.inlined_ranges, self.len, body.inlined_call(node));
        }
    }

    /// The present extent of the code and of its unwind steps.
    pub(super) fn checkpoint(&self) -> (Mark, usize) {
        (self.mark(), self.notes.unwind.len())
    }

    /// Takes back the code since a checkpoint, which refers to nothing outside itself, and lets its unwind steps hold
    /// at once.
    pub(super) fn keep_only_unwind_steps(&mut self, (mark, steps): (Mark, usize)) {
        self.len = mark.offset;
        self.gaps.truncate(mark.gaps as usize);
        self.notes.unwind[steps..].iter_mut().for_each(|(offset, _)| *offset = mark.offset);
    }

    /// The label of the pool's one copy of a literal.
    pub fn literal(&mut self, literal: Literal) -> Label {
        *self.literal_labels.entry(literal).or_insert_with(|| {
            let label = Label::new(self.labels.len());
            self.labels.push(Mark::default());
            self.literals.push((label, literal));
            label
        })
    }

    #[inline]
    fn relaxed(&self, mark: Mark) -> u32 {
        mark.offset - self.savings[mark.gaps as usize]
    }

    /// The final offset of a label, after [`finish`](Self::finish).
    pub(crate) fn label_offset(&self, label: Label) -> u32 {
        self.relaxed(self.labels[label.index()])
    }

    /// Shortens the branches that reach. The last pass also settles the padding.
    fn shrink(&mut self, is_last: bool) {
        let mut saved = 0;
        for index in 0..self.gaps.len() {
            let gap = &mut self.gaps[index];
            let saved_before = core::mem::replace(&mut self.savings[index], saved);
            match gap.kind {
                GapKind::Branch(branch, label) if u32::from(gap.size) > branch.size(true) => {
                    let Mark { offset, gaps } = self.labels[label.index()];
                    let target = offset - self.savings[gaps as usize];
                    let short = branch.size(true) as u8;
                    // The savings ahead are still those of the pass before, and the target moves up if this shrinks.
                    let (start, gain) = if gaps as usize > index {
                        (gap.offset - saved_before, gap.size - short)
                    } else {
                        (gap.offset - saved, 0)
                    };
                    let distance = i64::from(target) - i64::from(start);
                    if branch.short_form_reaches(distance - i64::from(gain)) {
                        gap.size = short;
                    } else if let Some(size) = branch.middle_size(distance) {
                        gap.size = gap.size.min(size as u8);
                    }
                    if !is_last && gap.size < gap.room && distance <= 0 {
                        let end = start + u32::from(gap.size);
                        self.note_loop(Mark { offset, gaps }, end - target);
                    }
                }
                GapKind::Align(alignment, size) if is_last => {
                    gap.size = alignment.padding(gap.offset - saved, size);
                    let align = if size == 0 { alignment.align } else { alignment.line };
                    self.notes.align = self.notes.align.max(align.into());
                }
                GapKind::Patchable(kind, opcode_bytes) if is_last => {
                    let field = u64::from(gap.offset - saved) + u64::from(opcode_bytes);
                    gap.size =
                        (0..gap.room).find(|&pad| kind.is_patchable_at(field + u64::from(pad))).unwrap_or(gap.room);
                }
                _ => {}
            }
            saved += u32::from(self.gaps[index].room - self.gaps[index].size);
        }
        self.savings[self.gaps.len()] = saved;
    }

    /// Tells the padding before a label, if there is some, that a loop of `bytes` starts there.
    fn note_loop(&mut self, start: Mark, bytes: u32) {
        if let Some(Gap { kind: GapKind::Align(alignment, size), offset, room, .. }) =
            self.gaps[..start.gaps as usize].last_mut()
            && *offset + u32::from(*room) == start.offset
            && bytes <= alignment.line.into()
        {
            *size = bytes as u8;
        }
    }

    /// Turns ascending offsets in the unrelaxed code into final ones.
    fn relax_offsets<'n>(&self, offsets: impl Iterator<Item = &'n mut u32>) {
        let mut passed = 0;
        for offset in offsets {
            passed += self.gaps[passed..].iter().take_while(|gap| gap.offset < *offset).count();
            *offset -= self.savings[passed];
        }
    }

    /// Most runs between two gaps are short, and copying a fixed size takes no call and no branch on theirs.
    #[inline(always)]
    fn copy_code(&self, run: Range<usize>, out: &mut Vec<u8>) {
        if run.len() > COPIED_AT_ONCE {
            return out.extend_from_slice(&self.bytes[run]);
        }
        let end = out.len() + run.len();
        out.extend_from_slice(&self.bytes[run.start..][..COPIED_AT_ONCE]);
        out.truncate(end);
    }

    /// Relaxes the code and appends the literals and the jump tables, each a label with a run of `entries`.
    pub fn finish(&mut self, tables: &[(Label, Span)], entries: &[Label]) -> Result<Artifact, CodegenError> {
        const TOO_LARGE: CodegenError = CodegenError::TooLarge("its code is beyond the reach of the target's branches");
        let data_bytes = Vector::MAX_BYTES * (self.literals.len() + 1) + 4 * entries.len();
        if self.len as usize + data_bytes > B::MAX_CODE_BYTES {
            return Err(TOO_LARGE);
        }
        self.savings.clear();
        self.savings.resize(self.gaps.len() + 1, 0);
        if self.gaps.len() > 1 {
            self.shrink(false);
        }
        self.shrink(true);

        let (exits, handlers) = (core::mem::take(&mut self.notes.exits), core::mem::take(&mut self.notes.handlers));
        let mut artifact = Artifact { exits, handlers, ..self.notes.clone() };
        let end = self.mark();
        artifact.code_size = self.relaxed(end);
        let mut out = Vec::with_capacity(artifact.code_size as usize + data_bytes.max(COPIED_AT_ONCE));
        self.grow(COPIED_AT_ONCE);
        let mut copied = 0;
        for gap in &self.gaps {
            self.copy_code(copied..gap.offset as usize, &mut out);
            copied = gap.offset as usize + usize::from(gap.room);
            match gap.kind {
                GapKind::Branch(branch, label) => {
                    let distance = i64::from(self.label_offset(label)) - out.len() as i64;
                    branch.write(gap.size.into(), distance, &mut out);
                }
                GapKind::Align(..) | GapKind::Patchable(..) => B::pad(gap.size.into(), &mut out),
                GapKind::Unused => {}
            }
        }
        self.copy_code(copied..self.len as usize, &mut out);

        // No gap counts as being before a label in the data, so its offset is final.
        let place = |out: &mut Vec<u8>, align: usize| {
            out.resize(out.len().next_multiple_of(align), 0);
            Mark { offset: out.len() as u32, gaps: 0 }
        };
        for size in [32, 16, 8, 4] {
            for (label, literal) in self.literals.iter().filter(|(_, literal)| usize::from(literal.size) == size) {
                self.labels[label.index()] = place(&mut out, size);
                out.extend_from_slice(&literal.bits.0[..size]);
                artifact.align = artifact.align.max(size as u32);
            }
        }
        for &(table, span) in tables {
            self.labels[table.index()] = place(&mut out, 4);
            let start = out.len() as u32;
            out.extend(
                entries[span.range()].iter().flat_map(|&to| self.label_offset(to).wrapping_sub(start).to_le_bytes()),
            );
        }
        for &(mark, label, usage) in &self.label_uses {
            let (at, target) = (self.relaxed(mark), self.label_offset(label));
            match usage {
                LabelUse::Field(field) => {
                    B::patch(field, i64::from(target) - i64::from(at), &mut out[at as usize..]).ok_or(TOO_LARGE)?;
                }
                LabelUse::Addend(index) => artifact.relocations[index as usize].addend += target as i32,
            }
        }
        artifact.bytes = out;
        self.relax_offsets(artifact.relocations.iter_mut().map(|relocation| &mut relocation.offset));
        self.relax_offsets(artifact.entries.iter_mut().map(|(_, offset)| offset));
        self.relax_offsets(artifact.locations.iter_mut().map(|(offset, _)| offset));
        self.relax_offsets(artifact.inlined_ranges.iter_mut().map(|(offset, _)| offset));
        self.relax_offsets(artifact.unwind.iter_mut().map(|(offset, _)| offset));
        self.relax_offsets(artifact.exits.iter_mut().map(|exit| &mut exit.offset));
        self.relax_offsets(artifact.stack_maps.iter_mut().flat_map(|map| [&mut map.start, &mut map.end]));
        self.relax_offsets(artifact.handlers.iter_mut().flat_map(|call| [&mut call.start, &mut call.end]));
        self.relax_offsets(artifact.traps.iter_mut().flat_map(|site| [&mut site.start, &mut site.end]));
        for site in &mut artifact.traps {
            if let TrapKind::Exit(stub) = &mut site.kind {
                *stub = self.label_offset(Label(*stub));
            }
        }
        Ok(artifact)
    }
}

/// Makes `value` hold from `offset` on, in a list of the offsets at which it changes.
#[inline]
fn start_range<T: Copy + PartialEq>(ranges: &mut Vec<(u32, Option<T>)>, offset: u32, value: Option<T>) {
    ranges.pop_if(|(start, _)| *start == offset);
    if ranges.last().and_then(|&(_, last)| last) != value {
        ranges.push((offset, value));
    }
}

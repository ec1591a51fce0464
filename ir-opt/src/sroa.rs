//! Scalar replacement of aggregates (SROA): prepares for promotion the slots that a sweep has left in memory.
//!
//! A sweep promotes a slot only if its accesses are in plain sight and do not overlap. It often uncovers more, such as
//! a local whose address went to an inlined callee. And a struct that is copied whole, or passed in registers, is
//! accessed across its fields. Such a slot is *cut* wherever an access to it starts or ends, copies hand their cuts on
//! from slot to slot, and a sweep then splits each access at the cuts. Splitting never changes what memory holds, so a
//! wrong guess here only costs time. Linear.

use alloc::vec::Vec;

use ir_core::{
    Body, Copier, Emitter, EntityRef, EntityVec, MemFlags, Node, NodeWriter, Op, Rewrite, Slot, Type, Value,
};

use crate::alias::Location;

/// Larger slots are taken for arrays.
const MAX_BYTES: u32 = Cuts::BITS;
const MAX_TINY_BYTES: u32 = 4;
const MAX_PIECE_BYTES: u32 = 8;
/// How often cuts are handed on over all copies, there and back.
const MAX_ROUNDS: usize = 4;

/// Bit n stands for the boundary before byte n.
type Cuts = u128;

/// What it takes to promote more slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SroaNeed {
    /// No more can be promoted.
    Nothing,
    Sweep,
    /// A sweep with [`Sroa`] as its rewrite, and then another.
    Split,
}

#[derive(Clone, Copy, Debug, Default)]
struct Usage {
    escapes: bool,
    cuts: Cuts,
    /// The boundaries that lie inside a load or a store.
    spanned: Cuts,
    has_block_operation: bool,
    /// It is accessed as a `Bool` or a vector, which is not made of pieces.
    is_rigid: bool,
    /// It is so small that it does little harm in memory, and is split only along with others.
    is_tiny: bool,
}

impl Usage {
    fn need(&self) -> SroaNeed {
        match self.has_block_operation || self.cuts & self.spanned != 0 {
            _ if self.escapes => SroaNeed::Nothing,
            false => SroaNeed::Sweep,
            true if self.is_rigid || self.is_tiny => SroaNeed::Nothing,
            true => SroaNeed::Split,
        }
    }
}

/// Some bytes within a slot.
#[derive(Clone, Copy, Debug)]
struct SlotRange {
    slot: Slot,
    offset: u32,
    size: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Sroa {
    usages: EntityVec<Slot, Usage>,
    /// How many slots have not been seen to escape.
    private: usize,
    copies: Vec<[SlotRange; 2]>,
}

fn cut_at(offset: u32) -> Cuts {
    (1 as Cuts).unbounded_shl(offset)
}

/// The boundaries inside `size` bytes.
fn interior(size: u32) -> Cuts {
    cut_at(size).wrapping_sub(1) & !1
}

/// The offset and size of each piece of `size` bytes with these cuts. Each size is that of an integer.
fn pieces(cuts: Cuts, size: u32) -> impl Iterator<Item = (u32, u32)> {
    let piece_at = move |offset: u32| {
        let room = (cuts.unbounded_shr(offset + 1).trailing_zeros() + 1).min(size - offset).min(MAX_PIECE_BYTES);
        Some((offset, 1 << room.checked_ilog2()?))
    };
    core::iter::successors(piece_at(0), move |&(offset, bytes)| piece_at(offset + bytes))
}

impl SlotRange {
    fn at(body: &Body, address: Value, offset: i32, size: u32) -> Option<SlotRange> {
        let (base, offset) = match &body[address] {
            sum if sum.op == Op::Add => (&body[sum.a()], u32::try_from(body.constant(sum.b())?).ok()?),
            base => (base, u32::try_from(offset).ok()?),
        };
        let slot = (base.op == Op::SlotAddr).then(|| base.slot())?;
        let fits = size > 0 && offset.checked_add(size)? <= body.slots()[slot].size.min(MAX_BYTES);
        fits.then_some(SlotRange { slot, offset, size })
    }

    /// The ranges that a node accesses through its first two operands.
    fn of(body: &Body, node: &Node) -> [Option<SlotRange>; 2] {
        let block = |address| SlotRange::at(body, address, 0, u32::try_from(body.constant(node.c())?).ok()?);
        match node.op {
            Op::Load | Op::Store | Op::MemCopy | Op::MemFill if !node.mem_flags().is_plain() => [None; 2],
            Op::Load | Op::Store if body[node.a()].op == Op::SlotAddr => {
                [SlotRange::at(body, node.a(), node.offset(), Location::of(body, node).ty.bytes()), None]
            }
            Op::MemCopy => [block(node.a()), block(node.b())],
            Op::MemFill => [block(node.a()), None],
            _ => [None; 2],
        }
    }
}

impl Sroa {
    /// Looks at how a canonical body uses its slots.
    pub(crate) fn survey(&mut self, body: &Body) -> SroaNeed {
        let usage = |size| Usage { escapes: size > MAX_BYTES, is_tiny: size <= MAX_TINY_BYTES, ..Usage::default() };
        self.usages.fill_from(body.slots().values().map(|data| usage(data.size)));
        self.private = self.usages.as_slice().iter().filter(|usage| !usage.escapes).count();
        self.copies.clear();
        for node in body.nodes() {
            if self.private == 0 {
                return SroaNeed::Nothing;
            }
            self.visit(body, node);
        }
        self.spread_cuts();
        self.usages.as_slice().iter().map(Usage::need).max().unwrap_or(SroaNeed::Nothing)
    }

    /// Whether a node accesses a slot that the survey has found a way to promote.
    pub(crate) fn concerns(&self, body: &Body, node: &Node) -> bool {
        SlotRange::of(body, node).iter().flatten().any(|range| self.usages[range.slot].need() != SroaNeed::Nothing)
    }

    /// Whether the survey has found that no slot escapes.
    pub(crate) fn are_all_private(&self) -> bool {
        self.private == self.usages.as_slice().len()
    }

    #[inline]
    fn visit(&mut self, body: &Body, node: &Node) {
        for (position, &operand) in body.operands(node).iter().enumerate() {
            let address = &body[operand];
            let base = if address.op == Op::Add { &body[address.a()] } else { address };
            if base.op == Op::SlotAddr && !self.usages[base.slot()].escapes {
                self.note_use(body, node, position, base.slot());
            }
        }
    }

    #[inline(never)]
    fn note_use(&mut self, body: &Body, node: &Node, position: usize, slot: Slot) {
        let (ranges, usage) = (SlotRange::of(body, node), &mut self.usages[slot]);
        let Some(&Some(range)) = ranges.get(position) else {
            // The users of a sum speak for it.
            usage.escapes = !(node.op.is_lifetime_marker() || (node.op == Op::Add && body[node.b()].op == Op::Const));
            self.private -= usize::from(usage.escapes);
            return;
        };
        usage.cuts |= cut_at(range.offset) | cut_at(range.offset + range.size);
        if matches!(node.op, Op::Load | Op::Store) {
            let ty = Location::of(body, node).ty;
            usage.spanned |= interior(range.size) << range.offset;
            usage.is_rigid |= !ty.is_int() && !ty.is_float();
        } else {
            usage.has_block_operation = true;
        }
        let source = match node.op {
            Op::Store if body[node.b()].op == Op::Load => SlotRange::of(body, &body[node.b()])[0],
            _ => ranges[1].filter(|_| position == 0),
        };
        self.copies.extend(source.map(|source| [source, range]));
    }

    /// Gives both ends of each copy the same cuts, and then cuts each slot down to the sizes of integers.
    fn spread_cuts(&mut self) {
        for _ in 0..MAX_ROUNDS {
            for ends in self.copies.iter().chain(self.copies.iter().rev()) {
                let cuts = self.cuts_within(ends[0]) | self.cuts_within(ends[1]);
                ends.iter().for_each(|end| self.usages[end.slot].cuts |= cuts << end.offset);
            }
        }
        for usage in self.usages.as_mut_slice().iter_mut().filter(|usage| !usage.escapes && !usage.is_rigid) {
            usage.cuts = pieces(usage.cuts, MAX_BYTES).map(|(offset, _)| cut_at(offset)).sum();
        }
    }

    fn is_split(&self, range: &SlotRange) -> bool {
        !self.usages[range.slot].escapes && !self.usages[range.slot].is_rigid
    }

    /// The cuts inside a range, counted from its start.
    fn cuts_within(&self, range: SlotRange) -> Cuts {
        if self.is_split(&range) { self.usages[range.slot].cuts >> range.offset & interior(range.size) } else { 0 }
    }
}

impl Rewrite for Sroa {
    fn node(&mut self, copy: &mut Copier<'_>, value: Value, node: Node) -> Value {
        let source = copy.source;
        // An access elsewhere is split too, if it is one half of a copy to or from a slot.
        let other_half = match (&source[value], &source.nodes()[value.index() + 1]) {
            (access, _)
                if !access.mem_flags().is_plain() || access.offset().checked_add(MAX_BYTES as i32).is_none() =>
            {
                None
            }
            (load, store) if (load.op, store.op, store.b()) == (Op::Load, Op::Store, value) => Some(store),
            (store, _) if store.op == Op::Store => Some(&source[store.b()]).filter(|load| load.op == Op::Load),
            _ => None,
        };
        let ranges = [Some(&source[value]), other_half].into_iter().flatten().flat_map(|it| SlotRange::of(source, it));
        let mut ranges = ranges.flatten().filter(|it| self.is_split(it));
        let Some(first) = ranges.next() else { return copy.out.emit(node) };
        let cuts = ranges.fold(self.cuts_within(first), |cuts, other| cuts | self.cuts_within(other));
        if cuts == 0 && matches!(node.op, Op::Load | Op::Store) {
            return copy.out.emit(node);
        }
        split(copy.out, node, cuts, first.size)
    }
}

/// Emits an access of `size` bytes piece by piece, for a little-endian machine.
fn split(out: &mut Emitter, access: Node, cuts: Cuts, size: u32) -> Value {
    let flags = MemFlags::default().in_class(access.mem_flags().class());
    let start = if matches!(access.op, Op::Load | Op::Store) { access.offset() } else { 0 };
    let mut loaded = None;
    for (offset, bytes) in pieces(cuts, size) {
        let (ty, at) = (Type::int(8 * bytes).expect("a piece has the size of an integer"), start + offset as i32);
        let piece = match access.op {
            Op::Load => {
                let piece = out.emit(Node::load(ty, access.a(), at, flags));
                let extended = out.convert(Op::Zext, access.ty.as_int(), piece);
                let shifted = out.binary_const(Op::Shl, extended, (8 * offset).into());
                loaded = Some(loaded.map_or(shifted, |lower| out.binary(Op::Or, lower, shifted)));
                continue;
            }
            Op::Store => {
                let bits = out.convert(Op::Bitcast, out.body().ty(access.b()).as_int(), access.b());
                let shifted = out.binary_const(Op::LShr, bits, (8 * offset).into());
                out.convert(Op::Trunc, ty, shifted)
            }
            Op::MemCopy => out.emit(Node::load(ty, access.b(), at, flags)),
            _ => {
                let byte = out.resize(Op::Zext, ty, access.b());
                out.binary_const(Op::Mul, byte, u128::MAX / 0xff)
            }
        };
        out.emit(Node::store(access.a(), at, piece, flags));
    }
    loaded.map_or(access.a(), |bits| out.convert(Op::Bitcast, access.ty, bits))
}

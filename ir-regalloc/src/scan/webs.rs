//! Lets a block parameter that arrives in memory share a slot with its arguments, so that the edges copy nothing.
//!
//! Parameters and arguments are joined into webs. Each member's exact live range is then traced from its uses up to
//! its definition, and a member that overlaps an earlier one keeps a slot to itself. Tracing could cost values times
//! blocks, so it has a budget that is linear in the size of the code; the members that it does not reach share nothing.

use alloc::vec::Vec;

use ir_core::machine::{MachineCode, VReg};
use ir_core::{Block, EntityVec};

use super::edges::EdgeCopy;
use super::slots::Spill;
use super::tables::{Position, Tables, Traits};
use super::walk::Departure;
use crate::registers::NOWHERE;

/// How many steps of tracing each mention of a value pays for.
const BUDGET_PER_MENTION: usize = 16;

/// The part of a block in which a member needs the slot. Times are doubled positions, so that the start and the end
/// of a block lie between mentions.
#[derive(Clone, Copy, Debug)]
struct Segment {
    block: Block,
    from: u32,
    to: u32,
    /// The previous segment of the same web in this block.
    previous: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default)]
struct BlockMarks {
    /// The latest segment that was accepted in this block, for any web.
    accepted: Option<u32>,
    /// The latest segment that was traced in this block, for any member.
    traced: Option<u32>,
}

/// The scratch memory of [`Webs::share`].
#[derive(Default)]
pub struct Webs {
    /// A union-find forest over the spills.
    parents: Vec<u32>,
    /// Each spill of a web with several, after the web's root and whether it arrives in a register.
    members: Vec<(u32, bool, u32)>,
    /// The stores that do not follow a definition, by spill.
    stores: Vec<(u32, Block, Position)>,
    segments: Vec<Segment>,
    marks: EntityVec<Block, BlockMarks>,
    pending: Vec<(Block, u32)>,
    budget: usize,
}

impl Webs {
    /// Sets the owner of each spill that can use another's slot, and widens that owner's interval.
    pub fn share(
        &mut self,
        code: &MachineCode,
        tables: &Tables,
        spills: &mut [Spill],
        indices: &EntityVec<VReg, u32>,
        departures: &[Departure],
        edge_copies: &[EdgeCopy],
    ) {
        if !self.join(tables, spills, indices, edge_copies) {
            return;
        }
        self.stores.clear();
        let stored = departures.iter().filter(|departure| tables.values[departure.vreg].is_stored_on_departure());
        self.stores.extend(stored.map(|departure| (indices[departure.vreg], departure.block, departure.position)));
        self.stores.sort_unstable();
        self.marks.reset(code.blocks.len(), BlockMarks::default());
        self.segments.clear();
        self.budget = BUDGET_PER_MENTION * tables.mentions.len();

        let members = core::mem::take(&mut self.members);
        for web in members.chunk_by(|a, b| a.0 == b.0).filter(|web| web.len() > 1) {
            let mut owner = None;
            for &(_, _, index) in web {
                let first = self.segments.len();
                let accepted = self.trace(code, tables, index, spills[index as usize].vreg) && self.is_clear(first);
                self.conclude(first, accepted);
                if accepted {
                    let owner = *owner.get_or_insert(index);
                    let Spill { start, end, .. } = spills[index as usize];
                    spills[index as usize].owner = owner;
                    let owner = &mut spills[owner as usize];
                    (owner.start, owner.end) = (owner.start.min(start), owner.end.max(end));
                }
            }
            for segment in self.segments.drain(..) {
                self.marks[segment.block].accepted = None;
            }
        }
        self.members = members;
    }

    /// Lists the members of the webs, and says whether there are any.
    fn join(&mut self, tables: &Tables, spills: &[Spill], indices: &EntityVec<VReg, u32>, copies: &[EdgeCopy]) -> bool {
        self.parents.clear();
        self.parents.extend(0..spills.len() as u32);
        let mut joined = false;
        for copy in copies {
            if let EdgeCopy::Copy { source, target, to: NOWHERE, .. } = *copy {
                let (arg, param) = (&tables.values[source], &tables.values[target]);
                let outlives_edge = tables.blocks[tables.mention(param.def).block()].ahead.live & arg.mask != 0
                    && arg.is(Traits::SPILLED)
                    && arg.def < param.def
                    && spills[indices[source] as usize].end > param.def;
                if arg.is(Traits::SPILLED) && arg.ty == param.ty && !outlives_edge {
                    let (a, b) = (self.root(indices[source]), self.root(indices[target]));
                    self.parents[a.max(b) as usize] = a.min(b);
                    joined = true;
                }
            }
        }
        if joined {
            self.members.clear();
            for (index, spill) in (0..).zip(spills) {
                let root = self.root(index);
                self.members.push((root, !tables.values[spill.vreg].is(Traits::MEMORY_PARAM), index));
            }
            self.members.sort_unstable();
        }
        joined
    }

    fn root(&mut self, mut index: u32) -> u32 {
        while self.parents[index as usize] != index {
            let grandparent = self.parents[self.parents[index as usize] as usize];
            self.parents[index as usize] = grandparent;
            index = grandparent;
        }
        index
    }

    /// Appends the segments of a member. Fails if the budget runs out, or if a store lies outside its live range.
    fn trace(&mut self, code: &MachineCode, tables: &Tables, index: u32, vreg: VReg) -> bool {
        let value = &tables.values[vreg];
        let def = tables.mention(value.def);
        let start_of = |block: Block| 2 * tables.blocks[block].start - 1;
        let end_of = |block: Block| 2 * tables.blocks[block].end - 1;
        // All the parameters of a block are written at once.
        let born = if value.is(Traits::MEMORY_PARAM) { start_of(def.block()) } else { 2 * value.def };

        self.pending.clear();
        self.pending.push((def.block(), 2 * value.def));
        self.pending.extend(tables.uses_from(def.next).map(|(position, mention)| (mention.block(), 2 * position)));
        let stores = self.stores[self.stores.partition_point(|store| store.0 < index)..].iter();
        self.pending.extend(stores.take_while(|store| store.0 == index).map(|store| (store.1, 2 * store.2)));
        while let Some((block, to)) = self.pending.pop() {
            if block < def.block() || self.budget == 0 {
                return false;
            }
            self.budget -= 1;
            let marks = &mut self.marks[block];
            if let Some(traced) = marks.traced {
                let segment = &mut self.segments[traced as usize];
                segment.to = segment.to.max(to);
                continue;
            }
            marks.traced = Some(self.segments.len() as u32);
            let from = if block == def.block() { born } else { start_of(block) };
            self.segments.push(Segment { block, from, to, previous: marks.accepted });
            if block != def.block() {
                self.pending.extend(code.predecessors(block).iter().map(|&earlier| (earlier, end_of(earlier))));
            }
        }
        true
    }

    /// Whether the segments from `first` on overlap none that was accepted.
    fn is_clear(&mut self, first: usize) -> bool {
        for segment in &self.segments[first..] {
            let mut previous = segment.previous;
            while let Some(other) = previous.map(|index| &self.segments[index as usize]) {
                if self.budget == 0 || other.from <= segment.to && segment.from <= other.to {
                    return false;
                }
                self.budget -= 1;
                previous = other.previous;
            }
        }
        true
    }

    /// Adds the segments from `first` on to the web, or forgets them.
    fn conclude(&mut self, first: usize, accepted: bool) {
        for segment in &self.segments[first..] {
            let marks = &mut self.marks[segment.block];
            let traced = marks.traced.take();
            if accepted {
                marks.accepted = traced;
            }
        }
        if !accepted {
            self.segments.truncate(first);
        }
    }
}

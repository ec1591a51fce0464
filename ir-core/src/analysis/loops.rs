//! The loop forest.
//!
//! Needs a canonical body. Every target of a backward edge heads one loop, made of the later blocks that reach that
//! edge, so every cycle lies within a loop. Inner loops are found first and then skipped through a union-find.
//! An edge into the side of a loop waits at its source until the search gets there, rather than being handed from
//! each loop to the one around it. Almost linear. Havlak, "Nesting of Reducible and Irreducible Loops", 1997.

use alloc::vec::Vec;

use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;

use crate::{Block, BlockLists, Body, EntityVec, Span};

entities! {
    /// A loop. It has a higher number than the loops inside it.
    Loop "loop";
}

/// One loop.
#[derive(Clone, Copy, Debug)]
pub struct LoopData {
    /// Its first block.
    pub header: Block,
    /// The loop directly around it.
    pub parent: PackedOption<Loop>,
    /// How many loops hold its header: 1 for an outermost loop.
    pub depth: u32,
    /// Whether it can be entered at a block other than the header, which then does not dominate all of it.
    pub is_irreducible: bool,
    /// The position in the forest's preorder, and the number of loops in its tree.
    subtree: Span,
    /// A loop around it, or itself if none is known yet.
    outer: Loop,
    /// The first block that goes to a block in it other than its header, or else the header.
    earliest_entry: Block,
    /// How many positions of `subtree` have been handed out.
    numbered: u32,
}

/// The loops of a body.
#[derive(Clone, Debug, Default)]
pub struct Loops {
    loops: PrimaryMap<Loop, LoopData>,
    innermost: EntityVec<Block, PackedOption<Loop>>,
    /// For a block that the search has not reached, the loops whose side it enters.
    waiting: BlockLists<Loop>,
    /// For a header, the blocks that the search has reached and that enter the side of its loop.
    side_entries: BlockLists<Block>,
    /// Whether the two lists above have been set up, which a reducible body does not need.
    has_side_entries: bool,
    worklist: Vec<Block>,
}

impl Loops {
    /// Analyses a canonical body, forgetting the one before.
    pub fn compute(&mut self, body: &Body) {
        debug_assert!(body.is_canonical());
        self.loops.clear();
        self.has_side_entries = false;
        self.innermost.reset(body.block_count(), None.into());
        for header in body.blocks().rev() {
            if self.has_side_entries {
                self.release_side_entries(header);
            }
            let predecessors = body.predecessors(header);
            if predecessors.last() >= Some(&header) {
                self.worklist.extend(predecessors.iter().filter(|&&from| from >= header));
                self.gather(body, header);
            }
        }
        self.number_forest();
    }

    /// From now on a loop can hold `block`, so one that holds a loop that it enters does.
    fn release_side_entries(&mut self, block: Block) {
        let waiting = core::mem::take(&mut self.waiting);
        for entered in waiting.iter(block) {
            let outermost = self.outermost(entered);
            self.side_entries.push(self.loops[outermost].header, block);
        }
        self.waiting = waiting;
    }

    #[cold]
    fn defer_side_entry(&mut self, body: &Body, from: Block, entered: Loop) {
        if !core::mem::replace(&mut self.has_side_entries, true) {
            self.waiting.reset(body.block_count());
            self.side_entries.reset(body.block_count());
        }
        self.waiting.push(from, entered);
    }

    /// Makes a loop of the blocks between `header` and the latches on the worklist.
    fn gather(&mut self, body: &Body, header: Block) {
        let this = self.loops.next_key();
        let (mut size, mut earliest_entry) = (1, header);
        let (parent, subtree) = Default::default();
        self.loops.push(LoopData {
            header,
            parent,
            depth: 1,
            is_irreducible: false,
            subtree,
            outer: this,
            earliest_entry,
            numbered: 1,
        });
        self.innermost[header] = this.into();
        while let Some(block) = self.worklist.pop() {
            if block < header {
                earliest_entry = earliest_entry.min(block);
                self.defer_side_entry(body, block, this);
                continue;
            }
            let Some(inner) = self.innermost[block].map(|inner| self.outermost(inner)) else {
                self.innermost[block] = this.into();
                self.worklist.extend(body.predecessors(block));
                continue;
            };
            if inner != this {
                let inner = &mut self.loops[inner];
                (inner.parent, inner.outer) = (this.into(), this);
                size += inner.subtree.len;
                self.worklist.extend(body.predecessors(inner.header));
                earliest_entry = earliest_entry.min(inner.earliest_entry);
                if self.has_side_entries {
                    self.worklist.extend(self.side_entries.iter(inner.header));
                }
            }
        }
        let data = &mut self.loops[this];
        data.subtree.len = size;
        data.earliest_entry = earliest_entry;
        data.is_irreducible = earliest_entry < header;
    }

    fn outermost(&mut self, mut inner: Loop) -> Loop {
        while self.loops[inner].outer != inner {
            let grandparent = self.loops[self.loops[inner].outer].outer;
            self.loops[inner].outer = grandparent;
            inner = grandparent;
        }
        inner
    }

    fn number_forest(&mut self) {
        let mut roots = 0;
        for this in self.loops.keys().rev() {
            let size = self.loops[this].subtree.len;
            let (start, depth) = match self.loops[this].parent.expand() {
                Some(parent) => {
                    let parent = &mut self.loops[parent];
                    parent.numbered += size;
                    (parent.subtree.start + parent.numbered - size, parent.depth + 1)
                }
                None => {
                    roots += size;
                    (roots - size, 1)
                }
            };
            let data = &mut self.loops[this];
            (data.subtree.start, data.depth) = (start, depth);
        }
    }

    /// Every loop, inner ones before those around them.
    #[inline]
    pub fn all(&self) -> &PrimaryMap<Loop, LoopData> {
        &self.loops
    }

    /// The innermost loop that holds a block.
    #[inline]
    pub fn innermost(&self, block: Block) -> Option<Loop> {
        self.innermost[block].expand()
    }

    /// The loop that a block heads.
    #[inline]
    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.innermost(block).filter(|&inner| self.loops[inner].header == block)
    }

    /// How many loops hold a block.
    #[inline]
    pub fn depth(&self, block: Block) -> u32 {
        self.innermost(block).map_or(0, |inner| self.loops[inner].depth)
    }

    /// Whether a block is in a loop or in one inside it.
    #[inline]
    pub fn contains(&self, outer: Loop, block: Block) -> bool {
        let Span { start, len } = self.loops[outer].subtree;
        self.innermost(block).is_some_and(|inner| self.loops[inner].subtree.start.wrapping_sub(start) < len)
    }
}

impl core::ops::Index<Loop> for Loops {
    type Output = LoopData;

    #[inline]
    fn index(&self, this: Loop) -> &LoopData {
        &self.loops[this]
    }
}

//! The loop forest.
//!
//! Needs dominators. Every target of a retreating edge heads one loop, made of the later blocks that reach that
//! edge, so every cycle lies within a loop. Inner loops are found first and then skipped through a union-find.
//! Almost linear. Havlak, "Nesting of Reducible and Irreducible Loops", 1997.

use alloc::vec::Vec;

use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;

use super::Dominators;
use crate::{Block, Body, EntityVec, Span};

entities! {
    /// A loop. It has a higher number than the loops inside it.
    Loop "loop";
}

/// One loop.
#[derive(Clone, Copy, Debug)]
pub struct LoopData {
    /// Its first block in the dominator tree's preorder.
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
    /// The blocks outside it that go to a block other than its header.
    side_entries: Span,
}

/// The loops of a body.
#[derive(Clone, Debug, Default)]
pub struct Loops {
    loops: PrimaryMap<Loop, LoopData>,
    innermost: EntityVec<Block, PackedOption<Loop>>,
    side_entries: Vec<Block>,
    worklist: Vec<Block>,
}

impl Loops {
    /// Analyses a body, forgetting the one before.
    pub fn compute(&mut self, body: &Body, dominators: &Dominators) {
        self.loops.clear();
        self.side_entries.clear();
        self.innermost.reset(body.block_count(), None.into());
        for &header in dominators.preorder().iter().rev() {
            let latches = body.predecessors(header).iter().filter(|&&from| dominators.is_retreating(from, header));
            self.worklist.extend(latches);
            if !self.worklist.is_empty() {
                self.gather(body, dominators, header);
            }
        }
        self.number_forest();
    }

    /// Makes a loop of the blocks between `header` and the latches on the worklist.
    fn gather(&mut self, body: &Body, dominators: &Dominators, header: Block) {
        let (this, first_side_entry) = (self.loops.next_key(), self.side_entries.len());
        let mut size = 1;
        let (parent, subtree, side_entries) = Default::default();
        self.loops.push(LoopData {
            header,
            parent,
            depth: 1,
            is_irreducible: false,
            subtree,
            outer: this,
            side_entries,
        });
        self.innermost[header] = this.into();
        while let Some(block) = self.worklist.pop() {
            if !dominators.is_reachable(block) {
                continue;
            }
            if dominators.number(block) < dominators.number(header) {
                self.side_entries.push(block);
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
                self.worklist.extend(&self.side_entries[inner.side_entries.range()]);
            }
        }
        let data = &mut self.loops[this];
        data.subtree.len = size;
        data.side_entries = Span::between(first_side_entry, self.side_entries.len());
        data.is_irreducible = data.side_entries.len > 0;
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
            // The side entries are done with, so their length now counts the positions that the subtree has used.
            let (start, depth) = match self.loops[this].parent.expand() {
                Some(parent) => {
                    let parent = &mut self.loops[parent];
                    parent.side_entries.len += size;
                    (parent.subtree.start + parent.side_entries.len - size, parent.depth + 1)
                }
                None => {
                    roots += size;
                    (roots - size, 1)
                }
            };
            let data = &mut self.loops[this];
            (data.subtree.start, data.depth, data.side_entries.len) = (start, depth, 1);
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

//! Loops as the scan sees them: the ranges of blocks that backward edges span, widened until they nest.
//!
//! This needs no dominators, and an irreducible region is just a range with a side entry. Linear time.

use cranelift_entity::{PrimaryMap, entity_impl};
use ir_core::machine::MachineCode;
use ir_core::{Block, EntityVec, Span};

use super::tables::{Snapshot, ValueSet};

/// A range of blocks.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

impl Loop {
    /// The whole function, which is no real loop.
    pub const ROOT: Loop = Loop(0);
}

/// The state of a loop.
#[derive(Clone, Copy, Debug, Default)]
pub struct LoopState {
    pub header: Block,
    pub last: Block,
    pub parent: Loop,
    /// An ancestor, chosen so that any ancestor is a logarithmic number of steps away.
    shortcut: Loop,
    depth: u32,
    /// The first block before the loop that jumps into it past the header, or else the header.
    pub side_entry: Block,
    /// The values that are live where the loop is entered.
    pub live_in: ValueSet,
    /// The summed frequency of the calls in it.
    pub calls: f32,
    /// Its part of [`Tables::loop_constants`](super::tables::Tables::loop_constants).
    pub constants: Span,
    /// The registers at the start of the header, parameters aside.
    pub entry: Snapshot,
    /// The registers at the start of the header, parameters included.
    pub settled: Snapshot,
}

/// The tree of loops.
#[derive(Default)]
pub struct Loops {
    pub states: PrimaryMap<Loop, LoopState>,
    /// The innermost loop around each block.
    pub around: EntityVec<Block, Loop>,
}

impl Loops {
    pub fn find(&mut self, code: &MachineCode) {
        self.states.clear();
        self.around.reset(code.blocks.len(), Loop::ROOT);
        let mut current = self.states.push(LoopState { last: Block::from_u32(u32::MAX - 1), ..LoopState::default() });
        for block in code.blocks.keys() {
            while self.states[current].last < block {
                let LoopState { parent, last, .. } = self.states[current];
                self.states[parent].last = self.states[parent].last.max(last);
                current = parent;
            }
            if let Some(&last) = code.predecessors(block).iter().max().filter(|&&last| last >= block) {
                current = self.add(block, last, current);
            }
            self.around[block] = current;
        }
        while current != Loop::ROOT {
            let LoopState { parent, last, .. } = self.states[current];
            self.states[parent].last = self.states[parent].last.max(last);
            current = parent;
        }
    }

    fn add(&mut self, header: Block, last: Block, parent: Loop) -> Loop {
        // Skew-binary jumps: Myers, "An Applicative Random-Access Stack", 1983.
        let above = &self.states[parent];
        let jump = &self.states[above.shortcut];
        let even = above.depth - jump.depth == jump.depth - self.states[jump.shortcut].depth;
        let shortcut = if even { jump.shortcut } else { parent };
        let depth = above.depth + 1;
        self.states.push(LoopState {
            header,
            last,
            parent,
            shortcut,
            depth,
            side_entry: header,
            ..LoopState::default()
        })
    }

    /// The outermost loop around `inner` that starts after `outside`.
    #[inline]
    pub fn outermost(&self, inner: Block, outside: Block) -> Option<Loop> {
        let excludes = |candidate: Loop| self.states[candidate].header > outside;
        let mut found = Some(self.around[inner]).filter(|&innermost| excludes(innermost))?;
        loop {
            let state = &self.states[found];
            match [state.shortcut, state.parent].into_iter().find(|&ancestor| excludes(ancestor)) {
                Some(ancestor) => found = ancestor,
                None => return Some(found),
            }
        }
    }

    /// The loop that starts at a block.
    #[inline]
    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        Some(self.around[block]).filter(|&around| around != Loop::ROOT && self.states[around].header == block)
    }
}

//! Decides which blocks get code, which are copied, and which are aligned.

use super::{Branch, Emission};
use crate::machine::{Edit, Instruction};
use crate::{Block, EntityRef, Node, Op};

/// The most bundles and edits in a block that is copied into each block that jumps to it, if it returns, and if it is
/// an interpreter's dispatch, whose copies are predicted better.
const MAX_COPIED_RETURN: usize = 2;
const MAX_COPIED_DISPATCH: usize = 16;
/// A loop is aligned if its start runs this often for each call.
const MIN_ALIGNED_FREQUENCY: f32 = 4.0;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct BlockState {
    first_edit: u32,
    /// The block whose code runs when this one is jumped to: another, if this one only jumps.
    pub target: Block,
    /// The number of the extra entry point that it is.
    pub entry: Option<u32>,
    /// Whether it starts by setting up the frame.
    pub has_prologue: bool,
    /// Whether all of it runs before the frame is set up.
    pub is_frameless: bool,
    pub starts_loop: bool,
    is_placed: bool,
}

impl<'a, I: Instruction, B: Branch> Emission<'a, I, B> {
    pub(super) fn terminator(&self, block: Block) -> &'a Node {
        let body = self.unit.body;
        &body[body.terminator(self.unit.schedule.order[block.index()])]
    }

    #[inline]
    pub(super) fn edits(&self, block: Block) -> &'a [Edit] {
        let end = self.blocks[Block::new(block.index() + 1)].first_edit;
        &self.allocation.edits[self.blocks[block].first_edit as usize..end as usize]
    }

    /// Whether a block can be encoded again, and has at most `limit` bundles and edits.
    pub(super) fn can_copy(&self, block: Block, limit: usize) -> bool {
        self.code.blocks[block].insts.len as usize + self.edits(block).len() <= limit && !self.selected.is_unique[block]
    }

    /// The successor to which a block's last bundle jumps, if it has no instructions.
    #[inline]
    pub(super) fn jump_target(&self, block: Block) -> Option<Block> {
        let last = self.code.blocks[block].insts.range().end - 1;
        if self.selected.bundles[last].len == 0 { self.code.successors(block).first().copied() } else { None }
    }

    /// Fills in the state of each block, and the layout.
    pub(super) fn plan(&mut self, may_delay_prologue: bool) {
        self.scan_blocks();
        self.blocks[Block::ENTRY].has_prologue = !self.unit.options.skip_prologue;
        if may_delay_prologue {
            self.delay_prologue();
        }
        self.list_blocks();
        if self.unit.options.optimize {
            self.find_loop_starts();
        }
    }

    /// Finds the edits of each block, the extra entry points, and the blocks that only jump.
    fn scan_blocks(&mut self) {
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
                let (number, state) = (self.terminator(block).index(), &mut self.blocks[entry]);
                (state.entry, state.target, state.has_prologue) = (Some(number), entry, true);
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
    }

    /// Lists the blocks that have code.
    fn list_blocks(&mut self) {
        self.layout.clear();
        let blocks = self.unit.schedule.layout.iter().map(|&block| self.selected.blocks[block]);
        self.layout.extend(blocks.filter(|&block| self.blocks[block].target == block));
    }

    pub(super) fn needs_landing_pad(&self, block: Block) -> bool {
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
    pub(super) fn is_worth_copying(&self, block: Block) -> bool {
        let limit = match self.terminator(block).op {
            Op::Return if self.selected.frame.clobbered.is_empty() => MAX_COPIED_RETURN,
            Op::IndirectJump if self.jump_target(block).is_none() => MAX_COPIED_DISPATCH,
            _ => return false,
        };
        self.can_copy(block, limit)
    }
}

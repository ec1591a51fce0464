//! Many short lists in one array.

use alloc::vec::Vec;

use crate::{Block, EntityVec};

const END: u32 = u32::MAX;

/// A list of `T` for each block, to which items are added in any order of blocks.
#[derive(Clone, Debug)]
pub struct BlockLists<T> {
    newest: EntityVec<Block, u32>,
    /// Each item, with the index of the one that its list got before it.
    items: Vec<(T, u32)>,
}

impl<T> Default for BlockLists<T> {
    fn default() -> Self {
        BlockLists { newest: EntityVec::default(), items: Vec::new() }
    }
}

impl<T: Copy> BlockLists<T> {
    /// Makes `blocks` empty lists, keeping the memory.
    #[inline]
    pub fn reset(&mut self, blocks: usize) {
        self.newest.reset(blocks, END);
        self.items.clear();
    }

    /// Adds an item to a block's list.
    #[inline]
    pub fn push(&mut self, block: Block, item: T) {
        let older = core::mem::replace(&mut self.newest[block], self.items.len() as u32);
        self.items.push((item, older));
    }

    /// A block's items, newest first.
    #[inline]
    pub fn iter(&self, block: Block) -> impl Iterator<Item = T> + Clone {
        let mut at = self.newest[block];
        core::iter::from_fn(move || {
            let &(item, older) = self.items.get(at as usize)?;
            at = older;
            Some(item)
        })
    }
}

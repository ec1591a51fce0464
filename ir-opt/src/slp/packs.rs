//! Packs: rows of scalars that one vector stands for, each with the recipe for that vector.

use alloc::vec::Vec;
use core::ops::{Index, IndexMut};

use ir_core::{EntityRef, MemFlags, Node, Pattern, Span, Value};

use crate::lanewise::Row;

/// A row of scalars that one vector stands for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Pack(u32);
cranelift_entity::entity_impl!(Pack, "pack");

/// A vector's load or store.
#[derive(Clone, Copy, Debug)]
pub(super) struct Transfer {
    /// The scalar access in whose place it is made.
    pub place: Value,
    pub base: Value,
    pub offset: i32,
    pub flags: MemFlags,
}

/// How the vector of a pack is made.
#[derive(Clone, Copy, Debug)]
pub(super) enum Recipe {
    /// From its scalars, which stay.
    Gather,
    /// It stays one scalar: the count of a shift.
    Count,
    Load(Transfer),
    /// Its scalars are stores, and it stores another pack.
    Store(Transfer, Pack),
    /// By a node on vectors, of which only the operands are missing.
    Operation(Node, [Pack; 3]),
    Shuffle([Pack; 2], Pattern),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct PackData {
    pub row: Row,
    pub recipe: Recipe,
    /// The instructions that the recipe takes.
    pub cost: u32,
    /// Its vector, once that is written.
    pub vector: Option<Value>,
    /// Empty for a pack that is only a step towards another.
    scalars: Span,
}

/// How far [`Packs`] had got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Mark {
    packs: usize,
    scalars: usize,
}

#[derive(Debug, Default)]
pub(super) struct Packs {
    data: Vec<PackData>,
    scalars: Vec<Value>,
    /// In the order of the body: each scalar store that a pack replaces, and the place of each pack of loads.
    anchors: Vec<(Value, Pack)>,
}

impl Index<Pack> for Packs {
    type Output = PackData;

    fn index(&self, pack: Pack) -> &PackData {
        &self.data[pack.index()]
    }
}

impl IndexMut<Pack> for Packs {
    fn index_mut(&mut self, pack: Pack) -> &mut PackData {
        &mut self.data[pack.index()]
    }
}

impl Packs {
    pub(super) fn clear(&mut self) {
        self.roll_back(Mark { packs: 0, scalars: 0 });
        self.anchors.clear();
    }

    pub(super) fn push(&mut self, row: Row, scalars: &[Value], recipe: Recipe, cost: u32) -> Pack {
        let scalars = Span::append(&mut self.scalars, scalars.iter().copied());
        self.data.push(PackData { row, recipe, cost, vector: None, scalars });
        Pack::new(self.data.len() - 1)
    }

    pub(super) fn scalars(&self, pack: Pack) -> &[Value] {
        &self.scalars[self[pack].scalars.range()]
    }

    pub(super) fn mark(&self) -> Mark {
        Mark { packs: self.data.len(), scalars: self.scalars.len() }
    }

    pub(super) fn since(&self, mark: Mark) -> impl DoubleEndedIterator<Item = Pack> + ExactSizeIterator + use<> {
        (mark.packs..self.data.len()).map(Pack::new)
    }

    pub(super) fn roll_back(&mut self, mark: Mark) {
        self.data.truncate(mark.packs);
        self.scalars.truncate(mark.scalars);
    }

    /// Prepares for [`anchored_at`](Self::anchored_at), and returns whether there are any packs.
    pub(super) fn finish(&mut self) -> bool {
        for (pack, data) in self.data.iter().enumerate().map(|(index, data)| (Pack::new(index), data)) {
            match data.recipe {
                Recipe::Load(load) => self.anchors.push((load.place, pack)),
                Recipe::Store(..) => {
                    self.anchors.extend(self.scalars[data.scalars.range()].iter().map(|&it| (it, pack)))
                }
                _ => {}
            }
        }
        self.anchors.sort_unstable_by_key(|&(access, pack)| (access, pack.index()));
        !self.data.is_empty()
    }

    /// The pack that replaces a store, or the packs that are loaded in the place of a load, one for each `position`.
    pub(super) fn anchored_at(&self, access: Value, position: usize) -> Option<Pack> {
        let first = self.anchors.partition_point(|&(other, _)| other < access);
        self.anchors.get(first + position).filter(|&&(other, _)| other == access).map(|&(_, pack)| pack)
    }
}

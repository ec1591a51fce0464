//! A side table that a pass sizes once and then only indexes.

use alloc::vec::Vec;
use core::marker::PhantomData;
use core::ops::{Index, IndexMut};

use cranelift_entity::EntityRef;

/// A `V` for each entity below a bound. Unlike a `SecondaryMap` it never grows by itself, so an access is a bounds
/// check and a load.
#[derive(Clone, Debug, PartialEq)]
pub struct EntityVec<K, V> {
    values: Vec<V>,
    key: PhantomData<K>,
}

impl<K, V> Default for EntityVec<K, V> {
    fn default() -> Self {
        EntityVec { values: Vec::new(), key: PhantomData }
    }
}

impl<K: EntityRef, V: Clone> EntityVec<K, V> {
    /// Makes the table `len` copies of `value`, keeping its memory.
    #[inline]
    pub fn reset(&mut self, len: usize, value: V) {
        self.values.clear();
        self.values.resize(len, value);
    }

    /// Makes `values` the entries of the table, keeping its memory.
    #[inline]
    pub fn fill_from(&mut self, values: impl Iterator<Item = V>) {
        self.values.clear();
        self.values.extend(values);
    }

    /// Extends the table with copies of `value` until it has `len` entries.
    #[inline]
    pub fn grow(&mut self, len: usize, value: V) {
        if len > self.values.len() {
            self.values.resize(len, value);
        }
    }

    /// The entries, in the order of their keys.
    #[inline]
    pub fn as_slice(&self) -> &[V] {
        &self.values
    }

    /// The entries, in the order of their keys.
    #[inline]
    pub fn as_mut_slice(&mut self) -> &mut [V] {
        &mut self.values
    }
}

impl<K: EntityRef, V> Index<K> for EntityVec<K, V> {
    type Output = V;

    #[inline]
    fn index(&self, key: K) -> &V {
        &self.values[key.index()]
    }
}

impl<K: EntityRef, V> IndexMut<K> for EntityVec<K, V> {
    #[inline]
    fn index_mut(&mut self, key: K) -> &mut V {
        &mut self.values[key.index()]
    }
}

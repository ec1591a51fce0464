//! Hash tables for words, in which a short word is its own key, so that finding it takes no pass over its bytes.

use hashbrown::HashMap;
use rustc_hash::FxBuildHasher;

/// A word of fewer than 16 bytes, padded with zeros. It is a name only if a table holds it.
#[derive(Clone, Copy, Default)]
pub(super) struct Key {
    low: u64,
    high: u64,
}

impl Key {
    /// The run of bytes from `0` upwards that starts a chunk, and its length, if it ends within the chunk.
    #[inline(always)]
    pub fn starting(chunk: &[u8; 16]) -> Option<(Key, usize)> {
        // The lowest set bit is the top bit of the first byte below `0`.
        let stops = |bytes: u64| bytes.wrapping_sub(0x3030_3030_3030_3030) & !bytes & 0x8080_8080_8080_8080;
        let before = |bytes: u64, stops: u64| bytes & (stops ^ (stops - 1)) >> 8;
        let (halves, _) = chunk.as_chunks();
        let low = u64::from_le_bytes(halves[0]);
        if let stops @ 1.. = stops(low) {
            return Some((Key { low: before(low, stops), high: 0 }, stops.trailing_zeros() as usize / 8));
        }
        let high = u64::from_le_bytes(halves[1]);
        let stops @ 1.. = stops(high) else { return None };
        Some((Key { low, high: before(high, stops) }, 8 + stops.trailing_zeros() as usize / 8))
    }

    /// The key of a word, if it is short and plain.
    fn of(word: &[u8]) -> Option<Key> {
        let mut chunk = [0; 16];
        chunk.get_mut(..word.len())?.copy_from_slice(word);
        Key::starting(&chunk).filter(|&(key, length)| length == word.len() && key.is_plain_name()).map(|(key, _)| key)
    }

    /// Whether these are letters, digits and underscores that do not start with a digit, and are not `null`.
    #[inline]
    fn is_plain_name(self) -> bool {
        const ONES: u64 = u64::MAX / 0xff;
        let is_plain = |bytes: u64| {
            // The top bit of each byte says whether the byte is at least `least`.
            let from = |bytes: u64, least: u8| (bytes & (ONES * 0x7f)) + ONES * u64::from(0x80 - least);
            let within = |bytes, first, last: u8| from(bytes, first) & !from(bytes, last + 1);
            let letters = within(bytes | (ONES * 0x20), b'a', b'z');
            let allowed = within(bytes, b'0', b'9') | letters | within(bytes, b'_', b'_') | !from(bytes, 1);
            (!allowed | bytes) & (ONES * 0x80) == 0
        };
        self.low as u8 > b'9'
            && self.low != u32::from_le_bytes(*b"null").into()
            && is_plain(self.low)
            && is_plain(self.high)
    }

    #[inline(always)]
    fn hash(self) -> u64 {
        (self.low ^ self.high.rotate_left(29)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }
}

/// A map from words to `V`. The default value stands for a word that has just been added.
pub(super) struct Table<V> {
    /// The short words: a power of two of slots, at most half full, probed linearly. An empty key marks a free one.
    slots: Vec<(Key, V)>,
    /// How far a hash is shifted to index the slots.
    shift: u32,
    filled: usize,
    long: HashMap<Vec<u8>, V, FxBuildHasher>,
}

impl<V: Copy + Default> Table<V> {
    pub fn with_slots(slots: usize) -> Table<V> {
        let shift = u64::BITS - slots.ilog2();
        Table { slots: vec![Default::default(); slots], shift, filled: 0, long: HashMap::default() }
    }

    /// The slot that holds a key, or else the one where it belongs.
    #[inline(always)]
    fn probe(&self, key: Key) -> Result<usize, usize> {
        let mut at = (key.hash() >> self.shift) as usize;
        loop {
            let held = self.slots[at].0;
            if held.low == key.low && held.high == key.high {
                return Ok(at);
            } else if held.low == 0 {
                return Err(at);
            }
            at = (at + 1) & (self.slots.len() - 1);
        }
    }

    /// The value of a short word, which is the default if the table lacks it.
    #[inline(always)]
    pub fn get(&self, key: Key) -> V {
        self.probe(key).map_or(V::default(), |at| self.slots[at].1)
    }

    /// The value of a short word, added if it is new. `None` if it is not a plain name.
    #[inline(always)]
    pub fn short_entry(&mut self, key: Key) -> Option<&mut V> {
        match self.probe(key) {
            Ok(at) if key.low != 0 => Some(&mut self.slots[at].1),
            Ok(at) | Err(at) => self.add(key, at),
        }
    }

    #[inline(never)]
    fn add(&mut self, key: Key, mut at: usize) -> Option<&mut V> {
        if !key.is_plain_name() {
            return None;
        }
        self.filled += 1;
        if self.filled * 2 > self.slots.len() {
            self.grow();
            at = self.probe(key).unwrap_or_else(|free| free);
        }
        self.slots[at].0 = key;
        Some(&mut self.slots[at].1)
    }

    #[cold]
    fn grow(&mut self) {
        // Small tables grow faster, since rehashing costs more there than the memory does.
        let factor: usize = if self.slots.len() < 1 << 16 { 4 } else { 2 };
        let larger = vec![Default::default(); self.slots.len() * factor];
        self.shift -= factor.ilog2();
        for slot in std::mem::replace(&mut self.slots, larger).into_iter().filter(|(key, _)| key.low != 0) {
            let at = self.probe(slot.0).unwrap_or_else(|free| free);
            self.slots[at] = slot;
        }
    }

    /// The value of any word, added if it is new.
    pub fn entry(&mut self, word: &[u8]) -> &mut V {
        match Key::of(word) {
            Some(key) => self.short_entry(key).expect("it is a plain name"),
            None => self.long.entry_ref(word).or_default(),
        }
    }

    /// The value of a word if it is short and in the table, and otherwise the default.
    pub fn get_word(&self, word: &[u8]) -> V {
        Key::of(word).map_or(V::default(), |key| self.get(key))
    }
}

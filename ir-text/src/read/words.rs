//! The table of every word in a file: keywords, the names of statements and the names of symbols.
//!
//! Functions reuse their names (`d_1`, `l_2`), so the table lives as long as the file, and nearly every word is in
//! it already. A short word is its own key: finding it takes no pass over its bytes.

use std::ops::{Index, IndexMut};

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use hashbrown::HashMap;
use ir_core::{Symbol, Type};
use rustc_hash::FxBuildHasher;

use crate::syntax::{Opcode, Role, TextType};

/// A word of the file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Word(u32);
entity_impl!(Word, "word");

/// What a word means where a keyword can stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Keyword {
    None,
    Type(TextType),
    Opcode(Opcode),
    Null,
    Nop,
}

/// The bytes of a short word, padded with zeros.
pub(super) type Key = [u64; 2];

/// In the second half of a key, marks a word that is not short. The first half indexes its spelling.
const LONG: u64 = u64::MAX;
/// Fills the empty buckets.
const VACANT: Word = Word(0);

pub(super) struct WordData {
    key: Key,
    pub keyword: Keyword,
    /// The last statement that had this name, counted from the start of the file.
    pub statement: u32,
    /// The symbol that has this name in this file.
    pub symbol: PackedOption<Symbol>,
}

pub(super) struct Words {
    words: PrimaryMap<Word, WordData>,
    /// The short words: a power of two of buckets, at most a quarter full, probed linearly.
    buckets: Vec<Word>,
    long: HashMap<Box<str>, Word, FxBuildHasher>,
    long_spellings: Vec<Box<str>>,
}

impl Words {
    /// A table that holds the keywords.
    pub fn new(pointer: Type) -> Words {
        let mut table = Words {
            words: PrimaryMap::new(),
            buckets: vec![VACANT; 2048],
            long: HashMap::default(),
            long_spellings: Vec::new(),
        };
        table.add([0, LONG]);
        let types = TextType::all(pointer).map(|(name, ty)| (name, Keyword::Type(ty)));
        let opcodes = Opcode::ALL.iter().filter(|opcode| opcode.role() != Role::Constant);
        let opcodes = opcodes.map(|&opcode| (opcode.name(), Keyword::Opcode(opcode)));
        for (name, keyword) in types.chain(opcodes).chain([("null", Keyword::Null), ("NOP", Keyword::Nop)]) {
            let word = table.intern(name);
            table[word].keyword = keyword;
        }
        table
    }

    /// The short word with this key, or else the bucket where it belongs.
    #[inline(always)]
    pub fn probe(&self, key: Key) -> Result<(Word, &WordData), usize> {
        let mut at = (key[0] ^ key[1].rotate_left(29)).wrapping_mul(0x9e37_79b9_7f4a_7c15).swap_bytes() as usize;
        loop {
            at &= self.buckets.len() - 1;
            let word = self.buckets[at];
            let data = &self.words[word];
            if data.key[0] == key[0] && data.key[1] == key[1] {
                return Ok((word, data));
            } else if word == VACANT {
                return Err(at);
            }
            at += 1;
        }
    }

    /// The word with this spelling, added if it is new.
    pub fn intern(&mut self, spelling: &str) -> Word {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
        let is_name = spelling.bytes().all(is_plain) && spelling.starts_with(|c: char| !c.is_ascii_digit());
        if spelling.len() < size_of::<Key>() && is_name {
            let key = spelling.bytes().rev().fold(0, |key, byte| key << 8 | u128::from(byte));
            return self.intern_short([key as u64, (key >> 64) as u64]);
        }
        self.long.get(spelling).copied().unwrap_or_else(|| {
            let word = self.add([self.long_spellings.len() as u64, LONG]);
            self.long_spellings.push(spelling.into());
            self.long.insert(spelling.into(), word);
            word
        })
    }

    fn intern_short(&mut self, key: Key) -> Word {
        match self.probe(key) {
            Ok((word, _)) => word,
            Err(bucket) => {
                let word = self.add(key);
                self.buckets[bucket] = word;
                if self.words.len() * 4 > self.buckets.len() {
                    self.grow();
                }
                word
            }
        }
    }

    fn add(&mut self, key: Key) -> Word {
        self.words.push(WordData { key, keyword: Keyword::None, statement: 0, symbol: None.into() })
    }

    #[cold]
    fn grow(&mut self) {
        self.buckets = vec![VACANT; (self.words.len() * 4).next_power_of_two()];
        for word in (0..self.words.len()).map(Word::new) {
            let key = self.words[word].key;
            if let (false, Err(bucket)) = (key[1] == LONG, self.probe(key)) {
                self.buckets[bucket] = word;
            }
        }
    }

    pub fn spelling(&self, word: Word) -> String {
        match self.words[word].key {
            [index, LONG] => self.long_spellings[index as usize].to_string(),
            key => {
                key.iter().flat_map(|half| half.to_le_bytes()).take_while(|&byte| byte != 0).map(char::from).collect()
            }
        }
    }
}

impl Index<Word> for Words {
    type Output = WordData;

    #[inline]
    fn index(&self, word: Word) -> &WordData {
        &self.words[word]
    }
}

impl IndexMut<Word> for Words {
    #[inline]
    fn index_mut(&mut self, word: Word) -> &mut WordData {
        &mut self.words[word]
    }
}

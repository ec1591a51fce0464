//! What the names of a body stand for.
//!
//! Printers name statements `c_N`, `d_N` and `l_N`. Such a name is an index into an array, and any other is hashed.
//! Functions reuse their names, so neither table is ever cleared: statements are counted from the start of the file,
//! and the name of one in an earlier function is free again.

use hashbrown::HashMap;
use rustc_hash::FxBuildHasher;

use super::graph::Id;

/// A name that is `c_`, `d_` or `l_` and a number.
#[derive(Clone, Copy)]
pub(super) struct Numbered {
    /// Stands for the letter, in the low [`KIND_BITS`](Self::KIND_BITS) of the name's index.
    pub kind: u32,
    number: u32,
}

impl Numbered {
    pub const KIND_BITS: u32 = 2;
    /// How many bytes come before the digits.
    pub const PREFIX: usize = 2;

    pub fn of(name: &[u8]) -> Option<Numbered> {
        // Without a leading zero, a number has one spelling.
        let [letter, b'_', digits @ ..] = name else { return None };
        let kind = b"cdl".iter().position(|known| known == letter)? as u32;
        let is_number = matches!(digits, [b'1'..=b'9', ..]) && digits.len() <= 8 && digits.iter().all(u8::is_ascii_digit);
        let number = || digits.iter().fold(0, |number, digit| number * 10 + u32::from(digit - b'0'));
        is_number.then(|| Numbered { kind, number: number() })
    }

    fn index(self) -> usize {
        (self.number << Self::KIND_BITS | self.kind) as usize
    }
}

pub(super) struct Names {
    /// The last statement that had each [`Numbered`] name. No name has the index 0.
    pub numbered: Vec<u32>,
    /// Larger indices are hashed, so that the array stays in proportion to the file.
    numbered_limit: usize,
    others: HashMap<Vec<u8>, u32, FxBuildHasher>,
    /// How many statements the earlier functions had.
    pub base: u32,
}

impl Names {
    pub fn new(file_size: usize) -> Names {
        Names { numbered: Vec::new(), numbered_limit: file_size, others: HashMap::default(), base: 0 }
    }

    /// The statement that has a name, or null.
    pub fn get(&mut self, name: &[u8]) -> Id {
        Id::from_u32(self.entry(name).saturating_sub(self.base))
    }

    /// Gives a name to a statement, unless another has it. Returns the one that has it now.
    pub fn bind(&mut self, name: &[u8], id: Id) -> Id {
        let base = self.base;
        let entry = self.entry(name);
        if *entry <= base {
            *entry = base + id.as_u32();
        }
        Id::from_u32(*entry - base)
    }

    fn entry(&mut self, name: &[u8]) -> &mut u32 {
        match Numbered::of(name).map(Numbered::index) {
            Some(index) if index < self.numbered_limit => {
                if index >= self.numbered.len() {
                    self.numbered.resize((2 * index + 1024).min(self.numbered_limit), 0);
                }
                &mut self.numbered[index]
            }
            _ => self.others.entry_ref(name).or_default(),
        }
    }
}

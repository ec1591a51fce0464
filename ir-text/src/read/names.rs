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
        let kind = match letter {
            b'c' => 0,
            b'd' => 1,
            b'l' => 2,
            _ => return None,
        };
        if !matches!(digits, [b'1'..=b'9', ..]) || digits.len() > 8 {
            return None;
        }
        let next = |number: u32, &digit: &u8| Some(number * 10 + char::from(digit).to_digit(10)?);
        digits.iter().try_fold(0, next).map(|number| Numbered { kind, number })
    }

    fn index(self) -> usize {
        (self.number << Self::KIND_BITS | self.kind) as usize
    }
}

pub(super) struct Names {
    /// The last statement that had each [`Numbered`] name. No name has the index 0. The length is a power of two.
    pub numbered: Vec<u32>,
    /// Larger indices are hashed, so that the array stays in proportion to the file.
    numbered_limit: usize,
    others: HashMap<Vec<u8>, u32, FxBuildHasher>,
    /// How many statements the earlier functions had.
    pub base: u32,
}

impl Names {
    pub fn new(file_size: usize) -> Names {
        Names {
            numbered: Vec::new(),
            numbered_limit: file_size.next_power_of_two().min(1 << 28),
            others: HashMap::default(),
            base: 0,
        }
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
                    self.numbered.resize((index + 1024).next_power_of_two().min(self.numbered_limit), 0);
                }
                &mut self.numbered[index]
            }
            _ => self.others.entry_ref(name).or_default(),
        }
    }
}

//! Annotations: comments of the form `/*+word word(number)*/` at the end of a statement or a declaration's head.

use ir_core::{AliasClass, SourceLoc};

use super::graph::Marks;
use super::shape::Meaning;
use super::{Fault, Reader, Result};

impl<'a> Reader<'a> {
    /// Takes the annotations at the cursor. `take` gets each word, takes its argument, and says if it knows it.
    #[inline]
    pub(super) fn annotations(&mut self, mut take: impl FnMut(&mut Self, &'a [u8]) -> Result<bool>) -> Result<()> {
        while self.scanner.skip_blanks() == b'/' && self.scanner.eat_text_here(b"/*+") {
            while self.scanner.skip_blanks() != b'*' || !self.scanner.eat_text_here(b"*/") {
                let (offset, word) = (self.scanner.offset(), self.scanner.name_here());
                self.scanner.position += word.len();
                if word.is_empty() {
                    return Err(self.scanner.expected("an annotation or `*/`"));
                } else if !take(self, word)? {
                    return Err(Fault::new(offset, format!("`{}` is not an annotation here", word.escape_ascii())));
                }
            }
        }
        Ok(())
    }

    /// Takes the argument of `align`.
    pub(super) fn alignment(&mut self) -> Result<u32> {
        let offset = self.scanner.offset();
        let align = self.scanner.argument(1 << 30)?;
        if align.is_power_of_two() { Ok(align) } else { Err(Fault::new(offset, "an alignment is a power of two")) }
    }

    /// Takes the annotations of the statement that was added last.
    #[inline(never)]
    pub(super) fn statement_annotations(&mut self) -> Result<()> {
        use crate::syntax::Opcode::*;
        let mut statement = *self.graph.last();
        self.annotations(|reader, word| {
            match (word, statement.opcode) {
                (b"class", _) => {
                    let number = reader.scanner.argument(AliasClass::LIMIT as u32 - 1)?;
                    reader.shapes.is_unique |= !reader.scanner.text[reader.scanner.position - 2].is_ascii_digit();
                    reader.note_digits(reader.scanner.position - 1, Meaning::Class);
                    statement.memory = statement.memory.in_class(reader.symbols.classes[number as usize]);
                }
                (b"nsw", Add | Sub | Mul | Shl) => statement.marks |= Marks::NO_SIGNED_WRAP,
                (b"nuw", Add | Sub | Mul | Shl) => statement.marks |= Marks::NO_UNSIGNED_WRAP,
                (b"invariant", _) => statement.memory = statement.memory.constant(),
                (b"volatile", Call | MemCopy | MemMove | MemFill) => statement.memory = statement.memory.volatile(),
                (b"always_inline", Call | TailCall) => statement.marks |= Marks::INLINE,
                (b"noinline", Call | TailCall) => statement.marks |= Marks::NO_INLINE,
                (b"stack_map", Call) => statement.marks |= Marks::STACK_MAP,
                (b"guaranteed", TailCall) => statement.marks |= Marks::GUARANTEED,
                (b"dynamic", Alloca) => statement.marks |= Marks::DYNAMIC,
                (b"align", Alloca) => statement.extra = reader.alignment()?,
                (b"redundant", And | Cond | Copy) => statement.marks |= Marks::REDUNDANT,
                (b"fuse", Mul) => statement.marks |= Marks::FUSE,
                (b"loc", _) => {
                    let location = SourceLoc::from_u32(reader.scanner.argument(u32::MAX - 1)?);
                    reader.shapes.is_unique = true;
                    reader.graph.locations.resize(reader.graph.statements.len() - 1, None);
                    reader.graph.locations.push(Some(location));
                }
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        *self.graph.last() = statement;
        Ok(())
    }
}

/// The meaning of a word in a table.
pub(super) fn look_up<T: Copy>(table: &[(&str, T)], word: &[u8]) -> Option<T> {
    table.iter().find(|(spelling, _)| spelling.as_bytes() == word).map(|&(_, meaning)| meaning)
}

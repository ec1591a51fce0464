//! Takes the parts of a statement that are laid out as printers lay them out, in a few instructions for each word.
//!
//! Every step here may decline, and then the general parser goes on from the same place. So nothing here decides what
//! is valid, or reports an error.

use super::Reader;
use super::scanner::Keyword;
use super::table::Key;
use crate::syntax::{Opcode, TextType};

/// What is left of the text. Unlike the scanner's position, it stays in registers.
#[derive(Clone, Copy)]
pub(super) struct Rest<'a>(pub &'a [u8]);

/// A word, and the four bytes after it.
#[derive(Clone, Copy)]
struct Word<'a> {
    key: Key,
    next: u32,
    after: &'a [u8],
}

impl<'a> Rest<'a> {
    #[inline(always)]
    fn word(self) -> Option<Word<'a>> {
        let chunk = self.0.first_chunk::<20>()?;
        let (key, length) = Key::starting(chunk.first_chunk()?)?;
        Some(Word { key, next: u32::from_le_bytes(*chunk[length..].first_chunk()?), after: &self.0[length..] })
    }

    /// Takes a decimal of up to three digits.
    #[inline(always)]
    fn small_number(self) -> Option<(u32, Rest<'a>)> {
        let digits = self.0.first_chunk::<4>()?.map(|byte| u32::from(byte.wrapping_sub(b'0')));
        let (value, length) = match digits {
            [a @ ..10, (10..), ..] => (a, 1),
            [a @ ..10, b, (10..), _] => (a * 10 + b, 2),
            [a @ ..10, b, c, (10..)] => (a * 100 + b * 10 + c, 3),
            _ => return None,
        };
        Some((value, Rest(&self.0[length..])))
    }

    #[inline(always)]
    pub fn skip<const N: usize>(self, text: &[u8; N]) -> Option<Rest<'a>> {
        self.0.split_first_chunk().filter(|(first, _)| *first == text).map(|(_, rest)| Rest(rest))
    }

    /// Takes `/*+class(N)*/;`, the most common annotation, and gives N.
    #[inline(always)]
    pub fn class_annotation(self) -> Option<(u32, Rest<'a>)> {
        let (class, rest) = self.skip(b" /*+class(")?.small_number()?;
        Some((class, rest.skip(b")*/;")?))
    }
}

impl<'a> Word<'a> {
    /// The text after `mark`, if that follows the word.
    #[inline(always)]
    fn then<const N: usize>(self, mark: &[u8; N]) -> Option<Rest<'a>> {
        let bits = mark.iter().rev().fold(0, |bits, &byte| bits << 8 | u32::from(byte));
        if self.next & (u32::MAX >> (32 - 8 * N)) == bits { self.after.get(N..).map(Rest) } else { None }
    }
}

/// An operation's name and what follows it up to the first operand.
pub(super) struct Opening<'a> {
    pub opcode: Opcode,
    pub count: Option<u32>,
    pub rest: Rest<'a>,
}

impl<'a> Reader<'a> {
    /// Takes a left side whose names are new, and binds them to the next statement. Gives the type, whether there are
    /// two names, and the text after the `=`.
    #[inline(always)]
    pub(super) fn quick_left_side(&mut self, rest: Rest<'a>) -> Option<(TextType, bool, Rest<'a>)> {
        let first = rest.word()?;
        if let Some(rest) = first.then(b" = ") {
            return self.bind_new(first.key).map(|()| (TextType::VOID, false, rest));
        }
        let Keyword::Type(ty) = self.scanner.keywords.get(first.key) else { return None };
        let name = first.then(b" ").filter(|_| ty.ty != ir_core::Type::Void)?.word()?;
        if let Some(rest) = name.then(b" = ") {
            return self.bind_new(name.key).map(|()| (ty, false, rest));
        }
        let control = name.then(b", ")?.word()?;
        let rest = control.then(b" = ")?;
        self.bind_new(name.key)?;
        self.bind_new(control.key).map(|()| (ty, true, rest))
    }

    #[inline(always)]
    fn bind_new(&mut self, key: Key) -> Option<()> {
        let next = self.statement_base + self.graph.statements.len() as u32;
        let statement = self.names.short_entry(key)?;
        (*statement <= self.statement_base).then(|| *statement = next)
    }

    /// The meaning and the length of the word at the cursor, if a space, a comma or a parenthesis follows it.
    #[inline]
    pub(super) fn quick_keyword(&self) -> Option<(Keyword, usize)> {
        let rest = self.scanner.rest();
        let word = Rest(rest).word().filter(|word| matches!(word.next as u8, b' ' | b',' | b')'))?;
        Some((self.scanner.keywords.get(word.key), rest.len() - word.after.len())).filter(|it| it.0 != Keyword::None)
    }

    #[inline(always)]
    pub(super) fn quick_opening(&self, rest: Rest<'a>) -> Option<Opening<'a>> {
        let name = rest.word()?;
        let Keyword::Opcode(opcode) = self.scanner.keywords.get(name.key) else { return None };
        if let Some(rest) = name.then(b"(") {
            return Some(Opening { opcode, count: None, rest });
        }
        let (count, rest) = name.then(b"/")?.small_number()?;
        Some(Opening { opcode, count: Some(count), rest: rest.skip(b"(")? })
    }

    /// Takes up to `most` operands that name earlier statements. Says whether it has taken the `)` too.
    #[inline(always)]
    pub(super) fn quick_references(&mut self, rest: &mut Rest<'a>, most: usize) -> bool {
        for _ in 0..most {
            let Some(name) = rest.word() else { break };
            let Some(statement @ 1..) = self.names.get(name.key).checked_sub(self.statement_base) else { break };
            if let Some(after) = name.then(b", ") {
                self.graph.operands.push(statement);
                *rest = after;
            } else {
                let Some(after) = name.then(b")") else { break };
                self.graph.operands.push(statement);
                *rest = after;
                return true;
            }
        }
        false
    }
}

//! A cursor over the bytes of a file. There is no token stream: the parser asks for what it expects next.
//!
//! Each request first tries the layout that printers write, in a few instructions, and only then skips blanks and
//! comments. Nothing skips them *after* a token, so the parser can still see an annotation there.

use ir_core::Type;

use super::words::{Key, Keyword, Word, Words};
use super::{Fault, Result};
use crate::syntax::{continues_name, starts_name};

/// A word at one place in the text.
#[derive(Clone, Copy)]
pub(super) struct Token {
    pub word: Word,
    /// `None` after an `@`.
    pub keyword: Keyword,
    /// The last statement that had this name.
    pub statement: u32,
    pub offset: u32,
}

pub(super) struct Scanner<'a> {
    pub text: &'a [u8],
    pub position: usize,
    pub words: Words,
}

/// The key and the length of the run of bytes from `0` upwards that starts a chunk, if it ends in the chunk.
#[inline(always)]
fn short_key(chunk: &[u8; 16]) -> Option<(Key, usize)> {
    // The lowest set bit is the top bit of the first byte below `0`.
    let stops = |bytes: u64| bytes.wrapping_sub(0x3030_3030_3030_3030) & !bytes & 0x8080_8080_8080_8080;
    let before = |bytes: u64, stops: u64| bytes & (stops ^ (stops - 1)) >> 8;
    let both = u128::from_le_bytes(*chunk);
    let (low, high) = (both as u64, (both >> 64) as u64);
    match (stops(low), stops(high)) {
        (0, 0) => None,
        (0, stops) => Some(([low, before(high, stops)], 8 + stops.trailing_zeros() as usize / 8)),
        (stops, _) => Some(([before(low, stops), 0], stops.trailing_zeros() as usize / 8)),
    }
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a [u8], pointer: Type) -> Scanner<'a> {
        let position = if text.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        Scanner { text, position, words: Words::new(pointer) }
    }

    #[inline]
    pub fn offset(&self) -> u32 {
        self.position as u32
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        &self.text[self.position..]
    }

    /// The byte at the cursor, or 0 at the end.
    #[inline(always)]
    pub fn current(&self) -> u8 {
        self.text.get(self.position).copied().unwrap_or(0)
    }

    /// Moves past white space, but not past comments.
    #[inline(always)]
    pub fn skip_blanks(&mut self) -> u8 {
        let mut position = self.position;
        while let Some(&byte) = self.text.get(position) {
            if !matches!(byte, b' ' | b'\t'..=b'\r') {
                self.position = position;
                return byte;
            }
            position += 1;
        }
        self.position = position;
        0
    }

    /// Moves to the next token, and returns its first byte.
    #[inline(always)]
    pub fn peek(&mut self) -> u8 {
        match self.skip_blanks() {
            b'/' | b'#' => self.skip_comments(),
            byte => byte,
        }
    }

    #[inline(never)]
    fn skip_comments(&mut self) -> u8 {
        while self.skip_comment() {
            self.skip_blanks();
        }
        self.current()
    }

    /// Moves past the comment at the cursor, if there is one and it ends.
    pub fn skip_comment(&mut self) -> bool {
        let rest = self.rest();
        let length = match rest {
            [b'#', ..] | [b'/', b'/', ..] => Some(memchr::memchr(b'\n', rest).unwrap_or(rest.len())),
            [b'/', b'*', inside @ ..] => memchr::memmem::find(inside, b"*/").map(|end| end + 4),
            _ => None,
        };
        self.position += length.unwrap_or(0);
        length.is_some()
    }

    /// Takes `byte` if it is at the cursor itself.
    #[inline(always)]
    pub fn eat_here(&mut self, byte: u8) -> bool {
        let is_here = self.text.get(self.position) == Some(&byte);
        if is_here {
            self.position += 1;
        }
        is_here
    }

    /// Takes `text` if it is at the cursor itself.
    #[inline(always)]
    pub fn eat_text_here<const N: usize>(&mut self, text: &[u8; N]) -> bool {
        let is_here = self.text.get(self.position..self.position + N) == Some(text);
        if is_here {
            self.position += N;
        }
        is_here
    }

    /// Takes a punctuation mark if it is the next token.
    #[inline(always)]
    pub fn eat(&mut self, mark: u8) -> bool {
        self.eat_here(mark) || self.eat_after_trivia(mark)
    }

    #[inline(never)]
    fn eat_after_trivia(&mut self, mark: u8) -> bool {
        self.peek();
        self.eat_here(mark)
    }

    #[inline(always)]
    pub fn expect(&mut self, mark: u8) -> Result<()> {
        if self.eat(mark) { Ok(()) } else { Err(self.expected_mark(mark)) }
    }

    #[cold]
    fn expected_mark(&mut self, mark: u8) -> Box<Fault> {
        self.expected(&format!("`{}`", char::from(mark)))
    }

    /// The error for a next token that is not `what`.
    #[cold]
    pub fn expected(&mut self, what: &str) -> Box<Fault> {
        self.peek();
        let found = match (self.rest(), self.name_here()) {
            ([], _) => {
                self.position = self.text.trim_ascii_end().len();
                "the end of the file".into()
            }
            ([b'/', b'*', ..], _) => "a comment that does not end".into(),
            ([byte, ..], []) => format!("`{}`", byte.escape_ascii()),
            (_, name) => format!("`{}`", name[..name.len().min(40)].escape_ascii()),
        };
        Fault::new(self.offset(), format!("expected {what}, found {found}"))
    }

    /// The bytes at the cursor that could be part of a name.
    #[inline]
    pub fn name_here(&self) -> &'a [u8] {
        let rest = self.rest();
        &rest[..rest.iter().position(|&byte| !continues_name(byte)).unwrap_or(rest.len())]
    }

    /// Takes the next token if it is a word in `choices`, and returns its meaning. Otherwise the cursor stays.
    pub fn eat_choice<T>(&mut self, choices: impl IntoIterator<Item = (&'static str, T)>) -> Option<T> {
        let start = self.position;
        self.peek();
        let name = self.name_here();
        let choice = choices.into_iter().find(|(spelling, _)| spelling.as_bytes() == name);
        self.position = if choice.is_some() { self.position + name.len() } else { start };
        choice.map(|(_, meaning)| meaning)
    }

    /// Takes the next token if it is this word. Otherwise the cursor stays.
    pub fn eat_word(&mut self, spelling: &'static str) -> bool {
        self.eat_choice([(spelling, ())]).is_some()
    }

    /// Takes a name or a keyword. `what` describes it if something else is there.
    #[inline(always)]
    pub fn word(&mut self, what: &'static str) -> Result<Token> {
        // Whatever is in the table is a well-formed name, so a hit needs only a look at the byte after it.
        if let Some(chunk) = self.text.get(self.position..self.position + 16).and_then(<[u8]>::first_chunk)
            && let Some((key, length)) = short_key(chunk)
            && let Ok((word, data)) = self.words.probe(key)
            && !matches!(chunk[length], b'.' | b'$')
        {
            let token = Token { word, keyword: data.keyword, statement: data.statement, offset: self.offset() };
            self.position += length;
            return Ok(token);
        }
        self.any_word(what)
    }

    /// As [`word`](Self::word), for the places where speed matters less than the size of the code.
    #[inline(never)]
    pub fn any_word(&mut self, what: &'static str) -> Result<Token> {
        self.peek();
        let offset = self.offset();
        let is_quoted = self.eat_here(b'@');
        let word = if is_quoted && self.current() == b'"' {
            let mut bytes = Vec::new();
            self.string(&mut bytes)?;
            self.words.intern(str::from_utf8(&bytes).map_err(|_| Fault::new(offset, "a name must be UTF-8"))?)
        } else if starts_name(self.current()) {
            let name = self.name_here();
            self.position += name.len();
            self.words.intern(str::from_utf8(name).expect("names are ASCII"))
        } else {
            self.position = offset as usize;
            return Err(self.expected(what));
        };
        let data = &self.words[word];
        Ok(Token {
            word,
            keyword: if is_quoted { Keyword::None } else { data.keyword },
            statement: data.statement,
            offset,
        })
    }
}

//! Types, prototypes and the layouts of structs.

use ir_core::{CalleeFlags, Convention, Field, Inlining, Layout, Type};

use super::annotation::look_up;
use super::words::Keyword;
use super::{Reader, Result};
use crate::syntax::{CALLEE_ANNOTATIONS, CALLEE_MARKERS, CONVENTIONS, INLINING, TextType};

impl Reader<'_> {
    fn type_or_void(&mut self) -> Result<TextType> {
        self.scanner.eat_here(b' ');
        let token = self.scanner.word("a type")?;
        if let Keyword::Type(ty) = token.keyword {
            return Ok(ty);
        }
        self.scanner.position = token.offset as usize;
        Err(self.scanner.expected("a type"))
    }

    /// Takes any type but `void`.
    pub(super) fn value_type(&mut self) -> Result<TextType> {
        let start = self.scanner.position;
        match self.type_or_void()? {
            TextType::VOID => {
                self.scanner.position = start;
                Err(self.scanner.expected("the type of a value"))
            }
            ty => Ok(ty),
        }
    }

    /// Takes items with commas between them, and perhaps after the last, up to and including `close`.
    pub(super) fn items(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        while self.scanner.peek() != close {
            item(self)?;
            if !self.scanner.eat(b',') {
                break;
            }
        }
        self.scanner.expect(close)
    }

    /// Takes a prototype, and leaves it in `self.signature`. Returns what its annotations say about inlining.
    pub(super) fn prototype(&mut self) -> Result<Option<Inlining>> {
        self.signature.params.clear();
        self.signature.results.clear();
        self.signature.variadic_from = None;
        self.scanner.expect(b'(')?;
        if self.scanner.peek() == b'v' && self.scanner.eat_word("void") {
            self.scanner.expect(b')')?;
        } else {
            self.items(b')', Self::parameter)?;
        }

        self.scanner.expect(b':')?;
        if self.scanner.peek() == b'(' {
            self.scanner.position += 1;
            self.items(b')', |reader| reader.value_type().map(|ty| reader.signature.results.push(ty.param())))?;
        } else if let result = self.type_or_void()?
            && result != TextType::VOID
        {
            self.signature.results.push(result.param());
        }
        self.markers()
    }

    fn parameter(&mut self) -> Result<()> {
        if self.scanner.eat_text_here(b"...") {
            self.signature.variadic_from = Some(self.signature.params.len() as u32);
            return if self.scanner.peek() == b')' { Ok(()) } else { Err(self.scanner.expected("`)`")) };
        }
        self.value_type().map(|ty| self.signature.params.push(ty.param()))
    }

    fn markers(&mut self) -> Result<Option<Inlining>> {
        let (mut convention, mut flags, mut inlining) = (Convention::C, CalleeFlags::empty(), None);
        if self.scanner.current() != b';' {
            convention = self.scanner.eat_choice(CONVENTIONS).unwrap_or(convention);
            while let Some(flag) = self.scanner.eat_choice(CALLEE_MARKERS) {
                flags |= flag;
            }
            self.annotations(|_, word| {
                let (flag, request) = (look_up(&CALLEE_ANNOTATIONS, word), look_up(&INLINING, word));
                flags |= flag.unwrap_or_default();
                inlining = request.or(inlining);
                Ok(flag.is_some() || request.is_some())
            })?;
        }
        (self.signature.convention, self.signature.flags) = (convention, flags);
        Ok(inlining)
    }

    /// Takes a type and a number, as the fields of a struct and the operands of inline code are written.
    pub(super) fn placed_type(&mut self, limit: u32) -> Result<(Type, u32)> {
        Ok((self.value_type()?.ty, self.scanner.number(limit)?))
    }

    /// Takes the fields of a struct if any are written, and returns the number of its layout in the graph.
    pub(super) fn layout(&mut self, size: u32, align: u32) -> Result<u32> {
        let mut layout = Layout::opaque(size, align.max(1));
        if self.scanner.skip_blanks() == b'{' {
            self.scanner.position += 1;
            self.items(b'}', |reader| {
                reader.placed_type(size).map(|(ty, offset)| layout.fields.push(Field { offset, ty }))
            })?;
        }
        self.graph.layouts.push(layout);
        Ok(self.graph.layouts.len() as u32 - 1)
    }
}

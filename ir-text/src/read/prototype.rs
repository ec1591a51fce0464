//! Types, prototypes and the layouts of structs.

use ir_core::{CalleeFlags, Field, Inlining, Layout, SigRef, Signature, Type};

use super::annotation::look_up;
use super::scanner::Keyword;
use super::{Reader, Result};
use crate::syntax::{CALLEE_ANNOTATIONS, CALLEE_MARKERS, CONVENTIONS, INLINING, TextType};

/// The length of the longest prototype whose spelling is remembered.
const LONGEST_REMEMBERED: usize = 256;

/// What a prototype says.
#[derive(Clone, Copy)]
pub(super) struct Prototype {
    pub sig: SigRef,
    pub inlining: Option<Inlining>,
}

impl Reader<'_> {
    fn type_or_void(&mut self) -> Result<TextType> {
        self.scanner.peek();
        let name = self.scanner.name_here();
        let Keyword::Type(ty) = self.scanner.meaning(name) else { return Err(self.scanner.expected("a type")) };
        self.scanner.position += name.len();
        Ok(ty)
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

    /// Takes a prototype. Files repeat a few of them many times, so each spelling is parsed once.
    pub(super) fn prototype(&mut self) -> Result<Prototype> {
        let rest = self.scanner.rest();
        let rest = &rest[..rest.len().min(LONGEST_REMEMBERED)];
        let spelling = &rest[..memchr::memchr2(b';', b'{', rest).map_or(0, |end| end + 1)];
        if let Some(&(prototype, length)) = self.prototypes.get(spelling) {
            self.scanner.position += length;
            return Ok(prototype);
        }
        let (start, prototype) = (self.scanner.position, self.new_prototype()?);
        // Nothing after the mark can matter, unless the mark is in a comment.
        let length = self.scanner.position - start;
        if spelling.get(length..).is_some_and(|after| matches!(after.trim_ascii_start(), [_])) {
            self.prototypes.insert(spelling, (prototype, length));
        }
        Ok(prototype)
    }

    fn new_prototype(&mut self) -> Result<Prototype> {
        let mut signature = Signature::default();
        self.scanner.expect(b'(')?;
        if self.scanner.peek() == b'v' && self.scanner.eat_word("void") {
            self.scanner.expect(b')')?;
        } else {
            self.items(b')', |reader| reader.parameter(&mut signature))?;
        }

        self.scanner.expect(b':')?;
        if self.scanner.eat(b'(') {
            self.items(b')', |reader| reader.value_type().map(|ty| signature.results.push(ty.param())))?;
        } else if let result = self.type_or_void()?
            && result != TextType::VOID
        {
            signature.results.push(result.param());
        }

        signature.convention = self.scanner.eat_choice(CONVENTIONS).unwrap_or(signature.convention);
        while let Some(flag) = self.scanner.eat_choice(CALLEE_MARKERS) {
            signature.flags |= flag;
        }
        let mut inlining = None;
        self.annotations(|_, word| {
            let (flag, request): (Option<CalleeFlags>, _) =
                (look_up(&CALLEE_ANNOTATIONS, word), look_up(&INLINING, word));
            signature.flags |= flag.unwrap_or_default();
            inlining = request.or(inlining);
            Ok(flag.is_some() || request.is_some())
        })?;
        Ok(Prototype { sig: self.module.intern(&signature), inlining })
    }

    fn parameter(&mut self, signature: &mut Signature) -> Result<()> {
        if self.scanner.eat_text_here(b"...") {
            signature.variadic_from = Some(signature.params.len() as u32);
            return if self.scanner.peek() == b')' { Ok(()) } else { Err(self.scanner.expected("`)`")) };
        }
        self.value_type().map(|ty| signature.params.push(ty.param()))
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

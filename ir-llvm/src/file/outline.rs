//! The first pass: finds each top-level definition, and skips what it holds.

use ir_core::Linkage;

use super::type_syntax::NamedType;
use super::{File, FunctionAttributes, Global, GlobalKind};
use crate::cursor::{Cursor, Name};
use crate::data_layout::DataLayout;
use crate::error::{Result, error, quote, unsupported};
use crate::types::Types;

impl<'a> File<'a> {
    pub(super) fn outline(&mut self, mut text: Cursor<'a>) -> Result<()> {
        let text = &mut text;
        while !text.is_at_end() {
            let start = *text;
            match text.peek() {
                b'@' => self.outline_variable(text)?,
                b'%' => {
                    let name = text.name(b'%')?;
                    text.expect(b'=')?;
                    text.expect_word("type")?;
                    if self.named_types.insert(name, NamedType::Unread(*text)).is_some() {
                        return Err(error(start.offset(), format_args!("the type `%{name}` is defined twice")));
                    }
                    skip_definition(text)?;
                }
                b'!' => self.outline_metadata(text)?,
                b'$' | b'^' => text.skip_line(),
                _ => match text.word() {
                    b"define" => self.outline_function(text, true)?,
                    b"declare" => self.outline_function(text, false)?,
                    b"attributes" => self.attribute_group(text)?,
                    b"target" if text.eat_word("datalayout") => self.data_layout(text)?,
                    b"target" | b"source_filename" | b"uselistorder" | b"uselistorder_bb" => text.skip_line(),
                    b"module" if text.eat_word("asm") => {
                        if !text.string()?.trim_ascii().is_empty() {
                            return Err(unsupported(start.offset(), "assembly text (`module asm`)"));
                        }
                    }
                    b"BC" if start.offset() == 0 => {
                        return Err(unsupported(0, "bitcode; `llvm-dis` turns it into text"));
                    }
                    _ => return Err(start.expected("a definition or a declaration")),
                },
            }
        }
        Ok(())
    }

    fn data_layout(&mut self, text: &mut Cursor<'a>) -> Result<()> {
        text.expect(b'=')?;
        let offset = text.offset();
        let layout = DataLayout::parse(text.string()?).map_err(|message| error(offset, message))?;
        let (theirs, ours) = (layout.pointer.bits(), self.module.pointer().bits());
        if theirs != ours {
            return Err(error(
                offset,
                format_args!("this file has {theirs}-bit pointers, but the target has {ours}-bit ones"),
            ));
        }
        self.types = Types::new(layout);
        Ok(())
    }

    fn outline_metadata(&mut self, text: &mut Cursor<'a>) -> Result<()> {
        let name = text.name(b'!')?;
        text.expect(b'=')?;
        text.eat_word("distinct");
        let mut elements = *text;
        if let Name::Number(number) = name
            && elements.eat(b'!')
            && elements.eat(b'{')
        {
            self.tuples.insert(number, elements);
        }
        text.skip_line();
        Ok(())
    }

    fn outline_variable(&mut self, text: &mut Cursor<'a>) -> Result<()> {
        let offset = text.offset();
        let name = text.name(b'@')?;
        text.expect(b'=')?;
        let mut global = Global::new(name, offset, *text);
        read_qualifiers(text, &mut global)?;
        let keyword = *text;
        global.kind = match text.word() {
            b"global" => GlobalKind::Variable { is_writable: true },
            b"constant" => GlobalKind::Variable { is_writable: false },
            b"alias" => GlobalKind::Alias,
            word @ (b"ifunc" | b"addrspace") => return Err(unsupported(keyword.offset(), quote(word))),
            _ => return Err(keyword.expected("`global`, `constant` or `alias`")),
        };
        global.text = *text;
        skip_definition(text)?;
        self.add_global(global)
    }

    fn outline_function(&mut self, text: &mut Cursor<'a>, has_body: bool) -> Result<()> {
        while text.eat(b'!') {
            text.word();
            text.name(b'!')?;
        }
        let mut global = Global::new(Name::Number(0), 0, *text);
        read_qualifiers(text, &mut global)?;
        global.is_defined = has_body;
        global.text = *text;
        while text.peek() != b'@' {
            text.skip_item()?;
        }
        global.offset = text.offset();
        global.name = text.name(b'@')?;
        if text.skip_arguments()?.is_empty() {
            return Err(text.expected("`(`"));
        }
        let attributes = *text;
        while if has_body { text.peek() != b'{' } else { text.continues_line() } {
            text.skip_item()?;
        }
        let body = *text;
        if has_body {
            text.skip_body()?;
        }
        global.kind = GlobalKind::Function { attributes, body, body_len: text.offset() - body.offset() };
        self.add_global(global)
    }

    fn attribute_group(&mut self, text: &mut Cursor<'a>) -> Result<()> {
        text.expect(b'#')?;
        let number = text.number()?;
        text.expect(b'=')?;
        text.expect(b'{')?;
        let mut attributes = FunctionAttributes::default();
        while !text.eat(b'}') {
            attributes.read_one(text)?;
        }
        self.attribute_groups.insert(number, attributes);
        Ok(())
    }
}

/// Skips to the end of the line, or of a later one if a bracket is still open.
fn skip_definition(text: &mut Cursor<'_>) -> Result<()> {
    text.skip_item()?;
    while text.continues_line() {
        text.skip_item()?;
    }
    Ok(())
}

/// Reads the linkage and the other words that come first in a global's definition.
fn read_qualifiers(text: &mut Cursor<'_>, global: &mut Global<'_>) -> Result<()> {
    loop {
        match text.peek_word() {
            b"private" | b"internal" => global.linkage = Linkage::Local,
            b"weak" | b"weak_odr" | b"linkonce" | b"linkonce_odr" | b"common" => global.linkage = Linkage::Weak,
            b"extern_weak" => (global.linkage, global.is_defined) = (Linkage::Weak, false),
            b"external" => global.is_defined = false,
            b"available_externally" => global.is_defined_elsewhere = true,
            b"thread_local" => global.is_thread_local = true,
            b"appending" | b"dso_local" | b"dso_preemptable" | b"default" | b"hidden" | b"protected" => {}
            b"dllimport" | b"dllexport" | b"unnamed_addr" | b"local_unnamed_addr" | b"externally_initialized" => {}
            _ => return Ok(()),
        }
        text.word();
        text.skip_arguments()?;
    }
}

/// The target triple, which is among the first lines.
pub fn triple(mut text: Cursor<'_>) -> Option<&str> {
    while text.eat_word("target") || text.eat_word("source_filename") {
        if text.eat_word("triple") && text.eat(b'=') {
            return str::from_utf8(text.string().ok()?).ok();
        }
        text.skip_line();
    }
    None
}

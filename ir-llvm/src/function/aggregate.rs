//! `extractvalue` and `insertvalue`, which only rearrange parts.

use ir_core::Span;

use super::FunctionReader;
use super::operand::Operand;
use crate::cursor::Cursor;
use crate::error::{Result, error};

impl<'a> FunctionReader<'a> {
    pub(super) fn extract_value(&mut self, text: &mut Cursor<'a>) -> Result<Operand> {
        let aggregate = self.typed_operand(text)?;
        self.member(text, aggregate)
    }

    pub(super) fn insert_value(&mut self, text: &mut Cursor<'a>) -> Result<Operand> {
        let aggregate = self.typed_operand(text)?;
        text.expect(b',')?;
        let offset = text.offset();
        let value = self.typed_operand(text)?;
        let copy = self.lanewise(aggregate.ty, [aggregate], |_, [part], _| part)?;
        let member = self.member(text, copy)?;
        self.file.check_type(offset, value.ty, member.ty)?;
        self.parts.copy_within(value.parts.range(), member.parts.start as usize);
        Ok(copy)
    }

    /// Parses a list of indices, and follows them into a value.
    fn member(&mut self, text: &mut Cursor<'a>, mut value: Operand) -> Result<Operand> {
        text.expect(b',')?;
        loop {
            let (offset, types) = (text.offset(), &self.file.types);
            let member = types.member(value.ty, text.number()?);
            let member =
                member.ok_or_else(|| error(offset, format_args!("`{}` has no such member", types.name(value.ty))))?;
            let parts = Span { start: value.parts.start + member.first_part, len: types[member.ty].part_count };
            value = Operand::new(member.ty, parts);
            if !text.eat_operand_comma() {
                return Ok(value);
            }
        }
    }
}

//! Inline assembly without instructions, which programs use to hold back the optimizer.

use ir_core::{MemFlags, Op, Ordering};

use super::FunctionReader;
use super::operand::Operand;
use crate::cursor::{Cursor, decimal, unescape};
use crate::error::{Result, unsupported};
use crate::types::Ty;

/// Whether a text has more than comments, in which Rust must mention each operand, and requests to align the code.
fn has_instructions(text: &str) -> bool {
    let mut pieces = text.split("/*");
    let first = pieces.next().unwrap_or_default();
    let uncommented: String = [first]
        .into_iter()
        .chain(pieces.map(|piece| piece.split_once("*/").map_or("/*", |(_, after)| after)))
        .collect();
    let is_alignment =
        |line: &str| line.strip_prefix(".p2align").is_some_and(|power| power.trim().parse::<u8>().is_ok());
    !uncommented
        .lines()
        .map(str::trim)
        .all(|line| line.is_empty() || line.starts_with('#') || line.starts_with("//") || is_alignment(line))
}

impl<'a> FunctionReader<'a> {
    pub(super) fn assembly(&mut self, text: &mut Cursor<'a>, ty: Ty) -> Result<Operand> {
        let has_effects = text.eat_word("sideeffect");
        while ["alignstack", "inteldialect", "unwind"].iter().any(|word| text.eat_word(word)) {}
        let offset = text.offset();
        if has_instructions(&String::from_utf8_lossy(&unescape(text.string()?))) {
            return Err(unsupported(offset, "assembly text"));
        }
        text.expect(b',')?;
        let constraints: Vec<_> =
            text.string()?.split(|&byte| byte == b',').filter(|constraint| !constraint.is_empty()).collect();
        let arguments: Vec<Operand> = self.plain_arguments(text)?.into_iter().map(|it| self.unpack(it)).collect();

        // An output is a result of the call, unless it is in memory, whose address is an argument like an input.
        let is_result = |constraint: &[u8]| constraint.starts_with(b"=") && !constraint.contains(&b'*');
        let results: Vec<_> = (0..constraints.len()).filter(|&index| is_result(constraints[index])).collect();
        let inputs = constraints.iter().filter(|constraint| !is_result(constraint) && !constraint.starts_with(b"~"));

        // An output that is tied to an input gets its value. The others are undefined.
        let result = self.build(ty, |reader, _, part| reader.lower.constant(part.kind, 0))?;
        for (constraint, &argument) in inputs.zip(&arguments) {
            let Some(tied) = decimal(constraint).and_then(|output| results.binary_search(&(output as usize)).ok())
            else {
                if has_effects {
                    self.keep_alive(argument);
                }
                continue;
            };
            let member = self.file.types.member(ty, tied as u64).filter(|_| results.len() > 1);
            let (output_ty, first_part) = member.map_or((ty, 0), |member| (member.ty, member.first_part));
            let row = self.row(argument).to_owned();
            let output = self.repack(&row, output_ty)?;
            let hidden =
                self.lanewise(output_ty, [output], |lower, lanes, kind| lower.operation(Op::Opaque, kind, lanes))?;
            self.parts.copy_within(hidden.parts.range(), (result.parts.start + first_part) as usize);
        }
        if has_effects || constraints.contains(&&b"~{memory}"[..]) {
            self.emit_fence(Ordering::Relaxed);
        }
        Ok(result)
    }

    /// Makes the function compute a value, and lets what it points to escape, by a volatile store to the frame.
    fn keep_alive(&mut self, value: Operand) {
        for index in 0..value.parts.len as usize {
            let scalar = self.part(value, index);
            let slot = self.slot(scalar.kind.ty.bytes(), scalar.kind.ty.bytes());
            self.lower.store(scalar, slot.into(), MemFlags::default().volatile());
        }
    }
}

//! The instructions and intrinsics that move data between lanes. Each lane is a scalar of its own, and what works
//! lane by lane goes through [`FunctionReader::lanewise`].

use ir_core::{FloatCond, IntCond, MemFlags, Op};

use super::FunctionReader;
use super::operand::{Class, Operand};
use crate::cursor::Cursor;
use crate::error::{Result, error};
use crate::file::Constant;
use crate::lower::{Kind, Lowering, Scalar};
use crate::types::{Shape, Ty};

impl<'a> FunctionReader<'a> {
    /// Parses a vector and the comma after it, and also returns the type of its lanes.
    fn vector_operand(&mut self, text: &mut Cursor<'a>) -> Result<(Operand, Ty)> {
        let vector = self.typed_operand(text)?;
        text.expect(b',')?;
        Ok((vector, self.lane_type(vector.ty)?))
    }

    fn lane_type(&self, ty: Ty) -> Result<Ty> {
        match self.file.types[ty].shape {
            Shape::Vector { lane, .. } => Ok(lane),
            _ => Err(self.error(format_args!("expected a vector, found `{}`", self.file.types.name(ty)))),
        }
    }

    /// `chosen` if `index` is `lane`, and otherwise `other`.
    fn choose_at(&mut self, index: Scalar, lane: usize, chosen: Scalar, other: Scalar) -> Scalar {
        match self.lower.known(index.value) {
            Some(known) if known == lane as u128 => chosen,
            None if lane as u128 <= index.kind.mask() => {
                let is_chosen = self.lower.compare_const(IntCond::Eq, index, lane as u128);
                self.lower.select(is_chosen, chosen, other)
            }
            _ => other,
        }
    }

    pub(super) fn extract_lane(&mut self, text: &mut Cursor<'a>) -> Result<Operand> {
        let (vector, lane) = self.vector_operand(text)?;
        let index = self.integer_operand(text)?;
        let first = self.part(vector, 0);
        let lanes = 1..vector.parts.len as usize;
        let result = lanes.fold(first, |so_far, lane| self.choose_at(index, lane, self.part(vector, lane), so_far));
        Ok(self.single(lane, result))
    }

    pub(super) fn insert_lane(&mut self, text: &mut Cursor<'a>) -> Result<Operand> {
        let (vector, lane) = self.vector_operand(text)?;
        let value = self.expect_scalar(text, lane)?;
        text.expect(b',')?;
        let index = self.integer_operand(text)?;
        self.build(vector.ty, |reader, lane, _| reader.choose_at(index, lane, value, reader.part(vector, lane)))
    }

    pub(super) fn shuffle(&mut self, text: &mut Cursor<'a>) -> Result<Operand> {
        let (a, lane) = self.vector_operand(text)?;
        let b = self.expect_operand(text, a.ty)?;
        text.expect(b',')?;
        let offset = text.offset();
        let mask = self.file.ty(text)?;
        self.file.check_type(offset, self.lane_type(mask)?, Ty::I32)?;
        let sources = [self.row(a), self.row(b)].concat();
        let mut is_valid = true;
        let shuffled = self.constant_operand(text, mask, |_, _, _, index| {
            let source = if let Constant::Bits(index) = index { sources.get(index as usize) } else { None };
            is_valid &= source.is_some();
            *source.unwrap_or(&sources[0])
        })?;
        let ty = self.file.types.with_lane(mask, lane).map_err(|message| self.error(message))?;
        if is_valid {
            Ok(Operand::new(ty, shuffled.parts))
        } else {
            Err(error(offset, "the mask names a lane that does not exist"))
        }
    }

    /// `llvm.vector.reduce.*`, from the first lane to the last.
    pub(super) fn reduce(&mut self, name: &[u8], ty: Ty, arguments: &[Operand]) -> Result<Option<Operand>> {
        let (start, vector) = match *arguments {
            [vector] => (None, vector),
            [start, vector] if start.ty == ty => (Some(start), vector),
            _ => return Ok(None),
        };
        let op = match name {
            b"add" => Op::Add,
            b"mul" => Op::Mul,
            b"and" => Op::And,
            b"or" => Op::Or,
            b"xor" => Op::Xor,
            b"smin" => Op::SMin,
            b"smax" => Op::SMax,
            b"umin" => Op::UMin,
            b"umax" => Op::UMax,
            b"fadd" => Op::FAdd,
            b"fmul" => Op::FMul,
            b"fmin" | b"fminimum" => Op::FMin,
            b"fmax" | b"fmaximum" => Op::FMax,
            _ => return Ok(None),
        };
        let is_float = name.starts_with(b"f");
        self.file.check_type(self.offset, ty, self.lane_type(vector.ty)?)?;
        self.require(ty, if is_float { Class::Float } else { Class::NarrowInteger })?;
        let combine = |lower: &mut Lowering, a: Scalar, b| match name {
            b"fmin" => lower.choose_number(FloatCond::Lt, a, b),
            b"fmax" => lower.choose_number(FloatCond::Gt, a, b),
            _ if is_float => lower.operation(op, a.kind, [a, b]),
            _ => lower.binary(op, a, b),
        };
        let lanes = start.into_iter().chain([vector]).flat_map(|operand| &self.parts[operand.parts.range()]);
        let result = lanes.copied().reduce(|a, b| combine(&mut self.lower, a, b));
        Ok(result.map(|result| self.single(ty, result)))
    }

    /// `llvm.masked.*`. A lane that is switched off accesses a scratch slot instead, so that no branch is needed.
    pub(super) fn masked_access(&mut self, name: &[u8], ty: Ty, arguments: &[Operand]) -> Result<Option<Operand>> {
        // Before LLVM 22 the alignment is an argument.
        let (is_load, pointer, mask, value) = match (name, arguments) {
            (b"load" | b"gather", &([pointer, mask, value] | [pointer, _, mask, value])) => {
                (true, pointer, mask, value)
            }
            (b"store" | b"scatter", &([value, pointer, mask] | [value, pointer, _, mask])) => {
                (false, pointer, mask, value)
            }
            _ => return Ok(None),
        };
        let is_contiguous = matches!(name, b"load" | b"store");
        self.lane_type(value.ty)?;
        let pointers = self.file.types.with_lane(value.ty, Ty::POINTER).map_err(|message| self.error(message))?;
        let kind = self.part(value, 0).kind;
        let expected = [
            self.truth_type(value.ty)?,
            if is_contiguous { Ty::POINTER } else { pointers },
            if is_load { value.ty } else { Ty::VOID },
        ];
        if [mask.ty, pointer.ty, ty] != expected || kind == Kind::BOOL || kind != Kind::of(kind.ty) {
            return Ok(None);
        }
        let scratch = self.slot(kind.ty.bytes(), kind.ty.bytes());
        let loaded = self.build(value.ty, |reader, lane, part| {
            let [mut pointer, is_on, value] = [pointer, mask, value].map(|operand| reader.lane(operand, lane));
            let lower = &mut reader.lower;
            if is_contiguous {
                pointer = lower.binary_const(Op::Add, pointer, (part.bit_offset / 8).into());
            }
            let pointer = lower.select(is_on, pointer, scratch);
            if !is_load {
                lower.store(value, pointer.into(), MemFlags::default());
                return value;
            }
            let loaded = lower.load(kind, pointer.into(), MemFlags::default());
            lower.select(is_on, loaded, value)
        })?;
        Ok(Some(if is_load { loaded } else { Operand::VOID }))
    }
}

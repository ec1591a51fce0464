//! The two forms of a vector. A value with a name is *packed* into the IR's vectors if its type allows. An instruction
//! that has no rule for that form gets it lane by lane, and its result is packed again; folding removes the detour.
//!
//! A vector of `i1` is packed as a mask. Its type fixes the width of the lanes, which a phi needs, but an instruction
//! that reads it starts from the width in which it was computed.

use ir_core::{Op, Type};

use super::FunctionReader;
use super::operand::Operand;
use crate::cursor::Cursor;
use crate::error::Result;
use crate::lower::{Kind, Lanes, Packed, Scalar};
use crate::types::Ty;

impl<'a> FunctionReader<'a> {
    /// Parses a value, and leaves a vector packed if its type allows.
    #[inline]
    pub(super) fn whole_operand(&mut self, text: &mut Cursor<'a>, ty: Ty) -> Result<Operand> {
        if text.peek() == b'%' {
            return self.local_value(text, ty).map(|operand| self.settle(operand));
        }
        self.operand(text, ty).map(|constant| self.pack(constant))
    }

    /// Parses a type and a [`whole_operand`](Self::whole_operand).
    #[inline]
    pub(super) fn typed_whole_operand(&mut self, text: &mut Cursor<'a>) -> Result<Operand> {
        let ty = self.file.ty(text)?;
        self.whole_operand(text, ty)
    }

    pub(super) fn is_mask(&self, ty: Ty) -> bool {
        self.file.types.lane(ty) == Ty::I1
    }

    /// The vectors of an operand, if it is packed.
    pub(super) fn packed(&self, operand: Operand) -> Option<Packed> {
        let lanes = self.file.types[operand.ty].packed.filter(|_| operand.is_packed)?;
        let as_computed = self.computed_masks.get(&operand.parts.start).cloned();
        Some(
            as_computed
                .unwrap_or_else(|| Packed { lanes, parts: self.row(operand).iter().map(|it| it.value).collect() }),
        )
    }

    /// The value of the type `ty` that has these vectors.
    pub(super) fn packed_result(&mut self, ty: Ty, vector: Packed) -> Operand {
        let lanes = self.file.types[ty].packed.expect("only such a type has vectors");
        let parts = self.lower.resize_lanes(Op::Sext, &vector, lanes.ty).parts;
        let operand = self.operand_of_parts(ty, lanes, |_, part| parts[part]);
        if vector.lanes != lanes {
            self.computed_masks.insert(operand.parts.start, vector);
        }
        operand
    }

    pub(super) fn operand_of_parts(
        &mut self,
        ty: Ty,
        lanes: Lanes,
        mut make: impl FnMut(&mut Self, usize) -> ir_core::Value,
    ) -> Operand {
        let kind = Kind::of(lanes.part());
        let row: Vec<Scalar> = (0..lanes.part_count()).map(|part| Scalar { value: make(self, part), kind }).collect();
        Operand { is_packed: true, ..self.operand_of_row(ty, row) }
    }

    /// A value in the form that a name stands for.
    #[inline]
    pub(super) fn pack(&mut self, operand: Operand) -> Operand {
        match self.file.types[operand.ty].packed {
            Some(lanes) if !operand.is_packed => self.pack_lanes(operand, lanes),
            _ => operand,
        }
    }

    #[inline(never)]
    fn pack_lanes(&mut self, operand: Operand, lanes: Lanes) -> Operand {
        let (row, sign) = (self.row(operand).to_vec(), if self.is_mask(operand.ty) { u128::MAX } else { 1 });
        let known: Vec<Option<u128>> = row.iter().map(|lane| self.lower.known(lane.value)).collect();
        let mut vector = self.lower.packed_constant(lanes, |lane| known[lane].unwrap_or(0).wrapping_mul(sign));
        for (lane, scalar) in row.into_iter().enumerate().filter(|&(lane, _)| known[lane].is_none()) {
            let scalar = self.as_lane(scalar, lanes.ty);
            self.lower.set_lane(&mut vector, lane, scalar.value);
        }
        self.packed_result(operand.ty, vector)
    }

    /// An `i1` as a lane of a mask, and anything else as it is.
    pub(super) fn as_lane(&mut self, scalar: Scalar, ty: Type) -> Scalar {
        if scalar.kind == Kind::BOOL { self.lower.resize_signed(scalar, Kind::of(ty)) } else { scalar }
    }

    /// A lane of a packed value of the type `ty`.
    pub(super) fn packed_lane(&mut self, ty: Ty, vector: &Packed, lane: usize) -> Scalar {
        let scalar = self.lower.lane(vector, lane);
        if self.is_mask(ty) { self.lower.resize(scalar, Kind::BOOL) } else { scalar }
    }

    /// A value with one part for each lane.
    #[inline]
    pub(super) fn unpack(&mut self, operand: Operand) -> Operand {
        if operand.is_packed { self.unpack_lanes(operand) } else { operand }
    }

    #[inline(never)]
    fn unpack_lanes(&mut self, operand: Operand) -> Operand {
        let vector = self.packed(operand).expect("it is packed");
        let (known, kind) = (self.lower.known_lanes(&vector), self.file.types[self.file.types.lane(operand.ty)].scalar);
        let lane = |lane: usize| match (&known, kind) {
            (Some(known), Some(kind)) => self.lower.constant(kind, known[lane]),
            _ => self.packed_lane(operand.ty, &vector, lane),
        };
        let row: Vec<Scalar> = (0..vector.lanes.len).map(lane).collect();
        self.operand_of_row(operand.ty, row)
    }
}

//! The typing rules of operations on vectors.

use super::error::{Rule, require};
use super::typing::{Check, Kind, WORD, exists};
use crate::{FloatCond, IntCond, Op, Type, Typing};

const VECTOR: Kind = Kind(Type::is_vector, "a vector");
const INTS: Kind = Kind(|ty| ty.is_vector() && ty.lane().is_int(), "a vector of integers");
const FLOATS: Kind = Kind(|ty| ty.is_vector() && ty.lane().is_float(), "a vector of floats");
const BYTES: Kind = Kind(|ty| ty.is_vector() && ty.lane() == Type::I8, "a vector of i8");
const SHORTS: Kind = Kind(|ty| ty.is_vector() && ty.lane() == Type::I16, "a vector of i16");
const LONGS: Kind = Kind(|ty| ty.is_vector() && ty.lane() == Type::I64, "a vector of i64");
const PAIRS: Kind = Kind(|ty| INTS.0(ty) && ty.lane() != Type::I64, "a vector of i8, i16 or i32");
const WIDE_LANES: Kind = Kind(|ty| INTS.0(ty) && ty.lane() != Type::I8, "a vector of i16, i32 or i64");
const WHOLE: Kind = Kind(|ty| ty.is_vector() && ty.bits() == 256, "a vector of 256 bits");

impl Check<'_> {
    /// Checks an operation that only vectors have, or one of the others that yields a vector.
    pub(super) fn vector_operation(&self) -> Result<(), Rule> {
        let ty = self.node.ty;
        let converts = |from, to| self.yields_kind(to).and(self.operand_kind(0, from)).map(|from| from.lane().bits());
        match (self.node.op, self.node.op.typing()) {
            (_, Typing::Vector) => self.only_of_vectors(),
            (op, _) if op.unchecked_division().is_some() => self.scalar_rule(),
            (_, Typing::Int | Typing::Logic) => self.uniform(INTS),
            (_, Typing::Float) => self.uniform(FLOATS),
            (_, Typing::Shift) => {
                self.yields_kind(INTS).and(self.operand(0, ty))?;
                if self.body.ty(self.node.b()) == ty { Ok(()) } else { self.operand_kind(1, WORD).map(drop) }
            }
            (_, Typing::IntToFloat) => converts(INTS, FLOATS).map(drop),
            (_, Typing::FloatToInt) => converts(FLOATS, INTS).map(drop),
            (Op::Sext | Op::Zext, _) => {
                require(converts(INTS, INTS)? < ty.lane().bits(), "the result's lanes must be wider than the operand's")
            }
            (Op::Trunc, _) => require(
                converts(INTS, INTS)? > ty.lane().bits(),
                "the result's lanes must be narrower than the operand's",
            ),
            (Op::FloatConvert, _) => require(
                converts(FLOATS, FLOATS)? != ty.lane().bits(),
                "the result's lanes must be of the other float type",
            ),
            _ => self.scalar_rule(),
        }
    }

    pub(super) fn masked_access(&self, pointer: Type) -> Result<(), Rule> {
        let (op, ty) = (self.node.op, self.node.ty);
        if op == Op::MaskedStore {
            let stored = self.operand_kind(1, VECTOR)?;
            return self.shape(Type::Void, &[pointer, stored, stored.as_int()]);
        }
        require(op != Op::Gather || matches!(self.node.aux, 1 | 2 | 4 | 8), "the scale is 1, 2, 4 or 8")?;
        self.yields_kind(VECTOR)?;
        self.shape(ty, &[pointer, ty.as_int(), ty.as_int()][..self.operands.len()])
    }

    fn only_of_vectors(&self) -> Result<(), Rule> {
        use Op::*;
        let (node, ty) = (self.node, self.node.ty);
        let first = |kind| self.operand_kind(0, kind);
        let has_lane = |vector: Type| require(node.lane() < vector.lanes(), "the vector has no such lane");
        match node.op {
            VectorConst => {
                self.yields_kind(VECTOR)?;
                let halves = [node.a(), node.b()].map(|index| index.as_bits());
                halves.into_iter().try_for_each(|index| exists(index, self.body.wide_constants.len(), "constant"))
            }
            Splat => self.yields_kind(VECTOR).and(self.operand(0, ty.lane())),
            ExtractLane => first(VECTOR).and_then(|from| self.yields(from.lane()).and(has_lane(from))),
            InsertLane => self.yields_kind(VECTOR).and(self.shape(ty, &[ty, ty.lane()])).and(has_lane(ty)),
            Shuffle => {
                self.yields_kind(VECTOR).and(self.shape(ty, &[ty, ty, ty.as_int()]))?;
                require(self.body[node.c()].op == VectorConst, "the pattern must be a constant")
            }
            Swizzle | AesSubstitute | AesUnsubstitute | AesMix | AesUnmix => self.uniform(BYTES),
            ClMulEven => self.uniform(LONGS),
            Compress => self.yields_kind(VECTOR).and(self.shape(ty, &[ty, ty.as_int()])),
            Concat => self.yields_kind(WHOLE).and(self.shape(ty, &[ty.with_bits(128); 2])),
            LowHalf | HighHalf => self.yields(first(WHOLE)?.with_bits(128)),
            MaskICmp | MaskFCmp => {
                let (kind, conditions) =
                    if node.op == MaskICmp { (INTS, IntCond::ALL.len()) } else { (FLOATS, FloatCond::ALL.len()) };
                let from = first(kind)?;
                exists(node.aux.into(), conditions, "condition").and(self.shape(from.as_int(), &[from, from]))
            }
            BitSelect => self.yields_kind(VECTOR).and(self.shape(ty, &[ty.as_int(), ty, ty])),
            SAddSat | UAddSat | SSubSat | USubSat | UAverage => self.uniform(INTS),
            MulQ15 => self.uniform(SHORTS),
            SNarrow | UNarrow => {
                let from = first(WIDE_LANES)?;
                self.shape(from.with_lane_bits(from.lane().bits() / 2), &[from, from])
            }
            SAddPairs | UAddPairs | DotPairs => {
                let from = first(PAIRS)?;
                self.shape(from.with_lane_bits(from.lane().bits() * 2), &[from, from][..self.operands.len()])
            }
            SumDistances => first(BYTES).and_then(|from| self.shape(from.with_lane(Type::I64), &[from, from])),
            Bitmask => first(INTS).and(self.yields(Type::I32)),
            AnyTrue | AllTrue => first(INTS).and(self.yields(Type::Bool)),
            Reduce => {
                let op = Op::ALL.get(usize::from(node.aux)).filter(|op| op.is_reduction());
                let op = op.ok_or(Rule::Other("this operation cannot combine lanes"))?;
                self.yields(first(if op.typing() == Typing::Float { FLOATS } else { INTS })?.lane())
            }
            op => unreachable!("{op} is not an operation of vectors alone"),
        }
    }
}

//! How the operations on vectors are written. Lane-wise ones use the opcodes of scalars.

use ir_core::{Node, Op, Type};

use super::{Opcode, TextType, conditions};

/// The opcodes that combine lanes, each with that of its operation.
const REDUCTIONS: [(Opcode, Opcode); 7] = [
    (Opcode::ReduceAdd, Opcode::Add),
    (Opcode::ReduceMul, Opcode::Mul),
    (Opcode::ReduceAnd, Opcode::And),
    (Opcode::ReduceOr, Opcode::Or),
    (Opcode::ReduceXor, Opcode::Xor),
    (Opcode::ReduceMin, Opcode::Min),
    (Opcode::ReduceMax, Opcode::Max),
];

impl Opcode {
    /// Whether only vectors have the operation.
    pub(crate) const fn is_of_vectors(self) -> bool {
        self as u8 >= Opcode::Splat as u8
    }

    /// The node, without operands or a lane, that the opcode stands for when it takes or yields a vector. `operand` is
    /// the type of the first.
    pub(crate) fn on_vectors(self, result: TextType, operand: TextType) -> Option<Node> {
        let node = |op| Node::new(op, result.ty, &[]);
        let by_sign = |signed, unsigned| if result.is_signed { signed } else { unsigned };
        let arithmetic = |opcode: Opcode| {
            let meaning = opcode.arithmetic().filter(|_| opcode.overflow_tests().is_none())?;
            match result.ty.lane() {
                Type::F32 | Type::F64 => meaning.float,
                _ if result.is_signed => meaning.signed,
                _ => meaning.unsigned,
            }
        };
        if let Some((for_integers, for_floats)) = conditions(self) {
            return match operand.ty.lane().is_float() {
                true => Some(node(Op::MaskFCmp).with_float_cond(for_floats)),
                false => Some(node(Op::MaskICmp).with_int_cond(for_integers?[usize::from(!operand.is_signed)])),
            };
        } else if let Some(&(_, combiner)) = REDUCTIONS.iter().find(|reduction| reduction.0 == self) {
            return Some(node(Op::Reduce).with_reduction(arithmetic(combiner)?));
        }
        Some(node(match self {
            Opcode::Cond => Op::Select,
            Opcode::Sext => Op::Sext,
            Opcode::Zext => Op::Zext,
            Opcode::Trunc => Op::Trunc,
            Opcode::Bitcast => Op::Bitcast,
            Opcode::Int2Fp if operand.is_signed => Op::SIntToFloat,
            Opcode::Int2Fp => Op::UIntToFloat,
            Opcode::Fp2Int => by_sign(Op::FloatToSInt, Op::FloatToUInt),
            Opcode::Fp2IntSat => by_sign(Op::FloatToSIntSat, Op::FloatToUIntSat),
            Opcode::Fp2Fp => Op::FloatConvert,
            Opcode::Splat => Op::Splat,
            Opcode::ExtractLane => Op::ExtractLane,
            Opcode::InsertLane => Op::InsertLane,
            Opcode::Shuffle => Op::Shuffle,
            Opcode::Swizzle => Op::Swizzle,
            Opcode::Concat => Op::Concat,
            Opcode::LowHalf => Op::LowHalf,
            Opcode::HighHalf => Op::HighHalf,
            Opcode::BitSelect => Op::BitSelect,
            Opcode::AddSat => by_sign(Op::SAddSat, Op::UAddSat),
            Opcode::SubSat => by_sign(Op::SSubSat, Op::USubSat),
            Opcode::Average if !result.is_signed => Op::UAverage,
            Opcode::MulQ15 => Op::MulQ15,
            Opcode::MulAdd => Op::MulAdd,
            Opcode::Narrow => by_sign(Op::SNarrow, Op::UNarrow),
            Opcode::AddPairs => by_sign(Op::SAddPairs, Op::UAddPairs),
            Opcode::DotPairs => Op::DotPairs,
            Opcode::SumDistances => Op::SumDistances,
            Opcode::Bitmask => Op::Bitmask,
            Opcode::AnyTrue => Op::AnyTrue,
            Opcode::AllTrue => Op::AllTrue,
            _ => arithmetic(self)?,
        }))
    }
}

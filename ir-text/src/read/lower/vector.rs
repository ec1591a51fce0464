//! The pure statements that take or yield a vector. Their operands' types are left to the verifier.

use ir_core::{Op, OpClass, Value, Vector};

use super::Lowerer;
use crate::read::Result;
use crate::read::graph::{Id, Statement};
use crate::syntax::Opcode;

impl Lowerer<'_> {
    #[inline(never)]
    pub(super) fn vector_operation(&mut self, id: Id, statement: &Statement) -> Result<Value> {
        let (first, first_type) = self.any_operand(statement, 0)?;
        let node = statement.opcode.on_vectors(statement.ty, first_type).ok_or_else(|| {
            statement.fault(format!("there is no {} of {}", statement.opcode.name(), statement.ty.name(self.pointer)))
        })?;
        let (mut operands, arity) = ([first; 3], node.op.arity().unwrap_or(0));
        for (position, operand) in operands.iter_mut().enumerate().take(arity).skip(1) {
            *operand = self.any_operand(statement, position)?.0;
        }
        let node = node.with_operands(&operands[..arity]);
        Ok(match node.op {
            // Only the sign changes.
            Op::Bitcast if first_type.ty == node.ty => first,
            Op::ExtractLane | Op::InsertLane => {
                self.emitter.push(node.with_lane(self.graph.number(statement, arity) as usize))
            }
            op if op.class() == OpClass::Partial => {
                self.check_guard(id, statement).map(|()| self.emitter.push(node))?
            }
            _ => self.emitter.push(node),
        })
    }

    /// Whether a pure statement is an operation on vectors, rather than one that passes on a value of any type.
    #[inline(always)]
    pub(super) fn is_vector_operation(statement: &Statement) -> bool {
        use Opcode::*;
        statement.opcode.is_of_vectors()
            || (statement.ty.ty.is_vector()
                && !matches!(
                    statement.opcode,
                    Copy | Proto | Pi | Result | FrameAddr | VarAddr | TlsAddr | ArgVal | ArgRet
                ))
    }

    pub(super) fn vector_constant(&mut self, constant: &Statement) -> Value {
        let bits = Vector::from_fn(ir_core::Type::I32X8, |word| self.graph.number(constant, word).into());
        self.emitter.any_constant(constant.ty.ty, bits)
    }
}

//! Calls of the C library that the import makes itself, or makes rare.

use ir_core::{CallFlags, CalleeFlags, FloatCond, Node, Op, Probability, Signature, Type};

use super::FunctionReader;
use super::operand::{Class, Operand};
use crate::cursor::Name;
use crate::error::Result;
use crate::file::{Constant, GlobalId};
use crate::lower::{Kind, Scalar};
use crate::types::Ty;

impl FunctionReader<'_> {
    /// Calls a function for each lane: the one with an `f` after its name, if the first operand is a `float`.
    pub(super) fn call_math_library<const N: usize>(
        &mut self,
        name: &str,
        ty: Ty,
        operands: [Operand; N],
    ) -> Result<Operand> {
        self.require(operands[0].ty, Class::Float)?;
        let suffix = if self.part(operands[0], 0).kind.ty == Type::F32 { "f" } else { "" };
        let symbol = self.file.module.declare(&format!("{name}{suffix}"));
        let callee = self.materialize(self.lower.pointer, Constant::Address { symbol, addend: 0 });
        self.check_lanes(ty, &operands)?;
        self.build(ty, |reader, lane, part| {
            let lanes = operands.map(|operand| reader.part(operand, lane));
            let sig = reader.file.module.intern(&Signature::new(lanes.map(|lane| lane.kind.ty), [part.kind.ty]));
            reader.file.module[symbol].sig.get_or_insert(sig);
            reader.arguments.clear();
            reader.arguments.extend([callee].iter().chain(&lanes).map(|operand| operand.value));
            Scalar { value: reader.emit_call(sig, CallFlags::empty()), kind: part.kind }
        })
    }

    /// Whether a call is one of the C library's `sqrt` or `sqrtf`.
    #[inline]
    pub(super) fn is_square_root(&self, callee: GlobalId, signature: &Signature) -> bool {
        let ty = match self.file.globals[callee].name {
            Name::Text(b"sqrt") => Type::F64,
            Name::Text(b"sqrtf") => Type::F32,
            _ => return false,
        };
        !self.file.globals[callee].is_defined && *signature == Signature::new([ty], [ty])
    }

    /// Makes the call in `self.arguments` only for a negative argument. clang leaves it a call because it then sets
    /// `errno`; the result is the instruction's in any case.
    pub(super) fn square_root(&mut self, signature: Signature, ty: Ty) -> Operand {
        let argument = Scalar { value: self.arguments[1], kind: Kind::of(signature.result_type()) };
        let sig = self.file.finish_signature(signature, CalleeFlags::COLD);
        let zero = self.lower.constant(argument.kind, 0);
        let emitter = &mut self.lower.emitter;
        let is_negative = emitter.push(Node::fcmp(FloatCond::Lt, argument.value, zero.value));
        let (report, done) = (emitter.block(), emitter.block());
        emitter.terminate(
            Node::new(Op::Branch, Type::Void, &[is_negative]).with_probability(Probability::UNLIKELY),
            [report, done],
        );
        emitter.start(report);
        self.emit_call(sig, CallFlags::empty());
        self.lower.emitter.jump(done);
        self.continue_in(done);
        let root = self.lower.operation(Op::Sqrt, argument.kind, [argument]);
        self.single(ty, root)
    }
}

//! Calls and inline code.

use std::sync::Arc;

use ir_core::{CallFlags, CodeRef, EntityRef, Node, Op, Param, Passing, SigRef, Signature, Type, Value};

use super::Lowerer;
use crate::read::Result;
use crate::read::graph::{Marks, Statement};
use crate::syntax::{BUILTINS, Opcode, TextType, builtin_operand};

/// The position of the first argument among a call's operands.
const FIRST_ARGUMENT: usize = 2;

impl Lowerer<'_> {
    /// The prototype that an operand carries.
    pub(super) fn prototype_of(&self, user: &Statement, position: usize) -> Option<SigRef> {
        let callee = self.graph.input(user, position);
        match callee.opcode {
            Opcode::Func | Opcode::FuncAddress | Opcode::Builtin => Some(SigRef::from_u32(callee.extra)),
            Opcode::Proto => self.graph.number(callee, 1).checked_sub(1).map(SigRef::from_u32),
            _ => None,
        }
    }

    pub(super) fn call(&mut self, statement: &Statement) -> Result<Value> {
        let ty = statement.ty.ty;
        let value = if let Some(op) = self.builtin(statement) {
            let node = self.builtin_operation(statement, op, FIRST_ARGUMENT)?;
            self.emitter.push(node)
        } else {
            let node = self.call_node(statement, Op::Call)?;
            let call = self.emitter.push(node);
            for (index, result) in (0..).zip(&self.module[node.sig()].results).skip(1) {
                self.emitter.push(Node::new(Op::Result, result.ty, &[call]).with_index(index));
            }
            call
        };
        Ok(if ty == Type::Void { Value::NONE } else { value })
    }

    /// The operation that a call stands for: that of a `__builtin` callee, if all the types are the operation's.
    fn builtin(&self, call: &Statement) -> Option<Op> {
        let callee = Some(self.graph.input(call, 1)).filter(|callee| callee.opcode == Opcode::Builtin)?;
        let (_, op, ty) = BUILTINS[self.graph.number(callee, 0) as usize];
        let expected = (0..op.arity()?).map(|position| builtin_operand(op, ty, position, self.pointer));
        let written = self.graph.references(call).skip(FIRST_ARGUMENT).map(|argument| self.graph[argument].ty.ty);
        (call.ty.ty == ty && written.eq(expected)).then_some(op)
    }

    /// The `Call` or `TailCall` node of a statement.
    pub(super) fn call_node(&mut self, statement: &Statement, op: Op) -> Result<Node> {
        let callee = self.address(statement, 1)?;
        self.scratch.values.push(callee);
        let mut has_structs = false;
        for position in FIRST_ARGUMENT..statement.operand_count as usize {
            let argument = self.graph.input(statement, position);
            let value = if matches!(argument.opcode, Opcode::ArgVal | Opcode::ArgRet) {
                has_structs = true;
                self.address(&{ *argument }, 0)?
            } else {
                self.any_operand(statement, position)?.0
            };
            self.scratch.values.push(value);
        }

        // A function without a result drops that of its tail call.
        let is_dropped = op == Op::TailCall && self.module[self.sig].results.is_empty();
        let result = if is_dropped { TextType::VOID } else { statement.ty };
        let prototype = self.prototype_of(statement, 1);
        let sig = match prototype {
            Some(sig) if !has_structs && self.fits(&self.module[sig], result) => sig,
            _ => self.signature_of_call(statement, prototype, result),
        };
        let mut flags = CallFlags::empty();
        flags.set(CallFlags::INLINE, statement.marks.contains(Marks::INLINE));
        flags.set(CallFlags::NO_INLINE, statement.marks.contains(Marks::NO_INLINE));
        flags.set(CallFlags::STACK_MAP, statement.marks.contains(Marks::STACK_MAP));
        flags.set(CallFlags::MAY_CALL, op == Op::TailCall && !statement.marks.contains(Marks::GUARANTEED));
        let ty = if op == Op::Call { result.ty } else { Type::Void };
        Ok(self.with_values(op, ty).with_sig(sig).with_call_flags(flags))
    }

    /// Whether a signature has the types of the arguments in the scratch values, and this result.
    fn fits(&self, signature: &Signature, result: TextType) -> bool {
        let (params, arguments) = (&signature.params[..], &self.scratch.values[1..]);
        let body = self.emitter.body();
        signature.result_type() == result.ty
            && params.len() == arguments.len()
            && params.iter().zip(arguments).all(|(param, &argument)| param.ty == body.ty(argument))
    }

    /// Arguments go by their own types. Where the prototype agrees on the width, it says how they are extended.
    fn signature_of_call(&mut self, call: &Statement, prototype: Option<SigRef>, result: TextType) -> SigRef {
        let plain = Signature::default();
        let prototype = prototype.map_or(&plain, |sig| &self.module[sig]);
        let signature = &mut self.scratch.signature;
        signature.params.clear();
        for (index, argument) in self.graph.references(call).skip(FIRST_ARGUMENT).map(|id| &self.graph[id]).enumerate()
        {
            let layout = || Arc::new(self.graph.layouts[argument.extra as usize].clone());
            signature.params.push(match (argument.opcode, prototype.params.get(index)) {
                (Opcode::ArgVal, _) => Param { ty: self.pointer, passing: Passing::Struct(layout()) },
                (Opcode::ArgRet, _) => Param { ty: self.pointer, passing: Passing::StructResult(layout()) },
                (_, Some(param)) if param.ty == argument.ty.ty => param.clone(),
                _ => argument.ty.param(),
            });
        }
        signature.results.clear();
        if prototype.result_type() == result.ty {
            signature.results.extend(prototype.results.iter().cloned());
        } else if result != TextType::VOID {
            signature.results.push(result.param());
        }
        signature.variadic_from = prototype.variadic_from.map(|named| named.min(signature.params.len() as u32));
        (signature.convention, signature.flags) = (prototype.convention, prototype.flags);
        self.module.intern(signature)
    }

    pub(super) fn inline_code(&mut self, statement: &Statement) -> Result<Value> {
        for position in 1..statement.operand_count as usize {
            let (value, _) = self.any_operand(statement, position)?;
            self.scratch.values.push(value);
        }
        let code = CodeRef::from_u32(statement.extra);
        let node = self.with_values(Op::InlineCode, statement.ty.ty).with_code(code);
        let value = self.emitter.push(node);
        for (index, &(ty, _)) in (0..).zip(&self.module.inline_code()[code].outputs).skip(1) {
            self.emitter.push(Node::new(Op::Result, ty, &[value]).with_index(index));
        }
        Ok(if node.ty == Type::Void { Value::NONE } else { value })
    }

    /// The value of a `RESULT`, whose node was made with its call.
    pub(super) fn extra_result(&mut self, statement: &Statement) -> Result<Value> {
        if !matches!(self.graph.input(statement, 0).opcode, Opcode::Call | Opcode::Code) {
            return Err(statement.fault("the first operand of RESULT must be a CALL or a CODE"));
        }
        let (call, _) = self.any_operand(statement, 0)?;
        let index = self.graph.number(statement, 1);
        let value = Value::new(call.index() + index as usize);
        match self.emitter.body().nodes().get(value.index()) {
            Some(node) if index == 0 || node.op == Op::Result && node.a() == call => {
                self.require_result(statement, node.ty).map(|()| value)
            }
            _ => Err(statement.fault(format!("its operand has no result number {index}"))),
        }
    }
}

//! Chained statements, calls aside: memory, the stack, variable arguments, registers and guards.

use std::sync::Arc;

use ir_core::machine::Reg;
use ir_core::{GuardExit, Node, Op, Ordering, Param, Passing, RmwOp, Signature, SlotData, Type, Value};

use super::Lowerer;
use crate::read::Result;
use crate::read::graph::{Id, Marks, Statement};
use crate::syntax::{DEFAULT_ALLOCA_ALIGN, Opcode, TextType, builtin_operand, default_slot_align};

impl Lowerer<'_> {
    /// Lowers a chained statement, and returns its value if it has one.
    #[inline(always)]
    pub(super) fn effect(&mut self, id: Id, statement: &Statement) -> Result<Value> {
        let (ty, flags) = (statement.ty.ty, statement.memory);
        let flags_if = |is_volatile| if is_volatile { flags.volatile() } else { flags };
        let node = match statement.opcode {
            Opcode::Load | Opcode::LoadVolatile => {
                Node::load(ty, self.address(statement, 1)?, 0, flags_if(statement.opcode != Opcode::Load))
            }
            Opcode::Store | Opcode::StoreVolatile => {
                let (address, (value, _)) = (self.address(statement, 1)?, self.any_operand(statement, 2)?);
                return Ok(self.push_void(Node::store(address, 0, value, flags_if(statement.opcode != Opcode::Store))));
            }
            Opcode::VarLoad | Opcode::VarLoadVolatile => {
                let address = self.variable(statement, 1)?;
                let held = self.graph.input(statement, 1).ty;
                if ty != held.ty && ty.bytes() > held.ty.bytes() {
                    return Err(self.wrong_result(statement, held.name(self.pointer)));
                }
                Node::load(ty, address, 0, flags_if(statement.opcode != Opcode::VarLoad))
            }
            Opcode::VarStore | Opcode::VarStoreVolatile => {
                let address = self.variable(statement, 1)?;
                let value = self.operand(statement, 2, self.graph.input(statement, 1).ty.ty)?;
                return Ok(self.push_void(Node::store(
                    address,
                    0,
                    value,
                    flags_if(statement.opcode != Opcode::VarStore),
                )));
            }
            Opcode::Call => return self.call(statement),
            _ => return self.rare_effect(id, statement),
        };
        Ok(self.emitter.push(node))
    }

    /// Appends a node whose statement must not be used as a value.
    #[inline(always)]
    fn push_void(&mut self, node: Node) -> Value {
        self.emitter.push(node);
        Value::NONE
    }

    #[inline(never)]
    fn rare_effect(&mut self, id: Id, statement: &Statement) -> Result<Value> {
        let ty = statement.ty.ty;
        let node = match statement.opcode {
            Opcode::TailCall if self.tail_call == Id::NULL => {
                self.tail_call = id;
                return Ok(Value::NONE);
            }
            Opcode::TailCall => return Err(self.unfinished_tail_call()),
            Opcode::Snapshot => return Ok(Value::NONE),
            Opcode::VaEnd => return self.address(statement, 1).map(|_| Value::NONE),
            Opcode::Alloca => return self.alloca(statement),
            Opcode::Code => return self.inline_code(statement),
            Opcode::AFree => Node::new(Op::StackFree, ty, &[self.resized(statement, 1, self.pointer)?]),
            Opcode::BlockBegin => Node::new(Op::StackSave, ty, &[]),
            Opcode::BlockEnd => Node::new(Op::StackRestore, ty, &[self.address(statement, 1)?]),
            Opcode::Tls => match [1, 2].map(|position| self.graph.number(statement, position) as i32) {
                [offset, -1] => Node::thread_word(ty, None, offset),
                [table_offset, offset] => Node::thread_word(ty, Some(table_offset), offset),
            },
            Opcode::Trap => Node::new(Op::Trap, ty, &[]),
            Opcode::VaStart => Node::new(Op::VaStart, ty, &[self.address(statement, 1)?]),
            Opcode::VaCopy => Node::new(Op::VaCopy, ty, &[self.address(statement, 1)?, self.address(statement, 2)?]),
            Opcode::VaArg if self.graph.number(statement, 2) == 0 => {
                Node::new(Op::VaArg, ty, &[self.address(statement, 1)?])
            }
            Opcode::VaArg => {
                let passing = Passing::Struct(Arc::new(self.graph.layouts[statement.extra as usize].clone()));
                let mut signature = Signature::default();
                signature.params.push(Param { ty: self.pointer, passing });
                Node::new(Op::VaArgStruct, ty, &[self.address(statement, 1)?]).with_sig(self.module.intern(&signature))
            }
            Opcode::Guard | Opcode::GuardNot => self.guard(statement)?,
            Opcode::ExitCall => {
                let ty = if ty == Type::Void { Type::I32 } else { ty };
                Node::new(Op::ExitCall, ty, &[self.address(statement, 1)?])
            }
            Opcode::RLoad => Node::new(Op::ReadReg, ty, &[]).with_reg(self.register(statement, 1, ty)?),
            Opcode::RStore => {
                let (value, TextType { ty: held, .. }) = self.any_operand(statement, 1)?;
                Node::new(Op::WriteReg, ty, &[value]).with_reg(self.register(statement, 2, held)?)
            }
            Opcode::MemCopy => self.builtin_operation(statement, Op::MemCopy, 1)?,
            Opcode::MemMove => self.builtin_operation(statement, Op::MemMove, 1)?,
            Opcode::MemFill => self.builtin_operation(statement, Op::MemFill, 1)?,
            _ => self.atomic(statement)?.with_ordering(Ordering::ALL[statement.extra as usize]),
        };
        let value = self.emitter.push(node);
        Ok(if ty == Type::Void { Value::NONE } else { value })
    }

    /// The node for an operation that a builtin can stand for, whose operands start at `first`.
    pub(super) fn builtin_operation(&mut self, statement: &Statement, op: Op, first: usize) -> Result<Node> {
        let (ty, mut operands) = (statement.ty.ty, [Value::default(); 3]);
        for (position, operand) in operands.iter_mut().enumerate().take(op.arity().unwrap_or(0)) {
            *operand = self.operand(statement, first + position, builtin_operand(op, ty, position, self.pointer))?;
        }
        let node = Node::new(op, ty, &operands);
        Ok(if op.is_pure() { node } else { node.with_mem_flags(statement.memory) })
    }

    fn atomic(&mut self, statement: &Statement) -> Result<Node> {
        let ty = statement.ty.ty;
        if statement.opcode == Opcode::Fence {
            return Ok(Node::new(Op::Fence, ty, &[]));
        }
        let address = self.address(statement, 1)?;
        Ok(match statement.opcode {
            Opcode::AtomicLoad => Node::new(Op::AtomicLoad, ty, &[address]),
            Opcode::AtomicStore => Node::new(Op::AtomicStore, ty, &[address, self.any_operand(statement, 2)?.0]),
            Opcode::AtomicRmw => Node::new(Op::AtomicRmw, ty, &[address, self.operand(statement, 2, ty)?])
                .with_rmw_op(RmwOp::ALL[self.graph.number(statement, 3) as usize]),
            Opcode::AtomicCas => Node::new(
                Op::AtomicCas,
                ty,
                &[address, self.operand(statement, 2, ty)?, self.operand(statement, 3, ty)?],
            ),
            opcode => unreachable!("{} has been handled", opcode.name()),
        })
    }

    /// The address of the `VAR` that an operand names. Its slot is made at its first use.
    #[inline(always)]
    pub(super) fn variable(&mut self, user: &Statement, position: usize) -> Result<Value> {
        let variable = self.graph.input(user, position);
        if variable.opcode == Opcode::Var && variable.extra != 0 {
            return Ok(Value::from_u32(variable.extra - 1));
        }
        self.new_variable(user, position)
    }

    #[inline(never)]
    fn new_variable(&mut self, user: &Statement, position: usize) -> Result<Value> {
        let id = self.graph.operand(user, position);
        if self.graph[id].opcode != Opcode::Var {
            return Err(self.wrong_operand(user, position, "a VAR"));
        }
        let size = self.graph[id].ty.ty.bytes();
        let address = self.slot_address(SlotData { size, align: size });
        self.graph[id].extra = address.as_u32() + 1;
        Ok(address)
    }

    fn slot_address(&mut self, data: SlotData) -> Value {
        self.emitter.slot_address(data, self.pointer)
    }

    fn alloca(&mut self, statement: &Statement) -> Result<Value> {
        self.require_result(statement, self.pointer)?;
        let align = Some(statement.extra).filter(|&align| align != 0);
        let size = self.graph.input(statement, 1);
        // An `AFREE` may be meant for any `ALLOCA` whose writer did not know about slots.
        let may_be_fixed = !statement.marks.contains(Marks::DYNAMIC) && (align.is_some() || !self.graph.frees_stack);
        if may_be_fixed && self.start == self.graph.starts[0] && size.opcode == Opcode::Number && size.ty.ty.is_int() {
            let size = self.graph.bits(size).try_into().unwrap_or(u32::MAX);
            return Ok(self.slot_address(SlotData { size, align: align.unwrap_or(default_slot_align(size)) }));
        }
        let size = self.resized(statement, 1, self.pointer)?;
        Ok(self
            .emitter
            .push(Node::new(Op::Alloca, self.pointer, &[size]).with_align(align.unwrap_or(DEFAULT_ALLOCA_ALIGN))))
    }

    /// The register that holds a `ty` under a number. Float registers start at 8 on x86, at 16 on x86-64 and at 32 on
    /// AArch64, so the type and the number together tell which one is meant.
    fn register(&self, statement: &Statement, position: usize, ty: Type) -> Result<Reg> {
        match (self.graph.number(statement, position), ty.is_float_or_vector()) {
            (number @ 0..32, false) => Ok(Reg::int(number as u8)),
            (number @ 8..64, true) => Ok(Reg::float((number - (1 << number.ilog2())) as u8)),
            (number, _) => Err(statement.fault(format!("there is no register {number} for a value of this type"))),
        }
    }

    fn guard(&mut self, statement: &Statement) -> Result<Node> {
        let operands =
            [self.integer_condition(statement, 1, statement.opcode == Opcode::GuardNot)?, self.address(statement, 2)?];
        self.scratch.values.extend(operands);
        self.add_snapshot(statement)?;
        let exit = if self.prototype_of(statement, 2).is_some() { GuardExit::TailCall } else { GuardExit::Jump };
        Ok(self.with_values(Op::Guard, Type::Void).with_guard_exit(exit))
    }

    /// Appends the values of the `SNAPSHOT` that an exit follows, if any, to the scratch values. A null becomes zero.
    pub(super) fn add_snapshot(&mut self, exit: &Statement) -> Result<()> {
        let snapshot = *self.graph.input(exit, 0);
        for position in 1..if snapshot.opcode == Opcode::Snapshot { snapshot.operand_count as usize } else { 0 } {
            let value = match self.graph.operand(&snapshot, position) {
                Id::NULL => self.emitter.constant(self.pointer, 0),
                _ => self.any_operand(&snapshot, position)?.0,
            };
            self.scratch.values.push(value);
        }
        Ok(())
    }
}

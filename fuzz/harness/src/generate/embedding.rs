//! Guards, and the operations that only machine code can run. Those are compiled and checked, but never reached.

use ir_core::machine::{Reg, RegSet};
use ir_core::{CodeEffect, GuardExit, InlineCode, Node, NodeWriter, Op, Passing, Signature, Symbol, Type, Value};

use super::function::Function;
use super::signatures::Effects;

/// The first of three integer registers that no C convention preserves, so that naming one does not pin it.
const FIRST_INT: u8 = if cfg!(target_arch = "riscv64") { 10 } else { 0 };
const INT_REGISTERS: [Reg; 2] = [Reg::int(FIRST_INT + 1), Reg::int(FIRST_INT + 2)];
/// The width of a float register.
const FLOAT_BITS: u32 = if cfg!(target_arch = "riscv64") { 64 } else { 128 };
const FLOAT_REGISTER: Reg = Reg::float(1);

impl Function<'_, '_> {
    /// A guard that holds, or one that may fail and then returns through another function.
    pub(super) fn guard(&mut self) {
        if self.can_return_through_guard() && self.one_in(2) {
            let (a, b) = (self.condition(), self.condition());
            let holds = if self.one_in(2) { a } else { self.binary(Op::Or, a, b) };
            return self.returning_guard(holds);
        }
        let (holds, target, state) = (self.always(true), self.exit_address(), self.state());
        let node = self.list_node(Op::Guard, Type::Void, [holds, target].into_iter().chain(state));
        let id = self.exit_id();
        self.push(node.with_guard_exit(GuardExit::Jump).with_exit_id(id));
    }

    /// Like traps, ids are only for the programs that not every writer has to print.
    fn exit_id(&mut self) -> u32 {
        if self.program.fenced.is_some() { self.pick(&[0, 1, u32::MAX]) } else { 0 }
    }

    pub(super) fn can_return_through_guard(&self) -> bool {
        let has_struct_result =
            self.signature.params.iter().any(|param| matches!(param.passing, Passing::StructResult(_)));
        self.signature.results.len() <= 1 && !has_struct_result && self.signature.convention == ir_core::Convention::C
    }

    pub(super) fn returning_guard(&mut self, holds: Value) {
        let handler = self.exit_handler();
        let target = self.symbol_address(handler);
        let node = self.list_node(Op::Guard, Type::Void, [holds, target]);
        let id = self.exit_id();
        self.push(node.with_guard_exit(GuardExit::TailCall).with_exit_id(id));
    }

    /// A function without parameters that returns constants in this one's stead.
    fn exit_handler(&mut self) -> Symbol {
        let module = &mut self.program.module;
        let symbol = module.declare_local(&format!("handler_{}", module.symbols().len()));
        let signature = Signature { results: self.signature.results.clone(), ..Signature::default() };
        let (mut handler, _) = Function::new(self.program, symbol, signature, Effects::None, &[]);
        let results: Vec<Value> =
            self.signature.results.iter().map(|result| handler.some_constant(result.ty)).collect();
        let node = handler.list_node(Op::Return, Type::Void, results);
        handler.terminate(node, &[]);
        handler.finish();
        symbol
    }

    fn exit_address(&mut self) -> Value {
        if self.one_in(2) { self.symbol_address(self.symbol) } else { self.word(0x1234_5670) }
    }

    fn state(&mut self) -> Vec<Value> {
        let types: Vec<Type> = (0..self.pick(&[0, 1, 3, 20])).map(|_| self.program.ty()).collect();
        types.into_iter().map(|ty| self.leaf(ty)).collect()
    }

    /// Something on a path that is never taken.
    pub(super) fn unexecuted(&mut self) {
        let never = self.always(false);
        self.when(never, |f| {
            f.statements();
            match f.below(if f.program.style.is_plain { 4 } else { 10 }) {
                0 => f.terminate(Node::new(Op::Unreachable, Type::Void, &[]), &[]),
                1 => _ = f.node(Op::Trap, Type::Void, &[]),
                2 => f.endless_loop(),
                3 => {
                    let (target, state) = (f.exit_address(), f.state());
                    let node = f.list_node(Op::Leave, Type::Void, [target].into_iter().chain(state));
                    let id = f.exit_id();
                    f.terminate(node.with_exit_id(id), &[]);
                }
                4 => f.use_registers(),
                5 => f.inline_code(),
                6 => {
                    let table_offset = (cfg!(windows) || f.one_in(2)).then_some(16);
                    for node in [
                        Node::new(Op::FrameAddr, Type::POINTER, &[]),
                        Node::thread_word(Type::POINTER, table_offset, 8),
                    ] {
                        let word = f.push(node);
                        f.observe(word);
                    }
                }
                7 => {
                    let handler = f.exit_address();
                    let number = f.node(Op::ExitCall, Type::I32, &[handler]);
                    f.observe(number);
                }
                8 => f.give_up(),
                _ => f.extra_entry(),
            }
        });
    }

    fn endless_loop(&mut self) {
        let (outer, inner) = (self.label(), self.label());
        self.jump(outer);
        self.start_open(outer);
        self.jump(inner);
        self.start_open(inner);
        self.statements();
        let condition = self.condition();
        if self.one_in(2) { self.branch(condition, inner, outer) } else { self.jump(inner) }
    }

    fn register_for(&mut self, ty: Type) -> Reg {
        if ty.is_float_or_vector() { FLOAT_REGISTER } else { self.pick(&INT_REGISTERS) }
    }

    fn register_type(&mut self) -> Type {
        self.program.ty_where(|ty| ty.bits() <= if ty.is_float_or_vector() { FLOAT_BITS } else { Type::POINTER.bits() })
    }

    fn use_registers(&mut self) {
        let ty = self.register_type();
        let (from, to) = (self.register_for(ty), self.register_for(ty));
        let old = self.push(Node::new(Op::ReadReg, ty, &[]).with_reg(from));
        let new = self.changed(old);
        self.push(Node::new(Op::WriteReg, Type::Void, &[new]).with_reg(to));
    }

    pub(super) fn inline_code(&mut self) {
        let (input, output) = (self.register_type(), self.register_type());
        let mut code = InlineCode {
            inputs: vec![(input, self.register_for(input))],
            outputs: vec![(output, self.register_for(output))],
            clobbers: RegSet::of(&[Reg::int(FIRST_INT), Reg::float(0)]),
            effect: self.pick(&CodeEffect::ALL[..if self.program.style.is_specialized { 3 } else { 1 }]),
            ..InlineCode::default()
        };
        let operand = self.leaf(input);
        let node = if code.can_float() {
            // It may move to where it runs, so the interpreter must know what it does.
            code.outputs = code.inputs.clone();
            Node::new(Op::PureCode, input, &[operand; 2])
        } else {
            self.list_node(Op::InlineCode, output, [operand])
        };
        let node = node.with_code(self.program.module.add_inline_code(code));
        let result = self.push(node);
        self.observe(result);
    }

    /// An entry point that uses nothing from before it.
    fn extra_entry(&mut self) {
        let (next, entry) = (self.label(), self.label());
        let number = self.out.body().nodes().len() as u32;
        self.terminate(Node::new(Op::Entry, Type::Void, &[]).with_index(number), &[next, entry]);
        self.start(entry);
        self.node(Op::Trap, Type::Void, &[]);
        self.terminate(Node::new(Op::Unreachable, Type::Void, &[]), &[]);
        self.start(next);
    }
}

//! Small functions with guards among their effects, which are inlined. Where a guard of a copy fails, the callee starts again.
//!
//! They and their exit handlers count in one place, so whatever happens twice, or is not undone, shows.

use ir_core::{GuardExit, Inlining, IntCond, MemFlags, Node, NodeWriter, Op, Signature, Symbol, Type, Value};

use super::function::{CHECKSUM, Function};
use super::signatures::{Callee, Effects};
use super::{Program, add_data, data};

const COUNTERS_SIZE: usize = 8;

#[derive(Clone, Copy)]
enum Step {
    Guard,
    Read,
    Count,
    Call,
    Branch,
    Return,
}

/// What the methods of a program share.
struct Class {
    counters: Symbol,
    handler: Symbol,
    methods: Vec<Callee>,
}

impl Program<'_> {
    pub(super) fn add_methods(&mut self) {
        let counters = add_data(&mut self.module, "counters", data(vec![0; COUNTERS_SIZE], true));
        let mut class = Class { counters, handler: self.module.declare_local("method_handler"), methods: Vec::new() };
        let (mut handler, _) = Function::new(self, class.handler, Signature::new([], [Type::I32]), Effects::Any, &[]);
        handler.carried.push(handler.out.constant(Type::I32, 1));
        handler.method_step(&class, Step::Count, &[]);
        handler.return_checksum();
        handler.finish();
        for number in 0..self.choices.pick(&[2, 1, 3]) {
            let symbol = self.module.declare_local(&format!("method_{number}"));
            self.module[symbol].inlining = self.choices.pick(&[Inlining::Always, Inlining::ByCost]);
            let signature = Signature::new([Type::I32], [Type::I32]);
            let mut steps = vec![Step::Guard, Step::Guard, Step::Read, Step::Call, Step::Branch];
            steps.extend([Step::Count; 2].into_iter().filter(|_| self.choices.one_in(2)));
            let (mut f, params) = Function::new(self, symbol, signature.clone(), Effects::Any, &[]);
            f.carried.push(params[0]);
            for _ in 0..f.pick(&[3, 2, 5, 7]) {
                let step = f.pick(&steps);
                f.method_step(&class, step, &steps);
            }
            f.return_checksum();
            let (cost, pointers, unaliased) = (f.finish(), Vec::new(), Vec::new());
            class.methods.push(Callee { symbol, signature, pointers, unaliased, effects: Effects::Any, cost });
        }
        self.callees.extend(class.methods);
    }
}

impl Function<'_, '_> {
    /// A branch has some of the `inner` steps.
    fn method_step(&mut self, class: &Class, step: Step, inner: &[Step]) {
        let value = self.carried[CHECKSUM];
        match step {
            Step::Guard => {
                let (holds, target) = (self.tests_bits(IntCond::Ne, 3), self.symbol_address(class.handler));
                let node = self.list_node(Op::Guard, Type::Void, [holds, target]);
                self.push(node.with_guard_exit(GuardExit::TailCall));
            }
            Step::Read | Step::Count => {
                let (ty, address) = (self.pick(&[Type::I32, Type::I8, Type::I16]), self.symbol_address(class.counters));
                let offset = (self.below(COUNTERS_SIZE / ty.bytes() as usize) as u32 * ty.bytes()) as i32;
                let old = self.push(Node::load(ty, address, offset, MemFlags::default()));
                if matches!(step, Step::Count) {
                    let new = self.binary_const(Op::Add, old, 0x0301);
                    self.push(Node::store(address, offset, new, MemFlags::default()));
                }
                let old = self.resize(Op::Zext, Type::I32, old);
                self.carried[CHECKSUM] = self.binary(Op::Add, value, old);
            }
            Step::Call => {
                let Some(callee) = self.program.choices.recent(&class.methods) else { return };
                let (sig, target) = (self.program.module.intern(&callee.signature), self.symbol_address(callee.symbol));
                let call = self.list_node(Op::Call, Type::I32, [target, value]).with_sig(sig);
                self.carried[CHECKSUM] = self.push(call);
                self.cost += callee.cost;
            }
            Step::Branch if !inner.is_empty() => {
                let is_taken = self.tests_bits(IntCond::Eq, 1);
                self.when(is_taken, |f| {
                    for _ in 0..f.pick(&[1, 2, 0]) {
                        let step = f.pick(inner);
                        f.method_step(class, step, &[]);
                    }
                    let last = f.pick(&[Step::Return, Step::Read]);
                    f.method_step(class, last, &[]);
                });
            }
            Step::Branch => {}
            Step::Return => self.return_checksum(),
        }
    }

    /// Compares some bits of the checksum with a constant.
    fn tests_bits(&mut self, cond: IntCond, mask: u128) -> Value {
        let (shift, expected) = (self.below(4), self.below(mask as usize + 1) as u128);
        let bits = self.binary_const(Op::And, self.carried[CHECKSUM], mask << shift);
        self.icmp_const(cond, bits, expected << shift)
    }

    fn return_checksum(&mut self) {
        let node = self.list_node(Op::Return, Type::Void, [self.carried[CHECKSUM]]);
        self.terminate(node, &[]);
    }
}

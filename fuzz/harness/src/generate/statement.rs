//! Statements: what a function does between its entry and its return.

use ir_core::{MemFlags, Node, NodeWriter, Op, Type, Value};

use super::function::{CHECKSUM, FIRST_FREE, Function, Item};
use super::signatures::Effects;
use super::{add_data, data};

macro_rules! statements {
    ($($name:ident $weight:literal $method:ident,)*) => {
        /// A kind of statement.
        #[derive(Clone, Copy)]
        pub(super) enum Statement { $($name,)* }

        impl Statement {
            /// Every kind, once for each time that it should be drawn.
            pub(super) const ALL: &[Statement] = &{
                let kinds = [$((Statement::$name, $weight),)*];
                let mut all = [kinds[0].0; 0 $(+ $weight)*];
                let (mut kind, mut copies, mut next) = (0, 0, 0);
                while next < all.len() {
                    all[next] = kinds[kind].0;
                    (next, copies) = (next + 1, copies + 1);
                    if copies == kinds[kind].1 {
                        (kind, copies) = (kind + 1, 0);
                    }
                }
                all
            };

            fn write(self, function: &mut Function) {
                match self { $(Statement::$name => function.$method(),)* }
            }
        }
    };
}

statements! {
    Observe 6 observe_expression,
    Assign 5 assign,
    Shuffle 2 shuffle,
    Pressure 1 pressure,
    Declare 2 declare_variable,
    Write 3 write_variable,
    Store 4 store,
    Update 2 update_memory,
    Slot 1 declare_array,
    Scoped 2 scoped_slots,
    Retype 1 retype,
    Derive 2 derive_pointer,
    Block 1 block_operation,
    Atomic 1 atomic,
    Specialized 1 specialized,
    Alloca 1 alloca,
    Allocation 1 allocation,
    NullCheck 1 null_check,
    If 5 if_else,
    Twins 2 twin_accesses,
    Exit 2 early_exit,
    Switch 2 switch,
    Tangle 1 tangle,
    Counted 3 counted_loop,
    Array 2 array_loop,
    Straight 5 straight_loop,
    Rows 2 rows,
    Bits 1 bit_loop,
    While 1 while_loop,
    Structs 1 structs,
    Chain 1 chain_of_tests,
    Recursion 1 tail_recursion,
    Call 4 call,
    Library 1 library_call,
    Guard 1 guard,
    Speculate 1 speculate,
    Trapping 1 trapping,
    Unexecuted 1 unexecuted,
}

impl Function<'_, '_> {
    pub(super) fn statement(&mut self) {
        if self.program.style.exceptions.is_some() && self.one_in(4) {
            return self.exceptional();
        }
        let is_unusual = self.one_in(self.program.style.variety);
        let statement = match self.below(4) {
            // Without these, little would be observed.
            0 => self.pick(&[Statement::Observe, Statement::Assign]),
            _ if is_unusual => self.pick(Statement::ALL),
            _ => self.program.choices.pick(&self.program.style.statements),
        };
        statement.write(self);
    }

    /// A few nested statements.
    pub(super) fn statements(&mut self) {
        self.depth += 1;
        let count = self.below(if self.depth < 5 { 6 - self.depth } else { 1 });
        for _ in 0..count {
            if !self.is_spent() {
                self.statement();
            }
        }
        self.depth -= 1;
    }

    /// Makes a value part of the outcome.
    pub(super) fn observe(&mut self, value: Value) {
        let value = self.with_known_bits(value);
        if self.effects == Effects::Any && !self.one_in(3) {
            self.observe_in_memory(value);
        } else {
            let (word, sum) = (self.as_word(value), self.binary_const(Op::Rotl, self.carried[CHECKSUM], 7));
            self.carried[CHECKSUM] = self.binary(Op::Add, sum, word);
        }
    }

    /// Stores a value in a data object of its own.
    pub(super) fn observe_in_memory(&mut self, value: Value) {
        let cell = data(vec![0; self.type_of(value).bytes() as usize], true);
        let cell = add_data(&mut self.program.module, "seen", cell);
        let address = self.symbol_address(cell);
        self.push(Node::store(address, 0, value, MemFlags::default()));
    }

    /// An `I64` that depends on every bit of a value.
    fn as_word(&mut self, value: Value) -> Value {
        match self.type_of(value) {
            Type::I128 => {
                let high = self.binary_const(Op::LShr, value, 64);
                let [low, high] = [value, high].map(|half| self.resize(Op::Zext, Type::I64, half));
                let high = self.binary_const(Op::Rotl, high, 3);
                self.binary(Op::Sub, low, high)
            }
            ty if ty.is_vector() => {
                let digest = self.digest(value);
                self.as_word(digest)
            }
            ty if ty.is_float() => {
                let bits = self.node(Op::Bitcast, Type::int(ty.bits()).expect("a float is 32 or 64 bits"), &[value]);
                self.as_word(bits)
            }
            _ => {
                let extension = self.pick(&[Op::Zext, Op::Sext]);
                self.resize(extension, Type::I64, value)
            }
        }
    }

    pub(super) fn observe_expression(&mut self) {
        let (ty, depth) = (self.program.ty(), 1 + self.below(3));
        let value = self.expression(ty, depth);
        self.observe(value);
    }

    pub(super) fn free_position(&mut self) -> usize {
        FIRST_FREE + self.below(self.free_count)
    }

    /// An operation with a constant, which is left out if that is 0.
    pub(super) fn unless_zero(&mut self, op: Op, value: Value, bits: u128) -> Value {
        if bits == 0 { value } else { self.binary_const(op, value, bits) }
    }

    /// Gives a carried value a new one, which often depends on the old.
    pub(super) fn assign(&mut self) {
        let position = self.free_position();
        let old = self.carried[position];
        self.carried[position] = self.changed(old);
    }

    /// A value of the same type that often depends on this one.
    pub(super) fn changed(&mut self, old: Value) -> Value {
        let ty = self.type_of(old);
        let depth = self.below(3);
        let other = self.second_operand(ty, depth);
        let op = match ty.lane() {
            _ if self.one_in(3) => return other,
            Type::Bool => self.pick(&[Op::Xor, Op::And, Op::Or]),
            Type::F32 | Type::F64 => self.pick(&[Op::FAdd, Op::FMul, Op::FSub, Op::FMax]),
            _ => self.pick(&[Op::Add, Op::Add, Op::Xor, Op::Sub, Op::Mul, Op::And, Op::Or, Op::SMax, Op::UMin]),
        };
        let new = self.binary(op, old, other);
        if ty.is_vector() && ty.lane().is_float() { self.with_known_lanes(new) } else { new }
    }

    /// Exchanges or copies carried values, which makes the cycles and lost copies of phi resolution.
    fn shuffle(&mut self) {
        for _ in 0..=self.below(4) {
            let (a, b) = (self.free_position(), self.free_position());
            if self.type_of(self.carried[a]) != self.type_of(self.carried[b]) {
                self.scope.push(Item::Value(self.carried[a]));
            } else if self.one_in(4) {
                self.carried[a] = self.carried[b];
            } else {
                self.carried.swap(a, b);
            }
        }
    }

    /// Keeps more values alive across some statements than there are registers.
    fn pressure(&mut self) {
        let mut values = Vec::new();
        for _ in 0..self.program.choices.between(4, 36) {
            let ty = self.program.ty();
            let value = self.leaf(ty);
            values.push(self.unary(Op::Opaque, value));
        }
        self.scope.extend(values.iter().map(|&value| Item::Value(value)));
        self.statements();
        values.into_iter().for_each(|value| self.observe(value));
    }
}

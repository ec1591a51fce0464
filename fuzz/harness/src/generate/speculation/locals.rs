//! Boxed locals: phis whose entries are boxed here, come from outside, or are of another kind.

use ir_core::eval::from_f64;
use ir_core::{IntCond, NodeWriter, Op, Type, Value};

use super::Region;
use super::scheme::Kind;
use crate::generate::function::Item;

/// A carried word, and the kind that it is expected to have.
#[derive(Clone, Copy)]
pub(super) struct Local {
    pub position: usize,
    kind: Kind,
}

impl Region<'_, '_, '_> {
    pub(super) fn declare_locals(&mut self) {
        for _ in 0..self.pick(&[1, 2, 3, 6]) {
            let kind = if self.scheme.float.is_some() && self.one_in(3) { Kind::Float } else { Kind::Int };
            let first = self.fresh_word(kind);
            let position = self.carry(first);
            self.locals.push(Local { position, kind });
        }
    }

    pub(super) fn observe_locals(&mut self) {
        for local in self.locals.clone() {
            let word = self.carried[local.position];
            if !self.one_in(4) {
                self.observe(word);
            }
        }
    }

    fn fresh_word(&mut self, kind: Kind) -> Value {
        if self.takes_risk() {
            return self.word_of_other_kind(kind);
        }
        let int = self.int;
        let value = match self.scheme.float.filter(|_| kind == Kind::Float) {
            Some(float) if self.scheme.canonicalizes => self.leaf(float),
            Some(float) => self.ordinary_float(float),
            None if self.takes_risk() => self.leaf(int),
            None => {
                let small = self.pick(&[0, 1, 5, int.mask()]);
                self.maybe_hidden(int, small)
            }
        };
        if self.one_in(2) { self.hidden_word(kind, value) } else { self.boxed(kind, value) }
    }

    /// A float that makes no NaN of any other.
    fn ordinary_float(&mut self, ty: Type) -> Value {
        let number = self.pick(&[1.5, -0.25, 3.0, -1e30]);
        self.maybe_hidden(ty, from_f64(ty, number))
    }

    pub(super) fn some_word(&mut self) -> Value {
        let local = self.f.pick(&self.locals);
        self.carried[local.position]
    }

    /// The integer in a local, or else a term.
    pub(super) fn some_int(&mut self) -> Value {
        match self.f.pick(&self.locals) {
            Local { position, kind: Kind::Int } if self.one_in(2) => {
                self.checked_unboxed(Kind::Int, self.carried[position])
            }
            _ => self.term(),
        }
    }

    pub(super) fn change_local(&mut self) {
        let Local { position, kind } = self.f.pick(&self.locals);
        let old = self.carried[position];
        self.carried[position] = match self.below(10) {
            0..=4 if kind == Kind::Float => self.float_arithmetic(old),
            0 | 1 if self.scheme.has_low_tags() => self.tagged_arithmetic(old),
            0..=4 => {
                let operand = self.some_int();
                self.int_arithmetic(old, operand)
            }
            5 => {
                let other = self.f.pick(&self.locals);
                if other.kind == kind { std::mem::replace(&mut self.carried[other.position], old) } else { old }
            }
            6 => {
                let (condition, new) = (self.some_condition(), self.fresh_word(kind));
                self.select(condition, new, old)
            }
            7 => {
                let (condition, new) = (self.some_condition(), self.fresh_word(kind));
                self.when_else(condition, old, |_| new)
            }
            _ => self.by_kind(kind, old),
        };
    }

    /// Adds an integer to some local.
    pub(super) fn accumulate(&mut self, operand: Value) {
        match self.f.pick(&self.locals) {
            Local { position, kind: Kind::Int } => {
                self.carried[position] = self.int_arithmetic(self.carried[position], operand)
            }
            _ => self.observe(operand),
        }
    }

    pub(super) fn int_arithmetic(&mut self, word: Value, operand: Value) -> Value {
        let old = if self.one_in(8) { self.unboxed(Kind::Int, word) } else { self.checked_unboxed(Kind::Int, word) };
        self.scope.push(Item::Value(old));
        let new = match self.below(4) {
            0 => {
                let op = self.pick(&[Op::Add, Op::Xor, Op::SMax, Op::And]);
                self.binary(op, old, operand)
            }
            1 => self.changed(old),
            _ => {
                let operand = if self.takes_risk() { operand } else { self.binary_const(Op::And, operand, 3) };
                let (op, test) = if self.takes_risk() { self.checked_operation() } else { (Op::Add, Op::SAddOverflow) };
                let overflows = self.node(test, Type::Bool, &[old, operand]);
                self.check_not(overflows);
                self.binary(op, old, operand)
            }
        };
        let word = self.boxed(Kind::Int, new);
        if self.scheme.word == self.int && self.one_in(4) {
            let back = self.unboxed(Kind::Int, word);
            let fits = self.icmp(IntCond::Eq, back, new);
            self.check(fits);
        }
        word
    }

    /// Adds or subtracts without unboxing, as a low tag allows.
    fn tagged_arithmetic(&mut self, old: Value) -> Value {
        let (operand, tag) = (self.term_operand(), self.scheme.tag(Kind::Int));
        let other = if self.one_in(3) { self.some_word() } else { self.boxed(Kind::Int, operand) };
        let [first, second] = [old, other].map(|word| self.has_tag(Kind::Int, word));
        let are_ints = self.binary(Op::And, first, second);
        self.check(are_ints);
        let untagged = self.unless_zero(Op::Sub, other, tag);
        let (op, test) = self.pick(&[(Op::Add, Op::SAddOverflow), (Op::Sub, Op::SSubOverflow)]);
        let overflows = self.node(test, Type::Bool, &[old, untagged]);
        if self.one_in(2) {
            self.check_not(overflows);
        }
        self.binary(op, old, untagged)
    }

    fn float_arithmetic(&mut self, word: Value) -> Value {
        let old = self.checked_unboxed(Kind::Float, word);
        // The bits of a computed NaN are unspecified, so only a scheme that replaces them may make one.
        let new = if self.scheme.canonicalizes {
            self.changed(old)
        } else {
            let (op, ty) = (self.pick(&[Op::FAdd, Op::FMul, Op::FSub]), self.type_of(old));
            let operand = self.ordinary_float(ty);
            self.binary(op, old, operand)
        };
        self.boxed(Kind::Float, new)
    }

    /// Branches on the tag in place of a check. A word of another kind stays as it is, or is replaced.
    fn by_kind(&mut self, kind: Kind, old: Value) -> Value {
        let (has_tag, fallback) = (self.has_tag(kind, old), if self.one_in(2) { old } else { self.fresh_word(kind) });
        let (taken, after) = (self.label(), self.label());
        let position = self.carry(fallback);
        self.branch(has_tag, taken, after);
        self.start(taken);
        let value = self.unboxed(kind, old);
        let new = self.unary(if kind == Kind::Float { Op::FNeg } else { Op::Not }, value);
        self.carried[position] = self.boxed(kind, new);
        self.jump(after);
        self.start(after);
        self.carried.pop().expect("it was pushed above")
    }
}

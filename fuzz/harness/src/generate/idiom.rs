//! The shapes that rewrite rules and instruction selection look for, which chance alone would seldom make.
//!
//! Each is a template in postfix form. A slight change at random turns some into near misses.

use ir_core::{FloatCond, IntCond, Node, Op, Type, Value};

use super::function::Function;

/// One step of a template.
#[derive(Clone, Copy)]
enum Step {
    /// Values that are the same throughout the template.
    X,
    Y,
    /// A constant that is the same throughout.
    C,
    /// Any constant.
    Any,
    Number(i8),
    /// The width less one.
    Top,
    /// A shift count that is the same throughout, and what it leaves of the width.
    Count,
    Rest,
    Apply(Op),
    /// Any comparison.
    Compare,
    Equal,
    /// Truncates and extends again.
    Narrow,
    /// Turns a `Bool` into 0 or 1.
    Widen,
}

use Op::*;
use Step::*;

#[rustfmt::skip]
const INTEGERS: &[&[Step]] = &[
    // Address arithmetic.
    &[X, Y, Number(2), Apply(Shl), Apply(Add), Any, Apply(Add)],
    &[X, Number(3), Apply(Shl), X, Apply(Add)],
    &[X, C, Apply(Add), Y, Any, Apply(Add), Apply(Add)],
    &[X, C, Apply(Add), Any, Apply(Mul)],
    &[X, C, Apply(Mul), X, Apply(Add)],
    &[X, Y, Apply(Mul), X, Apply(Add)],
    &[X, X, Y, Apply(Mul), Apply(Sub)],
    // Terms that cancel.
    &[X, Y, Apply(Add), Y, Apply(Sub)],
    &[X, Y, Apply(Sub), Y, Apply(Add)],
    &[X, X, Y, Apply(Sub), Apply(Sub)],
    &[X, Y, Apply(Xor), X, Apply(Xor)],
    &[X, Y, Apply(Or), X, Apply(And)],
    &[C, X, Apply(Sub), Any, Apply(Add)],
    &[X, Apply(Not), Number(1), Apply(Add)],
    &[X, Apply(Neg), Y, Apply(Neg), Apply(Mul)],
    &[X, Apply(Not), Y, Apply(Not), Apply(And)],
    // Rotations, fields and single bits.
    &[X, Count, Apply(Shl), X, Rest, Apply(LShr), Apply(Or)],
    &[X, Count, Apply(Shl), Y, Rest, Apply(LShr), Apply(Or)],
    &[X, Y, Apply(Shl), X, Y, Apply(Neg), Apply(LShr), Apply(Or)],
    &[X, Y, Top, Apply(And), Apply(Shl)],
    &[X, Count, Apply(Shl), Count, Apply(AShr)],
    &[X, Count, Apply(Shl), Count, Apply(LShr)],
    &[X, Count, Apply(LShr), Count, Apply(Shl)],
    &[X, Count, Apply(LShr), Any, Apply(And)],
    &[X, C, Apply(And), Y, C, Apply(Not), Apply(And), Apply(Or)],
    &[X, X, Number(-1), Apply(Add), Apply(And)],
    &[X, X, Number(-1), Apply(Add), Apply(Xor)],
    &[X, X, Apply(Neg), Apply(And)],
    &[X, X, X, Apply(Neg), Apply(And), Apply(Sub)],
    &[X, Y, Apply(Not), Apply(And)],
    &[X, Number(1), Y, Apply(Shl), Apply(Or)],
    &[X, Number(1), Y, Apply(Shl), Apply(Not), Apply(And)],
    &[X, Number(1), Y, Apply(Shl), Number(-1), Apply(Add), Apply(And)],
    &[X, Top, Apply(AShr), X, Apply(Xor), X, Top, Apply(AShr), Apply(Sub)],
    &[X, Narrow, Y, Narrow, Apply(Mul)],
    &[X, Narrow, Any, Apply(Add), Narrow],
    &[X, Y, Narrow, Number(1), Apply(Shl), Apply(Add)],
    // Selections.
    &[X, Y, Compare, X, Y, Apply(Select)],
    &[X, C, Compare, X, C, Apply(Select)],
    &[X, Number(0), Compare, X, Apply(Neg), X, Apply(Select)],
    &[X, Y, Apply(Sub), Number(0), Compare, Y, X, Apply(Sub), X, Y, Apply(Sub), Apply(Select)],
    &[X, C, Compare, Any, X, Apply(Select)],
    &[X, C, Compare, C, X, Any, Apply(SMax), Apply(Select)],
    &[X, C, Compare, X, Any, Apply(UMin), C, Apply(Select)],
    &[X, Y, Compare, Number(-1), Number(0), Apply(Select)],
    &[X, Y, Compare, X, Number(1), Apply(Add), X, Apply(Select)],
    &[X, Number(0), Equal, Top, X, Apply(Clz), Apply(Select)],
    &[X, Y, Compare, Widen, X, Apply(Add)],
    &[X, Y, Compare, Widen, Apply(Neg)],
    // Checked and multi-word arithmetic.
    &[X, Y, Apply(SAddOverflow), C, X, Y, Apply(Add), Apply(Select)],
    &[X, C, Apply(USubOverflow), Y, X, C, Apply(Sub), Apply(Select)],
    &[X, Y, Apply(SMulOverflow), X, X, Y, Apply(Mul), Apply(Select)],
    &[X, Y, Apply(UMulOverflow), X, X, Y, Apply(Mul), Apply(Select)],
    &[X, Y, Apply(Add), Y, C, X, Y, Apply(UAddOverflow), Apply(AddCarry), Apply(Xor)],
    &[X, Y, Apply(Sub), Y, C, X, Y, Apply(USubOverflow), Apply(SubBorrow), Apply(Xor)],
    &[X, Y, Apply(UMulHigh), X, Y, Apply(Mul), Apply(Xor)],
    &[X, Number(7), Apply(SDiv), X, Number(7), Apply(SRem), Apply(Add)],
];

#[rustfmt::skip]
const TESTS: &[&[Step]] = &[
    &[X, Number(-6), Apply(SRem), Number(0), Equal],
    &[X, Number(3), Apply(SRem), Number(0), Equal],
    &[X, Number(10), Apply(URem), Number(0), Equal],
    &[X, Y, Apply(And), Number(0), Compare],
    &[X, C, Apply(And), Number(0), Equal],
    &[X, C, Apply(And), C, Equal],
    &[X, Number(1), Y, Apply(Shl), Apply(And), Number(0), Equal],
    &[X, Y, Apply(LShr), Number(1), Apply(And), Number(0), Equal],
    &[X, Y, Apply(Sub), Number(0), Compare],
    &[X, C, Apply(Add), Any, Compare],
    &[X, Y, Apply(Add), X, Compare],
    &[X, Narrow, Any, Compare],
    &[X, Narrow, Y, Narrow, Compare],
    &[X, Narrow, X, Equal],
    &[X, C, Compare, X, Any, Compare, Apply(And)],
    &[X, Y, Compare, X, Y, Compare, Apply(Or)],
    &[X, Y, Compare, Widen, Number(0), Equal],
    &[X, Y, Compare, C, Any, Apply(Select), C, Compare],
    &[X, Y, Apply(SAddOverflow)],
    &[X, C, Apply(UAddOverflow), Apply(Not)],
    &[X, C, Apply(SMulOverflow)],
];

#[rustfmt::skip]
const FLOATS: &[&[Step]] = &[
    &[X, Y, Compare, X, Y, Apply(Select)],
    &[X, C, Compare, C, X, Apply(Select)],
    &[X, Number(0), Compare, X, Apply(FNeg), X, Apply(Select)],
    &[X, Y, Compare, Apply(Not), Y, X, Apply(Select)],
    &[X, Y, Apply(FMul), X, Apply(FAdd)],
    &[X, Y, Apply(FNeg), Apply(FAdd)],
    &[Number(0), X, Apply(FSub)],
    &[X, X, Apply(FSub)],
    &[X, Apply(FNeg), Apply(FAbs)],
    &[X, Number(4), Apply(FDiv)],
    &[X, Narrow],
];

impl Function<'_, '_> {
    pub(super) fn idiom(&mut self, ty: Type) -> Value {
        if ty == Type::Bool {
            return self.test_idiom();
        }
        let template = self.pick(if ty.is_float() { FLOATS } else { INTEGERS });
        self.expand(template, ty)
    }

    pub(super) fn test_idiom(&mut self) -> Value {
        let ty = self.program.ty_where(|ty| ty.is_int() || ty.is_float());
        let template = if ty.is_float() { &[X, Y, Compare] } else { self.pick(TESTS) };
        self.expand(template, ty)
    }

    fn expand(&mut self, template: &[Step], ty: Type) -> Value {
        let (x, y, c) = (self.leaf(ty), self.leaf(ty), self.some_constant(ty));
        let width = u128::from(ty.bits());
        let count = self.below(width as usize) as u128;
        let changed = if self.one_in(4) { self.below(template.len()) } else { usize::MAX };
        let mut stack = Vec::new();
        for (position, &step) in template.iter().enumerate() {
            let value = match if position == changed { self.vary(step) } else { step } {
                X => x,
                Y => y,
                C => c,
                Any => self.some_constant(ty),
                Number(n) if ty.is_float() => self.out.constant(ty, ir_core::eval::from_f64(ty, n.into())),
                Number(n) => self.out.constant(ty, n as u128),
                Top => self.out.constant(ty, width - 1),
                Count => self.out.constant(ty, count),
                Rest => self.out.constant(ty, width - count),
                Apply(op) => {
                    let operands = stack.split_off(stack.len() - op.arity().expect("it is pure"));
                    self.apply(op, operands)
                }
                step @ (Compare | Equal) => {
                    let operands = stack.split_off(stack.len() - 2);
                    let node = match step {
                        Compare if ty.is_float() => Node::fcmp(self.pick(FloatCond::ALL), operands[0], operands[1]),
                        Compare => Node::icmp(self.pick(IntCond::ALL), operands[0], operands[1]),
                        _ => Node::icmp(self.pick(&IntCond::ALL[..2]), operands[0], operands[1]),
                    };
                    self.push(node)
                }
                Narrow => self.narrow(stack.pop().expect("the template has an operand")),
                Widen => self.resize(Zext, ty, stack.pop().expect("the template has an operand")),
            };
            stack.push(value);
        }
        stack[0]
    }

    /// Another step that fits in the same place, and is as safe.
    fn vary(&mut self, step: Step) -> Step {
        const ARITHMETIC: [Op; 9] = [Add, Sub, Mul, And, Or, Xor, Shl, LShr, AShr];
        match step {
            X | Y | C | Count | Rest | Top => self.pick(&[X, Y, Any]),
            Number(n) if n != 7 => Any,
            Apply(op) if ARITHMETIC.contains(&op) => Apply(self.pick(&ARITHMETIC)),
            other => other,
        }
    }

    fn apply(&mut self, op: Op, mut operands: Vec<Value>) -> Value {
        let ty = match op.typing() {
            ir_core::Typing::IntTest => Type::Bool,
            _ => self.type_of(operands[usize::from(op == Select)]),
        };
        if ty == Type::Bool && matches!(op, Add | Sub | Mul | Shl | LShr | AShr) {
            return self.node(Xor, ty, &operands);
        }
        if op.typing() == ir_core::Typing::Shift {
            operands[1] = self.resize(Zext, ty.at_most(Type::I64), operands[1]);
        } else if op.is_commutative() && self.one_in(3) {
            operands.swap(0, 1);
        }
        self.node(op, ty, &operands)
    }

    fn narrow(&mut self, value: Value) -> Value {
        let ty = self.type_of(value);
        if ty.is_float() {
            let other = self.node(FloatConvert, if ty == Type::F32 { Type::F64 } else { Type::F32 }, &[value]);
            return self.node(FloatConvert, ty, &[other]);
        }
        let (narrow, extension) =
            (self.program.ty_where(|to| to.is_int_or_bool() && to.bits() < ty.bits()), self.pick(&[Zext, Sext]));
        let truncated = self.resize(extension, narrow, value);
        self.resize(extension, ty, truncated)
    }
}

//! Vectors as GNU C's. An operation that has no operator there is written lane by lane.

use std::fmt::Write;

use ir_core::eval::{self, Scalars};
use ir_core::{Node, Op, Type, Value, Vector, VectorOp};

use super::expression;
use super::types::scalar;

pub(super) fn constant(ty: Type, bits: Vector) -> String {
    let lanes: Vec<String> = bits.lanes(ty).map(|lane| expression::constant(ty.lane(), lane)).collect();
    format!("(({ty}){{{}}})", lanes.join(", "))
}

/// The statement that gives `value` the result of an operation.
pub(super) fn statement(value: Value, operation: &VectorOp, operands: [&str; 3]) -> String {
    use Op::*;
    let (node, from) = (&operation.node, operation.operands[0]);
    if matches!(node.op, Add | Sub | Mul | And | Or | Xor | Not | Neg | FAdd | FSub | FMul | FDiv | Select | Bitcast) {
        return format!("{value} = {};", expression::pure(node, from, operands));
    }
    let mut lanes = Lanes { types: operation.operands, operands, text: String::new(), count: 0 };
    let results: Vec<String> =
        (0..node.ty.lanes()).map(|it| format!("t{}", eval::lane(&mut lanes, operation, it))).collect();
    format!("{{\n{}        {value} = ({}){{{}}};\n    }}", lanes.text, scalar(node.ty), results.join(", "))
}

/// Computes lanes in variables. A scalar is the number of its variable.
struct Lanes<'a> {
    types: [Type; 3],
    operands: [&'a str; 3],
    text: String,
    count: usize,
}

impl Lanes<'_> {
    fn declare(&mut self, ty: Type, expression: &str) -> usize {
        self.count += 1;
        _ = writeln!(self.text, "        {} t{} = {expression};", scalar(ty), self.count);
        self.count
    }
}

impl Scalars for Lanes<'_> {
    type Scalar = usize;

    fn constant(&mut self, ty: Type, bits: u128) -> usize {
        self.declare(ty, &expression::constant(ty, bits & ty.mask()))
    }

    fn operand(&mut self, position: usize, lane: usize) -> usize {
        let (ty, whole) = (self.types[position], self.operands[position]);
        self.declare(ty.lane(), &if ty.is_vector() { format!("{whole}[{lane}]") } else { whole.into() })
    }

    fn compute(&mut self, node: Node, from: Type, operands: &[usize]) -> usize {
        let [a, b, c] = &[0, 1, 2].map(|position| operands.get(position).map_or(String::new(), |it| format!("t{it}")));
        self.declare(node.ty, &expression::pure(&node, from, [a, b, c]))
    }
}

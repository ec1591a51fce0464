//! Vectors of 256 bits. Expansion has left only the operations that join and part their halves.

use ir_core::{Node, Op, Value, Vector};

use super::{Halves, Split};

impl Split<'_> {
    pub(super) fn vector_constant(&mut self, value: Value) -> Halves {
        let mut halves = self.body.vector_constant(value).unwrap_or_default();
        self.each_half(self.body.ty(value), |split, ty| {
            let constant = split.out.any_constant(ty, halves);
            halves = Vector::from_halves([halves.halves()[1], 0]);
            constant
        })
    }

    pub(super) fn rearrange(&mut self, node: Node) -> Option<Halves> {
        let a = self.halves[node.a()];
        Some(match node.op {
            Op::LowHalf => Halves::whole(a.low),
            Op::HighHalf => Halves::whole(a.high),
            Op::Concat => Halves { low: a.low, high: self.halves[node.b()].low },
            _ => return None,
        })
    }
}

//! Recognizes the test by which a loop counts.

use ir_core::eval::compare_ints;
use ir_core::{Block, Body, IntCond, Op, Value};

use super::scan::Scan;
use crate::implication::Comparison;

/// A loop with one latch goes on while a counter, perhaps truncated, compares so with a bound.
#[derive(Clone, Copy)]
pub struct Count {
    /// The block that ends in the test, and the position of its successor in the loop.
    pub block: Block,
    pub way_in: usize,
    pub phi: Value,
    /// What each trip adds to the phi.
    pub step: i64,
    /// Whether the test sees the phi with the step added.
    pub tests_next: bool,
    pub cond: IntCond,
    pub bound: Value,
}

impl Count {
    /// Matches the branch that ends a block of the loop.
    pub fn at(body: &Body, scan: &Scan, block: Block) -> Option<Count> {
        let way_in = scan.staying_way(body, block)?;
        let test = Comparison::of(body, body[body.terminator(block)].a())?.with_outcome(way_in == 0);
        let sides = [(test.left, test.cond, test.right), (test.right, test.cond.swapped(), test.left)];
        sides.into_iter().find_map(|(tested, cond, bound)| {
            let counter = if body[tested].op == Op::Trunc { body[tested].a() } else { tested };
            let phi = if body[counter].op == Op::Add { body[counter].a() } else { counter };
            (body[phi].op == Op::Phi && body.holds(scan.header, phi)).then_some(())?;
            let &[_, next] = body.operands(&body[phi]) else { return None };
            let sum = &body[next];
            (sum.op == Op::Add && sum.a() == phi && sum.ty.bits() <= 64 && [phi, next].contains(&counter))
                .then_some(())?;
            let step = sum.ty.signed(body.constant(sum.b())?) as i64;
            Some(Count { block, way_in, phi, step, tests_next: counter == next, cond, bound })
        })
    }

    /// How often the test is made, if that is a constant up to `limit`.
    pub fn tests(&self, body: &Body, limit: u32) -> Option<u32> {
        let (first, bound) = (body.constant(body.operands(&body[self.phi])[0])?, body.constant(self.bound)?);
        let ty = body.ty(self.bound);
        let after = |steps: u32| first.wrapping_add((i128::from(self.step) * i128::from(steps)) as u128) & ty.mask();
        (1..=limit).find(|&test| !compare_ints(self.cond, ty, after(test - u32::from(!self.tests_next)), bound))
    }
}

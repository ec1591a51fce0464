//! Trip counts: recognizes the exit test that compares an induction variable with a bound.

use ir_core::eval::compare_ints;
use ir_core::{Block, Body, Draft, IntCond, NodeWriter, Op, Value};

use super::induction;
use super::scan::Scan;
use crate::implication::Comparison;

const MAX_STEP: u64 = 1 << 16;

/// A loop with one latch goes on while a counter, perhaps truncated, compares so with a bound.
#[derive(Clone, Copy)]
pub(super) struct ExitTest {
    /// The block that ends in the test, and the position of its successor in the loop.
    pub block: Block,
    pub way_in: usize,
    pub phi: Value,
    /// What each trip adds to the phi.
    pub step: i64,
    /// What the test sees added to the phi.
    pub lead: i64,
    pub tested: Value,
    pub cond: IntCond,
    pub bound: Value,
}

impl ExitTest {
    /// Matches the branch that ends a block of the loop.
    pub(super) fn at(body: &Body, scan: &Scan, block: Block) -> Option<ExitTest> {
        let way_in = scan.staying_way(body, block)?;
        let test = Comparison::of(body, body[body.terminator(block)].a())?.with_outcome(way_in == 0);
        let sides = [(test.left, test.cond, test.right), (test.right, test.cond.swapped(), test.left)];
        sides.into_iter().find_map(|(tested, cond, bound)| {
            let counter = if body[tested].op == Op::Trunc { body[tested].a() } else { tested };
            let (phi, lead) = match &body[counter] {
                sum if sum.op == Op::Add => (sum.a(), sum.ty.signed(body.constant(sum.b())?) as i64),
                _ => (counter, 0),
            };
            (body[phi].op == Op::Phi && body.holds(scan.header, phi)).then_some(())?;
            Some(ExitTest { block, way_in, phi, step: induction::step(body, phi)?, lead, tested, cond, bound })
        })
    }

    /// Whether modest steps take the counter towards the bound.
    pub(super) fn nears_bound(&self) -> bool {
        use IntCond::*;
        let is_ahead = match self.cond {
            Slt | Ult | Sle | Ule => self.step > 0,
            Sgt | Ugt | Sge | Uge => self.step < 0,
            Eq | Ne => self.cond == Ne && self.step != 0,
        };
        is_ahead && self.step.unsigned_abs() <= MAX_STEP
    }

    /// Pushes a number of times that the loop is sure to go on, if it [nears its bound](Self::nears_bound) and the
    /// first test sees `tested`. It is exact, or one less, unless the counter wraps.
    pub(super) fn push_least_repeats(&self, draft: &mut Draft, tested: Value, bound: Value) -> Value {
        let (low, high) = if self.step > 0 { (tested, bound) } else { (bound, tested) };
        let distance = draft.binary(Op::Sub, high, low);
        let mut steps = draft.binary_const(Op::UDiv, distance, self.step.unsigned_abs().into());
        if matches!(self.cond, IntCond::Sle | IntCond::Ule | IntCond::Sge | IntCond::Uge) {
            steps = draft.binary_const(Op::Add, steps, 1);
        }
        let (goes_on, none) = (draft.icmp(self.cond, tested, bound), draft.constant(draft.ty(bound), 0));
        draft.select(goes_on, steps, none)
    }

    /// How many trips the input expects, if it says.
    pub(super) fn expected_trips(&self, body: &Body) -> Option<f32> {
        let first = body[body.terminator(self.block)].probability();
        Some(if self.way_in == 0 { first.complement() } else { first }.fraction()?.recip())
    }

    /// How often the test is made, if that is a constant up to `limit`.
    pub(super) fn tests(&self, body: &Body, limit: u32) -> Option<u32> {
        let (first, bound) = (body.constant(body.operands(&body[self.phi])[0])?, body.constant(self.bound)?);
        let ty = body.ty(self.bound);
        let ahead = |steps: u32| i128::from(self.lead) + i128::from(self.step) * i128::from(steps);
        let tested = |test: u32| first.wrapping_add(ahead(test - 1) as u128) & ty.mask();
        (1..=limit).find(|&test| !compare_ints(self.cond, ty, tested(test), bound))
    }
}

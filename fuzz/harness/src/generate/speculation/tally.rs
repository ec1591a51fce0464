//! Counts of some of a loop's trips. They start and step like its counter, or just enough higher to overtake it.

use ir_core::{IntCond, NodeWriter, Op, Type, Value};

use super::Region;
use super::trips::Source;

#[derive(Clone, Copy)]
pub(super) struct Tally {
    /// Its place among the carried values.
    position: usize,
    counter: Source,
    pace: Source,
}

impl Region<'_, '_, '_> {
    /// Starts one for a counter that has a first value and a step.
    pub(super) fn start_tally(&mut self, counter: Source, first: Value, pace: Source) -> Tally {
        let lead = self.pick(&[0, 0, 0, 1, u128::MAX, 3]);
        let first = self.unless_zero(Op::Add, first, lead);
        Tally { position: self.carry(first), counter, pace }
    }

    pub(super) fn step_tally(&mut self, Tally { position, counter, pace }: Tally) {
        let (old, counter, condition) = (self.carried[position], self.read(counter), self.some_condition());
        let cond = self.pick(&[IntCond::Sle, IntCond::Slt, IntCond::Ule]);
        let trails = self.written_somehow(cond, old, counter);
        self.observe(trails);

        let (int, excess) = (self.int, self.pick(&[0, 0, 0, 1]));
        let step = if self.one_in(2) { self.read(pace) } else { self.constant(int, 1) };
        let step = self.unless_zero(Op::Add, step, excess);
        let checked_sum = |region: &mut Self, step| {
            let overflows = region.node(Op::SAddOverflow, Type::Bool, &[old, step]);
            region.check_not(overflows);
            region.binary(Op::Add, old, step)
        };
        match self.below(4) {
            0 => {
                let step = self.convert(Op::Zext, int, condition);
                self.carried[position] = checked_sum(self, step);
            }
            1 => {
                let sum = checked_sum(self, step);
                self.carried[position] = self.select(condition, sum, old);
            }
            _ => {
                let (counted, skipped, after) = (self.label(), self.label(), self.label());
                self.branch(condition, counted, skipped);
                self.start(skipped);
                self.jump(after);
                self.start(counted);
                self.carried[position] = checked_sum(self, step);
                self.jump(after);
                self.start(after);
            }
        }
    }
}

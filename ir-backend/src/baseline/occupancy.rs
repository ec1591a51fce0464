//! Which registers are taken where: a segment tree of register sets. Both operations take O(log n).

use alloc::vec::Vec;
use core::hint::select_unpredictable;

use ir_core::machine::RegSet;

use super::loops::Interval;
use super::values::Position;

#[derive(Clone, Copy, Debug, Default)]
struct Segment {
    /// The registers that one interval has taken in all of the segment.
    throughout: RegSet,
    /// Those that are taken somewhere in it by an interval that ends or starts there, or is in `throughout`.
    somewhere: RegSet,
}

#[derive(Debug, Default)]
pub(super) struct Occupancy {
    /// A binary heap, whose leaves are the positions from `first` on.
    segments: Vec<Segment>,
    first: Position,
}

impl Occupancy {
    pub(super) fn reset(&mut self, everywhere: Interval) {
        let leaves = ((everywhere.end - everywhere.start) as usize + 1).next_power_of_two();
        self.first = everywhere.start;
        self.segments.clear();
        self.segments.resize(2 * leaves, Segment::default());
    }

    /// The registers that are taken anywhere in an interval.
    #[inline]
    pub(super) fn taken(&self, interval: Interval) -> RegSet {
        let (mut low, mut high) = self.leaves(interval);
        let mut taken = RegSet::EMPTY;
        while low != high {
            let [after_low, before_high] = inner_siblings(low, high);
            taken |= self.segments[low].throughout | self.segments[high].throughout;
            taken |= select_unpredictable(after_low, self.segments[low ^ 1].somewhere, RegSet::EMPTY);
            taken |= select_unpredictable(before_high, self.segments[high ^ 1].somewhere, RegSet::EMPTY);
            (low, high) = (low / 2, high / 2);
        }
        ancestry(low).fold(taken, |taken, segment| taken | self.segments[segment].throughout)
    }

    /// Takes some registers throughout an interval.
    #[inline]
    pub(super) fn take(&mut self, interval: Interval, regs: RegSet) {
        let (mut low, mut high) = self.leaves(interval);
        self.segments[low].throughout |= regs;
        self.segments[high].throughout |= regs;
        while low != high {
            for (end, is_inner) in [low, high].into_iter().zip(inner_siblings(low, high)) {
                self.segments[end].somewhere |= regs;
                let (sibling, regs) =
                    (&mut self.segments[end ^ 1], select_unpredictable(is_inner, regs, RegSet::EMPTY));
                sibling.throughout |= regs;
                sibling.somewhere |= regs;
            }
            (low, high) = (low / 2, high / 2);
        }
        ancestry(low).for_each(|segment| self.segments[segment].somewhere |= regs);
    }

    #[inline]
    fn leaves(&self, Interval { start, end }: Interval) -> (usize, usize) {
        let leaf = |position: Position| self.segments.len() / 2 + (position - self.first) as usize;
        (leaf(start), leaf(end))
    }
}

/// A segment, and those that it lies in.
#[inline]
fn ancestry(segment: usize) -> impl Iterator<Item = usize> {
    (0..usize::BITS - segment.leading_zeros()).map(move |height| segment >> height)
}

/// For two segments of one size, whether the sibling of each lies between them.
#[inline]
fn inner_siblings(low: usize, high: usize) -> [bool; 2] {
    let are_apart = low / 2 != high / 2;
    [are_apart & low.is_multiple_of(2), are_apart & !high.is_multiple_of(2)]
}

#[cfg(test)]
mod tests {
    use ir_core::machine::Reg;

    use super::*;

    #[test]
    fn a_register_is_taken_exactly_in_the_intervals_that_overlap_its_own() {
        for end in 3..22 {
            let intervals = || (3..=end).flat_map(move |start| (start..=end).map(move |end| Interval { start, end }));
            for own in intervals() {
                let mut occupancy = Occupancy::default();
                occupancy.reset(Interval { start: 3, end });
                occupancy.take(own, Reg::int(1).into());
                for other in intervals() {
                    let overlaps = own.start <= other.end && other.start <= own.end;
                    assert_eq!(!occupancy.taken(other).is_empty(), overlaps, "{own:?} {other:?}");
                }
            }
        }
    }
}

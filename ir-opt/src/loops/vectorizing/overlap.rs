//! Finds the accesses of a loop that might get out of order in lanes, and writes the tests that rule that out.
//!
//! Vector code makes each access for all its trips before it makes the next access. That is wrong only if the later
//! access of a pair is *ahead* in memory by less than a vector. A load from a fixed address is made once, before the
//! loop, so no store may ever reach it.
//!
//! It is also slow if a load spans two vectors that have just been stored, since it then waits for both to reach the cache.

use alloc::vec::Vec;

use ir_core::{Body, Draft, IntCond, Module, NodeWriter, Op, Value};

use super::accesses::Method;
use super::plan::Plan;
use crate::alias::Location;
use crate::lanewise::STORES_IN_FLIGHT;
use crate::loops::induction::InductionVariables;
use crate::remarks::{Reason, require};

const MAX_ACCESSES: usize = 48;
/// How far apart the offsets of a [`Group`] may be. The wider it is, the more often its test fails for nothing.
const MAX_GROUP_SPAN: i64 = 128;
pub(super) const MAX_TESTS: usize = 16;

#[derive(Clone, Copy, Debug)]
struct Access {
    location: Location,
    is_store: bool,
    stride: i64,
    method: Method,
}

impl Access {
    /// Whether a later access of the trip, from the same base, touches what this one does on one of the next trips.
    fn is_overtaken(&self, later: &Access, lanes: u32) -> bool {
        let ahead = i64::from(later.location.offset) - i64::from(self.location.offset);
        let meeting = 1 - i64::from(later.location.ty.bytes())..i64::from(self.location.ty.bytes());
        (1..i64::from(lanes)).any(|trips| meeting.contains(&(ahead - trips * self.stride)))
    }

    /// Whether, of this and a later access from the same base, the load spans several recent stores.
    fn stalls(&self, later: &Access, lanes: u32) -> bool {
        let ahead = (i64::from(later.location.offset) - i64::from(self.location.offset)) * self.stride.signum();
        let (step, store_lead) = (self.stride.abs(), if later.is_store { ahead } else { -ahead });
        let vector = step * i64::from(lanes);
        let in_flight = vector * STORES_IN_FLIGHT as i64;
        self.is_store != later.is_store
            && match [self.method, later.method] {
                [Method::Whole, Method::Whole] => (1..in_flight).contains(&store_lead) && store_lead % vector != 0,
                methods if methods[usize::from(self.is_store)] == Method::ByLane => false,
                // Such a load reads more than one store has written, or any store is too narrow for it.
                _ => (if self.is_store { 1 - vector } else { step }..in_flight).contains(&store_lead),
            }
    }

    /// Whether it matters in which order this and a later access of the trip are made. Classes tell them apart only if
    /// it is a load that moves up: this one, from the next trips, or the later one, if it `is_hoisted` from the loop.
    fn may_conflict(&self, later: &Access, is_hoisted: bool, module: &Module, body: &Body) -> bool {
        match self.is_store {
            false => self.location.may_see(&later.location, module, body),
            true if is_hoisted && !later.is_store => later.location.may_see(&self.location, module, body),
            true => self.location.may_overlap(&later.location, module, body),
        }
    }
}

/// Accesses from one base that are near one another, all loads or all stores, and so share their tests.
#[derive(Clone, Copy, Debug)]
struct Group {
    base: Value,
    stride: i64,
    is_store: bool,
    /// The lowest and the highest offset.
    offsets: [i64; 2],
    /// The offset after the last byte.
    end: i64,
}

impl Group {
    fn of(Access { location, stride, is_store, .. }: Access) -> Group {
        let offset = i64::from(location.offset);
        Group {
            base: location.base,
            stride,
            is_store,
            offsets: [offset; 2],
            end: offset + i64::from(location.ty.bytes()),
        }
    }

    fn joined(self, other: Group) -> Option<Group> {
        let offsets = [self.offsets[0].min(other.offsets[0]), self.offsets[1].max(other.offsets[1])];
        let is_near =
            (self.base, self.is_store) == (other.base, other.is_store) && offsets[1] - offsets[0] <= MAX_GROUP_SPAN;
        is_near.then(|| Group { offsets, end: self.end.max(other.end), ..self })
    }

    /// Pushes an address on the first trip.
    fn address(&self, draft: &mut Draft, induction: &InductionVariables, offset: i64) -> Value {
        draft.binary_const(Op::Add, induction.copy_of(draft.body(), self.base), offset as u128)
    }

    /// The first address that it touches over so many trips, and the one after the last.
    fn extent(&self, draft: &mut Draft, induction: &InductionVariables, trips: Value) -> [Value; 2] {
        let mut ends = [self.offsets[0], self.end].map(|offset| self.address(draft, induction, offset));
        let steps = draft.binary_const(Op::Sub, trips, 1);
        let (travel, moving) = (draft.binary_const(Op::Mul, steps, self.stride as u128), usize::from(self.stride > 0));
        ends[moving] = draft.binary(Op::Add, ends[moving], travel);
        ends
    }
}

#[derive(Debug, Default)]
pub(super) struct Overlaps {
    accesses: Vec<Access>,
    /// The pairs that only a test can tell apart, each in the order of the trip.
    doubtful: Vec<[Group; 2]>,
}

impl Overlaps {
    /// Fails if some accesses are sure to get out of order, or too many might.
    pub(super) fn find(
        &mut self,
        module: &Module,
        body: &Body,
        induction: &InductionVariables,
        plan: &Plan,
    ) -> Result<(), Reason> {
        self.accesses.clear();
        self.doubtful.clear();
        // A fixed load after a store may be stale until the tests are passed, and must not lead to a wild one.
        let mut may_be_stale = false;
        for value in plan.trip.values(body).filter(|&value| matches!(body[value].op, Op::Load | Op::Store)) {
            let is_fixed = induction.of(body, value) == Some(0);
            if !is_fixed && !plan.is_in_lanes(body, induction, value) {
                continue;
            }
            let location = Location::of(body, &body[value]);
            let stride = induction.of(body, location.base).ok_or("an address does not step")?;
            let later = Access { location, is_store: body[value].op == Op::Store, stride, method: plan.method(value) };
            let is_wild = is_fixed && may_be_stale && !induction.is_outside(body, location.base);
            for &earlier in self.accesses.iter().filter(|earlier| earlier.is_store || later.is_store) {
                if earlier.location.base == location.base {
                    require(!earlier.is_overtaken(&later, plan.lanes), "a trip depends on one shortly before it")?;
                    require(!earlier.stalls(&later, plan.lanes), "a load would wait for the stores just before it")?;
                } else if earlier.may_conflict(&later, is_fixed, module, body) {
                    may_be_stale |= is_fixed;
                    add_pair(&mut self.doubtful, [earlier, later].map(Group::of));
                }
            }
            self.accesses.push(later);
            let can_be_tested = !is_wild && self.accesses.len() <= MAX_ACCESSES && self.doubtful.len() <= MAX_TESTS;
            require(can_be_tested, "too many of its accesses may overlap")?;
        }
        Ok(())
    }

    /// Pushes a `Bool` for each doubtful pair that says whether it stays in order over so many trips. The copies of
    /// `induction` must be those of the first trip.
    pub(super) fn test(
        &self,
        draft: &mut Draft,
        induction: &InductionVariables,
        plan: &Plan,
        trips: Value,
        pair: usize,
    ) -> Value {
        let [earlier, later] = self.doubtful[pair];
        if earlier.stride != later.stride {
            let [[low, high], [other_low, other_high]] = [earlier, later].map(|it| it.extent(draft, induction, trips));
            let sides = [(high, other_low), (other_high, low)];
            let [is_before, is_after] = sides.map(|(end, start)| draft.icmp(IntCond::Ule, end, start));
            return draft.binary(Op::Or, is_before, is_after);
        }
        // The greatest distance between two of their accesses, and by how much the least falls short of it.
        let [behind, ahead] = if earlier.stride > 0 { [earlier, later] } else { [later, earlier] };
        let ends = [
            ahead.address(draft, induction, ahead.offsets[1]),
            behind.address(draft, induction, behind.offsets[0] + 1),
        ];
        let less_one = draft.binary(Op::Sub, ends[0], ends[1]);
        let spread = ahead.offsets[1] - ahead.offsets[0] + behind.offsets[1] - behind.offsets[0];
        // There are trips for at least one vector.
        let near_trips = match earlier.is_store {
            true => draft.constant(draft.ty(trips), plan.lanes.into()),
            false => draft.binary_const(Op::UMin, trips, (STORES_IN_FLIGHT * u64::from(plan.lanes)).into()),
        };
        let travel = draft.binary_const(Op::Mul, near_trips, earlier.stride.unsigned_abs().into());
        let room = draft.binary_const(Op::Add, travel, (spread - 1) as u128);
        draft.icmp(IntCond::Uge, less_one, room)
    }

    pub(super) fn tests(&self) -> usize {
        self.doubtful.len()
    }
}

/// Widens a pair of groups so that it takes in another, or else adds that.
fn add_pair(pairs: &mut Vec<[Group; 2]>, [earlier, later]: [Group; 2]) {
    let widened = |pair: &[Group; 2]| Some([pair[0].joined(earlier)?, pair[1].joined(later)?]);
    match pairs.iter_mut().find_map(|pair| widened(pair).zip(Some(pair))) {
        Some((widened, pair)) => *pair = widened,
        None => pairs.push([earlier, later]),
    }
}

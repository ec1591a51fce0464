//! Loop vectorization: a counted loop gets loops before it that make several trips at once, one in each lane.
//!
//! Its accesses must step through memory by constants, and each of its phis must be a counter, a reduction of integers or
//! otherwise [`carried`]. The branches of a [`trip`] become masks. [`plan`] finds the lanes that each value needs, [`accesses`] how
//! memory gets into them, and [`overlap`] what could go wrong there and how to test for that at run time. [`lanes`] writes the
//! vector code, and [`stages`] the control flow around it. The loop itself stays, for the trips that are left over and for
//! when a test fails. Linear, for a loop of a bounded size. After Allen and Kennedy, "Automatic Translation of Fortran
//! Programs to Vector Form", 1987.

mod accesses;
mod carried;
mod interleaving;
mod lanes;
mod narrowing;
mod overlap;
mod partials;
mod plan;
mod results;
mod stages;
mod sums;
mod trip;

use alloc::vec::Vec;

use ir_core::{Body, Draft, EntityVec, Module, Op, Type, Value, Vector};

use self::narrowing::Narrowing;
use self::overlap::Overlaps;
use self::partials::MAX_VECTORS;
use self::plan::Plan;
use self::results::LoopResult;
use self::stages::{Shape, Stages};
use self::trip::Trip;
use super::induction::InductionVariables;
use super::scan::Scan;
use super::trip_count::ExitTest;
use crate::alias::Location;
use crate::remarks::{Reason, require};
use crate::{Job, Passes, alias};

const DOES_NOT_COUNT: Reason = "it does not count to a fixed bound, in 32 or 64 bits";
const FEW_TRIPS: Reason = "it makes too few trips";
const MAX_LANES: u32 = Vector::MAX_BYTES as u32;
/// A loop that is known to be short gets fewer lanes than a vector has, but at least so many.
const MIN_LANES_OF_SHORT_LOOP: u32 = 4;
const MIN_LANES_OF_SHORT_SUM: u32 = 8;
/// About how many instructions combine the lanes of a reduction.
const REDUCTION_COST: u32 = 7;
/// The most instructions in the vectors that replace a short loop.
const MAX_STRAIGHT_COST: u32 = 64;
/// A loop that only fills or copies is always unrolled, since its own count and branch would take most of its time.
const MAX_COPY_COST: u32 = 2;
/// How many trips of a short loop make up for a test of its addresses.
const MIN_TRIPS_PER_TEST: u32 = 4;
/// The fewest vectors in an array that is worth loading them from.
const MIN_ARRAY_VECTORS: u64 = 3;

#[derive(Debug, Default)]
pub(super) struct Vectorizer {
    plan: Plan,
    narrowing: Narrowing,
    overlaps: Overlaps,
    vectors: EntityVec<Value, Value>,
    /// How many operands name each value. Empty until a loop needs it.
    uses: EntityVec<Value, u32>,
    results: Vec<LoopResult>,
}

impl Vectorizer {
    pub(super) fn reset(&mut self) {
        self.uses.reset(0, 0);
    }

    /// Ends the changes to a draft.
    pub(super) fn finish(&mut self, draft: &mut Draft) {
        results::hand_over(draft, &mut self.results);
    }

    /// Whether a loop that could be peeled is better vectorized. Its peeled trips can be packed into vectors too, but
    /// not where that takes a test of the addresses, nor where they only add up.
    pub(super) fn beats_peeling(
        &mut self,
        job: Job<'_>,
        body: &Body,
        scan: &Scan,
        induction: &mut InductionVariables,
        trips: u32,
    ) -> bool {
        let is_in_slot = |address| body[alias::object(job.module, body, address)].op == Op::SlotAddr;
        let only_sums = scan.stores.is_empty();
        let may_pay = !only_sums || trips >= MIN_LANES_OF_SHORT_SUM && !scan.loads.is_empty();
        may_pay
            && !scan.stores.iter().any(|(_, location)| is_in_slot(location.base))
            && !scan.loads.iter().any(|&load| is_in_slot(body[load].a()))
            && self.prepare(job, body, scan, induction).is_ok_and(|(_, can_skip_loop)| {
                let (tests, Plan { lanes, cost, scalar_cost, .. }) = (self.overlaps.tests() as u32, &self.plan);
                let sums_faster = (cost * trips / lanes + REDUCTION_COST) * 2 <= scalar_cost * trips;
                if only_sums {
                    can_skip_loop && trips.is_multiple_of(*lanes) && sums_faster
                } else {
                    tests > 0 && trips >= MIN_TRIPS_PER_TEST * tests
                }
            })
    }

    pub(super) fn run(
        &mut self,
        job: Job<'_>,
        draft: &mut Draft,
        scan: &Scan,
        induction: &mut InductionVariables,
    ) -> Result<(), Reason> {
        let (count, can_skip_loop) = self.prepare(job, draft.body(), scan, induction)?;
        let known_trips = count.tests(draft.body(), MAX_VECTORS as u32 * self.plan.lanes);
        let shape = match known_trips.map(|trips| (trips - u32::from(!can_skip_loop)) / self.plan.lanes) {
            Some(vectors @ 1..) if vectors == 1 || vectors * self.plan.cost <= MAX_STRAIGHT_COST => {
                Shape::Straight(vectors as usize)
            }
            None if job.passes.contains(Passes::UNROLLING)
                || self.plan.cost <= MAX_COPY_COST && !scan.stores.is_empty() =>
            {
                Shape::Unrolled
            }
            _ => Shape::Single,
        };
        let Vectorizer { plan, overlaps, vectors, results, .. } = self;
        let stages = Stages::new(draft, scan, induction, plan, job.module.pointer());
        stages.write(count, overlaps, vectors, can_skip_loop.then_some(results), shape);
        Ok(())
    }

    /// Makes the plan and finds the overlaps. Returns the exit test, and whether vectors may make the last trip.
    fn prepare(
        &mut self,
        job: Job<'_>,
        body: &Body,
        scan: &Scan,
        induction: &mut InductionVariables,
    ) -> Result<(ExitTest, bool), Reason> {
        let module = job.module;
        let target = job.expansions.filter(|it| it.vector_bits() > 0).ok_or("the target has no vectors")?;
        let trip = Trip::of(body, scan)?;
        let count = ExitTest::at(body, scan, trip.last).filter(ExitTest::nears_bound).ok_or(DOES_NOT_COUNT)?;
        // A fixed load is made once, before the loop.
        induction.compute_assuming(body, trip.blocks(), module.pointer() == Type::I64, |load| {
            trip.condition_of(body, load).is_none() || Location::of(body, &body[load]).is_always_readable(module, body)
        });
        require(!body.ty(count.bound).is_narrow() && induction.of(body, count.bound) == Some(0), DOES_NOT_COUNT)?;
        let known_trips = count.tests(body, MAX_LANES).map(|trips| trips - u32::from(self.is_used_outside(body, trip)));
        let most = known_trips.map_or(MAX_LANES, |trips| 1 << trips.max(1).ilog2());
        require(known_trips.is_none() || most >= MIN_LANES_OF_SHORT_LOOP, FEW_TRIPS)?;
        self.plan.make(body, trip, most, induction, &mut self.narrowing, target)?;
        let lanes = self.plan.lanes;
        require(count.expected_trips(body).is_none_or(|trips| trips >= lanes as f32), FEW_TRIPS)?;
        let is_short = |&load: &Value| reads_short_array(module, body, induction, load, lanes);
        require(!scan.loads.iter().any(is_short), "it reads a short array")?;
        self.overlaps.find(module, body, induction, &self.plan)?;
        Ok((count, !self.is_used_outside(body, trip)))
    }

    /// Whether a value of the trip is used after the loop, other than its [`results`].
    fn is_used_outside(&mut self, body: &Body, trip: Trip) -> bool {
        if self.uses.as_slice().is_empty() {
            body.count_operands(&mut self.uses);
        }
        let is_result = |value| body.phis(trip.header).any(|phi| trip.result(body, phi) == Some(value));
        let is_own = |&value: &Value| trip.holds(body, value) && !body[value].op.is_leaf() && !is_result(value);
        let users = trip.values(body).chain([body.terminator(trip.last)]);
        let inside = users.flat_map(|user| body.operands(&body[user])).copied().filter(is_own).count();
        trip.values(body).filter(is_own).map(|value| self.uses[value] as usize).sum::<usize>() > inside
    }
}

/// Whether a load steps through an array that is known to be short. Its elements have then often just been stored one
/// by one, and a vector load would wait for all of those.
fn reads_short_array(module: &Module, body: &Body, induction: &InductionVariables, load: Value, lanes: u32) -> bool {
    let (address, vector_bytes) = (body[load].a(), u64::from(lanes * body.ty(load).bytes()));
    let size = alias::object_size(module, body, alias::object(module, body, address));
    induction.of(body, address) != Some(0) && size.is_some_and(|size| size < MIN_ARRAY_VECTORS * vector_bytes)
}

//! Final value replacement: a loop that only counts and sums starts at its last trips.
//!
//! Each phi must gain a term that is fixed or grows by a constant, so that a formula gives it on any trip. The loop stays
//! and makes its own last test, so nothing is assumed about how, or whether, it ends, unless it [counts bits](super::bit_counts).
//! Linear.

use ir_core::{Body, Draft, NodeWriter, Op, Value};

use super::bit_counts::BitCount;
use super::induction::InductionVariables;
use super::scan::Scan;
use super::trip_count::ExitTest;

/// Returns whether it has changed the loop.
pub(super) fn run(draft: &mut Draft, scan: &Scan, induction: &mut InductionVariables) -> bool {
    let body = draft.body();
    let &[header, latch] = &*scan.blocks else { return false };
    let only_computes = |value| !body[value].is_required();
    if body.node_span(latch).len > 1 || !body.values(header).rev().skip(1).all(only_computes) {
        return false;
    }
    let count = ExitTest::at(body, scan, header).filter(ExitTest::nears_bound);
    let bits = BitCount::at(body, scan, header);
    if count.is_none() && bits.is_none() {
        return false;
    }
    induction.compute(body, header..=header, |_| false);
    let is_sum = |&phi: &Value| bits.is_none_or(|bits| bits.phi != phi);
    let has_formula = |phi| term(body, phi).is_some_and(|(_, term)| induction.of(body, term).is_some());
    let has_bound = |count: &ExitTest| !body.ty(count.bound).is_narrow() && induction.of(body, count.bound) == Some(0);
    if !count.iter().all(has_bound) || !body.phis(header).filter(is_sum).all(has_formula) {
        return false;
    }

    induction.copy_first_trip(draft);
    let skipped = match (count, bits) {
        (Some(count), _) => {
            let [tested, bound] = [count.tested, count.bound].map(|it| induction.copy_of(draft.body(), it));
            count.push_least_repeats(draft, tested, bound)
        }
        (None, bits) => {
            let bits = bits.expect("the loop ends in one of the two ways");
            let (skipped, last) = bits.push_last_trip(draft);
            draft.set_phi_operand(bits.phi, 0, last);
            draft.decide(header, bits.way_out);
            skipped
        }
    };
    // n (n - 1) / 2, with the even factor halved before the product can wrap.
    let (half, one_less) = (draft.binary_const(Op::LShr, skipped, 1), draft.binary_const(Op::Sub, skipped, 1));
    let odd = draft.binary_const(Op::Or, one_less, 1);
    for phi in draft.body().detached_phis(header).filter(is_sum) {
        let body = draft.body();
        let (op, term) = term(body, phi).expect("it has a formula");
        let (first, first_term) = (body.operands(&body[phi])[0], induction.copy_of(body, term));
        let (ty, growth) = (body.ty(phi), induction.of(body, term).expect("it has a formula"));
        let [skipped, half, odd] = [skipped, half, odd].map(|count| draft.resize(Op::Zext, ty, count));
        let (fixed, pairs) = (draft.binary(Op::Mul, skipped, first_term), draft.binary(Op::Mul, half, odd));
        let grown = draft.binary_const(Op::Mul, pairs, growth as u128);
        let terms = draft.binary(Op::Add, fixed, grown);
        let start = draft.binary(op, first, terms);
        draft.set_phi_operand(phi, 0, start);
    }
    draft.insert_on(draft.edge(scan.preheader, 0));
    true
}

/// What each trip adds to an integer phi or takes from it, with the operation.
fn term(body: &Body, phi: Value) -> Option<(Op, Value)> {
    let next = Some(&body[body.operands(&body[phi])[1]]).filter(|next| next.ty.is_int() && next.ty.bits() <= 64)?;
    match next.op {
        Op::Add | Op::Sub if next.a() == phi => Some((next.op, next.b())),
        Op::Add if next.b() == phi => Some((Op::Add, next.a())),
        _ => None,
    }
}

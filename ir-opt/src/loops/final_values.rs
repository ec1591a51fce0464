//! Final value replacement: a loop that only counts and sums starts at its last trips.
//!
//! Each phi must gain a term that is fixed or grows by a constant, so that a formula gives it on any trip. The loop stays
//! and makes its own last test, so nothing is assumed about how, or whether, it ends. Linear.

use ir_core::{Body, Draft, NodeWriter, Op, Value};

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
    let Some(count) = ExitTest::at(body, scan, header).filter(ExitTest::nears_bound) else { return false };
    induction.compute(body, header..=header, |_| false);
    let has_formula = |phi| term(body, phi).is_some_and(|(_, term)| induction.of(body, term).is_some());
    if body.ty(count.bound).is_narrow()
        || induction.of(body, count.bound) != Some(0)
        || !body.phis(header).all(has_formula)
    {
        return false;
    }

    induction.copy_first_trip(draft);
    let [tested, bound] = [count.tested, count.bound].map(|it| induction.copy_of(draft.body(), it));
    let skipped = count.push_least_repeats(draft, tested, bound);
    // n (n - 1) / 2, with the even factor halved before the product can wrap.
    let (half, one_less) = (draft.binary_const(Op::LShr, skipped, 1), draft.binary_const(Op::Sub, skipped, 1));
    let odd = draft.binary_const(Op::Or, one_less, 1);
    for phi in draft.body().detached_phis(header) {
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

//! What the phis of the header are that do not count.

use ir_core::{Body, Op, Value};
use smallvec::SmallVec;

use super::{Plan, Reduction};
use crate::loops::induction::InductionVariables;
use crate::loops::vectorizing::carried::{Flag, Recurrence};
use crate::loops::vectorizing::narrowing::Widths;
use crate::loops::vectorizing::sums::{Link, Term};

impl Plan {
    pub(super) fn find_carried(&mut self, body: &Body, induction: &InductionVariables) {
        let (trip, phis) = (self.trip, || body.phis(self.trip.header).filter(|&phi| induction.of(body, phi).is_none()));
        self.flags.clear();
        self.flags.extend(phis().filter_map(|phi| Flag::of(body, trip, phi)));
        self.recurrences.clear();
        self.recurrences.extend(phis().filter_map(|phi| Recurrence::of(body, trip, phi)));
        self.recurrences.sort_unstable_by_key(|recurrence| recurrence.delay);
    }

    /// Follows each phi that does not count through the trip. Nothing but its own next value may depend on it.
    pub(super) fn find_reductions(&mut self, body: &Body, induction: &InductionVariables) -> Option<()> {
        self.reductions.clear();
        for value in self.trip.values(body) {
            if !self.is_in_lanes(body, induction, value) {
                continue;
            }
            let node = &body[value];
            let partial = |it| if induction.is_outside(body, it) { None } else { self.uses[it].reduction };
            let partials = [0, 1, 2].map(|position| partial(*body.operands(node).get(position)?));
            self.uses[value].reduction = match (node.op, partials) {
                (Op::Phi, _) if !self.trip.carries(body, value) => {
                    body.operands(node).iter().all(|&input| partial(input) == partials[0]).then_some(partials[0])?
                }
                (Op::Phi, _) if self.recurrences.iter().any(|recurrence| recurrence.phi == value) => None,
                (Op::Phi, _) if self.flags.iter().any(|flag| flag.phi == value) => return None,
                (Op::Phi, _) => {
                    self.reductions.push(Reduction { phi: value, op: Op::Phi, term_bits: node.ty.bits() });
                    Some(node.ty.is_int().then_some(self.reductions.len() - 1)?)
                }
                (_, [None, None, None]) => None,
                (Op::Select, [None, Some(this), Some(other)]) if this == other => Some(this),
                (op, [Some(this), None, None] | [None, Some(this), None]) => {
                    let op = if op == Op::Sub && partials[0].is_some() { Op::Add } else { op };
                    let earlier = core::mem::replace(&mut self.reductions[this].op, op);
                    Some((op.is_reduction() && [Op::Phi, op].contains(&earlier)).then_some(this)?)
                }
                _ => return None,
            };
        }
        let closes = |(position, &Reduction { phi, op, .. }): (usize, &Reduction)| {
            let next = body.operands(&body[phi])[1];
            op != Op::Phi && !induction.is_outside(body, next) && self.uses[next].reduction == Some(position)
        };
        let is_whole = |value: Value| induction.is_outside(body, value) || self.uses[value].reduction.is_none();
        let is_delayed = |&Recurrence { phi, source, .. }: &Recurrence| {
            let next = body.operands(&body[phi])[1];
            is_whole(source) && (next == source || self.recurrences.iter().any(|earlier| earlier.phi == next))
        };
        let selects_by_whole = |value: Value| body[value].op != Op::Switch || is_whole(body[value].a());
        let are_apart = self.recurrences.iter().all(is_delayed) && self.trip.values(body).all(selects_by_whole);
        (are_apart && self.reductions.iter().enumerate().all(closes)).then_some(())
    }

    /// Condenses a reduction if it only adds narrow terms, and then from lanes of at least `least_bits`.
    pub(super) fn condense(&mut self, widths: Widths<'_>, position: usize, least_bits: u32) {
        let (body, trip, Reduction { phi, op, .. }) = (widths.body, self.trip, self.reductions[position]);
        let is_partial = |value: Value| trip.holds(body, value) && self.uses[value].reduction == Some(position);
        let nodes = trip.values(body).filter(|&value| value != phi && is_partial(value));
        let links: SmallVec<[_; 8]> = nodes.map(|value| (value, Link::of(body, value, &is_partial))).collect();
        let whole = body.ty(phi).bits();
        let least =
            |link: Option<Link>| link.filter(|_| op == Op::Add).map_or(whole, |it| Term::least_bits(widths, it.term));
        let bits = links.iter().map(|&(_, link)| least(link)).fold(least_bits, u32::max);
        let condensed = |link: Option<Link>| link.zip(Term::of(widths, link.filter(|_| bits < whole)?.term, bits));
        let is_condensed = links.iter().all(|&(_, link)| condensed(link).is_some());
        self.reductions[position].term_bits = if is_condensed { bits } else { whole };
        for &(value, link) in &links {
            self.uses[value].link = condensed(link).filter(|_| is_condensed);
        }
    }
}

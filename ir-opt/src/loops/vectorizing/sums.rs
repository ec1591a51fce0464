//! Condensed sums: a sum of narrow terms adds up neighbouring lanes as it widens them.
//!
//! Its vector then has fewer lanes than a round has trips, and the terms decide how many those are.

use ir_core::{Body, Draft, Node, NodeWriter, Op, Type, Value};

use super::narrowing::{Form, Widths};
use crate::lanewise::has_on;

/// A node that adds a term to the sum so far, or takes it from that, perhaps only if a condition has some outcome.
#[derive(Clone, Copy, Debug)]
pub(super) struct Link {
    pub op: Op,
    pub so_far: Value,
    pub term: Value,
    pub condition: Option<(Value, bool)>,
}

impl Link {
    pub(super) fn of(body: &Body, value: Value, is_partial: &impl Fn(Value) -> bool) -> Option<Link> {
        let node = &body[value];
        match node.op {
            Op::Add | Op::Sub => {
                let [so_far, term] = if is_partial(node.a()) { [node.a(), node.b()] } else { [node.b(), node.a()] };
                Some(Link { op: node.op, so_far, term, condition: None })
            }
            Op::Select => {
                let (added, kept, outcome) = (node.b().max(node.c()), node.b().min(node.c()), node.b() > node.c());
                let link = (body[added].op != Op::Select).then(|| Link::of(body, added, is_partial))??;
                (link.so_far == kept).then_some(Link { condition: Some((node.a(), outcome)), ..link })
            }
            _ => None,
        }
    }
}

/// How the term of a link is condensed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Term {
    /// The operation that first widens the term, and its operands. `SumDistances` takes zeros for a missing one.
    pub first: Op,
    pub operands: [Option<Value>; 2],
    is_negative: bool,
}

impl Term {
    /// The narrowest lanes from which a term can be condensed.
    pub(super) fn least_bits(widths: Widths<'_>, term: Value) -> u32 {
        match widths.of(term).bits {
            _ if factors(widths, term).is_some() => 16,
            32 if !has_on(widths.target, Op::SAddPairs, 32) => widths.body.ty(term).bits(),
            bits => bits,
        }
    }

    /// How a term is condensed from lanes of `bits`, if it can be.
    pub(super) fn of(widths: Widths<'_>, term: Value, bits: u32) -> Option<Term> {
        let is_negative = widths.bounds(term).smin < 0;
        let (first, operands) = match (factors(widths, term), widths.of(term)) {
            (Some(factors), _) if bits == 16 => (Op::DotPairs, factors.map(Some)),
            (_, lanes) if lanes.bits > bits => return None,
            (_, lanes) if bits == 8 && !is_negative && has_on(widths.target, Op::SumDistances, 8) => match lanes.form {
                Form::Distance(Op::Zext, operands) => (Op::SumDistances, operands.map(Some)),
                _ => (Op::SumDistances, [Some(term), None]),
            },
            _ => (pairing(bits, is_negative, widths.fits(term, Op::Sext, bits)), [Some(term), None]),
        };
        Some(Term { first, operands, is_negative })
    }

    /// About how many instructions condense it from lanes of `bits` to those of a `sum`.
    pub(super) fn cost(self, bits: u32, sum: Type) -> u32 {
        if self.first == Op::SumDistances { 1 } else { 2 * (sum.bits() / bits).ilog2() - 1 }
    }

    /// Pushes the term in lanes of the type `sum`, given the vectors of its operands.
    pub(super) fn condense(self, draft: &mut Draft, [a, b]: [Option<Value>; 2], sum: Type) -> Value {
        let a = a.expect("a term has an operand");
        let ty = draft.ty(a);
        let mut sums = match self.first {
            Op::SAddPairs | Op::UAddPairs => draft.push(Node::new(self.first, self.first.result_type(ty), &[a])),
            op => {
                let b = b.unwrap_or_else(|| draft.constant(ty, 0));
                draft.push(Node::new(op, op.result_type(ty), &[a, b]))
            }
        };
        while let lane = draft.ty(sums).lane()
            && lane.bits() < sum.bits()
        {
            let op = pairing(lane.bits(), self.is_negative, true);
            sums = draft.push(Node::new(op, op.result_type(draft.ty(sums)), &[sums]));
        }
        // A sum of distances fills only its lowest 16 bits.
        draft.convert(Op::Bitcast, ty.with_lane(sum), sums)
    }
}

/// Where both would do, x86-64 is quicker to add signed shorts, and unsigned lanes of other widths.
fn pairing(bits: u32, is_negative: bool, fits_signed: bool) -> Op {
    if is_negative || bits == 16 && fits_signed { Op::SAddPairs } else { Op::UAddPairs }
}

/// The factors of a term that `DotPairs` can add up.
fn factors(widths: Widths<'_>, term: Value) -> Option<[Value; 2]> {
    let body = widths.body;
    let is_extended = body[term].op == Op::Sext || body[term].op == Op::Zext && widths.bounds(body[term].a()).smin >= 0;
    let product = Some(&body[if is_extended { body[term].a() } else { term }]).filter(|node| node.op == Op::Mul)?;
    let factors = [product.a(), product.b()];
    // Only two squares of the minimum wrap.
    let is_exact = body.ty(term) == Type::I32 || factors.iter().any(|&it| widths.bounds(it).smin > i16::MIN.into());
    let is_dot = product.ty.bits() >= 32 && is_exact && widths.are_narrow(&factors, Op::Sext, 16);
    (is_dot && has_on(widths.target, Op::DotPairs, 16)).then_some(factors)
}

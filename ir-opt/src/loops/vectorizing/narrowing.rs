//! The narrowest lanes that hold each value of a trip whole, and the operation that computes it there.
//!
//! C widens bytes and shorts before it computes on them. The bounds of the results show how much of that is needed. Some
//! idioms need none of it, since vector units have them whole: averages, saturating sums, high products and distances.

use ir_core::{Body, EntityVec, IntCond, Op, OpClass, Type, Value};

use super::trip::Trip;
use crate::Expansions;
use crate::lanewise::{has_on, int};
use crate::loops::induction::InductionVariables;
use crate::speculation::{Bounds, Width, forward};

/// How many nodes before the loop are looked at for the bounds of a value.
const MAX_DEPTH: u32 = 3;

/// How the lanes of a value are computed.
#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Form {
    /// By its own node.
    #[default]
    Written,
    /// By its own operands and another operation.
    As(Op),
    /// By comparing its operands in lanes of a type.
    Comparison(IntCond, Type),
    /// By one operation in the place of several nodes.
    Idiom(Op, [Value; 2]),
    /// As the absolute difference of two values that an extension has widened.
    Distance(Op, [Value; 2]),
    /// By `SNarrow`s of a value in lanes of a type, and a last step of that or of `UNarrow`.
    Packed(Op, Value, Type),
    /// As the `DotPairs` of its factors, which fit 16 bits, when one has zeros between its lanes.
    ShortProduct,
}

/// Lanes from which an extension gives a whole value.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Narrowest {
    /// For a `Bool`, those of its mask.
    pub bits: u32,
    pub form: Form,
    bounds: Bounds,
}

#[derive(Debug, Default)]
pub(super) struct Narrowing {
    values: EntityVec<Value, Narrowest>,
}

/// A view of what has been found so far.
#[derive(Clone, Copy)]
pub(super) struct Widths<'a> {
    pub body: &'a Body,
    pub target: Expansions<'a>,
    induction: &'a InductionVariables,
    values: &'a EntityVec<Value, Narrowest>,
}

impl Narrowing {
    pub(super) fn compute<'a>(
        &'a mut self,
        body: &'a Body,
        trip: Trip,
        induction: &'a InductionVariables,
        target: Expansions<'a>,
    ) -> Widths<'a> {
        self.values.grow(body.node_span(trip.last).range().end, Narrowest::default());
        for value in trip.values(body) {
            let widths = Widths { body, target, induction, values: &self.values };
            let is_carried = trip.carries(body, value);
            let bounds = if is_carried { any(body.ty(value)) } else { widths.derive_bounds(value, MAX_DEPTH) };
            self.values[value].bounds = bounds;
            let widths = Widths { body, target, induction, values: &self.values };
            let (bits, form) = if is_carried { (body.ty(value).bits(), Form::Written) } else { widths.choose(value) };
            self.values[value] = Narrowest { bits, form, bounds };
        }
        Widths { body, target, induction, values: &self.values }
    }
}

fn any(ty: Type) -> Bounds {
    Width::of(ty).map_or_else(Bounds::default, Width::any)
}

/// The least and the greatest value that an extension gives from so many bits.
fn range(extension: Op, bits: u32) -> (i128, i128) {
    if extension == Op::Zext { (0, (1 << bits) - 1) } else { (-1 << (bits - 1), (1 << (bits - 1)) - 1) }
}

impl Widths<'_> {
    pub(super) fn of(self, value: Value) -> Narrowest {
        if self.induction.of(self.body, value).is_none() {
            return self.values[value];
        }
        Narrowest { bits: self.least_bits(value), form: Form::Written, bounds: self.bounds(value) }
    }

    pub(super) fn bounds(self, value: Value) -> Bounds {
        self.bounds_within(value, MAX_DEPTH)
    }

    fn bounds_within(self, value: Value, depth: u32) -> Bounds {
        match self.body[value].op {
            _ if !self.induction.is_outside(self.body, value) => self.values[value].bounds,
            op if depth == 0 && op != Op::Const || op == Op::Phi => any(self.body.ty(value)),
            _ => self.derive_bounds(value, depth.saturating_sub(1)),
        }
    }

    fn derive_bounds(self, value: Value, depth: u32) -> Bounds {
        let (node, of) = (&self.body[value], |operand: &Value| self.bounds_within(*operand, depth));
        let Some(width) = Width::of(node.ty).filter(|_| node.ty.is_int()) else { return any(node.ty) };
        match (node.op, self.body.operands(node)) {
            (Op::Const, _) => width.exactly(node.bits()),
            (Op::Phi, inputs) | (Op::Select, [_, inputs @ ..]) => {
                inputs.iter().map(of).reduce(Bounds::join).unwrap_or(width.any())
            }
            (op, operands @ [a, ..]) if op.class() <= OpClass::Partial => {
                let second = operands.get(1).unwrap_or(a);
                let from = Width::of(self.body.ty(*a)).filter(|_| self.body.ty(*second).bits() <= 64);
                from.map_or(width.any(), |from| forward(node, width, from, of(a), of(second)))
            }
            _ => width.any(),
        }
    }

    /// Whether an extension of its low bits gives an integer.
    pub(super) fn fits(self, value: Value, extension: Op, bits: u32) -> bool {
        let (Bounds { smin, smax, umax, .. }, (least, most)) = (self.bounds(value), range(extension, bits));
        let interval = if extension == Op::Zext { [0, i128::from(umax)] } else { [smin, smax].map(i128::from) };
        let ty = self.body.ty(value);
        ty.is_int() && ty.bits() <= 64 && least <= interval[0] && interval[1] <= most
    }

    /// The extension that gives a value from lanes that hold it whole.
    pub(super) fn extension(self, value: Value, bits: u32) -> Op {
        if self.fits(value, Op::Zext, bits) { Op::Zext } else { Op::Sext }
    }

    /// Whether some values are at hand in lanes of so many bits, from which one extension gives them.
    pub(super) fn are_narrow(self, values: &[Value], extension: Op, bits: u32) -> bool {
        values.iter().all(|&value| self.fits(value, extension, bits) && self.of(value).bits <= bits)
    }

    /// The narrowest lanes, from `least` bits on, that hold some values of one type alike, and the first extension that does.
    fn common(self, values: &[Value], least: u32, extensions: &[Op]) -> Option<(u32, Op)> {
        let widths = [8, 16, 32].into_iter().filter(|bits| (least..self.body.ty(values[0]).bits()).contains(bits));
        let mut choices = widths.flat_map(|bits| extensions.iter().map(move |&extension| (bits, extension)));
        choices.find(|&(bits, extension)| self.are_narrow(values, extension, bits))
    }

    fn least_bits(self, value: Value) -> u32 {
        let holds = |&bits: &u32| self.fits(value, self.extension(value, bits), bits);
        [8, 16, 32].into_iter().find(holds).unwrap_or(self.body.ty(value).bits())
    }

    fn choose(self, value: Value) -> (u32, Form) {
        use Op::*;
        let (body, node) = (self.body, &self.body[value]);
        let operands = body.operands(node);
        let widest = || operands.iter().map(|&operand| self.of(operand).bits).fold(8, u32::max);
        if node.op == ICmp
            && let Some((bits, extension)) = self.common(operands, 8, &[Sext, Zext])
        {
            let cond = if extension == Zext { node.int_cond().unsigned() } else { node.int_cond() };
            return (bits, Form::Comparison(cond, int(bits)));
        } else if node.ty == Type::Bool {
            return (widest(), Form::Written);
        } else if !node.ty.is_int() {
            return (node.ty.bits(), Form::Written);
        }
        let least = self.least_bits(value);
        if let Some(idiom) = self.idiom(value).filter(|&(bits, _)| bits >= least) {
            return idiom;
        }
        let constant = operands.get(1).and_then(|&it| body.constant(it)).and_then(|it| u32::try_from(it).ok());
        let for_count = |count: u32| (count % node.ty.bits() + 1).next_power_of_two().max(8);
        let ordered = |operands: &[Value], least: u32, extensions: &[Op], unsigned: Op| {
            let (bits, extension) = self.common(operands, least, extensions)?;
            Some((bits, Form::As(if extension == Zext { unsigned } else { node.op })))
        };
        let narrow = match (node.op, constant) {
            (Add | Sub | Neg | And | Or | Xor | Not | Select | Phi | Trunc | Zext | Sext, _) => {
                Some((widest().max(least), Form::Written))
            }
            // Few targets multiply or divide bytes.
            (Mul, _) => Some((widest().max(least).max(16), Form::Written)),
            (Shl, Some(count)) => Some((widest().max(least).max(for_count(count)), Form::Written)),
            (LShr, Some(count)) => ordered(&[node.a()], for_count(count), &[Zext], LShr),
            (AShr, Some(count)) => ordered(&[node.a()], for_count(count), &[Zext], LShr)
                .or_else(|| ordered(&[node.a()], for_count(count).max(16), &[Sext], LShr)),
            (SMin | UMin, _) => ordered(operands, 8, &[Sext, Zext], UMin),
            (SMax | UMax, _) => ordered(operands, 8, &[Sext, Zext], UMax),
            (Abs, _) => ordered(operands, 8, &[Sext], Abs),
            (UDiv | URem, Some(2..0x8000)) => ordered(operands, 16, &[Zext], node.op),
            (SDiv, Some(2..0x8000)) => ordered(operands, 16, &[Zext, Sext], UDiv),
            (SRem, Some(2..0x8000)) => ordered(operands, 16, &[Zext, Sext], URem),
            _ => None,
        };
        let narrow = narrow.filter(|(bits, _)| (least..node.ty.bits()).contains(bits));
        let (bits, form) = narrow.unwrap_or((node.ty.bits(), Form::Written));
        let is_short_product = (node.op, bits) == (Mul, 32)
            && operands.iter().all(|&factor| self.fits(factor, Sext, 16))
            && !has_on(self.target, Mul, 32)
            && has_on(self.target, DotPairs, 16);
        (bits, if is_short_product { Form::ShortProduct } else { form })
    }

    fn idiom(self, value: Value) -> Option<(u32, Form)> {
        use Op::*;
        let (body, node) = (self.body, &self.body[value]);
        let operands_of = |op, value: Value| (body[value].op == op).then(|| [body[value].a(), body[value].b()]);
        let whole = |op, bits, operands| has_on(self.target, op, bits).then_some((bits, Form::Idiom(op, operands)));
        match node.op {
            LShr | AShr if body.constant(node.b()) == Some(1) => {
                let [a, b] = operands_of(Add, node.a())?;
                let with_one = |sum, other| {
                    let [term, one] = operands_of(Add, sum)?;
                    (body.constant(one) == Some(1)).then_some([term, other])
                };
                let terms =
                    if body.constant(b) == Some(1) { operands_of(Add, a) } else { with_one(a, b).or(with_one(b, a)) }?;
                whole(UAverage, self.common(&terms, 8, &[Zext])?.0, terms)
            }
            LShr | AShr if body.constant(node.b()) == Some(16) => {
                let (op, extension) = if node.op == LShr { (UMulHigh, Zext) } else { (SMulHigh, Sext) };
                let factors = operands_of(Mul, node.a())?;
                self.common(&factors, 16, &[extension]).filter(|&(bits, _)| bits == 16)?;
                whole(op, 16, factors)
            }
            Abs => {
                let operands = operands_of(Sub, node.a())?;
                let (bits, extension) = self.common(&operands, 8, &[Zext, Sext])?;
                Some((bits, Form::Distance(extension, operands)))
            }
            SMin | SMax | UMin => self.saturation(value),
            _ => None,
        }
    }

    /// A value that is clamped to the range of narrower lanes.
    fn saturation(self, value: Value) -> Option<(u32, Form)> {
        use Op::*;
        let (body, ty) = (self.body, self.body.ty(value));
        let (mut source, mut limits) = (value, [None, None]);
        while let Some(end) = [SMax, SMin, UMin].iter().position(|&op| op == body[source].op).map(|end| end.min(1))
            && let Some(limit) = body.constant(body[source].b()).map(|limit| ty.signed(limit))
            && limits[end].is_none()
            && (body[source].op != UMin || self.bounds(body[source].a()).smin >= 0)
        {
            (source, limits[end]) = (body[source].a(), Some(limit));
        }
        let (Bounds { smin, smax, .. }, node) = (self.bounds(source), &body[source]);
        let is_clamped_to = |&(bits, extension): &(u32, Op)| {
            let (least, most) = range(extension, bits);
            limits[0].map_or(i128::from(smin) >= least, |limit| limit == least)
                && limits[1].map_or(i128::from(smax) <= most, |limit| limit == most)
        };
        let (bits, extension) = [(8, Zext), (8, Sext), (16, Zext), (16, Sext)].into_iter().find(is_clamped_to)?;
        (source != value && bits < ty.bits()).then_some(())?;
        if matches!(node.op, Add | Sub) && self.are_narrow(body.operands(node), extension, bits) {
            let op =
                [[SSubSat, SAddSat], [USubSat, UAddSat]][usize::from(extension == Zext)][usize::from(node.op == Add)];
            return has_on(self.target, op, bits).then_some((bits, Form::Idiom(op, [node.a(), node.b()])));
        }
        let from = [16, 32].into_iter().find(|&from| from <= ty.bits() && self.are_narrow(&[source], Sext, from))?;
        let last = if extension == Zext { UNarrow } else { SNarrow };
        (from > bits && has_on(self.target, last, 2 * bits)).then_some((bits, Form::Packed(last, source, int(from))))
    }
}

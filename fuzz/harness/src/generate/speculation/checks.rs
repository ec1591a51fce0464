//! Comparisons of terms that only just hold, or that fail on some trip.

use ir_core::eval::compare_ints;
use ir_core::{IntCond, NodeWriter, Op, Type, Value};

use super::Region;
use super::trips::Source;

impl Region<'_, '_, '_> {
    pub(super) fn check_comparison(&mut self) {
        let mut holds = self.likely_comparison();
        if self.one_in(6) {
            let (op, other) = (self.pick(&[Op::And, Op::Or]), self.likely_comparison());
            holds = self.binary(op, holds, other);
        }
        self.check(holds);
    }

    pub(super) fn observe_comparison(&mut self) {
        let may_fail = self.one_in(2);
        let holds = self.comparison(may_fail);
        self.observe(holds);
    }

    pub(super) fn likely_comparison(&mut self) -> Value {
        let may_fail = self.takes_risk();
        self.comparison(may_fail)
    }

    pub(super) fn some_condition(&mut self) -> Value {
        if self.one_in(4) { self.condition() } else { self.comparison(true) }
    }

    /// Compares a term to another or to a limit. It holds on every trip, or else at least on the first few.
    fn comparison(&mut self, may_fail: bool) -> Value {
        let (term, wide) = (self.term(), self.one_in(5).then(|| self.pick(&[Op::Sext, Op::Zext])));
        let widen = |region: &mut Self, value| wide.map_or(value, |op| region.f.resize(op, Type::I64, value));
        let mut a = widen(self, term);
        if wide.is_some() {
            let (op, operand) = self.pick(&[(Op::Add, 0), (Op::Add, 4), (Op::Shl, 2), (Op::Sub, 1)]);
            a = self.unless_zero(op, a, operand);
        }
        let (ty, mut values) = (self.type_of(a), self.values(a));
        if may_fail {
            let count = values.len();
            let any = self.below(count + 1);
            values.truncate(self.pick(&[any, count.saturating_sub(1), 0]));
        }
        if self.one_in(2) {
            let other = self.some_source();
            let b = widen(self, other);
            let others = self.values(b);
            let holds = |&cond: &IntCond| values.iter().zip(&others).all(|(&a, &b)| compare_ints(cond, ty, a, b));
            let conds: Vec<IntCond> = IntCond::ALL.iter().copied().filter(holds).collect();
            if !conds.is_empty() {
                let cond = self.pick(&conds);
                return self.written_somehow(cond, a, b);
            }
        }
        let (cond, limit) = self.tightest_limit(ty, &values);
        let limit = if ty == self.int { self.invariant(limit) } else { Source::Term(self.maybe_hidden(ty, limit)) };
        let limit = self.read(limit);
        self.written_somehow(cond, a, limit)
    }

    /// A comparison with a constant that all these values pass, and that could not be stricter.
    fn tightest_limit(&mut self, ty: Type, values: &[u128]) -> (IntCond, u128) {
        use IntCond::*;
        let (is_signed, is_upper) = (self.one_in(2), !self.one_in(3));
        // This maps each of the four orders to the unsigned one.
        let flip = if is_signed { ty.sign_bit() } else { 0 } ^ if is_upper { 0 } else { ty.mask() };
        let [loose, strict] =
            [[[Uge, Ugt], [Ule, Ult]], [[Sge, Sgt], [Sle, Slt]]][usize::from(is_signed)][usize::from(is_upper)];
        match values.iter().map(|value| value ^ flip).max() {
            None => (strict, self.program.choices.constant(ty)),
            Some(most) if most == ty.mask() || self.one_in(3) => (loose, most ^ flip),
            Some(most) => (strict, (most + 1) ^ flip),
        }
    }

    pub(super) fn written_somehow(&mut self, cond: IntCond, a: Value, b: Value) -> Value {
        match self.below(6) {
            4 => self.icmp(cond.swapped(), b, a),
            5 => {
                let fails = self.icmp(cond.negated(), a, b);
                self.unary(Op::Not, fails)
            }
            _ => self.icmp(cond, a, b),
        }
    }

    /// Arithmetic on terms behind a check for overflow. Its result becomes a source.
    pub(super) fn checked_term(&mut self) {
        let (mut a, b) = (self.term(), if self.one_in(4) { self.term() } else { self.term_operand() });
        let (op, test) = self.checked_operation();
        if self.one_in(3) {
            // The highest value comes to lie just below the end of the range.
            let (int, margin) = (self.int, self.below(4) as u128);
            let highest = self.values(a).into_iter().max_by_key(|&value| int.signed(value)).unwrap_or(0);
            let end = self.pick(&[int.mask() >> 1, int.mask()]);
            let distance = self.invariant((end - margin).wrapping_sub(highest));
            let distance = self.read(distance);
            a = self.binary(Op::Add, a, distance);
        }
        let overflows = self.node(test, Type::Bool, &[a, b]);
        if self.values(overflows).contains(&1) && !self.takes_risk() {
            return self.observe(overflows);
        }
        self.check_not(overflows);
        let result = self.binary(op, a, b);
        self.observe(result);
        // Terms of terms of terms would take long to evaluate.
        if self.sources.len() < 8 {
            self.sources.push(Source::Term(result));
        }
    }

    /// An operation, and its test for overflow.
    pub(super) fn checked_operation(&mut self) -> (Op, Op) {
        use Op::*;
        let signed = [(Add, SAddOverflow), (Add, SAddOverflow), (Sub, SSubOverflow), (Mul, SMulOverflow)];
        let unsigned = [(Add, UAddOverflow), (Sub, USubOverflow), (Mul, UMulOverflow)];
        if self.one_in(5) { self.pick(&unsigned) } else { self.pick(&signed) }
    }
}

//! Binary operators, comparisons, `select` and `freeze`.

use ir_core::{FloatCond, IntCond, NoWrap, Op};

use super::FunctionReader;
use super::operand::{Class, Operand};
use crate::cursor::Cursor;
use crate::error::{Result, unsupported};
use crate::lower::FloatPredicate;
use crate::types::Ty;

/// Skips the permissions to be inexact, of which the IR makes no use.
#[inline]
pub(super) fn skip_float_flags(text: &mut Cursor<'_>) {
    while matches!(text.peek(), b'a' | b'c' | b'f' | b'n' | b'r')
        && matches!(
            text.peek_word(),
            b"nnan" | b"ninf" | b"nsz" | b"arcp" | b"contract" | b"afn" | b"reassoc" | b"fast"
        )
    {
        text.word();
    }
}

/// Parses the promises of an integer instruction, and returns those about wrapping.
#[inline]
pub(super) fn integer_flags(text: &mut Cursor<'_>) -> NoWrap {
    let mut flags = NoWrap::empty();
    while matches!(text.peek(), b'n' | b'e') {
        match text.peek_word() {
            b"nsw" => flags |= NoWrap::SIGNED,
            b"nuw" => flags |= NoWrap::UNSIGNED,
            b"exact" | b"nneg" => {}
            _ => break,
        }
        text.word();
    }
    flags
}

#[inline]
pub(super) fn float_predicate(word: &[u8]) -> Option<FloatPredicate> {
    use FloatPredicate::{Always, EqualOrUnordered, LessOrGreater, Native};
    Some(match word {
        b"oeq" => Native(FloatCond::Eq),
        b"une" => Native(FloatCond::Ne),
        b"olt" => Native(FloatCond::Lt),
        b"ole" => Native(FloatCond::Le),
        b"ogt" => Native(FloatCond::Gt),
        b"oge" => Native(FloatCond::Ge),
        b"ult" => Native(FloatCond::Ult),
        b"ule" => Native(FloatCond::Ule),
        b"ugt" => Native(FloatCond::Ugt),
        b"uge" => Native(FloatCond::Uge),
        b"ord" => Native(FloatCond::Ordered),
        b"uno" => Native(FloatCond::Unordered),
        b"one" => LessOrGreater,
        b"ueq" => EqualOrUnordered,
        b"true" => Always(true),
        b"false" => Always(false),
        _ => return None,
    })
}

impl<'a> FunctionReader<'a> {
    /// Parses a type and two whole operands of it.
    #[inline]
    fn two_operands(&mut self, text: &mut Cursor<'a>, class: Class) -> Result<[Operand; 2]> {
        let a = self.typed_whole_operand(text)?;
        self.require(a.ty, class)?;
        text.expect(b',')?;
        Ok([a, self.whole_operand(text, a.ty)?])
    }

    pub(super) fn integer_binary(&mut self, text: &mut Cursor<'a>, op: Op) -> Result<Operand> {
        let is_disjoint = op == Op::Or && text.eat_word("disjoint");
        let is_exact = matches!(op, Op::SDiv | Op::UDiv) && text.eat_word("exact");
        let no_wrap = integer_flags(text);
        let [a, b] = self.two_operands(text, Class::Integer)?;
        if self.is_wide(a.ty) {
            let row = self.lower.wide_binary(op, &self.parts[a.parts.range()], &self.parts[b.parts.range()]);
            let row = row.ok_or_else(|| unsupported(self.offset, "division of integers of more than 128 bits"))?;
            return Ok(self.operand_of_row(a.ty, row));
        }
        if a.is_packed
            && let Some(result) = self.packed_operation(op, &[a, b])
        {
            return Ok(result);
        }
        self.lanewise(a.ty, [a, b], |lower, [a, b], kind| {
            // LLVM writes an addition that cannot carry as `or disjoint`. As an addition it can be part of an address.
            if is_disjoint && kind.is_native() && lower.known(b.value).is_some() {
                return lower.binary_no_wrap(Op::Add, a, b, NoWrap::all());
            }
            if is_exact && let Some(quotient) = lower.exact_quotient(op, a, b) {
                return quotient;
            }
            lower.binary_no_wrap(op, a, b, no_wrap)
        })
    }

    pub(super) fn float_binary(&mut self, text: &mut Cursor<'a>, op: Op) -> Result<Operand> {
        skip_float_flags(text);
        let operands = self.two_operands(text, Class::AnyFloat)?;
        if let Some(format) = self.soft(operands[0].ty) {
            return self.soft_binary(format, op, operands);
        } else if operands[0].is_packed
            && let Some(result) = self.packed_operation(op, &operands)
        {
            return Ok(result);
        }
        self.lanewise(operands[0].ty, operands, |lower, lanes, kind| lower.operation(op, kind, lanes))
    }

    pub(super) fn float_remainder(&mut self, text: &mut Cursor<'a>) -> Result<Operand> {
        skip_float_flags(text);
        let operands = self.two_operands(text, Class::AnyFloat)?;
        self.remainder(operands)
    }

    pub(super) fn float_negation(&mut self, text: &mut Cursor<'a>) -> Result<Operand> {
        skip_float_flags(text);
        let a = self.typed_whole_operand(text)?;
        self.require(a.ty, Class::AnyFloat)?;
        if self.soft(a.ty).is_some() {
            return self.lanewise(a.ty, [a], |lower, lanes, _| lower.change_soft_sign(Op::FNeg, &lanes));
        } else if a.is_packed
            && let Some(result) = self.packed_operation(Op::FNeg, &[a])
        {
            return Ok(result);
        }
        self.lanewise(a.ty, [a], |lower, lanes, kind| lower.operation(Op::FNeg, kind, lanes))
    }

    /// The type of the result of comparing two values of a type.
    #[inline]
    pub(super) fn truth_type(&mut self, ty: Ty) -> Result<Ty> {
        self.file.types.with_lane(ty, Ty::I1).map_err(|message| self.error(message))
    }

    pub(super) fn integer_comparison(&mut self, text: &mut Cursor<'a>) -> Result<Operand> {
        text.eat_word("samesign");
        let start = *text;
        let word = text.word();
        let cond = IntCond::ALL.iter().copied().find(|cond| cond.name().as_bytes() == word);
        let cond = cond.ok_or_else(|| start.expected("a condition such as `eq`"))?;
        let [a, b] = self.two_operands(text, Class::Integer)?;
        if self.is_wide(a.ty) {
            let result = self.lower.wide_compare(cond, &self.parts[a.parts.range()], &self.parts[b.parts.range()]);
            return Ok(self.single(Ty::I1, result));
        }
        let ty = self.truth_type(a.ty)?;
        if a.is_packed
            && let Some(result) = self.packed_icmp(ty, cond, [a, b])
        {
            return Ok(result);
        }
        self.lanewise(ty, [a, b], |lower, [a, b], _| lower.compare(cond, a, b))
    }

    pub(super) fn float_comparison(&mut self, text: &mut Cursor<'a>) -> Result<Operand> {
        skip_float_flags(text);
        let start = *text;
        let predicate = float_predicate(text.word()).ok_or_else(|| start.expected("a condition such as `oeq`"))?;
        let operands = self.two_operands(text, Class::AnyFloat)?;
        let ty = self.truth_type(operands[0].ty)?;
        if let Some(format) = self.soft(operands[0].ty) {
            return self.lanewise(ty, operands, |lower, lanes, _| lower.compare_soft(format, predicate, lanes));
        } else if operands[0].is_packed
            && let Some(result) = self.packed_fcmp(ty, predicate, operands)
        {
            return Ok(result);
        }
        self.lanewise(ty, operands, |lower, [a, b], _| lower.compare_floats(predicate, a, b))
    }

    pub(super) fn select(&mut self, text: &mut Cursor<'a>) -> Result<Operand> {
        skip_float_flags(text);
        let condition = self.typed_whole_operand(text)?;
        text.expect(b',')?;
        let if_true = self.typed_whole_operand(text)?;
        text.expect(b',')?;
        self.file.expect_type(text, if_true.ty)?;
        let if_false = self.whole_operand(text, if_true.ty)?;
        if condition.ty != Ty::I1 {
            let expected = self.truth_type(if_true.ty)?;
            self.file.check_type(self.offset, condition.ty, expected)?;
        }
        if if_true.is_packed
            && let Some(result) = self.packed_select([condition, if_true, if_false])
        {
            return Ok(result);
        }
        let condition = self.unpack(condition);
        self.build(if_true.ty, |reader, index, _| {
            let [condition, if_true, if_false] =
                [condition, if_true, if_false].map(|operand| reader.lane(operand, index));
            reader.lower.select(condition, if_true, if_false)
        })
    }

    /// A value that broke a promise may differ from one use to the next, but not once it is hidden from the optimizer.
    pub(super) fn freeze(&mut self, text: &mut Cursor<'a>) -> Result<Operand> {
        let a = self.typed_whole_operand(text)?;
        self.hide(a)
    }

    /// The same value, of whose origin the optimizer knows nothing.
    pub(super) fn hide(&mut self, a: Operand) -> Result<Operand> {
        if a.is_packed
            && let Some(result) = self.packed_operation(Op::Opaque, &[a])
        {
            return Ok(result);
        }
        self.lanewise(a.ty, [a], |lower, [a], kind| match lower.node(a.value) {
            Some(node) if node.op.is_leaf() => a,
            _ => lower.operation(Op::Opaque, kind, [a]),
        })
    }
}

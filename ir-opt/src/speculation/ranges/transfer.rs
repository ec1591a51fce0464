//! Transfer functions: the bounds of a result from those of its operands, and back.

use ir_core::{IntCond, NoWrap, Node, Op};

use super::bounds::{Bounds, Width};
use crate::overflow::tested_arithmetic;

/// The least and the greatest exact result of some arithmetic.
type Interval = (i128, i128);

/// The bounds of a pure node on scalars. `from` is the width of its first operand, and `b` repeats that if it has no
/// second.
#[inline]
pub(crate) fn forward(node: &Node, width: Width, from: Width, a: Bounds, b: Bounds) -> Bounds {
    let (any, mask) = (width.any(), width.mask());
    let count = b.constant().map(|count| count as u32 % width.bits());
    let result = match node.op {
        Op::Add | Op::Sub | Op::Mul => arithmetic(node.op, node.no_wrap(), width, a, b),
        Op::Neg => arithmetic(Op::Sub, NoWrap::empty(), width, width.exactly(0), a),
        Op::Shl if let Some(count) = count => {
            let product = within(width, shifted(width, a, count), node.no_wrap());
            Bounds { ones: a.ones << count & mask, possible: a.possible << count & mask, ..product }
        }
        Op::LShr if let Some(count) = count => {
            let [ones, possible, umin, umax] = [a.ones, a.possible, a.umin, a.umax].map(|bits| bits >> count);
            Bounds { ones, possible, umin, umax, ..any }
        }
        Op::AShr if let Some(count) = count => {
            let [ones, possible] = [a.ones, a.possible].map(|bits| width.unsigned(width.signed(bits) >> count));
            Bounds { ones, possible, smin: a.smin >> count, smax: a.smax >> count, ..any }
        }
        Op::LShr => Bounds { umax: a.umax, ..any },
        Op::UDiv => Bounds { umax: a.umax / b.umin.max(1), ..any },
        Op::URem => Bounds { umax: a.umax.min(b.umax.saturating_sub(1)), ..any },
        Op::SDiv if b.smin > 0 => Bounds { smin: (a.smin / b.smin).min(0), smax: (a.smax / b.smin).max(0), ..any },
        Op::SRem if b.smin > 0 => {
            Bounds { smin: a.smin.clamp(1 - b.smax, 0), smax: a.smax.clamp(0, b.smax - 1), ..any }
        }
        Op::And => {
            // Clearing low bits keeps the order.
            let umin = b.constant().filter(|&bits| is_high_mask(width, bits)).map_or(0, |bits| a.umin & bits);
            Bounds { ones: a.ones & b.ones, possible: a.possible & b.possible, umin, umax: a.umax.min(b.umax), ..any }
        }
        Op::Or => Bounds { ones: a.ones | b.ones, possible: a.possible | b.possible, umin: a.umin.max(b.umin), ..any },
        Op::Xor => {
            let (bits, unknown) = (a.ones ^ b.ones, a.unknown() | b.unknown());
            Bounds { ones: bits & !unknown, possible: bits | unknown, ..any }
        }
        Op::Not => arithmetic(Op::Sub, NoWrap::empty(), width, width.exactly(mask), a),
        Op::Abs => Bounds { umax: a.smin.unsigned_abs().max(a.smax.unsigned_abs()), ..any },
        Op::SMin => Bounds { smax: a.smax.min(b.smax), ..a.join(b) },
        Op::SMax => Bounds { smin: a.smin.max(b.smin), ..a.join(b) },
        Op::UMin => Bounds { umax: a.umax.min(b.umax), ..a.join(b) },
        Op::UMax => Bounds { umin: a.umin.max(b.umin), ..a.join(b) },
        Op::Popcnt | Op::Clz | Op::Ctz => Bounds { umax: width.bits().into(), ..any },
        Op::Zext => Bounds { smin: any.smin, smax: any.smax, ..a },
        Op::Sext => {
            let [ones, possible] = [a.ones, a.possible].map(|bits| width.unsigned(from.signed(bits)));
            Bounds { ones, possible, smin: a.smin, smax: a.smax, ..any }
        }
        Op::Trunc => {
            Bounds { ones: a.ones & mask, possible: a.possible & mask, ..within(width, intervals(a), NoWrap::empty()) }
        }
        Op::Bitcast => return a,
        Op::FNeg | Op::FAbs => {
            let magnitude = (a.smax.max(0) as u64).max(a.umax.saturating_sub(width.sign()));
            Bounds { smax: magnitude as i64, umax: magnitude | width.sign(), ..any }
        }
        Op::SIntToFloat | Op::UIntToFloat => return number(width),
        Op::ICmp => return outcome(a.compare(node.int_cond(), &b)),
        Op::SAddOverflow
        | Op::SSubOverflow
        | Op::SMulOverflow
        | Op::UAddOverflow
        | Op::USubOverflow
        | Op::UMulOverflow => {
            let (op, flag) = tested_arithmetic(node.op).expect("it is an overflow test");
            return outcome(no_wrap(op, from, a, b).contains(flag).then_some(false));
        }
        _ => return any,
    };
    // Only a flag that does not hold leaves no value.
    width.sharpen(result).unwrap_or(any)
}

/// What the bounds of a result say of the node's first operand, whose width is `from`. `b` is its second, a constant.
pub(super) fn backward(op: Op, width: Width, from: Width, result: Bounds, b: Option<u64>) -> Option<Bounds> {
    let (any, mask) = (from.any(), from.mask());
    let shift = b.map(|count| count as u32 % width.bits()).map(|count| (count, (1u64 << count) - 1));
    Some(match (op, b, shift) {
        (Op::Add, Some(c), _) => arithmetic(Op::Sub, NoWrap::empty(), width, result, width.exactly(c)),
        (Op::Xor, Some(c), _) => {
            let bits = result.ones ^ c;
            Bounds { ones: bits & !result.unknown(), possible: bits | result.unknown(), ..any }
        }
        (Op::And, Some(c), _) => {
            let umax = if is_high_mask(width, c) { result.umax | !c & mask } else { mask };
            // The least multiple of the mask's lowest bit that is not below the result.
            let umin = result.umin.checked_next_multiple_of((c & c.wrapping_neg()).max(1))?;
            Bounds { ones: result.ones, possible: result.possible | !c & mask, umin, umax, ..any }
        }
        (Op::Or, Some(c), _) => Bounds { ones: result.ones & !c, possible: result.possible, umax: result.umax, ..any },
        (Op::LShr, _, Some((count, low))) => {
            let [ones, umin] = [result.ones, result.umin].map(|bits| bits.min(mask >> count) << count);
            let (possible, umax) =
                (result.possible << count & mask | low, result.umax.min(mask >> count) << count | low);
            Bounds { ones, possible, umin, umax, ..any }
        }
        (Op::AShr, _, Some((count, low))) => {
            let [smin, smax] = [result.smin, result.smax].map(|end| end.clamp(any.smin >> count, any.smax >> count));
            let (ones, possible) = (result.ones << count & mask, result.possible << count & mask | low);
            Bounds { ones, possible, smin: smin << count, smax: smax << count | low as i64, ..any }
        }
        (Op::Zext, ..) => {
            let (ones, possible) = (result.ones & mask, result.possible & mask);
            Bounds { ones, possible, umin: result.umin, umax: result.umax.min(mask), ..any }
        }
        (Op::Sext, ..) => Bounds { smin: result.smin.max(any.smin), smax: result.smax.min(any.smax), ..any },
        (Op::Trunc, ..) => Bounds { ones: result.ones, possible: result.possible | mask & !width.mask(), ..any },
        (Op::Bitcast, ..) => result,
        _ => return None,
    })
}

/// The bits of the floats that are not NaN.
pub(super) fn number(width: Width) -> Bounds {
    let infinity = if width.bits() == 32 { f32::INFINITY.to_bits().into() } else { f64::INFINITY.to_bits() };
    Bounds { smax: infinity as i64, umax: infinity | width.sign(), ..width.any() }
}

/// The flags that hold for an `Add`, a `Sub`, a `Mul` or a `Shl` of operands with these bounds.
#[inline]
pub(super) fn no_wrap(op: Op, width: Width, a: Bounds, b: Bounds) -> NoWrap {
    match (op, b.constant()) {
        (Op::Shl, Some(count)) => fitting(width, shifted(width, a, count as u32 % width.bits())),
        (Op::Shl, None) => NoWrap::empty(),
        _ => fitting(width, exact(op, a, b)),
    }
}

/// The ways of truncating a value to a width that lose nothing.
#[inline]
pub(crate) fn fits(width: Width, value: Bounds) -> NoWrap {
    fitting(width, intervals(value))
}

/// The values that stay within the signed range when they are doubled.
pub(super) fn doubling_exactly(width: Width) -> Bounds {
    let any = width.any();
    Bounds { smin: any.smin >> 1, smax: any.smax >> 1, ..any }
}

/// The condition that orders as `<` or `<=` does, and whether the operands must be exchanged for it.
pub(crate) fn ascending(cond: IntCond) -> (IntCond, bool) {
    let is_descending = matches!(cond, IntCond::Sgt | IntCond::Sge | IntCond::Ugt | IntCond::Uge);
    (if is_descending { cond.swapped() } else { cond }, is_descending)
}

#[inline]
pub(super) fn outcome(known: Option<bool>) -> Bounds {
    known.map_or(Width::BOOL.any(), |holds| Width::BOOL.exactly(holds.into()))
}

fn is_high_mask(width: Width, bits: u64) -> bool {
    bits != 0 && (bits | (bits - 1)) == width.mask()
}

#[inline]
fn arithmetic(op: Op, no_wrap: NoWrap, width: Width, a: Bounds, b: Bounds) -> Bounds {
    let (bits, unknown) = match op {
        // A bit is known if it is the same with no carries from unknown bits and with all.
        Op::Add => {
            let (least, most) = (a.ones.wrapping_add(b.ones), a.possible.wrapping_add(b.possible));
            (least, (least ^ most) | a.unknown() | b.unknown())
        }
        Op::Sub => {
            let (least, most) = (a.ones.wrapping_sub(b.possible), a.possible.wrapping_sub(b.ones));
            (least, (least ^ most) | a.unknown() | b.unknown())
        }
        _ => (0, u64::MAX.unbounded_shl(a.possible.trailing_zeros() + b.possible.trailing_zeros())),
    };
    let (ones, possible) = (bits & !unknown & width.mask(), (bits | unknown) & width.mask());
    Bounds { ones, possible, ..within(width, exact(op, a, b), no_wrap) }
}

/// The signed and the unsigned interval.
#[inline]
fn intervals(it: Bounds) -> [Interval; 2] {
    [(it.smin.into(), it.smax.into()), (it.umin.into(), it.umax.into())]
}

#[inline]
fn exact(op: Op, a: Bounds, b: Bounds) -> [Interval; 2] {
    let combine = |(a_min, a_max): Interval, (b_min, b_max): Interval| match op {
        Op::Add => (a_min + b_min, a_max + b_max),
        Op::Sub => (a_min - b_max, a_max - b_min),
        _ => {
            // Only products of unsigned values get this large.
            let [p, q, r, s] =
                [(a_min, b_min), (a_min, b_max), (a_max, b_min), (a_max, b_max)].map(|(x, y)| x.checked_mul(y));
            let known = [p, q, r, s].map(|product| product.unwrap_or(i128::MAX));
            (
                s.map_or(0, |_| known.into_iter().fold(i128::MAX, i128::min)),
                known.into_iter().fold(i128::MIN, i128::max),
            )
        }
    };
    let ([a_signed, a_unsigned], [b_signed, b_unsigned]) = (intervals(a), intervals(b));
    [combine(a_signed, b_signed), combine(a_unsigned, b_unsigned)]
}

#[inline]
fn shifted(width: Width, a: Bounds, count: u32) -> [Interval; 2] {
    debug_assert!(count < width.bits());
    intervals(a).map(|(least, most)| (least << count, most << count))
}

#[inline]
fn fitting(width: Width, [signed, unsigned]: [Interval; 2]) -> NoWrap {
    let [all_signed, all_unsigned] = intervals(width.any());
    let mut flags = NoWrap::empty();
    flags.set(NoWrap::SIGNED, signed.0 >= all_signed.0 && signed.1 <= all_signed.1);
    flags.set(NoWrap::UNSIGNED, unsigned.0 >= 0 && unsigned.1 <= all_unsigned.1);
    flags
}

/// The intervals of some exact results once they have wrapped to a width, or are known not to.
#[inline]
fn within(width: Width, [signed, unsigned]: [Interval; 2], no_wrap: NoWrap) -> Bounds {
    let wrap = |(least, most): Interval, (floor, ceiling): Interval, is_exact: bool| {
        let turns = |end: i128| end.saturating_sub(floor) >> width.bits();
        if is_exact {
            (least.clamp(floor, ceiling), most.clamp(floor, ceiling))
        } else if turns(least) == turns(most) {
            (least - (turns(least) << width.bits()), most - (turns(least) << width.bits()))
        } else {
            (floor, ceiling)
        }
    };
    let [all_signed, all_unsigned] = intervals(width.any());
    let (smin, smax) = wrap(signed, all_signed, no_wrap.contains(NoWrap::SIGNED));
    let (umin, umax) = wrap(unsigned, all_unsigned, no_wrap.contains(NoWrap::UNSIGNED));
    Bounds { smin: smin as i64, smax: smax as i64, umin: umin as u64, umax: umax as u64, ..width.any() }
}

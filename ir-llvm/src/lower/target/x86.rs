//! The intrinsics of SSE to AVX2, AES-NI, PCLMULQDQ and BMI that clang and rustc do not turn into plain instructions.

use ir_core::eval::{aes_source, from_f64};
use ir_core::{FloatCond, IntCond, MemFlags, Node, Op, Ordering, Type};

use super::{Kind, Lowering, Scalar, ty};

/// The lane that the end of a mnemonic stands for.
fn lane_named(suffix: &str) -> Option<Type> {
    Some(match suffix {
        "b" => Type::I8,
        "w" | "sw" => Type::I16,
        "d" => Type::I32,
        "q" => Type::I64,
        "ps" | "ss" => Type::F32,
        "pd" | "sd" => Type::F64,
        _ => return None,
    })
}

impl Lowering {
    /// The value of an intrinsic that yields a `result`. `name` has the words after `llvm.x86.`.
    pub(crate) fn x86_intrinsic(&mut self, name: &[&str], result: Type, operands: &[Scalar]) -> Option<Scalar> {
        // The types tell the width, and the extension makes no difference.
        let name = name.strip_suffix(&["128"]).or(name.strip_suffix(&["256"])).unwrap_or(name);
        let name = match name {
            ["sse" | "sse2" | "sse3" | "ssse3" | "sse41" | "sse42" | "avx" | "avx2" | "aesni" | "bmi", rest @ ..] => {
                rest
            }
            ["pclmulqdq"] => name,
            _ => return None,
        };
        match *operands {
            _ if let Some(value) = self.x86_access(name, result, operands) => Some(value),
            [a] if ty(a).is_vector() => self.x86_unary(name, result, a),
            [a, b]
                if ty(a).is_vector()
                    && a.kind == b.kind
                    && let Some(value) = self.x86_binary(name, [a, b]) =>
            {
                Some(value)
            }
            [a, control] if ty(a).is_vector() => self.x86_controlled(name, a, control),
            [a, b, c] if ty(a).is_vector() && a.kind == b.kind => self.x86_ternary(name, [a, b], c),
            [a, b] if matches!(ty(a), Type::I32 | Type::I64) => self.x86_scalar(name, a, b),
            _ => None,
        }
    }

    fn x86_scalar(&mut self, name: &[&str], a: Scalar, b: Scalar) -> Option<Scalar> {
        Some(match name {
            ["crc32", ..] => {
                let so_far = self.resize(a, Kind::I32);
                let checksum = self.apply(Op::Crc32c, [b, so_far]);
                self.resize(checksum, a.kind)
            }
            _ if a.kind != b.kind => return None,
            ["pdep", _] => self.apply(Op::BitDeposit, [a, b]),
            ["pext", _] => self.apply(Op::BitExtract, [a, b]),
            ["bzhi", _] => self.low_bits(a, b),
            ["bextr", _] => {
                let (start, len) = (self.with_constant(Op::And, b, 0xff), self.with_constant(Op::LShr, b, 8));
                let lowered = self.shift_whole(Op::LShr, a, start);
                self.low_bits(lowered, len)
            }
            _ => return None,
        })
    }

    /// As many of the low bits of `a` as the lowest byte of `count` says.
    fn low_bits(&mut self, a: Scalar, count: Scalar) -> Scalar {
        let (ones, count) = (self.constant(a.kind, u128::MAX), self.with_constant(Op::And, count, 0xff));
        let dropped = self.shift_whole(Op::Shl, ones, count);
        let kept = self.apply(Op::Not, [dropped]);
        self.apply(Op::And, [a, kept])
    }

    /// Shifts by one count, which may exceed the width.
    fn shift_whole(&mut self, op: Op, a: Scalar, count: Scalar) -> Scalar {
        let width = u128::from(ty(a).lane().bits());
        if op == Op::AShr {
            let count = self.with_constant(Op::UMin, count, width - 1);
            return self.apply(op, [a, count]);
        }
        let is_near = self.compare_const(IntCond::Ult, count, width);
        let (shifted, zero) = (self.apply(op, [a, count]), self.lanes_of(ty(a), |_| 0));
        self.select(is_near, shifted, zero)
    }

    fn x86_access(&mut self, name: &[&str], result: Type, operands: &[Scalar]) -> Option<Scalar> {
        let (kind, is_vector) = (Kind::of(result), |it: Scalar| ty(it).is_vector());
        Some(match (name, operands) {
            (["pause"], []) => self.operation(Op::SpinHint, kind, []),
            (["vzeroupper"], []) => self.operation(Op::Nop, kind, []),
            (["sfence" | "mfence"], []) => {
                self.push(Node::new(Op::Fence, result, &[]).with_ordering(Ordering::SeqCst), kind)
            }
            (["ldu", "dq"], &[address]) => self.push(Node::load(result, address.value, 0, MemFlags::default()), kind),
            (["maskload", _], &[address, mask]) => self.operation(Op::MaskedLoad, kind, [address, mask]),
            (["maskstore", _], &[address, mask, value]) => {
                self.operation(Op::MaskedStore, kind, [address, value, mask])
            }
            (["gather", _, _], &[others, base, mut indices, mask, scale])
                if [others, mask].map(is_vector) == [true; 2] =>
            {
                let ints = ty(others).as_int();
                if ty(indices) != ints {
                    // With fewer indices than lanes, the instruction does something else.
                    (ty(indices).lane() == Type::I32).then_some(())?;
                    indices = self.operation(Op::Sext, Kind::of(ints), [indices]);
                }
                let (mask, scale) = (self.view(ints.lane(), mask), self.known(scale.value)? as u8);
                let gather =
                    Node::new(Op::Gather, ty(others), &[base.value, indices.value, mask.value]).with_scale(scale);
                let (loaded, is_loaded) = (self.push(gather, others.kind), self.mask_where(IntCond::Slt, mask, 0));
                self.blend(is_loaded, loaded, others)
            }
            _ => return None,
        })
    }

    fn x86_unary(&mut self, name: &[&str], result: Type, a: Scalar) -> Option<Scalar> {
        Some(match name {
            ["pmovmskb"] | ["movmsk", _] => {
                let ints = self.view(ty(a).as_int().lane(), a);
                self.apply(Op::Bitmask, [ints])
            }
            ["aesimc"] => {
                let state = self.view(Type::I8, a);
                self.apply(Op::AesUnmix, [state])
            }
            _ if !ty(a).lane().is_float() => return None,
            ["cvtpd2ps"] | ["cvt", "pd2", "ps"] => self.operation(Op::FloatConvert, Kind::of(result), [a]),
            ["cvttps2dq"] | ["cvtt", "ps2dq"] => self.truncate_or_minimum(a, ty(a).as_int()),
            ["cvtps2dq"] | ["cvt", "ps2dq"] => {
                let whole = self.apply(Op::Nearest, [a]);
                self.truncate_or_minimum(whole, ty(a).as_int())
            }
            [whole] if matches!(result, Type::I32 | Type::I64) => {
                let first = self.apply(Op::ExtractLane, [a]);
                let rounding = match whole.trim_end_matches("64") {
                    "cvttss2si" | "cvttsd2si" => Op::FTrunc,
                    "cvtss2si" | "cvtsd2si" => Op::Nearest,
                    _ => return None,
                };
                let whole = self.apply(rounding, [first]);
                self.truncate_or_minimum(whole, result)
            }
            _ => return None,
        })
    }

    /// x86 gives the minimum for whatever does not fit.
    fn truncate_or_minimum(&mut self, a: Scalar, int: Type) -> Scalar {
        let sign = int.lane().sign_bit();
        let (magnitude, limit) =
            (self.apply(Op::FAbs, [a]), self.lanes_of(ty(a), |_| from_f64(ty(a).lane(), sign as f64)));
        let (converted, minimum) = (self.operation(Op::FloatToSInt, Kind::of(int), [a]), self.lanes_of(int, |_| sign));
        if int.is_vector() {
            let fits = self.float_mask(FloatCond::Lt, magnitude, limit);
            return self.blend(fits, converted, minimum);
        }
        let fits = self.push(Node::fcmp(FloatCond::Lt, magnitude.value, limit.value), Kind::BOOL);
        self.select(fits, converted, minimum)
    }

    fn float_mask(&mut self, cond: FloatCond, a: Scalar, b: Scalar) -> Scalar {
        self.push(Node::mask_fcmp(cond, ty(a), a.value, b.value), Kind::of(ty(a).as_int()))
    }

    /// An intrinsic of a vector and something that says what to do with it.
    fn x86_controlled(&mut self, name: &[&str], a: Scalar, control: Scalar) -> Option<Scalar> {
        Some(match *name {
            [mnemonic, _] if let Some(op) = shift_named(mnemonic) => {
                let count = if ty(control).is_vector() {
                    let counts = self.view(Type::I64, control);
                    self.apply(Op::ExtractLane, [counts])
                } else {
                    Some(control).filter(|it| it.kind == Kind::I32)?
                };
                self.shift_whole(op, a, count)
            }
            ["round", "ps" | "pd"] => {
                // Bit 2 asks for the current mode, which LLVM takes to be the default.
                let mode = self.known(control.value)? as usize & 7;
                self.apply(*[Op::Nearest, Op::Floor, Op::Ceil, Op::FTrunc].get(mode).unwrap_or(&Op::Nearest), [a])
            }
            ["permps"] if ty(control) == Type::I32X8 => self.permute_words(a, control),
            ["aeskeygenassist"] if ty(a).bits() == 128 => {
                let (bytes, constant) = (self.view(Type::I8, a), self.known(control.value)?);
                let unshifted = self.permute([bytes; 2], |lane| aes_source(Op::AesUnsubstitute, lane));
                let substituted = self.apply(Op::AesSubstitute, [unshifted]);
                // Words 1 and 3, each as it is and then rotated by a byte.
                let words = self.permute([substituted; 2], |lane| lane / 8 * 8 + 4 + (lane + lane / 4 % 2) % 4);
                let constants = self.lanes_of(Type::I8X16, |lane| if lane % 8 == 4 { constant } else { 0 });
                self.apply(Op::Xor, [words, constants])
            }
            _ => return None,
        })
    }

    /// A swizzle stays within its half, so each half of the words is offered in both.
    fn permute_words(&mut self, words: Scalar, indices: Scalar) -> Scalar {
        let indices = self.apply_const(Op::And, indices, 7);
        let starts = self.apply_const(Op::Mul, indices, 0x0404_0404);
        let places = self.apply_const(Op::Or, starts, 0x0302_0100);
        let (bytes, places) = (self.view(Type::I8, words), self.view(Type::I8, places));
        let parts = [0, 16].map(|start| {
            let half = self.permute([bytes; 2], |lane| start + lane % 16);
            let places = self.apply_const(Op::Xor, places, start as u128);
            self.apply(Op::Swizzle, [half, places])
        });
        self.apply(Op::Or, parts)
    }

    /// An intrinsic of two vectors of one type.
    fn x86_binary(&mut self, name: &[&str], operands @ [a, b]: [Scalar; 2]) -> Option<Scalar> {
        let per_half = ty(a).with_bits(128).lanes();
        Some(match *name {
            [_, .., suffix] if lane_named(suffix).is_some_and(|lane| lane != ty(a).lane()) && name[0] != "pmadd" => {
                return None;
            }
            ["pavg", _] => self.apply(Op::UAverage, operands),
            ["pmulh", "w"] => self.apply(Op::SMulHigh, operands),
            ["pmulhu", "w"] => self.apply(Op::UMulHigh, operands),
            ["pmadd", "wd"] if ty(a).lane() == Type::I16 => self.apply(Op::DotPairs, operands),
            ["pmadd", "ub", "sw"] => self.dot_bytes(operands),
            // The square of the minimum wraps.
            ["pmul", "hr", "sw"] => {
                let (product, larger) = (self.apply(Op::MulQ15, operands), self.apply(Op::SMax, operands));
                let wraps = self.mask_where(IntCond::Eq, larger, 0x8000);
                self.apply(Op::Xor, [product, wraps])
            }
            ["psad", "bw"] => {
                let bytes = operands.map(|operand| self.view(Type::I8, operand));
                self.apply(Op::SumDistances, bytes)
            }
            ["pshuf", "b"] => {
                let indices = self.apply_const(Op::And, b, 0x8f);
                self.apply(Op::Swizzle, [a, indices])
            }
            ["permd"] if ty(a) == Type::I32X8 => self.permute_words(a, b),
            ["psign", _] => {
                let (is_negative, is_nonzero) =
                    (self.mask_where(IntCond::Slt, b, 0), self.mask_where(IntCond::Ne, b, 0));
                let negated = self.apply(Op::Neg, [a]);
                let signed = self.blend(is_negative, negated, a);
                self.apply(Op::And, [signed, is_nonzero])
            }
            [pack @ ("packsswb" | "packssdw" | "packuswb" | "packusdw")] if per_half == 8 || per_half == 4 => {
                let narrow = self.apply(if pack.starts_with("packs") { Op::SNarrow } else { Op::UNarrow }, operands);
                // The instruction packs each 128 bits by themselves.
                let quarters = self.view(Type::I64, narrow);
                if ty(a).bits() == 128 { narrow } else { self.permute([quarters; 2], |lane| [0, 2, 1, 3][lane]) }
            }
            [mnemonic, _] if let Some(op) = mnemonic.strip_suffix('v').and_then(shift_named) => {
                self.shift_far(op, a, b)
            }
            ["phadd", suffix] => self.pairwise(if suffix == "sw" { Op::SAddSat } else { Op::Add }, operands, per_half),
            ["phsub", suffix] => self.pairwise(if suffix == "sw" { Op::SSubSat } else { Op::Sub }, operands, per_half),
            ["hadd", _] => self.pairwise(Op::FAdd, operands, per_half),
            ["hsub", _] => self.pairwise(Op::FSub, operands, per_half),
            ["addsub", _] => {
                let both = [Op::FSub, Op::FAdd].map(|op| self.apply(op, operands));
                self.permute(both, |lane| lane + lane % 2 * ty(a).lanes())
            }
            [extreme @ ("min" | "max"), suffix] => {
                let prefers_first = self.float_mask(if extreme == "min" { FloatCond::Lt } else { FloatCond::Gt }, a, b);
                let all = self.blend(prefers_first, a, b);
                let first_only = |lane| if lane == 0 { ty(a).lanes() } else { lane };
                if suffix.starts_with('p') { all } else { self.permute([a, all], first_only) }
            }
            [test @ ("ptestz" | "ptestc" | "ptestnzc")] => {
                let [shares, has_more] = [a, self.apply(Op::Not, [a])].map(|bits| {
                    let common = self.apply(Op::And, [bits, b]);
                    self.apply(Op::AnyTrue, [common])
                });
                let holds = match test {
                    "ptestnzc" => self.apply(Op::And, [shares, has_more]),
                    _ => self.apply(Op::Not, [if test == "ptestz" { shares } else { has_more }]),
                };
                self.resize(holds, Kind::I32)
            }
            [round] => {
                let steps: &[Op] = match round {
                    "aesenc" => &[Op::AesSubstitute, Op::AesMix],
                    "aesenclast" => &[Op::AesSubstitute],
                    "aesdec" => &[Op::AesUnsubstitute, Op::AesUnmix],
                    "aesdeclast" => &[Op::AesUnsubstitute],
                    _ => return None,
                };
                let [state, key] = operands.map(|operand| self.view(Type::I8, operand));
                let state = steps.iter().fold(state, |state, &step| self.apply(step, [state]));
                self.apply(Op::Xor, [state, key])
            }
            _ => return None,
        })
    }

    /// The clamped sums of neighbouring products of unsigned and signed bytes.
    fn dot_bytes(&mut self, operands: [Scalar; 2]) -> Scalar {
        let [unsigned, signed] = operands.map(|operand| self.view(Type::I16, operand));
        let raised = self.apply_const(Op::Shl, signed, 8);
        let even = [self.apply_const(Op::And, unsigned, 0xff), self.apply_const(Op::AShr, raised, 8)];
        let odd = [self.apply_const(Op::LShr, unsigned, 8), self.apply_const(Op::AShr, signed, 8)];
        let products = [even, odd].map(|factors| self.apply(Op::Mul, factors));
        self.apply(Op::SAddSat, products)
    }

    fn x86_ternary(&mut self, name: &[&str], operands @ [a, b]: [Scalar; 2], c: Scalar) -> Option<Scalar> {
        Some(match name {
            ["pblendvb" | "blendvps" | "blendvpd"] | ["blendv", _] if c.kind == a.kind => {
                let signs = self.view(ty(a).as_int().lane(), c);
                let mask = self.mask_where(IntCond::Slt, signs, 0);
                self.blend(mask, b, a)
            }
            ["pclmulqdq"] => {
                let control = self.known(c.value)? as usize;
                let factors =
                    [0, 1].map(|side| self.permute([operands[side]; 2], |lane| lane ^ control >> (4 * side) & 1));
                self.apply(Op::ClMulEven, factors)
            }
            _ => return None,
        })
    }
}

/// The shift of a mnemonic, whether or not that has the letter for an immediate count.
fn shift_named(mnemonic: &str) -> Option<Op> {
    match mnemonic.strip_suffix('i').unwrap_or(mnemonic) {
        "psll" => Some(Op::Shl),
        "psrl" => Some(Op::LShr),
        "psra" => Some(Op::AShr),
        _ => None,
    }
}

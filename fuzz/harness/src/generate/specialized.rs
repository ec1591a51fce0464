//! Hashing, half floats, masked and streaming accesses, hints, atomics of 128 bits, and strict floats.

use ir_core::{FloatFlags, FloatMode, Node, NodeWriter, Op, PrefetchHint, StrictOp, Type, Value};

use super::function::Function;
use super::signatures::Effects;

/// Whether the host has atomics of 128 bits and flushing to zero, which no expansion stands in for.
const HAS_EXTRAS: bool = cfg!(any(target_arch = "x86", target_arch = "x86_64", target_arch = "aarch64"));

impl Function<'_, '_> {
    /// Several at a time, since there are many kinds and few programs have any.
    pub(super) fn specialized(&mut self) {
        for _ in 0..if self.program.style.is_specialized { 4 } else { 1 } {
            self.specialized_operation();
        }
    }

    fn specialized_operation(&mut self) {
        let (ty, has_vectors) = (self.program.ty(), self.program.style.all_types.contains(&Type::I8X16));
        match self.below(if self.program.style.is_specialized { 14 } else { 2 }) {
            0 => {
                let (address, hint) = (self.leaf(Type::POINTER), self.pick(PrefetchHint::ALL));
                self.push(Node::new(Op::Prefetch, Type::Void, &[address]).with_prefetch_hint(hint));
            }
            1 => _ = self.node(Op::SpinHint, Type::Void, &[]),
            2 => self.stream_store(ty),
            9..=11 => self.strict_operation(),
            3 => self.quadruple_atomic(),
            13 if !self.program.style.is_plain => {
                let never = self.always(false);
                self.when(never, Self::inline_code);
            }
            4 | 5 if has_vectors => self.masked_access(),
            6..=8 if has_vectors => {
                let ty = self.pick(&[Type::I8X16, Type::I8X16, Type::I8X32, Type::I64X2, Type::I64X4]);
                self.specialized_value(ty, 1).into_iter().for_each(|value| self.observe(value));
            }
            _ => self.specialized_value(ty, 1).into_iter().for_each(|value| self.observe(value)),
        }
    }

    pub(super) fn specialized_value(&mut self, ty: Type, depth: usize) -> Option<Value> {
        use Op::*;
        let mut ops = Vec::new();
        let mut offer = |is_fit: bool, more: &[Op]| ops.extend(more.iter().filter(|_| is_fit));
        offer(ty.lane().is_int(), &[BitDeposit, BitExtract, ClMul, ClMulHigh]);
        offer(ty == Type::I32, &[Crc32, Crc32c]);
        offer(ty.is_float(), &[HalfToFloat]);
        offer(ty == Type::I16, &[FloatToHalf; 3]);
        offer(ty.is_vector(), &[Compress]);
        offer(ty.is_vector() && ty.lane() == Type::I64, &[ClMulEven; 2]);
        offer(ty.is_vector() && ty.lane() == Type::I8, &[AesSubstitute, AesUnsubstitute, AesMix, AesUnmix]);
        let op = (!ops.is_empty()).then(|| self.pick(&ops))?;
        let [first, second] = match op {
            Crc32 | Crc32c => [self.program.ty_where(|data| data.is_int() && data != Type::I128), ty],
            HalfToFloat | FloatToHalf => {
                let from = if ty.is_float() { Type::I16 } else { self.pick(&[Type::F32, Type::F64]) };
                let a = self.expression(from, depth);
                let a = self.with_known_bits(a);
                return Some(self.node(op, ty, &[a]));
            }
            Compress => [ty, ty.as_int()],
            AesSubstitute | AesUnsubstitute => return Some(self.aes_round(op, ty, depth)),
            _ if ty.is_vector() => return Some(self.vector_operation(op, ty, depth)),
            _ => [ty; 2],
        };
        let operands = [self.expression(first, depth), self.second_operand(second, depth)];
        Some(self.node(op, ty, &operands))
    }

    /// A substitution with some of the steps that an instruction may join to it.
    fn aes_round(&mut self, substitution: Op, ty: Type, depth: usize) -> Value {
        let mix = self.pick(&[Op::AesMix, Op::AesUnmix]);
        [Op::Xor, substitution, mix, Op::Xor].into_iter().fold(self.expression(ty, depth), |state, op| match op {
            _ if op != substitution && self.one_in(3) => state,
            Op::Xor => {
                let key = self.leaf(ty);
                self.binary(op, state, key)
            }
            _ => self.unary(op, state),
        })
    }

    /// One operation in some mode, and its flags. No plain float arithmetic can come between those.
    fn strict_operation(&mut self) {
        use StrictOp::*;
        // Not every processor has `Fma`.
        let op = Some(self.pick(StrictOp::ALL)).filter(|&op| op != Fma).unwrap_or(Div);
        let (float, int) = (self.program.ty_where(Type::is_float), self.pick(&[Type::I32, Type::POINTER]));
        let (ty, from) = match op {
            Convert => (if float == Type::F32 { Type::F64 } else { Type::F32 }, float),
            FromSInt | FromUInt => (float, int),
            ToSInt | ToUInt => (int, float),
            _ => (if op.is_comparison() { Type::Bool } else { float }, float),
        };
        // Processors differ on whether a result that rounds up to the smallest normal number is tiny.
        let (mut modes, mut wanted) = (FloatMode::all(), FloatFlags::all());
        if matches!(op, Mul | Div | Convert) {
            (modes, wanted) = (FloatMode::TOWARD_ZERO, !FloatFlags::UNDERFLOW);
        }
        let mode = FloatMode::from_bits_truncate(self.below(if HAS_EXTRAS { 8 } else { 4 }) as u32) & modes;
        if mode.contains(FloatMode::FLUSH_TO_ZERO) && matches!(op, Add | Sub) {
            wanted -= FloatFlags::UNDERFLOW | FloatFlags::INEXACT;
        }
        let mut operands = Vec::new();
        for _ in 0..op.arity() {
            let operand = self.value(from);
            let operand = self.with_known_bits(operand);
            operands.push(self.unary(Op::Opaque, operand));
        }
        let [mode, flags] =
            [mode.bits(), self.pick(&[0, 0, 2, 20, 30])].map(|it| self.maybe_hidden(Type::I32, it.into()));
        let before = self.node(Op::FloatMode, Type::I32, &[]);
        self.node(Op::SetFloatMode, Type::Void, &[mode]);
        self.node(Op::SetFloatFlags, Type::Void, &[flags]);
        let node = self.list_node(Op::Strict, ty, operands).with_strict_op(op);
        let (mut result, during) = (self.push(node), self.node(Op::FloatMode, Type::I32, &[]));
        let raised = self.push(Node::new(Op::FloatFlags, Type::I32, &[]).with_float_flags(wanted));
        self.node(Op::SetFloatMode, Type::Void, &[before]);
        if ty.is_int() {
            let invalid = self.binary_const(Op::And, raised, FloatFlags::INVALID.bits().into());
            let (fits, zero) = (self.icmp_const(ir_core::IntCond::Eq, invalid, 0), self.out.constant(ty, 0));
            result = self.select(fits, result, zero);
        }
        [result, during, raised].into_iter().for_each(|value| self.observe(value));
    }

    /// An aligned place that can be written, if the function may have such effects.
    fn aligned_place(&mut self, size: usize) -> Option<Value> {
        let pointer = self.pointer(size, |pointer| pointer.is_writable && pointer.align >= size)?;
        (self.effects == Effects::Any && !self.may_trap()).then_some(pointer.value)
    }

    fn stream_store(&mut self, ty: Type) {
        let Some(address) = self.aligned_place(ty.bytes() as usize) else { return };
        let value = self.value(ty);
        let value = self.with_known_bits(value);
        self.node(Op::StreamStore, Type::Void, &[address, value]);
    }

    fn quadruple_atomic(&mut self) {
        let is_possible = HAS_EXTRAS && Type::POINTER == Type::I64 && !self.program.style.is_plain;
        let Some(address) = self.aligned_place(16).filter(|_| is_possible) else { return };
        let operand = self.value(Type::I128);
        let node = self.atomic_node(Type::I128, address, operand);
        if node.op != Op::AtomicRmw {
            let old = self.push(node);
            (node.ty != Type::Void).then(|| self.observe(old));
        }
    }

    /// A lane of a gather that is switched off has a wild index.
    fn masked_access(&mut self) {
        let (ty, op) = (self.pick(Type::VECTORS), self.pick(&[Op::MaskedLoad, Op::MaskedStore, Op::Gather]));
        let may_write = self.effects == Effects::Any;
        let pointer = self.pointer(32, |pointer| op != Op::MaskedStore || (pointer.is_writable && may_write));
        let Some(address) = pointer.filter(|_| !self.may_trap()).map(|pointer| pointer.value) else { return };
        let (ints, mask) = (ty.as_int(), self.value(ty.as_int()));
        let node = match op {
            Op::MaskedLoad => Node::new(op, ty, &[address, mask]),
            Op::MaskedStore => Node::new(op, Type::Void, &[address, self.value(ty), mask]),
            _ => {
                let (wild, is_on) = (self.value(ints), self.icmp_const(ir_core::IntCond::Slt, mask, 0));
                let (scale, tame) = (self.pick(&[1, 2, 4, 8]), self.binary_const(Op::Or, wild, !3));
                let (indices, end) = (self.select(is_on, tame, wild), self.binary_const(Op::Add, address, 32));
                // The indices are negative, and so far from the end that a lane of 8 bytes fits.
                let indices = self.binary_const(Op::Sub, indices, (8 / scale - 1).into());
                Node::new(op, ty, &[end, indices, mask]).with_scale(scale)
            }
        };
        let loaded = self.push(node);
        if op != Op::MaskedStore {
            self.observe(loaded);
        }
    }
}

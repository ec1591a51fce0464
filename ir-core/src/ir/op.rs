//! The opcode table: each operation's name, operands, placement, typing rule and attributes.

use super::{Attribute, Type, attribute_table};

/// Where a node may stand, and whether it may be dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum OpClass {
    /// Has no operands and is available in every block, wherever it is stored. Equal leaves are one node.
    Leaf,
    /// Floats: it may be merged with its equals, moved or dropped.
    Pure,
    /// Pure, but it may trap: it can move to a later place, never to an earlier one.
    Partial,
    /// Belongs to the start of its block, or to the node before it. It may be dropped when unused.
    Pinned,
    /// Keeps its order among the effects of its block. It may be dropped when unused, unless it is volatile or traps.
    Read,
    /// Keeps its order among the effects of its block, and stays even when unused.
    Effect,
    /// Ends its block.
    Terminator,
}

/// The rule that ties a node's type T to the types of its operands.
///
/// Where a rule says integer or float, `Carry` and `IntTest` aside, T may be a vector of them: the operation then works
/// on each lane, and a shift's count is a scalar or a T. The conversions other than `Bitcast` take any vector to any
/// other whose lanes fit: they convert the low lanes that both have, and the result's other lanes are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Typing {
    /// T is an integer, and every operand is a T.
    Int,
    /// T is an integer or `Bool`, and every operand is a T.
    Logic,
    /// T is a float, and every operand is a T.
    Float,
    /// T is an integer; the operands are a T and an integer of at most 64 bits.
    Shift,
    /// T is an integer; the operands are two Ts and a `Bool`.
    Carry,
    /// T is `Bool`; the first two operands are integers of one type, and a third is a `Bool`.
    IntTest,
    /// T is a float and the operand an integer.
    IntToFloat,
    /// T is an integer and the operand a float.
    FloatToInt,
    /// Only vectors have the operation, and it has a rule of its own.
    Vector,
    /// The operation has a rule of its own.
    Special,
}

/// Marks an operation whose operands are in the body's pool.
const LIST: u8 = 4;

macro_rules! ops {
    ($($(#[$doc:meta])* $op:ident $name:literal $class:ident $arity:tt $typing:ident $([$($attribute:ident),*])?;)*) => {
        named_enum! {
            /// An operation. `a`, `b` and `c` are its operands; the attributes that it names are read with the
            /// accessors of [`Node`](super::Node).
            Op { $($(#[$doc])* $op $name,)* }
        }

        impl Op {
            /// Where nodes of this operation may stand.
            #[inline]
            pub const fn class(self) -> OpClass {
                const CLASSES: &[OpClass] = &[$(OpClass::$class),*];
                CLASSES[self as usize]
            }

            /// The typing rule.
            #[inline]
            pub const fn typing(self) -> Typing {
                const TYPINGS: &[Typing] = &[$(Typing::$typing),*];
                TYPINGS[self as usize]
            }

            /// All that its nodes hold besides their operands, a constant's bits and the cases of a `Switch`.
            pub const fn attributes(self) -> &'static [Attribute] {
                const ATTRIBUTES: &[&[Attribute]] = &[$(&[$($(attribute_table::$attribute),*)?]),*];
                ATTRIBUTES[self as usize]
            }

            /// The number of operands, or `None` if each node has a list of its own length.
            #[inline]
            pub const fn arity(self) -> Option<usize> {
                const ARITIES: &[u8] = &[$($arity),*];
                let arity = ARITIES[self as usize];
                if arity < LIST { Some(arity as usize) } else { None }
            }
        }
    };
}

ops! {
    /// A constant of at most 64 bits.
    Const "const" Leaf 0 Special;
    /// A constant of more than 64 bits; see [`Body::constant`](super::Body::constant).
    WideConst "wide_const" Leaf 0 Special;
    /// A constant vector; see [`Body::vector_constant`](super::Body::vector_constant).
    VectorConst "vector_const" Leaf 0 Vector;
    /// The address of a symbol that is not thread-local.
    SymbolAddr "symbol_addr" Leaf 0 Special [SYMBOL];
    /// The address of a slot.
    SlotAddr "slot_addr" Leaf 0 Special [SLOT];

    /// `a + b`, wrapping. Has [`NoWrap`](super::NoWrap) flags, and may [step within an object](super::Node::is_in_bounds).
    Add "add" Pure 2 Int [NO_WRAP, IN_BOUNDS];
    /// `a - b`, wrapping. Has [`NoWrap`](super::NoWrap) flags.
    Sub "sub" Pure 2 Int [NO_WRAP];
    /// `a * b`, wrapping. Has [`NoWrap`](super::NoWrap) flags.
    Mul "mul" Pure 2 Int [NO_WRAP];
    /// The upper half of the signed double-width product.
    SMulHigh "smul_high" Pure 2 Int;
    /// The upper half of the unsigned double-width product.
    UMulHigh "umul_high" Pure 2 Int;
    /// `-a`, wrapping.
    Neg "neg" Pure 1 Int;
    /// The magnitude of a signed `a`. The minimum maps to itself.
    Abs "abs" Pure 1 Int;
    /// The smaller operand, signed.
    SMin "smin" Pure 2 Int;
    /// The larger operand, signed.
    SMax "smax" Pure 2 Int;
    /// The smaller operand, unsigned.
    UMin "umin" Pure 2 Int;
    /// The larger operand, unsigned.
    UMax "umax" Pure 2 Int;
    /// `a + b + c`, wrapping.
    AddCarry "add_carry" Pure 3 Carry;
    /// `a - b - c`, wrapping.
    SubBorrow "sub_borrow" Pure 3 Carry;
    /// Whether the unsigned `a + b + c` wraps.
    CarryOut "carry_out" Pure 3 IntTest;
    /// Whether the unsigned `a - b - c` wraps.
    BorrowOut "borrow_out" Pure 3 IntTest;
    /// Whether the signed `a + b` wraps.
    SAddOverflow "sadd_overflow" Pure 2 IntTest;
    /// Whether the unsigned `a + b` wraps.
    UAddOverflow "uadd_overflow" Pure 2 IntTest;
    /// Whether the signed `a - b` wraps.
    SSubOverflow "ssub_overflow" Pure 2 IntTest;
    /// Whether the unsigned `a - b` wraps.
    USubOverflow "usub_overflow" Pure 2 IntTest;
    /// Whether the signed `a * b` wraps.
    SMulOverflow "smul_overflow" Pure 2 IntTest;
    /// Whether the unsigned `a * b` wraps.
    UMulOverflow "umul_overflow" Pure 2 IntTest;

    /// Bitwise and.
    And "and" Pure 2 Logic;
    /// Bitwise or.
    Or "or" Pure 2 Logic;
    /// Bitwise exclusive or.
    Xor "xor" Pure 2 Logic;
    /// Bitwise complement.
    Not "not" Pure 1 Logic;
    /// Shift left by `b` modulo the width. Has [`NoWrap`](super::NoWrap) flags.
    Shl "shl" Pure 2 Shift [NO_WRAP];
    /// Shift right by `b` modulo the width, filling with zeros.
    LShr "lshr" Pure 2 Shift;
    /// Shift right by `b` modulo the width, filling with the sign.
    AShr "ashr" Pure 2 Shift;
    /// Rotate left by `b` modulo the width.
    Rotl "rotl" Pure 2 Shift;
    /// Rotate right by `b` modulo the width.
    Rotr "rotr" Pure 2 Shift;
    /// The bytes in reverse order.
    Bswap "bswap" Pure 1 Int;
    /// The number of one bits.
    Popcnt "popcnt" Pure 1 Int;
    /// The number of leading zero bits: the width for 0.
    Clz "clz" Pure 1 Int;
    /// The number of trailing zero bits: the width for 0.
    Ctz "ctz" Pure 1 Int;
    /// The bits in reverse order.
    BitReverse "bit_reverse" Pure 1 Int;
    /// The low bits of `a`, moved in order to the places where `b` has a one. The others are zero.
    BitDeposit "bit_deposit" Pure 2 Int;
    /// The bits of `a` at the places where `b` has a one, moved in order to the low end. The others are zero.
    BitExtract "bit_extract" Pure 2 Int;
    /// The lower half of the carry-less product.
    ClMul "clmul" Pure 2 Int;
    /// The upper half of the carry-less product.
    ClMulHigh "clmul_high" Pure 2 Int;
    /// The `I32` checksum `b`, continued over the integer `a` of at most 64 bits, from its lowest bit, by the polynomial
    /// of zlib and Ethernet. Nothing is complemented.
    Crc32 "crc32" Pure 2 Special;
    /// As `Crc32`, by Castagnoli's polynomial.
    Crc32c "crc32c" Pure 2 Special;

    /// `a + b`.
    FAdd "fadd" Pure 2 Float;
    /// `a - b`.
    FSub "fsub" Pure 2 Float;
    /// `a * b`.
    FMul "fmul" Pure 2 Float;
    /// `a / b`.
    FDiv "fdiv" Pure 2 Float;
    /// The smaller operand: NaN if either is NaN, and -0 is below +0.
    FMin "fmin" Pure 2 Float;
    /// The larger operand: NaN if either is NaN, and -0 is below +0.
    FMax "fmax" Pure 2 Float;
    /// `a` with the sign bit of `b`.
    Copysign "copysign" Pure 2 Float;
    /// `a` with its sign bit flipped.
    FNeg "fneg" Pure 1 Float;
    /// `a` with its sign bit clear.
    FAbs "fabs" Pure 1 Float;
    /// The square root.
    Sqrt "sqrt" Pure 1 Float;
    /// Rounds to an integer, downwards.
    Floor "floor" Pure 1 Float;
    /// Rounds to an integer, upwards.
    Ceil "ceil" Pure 1 Float;
    /// Rounds to an integer, towards zero.
    FTrunc "ftrunc" Pure 1 Float;
    /// Rounds to the nearest integer, ties to even.
    Nearest "nearest" Pure 1 Float;
    /// `a * b + c`, rounded once.
    Fma "fma" Pure 3 Float;
    /// `a * b + c`, rounded once or twice, whichever is faster on the target.
    MulAdd "mul_add" Pure 3 Float;

    /// Compares two integers by an [`IntCond`](super::IntCond), or two `Bool`s by `Eq` or `Ne`.
    ICmp "icmp" Pure 2 Special [INT_COND];
    /// Compares two floats by a [`FloatCond`](super::FloatCond).
    FCmp "fcmp" Pure 2 Special [FLOAT_COND];
    /// `b` if the `Bool` `a` is true, otherwise `c`.
    Select "select" Pure 3 Special;
    /// As `Select`, for integers. It never becomes a branch, so it holds when the processor speculates too.
    BranchlessSelect "branchless_select" Pure 3 Special;

    /// Widens an integer by copying its top bit.
    Sext "sext" Pure 1 Special;
    /// Widens an integer or a `Bool` with zeros.
    Zext "zext" Pure 1 Special;
    /// Keeps the low bits of an integer: one for `Bool`. The optimizer may give it
    /// [`NoWrap`](super::NoWrap) flags, which say that the value stays the same.
    Trunc "trunc" Pure 1 Special [NO_WRAP];
    /// The bits of a value as another type of the same size. Lane 0 of a vector is its lowest bits.
    Bitcast "bitcast" Pure 1 Special;
    /// The float nearest to a signed integer.
    SIntToFloat "sint_to_float" Pure 1 IntToFloat;
    /// The float nearest to an unsigned integer.
    UIntToFloat "uint_to_float" Pure 1 IntToFloat;
    /// Rounds towards zero to a signed integer. Out of range, and for NaN, the value is unspecified.
    FloatToSInt "float_to_sint" Pure 1 FloatToInt;
    /// Rounds towards zero to an unsigned integer. Out of range, and for NaN, the value is unspecified.
    FloatToUInt "float_to_uint" Pure 1 FloatToInt;
    /// As `FloatToSInt`, but clamps to the range, and gives 0 for NaN.
    FloatToSIntSat "float_to_sint_sat" Pure 1 FloatToInt;
    /// As `FloatToUInt`, but clamps to the range, and gives 0 for NaN.
    FloatToUIntSat "float_to_uint_sat" Pure 1 FloatToInt;
    /// Converts between `F32` and `F64`, rounding to nearest.
    FloatConvert "float_convert" Pure 1 Special;
    /// The float that the `I16` `a` is as an IEEE 754 binary16.
    HalfToFloat "half_to_float" Pure 1 Special;
    /// The binary16 that is nearest to the float `a`, as an `I16`. A NaN becomes quiet, and keeps its sign and the top
    /// of its payload.
    FloatToHalf "float_to_half" Pure 1 Special;

    /// A vector with the scalar `a` in every lane.
    Splat "splat" Pure 1 Vector;
    /// The [lane](super::Node::lane) of `a`.
    ExtractLane "extract_lane" Pure 1 Vector [LANE];
    /// `a` with the scalar `b` in the [lane](super::Node::lane).
    InsertLane "insert_lane" Pure 2 Vector [LANE];
    /// Lanes of `a` and `b`, by the [`Pattern`](super::Pattern) in the lanes of the constant `c`.
    Shuffle "shuffle" Pure 3 Vector;
    /// For each byte of `b`, that byte of `a`, or 0 from 16 on. Each half of 256 bits picks from its own half.
    Swizzle "swizzle" Pure 2 Vector;
    /// The 256 bits whose low half is `a` and whose high half is `b`.
    Concat "concat" Pure 2 Vector;
    /// The low 128 bits of 256.
    LowHalf "low_half" Pure 1 Vector;
    /// The high 128 bits of 256.
    HighHalf "high_half" Pure 1 Vector;
    /// A mask: all ones in each lane in which an [`IntCond`](super::IntCond) holds, and zero in the others.
    MaskICmp "mask_icmp" Pure 2 Vector [INT_COND];
    /// As `MaskICmp`, by a [`FloatCond`](super::FloatCond). The mask's lanes are integers.
    MaskFCmp "mask_fcmp" Pure 2 Vector [FLOAT_COND];
    /// The bits of `b` where the integers of `a` have a one, and those of `c` elsewhere.
    BitSelect "bit_select" Pure 3 Vector;
    /// `a + b`, clamped to the signed range of a lane.
    SAddSat "sadd_sat" Pure 2 Vector;
    /// `a + b`, clamped to the unsigned range of a lane.
    UAddSat "uadd_sat" Pure 2 Vector;
    /// `a - b`, clamped to the signed range of a lane.
    SSubSat "ssub_sat" Pure 2 Vector;
    /// `a - b`, clamped to the unsigned range of a lane.
    USubSat "usub_sat" Pure 2 Vector;
    /// The unsigned `(a + b + 1) / 2`, without wrapping.
    UAverage "uaverage" Pure 2 Vector;
    /// The signed `(a * b + 0x4000) >> 15` for lanes of `I16`, clamped to their range.
    MulQ15 "mul_q15" Pure 2 Vector;
    /// The signed lanes of `a` and then of `b`, each clamped to the signed range of half its width.
    SNarrow "snarrow" Pure 2 Vector;
    /// The signed lanes of `a` and then of `b`, each clamped to the unsigned range of half its width.
    UNarrow "unarrow" Pure 2 Vector;
    /// The sums of neighbouring signed lanes, in lanes of twice the width.
    SAddPairs "sadd_pairs" Pure 1 Vector;
    /// The sums of neighbouring unsigned lanes, in lanes of twice the width.
    UAddPairs "uadd_pairs" Pure 1 Vector;
    /// The sums of the products of neighbouring signed lanes, in lanes of twice the width, wrapping.
    DotPairs "dot_pairs" Pure 2 Vector;
    /// The sums of the absolute differences of each eight unsigned bytes, in lanes of `I64`.
    SumDistances "sum_distances" Pure 2 Vector;
    /// An `I32` whose bit n is the top bit of lane n.
    Bitmask "bitmask" Pure 1 Vector;
    /// Whether some lane is not zero.
    AnyTrue "any_true" Pure 1 Vector;
    /// Whether no lane is zero.
    AllTrue "all_true" Pure 1 Vector;
    /// Combines the lower half of the lanes with the upper by a [reduction](super::Node::reduction), until one is left.
    Reduce "reduce" Pure 1 Vector [REDUCTION];
    /// The lanes of `a` for which that of `b` has its top bit set, in order, and then zeros.
    Compress "compress" Pure 2 Vector;
    /// In each 128 bits, the whole carry-less product of the lower `I64` of `a` and that of `b`.
    ClMulEven "clmul_even" Pure 2 Vector;
    /// AES's ShiftRows and SubBytes, of each 16 bytes.
    AesSubstitute "aes_substitute" Pure 1 Vector;
    /// The inverse of `AesSubstitute`.
    AesUnsubstitute "aes_unsubstitute" Pure 1 Vector;
    /// AES's MixColumns, of each 16 bytes.
    AesMix "aes_mix" Pure 1 Vector;
    /// The inverse of `AesMix`.
    AesUnmix "aes_unmix" Pure 1 Vector;

    /// The only output of a piece of [pure](super::CodeEffect::Pure) inline code. One with a single input ignores `b`.
    PureCode "pure_code" Pure 2 Special [CODE];

    /// The frame pointer. Using it gives the function one.
    FrameAddr "frame_addr" Pure 0 Special;

    /// Signed division towards zero. Undefined for a zero divisor and for the minimum over -1.
    SDiv "sdiv" Partial 2 Int;
    /// Unsigned division. Undefined for a zero divisor.
    UDiv "udiv" Partial 2 Int;
    /// The remainder of `SDiv`, with the same undefined cases.
    SRem "srem" Partial 2 Int;
    /// The remainder of `UDiv`, with the same undefined case.
    URem "urem" Partial 2 Int;

    /// The parameter at an index. The entry block starts with one for each parameter, in order.
    Param "param" Pinned 0 Special [INDEX, UNALIASED];
    /// The operand at the position of the predecessor that control came from. Phis start their block.
    Phi "phi" Pinned LIST Special;
    /// The result at an index, from 1, of `a`, whose own value is result 0. They follow `a` directly, in order.
    Result "result" Pinned 1 Special [INDEX];

    /// Reads from `a` plus an offset, at any alignment. Has [`MemFlags`](super::MemFlags).
    Load "load" Read 1 Special [MEM_FLAGS, DISPLACEMENT, CLASS, TRAP];
    /// Reads from `a` the lanes for which that of `b` has its top bit set. The others are zero, and cannot fault.
    MaskedLoad "masked_load" Read 2 Special;
    /// As `MaskedLoad` with the mask `c`, but each lane is at `a` plus the signed lane of `b` times a
    /// [scale](super::Node::scale).
    Gather "gather" Read 3 Special [SCALE];
    /// `a`, hidden from the optimizer.
    Opaque "opaque" Read 1 Special;
    /// `a`, as a value of a bound variable, which may be spilled to its [`Home`](crate::machine::Home).
    Bind "bind" Read 1 Special [HOME, OFFSET];
    /// Reads a machine register.
    ReadReg "read_reg" Read 0 Special [REG];
    /// Loads a word of thread-local storage; see [`Node::thread_word`](super::Node::thread_word).
    ThreadWord "thread_word" Read 0 Special [TABLE_OFFSET, OFFSET];
    /// The address of the running thread's copy of a thread-local symbol. A call may return on another thread, so it
    /// keeps its place among the effects.
    ThreadAddr "thread_addr" Read 0 Special [SYMBOL];
    /// The stack pointer, for `StackRestore`.
    StackSave "stack_save" Read 0 Special;
    /// Does nothing. It is what a pass leaves of a node that it has taken back.
    Nop "nop" Read 0 Special;

    /// Writes `b` to `a` plus an offset, at any alignment. Has [`MemFlags`](super::MemFlags).
    Store "store" Effect 2 Special [MEM_FLAGS, DISPLACEMENT, CLASS, TRAP];
    /// Writes to `a` the lanes of `b` for which that of `c` has its top bit set, and touches no others.
    MaskedStore "masked_store" Effect 3 Special;
    /// Writes `b` to `a`, which is aligned to its size, past the caches. Other threads are sure to see it only after a
    /// sequentially consistent `Fence`.
    StreamStore "stream_store" Effect 2 Special;
    /// Starts to bring the memory at `a` into a cache, with a [`PrefetchHint`](super::PrefetchHint). It cannot fault.
    Prefetch "prefetch" Effect 1 Special [PREFETCH_HINT];
    /// Tells the processor that the thread waits in a loop.
    SpinHint "spin_hint" Effect 0 Special;
    /// Copies `c` bytes from `b` to `a`. They are the same bytes or do not overlap. Has [`MemFlags`](super::MemFlags).
    MemCopy "mem_copy" Effect 3 Special [MEM_FLAGS, CLASS];
    /// Copies `c` bytes from `b` to `a`, which may overlap. Has [`MemFlags`](super::MemFlags).
    MemMove "mem_move" Effect 3 Special [MEM_FLAGS, CLASS];
    /// Sets `c` bytes at `a` to the `I8` `b`. Has [`MemFlags`](super::MemFlags).
    MemFill "mem_fill" Effect 3 Special [MEM_FLAGS, CLASS];
    /// Reads an aligned integer from `a`, with an [`Ordering`](super::Ordering).
    AtomicLoad "atomic_load" Effect 1 Special [ORDERING, TRAP];
    /// Writes `b` to `a`, with an [`Ordering`](super::Ordering).
    AtomicStore "atomic_store" Effect 2 Special [ORDERING, TRAP];
    /// Combines the value at `a` with `b` by an [`RmwOp`](super::RmwOp), and yields the old value.
    AtomicRmw "atomic_rmw" Effect 2 Special [RMW_OP, ORDERING, TRAP];
    /// Writes `c` to `a` if `b` is there, and yields the old value. It never fails spuriously.
    AtomicCas "atomic_cas" Effect 3 Special [ORDERING, TRAP];
    /// A fence with an [`Ordering`](super::Ordering). A relaxed one only holds back the compiler.
    Fence "fence" Effect 0 Special [ORDERING];
    /// Starts the lifetime of the slot whose address is `a`, with unspecified contents. A slot that has such a node
    /// is dead until one runs, and others may have its room while it is dead.
    LifetimeStart "lifetime_start" Effect 1 Special;
    /// Ends the lifetime of the slot whose address is `a`. A load from a dead slot is unspecified, a store undefined.
    LifetimeEnd "lifetime_end" Effect 1 Special;
    /// Grows the stack by `a` bytes, rounded up to 16, and yields their address, which has the given alignment.
    Alloca "alloca" Effect 1 Special [ALIGN];
    /// Gives back `a` bytes, rounded up to 16, of the latest `Alloca`.
    StackFree "stack_free" Effect 1 Special;
    /// Releases every `Alloca` made since the `StackSave` that gave `a`.
    StackRestore "stack_restore" Effect 1 Special;
    /// Sets the platform's `va_list` at `a` to the first variadic argument.
    VaStart "va_start" Effect 1 Special;
    /// Takes the next argument from the `va_list` at `a`.
    VaArg "va_arg" Effect 1 Special;
    /// Takes the next argument from the `va_list` at `a`, and yields the address of a copy of it. It is the struct
    /// that the only parameter of the node's signature describes.
    VaArgStruct "va_arg_struct" Effect 1 Special [SIG];
    /// As `VaArgStruct`, for an integer of two registers. Only legalization makes these.
    VaArgWide "va_arg_wide" Effect 1 Special;
    /// Copies the `va_list` at `b` to `a`.
    VaCopy "va_copy" Effect 2 Special;
    /// Calls the first operand with the rest, by a signature. Has [`CallFlags`](super::CallFlags).
    Call "call" Effect LIST Special [CALL_FLAGS, SIG];
    /// Calls a [`Routine`](super::Routine) by the C convention. Only legalization makes these.
    CallRoutine "call_routine" Effect LIST Special [ROUTINE];
    /// Runs a piece of [`InlineCode`](super::InlineCode) on the operands.
    InlineCode "inline_code" Effect LIST Special [CODE];
    /// Writes `a` to a machine register.
    WriteReg "write_reg" Effect 1 Special [REG];
    /// Goes on if the `Bool` `a` is true, and otherwise leaves for the address `b`, by a
    /// [`GuardExit`](super::GuardExit). Further operands are the state that the exit needs.
    Guard "guard" Effect LIST Special [GUARD_EXIT, EXIT_ID];
    /// The body of an exit stub: dumps all registers, and calls `a` with the exit's number and the dump's address.
    ExitCall "exit_call" Effect 1 Special;
    /// A breakpoint. Execution can go on after it.
    Trap "trap" Effect 0 Special;

    /// A [`StrictOp`](super::StrictOp): float arithmetic that follows the thread's mode and raises its flags.
    Strict "strict" Effect LIST Special [STRICT_OP];
    /// The thread's [`FloatMode`](super::FloatMode), as an `I32`.
    FloatMode "float_mode" Read 0 Special;
    /// Sets that to the low three bits of the `I32` `a`.
    SetFloatMode "set_float_mode" Effect 1 Special;
    /// Those of some [`FloatFlags`](super::FloatFlags) that are raised in the thread, as an `I32`.
    FloatFlags "float_flags" Read 0 Special [FLOAT_FLAGS];
    /// Raises the flags in the low five bits of the `I32` `a`, and clears the others.
    SetFloatFlags "set_float_flags" Effect 1 Special;

    /// Traps with a [`TrapCode`](super::TrapCode) if the `Bool` `a` is true.
    TrapIf "trap_if" Effect 1 Special [TRAP];
    /// As `SDiv` of scalars, but it traps for a zero divisor, and with another code for the minimum over -1.
    TrappingSDiv "trapping_sdiv" Effect 2 Int [TRAP, OVERFLOW_TRAP];
    /// As `UDiv` of scalars, but it traps for a zero divisor.
    TrappingUDiv "trapping_udiv" Effect 2 Int [TRAP];
    /// As `SRem` of scalars, but it traps for a zero divisor, and gives 0 for the minimum over -1.
    TrappingSRem "trapping_srem" Effect 2 Int [TRAP];
    /// As `URem` of scalars, but it traps for a zero divisor.
    TrappingURem "trapping_urem" Effect 2 Int [TRAP];
    /// Makes the prologue trap if the frame would reach below the address `a`, which has a
    /// [path](super::Body::limit_path). It is the first effect of the entry block.
    StackLimit "stack_limit" Effect 1 Special [TRAP];
    /// A `Load` from the first operand. If it faults, it leaves as a failed `Guard` jumps: the second operand is the
    /// target, and the others are the state.
    GuardedLoad "guarded_load" Effect LIST Special [MEM_FLAGS, DISPLACEMENT, CLASS];
    /// A `Store` of the second operand to the first. A target and a state follow, as for `GuardedLoad`.
    GuardedStore "guarded_store" Effect LIST Special [MEM_FLAGS, DISPLACEMENT, CLASS];

    /// Goes to the only successor.
    Jump "jump" Terminator 0 Special;
    /// Goes to the first successor if the `Bool` `a` is true, otherwise to the second. Has the
    /// [`Probability`](super::Probability) of the first.
    Branch "branch" Terminator 1 Special [PROBABILITY];
    /// Goes to the successor of the [`Case`](super::Case) that holds the integer `a`, otherwise to the first, whose
    /// [`Probability`](super::Probability) it has.
    Switch "switch" Terminator 1 Special [PROBABILITY];
    /// Goes to the successor whose label has the address `a`. Each successor has a label and no other predecessor.
    IndirectJump "indirect_jump" Terminator 1 Special;
    /// Goes to the first successor. The second is an extra entry point, with a number, and has no other predecessor.
    Entry "entry" Terminator 0 Special [INDEX];
    /// Follows a call with [`HANDLED`](super::CallFlags::HANDLED). If that has returned, goes to the first successor,
    /// which has no other predecessor. If it has thrown, writes the exception to a slot and goes to the second. The
    /// operands are those of a [`Catcher`](super::Catcher).
    Catch "catch" Terminator LIST Special;
    /// Returns the operands.
    Return "return" Terminator LIST Special;
    /// As `Call`, but the callee takes this frame's place and returns in this function's stead.
    TailCall "tail_call" Terminator LIST Special [CALL_FLAGS, SIG];
    /// Jumps to the address `a` with the frame and the registers as they are. Further operands are as for `Guard`.
    Leave "leave" Terminator LIST Special [EXIT_ID];
    /// Traps with a [`TrapCode`](super::TrapCode).
    Raise "raise" Terminator 0 Special [TRAP];
    /// Arriving here is undefined.
    Unreachable "unreachable" Terminator 0 Special;
}

impl Op {
    /// For each slot of a node, all ones if it holds an operand and otherwise zero. Hot loops treat every slot alike
    /// through these, because a branch on the arity is mispredicted at every other node.
    #[inline]
    pub(crate) fn operand_masks(self) -> [u32; 3] {
        const ALL: u32 = u32::MAX;
        const MASKS: [[u32; 4]; Op::ALL.len()] = op_table!(|op| match op.arity() {
            Some(1) => [ALL, 0, 0, 0],
            Some(2) => [ALL, ALL, 0, 0],
            Some(3) => [ALL, ALL, ALL, 0],
            _ => [0; 4],
        });
        let [a, b, c, _] = MASKS[self as usize];
        [a, b, c]
    }

    /// Whether nodes of this operation are available in every block.
    #[inline]
    pub const fn is_leaf(self) -> bool {
        matches!(self.class(), OpClass::Leaf)
    }

    /// Whether a node's value depends only on its operands and attributes.
    #[inline]
    pub const fn is_pure(self) -> bool {
        matches!(self.class(), OpClass::Leaf | OpClass::Pure | OpClass::Partial)
    }

    /// Whether the operation ends a block.
    #[inline]
    pub const fn is_terminator(self) -> bool {
        matches!(self.class(), OpClass::Terminator)
    }

    /// Whether the operation starts or ends the lifetime of a slot.
    #[inline]
    pub const fn is_lifetime_marker(self) -> bool {
        matches!(self, Op::LifetimeStart | Op::LifetimeEnd)
    }

    /// Whether a program does the same without the nodes of this operation, so that they need no code and no text.
    #[inline]
    pub const fn is_inert(self) -> bool {
        matches!(self, Op::Nop | Op::LifetimeStart | Op::LifetimeEnd)
    }

    /// Whether only legalization makes the operation, so that no input can have it.
    pub const fn is_internal(self) -> bool {
        matches!(self, Op::CallRoutine | Op::VaArgWide)
    }

    /// Whether a target gets an expansion of the operation unless it says that it
    /// [accelerates](crate::machine::Target::accelerates) it.
    #[inline]
    pub const fn is_specialized(self) -> bool {
        use Op::*;
        matches!(self, BitReverse | BitDeposit | BitExtract | ClMul | ClMulHigh | Crc32 | Crc32c)
            || matches!(self, HalfToFloat | FloatToHalf)
            || matches!(self, Compress | ClMulEven | AesSubstitute | AesUnsubstitute | AesMix | AesUnmix)
            || matches!(self, MaskedLoad | Gather | MaskedStore | StreamStore | Prefetch | SpinHint)
    }

    /// Whether the operation affects only the speed of a program.
    pub const fn is_hint(self) -> bool {
        matches!(self, Op::Prefetch | Op::SpinHint)
    }

    /// Whether the operation reads or changes the thread's float mode or flags.
    #[inline]
    pub const fn uses_float_environment(self) -> bool {
        matches!(self, Op::Strict | Op::FloatMode | Op::SetFloatMode | Op::FloatFlags | Op::SetFloatFlags)
    }

    /// Whether `.ssa` is the only kind of text that has the operation.
    pub const fn needs_ssa_text(self) -> bool {
        matches!(self, Op::PureCode)
            || self.uses_float_environment()
            || (self.is_specialized() && !self.is_hint() && !matches!(self, Op::BitReverse))
    }

    /// Whether the first two operands can be exchanged.
    #[inline]
    pub const fn is_commutative(self) -> bool {
        use Op::*;
        matches!(self, Add | Mul | SMulHigh | UMulHigh | SMin | SMax | UMin | UMax | And | Or | Xor)
            || matches!(self, AddCarry | CarryOut | SAddOverflow | UAddOverflow | SMulOverflow | UMulOverflow)
            || matches!(self, FAdd | FMul | FMin | FMax | Fma | MulAdd)
            || matches!(self, SAddSat | UAddSat | UAverage | MulQ15 | DotPairs | SumDistances)
            || matches!(self, ClMul | ClMulHigh | ClMulEven)
    }

    /// Whether a `Reduce` can combine lanes by this operation.
    pub const fn is_reduction(self) -> bool {
        use Op::*;
        matches!(self, Add | Mul | And | Or | Xor | SMin | SMax | UMin | UMax | FAdd | FMul | FMin | FMax)
    }

    /// The type of the result for a first operand of the type `operand`, of a pure operation that is not a conversion,
    /// a `Splat` or a selection.
    #[inline]
    pub fn result_type(self, operand: Type) -> Type {
        match self {
            _ if matches!(self.typing(), Typing::IntTest) => Type::Bool,
            Op::Crc32 | Op::Crc32c => Type::I32,
            Op::FloatToHalf => Type::I16,
            _ if !operand.is_vector() => operand,
            Op::AnyTrue | Op::AllTrue => Type::Bool,
            Op::Bitmask => Type::I32,
            Op::ExtractLane | Op::Reduce => operand.lane(),
            Op::MaskICmp | Op::MaskFCmp => operand.as_int(),
            Op::Concat => operand.with_bits(256),
            Op::LowHalf | Op::HighHalf => operand.with_bits(128),
            Op::SNarrow | Op::UNarrow => operand.with_lane_bits(operand.lane().bits() / 2),
            Op::SAddPairs | Op::UAddPairs | Op::DotPairs => operand.with_lane_bits(operand.lane().bits() * 2),
            Op::SumDistances => operand.with_lane(Type::I64),
            _ => operand,
        }
    }

    /// Whether the operation carries [`NoWrap`](super::NoWrap) flags.
    #[inline]
    pub const fn has_no_wrap(self) -> bool {
        matches!(self, Op::Add | Op::Sub | Op::Mul | Op::Shl)
    }
}

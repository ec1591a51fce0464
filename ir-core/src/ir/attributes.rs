//! What the sixteen auxiliary bits of a node can hold.

use super::{AliasClass, TrapCode};

named_enum! {
    /// A comparison of two integers.
    IntCond {
        /// Equal.
        Eq "eq",
        /// Different.
        Ne "ne",
        /// Less, signed.
        Slt "slt",
        /// Greater or equal, signed.
        Sge "sge",
        /// Less or equal, signed.
        Sle "sle",
        /// Greater, signed.
        Sgt "sgt",
        /// Less, unsigned.
        Ult "ult",
        /// Greater or equal, unsigned.
        Uge "uge",
        /// Less or equal, unsigned.
        Ule "ule",
        /// Greater, unsigned.
        Ugt "ugt",
    }
}

impl IntCond {
    /// The condition that holds exactly when this one does not.
    #[inline]
    pub const fn negated(self) -> IntCond {
        IntCond::ALL[self as usize ^ 1]
    }

    /// The same condition for exchanged operands.
    #[inline]
    pub const fn swapped(self) -> IntCond {
        use IntCond::*;
        [Eq, Ne, Sgt, Sle, Sge, Slt, Ugt, Ule, Uge, Ult][self as usize]
    }

    /// The unsigned condition that means the same for operands that are not negative.
    #[inline]
    pub const fn unsigned(self) -> IntCond {
        use IntCond::*;
        [Eq, Ne, Ult, Uge, Ule, Ugt, Ult, Uge, Ule, Ugt][self as usize]
    }

    /// Whether the operands are read as two's complement numbers.
    #[inline]
    pub const fn is_signed(self) -> bool {
        matches!(self, IntCond::Slt | IntCond::Sge | IntCond::Sle | IntCond::Sgt)
    }
}

named_enum! {
    /// A comparison of two floats. Those that start with U, and `Ne`, hold when an operand is NaN.
    FloatCond {
        /// Equal.
        Eq "eq",
        /// Different, or unordered.
        Ne "ne",
        /// Less.
        Lt "lt",
        /// Greater, equal or unordered.
        Uge "uge",
        /// Less or equal.
        Le "le",
        /// Greater or unordered.
        Ugt "ugt",
        /// Greater.
        Gt "gt",
        /// Less, equal or unordered.
        Ule "ule",
        /// Greater or equal.
        Ge "ge",
        /// Less or unordered.
        Ult "ult",
        /// Neither operand is NaN.
        Ordered "ordered",
        /// An operand is NaN.
        Unordered "unordered",
    }
}

impl FloatCond {
    /// The condition that holds exactly when this one does not.
    #[inline]
    pub const fn negated(self) -> FloatCond {
        FloatCond::ALL[self as usize ^ 1]
    }

    /// The same condition for exchanged operands.
    #[inline]
    pub const fn swapped(self) -> FloatCond {
        use FloatCond::*;
        [Eq, Ne, Gt, Ule, Ge, Ult, Lt, Uge, Le, Ugt, Ordered, Unordered][self as usize]
    }
}

named_enum! {
    /// The memory ordering of an atomic operation, with the meaning that Rust gives it.
    Ordering {
        /// Atomic, and no more.
        Relaxed "relaxed",
        /// Later accesses stay after it.
        Acquire "acquire",
        /// Earlier accesses stay before it.
        Release "release",
        /// Both `Acquire` and `Release`.
        AcqRel "acq_rel",
        /// `AcqRel`, in one order that all threads agree on.
        SeqCst "seq_cst",
    }
}

impl Ordering {
    /// What is left of the ordering for a compare-and-swap that fails, and so only loads.
    pub const fn on_failure(self) -> Ordering {
        match self {
            Ordering::Release => Ordering::Relaxed,
            Ordering::AcqRel => Ordering::Acquire,
            other => other,
        }
    }
}

named_enum! {
    /// What an atomic read-modify-write stores, given the old value and the operand.
    RmwOp {
        /// The operand.
        Swap "swap",
        /// The sum.
        Add "add",
        /// The old value less the operand.
        Sub "sub",
        /// The bitwise and.
        And "and",
        /// The complement of the bitwise and.
        Nand "nand",
        /// The bitwise or.
        Or "or",
        /// The bitwise exclusive or.
        Xor "xor",
        /// The smaller, signed.
        SMin "smin",
        /// The larger, signed.
        SMax "smax",
        /// The smaller, unsigned.
        UMin "umin",
        /// The larger, unsigned.
        UMax "umax",
    }
}

named_enum! {
    /// What will be done with the memory that a `Prefetch` names.
    PrefetchHint {
        /// It will soon be read.
        Read "read",
        /// It will soon be written.
        Write "write",
        /// It will be read later, so it stays out of the nearest cache.
        Later "later",
        /// It will be read once, so it should displace little.
        Once "once",
    }
}

impl PrefetchHint {
    /// The arguments of C's `__builtin_prefetch`: whether it is for writing, and the locality from 0 to 3.
    pub const fn as_in_c(self) -> (bool, u8) {
        [(false, 3), (true, 3), (false, 2), (false, 0)][self as usize]
    }
}

named_enum! {
    /// How a failed guard reaches its target.
    GuardExit {
        /// It jumps, with the frame and the registers as they are.
        Jump "jump",
        /// It tears down the frame first, so that the target returns in this function's stead.
        TailCall "tail_call",
    }
}

bitflags::bitflags! {
    /// LLVM's `nsw` and `nuw`: an `Add`, `Sub`, `Mul` or `Shl` does not wrap. If it does, its value is unspecified, and may
    /// differ from one use to the next.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct NoWrap: u16 {
        /// The exact result fits the type, read as signed.
        const SIGNED = 1;
        /// The exact result fits the type, read as unsigned.
        const UNSIGNED = 2;
    }

    /// Requests that apply to one call.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct CallFlags: u16 {
        /// Inline the callee, whatever the cost.
        const INLINE = 1;
        /// Leave the call as it is.
        const NO_INLINE = 2;
        /// A `TailCall` may become a call and a return where the convention cannot make it. Without this flag that
        /// is a compile error.
        const MAY_CALL = 4;
        /// The last argument of a `Call` is not for the callee. It is the address of a slot of references, which a
        /// garbage collector finds through a [`StackMap`](crate::machine::StackMap) and may change.
        /// If it is passed as a struct, the fields of that which are narrower than an address are 32-bit references.
        const STACK_MAP = 8;
        /// The `Call` has a handler edge. Only its results and leaves stand between it and a `Catch`, and the results
        /// can be used only where it has returned.
        const HANDLED = 16;
        /// The callee does nothing but throw its two arguments as a runtime's own exception. Where inlining gives the
        /// call a handler, it becomes a jump.
        const THROW = 32;
        /// The same for a platform's exception that the function has caught, with its selector.
        const RESUME = 64;
        /// No exception of the platform comes from the callee, so inlining need not give the call such a handler.
        const NO_UNWIND = 128;
        /// The `Call` does nothing but return a new object, so it may be made later or not at all. See
        /// [`Builder::allocate`](crate::Builder::allocate).
        const ALLOCATE = 256;
    }
}

impl CallFlags {
    /// The bits that may be set in what a call with [`ALLOCATE`](Self::ALLOCATE) returns.
    pub const ALLOCATED_BITS: u64 = (1 << 48) - 8;
}

/// What is known about a load, a store or a block operation. The default assumes nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct MemFlags(pub(super) u16);

impl MemFlags {
    const VOLATILE: u16 = 1;
    const CONSTANT: u16 = 2;
    const TRAPPING: u16 = 4;
    const CLASS_SHIFT: u32 = 3;
    /// The bits that [`NAMES`](Self::NAMES) names.
    pub(super) const NAMED: u16 = Self::VOLATILE | Self::CONSTANT;
    /// How many alias classes a trapping access tells apart. It is in the root class in place of a later one.
    pub const TRAPPING_CLASSES: usize = 1 << (TrapCode::SHIFT - Self::CLASS_SHIFT);
    /// The name of each flag in text, by its bit. A new flag needs one.
    pub(super) const NAMES: &[&str] = &["volatile", "constant"];

    /// The flags of a plain access, as [`Default`] gives them.
    pub const fn new() -> MemFlags {
        MemFlags(0)
    }

    /// The access happens exactly as written, in order with the other volatile ones.
    pub const fn volatile(self) -> MemFlags {
        MemFlags(self.0 | Self::VOLATILE)
    }

    /// Nothing writes this memory while the function runs.
    pub const fn constant(self) -> MemFlags {
        MemFlags(self.0 | Self::CONSTANT)
    }

    /// Takes back [`constant`](Self::constant), for code that now runs as part of another call.
    pub const fn changeable(self) -> MemFlags {
        MemFlags(self.0 & !Self::CONSTANT)
    }

    /// The load or store may fault, and then traps with a code. Every effect before it has then happened, and none
    /// after it. A store that runs into an inaccessible page writes nothing.
    ///
    /// It is dropped only if an earlier access shows that it cannot fault. Unless it is volatile too, the compiler
    /// takes it that only a call changes which memory is accessible.
    pub const fn trapping(self, code: TrapCode) -> MemFlags {
        let class = self.class_bits();
        MemFlags(self.0 & Self::NAMED | Self::TRAPPING | code.in_high_byte()).with_class_bits(class)
    }

    /// Puts the access in an alias class.
    #[inline]
    pub fn in_class(self, class: AliasClass) -> MemFlags {
        self.with_class_bits((class.as_u32() as u16) << Self::CLASS_SHIFT)
    }

    /// The bits that hold the class. A trap code takes the upper ones.
    #[inline]
    const fn class_field(self) -> u16 {
        (if self.is_trapping() { u8::MAX as u16 } else { u16::MAX }) & u16::MAX << Self::CLASS_SHIFT
    }

    #[inline]
    const fn class_bits(self) -> u16 {
        self.0 & self.class_field()
    }

    #[inline]
    const fn with_class_bits(self, bits: u16) -> MemFlags {
        let field = self.class_field();
        MemFlags(self.0 & !field | if bits & !field == 0 { bits } else { 0 })
    }

    /// Whether [`trapping`](Self::trapping) was applied.
    #[inline]
    pub const fn is_trapping(self) -> bool {
        self.0 & Self::TRAPPING != 0
    }

    /// The code with which the access traps, if it does.
    #[inline]
    pub const fn trap_code(self) -> Option<TrapCode> {
        if self.is_trapping() { Some(TrapCode::of_high_byte(self.0)) } else { None }
    }

    /// Whether the access is neither volatile nor trapping, so that only the bytes that it moves matter.
    #[inline]
    pub const fn is_plain(self) -> bool {
        self.0 & (Self::VOLATILE | Self::TRAPPING) == 0
    }

    /// Whether [`volatile`](Self::volatile) was applied.
    #[inline]
    pub const fn is_volatile(self) -> bool {
        self.0 & Self::VOLATILE != 0
    }

    /// Whether [`constant`](Self::constant) was applied.
    #[inline]
    pub const fn is_constant(self) -> bool {
        self.0 & Self::CONSTANT != 0
    }

    /// The alias class.
    #[inline]
    pub fn class(self) -> AliasClass {
        AliasClass::from_u32(u32::from(self.class_bits() >> Self::CLASS_SHIFT))
    }
}

/// How likely an edge is to be taken, if known. It affects only the speed of the code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Probability(pub(super) u16);

impl Probability {
    /// The compiler guesses.
    pub const UNKNOWN: Probability = Probability(0);
    /// The edge is cold.
    pub const UNLIKELY: Probability = Probability::from_percent(1);
    /// The other edges are cold.
    pub const LIKELY: Probability = Probability::from_percent(99);

    /// Certainty, in the unit of [`parts`](Self::parts).
    pub const WHOLE: u32 = 50_000;

    /// A likelihood in percent, clamped to 1..=99.
    pub const fn from_percent(percent: u32) -> Probability {
        let percent = if percent < 1 {
            1
        } else if percent > 99 {
            99
        } else {
            percent
        };
        Probability((percent * (Probability::WHOLE / 100)) as u16)
    }

    /// The likelihood of an edge with `weight`, out of edges that weigh `total` together. It is kept to one part in
    /// [`WHOLE`](Self::WHOLE), and is neither 0 nor 1.
    pub fn from_weight(weight: u64, total: u64) -> Probability {
        let (whole, total) = (u128::from(Probability::WHOLE), u128::from(total));
        let parts = (u128::from(weight) * whole + total / 2).checked_div(total);
        parts.map_or(Self::UNKNOWN, |parts| Probability(parts.clamp(1, whole - 1) as u16))
    }

    /// The likelihood of staying in a loop that makes about so many trips each time that it is entered.
    pub fn from_trips(trips: u64) -> Probability {
        match Probability::from_weight(trips.saturating_sub(1), trips) {
            // What follows the loop is not cold.
            Probability::LIKELY => Probability(Probability::LIKELY.0 - 1),
            other => other,
        }
    }

    /// The likelihood, out of [`WHOLE`](Self::WHOLE).
    #[inline]
    pub const fn parts(self) -> Option<u32> {
        if self.0 == 0 { None } else { Some(self.0 as u32) }
    }

    /// The likelihood, out of 1.
    #[inline]
    pub fn fraction(self) -> Option<f32> {
        self.parts().map(|parts| parts as f32 / Probability::WHOLE as f32)
    }

    /// The likelihood in whole percent, from 1 to 99.
    #[inline]
    pub const fn percent(self) -> Option<u32> {
        match self.0 as u32 / (Probability::WHOLE / 100) {
            _ if self.0 == 0 => None,
            0 => Some(1),
            percent => Some(percent),
        }
    }

    /// Whether it is known to be at most [`UNLIKELY`](Self::UNLIKELY).
    #[inline]
    pub const fn is_rare(self) -> bool {
        self.0 != 0 && self.0 <= Probability::UNLIKELY.0
    }

    /// The likelihood that the edge is not taken.
    #[inline]
    pub const fn complement(self) -> Probability {
        if self.0 == 0 { self } else { Probability(Probability::WHOLE as u16 - self.0) }
    }
}

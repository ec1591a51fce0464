//! The types of values.

named_enum! {
    /// The type of a value. Integers have no sign: operations do. An address is an integer of the pointer's width.
    Type {
        /// The type of a node that yields nothing.
        Void "void",
        /// False or true. In memory it is a byte that holds 0 or 1.
        Bool "bool",
        /// An 8-bit integer.
        I8 "i8",
        /// A 16-bit integer.
        I16 "i16",
        /// A 32-bit integer.
        I32 "i32",
        /// A 64-bit integer.
        I64 "i64",
        /// A 128-bit integer.
        I128 "i128",
        /// An IEEE 754 binary32 number.
        F32 "f32",
        /// An IEEE 754 binary64 number.
        F64 "f64",
    }
}

impl Type {
    /// The type of an address in this process.
    pub const POINTER: Type = if usize::BITS == 64 { Type::I64 } else { Type::I32 };

    /// The integer type of this many bits.
    pub const fn int(bits: u32) -> Option<Type> {
        match bits {
            8 => Some(Type::I8),
            16 => Some(Type::I16),
            32 => Some(Type::I32),
            64 => Some(Type::I64),
            128 => Some(Type::I128),
            _ => None,
        }
    }

    /// How many bits a value has: 1 for `Bool`.
    #[inline]
    pub const fn bits(self) -> u32 {
        match self {
            Type::Void => 0,
            Type::Bool => 1,
            Type::I8 => 8,
            Type::I16 => 16,
            Type::I32 | Type::F32 => 32,
            Type::I64 | Type::F64 => 64,
            Type::I128 => 128,
        }
    }

    /// How many bytes a value takes in memory.
    #[inline]
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// Whether this is `I8` to `I128`.
    #[inline]
    pub const fn is_int(self) -> bool {
        matches!(self, Type::I8 | Type::I16 | Type::I32 | Type::I64 | Type::I128)
    }

    /// Whether this is an integer type or `Bool`.
    #[inline]
    pub const fn is_int_or_bool(self) -> bool {
        self.is_int() || matches!(self, Type::Bool)
    }

    /// Whether this is `F32` or `F64`.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self, Type::F32 | Type::F64)
    }

    /// The value with every bit set.
    #[inline]
    pub const fn mask(self) -> u128 {
        match self {
            Type::Void => 0,
            Type::Bool => 1,
            Type::I8 => 0xff,
            Type::I16 => 0xffff,
            Type::I32 | Type::F32 => u32::MAX as u128,
            Type::I64 | Type::F64 => u64::MAX as u128,
            Type::I128 => u128::MAX,
        }
    }

    /// The value with only the top bit set.
    #[inline]
    pub const fn sign_bit(self) -> u128 {
        self.mask() ^ (self.mask() >> 1)
    }

    /// Reads the bits of a value of this type as a two's complement number.
    #[inline]
    pub const fn signed(self, bits: u128) -> i128 {
        ((bits & self.mask()) ^ self.sign_bit()).wrapping_sub(self.sign_bit()) as i128
    }
}

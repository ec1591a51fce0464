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
        /// 16 lanes of `I8`.
        I8X16 "i8x16",
        /// 8 lanes of `I16`.
        I16X8 "i16x8",
        /// 4 lanes of `I32`.
        I32X4 "i32x4",
        /// 2 lanes of `I64`.
        I64X2 "i64x2",
        /// 4 lanes of `F32`.
        F32X4 "f32x4",
        /// 2 lanes of `F64`.
        F64X2 "f64x2",
        /// 32 lanes of `I8`.
        I8X32 "i8x32",
        /// 16 lanes of `I16`.
        I16X16 "i16x16",
        /// 8 lanes of `I32`.
        I32X8 "i32x8",
        /// 4 lanes of `I64`.
        I64X4 "i64x4",
        /// 8 lanes of `F32`.
        F32X8 "f32x8",
        /// 4 lanes of `F64`.
        F64X4 "f64x4",
    }
}

impl Type {
    /// The type of an address in this process.
    pub const POINTER: Type = if usize::BITS == 64 { Type::I64 } else { Type::I32 };

    /// The types that are not vectors, `Void` among them.
    pub const SCALARS: &[Type] = Type::ALL.split_at(Type::I8X16 as usize).0;
    /// The vector types: those of 128 bits, then those of 256.
    pub const VECTORS: &[Type] = Type::ALL.split_at(Type::I8X16 as usize).1;

    /// The vector type of `bits` bits with lanes of the type `lane`.
    pub fn vector(lane: Type, bits: u32) -> Option<Type> {
        Type::VECTORS.iter().copied().find(|vector| vector.lane() == lane && vector.bits() == bits)
    }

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
            Type::I128 | Type::I8X16 | Type::I16X8 | Type::I32X4 | Type::I64X2 | Type::F32X4 | Type::F64X2 => 128,
            Type::I8X32 | Type::I16X16 | Type::I32X8 | Type::I64X4 | Type::F32X8 | Type::F64X4 => 256,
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

    /// Whether this is a vector. A vector is neither an integer nor a float.
    #[inline]
    pub const fn is_vector(self) -> bool {
        self as u8 >= Type::I8X16 as u8
    }

    /// Whether a value is kept in a float register.
    #[inline]
    pub const fn is_float_or_vector(self) -> bool {
        self as u8 >= Type::F32 as u8
    }

    /// The type of a vector's lanes. Any other type is its own only lane.
    #[inline]
    pub const fn lane(self) -> Type {
        match self {
            Type::I8X16 | Type::I8X32 => Type::I8,
            Type::I16X8 | Type::I16X16 => Type::I16,
            Type::I32X4 | Type::I32X8 => Type::I32,
            Type::I64X2 | Type::I64X4 => Type::I64,
            Type::F32X4 | Type::F32X8 => Type::F32,
            Type::F64X2 | Type::F64X4 => Type::F64,
            scalar => scalar,
        }
    }

    /// How many lanes a value has.
    pub const fn lanes(self) -> usize {
        if self.is_vector() { (self.bits() / self.lane().bits()) as usize } else { 1 }
    }

    /// The type of the same shape with integers for floats. That of a vector is the type of its masks.
    pub fn as_int(self) -> Type {
        let lane = Type::int(self.lane().bits()).unwrap_or(self);
        if self.is_vector() { self.with_lane(lane) } else { lane }
    }

    /// The vector of the same size with other lanes, or `Void` if there is none.
    pub fn with_lane(self, lane: Type) -> Type {
        Type::vector(lane, self.bits()).unwrap_or(Type::Void)
    }

    /// The vector of the same size and kind of lanes, whose lanes have `bits` bits, or `Void` if there is none.
    pub fn with_lane_bits(self, bits: u32) -> Type {
        let mut lanes = Type::SCALARS.iter().filter(|lane| lane.is_float() == self.lane().is_float());
        lanes.find(|lane| lane.bits() == bits).map_or(Type::Void, |&lane| self.with_lane(lane))
    }

    /// The vector of `bits` bits with the same lanes, or `Void` if there is none.
    pub fn with_bits(self, bits: u32) -> Type {
        Type::vector(self.lane(), bits).unwrap_or(Type::Void)
    }

    /// The value with every bit set. Like the next two methods, it is about one lane of a vector.
    #[inline]
    pub const fn mask(self) -> u128 {
        match self {
            Type::Void => 0,
            Type::Bool => 1,
            Type::I8 | Type::I8X16 | Type::I8X32 => 0xff,
            Type::I16 | Type::I16X8 | Type::I16X16 => 0xffff,
            Type::I32 | Type::F32 | Type::I32X4 | Type::I32X8 | Type::F32X4 | Type::F32X8 => u32::MAX as u128,
            Type::I64 | Type::F64 | Type::I64X2 | Type::I64X4 | Type::F64X2 | Type::F64X4 => u64::MAX as u128,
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

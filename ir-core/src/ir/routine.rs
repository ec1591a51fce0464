//! The runtime functions that generated code may call.

use super::{Signature, Type};

macro_rules! routines {
    ($pointer:ident; $($(#[$doc:meta])* $routine:ident $symbol:literal ($($param:expr),*) -> $result:expr;)*) => {
        named_enum! {
            /// A function of the C library or the compiler's runtime that generated code may call. Its name is its
            /// symbol. Out of range, a conversion to an integer gives an unspecified value.
            Routine { $($(#[$doc])* $routine $symbol,)* }
        }

        impl Routine {
            /// How the routine is called where an address has the type `pointer`. It allocates nothing.
            pub fn signature(self, $pointer: Type) -> Signature {
                use Type::*;
                let (params, result): (&[Type], Type) = match self {
                    $(Routine::$routine => (&[$($param),*], $result),)*
                };
                Signature::new(params.iter().copied(), Some(result).filter(|&ty| ty != Void))
            }
        }
    };
}

routines! {
    pointer;
    /// Copies bytes that are the same or do not overlap.
    Memcpy "memcpy" (pointer, pointer, pointer) -> Void;
    /// Copies bytes that may overlap.
    Memmove "memmove" (pointer, pointer, pointer) -> Void;
    /// Fills bytes.
    Memset "memset" (pointer, I32, pointer) -> Void;
    /// The address of this thread's copy of a variable, from its descriptor.
    TlsGetAddr "__tls_get_addr" (pointer) -> pointer;
    /// Multiplies and adds, rounding once.
    FmaF32 "fmaf" (F32, F32, F32) -> F32;
    /// Multiplies and adds, rounding once.
    FmaF64 "fma" (F64, F64, F64) -> F64;

    /// Signed division.
    SDiv128 "__divti3" (I128, I128) -> I128;
    /// Unsigned division.
    UDiv128 "__udivti3" (I128, I128) -> I128;
    /// Signed remainder.
    SRem128 "__modti3" (I128, I128) -> I128;
    /// Unsigned remainder.
    URem128 "__umodti3" (I128, I128) -> I128;
    /// The float nearest to a signed integer.
    I128ToF32 "__floattisf" (I128) -> F32;
    /// The float nearest to a signed integer.
    I128ToF64 "__floattidf" (I128) -> F64;
    /// The float nearest to an unsigned integer.
    U128ToF32 "__floatuntisf" (I128) -> F32;
    /// The float nearest to an unsigned integer.
    U128ToF64 "__floatuntidf" (I128) -> F64;
    /// Rounds towards zero to a signed integer.
    F64ToI128 "__fixdfti" (F64) -> I128;
    /// Rounds towards zero to an unsigned integer.
    F64ToU128 "__fixunsdfti" (F64) -> I128;

    /// Signed division, on 32-bit targets.
    SDiv64 "__divdi3" (I64, I64) -> I64;
    /// Unsigned division, on 32-bit targets.
    UDiv64 "__udivdi3" (I64, I64) -> I64;
    /// Signed remainder, on 32-bit targets.
    SRem64 "__moddi3" (I64, I64) -> I64;
    /// Unsigned remainder, on 32-bit targets.
    URem64 "__umoddi3" (I64, I64) -> I64;
    /// The float nearest to a signed integer, on 32-bit targets.
    I64ToF32 "__floatdisf" (I64) -> F32;
    /// The float nearest to a signed integer, on 32-bit targets.
    I64ToF64 "__floatdidf" (I64) -> F64;
    /// The float nearest to an unsigned integer, on 32-bit targets.
    U64ToF32 "__floatundisf" (I64) -> F32;
    /// The float nearest to an unsigned integer, on 32-bit targets.
    U64ToF64 "__floatundidf" (I64) -> F64;
    /// Rounds towards zero to a signed integer, on 32-bit targets.
    F64ToI64 "__fixdfdi" (F64) -> I64;
    /// Rounds towards zero to an unsigned integer, on 32-bit targets.
    F64ToU64 "__fixunsdfdi" (F64) -> I64;
}

//! The runtime routines, as Rust functions, so that generated code needs no library of a C compiler.

use std::ffi::{c_int, c_void};

use ir_core::Routine;

use super::thread_local;

unsafe extern "C" {
    fn memcpy(to: *mut c_void, from: *const c_void, size: usize) -> *mut c_void;
    fn memmove(to: *mut c_void, from: *const c_void, size: usize) -> *mut c_void;
    fn memset(to: *mut c_void, byte: c_int, size: usize) -> *mut c_void;
}

macro_rules! address_of {
    (|$($param:ident: $ty:ty),*| -> $result:ty $body:block) => {{
        extern "C" fn routine($($param: $ty),*) -> $result $body
        routine as *const ()
    }};
}

/// A division by zero is undefined, so any result will do, but a panic must not start here.
macro_rules! divide {
    ($ty:ty, $checked:ident) => {
        address_of!(|a: $ty, b: $ty| -> $ty { a.$checked(b).unwrap_or(0) })
    };
}

macro_rules! convert {
    ($from:ty, $to:ty) => {
        address_of!(|a: $from| -> $to { a as $to })
    };
}

pub(super) fn address(routine: Routine) -> usize {
    let function = match routine {
        Routine::Memcpy => memcpy as *const (),
        Routine::Memmove => memmove as *const (),
        Routine::Memset => memset as *const (),
        Routine::TlsGetAddr => thread_local::address_in_this_thread as *const (),
        // `mul_add` would call the C library, and MinGW's rounds twice.
        Routine::FmaF32 => address_of!(|a: f32, b: f32, c: f32| -> f32 { libm::fmaf(a, b, c) }),
        Routine::FmaF64 => address_of!(|a: f64, b: f64, c: f64| -> f64 { libm::fma(a, b, c) }),
        Routine::SDiv128 => divide!(i128, checked_div),
        Routine::UDiv128 => divide!(u128, checked_div),
        Routine::SRem128 => divide!(i128, checked_rem),
        Routine::URem128 => divide!(u128, checked_rem),
        Routine::I128ToF32 => convert!(i128, f32),
        Routine::I128ToF64 => convert!(i128, f64),
        Routine::U128ToF32 => convert!(u128, f32),
        Routine::U128ToF64 => convert!(u128, f64),
        Routine::F64ToI128 => convert!(f64, i128),
        Routine::F64ToU128 => convert!(f64, u128),
        Routine::SDiv64 => divide!(i64, checked_div),
        Routine::UDiv64 => divide!(u64, checked_div),
        Routine::SRem64 => divide!(i64, checked_rem),
        Routine::URem64 => divide!(u64, checked_rem),
        Routine::I64ToF32 => convert!(i64, f32),
        Routine::I64ToF64 => convert!(i64, f64),
        Routine::U64ToF32 => convert!(u64, f32),
        Routine::U64ToF64 => convert!(u64, f64),
        Routine::F64ToI64 => convert!(f64, i64),
        Routine::F64ToU64 => convert!(f64, u64),
    };
    function as usize
}

//! The calling conventions.

use ir_core::machine::{CalleePops, CallingRules, RegSet, StructRule, VariadicRule, WideRule};
use ir_core::{Convention, Type};

use crate::X64;
use crate::regs::*;

const SYSTEM_V: CallingRules = CallingRules {
    word: Type::I64,
    args: [&[RDI, RSI, RDX, RCX, R8, R9], &[XMM0, XMM1, XMM2, XMM3, XMM4, XMM5, XMM6, XMM7]],
    results: [&[RAX, RDX, RCX], &[XMM0, XMM1, XMM2, XMM3]],
    preserved: RegSet::of(&[RBX, RBP, R12, R13, R14, R15]),
    is_positional: false,
    home_bytes: 0,
    max_stack_align: u32::MAX,
    is_stack_packed: false,
    result_pointer: None,
    structs: StructRule::SystemV,
    wide: WideRule::Pair,
    variadic: VariadicRule::Plain,
    callee_pops: CalleePops::Nothing,
};

const PRESERVE_NONE: CallingRules = CallingRules {
    args: [&[R12, R13, R14, R15, RDI, RSI, RDX, RCX, R8, R9, R11, RAX], SYSTEM_V.args[1]],
    preserved: RegSet::of(&[RBP]),
    ..SYSTEM_V
};

pub(crate) const WIN64: CallingRules = CallingRules {
    args: [&[RCX, RDX, R8, R9], &[XMM0, XMM1, XMM2, XMM3]],
    preserved: RegSet::of(&[
        RBX, RBP, RSI, RDI, R12, R13, R14, R15, XMM6, XMM7, XMM8, XMM9, XMM10, XMM11, XMM12, XMM13, XMM14, XMM15,
    ]),
    is_positional: true,
    home_bytes: 32,
    structs: StructRule::Microsoft,
    wide: WideRule::Reference,
    variadic: VariadicRule::FloatsInBothFiles,
    ..SYSTEM_V
};

const CDECL: CallingRules = CallingRules {
    word: Type::I32,
    args: [&[], &[]],
    preserved: RegSet::of(&[RBX, RBP, RSI, RDI]),
    max_stack_align: 4,
    structs: StructRule::Stack,
    wide: WideRule::Stack,
    callee_pops: CalleePops::ResultPointer,
    ..SYSTEM_V
};

const FASTCALL: CallingRules = CallingRules { args: [&[RCX, RDX], &[]], callee_pops: CalleePops::Arguments, ..CDECL };

#[inline]
pub(crate) fn rules(target: &X64, convention: Convention) -> Option<&'static CallingRules> {
    match (target.is_64_bit(), convention) {
        (true, Convention::C | Convention::Fastcall) => Some(if target.is_windows() { &WIN64 } else { &SYSTEM_V }),
        (true, Convention::SystemV) => Some(&SYSTEM_V),
        (true, Convention::Win64) => Some(&WIN64),
        (true, Convention::PreserveNone) => Some(&PRESERVE_NONE),
        (true, Convention::Custom) => target.custom,
        (false, Convention::C) => Some(&CDECL),
        (false, Convention::Fastcall) => Some(&FASTCALL),
        (false, _) => None,
    }
}

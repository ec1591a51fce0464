//! Each kind of undefined behaviour is reported, and unspecified values are followed.

use ir_core::eval::Undefined::{QuotientOverflow, ZeroDivisor};
use ir_core::{Builder, CalleeFlags, Data, Definition, FloatCond, NoWrap, Op, Ordering, Signature, Type, Value};
use ir_interp::{Cause, Interpreter, Options, Undefined};

use crate::{function, int, run, slot};

/// The kind of undefined behaviour, and the operation at which it was met.
fn undefined(body: impl FnOnce(&mut Builder) -> Value) -> (Undefined, Op) {
    let error = run(body).unwrap_err();
    let Cause::Undefined(kind) = error.cause else { panic!("{error}") };
    (kind, error.place.unwrap().op)
}

#[test]
fn division() {
    let divide = |op, a, b| {
        undefined(|f| {
            let a = int(f, a);
            f.binary(op, a, b)
        })
    };
    for op in [Op::SDiv, Op::UDiv, Op::SRem, Op::URem] {
        assert_eq!(divide(op, 1, 0), (Undefined::Arithmetic(ZeroDivisor), op));
    }
    assert_eq!(divide(Op::SRem, i32::MIN, -1), (Undefined::Arithmetic(QuotientOverflow), Op::SRem));
}

#[test]
fn control() {
    let reached = undefined(|f| {
        f.unreachable();
        Value::NONE
    });
    assert_eq!(reached, (Undefined::Unreachable, Op::Unreachable));

    let jumped = undefined(|f| {
        let (target, nowhere) = (f.block(), f.constant(Type::POINTER, 8));
        f.label(target);
        f.indirect_jump(nowhere);
        f.switch_to(target);
        int(f, 0)
    });
    assert_eq!(jumped, (Undefined::StrayJump(8), Op::IndirectJump));

    let called = undefined(|f| {
        let null = f.constant(Type::POINTER, 0);
        f.call_indirect(&Signature::default(), null, &[]);
        int(f, 0)
    });
    assert_eq!(called, (Undefined::StrayCall(0), Op::Call));

    let returned = undefined(|f| {
        let mut callee =
            f.module().build("callee", Signature { flags: CalleeFlags::NO_RETURN, ..Signature::default() });
        callee.ret(&[]);
        let callee = callee.finish().unwrap();
        f.call(callee, &[]);
        int(f, 0)
    });
    assert_eq!(returned, (Undefined::Returned, Op::Call));
}

#[test]
fn accesses_outside_objects() {
    for offset in [-1, 5, 8, 1 << 30] {
        let found = undefined(|f| {
            let (array, neighbour, zero) = (slot(f, 8), slot(f, 8), int(f, 0));
            f.store(neighbour, 0, zero);
            f.load(Type::I32, array, offset)
        });
        assert!(matches!(found, (Undefined::OutOfBounds { size: 4, .. }, Op::Load)), "{offset}: {found:?}");
    }
    let released = undefined(|f| {
        let saved = f.stack_save();
        let object = f.alloca(16, 16);
        f.stack_restore(saved);
        f.load(Type::I32, object, 0)
    });
    assert!(matches!(released, (Undefined::OutOfBounds { .. }, Op::Load)));
}

#[test]
fn misused_memory() {
    let written = undefined(|f| {
        let symbol = f.module().declare("table");
        let data = Data::constant([0; 4], 4);
        f.module().define(symbol, Definition::Data(data)).unwrap();
        let (address, one) = (f.address_of(symbol), int(f, 1));
        f.store(address, 0, one);
        one
    });
    assert_eq!(written, (Undefined::ReadOnly, Op::Store));

    let with_array = |misuse: fn(&mut Builder, Value, Value)| {
        undefined(|f| {
            let start = slot(f, 16);
            let next = f.add(start, 1);
            f.mem_fill(start, 2, 16);
            misuse(f, start, next);
            int(f, 0)
        })
    };
    assert_eq!(with_array(|f, start, next| f.mem_copy(start, next, 2)).0, Undefined::Overlap);
    assert_eq!(with_array(|f, _, next| _ = f.atomic_load(Type::I32, next, Ordering::SeqCst)).0, Undefined::Misaligned);
    assert_eq!(with_array(|f, start, _| _ = f.load(Type::Bool, start, 0)).0, Undefined::InvalidBool(2));
    assert_eq!(with_array(|f, start, _| f.stack_restore(start)).0, Undefined::StackRelease);
}

/// Whether the result of a function is unspecified.
fn is_unspecified(body: impl FnOnce(&mut Builder) -> Value) -> bool {
    let function = function(body);
    let mut interpreter = Interpreter::confined(&function.module, Options::default()).unwrap();
    interpreter.call(function.symbol, &[]).unwrap();
    interpreter.unspecified().is_some()
}

#[test]
fn unspecified_values_count_only_where_they_matter() {
    for is_chosen in [false, true] {
        let wrapped = is_unspecified(|f| {
            let (max, condition) = (int(f, i32::MAX), f.constant(Type::Bool, is_chosen));
            let sum = f.binary_no_wrap(Op::Add, max, 1, NoWrap::SIGNED);
            f.select(condition, sum, 0)
        });
        assert_eq!(wrapped, is_chosen);
    }
    for offset in [0, 2] {
        let unwritten = is_unspecified(|f| {
            let (array, one) = (slot(f, 8), int(f, 1));
            f.store(array, 0, one);
            f.load(Type::I32, array, offset)
        });
        assert_eq!(unwritten, offset != 0);
    }
    for shows_bits in [false, true] {
        let nan = is_unspecified(|f| {
            let zero = f.constant(Type::F32, 0.0);
            let nan = f.fdiv(zero, zero);
            let is_nan = f.fcmp(FloatCond::Unordered, nan, nan);
            if shows_bits { f.bitcast(Type::I32, nan) } else { f.zext(Type::I32, is_nan) }
        });
        assert_eq!(nan, shows_bits);
    }
}

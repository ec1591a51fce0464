//! Fuel, depth and what is refused.

use ir_core::machine::Reg;
use ir_core::{Builder, Function, IntCond, Signature, Type, Value};
use ir_interp::{Cause, Interpreter, Options};

use crate::{function, int, run};

/// Counts down by calling itself, and returns its argument, or 0 if the calls are tail calls.
fn countdown(is_tail: bool) -> Function {
    let mut f = Builder::new("countdown", Signature::of::<extern "C" fn(u32) -> u32>());
    let (n, done, deeper) = (f.param(0), f.block(), f.block());
    let is_done = f.icmp(IntCond::Eq, n, 0);
    f.branch(is_done, done, deeper);
    f.switch_to(done);
    f.ret(&[n]);
    f.switch_to(deeper);
    let less = f.sub(n, 1);
    if is_tail {
        f.tail_call(f.symbol(), &[less]);
    } else {
        let below = f.call(f.symbol(), &[less]).as_slice()[0];
        let sum = f.add(below, 1);
        f.ret(&[sum]);
    }
    f.finish().unwrap()
}

fn count(is_tail: bool, options: Options) -> Result<Vec<u128>, Cause> {
    let Function { module, symbol } = countdown(is_tail);
    Interpreter::confined(&module, options).unwrap().call(symbol, &[200_000]).map_err(|error| error.cause)
}

#[test]
fn depth_is_limited_only_by_the_programs_stack() {
    let small = Options { stack_size: 4096, ..Options::default() };
    assert_eq!(count(false, Options::default()), Ok(vec![200_000]));
    assert_eq!(count(false, small), Err(Cause::StackOverflow));
    assert_eq!(count(true, small), Ok(vec![0]));
}

#[test]
fn fuel_runs_out() {
    assert_eq!(count(true, Options { fuel: 1000, ..Options::default() }), Err(Cause::OutOfFuel));
}

#[test]
fn machine_registers_are_refused_by_name() {
    let error = run(|f| f.read_reg(Type::I32, Reg::int(3))).unwrap_err();
    assert_eq!(error.to_string(), "in `test`, at v0 (read_reg): the interpreter does not support machine registers");
}

#[test]
fn a_confined_program_cannot_reach_the_host() {
    let called = run(|f| {
        let abort = f.module().declare_function("abort", &Signature::default());
        f.call(abort, &[]);
        int(f, 0)
    });
    assert_eq!(called.unwrap_err().cause, Cause::Unresolved("abort".into()));

    let outside = 7u32;
    let read = run(|f| {
        let address = f.constant_bits(Type::POINTER, &raw const outside as usize as u128);
        f.load(Type::I32, address, 0)
    });
    assert!(matches!(read.unwrap_err().cause, Cause::Undefined(_)));
}

#[test]
fn a_body_can_be_replaced() {
    let constant = |number| function(move |f: &mut Builder| -> Value { int(f, number) });
    let (one, two) = (constant(1), constant(2));
    let mut interpreter = Interpreter::confined(&one.module, Options::default()).unwrap();
    interpreter.replace_body(one.symbol, two.module.body(two.symbol).unwrap());
    assert_eq!(interpreter.call(one.symbol, &[]), Ok(vec![2]));
    assert_eq!(interpreter.call(one.symbol, &[1]).unwrap_err().cause, Cause::ArgumentCount { expected: 0, given: 1 });
}

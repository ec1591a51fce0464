//! Builds, compiles and calls a function that adds up an array.

use ir_jit::{Builder, Error, IntCond, Jit, Signature, Type};

type Sum = extern "C" fn(*const i64, usize) -> i64;

fn main() -> Result<(), Error> {
    let mut f = Builder::new("sum", Signature::of::<Sum>());
    let (cursor, total) = (f.variable(Type::POINTER), f.variable(Type::I64));
    let (test, body, done) = (f.block(), f.block(), f.block());
    let bytes = f.mul(f.param(1), 8);
    let end = f.add(f.param(0), bytes);
    f.set(cursor, f.param(0));
    f.set(total, 0);
    f.jump(test);

    f.switch_to(test);
    let (at, so_far) = (f.get(cursor), f.get(total));
    let has_more = f.icmp(IntCond::Ne, at, end);
    f.branch(has_more, body, done);

    f.switch_to(body);
    let element = f.load(Type::I64, at, 0);
    let (next, sum) = (f.add(at, 8), f.add(so_far, element));
    f.set(cursor, next);
    f.set(total, sum);
    f.jump(test);

    f.switch_to(done);
    f.ret(&[so_far]);

    let sum = Jit::new()?.compile(f.finish()?)?.typed::<Sum>()?;
    let numbers = [1, 2, 3, 4];
    // SAFETY: the function reads only the elements that it is given.
    println!("{}", unsafe { sum.call(numbers.as_ptr(), numbers.len()) });
    Ok(())
}

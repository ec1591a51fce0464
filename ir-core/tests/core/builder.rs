//! The builder folds as it goes, and turns misuse into an error.

use ir_core::{Builder, IntCond, Misuse, Module, Op, Rule, Signature, Type, Value};

fn start() -> Builder {
    Builder::new("f", Signature::of::<extern "C" fn(i32, f64, bool) -> i32>())
}

/// The message for a function that does `misuse` and then returns its first parameter.
fn message(misuse: impl FnOnce(&mut Builder)) -> String {
    let mut f = start();
    misuse(&mut f);
    f.ret(&[f.param(0)]);
    f.finish().unwrap_err().misuse.to_string()
}

#[test]
fn folds_and_merges_as_it_goes() {
    let mut f = start();
    let (x, six) = (f.param(0), f.constant(Type::I32, 6));
    let product = f.mul(six, 7);
    assert_eq!(f.as_constant(product), Some(42));
    let (plus, minus) = (f.add(x, 5), f.sub(x, -5));
    assert_eq!(plus, minus);
    assert_eq!(f.sub(plus, 5), x);
    assert_eq!(f.mul(x, plus), f.mul(plus, x));
}

#[test]
fn the_first_misuse_is_kept_with_its_line() {
    let mut f = start();
    let (sum, line) = (f.add(f.param(0), f.param(1)), line!());
    let test = f.icmp(IntCond::Eq, sum, 0);
    f.ret(&[test]);
    let error = f.finish().unwrap_err();
    let rule = Rule::OperandType { position: 1, expected: Type::I32, found: Type::F64 };
    assert_eq!(
        (error.misuse, error.caller.file(), error.caller.line()),
        (Misuse::Operation(Op::Add, rule), file!(), line)
    );
}

#[test]
fn wrong_operands_are_named() {
    assert_eq!(message(|f| _ = f.param(3)), "there is no parameter 3");
    assert_eq!(message(|f| _ = f.constant(Type::I8, 256)), "the literal is not a value of type i8");
    assert_eq!(message(|f| _ = f.add(f.param(0), 0.5)), "the literal is not a value of type i32");
    assert_eq!(message(|f| _ = f.fadd(f.param(0), f.param(0))), "fadd: the result must be a float, not i32");
    assert_eq!(message(|f| _ = f.sext(Type::I8, f.param(0))), "sext: the result must be wider than the operand");
    assert_eq!(message(|f| _ = f.neg(Value::from_u32(99))), "neg: it names a value that does not exist here");
    assert_eq!(message(|f| _ = f.unary(Op::Store, f.param(0))), "store: this method cannot add it");
    assert_eq!(message(|f| f.ret(&[])), "return: it takes 1 values, not 0");
    let wrong_type = |f: &mut Builder| {
        let variable = f.variable(Type::I64);
        f.set(variable, f.param(0));
    };
    assert_eq!(message(wrong_type), "a variable of type i64 cannot hold a value of type i32");
}

#[test]
fn wrong_flow_is_named() {
    let with_block = |misuse: fn(&mut Builder, ir_core::BlockRef)| {
        message(|f| {
            let block = f.block();
            misuse(f, block);
        })
    };
    assert_eq!(with_block(|f, block| f.switch_to(block)), Misuse::BlockNotEnded.to_string());
    assert_eq!(with_block(|f, block| f.jump(block)), Misuse::NoOpenBlock.to_string());
    let twice = with_block(|f, block| {
        for _ in 0..2 {
            f.jump(block);
            f.switch_to(block);
        }
    });
    assert_eq!(twice, "ref1 has been filled already");
    let never_filled = with_block(|f, block| {
        let other = f.block();
        f.branch(f.param(2), block, other);
        f.switch_to(block);
    });
    assert_eq!(never_filled, "block0: it goes to a block that was never filled");
    assert_eq!(
        with_block(|f, block| f.switch(f.param(0), [(1, block), (1, block)], block)),
        "switch: the cases overlap"
    );
    assert_eq!(start().finish().unwrap_err().misuse, Misuse::BlockNotEnded);
}

#[test]
fn a_value_from_one_arm_cannot_be_used_after_the_join() {
    let mut f = start();
    let (arm, join) = (f.block(), f.block());
    f.branch(f.param(2), arm, join);
    f.switch_to(arm);
    let doubled = f.mul(f.param(0), 3);
    f.jump(join);
    f.switch_to(join);
    f.ret(&[doubled]);
    assert!(
        matches!(f.finish().unwrap_err().misuse, Misuse::Invalid(error) if error.rule == Rule::NotDominated(doubled))
    );
}

#[test]
fn a_function_is_defined_once() {
    let mut module = Module::default();
    let mut define = || {
        let mut f = module.build("f", Signature::default());
        f.ret(&[]);
        f.finish()
    };
    define().unwrap();
    assert_eq!(define().unwrap_err().misuse.to_string(), "`f` is defined twice");
}

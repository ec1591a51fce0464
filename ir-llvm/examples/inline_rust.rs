//! Imports a helper that is written in Rust, and inlines it into a loop that is built at run time.
//!
//! A real program would run rustc from its build script, and embed the text.

use std::error::Error;
use std::process::Command;

use ir_compile::Compiler;
use ir_jit::{CallFlags, IntCond, Jit, Module, Op, Signature, Type};

type Hash = extern "C" fn(*const u64, usize) -> u64;

#[path = "helpers/mix.rs"]
mod helper;

fn main() -> Result<(), Box<dyn Error>> {
    let rustc = Command::new("rustc")
        .args(["-O", "-Cpanic=abort", "--edition=2024", "--crate-type=lib", "--emit=llvm-ir", "-o", "-"])
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/helpers/mix.rs"))
        .output()?;
    assert!(rustc.status.success(), "{}", String::from_utf8_lossy(&rustc.stderr));

    let mut module = Module::default();
    ir_llvm::read(&mut module, "mix.ll", &rustc.stdout)?;
    let mix = module.find("mix").ok_or("the helper is missing")?;

    // hash(words, count): for each word, state = mix(state, word)
    let mut f = module.build("hash", Signature::of::<Hash>());
    let (cursor, state) = (f.variable(Type::POINTER), f.variable(Type::I64));
    let (test, body, done) = (f.block(), f.block(), f.block());
    let bytes = f.mul(f.param(1), 8);
    let end = f.add(f.param(0), bytes);
    f.set(cursor, f.param(0));
    f.set(state, 1);
    f.jump(test);

    f.switch_to(test);
    let (at, so_far) = (f.get(cursor), f.get(state));
    let has_more = f.icmp(IntCond::Ne, at, end);
    f.branch(has_more, body, done);

    f.switch_to(body);
    let word = f.load(Type::I64, at, 0);
    let (mixed, next) = (f.call_with(mix, &[so_far, word], CallFlags::INLINE)[0], f.add(at, 8));
    f.set(state, mixed);
    f.set(cursor, next);
    f.jump(test);

    f.switch_to(done);
    f.ret(&[so_far]);
    let hash = f.finish()?;

    let jit = Jit::new()?;
    let optimized = Compiler::new(jit.target().clone(), jit.options().clone()).optimize_module(&module)?;
    let calls = optimized.body(hash).ok_or("no body")?.nodes().iter().filter(|node| node.op == Op::Call).count();
    assert_eq!(calls, 0);

    let hash = jit.compile_module(&module)?.function("hash")?.typed::<Hash>()?;
    let words = [3, 1, 4, 1, 5, 9, 2, 6];
    // SAFETY: the function reads only the words that it is given.
    let result = unsafe { hash.call(words.as_ptr(), words.len()) };
    assert_eq!(result, words.into_iter().fold(1, |state, word| helper::mix(state, word)));
    println!("the hash is {result:#x}, and {calls} calls remain in the loop");
    Ok(())
}

#[test]
fn inlines_the_helper() {
    main().unwrap();
}

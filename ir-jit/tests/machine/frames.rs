//! Frames that are large, over-aligned or growing, and code that runs without one.

use ir_jit::*;

use crate::support::*;

type Unary = extern "C" fn(usize) -> usize;

/// Fills `size` bytes, and gives how far they are from being aligned to `align`.
extern "C" fn fill(bytes: *mut u8, size: usize, align: usize) -> usize {
    let aligned_local = std::hint::black_box(&std::hint::black_box(0u128)) as *const u128;
    unsafe { bytes.write_bytes(0x11, size) };
    bytes.addr() % align + aligned_local.addr() % align_of::<u128>()
}

/// Calls [`fill`] with a value in a slot, and another in a register or spilled, and adds up what it finds afterwards.
fn build(size: u32, align: u32, is_dynamic: bool) -> Function {
    let mut f = Builder::new("frame", Signature::of::<Unary>());
    let (canary, volatile) = (f.slot(SlotData { size: 8, align: 8 }), MemFlags::default().volatile());
    f.store_with(canary, 0, f.param(0), volatile);
    let [bytes, alignment] = [size, align].map(|number| f.constant_bits(Type::POINTER, number.into()));
    let mut sum = f.param(0);
    for _ in 0..2 {
        let hidden_size = f.opaque(bytes);
        let memory = if is_dynamic { f.alloca(hidden_size, align) } else { f.slot(SlotData { size, align }) };
        let misalignment = f.call_host(fill as extern "C" fn(_, _, _) -> _, &[memory, bytes, alignment]).as_slice()[0];
        let last = f.load(Type::I8, memory, size as i32 - 1);
        let last = f.zext(Type::POINTER, last);
        sum = f.add(sum, misalignment);
        sum = f.add(sum, last);
    }
    let canary = f.load_with(Type::POINTER, canary, 0, volatile);
    let sum = f.add(sum, canary);
    f.ret(&[sum]);
    f.finish().unwrap()
}

#[test]
fn slots_and_allocas_of_any_size_are_aligned_and_apart() {
    let run = || {
        for (name, jit) in jits() {
            for size in [1, 100, 4090, 4096, 20_000, 3 << 20] {
                for (align, is_dynamic) in
                    [1, 16, 64, 4096].into_iter().flat_map(|align| [(align, false), (align, true)])
                {
                    let function = jit.compile(build(size, align, is_dynamic)).unwrap().typed::<Unary>().unwrap();
                    assert_eq!(unsafe { function.call(1000) }, 2000 + 2 * 0x11, "{name}: {size} {align} {is_dynamic}");
                }
            }
        }
    };
    std::thread::Builder::new().stack_size(16 << 20).spawn(run).unwrap().join().unwrap();
}

/// The callee gives the address of its copy. The `alloca` tries the stack pointer at each multiple of 16.
#[test]
#[cfg(target_arch = "x86_64")]
fn a_struct_argument_is_as_aligned_as_its_type() {
    for ((name, jit), align) in jits().iter().flat_map(|jit| [32, 64, 4096].map(|align| (jit, align))) {
        let mut module = Module::default();
        let param = Param { ty: Type::POINTER, passing: Passing::Struct(Layout::opaque(align, align).into()) };
        let signature = Signature::from_params([param], [Type::POINTER.into()]);
        let mut f = module.build("callee", signature.clone());
        f.ret(&[f.param(0)]);
        let callee = f.finish().unwrap();

        let mut f = module.build("caller", Signature::of::<Unary>());
        let (original, callee) = (f.slot(SlotData { size: align, align }), f.address_of(callee));
        let (memory, callee) = (f.alloca(f.param(0), 16), f.opaque(callee));
        f.store_with(memory, 0, f.param(0), MemFlags::default().volatile());
        let copy = f.call_indirect(&signature, callee, &[original])[0];
        let kept = f.load_with(Type::POINTER, memory, 0, MemFlags::default().volatile());
        let misalignment = f.and(copy, align - 1);
        let sum = f.add(misalignment, kept);
        f.ret(&[sum]);
        f.finish().unwrap();
        let caller = jit.compile_module(&module).unwrap().function("caller").unwrap().typed::<Unary>().unwrap();
        (16..=64).step_by(16).for_each(|depth| assert_eq!(unsafe { caller.call(depth) }, depth, "{name}: {align}"));
    }
}

#[test]
fn a_loop_that_restores_the_stack_does_not_exhaust_it() {
    for (name, jit) in jits() {
        let mut f = Builder::new("repeat", Signature::of::<Unary>());
        let (left, again, done) = (f.variable(Type::POINTER), f.block(), f.block());
        f.set(left, f.param(0));
        f.jump(again);
        f.switch_to(again);
        let (saved, count) = (f.stack_save(), f.get(left));
        let memory = f.alloca(f.param(0), 8);
        let one = f.constant_bits(Type::POINTER, 1);
        f.call_host(fill as extern "C" fn(_, _, _) -> _, &[memory, one, one]);
        f.stack_restore(saved);
        let count = f.sub(count, 1);
        f.set(left, count);
        let is_done = f.icmp(IntCond::Eq, count, 0);
        f.branch(is_done, done, again);
        f.switch_to(done);
        f.ret(&[f.param(0)]);
        let repeat = jit.compile(f.finish().unwrap()).unwrap().typed::<Unary>().unwrap();
        assert_eq!(unsafe { repeat.call(10_000) }, 10_000, "{name}");
    }
}

/// The first exit needs no frame, and shares its return with the path that does.
#[test]
fn early_exits_and_late_prologues_agree() {
    for (name, jit) in jits() {
        let mut module = Module::default();
        let mut f = module.build("fibonacci", Signature::of::<Unary>());
        let (n, result, recurse, done) = (f.param(0), f.variable(Type::POINTER), f.block(), f.block());
        f.set(result, n);
        let is_small = f.icmp(IntCond::Ult, n, 2);
        f.branch(is_small, done, recurse);
        f.switch_to(recurse);
        let [a, b] = [1, 2].map(|step| {
            let smaller = f.sub(n, step);
            f.call(f.symbol(), &[smaller]).as_slice()[0]
        });
        let sum = f.xor(a, b);
        let sum = f.add(sum, n);
        f.set(result, sum);
        f.jump(done);
        f.switch_to(done);
        let result = f.get(result);
        f.ret(&[result]);
        f.finish().unwrap();
        fn model(n: usize) -> usize {
            if n < 2 { n } else { (model(n - 1) ^ model(n - 2)) + n }
        }
        let function = jit.compile_module(&module).unwrap().function("fibonacci").unwrap().typed::<Unary>().unwrap();
        (0..15).for_each(|n| assert_eq!(unsafe { function.call(n) }, model(n), "{name}"));
    }
}

#[test]
fn a_frame_past_the_limit_is_refused() {
    let mut f = Builder::new("huge", Signature::default());
    let largest = Param { ty: Type::POINTER, passing: Passing::Struct(Layout::opaque(16 << 20, 8).into()) };
    let address = f.constant_bits(Type::POINTER, 0x1000);
    f.call_indirect(&Signature::from_params(vec![largest; 300], []), address, &[address; 300]);
    f.ret(&[]);
    let error = jits()[0].1.compile(f.finish().unwrap()).err().unwrap().to_string();
    assert!(error.contains("GiB"), "{error}");
}

/// The loop that probes a large frame needs a register, which by the time of a late prologue could be taken.
#[test]
fn a_large_frame_after_an_early_exit_keeps_every_register() {
    for ((name, jit), count) in jits().iter().flat_map(|jit| (1..12).map(move |count| (jit, count))) {
        let mut f = Builder::new("late", Signature::of::<Unary>());
        let products = (0..count).map(|step| {
            let product = f.mul(f.param(0), 7 + 2 * step);
            f.opaque(product)
        });
        let (products, slow, quick): (Vec<_>, _, _) = (products.collect(), f.block(), f.block());
        let is_zero = f.icmp(IntCond::Eq, f.param(0), 0);
        f.branch(is_zero, quick, slow);
        f.switch_to(quick);
        f.ret(&[f.param(0)]);
        f.switch_to(slow);
        let memory = f.slot(SlotData { size: 100_000, align: 8 });
        let sum = products.into_iter().reduce(|a, b| f.add(a, b)).unwrap();
        f.store_with(memory, 0, sum, MemFlags::default().volatile());
        f.ret(&[sum]);
        let late = jit.compile(f.finish().unwrap()).unwrap().typed::<Unary>().unwrap();
        assert_eq!(unsafe { late.call(1) }, (count * (6 + count)) as usize, "{name}: {count}");
    }
}

//! Several threads at once.

use std::thread;

use ir_jit::*;

use crate::support::*;

#[test]
fn threads_compile_call_and_free_through_one_jit() {
    for jit in &jits() {
        thread::scope(|scope| {
            for thread in 0..4 {
                scope.spawn(move || {
                    let mut live = Vec::new();
                    for addend in (0..300).map(|round| round * 4 + thread) {
                        live.push((addend, compile_adder(jit, addend)));
                        if addend % 3 != 0 {
                            live.swap_remove(addend as usize % live.len());
                        }
                        assert!(live.iter().all(|(addend, add)| unsafe { add.call(0) } == *addend));
                    }
                });
            }
        });
        assert_eq!(jit.memory_use().code, 0);
    }
}

#[test]
fn four_threads_that_count_through_generated_atomics_lose_no_update() {
    type Count = extern "C" fn(*mut u32, u32);
    const ROUNDS: u32 = 200_000;

    // Each round counts three times: by an atomic add, by compare-and-swap, and plainly under a spin lock.
    let mut f = Builder::new("count", Signature::of::<Count>());
    let [added, swapped, lock, guarded] = [0, 4, 8, 12].map(|offset| f.add(f.param(0), offset));
    let [zero, one] = [0, 1].map(|number| f.constant(Type::I32, number));
    let left = f.variable(Type::I32);
    let [round, retry, acquire, critical, done] = [(); 5].map(|()| f.block());
    f.set(left, f.param(1));
    f.jump(round);

    f.switch_to(round);
    f.atomic_rmw(RmwOp::Add, added, one, Ordering::Relaxed);
    f.jump(retry);

    f.switch_to(retry);
    let seen = f.atomic_load(Type::I32, swapped, Ordering::Relaxed);
    let next = f.add(seen, 1);
    let found = f.atomic_cas(swapped, seen, next, Ordering::AcqRel);
    let has_won = f.icmp(IntCond::Eq, found, seen);
    f.branch(has_won, acquire, retry);

    f.switch_to(acquire);
    let was_held = f.atomic_rmw(RmwOp::Swap, lock, one, Ordering::Acquire);
    let has_lock = f.icmp(IntCond::Eq, was_held, 0);
    f.branch(has_lock, critical, acquire);

    f.switch_to(critical);
    let old = f.load(Type::I32, guarded, 0);
    let new = f.add(old, 1);
    f.store(guarded, 0, new);
    f.atomic_store(lock, zero, Ordering::Release);
    let rounds = f.get(left);
    let fewer = f.sub(rounds, 1);
    f.set(left, fewer);
    let has_more = f.icmp(IntCond::Ne, fewer, 0);
    f.branch(has_more, round, done);

    f.switch_to(done);
    f.ret(&[]);
    let function = f.finish().unwrap();

    for level in [Level::O0, Level::O2] {
        let [jit, _] = jits_with(Config { options: Options::at(level), ..Config::default() });
        let count = jit.compile(function.clone()).unwrap().typed::<Count>().unwrap();
        let mut counters = [0u32; 4];
        let address = counters.as_mut_ptr().expose_provenance();
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| unsafe { count.call(address as *mut u32, ROUNDS) });
            }
        });
        assert_eq!(counters, [4 * ROUNDS, 4 * ROUNDS, 0, 4 * ROUNDS]);
    }
}

//! Retargeting.

use std::sync::RwLock;
use std::thread;
use std::time::{Duration, Instant};

use ir_jit::*;

use crate::support::*;

#[test]
fn a_caller_follows_its_stub_and_former_targets_live_until_released() {
    for jit in jits() {
        let stub = jit.stub(&compile_adder(&jit, 1)).unwrap();
        let caller = jit.compile_with(doubler("f"), &[("f", Import::from(&stub))]).unwrap().typed::<Unary>().unwrap();
        assert_eq!(unsafe { caller.call(0) }, 2);

        let with_one_target = jit.memory_use();
        unsafe { stub.retarget(&compile_adder(&jit, 2)).unwrap().release() };
        assert_eq!((unsafe { caller.call(0) }, jit.memory_use()), (4, with_one_target));

        stub.retarget(&compile_adder(&jit, 3)).unwrap();
        assert!(jit.memory_use().code > with_one_target.code);
        assert_eq!(unsafe { stub.typed::<Unary>().unwrap().call(0) }, 3);
        drop(stub);
        assert_eq!(unsafe { caller.call(0) }, 6);
        drop(caller);
        assert_eq!(jit.memory_use(), MemoryUse { code: 0, data: 0 });
    }
}

#[test]
fn a_stub_keeps_its_signature() {
    extern "C" fn nothing() {}
    let jit = jit();
    let stub = jit.stub(&compile_adder(&jit, 1)).unwrap();
    assert!(matches!(stub.retarget(Import::function(nothing as extern "C" fn())), Err(Error::WrongSignature { .. })));
    assert!(stub.typed::<extern "C" fn()>().is_err());
    assert_eq!(unsafe { stub.typed::<Unary>().unwrap().call(1) }, 2);
}

/// Runs for a second, or for as many as `IR_STRESS_SECONDS` says.
#[test]
fn threads_that_call_retarget_and_free_see_no_wrong_result() {
    const STUBS: i64 = 8;
    let seconds = std::env::var("IR_STRESS_SECONDS").map_or(1, |text| text.parse().unwrap());
    let (jit, end) = (jit(), Instant::now() + Duration::from_secs(seconds));
    // Every target of a stub adds a number that leaves the stub's own as its remainder.
    let stubs: Vec<_> = (0..STUBS).map(|number| jit.stub(&compile_adder(&jit, number)).unwrap()).collect();
    let running = RwLock::new(());
    thread::scope(|scope| {
        for thread in 0..4 {
            let (jit, stubs, running) = (&jit, &stubs, &running);
            scope.spawn(move || {
                for round in (thread..).step_by(3).take_while(|_| Instant::now() < end) {
                    let stub = &stubs[(round % STUBS) as usize];
                    let retired = stub.retarget(&compile_adder(jit, round)).unwrap();
                    let caller = jit.compile_with(doubler("f"), &[("f", Import::from(stub))]).unwrap();
                    let caller = caller.typed::<Unary>().unwrap();
                    let in_generated_code = running.read().unwrap();
                    assert!((0..200).all(|_| unsafe { caller.call(0) } / 2 % STUBS == round % STUBS));
                    drop(in_generated_code);
                    // A safepoint: whoever was in the former target has left it.
                    drop(running.write().unwrap());
                    unsafe { retired.release() };
                }
            });
        }
    });
    drop(stubs);
    assert_eq!(jit.memory_use(), MemoryUse { code: 0, data: 0 });
}

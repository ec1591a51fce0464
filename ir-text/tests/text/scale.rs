//! Large inputs need no deep stack, and small statements no allocation.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use crate::{call, parse};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every request goes to the system's allocator as it is.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller keeps the contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The statements of a row of blocks, each of which adds one to a sum through a call.
fn chain(length: usize) -> Vec<String> {
    let link = |i: usize| {
        let next = i + 1;
        let sum =
            format!("int32_t s_{i} = ADD(d_{i}, one) /*+nsw*/; int32_t d_{next}, c_{i} = CALL/1(l_{i}, same, s_{i});");
        [sum, format!("e_{i} = END(c_{i}); l_{next} = BEGIN(e_{i});")]
    };
    (0..length).flat_map(link).chain([format!("exit = RETURN(l_{length}, d_{length});")]).collect()
}

fn module_of(statements: &[String]) -> String {
    format!(
        "func same(int32_t): int32_t {{ s = START(e); int32_t x = PARAM(s, \"x\", 1); e = RETURN(s, x); }}
        func test(): int32_t {{ int32_t d_0 = 0; int32_t one = 1; same = func same(int32_t): int32_t; l_0 = START(exit);
        {} }}",
        statements.join("\n")
    )
}

#[test]
fn a_long_function_in_either_order_fits_a_small_stack() {
    let work = || {
        let mut statements = chain(20_000);
        for _ in 0..2 {
            let module = parse(&module_of(&statements));
            assert_eq!(call(&parse(&ir_text::print(&module)), &[]), 20_000);
            statements.reverse();
        }
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(work).unwrap().join().unwrap();
}

#[test]
fn statements_allocate_nothing() {
    let [small, large] = [1000, 8000].map(|length| {
        let (text, before) = (module_of(&chain(length)), ALLOCATIONS.get());
        parse(&text);
        ALLOCATIONS.get() - before
    });
    // Each array doubles three times more.
    assert!(large - small < 100, "{small} allocations, then {large}");
}

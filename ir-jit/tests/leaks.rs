//! Dropping a JIT gives back all that it took from the heap. This is a program of its own, for its allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use ir_jit::{Builder, Config, Convention, CustomConvention, Jit, Reg, Signature, Type};

thread_local!(static LIVE_BYTES: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: the system's allocator does the work, and counting allocates nothing.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.set(LIVE_BYTES.get().wrapping_add(layout.size()));
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE_BYTES.set(LIVE_BYTES.get().wrapping_sub(layout.size()));
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn use_a_custom_convention() {
    let [first, second] = if cfg!(target_arch = "riscv64") { [11, 12] } else { [1, 2] }.map(Reg::int);
    let convention = CustomConvention { args: vec![first], results: vec![second], ..Default::default() };
    let jit = Jit::with(Config { convention: Some(convention), ..Config::default() }).unwrap();
    let signature = Signature { convention: Convention::Custom, ..Signature::new([Type::I32], [Type::I32]) };
    let mut f = Builder::new("identity", signature);
    let param = f.param(0);
    f.ret(&[param]);
    jit.compile(f.finish().unwrap()).unwrap();
}

#[test]
fn jits_with_a_custom_convention_leave_nothing_behind() {
    // The first sets up what the process keeps.
    use_a_custom_convention();
    let before = LIVE_BYTES.get();
    (0..100).for_each(|_| use_a_custom_convention());
    assert_eq!(LIVE_BYTES.get(), before);
}

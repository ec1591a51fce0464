//! A compiler that is reused allocates only its output, and gives the same output as a new one.

#![cfg(target_pointer_width = "64")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use ir_compile::{Compiler, Level, Options, Plan};
use ir_core::Module;
use ir_core::machine::Target;
use ir_x64::{Features, X64};

/// What a thread has asked of the allocator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Ledger {
    blocks_allocated: usize,
    blocks_freed: usize,
    bytes_held: isize,
}

thread_local! {
    static LEDGER: Cell<Ledger> = const { Cell::new(Ledger { blocks_allocated: 0, blocks_freed: 0, bytes_held: 0 }) };
}

fn record(allocated: usize, freed: usize, bytes: isize) {
    LEDGER.set(Ledger {
        blocks_allocated: LEDGER.get().blocks_allocated + allocated,
        blocks_freed: LEDGER.get().blocks_freed + freed,
        bytes_held: LEDGER.get().bytes_held + bytes,
    });
}

struct Counting;

// SAFETY: every request goes to the system's allocator as it is.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        record(1, 0, layout.size() as isize);
        // SAFETY: by the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        record(0, 1, -(layout.size() as isize));
        // SAFETY: by the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        record(0, 0, size as isize - layout.size() as isize);
        // SAFETY: by the caller's promise.
        unsafe { System.realloc(block, layout, size) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn programs() -> Vec<Module> {
    (0..40).map(|seed| ir_fuzz::generate::program(&ir_fuzz::seed::input(seed))).collect()
}

fn check<T: Target + Clone>(target: T) {
    // Buffers change places between passes, so each needs a few turns to meet the largest function.
    const WARMING_ROUNDS: usize = 8;
    let programs = programs();
    for options in Level::ALL.map(Options::at) {
        let plans: Vec<_> = programs.iter().map(|module| Plan::new(module, &options)).collect();
        let functions = programs.iter().zip(&plans).flat_map(|(module, plan)| {
            module.functions().map(move |(symbol, _)| (module, plan, symbol))
        });
        let functions: Vec<_> = functions.collect();
        let mut compiler = Compiler::new(target.clone(), options.clone());
        for &(module, plan, symbol) in functions.iter().flat_map(|function| [function; WARMING_ROUNDS]) {
            compiler.compile(module, plan, symbol).unwrap();
        }
        for &(module, plan, symbol) in &functions {
            let expected = Compiler::new(target.clone(), options.clone()).compile(module, plan, symbol).unwrap();
            LEDGER.take();
            let artifact = compiler.compile(module, plan, symbol).unwrap();
            let temporaries = LEDGER.get().blocks_freed;
            let is_same = artifact == expected;
            drop(artifact);
            let Ledger { blocks_allocated, blocks_freed, bytes_held } = LEDGER.get();
            assert!(is_same, "{:?}: an earlier function has changed the output", options.level);
            assert_eq!((temporaries, blocks_allocated - blocks_freed, bytes_held), (0, 0, 0), "{:?}", options.level);
        }
    }
}

#[test]
fn on_x86_64() {
    check(X64::new("x86_64-unknown-linux-gnu".parse().unwrap(), Features::all()).unwrap());
}

#[test]
fn on_aarch64() {
    let triple = "aarch64-unknown-linux-gnu".parse().unwrap();
    check(ir_aarch64::Aarch64::new(triple, ir_aarch64::Features::empty()).unwrap());
}

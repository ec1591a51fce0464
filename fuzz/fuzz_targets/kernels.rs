#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| ir_fuzz::Target::Kernels.fuzz(bytes));

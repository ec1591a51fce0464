//! Code as it comes from rustc: iterators, enums, trait objects, 128-bit numbers, atomics and vectorized loops.
#![no_std]

use core::ffi::{c_char, c_int};
use core::hint::black_box;
use core::sync::atomic::{AtomicU32, Ordering};

unsafe extern "C" {
    fn printf(format: *const c_char, ...) -> c_int;
}

trait Shape {
    fn area(&self) -> f64;
}

impl Shape for f32 {
    fn area(&self) -> f64 {
        f64::from(self * self).max(1.0)
    }
}

impl Shape for (u8, i16) {
    fn area(&self) -> f64 {
        f64::from(self.1.saturating_mul(self.0.into()))
    }
}

static NAMES: [&str; 3] = ["one", "three", "eleven"];
static CALLS: AtomicU32 = AtomicU32::new(7);

#[inline(never)]
fn checked_sum(values: &[u32]) -> Option<(u32, bool)> {
    values.iter().try_fold(0u32, |sum, &value| sum.checked_add(value)).map(|sum| (sum, sum.is_power_of_two()))
}

#[inline(never)]
fn count_vowels(text: &[u8]) -> usize {
    text.iter().filter(|byte| matches!(byte, b'a' | b'e' | b'i' | b'o' | b'u')).count()
}

#[inline(never)]
fn widen(a: u64, b: i128) -> (u128, i8) {
    (u128::from(a).wrapping_mul(b.unsigned_abs()).rotate_left(77).reverse_bits(), b.cmp(&a.into()) as i8)
}

#[unsafe(no_mangle)]
pub extern "C" fn report() {
    let values: [u32; 100] = core::array::from_fn(|index| black_box(index as u32).pow(3));
    let (sum, is_power) = checked_sum(black_box(&values)).unwrap_or((0, true));
    let largest = black_box(&values[..]).iter().map(|value| value.swap_bytes() ^ value.leading_zeros()).max();
    let vowels = count_vowels(black_box(b"the quick brown fox jumps over the lazy dog"));
    let (wide, order) = widen(black_box(u64::MAX), black_box(-1 << 70));
    let shapes: [&dyn Shape; 2] = black_box([&2.5f32, &(200u8, 300i16)]);
    let area: f64 = shapes.iter().map(|shape| shape.area()).sum();
    let letters: usize =
        black_box(&NAMES).iter().map(|name| name.chars().rev().take_while(|&c| c != 'h').count()).sum();
    let calls = CALLS.fetch_max(black_box(1e20f32) as u32, Ordering::AcqRel) ^ CALLS.load(Ordering::Acquire);
    // SAFETY: the arguments fit the formats.
    unsafe {
        printf(c"%u %d %u %zu\n".as_ptr(), sum, c_int::from(is_power), largest.unwrap_or(0), vowels);
        printf(c"%llx %llx %d\n".as_ptr(), (wide >> 64) as u64, wide as u64, c_int::from(order));
        printf(c"%g %zu %u\n".as_ptr(), area, letters, calls);
    }
}

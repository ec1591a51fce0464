; flags: --target=x86_64-unknown-linux-gnu
; Integer and float operations without any extension of the ISA.

; selects: leaq[]
define i64 @a_sum_of_three(i64 %a, i64 %b) {
  %s = shl i64 %b, 3
  %t = add i64 %a, %s
  %u = add i64 %t, 7
  ret i64 %u
}

; selects: xorl
define i64 @a_32_bit_result_needs_no_extension(i32 %a, i32 %b) {
  %x = xor i32 %a, %b
  %y = zext i32 %x to i64
  ret i64 %y
}

; selects: shll
define i32 @the_processor_masks_a_count(i32 %a, i32 %n) {
  %m = and i32 %n, 31
  %x = shl i32 %a, %m
  ret i32 %x
}

; selects: cltd idivl xorl
define i32 @one_division_gives_both_results(i32 %a, i32 %b) {
  %q = sdiv i32 %a, %b
  %r = srem i32 %a, %b
  %x = xor i32 %q, %r
  ret i32 %x
}

; selects: mulq
define i128 @one_multiplication_gives_both_halves(i64 %a, i64 %b) {
  %x = zext i64 %a to i128
  %y = zext i64 %b to i128
  %p = mul i128 %x, %y
  ret i128 %p
}

; selects: addq adcq
define i128 @a_carry_stays_in_the_flags(i128 %a, i128 %b) {
  %s = add i128 %a, %b
  ret i128 %s
}

; selects: cmpl cmovlq
define i64 @a_select(i32 %a, i32 %b, i64 %x, i64 %y) {
  %c = icmp slt i32 %a, %b
  %r = select i1 %c, i64 %x, i64 %y
  ret i64 %r
}

; selects: minsd
define double @a_select_of_the_smaller(double %a, double %b) {
  %c = fcmp olt double %a, %b
  %r = select i1 %c, double %a, double %b
  ret double %r
}

; selects: cmplesd andps andnps orps
define double @a_select_that_is_not_a_minimum(double %a, double %b) {
  %c = fcmp ole double %a, %b
  %r = select i1 %c, double %a, double %b
  ret double %r
}

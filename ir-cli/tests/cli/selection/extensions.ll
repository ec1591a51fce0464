; flags: --target=x86_64-unknown-linux-gnu -mbmi1 -mbmi2 -mavx -mfma -mmovbe
; What the extensions of the ISA add.

; selects: andnq
define i64 @and_not(i64 %a, i64 %b) {
  %n = xor i64 %b, -1
  %x = and i64 %a, %n
  ret i64 %x
}

; selects: blsrl
define i32 @clear_the_lowest_bit(i32 %a) {
  %m = add i32 %a, -1
  %x = and i32 %a, %m
  ret i32 %x
}

; selects: sarxq
define i64 @shift_by_any_register(i64 %a, i64 %n) {
  %x = ashr i64 %a, %n
  ret i64 %x
}

; selects: movbel[]
define i32 @a_big_endian_load(ptr %p) {
  %x = load i32, ptr %p
  %y = call i32 @llvm.bswap.i32(i32 %x)
  ret i32 %y
}

; selects: vfnmadd231sd[]
define double @a_negated_product(double %c, double %a, ptr %p) {
  %b = load double, ptr %p
  %n = fneg double %a
  %x = call double @llvm.fma.f64(double %n, double %b, double %c)
  ret double %x
}

declare i32 @llvm.bswap.i32(i32)
declare double @llvm.fma.f64(double, double, double)

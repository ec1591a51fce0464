; flags: --target=x86_64-unknown-linux-gnu
; Address modes, folded loads and updates in place.

@counter = internal global i32 0

; selects: movl[]
define i32 @scaled_index_and_offset(ptr %p, i64 %i) {
  %j = add i64 %i, 3
  %a = getelementptr i32, ptr %p, i64 %j
  %x = load i32, ptr %a
  ret i32 %x
}

; selects: addl[]
define void @update_of_a_global() {
  %x = load i32, ptr @counter
  %y = add i32 %x, 5
  store i32 %y, ptr @counter
  ret void
}

; selects: movl[] addl movl[]
define void @a_volatile_update_stays_apart(ptr %p) {
  %x = load volatile i32, ptr %p
  %y = add i32 %x, 5
  store volatile i32 %y, ptr %p
  ret void
}

; selects: subq[]
define i64 @a_load_is_an_operand(i64 %a, ptr %p) {
  %x = load i64, ptr %p
  %y = sub i64 %a, %x
  ret i64 %y
}

; selects: movzbl[] subl
define i8 @a_narrow_load_does_not_grow(i8 %a, ptr %p) {
  %x = load i8, ptr %p
  %y = sub i8 %a, %x
  ret i8 %y
}

; selects: movq[] movq[] subq
define i64 @a_load_does_not_pass_a_store(i64 %a, ptr %p, ptr %q) {
  %x = load i64, ptr %p
  store i64 0, ptr %q
  %y = sub i64 %a, %x
  ret i64 %y
}

; selects: movswq[]
define i64 @an_extending_load(ptr %p) {
  %x = load i16, ptr %p
  %y = sext i16 %x to i64
  ret i64 %y
}

; selects: movups[] movups[] movups[] movups[] movsd[] movsd[]
define void @a_small_copy(ptr %to, ptr %from) {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 40, i1 false)
  ret void
}

; selects: lock[]
define void @an_unused_atomic_needs_no_loop(ptr %p) {
  %x = atomicrmw or ptr %p, i32 4 seq_cst
  ret void
}

declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

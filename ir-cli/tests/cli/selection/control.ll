; flags: --target=x86_64-unknown-linux-gnu
; Branches, switches and frames.

; selects: testb[] je movb[]
define void @a_test_of_one_bit(ptr %p) {
  %x = load i32, ptr %p
  %b = and i32 %x, 16
  %c = icmp ne i32 %b, 0
  br i1 %c, label %yes, label %no, !prof !0
yes:
  store volatile i8 1, ptr %p
  ret void
no:
  ret void
}

; selects: cmpl ja movl btq jb movb[]
define void @a_switch_with_one_target(i32 %x, ptr %p) {
  switch i32 %x, label %no [ i32 1, label %yes  i32 9, label %yes  i32 13, label %yes  i32 30, label %yes ]
yes:
  store volatile i8 1, ptr %p
  ret void
no:
  ret void
}

; selects: testl je pushq callq addl popq
define i32 @an_early_exit_has_no_frame(i32 %x) {
  %c = icmp ne i32 %x, 0
  br i1 %c, label %slow, label %quick, !prof !0
slow:
  %y = call i32 @other()
  %z = add i32 %x, %y
  ret i32 %z
quick:
  ret i32 %x
}

declare i32 @other()

!0 = !{!"branch_weights", i32 99, i32 1}

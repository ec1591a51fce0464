; flags: --target=x86_64-unknown-linux-gnu -mavx -mavx2
; Shuffles that are one instruction, memory operands, and where the upper halves are cleared.

declare void @other(ptr, ptr)

; selects: vpunpckhwd
define <8 x i16> @interleave(<8 x i16> %a, <8 x i16> %b) {
  %r = shufflevector <8 x i16> %a, <8 x i16> %b, <8 x i32> <i32 4, i32 12, i32 5, i32 13, i32 6, i32 14, i32 7, i32 15>
  ret <8 x i16> %r
}

; selects: vpalignr
define <16 x i8> @rotate(<16 x i8> %a, <16 x i8> %b) {
  %r = shufflevector <16 x i8> %a, <16 x i8> %b, <16 x i32> <i32 3, i32 4, i32 5, i32 6, i32 7, i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15, i32 16, i32 17, i32 18>
  ret <16 x i8> %r
}

; selects: vblendps
define <8 x i32> @blend(<8 x i32> %a, <8 x i32> %b) {
  %r = shufflevector <8 x i32> %a, <8 x i32> %b, <8 x i32> <i32 0, i32 9, i32 2, i32 11, i32 4, i32 5, i32 14, i32 15>
  ret <8 x i32> %r
}

; selects: vshufps
define <4 x float> @even_words(<4 x float> %a, <4 x float> %b) {
  %r = shufflevector <4 x float> %a, <4 x float> %b, <4 x i32> <i32 0, i32 2, i32 4, i32 6>
  ret <4 x float> %r
}

; selects: vpermq
define <4 x i64> @reverse_across_halves(<4 x i64> %a, <4 x i64> %b) {
  %r = shufflevector <4 x i64> %a, <4 x i64> %b, <4 x i32> <i32 3, i32 2, i32 1, i32 0>
  ret <4 x i64> %r
}

; selects: vperm2f128
define <8 x i32> @high_halves(<8 x i32> %a, <8 x i32> %b) {
  %r = shufflevector <8 x i32> %a, <8 x i32> %b, <8 x i32> <i32 4, i32 5, i32 6, i32 7, i32 12, i32 13, i32 14, i32 15>
  ret <8 x i32> %r
}

; selects: vpmovzxbd[] vpaddd[]
define <8 x i32> @widening_load(ptr %p, ptr %q) {
  %bytes = load <8 x i8>, ptr %p
  %words = zext <8 x i8> %bytes to <8 x i32>
  %more = load <8 x i32>, ptr %q
  %r = add <8 x i32> %words, %more
  ret <8 x i32> %r
}

; selects: vminps
define <4 x float> @smaller(<4 x float> %a, <4 x float> %b) {
  %less = fcmp olt <4 x float> %a, %b
  %r = select <4 x i1> %less, <4 x float> %a, <4 x float> %b
  ret <4 x float> %r
}

; selects: vmovups[] vmovups[] vzeroupper jmp
define void @clears_before_a_call(ptr %p, ptr %q) {
  %a = load <8 x i32>, ptr %q
  store <8 x i32> %a, ptr %p
  musttail call void @other(ptr %p, ptr %q)
  ret void
}

; selects: vmovups[] vzeroupper
define void @clears_before_returning(ptr %p, <8 x i32> %a) {
  store <8 x i32> %a, ptr %p
  ret void
}

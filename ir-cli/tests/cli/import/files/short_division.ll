; The lanes that a short vector leaves over may hold the minimum, which must not be divided by -1.

@format = constant [7 x i8] c"%d %d\0A\00"
@lanes = global <4 x i32> <i32 6, i32 9, i32 -2147483648, i32 -2147483648>

declare i32 @printf(ptr, ...)

define i32 @main() {
  %all = load <4 x i32>, ptr @lanes
  %low = shufflevector <4 x i32> %all, <4 x i32> poison, <2 x i32> <i32 0, i32 1>
  %quotients = sdiv <2 x i32> %low, <i32 -1, i32 3>
  %first = extractelement <2 x i32> %quotients, i32 0
  %second = extractelement <2 x i32> %quotients, i32 1
  call i32 (ptr, ...) @printf(ptr @format, i32 %first, i32 %second)
  ret i32 0
}

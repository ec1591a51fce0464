; Constant vectors of addresses, which clang makes when it vectorizes a loop that fills a table of pointers.

%row = type { i8, [3 x i32] }

@format = constant [13 x i8] c"%d %d %d %d\0A\00"
@table = global [4 x i32] [i32 10, i32 20, i32 30, i32 40]
@rows = global [2 x %row] [%row { i8 1, [3 x i32] [i32 2, i32 3, i32 4] }, %row { i8 5, [3 x i32] [i32 6, i32 7, i32 8] }]
@pointers = global [4 x ptr] zeroinitializer

declare i32 @printf(ptr, ...)

define void @show() {
  %all = load <4 x ptr>, ptr @pointers, align 8
  %p0 = extractelement <4 x ptr> %all, i32 0
  %p1 = extractelement <4 x ptr> %all, i32 1
  %p2 = extractelement <4 x ptr> %all, i32 2
  %p3 = extractelement <4 x ptr> %all, i32 3
  %v0 = load i32, ptr %p0
  %v1 = load i32, ptr %p1
  %v2 = load i32, ptr %p2
  %v3 = load i32, ptr %p3
  call i32 (ptr, ...) @printf(ptr @format, i32 %v0, i32 %v1, i32 %v2, i32 %v3)
  ret void
}

define i32 @main() {
  store <4 x ptr> getelementptr inbounds (i32, ptr @table, <4 x i64> <i64 3, i64 0, i64 2, i64 1>), ptr @pointers, align 8
  call void @show()
  store <4 x ptr> getelementptr (%row, ptr @rows, <4 x i64> <i64 0, i64 1, i64 1, i64 0>, i32 1, <4 x i32> <i32 2, i32 0, i32 1, i32 0>), ptr @pointers, align 8
  call void @show()
  store <2 x ptr> getelementptr (i32, <2 x ptr> <ptr @table, ptr getelementptr (i8, ptr @rows, i64 28)>, <2 x i8> <i8 1, i8 -1>), ptr @pointers, align 8
  call void @show()
  ret i32 0
}

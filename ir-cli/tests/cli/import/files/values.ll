; Aggregates as values, uses before definitions, and constants that take computing, also on the edges into a phi.

%pair = type { i8, %inner }
%inner = type <{ i1, [2 x i24], double }>

@format = constant [17 x i8] c"%d %d %g %ld %d\0A\00"
@table = global [4 x i32] [i32 10, i32 20, i32 30, i32 40]
@own = thread_local global i32 5
@pair = global %pair { i8 -1, %inner <{ i1 true, [2 x i24] [i24 -2, i24 70000], double 2.5 }> }
@mask = global <8 x i1> <i1 1, i1 0, i1 0, i1 1, i1 1, i1 0, i1 0, i1 0>

declare i32 @printf(ptr, ...)

define { i32, double } @"two results"(%pair %"the pair") {
  %1 = extractvalue %pair %"the pair", 1, 1, 0
  %2 = sext i24 %1 to i32
  %3 = extractvalue %pair %"the pair", 1, 2
  %4 = insertvalue { i32, double } { i32 undef, double 0.0 }, i32 %2, 0
  %5 = insertvalue { i32, double } %4, double %3, 1
  ret { i32, double } %5
}

define i32 @walk(i1 %flag) {
entry:
  br label %define
use:
  %address = inttoptr i64 %number to ptr
  %start = load i32, ptr %address
  br i1 %flag, label %loop, label %loop
define:
  %number = ptrtoint ptr @table to i64
  %third = getelementptr i32, ptr @table, i64 2
  br label %use
loop:
  %at = phi ptr [ getelementptr (i8, ptr @table, i64 4), %use ], [ getelementptr (i8, ptr @table, i64 4), %use ], [ %next, %loop ]
  %state = phi { i32, ptr } [ { i32 1, ptr @own }, %use ], [ { i32 1, ptr @own }, %use ], [ %updated, %loop ]
  %fixed = phi ptr [ %third, %use ], [ %third, %use ], [ %fixed, %loop ]
  %sum = extractvalue { i32, ptr } %state, 0
  %value = load i32, ptr %at
  %more = add i32 %sum, %value
  %updated = insertvalue { i32, ptr } %state, i32 %more, 0
  %next = getelementptr i32, ptr %at, i8 1
  %done = icmp eq ptr %next, getelementptr inbounds ([4 x i32], ptr @table, i64 1, i64 0)
  br i1 %done, label %exit, label %loop
dead:
  %cycle = add i32 %cycle, 1
  br label %dead
exit:
  %place = extractvalue { i32, ptr } %updated, 1
  %own = load i32, ptr %place
  %partial = mul i32 %more, %own
  %factor = load i32, ptr %fixed
  %product = mul i32 %start, %factor
  %result = add i32 %partial, %product
  ret i32 %result
}

define i32 @main() {
  %loaded = load %pair, ptr @pair
  %chosen = select i1 true, %pair %loaded, %pair zeroinitializer
  %results = call { i32, double } @"two results"(%pair %chosen)
  %first = extractvalue { i32, double } %results, 0
  %second = extractvalue { i32, double } %results, 1
  %walked = call i32 @walk(i1 false)
  %byte = load i8, ptr @mask
  %bits = zext i8 %byte to i32
  %distance = sub i64 xor (i64 ptrtoint (ptr getelementptr (i32, ptr @table, i64 3) to i64), i64 -1), xor (i64 ptrtoint (ptr @table to i64), i64 -1)
  call i32 (ptr, ...) @printf(ptr @format, i32 %walked, i32 %first, double %second, i64 %distance, i32 %bits)
  ret i32 0
}

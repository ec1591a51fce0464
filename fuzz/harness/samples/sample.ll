; ModuleID = 'sample.c'
source_filename = "sample.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

%struct.point = type { double, i32 }
%struct.large = type { [5 x i64], i32 }
%struct.__va_list_tag = type { i32, i32, ptr, ptr }

@.str = private unnamed_addr constant [5 x i8] c"zero\00", align 1
@.str.1 = private unnamed_addr constant [5 x i8] c"one\0A\00", align 1
@.str.2 = private unnamed_addr constant [4 x i8] c"two\00", align 1
@names = dso_local local_unnamed_addr global [3 x ptr] [ptr @.str, ptr @.str.1, ptr @.str.2], align 16
@origin = dso_local global %struct.point { double 1.500000e+00, i32 -2 }, align 8
@second = weak dso_local local_unnamed_addr global ptr getelementptr inbounds (i8, ptr @origin, i64 8), align 8
@calls = internal thread_local unnamed_addr global i64 0, align 8
@run.handlers = internal unnamed_addr constant [3 x ptr] [ptr blockaddress(@run, %7), ptr blockaddress(@run, %9), ptr blockaddress(@run, %18)], align 16
@.str.3 = private unnamed_addr constant [6 x i8] c"%s %g\00", align 1
@.str.4 = private unnamed_addr constant [5 x i8] c"%.4s\00", align 1

; Function Attrs: mustprogress nofree norecurse nosync nounwind willreturn memory(readwrite, argmem: read, inaccessiblemem: none) uwtable
define dso_local { double, i32 } @shift(double %0, i32 %1, ptr nocapture noundef readonly byval(%struct.large) align 8 %2) local_unnamed_addr #0 {
  %4 = tail call align 8 ptr @llvm.threadlocal.address.p0(ptr align 8 @calls)
  %5 = load i64, ptr %4, align 8, !tbaa !4
  %6 = add nsw i64 %5, 1
  store i64 %6, ptr %4, align 8, !tbaa !4
  %7 = getelementptr inbounds i8, ptr %2, i64 16
  %8 = load i64, ptr %7, align 8, !tbaa !4
  %9 = sitofp i64 %8 to double
  %10 = fadd double %9, %0
  %11 = getelementptr inbounds i8, ptr %2, i64 40
  %12 = load i32, ptr %11, align 8
  %13 = and i32 %12, 524287
  %14 = xor i32 %13, %1
  %15 = insertvalue { double, i32 } poison, double %10, 0
  %16 = insertvalue { double, i32 } %15, i32 %14, 1
  ret { double, i32 } %16
}

; Function Attrs: mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare nonnull ptr @llvm.threadlocal.address.p0(ptr nonnull) #1

; Function Attrs: mustprogress nocallback nofree nounwind willreturn memory(argmem: readwrite)
declare void @llvm.memcpy.p0.p0.i64(ptr noalias nocapture writeonly, ptr noalias nocapture readonly, i64, i1 immarg) #2

; Function Attrs: mustprogress nofree norecurse nosync nounwind willreturn memory(none) uwtable
define dso_local { i64, i64 } @scale(i64 noundef %0, i64 noundef %1, float noundef %2) local_unnamed_addr #3 {
  %4 = zext i64 %1 to i128
  %5 = shl nuw i128 %4, 64
  %6 = zext i64 %0 to i128
  %7 = or disjoint i128 %5, %6
  %8 = sdiv i128 %7, 7
  %9 = fptosi float %2 to i128
  %10 = mul nsw i128 %8, %9
  %11 = trunc i128 %10 to i64
  %12 = lshr i128 %10, 64
  %13 = trunc nuw i128 %12 to i64
  %14 = insertvalue { i64, i64 } poison, i64 %11, 0
  %15 = insertvalue { i64, i64 } %14, i64 %13, 1
  ret { i64, i64 } %15
}

; Function Attrs: mustprogress nofree norecurse nosync nounwind willreturn memory(none) uwtable
define dso_local i32 @checked(i32 noundef %0, i32 noundef %1) local_unnamed_addr #3 {
  %3 = tail call { i32, i1 } @llvm.sadd.with.overflow.i32(i32 %0, i32 %1)
  %4 = extractvalue { i32, i1 } %3, 1
  %5 = extractvalue { i32, i1 } %3, 0
  %6 = tail call range(i32 0, 33) i32 @llvm.ctlz.i32(i32 %0, i1 true)
  %7 = select i1 %4, i32 %6, i32 %5
  ret i32 %7
}

; Function Attrs: mustprogress nocallback nofree nosync nounwind willreturn memory(argmem: readwrite)
declare void @llvm.lifetime.start.p0(i64 immarg, ptr nocapture) #4

; Function Attrs: mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare { i32, i1 } @llvm.sadd.with.overflow.i32(i32, i32) #1

; Function Attrs: mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare i32 @llvm.ctlz.i32(i32, i1 immarg) #1

; Function Attrs: mustprogress nocallback nofree nosync nounwind willreturn memory(argmem: readwrite)
declare void @llvm.lifetime.end.p0(i64 immarg, ptr nocapture) #4

; Function Attrs: mustprogress nofree norecurse nounwind willreturn memory(argmem: readwrite) uwtable
define dso_local i32 @swap(ptr nocapture noundef %0, i32 noundef %1) local_unnamed_addr #5 {
  %3 = cmpxchg ptr %0, i32 %1, i32 1 seq_cst seq_cst, align 4
  %4 = extractvalue { i32, i1 } %3, 0
  %5 = atomicrmw add ptr %0, i32 %4 seq_cst, align 4
  %6 = add i32 %5, %4
  ret i32 %6
}

; Function Attrs: mustprogress nofree norecurse nosync nounwind willreturn memory(none) uwtable
define dso_local noundef <4 x i32> @mix(<4 x i32> noundef %0, <4 x i32> noundef %1) local_unnamed_addr #6 {
  %3 = mul <4 x i32> %1, %0
  %4 = shufflevector <4 x i32> %0, <4 x i32> %3, <4 x i32> <i32 0, i32 5, i32 2, i32 7>
  ret <4 x i32> %4
}

; Function Attrs: nofree norecurse nosync nounwind uwtable
define dso_local i64 @total(i32 noundef %0, ...) local_unnamed_addr #7 {
  %2 = alloca [1 x %struct.__va_list_tag], align 16
  call void @llvm.lifetime.start.p0(i64 24, ptr nonnull %2) #11
  call void @llvm.va_start.p0(ptr nonnull %2)
  %3 = call align 8 ptr @llvm.threadlocal.address.p0(ptr align 8 @calls)
  %4 = load i64, ptr %3, align 8, !tbaa !4
  %5 = icmp eq i32 %0, 0
  br i1 %5, label %33, label %6

6:                                                ; preds = %1
  %7 = load i32, ptr %2, align 16
  %8 = getelementptr inbounds i8, ptr %2, i64 8
  %9 = getelementptr inbounds i8, ptr %2, i64 16
  %10 = load ptr, ptr %9, align 16
  %11 = load ptr, ptr %8, align 8
  br label %12

12:                                               ; preds = %6, %25
  %13 = phi ptr [ %11, %6 ], [ %26, %25 ]
  %14 = phi i32 [ %0, %6 ], [ %17, %25 ]
  %15 = phi i64 [ %4, %6 ], [ %31, %25 ]
  %16 = phi i32 [ %7, %6 ], [ %27, %25 ]
  %17 = add nsw i32 %14, -1
  %18 = icmp ult i32 %16, 41
  br i1 %18, label %19, label %23

19:                                               ; preds = %12
  %20 = zext nneg i32 %16 to i64
  %21 = getelementptr i8, ptr %10, i64 %20
  %22 = add nuw nsw i32 %16, 8
  store i32 %22, ptr %2, align 16
  br label %25

23:                                               ; preds = %12
  %24 = getelementptr i8, ptr %13, i64 8
  store ptr %24, ptr %8, align 8
  br label %25

25:                                               ; preds = %23, %19
  %26 = phi ptr [ %13, %19 ], [ %24, %23 ]
  %27 = phi i32 [ %22, %19 ], [ %16, %23 ]
  %28 = phi ptr [ %21, %19 ], [ %13, %23 ]
  %29 = load i32, ptr %28, align 4, !tbaa !8
  %30 = sext i32 %29 to i64
  %31 = add nsw i64 %15, %30
  %32 = icmp eq i32 %17, 0
  br i1 %32, label %33, label %12, !llvm.loop !10

33:                                               ; preds = %25, %1
  %34 = phi i64 [ %4, %1 ], [ %31, %25 ]
  call void @llvm.va_end.p0(ptr nonnull %2)
  call void @llvm.lifetime.end.p0(i64 24, ptr nonnull %2) #11
  ret i64 %34
}

; Function Attrs: mustprogress nocallback nofree nosync nounwind willreturn
declare void @llvm.va_start.p0(ptr) #8

; Function Attrs: mustprogress nocallback nofree nosync nounwind willreturn
declare void @llvm.va_end.p0(ptr) #8

; Function Attrs: nofree nounwind uwtable
define dso_local range(i32 0, 256) i32 @run(ptr nocapture noundef readonly %0, i32 noundef %1) #9 {
  %3 = zext i32 %1 to i64
  %4 = alloca i8, i64 %3, align 16
  %5 = sext i32 %1 to i64
  %6 = getelementptr inbounds [3 x ptr], ptr @names, i64 0, i64 %5
  br label %7

7:                                                ; preds = %2, %21
  %8 = phi ptr [ %0, %2 ], [ %23, %21 ]
  call void @llvm.memcpy.p0.p0.i64(ptr nonnull align 16 %4, ptr align 1 %8, i64 %5, i1 false)
  br label %21

9:                                                ; preds = %21
  %10 = load i8, ptr %23, align 1, !tbaa !13
  switch i8 %10, label %11 [
    i8 1, label %12
    i8 2, label %16
    i8 3, label %16
    i8 4, label %16
    i8 100, label %18
  ]

11:                                               ; preds = %9, %16, %12
  br label %21

12:                                               ; preds = %9
  %13 = load ptr, ptr %6, align 8, !tbaa !14
  %14 = load double, ptr @origin, align 8, !tbaa !16
  %15 = call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.3, ptr noundef %13, double noundef %14)
  br label %11

16:                                               ; preds = %9, %9, %9
  %17 = call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.4, ptr noundef nonnull %4)
  br label %11

18:                                               ; preds = %9, %21
  %19 = load i8, ptr %23, align 1, !tbaa !13
  %20 = zext i8 %19 to i32
  ret i32 %20

21:                                               ; preds = %11, %7
  %22 = phi ptr [ %8, %7 ], [ %23, %11 ]
  %23 = getelementptr inbounds i8, ptr %22, i64 1
  %24 = load i8, ptr %22, align 1, !tbaa !13
  %25 = zext i8 %24 to i64
  %26 = getelementptr inbounds [3 x ptr], ptr @run.handlers, i64 0, i64 %25
  %27 = load ptr, ptr %26, align 8, !tbaa !14
  indirectbr ptr %27, [label %7, label %9, label %18]
}

; Function Attrs: nofree nounwind
declare noundef i32 @printf(ptr nocapture noundef readonly, ...) local_unnamed_addr #10

attributes #0 = { mustprogress nofree norecurse nosync nounwind willreturn memory(readwrite, argmem: read, inaccessiblemem: none) uwtable "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #1 = { mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #2 = { mustprogress nocallback nofree nounwind willreturn memory(argmem: readwrite) }
attributes #3 = { mustprogress nofree norecurse nosync nounwind willreturn memory(none) uwtable "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #4 = { mustprogress nocallback nofree nosync nounwind willreturn memory(argmem: readwrite) }
attributes #5 = { mustprogress nofree norecurse nounwind willreturn memory(argmem: readwrite) uwtable "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #6 = { mustprogress nofree norecurse nosync nounwind willreturn memory(none) uwtable "min-legal-vector-width"="128" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #7 = { nofree norecurse nosync nounwind uwtable "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #8 = { mustprogress nocallback nofree nosync nounwind willreturn }
attributes #9 = { nofree nounwind uwtable "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #10 = { nofree nounwind "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #11 = { nounwind }

!llvm.module.flags = !{!0, !1, !2, !3}

!0 = !{i32 1, !"wchar_size", i32 4}
!1 = !{i32 8, !"PIC Level", i32 2}
!2 = !{i32 7, !"PIE Level", i32 2}
!3 = !{i32 7, !"uwtable", i32 2}
!4 = !{!5, !5, i64 0}
!5 = !{!"long", !6, i64 0}
!6 = !{!"omnipotent char", !7, i64 0}
!7 = !{!"Simple C/C++ TBAA"}
!8 = !{!9, !9, i64 0}
!9 = !{!"int", !6, i64 0}
!10 = distinct !{!10, !11, !12}
!11 = !{!"llvm.loop.mustprogress"}
!12 = !{!"llvm.loop.unroll.disable"}
!13 = !{!6, !6, i64 0}
!14 = !{!15, !15, i64 0}
!15 = !{!"any pointer", !6, i64 0}
!16 = !{!17, !18, i64 0}
!17 = !{!"point", !18, i64 0, !9, i64 8}
!18 = !{!"double", !6, i64 0}

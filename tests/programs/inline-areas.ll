; Inline copies and fills of any length touch exactly their bytes.
@from = internal global [2048 x i8] zeroinitializer, align 8
@to = internal global [2048 x i8] zeroinitializer, align 8
@length = internal global i64 1003

declare void @llvm.memcpy.inline.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.memset.inline.p0.i64(ptr, i8, i64, i1)

define i32 @sum() noinline {
entry:
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %total = phi i32 [0, %entry], [%more, %loop]
  %at = getelementptr i8, ptr @to, i32 %i
  %byte = load volatile i8, ptr %at
  %wide = zext i8 %byte to i32
  %more = add i32 %total, %wide
  %next = add i32 %i, 1
  %done = icmp eq i32 %next, 2048
  br i1 %done, label %exit, label %loop
exit:
  ret i32 %more
}

define i32 @main() {
  %n = load volatile i64, ptr @length
  call void @llvm.memset.inline.p0.i64(ptr align 8 @from, i8 1, i64 2047, i1 false)
  call void @llvm.memcpy.inline.p0.p0.i64(ptr align 8 @to, ptr align 8 @from, i64 1501, i1 false)
  %first = call i32 @sum()
  call void @llvm.memset.inline.p0.i64(ptr align 4 @to, i8 3, i64 %n, i1 false)
  %second = call i32 @sum()
  call void @llvm.memcpy.inline.p0.p0.i64(ptr align 2 @to, ptr @from, i64 7, i1 true)
  %third = call i32 @sum()
  %a = icmp ne i32 %first, 1501
  %b = icmp ne i32 %second, 3507
  %c = icmp ne i32 %third, 3493
  %ab = or i1 %a, %b
  %wrong = or i1 %ab, %c
  %status = zext i1 %wrong to i32
  ret i32 %status
}

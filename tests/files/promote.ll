; A counter in a loop, a struct that is copied and read through another type, and a slot that escapes.
; run: opt --passes promote --function sum
; absent: memcpy $1
; present: $0

declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

define i64 @sum(i32 %n) {
entry:
  %i = alloca i32
  %pair = alloca { i32, i32 }, align 8
  %copy = alloca i64
  %seen = alloca i64
  %second = getelementptr { i32, i32 }, ptr %pair, i64 0, i32 1
  store i32 0, ptr %i
  store i32 0, ptr %pair
  store i32 1, ptr %second
  br label %loop
loop:
  %count = load i32, ptr %i
  %total = load i32, ptr %pair
  %more = add i32 %total, %count
  store i32 %more, ptr %pair
  %next = add i32 %count, 1
  store i32 %next, ptr %i
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %exit
exit:
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %pair, i64 8, i1 false)
  %both = load i64, ptr %copy
  store i64 %both, ptr %seen
  call void @increment(ptr %seen)
  %result = load i64, ptr %seen
  ret i64 %result
}

define void @increment(ptr %p) {
  %old = load i64, ptr %p
  %new = add i64 %old, 1
  store i64 %new, ptr %p
  ret void
}

define i32 @main() {
  %sum = call i64 @sum(i32 5)
  %wrong = icmp ne i64 %sum, 4294967307
  %status = zext i1 %wrong to i32
  ret i32 %status
}

; The exit tests see only the low half of their counters, which pass a multiple of 2^32 on the way.

@table = internal constant [8 x i64] [i64 1, i64 2, i64 4, i64 8, i64 16, i64 32, i64 64, i64 128]

define i64 @up(ptr %items, i64 %start, i32 %end) {
entry:
  br label %loop
loop:
  %i = phi i64 [%start, %entry], [%next, %loop]
  %sum = phi i64 [0, %entry], [%more, %loop]
  %at = getelementptr i64, ptr %items, i64 %i
  %item = load i64, ptr %at
  %more = add i64 %sum, %item
  %next = add i64 %i, 1
  %low = trunc i64 %next to i32
  %done = icmp eq i32 %low, %end
  br i1 %done, label %exit, label %loop
exit:
  ret i64 %more
}

define i64 @down(ptr %items, i64 %start, i32 %end) {
entry:
  br label %loop
loop:
  %i = phi i64 [%start, %entry], [%next, %loop]
  %sum = phi i64 [0, %entry], [%more, %loop]
  %at = getelementptr i64, ptr %items, i64 %i
  %item = load i64, ptr %at
  %more = add i64 %sum, %item
  %next = add i64 %i, -1
  %low = trunc i64 %next to i32
  %again = icmp ne i32 %end, %low
  br i1 %again, label %loop, label %exit
exit:
  ret i64 %more
}

define i32 @main() {
  %below = getelementptr i64, ptr @table, i64 -4294967294
  %rising = call i64 @up(ptr %below, i64 4294967294, i32 3)
  %falling = call i64 @down(ptr %below, i64 4294967299, i32 -2)
  %first = icmp ne i64 %rising, 31
  %second = icmp ne i64 %falling, 62
  %wrong = or i1 %first, %second
  %status = zext i1 %wrong to i32
  ret i32 %status
}

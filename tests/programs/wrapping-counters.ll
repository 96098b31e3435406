; Loops whose test must stay on their own counter, because a scaled counter would meet its bound on another trip.
; options: --disable algebra

@cell = global i64 0
@table = global [8 x i64] [i64 1, i64 2, i64 4, i64 8, i64 16, i64 32, i64 64, i64 128]
@bytes = global [4 x i8] [i8 1, i8 2, i8 4, i8 8]

; The start and the bound are small, but the stride is 2^59 + 1. It gives the fuel that is left.
define i32 @long_stride(i8 %stop, i32 %fuel) {
entry:
  %small = zext i8 %stop to i64
  %bound = and i64 %small, 255
  br label %loop
loop:
  %x = phi i64 [0, %entry], [%next, %more]
  %left = phi i32 [%fuel, %entry], [%less, %more]
  %scaled = mul i64 %x, 6
  store volatile i64 %scaled, ptr @cell
  %less = lshr i32 %left, 1
  %empty = icmp eq i32 %less, 0
  br i1 %empty, label %exit, label %more
more:
  %next = add i64 %x, 576460752303423489
  %done = icmp eq i64 %x, %bound
  br i1 %done, label %exit, label %loop
exit:
  ret i32 %less
}

; It goes on while the counter equals the bound, so a pointer that walks proves nothing.
define i64 @while_equal(i64 %bound) {
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %sum = phi i64 [0, %entry], [%more, %loop]
  %at = getelementptr i64, ptr @table, i64 %i
  %item = load i64, ptr %at
  %more = add i64 %sum, %item
  %next = add i64 %i, 1
  %again = icmp eq i64 %next, %bound
  br i1 %again, label %loop, label %exit
exit:
  ret i64 %more
}

; An access of no bytes may walk anywhere. The counter takes four trips, and its scaled form comes around in two.
define i64 @touches_nothing(i64 %bound) {
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %trips = phi i64 [1, %entry], [%twice, %loop]
  %offset = mul i64 %i, -2
  %at = inttoptr i64 %offset to ptr
  store {} zeroinitializer, ptr %at
  %twice = mul i64 %trips, 2
  %next = add i64 %i, 4611686018427387904
  %done = icmp eq i64 %next, %bound
  br i1 %done, label %exit, label %loop
exit:
  ret i64 %twice
}

; One past the greatest `i63` is negative as a word.
define i64 @odd_width(i63 %limit, i63 %last) {
entry:
  br label %loop
loop:
  %i = phi i63 [0, %entry], [%next, %body]
  %sum = phi i64 [0, %entry], [%more, %body]
  %below = icmp ult i63 %i, %limit
  br i1 %below, label %body, label %exit
body:
  %wide = zext i63 %i to i64
  %at = getelementptr i8, ptr @bytes, i64 %wide
  %byte = load i8, ptr %at
  %item = zext i8 %byte to i64
  %more = add i64 %sum, %item
  %next = add i63 %i, 1
  %again = icmp ule i63 %i, %last
  br i1 %again, label %loop, label %exit
exit:
  ret i64 %sum
}

define i32 @main() {
  %a = call i32 @long_stride(i8 16, i32 1048576)
  %b = call i64 @while_equal(i64 2305843009213693953)
  %c = call i64 @touches_nothing(i64 0)
  %d = call i64 @odd_width(i63 4, i63 -1)
  %wrong.a = icmp ne i32 %a, 0
  %wrong.b = icmp ne i64 %b, 1
  %wrong.c = icmp ne i64 %c, 16
  %wrong.d = icmp ne i64 %d, 15
  %1 = select i1 %wrong.a, i32 1, i32 0
  %2 = select i1 %wrong.b, i32 2, i32 0
  %3 = select i1 %wrong.c, i32 4, i32 0
  %4 = select i1 %wrong.d, i32 8, i32 0
  %low = or i32 %1, %2
  %high = or i32 %3, %4
  %status = or i32 %low, %high
  ret i32 %status
}

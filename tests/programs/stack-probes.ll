; Frames that must not step over a guard page. Each function goes past it, and first touches its lowest byte.

declare void @touch(ptr)
declare void @receive(ptr, ...)

define void @unrolled(i64 %size) #0 {
  %array = alloca [14000 x i8]
  call void @touch(ptr %array)
  ret void
}

define void @looped(i64 %size) #0 {
  %array = alloca [100000 x i8]
  call void @touch(ptr %array)
  ret void
}

define void @leaf(i64 %size) #0 {
  %array = alloca [15000 x i8]
  store volatile i8 1, ptr %array
  ret void
}

define void @aligned(i64 %size) #0 {
  %array = alloca [8200 x i8], align 32768
  call void @touch(ptr %array)
  ret void
}

define void @variable(i64 %size) #0 {
  %array = alloca i8, i64 %size
  call void @touch(ptr %array)
  ret void
}

define void @variable_and_aligned(i64 %size) #0 {
  %array = alloca i8, i64 %size, align 32768
  call void @touch(ptr %array)
  ret void
}

; Only the last of many small pieces is touched.
define void @pieces(i64 %size) #0 {
entry:
  br label %more
more:
  %left = phi i64 [ %size, %entry ], [ %less, %more ]
  %bytes = and i64 %left, 255
  %piece = alloca i8, i64 %bytes
  %less = sub i64 %left, 17
  %again = icmp sgt i64 %less, 0
  br i1 %again, label %more, label %done
done:
  call void @touch(ptr %piece)
  ret void
}

; Frames below the interval add up, and this one opens on one path only.
define void @recursive(i64 %size) #0 {
entry:
  %array = alloca [3900 x i8]
  %deeper = icmp sgt i64 %size, 0
  br i1 %deeper, label %call, label %done
call:
  %less = sub i64 %size, 3900
  call void @recursive(i64 %less)
  call void @touch(ptr %array)
  br label %done
done:
  ret void
}

; An allocation of nothing leaves the one before it as it was.
define i64 @survives_nothing(i64 %size, i64 %zero) #0 {
  %first = alloca i64, i64 %size
  store volatile i64 -1, ptr %first
  %second = alloca i64, i64 %zero
  call void (ptr, ...) @receive(ptr %second, ptr %first)
  %kept = load volatile i64, ptr %first
  ret i64 %kept
}

attributes #0 = { noinline "probe-stack"="inline-asm" }

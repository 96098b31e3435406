; Clang marks these calls `tail`, though each callee reads its caller's frame.

define internal void @dirty_the_stack() noinline {
  %area = alloca [32 x i64]
  call void @llvm.memset.p0.i64(ptr %area, i8 -1, i64 256, i1 true)
  ret void
}

define internal i64 @read(ptr %address) noinline {
  call void @dirty_the_stack()
  %value = load i64, ptr %address
  ret i64 %value
}

@list = internal global ptr null

define internal i64 @first_unnamed(i64 %named, ...) noinline {
  tail call void @llvm.va_start(ptr @list)
  %next = load ptr, ptr @list
  %value = tail call i64 @read(ptr %next)
  ret i64 %value
}

define internal i64 @is_intact(ptr %frame, ptr %expected) noinline {
  %record = getelementptr i8, ptr %frame, i64 -8
  %saved = call i64 @read(ptr %record)
  %wanted = ptrtoint ptr %expected to i64
  %same = icmp eq i64 %saved, %wanted
  %own = call ptr @llvm.frameaddress.p0(i32 0)
  %below = icmp ult ptr %own, %frame
  %both = and i1 %same, %below
  %answer = zext i1 %both to i64
  ret i64 %answer
}

define internal i64 @passes_its_frame() noinline {
  %frame = tail call ptr @llvm.frameaddress.p0(i32 0)
  %return = tail call ptr @llvm.returnaddress(i32 0)
  %answer = tail call i64 @is_intact(ptr %frame, ptr %return)
  ret i64 %answer
}

define i32 @main() {
  %unnamed = call i64 (i64, ...) @first_unnamed(i64 0, i64 41)
  %intact = call i64 @passes_its_frame()
  %sum = add i64 %unnamed, %intact
  %wrong = icmp ne i64 %sum, 42
  %status = zext i1 %wrong to i32
  ret i32 %status
}

declare void @llvm.va_start(ptr)
declare ptr @llvm.frameaddress.p0(i32)
declare ptr @llvm.returnaddress(i32)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)

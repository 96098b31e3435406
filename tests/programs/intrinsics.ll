; What the reader expands and only some versions of clang write. The C file beside this checks each function.

define i32 @classes(double %x) {
  %nan = call i1 @llvm.is.fpclass.f64(double %x, i32 3)
  %finite = call i1 @llvm.is.fpclass.f64(double %x, i32 504)
  %signalling = call i1 @llvm.is.fpclass.f64(double %x, i32 1)
  %tiny_or_low = call i1 @llvm.is.fpclass.f64(double %x, i32 164)
  %a = insertelement <4 x i1> poison, i1 %nan, i32 0
  %b = insertelement <4 x i1> %a, i1 %finite, i32 1
  %c = insertelement <4 x i1> %b, i1 %signalling, i32 2
  %d = insertelement <4 x i1> %c, i1 %tiny_or_low, i32 3
  %bits = bitcast <4 x i1> %d to i4
  %result = zext i4 %bits to i32
  ret i32 %result
}

define signext i8 @saturate_signed(float %x) {
  %result = call i8 @llvm.fptosi.sat.i8.f32(float %x)
  ret i8 %result
}

define i64 @saturate_unsigned(double %x) {
  %result = call i64 @llvm.fptoui.sat.i64.f64(double %x)
  ret i64 %result
}

define double @minimum(double %a, double %b) {
  %result = call double @llvm.minimum.f64(double %a, double %b)
  ret double %result
}

define signext i32 @compare_both_ways(i64 %a, i64 %b) {
  %signed = call i32 @llvm.scmp.i32.i64(i64 %a, i64 %b)
  %unsigned = call i32 @llvm.ucmp.i32.i64(i64 %a, i64 %b)
  %tens = mul i32 %signed, 10
  %result = add i32 %tens, %unsigned
  ret i32 %result
}

define signext i16 @shift_saturating(i16 signext %x, i16 signext %by) {
  %result = call i16 @llvm.sshl.sat.i16(i16 %x, i16 %by)
  ret i16 %result
}

@word = private constant [5 x i8] c"word\00", align 8
@distances = private constant [2 x i32] [i32 0, i32 trunc (i64 sub (i64 ptrtoint (ptr getelementptr (i8, ptr @word, i64 3) to i64), i64 ptrtoint (ptr @distances to i64)) to i32)]

define ptr @relative() {
  %inside = call ptr @llvm.load.relative.i64(ptr @distances, i64 4)
  %start = call ptr @llvm.ptrmask.p0.i64(ptr %inside, i64 -8)
  ret ptr %start
}

define i64 @gather(ptr %table, i64 %lane) {
  %addresses = getelementptr i64, ptr %table, <2 x i64> <i64 2, i64 0>
  %address = extractelement <2 x ptr> %addresses, i64 %lane
  %result = load i64, ptr %address
  ret i64 %result
}

define zeroext i8 @count_round(ptr %up, ptr %down) {
  %old = atomicrmw uinc_wrap ptr %up, i8 2 seq_cst
  atomicrmw udec_wrap ptr %down, i8 2 seq_cst
  ret i8 %old
}

define i32 @add_misaligned(ptr %p) {
  atomicrmw add ptr %p, i32 5 seq_cst, align 1
  %result = load atomic i32, ptr %p seq_cst, align 1
  ret i32 %result
}

define i128 @double_atomically(ptr %p, i128 %x) {
  store atomic i128 %x, ptr %p release, align 16
  atomicrmw add ptr %p, i128 %x seq_cst, align 16
  %failed = cmpxchg ptr %p, i128 %x, i128 0 seq_cst seq_cst, align 16
  %result = extractvalue { i128, i1 } %failed, 0
  ret i128 %result
}

define i64 @change_copy(ptr byval([2 x i64]) %pair) noinline {
  %old = load i64, ptr %pair
  store volatile i64 0, ptr %pair
  ret i64 %old
}

define i64 @pass_twice(ptr %pair) {
  %first = call i64 @change_copy(ptr byval([2 x i64]) %pair)
  %second = call i64 @change_copy(ptr byval([2 x i64]) %pair)
  %result = add i64 %first, %second
  ret i64 %result
}

define i128 @third_unnamed(i32 %count, ...) {
  %list = alloca ptr
  call void @llvm.va_start.p0(ptr %list)
  va_arg ptr %list, i64
  va_arg ptr %list, i64
  %result = va_arg ptr %list, i128
  ret i128 %result
}

; The same constant division, rounded up and then down.
define double @rounding_gap() strictfp {
  %mode = call i32 @llvm.get.rounding()
  call void @llvm.set.rounding(i32 2)
  %up = call double @llvm.experimental.constrained.fdiv.f64(double 1.0, double 3.0, metadata !"round.dynamic", metadata !"fpexcept.strict")
  call void @llvm.set.rounding(i32 3)
  %down = call double @llvm.experimental.constrained.fdiv.f64(double 1.0, double 3.0, metadata !"round.dynamic", metadata !"fpexcept.strict")
  call void @llvm.set.rounding(i32 %mode)
  %gap = call double @llvm.experimental.constrained.fsub.f64(double %up, double %down, metadata !"round.dynamic", metadata !"fpexcept.strict")
  ret double %gap
}

define zeroext i1 @quietly_less(double %a, double %b) strictfp {
  %result = call i1 @llvm.experimental.constrained.fcmp.f64(double %a, double %b, metadata !"olt", metadata !"fpexcept.strict")
  ret i1 %result
}

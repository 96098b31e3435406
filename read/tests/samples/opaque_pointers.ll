; One use of most of what the reader takes, in the syntax of LLVM 22.
source_filename = "sample.cpp"
target datalayout = "e-m:e-p:64:64-i64:64-i128:128-n32:64-S128"
target triple = "riscv64-unknown-linux-gnu"

module asm ".globl marker"
module asm "marker:"

%pair = type { i32, ptr }
%packed = type <{ i8, i64 }>

$inline = comdat any

@0 = private unnamed_addr constant [4 x i8] c"a\22\\\00", align 1
@pairs = dso_local global [2 x %pair] [%pair { i32 -1, ptr @0 }, %pair { i32 2, ptr getelementptr (i8, ptr @0, i64 1) }]
@packed = internal global %packed <{ i8 1, i64 ptrtoint (ptr @pairs to i64) }>, section ".mine", align 4
@relative = constant i32 trunc (i64 sub (i64 ptrtoint (ptr @0 to i64), i64 ptrtoint (ptr @relative to i64)) to i32)
@wide = global { i136, fp128, half, <2 x float> } { i136 -2, fp128 0xL00000000000000003FFF000000000000, half 0xH3C00, <2 x float> splat (float 1.5) }
@counter = thread_local(initialexec) global i64 0
@shared = common global i32 0
@maybe = extern_weak global i8
@labels = internal constant [2 x ptr] [ptr blockaddress(@jumps, %one), ptr blockaddress(@jumps, %two)]
@other = weak alias i32, ptr @shared2
@shared2 = hidden global i32 7
@typeinfo = external constant ptr
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 101, ptr @inline, ptr null }]
@llvm.used = appending global [1 x ptr] [ptr @packed], section "llvm.metadata"

declare i32 @printf(ptr noundef captures(none), ...) #0
declare i32 @__gxx_personality_v0(...)

define linkonce_odr void @inline() #0 comdat align 4 !dbg !3 {
  ret void, !dbg !3
}

define signext i32 @sum(ptr %items, i32 signext %count) {
entry:
  %buffer = alloca [4 x i32], align 16
    #dbg_declare(ptr %buffer, !3, !DIExpression(DW_OP_deref), !3)
  call void @llvm.lifetime.start.p0(ptr %buffer)
  call void @llvm.memset.p0.i64(ptr align 16 %buffer, i8 0, i64 16, i1 false)
  br label %loop
done:
  %checked = call { i32, i1 } @llvm.sadd.with.overflow.i32(i32 %next, i32 1)
  %result = extractvalue { i32, i1 } %checked, 0
  ret i32 %result
loop:
  %i = phi i32 [ 0, %entry ], [ %step, %loop ]
  %total = phi i32 [ 0, %entry ], [ %next, %loop ]
  %index = zext nneg i32 %i to i64
  %at = getelementptr inbounds %pair, ptr %items, i64 %index, i32 0
  %item = load volatile i32, ptr %at, align 8
  %next = add nsw i32 %total, %item
  %step = or disjoint i32 %i, 1
  %more = icmp sgt i32 %count, %step
  br i1 %more, label %loop, label %done, !prof !2
}

define i64 @jumps(ptr %to, i128 %wide, ...) {
  %list = alloca ptr
  call void @llvm.va_start.p0(ptr %list)
  %first = va_arg ptr %list, i64
  indirectbr ptr %to, [label %one, label %two]
one:
  switch i64 %first, label %two [
    i64 1, label %three
    i64 5, label %three
  ]
two:
  switch i128 %wide, label %never [ i128 18446744073709551616, label %three ]
three:
  %got = callbr i64 asm "li $0, $1\0Aj ${2:l}", "=r,I,!i,~{t0}"(i32 5) to label %four [label %four]
four:
  %mixed = call { i32, double } asm sideeffect "# $0 $1 $2 ${5:z}", "=&r,={fa0},=*m,0,f,rJ"(ptr elementtype(i8) %to, i32 1, double 2.0, i64 0)
  ret i64 %got
never:
  unreachable
}

define double @floats(double %x, <4 x float> %v, i32 %lane) {
  %fused = tail call fast double @llvm.fmuladd.f64(double %x, double 2.5, double 0x7FF8000000000000)
  %nan = call i1 @llvm.is.fpclass.f64(double %fused, i32 519)
  %apart = fcmp ueq double %x, %fused
  %both = and i1 %nan, %apart
  %turned = shufflevector <4 x float> %v, <4 x float> poison, <2 x i32> <i32 3, i32 poison>
  %changed = insertelement <2 x float> %turned, float 1.0, i32 %lane
  %sines = call <2 x float> @llvm.sin.v2f32(<2 x float> %changed)
  %added = call float @llvm.vector.reduce.fadd.v2f32(float 0.0, <2 x float> %sines)
  %clamped = call i8 @llvm.fptosi.sat.i8.f32(float %added)
  %back = sitofp i8 %clamped to double
  %strict = call double @llvm.experimental.constrained.fdiv.f64(double %back, double %x, metadata !"round.dynamic", metadata !"fpexcept.strict")
  %chosen = select i1 %both, double %strict, double %x
  ret double %chosen
}

define i1 @atomics(ptr %p, i64 %size) {
  %space = alloca i8, i64 %size
  %own = call ptr @llvm.threadlocal.address.p0(ptr @counter)
  %old = atomicrmw uinc_wrap ptr %p, i16 9 acq_rel, align 2
  %seen = load atomic i64, ptr %own acquire, align 4
  store atomic ptr %space, ptr %p release, align 8
  fence syncscope("singlethread") seq_cst
  %swap = cmpxchg weak ptr %p, i64 %seen, i64 3 release acquire
  %done = extractvalue { i64, i1 } %swap, 1
  ret i1 %done
}

define i32 @throws(ptr byval(%pair) %object) personality ptr @__gxx_personality_v0 {
  %count = invoke i32 (ptr, ...) @printf(ptr @0, ptr byval(%pair) align 8 %object) to label %join unwind label %pad
pad:
  %caught = landingpad { ptr, i32 } cleanup catch ptr @typeinfo filter [0 x ptr] zeroinitializer
  %selector = extractvalue { ptr, i32 } %caught, 1
  %id = call i32 @llvm.eh.typeid.for.p0(ptr @typeinfo)
  %mine = icmp eq i32 %selector, %id
  br i1 %mine, label %join, label %rethrow
rethrow:
  resume { ptr, i32 } %caught
join:
  %result = phi i32 [ %count, %0 ], [ -1, %pad ]
  ret i32 %result
}

attributes #0 = { nounwind memory(read, argmem: readwrite) "target-features"="+d,+m" }

!llvm.module.flags = !{!0, !1}

!0 = !{i32 1, !"target-abi", !"lp64d"}
!1 = !{i32 8, !"PIC Level", i32 2}
!2 = !{!"branch_weights", !"expected", i32 2000, i32 1}
!3 = distinct !DISubprogram(name: "inline", flags: DIFlagPrototyped | DIFlagAllCallsDescribed)

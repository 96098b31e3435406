; Several indirect jumps lead to the same labels, each with values of its own. %late is defined on only one way to them.
@program = internal constant [5 x ptr] [ptr blockaddress(@run, %double), ptr blockaddress(@run, %add),
  ptr blockaddress(@run, %double), ptr blockaddress(@run, %add), ptr blockaddress(@run, %stop)]

define i64 @run(i64 %start) noinline {
entry:
  %first = load volatile ptr, ptr @program
  indirectbr ptr %first, [label %double, label %add]
double:
  %d = phi i64 [%start, %entry], [%sum, %add]
  %dp = phi ptr [@program, %entry], [%an, %add]
  %twice = shl i64 %d, 1
  %dn = getelementptr ptr, ptr %dp, i64 1
  %dt = load volatile ptr, ptr %dn
  indirectbr ptr %dt, [label %add]
add:
  %a = phi i64 [0, %entry], [%twice, %double]
  %ap = phi ptr [@program, %entry], [%dn, %double]
  %sum = add i64 %a, 3
  %late = mul i64 %sum, 10
  %an = getelementptr ptr, ptr %ap, i64 1
  %at = load volatile ptr, ptr %an
  indirectbr ptr %at, [label %double, label %stop]
stop:
  ret i64 %late
}

define i32 @main() {
  %result = call i64 @run(i64 5)
  %wrong = icmp ne i64 %result, 290
  %status = zext i1 %wrong to i32
  ret i32 %status
}

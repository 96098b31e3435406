; Divisions, conversions and funnel shifts past what libgcc has. `main` returns a bit for each that is wrong.
target triple = "riscv64-unknown-linux-gnu"

@big = global i200 -1234567890123456789012345678901234567890123456789012345
@divisor = global i200 98765432109876543210987
; 2^160 + 2^107 + 1: the low bit alone decides that it rounds up.
@sticky = global i200 1461501637330903080462961661929646411233942831105
@real = global double 0xCA59A896283D96E6
@amount = global i72 75

declare i72 @llvm.fshl.i72(i72, i72, i72)

define i32 @main() {
  %big = load volatile i200, ptr @big
  %divisor = load volatile i200, ptr @divisor
  %quotient = sdiv i200 %big, %divisor
  %remainder = srem i200 %big, %divisor
  %sticky = load volatile i200, ptr @sticky
  %rounded = uitofp i200 %sticky to double
  %negative = sitofp i200 %big to double
  %real = load volatile double, ptr @real
  %whole = fptosi double %real to i200
  %amount = load volatile i72, ptr @amount
  %shifted = call i72 @llvm.fshl.i72(i72 5, i72 -1, i72 %amount)
  %1 = icmp ne i200 %quotient, -12499999886093750001423910937495
  %2 = icmp ne i200 %remainder, -49452147857080034754780
  %3 = fcmp une double %rounded, 0x49F0000000000001
  %4 = fcmp une double %negative, 0xCB29C76B42223902
  %5 = icmp ne i200 %whole, -149999999999999990675467327498519990820462139539456
  %6 = icmp ne i72 %shifted, 47
  %7 = insertelement <6 x i1> zeroinitializer, i1 %1, i32 0
  %8 = insertelement <6 x i1> %7, i1 %2, i32 1
  %9 = insertelement <6 x i1> %8, i1 %3, i32 2
  %10 = insertelement <6 x i1> %9, i1 %4, i32 3
  %11 = insertelement <6 x i1> %10, i1 %5, i32 4
  %12 = insertelement <6 x i1> %11, i1 %6, i32 5
  %bits = bitcast <6 x i1> %12 to i6
  %status = zext i6 %bits to i32
  ret i32 %status
}

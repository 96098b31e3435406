// RV64 code, with a value that outlives a call.
"riscv_func.func"() ({
^bb0(%x: !riscv.reg<a0>):
  %high = "rv64.slli"(%x) {immediate = 40 : ui6} : (!riscv.reg<a0>) -> !riscv.reg
  %low = "riscv_func.call"() {callee = @seven} : () -> !riscv.reg
  %sum = "riscv.add"(%high, %low) : (!riscv.reg, !riscv.reg) -> !riscv.reg
  "riscv_func.return"(%sum) : (!riscv.reg) -> ()
}) {sym_name = "raise_high", function_type = (!riscv.reg<a0>) -> !riscv.reg<a0>, sym_visibility = "public"} : () -> ()

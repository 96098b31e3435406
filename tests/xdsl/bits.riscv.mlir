// An operation from each of Zba, Zbb and Zbs, with and without an immediate.
"riscv_func.func"() ({
^bb0(%x: !riscv.reg<a0>):
  %top = "rv32.li"() {immediate = 2147483648 : i32} : () -> !riscv.reg
  %zeros = "riscv.clz"(%x) : (!riscv.reg<a0>) -> !riscv.reg
  %sum = "riscv.sh2add"(%zeros, %top) : (!riscv.reg, !riscv.reg) -> !riscv.reg
  %turned = "rv32.rori"(%sum) {immediate = 4 : ui5} : (!riscv.reg) -> !riscv.reg
  %set = "rv32.bseti"(%turned) {immediate = 16 : ui5} : (!riscv.reg) -> !riscv.reg
  "riscv_func.return"(%set) : (!riscv.reg) -> ()
}) {sym_name = "mix", function_type = (!riscv.reg<a0>) -> !riscv.reg<a0>, sym_visibility = "public"} : () -> ()

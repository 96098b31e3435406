// What xDSL's own lowering does not write: reverse and `while` loops, blocks, pinned temporaries, data, and an
// instruction that eggress has no opcode for.
"builtin.module"() ({
  "riscv.assembly_section"() ({
    "riscv.label"() {label = "digits"} : () -> ()
    "riscv.directive"() {directive = ".byte", value = "0,1,2,3,4,5,6,7,8,9"} : () -> ()
  }) {directive = ".data"} : () -> ()

  // The digits from %n down to 1, in steps of 2, as one number.
  "riscv_func.func"() ({
  ^bb0(%n: !riscv.reg<a0>):
    %zero = "rv32.get_register"() : () -> !riscv.reg<zero>
    %table = "rv32.li"() {immediate = "digits"} : () -> !riscv.reg
    %ten = "rv32.li"() {immediate = 10 : i32} : () -> !riscv.reg<s3>
    %number = "riscv_scf.rof"(%n, %zero, %zero) <{step_attr = 2 : si12, operandSegmentSizes = array<i32: 1, 1, 0, 1>}> ({
    ^bb0(%i: !riscv.reg, %sum: !riscv.reg):
      %at = "riscv.add"(%table, %i) : (!riscv.reg, !riscv.reg) -> !riscv.reg
      %digit = "riscv.lbu"(%at) {immediate = 0 : si12} : (!riscv.reg) -> !riscv.reg
      %shifted = "riscv.mul"(%sum, %ten) : (!riscv.reg, !riscv.reg<s3>) -> !riscv.reg
      %next = "riscv.add"(%shifted, %digit) : (!riscv.reg, !riscv.reg) -> !riscv.reg
      "riscv_scf.yield"(%next) : (!riscv.reg) -> ()
    }) : (!riscv.reg<a0>, !riscv.reg<zero>, !riscv.reg<zero>) -> !riscv.reg
    "riscv_func.return"(%number) : (!riscv.reg) -> ()
  }) {sym_name = "countdown", function_type = (!riscv.reg<a0>) -> !riscv.reg<a0>, sym_visibility = "public"} : () -> ()

  "riscv_func.func"() ({
  ^bb0(%x: !riscv.reg<a0>, %y: !riscv.reg<a1>):
    %divisor, %rest = "riscv_scf.while"(%x, %y) ({
    ^bb0(%a: !riscv.reg, %b: !riscv.reg):
      %more = "riscv.snez"(%b) : (!riscv.reg) -> !riscv.reg
      "riscv_scf.condition"(%more, %a, %b) : (!riscv.reg, !riscv.reg, !riscv.reg) -> ()
    }, {
    ^bb0(%a: !riscv.reg, %b: !riscv.reg):
      %r = "riscv.remu"(%a, %b) : (!riscv.reg, !riscv.reg) -> !riscv.reg
      "riscv_scf.yield"(%b, %r) : (!riscv.reg, !riscv.reg) -> ()
    }) : (!riscv.reg<a0>, !riscv.reg<a1>) -> (!riscv.reg, !riscv.reg)
    "riscv_func.return"(%divisor) : (!riscv.reg) -> ()
  }) {sym_name = "gcd", function_type = (!riscv.reg<a0>, !riscv.reg<a1>) -> !riscv.reg<a0>, sym_visibility = "public"} : () -> ()

  // 2.5, staged below sp across a call, if %x is below %y; otherwise %other.
  "riscv_func.func"() ({
  ^bb0(%x: !riscv.reg<a0>, %y: !riscv.reg<a1>, %other: !riscv.freg<fa0>):
    %kept = "riscv.fmv.d"(%other) : (!riscv.freg<fa0>) -> !riscv.freg
    "riscv_cf.bge"(%x, %y, %kept) [^done, ^stage] {operandSegmentSizes = array<i32: 1, 1, 1, 0>} : (!riscv.reg<a0>, !riscv.reg<a1>, !riscv.freg) -> ()
  ^stage:
    %sp = "rv32.get_register"() : () -> !riscv.reg<sp>
    %zero = "rv32.get_register"() : () -> !riscv.reg<zero>
    %high = "riscv.lui"() {immediate = 262208 : i20} : () -> !riscv.reg
    "riscv.sw"(%sp, %high) {immediate = -4 : si12} : (!riscv.reg<sp>, !riscv.reg) -> ()
    "riscv.sw"(%sp, %zero) {immediate = -8 : si12} : (!riscv.reg<sp>, !riscv.reg<zero>) -> ()
    "riscv_func.call"() {callee = @fill_stack} : () -> ()
    %staged = "riscv.fld"(%sp) {immediate = -8 : i12} : (!riscv.reg<sp>) -> !riscv.freg
    "riscv_cf.branch"(%staged) [^done] : (!riscv.freg) -> ()
  ^done(%result: !riscv.freg):
    "riscv.label"() {label = "done"} : () -> ()
    "riscv_func.return"(%result) : (!riscv.freg) -> ()
  }) {sym_name = "choose", function_type = (!riscv.reg<a0>, !riscv.reg<a1>, !riscv.freg<fa0>) -> !riscv.freg<fa0>, sym_visibility = "public"} : () -> ()
}) : () -> ()

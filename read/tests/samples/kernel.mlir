// One use of most of what the reader takes.
"builtin.module"() ({
  "riscv.assembly_section"() ({
    "riscv.label"() {label = "table"} : () -> ()
    "riscv.directive"() {directive = ".word", value = "0x1,0x2"} : () -> ()
  }) {directive = ".data"} : () -> ()
  "riscv_func.func"() ({
  }) {sym_name = "helper", function_type = (!riscv.reg<a0>) -> !riscv.reg<a0>, sym_visibility = "private"} : () -> ()
  "riscv_func.func"() ({
  ^bb0(%n: !riscv.reg<a0>, %x: !riscv.freg<fa0>):
    %zero = "rv32.get_register"() : () -> !riscv.reg<zero>
    %sp = "rv32.get_register"() : () -> !riscv.reg<sp>
    %table = "rv32.li"() {immediate = "table"} : () -> !riscv.reg<t3>
    %word = "riscv.lw"(%table) {immediate = 4 : si12, comment = "a \"word\""} : (!riscv.reg<t3>) -> !riscv.reg
    "riscv.sw"(%sp, %word) {immediate = -4 : si12} : (!riscv.reg<sp>, !riscv.reg) -> ()
    %staged = "riscv.fld"(%sp) {immediate = -8 : i12} : (!riscv.reg<sp>) -> !riscv.freg
    %sum = "riscv_scf.for"(%zero, %n, %staged) <{step_attr = 2 : si12, operandSegmentSizes = array<i32: 1, 1, 0, 1>}> ({
    ^bb0(%i: !riscv.reg, %acc: !riscv.freg):
      %next = "riscv_snitch.vfmac.s"(%acc, %x, %acc) {fastmath = #riscv.fastmath<none>} : (!riscv.freg, !riscv.freg<fa0>, !riscv.freg) -> !riscv.freg
      "riscv_scf.yield"(%next) : (!riscv.freg) -> ()
    }) : (!riscv.reg<zero>, !riscv.reg<a0>, !riscv.freg) -> !riscv.freg
    %left = "riscv_scf.while"(%word) ({
    ^bb0(%i: !riscv.reg):
      "riscv_scf.condition"(%i, %i) : (!riscv.reg, !riscv.reg) -> ()
    }, {
    ^bb0(%i: !riscv.reg):
      %less = "riscv_func.call"(%i) {callee = @helper} : (!riscv.reg) -> !riscv.reg
      "riscv_scf.yield"(%less) : (!riscv.reg) -> ()
    }) : (!riscv.reg) -> !riscv.reg
    "riscv_cf.blt"(%left, %word, %sum) [^end, ^other] {operandSegmentSizes = array<i32: 1, 1, 1, 0>} : (!riscv.reg, !riscv.reg, !riscv.freg) -> ()
  ^other:
    %both:2 = "riscv.parallel_mov"(%staged, %left) <{input_widths = array<i32: 64, 32>}> : (!riscv.freg, !riscv.reg) -> (!riscv.freg, !riscv.reg)
    %pid = "riscv_func.syscall"(%both#1) <{syscall_num = 172 : i32}> : (!riscv.reg) -> !riscv.reg
    "riscv_cf.branch"(%both#0) [^end] : (!riscv.freg) -> ()
  ^end(%result: !riscv.freg):
    "riscv.label"() {label = "end"} : () -> () loc("kernel.mlir":3:4)
    "riscv_func.return"(%result) : (!riscv.freg) -> ()
  }) {sym_name = "kernel", function_type = (!riscv.reg<a0>, !riscv.freg<fa0>) -> !riscv.freg<fa0>, p2align = 2 : i8} : () -> ()
}) : () -> ()

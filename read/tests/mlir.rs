//! What xDSL's dialects are read as, and what is refused.

mod common;

use eggress_ir::DiagnosticKind::{Invalid, Limit, Unsupported};
use eggress_ir::limits::NESTING;
use eggress_ir::machine::{Constraint, Function, Imm, Inst, SlotKind};
use eggress_ir::target::{Opcode, Reg};
use eggress_ir::{Body, DiagnosticKind};
use eggress_read::read_mlir;

fn kernel() -> Function {
    let mut module = read_mlir(include_bytes!("samples/kernel.mlir")).unwrap();
    let Body::Machine(body) = module.functions.remove(0).body else { panic!("MLIR is read as machine IR") };
    body
}

fn first(function: &Function, opcode: Opcode) -> &Inst {
    function.insts().find(|inst| inst.opcode == opcode).unwrap()
}

#[track_caller]
fn refused(kind: DiagnosticKind, body: &str, words: &str) {
    let end = r#""riscv_func.return"() : () -> () }) {sym_name = "f"} : () -> ()"#;
    let marked = format!("\"riscv_func.func\"() ({{ ^bb0(%x: !riscv.reg):\n{body}\n{end}");
    common::assert_refused(read_mlir, kind, &marked, words);
}

#[test]
fn pins_and_ties_become_constraints() {
    let kernel = kernel();
    let t3 = Constraint::Fixed(Reg::from_name("t3").unwrap());
    assert_eq!(first(&kernel, Opcode::Lla).operands[0].constraint, t3);
    assert_eq!(first(&kernel, Opcode::Lw).operands[1].constraint, t3);
    assert_eq!(first(&kernel, Opcode::Asm).operands[1].constraint, Constraint::Tied(0));
}

#[test]
fn data_below_the_stack_pointer_gets_a_slot() {
    let kernel = kernel();
    let (slot, data) = kernel.slots.iter().next().unwrap();
    assert_eq!((data.kind, data.size), (SlotKind::Local, 8));
    assert_eq!(
        [&first(&kernel, Opcode::Sw).imm, &first(&kernel, Opcode::Fld).imm],
        [&Imm::Slot(slot, 4), &Imm::Slot(slot, 0)]
    );
}

#[test]
fn other_forms_get_the_command_that_converts_them() {
    common::assert_refused(read_mlir, Unsupported, "«builtin.module» {\n}", "--print-op-generic");
    refused(Unsupported, "%y = «riscv.add» %x, %x : (!riscv.reg, !riscv.reg) -> !riscv.reg", "--print-op-generic");
    refused(Unsupported, r#"%y = «"arith.constant"»() <{value = 1 : i32}> : () -> i32"#, "convert-arith-to-riscv");
}

#[test]
fn faults_are_pointed_at() {
    refused(Invalid, r#"%y = "riscv.mv"(«%z») : (!riscv.reg) -> !riscv.reg"#, "`%z` is not defined");
    refused(Invalid, r#"%y = "riscv.mv"(«%x») : (!riscv.reg<a1>) -> !riscv.reg"#, "another type");
    refused(Invalid, r#"%y = "riscv.mv"(%x) : (!riscv.reg) -> !riscv.reg<«fa0»>"#, "no int register");
    refused(Invalid, r#"%y = «"riscv.addi"»(%x) {immediate = 5000 : i32} : (!riscv.reg) -> !riscv.reg"#, "12-bit");
    refused(Unsupported, r#"«%y» = "riscv.mv"(%x) : (!riscv.reg) -> !riscv.reg<sp>"#, "writing `sp`");
    refused(Unsupported, r#"«"riscv_snitch.frep_outer"»(%x) : (!riscv.reg) -> ()"#, "frep_outer");
    common::assert_refused(read_mlir, Invalid, "\"builtin.module\"() ({«»", "truncated");
}

#[test]
fn nesting_is_limited() {
    let open = "\"builtin.module\"() (";
    let marked = format!("{}{open}«{{»{}", format!("{open}{{").repeat(NESTING), format!("{open}{{").repeat(100_000));
    common::assert_refused(read_mlir, Limit, &marked, "nest deeper");
}

//! What xDSL's dialects are read as, and what is refused.

mod common;

use eggress_ir::DiagnosticKind::{Invalid, Limit, Unsupported};
use eggress_ir::limits::NESTING;
use eggress_ir::machine::{Constraint, Function, Imm, Inst, SlotKind};
use eggress_ir::target::{Opcode, Reg};
use eggress_ir::{Body, DiagnosticKind};
use eggress_read::{Defaults, read_mlir, read_mlir_for};

fn kernel() -> Function {
    let mut module = read_mlir(include_bytes!("samples/kernel.mlir")).unwrap();
    let Body::Machine(body) = module.functions.remove(0).body else { panic!("MLIR is read as machine IR") };
    body
}

fn first(function: &Function, opcode: Opcode) -> &Inst {
    function.insts().find(|inst| inst.opcode == opcode).unwrap()
}

/// A function of `%x` with this body.
fn function(body: &str) -> String {
    let end = r#""riscv_func.return"() : () -> () }) {sym_name = "f"} : () -> ()"#;
    format!("\"riscv_func.func\"() ({{ ^bb0(%x: !riscv.reg):\n{body}\n{end}")
}

#[track_caller]
fn refused(kind: DiagnosticKind, body: &str, words: &str) {
    common::assert_refused(read_mlir, kind, &function(body), words);
}

const WIDE_SHIFT: &str = r#"%w = "rv64.slli"(%x) {immediate = 40 : ui6} : (!riscv.reg) -> !riscv.reg"#;

#[test]
fn the_operations_choose_the_machine_unless_the_caller_does() {
    let machine = |body: &str, isa: Option<&str>| {
        let defaults = Defaults { isa: isa.map(|isa| isa.parse().unwrap()), ..Defaults::default() };
        let target = read_mlir_for(function(body).as_bytes(), &defaults).unwrap().target;
        format!("{} {}", target.isa, target.abi)
    };
    assert_eq!(machine("", None), "rv32gc ilp32d");
    assert_eq!(machine(WIDE_SHIFT, None), "rv64gc lp64d");
    assert_eq!(machine(r#"%y = "riscv.clz"(%x) : (!riscv.reg) -> !riscv.reg"#, None), "rv32gc_zbb ilp32d");
    assert_eq!(machine("", Some("rv64imac")), "rv64imac lp64");
}

#[test]
fn what_the_machine_lacks_is_refused() {
    let narrow = r#"%y = «"rv32.li"»() {immediate = 1 : i32} : () -> !riscv.reg"#;
    refused(Unsupported, &format!("{narrow}\n{WIDE_SHIFT}"), "`rv32.li` on `rv64gc`");
    refused(Unsupported, r#"%y = «"riscv.sext.w"»(%x) : (!riscv.reg) -> !riscv.reg"#, "--march rv64gc");
    let base = |source: &[u8]| read_mlir_for(source, &Defaults { isa: "rv64i".parse().ok(), ..Defaults::default() });
    let product = r#"%y = «"riscv.mulhsu"»(%x, %x) : (!riscv.reg, !riscv.reg) -> !riscv.reg"#;
    common::assert_refused(base, Unsupported, &function(narrow), "`rv32.li` on `rv64i`");
    common::assert_refused(base, Unsupported, &function(product), "the extension `m`");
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

//! Takes each kernel in `tests/xdsl` from xDSL through eggress, and back through xDSL's own printer.
//!
//! `NAME.c` checks the kernel. That is `NAME.mlir`, which xDSL lowers first, or else `NAME.riscv.mlir`.

mod common;

use std::process::Command;

use common::{Folder, link_and_run, path, stdout};
use eggress::ir::target::Target;

const LOWERING: &str = "convert-func-to-riscv-func,convert-memref-to-riscv,convert-scf-to-riscv-scf,\
                        convert-arith-to-riscv,reconcile-unrealized-casts,canonicalize";

fn xdsl_opt() -> Command {
    Command::new(which::which("xdsl-opt").expect("`xdsl-opt` is on the PATH; `make test` installs it"))
}

fn round_trip(name: &str) {
    round_trip_on("rv32gc", name);
}

/// The `isa` is the one that eggress is expected to choose.
fn round_trip_on(isa: &str, name: &str) {
    let file = |extension: &str| path(&format!("tests/xdsl/{name}.{extension}"));
    let lowered = std::fs::read_to_string(file("riscv.mlir"))
        .unwrap_or_else(|_| stdout(xdsl_opt().arg(file("mlir")).args(["--print-op-generic", "-p", LOWERING])));
    let folder = Folder::with(&[("in.mlir", &lowered)]);
    stdout(&mut folder.eggress("compile in.mlir --validate -o direct.s"));
    stdout(&mut folder.eggress("compile in.mlir --emit mlir -o out.mlir"));
    stdout(xdsl_opt().arg(folder.at("out.mlir")).args(["-t", "riscv-asm", "-o"]).arg(folder.at("back.s")));
    for assembly in ["direct.s", "back.s"] {
        link_and_run(Target::linux(isa.parse().unwrap()), &[file("c"), folder.at(assembly)], &folder.at("kernel"));
    }
}

#[test]
fn loops_with_carried_values() {
    ["dot", "fib", "matmul"].into_iter().for_each(round_trip);
}

#[test]
fn spills_and_callee_saves() {
    ["calls", "pressure"].into_iter().for_each(round_trip);
}

#[test]
fn blocks_pins_and_data() {
    round_trip("control");
}

#[test]
fn integers_wrap_at_32_bits() {
    round_trip("unsigned");
}

#[test]
fn bit_manipulation_brings_its_extensions() {
    round_trip_on("rv32gcb", "bits");
}

#[test]
fn rv64_operations_choose_rv64() {
    round_trip_on("rv64gc", "wide");
}

#[test]
fn a_tied_operation_comes_back_with_one_register_for_both() {
    let kernel = r#""riscv_func.func"() ({
        ^bb0(%sum: !riscv.freg, %x: !riscv.freg):
          %new = "riscv_snitch.vfmac.s"(%sum, %x, %x) : (!riscv.freg, !riscv.freg, !riscv.freg) -> !riscv.freg
          %both = "riscv.fadd.d"(%new, %sum) : (!riscv.freg, !riscv.freg) -> !riscv.freg
          "riscv_func.return"(%both) : (!riscv.freg) -> ()
        }) {sym_name = "f"} : () -> ()"#;
    let folder = Folder::with(&[("in.mlir", kernel)]);
    stdout(&mut folder.eggress("compile in.mlir --emit mlir -o out.mlir"));
    stdout(xdsl_opt().arg(folder.at("out.mlir")));
    let text = folder.read("out.mlir");
    let registers = |operation: &str| -> Vec<&str> {
        let line = text.lines().find(|line| line.contains(operation)).unwrap();
        line.split(['<', '>']).filter(|part| part.starts_with('f')).collect()
    };
    let (tied, after) = (registers("riscv_snitch.vfmac.s"), registers("riscv.fadd.d"));
    assert_eq!(tied[0], tied[3]);
    assert_ne!(after[0], after[1], "the old sum is still needed, so it must have been copied");
}

//! What the frame pass saves on each target, and that the checker holds code to its target.

mod common;

use common::{allocated, checked_frame};
use eggress_emit::{Options, frame};
use eggress_ir::machine::{Function, Imm, Inst, Origin};
use eggress_ir::target::{Opcode, Reg};
use eggress_ir::{ENTRY, Objective};
use eggress_verify::{Fault, check_allocation};

fn framed(target: &str, body: &str) -> Function {
    checked_frame(allocated(target, "", body), Objective::Speed).1
}

fn saves(function: &Function) -> String {
    let describe = |inst: &Inst| {
        let Imm::Int(offset) = inst.imm else { unreachable!() };
        format!("{} {} {offset}", inst.opcode, inst.operands[0].reg.unwrap())
    };
    function.insts().filter(|inst| inst.origin == Origin::Save).map(describe).collect::<Vec<_>>().join(", ")
}

#[test]
fn saves_are_as_wide_as_the_registers_that_the_abi_keeps() {
    let body = r#"values(0)
        asm {"" clobbers(s1, fs0)} clobbers(s1, fs0)
        ret"#;
    for (target, expected) in [
        ("rv64gc", "sd s1 8, fsd fs0 0"),
        ("rv64gc lp64", "sd s1 0"),
        ("rv64imafc", "sd s1 8, fsw fs0 4"),
        ("rv32gc", "sw s1 12, fsd fs0 0"),
        ("rv32imafc", "sw s1 4, fsw fs0 0"),
        ("rv32gc ilp32", "sw s1 0"),
    ] {
        assert_eq!(saves(&framed(target, body)), expected, "{target}");
    }
}

#[test]
fn rv32_takes_a_frame_only_within_its_reach() {
    let body =
        |size: u64| format!("values(0)\n$0 = slot local size({size}) align(4)\nsw zero, sp, $0+{}\nret", size - 4);
    framed("rv32i", &body(0x7fff_ff00));
    let (header, mut function) = allocated("rv32i", "", &body(0x8000_0000));
    let error = frame(&mut function, &header.attributes, &Options::default()).unwrap_err();
    assert!(error.to_string().contains("too large for rv32"), "{error}");
}

#[test]
fn the_checker_rejects_what_the_machine_lacks() {
    let mut function = framed("rv64gc", "values(1)\n%0:a0 = ld zero, 0\nret");
    function.target = framed("rv32gc", "values(0)\nret").target;
    let fault = check_allocation(None, &function).unwrap_err().fault;
    assert!(matches!(fault, Fault::NotInIsa { opcode: Opcode::Ld, .. }), "{fault}");

    let mut function = framed("rv64gc", "values(1)\n%0:fa0 fixed(fa0) = receive\nret");
    function.target = framed("rv64imac", "values(0)\nret").target;
    let fault = check_allocation(None, &function).unwrap_err().fault;
    assert!(fault.to_string().contains("the machine lacks"), "{fault}");
}

#[test]
fn the_checker_sees_half_of_a_double_go_missing() {
    let body = "values(1)
        $0 = slot spill
        $1 = slot spill
        %0:fa0 fixed(fa0) = receive
        moves $0 <- fa0
        moves $1 <- $0
        moves fa0 <- $1, fa1 <- $0
        ret %0:fa0 fixed(fa0)";
    let mut function = framed("rv32gc", body);
    let insts = &mut function.blocks[ENTRY].insts;
    let between_slots = insts.iter().position(|inst| inst.origin == Origin::Reload).unwrap();
    for (inst, narrow) in insts[between_slots..].iter_mut().zip([Opcode::Lw, Opcode::Sw]) {
        (inst.opcode, inst.operands[0].reg) = (narrow, Some(Reg::T0));
    }
    assert!(matches!(check_allocation(None, &function).unwrap_err().fault, Fault::WrongValue { .. }));
}

#[test]
fn the_checker_sees_a_call_take_the_half_that_the_abi_does_not_keep() {
    let body = "values(1)
        %0:fs0 = fld zero, 0
        call @g clobbers(caller_saved)
        fsd %0:fs0, zero, 0
        ret";
    let mut function = framed("rv64gc", body);
    function.target = framed("rv64gc lp64f", "values(0)\nret").target;
    assert!(matches!(check_allocation(None, &function).unwrap_err().fault, Fault::WrongValue { .. }));
}

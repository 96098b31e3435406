//! What a function's attributes ask of its frame: none at all, a frame record, and stack probes.

mod common;

use common::{allocated, checked_frame};
use eggress_emit::{Options, frame, reserved_registers};
use eggress_ir::machine::{Function, Imm, Inst, Origin};
use eggress_ir::target::{Opcode, Reg};
use eggress_ir::{ENTRY, Objective};
use eggress_verify::{Fault, check_allocation, check_probes};

const CALL: &str = "call @g clobbers(caller_saved)";

fn framed(target: &str, attributes: &str, body: &str) -> Function {
    checked_frame(allocated(target, attributes, body), Objective::Speed).1
}

#[test]
fn a_naked_function_gets_no_frame_or_is_refused() {
    let clobbering = "values(0)\nasm {\"\" clobbers(ra, s1)} clobbers(ra, s1)\n";
    let function = framed("rv64gc", "naked frame_pointer(all) probe(4096)", &format!("{clobbering}unreachable"));
    assert_eq!(function.insts().count(), 2);
    let storing = "values(0)\n$0 = slot local size(8) align(8)\nsd zero, sp, $0\nunreachable";
    for body in [&format!("{clobbering}ret"), storing] {
        let (header, mut function) = allocated("rv64gc", "naked", body);
        let error = frame(&mut function, &header.attributes, &Options::default()).unwrap_err();
        assert!(error.to_string().contains("`naked`"), "{error}");
    }
}

/// Whether the entry block points s0 just above `ra` and the old s0.
fn links_a_record(function: &Function) -> bool {
    let offset = |origin, reg| {
        let mut insts = function.blocks[ENTRY].insts.iter();
        let inst = insts.find(|inst| inst.origin == origin && inst.operands[0].reg == Some(reg))?;
        if let Imm::Int(offset) = inst.imm { Some(offset) } else { None }
    };
    let word = function.target.xlen().bytes() as i64;
    offset(Origin::Frame, Reg::FP).is_some_and(|top| {
        (offset(Origin::Save, Reg::RA), offset(Origin::Save, Reg::FP)) == (Some(top - word), Some(top - 2 * word))
    })
}

#[test]
fn each_kind_of_frame_pointer_chains_its_functions() {
    let leaf = "values(0)\ntail @g clobbers(caller_saved)";
    let caller = format!("values(0)\n$0 = slot local size(9000) align(8)\nsb zero, sp, $0+8000\n{CALL}\nret");
    let dynamic = "values(2)\n%0:a0 fixed(a0) = receive\n%1:a0 = alloca %0:a0, 16\nret";
    for (kind, expected) in [("all", [true; 3]), ("non_leaf", [false, true, true]), ("reserved", [false, false, true])]
    {
        let attribute = format!("frame_pointer({kind})");
        for target in ["rv64gc", "rv32gc"] {
            let linked = [leaf, &caller, dynamic].map(|body| links_a_record(&framed(target, &attribute, body)));
            assert_eq!(linked, expected, "{kind} on {target}");
        }
        let (header, function) = allocated("rv64gc", &attribute, leaf);
        assert!(reserved_registers(&function, &header.attributes).contains(Reg::FP));
    }
}

/// The frame opens only on a rare path, unless it has a frame pointer.
fn with_array(size: u64, align: u64, outgoing: u64, dynamic: bool) -> String {
    let alloca = if dynamic { format!("%1:a0 = alloca %0:a0, {align}") } else { String::new() };
    format!(
        "values(2)
         $0 = slot local size({size}) align({align})
         $1 = slot outgoing size({outgoing}) align(16)
         ^0: %0:a0 fixed(a0) = receive
             branch %0:a0, zero, beq, ^1 weight(99), ^2 weight(1)
         ^1: ret
         ^2: sb zero, sp, $0
             {alloca}
             {CALL}
             ret"
    )
}

#[test]
fn the_checker_accepts_each_frame_with_its_probes_and_none_without() {
    let sizes = [1, 1000, 2024, 2040, 4090, 9000, 16400, 1 << 30];
    let shapes = [(16, 0, false), (16, 6000, false), (16, 32, true), (64, 0, false), (8192, 6000, true)];
    for (target, attributes, interval) in
        [("rv64gc", "", 4096), ("rv32i", "frame_pointer(all)", 512), ("rv64gc", "", 16), ("rv32gc", "", 65536)]
    {
        for (size, (align, outgoing, dynamic)) in sizes.iter().flat_map(|&size| shapes.map(|shape| (size, shape))) {
            let body = with_array(size, align, outgoing, dynamic);
            let function = framed(target, &format!("{attributes} probe({interval})"), &body);
            assert!(function.insts().count() < 300, "{function}");
            if size > interval || dynamic {
                let fault = check_probes(&framed(target, attributes, &body), interval).unwrap_err().fault;
                assert_eq!(fault, Fault::Unprobed);
            }
        }
    }
}

fn is_probe(inst: &Inst) -> bool {
    inst.origin == Origin::Frame && inst.operands[0].reg == Some(Reg::ZERO)
}

#[test]
fn saves_count_as_probes() {
    assert!(!framed("rv64gc", "probe(4096)", &format!("values(0)\n{CALL}\nret")).insts().any(is_probe));
}

#[test]
fn the_checker_misses_no_dropped_probe() {
    let function = framed("rv64gc", "probe(4096)", &with_array(14000, 16, 0, false));
    let places: Vec<usize> =
        (0..).zip(&function.blocks[ENTRY].insts).filter(|(_, inst)| is_probe(inst)).map(|(index, _)| index).collect();
    assert!(places.len() >= 4, "{function}");
    for index in places {
        let mut faulty = function.clone();
        faulty.blocks[ENTRY].insts.remove(index);
        assert_eq!(check_probes(&faulty, 4096).unwrap_err().fault, Fault::Unprobed);
    }
}

#[test]
fn the_checker_sees_a_probe_destroy_a_local() {
    let mut function =
        framed("rv64gc", "probe(4096)", "values(0)\n$0 = slot local size(64) align(8)\nsd zero, sp, $0\nret");
    let insts = &mut function.blocks[ENTRY].insts;
    let probe = insts.iter().find(|inst| is_probe(inst)).unwrap().clone();
    let store = insts.iter().position(|inst| (inst.opcode, inst.origin) == (Opcode::Sd, Origin::Program)).unwrap();
    insts.insert(store + 1, probe);
    assert!(check_allocation(None, &function).unwrap_err().to_string().contains("in use"));
}

//! What the frame pass saves, where it does so, and how it lays out the slots.

mod common;

use eggress_emit::{Error, Options, frame, reserved_registers};
use eggress_ir::machine::{Function, Imm, Origin};
use eggress_ir::target::{Opcode, Reg, RegSet};
use eggress_ir::{Body, Objective, text};

fn framed(body: &str) -> Function {
    common::framed(body, Objective::Speed).1
}

/// For each block, the first operands of its instructions of one origin.
fn added(function: &Function, origin: Origin) -> Vec<String> {
    let names = |insts: &[eggress_ir::machine::Inst]| {
        let regs = insts.iter().filter(|inst| inst.origin == origin).map(|inst| inst.operands[0].reg.unwrap().name());
        regs.collect::<Vec<_>>().join(" ")
    };
    function.blocks.values().map(|block| names(&block.insts)).collect()
}

fn offsets(function: &Function) -> Vec<Option<i64>> {
    function.slots.values().map(|slot| slot.offset).collect()
}

const CALL: &str = "call @g clobbers(caller_saved)";

#[test]
fn a_leaf_that_reads_ra_or_ends_in_a_tail_call_has_no_frame() {
    let function = framed("values(1)\n %0:ra fixed(ra) = receive\n sd %0:ra, zero, 0\n tail @g clobbers(caller_saved)");
    assert_eq!(function.insts().count(), 3);
}

#[test]
fn each_register_is_saved_only_on_the_paths_that_write_it() {
    let function = framed(&format!(
        "values(2)
        ^0: %0:a0 fixed(a0) = receive
            branch %0:a0, zero, beq, ^1, ^2
        ^1: ret
        ^2: branch %0:a0, zero, blt, ^3, ^4
        ^3: %1:s3 = ld %0:a0, 0
            {CALL}
            j ^5
        ^4: {CALL}
            j ^5
        ^5: ret"
    ));
    assert_eq!(added(&function, Origin::Save), ["", "", "ra", "s3", "", ""]);
    assert_eq!(added(&function, Origin::Restore), ["", "", "", "s3", "", "ra"]);
    assert_eq!(added(&function, Origin::Frame), ["", "", "sp", "", "", "sp"]);
}

#[test]
fn a_rare_call_in_a_loop_is_saved_for_before_the_loop() {
    let function = framed(&format!(
        "values(1)
        ^0: j ^1
        ^1: %0:a0 = ld zero, 0
            branch %0:a0, zero, beq, ^2 weight(1), ^3 weight(100000)
        ^2: {CALL}
            j ^1
        ^3: branch %0:a0, zero, blt, ^4, ^5
        ^4: j ^1
        ^5: ret"
    ));
    assert_eq!(added(&function, Origin::Save), ["ra", "", "", "", "", ""]);
}

#[test]
fn the_frame_outlives_a_pointer_into_it() {
    let function = framed(
        "values(3)
        $0 = slot local size(8) align(8)
        ^0: %0:a0 fixed(a0) = receive
            branch %0:a0, zero, beq, ^1 weight(1), ^2 weight(99)
        ^1: %1:a0 = addi sp, $0
            j ^3(%1)
        ^2: j ^3(%0)
        ^3(%2): sd zero, %2:a0, 0
            ret",
    );
    let last = &function.blocks.values().last().unwrap().insts;
    assert_eq!(last.iter().map(|inst| inst.opcode).collect::<Vec<_>>(), [Opcode::Sd, Opcode::Addi, Opcode::Ret]);
}

fn three_spills(call: &str) -> Function {
    framed(&format!(
        "values(3)
        $0 = slot spill
        $1 = slot spill
        $2 = slot spill
        %0:a0 fixed(a0), %1:a1 fixed(a1) = receive
        moves $0 <- a0, $1 <- a1
        {call}
        moves a1 <- $1
        %2:a1 = ld %1:a1, 0
        moves $2 <- a1
        {CALL}
        moves a0 <- $0, a1 <- $2
        ret %0:a0 fixed(a0), %2:a1 fixed(a1)"
    ))
}

#[test]
fn spill_slots_are_shared_unless_a_call_returns_twice() {
    let shared = offsets(&three_spills(CALL));
    assert!(shared[1] == shared[2] && shared[0] != shared[1], "{shared:?}");
    let apart = offsets(&three_spills("call @setjmp, returns_twice clobbers(caller_saved)"));
    assert!(apart[1] != apart[2], "{apart:?}");
}

#[test]
fn a_spill_slot_finds_a_free_place_among_many() {
    const LIVE: usize = 200;
    let each = |slots: std::ops::Range<usize>, line: &dyn Fn(usize) -> String| slots.map(line).collect::<String>();
    let declarations = each(0..2 * LIVE, &|slot| format!("${slot} = slot spill\n"));
    let round = |first| {
        each(first..first + LIVE, &|slot| format!("%{slot}:a0 = ld zero, 0\nmoves ${slot} <- a0\n"))
            + &each(first..first + LIVE, &|slot| format!("moves a0 <- ${slot}\nsd %{slot}:a0, zero, 0\n"))
    };
    let mut places = offsets(&framed(&format!("values({})\n{declarations}{}{}ret", 2 * LIVE, round(0), round(LIVE))));
    places.sort_unstable();
    places.dedup();
    assert_eq!(places.len(), LIVE);
}

#[test]
fn a_small_slot_stays_near_in_a_frame_past_32_bits() {
    let function = framed(&format!(
        "values(0)
        $0 = slot local size(5000000000) align(16)
        $1 = slot local size(4) align(4)
        $2 = slot incoming size(8) align(8)
        sw zero, sp, $1
        sd zero, sp, $0+4999999992
        sd zero, sp, $2
        {CALL}
        ret"
    ));
    assert!(offsets(&function)[1] < Some(64));
    let fits = |imm: &Imm| matches!(imm, Imm::Int(-2048..2048));
    assert!(function.insts().filter(|inst| inst.opcode.access_bytes().is_some()).all(|inst| fits(&inst.imm)));
}

#[test]
fn dynamic_and_over_aligned_frames_reserve_their_pointers() {
    for (align, outgoing) in [(16, 0), (64, 24), (8192, 4000)] {
        let function = framed(&format!(
            "values(3)
            $0 = slot local size(3000) align({align})
            $1 = slot outgoing size({outgoing}) align(16)
            %0:a0 fixed(a0) = receive
            %1:s2 = stack_save
            %2:a0 = alloca %0:a0, {align}
            sd %2:a0, sp, $0+2992
            {CALL}
            stack_restore %1:s2
            ret"
        ));
        assert_eq!(added(&function, Origin::Save), [if align > 16 { "ra s0 s1 s2" } else { "ra s0 s2" }]);
    }
}

#[test]
fn the_checker_sees_a_spill_below_the_fixed_part_of_a_dynamic_frame() {
    let mut function = framed(
        "values(2)
         $0 = slot spill
         %0:a0 fixed(a0) = receive
         %1:a1 = alloca %0:a0, 16
         moves $0 <- a0
         moves a0 <- $0
         ret %0:a0 fixed(a0)",
    );
    let insts = function.blocks.values_mut().flat_map(|block| &mut block.insts);
    insts
        .filter(|inst| matches!(inst.origin, Origin::Spill | Origin::Reload))
        .for_each(|inst| inst.imm = Imm::Int(-64));
    let violation = eggress_verify::check_allocation(None, &function).unwrap_err();
    assert!(violation.to_string().contains("the dynamic stack"), "{violation}");
}

#[test]
fn assembly_that_clobbers_the_frame_pointer_is_refused() {
    let source = r#"machine @f after(alloc) {
        values(1)
        %0:a0 = frame_address
        asm {"" clobbers(s0)} clobbers(s0)
        ret
    }"#;
    let Body::Machine(mut function) = text::parse(source.as_bytes()).unwrap().functions.remove(0).body else {
        unreachable!()
    };
    assert_eq!(reserved_registers(&function, &Default::default()), RegSet::of(Reg::FP));
    assert!(
        matches!(frame(&mut function, &Default::default(), &Options::default()), Err(Error::Unsupported(why)) if why.contains("s0"))
    );
}

//! Where locals lie: which of them share a place, and their order below a canary. The checker must see each fault.

mod common;

use std::collections::BTreeSet;
use std::fmt::Write;

use common::{allocated, checked_frame};
use eggress_ir::machine::{Function, Imm, Origin};
use eggress_ir::target::Opcode;
use eggress_ir::{ENTRY, Objective, Slot};
use eggress_verify::{Fault, check_allocation};
use quickcheck::{Arbitrary, Gen};

/// A function without values, before and after `frame`.
struct Framed {
    before: Function,
    after: Function,
}

impl Framed {
    /// Its entry block stores to each of the slots in turn, and goes on with `code`.
    fn new(slots: &[impl AsRef<str>], code: &str) -> Self {
        let mut body = String::from("values(0)\n");
        slots.iter().enumerate().for_each(|(slot, data)| writeln!(body, "${slot} = slot {}", data.as_ref()).unwrap());
        body += "^entry:\n";
        (0..slots.len()).for_each(|slot| writeln!(body, "sb zero, sp, ${slot}").unwrap());
        let (header, before) = allocated("rv64gc", "", &(body + code));
        let after = checked_frame((header, before.clone()), Objective::Speed).1;
        check_allocation(Some(&before), &after).unwrap_or_else(|fault| panic!("{fault} in\n{after}"));
        Self { before, after }
    }

    fn offsets(&self) -> Vec<i64> {
        self.after.slots.values().map(|slot| slot.offset.unwrap()).collect()
    }

    /// What the checker says if the slots lie at these offsets instead.
    fn fault_with(&self, offsets: &[i64]) -> Option<Fault> {
        let mut moved = self.after.clone();
        let stores = moved.blocks[ENTRY].insts.iter_mut().filter(|inst| inst.opcode == Opcode::Sb);
        stores.zip(offsets).for_each(|(store, &offset)| store.imm = Imm::Int(offset));
        check_allocation(Some(&self.before), &moved).err().map(|violation| violation.fault)
    }
}

const WORD: &str = "local size(8) align(8)";

/// Blocks in a row, each of which may also branch anywhere, with markers of any kind in any order.
fn random_markers(random: &mut Gen, slots: usize) -> String {
    let mut below = |bound: usize| usize::arbitrary(random) % bound;
    let (blocks, mut code) = (1 + below(6), String::from("j ^b0\n"));
    for block in 0..blocks {
        writeln!(code, "^b{block}:").unwrap();
        for _ in 0..below(5) {
            let slot = below(slots);
            let forms = [format!("lifetime_start ${slot}\n"), format!("lifetime_end ${slot}\n")];
            code += &[&forms[..1], &forms[1..], &forms[..], &forms[..]][below(4)].concat();
        }
        let (next, other) = (block + 1, below(blocks + 1));
        writeln!(code, "branch zero, zero, beq, ^y{block}, ^n{block}\n^y{block}: j ^b{next}\n^n{block}: j ^b{other}")
            .unwrap();
    }
    code + &format!("^b{blocks}: ret")
}

/// Every set of slots that hold objects at once, as bits, found by trying every path.
fn simultaneous(function: &Function) -> BTreeSet<u32> {
    let bit = |slot: Slot| 1 << slot.as_u32();
    let starts = function.insts().filter(|inst| inst.opcode == Opcode::LifetimeStart);
    let scoped = starts.fold(0, |all, inst| if let Imm::Object(slot) = inst.imm { all | bit(slot) } else { all });
    let (mut sets, mut seen, mut pending) = (BTreeSet::from([!scoped]), BTreeSet::new(), vec![(ENTRY, 0)]);
    while let Some((block, mut holding)) = pending.pop() {
        for inst in &function.blocks[block].insts {
            let Imm::Object(slot) = inst.imm else { continue };
            holding = if inst.opcode == Opcode::LifetimeStart { holding | bit(slot) } else { holding & !bit(slot) };
            sets.insert(holding | !scoped);
        }
        pending.extend(
            function.blocks[block].successors().map(|next| (next, holding)).filter(|&state| seen.insert(state)),
        );
    }
    sets
}

#[test]
fn locals_share_a_place_exactly_if_no_path_needs_both() {
    const SLOTS: usize = 4;
    let (mut shared, mut caught) = (0, 0);
    for seed in 0..300 {
        let framed = Framed::new(&[WORD; SLOTS], &random_markers(&mut Gen::from_size_and_seed(100, seed), SLOTS));
        let (sets, offsets) = (simultaneous(&framed.before), framed.offsets());
        let meet = |a: usize, b: usize| a != b && sets.iter().any(|set| set >> a & set >> b & 1 == 1);
        for (moved, other) in (0..SLOTS).flat_map(|a| (0..SLOTS).map(move |b| (a, b))) {
            assert!(offsets[moved] != offsets[other] || !meet(moved, other), "{}", framed.after);
            shared += u32::from(moved < other && offsets[moved] == offsets[other]);

            let mut faulty = offsets.clone();
            faulty[moved] = offsets[other];
            let is_wrong = (0..SLOTS).any(|slot| faulty[slot] == faulty[moved] && meet(slot, moved));
            assert_eq!(framed.fault_with(&faulty).is_some(), is_wrong, "{faulty:?} in\n{}", framed.after);
            caught += u32::from(is_wrong);
            let could_join_earlier =
                !is_wrong && offsets[moved] != offsets[other] && offsets[..moved].contains(&offsets[other]);
            assert!(!could_join_earlier || offsets[..moved].contains(&offsets[moved]), "{}", framed.after);
        }
    }
    assert!(shared > 100 && caught > 100, "{shared} pairs shared, and {caught} faults caught");
}

const ONE_THEN_THE_OTHER: &str = "lifetime_start $0\nlifetime_end $0\nlifetime_start $1\nlifetime_end $1\n";

#[test]
fn a_shared_place_suits_the_largest_and_the_most_aligned() {
    let slots = ["local size(100) align(1)", "local size(8) align(64)", "local size(1) align(1)"];
    let offsets = Framed::new(&slots, &format!("{ONE_THEN_THE_OTHER}ret")).offsets();
    assert!(offsets[0] == offsets[1] && offsets[0] % 64 == 0, "{offsets:?}");
}

#[test]
fn a_landing_pad_keeps_a_local_alive() {
    let offsets = |on_unwinding: &str| {
        let code = format!(
            "lifetime_start $0
             invoke @g, landing(cleanup), ^returned, ^pad clobbers(caller_saved)
             ^returned: {ONE_THEN_THE_OTHER} ret
             ^pad: {on_unwinding}
             lifetime_start $1
             ret"
        );
        Framed::new(&[WORD; 2], &code).offsets()
    };
    assert!(matches!(offsets("lifetime_end $0")[..], [a, b] if a == b));
    assert!(matches!(offsets("lifetime_end $1")[..], [a, b] if a != b));
}

#[test]
fn nothing_is_shared_around_setjmp() {
    let framed = Framed::new(
        &[WORD; 2],
        &format!("call @setjmp, returns_twice clobbers(caller_saved)\n{ONE_THEN_THE_OTHER}ret"),
    );
    let offsets = framed.offsets();
    assert_ne!(offsets[0], offsets[1]);
    assert!(matches!(framed.fault_with(&[offsets[0]; 2]), Some(Fault::Slot { .. })));
}

#[test]
fn thousands_of_scopes_share_beside_thousands_of_lasting_locals() {
    const COUNT: usize = 2000;
    let mut code = String::new();
    (0..COUNT).for_each(|slot| writeln!(code, "lifetime_start ${slot}").unwrap());
    for slot in COUNT..2 * COUNT {
        writeln!(code, "lifetime_start ${slot}\nj ^b{slot}\n^b{slot}: lifetime_end ${slot}").unwrap();
    }
    let places: BTreeSet<i64> = Framed::new(&[WORD; 2 * COUNT], &(code + "ret")).offsets().into_iter().collect();
    assert_eq!(places.len(), COUNT + 1);
}

#[test]
fn markers_do_not_hold_the_frame_open() {
    let body = format!(
        "values(0)
         $0 = slot {WORD}
         ^0: lifetime_start $0
             branch zero, zero, beq, ^1 weight(1), ^2 weight(99)
         ^1: sb zero, sp, $0
             j ^3
         ^2: j ^3
         ^3: lifetime_end $0
             ret"
    );
    let function = common::framed(&body, Objective::Speed).1;
    let moves_sp = function.blocks.values().map(|block| block.insts.iter().any(|inst| inst.origin == Origin::Frame));
    assert_eq!(moves_sp.collect::<Vec<_>>(), [false, true, false, false]);
}

#[test]
fn the_arrays_end_at_the_canary() {
    let slots = [
        "local size(8) align(8) rank(canary)",
        "local size(21) align(1) rank(large_array)",
        "local size(3) align(1) rank(small_array)",
        "local size(4) align(4) rank(addressed)",
        WORD,
    ];
    let framed = Framed::new(&slots, "call @g clobbers(caller_saved)\nret");
    assert_eq!(framed.offsets(), [48, 27, 24, 20, 8]);
    for out_of_order in [[8, 27, 24, 20, 48], [48, 24, 45, 20, 8], [48, 27, 24, 20, 56]] {
        assert!(matches!(framed.fault_with(&out_of_order), Some(Fault::Rank(_))), "{out_of_order:?}");
    }
}

//! The checker of vector allocation catches each kind of fault.

use eggress::ir::machine::{Function, Imm, Inst};
use eggress::ir::rvv::Rvv;
use eggress::ir::target::{Reg, RegSet};
use eggress::ir::{Body, ENTRY};
use eggress::verify::check_vectors;

const SOURCE: &str = "target rv64gcv lp64d
machine @f after(select) {
  %p fixed(a0), %n fixed(a1) = receive
  %a:m2 = vector vle(e32, m2, vl), %p, %n
  %k:m1 = vector vmseq.vi(e32, m2, vl), %a, %n
  %b:m2 = vector vaadd.vv(e32, m2, dest, masked, tu, mu, vl, round(2)), %a, %a, %a, %k, %n
  %w:m4 = vector vwadd.vv(e32, m2, vl), %a, %b, %n
  call @g
  vector vse(e64, m4, max), %w, %p
  ret
}";

/// The checker's words, after `spoil` has changed the first instruction of this row.
fn verdict(row: &str, spoil: impl FnOnce(&mut Vec<Inst>, usize)) -> String {
    let module = eggress::ir::text::parse(SOURCE.as_bytes()).unwrap_or_else(|error| panic!("{error}"));
    let Body::Machine(before) = &module.functions[0].body else { unreachable!() };
    let mut after: Function = before.clone();
    eggress::alloc::allocate_vectors(&mut after, RegSet::VECTORS_KEPT, &Default::default()).unwrap();
    assert_eq!(check_vectors(before, &after, RegSet::VECTORS_KEPT), Ok(()));
    let insts = &mut after.blocks[ENTRY].insts;
    let index = insts.iter().position(|inst| inst.rvv().is_some_and(|rvv| rvv.row.name() == row)).expect(row);
    spoil(insts, index);
    check_vectors(before, &after, RegSet::VECTORS_KEPT).expect_err(row).fault.to_string()
}

fn moved(row: &str, operand: usize, to: impl FnOnce(&Inst) -> u8) -> String {
    verdict(row, |insts, index| {
        let (number, old) = (to(&insts[index]), insts[index].operands[operand].reg.unwrap());
        insts[index].operands[operand].reg = Some(Reg::new(old.class(), number));
    })
}

fn changed(row: &str, change: impl FnOnce(&mut Rvv)) -> String {
    verdict(row, |insts, index| {
        let Imm::Vector(rvv) = &mut insts[index].imm else { unreachable!() };
        change(rvv);
    })
}

fn dropped(row: &str) -> String {
    verdict(row, |insts, index| _ = insts.remove(index))
}

#[test]
fn the_checker_catches_each_kind_of_fault() {
    for (found, expected) in [
        (moved("vle", 0, |_| 9), "is a misaligned group"),
        (moved("vwadd.vv", 1, |inst| inst.operands[0].reg.unwrap().number()), "overlaps the destination"),
        (moved("vaadd.vv", 0, |_| 30), "tied"),
        (moved("vaadd.vv", 4, |_| 31), "is a mask outside v0"),
        (moved("vmseq.vi", 1, |_| 30), "should hold"),
        (changed("configure", |rvv| rvv.keeps_tail = false), "the tail policy"),
        (changed("configure", |rvv| rvv.keeps_masked = false), "the mask policy"),
        (changed("configure", |rvv| (rvv.sew, rvv.lmul) = (16, 0)), "the element width"),
        (changed("configure", |rvv| rvv.lmul = 2), "`vl`"),
        (changed("round", |rvv| rvv.imm = 1), "`vxrm`"),
        (dropped("vsetvl"), "`vl`"),
        (dropped("copy"), "should hold"),
        (dropped("reload"), "should hold"),
        (dropped("spill"), "should be as it was at entry"),
        (dropped("vse"), "an instruction differs"),
    ] {
        assert!(found.contains(expected), "`{found}` is not about `{expected}`");
    }
}

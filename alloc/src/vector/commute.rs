//! Chooses, of `vmacc` and `vmadd` and their like, the one that overwrites an operand that dies.

use eggress_ir::analysis::Cfg;
use eggress_ir::machine::{Function, Imm, Inst};
use eggress_ir::rvv::{Row, Rvv};

use super::Units;
use super::pieces::Pieces;
use super::steps::{Step, Steps};

/// The first of each pair overwrites the addend, and the second a factor.
const PAIRS: [[&str; 2]; 6] = [
    ["vmacc", "vmadd"],
    ["vnmsac", "vnmsub"],
    ["vfmacc", "vfmadd"],
    ["vfnmacc", "vfnmadd"],
    ["vfmsac", "vfmsub"],
    ["vfnmsac", "vfnmsub"],
];

/// To be run before [`allocate_vectors`](super::allocate_vectors), which changes no instruction of the program.
pub fn prepare_vectors(function: &mut Function) {
    eggress_ir::remove_unreachable_blocks(&mut function.blocks);
    let cfg = Cfg::new(&function.blocks);
    let pieces = Pieces::new(function, &cfg);
    let steps = Steps::new(function, &cfg, &pieces, Units::MAX);
    for (block, data) in function.blocks.iter_mut() {
        steps.of[block].iter().for_each(|step| _ = commute(&mut data.insts[step.index], step, &pieces));
    }
}

fn commute(inst: &mut Inst, step: &Step, pieces: &Pieces) -> Option<()> {
    // Otherwise the destination also supplies the elements that are not computed.
    let rvv = inst.rvv().filter(|rvv| !(rvv.keeps_tail || (rvv.masked && rvv.keeps_masked)))?;
    let (stem, suffix) = rvv.row.name().split_once('.')?;
    let pair = PAIRS.iter().find(|pair| pair.contains(&stem))?;
    let dest = inst.operands.iter().position(|operand| !operand.is_def())?;
    let dies = |operand: usize| {
        let parts = inst.operands[operand].value.map(|value| &pieces.of[value]);
        parts.is_some_and(|parts| !parts.is_empty() && parts.iter().all(|part| !step.is_live(part.1)))
    };
    let dying = [dest, dest + 2, dest + 1].into_iter().find(|&operand| dies(operand)).filter(|&found| found != dest)?;
    let adds_to_dest = stem == pair[0];
    if dying == dest + 1 && !adds_to_dest {
        inst.operands.swap(dest, dying);
        return Some(());
    }
    inst.operands.swap(dying, dest + 2);
    inst.operands.swap(dest, dest + 2);
    inst.imm = Imm::Vector(Rvv { row: Row::named(&format!("{}.{suffix}", pair[usize::from(adds_to_dest)])), ..rvv });
    Some(())
}

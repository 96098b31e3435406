//! Over which lines each group of vector registers is live. Allocation leaves no values on them, only the registers.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use eggress_ir::Block;
use eggress_ir::analysis::Cfg;
use eggress_ir::machine::{Function, Inst};
use eggress_ir::target::{Reg, RegSet};

use super::ranges::Line;

/// A stretch of lines, within one block, as in a [`Stay`](super::ranges::Stay).
pub struct GroupStay {
    pub group: Reg,
    pub first: usize,
    pub last: usize,
}

/// The groups that an instruction writes, or those that it reads.
pub fn groups(inst: &Inst, written: bool) -> impl Iterator<Item = Reg> {
    let registers =
        inst.operands.iter().filter(move |operand| operand.is_def() == written).filter_map(|operand| operand.reg);
    registers.filter(|reg| reg.class().group().is_some())
}

pub fn stays(function: &Function, lines: &[Line]) -> Vec<GroupStay> {
    let cfg = Cfg::new(&function.blocks);
    let mut live_in = SecondaryMap::<Block, Vec<Reg>>::new();
    let labels = lines
        .iter()
        .enumerate()
        .filter_map(|(index, line)| if let Line::Label(block) = line { Some((*block, index)) } else { None });
    let labels: BTreeMap<Block, usize> = labels.collect();
    loop {
        let (mut stays, mut grew) = (Vec::new(), false);
        for &block in cfg.rpo().iter().rev() {
            let start = labels[&block];
            let end = start + 1 + lines[start + 1..].iter().take_while(|line| !matches!(line, Line::Label(_))).count();
            // For each register that is still wanted: the group that it is read in, and the line of its last use.
            let mut open = BTreeMap::<Reg, (Reg, usize)>::new();
            function.blocks[block]
                .successors()
                .flat_map(|next| &live_in[next])
                .for_each(|&group| want(&mut open, group, end));
            for (line, inst) in (start..end)
                .rev()
                .filter_map(|line| if let Line::Inst(_, inst) = lines[line] { Some((line, inst)) } else { None })
            {
                for group in groups(inst, true) {
                    let last = RegSet::of(group).iter().filter_map(|reg| open.remove(&reg)).map(|(_, last)| last).max();
                    stays.push(GroupStay { group, first: line, last: last.unwrap_or(line) });
                }
                groups(inst, false).for_each(|group| want(&mut open, group, line));
            }
            // A group of which the block writes a part comes in as its other registers.
            let is_whole =
                |group: Reg| RegSet::of(group).iter().all(|reg| open.get(&reg).is_some_and(|found| found.0 == group));
            let entering: BTreeMap<Reg, usize> =
                open.iter().map(|(&reg, &(group, last))| (if is_whole(group) { group } else { reg }, last)).collect();
            stays.extend(entering.iter().map(|(&group, &last)| GroupStay { group, first: start, last }));
            let before: RegSet = live_in[block].iter().copied().collect();
            live_in[block] = entering.into_keys().collect();
            grew |= open.len() > before.len();
        }
        if !grew {
            return stays;
        }
    }
}

fn want(open: &mut BTreeMap<Reg, (Reg, usize)>, group: Reg, line: usize) {
    RegSet::of(group).iter().for_each(|reg| _ = open.entry(reg).or_insert((group, line)));
}

//! The writer's own control-flow graph. It borrows the instructions, and may drop, split and copy blocks.

use std::sync::LazyLock;

use cranelift_entity::SecondaryMap;
use eggress_ir::machine::{Function, Imm, Inst};
use eggress_ir::target::Opcode;
use eggress_ir::{Block, BlockData, Blocks, ENTRY, Edge, Symbol};
use hashbrown::HashSet;

use crate::registers::register;

pub type Flow<'a> = Blocks<&'a Inst>;

pub static JUMP: LazyLock<Inst> = LazyLock::new(|| Inst::new(Opcode::J, [], Imm::None));

/// The function without the instructions that need no code.
pub fn new(function: &Function) -> Flow<'_> {
    let copy = |data| {
        let data: &BlockData<Inst> = data;
        BlockData {
            params: Vec::new(),
            insts: data.insts.iter().filter(|inst| !is_silent(inst)).collect(),
            edges: data.edges.iter().map(|edge| Edge { args: Vec::new(), ..*edge }).collect(),
        }
    };
    let mut flow: Flow = function.blocks.values().map(copy).collect();
    // Assembly may jump to a label's address, and must then run the moves that allocation put before the label.
    for data in function.blocks.values().filter(|data| data.terminator().opcode == Opcode::AsmGoto) {
        data.successors().for_each(|next| flow[next].insts.sort_by_key(|inst| inst.opcode != Opcode::Label));
    }
    flow
}

fn is_silent(inst: &Inst) -> bool {
    let same = |a: usize, b: usize| register(&inst.operands[a]) == register(&inst.operands[b]);
    match inst.opcode {
        Opcode::Receive | Opcode::LifetimeStart | Opcode::LifetimeEnd => true,
        Opcode::Mv | Opcode::FmvD | Opcode::FmvS => same(0, 1),
        Opcode::Addi => inst.imm == Imm::Int(0) && same(0, 1),
        Opcode::Select | Opcode::Fselect => same(0, 3),
        _ => false,
    }
}

/// Makes every edge skip the blocks that hold only a jump, and turns a branch with one destination into a jump.
pub fn thread_jumps(flow: &mut Flow) {
    let mut destination = SecondaryMap::<Block, Option<Block>>::with_capacity(flow.len());
    let mut path = Vec::new();
    for mut block in flow.keys() {
        while destination[block].is_none() {
            // A cycle of empty blocks ends at the one that is met again.
            destination[block] = Some(block);
            path.push(block);
            if flow[block].insts[0].opcode == Opcode::J {
                block = flow[block].edges[0].target;
            }
        }
        let end = destination[block];
        path.drain(..).for_each(|passed| destination[passed] = end);
    }
    for data in flow.values_mut() {
        for edge in &mut data.edges {
            edge.target = destination[edge.target].expect("every block was visited");
        }
        if data.terminator().opcode == Opcode::Branch && data.edges[0].target == data.edges[1].target {
            *data.terminator_mut() = &JUMP;
            data.edges.truncate(1);
        }
    }
}

/// The block that must follow a terminator for it to need no further jump. A branch has a choice of two.
pub fn continuations<'a>(data: &'a BlockData<&Inst>) -> &'a [Edge] {
    match data.terminator().opcode {
        Opcode::Branch => &data.edges,
        Opcode::J | Opcode::Invoke | Opcode::AsmGoto => &data.edges[..1],
        _ => &[],
    }
}

/// The labels that a computed goto gives to each block, and under the entry those that nothing defines.
pub fn labels<'a>(flow: &Flow<'a>, order: &[Block], all: &'a [Symbol]) -> SecondaryMap<Block, Vec<&'a Symbol>> {
    let mut labels = SecondaryMap::<Block, Vec<&Symbol>>::new();
    let mut defined = HashSet::new();
    for data in order.iter().map(|&block| &flow[block]) {
        for &inst in &data.insts {
            match &inst.imm {
                Imm::Symbol(label, _) if inst.opcode == Opcode::Label => drop(defined.insert(label)),
                // The copies of one computed goto have the same edges.
                Imm::Labels(names) => {
                    for (label, edge) in names.iter().zip(&data.edges).filter(|(label, _)| defined.insert(*label)) {
                        labels[edge.target].push(label);
                    }
                }
                _ => {}
            }
        }
    }
    labels[ENTRY].extend(all.iter().filter(|&label| defined.insert(label)));
    labels
}

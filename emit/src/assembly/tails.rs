//! Trades jumps against size at the ends of blocks: rare blocks share equal tails, and frequent ones copy the small
//! block that they would jump to.

use cranelift_entity::SecondaryMap;
use eggress_ir::analysis::{Cfg, Frequencies, edge_probabilities};
use eggress_ir::machine::{Imm, Inst, Origin};
use eggress_ir::target::{Opcode, Reg, Target};
use eggress_ir::{Block, BlockData, Edge, Objective, Symbol};
use hashbrown::HashSet;
use smallvec::SmallVec;

use super::flow::{Flow, JUMP, continuations};
use super::size::{inst_bytes, least_bytes};
use crate::{LESSER_GOAL, Options};

/// When the objective is speed, only blocks that run less often than this per call share their tails.
const RARE: f64 = 0.05;

/// So do blocks of at least this many moves, beside which one more jump hardly counts.
const MANY_MOVES: usize = 32;

/// No copy is larger, however often the jump that it saves runs.
const MAX_COPIED_BYTES: u64 = 48;

/// The most blocks in one copy. This also ends a cycle of small blocks.
const MAX_COPIES: usize = 3;

/// A jump is little beside a call, so a block with a call is not copied to more places than this.
const MAX_COPIED_CALLS: usize = 16;

/// Each copy of a computed goto has all its edges, so the copies of one with more labels would take too much memory.
const MAX_COPIED_EDGES: usize = 1024;

/// What a computed goto saves, in instructions, by having a jump of its own, which a processor predicts by itself.
const OWN_JUMP_GAIN: f64 = 8.0;

/// Orders instructions so that those with the same text are adjacent.
fn key(inst: &Inst) -> (Opcode, SmallVec<[Option<Reg>; 3]>, i64, Option<&Symbol>) {
    let (number, symbol) = match &inst.imm {
        Imm::Int(number) => (*number, None),
        Imm::Symbol(symbol, offset) => (*offset, Some(symbol)),
        Imm::Call(site) => (0, site.callee.as_ref()),
        _ => (0, None),
    };
    (inst.opcode, inst.operands.iter().map(|operand| operand.reg).collect(), number, symbol)
}

fn is_shareable(a: &Inst, b: &Inst) -> bool {
    let shapes_frame = |inst: &Inst| matches!(inst.origin, Origin::Save | Origin::Restore | Origin::Frame);
    a.imm == b.imm
        && key(a) == key(b)
        && (a.origin == b.origin || !(shapes_frame(a) || shapes_frame(b)))
        // The two halves of a far change of sp stay together, and the second return of `setjmp` stays apart.
        && !(a.origin == Origin::Frame && a.opcode == Opcode::Add)
        && !matches!(&a.imm, Imm::Call(site) if site.returns_twice)
        && !matches!(a.opcode, Opcode::Asm | Opcode::Label)
}

/// The instructions that stand for others from different places in the source, by their addresses.
#[derive(Default)]
pub struct Merged(HashSet<*const Inst>);

impl Merged {
    pub fn contains(&self, inst: &Inst) -> bool {
        self.0.contains(&std::ptr::from_ref(inst))
    }
}

/// Moves the instructions with which several blocks end, on their way to the same place, into one new block.
pub fn share_tails(flow: &mut Flow, cfg: &Cfg, frequency: &mut Frequencies, options: &Options) -> Merged {
    let mut merged = Merged::default();
    let is_all_moves =
        |body: &[&Inst]| body.len() >= MANY_MOVES && body.iter().all(|inst| inst.origin != Origin::Program);
    let willing = |&block: &Block| {
        options.objective == Objective::Size || frequency[block] < RARE || is_all_moves(flow[block].body())
    };
    let ending = |block: Block, opcodes: &[Opcode]| opcodes.contains(&flow[block].terminator().opcode);
    let mut exits: Vec<Block> = cfg.rpo().iter().copied().filter(willing).collect();
    exits.retain(|&block| ending(block, &[Opcode::Ret, Opcode::Tail]));
    exits.sort_by_key(|&block| key(flow[block].terminator()));
    // Each group ends in equal terminators.
    let mut groups: Vec<Vec<Block>> = exits
        .chunk_by(|&a, &b| is_shareable(flow[a].terminator(), flow[b].terminator()))
        .map(<[Block]>::to_vec)
        .collect();
    let dispatches = |block: Block| options.objective == Objective::Speed && ending(block, &[Opcode::JumpIndirect]);
    for &target in cfg.rpo().iter().filter(|&&target| cfg.incoming(target).len() > 1 && !dispatches(target)) {
        groups.push(cfg.predecessors(target).filter(willing).filter(|&block| ending(block, &[Opcode::J])).collect());
    }
    while let Some(mut group) = groups.pop() {
        let last = |block: Block| flow[block].body().last().copied();
        group.retain(|&block| last(block).is_some());
        group.sort_by_cached_key(|&block| last(block).map(key));
        let alike = |&a: &Block, &b: &Block| last(a).zip(last(b)).is_some_and(|(a, b)| is_shareable(a, b));
        let sets: Vec<&[Block]> = group.chunk_by(alike).filter(|set| set.len() > 1).collect();
        for set in sets {
            let shared = split_common_tail(flow, set, &mut merged);
            frequency[shared] = set.iter().map(|&block| frequency[block]).sum();
            groups.push(set.to_vec());
        }
    }
    merged
}

fn split_common_tail(flow: &mut Flow, set: &[Block], merged: &mut Merged) -> Block {
    let from_end = |block: Block, distance| flow[block].body().iter().nth_back(distance).copied();
    let common = |&distance: &usize| {
        let agrees = |&block| from_end(set[0], distance).zip(from_end(block, distance));
        set[1..].iter().all(|block| agrees(block).is_some_and(|(a, b)| is_shareable(a, b)))
    };
    let length = (0..).take_while(common).count() + 1;
    let shared = flow.push(BlockData::default());
    for &block in set {
        let data = &mut flow[block];
        let insts = data.insts.split_off(data.insts.len() - length);
        data.insts.push(&JUMP);
        let edges = std::mem::replace(&mut data.edges, vec![Edge::new(shared, Vec::new())]);
        for (&kept, &dropped) in insts.iter().zip(&flow[shared].insts) {
            if kept.loc != dropped.loc || merged.contains(dropped) {
                merged.0.insert(kept);
            }
        }
        flow[shared] = BlockData { params: Vec::new(), insts, edges };
    }
    shared
}

/// Replaces a jump by a copy of the code at its target where that pays, and drops the blocks that nothing reaches any
/// more.
pub fn copy_tails(target: Target, flow: &mut Flow, order: &mut Vec<Block>, frequency: &Frequencies, options: &Options) {
    let mut sizes = SecondaryMap::<Block, Option<u64>>::with_capacity(flow.len());
    let mut entries = SecondaryMap::<Block, usize>::with_capacity(flow.len());
    order.iter().flat_map(|&block| flow[block].successors()).for_each(|next| entries[next] += 1);
    for &block in order.iter() {
        let calls = flow[block].insts.iter().any(|inst| inst.opcode == Opcode::Call);
        sizes[block] = copyable_bytes(target, &flow[block]).filter(|_| !calls || entries[block] <= MAX_COPIED_CALLS);
    }
    for (index, &block) in order.iter().enumerate() {
        let next = order.get(index + 1).copied();
        let jumps_to = |&from: &Block| {
            let to = flow[from].successors().next().filter(|_| flow[from].terminator().opcode == Opcode::J);
            to.filter(|&to| Some(to) != next && to != block)
        };
        // The target may end in a jump too, so the copy runs on to the first block that does not.
        let trace: SmallVec<[Block; MAX_COPIES]> =
            std::iter::successors(jumps_to(&block), jumps_to).take(MAX_COPIES).collect();
        let (Some(&last), Some(bytes)) = (trace.last(), trace.iter().map(|&part| sizes[part]).sum::<Option<u64>>())
        else {
            continue;
        };
        let still_jumps = jump_probability(&flow[last], next);
        // The copy replaces a short jump, but may need one of its own.
        let growth = if still_jumps > 0.0 { bytes } else { bytes.saturating_sub(least_bytes(target)) } as f64 / 4.0;
        let saved =
            if flow[last].terminator().opcode == Opcode::JumpIndirect { OWN_JUMP_GAIN } else { 1.0 - still_jumps };
        let gain = if options.objective == Objective::Speed { frequency[block] * saved } else { 0.0 };
        if bytes > MAX_COPIED_BYTES || still_jumps == 1.0 || gain < LESSER_GOAL * growth {
            continue;
        }
        for part in trace {
            let BlockData { insts, edges, .. } = flow[part].clone();
            flow[block].insts.pop();
            flow[block].insts.extend(insts);
            flow[block].edges = edges;
        }
        sizes[block] = sizes[block].map(|own| own + bytes);
    }
    let cfg = Cfg::new(flow);
    order.retain(|&block| cfg.is_reachable(block));
}

fn copyable_bytes(target: Target, data: &BlockData<&Inst>) -> Option<u64> {
    // Inline assembly may define labels.
    let unique = |inst: &Inst| match &inst.imm {
        Imm::Asm(_) | Imm::Table(_) => true,
        Imm::Call(site) => site.returns_twice || site.landing.is_some(),
        Imm::Labels(labels) => labels.len() > MAX_COPIED_EDGES,
        _ => inst.opcode == Opcode::Label,
    };
    let add = |sum: u64, inst: &&Inst| {
        Some(sum + inst_bytes(target, inst)).filter(|&sum| sum <= MAX_COPIED_BYTES && !unique(inst))
    };
    data.insts.iter().filter(|inst| inst.opcode != Opcode::J).try_fold(0, add)
}

/// How often a copy of this block would still jump, if `next` followed it.
fn jump_probability(data: &BlockData<&Inst>, next: Option<Block>) -> f64 {
    let edges = continuations(data);
    if edges.iter().any(|edge| Some(edge.target) == next) {
        return 0.0;
    }
    edge_probabilities(edges).reduce(f64::min).unwrap_or(0.0)
}

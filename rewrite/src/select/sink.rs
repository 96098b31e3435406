//! Keeps the number of live ranges in proportion to the function.
//!
//! Placement lifts a constant, or an offset from a common base, out of loops and above its scattered uses. Thousands of
//! them are then live in thousands of blocks, although only a few can have a register. Where there are so many, those
//! that do not stand out are computed again in each block that uses them.

use cranelift_entity::SecondaryMap;
use eggress_ir::analysis::{Cfg, Loops, frequencies};
use eggress_ir::machine::{Constraint, Function, Inst, Role};
use eggress_ir::target::Effect;
use eggress_ir::{Block, Value};
use hashbrown::HashMap;

/// Cheap values may be live in this many blocks for each instruction, and in so many in any function.
const BLOCKS_PER_INSTRUCTION: usize = 8;
const ALWAYS_ALLOWED: usize = 10_000;

/// To stay, a value must gain this many times as much for each block as the best that does not fit.
const STANDS_OUT: f64 = 4.0;

/// A value that this many cheap instructions read is a base, and stays live in their stead.
const BASE_USERS: u32 = 8;

#[derive(Clone)]
struct Candidate {
    definition: Inst,
    home: Block,
    /// An estimate of the number of blocks in which it is live.
    extent: usize,
    /// What it would cost to compute it at its uses in other blocks.
    gain: f64,
}

impl Candidate {
    fn density(&self) -> f64 {
        self.gain / self.extent as f64
    }
}

type Definitions = HashMap<Value, Inst>;

pub fn run(function: &mut Function) {
    let allowed = ALWAYS_ALLOWED + BLOCKS_PER_INSTRUCTION * function.insts().count();
    if function.values.len() * function.blocks.len() <= allowed {
        return;
    }
    let mut candidates = candidates(function);
    let mut ranked: Vec<&Candidate> =
        candidates.values().flatten().map(Box::as_ref).filter(|candidate| candidate.extent > 0).collect();
    ranked.sort_by(|a, b| b.density().total_cmp(&a.density()));
    let mut total = 0;
    let Some(first_out) = ranked.into_iter().find(|candidate| {
        total += candidate.extent;
        total > allowed
    }) else {
        return;
    };
    let least = STANDS_OUT * first_out.density();
    let (mut sunk, mut constants) = (Definitions::new(), Definitions::new());
    let mut homes = SecondaryMap::<Value, Option<Block>>::new();
    for (value, candidate) in candidates.iter_mut().filter_map(|(value, entry)| Some((value, entry.take()?))) {
        homes[value] = Some(candidate.home);
        if candidate.definition.is_rematerialisable() {
            constants.insert(value, candidate.definition.clone());
        }
        if candidate.extent > 0 && candidate.density() <= least {
            sunk.insert(value, candidate.definition);
        }
    }
    for block in function.blocks.keys() {
        let is_foreign = |value: &Value| homes[*value] != Some(block);
        recompute(function, block, |value| sunk.get(&value).filter(|_| is_foreign(&value)), &constants);
    }
}

fn is_cheap(inst: &Inst) -> bool {
    let is_plain =
        inst.operands.iter().all(|operand| operand.constraint == Constraint::Any && operand.role != Role::EarlyDef);
    inst.opcode.info().effect == Effect::Pure && inst.cost() == 1 && is_plain && inst.defs().count() == 1
}

fn candidates(function: &Function) -> SecondaryMap<Value, Option<Box<Candidate>>> {
    let (mut users, mut is_constant) = (SecondaryMap::<Value, u32>::new(), SecondaryMap::<Value, bool>::new());
    for inst in function.insts() {
        inst.defs().for_each(|value| is_constant[value] = inst.is_rematerialisable());
        inst.uses().filter(|_| is_cheap(inst)).for_each(|value| users[value] += 1);
    }
    let is_at_hand = |value: Value| is_constant[value] || users[value] >= BASE_USERS;

    let cfg = Cfg::new(&function.blocks);
    let loops = Loops::new(&cfg);
    let frequency = frequencies(&function.blocks, &cfg, &loops);
    let mut candidates = SecondaryMap::<Value, Option<Box<Candidate>>>::new();
    for &block in cfg.rpo() {
        let data = &function.blocks[block];
        for inst in data
            .insts
            .iter()
            .filter(|inst| inst.is_rematerialisable() || (is_cheap(inst) && inst.uses().all(is_at_hand)))
        {
            let value = inst.defs().next().expect("a cheap instruction has a result");
            candidates[value] =
                Some(Box::new(Candidate { definition: inst.clone(), home: block, extent: 0, gain: 0.0 }));
        }
        let arguments = data.edges.iter().flat_map(|edge| edge.args.iter().copied());
        for value in data.insts.iter().flat_map(Inst::uses).chain(arguments) {
            let Some(candidate) = candidates[value].as_mut().filter(|candidate| candidate.home != block) else {
                continue;
            };
            let around = std::iter::successors(loops.innermost(block), |&header| loops.parent(header));
            let outermost = around.take_while(|&header| !loops.contains(header, candidate.home)).last();
            let distance = cfg.rpo_index(block) - cfg.rpo_index(candidate.home);
            candidate.extent =
                candidate.extent.max(distance).max(outermost.map_or(0, |header| loops.blocks(header).len()));
            candidate.gain += frequency[block] * f64::from(candidate.definition.cost());
        }
    }
    candidates
}

/// Gives a block its own copy of each value that has a `definition`, just before the first use.
fn recompute<'a>(
    function: &mut Function,
    block: Block,
    definition: impl Fn(Value) -> Option<&'a Inst>,
    constants: &Definitions,
) {
    let Function { blocks, values, .. } = function;
    let data = &mut blocks[block];
    let (old, mut copies) = (std::mem::take(&mut data.insts), HashMap::new());
    let mut append = |insts: &mut Vec<Inst>, mut inst: Inst| {
        let result = inst.operands[0].value.as_mut().expect("a cheap instruction has a result");
        *result = values.push(values[*result]);
        let copy = *result;
        insts.push(inst);
        copy
    };
    let mut localise = |insts: &mut Vec<Inst>, value: &mut Value| {
        let Some(definition) = definition(*value) else { return };
        *value = *copies.entry(*value).or_insert_with(|| {
            let mut inst = definition.clone();
            for input in inst.operands[1..].iter_mut().filter_map(|operand| operand.value.as_mut()) {
                if let Some(constant) = constants.get(input) {
                    *input = append(insts, constant.clone());
                }
            }
            append(insts, inst)
        });
    };
    let last = old.len() - 1;
    for (index, mut inst) in old.into_iter().enumerate() {
        for operand in inst.operands.iter_mut().filter(|operand| !operand.is_def()) {
            operand.value.iter_mut().for_each(|value| localise(&mut data.insts, value));
        }
        if index == last {
            data.edges.iter_mut().flat_map(|edge| &mut edge.args).for_each(|value| localise(&mut data.insts, value));
        }
        data.insts.push(inst);
    }
}

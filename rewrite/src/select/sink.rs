//! Keeps the number of live ranges in proportion to the function.
//!
//! Placement lifts a constant, or an offset from a common base, out of loops and above its scattered uses. Thousands of
//! them are then live in thousands of blocks, although only a few can have a register. Where there are so many, those
//! that do not stand out are computed again in each block that uses them.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use eggress_ir::analysis::{Cfg, Loops, frequencies};
use eggress_ir::machine::{Constraint, Function, Inst, Role};
use eggress_ir::target::{Class, Effect};
use eggress_ir::{Block, Value};
use hashbrown::HashMap;

/// Cheap values may be live in this many blocks for each instruction, and in so many in any function.
const BLOCKS_PER_INSTRUCTION: usize = 8;
const ALWAYS_ALLOWED: usize = 10_000;

/// To stay, a value must gain this many times as much for each block as the best that does not fit.
const STANDS_OUT: f64 = 4.0;

/// A value that this many cheap instructions read is a base, and stays live in their stead.
const BASE_USERS: u32 = 8;

/// A large offset takes a few instructions.
const MAX_LENGTH: usize = 4;

#[derive(Clone)]
struct Candidate {
    definition: Inst,
    /// How many instructions it takes, with those for its operands that are no bases.
    length: usize,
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

struct Survey {
    candidates: SecondaryMap<Value, Option<Box<Candidate>>>,
    /// How many cheap instructions read each value.
    users: SecondaryMap<Value, u32>,
}

pub fn run(function: &mut Function) {
    let allowed = ALWAYS_ALLOWED + BLOCKS_PER_INSTRUCTION * function.insts().count();
    if function.values.len() * function.blocks.len() <= allowed {
        return;
    }
    let survey = Survey::new(function);
    let mut ranked: Vec<&Candidate> =
        survey.candidates.values().flatten().map(Box::as_ref).filter(|candidate| candidate.extent > 0).collect();
    ranked.sort_by(|a, b| b.density().total_cmp(&a.density()));
    let mut total = 0;
    let Some(first_out) = ranked.into_iter().find(|candidate| {
        total += candidate.extent;
        total > allowed
    }) else {
        return;
    };
    let least = STANDS_OUT * first_out.density();
    for block in function.blocks.keys() {
        survey.recompute(function, block, |candidate| candidate.home != block && candidate.density() <= least);
    }
}

fn is_cheap(inst: &Inst) -> bool {
    let is_plain =
        inst.operands.iter().all(|operand| operand.constraint == Constraint::Any && operand.role != Role::EarlyDef);
    inst.opcode.info().effect == Effect::Pure && inst.cost() == 1 && is_plain && inst.defs().count() == 1
}

impl Survey {
    fn new(function: &Function) -> Self {
        let mut survey = Self { candidates: SecondaryMap::new(), users: SecondaryMap::new() };
        function.insts().filter(|inst| is_cheap(inst)).flat_map(Inst::uses).for_each(|value| survey.users[value] += 1);
        let cfg = Cfg::new(&function.blocks);
        let loops = Loops::new(&cfg);
        let frequency = frequencies(&function.blocks, &cfg, &loops);
        for &block in cfg.rpo() {
            let data = &function.blocks[block];
            data.insts.iter().for_each(|inst| survey.consider(inst, block));
            let arguments = data.edges.iter().flat_map(|edge| edge.args.iter().copied());
            for value in data.insts.iter().flat_map(Inst::uses).chain(arguments) {
                let Some(candidate) = survey.candidates[value].as_mut().filter(|candidate| candidate.home != block)
                else {
                    continue;
                };
                let around = std::iter::successors(loops.innermost(block), |&header| loops.parent(header));
                let outermost = around.take_while(|&header| !loops.contains(header, candidate.home)).last();
                let distance = cfg.rpo_index(block) - cfg.rpo_index(candidate.home);
                candidate.extent =
                    candidate.extent.max(distance).max(outermost.map_or(0, |header| loops.blocks(header).len()));
                candidate.gain +=
                    frequency[block] * (candidate.definition.cost() as usize + candidate.length - 1) as f64;
            }
        }
        survey
    }

    /// The candidate that is computed again along with one that reads it.
    fn part(&self, value: Value) -> Option<&Candidate> {
        let candidate = self.candidates[value].as_deref();
        candidate.filter(|candidate| self.users[value] < BASE_USERS || candidate.definition.is_rematerialisable())
    }

    fn consider(&mut self, inst: &Inst, home: Block) {
        let length_of = |value: Value| match self.part(value) {
            Some(part) => Some(part.length),
            None => (self.users[value] >= BASE_USERS).then_some(0),
        };
        if (inst.is_rematerialisable() || is_cheap(inst))
            && let Some(length) =
                inst.uses().map(length_of).sum::<Option<usize>>().filter(|&length| length < MAX_LENGTH)
            && let Some(value) = inst.defs().next()
        {
            let candidate = Candidate { definition: inst.clone(), length: length + 1, home, extent: 0, gain: 0.0 };
            self.candidates[value] = Some(Box::new(candidate));
        }
    }

    /// Gives a block its own copy of each candidate that `sinks`, just before the first use.
    fn recompute(&self, function: &mut Function, block: Block, sinks: impl Fn(&Candidate) -> bool) {
        let Function { blocks, values, .. } = function;
        let data = &mut blocks[block];
        let mut copies = HashMap::new();
        let mut localise = |insts: &mut Vec<Inst>, value: &mut Value| {
            if let Some(candidate) = self.candidates[*value].as_deref().filter(|candidate| sinks(candidate)) {
                *value = *copies.entry(*value).or_insert_with(|| self.copy(candidate, insts, values));
            }
        };
        let last = data.insts.len() - 1;
        for (index, mut inst) in std::mem::take(&mut data.insts).into_iter().enumerate() {
            for operand in inst.operands.iter_mut().filter(|operand| !operand.is_def()) {
                operand.value.iter_mut().for_each(|value| localise(&mut data.insts, value));
            }
            if index == last {
                data.edges
                    .iter_mut()
                    .flat_map(|edge| &mut edge.args)
                    .for_each(|value| localise(&mut data.insts, value));
            }
            data.insts.push(inst);
        }
    }

    /// Appends a candidate's instructions, and returns the new value.
    fn copy(&self, candidate: &Candidate, insts: &mut Vec<Inst>, values: &mut PrimaryMap<Value, Class>) -> Value {
        let mut inst = candidate.definition.clone();
        for input in inst.operands[1..].iter_mut().filter_map(|operand| operand.value.as_mut()) {
            if let Some(part) = self.part(*input) {
                *input = self.copy(part, insts, values);
            }
        }
        let result = inst.operands[0].value.as_mut().expect("a candidate has a result");
        let copy = values.push(values[*result]);
        *result = copy;
        insts.push(inst);
        copy
    }
}

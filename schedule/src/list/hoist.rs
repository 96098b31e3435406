//! Moves pure instructions above a branch, into cycles in which an in-order core would wait.
//!
//! The first few of the likeliest successor are tried. Those move that make both paths faster on average, where each
//! also costs a little on the path that does not need it.

use cranelift_entity::SecondaryMap;
use eggress_ir::analysis::edge_probabilities;
use eggress_ir::machine::{Function, Hoist, Inst, Operand};
use eggress_ir::target::{Core, Opcode};
use eggress_ir::{Block, Value};

use super::graph::{Graph, Name};
use super::pressure::Counts;
use super::{HOT, search};
use crate::is_movable;
use crate::survey::Survey;

/// How many instructions on each side of the branch are timed.
const HORIZON: usize = 12;

const MAX_HOISTED: usize = 5;

/// The cycles that an instruction is taken to cost where its result is not used, though it fits in a gap.
const WASTE: f64 = 0.6;

/// A smaller gain in cycles is not worth a longer live range.
const MIN_GAIN: f64 = 0.3;

pub struct Hoister<'a, N> {
    pub function: &'a Function,
    pub survey: &'a Survey,
    pub core: &'a Core,
    pub name: N,
    /// Whether a value should share its register with others, which an earlier definition could prevent.
    pub is_bound: &'a dyn Fn(Value) -> bool,
}

impl<N: Fn(&Operand) -> Option<Name>> Hoister<'_, N> {
    pub fn plan(&self, live_out: &SecondaryMap<Block, Vec<Value>>, limit: Counts) -> Vec<Hoist> {
        let hot = self.survey.layout.cfg.rpo().iter().filter(|&&block| self.survey.layout.weight[block] >= HOT / 4.0);
        let plan = |&block: &Block| {
            let mut room = limit;
            live_out[block].iter().for_each(|&value| room[self.function.values[value].file()] -= 1);
            self.above(block, room)
        };
        hot.filter_map(plan).collect()
    }

    /// What should move up into `block`, at whose end this many registers are free.
    fn above(&self, block: Block, mut room: Counts) -> Option<Hoist> {
        let data = &self.function.blocks[block];
        let edges = data.edges.iter().zip(edge_probabilities(&data.edges));
        let (edge, likelihood) = edges.max_by(|a, b| a.1.total_cmp(&b.1))?;
        if data.terminator().opcode != Opcode::Branch {
            return None;
        }
        let (from, below) = (edge.target, &self.function.blocks[edge.target].insts);
        let (mut positions, mut staying) = (Vec::new(), Vec::new());
        for (position, inst) in below.iter().enumerate().take(HORIZON).take_while(|(_, inst)| inst.clobbers.is_empty())
        {
            let free = inst.defs().next().filter(|&value| !(self.is_bound)(value));
            let room = free.map(|value| &mut room[self.function.values[value].file()]).filter(|room| **room > 0);
            let can_move = is_movable(inst) && !inst.is_rematerialisable() && inst.cost() == 1;
            match room.filter(|_| can_move && !inst.uses().any(|input| staying.contains(&input))) {
                Some(room) if positions.len() < MAX_HOISTED => {
                    *room -= 1;
                    positions.push(position as u32);
                }
                _ => staying.extend(inst.defs()),
            }
        }
        let expected = |count: usize| {
            let (branch, end) = self.time(&data.insts, below, &positions[..count]);
            likelihood * end + (1.0 - likelihood) * (branch + WASTE * count as f64)
        };
        let unmoved = (!positions.is_empty()).then(|| expected(0))?;
        let tried = (1..=positions.len()).map(|count| (count, expected(count)));
        let (count, _) = tried.min_by(|a, b| a.1.total_cmp(&b.1)).filter(|&(_, time)| time + MIN_GAIN < unmoved)?;
        positions.truncate(count);
        Some(Hoist { from, to: block, positions })
    }

    /// When the branch starts, and when what follows it has, if these positions below it move above it.
    fn time(&self, above: &[Inst], below: &[Inst], moved: &[u32]) -> (f64, f64) {
        let (branch, body) = above.split_last().expect("a block has a terminator");
        let body = &body[body.len().saturating_sub(HORIZON)..];
        let rest = (0..).zip(below).take(HORIZON).filter(|(position, _)| !moved.contains(position));
        let mut graph = Graph::new(self.core, true);
        let early = body.iter().chain(moved.iter().map(|&position| &below[position as usize]));
        for inst in early.chain([branch]).chain(rest.map(|(_, inst)| inst)) {
            graph.push(inst, false, &self.name);
        }
        graph.measure();
        search::estimate(&graph, body.len() + moved.len())
    }
}

//! Orders each block for a core's pipeline.
//!
//! A block is timed between the end of its likeliest predecessor and the start of its likeliest successor, so that a
//! loop's next round finds its addresses ready.

mod exact;
mod graph;
mod hoist;
mod lenders;
mod memory;
mod pipeline;
mod pressure;
mod search;
mod setting;

use cranelift_entity::{EntityRef, SecondaryMap};
use eggress_ir::analysis::{Cfg, Frequencies, edge_probabilities};
use eggress_ir::machine::{Constraint, Function, Hoist, Inst, Operand, Order};
use eggress_ir::target::{Class, Core, Opcode, Reg, RegSet};
use eggress_ir::{Block, Effort, Value};
use eggress_solve::{Error, Solver};
use hashbrown::HashMap;

use self::graph::{Graph, Index, Name};
use self::hoist::Hoister;
use self::lenders::{Lenders, Loan};
use self::pressure::{Counts, Demand};
use crate::survey::Survey;
use crate::{BlockBound, Options, Scheduled};

/// How many instructions of each neighbour are timed with a block.
const CONTEXT: usize = 4;

/// How many blocks that only jump are passed on the way to a neighbour.
const MAX_HOPS: usize = 3;

/// A block that runs this often in each call gains more from a register than saving it costs.
const HOT: f64 = 4.0;

/// A shorter block has too few orders to gain from more registers.
const MIN_BORROWER: usize = 8;

/// In a longer block the search would end after the first few choices.
const MAX_SEARCHED: usize = 200;

/// At the most effort, so many of the hot blocks are solved as integer programs, if each is this short.
const MAX_SOLVED: usize = 8;
const MAX_SOLVED_LENGTH: usize = 48;

/// Names below this are registers.
const FIRST_VALUE: Name = Reg::COUNT as Name;

struct Scheduler<'f> {
    function: &'f Function,
    cfg: &'f Cfg,
    frequency: &'f Frequencies,
    core: &'f Core,
    effort: Effort,
}

/// The order of code whose values have no registers yet.
pub fn order_values(
    function: &Function,
    survey: &Survey,
    registers: RegSet,
    options: &Options,
) -> Result<Scheduled, Error> {
    let (names, live_out) = (names(function, survey), survey.live_out(function));
    let (all, unsaved) = limits(function, registers);
    let (cfg, frequency) = (&survey.layout.cfg, &survey.layout.weight);
    let scheduler = Scheduler { function, cfg, frequency, core: options.core(function), effort: options.effort };
    let name = |operand: &Operand| operand.value.map(|value| names[value]).or_else(|| register_name(operand));
    let within = |block: Block, first, borrowed: Counts| {
        let limit = if frequency[block] >= HOT { all } else { unsaved };
        let limit = std::array::from_fn(|file| limit[file] + borrowed[file]);
        Demand::new(function, &function.blocks[block].insts, first, &live_out[block], limit)
    };
    let (mut borrowed, mut lenders) = (SecondaryMap::<Block, Counts>::new(), Lenders::new(function, survey));
    // A core that is out of order renames registers, and gains nothing from more of them.
    for &block in cfg.rpo().iter().filter(|&&block| {
        scheduler.core.in_order && frequency[block] >= HOT && function.blocks[block].insts.len() >= MIN_BORROWER
    }) {
        let room = within(block, 0, Counts::default()).least_room();
        let loans = lenders.offers(block, &live_out[block], room);
        borrowed[block] = scheduler.best_loan(block, loans, name, |first, registers| within(block, first, registers));
    }
    let demand = |block: Block, first| within(block, first, borrowed[block]);
    let mut order = scheduler.order(name, |block, first| Some(demand(block, first)));
    let mut bounds = Vec::new();
    for block in scheduler.worth_solving() {
        let (graph, first, demand) = scheduler.graph(block, name, |first| Some(demand(block, first)));
        let Some(demand) = demand else { continue };
        // Otherwise there must be spills, of which the program knows nothing.
        if demand.fits() {
            let (all, bound) = scheduler.solve(block, &graph, &demand, options.solver)?;
            order.set(block, scheduler.own_part(block, &all, first));
            bounds.push(bound);
        }
    }
    Ok(Scheduled { order, bounds })
}

/// What should move above branches, in code whose values have no registers yet.
pub fn hoists(function: &Function, survey: &Survey, registers: RegSet, options: &Options) -> Vec<Hoist> {
    let names = names(function, survey);
    let mut sharers = HashMap::<Name, u32>::new();
    function.values.keys().for_each(|value| *sharers.entry(names[value]).or_default() += 1);
    let is_bound = &|value: Value| names[value] < FIRST_VALUE || sharers[&names[value]] > 1;
    let name = |operand: &Operand| operand.value.map(|value| names[value]).or_else(|| register_name(operand));
    let hoister = Hoister { function, survey, core: options.core(function), name, is_bound };
    hoister.plan(&survey.live_out(function), limits(function, registers).0)
}

/// The order of code that has its registers and its frame.
pub fn order_registers(function: &Function, cfg: &Cfg, frequency: &Frequencies, options: &Options) -> Order {
    let scheduler = Scheduler { function, cfg, frequency, core: options.core(function), effort: options.effort };
    scheduler.order(register_name, |_, _| None)
}

/// How many values of each class may be live: in all, and without a save.
fn limits(function: &Function, registers: RegSet) -> (Counts, Counts) {
    // Counts say nothing of alignment, so the largest group is left over.
    let vectors = Some(registers & RegSet::VECTORS).filter(|file| !file.is_empty()).unwrap_or(RegSet::VECTORS);
    let spare_vectors = vectors.len().saturating_sub(8) as i32;
    let registers = registers & function.target.allocatable();
    let count = |set: RegSet, class| (set & RegSet::of_class(class)).len() as i32;
    // One register is left over, for the allocator's own copies and constants.
    let all = [count(registers, Class::Int) - 1, count(registers, Class::Float) - 1, spare_vectors];
    let free = (registers & function.target.caller_saved()) - RegSet::of(Reg::RA);
    let unsaved = [count(free, Class::Int), count(free, Class::Float), spare_vectors];
    (all, unsaved)
}

fn register_name(operand: &Operand) -> Option<Name> {
    operand.reg.filter(|&reg| reg != Reg::ZERO).map(|reg| reg.index() as Name)
}

/// Values that should share a register get one name, so that no new overlap between them costs a copy.
fn names(function: &Function, survey: &Survey) -> SecondaryMap<Value, Name> {
    let family = |value: Value| survey.family[value].unwrap_or(value);
    let (mut fixed, mut members) = (SecondaryMap::<Value, Option<Reg>>::new(), SecondaryMap::<Value, u32>::new());
    function.values.keys().for_each(|value| members[family(value)] += 1);
    for operand in function.insts().flat_map(|inst| &inst.operands) {
        if let (Some(value), Constraint::Fixed(reg)) = (operand.value, operand.constraint) {
            fixed[value].get_or_insert(reg);
        }
    }
    let mut names = SecondaryMap::new();
    for value in function.values.keys() {
        names[value] = match fixed[value] {
            Some(reg) if members[family(value)] == 1 => reg.index() as Name,
            _ => FIRST_VALUE + family(value).index() as Name,
        };
    }
    names
}

impl Scheduler<'_> {
    fn order(&self, name: impl Fn(&Operand) -> Option<Name>, demand: impl Fn(Block, usize) -> Option<Demand>) -> Order {
        let mut order = Order::default();
        for &block in self.cfg.rpo() {
            if self.function.blocks[block].insts.len() > 2 {
                let (graph, first, demand) = self.graph(block, &name, |first| demand(block, first));
                let all = search::best_order(&graph, demand.as_ref(), self.work(block));
                order.set(block, self.own_part(block, &all, first));
            }
        }
        order
    }

    /// A block between its neighbours, the position of its first instruction, and the `demand` for that position.
    fn graph(
        &self,
        block: Block,
        name: impl Fn(&Operand) -> Option<Name>,
        demand: impl Fn(Index) -> Option<Demand>,
    ) -> (Graph<'_>, Index, Option<Demand>) {
        let before = self.neighbour(block, Self::likeliest_predecessor);
        let before = &before[before.len().saturating_sub(CONTEXT)..];
        let demand = demand(before.len());
        let mut graph = Graph::new(self.core, !demand.as_ref().is_some_and(Demand::fits_vectors));
        before.iter().for_each(|inst| graph.push(inst, true, &name));
        self.function.blocks[block].insts.iter().for_each(|inst| graph.push(inst, false, &name));
        let after = self.neighbour(block, Self::likeliest_successor);
        after.iter().take(CONTEXT).for_each(|inst| graph.push(inst, true, &name));
        graph.measure();
        (graph, before.len(), demand)
    }

    /// What a block should borrow, if `demand` gives its needs with so many more registers.
    fn best_loan(
        &self,
        block: Block,
        loans: Vec<Loan>,
        name: impl Fn(&Operand) -> Option<Name>,
        demand: impl Fn(Index, Counts) -> Demand,
    ) -> Counts {
        if loans.is_empty() {
            return Counts::default();
        }
        let (graph, first, _) = self.graph(block, name, |first| Some(demand(first, Counts::default())));
        let total =
            |loan: &Loan| search::cycles(&graph, &demand(first, loan.registers)) * self.frequency[block] + loan.price;
        let totals = [Loan::default()].into_iter().chain(loans).map(|loan| (total(&loan), loan.registers));
        totals.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default().1
    }

    /// The block's own order, out of that of its graph.
    fn own_part(&self, block: Block, all: &[Index], first: Index) -> Vec<u32> {
        all[first..][..self.function.blocks[block].insts.len()].iter().map(|&index| (index - first) as u32).collect()
    }

    /// The blocks for the integer program, hottest first.
    fn worth_solving(&self) -> Vec<Block> {
        let suits = |&block: &Block| {
            self.frequency[block] >= HOT && (3..=MAX_SOLVED_LENGTH).contains(&self.function.blocks[block].insts.len())
        };
        let mut blocks: Vec<_> = self.cfg.rpo().iter().copied().filter(suits).collect();
        blocks.sort_by(|&a, &b| self.frequency[b].total_cmp(&self.frequency[a]));
        blocks.truncate(if self.effort == Effort::Max { MAX_SOLVED } else { 0 });
        blocks
    }

    /// The solver's order if that is faster than the list's, and else the list's.
    fn solve(
        &self,
        block: Block,
        graph: &Graph,
        demand: &Demand,
        solver: Solver,
    ) -> Result<(Vec<Index>, BlockBound), Error> {
        let mut position = vec![0; graph.nodes.len()];
        for (new, old) in (0..).zip(search::best_order(graph, Some(demand), self.work(block))) {
            position[old] = new;
        }
        let listed = search::follow(graph, demand, |index| position[index]);
        let solved = exact::solve(graph, demand, &listed.1, solver)?;
        let followed = search::follow(graph, demand, |index| solved.starts[index]);
        let cycles = |(_, starts): &(Vec<Index>, Vec<u32>)| starts[starts.len() - 1] + 1;
        let listed_cycles = cycles(&listed);
        let best = std::cmp::min_by_key(listed, followed, cycles);
        let bound = BlockBound { block, cycles: cycles(&best), listed: listed_cycles, bound: solved.bound + 1 };
        Ok((best.0, bound))
    }

    /// How many more instructions may be placed in search of a better order.
    fn work(&self, block: Block) -> usize {
        let length = self.function.blocks[block].insts.len();
        let per_instruction = match self.effort {
            Effort::Max => 2000,
            _ if length > MAX_SEARCHED => 0,
            _ if self.frequency[block] >= HOT => 100,
            _ => 20,
        };
        per_instruction * length
    }

    /// The instructions of the first block that does more than jump, when `step` is followed from `block`.
    fn neighbour(&self, block: Block, step: fn(&Self, Block) -> Option<Block>) -> &[Inst] {
        let path = std::iter::successors(step(self, block), |&block| step(self, block)).take(MAX_HOPS);
        let mut codes = path.map(|block| &self.function.blocks[block].insts[..]);
        codes.find(|insts| insts[0].opcode != Opcode::J).unwrap_or_default()
    }

    fn likeliest_predecessor(&self, block: Block) -> Option<Block> {
        self.cfg.predecessors(block).max_by(|&a, &b| self.frequency[a].total_cmp(&self.frequency[b]))
    }

    fn likeliest_successor(&self, block: Block) -> Option<Block> {
        let edges = &self.function.blocks[block].edges;
        Some(edges.iter().zip(edge_probabilities(edges)).max_by(|a, b| a.1.total_cmp(&b.1))?.0.target)
    }
}

//! A value that a loop does not change can wait in memory, and lend its register to a faster order of the loop's code.

use eggress_ir::machine::Function;
use eggress_ir::target::Class;
use eggress_ir::{Block, Value};
use hashbrown::HashMap;

use super::pressure::Counts;
use crate::survey::Survey;

/// The numbers of registers that an order is offered, beyond those that the old one needs.
const SPARES: [i32; 2] = [3, 6];

/// The cycles of a reload, or of a spill before a loop with a reload after it.
const CYCLES_IN_MEMORY: f64 = 2.0;

pub struct Lenders<'f> {
    function: &'f Function,
    survey: &'f Survey,
    /// For each loop, how often it reads each value in a call.
    reads: HashMap<Block, HashMap<Value, f64>>,
}

/// Scalar registers that a block could borrow, and the cycles that this costs in each call.
#[derive(Default)]
pub struct Loan {
    pub registers: Counts,
    pub price: f64,
}

impl<'f> Lenders<'f> {
    pub fn new(function: &'f Function, survey: &'f Survey) -> Self {
        Self { function, survey, reads: HashMap::new() }
    }

    /// `room` is the least that the block's old order leaves.
    pub fn offers(&mut self, block: Block, live_out: &[Value], room: Counts) -> Vec<Loan> {
        let files = [Class::Int.file(), Class::Float.file()];
        let is_tight = files.iter().any(|&file| room[file] < SPARES[0]);
        let Some(header) = self.survey.layout.loops.innermost(block).filter(|_| is_tight) else { return Vec::new() };
        let lenders = self.cheapest_first(header, live_out);
        let loan = |spare: i32| {
            let mut loan = Loan::default();
            for &(file, price) in lenders.iter().filter(|(file, _)| files.contains(file)) {
                let has = room[file] + loan.registers[file];
                loan.registers[file] += i32::from(has < spare);
                // What overflows must be spilled under any order.
                loan.price += if (0..spare).contains(&has) { price } else { 0.0 };
            }
            loan
        };
        let mut loans: Vec<Loan> =
            SPARES.map(loan).into_iter().filter(|loan| loan.registers != Counts::default()).collect();
        loans.dedup_by_key(|loan| loan.registers);
        loans
    }

    /// The file and the price of each value that comes from outside the loop.
    fn cheapest_first(&mut self, header: Block, live_out: &[Value]) -> Vec<(usize, f64)> {
        let (function, layout) = (self.function, &self.survey.layout);
        let reads = self.reads.entry(header).or_insert_with(|| {
            let mut reads = HashMap::new();
            for &block in layout.loops.blocks(header) {
                let uses = function.blocks[block].insts.iter().flat_map(|inst| inst.uses());
                uses.for_each(|value| *reads.entry(value).or_default() += layout.weight[block]);
            }
            reads
        });
        let is_outside = |block: Block| !layout.loops.contains(header, block);
        let entries: f64 =
            layout.cfg.predecessors(header).filter(|&from| is_outside(from)).map(|from| layout.weight[from]).sum();
        let invariant = live_out.iter().filter(|&&value| is_outside(layout.block_at(self.survey.birth[value])));
        let price = |value| CYCLES_IN_MEMORY * (entries + reads.get(value).copied().unwrap_or(0.0));
        let mut lenders: Vec<_> = invariant.map(|value| (function.values[*value].file(), price(value))).collect();
        lenders.sort_by(|a, b| a.1.total_cmp(&b.1));
        lenders
    }
}

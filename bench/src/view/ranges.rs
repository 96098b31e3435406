//! Which value each register and spill slot holds on each line of an allocated function.
//!
//! It is found backwards: a use asks for its value in its register, and the demand passes up through moves and block
//! arguments until it meets a definition.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use eggress_ir::analysis::Cfg;
use eggress_ir::machine::{Function, Imm, Inst, Location, Move, Source};
use eggress_ir::{Block, Value};

/// A stretch of lines, within one block, over which a value stays in one place.
pub struct Stay {
    pub location: Location,
    pub value: Value,
    /// The line that puts it there, or the block's label.
    pub first: usize,
    /// The line that reads it last, or the line after the block.
    pub last: usize,
}

/// What a line of the listing shows.
#[derive(Clone, Copy)]
pub enum Line<'a> {
    Label(Block),
    Inst(Block, &'a Inst),
    /// One part of a parallel move.
    Move(&'a Move),
}

pub struct Listing<'a> {
    pub lines: Vec<Line<'a>>,
    pub stays: Vec<Stay>,
}

type Demands = BTreeMap<Location, Value>;

impl<'a> Listing<'a> {
    pub fn new(function: &'a Function) -> Self {
        let mut lines = Vec::new();
        let mut ends = SecondaryMap::<Block, usize>::new();
        for (block, data) in &function.blocks {
            lines.push(Line::Label(block));
            for inst in &data.insts {
                match &inst.imm {
                    Imm::Moves(moves) => lines.extend(moves.iter().map(Line::Move)),
                    _ => lines.push(Line::Inst(block, inst)),
                }
            }
            ends[block] = lines.len();
        }
        let cfg = Cfg::new(&function.blocks);
        let mut demands = SecondaryMap::<Block, Demands>::new();
        loop {
            let (mut stays, mut grew) = (Vec::new(), false);
            for &block in cfg.rpo().iter().rev() {
                let at_start = walk(function, block, ends[block], &demands, &mut stays);
                grew |= at_start.len() > demands[block].len();
                demands[block] = at_start;
            }
            if !grew {
                return Self { lines, stays };
            }
        }
    }
}

/// Appends the block's stays, and returns what it demands at its start. `end` is the line after it.
fn walk(
    function: &Function,
    block: Block,
    end: usize,
    demands: &SecondaryMap<Block, Demands>,
    stays: &mut Vec<Stay>,
) -> Demands {
    let data = &function.blocks[block];
    // Each value that is still wanted, with the line of its last use.
    let mut open = BTreeMap::<Location, (Value, usize)>::new();
    for edge in &data.edges {
        let params = &function.blocks[edge.target].params;
        let passed = |value| params.iter().position(|&param| param == value).map_or(value, |index| edge.args[index]);
        open.extend(demands[edge.target].iter().map(|(&location, &value)| (location, (passed(value), end))));
    }
    let mut line = end;
    for inst in data.insts.iter().rev() {
        let mut wanted = Vec::new();
        if let Imm::Moves(moves) = &inst.imm {
            for Move { to, from } in moves.iter().rev() {
                line -= 1;
                let Some((value, last)) = open.remove(to) else { continue };
                stays.push(Stay { location: *to, value, first: line, last });
                if let Source::At(from) = from {
                    wanted.push((*from, value, line));
                }
            }
        } else {
            line -= 1;
            for operand in &inst.operands {
                let Some((value, location)) = operand.value.zip(operand.reg.map(Location::Reg)) else { continue };
                if operand.is_def() {
                    let last = open.remove(&location).map_or(line, |(_, last)| last);
                    stays.push(Stay { location, value, first: line, last });
                } else {
                    wanted.push((location, value, line));
                }
            }
        }
        for (location, value, line) in wanted {
            open.entry(location).or_insert((value, line));
        }
    }
    stays.extend(open.iter().map(|(&location, &(value, last))| Stay { location, value, first: line - 1, last }));
    open.into_iter().map(|(location, (value, _))| (location, value)).collect()
}

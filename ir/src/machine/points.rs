//! Numbers the points of a function, and says what each weighs.
//!
//! Blocks follow each other in reverse postorder. Each instruction has three points: read, across and write. A block
//! opens with a `receive`, real or imagined, whose write point is the block's entry.

use std::ops::Range;

use cranelift_entity::SecondaryMap;

use super::{Function, Inst};
use crate::analysis::{Cfg, Dominators, Loops, frequencies};
use crate::target::Opcode;
use crate::{Block, Objective};

/// A moment in a function. Each instruction has [`STEP`] of them.
pub type Point = usize;
/// A stretch of such moments.
pub type Points = Range<Point>;

/// How far an instruction's other points, and the next instruction, lie from its read point.
pub const ACROSS: usize = 1;
/// The point within an instruction at which it writes its results.
pub const WRITE: usize = 2;
/// How many points an instruction has.
pub const STEP: usize = 3;

/// Code that seems never to run still takes room, and the estimate may be wrong.
const MIN_WEIGHT: f64 = 1e-3;

/// Layout jumps past a block that holds only its `j`, so moves there share the cost of a jump.
pub const TRAMPOLINE_FACTOR: f64 = 1.5;

/// The read point of the instruction that a point belongs to.
pub fn read_of(point: Point) -> Point {
    point - point % STEP
}

/// A function's points, with the analyses that allocation needs.
pub struct Numbering {
    /// Its control flow.
    pub cfg: Cfg,
    /// Its dominator tree.
    pub dominators: Dominators,
    /// Its loops.
    pub loops: Loops,
    /// From each block's entry to its last point.
    pub points: SecondaryMap<Block, Points>,
    /// What an instruction costs in each block.
    pub weight: SecondaryMap<Block, f64>,
    /// The block of each instruction.
    steps: Vec<Block>,
}

impl Numbering {
    /// Numbers a function's points, and weighs its blocks for the objective.
    pub fn new(function: &Function, objective: Objective) -> Self {
        let cfg = Cfg::new(&function.blocks);
        let loops = Loops::new(&cfg);
        let dominators = Dominators::new(&cfg);
        let mut weight = match objective {
            Objective::Speed => frequencies(&function.blocks, &cfg, &loops),
            Objective::Size => SecondaryMap::with_default(1.0),
        };
        let (mut points, mut steps) = (SecondaryMap::new(), Vec::new());
        for &block in cfg.rpo() {
            let data = &function.blocks[block];
            let entry = steps.len() * STEP + WRITE;
            steps.resize(steps.len() + data.insts.len() + usize::from(data.insts[0].opcode != Opcode::Receive), block);
            points[block] = entry..steps.len() * STEP;

            let source = if let [(source, _)] = cfg.incoming(block) { Some(*source) } else { None };
            weight[block] = weight[block].max(MIN_WEIGHT);
            let only_jumps = data.insts.len() == 1 && data.terminator().opcode == Opcode::J;
            if only_jumps && source.is_some_and(|source| function.blocks[source].edges.len() > 1) {
                weight[block] *= TRAMPOLINE_FACTOR;
            }
        }
        Self { cfg, dominators, loops, points, weight, steps }
    }

    /// How many points there are.
    pub fn point_count(&self) -> usize {
        self.steps.len() * STEP
    }

    /// The block that a point is in.
    pub fn block_at(&self, point: Point) -> Block {
        self.steps[point / STEP]
    }

    /// What an instruction costs at a point.
    pub fn weight_at(&self, point: Point) -> f64 {
        self.weight[self.block_at(point)]
    }

    /// The read point of each of a block's `count` instructions.
    pub fn reads(&self, block: Block, count: usize) -> impl Iterator<Item = Point> + use<> {
        let end = self.points[block].end;
        (end - count * STEP..end).step_by(STEP)
    }

    /// Every instruction with its read point, in order.
    pub fn insts<'a>(&'a self, function: &'a Function) -> impl Iterator<Item = (Point, &'a Inst)> {
        self.cfg.rpo().iter().flat_map(|&block| {
            let insts = &function.blocks[block].insts;
            self.reads(block, insts.len()).zip(insts)
        })
    }

    /// The block and the index of the instruction at a point.
    pub fn locate(&self, function: &Function, point: Point) -> (Block, usize) {
        let block = self.block_at(point);
        (block, function.blocks[block].insts.len() - (self.points[block].end - read_of(point)) / STEP)
    }

    /// The instruction that a point belongs to.
    pub fn inst_at<'a>(&self, function: &'a Function, point: Point) -> &'a Inst {
        let (block, index) = self.locate(function, point);
        &function.blocks[block].insts[index]
    }

    /// Where the moves of an edge go: at the end of a `j`'s block, or else at the entry of the target.
    pub fn edge_site(&self, function: &Function, source: Block, target: Block) -> Point {
        match function.blocks[source].terminator().opcode {
            Opcode::J => self.points[source].end - 1,
            _ => self.points[target].start,
        }
    }
}

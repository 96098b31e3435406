//! Numbers the points of a function, and says what each weighs.
//!
//! Blocks follow each other in reverse postorder. Each instruction has three points: read, across and write. A block
//! opens with a `receive`, real or imagined, whose write point is the block's entry.

use std::ops::Range;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use eggress_ir::analysis::{Cfg, Dominators, Loops, frequencies};
use eggress_ir::machine::{Function, Inst};
use eggress_ir::target::Opcode;
use eggress_ir::{Block, BlockData, ENTRY, Objective};

pub type Point = usize;
pub type Points = Range<Point>;

/// How far an instruction's other points, and the next instruction, lie from its read point.
pub const ACROSS: usize = 1;
pub const WRITE: usize = 2;
pub const STEP: usize = 3;

/// Code that seems never to run still takes room, and the estimate may be wrong.
const MIN_WEIGHT: f64 = 1e-3;

/// Layout jumps past a block that holds only its `j`, so moves there share the cost of a jump.
const TRAMPOLINE_FACTOR: f64 = 1.5;

/// Saving registers later is worth a decision of its own only where this much less often is enough.
const ZONE_RATIO: f64 = 0.75;

/// The read point of the instruction that a point belongs to.
pub fn read_of(point: Point) -> Point {
    point - point % STEP
}

/// A subtree of the dominator tree, at whose head callee-saved registers can be saved. Parents come first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Zone(u32);
entity_impl!(Zone, "zone");

pub struct ZoneData {
    pub parent: Option<Zone>,
    pub weight: f64,
}

pub struct Layout {
    pub cfg: Cfg,
    pub dominators: Dominators,
    pub loops: Loops,
    pub zones: PrimaryMap<Zone, ZoneData>,
    /// From each block's entry to its last point.
    pub points: SecondaryMap<Block, Points>,
    pub weight: SecondaryMap<Block, f64>,
    zone: SecondaryMap<Block, Zone>,
    /// The block of each instruction.
    steps: Vec<Block>,
}

impl Layout {
    pub fn new(function: &Function, objective: Objective) -> Self {
        let cfg = Cfg::new(&function.blocks);
        let loops = Loops::new(&cfg);
        let dominators = Dominators::new(&cfg);
        let mut weight = match objective {
            Objective::Speed => frequencies(&function.blocks, &cfg, &loops),
            Objective::Size => SecondaryMap::with_default(1.0),
        };
        let (mut points, mut steps) = (SecondaryMap::new(), Vec::new());
        let (mut zones, mut zone) = (PrimaryMap::new(), SecondaryMap::new());
        zones.push(ZoneData { parent: None, weight: 1.0 });
        for &block in cfg.rpo() {
            let data = &function.blocks[block];
            let entry = steps.len() * STEP + WRITE;
            steps.resize(steps.len() + data.insts.len() + usize::from(!receives(data)), block);
            points[block] = entry..steps.len() * STEP;

            let source = if let [(source, _)] = cfg.incoming(block) { Some(*source) } else { None };
            weight[block] = weight[block].max(MIN_WEIGHT);
            let only_jumps = data.insts.len() == 1 && data.terminator().opcode == Opcode::J;
            if only_jumps && source.is_some_and(|source| function.blocks[source].edges.len() > 1) {
                weight[block] *= TRAMPOLINE_FACTOR;
            }
            let parent = zone[dominators.parent(block).unwrap_or(ENTRY)];
            let is_head =
                source.is_some() && loops.depth(block) == 0 && weight[block] < ZONE_RATIO * zones[parent].weight;
            zone[block] =
                if is_head { zones.push(ZoneData { parent: Some(parent), weight: weight[block] }) } else { parent };
        }
        Self { cfg, dominators, loops, zones, points, weight, zone, steps }
    }

    pub fn point_count(&self) -> usize {
        self.steps.len() * STEP
    }

    pub fn block_at(&self, point: Point) -> Block {
        self.steps[point / STEP]
    }

    pub fn weight_at(&self, point: Point) -> f64 {
        self.weight[self.block_at(point)]
    }

    pub fn zone_at(&self, point: Point) -> Zone {
        self.zone[self.block_at(point)]
    }

    /// A zone and those around it. Weights fall geometrically, so there are few.
    pub fn enclosing(&self, zone: Zone) -> impl Iterator<Item = Zone> + '_ {
        std::iter::successors(Some(zone), |&zone| self.zones[zone].parent)
    }

    /// The innermost zone around two.
    pub fn common_zone(&self, mut a: Zone, mut b: Zone) -> Zone {
        while a != b {
            (a, b) = (a.min(b), self.zones[a.max(b)].parent.unwrap_or_default());
        }
        a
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

pub fn receives(block: &BlockData<Inst>) -> bool {
    block.insts[0].opcode == Opcode::Receive
}

//! The points of a function, and the zones in which callee-saved registers can be saved.

use std::ops::Deref;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use eggress_ir::machine::Function;
use eggress_ir::machine::points::Numbering;
pub use eggress_ir::machine::points::{ACROSS, Point, Points, STEP, WRITE, read_of};
use eggress_ir::{Block, ENTRY, Objective};

/// Saving registers later is worth a decision of its own only where this much less often is enough.
const ZONE_RATIO: f64 = 0.75;

const ARGUMENTS_PER_INSTRUCTION: usize = 16;

/// A subtree of the dominator tree, at whose head callee-saved registers can be saved. Parents come first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Zone(u32);
entity_impl!(Zone, "zone");

pub struct ZoneData {
    pub parent: Option<Zone>,
    pub weight: f64,
}

pub struct Layout {
    numbering: Numbering,
    /// In instructions, counting one for each block's entry and for every few arguments of edges.
    pub size: usize,
    pub zones: PrimaryMap<Zone, ZoneData>,
    zone: SecondaryMap<Block, Zone>,
}

impl Deref for Layout {
    type Target = Numbering;

    fn deref(&self) -> &Numbering {
        &self.numbering
    }
}

impl Layout {
    pub fn new(function: &Function, objective: Objective) -> Self {
        let numbering = Numbering::new(function, objective);
        let Numbering { cfg, dominators, loops, weight, .. } = &numbering;
        let (mut zones, mut zone) = (PrimaryMap::new(), SecondaryMap::new());
        zones.push(ZoneData { parent: None, weight: 1.0 });
        for &block in cfg.rpo() {
            let parent = zone[dominators.parent(block).unwrap_or(ENTRY)];
            let is_head = cfg.incoming(block).len() == 1
                && loops.depth(block) == 0
                && weight[block] < ZONE_RATIO * zones[parent].weight;
            zone[block] =
                if is_head { zones.push(ZoneData { parent: Some(parent), weight: weight[block] }) } else { parent };
        }
        let arguments: usize =
            function.blocks.values().flat_map(|block| &block.edges).map(|edge| edge.args.len()).sum();
        Self { size: numbering.point_count() / STEP + arguments / ARGUMENTS_PER_INSTRUCTION, numbering, zones, zone }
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
}

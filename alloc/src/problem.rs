//! Everything that placement and assignment need to know about one register file of one function.

use cranelift_entity::{EntityRef, SecondaryMap};
use eggress_ir::Value;
use eggress_ir::machine::{Function, Inst};
use eggress_ir::target::{Class, Reg, RegSet};

use crate::cost::{self, FIXED_USE_LUCK, Price, Storing};
use crate::layout::{Layout, Point, Points};
use crate::liveness::{Birth, Liveness, RangeId, Target, Transfer};
use crate::operands::Blocked;
use crate::sets::Partition;
use crate::{Error, Options, Weights};

pub struct Problem<'a> {
    pub function: &'a Function,
    pub layout: &'a Layout,
    pub blocked: &'a Blocked,
    pub options: &'a Options,
    pub class: Class,
    pub live: Liveness,
    pub weights: Weights,
    /// The allocatable registers of the file.
    pub registers: RegSet,
    /// Those of them that cost a save.
    pub saved: RegSet,
    /// What it costs to rematerialise each constant.
    remat: SecondaryMap<Value, Option<f64>>,
}

impl<'a> Problem<'a> {
    pub fn new(
        function: &'a Function,
        layout: &'a Layout,
        blocked: &'a Blocked,
        options: &'a Options,
        class: Class,
    ) -> Result<Self, Error> {
        let target = function.target;
        let live = Liveness::new(function, layout, class)?;
        let registers = options.registers & target.allocatable() & RegSet::of_class(class);
        let ra = if blocked.clobbers_ra { RegSet::EMPTY } else { RegSet::of(Reg::RA) };
        let mut remat = SecondaryMap::new();
        for range in live.ranges.values().filter(|range| range.birth == Birth::Constant) {
            remat[range.value] =
                Some(cost::rematerialisation(layout.inst_at(function, range.points.start), target, options.objective));
        }
        let (weights, saved) = (cost::weights(options, target, class), registers & (target.callee_saved() | ra));
        let problem = Self { function, layout, blocked, options, class, live, weights, registers, saved, remat };
        problem.check_room()?;
        Ok(problem)
    }

    /// Refuses an instruction whose operands alone do not fit. Every other function can be allocated.
    fn check_room(&self) -> Result<(), Error> {
        let mut needed = vec![0; self.layout.point_count()];
        for point in self.live.ranges.keys().flat_map(|range| self.required(range)).flatten() {
            needed[point] += 1;
        }
        let Some(point) = (0..needed.len()).find(|&point| needed[point] > self.open(point).len()) else {
            return Ok(());
        };
        let opcode = self.inst_at(point).opcode.name();
        Err(Error::TooFewRegisters {
            opcode,
            class: self.class,
            needed: needed[point],
            available: self.open(point).len(),
        })
    }

    pub fn inst_at(&self, point: Point) -> &'a Inst {
        self.layout.inst_at(self.function, point)
    }

    /// Part of a variable's name: the value, the block, and how far the point lies from the block's entry.
    pub fn describe(&self, range: RangeId, point: Point) -> String {
        let (value, block) = (self.live.ranges[range].value, self.layout.block_at(point));
        format!("v{}_b{}_p{}", value.index(), block.index(), point - self.layout.points[block].start)
    }

    /// The stretches of a range, in order, at which the value must be in a register that allocation chooses.
    pub fn required(&self, id: RangeId) -> impl Iterator<Item = Points> + '_ {
        let range = &self.live.ranges[id];
        let def = (range.birth == Birth::Def).then(|| range.points.start..range.after_birth());
        let uses = self.live.touches(id).iter().filter(|touch| touch.is_operand);
        def.into_iter().chain(uses.map(|touch| touch.point..touch.point + 1))
    }

    /// The registers that can hold values at a point.
    pub fn open(&self, point: Point) -> RegSet {
        self.registers - self.blocked.registers[point]
    }

    /// How many of the open registers need no save.
    pub fn unsaved_room(&self, point: Point) -> usize {
        (self.open(point) - self.saved).len()
    }

    /// How many registers the instruction itself forces to be saved.
    pub fn forced_saves(&self, point: Point) -> usize {
        (self.saved & self.blocked.registers[point]).len()
    }

    pub fn is_constant(&self, range: RangeId) -> bool {
        self.remat[self.live.ranges[range].value].is_some()
    }

    /// Nothing can follow a terminator, so what it defines is stored only on its edges.
    pub fn can_store(&self, id: RangeId) -> bool {
        let range = &self.live.ranges[id];
        let block_end = self.layout.points[self.layout.block_at(range.points.start)].end;
        !self.is_constant(id) && range.after_birth() < block_end
    }

    pub fn save_cost(&self) -> f64 {
        self.weights.load + self.weights.store
    }

    /// The price of changing a value's place within a block.
    pub fn price_at(&self, range: RangeId, site: Point) -> Price {
        let weight = self.layout.weight_at(site);
        let restore = self.remat[self.live.ranges[range].value].unwrap_or(self.weights.load);
        Price {
            copy: weight * self.weights.copy.min(restore),
            restore: weight * restore,
            store: weight * self.weights.store,
            luck: 1.0,
            storing: Storing::Never,
        }
    }

    pub fn price(&self, transfer: &Transfer) -> Price {
        let price = self.price_at(transfer.from, transfer.site);
        let Target::Range(to) = transfer.to else { return Price { luck: FIXED_USE_LUCK, ..price } };
        let storing = match self.live.ranges[to].birth {
            Birth::LiveIn | Birth::Param if transfer.is_heir && !self.is_constant(transfer.from) => Storing::SameSlot,
            Birth::Param => Storing::OtherSlot,
            _ => Storing::Never,
        };
        Price { luck: f64::from(transfer.is_heir), storing, ..price }
    }

    /// Joins each value with its heirs.
    pub fn families(&self) -> Partition {
        let mut families = Partition::new(self.function.values.len());
        for transfer in self.live.transfers.iter().filter(|transfer| transfer.is_heir) {
            if let Target::Range(to) = transfer.to {
                families.unite(self.live.ranges[transfer.from].value.index(), self.live.ranges[to].value.index());
            }
        }
        families
    }
}

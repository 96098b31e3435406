//! Lets a library user supply the placement alone, and holds it to the model's rules.

use cranelift_entity::SecondaryMap;
use eggress_ir::machine::Function;
use eggress_ir::machine::points::{Numbering, Point, Points};
use eggress_ir::target::Class;
use eggress_ir::{Block, Value};

use super::Placement;
use crate::Error;
use crate::cost::Bank;
use crate::layout::STEP;
use crate::liveness::RangeId;
use crate::problem::Problem;

/// A placement of one register file of one function, in the making.
///
/// At first a value is in a register only where it is an operand, and stored or rematerialised everywhere else. That is
/// a valid placement, and each [`hold`](Self::hold) keeps it within the registers.
pub struct Draft<'a> {
    problem: &'a Problem<'a>,
    /// For each of a range's points.
    banks: SecondaryMap<RangeId, Vec<Option<Bank>>>,
    stored: SecondaryMap<RangeId, bool>,
    /// How many values are volatile, and preserved, at each point.
    held: Vec<[usize; 2]>,
}

impl<'a> Draft<'a> {
    pub(crate) fn by(problem: &'a Problem<'a>, place: impl Fn(&mut Draft)) -> Result<Placement, Error> {
        let mut draft = Self::new(problem);
        place(&mut draft);
        draft.finish()
    }

    fn new(problem: &'a Problem<'a>) -> Self {
        let held = vec![[0; 2]; problem.layout.point_count()];
        let mut draft = Self { problem, banks: SecondaryMap::new(), stored: SecondaryMap::new(), held };
        for (id, range) in problem.live.ranges.iter() {
            draft.banks[id] = vec![None; range.points.len()];
            for points in problem.required(id) {
                let fits = points.clone().all(|point| draft.fits(id, point, Bank::Volatile));
                points.for_each(|point| draft.set(id, point, if fits { Bank::Volatile } else { Bank::Preserved }));
            }
        }
        draft
    }

    /// The function that is being allocated.
    pub fn function(&self) -> &'a Function {
        self.problem.function
    }

    /// The register class that is being placed.
    pub fn class(&self) -> Class {
        self.problem.class
    }

    /// The function's points, loops and weights.
    pub fn points(&self) -> &'a Numbering {
        self.problem.layout
    }

    /// Where a value is live, with one stretch for each block. There is none for a value of the other file.
    pub fn live(&self, value: Value) -> Vec<Points> {
        let live = &self.problem.live;
        live.ranges_of(value).map(|id| live.ranges[id].points.clone()).collect()
    }

    /// Keeps a value in a bank at those of these points at which it is live, if there is room at them all.
    ///
    /// A move stands only before a read point, so a stay must start at one or at the start of a live stretch. The point
    /// at which a fixed definition is born is not for placement to decide, and is passed over.
    pub fn hold(&mut self, value: Value, stretches: &[Points], bank: Bank) -> bool {
        let live = &self.problem.live;
        let mut points = Vec::new();
        for id in live.ranges_of(value) {
            let free = live.ranges[id].free_points();
            let within = stretches.iter().flat_map(|stretch| stretch.start.max(free.start)..stretch.end.min(free.end));
            points.extend(within.map(|point| (id, point)));
        }
        let fits = points.iter().all(|&(id, point)| self.fits(id, point, bank));
        if fits {
            points.into_iter().for_each(|(id, point)| self.set(id, point, bank));
        }
        fits
    }

    /// Keeps a value stored in a block, which can spare a store further on. It is stored anyway where it is absent.
    pub fn store(&mut self, value: Value, block: Block) {
        if let Some(id) = self.problem.live.range_in(value, &self.problem.layout.points[block]) {
            self.stored[id] = true;
        }
    }

    fn fits(&self, id: RangeId, point: Point, bank: Bank) -> bool {
        let problem = self.problem;
        let mut held = self.held[point];
        if let Some(old) = self.banks[id][point - problem.live.ranges[id].points.start] {
            held[old as usize] -= 1;
        }
        held[bank as usize] += 1;
        let ([volatile, preserved], open) = (held, problem.open(point));
        volatile + preserved <= open.len()
            && preserved <= (open & problem.saved).len()
            && (!problem.blocked.clobbering[point] || volatile <= problem.unsaved_room(point))
    }

    fn set(&mut self, id: RangeId, point: Point, bank: Bank) {
        if let Some(old) = self.banks[id][point - self.problem.live.ranges[id].points.start].replace(bank) {
            self.held[point][old as usize] -= 1;
        }
        self.held[point][bank as usize] += 1;
    }

    fn finish(self) -> Result<Placement, Error> {
        let problem = self.problem;
        let mut placement = Placement::default();
        for (id, range) in problem.live.ranges.iter() {
            let refuse = |fault: String| Error::Placement(format!("the placement of {} {fault}", range.value));
            let (banks, mut is_stored) = (&self.banks[id], self.stored[id]);
            for point in range.free_points() {
                let index = point - range.points.start;
                let Some(bank) = banks[index] else {
                    is_stored = true;
                    continue;
                };
                if index > 0 && point % STEP != 0 && banks[index - 1] != Some(bank) {
                    return Err(refuse(format!("enters a bank within an instruction, at point {point}")));
                }
                placement.stays[id].push(point..point + 1, bank);
            }
            placement.stored[id] = is_stored && problem.can_store(id);
        }
        Ok(placement)
    }
}

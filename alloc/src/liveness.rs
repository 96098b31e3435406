//! The live ranges of one register file's values, and the transfers between them.
//!
//! Each value is traced backwards from its uses, so the work is in proportion to the result.

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use eggress_ir::machine::{Constraint, Function, Role};
use eggress_ir::target::{Class, Reg};
use eggress_ir::{Block, ENTRY, Value};

use crate::Error;
use crate::layout::{Layout, Point, Points, STEP, WRITE, read_of};
use crate::operands::{Need, need, pinned};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RangeId(u32);
entity_impl!(RangeId, "range");

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Birth {
    LiveIn,
    Param,
    Fixed(Reg),
    Def,
    /// A definition that can be dropped and rematerialised.
    Constant,
}

/// Where one value is live in one block.
pub struct LiveRange {
    pub value: Value,
    pub points: Points,
    pub birth: Birth,
    touches: Range<usize>,
}

impl LiveRange {
    /// The points at which placement decides: all but the birth of a fixed definition.
    pub fn free_points(&self) -> Points {
        self.points.start + usize::from(matches!(self.birth, Birth::Fixed(_)))..self.points.end
    }

    /// The first point after the instruction or the entry at which the range starts.
    pub fn after_birth(&self) -> Point {
        read_of(self.points.start) + STEP
    }

    /// Whether an instruction computes the value here, so that storing it takes a move after that instruction.
    pub fn is_computed(&self) -> bool {
        matches!(self.birth, Birth::Fixed(_) | Birth::Def)
    }
}

/// A point at which a value is read.
#[derive(Clone, Copy)]
pub struct Touch {
    pub point: Point,
    /// An instruction reads it, so it must be in a register. Otherwise it is the source of a transfer.
    pub is_operand: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    /// The start of a range: of the same value after an edge, of a parameter, or of a tied definition.
    Range(RangeId),
    /// A fixed use.
    Reg(Reg),
}

pub struct Transfer {
    pub from: RangeId,
    pub source: Point,
    pub to: Target,
    /// Where its move would stand.
    pub site: Point,
    /// The target can take over the source's register and slot.
    pub is_heir: bool,
}

#[derive(Default)]
pub struct Liveness {
    /// A value's ranges are adjacent, and the first holds its birth.
    pub ranges: PrimaryMap<RangeId, LiveRange>,
    pub transfers: Vec<Transfer>,
    of_value: SecondaryMap<Value, Range<usize>>,
    touches: Vec<Touch>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reader {
    Operand,
    Fixed(Reg),
    /// The operand number, and the definition.
    Tied(usize, Value),
    /// The target, the parameter's number, and the parameter.
    Param(Block, usize, Value),
}

type Births = SecondaryMap<Value, Option<(Birth, Point)>>;
type Use = (Value, Point, Reader);

impl Liveness {
    pub fn new(function: &Function, layout: &Layout, class: Class) -> Result<Self, Error> {
        let (births, uses) = births_and_uses(function, layout, class);
        let mut live = Self::default();
        // The range of the value in hand in each block, where it is not stale.
        let mut in_block = SecondaryMap::<Block, Option<RangeId>>::new();
        // Transfers to parameters and tied definitions, whose ranges may come later.
        let mut handovers = Vec::new();
        let mut rest = &uses[..];
        for value in function.values.keys() {
            let own;
            (own, rest) = rest.split_at(rest.iter().take_while(|used| used.0 == value).count());
            let Some((birth, start)) = births[value] else {
                if own.is_empty() {
                    continue;
                }
                return Err(undefined(value));
            };
            if birth != Birth::Param || !own.is_empty() {
                live.trace(function, layout, &mut in_block, (value, birth, start), own)?;
                live.record_uses(layout, &in_block, own, &mut handovers);
            }
        }
        let mut taken = None;
        for (from, source, site, is_free, to) in handovers {
            if let Some(to) = live.ranges_of(to).next() {
                let is_heir = is_free && taken.replace((from, site)) != Some((from, site));
                live.transfers.push(Transfer { from, source, to: Target::Range(to), site, is_heir });
            }
        }
        Ok(live)
    }

    pub fn ranges_of(&self, value: Value) -> impl Iterator<Item = RangeId> + use<> {
        self.of_value[value].clone().map(RangeId::new)
    }

    pub fn range_at(&self, value: Value, point: Point) -> Option<RangeId> {
        self.ranges_of(value).find(|&id| self.ranges[id].points.contains(&point))
    }

    /// A value's range in the block that has these points.
    pub fn range_in(&self, value: Value, block: &Points) -> Option<RangeId> {
        self.ranges_of(value).find(|&id| block.contains(&self.ranges[id].points.start))
    }

    /// The range that holds a value's birth.
    pub fn birth_of(&self, value: Value) -> &LiveRange {
        &self.ranges[RangeId::new(self.of_value[value].start)]
    }

    /// In order of their points.
    pub fn touches(&self, range: RangeId) -> &[Touch] {
        &self.touches[self.ranges[range].touches.clone()]
    }

    /// Adds a value's ranges, and the transfers that carry it over edges.
    fn trace(
        &mut self,
        function: &Function,
        layout: &Layout,
        in_block: &mut SecondaryMap<Block, Option<RangeId>>,
        (value, birth, start): (Value, Birth, Point),
        uses: &[Use],
    ) -> Result<(), Error> {
        let first = self.ranges.push(LiveRange { value, points: start..read_of(start) + STEP, birth, touches: 0..0 });
        in_block[layout.block_at(start)] = Some(first);
        let mut reach = |ranges: &mut PrimaryMap<RangeId, LiveRange>, point: Point| {
            let block = layout.block_at(point);
            let id = in_block[block].filter(|&id| id >= first).unwrap_or_else(|| {
                let entry = layout.points[block].start;
                ranges.push(LiveRange { value, points: entry..entry, birth: Birth::LiveIn, touches: 0..0 })
            });
            in_block[block] = Some(id);
            ranges[id].points.end = ranges[id].points.end.max(point + 1);
            id
        };
        for &(_, point, _) in uses {
            if reach(&mut self.ranges, point) == first && point < start {
                return Err(undefined(value));
            }
        }
        let mut next = first.index() + 1;
        while next < self.ranges.len() {
            let to = RangeId::new(next);
            let block = layout.block_at(self.ranges[to].points.start);
            if block == ENTRY {
                return Err(undefined(value));
            }
            for above in layout.cfg.predecessors(block) {
                let (source, site) = (layout.points[above].end - 1, layout.edge_site(function, above, block));
                let from = reach(&mut self.ranges, source);
                self.transfers.push(Transfer { from, source, to: Target::Range(to), site, is_heir: true });
            }
            next += 1;
        }
        self.of_value[value] = first.index()..next;
        Ok(())
    }

    fn record_uses(
        &mut self,
        layout: &Layout,
        in_block: &SecondaryMap<Block, Option<RangeId>>,
        uses: &[Use],
        handovers: &mut Vec<(RangeId, Point, Point, bool, Value)>,
    ) {
        for &(value, point, reader) in uses {
            let from = in_block[layout.block_at(point)].expect("each use was traced");
            let range = &mut self.ranges[from];
            if range.touches.is_empty() {
                range.touches = self.touches.len()..self.touches.len();
            }
            range.touches.end += 1;
            self.touches.push(Touch { point, is_operand: reader == Reader::Operand });
            match reader {
                Reader::Operand => {}
                Reader::Fixed(reg) => {
                    let to = Target::Reg(reg);
                    self.transfers.push(Transfer { from, source: point, to, site: point + 1, is_heir: false });
                }
                Reader::Tied(_, def) => handovers.push((from, point, point + 1, range.points.end == point + 1, def)),
                Reader::Param(target, _, param) => {
                    let there = in_block[target].map(|id| &self.ranges[id]);
                    let lives_on = there.is_some_and(|range| (range.value, range.birth) == (value, Birth::LiveIn));
                    handovers.push((from, point, point, !lives_on, param));
                }
            }
        }
    }
}

fn undefined(value: Value) -> Error {
    Error::Internal(format!("{value} is used where it may have no definition"))
}

/// Each value's birth, and the distinct uses in order of value and point.
fn births_and_uses(function: &Function, layout: &Layout, class: Class) -> (Births, Vec<Use>) {
    let mut births = SecondaryMap::with_capacity(function.values.len());
    let mut uses = Vec::new();
    let in_class = |value: &Value| function.values[*value] == class;
    for (read, inst) in layout.insts(function) {
        for (index, operand) in inst.operands.iter().enumerate() {
            let Some(value) = operand.value.filter(in_class) else { continue };
            if !operand.is_def() {
                uses.extend(match need(inst, operand) {
                    Need::Any => Some((value, read, Reader::Operand)),
                    Need::Fixed(reg) => Some((value, read - 1, Reader::Fixed(reg))),
                    Need::Tied(def) => inst.operands[def].value.map(|to| (value, read - 1, Reader::Tied(def, to))),
                });
                continue;
            }
            let is_tied = || inst.operands.iter().any(|other| other.constraint == Constraint::Tied(index as u8));
            births[value] = Some(match pinned(operand) {
                Some(reg) => (Birth::Fixed(reg), read + WRITE),
                None if inst.is_rematerialisable() => (Birth::Constant, read + WRITE),
                None if operand.role == Role::EarlyDef || is_tied() => (Birth::Def, read),
                None => (Birth::Def, read + WRITE),
            });
        }
    }
    for &block in layout.cfg.rpo() {
        let (data, points) = (&function.blocks[block], &layout.points[block]);
        for param in data.params.iter().copied().filter(in_class) {
            births[param] = Some((Birth::Param, points.start));
        }
        for edge in &data.edges {
            for (index, (&arg, &param)) in edge.args.iter().zip(&function.blocks[edge.target].params).enumerate() {
                if in_class(&arg) {
                    uses.push((arg, points.end - 1, Reader::Param(edge.target, index, param)));
                }
            }
        }
    }
    uses.sort_unstable();
    uses.dedup();
    (births, uses)
}

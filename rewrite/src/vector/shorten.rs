//! Gives an instruction that works on every lane the length of its users, if they all have the same and read no further.
//! That spares `vsetvli`. Demands flow backwards, also round loops, until nothing changes.

use cranelift_entity::SecondaryMap;
use eggress_ir::analysis::{Cfg, Dominators};
use eggress_ir::rvv::{Kind, Length, Rvv, Trait};
use eggress_ir::typed::{Builder, Calc, Function, Inst, Op};
use eggress_ir::{Block, Edge, Value};

use super::{Count, Sources};
use crate::flow::Aliases;

/// The lanes of a value that its users read.
#[derive(Clone, Copy, Default, PartialEq)]
enum Demand {
    #[default]
    None,
    /// As many as this length gives at this ratio, each of so many bits.
    Leading(Count, i8, u32),
    All,
}

/// A block, and how many of its instructions have run.
type Place = (Block, usize);

struct Demands {
    sources: Sources,
    dominators: Dominators,
    places: SecondaryMap<Value, Option<Place>>,
    of: SecondaryMap<Value, Demand>,
    has_changed: bool,
}

pub fn run(function: &mut Function) {
    let demands = Demands::new(function);
    let mut aliases = Aliases::default();
    for block in function.blocks.keys() {
        let mut builder = Builder::new(function, block);
        for (index, mut inst) in std::mem::take(&mut builder.function.blocks[block].insts).into_iter().enumerate() {
            if let (Some(count), Op::Rvv(rvv)) = (demands.shorter(&inst, (block, index)), &mut inst.op) {
                rvv.length = Length::Operand;
                inst.args.push(match count {
                    Count::Constant(count) => builder.word(count),
                    Count::Value(length) => length,
                });
            }
            // A move without a destination has done its work once it has passed its length on.
            let is_move = matches!(inst.op, Op::Rvv(rvv) if rvv.row.name() == "vmv.v.v" && !rvv.has_dest);
            if is_move && builder.ty(inst.results[0]) == builder.ty(inst.args[0]) {
                aliases.set(inst.results[0], inst.args[0]);
            }
            builder.push(inst);
        }
    }
    aliases.apply(function);
}

/// Whether the leading lanes of its result are the same under a shorter length.
fn can_shorten(rvv: Rvv) -> bool {
    let is_prefix_alike = rvv.row.is_lanewise() || reaches_past_length(rvv) || slides_up(rvv);
    is_prefix_alike && rvv.length == Length::Max
}

/// Whether it replaces one whole field of a tuple, whose users then read that as they read every field.
fn sets_field(function: &Function, inst: &Inst, rvv: Rvv) -> bool {
    let group = |value: Option<&Value>| function.values[*value?].class()?.group();
    let Some((tuple, part)) = group(inst.results.first()).zip(group(inst.args.last())) else { return false };
    rvv.row.name() == "set"
        && tuple.fields() > 1
        && tuple.field() == part
        && (rvv.imm as u8).is_multiple_of(part.size())
}

/// Whether an instruction may read its first source beyond its length.
fn reaches_past_length(rvv: Rvv) -> bool {
    ["vslidedown", "vrgather"].iter().any(|stem| rvv.row.name().starts_with(stem))
}

fn slides_up(rvv: Rvv) -> bool {
    rvv.row.name().starts_with("vslideup")
}

impl Demands {
    fn new(function: &Function) -> Self {
        let cfg = Cfg::new(&function.blocks);
        let mut places = SecondaryMap::new();
        for (block, data) in &function.blocks {
            data.params.iter().for_each(|&param| places[param] = Some((block, 0)));
            for (index, inst) in data.insts.iter().enumerate() {
                inst.results.iter().for_each(|&result| places[result] = Some((block, index + 1)));
            }
        }
        let (sources, dominators) = (Sources::new(function), Dominators::new(&cfg));
        let mut this = Self { sources, dominators, places, of: SecondaryMap::new(), has_changed: true };
        while std::mem::take(&mut this.has_changed) {
            for &block in cfg.rpo().iter().rev() {
                let data = &function.blocks[block];
                data.edges.iter().for_each(|edge| this.edge(&function.blocks[edge.target].params, edge));
                data.insts.iter().enumerate().rev().for_each(|(index, inst)| this.inst(function, inst, (block, index)));
            }
        }
        this
    }

    fn add(&mut self, value: Value, wanted: Demand) {
        let old = self.of[value];
        if wanted != Demand::None && old != wanted && old != Demand::All {
            (self.of[value], self.has_changed) = (if old == Demand::None { wanted } else { Demand::All }, true);
        }
    }

    fn is_ready(&self, length: Value, (block, index): Place) -> bool {
        self.places[length].is_some_and(|(home, from)| {
            if home == block { from <= index } else { self.dominators.dominates(home, block) }
        })
    }

    /// The length that an instruction can take in place of the most.
    fn shorter(&self, inst: &Inst, place: Place) -> Option<Count> {
        let Op::Rvv(rvv) = inst.op else { return None };
        let Demand::Leading(count, ratio, bits) = self.of[*inst.results.first()?] else { return None };
        let has_those_lanes = (ratio, Some(bits)) == (rvv.ratio(), rvv.element_bits(rvv.results().next()?));
        let is_known = if let Count::Value(length) = count { self.is_ready(length, place) } else { true };
        (can_shorten(rvv) && has_those_lanes && is_known).then_some(count)
    }

    fn inst(&mut self, function: &Function, inst: &Inst, place: Place) {
        let Op::Rvv(rvv) = inst.op else { return inst.args.iter().for_each(|&arg| self.add(arg, Demand::All)) };
        if sets_field(function, inst, rvv) {
            return inst.args.iter().for_each(|&arg| self.add(arg, self.of[inst.results[0]]));
        }
        if can_shorten(rvv) && self.of[inst.results[0]] == Demand::None {
            return;
        }
        let count = self.shorter(inst, place).or(self.sources.count(rvv, &inst.args));
        for (position, (kind, &arg)) in rvv.operands().iter().zip(&inst.args).enumerate() {
            let reads_further = match kind {
                _ if rvv.has_dest && position == 0 => {
                    rvv.keeps_tail || (rvv.row.is(Trait::CrossesLanes) && !slides_up(rvv))
                }
                Kind::First(_) | Kind::Whole => true,
                Kind::Elements(_) if position == usize::from(rvv.has_dest) => reaches_past_length(rvv),
                _ => false,
            };
            let leading = count.zip(rvv.element_bits(kind)).filter(|_| !reads_further);
            self.add(arg, leading.map_or(Demand::All, |(count, bits)| Demand::Leading(count, rvv.ratio(), bits)));
        }
    }

    fn edge(&mut self, params: &[Value], edge: &Edge) {
        for (&param, &arg) in params.iter().zip(&edge.args) {
            let wanted = match self.of[param] {
                Demand::Leading(Count::Value(length), ratio, _) if !self.lasts(length, ratio, params, edge) => {
                    Demand::All
                }
                demand => demand,
            };
            self.add(arg, wanted);
        }
    }

    /// Whether a length is no greater after an edge than before it: it stays, or it was granted for a count from which the
    /// edge takes it. `vsetvli` grants at least half of a count below twice the most, so what is left then is no more.
    fn lasts(&self, length: Value, ratio: i8, params: &[Value], edge: &Edge) -> bool {
        if self.places[length]
            .is_some_and(|(home, _)| home != edge.target && self.dominators.dominates(home, edge.target))
        {
            return true;
        }
        let Some(Inst { op: Op::Rvv(rvv), args, .. }) = self.sources.get(length) else { return false };
        let counts_down = |(&left, &next): (&Value, &Value)| {
            args[..] == [left] && self.sources.calc(next) == Some((Calc::Sub, &[left, length]))
        };
        rvv.row.name() == "vsetvl" && rvv.ratio() == ratio && params.iter().zip(&edge.args).any(counts_down)
    }
}

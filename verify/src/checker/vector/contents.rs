//! Which register of which value each vector register, and each register of a spill slot, holds.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use eggress_ir::machine::{Function, Imm, Inst, Operand};
use eggress_ir::target::{Opcode, Reg, RegSet};
use eggress_ir::{Block, ENTRY, Value};
use hashbrown::HashMap;

use super::controls::{Controls, Lengths};
use super::pairs::is_same;
use super::{Code, Fault, Graph, Pair, is_view, row};

/// One register's worth of data.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Name {
    /// Of a value that an instruction computes, or of a parameter.
    Part(Value, u8),
    AtEntry(u8),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cell {
    Reg(u8),
    /// By the slot's address.
    Slot(Value, u8),
    /// The name is undefined, so any register will do.
    Anywhere,
}

pub type Facts = BTreeSet<(Name, Cell)>;

pub struct Contents<'f> {
    before: &'f Function,
    /// `None` for a register that is undefined.
    names: SecondaryMap<Value, Vec<Option<Name>>>,
    /// The pure instructions that compute a vector from scalars.
    recipes: Vec<&'f Inst>,
    /// How many registers each slot holds.
    slots: HashMap<Value, u8>,
    preserved: RegSet,
    lengths: &'f Lengths,
}

fn cells(reg: Reg) -> impl Iterator<Item = Cell> {
    (RegSet::of(reg) & RegSet::VECTORS).iter().map(|reg| Cell::Reg(reg.number()))
}

fn holds(facts: &Facts, name: Name, cell: Cell) -> bool {
    facts.contains(&(name, cell)) || facts.contains(&(name, Cell::Anywhere))
}

impl<'f> Contents<'f> {
    pub fn new(before: &'f Function, graph: &Graph, code: &Code, lengths: &'f Lengths, preserved: RegSet) -> Self {
        let mut contents =
            Self { before, names: SecondaryMap::new(), recipes: Vec::new(), slots: slots(code), preserved, lengths };
        for (value, class) in &before.values {
            contents.names[value] =
                (0..class.group().map_or(0, |group| group.units())).map(|at| Some(Name::Part(value, at))).collect();
        }
        let is_vector = |value: Value| before.values[value].group().is_some();
        for inst in graph.order.iter().flat_map(|&block| &before.blocks[block].insts) {
            if is_view(inst) {
                contents.view(inst);
            } else if inst.rvv().is_some_and(|rvv| rvv.is_pure())
                && inst.defs().all(is_vector)
                && !inst.uses().any(is_vector)
            {
                contents.recipes.push(inst);
            }
        }
        contents
    }

    fn view(&mut self, inst: &Inst) {
        let (rvv, result) = inst.rvv().zip(inst.defs().next()).expect("a view has a result");
        let (sources, first) =
            (inst.uses().map(|value| self.names[value].clone()).collect::<Vec<_>>(), rvv.imm as usize);
        let names = &mut self.names[result];
        for (at, name) in names.iter_mut().enumerate() {
            *name = match (row(inst), &sources[..]) {
                ("get", [whole]) => whole[first + at],
                ("set", [.., part]) if (first..first + part.len()).contains(&at) => part[at - first],
                ("set", [dest, _]) => dest[at],
                _ => None,
            };
        }
    }

    /// What an operand's value consists of, beside the registers that the operand has.
    fn expected(&self, old: &Operand, new: &Operand) -> Vec<(Name, Cell)> {
        let Some((value, reg)) = old.value.zip(new.reg) else { return Vec::new() };
        self.names[value].iter().zip(cells(reg)).filter_map(|(name, cell)| Some(((*name)?, cell))).collect()
    }

    /// The cells that a copy, a spill or a reload writes and reads.
    fn transfer(&self, inst: &Inst) -> Option<Vec<(Cell, Cell)>> {
        let group = |index: usize| inst.operands[index].reg.into_iter().flat_map(cells);
        let slot = || inst.uses().flat_map(|address| (0..8).map(move |at| Cell::Slot(address, at)));
        match row(inst) {
            "copy" => Some(group(0).zip(group(1)).collect()),
            "spill" => Some(slot().zip(group(0)).collect()),
            "reload" => Some(group(0).zip(slot()).collect()),
            _ => None,
        }
    }
}

/// The slots are the objects that the entry block allocates with a size of `vlenb` times a power of two, and whose
/// addresses the program does not know.
fn slots(code: &Code) -> HashMap<Value, u8> {
    let (mut multiples, mut slots) = (HashMap::new(), HashMap::new());
    for &Pair { new, .. } in code.blocks[ENTRY].iter().filter(|pair| pair.old.is_none()) {
        let input = new.uses().next().and_then(|value| multiples.get(&value).copied());
        match (new.defs().next(), new.opcode, &new.imm, input) {
            (Some(result), ..) if row(new) == "vlenb" => multiples.insert(result, 1),
            (Some(result), Opcode::Slli, &Imm::Int(shift @ 0..4), Some(1)) => multiples.insert(result, 1 << shift),
            (Some(result), Opcode::Alloca, _, Some(count)) => slots.insert(result, count),
            _ => None,
        };
    }
    slots
}

fn clobbers(old: &Inst) -> RegSet {
    match &old.imm {
        Imm::Call(site) if site.vector_cc && old.opcode != Opcode::Invoke => RegSet::VECTORS - RegSet::VECTORS_KEPT,
        Imm::Call(_) => RegSet::VECTORS,
        _ => old.clobbers & RegSet::VECTORS,
    }
}

impl Contents<'_> {
    pub fn at_entry(&self) -> Facts {
        self.preserved.iter().map(|reg| (Name::AtEntry(reg.number()), Cell::Reg(reg.number()))).collect()
    }

    pub fn check(&self, facts: &Facts, Pair { new, old }: Pair) -> Result<(), Fault> {
        let is_outside =
            |cell| matches!(cell, Cell::Slot(address, at) if self.slots.get(&address).is_none_or(|&size| size <= at));
        if self.transfer(new).into_iter().flatten().any(|(to, from)| is_outside(to) || is_outside(from)) {
            return Err(Fault::Cell("lies outside the vector slots"));
        }
        let Some(old) = old else { return Ok(()) };
        for (used, placed) in old.operands.iter().zip(&new.operands).filter(|(used, _)| !used.is_def()) {
            if let Some((value, reg)) = used.value.zip(placed.reg)
                && !self.expected(used, placed).into_iter().all(|(name, cell)| holds(facts, name, cell))
            {
                return Err(Fault::WrongValue { reg, value, found: "something else".into() });
            }
        }
        let is_lost = |reg: &Reg| !holds(facts, Name::AtEntry(reg.number()), Cell::Reg(reg.number()));
        match self.preserved.iter().find(is_lost).filter(|_| matches!(old.opcode, Opcode::Ret | Opcode::Tail)) {
            Some(reg) => Err(Fault::NotRestored { reg, found: "something else".into() }),
            None => Ok(()),
        }
    }

    pub fn step(&self, facts: &mut Facts, controls: &Controls, Pair { new, old }: Pair) {
        let written: RegSet =
            new.operands.iter().filter(|operand| operand.is_def()).filter_map(|operand| operand.reg).collect();
        let mut lost: Vec<Cell> = (written | old.map_or(RegSet::EMPTY, clobbers)).iter().flat_map(cells).collect();
        let mut gained = Vec::new();
        if let Some(transfer) = self.transfer(new) {
            for (to, from) in transfer {
                lost.push(to);
                gained.extend(facts.iter().filter(|fact| fact.1 == from).map(|fact| (fact.0, to)));
            }
        } else if let Some(old) = old {
            let defs = old.operands.iter().zip(&new.operands).filter(|(def, _)| def.is_def());
            gained.extend(defs.flat_map(|(def, placed)| self.expected(def, placed)));
            // What the last round of a loop left is no longer this value.
            facts.retain(|fact| gained.iter().all(|fresh| fresh.0 != fact.0));
        } else if let Some(rvv) = new.rvv().filter(|_| !lost.is_empty()) {
            let repeated = self.recipes.iter().filter(|recipe| {
                recipe.rvv().is_some_and(|old| old.row == rvv.row) && is_same(self.before, recipe, new)
            });
            gained.extend(
                repeated
                    .filter(|recipe| controls.check(recipe, self.lengths).is_ok())
                    .flat_map(|recipe| self.expected(&recipe.operands[0], &new.operands[0])),
            );
        }
        if !lost.is_empty() {
            facts.retain(|fact| !lost.contains(&fact.1));
        }
        facts.extend(gained);
    }

    pub fn cross(&self, facts: &Facts, block: Block, edge: usize) -> Facts {
        let edge = &self.before.blocks[block].edges[edge];
        let params = &self.before.blocks[edge.target].params;
        let is_stale = |name| matches!(name, Name::Part(value, _) if params.contains(&value));
        let mut crossed: Facts = facts.iter().copied().filter(|fact| !is_stale(fact.0)).collect();
        for (&arg, &param) in edge.args.iter().zip(params) {
            for (at, source) in (0..).zip(&self.names[arg]) {
                let renamed = Name::Part(param, at);
                match *source {
                    Some(name) => crossed.extend(
                        facts.range((name, Cell::Reg(0))..=(name, Cell::Anywhere)).map(|fact| (renamed, fact.1)),
                    ),
                    None => crossed.extend([(renamed, Cell::Anywhere)]),
                }
            }
        }
        crossed
    }
}

pub fn meet(a: &Facts, b: &Facts) -> Facts {
    a.union(b).copied().filter(|&(name, cell)| holds(a, name, cell) && holds(b, name, cell)).collect()
}

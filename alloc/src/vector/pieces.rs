//! Cuts vector values into the pieces that are allocated.
//!
//! `get`, `set` and `undefined` compute nothing: their results are only other arrangements of the same pieces. So a
//! field of a tuple stays where it was loaded, and a field that is dead frees its registers.

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use eggress_ir::Value;
use eggress_ir::analysis::Cfg;
use eggress_ir::machine::{Constraint, Function, Inst};
use smallvec::SmallVec;

use crate::sets::Partition;

/// An aligned run of 1, 2, 4 or 8 registers that moves as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Piece(u32);
entity_impl!(Piece);

/// The pieces of a value, each with its distance from the value's first register. What they leave out is undefined.
pub type Parts = SmallVec<[(u8, Piece); 2]>;

#[derive(Default)]
pub struct Pieces {
    pub sizes: PrimaryMap<Piece, u8>,
    /// The instruction that computes the piece from scalars alone.
    pub recipes: SecondaryMap<Piece, Option<Box<Inst>>>,
    pub of: SecondaryMap<Value, Parts>,
}

pub fn is_view(inst: &Inst) -> bool {
    inst.rvv().is_some_and(|rvv| matches!(rvv.row.name(), "get" | "set" | "undefined"))
}

/// The operand numbers of each definition that has a use tied to it, and of that use.
pub fn ties(inst: &Inst) -> impl Iterator<Item = (usize, usize)> + '_ {
    let defs = inst.operands.iter().filter(|operand| operand.is_def()).count();
    let stated = inst.operands.iter().enumerate().filter_map(|(index, operand)| match operand.constraint {
        Constraint::Tied(def) => Some((def.into(), index)),
        _ => None,
    });
    stated.chain(inst.rvv().filter(|rvv| rvv.has_dest).map(|_| (0, defs)))
}

/// The size of each value's pieces. Values that share pieces, or that should share registers, are cut alike.
fn grains(function: &Function) -> Vec<u8> {
    let size = |value: Value| function.values[value].group().map_or(8, |group| group.size());
    let mut grains: Vec<u8> = function.values.keys().map(size).collect();
    let mut alike = Partition::new(grains.len());
    for data in function.blocks.values() {
        let mut links = Vec::new();
        for inst in &data.insts {
            if let (true, Some(rvv), Some(result)) = (is_view(inst), inst.rvv(), inst.defs().next()) {
                links.extend(inst.uses().map(|source| (result, source)));
                grains[result.index()] = grains[result.index()].min(1 << (rvv.imm | 8).trailing_zeros());
            }
            links.extend(ties(inst).filter_map(|(def, tied)| inst.operands[def].value.zip(inst.operands[tied].value)));
        }
        for edge in &data.edges {
            links.extend(edge.args.iter().copied().zip(function.blocks[edge.target].params.iter().copied()));
        }
        for (a, b) in links {
            alike.unite(a.index(), b.index());
        }
    }
    for set in alike.sets() {
        let least = set.iter().map(|&member| grains[member]).min().expect("a set has a member");
        set.iter().for_each(|&member| grains[member] = least);
    }
    grains
}

impl Pieces {
    pub fn new(function: &Function, cfg: &Cfg) -> Self {
        let (mut pieces, grains) = (Self::default(), grains(function));
        for &block in cfg.rpo() {
            let data = &function.blocks[block];
            data.params.iter().for_each(|&param| pieces.cut(function, param, grains[param.index()]));
            for inst in &data.insts {
                if is_view(inst) {
                    pieces.arrange(function, inst);
                } else {
                    inst.defs().for_each(|value| pieces.cut(function, value, grains[value.index()]));
                    pieces.note_recipe(function, inst);
                }
            }
        }
        pieces
    }

    fn cut(&mut self, function: &Function, value: Value, grain: u8) {
        if let Some(group) = function.values[value].group() {
            self.of[value] = (0..group.units()).step_by(grain.into()).map(|at| (at, self.sizes.push(grain))).collect();
        }
    }

    fn arrange(&mut self, function: &Function, inst: &Inst) {
        let (rvv, result) = inst.rvv().zip(inst.defs().next()).expect("a view has a result");
        let (inputs, first) = (rvv.split(&inst.uses().collect::<Vec<_>>()), rvv.imm as u8);
        let Some(&source) = inputs.sources.first() else { return };
        let window = |part: Value| first..first + function.values[part].units();
        self.of[result] = if rvv.row.name() == "get" {
            let inside = self.of[source].iter().filter(|(at, _)| window(result).contains(at));
            inside.map(|&(at, piece)| (at - first, piece)).collect()
        } else {
            let old =
                inputs.dest.iter().flat_map(|&dest| &self.of[dest]).filter(|(at, _)| !window(source).contains(at));
            old.copied().chain(self.of[source].iter().map(|&(at, piece)| (at + first, piece))).collect()
        };
    }

    fn note_recipe(&mut self, function: &Function, inst: &Inst) {
        let from_scalars = || inst.uses().all(|value| function.values[value].group().is_none());
        if let (Some(rvv), Some(result)) = (inst.rvv(), inst.defs().next())
            && let [(_, piece)] = self.of[result][..]
            && rvv.is_pure()
            && from_scalars()
        {
            self.recipes[piece] = Some(Box::new(inst.clone()));
        }
    }

    pub fn total(&self, pieces: impl IntoIterator<Item = Piece>) -> u32 {
        pieces.into_iter().map(|piece| u32::from(self.sizes[piece])).sum()
    }
}

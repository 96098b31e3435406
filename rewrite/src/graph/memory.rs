//! The states of unpromoted memory.
//!
//! Its accesses stay in the skeleton, and a chain of states beside them says what each sees. A load's value is also a
//! `Read` of its state, so a rule that finds another value for that `Read` makes the load dead.
//!
//! A load leaves a state of its own, `Seen`, and each `Read` names its load. Equal reads in two arms of a branch thus stay
//! apart, as they must: neither load could serve the other's users.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use egg::Id;
use eggress_ir::rvv::Trait;
use eggress_ir::typed::{Access, Op};
use eggress_ir::{Block, Slot};
use hashbrown::{HashMap, HashSet};

use super::alias::Cell;
use super::{Body, Effect, Graph, Kind, Node, Point};

/// How many loads can move to the end of a block that enters a loop. More would seldom find registers.
pub const MAX_HOISTED: u32 = 8;

#[derive(Default)]
pub struct Memory {
    pub slot_sizes: SecondaryMap<Slot, u64>,
    /// The block of each point.
    pub points: PrimaryMap<Point, Block>,
    /// The state at the end of each block.
    pub ends: SecondaryMap<Block, Option<Id>>,
    /// The points before a block's terminator that a hoisted load may still take.
    pub spare_points: SecondaryMap<Block, Vec<Point>>,
    /// The first effect of each block after which a later load might not run, or not be allowed.
    pub barriers: SecondaryMap<Block, Option<Point>>,
    /// The state before each plain store.
    pub before_stores: HashMap<Point, Id>,
    /// The loads for which an earlier value stands.
    pub forwarded: HashSet<Point>,
    pub hoisted: Vec<(Block, Effect)>,
}

impl Effect {
    /// The access and the value of a plain load or store.
    pub fn plain_access(&self) -> Option<(Access, Id)> {
        match self.op {
            Op::Load(access) if access.is_plain() => Some((access, self.results[0])),
            Op::Store(access) if access.is_plain() => Some((access, self.args[1])),
            _ => None,
        }
    }

    /// Whether it surely neither reads nor writes memory.
    pub fn ignores_memory(&self) -> bool {
        self.op.is_pure() || matches!(self.op, Op::Jump | Op::Branch | Op::Switch(_))
    }
}

impl Graph {
    pub fn memory(&self) -> &Memory {
        &self.egraph.analysis.memory
    }

    /// The cell of a plain load or store.
    pub fn cell_of(&self, effect: &Effect) -> Option<Cell> {
        let (access, value) = effect.plain_access()?;
        Some(self.cell(effect.args[0], self.ty(value), access.aliasing))
    }

    /// The same state, as rules see it: the loads since the last other effect are left out.
    pub fn last_change(&self, mut state: Id) -> Id {
        while let Node { kind: Kind::Seen(_), args, .. } = self.definition(state) {
            state = args[0];
        }
        state
    }

    /// A state has no bits, and its type means nothing.
    pub fn add_state(&mut self, kind: Kind, args: &[Id]) -> Id {
        self.add(kind, self.word_type(), args)
    }
}

impl Body {
    /// Adds the states, and the `Read` of each plain load.
    pub fn thread_memory(&mut self) {
        let (flow, blocks) = (self.flow.clone(), std::mem::take(&mut self.blocks));
        self.context().memory.points = self.points.clone();
        for (slot, data) in self.slots.clone() {
            self.context().memory.slot_sizes[slot] = data.size;
        }
        for &block in flow.dominators.preorder() {
            let start = blocks[block].start.expect("a reachable block was imported");
            (self.context().origin, self.context().depth) = (start, flow.loops.depth(block));
            let mut state = match *flow.cfg.incoming(block) {
                [] => self.add_state(Kind::Unknown(start), &[]),
                [(source, _)] => self.memory().ends[source].expect("a lone predecessor comes first"),
                _ => self.add_state(Kind::Join(block), &[]),
            };
            for effect in &blocks[block].effects {
                self.context().origin = effect.point;
                state = self.state_after(effect, state, block);
            }
            self.context().memory.ends[block] = Some(state);
        }
        self.blocks = blocks;
    }

    fn state_after(&mut self, effect: &Effect, state: Id, block: Block) -> Id {
        let Some((access, value)) = effect.plain_access() else {
            if !matches!(effect.op, Op::Jump | Op::Branch | Op::Switch(_)) {
                self.context().memory.barriers[block].get_or_insert(effect.point);
            }
            // A slot whose lifetime has ended or begun holds nothing in particular, so its old contents will do. A call
            // ends all knowledge, even one that writes nothing: a value kept across it would cost more than its load.
            let only_reads = matches!(effect.op, Op::Rvv(rvv) if rvv.row.is(Trait::Loads));
            let keeps = effect.ignores_memory() || effect.op.is_lifetime_marker() || only_reads;
            return if keeps { state } else { self.add_state(Kind::Unknown(effect.point), &[]) };
        };
        let address = effect.args[0];
        if effect.results.is_empty() {
            self.context().memory.before_stores.insert(effect.point, state);
            return self.add_state(Kind::Write(access.aliasing), &[state, address, value]);
        }
        let ty = self.ty(value).clone();
        let read = self.add(Kind::Read(effect.point, access), ty, &[state, address]);
        self.unite("load", read, value);
        self.add_state(Kind::Seen(access.aliasing), &[state, address, value])
    }

    /// Puts the loads that rules have hoisted into the skeleton. Returns whether there were any.
    pub fn place_hoisted_loads(&mut self) -> bool {
        let hoisted = std::mem::take(&mut self.context().memory.hoisted);
        let any = !hoisted.is_empty();
        for (block, load) in hoisted {
            let effects = &mut self.blocks[block].effects;
            effects.insert(effects.partition_point(|effect| effect.point < load.point), load);
        }
        any
    }
}

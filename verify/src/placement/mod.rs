//! The cheapest placement of a tiny function, by exhaustive search.
//!
//! This is a second reading of "The placement model" in `docs/allocation.md`, with its words and its rule numbers. It
//! shares no code with the allocator: it has no linear program, and none of the reductions.

mod points;
mod search;

use std::collections::BTreeMap;

use cranelift_entity::{EntityRef, SecondaryMap};
use eggress_ir::analysis::{Cfg, Dominators, Loops, frequencies};
use eggress_ir::machine::Function;
use eggress_ir::target::{Class, Opcode, Reg, RegSet};
use eggress_ir::{Block, ENTRY, Value};

pub use search::TooLarge;

use points::{BlockPoints, Roles, Values};
use search::{Problem, Variable};

/// What a copy, a reload and a spill cost.
#[derive(Clone, Copy, Debug)]
pub struct Prices {
    /// A move between registers.
    pub copy: f64,
    /// A reload.
    pub load: f64,
    /// A spill.
    pub store: f64,
}

const VOLATILE: u8 = 0;
const PRESERVED: u8 = 1;
const ABSENT: u8 = 2;
const STORED: u8 = 1;

const LEAST_WEIGHT: f64 = 0.001;
const JUMP_ONLY_FACTOR: f64 = 1.5;
const ZONE_SHARE: f64 = 0.75;
const VOLATILE_ARGUMENT_SHARE: f64 = 0.1;

/// The least cost of any placement in `registers`, or `None` if each costs more than `budget`.
pub fn cheapest_placement(
    function: &Function,
    registers: RegSet,
    prices: Prices,
    budget: f64,
) -> Result<Option<f64>, TooLarge> {
    let profile = Profile::new(function);
    let mut total = 0.0;
    // Floats first: they are fewer, and what they cost tightens the budget of the longer search.
    for &class in Class::ALL.iter().rev().filter(|class| function.values.values().any(|other| other == *class)) {
        let points = points::points(function, class);
        let problem = Model::new(function, &profile, &points, registers & RegSet::of_class(class), prices).build();
        let Some(cost) = problem.minimum(budget - total)? else { return Ok(None) };
        total += cost;
    }
    Ok(Some(total))
}

struct Profile {
    order: Vec<Block>,
    weight: SecondaryMap<Block, f64>,
    /// The head of each block's zone, and that of its immediate dominator's.
    zone: SecondaryMap<Block, (Block, Block)>,
}

impl Profile {
    fn new(function: &Function) -> Self {
        let cfg = Cfg::new(&function.blocks);
        let (dominators, loops) = (Dominators::new(&cfg), Loops::new(&cfg));
        let (mut weight, mut zone) =
            (frequencies(&function.blocks, &cfg, &loops), SecondaryMap::with_default((ENTRY, ENTRY)));
        for &block in cfg.rpo() {
            let sole_source = if let [(source, _)] = cfg.incoming(block) { Some(*source) } else { None };
            let jump_only = matches!(&function.blocks[block].insts[..], [only] if only.opcode == Opcode::J)
                && sole_source.is_some_and(|source| function.blocks[source].edges.len() > 1);
            weight[block] = weight[block].max(LEAST_WEIGHT) * if jump_only { JUMP_ONLY_FACTOR } else { 1.0 };
            if let Some(parent) = dominators.parent(block) {
                let around = zone[parent].0;
                let heads =
                    loops.depth(block) == 0 && sole_source.is_some() && weight[block] < ZONE_SHARE * weight[around];
                zone[block] = (if heads { block } else { around }, around);
            }
        }
        Self { order: cfg.rpo().to_vec(), weight, zone }
    }
}

/// A variable for each value.
type States = BTreeMap<Value, Variable>;

#[derive(Clone, Default)]
struct BlockVariables {
    saved: Option<Variable>,
    stored: States,
    entry: States,
    last: States,
}

struct Model<'a> {
    function: &'a Function,
    profile: &'a Profile,
    points: &'a [BlockPoints],
    prices: Prices,
    /// The sets `S` and `C`.
    saveable: RegSet,
    others: RegSet,
    /// The cost of each constant's definition.
    constants: BTreeMap<Value, f64>,
    blocks: SecondaryMap<Block, BlockVariables>,
    problem: Problem,
}

impl<'a> Model<'a> {
    fn new(
        function: &'a Function,
        profile: &'a Profile,
        points: &'a [BlockPoints],
        registers: RegSet,
        prices: Prices,
    ) -> Self {
        let ra_clobbered =
            points.iter().flat_map(|block| &block.steps).any(|step| step.roles.clobbers.contains(Reg::RA));
        let saveable = registers
            & (function.target.callee_saved() | if ra_clobbered { RegSet::EMPTY } else { RegSet::of(Reg::RA) });
        let constants = function.insts().filter(|inst| inst.is_rematerialisable());
        let constants = constants.flat_map(|inst| inst.defs().map(|value| (value, inst.cost().into()))).collect();
        let (blocks, problem) = Default::default();
        Self { function, profile, points, prices, saveable, others: registers - saveable, constants, blocks, problem }
    }

    fn build(mut self) -> Problem {
        self.profile.order.iter().for_each(|&block| self.block(block));
        for &block in &self.profile.order {
            (0..self.function.blocks[block].edges.len()).for_each(|edge| self.edge(block, edge));
        }
        self.problem
    }

    /// A value's `restore` and `move`.
    fn prices_of(&self, value: Value, weight: f64) -> (f64, f64) {
        let restore = self.constants.get(&value).copied().unwrap_or(self.prices.load);
        (weight * restore, weight * restore.min(self.prices.copy))
    }

    /// The variable `k` of a block's zone, under rule 6.
    fn saved(&mut self, block: Block) -> Variable {
        let (head, around) = self.profile.zone[block];
        if let Some(saved) = self.blocks[head].saved {
            return saved;
        }
        let (parent, saved) = (self.blocks[around].saved, self.problem.variable(self.saveable.len() + 1));
        let each = (self.prices.load + self.prices.store) * self.profile.weight[head];
        let variables: Vec<Variable> = [saved].into_iter().chain(parent).collect();
        self.problem.charge(&variables, move |k| {
            k[0].checked_sub(*k.get(1).unwrap_or(&0)).map_or(f64::INFINITY, |more| each * f64::from(more))
        });
        *self.blocks[head].saved.insert(saved)
    }

    /// Makes the variables of a point, under rules 2 and 5. `uncounted` are the fixed definitions that are born there.
    fn point(&mut self, block: Block, live: &Values, uncounted: &Values, blocked: RegSet, clobbers: bool) -> States {
        let mut counted = vec![self.saved(block)];
        let mut states = States::new();
        for &value in live {
            let state = *states.entry(value).or_insert(self.problem.variable(3));
            if uncounted.contains(&value) {
                self.problem.require(&[state], |state| state[0] == VOLATILE);
            } else {
                counted.push(state);
            }
            if !self.constants.contains_key(&value) {
                let stored = *self.blocks[block].stored.entry(value).or_insert_with(|| self.problem.variable(2));
                self.problem.require(&[state, stored], |is| is[0] != ABSENT || is[1] == STORED);
            }
        }
        let (taken, others) = ((self.saveable & blocked).len(), (self.others - blocked).len());
        self.problem.require(&counted, move |values| {
            let [v, p] = [VOLATILE, PRESERVED].map(|state| values[1..].iter().filter(|&&other| other == state).count());
            let k = usize::from(values[0]);
            p + taken <= k && v + p + taken <= others + k && (!clobbers || v <= others)
        });
        states
    }

    fn transfer(&mut self, value: Value, from: Variable, to: Variable, heir: bool, weight: f64) {
        let (restore, moved) = self.prices_of(value, weight);
        self.problem.charge(&[from, to], move |state| match (state[0], state[1]) {
            (_, ABSENT) => 0.0,
            (ABSENT, _) => restore,
            (from, to) if heir && from == to => 0.0,
            _ => moved,
        });
    }

    /// Rules 1 and 4 for a definition, and its cost.
    fn definitions(&mut self, block: Block, roles: &Roles, points: &[States]) {
        let weight = self.profile.weight[block];
        for def in &roles.defs {
            let states: Vec<Variable> = points.iter().filter_map(|point| point.get(def)).copied().collect();
            if let Some(&stored) = self.blocks[block].stored.get(def) {
                let store = weight * self.prices.store;
                states.iter().for_each(|&state| self.problem.require(&[state], |state| state[0] != ABSENT));
                self.problem.charge(&[stored], move |stored| store * f64::from(stored[0]));
            } else {
                let (restore, _) = self.prices_of(*def, weight);
                self.problem.charge(&states[..1], move |state| if state[0] == ABSENT { 0.0 } else { restore });
            }
        }
    }

    fn block(&mut self, block: Block) {
        let BlockPoints { received, at_entry, steps, .. } = &self.points[block.index()];
        let (weight, none) = (self.profile.weight[block], &Values::new());
        let mut previous = self.point(block, at_entry, &received.defs, received.blocked_at_write, false);
        self.definitions(block, received, std::slice::from_ref(&previous));
        self.blocks[block].entry = previous.clone();
        for (index, step) in steps.iter().enumerate() {
            let (roles, is_last) = (&step.roles, index + 1 == steps.len());
            let targets = self.function.blocks[block].successors().filter(|_| is_last);
            let at_write = targets.fold(roles.blocked_at_write, |all, target| {
                all | self.points[target.index()].received.blocked_at_write
            });
            let across = roles.blocked_at_read | at_write | roles.clobbers;
            let points = [
                self.point(block, &step.live[0], none, roles.blocked_at_read, false),
                self.point(block, &step.live[1], none, across, !roles.clobbers.is_empty()),
                self.point(block, &step.live[2], &roles.fixed_defs, at_write, false),
            ];
            self.moves(roles, &previous, &points[0], weight);
            for pair in points.windows(2) {
                for (&from, &to) in pair[0].iter().filter_map(|(value, from)| Some((from, pair[1].get(value)?))) {
                    self.problem.require(&[from, to], |state| state[1] == state[0] || state[1] == ABSENT);
                }
            }
            self.definitions(block, roles, &points);
            for &stored in roles.defs.iter().filter(|_| is_last).filter_map(|def| self.blocks[block].stored.get(def)) {
                self.problem.require(&[stored], |stored| stored[0] != STORED);
            }
            [_, _, previous] = points;
        }
        self.blocks[block].last = previous;
    }

    /// The moves before an instruction, and rule 1 for its uses.
    fn moves(&mut self, roles: &Roles, previous: &States, read: &States, weight: f64) {
        for (value, &to) in read.iter().filter(|(value, _)| !roles.defs.contains(value)) {
            self.transfer(*value, previous[value], to, true, weight);
        }
        let mut taken: Values = read.keys().copied().collect();
        for (value, def) in &roles.ties {
            self.transfer(*value, previous[value], read[def], taken.insert(*value), weight);
        }
        for (_, value) in &roles.fixed_uses {
            let (restore, moved) = self.prices_of(*value, weight);
            self.problem.charge(&[previous[value]], move |state| {
                [VOLATILE_ARGUMENT_SHARE * moved, moved, restore][usize::from(state[0])]
            });
        }
        roles.ordinary_uses.iter().for_each(|value| self.problem.require(&[read[value]], |state| state[0] != ABSENT));
    }

    fn edge(&mut self, block: Block, number: usize) {
        let data = &self.function.blocks[block];
        let edge = &data.edges[number];
        let weight = self.profile.weight[if data.terminator().opcode == Opcode::J { block } else { edge.target }];
        let (source, target) = (self.blocks[block].clone(), self.blocks[edge.target].clone());
        let inherited = &self.points[edge.target.index()].inherited;
        let mut taken = inherited.clone();
        let params = edge.args.iter().zip(&self.function.blocks[edge.target].params);
        let params = params
            .filter(|(_, param)| target.entry.contains_key(param))
            .map(|(arg, param)| (arg, param, taken.insert(*arg)));
        for (from, to, heir) in inherited.iter().map(|value| (value, value, true)).chain(params) {
            self.transfer(*from, source.last[from], target.entry[to], heir, weight);
            let Some(&stored) = target.stored.get(to) else { continue };
            let (store, (restore, _)) = (weight * self.prices.store, self.prices_of(*from, weight));
            match source.stored.get(from).filter(|_| heir) {
                Some(&already) => {
                    self.problem.charge(&[stored, already], move |is| if is[0] > is[1] { store } else { 0.0 })
                }
                None => self.problem.charge(&[stored, source.last[from]], move |is| {
                    f64::from(is[0]) * (store + if is[1] == ABSENT { restore } else { 0.0 })
                }),
            }
        }
    }
}

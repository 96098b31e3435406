//! Names the registers, block by block. Each operand goes where it costs least, and whatever is in its way is moved or
//! evicted. An evicted piece is stored only when its last copy is about to be overwritten.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use eggress_ir::Block;

use super::moves::{Place, Transfer, sequence};
use super::pieces::Piece;
use super::problem::{Handover, Problem};
use super::steps::{Need, Step};
use super::webs::Webs;
use super::{Placement, Units, by_preference, span, starts_within};
use crate::Error;

/// A piece and its first register.
type Seat = (Piece, u8);

/// What is done ahead of a step, and where each of its needs then starts.
#[derive(Clone)]
pub struct Plan {
    pub transfers: Vec<Transfer>,
    pub starts: Vec<u8>,
}

#[derive(Default)]
pub struct Allocation {
    pub plans: SecondaryMap<Block, Vec<Plan>>,
    /// What is done ahead of a block's jump.
    pub leaving: SecondaryMap<Block, Vec<Transfer>>,
    /// The weighted cost of the spills, reloads and rematerialisations.
    pub traffic: f64,
    pub copies: f64,
}

impl Allocation {
    pub fn cost(&self) -> f64 {
        self.traffic + self.copies
    }
}

/// What counts against a start for an operand, the weightiest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Drawbacks {
    /// The registers that must be fetched, or moved out of the way.
    moved: u32,
    /// It is not where the colouring wants it.
    strays: bool,
    /// A piece loses its register that the placement does not keep, but that is needed again.
    evicts: bool,
}

#[derive(Clone, Default)]
struct State {
    /// A piece may have several.
    seats: Vec<Seat>,
    stored: BTreeSet<Piece>,
}

impl State {
    fn starts(&self, piece: Piece) -> impl Iterator<Item = u8> + '_ {
        self.seats.iter().filter(move |seat| seat.0 == piece).map(|seat| seat.1)
    }
}

struct Walk<'p> {
    problem: &'p Problem,
    placement: &'p Placement,
    /// Where the colouring wants each piece for its present stay.
    hints: SecondaryMap<Piece, Option<u8>>,
    at_end: SecondaryMap<Block, State>,
    allocation: Allocation,
}

pub fn walk(
    problem: &Problem,
    placement: &Placement,
    webs: &Webs,
    colours: &[Option<u8>],
) -> Result<Allocation, Error> {
    let (hints, at_end, allocation) = Default::default();
    let mut walk = Walk { problem, placement, hints, at_end, allocation };
    let mut at_start = SecondaryMap::<Block, State>::new();
    for &block in problem.cfg.rpo() {
        let mut arrivals = webs.arrivals[block].iter();
        let mut advance = |walk: &mut Walk| {
            arrivals.next().into_iter().flatten().for_each(|&(piece, web)| walk.hints[piece] = colours[web])
        };
        advance(&mut walk);
        let mut state = match problem.cfg.predecessors(block).next() {
            _ if problem.joins[block] => walk.join(block),
            source => source.map(|source| walk.at_end[source].clone()).unwrap_or_default(),
        };
        at_start[block] = state.clone();
        for (step, kept) in problem.steps.of[block].iter().zip(&placement.kept[block]) {
            advance(&mut walk);
            let plan = walk.step(&mut state, step, kept)?;
            walk.charge(block, &plan.transfers);
            walk.allocation.plans[block].push(plan);
        }
        walk.at_end[block] = state;
    }
    for &block in problem.cfg.rpo() {
        if let Some(handover) = problem.handovers[block].first().filter(|handover| problem.joins[handover.target]) {
            let transfers = walk.edge(&walk.at_end[block], handover, &at_start[handover.target]);
            walk.charge(block, &transfers);
            walk.allocation.leaving[block] = transfers;
        }
    }
    Ok(walk.allocation)
}

impl Need {
    /// Where the pieces that it reads must lie, if it starts here.
    fn seats(&self, start: u8) -> impl Iterator<Item = Seat> + '_ {
        self.reads.iter().flatten().map(move |&(at, piece)| (piece, start + at))
    }

    /// Whether another need, which reads a piece, cannot leave that in its seat if this one starts here.
    fn displaces(&self, start: u8, other: &Need, seat: Seat) -> bool {
        let Some(&(at, _)) = other.reads.iter().flatten().find(|part| part.1 == seat.0) else { return false };
        let is_overwritten = self.reads.is_some() && self.seats(start).all(|own| own != seat);
        let there = seat.1.checked_sub(at).filter(|there| other.starts >> there & 1 == 1);
        is_overwritten || there.is_some_and(|there| !self.goes_with(start, other, there))
    }
}

impl Walk<'_> {
    fn size(&self, piece: Piece) -> u8 {
        self.problem.pieces.sizes[piece]
    }

    fn units(&self, (piece, start): Seat) -> Units {
        span(start, self.size(piece))
    }

    fn taken(&self, seats: &[Seat]) -> Units {
        seats.iter().fold(0, |units, &seat| units | self.units(seat))
    }

    fn agrees(&self, seat: Seat, others: &[Seat]) -> bool {
        others.iter().all(|&other| other == seat || self.units(other) & self.units(seat) == 0)
    }

    fn charge(&mut self, block: Block, transfers: &[Transfer]) {
        let (problem, frequency) = (self.problem, self.problem.frequency[block]);
        for &Transfer { to, from, size } in transfers {
            match (to, from) {
                (Place::Reg(_), Place::Reg(_)) => self.allocation.copies += frequency * problem.copy_price(size),
                (_, Place::Recipe(piece)) => self.allocation.traffic += frequency * problem.restore_price(piece),
                (Place::Reg(_), _) => self.allocation.traffic += frequency * problem.load_price(size),
                _ => self.allocation.traffic += frequency * problem.store_price(size),
            }
        }
    }

    /// Brings a piece to a place from the nearest of its copies.
    fn fetch(&self, state: &State, piece: Piece, to: Place) -> Transfer {
        let slot = Place::Slot(self.problem.slots[piece]);
        let away = if self.problem.has_recipe(piece) { Place::Recipe(piece) } else { slot };
        let copies = || state.starts(piece).map(Place::Reg).chain(state.stored.contains(&piece).then_some(slot));
        let from = copies().find(|&place| place == to).or(copies().next()).unwrap_or(away);
        Transfer { to, from, size: self.size(piece) }
    }

    /// Its hint if that is free, and otherwise the first free group.
    fn free_seat(&self, piece: Piece, free: Units) -> Option<Seat> {
        let starts = starts_within(free & self.problem.file, self.size(piece), self.size(piece));
        let start = self.hints[piece].filter(|hint| starts >> hint & 1 == 1).or(by_preference(starts).next())?;
        Some((piece, start))
    }

    fn join(&self, block: Block) -> State {
        let problem = self.problem;
        let earlier = problem.cfg.incoming(block).iter().filter(|edge| !problem.cfg.is_retreating(edge.0, block));
        let arrivals: Vec<_> =
            earlier.map(|&(from, edge)| (&self.at_end[from], &problem.handovers[from][edge as usize])).collect();
        let mut resident = self.placement.resident[block].clone();
        resident.sort_by_key(|&piece| 8 - self.size(piece));

        let mut seats = Vec::new();
        let hinted = resident.iter().filter_map(|&piece| Some((piece, self.hints[piece]?)));
        let as_they_come = resident.iter().filter_map(|&piece| Some((piece, arrivals[0].0.starts(piece).next()?)));
        for seat in hinted.chain(as_they_come).filter(|&seat| self.units(seat) & !problem.file == 0) {
            if self.agrees(seat, &seats) && seats.iter().all(|other| other.0 != seat.0) {
                seats.push(seat);
            }
        }
        let fill = |mut seats: Vec<Seat>| {
            for &piece in &resident {
                if seats.iter().all(|seat| seat.0 != piece) {
                    seats.extend(self.free_seat(piece, !self.taken(&seats)));
                }
            }
            seats
        };
        let seats = Some(fill(seats)).filter(|seats| seats.len() == resident.len()).unwrap_or_else(|| fill(Vec::new()));

        let mut state = State { seats, stored: self.placement.stored[block].iter().copied().collect() };
        for (position, &piece) in problem.steps.live_in[block].iter().enumerate() {
            let arrives_stored = |(from, handover): &(&State, &Handover)| {
                handover.pairs[position].0 == Some(piece) && from.stored.contains(&piece)
            };
            if state.starts(piece).next().is_none() || arrivals.iter().all(arrives_stored) {
                state.stored.insert(piece);
            }
        }
        state.stored.retain(|&piece| !problem.has_recipe(piece));
        state
    }

    fn edge(&self, from: &State, handover: &Handover, to: &State) -> Vec<Transfer> {
        let mut transfers = Vec::new();
        for &(source, piece) in &handover.pairs {
            let slot = to.stored.contains(&piece).then_some(Place::Slot(self.problem.slots[piece]));
            for place in to.starts(piece).map(Place::Reg).chain(slot) {
                transfers.extend(source.map(|source| self.fetch(from, source, place)));
            }
        }
        sequence(transfers, self.problem.file & !self.taken(&to.seats))
    }

    fn step(&self, state: &mut State, step: &Step, kept: &[Piece]) -> Result<Plan, Error> {
        // What must lie where when the instruction starts.
        let (mut wanted, mut starts) = (Vec::new(), Vec::new());
        let (mut written, mut results) = (step.clobbers, Vec::new());
        for need in &step.needs {
            let start = self.choose(state, step, kept, &starts, &wanted).ok_or_else(|| self.too_few(step))?;
            wanted.extend(need.seats(start));
            results.extend(need.writes.iter().flatten().map(|&(at, piece)| (piece, start + at)));
            starts.push(start);
        }
        written |= self.taken(&results);
        self.shelter(state, kept, written, &mut wanted);
        wanted.sort();
        wanted.dedup();

        let mut transfers: Vec<_> =
            wanted.iter().map(|&(piece, start)| self.fetch(state, piece, Place::Reg(start))).collect();
        let untouched =
            state.seats.iter().filter(|&&seat| step.is_live(seat.0) && self.units(seat) & self.taken(&wanted) == 0);
        let mut seats: Vec<Seat> = untouched.chain(&wanted).copied().collect();
        let free = self.problem.file & !self.taken(&seats);
        seats.retain(|&seat| step.is_live(seat.0) && self.units(seat) & written == 0);
        for &piece in &step.live {
            let is_safe = state.stored.contains(&piece) || self.problem.has_recipe(piece);
            if !is_safe && seats.iter().all(|seat| seat.0 != piece) {
                transfers.push(self.fetch(state, piece, Place::Slot(self.problem.slots[piece])));
                state.stored.insert(piece);
            }
        }
        seats.extend(results);
        state.seats = seats;
        state.stored.retain(|&piece| step.is_live(piece));
        Ok(Plan { transfers: sequence(transfers, free), starts })
    }

    /// The start of the first need of the step that has none yet.
    fn choose(&self, state: &State, step: &Step, kept: &[Piece], placed: &[u8], wanted: &[Seat]) -> Option<u8> {
        let (need, later) = step.needs[placed.len()..].split_first()?;
        let fits = |&start: &u8| {
            step.needs.iter().zip(placed).all(|(other, &there)| need.goes_with(start, other, there))
                && need.seats(start).all(|seat| self.agrees(seat, wanted))
        };
        let drawbacks = |&start: &u8| {
            let absent = need.seats(start).filter(|seat| !state.seats.contains(seat));
            let first = need.writes.as_ref().or(need.reads.as_ref()).and_then(|parts| parts.first());
            let strays = first.is_some_and(|&(at, piece)| self.hints[piece] != Some(start + at));
            let mut drawbacks =
                Drawbacks { moved: self.problem.pieces.total(absent.map(|seat| seat.0)), strays, evicts: false };
            for seat in self.only_copies_within(state, span(start, need.class.units())) {
                let is_lost = need.writes.is_some() || need.seats(start).all(|own| own != seat);
                if (is_lost && kept.contains(&seat.0)) || later.iter().any(|other| need.displaces(start, other, seat)) {
                    drawbacks.moved += u32::from(self.size(seat.0));
                } else {
                    drawbacks.evicts |= is_lost && step.is_live(seat.0);
                }
            }
            drawbacks
        };
        by_preference(need.starts).filter(fits).min_by_key(drawbacks)
    }

    /// The seats among some registers whose pieces have none elsewhere.
    fn only_copies_within<'s>(&'s self, state: &'s State, units: Units) -> impl Iterator<Item = Seat> + 's {
        let is_within = move |seat: Seat| self.units(seat) & units != 0;
        state
            .seats
            .iter()
            .copied()
            .filter(move |&seat| is_within(seat) && state.starts(seat.0).all(|start| is_within((seat.0, start))))
    }

    /// Finds each kept piece that is in a register a seat that outlasts the instruction, if there is one.
    fn shelter(&self, state: &State, kept: &[Piece], written: Units, wanted: &mut Vec<Seat>) {
        let mut displaced = Vec::new();
        for &piece in kept {
            let copies = wanted.iter().chain(&state.seats).filter(|seat| seat.0 == piece);
            let lasting = copies.filter(|&&seat| self.units(seat) & written == 0 && self.agrees(seat, wanted));
            match lasting.min_by_key(|seat| self.hints[piece] != Some(seat.1)).copied() {
                Some(seat) => wanted.push(seat),
                None => displaced.extend(state.starts(piece).next().map(|_| piece)),
            }
        }
        displaced.sort_by_key(|&piece| 8 - self.size(piece));
        for piece in displaced {
            wanted.extend(self.free_seat(piece, !(written | self.taken(wanted))));
        }
    }

    fn too_few(&self, step: &Step) -> Error {
        let sizes: Vec<String> = step.needs.iter().map(|need| need.class.to_string()).collect();
        let cause = format!(
            "the groups {} do not fit in {} vector registers",
            sizes.join(", "),
            self.problem.file.count_ones()
        );
        Error::Constraints { opcode: step.opcode.name(), cause }
    }
}

//! Puts a parallel move of vector pieces in an order.

use super::pieces::Piece;
use super::{Units, by_preference, span, starts_within};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Reg(u8),
    Slot(usize),
    /// A slot that holds something during one parallel move only.
    Scratch(usize),
    /// As a source: the piece is computed again.
    Recipe(Piece),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    pub to: Place,
    pub from: Place,
    pub size: u8,
}

/// A group that is lent, around a move between slots, when no other is free.
const BORROWED: Place = Place::Reg(8);

impl Place {
    pub fn units(self, size: u8) -> Units {
        if let Place::Reg(start) = self { span(start, size) } else { 0 }
    }
}

impl Transfer {
    fn destroys_source_of(&self, other: &Transfer) -> bool {
        self.to == other.from || self.to.units(self.size) & other.from.units(other.size) != 0
    }
}

struct Sequence {
    free: Units,
    scratches: usize,
    done: Vec<Transfer>,
}

/// Each transfer of the result has a register on one side at least. It may overwrite the registers in `free`.
pub fn sequence(mut pending: Vec<Transfer>, free: Units) -> Vec<Transfer> {
    pending.retain(|transfer| transfer.to != transfer.from);
    let involved = pending.iter().fold(0, |units, part| units | part.to.units(part.size) | part.from.units(part.size));
    let mut sequence = Sequence { free: free & !involved, scratches: 0, done: Vec::new() };
    while !pending.is_empty() {
        let victim = |transfer: &Transfer| pending.iter().find(|other| transfer.destroys_source_of(other)).copied();
        if let Some(ready) = pending.iter().position(|transfer| victim(transfer).is_none()) {
            sequence.push(pending.remove(ready));
            continue;
        }
        let Transfer { from, size, .. } = victim(&pending[0]).expect("no transfer is ready");
        let refuge = sequence.free_group(size).unwrap_or_else(|| sequence.scratch());
        sequence.free &= !refuge.units(size);
        sequence.push(Transfer { to: refuge, from, size });
        pending.iter_mut().filter(|other| other.from == from).for_each(|other| other.from = refuge);
    }
    sequence.done
}

impl Sequence {
    fn free_group(&self, size: u8) -> Option<Place> {
        by_preference(starts_within(self.free, size, size)).next().map(Place::Reg)
    }

    fn scratch(&mut self) -> Place {
        self.scratches += 1;
        Place::Scratch(self.scratches)
    }

    fn push(&mut self, Transfer { to, from, size }: Transfer) {
        let legs = match (to, from, self.free_group(size)) {
            (Place::Reg(_), ..) | (_, Place::Reg(_), _) => vec![(to, from)],
            (.., Some(group)) => vec![(group, from), (to, group)],
            _ => {
                let aside = self.scratch();
                vec![(aside, BORROWED), (BORROWED, from), (to, BORROWED), (BORROWED, aside)]
            }
        };
        self.done.extend(legs.into_iter().map(|(to, from)| Transfer { to, from, size }));
    }
}

//! Shows that locals which overlap never hold objects at the same time.
//!
//! From each start of such a local, every path is followed until the local's next marker. None may pass the start of
//! another local of the same pile.

use cranelift_entity::SecondaryMap;
use eggress_ir::machine::{Function, Imm};
use eggress_ir::target::Opcode;
use eggress_ir::{Block, ENTRY, Slot};
use hashbrown::HashMap;

use super::{Fault, Graph, Site, Violation};

struct Marker {
    slot: Slot,
    starts: bool,
    site: Site,
}

/// A pile is a set of locals that overlap.
pub fn check(function: &Function, graph: &Graph, piles: &[Vec<Slot>]) -> Result<(), Violation> {
    if piles.is_empty() {
        return Ok(());
    }
    let mut pile_of = SecondaryMap::<Slot, Option<usize>>::new();
    for (number, pile) in piles.iter().enumerate() {
        pile.iter().for_each(|&slot| pile_of[slot] = Some(number));
    }
    // The markers of each pile in each block, and for each local the places in those lists that follow its starts.
    let mut markers = HashMap::<(usize, Block), Vec<Marker>>::new();
    let mut after_starts = SecondaryMap::<Slot, Vec<(Block, usize)>>::new();
    for &block in &graph.order {
        for (index, inst) in function.blocks[block].insts.iter().enumerate() {
            let Imm::Object(slot) = inst.imm else { continue };
            let Some(pile) = pile_of[slot] else { continue };
            let (list, starts) = (markers.entry((pile, block)).or_default(), inst.opcode == Opcode::LifetimeStart);
            list.push(Marker { slot, starts, site: Site { block, index: index as u32 } });
            after_starts[slot].extend(starts.then_some((block, list.len())));
        }
    }

    let returns_twice = function.calls_returns_twice();
    let mut entered = SecondaryMap::<Block, Option<Slot>>::new();
    for (pile, slot) in pile_of.iter().filter_map(|(slot, &pile)| Some((pile?, slot))) {
        let mut pending = std::mem::take(&mut after_starts[slot]);
        if pending.is_empty() || returns_twice {
            let rule = "overlaps another, though its lifetime is not known";
            return Err(Site { block: ENTRY, index: 0 }.violation(Fault::Slot { slot, rule }));
        }
        while let Some((block, first)) = pending.pop() {
            let ahead = markers.get(&(pile, block)).map_or(&[][..], |list| &list[first..]);
            match ahead.iter().find(|marker| marker.starts || marker.slot == slot) {
                Some(own) if own.slot == slot => {}
                Some(other) => return Err(other.site.violation(Fault::Lifetimes(other.slot, slot))),
                None => {
                    let unseen =
                        function.blocks[block].successors().filter(|&next| entered[next].replace(slot) != Some(slot));
                    pending.extend(unseen.map(|next| (next, 0)));
                }
            }
        }
    }
    Ok(())
}

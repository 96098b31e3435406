//! Finding each hot block's counterpart in another compiler's code for the same function.
//!
//! Two blocks are alike if they come from the same lines of the source, run equally often, and use the same
//! instructions. The likest two are paired first.

use std::collections::BTreeMap;

use super::comparison::Figure;
use crate::measure::listing::{Block, Line, Role};
use crate::table::grouped;

/// Pairing takes time with the square of this.
const HOTTEST: usize = 100;

/// The likeness that equal counts give on their own, or half the lines in common.
const LEAST_LIKENESS: f64 = 1.0;

/// A block of each side, or of one alone.
pub struct Pair<'a> {
    pub blocks: [Option<&'a Block>; 2],
    pub values: [f64; 2],
}

struct Traits<'a> {
    block: &'a Block,
    places: Shares<'a>,
    mnemonics: Shares<'a>,
}

/// How much of a block each place, or each mnemonic, makes up.
type Shares<'a> = BTreeMap<&'a str, f64>;

fn shares<'a>(items: impl Iterator<Item = &'a str>) -> Shares<'a> {
    let (items, mut shares) = (Vec::from_iter(items), Shares::new());
    items.iter().for_each(|item| *shares.entry(item).or_default() += 1.0 / items.len() as f64);
    shares
}

impl<'a> Traits<'a> {
    fn of(block: &'a Block) -> Self {
        let mnemonics = shares(block.lines.iter().filter_map(|line| line.text.split(' ').next()));
        Self { block, places: shares(places(block)), mnemonics }
    }

    fn likeness(&self, other: &Self) -> f64 {
        let common = |ours: &Shares, theirs: &Shares| -> f64 {
            ours.iter().filter_map(|(item, share)| Some(share.min(*theirs.get(item)?))).sum()
        };
        let runs = self.block.runs.min(other.block.runs) as f64 / self.block.runs.max(other.block.runs) as f64;
        2.0 * common(&self.places, &other.places) + runs + 0.5 * common(&self.mnemonics, &other.mnemonics)
    }
}

fn places(block: &Block) -> impl Iterator<Item = &str> {
    block.lines.iter().map(|line| &line.place[..]).filter(|place| !place.is_empty())
}

pub fn pair<'a>(sides: [Vec<&'a Block>; 2], figure: Figure) -> Vec<Pair<'a>> {
    let [from, to] = sides.map(|mut blocks| {
        blocks.sort_by(|a, b| figure.of_block(b).total_cmp(&figure.of_block(a)));
        blocks.into_iter().take(HOTTEST).map(Traits::of).collect::<Vec<_>>()
    });
    let mut candidates = Vec::new();
    for (left, ours) in from.iter().enumerate() {
        candidates.extend(to.iter().enumerate().map(|(right, theirs)| (ours.likeness(theirs), left, right)));
    }
    candidates.retain(|&(likeness, ..)| likeness >= LEAST_LIKENESS);
    candidates.sort_by(|a, b| b.0.total_cmp(&a.0));

    let [mut from, mut to] = [from, to].map(|side| side.iter().map(|traits| Some(traits.block)).collect::<Vec<_>>());
    let mut pairs = Vec::new();
    for (_, left, right) in candidates {
        if from[left].is_some() && to[right].is_some() {
            pairs.push([from[left].take(), to[right].take()]);
        }
    }
    pairs.extend(from.into_iter().flatten().map(|block| [Some(block), None]));
    pairs.extend(to.into_iter().flatten().map(|block| [None, Some(block)]));
    let value = |block: Option<&Block>| block.map_or(0.0, |block| figure.of_block(block));
    pairs.into_iter().map(|blocks| Pair { blocks, values: blocks.map(value) }).collect()
}

/// A place's file, and its line.
pub fn split_place(place: &str) -> (&str, &str) {
    place.rsplit_once(':').unwrap_or_default()
}

impl<'a> Pair<'a> {
    fn tally(&self) -> BTreeMap<&'a str, usize> {
        let mut tally = BTreeMap::new();
        self.blocks.into_iter().flatten().flat_map(places).for_each(|place| *tally.entry(place).or_default() += 1);
        tally
    }

    /// The place that most of its instructions come from.
    pub fn main_place(&self) -> Option<&'a str> {
        self.tally().into_iter().max_by_key(|&(_, count)| count).map(|(place, _)| place)
    }

    /// The commonest few, in the order of the source.
    pub fn places(&self) -> Vec<&'a str> {
        const MOST: usize = 8;
        let mut tally: Vec<_> = self.tally().into_iter().collect();
        tally.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        let mut places: Vec<_> = tally.into_iter().take(MOST).map(|(place, _)| place).collect();
        places.sort_by_key(|place| (split_place(place).0, split_place(place).1.parse::<u64>().ok()));
        places
    }

    /// What stands above one side's code.
    pub fn heading(&self, side: usize) -> String {
        let Some(block) = self.blocks[side] else { return "no such block".into() };
        let each = self.values[side] / block.runs as f64;
        format!("+{:#x}, {} runs of {each:.1}", block.offset, grouped(block.runs))
    }
}

/// What stands for the lines of a block that are not shown.
pub fn rest(lines: &[Line], shown: usize) -> Option<String> {
    let rest = lines.get(shown..).filter(|rest| !rest.is_empty())?;
    let mut text = format!("       and {} more", rest.len());
    for role in [Role::Spill, Role::Reload, Role::Stack, Role::Copy] {
        match rest.iter().filter(|line| line.role == Some(role)).count() {
            0 => {}
            count => text += &format!(", {count} {}", role.name()),
        }
    }
    Some(text)
}

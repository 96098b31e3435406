//! Where two jobs of one program differ.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use super::blocks::{self, Pair};
use crate::measure::Counts;
use crate::measure::listing::{self, Block, Listing, Role};
use crate::results::summary::Table;
use crate::results::{Measured, Row};
use crate::table::grouped;

/// How many functions are ranked, of how many the blocks are shown, and how many blocks of each.
const RANKED_FUNCTIONS: usize = 10;
const OPENED_FUNCTIONS: usize = 3;
const BLOCKS: usize = 3;
const BLOCKS_OF_ONE_FUNCTION: usize = 20;

/// Unless one function is asked for, a block is cut after so many lines.
const LINES: usize = 40;

/// Shares of the largest change. A function below the first is not ranked, and no block is shown for less than the second.
const NEGLIGIBLE: f64 = 0.002;
const SLIGHT: f64 = 0.02;

eggress_ir::named_enum! {
    /// What is compared.
    pub enum Figure {
        Cycles = "cycles",
        Cost = "cost",
        Instructions = "instructions",
        Stack = "stack",
    }
}

impl Figure {
    /// The heading of its column.
    pub fn title(self) -> &'static str {
        match self {
            Figure::Cycles => "estimated cycles",
            Figure::Cost => "weighted instructions",
            Figure::Instructions => "instructions",
            Figure::Stack => "stack accesses",
        }
    }

    fn of(self, executed: Counts, cycles: f64) -> f64 {
        match self {
            Figure::Cycles => cycles,
            Figure::Cost => executed.cost as f64,
            Figure::Instructions => executed.instructions as f64,
            Figure::Stack => executed.stack as f64,
        }
    }

    pub(crate) fn of_run(self, run: &Measured) -> f64 {
        self.of(run.executed, run.cycles.as_ref().map_or(0.0, |cycles| cycles.total as f64))
    }

    pub(crate) fn of_block(self, block: &Block) -> f64 {
        self.of(block.executed, block.cycles)
    }
}

/// One of the two jobs.
pub struct Side<'a> {
    pub name: &'a str,
    pub program: &'a str,
    pub run: &'a Measured,
    /// `None` if the job's folder is gone, or is older than listings.
    pub listing: Option<Listing>,
}

impl<'a> Side<'a> {
    pub fn new(name: &'a str, row: &'a Row, run: &'a Measured, out: &Path) -> Self {
        let text = row.folder_in(out).and_then(|folder| fs::read(folder.join(listing::FILE)).ok());
        Self { name, program: &row.program, run, listing: text.and_then(|text| serde_json::from_slice(&text).ok()) }
    }

    fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.listing.iter().flat_map(|listing| &listing.blocks)
    }
}

/// GCC's `f.part.0` and `f.cold` are pieces of `f`.
fn stem(name: &str) -> &str {
    name.split_once('.').map_or(name, |(stem, _)| if stem.is_empty() { name } else { stem })
}

/// Whether a function of this name ran on either side.
pub fn ran(runs: &[&Measured; 2], name: &str) -> bool {
    let mut functions = runs.iter().flat_map(|run| run.functions.iter().chain(&run.library));
    functions.any(|function| stem(&function.name) == stem(name) && function.executed.instructions > 0)
}

pub struct Comparison<'a> {
    pub sides: [&'a Side<'a>; 2],
    pub figure: Figure,
    totals: [f64; 2],
    /// Those that add the most to the difference come first.
    pub functions: Vec<Change<'a>>,
    pub max_lines: usize,
}

pub struct Change<'a> {
    /// With the source file, if the name alone is not enough.
    pub name: String,
    values: [f64; 2],
    pub blocks: Vec<Pair<'a>>,
}

/// Keeps the `count` largest changes either way, and orders them by how far they go in the direction of `whole`.
pub fn rank<T>(items: &mut Vec<T>, count: usize, whole: f64, change: impl Fn(&T) -> f64) {
    items.sort_by(|a, b| change(b).abs().total_cmp(&change(a).abs()));
    items.truncate(count);
    items.sort_by(|a, b| (change(b) * whole.signum()).total_cmp(&(change(a) * whole.signum())));
}

impl<'a> Comparison<'a> {
    pub fn new(sides: [&'a Side<'a>; 2], figure: Figure, only: Option<&str>) -> Self {
        // A function is known by its name, and by its source too if the name is in several.
        let mut sources = BTreeMap::<_, BTreeSet<_>>::new();
        for function in sides.iter().flat_map(|side| side.run.functions.iter().chain(&side.run.library)) {
            sources.entry(stem(&function.name)).or_default().insert(&function.source[..]);
        }
        let key = |name: &'a str, source: &'a str| {
            (stem(name), if sources.get(stem(name)).is_some_and(|all| all.len() > 1) { source } else { "" })
        };
        let mut values = BTreeMap::<_, [f64; 2]>::new();
        for (index, side) in sides.iter().enumerate() {
            for function in side.run.functions.iter().chain(&side.run.library) {
                let value = figure.of(function.executed, function.cycles.unwrap_or(0) as f64);
                values.entry(key(&function.name, &function.source)).or_default()[index] += value;
            }
        }

        let totals = sides.map(|side| figure.of_run(side.run));
        let change = |[from, to]: [f64; 2]| to - from;
        let is_wanted =
            |&((name, _), values): &((&str, _), _)| only.map_or(change(values) != 0.0, |only| stem(only) == name);
        let mut ranked: Vec<_> = values.into_iter().filter(is_wanted).collect();
        rank(&mut ranked, RANKED_FUNCTIONS, change(totals), |&(_, values)| change(values));
        let largest = ranked.iter().map(|&(_, values)| change(values).abs()).fold(0.0, f64::max);
        ranked.retain(|&(_, values)| only.is_some() || change(values).abs() >= NEGLIGIBLE * largest);

        let mut functions = Vec::new();
        for (position, ((name, source), values)) in ranked.into_iter().enumerate() {
            let mut pairs = Vec::new();
            let is_opened = only.is_some() || (position < OPENED_FUNCTIONS && change(values).abs() >= SLIGHT * largest);
            if is_opened && sides.iter().all(|side| side.listing.is_some()) {
                let own = |side: &'a Side| {
                    side.blocks().filter(|block| key(&block.function, &block.source) == (name, source)).collect()
                };
                pairs = blocks::pair(sides.map(own), figure);
                let count = if only.is_some() { BLOCKS_OF_ONE_FUNCTION } else { BLOCKS };
                rank(&mut pairs, count, change(values), |pair| change(pair.values));
                pairs.retain(|pair| only.is_some() || change(pair.values).abs() >= SLIGHT * largest);
            }
            let name = if source.is_empty() { name.into() } else { format!("{name} ({source})") };
            functions.push(Change { name, values, blocks: pairs });
        }
        Self { sides, figure, totals, functions, max_lines: if only.is_some() { usize::MAX } else { LINES } }
    }

    pub fn headline(&self) -> String {
        let [from, to] = self.sides.map(|side| match &side.run.cycles {
            Some(estimate) if self.figure == Figure::Cycles => format!("{} ({})", side.name, estimate.core),
            _ => side.name.into(),
        });
        let (program, ratio) = (self.sides[0].program, self.totals[1] / self.totals[0]);
        format!("{program}: {to} has {ratio:.3} times the {} of {from}", self.figure.title())
    }

    /// A change, and its share of the whole difference.
    fn change(&self, [from, to]: [f64; 2]) -> [String; 2] {
        let share = 100.0 * (to - from) / (self.totals[1] - self.totals[0]);
        [signed(to - from), if share.is_finite() { format!("{}%", share.round() as i64) } else { "-".into() }]
    }

    /// What stands above a pair of blocks.
    pub fn caption(&self, function: &Change, pair: &Pair) -> String {
        let ([change, share], place) = (self.change(pair.values), pair.main_place());
        let place = place.map_or(String::new(), |place| format!(" at {place}"));
        format!("{}, the block{place}: {change} {}, {share} of the difference", function.name, self.figure.title())
    }

    /// The places of a pair of blocks that have a text.
    pub fn source_lines(&self, pair: &Pair<'a>) -> Vec<(&'a str, &'a str)> {
        let text = |place| self.sides.iter().rev().find_map(|side| side.listing.as_ref()?.sources.get(place));
        pair.places().into_iter().filter_map(|place| Some((place, &text(place)?[..]))).collect()
    }

    pub fn function_table(&self) -> Table {
        let row = |name: &str, values: [f64; 2]| {
            [[name.into()].to_vec(), values.map(|value| grouped(value as u64)).into(), self.change(values).into()]
                .concat()
        };
        let mut table =
            vec![["function", self.sides[0].name, self.sides[1].name, "change", "share"].map(String::from).into()];
        table.extend(self.functions.iter().map(|function| row(&function.name, function.values)));
        let rest = [0, 1]
            .map(|side| self.totals[side] - self.functions.iter().map(|function| function.values[side]).sum::<f64>());
        table.extend([row("(all others)", rest.map(|rest| rest.max(0.0))), row("(the program)", self.totals)]);
        table
    }

    /// The executed instructions by kind, and the misses behind the cycles. `None` without both listings.
    pub fn mix_table(&self) -> Option<Table> {
        let mut mix = BTreeMap::<_, [u64; 2]>::new();
        for (index, side) in self.sides.iter().enumerate() {
            for block in &side.listing.as_ref()?.blocks {
                // GCC marks no spills, so to be fair all that goes through sp is one kind here.
                let is_on_stack = |role| matches!(role, Some(Role::Spill | Role::Reload | Role::Stack));
                block
                    .lines
                    .iter()
                    .for_each(|line| mix.entry((line.kind, is_on_stack(line.role))).or_default()[index] += block.runs);
            }
        }
        let name = |kind, is_on_stack| format!("{kind:?}{}", if is_on_stack { " (stack)" } else { "" }).to_lowercase();
        let mut rows: Vec<_> =
            mix.into_iter().map(|((kind, is_on_stack), counts)| (name(kind, is_on_stack), counts)).collect();
        if let [Some(from), Some(to)] = self.sides.map(|side| side.run.cycles.as_ref()) {
            rows.push(("mispredicted (simulated)".into(), [from.mispredictions, to.mispredictions]));
            rows.push(("fetch misses (simulated)".into(), [from.fetch_misses, to.fetch_misses]));
        }
        let row = |(name, [from, to]): (String, [u64; 2])| {
            vec![name, grouped(from), grouped(to), signed(to as f64 - from as f64)]
        };
        let headings = ["executed", self.sides[0].name, self.sides[1].name, "change"].map(String::from).into();
        Some([headings].into_iter().chain(rows.into_iter().map(row)).collect())
    }
}

/// What is said in place of the blocks and the mix.
pub const NO_LISTING: &str = "To see blocks takes each job's listing.json, which is not there. Run the batch again.";

fn signed(change: f64) -> String {
    let size = change.abs().round() as u64;
    format!(
        "{}{}",
        if size == 0 {
            ""
        } else if change < 0.0 {
            "-"
        } else {
            "+"
        },
        grouped(size)
    )
}

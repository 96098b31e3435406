//! A comparison, for the terminal.

use std::fmt::{self, Display};

use super::blocks::{Pair, rest, split_place};
use super::comparison::{Comparison, NO_LISTING};
use crate::measure::listing::{Line, Role};
use crate::results::summary::Table;
use crate::table::{aligned, printable};

impl Display for Comparison<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n\n{}", printable(&self.headline()), table(self.function_table()))?;
        for function in &self.functions {
            for pair in &function.blocks {
                writeln!(f, "\n{}", printable(&self.caption(function, pair)))?;
                for (place, text) in self.source_lines(pair) {
                    writeln!(f, "  {}", printable(&format!("{place}  {}", text.replace('\t', " "))))?;
                }
                let [left, right] = [0, 1].map(|side| self.column(pair, side));
                let width = left.iter().map(|line| line.chars().count()).max().unwrap_or(0);
                for row in 0..left.len().max(right.len()) {
                    let [left, right] = [&left, &right].map(|column| column.get(row).map_or("", String::as_str));
                    writeln!(f, "{}", printable(format!("  {left:width$} | {right}").trim_end()))?;
                }
            }
        }
        write!(f, "\n{}", self.mix_table().map_or(format!("{NO_LISTING}\n"), table))
    }
}

impl Comparison<'_> {
    fn column(&self, pair: &Pair, side: usize) -> Vec<String> {
        let lines = pair.blocks[side].map_or(&[][..], |block| &block.lines);
        let shown = |Line { text, place, role, .. }: &Line| {
            format!("{:>5}  {text:26} {}", split_place(place).1, role.map(Role::name).unwrap_or_default())
                .trim_end()
                .into()
        };
        let mut column = vec![format!("{}: {}", self.sides[side].name, pair.heading(side))];
        column.extend(lines.iter().take(self.max_lines).map(shown));
        column.extend(rest(lines, self.max_lines));
        column
    }
}

fn table(mut table: Table) -> String {
    table.iter_mut().flatten().for_each(|cell| *cell = printable(cell));
    aligned(&table)
}

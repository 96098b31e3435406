//! A comparison, as part of a page.

use maud::{Markup, html};

use super::blocks::{Pair, rest, split_place};
use super::comparison::{Comparison, NO_LISTING};
use crate::html::table;
use crate::measure::listing::Role;

pub fn view(comparison: &Comparison) -> Markup {
    html! {
        p { b { (comparison.headline()) } }
        (table(&comparison.function_table(), 1))
        @for function in &comparison.functions {
            @for pair in &function.blocks {
                h3 { (comparison.caption(function, pair)) }
                pre.source { @for (place, text) in comparison.source_lines(pair) { span { (place) } "  " (text) "\n" } }
                div.pair { (column(comparison, pair, 0)) (column(comparison, pair, 1)) }
            }
        }
        @if let Some(mix) = comparison.mix_table() {
            h3 { "The mix of instructions" }
            (table(&mix, 1))
        } @else {
            p { (NO_LISTING) }
        }
    }
}

fn column(comparison: &Comparison, pair: &Pair, side: usize) -> Markup {
    let lines = pair.blocks[side].map_or(&[][..], |block| &block.lines);
    html! {
        pre {
            b { (comparison.sides[side].name) ": " (pair.heading(side)) } "\n"
            @for line in lines.iter().take(comparison.max_lines) {
                (format!("{:>5}  ", split_place(&line.place).1))
                @match line.role.map(Role::name) {
                    Some(role) => span class=(role) { (format!("{:26} {role}", line.text)) },
                    None => (line.text),
                }
                "\n"
            }
            (rest(lines, comparison.max_lines).unwrap_or_default())
        }
    }
}

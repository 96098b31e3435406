//! `report.html`: one file, which loads nothing.

use std::path::Path;

use maud::{Markup, PreEscaped, html};
use rayon::prelude::*;

use super::plot::{Plot, Subject};
use crate::diff::{self, Comparison, Figure, Side};
use crate::html::{page, table};
use crate::results::summary::{Table, ratio_text};
use crate::results::{ALLOCATION_COLUMNS, Results, Row};
use crate::suite::{Compiler, Config};

const SCRIPT: &str = include_str!("page.js");

pub fn report(results: &Results, plots: &[Plot], out: &Path) -> Markup {
    let body = html! {
        p {
            "Geometric means of the ratios to " b { (results.baseline) } ", over the programs that pass in both. "
            "Less is better. Cost weighs an executed load or store 2, a multiplication 3, a division 20, and anything "
            "else 1. Stack counts executed loads and stores through sp, bytes are of code, and seconds are compile time. "
            "Click a heading to sort."
        }
        (table(&results.geomeans(), 1))
        @for caveat in results.caveats() { p { (caveat) } }
        (remarks(results))
        @if let Some(timings) = results.timings() {
            h2 { "Timed by the runners" }
            (table(&timings, 2))
        }
        (figures("Sweeps", plots, Subject::Sweep))
        (figures("Programs", plots, Subject::Programs))
        details { summary { "As a table" } (table(&programs(results), 3)) }
        @if results.configs.len() > 1 { (comparisons(results, out)) }
        (figures("Compile time", plots, Subject::CompileTime))
        (functions(results))
        h2 { "Set-up" }
        dl {
            @for config in &results.configs { dt { (config.name) } dd { (description(config)) } }
            @for (tool, version) in &results.versions { dt { (tool) " version" } dd { (version) } }
        }
        script { (PreEscaped(SCRIPT)) }
    };
    page("eggress batch", body)
}

fn headings<'a>(names: impl IntoIterator<Item = &'a str>) -> Table {
    vec![names.into_iter().map(str::to_owned).collect()]
}

/// The jobs that did not pass, and those with a note.
fn remarks(results: &Results) -> Markup {
    let (mut failures, mut notes) =
        (headings(["program", "configuration", "status", "cause"]), headings(["program", "configuration", "note"]));
    for row @ Row { program, config, .. } in &results.rows {
        failures.extend(
            row.passed().is_none().then(|| vec![program.clone(), config.clone(), row.status.name(), row.cause.clone()]),
        );
        notes.extend(row.notes.iter().map(|note| vec![program.clone(), config.clone(), note.clone()]));
    }
    html! {
        @if failures.len() > 1 { h2 { "Left out of the means" } (table(&failures, 4)) }
        @if notes.len() > 1 { h2 { "Notes" } (table(&notes, 3)) }
    }
}

fn figures(title: &str, plots: &[Plot], subject: Subject) -> Markup {
    let plots = || plots.iter().filter(|plot| plot.subject == subject);
    let those = |leads: bool| {
        html! {
            @for Plot { file, svg, .. } in plots().filter(|plot| plot.leads == leads) {
                figure { (svg) figcaption { a download=(file) { "Save " (file) } } }
            }
        }
    };
    html! {
        @if plots().next().is_some() {
            h2 { (title) }
            (those(true))
            details { summary { "More plots" } (those(false)) }
        }
    }
}

fn programs(results: &Results) -> Table {
    let metrics = results.metrics();
    let ratios: Vec<_> = metrics.iter().map(|metric| format!("{} ratio", metric.heading)).collect();
    let names = ["program", "configuration", "status"].into_iter().chain(ratios.iter().map(String::as_str));
    let mut table = headings(names.chain(["est. cycles", "instructions", "stack", "bytes"]));
    for (rows, baseline) in results.by_program() {
        for row in rows {
            let mut cells = vec![row.program.clone(), row.config.clone(), row.status.name()];
            cells.extend(metrics.iter().map(|metric| ratio_text(metric.ratio(row, baseline))));
            let run = row.measured.as_ref();
            cells.push(number(run.and_then(|run| Some(run.cycles.as_ref()?.total))));
            let counts = run.map(|run| [run.executed.instructions, run.executed.stack, run.bytes].map(Some));
            cells.extend(counts.unwrap_or_default().map(number));
            table.push(cells);
        }
    }
    table
}

fn number(number: Option<u64>) -> String {
    number.map(crate::table::grouped).unwrap_or_default()
}

fn side<'a>(row: &'a Row, out: &Path) -> Option<Side<'a>> {
    Some(Side::new(&row.config, row, row.passed()?, out))
}

/// What `eggress diff` says of each job and its baseline. The script shows one at a time, and first eggress's worst.
fn comparisons(results: &Results, out: &Path) -> Markup {
    let (contenders, programs) = (results.contenders(), Vec::from_iter(results.by_program()));
    let views = |(program, &(rows, baseline)): (usize, &(&[Row], &Row))| {
        let Some(from) = side(baseline, out) else { return html! {} };
        html! {
            @for (config, to) in contenders.iter().filter_map(|&config| Some((config, side(&rows[config], out)?))) {
                @let figure = if from.run.cycles.is_some() && to.run.cycles.is_some() { Figure::Cycles } else { Figure::Cost };
                template id={ "why-" (program) "-" (config) } { (diff::page::view(&Comparison::new([&from, &to], figure, None))) }
            }
        }
    };
    let views: Vec<_> = programs.par_iter().enumerate().map(views).collect();

    let leading = results.metrics()[0];
    let jobs = (0..programs.len()).flat_map(|program| contenders.iter().map(move |&config| (program, config)));
    let ratio = |&(program, config): &(usize, usize)| {
        leading.ratio(&programs[program].0[config], programs[program].1).unwrap_or(0.0)
    };
    let is_ours = |&(_, config): &(usize, usize)| results.configs[config].compiler == Compiler::Eggress;
    let worst = jobs.max_by(|a, b| is_ours(a).cmp(&is_ours(b)).then(ratio(a).total_cmp(&ratio(b)))).unwrap_or_default();
    html! {
        section #why {
            h2 { "Where is the difference?" }
            p {
                label { "Program " select { @for (index, name) in results.programs.iter().enumerate() {
                    option value=(index) selected[index == worst.0] { (name) }
                } } }
                label { "Configuration " select { @for &index in &contenders {
                    option value=(index) selected[index == worst.1] { (results.configs[index].name) }
                } } }
            }
            p { "Each is set against " (results.baseline) ". " code { "eggress diff" } " compares any two." }
            output {}
            @for view in views { (view) }
        }
    }
}

/// The functions that ran, the costliest first. The script fills the table from the data.
fn functions(results: &Results) -> Markup {
    let measured = results.rows.iter().filter_map(|row| Some((row, row.measured.as_ref()?)));
    let mut all: Vec<_> =
        measured.flat_map(|(row, run)| run.functions.iter().map(move |function| (row, function))).collect();
    all.retain(|(_, function)| function.executed.instructions > 0);
    all.sort_by_key(|(_, function)| std::cmp::Reverse((function.cycles, function.executed.cost)));
    let mut rows = Table::new();
    for (row, function) in all {
        let counts =
            [function.cycles, Some(function.executed.cost), Some(function.executed.stack), Some(function.bytes)];
        let allocation =
            ALLOCATION_COLUMNS.map(|key| match (function.allocation.get(key), function.allocation_text(key)) {
                (Some(value), text) if value.is_f64() && !text.is_empty() => ratio_text(value.as_f64()),
                (_, text) => text,
            });
        let names = [&function.name, &row.program, &row.config].into_iter().cloned();
        rows.push(names.chain(counts.map(number)).chain(allocation).collect());
    }
    // No name may end the element that holds it.
    let data = serde_json::to_string(&rows).expect("these are strings").replace('<', "\\u003c");
    let names = ["function", "program", "configuration", "est. cycles", "cost", "stack", "bytes"];
    html! {
        section #functions {
            h2 { "Functions" }
            p { "Those that ran; results.csv has the others too." }
            p { label { "Filter " input type="search" size="40" placeholder="function, program or configuration"; } output {} }
            (table(&headings(names.into_iter().chain(ALLOCATION_COLUMNS)), 3))
            script type="application/json" { (PreEscaped(data)) }
        }
    }
}

fn description(config: &Config) -> Markup {
    let settings = [
        ("flags", config.flags.join(" ")),
        ("target", config.target.clone().unwrap_or_default()),
        ("core", config.core.clone().unwrap_or_default()),
        ("runner", config.runner.join(" ")),
    ];
    html! {
        code { (config.compiler.name()) " " (config.options.join(" ")) }
        @for (name, value) in settings { @if !value.is_empty() { ", " (name) " " code { (value) } } }
        @if config.profile { ", with a profile" }
    }
}

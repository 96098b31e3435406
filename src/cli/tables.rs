//! A compile's report as tables for the terminal.

use std::collections::BTreeMap;
use std::time::Duration;

use eggress_bench::aligned;

use crate::rewrite::Graphs;
use crate::{FunctionReport, Report};

/// One line for each function.
pub fn summary(report: &Report) -> String {
    let header = "function insts status model objective bound spills reloads remats copies saved frame seconds";
    table(header, report.functions.iter().map(summary_row))
}

fn summary_row(function: &FunctionReport) -> Vec<String> {
    let mut row = vec![function.name.to_string().escape_debug().to_string(), function.instructions.to_string()];
    row.extend(function.allocation.as_ref().map_or(["-"; 4].map(String::from), |allocation| {
        let placement = allocation.placement;
        let (objective, bound) = (format!("{:.1}", placement.objective), format!("{:.1}", placement.bound));
        [placement.status.to_string(), allocation.model.to_string(), objective, bound]
    }));
    let counts = function.counts;
    let saved = function.frame.saved.len();
    row.extend([counts.spills, counts.reloads, counts.remats, counts.copies, saved].map(|count| count.to_string()));
    row.extend([function.frame.bytes.to_string(), format!("{:.3}", function.seconds())]);
    row
}

/// How often each rule fired, most often first, the e-graphs of each pass, and the time that each pass took over all threads.
pub fn stats(report: &Report) -> String {
    let (mut fired, mut times) = (BTreeMap::<&str, u64>::new(), BTreeMap::<_, Duration>::new());
    let mut graphs = BTreeMap::<_, Graphs>::new();
    for function in &report.functions {
        function.rewriting.fired.iter().for_each(|(rule, count)| *fired.entry(rule).or_default() += count);
        function.rewriting.graphs.iter().for_each(|(&pass, &more)| graphs.entry(pass).or_default().add(more));
        function.times.iter().for_each(|&(pass, time)| *times.entry(pass).or_default() += time);
    }
    let mut fired: Vec<_> = fired.into_iter().collect();
    fired.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let rules = fired.into_iter().map(|(rule, count)| vec![rule.into(), count.to_string()]);
    let passes = times.into_iter().map(|(pass, time)| vec![pass.to_string(), format!("{:.3}", time.as_secs_f64())]);
    let sizes = graphs.iter().map(|(pass, &Graphs { count, nodes, classes, out_of_iterations, out_of_nodes, .. })| {
        let figures = [
            count,
            nodes as u64,
            classes as u64,
            count - out_of_iterations - out_of_nodes,
            out_of_iterations,
            out_of_nodes,
        ];
        [pass.to_string()].into_iter().chain(figures.map(|figure| figure.to_string())).collect()
    });
    let mut tables = vec![
        table("rule fired", rules),
        table("pass graphs most-nodes most-classes saturated iteration-limit node-limit", sizes),
    ];
    if graphs.values().any(|graphs| graphs.usual_cost > 0.0) {
        let costs = graphs.iter().map(|(pass, Graphs { count, optimal, usual_cost, cost, .. })| {
            vec![
                pass.to_string(),
                count.to_string(),
                optimal.to_string(),
                format!("{usual_cost:.1}"),
                format!("{cost:.1}"),
            ]
        });
        tables.push(table("pass graphs optimal greedy-cost cost", costs));
    }
    tables.push(table("pass seconds", passes));
    tables.join("\n")
}

fn table(header: &str, rows: impl Iterator<Item = Vec<String>>) -> String {
    aligned(&std::iter::once(header.split(' ').map(String::from).collect()).chain(rows).collect::<Vec<_>>())
}

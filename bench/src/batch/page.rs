//! `report.html`: one file, which loads nothing.

use maud::{Markup, PreEscaped, html};

use super::plot;
use super::results::{ALLOCATION_COLUMNS, Results};
use super::summary::{METRICS, allocated, coverage, optimal_share, passed, ratio_text, share_text};
use crate::html::page;

/// The table of functions shows only the costliest, so that the page stays quick. The CSV has them all.
const FUNCTIONS_SHOWN: usize = 1000;

/// A click on a heading sorts its table, and a second one reverses it. Each plot's link saves the plot.
const SCRIPT: &str = r#"
for (const heading of document.querySelectorAll("th")) heading.onclick = () => {
  const sign = heading.ariaSort === "ascending" ? -1 : 1, body = heading.closest("table").tBodies[0];
  for (const other of heading.parentNode.children) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const text = row => row.cells[heading.cellIndex].textContent, number = row => parseFloat(text(row));
  const order = (a, b) => isNaN(number(a)) - isNaN(number(b))
    || sign * (number(a) - number(b) || text(a).localeCompare(text(b)));
  body.append(...[...body.rows].sort(order));
};
for (const figure of document.querySelectorAll("figure")) {
  const svg = new XMLSerializer().serializeToString(figure.querySelector("svg"));
  figure.querySelector("a").href = URL.createObjectURL(new Blob([svg], { type: "image/svg+xml" }));
}
"#;

/// Each plot, with the name of its file.
pub fn plots(results: &Results) -> Vec<(String, Markup)> {
    let ratios = METRICS.iter().map(|metric| (metric.name, plot::ratios(results, metric)));
    let solver = [("solve-time", plot::solve_times(results)), ("optimal", plot::optimality(results))];
    ratios.chain(solver).map(|(name, svg)| (format!("{name}.svg"), svg)).collect()
}

/// The first `names` columns are text, and the others numbers.
fn table<'a>(
    headings: impl IntoIterator<Item = &'a str>,
    names: usize,
    rows: impl Iterator<Item = Vec<String>>,
) -> Markup {
    html! {
        div.scroll { table {
            thead { tr { @for (column, heading) in headings.into_iter().enumerate() {
                th.number[column >= names] { button { (heading) } }
            } } }
            tbody { @for row in rows { tr { @for (column, cell) in row.iter().enumerate() {
                td.number[column >= names] { (cell) }
            } } } }
        } }
    }
}

pub fn report(results: &Results, plots: &[(String, Markup)]) -> Markup {
    let figures = |plots: &[(String, Markup)]| {
        html! { @for (file, svg) in plots { figure { (svg) figcaption { a download=(file) { "Save " (file) } } } } }
    };
    let (ratios, solver) = plots.split_at(METRICS.len());
    let failures: Vec<_> = results.rows.iter().filter(|row| passed(row).is_none()).collect();
    let body = html! {
        p {
            "Geometric means of the ratios to " b { (results.baseline) } ", over the programs that pass in both. "
            "Cost weighs an executed load or store 2, a multiplication 3, a division 20, and anything else 1. "
            "Stack counts executed loads and stores through sp, bytes are of code, and seconds are compile time. "
            "Click a heading to sort."
        }
        (geomeans(results))
        @if !failures.is_empty() {
            h2 { "Left out of the means" }
            (table(["program", "configuration", "status", "cause"], 4, failures.iter().map(|row| {
                vec![row.program.clone(), row.config.clone(), row.status.name(), row.cause.clone()]
            })))
        }
        (figures(&ratios[..1]))
        details { summary { "The other ratios" } (figures(&ratios[1..])) }
        h2 { "The solver" }
        (figures(solver))
        h2 { "Programs" }
        (programs(results))
        h2 { "Functions" }
        p { "Up to " (FUNCTIONS_SHOWN) ", those that cost most at run time. results.csv has them all." }
        (functions(results))
        h2 { "Set-up" }
        dl {
            @for config in &results.configs {
                dt { (config.name) }
                dd { code { (config.compiler.name()) " " (config.options.join(" ")) } }
            }
            @for (tool, version) in &results.versions { dt { (tool) " version" } dd { (version) } }
        }
        script { (PreEscaped(SCRIPT)) }
    };
    page("eggress batch", body)
}

fn geomeans(results: &Results) -> Markup {
    let headings =
        ["configuration"].into_iter().chain(METRICS.map(|metric| metric.name)).chain(["optimal", "programs"]);
    let rows = results.configs.iter().enumerate().map(|(index, config)| {
        let ratios = METRICS.map(|metric| ratio_text(metric.geomean(results, index)));
        let rest = [share_text(optimal_share(allocated(results, index))), coverage(results, index)];
        [config.name.clone()].into_iter().chain(ratios).chain(rest).collect()
    });
    table(headings, 1, rows)
}

fn programs(results: &Results) -> Markup {
    let ratios = METRICS.map(|metric| format!("{} ratio", metric.name));
    let headings = ["program", "configuration", "status"].into_iter().chain(ratios.iter().map(String::as_str));
    let rows = results.by_program().flat_map(|(rows, baseline)| {
        rows.iter().map(|row| {
            let ratios = METRICS.map(|metric| ratio_text(metric.ratio(row, baseline)));
            let counts = row.measured.as_ref().map(|run| [run.executed.instructions, run.executed.stack, run.bytes]);
            let counts = counts.map(|counts| counts.map(|count| count.to_string())).unwrap_or_default();
            [row.program.clone(), row.config.clone(), row.status.name()]
                .into_iter()
                .chain(ratios)
                .chain(counts)
                .collect()
        })
    });
    table(headings.chain(["instructions", "stack", "bytes"]), 3, rows)
}

fn functions(results: &Results) -> Markup {
    let measured = results.rows.iter().filter_map(|row| Some((row, row.measured.as_ref()?)));
    let mut all: Vec<_> = measured.flat_map(|(row, run)| run.functions.iter().map(move |f| (row, f))).collect();
    all.sort_by_key(|(_, function)| std::cmp::Reverse(function.executed.cost));
    let rows = all.into_iter().take(FUNCTIONS_SHOWN).map(|(row, function)| {
        let counts = [function.executed.cost, function.executed.stack, function.bytes].map(|count| count.to_string());
        let allocation = ALLOCATION_COLUMNS.map(|key| match function.allocation.get(key) {
            Some(value) if value.is_f64() => ratio_text(value.as_f64()),
            _ => function.allocation_text(key),
        });
        [&function.name, &row.program, &row.config].into_iter().cloned().chain(counts).chain(allocation).collect()
    });
    let headings = ["function", "program", "configuration", "cost", "stack", "bytes"];
    table(headings.into_iter().chain(ALLOCATION_COLUMNS), 3, rows)
}

//! The report's plots, each a complete SVG file.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};

use super::canvas::{Axis, Canvas, HEIGHT, LINE, WIDTH, colour, marks};
use crate::results::summary::{COMPILE_TIME, Metric, allocated, optimal_share};
use crate::results::{Function, Results};

/// The sizes, in instructions, between which functions are grouped.
const SIZE_CLASSES: [(u64, u64); 5] = [(0, 100), (101, 300), (301, 1000), (1001, 3000), (3001, u64::MAX)];

pub struct Plot {
    pub file: String,
    pub subject: Subject,
    /// Whether it is worth showing unasked.
    pub leads: bool,
    pub svg: Markup,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Programs,
    Sweep,
    CompileTime,
}

pub fn all(results: &Results) -> Vec<Plot> {
    let mut plots = Vec::new();
    let mut add =
        |name: &str, subject, leads, svg| plots.push(Plot { file: format!("{name}.svg"), subject, leads, svg });
    let metrics = results.metrics();
    let options: BTreeSet<_> = results.configs.iter().flat_map(|config| config.swept.keys()).collect();
    // Options may differ only in what a file's name cannot hold.
    let plain = |option: &String| option.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    let options: BTreeMap<_, _> = options.into_iter().map(|option| (plain(option), option)).collect();
    for (rank, metric) in metrics.iter().enumerate() {
        add(metric.name, Subject::Programs, rank == 0, ratios(results, metric));
        for (name, option) in &options {
            add(&format!("{}-by-{name:.100}", metric.name), Subject::Sweep, rank == 0, sweep(results, metric, option));
        }
    }
    add("tradeoff", Subject::CompileTime, true, tradeoff(results, metrics[0]));
    add("solve-time", Subject::CompileTime, false, solve_times(results));
    add("optimal", Subject::CompileTime, false, optimality(results));
    plots
}

fn legend(results: &Results, configs: &[usize]) -> Vec<(usize, String)> {
    configs.iter().map(|&config| (config, results.configs[config].name.clone())).collect()
}

fn ratio_title(results: &Results, metric: &Metric) -> String {
    let core = if metric.name == "cycles" { format!(" ({})", results.cores()) } else { String::new() };
    format!("{}{core} ÷ {}", metric.title, results.baseline)
}

/// The line at which a ratio is 1.
fn level(path: String) -> Markup {
    html! { path d=(path) stroke="#555" {} }
}

/// One line for each label, with a mark for each series that has a value there. `value` takes a line and a series. The
/// axis includes `anchors`, and the last of them gets a darker line.
fn dots(canvas: Canvas, labels: Vec<String>, anchors: &[f64], value: impl Fn(usize, usize) -> Option<f64>) -> Markup {
    let (lines, value) = (labels.len(), &value);
    let points = |series| (0..lines).filter_map(move |line| Some((line, value(line, series)?)));
    let values = canvas.legend.iter().flat_map(|&(series, _)| points(series)).map(|(_, value)| value);
    let axis = Axis::across(values.chain(anchors.iter().copied()));
    // Marks step down within a line, so that equal values do not hide each other.
    let steps = canvas.legend.len().saturating_sub(1) as f64;
    let pitch = LINE + 2.0 * steps;
    let (middle, height) = (|line: usize| pitch * (line as f64 + 0.5), pitch * lines as f64);
    let content = html! {
        @for line in (0..lines).step_by(2) {
            rect y=(pitch * line as f64) width=(WIDTH) height=(pitch) fill-opacity="0.04" {}
        }
        @if let Some(&anchor) = anchors.last() { (level(format!("M{} 0V{height}", axis.place(anchor)))) }
        @for (rank, &(series, _)) in canvas.legend.iter().enumerate() {
            @let shift = 2.0 * rank as f64 - steps;
            (marks(series, points(series).map(|(line, value)| (axis.place(value), middle(line) + shift)), 0.9))
        }
    };
    let left = labels.into_iter().enumerate().map(|(line, label)| (middle(line), label)).collect();
    Canvas { height, left, below: axis.labels(), ..canvas }.draw(content)
}

fn ratios(results: &Results, metric: &Metric) -> Markup {
    let programs: Vec<_> = results.by_program().collect();
    let canvas = Canvas {
        title: "By program".into(),
        below_title: ratio_title(results, metric),
        legend: legend(results, &results.contenders()),
        ..Canvas::default()
    };
    let labels = results.programs.iter().cloned().chain(["geomean".into()]).collect();
    dots(canvas, labels, &[1.0], |line, config| match programs.get(line) {
        Some((rows, baseline)) => metric.ratio(&rows[config], baseline),
        None => metric.geomean(results, config),
    })
}

/// A line through the configurations that differ only in this option.
fn sweep(results: &Results, metric: &Metric, option: &str) -> Markup {
    let (mut values, mut lines) = (Vec::<&String>::new(), Vec::<(String, Vec<(&String, f64)>)>::new());
    for (index, config) in results.configs.iter().enumerate() {
        let Some(value) = config.swept.get(option) else { continue };
        let others = config.swept.iter().filter(|(other, _)| *other != option);
        let name = others.fold(config.family.clone(), |name, (other, value)| format!("{name} {other}={value}"));
        if lines.iter().all(|line| line.0 != name) {
            lines.push((name.clone(), Vec::new()));
        }
        let line = lines.iter_mut().find(|line| line.0 == name).expect("it was just added");
        line.1.extend(metric.geomean(results, index).map(|mean| (value, mean)));
        values.extend(Some(value).filter(|value| !values.contains(value)));
    }
    // Numbers rise, and words such as `all` follow in the order in which they were given.
    let number = |value: &str| value.parse().unwrap_or(f64::INFINITY);
    values.sort_by(|a, b| number(a).total_cmp(&number(b)));
    let below: Vec<_> = (0..)
        .zip(&values)
        .map(|(step, &value)| ((WIDTH * (f64::from(step) + 0.5) / values.len() as f64).round(), value.clone()))
        .collect();

    let axis = Axis::upward(lines.iter().flat_map(|(_, means)| means).map(|&(_, mean)| mean).chain([1.0]));
    let points = |means: &[(&String, f64)]| -> Vec<(f64, f64)> {
        let mean_at = |value| means.iter().find(|(own, _)| *own == value).map(|&(_, mean)| axis.place(mean));
        below.iter().filter_map(|(x, value)| Some((*x, mean_at(value)?))).collect()
    };
    let content = html! {
        (level(format!("M0 {}H{WIDTH}", axis.place(1.0))))
        @for (series, (_, means)) in lines.iter().enumerate() {
            polyline points={ @for (x, y) in points(means) { (x) "," (y) " " } } fill="none" stroke=(colour(series)) stroke-width="1.5" {}
            (marks(series, points(means), 1.0))
        }
    };
    let canvas = Canvas {
        title: format!("Geometric means, against {option}"),
        height: HEIGHT,
        below,
        left: axis.labels(),
        below_title: option.into(),
        left_title: ratio_title(results, metric),
        legend: lines.into_iter().map(|(name, _)| name).enumerate().collect(),
    };
    canvas.draw(content)
}

/// Marks at each series' points. The canvas has the titles and the legend.
fn scatter(canvas: Canvas, opacity: f64, points: impl Fn(usize) -> Vec<(f64, f64)>) -> Markup {
    let all = || canvas.legend.iter().flat_map(|&(series, _)| points(series));
    let (across, upward) = (Axis::across(all().map(|(x, _)| x)), Axis::upward(all().map(|(_, y)| y)));
    let content = html! {
        @for &(series, _) in &canvas.legend {
            (marks(series, points(series).into_iter().map(|(x, y)| (across.place(x), upward.place(y))), opacity))
        }
    };
    Canvas { height: HEIGHT, below: across.labels(), left: upward.labels(), ..canvas }.draw(content)
}

fn tradeoff(results: &Results, metric: &Metric) -> Markup {
    let canvas = Canvas {
        title: "What compile time buys, in geometric means".into(),
        below_title: ratio_title(results, &COMPILE_TIME),
        left_title: ratio_title(results, metric),
        legend: legend(results, &Vec::from_iter(0..results.configs.len())),
        ..Canvas::default()
    };
    scatter(canvas, 0.9, |config| {
        Vec::from_iter(COMPILE_TIME.geomean(results, config).zip(metric.geomean(results, config)))
    })
}

fn number(function: &Function, key: &str) -> Option<f64> {
    function.allocation.get(key)?.as_f64()
}

/// The configurations in which the solver ran.
fn solving(results: &Results) -> Vec<(usize, String)> {
    let solves =
        |&config: &usize| allocated(results, config).any(|function| function.allocation_text("status") != "greedy");
    legend(results, &Vec::from_iter((0..results.configs.len()).filter(solves)))
}

fn optimality(results: &Results) -> Markup {
    let label = |(low, high)| if high == u64::MAX { format!("{low} and more") } else { format!("{low} to {high}") };
    let canvas = Canvas {
        title: "Proved optimal, by instructions in the function".into(),
        below_title: "percent of functions".into(),
        legend: solving(results),
        ..Canvas::default()
    };
    dots(canvas, SIZE_CLASSES.map(label).to_vec(), &[0.0, 100.0], |line, config| {
        let (low, high) = SIZE_CLASSES[line];
        let within = |function: &&Function| {
            number(function, "instructions").is_some_and(|size| (low..=high).contains(&(size as u64)))
        };
        optimal_share(allocated(results, config).filter(within)).map(|share| 100.0 * share)
    })
}

fn solve_times(results: &Results) -> Markup {
    let canvas = Canvas {
        title: "Time to compile a function, against its size".into(),
        below_title: "instructions in the function".into(),
        left_title: "seconds".into(),
        legend: solving(results),
        ..Canvas::default()
    };
    scatter(canvas, 0.55, |config| {
        let point = |function| number(function, "instructions").zip(number(function, "seconds"));
        allocated(results, config).filter_map(point).filter(|&(size, seconds)| size > 0.0 && seconds > 0.0).collect()
    })
}

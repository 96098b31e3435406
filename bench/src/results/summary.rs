//! Ratios to the baseline, and the tables that the terminal, the page and LaTeX share.

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use super::{Function, Measured, Results, Row, Training};
use crate::suite::Config;
use crate::table::{aligned, printable};

/// A figure of a whole program.
pub struct Metric {
    /// In the names of files.
    pub name: &'static str,
    pub heading: &'static str,
    /// Along an axis.
    pub title: &'static str,
    pub of: fn(&Measured) -> Option<f64>,
}

/// Of those that a run has, the first leads.
static METRICS: [Metric; 7] = [
    Metric {
        name: "cycles",
        heading: "est. cycles",
        title: "estimated cycles",
        of: |run| Some(run.cycles.as_ref()?.total as f64),
    },
    Metric { name: "cost", heading: "cost", title: "weighted instructions", of: |run| Some(run.executed.cost as f64) },
    Metric {
        name: "instructions",
        heading: "instructions",
        title: "executed instructions",
        of: |run| Some(run.executed.instructions as f64),
    },
    Metric { name: "stack", heading: "stack", title: "stack accesses", of: |run| Some(run.executed.stack as f64) },
    Metric { name: "time", heading: "time", title: "measured time", of: |run| Some(Spread::of(&run.timings)?.median) },
    Metric { name: "bytes", heading: "bytes", title: "bytes of code", of: |run| Some(run.bytes as f64) },
    COMPILE_TIME,
];

pub const COMPILE_TIME: Metric =
    Metric { name: "seconds", heading: "seconds", title: "compile time", of: |run| Some(run.seconds) };

impl Metric {
    pub fn ratio(&self, row: &Row, baseline: &Row) -> Option<f64> {
        Some((self.of)(row.passed()?)? / (self.of)(baseline.passed()?)?).filter(|ratio| ratio.is_normal())
    }

    /// Over the programs that have this figure in both the configuration and the baseline.
    pub fn geomean(&self, results: &Results, config: usize) -> Option<f64> {
        geomean(results.by_program().filter_map(|(rows, baseline)| self.ratio(&rows[config], baseline)))
    }
}

pub fn geomean(ratios: impl Iterator<Item = f64>) -> Option<f64> {
    let logs: Vec<f64> = ratios.map(f64::ln).collect();
    (!logs.is_empty()).then(|| (logs.iter().sum::<f64>() / logs.len() as f64).exp())
}

/// Of repeated timings.
#[derive(Clone, Copy)]
pub struct Spread {
    pub median: f64,
    pub min: f64,
    pub max: f64,
    /// The sample's standard deviation.
    pub deviation: f64,
}

impl Spread {
    pub fn of(timings: &[f64]) -> Option<Self> {
        let (mut sorted, count) = (timings.to_vec(), timings.len());
        sorted.sort_by(f64::total_cmp);
        let (min, max) = (*sorted.first()?, *sorted.last()?);
        let mean = sorted.iter().sum::<f64>() / count as f64;
        let squares: f64 = sorted.iter().map(|timing| (timing - mean).powi(2)).sum();
        let deviation = (squares / (count - 1).max(1) as f64).sqrt();
        Some(Self { median: sorted[count / 2].midpoint(sorted[(count - 1) / 2]), min, max, deviation })
    }
}

/// The functions that eggress allocated in one configuration.
pub fn allocated(results: &Results, config: usize) -> impl Iterator<Item = &Function> {
    let measured = results.of_config(config).filter_map(|row| row.measured.as_ref());
    measured.flat_map(|measured| &measured.functions).filter(|function| !function.allocation.is_empty())
}

/// The share of these functions whose allocation is proved optimal, if their reports can tell.
pub fn optimal_share<'a>(functions: impl Iterator<Item = &'a Function>) -> Option<f64> {
    let (mut all, mut proved, mut is_known) = (0.0, 0.0, false);
    for function in functions {
        all += 1.0;
        proved += f64::from(function.allocation_text("status") == "optimal");
        is_known |= function.has_true_bound();
    }
    is_known.then(|| proved / all)
}

pub fn ratio_text(ratio: Option<f64>) -> String {
    ratio.map_or("-".into(), |ratio| format!("{ratio:.3}"))
}

/// A table's rows. The first holds the headings.
pub type Table = Vec<Vec<String>>;

fn line(first: impl Into<String>, rest: impl IntoIterator<Item = String>) -> Vec<String> {
    std::iter::once(first.into()).chain(rest).collect()
}

impl Results {
    /// Those that the baseline has, and so those with ratios.
    pub fn metrics(&self) -> Vec<&'static Metric> {
        let runs = || self.of_config(self.baseline_index()).filter_map(|row| row.measured.as_ref());
        let is_always_there = |metric: &Metric| !["cycles", "time"].contains(&metric.name);
        METRICS
            .iter()
            .filter(|metric| is_always_there(metric) || runs().any(|run| (metric.of)(run).is_some()))
            .collect()
    }

    /// A row for each configuration.
    pub fn geomeans(&self) -> Table {
        let metrics = self.metrics();
        let headings = metrics.iter().map(|metric| metric.heading).chain(["optimal", "programs"]);
        let mut table = vec![line("configuration", headings.map(str::to_owned))];
        for (index, config) in self.configs.iter().enumerate() {
            let ratios = metrics.iter().map(|metric| ratio_text(metric.geomean(self, index)));
            let optimal =
                optimal_share(allocated(self, index)).map_or("-".into(), |share| format!("{:.1}%", 100.0 * share));
            let compared =
                self.by_program().filter(|(rows, baseline)| rows[index].passed().and(baseline.passed()).is_some());
            let coverage = format!("{} of {}", compared.count(), self.programs.len());
            table.push(line(&config.name, ratios.chain([optimal, coverage])));
        }
        table
    }

    /// A row for each program and one for their mean, and a column for each of these configurations.
    pub fn ratios(&self, metric: &Metric, configs: &[usize]) -> Table {
        let mut table = vec![line("program", configs.iter().map(|&config| self.configs[config].name.clone()))];
        for (rows, baseline) in self.by_program() {
            let cell = |row: &Row| row.passed().map_or(row.status.name(), |_| ratio_text(metric.ratio(row, baseline)));
            table.push(line(&baseline.program, configs.iter().map(|&config| cell(&rows[config]))));
        }
        table.push(line("geomean", configs.iter().map(|&config| ratio_text(metric.geomean(self, config)))));
        table
    }

    /// The configurations that are set against the baseline, which is one of them only if it is alone.
    pub fn contenders(&self) -> Vec<usize> {
        (0..self.configs.len()).filter(|&config| config != self.baseline_index() || self.configs.len() == 1).collect()
    }

    /// A row for each job that a runner timed. `None` if there are none.
    pub fn timings(&self) -> Option<Table> {
        let headings = ["configuration", "median", "min", "max", "deviation", "runs"];
        let mut table = vec![line("program", headings.map(str::to_owned))];
        for (row, run) in self.rows.iter().filter_map(|row| Some((row, row.passed()?))) {
            let Some(Spread { median, min, max, deviation }) = Spread::of(&run.timings) else { continue };
            // Four digits, whether these are seconds or cycles.
            let decimals = (3.0 - median.log10().floor()).clamp(0.0, 9.0) as usize;
            let figures = [median, min, max, deviation].map(|figure| format!("{figure:.decimals$}"));
            table.push(line(
                &row.program,
                line(&row.config, figures).into_iter().chain([run.timings.len().to_string()]),
            ));
        }
        (table.len() > 1).then_some(table)
    }

    /// The cores whose cycles were estimated.
    pub fn cores(&self) -> String {
        let estimates = self.rows.iter().filter_map(|row| row.measured.as_ref()?.cycles.as_ref());
        Vec::from_iter(estimates.map(|estimate| &estimate.core[..]).collect::<BTreeSet<_>>()).join(", ")
    }

    /// Sentences that must go with the figures.
    pub fn caveats(&self) -> Vec<String> {
        let mut caveats = Vec::new();
        if !self.cores().is_empty() {
            caveats.push(format!("Cycles are estimates, by llvm-mca for {}; the counts are exact.", self.cores()));
        }
        for (index, Config { name, .. }) in self.configs.iter().enumerate() {
            let runs: Vec<_> = self.of_config(index).filter_map(Row::passed).collect();
            let (all, same) = (runs.len(), runs.iter().filter(|run| run.training == Some(Training::Same)).count());
            if same > 0 {
                caveats.push(format!(
                    "{name} was trained on the very run that it was measured on, in {same} of {all} programs."
                ));
            }
            let estimated = runs.iter().filter(|run| run.cycles.is_some()).count();
            if estimated > 0 && estimated < all {
                caveats.push(format!("{name} has cycles for only {estimated} of {all} programs."));
            }
        }
        let mut functions = (0..self.configs.len()).flat_map(|config| allocated(self, config));
        if functions.any(|function| function.allocation_text("status") == "restricted") {
            caveats.push("The allocator's bounds were of restricted models, so they prove nothing optimal.".into());
        }
        caveats
    }
}

/// If the headings are too wide for a terminal, each of their words gets a line.
fn narrowed(mut table: Table) -> Table {
    const WIDEST: usize = 120;
    if table[0].iter().map(|heading| heading.len() + 2).sum::<usize>() <= WIDEST {
        return table;
    }
    let headings = table.remove(0);
    let mut columns: Vec<Vec<&str>> = headings.iter().map(|heading| heading.split(' ').collect()).collect();
    columns[0] = vec![&headings[0]];
    for row in 0..columns.iter().map(Vec::len).max().unwrap_or(0) {
        table.insert(row, columns.iter().map(|words| words.get(row).copied().unwrap_or_default().into()).collect());
    }
    table
}

/// The leading figure of each program, the geomeans of each configuration, and all that a row has to say.
impl Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let leading = self.metrics()[0];
        let (mut ratios, mut geomeans) = (self.ratios(leading, &self.contenders()), self.geomeans());
        ratios[0][0] = format!("{} / {}", leading.heading, self.baseline);
        geomeans[0][0] = format!("geomean / {}", self.baseline);
        for mut table in [Some(narrowed(ratios)), self.timings(), Some(geomeans)].into_iter().flatten() {
            table.iter_mut().flatten().for_each(|cell| *cell = printable(cell));
            writeln!(f, "{}", aligned(&table))?;
        }
        let mut lines = self.caveats();
        for Row { program, config, status, cause, notes, .. } in &self.rows {
            lines.extend((!cause.is_empty()).then(|| format!("{}: {program}, {config}: {cause}", status.name())));
            lines.extend(notes.iter().map(|note| format!("note: {program}, {config}: {note}")));
        }
        lines.iter().try_for_each(|line| writeln!(f, "{}", printable(line)))
    }
}

#[test]
fn timings_have_a_median_and_a_spread() {
    let Spread { median, min, max, deviation } = Spread::of(&[9.0, 1.0, 1.0, 5.0]).unwrap();
    assert_eq!([median, min, max, deviation], [3.0, 1.0, 9.0, (44.0f64 / 3.0).sqrt()]);
}

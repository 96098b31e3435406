//! Ratios to the baseline, and the table on the terminal.

use std::fmt::{self, Display};

use super::results::{Function, Measured, Results, Row, Status};
use crate::table::aligned;

pub struct Metric {
    pub name: &'static str,
    pub of: fn(&Measured) -> f64,
}

pub const COST: Metric = Metric { name: "cost", of: |measured| measured.executed.cost as f64 };

pub const METRICS: [Metric; 5] = [
    COST,
    Metric { name: "instructions", of: |measured| measured.executed.instructions as f64 },
    Metric { name: "stack", of: |measured| measured.executed.stack as f64 },
    Metric { name: "bytes", of: |measured| measured.bytes as f64 },
    Metric { name: "seconds", of: |measured| measured.seconds },
];

/// A row that can be compared.
pub fn passed(row: &Row) -> Option<&Measured> {
    row.measured.as_ref().filter(|_| row.status == Status::Passed)
}

impl Metric {
    pub fn ratio(&self, row: &Row, baseline: &Row) -> Option<f64> {
        Some((self.of)(passed(row)?) / (self.of)(passed(baseline)?)).filter(|ratio| ratio.is_normal())
    }

    /// Over the programs that pass in both this configuration and the baseline.
    pub fn geomean(&self, results: &Results, config: usize) -> Option<f64> {
        let ratios = results.by_program().filter_map(|(rows, baseline)| self.ratio(&rows[config], baseline));
        let logs: Vec<f64> = ratios.map(f64::ln).collect();
        (!logs.is_empty()).then(|| (logs.iter().sum::<f64>() / logs.len() as f64).exp())
    }
}

/// How many programs a configuration's geomeans cover, as "11 of 12".
pub fn coverage(results: &Results, config: usize) -> String {
    let compared =
        results.by_program().filter(|(rows, baseline)| passed(&rows[config]).and(passed(baseline)).is_some());
    format!("{} of {}", compared.count(), results.programs.len())
}

/// The functions that eggress allocated in one configuration.
pub fn allocated(results: &Results, config: usize) -> impl Iterator<Item = &Function> {
    let rows = results.by_program().filter_map(move |(rows, _)| rows[config].measured.as_ref());
    rows.flat_map(|measured| &measured.functions).filter(|function| !function.allocation.is_empty())
}

/// The share of these functions whose allocation is proved optimal.
pub fn optimal_share<'a>(functions: impl Iterator<Item = &'a Function>) -> Option<f64> {
    let proved: Vec<bool> = functions.map(|function| function.allocation_text("status") == "optimal").collect();
    (!proved.is_empty()).then(|| proved.iter().filter(|&&proved| proved).count() as f64 / proved.len() as f64)
}

pub fn ratio_text(ratio: Option<f64>) -> String {
    ratio.map_or("-".into(), |ratio| format!("{ratio:.3}"))
}

pub fn share_text(share: Option<f64>) -> String {
    share.map_or("-".into(), |share| format!("{:.1}%", 100.0 * share))
}

/// The cost of each program, the geomeans of each configuration, and every row that did not pass.
impl Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = |first: &str, rest: Vec<String>| [vec![printable(first)], rest].concat();
        let names = self.configs.iter().map(|config| printable(&config.name));
        let mut costs = vec![line(&format!("cost / {}", self.baseline), names.collect())];
        for (rows, baseline) in self.by_program() {
            let cell = |row: &Row| passed(row).map_or(row.status.name(), |_| ratio_text(COST.ratio(row, baseline)));
            costs.push(line(&baseline.program, rows.iter().map(cell).collect()));
        }
        writeln!(f, "{}", aligned(&costs))?;

        let headings = METRICS.iter().map(|metric| metric.name).chain(["optimal", "programs"]).map(str::to_owned);
        let mut means = vec![line(&format!("geomean / {}", self.baseline), headings.collect())];
        for (index, config) in self.configs.iter().enumerate() {
            let ratios = METRICS.iter().map(|metric| ratio_text(metric.geomean(self, index)));
            let rest = [share_text(optimal_share(allocated(self, index))), coverage(self, index)];
            means.push(line(&config.name, ratios.chain(rest).collect()));
        }
        f.write_str(&aligned(&means))?;

        for Row { program, config, status, cause, .. } in self.rows.iter().filter(|row| !row.cause.is_empty()) {
            writeln!(f, "{}", printable(&format!("{}: {program}, {config}: {cause}", status.name())))?;
        }
        Ok(())
    }
}

fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

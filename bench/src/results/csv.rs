//! `results.csv`: one line for each row, at level `program`, followed by one for each of its functions.

use super::summary::Spread;
use super::{ALLOCATION_COLUMNS, Function, Results, Row, Training};
use crate::measure::Counts;
use crate::suite::Config;

impl Results {
    pub fn csv(&self) -> Vec<u8> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        let mut write = |cells: Vec<String>| {
            writer.write_record(cells.into_iter().map(as_text)).expect("every line has the same number of cells");
        };
        write(self.line(&Row::default(), &Config::default(), None).into_iter().map(|(heading, _)| heading).collect());
        for (row, config) in self.rows.iter().zip(self.configs.iter().cycle()) {
            let functions = row.measured.iter().flat_map(|measured| &measured.functions);
            for function in std::iter::once(None).chain(functions.map(Some)) {
                write(self.line(row, config, function).into_iter().map(|(_, cell)| cell).collect());
            }
        }
        writer.into_inner().expect("a vector takes any bytes")
    }

    /// Each cell, with its heading. New columns go last, for scripts that count them.
    fn line(&self, row: &Row, config: &Config, function: Option<&Function>) -> Vec<(String, String)> {
        let whole = row.measured.as_ref().filter(|_| function.is_none());
        let executed = function.map(|function| function.executed).or(whole.map(|whole| whole.executed));
        let count = |of: fn(Counts) -> u64| text(executed.map(of));
        let estimate = row.measured.as_ref().and_then(|measured| measured.cycles.as_ref());
        let timing = |of: fn(Spread) -> f64| text(whole.and_then(|whole| Spread::of(&whole.timings)).map(of));
        let training = row.measured.as_ref().and_then(|measured| measured.training);

        let first = [
            ("level", if function.is_some() { "function" } else { "program" }.into()),
            ("program", row.program.clone()),
            ("config", row.config.clone()),
            ("source", text(function.map(|function| &function.source))),
            ("function", text(function.map(|function| &function.name))),
            ("status", row.status.name()),
            ("cause", row.cause.clone()),
            ("instructions", count(|counts| counts.instructions)),
            ("cost", count(|counts| counts.cost)),
            ("stack", count(|counts| counts.stack)),
            ("jumps", count(|counts| counts.jumps)),
            ("bytes", text(function.map(|function| function.bytes).or(whole.map(|whole| whole.bytes)))),
            ("seconds", text(whole.map(|whole| format!("{:.3}", whole.seconds)))),
        ];
        let allocation = ALLOCATION_COLUMNS
            .map(|key| (format!("alloc_{key}"), text(function.map(|function| function.allocation_text(key)))));
        let context = [("options", config.options.join(" ")), ("input_hash", row.input_hash.clone())];
        let versions = self.versions.iter().map(|(tool, version)| (format!("{tool}_version"), version.clone()));
        let last = [
            ("folder", row.folder.clone()),
            (
                "estimated_cycles",
                text(function.map_or(estimate.map(|cycles| cycles.total), |function| function.cycles)),
            ),
            ("core", text(estimate.map(|cycles| &cycles.core))),
            ("time", timing(|spread| spread.median)),
            ("time_min", timing(|spread| spread.min)),
            ("time_max", timing(|spread| spread.max)),
            ("time_deviation", timing(|spread| spread.deviation)),
            ("training", text(training.map(|training| if training == Training::Same { "same" } else { "separate" }))),
            ("target", text(config.target.as_ref())),
            ("flags", config.flags.join(" ")),
            ("notes", row.notes.join("; ")),
        ];
        let owned = |(heading, cell): (&str, String)| (heading.to_owned(), cell);
        let start = first.into_iter().map(owned).chain(allocation).chain(context.map(owned));
        start.chain(versions).chain(last.map(owned)).collect()
    }
}

fn text(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// Keeps a spreadsheet from taking a name for a formula.
fn as_text(cell: String) -> String {
    let formula = cell.starts_with(['=', '+', '-', '@', '\t', '\r']) && cell.parse::<f64>().is_err();
    if formula { format!("'{cell}") } else { cell }
}

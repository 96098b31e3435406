//! The record of a run: one row for each program and configuration, as JSON and as CSV.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use eggress_host::Error;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::count::Counts;
use super::invalid;
use super::process::Failure;
use super::suite::{Config, Program};

pub const JSON: &str = "results.json";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Passed,
    /// It ran, but neither an expected output nor the baseline's is there to judge it.
    Unchecked,
    /// The program printed something else, or did not exit with 0.
    Wrong,
    Refused,
    /// The compiler or the program.
    Crashed,
    Timeout,
    /// A step around the compiler: the front end, the assembler or the linker.
    Failed,
    /// The job belongs to another shard.
    #[default]
    Missing,
}

impl Status {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Row {
    pub program: String,
    pub config: String,
    pub status: Status,
    pub cause: String,
    /// The SHA-256 of the preprocessed sources, the flags, the arguments and the input and expected files.
    pub input_hash: String,
    /// Where the assembly and the program's output are, within the output folder of the run or shard.
    pub folder: String,
    pub measured: Option<Measured>,
}

impl Row {
    pub fn missing(program: &Program, config: &Config) -> Self {
        Self { program: program.name.clone(), config: config.name.clone(), ..Self::default() }
    }

    pub fn failed(self, Failure { status, cause }: Failure) -> Self {
        Self { status, cause, ..self }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Measured {
    pub output_hash: String,
    /// By the whole process, the C library included.
    pub executed: Counts,
    /// Of the code in the program's own objects.
    pub bytes: u64,
    /// Spent in the compiler under test.
    pub seconds: f64,
    pub functions: Vec<Function>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Function {
    pub source: String,
    pub name: String,
    pub executed: Counts,
    pub bytes: u64,
    /// Its entry in the output of `eggress compile --report`. Empty for another compiler.
    pub allocation: Map<String, Value>,
}

/// The entries of an allocation report that tables show.
pub const ALLOCATION_COLUMNS: [&str; 12] = [
    "instructions",
    "status",
    "model",
    "objective",
    "bound",
    "spills",
    "reloads",
    "remats",
    "copies",
    "saved",
    "frame_bytes",
    "seconds",
];

impl Function {
    pub fn allocation_text(&self, key: &str) -> String {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        match self.allocation.get(key) {
            None | Some(Value::Null) => String::new(),
            Some(Value::Array(items)) => items.iter().map(text).collect::<Vec<_>>().join(" "),
            Some(value) => text(value),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Results {
    pub versions: BTreeMap<String, String>,
    pub baseline: String,
    pub programs: Vec<String>,
    pub configs: Vec<Config>,
    /// For each program, one per configuration.
    pub rows: Vec<Row>,
}

impl Results {
    /// Reads `results.json`, or the one in a folder.
    pub fn load(path: &Path) -> Result<Self, Error> {
        let path = if path.is_dir() { path.join(JSON) } else { path.into() };
        let text = fs::read(&path).map_err(Error::io("read", &path))?;
        let results: Self = serde_json::from_slice(&text).map_err(|error| invalid(&path, error))?;
        if results.rows.len() != results.programs.len() * results.configs.len() || results.baseline_index().is_none() {
            return Err(invalid(&path, "the rows do not match the programs and configurations"));
        }
        Ok(results)
    }

    fn baseline_index(&self) -> Option<usize> {
        self.configs.iter().position(|config| config.name == self.baseline)
    }

    /// Each program's rows, with the baseline's among them.
    pub fn by_program(&self) -> impl Iterator<Item = (&[Row], &Row)> {
        let baseline = self.baseline_index().expect("the baseline is a configuration");
        self.rows.chunks(self.configs.len()).map(move |rows| (rows, &rows[baseline]))
    }

    /// Takes the rows that `other` has and these lack.
    pub fn absorb(&mut self, other: Results) -> Result<(), String> {
        if let Some((tool, _)) = self.versions.iter().find(|&(tool, ours)| other.versions.get(tool) != Some(ours)) {
            return Err(format!("it was made with another version of {tool}"));
        }
        if (&self.programs, &self.configs, &self.baseline) != (&other.programs, &other.configs, &other.baseline) {
            return Err("it has other programs or configurations".into());
        }
        let pairs = self.rows.iter_mut().zip(other.rows);
        pairs.filter(|(ours, _)| ours.status == Status::Missing).for_each(|(ours, theirs)| *ours = theirs);
        for (rows, _) in self.by_program() {
            let mut hashes = rows.iter().map(|row| &row.input_hash).filter(|hash| !hash.is_empty());
            if hashes.next().is_some_and(|first| hashes.any(|hash| hash != first)) {
                return Err(format!("it was made from other sources of `{}`", rows[0].program));
            }
        }
        Ok(())
    }

    /// Judges the programs without an expected output by the baseline's.
    pub fn check_against_baseline(&mut self) {
        let baseline = self.baseline_index().expect("the baseline is a configuration");
        let output = |row: &Row| row.measured.as_ref().map(|measured| measured.output_hash.clone());
        for rows in self.rows.chunks_mut(self.configs.len()) {
            let Some(right) = output(&rows[baseline]) else { continue };
            for row in rows.iter_mut().filter(|row| row.status == Status::Unchecked) {
                if output(row).as_ref() == Some(&right) {
                    row.status = Status::Passed;
                } else {
                    (row.status, row.cause) = (Status::Wrong, "the output differs from the baseline's".into());
                }
            }
        }
    }

    /// One line per row, at level `program`, followed by one for each of its functions.
    pub fn csv(&self) -> Vec<u8> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        let mut write = |cells: Vec<String>| {
            writer.write_record(cells.into_iter().map(as_text)).expect("every line has the same number of cells");
        };
        let own = "level program config source function status cause instructions cost stack jumps bytes seconds";
        let header = own.split(' ').map(str::to_owned).chain(ALLOCATION_COLUMNS.map(|key| format!("alloc_{key}")));
        let context = ["options", "input_hash"].map(str::to_owned);
        write(header.chain(context).chain(self.versions.keys().map(|tool| format!("{tool}_version"))).collect());
        for (row, config) in self.rows.iter().zip(self.configs.iter().cycle()) {
            let functions = row.measured.iter().flat_map(|measured| &measured.functions);
            for function in std::iter::once(None).chain(functions.map(Some)) {
                let (level, source, name) = function.map_or(("program", "", ""), |f| ("function", &f.source, &f.name));
                let mut cells = [level, &row.program, &row.config, source, name].map(str::to_owned).to_vec();
                cells.extend([row.status.name(), row.cause.clone()]);
                let whole = row.measured.as_ref().filter(|_| function.is_none());
                let numbers = function.map(|f| (f.executed, f.bytes)).or(whole.map(|row| (row.executed, row.bytes)));
                let numbers = numbers.map(|(run, bytes)| [run.instructions, run.cost, run.stack, run.jumps, bytes]);
                cells.extend(numbers.map(|numbers| numbers.map(|number| number.to_string())).unwrap_or_default());
                cells.push(whole.map(|row| format!("{:.3}", row.seconds)).unwrap_or_default());
                cells
                    .extend(ALLOCATION_COLUMNS.map(|key| function.map(|f| f.allocation_text(key)).unwrap_or_default()));
                cells.extend([config.options.join(" "), row.input_hash.clone()]);
                cells.extend(self.versions.values().cloned());
                write(cells);
            }
        }
        writer.into_inner().expect("a vector takes any bytes")
    }
}

/// Keeps a spreadsheet from taking a name for a formula.
fn as_text(cell: String) -> String {
    let formula = cell.starts_with(['=', '+', '-', '@', '\t', '\r']) && cell.parse::<f64>().is_err();
    if formula { format!("'{cell}") } else { cell }
}

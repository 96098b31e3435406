//! The record of a run: one row for each program and configuration. `docs/results.md` describes it as JSON.

mod csv;
pub mod summary;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use eggress_host::Error;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::invalid;
use crate::measure::Counts;
use crate::measure::cycles::Estimate;
use crate::process::Failure;
use crate::suite::Config;

pub const JSON: &str = "results.json";

/// It rises when a field changes its meaning or goes. A file that has none is of schema 1.
pub const SCHEMA: u32 = 2;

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
    /// A step around the compiler, such as the front end or the linker.
    Failed,
    /// The job belongs to another shard, or to a task that did not finish.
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
    /// What a reader of the figures should know.
    #[serde(default)]
    pub notes: Vec<String>,
    /// The SHA-256 of the preprocessed sources, the flags, the arguments and the input and expected files.
    pub input_hash: String,
    /// Where the job's files are, within the output folder.
    pub folder: String,
    pub measured: Option<Measured>,
}

impl Row {
    pub fn failed(self, Failure { status, cause, .. }: Failure) -> Self {
        Self { status, cause, ..self }
    }

    /// The figures, if they can be compared.
    pub fn passed(&self) -> Option<&Measured> {
        self.measured.as_ref().filter(|_| self.status == Status::Passed)
    }

    /// The job's folder in this output folder. A row that was read from a file could name any other place.
    pub fn folder_in(&self, out: &Path) -> Option<PathBuf> {
        let name = self.folder.strip_prefix("jobs/")?;
        (!name.is_empty() && name.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| out.join(&self.folder))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Measured {
    pub output_hash: String,
    /// By the whole process, the C library included.
    pub executed: Counts,
    pub cycles: Option<Estimate>,
    /// From the configuration's runner, in their order.
    #[serde(default)]
    pub timings: Vec<f64>,
    /// What the profile was made from, if one was used.
    pub training: Option<Training>,
    /// Of the code in the program's own objects.
    pub bytes: u64,
    /// Spent in the compiler under test.
    pub seconds: f64,
    pub functions: Vec<Function>,
    /// The libraries' functions that ran.
    #[serde(default)]
    pub library: Vec<Function>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Training {
    /// The run that was then measured, which flatters the profile.
    Same,
    Separate,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Function {
    pub source: String,
    pub name: String,
    pub executed: Counts,
    pub cycles: Option<u64>,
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
    /// Whether its `status` and `bound` are of the whole problem. Those of schema 1 are of a restricted model, whose
    /// optimum may be far from the true one.
    pub fn has_true_bound(&self) -> bool {
        self.allocation.contains_key("bound_of")
    }

    /// An entry of the allocation report, as tables show it.
    pub fn allocation_text(&self, key: &str) -> String {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        match self.allocation.get(key) {
            None | Some(Value::Null) => String::new(),
            Some(_) if key == "bound" && !self.has_true_bound() => String::new(),
            Some(status) if key == "status" && status == "optimal" && !self.has_true_bound() => "restricted".into(),
            Some(Value::Array(items)) => items.iter().map(text).collect::<Vec<_>>().join(" "),
            Some(value) => text(value),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Results {
    /// Always [`SCHEMA`]: an older file is read as one that lacks the newer figures.
    #[serde(skip_deserializing, default = "schema")]
    pub schema: u32,
    pub versions: BTreeMap<String, String>,
    pub baseline: String,
    pub programs: Vec<String>,
    pub configs: Vec<Config>,
    /// For each program, one per configuration.
    pub rows: Vec<Row>,
}

fn schema() -> u32 {
    SCHEMA
}

/// The output folder that a path names, itself or by its `results.json`.
pub fn folder_of(path: &Path) -> &Path {
    if path.is_dir() { path } else { path.parent().unwrap_or(path) }
}

impl Results {
    /// Reads `results.json`, or the one in a folder.
    pub fn load(path: &Path) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Versioned {
            schema: Option<u32>,
        }
        let path = if path.is_dir() { path.join(JSON) } else { path.into() };
        let text = fs::read(&path).map_err(Error::io("read", &path))?;
        let Versioned { schema } = serde_json::from_slice(&text).map_err(|error| invalid(&path, error))?;
        if let Some(newer) = schema.filter(|&schema| schema > SCHEMA) {
            return Err(invalid(&path, format!("it has schema {newer}, and this eggress reads up to {SCHEMA}")));
        }
        let results: Self = serde_json::from_slice(&text).map_err(|error| invalid(&path, error))?;
        let has_baseline = results.config(&results.baseline).is_some();
        if results.rows.len() != results.programs.len() * results.configs.len() || !has_baseline {
            return Err(invalid(&path, "the rows do not match the programs and configurations"));
        }
        Ok(results)
    }

    /// The index of the configuration of this name.
    pub fn config(&self, name: &str) -> Option<usize> {
        self.configs.iter().position(|config| config.name == name)
    }

    pub fn baseline_index(&self) -> usize {
        self.config(&self.baseline).expect("the baseline is a configuration")
    }

    /// Each program's rows, with the baseline's among them.
    pub fn by_program(&self) -> impl Iterator<Item = (&[Row], &Row)> {
        let baseline = self.baseline_index();
        self.rows.chunks(self.configs.len()).map(move |rows| (rows, &rows[baseline]))
    }

    /// One configuration's row for each program.
    pub fn of_config(&self, config: usize) -> impl Iterator<Item = &Row> {
        self.rows.iter().skip(config).step_by(self.configs.len())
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
        let baseline = self.baseline_index();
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
}

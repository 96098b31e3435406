//! Finding a suite's files: the programs of a plain folder, and what the patterns in a manifest match.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use super::{Language, Program, Suite, repeated};
use crate::measure::Invocation;

impl Suite {
    /// Keeps the programs of these names, or all if there are none, and gives each its whole list of sources. An error
    /// has a line for each file that is missing.
    pub fn find_files(&mut self, only: &[String]) -> Result<(), String> {
        let mut faults = Vec::new();
        let shared = expand(&self.folder, &self.shared, "`shared`", &mut faults);
        if self.programs.is_empty() {
            self.programs = programs_in(&self.folder, &shared).map_err(|error| error.to_string())?;
        }
        if self.programs.is_empty() {
            return Err("no programs: add .c, .cpp, .ll or .eir files, or [[program]] tables".into());
        }
        if let Some(name) = repeated(self.programs.iter().map(|program| &program.name)) {
            return Err(format!("two programs are named `{name}`"));
        }
        self.programs.retain(|program| only.is_empty() || only.contains(&program.name));
        for program in &mut self.programs {
            let owner = format!("program `{}`", program.name);
            if program.sources.is_empty() {
                faults.push(format!("{owner} has no sources"));
            }
            let mut seen = BTreeSet::new();
            program.sources = [expand(&self.folder, &program.sources, &owner, &mut faults), shared.clone()].concat();
            program.sources.retain(|source| seen.insert(source.clone()));
            let training = program.train.iter().flat_map(|train| &train.input);
            for path in program.input.iter().chain(&program.expected).chain(training) {
                if !self.folder.join(path).exists() {
                    faults.push(format!("{owner}: there is no file {}", path.display()));
                }
            }
        }
        if faults.is_empty() { Ok(()) } else { Err(faults.join("\n")) }
    }
}

/// A name is a pattern only if no file has it.
fn expand(folder: &Path, names: &[PathBuf], owner: &str, faults: &mut Vec<String>) -> Vec<PathBuf> {
    let mut sources = Vec::new();
    for name in names {
        let found = if folder.join(name).is_file() { Ok(vec![name.clone()]) } else { matches(folder, name) };
        match found {
            Ok(found) if found.is_empty() => faults.push(format!("{owner}: no file matches {}", name.display())),
            Ok(found) => sources.extend(found),
            Err(why) => faults.push(format!("{owner}: {}: {why}", name.display())),
        }
    }
    for source in sources.iter().filter(|source| Language::of(source).is_none()) {
        faults.push(format!("{owner}: {} is not a .c, .cpp, .ll, .eir or .mlir file", source.display()));
    }
    sources
}

/// In alphabetical order.
fn matches(folder: &Path, pattern: &Path) -> Result<Vec<PathBuf>, Box<dyn std::error::Error>> {
    let whole = Path::new(&Pattern::escape(&folder.to_string_lossy())).join(pattern);
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let paths = glob::glob_with(&whole.to_string_lossy(), options)?.collect::<Result<Vec<_>, _>>()?;
    Ok(paths
        .iter()
        .filter(|path| path.is_file())
        .map(|path| path.strip_prefix(folder).unwrap_or(path).into())
        .collect())
}

/// Each source file that is not shared is a program, and so is each subfolder with such files. `NAME.expected`,
/// `NAME.input` and `NAME.train` go with it.
fn programs_in(folder: &Path, shared: &[PathBuf]) -> std::io::Result<Vec<Program>> {
    let entries = |relative: &Path| -> std::io::Result<Vec<PathBuf>> {
        let names = fs::read_dir(folder.join(relative))?.map(|entry| Ok(entry?.file_name()));
        let mut names = names.collect::<std::io::Result<Vec<_>>>()?;
        names.retain(|name| !name.as_encoded_bytes().starts_with(b"."));
        names.sort();
        Ok(names.iter().map(|name| relative.join(name)).collect())
    };
    let is_shared = |source: &Path| shared.iter().any(|other| folder.join(other) == folder.join(source));
    let mut programs = Vec::new();
    for path in entries(Path::new(""))? {
        let (name, mut sources) = if folder.join(&path).is_dir() {
            (path.clone(), entries(&path)?)
        } else {
            (path.with_extension(""), vec![path])
        };
        sources.retain(|source| Language::of(source).is_some() && !is_shared(source));
        let beside = |extension| Some(name.with_added_extension(extension)).filter(|file| folder.join(file).exists());
        if !sources.is_empty() {
            programs.push(Program {
                name: name.display().to_string(),
                sources,
                input: beside("input"),
                expected: beside("expected"),
                train: beside("train").map(|input| Invocation { args: Vec::new(), input: Some(input) }),
                ..Program::default()
            });
        }
    }
    Ok(programs)
}

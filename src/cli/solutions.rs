//! `--solution`: the files that an outside solver wrote for the models of `--emit lp`.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use eggress_alloc::OutsideSolution;

use crate::{Error, Report, Result};

/// Each path that is a file, and the `.sol` files of each that is a folder.
pub fn files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let entries = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut found: Vec<PathBuf> = entries.map_err(Error::io("read", path))?;
        found.retain(|file| file.extension().is_some_and(|extension| extension == "sol"));
        if found.is_empty() {
            return Err(Error::Failed(format!("{} has no `.sol` file", path.display())));
        }
        found.sort();
        files.extend(found);
    }
    Ok(files)
}

pub fn read(files: &[PathBuf]) -> Result<Arc<[OutsideSolution]>> {
    let read = |file: &PathBuf| {
        let text = fs::read_to_string(file).map_err(Error::io("read", file))?;
        OutsideSolution::parse(&file.display().to_string(), &text).map_err(|error| Error::Failed(error.to_string()))
    };
    files.iter().map(read).collect()
}

/// Refuses a solution that no function took.
pub fn check_used(solutions: &[OutsideSolution], report: &Report) -> Result<()> {
    let allocations = || report.functions.iter().filter_map(|function| function.allocation.as_ref());
    match solutions.iter().find(|solution| !allocations().any(|used| used.solutions.contains(&solution.name))) {
        None => Ok(()),
        Some(unused) => Err(Error::Failed(format!(
            "{} solves no placement model of this compile. The input and the options must be those of `--emit lp`; \
             give both `--disable clobbers` if a local callee has a solution too",
            unused.name
        ))),
    }
}

//! What clang's command line asks of a back end, done by this one.

use std::path::{Path, PathBuf};

use eggress_host::clang::Requests;

use crate::{Options, Report, Result};

/// The options, with what the requests add to them.
pub fn apply(_requests: &Requests, options: &Options) -> Options {
    options.clone()
}

/// Gives the file of `-fstack-usage`, if that is wanted.
pub fn answer(requests: &Requests, source: &Path, report: &Report) -> Result<Option<(PathBuf, Vec<u8>)>> {
    Ok(requests.stack_usage.clone().map(|path| (path, stack_usage(source, report).into())))
}

fn stack_usage(source: &Path, report: &Report) -> String {
    let line = |function: &crate::FunctionReport| {
        format!("{}:{}\t{}\tstatic\n", source.display(), function.name, function.frame.bytes)
    };
    report.functions.iter().map(line).collect()
}

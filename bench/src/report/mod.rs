//! The files that show a run's results.

mod canvas;
mod latex;
mod page;
mod plot;

use std::path::{Path, PathBuf};

use crate::results::{JSON, Results};

pub const PAGE: &str = "report.html";

/// Each file of the output folder `out`, in which the jobs are looked for too.
pub fn files(results: &Results, out: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let plots = plot::all(results);
    let json = serde_json::to_string_pretty(results).expect("results have only strings for keys") + "\n";
    let mut files = vec![
        (out.join(JSON), json.into_bytes()),
        (out.join("results.csv"), results.csv()),
        (out.join(PAGE), page::report(results, &plots, out).into_string().into()),
    ];
    files.extend(plots.into_iter().map(|plot| (out.join(plot.file), plot.svg.into_string().into())));
    files.extend(latex::tables(results).into_iter().map(|(name, text)| (out.join(name), text.into())));
    files
}

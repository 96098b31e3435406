//! `eggress diff`: why a program is slower in one configuration, or one run, than in another.
//!
//! A [`Comparison`] ranks the functions by their share of the difference, sets the [`blocks`] of the foremost side by
//! side, and counts the kinds of instructions. It is shown as [`text`] or as a [`page`].

mod blocks;
mod comparison;
pub mod page;
mod text;

use std::fmt::Write;
use std::path::{Path, PathBuf};

use eggress_host::{Error, Result, output};

use crate::invalid;
use crate::results::summary::{geomean, ratio_text};
use crate::results::{Results, folder_of};
use crate::suite::Compiler;
use crate::table::{aligned, grouped, printable};
pub use comparison::{Comparison, Figure, Side};

/// A comparison of two configurations or runs.
pub struct Diff {
    /// Output folders, or their `results.json`. They may be the same.
    pub runs: [PathBuf; 2],
    /// The name of the configuration in each.
    pub configs: [Option<String>; 2],
    /// The default is the one that lost the most.
    pub program: Option<String>,
    /// Shows all the hot blocks of this one, in place of a few of the foremost functions'.
    pub function: Option<String>,
    /// The default is cycles, if both sides have them.
    pub figure: Option<Figure>,
    /// Where to write a page, beside the text.
    pub page: Option<PathBuf>,
}

impl Diff {
    /// Compares them, and writes the result.
    pub fn run(&self) -> Result<()> {
        let results = [Results::load(&self.runs[0])?, Results::load(&self.runs[1])?];
        let configs = self.choose_configs(&results)?;
        let names = [0, 1].map(|side| {
            let config = &results[side].configs[configs[side]].name;
            if self.is_one_run() { config.clone() } else { format!("{} in {}", config, self.runs[side].display()) }
        });

        let mut programs = Vec::new();
        for from in results[0].of_config(configs[0]) {
            let to = results[1].of_config(configs[1]).find(|to| to.program == from.program);
            if let Some((to, runs)) = to.and_then(|to| Some((to, [from.passed()?, to.passed()?]))) {
                programs.push(([from, to], runs));
            }
        }
        programs.retain(|(rows, _)| self.program.as_ref().is_none_or(|name| *name == rows[0].program));
        let all_have_cycles = programs.iter().flat_map(|(_, runs)| runs).all(|run| run.cycles.is_some());
        let figure = match self.figure {
            Some(Figure::Cycles) if !all_have_cycles => {
                return Err(Error::Usage("not all of these jobs have cycles".into()));
            }
            Some(figure) => figure,
            None if all_have_cycles => Figure::Cycles,
            None => Figure::Cost,
        };
        let ratio =
            |runs: &[_; 2]| Some(figure.of_run(runs[1]) / figure.of_run(runs[0])).filter(|ratio| ratio.is_normal());
        programs.sort_by(|a, b| ratio(&b.1).unwrap_or(1.0).total_cmp(&ratio(&a.1).unwrap_or(1.0)));
        let has_function = |runs: &[_; 2]| self.function.as_ref().is_none_or(|name| comparison::ran(runs, name));
        let Some((rows, runs)) = programs.iter().find(|(_, runs)| has_function(runs)) else {
            let program = self.program.as_ref().map_or(String::new(), |name| format!(" `{name}`"));
            let function = self.function.as_ref().map_or(String::new(), |name| format!(" that runs `{name}`"));
            return Err(Error::Failed(format!(
                "no program{program}{function} passed in both {} and {}",
                names[0], names[1]
            )));
        };

        let mut text = String::new();
        if programs.len() > 1 {
            let mut table =
                vec![vec![figure.title().into(), printable(&names[0]), printable(&names[1]), "ratio".into()]];
            for (rows, runs) in &programs {
                let [from, to] = runs.map(|run| grouped(figure.of_run(run) as u64));
                table.push(vec![printable(&rows[0].program), from, to, ratio_text(ratio(runs))]);
            }
            let mean = geomean(programs.iter().filter_map(|(_, runs)| ratio(runs)));
            table.push(vec!["geomean".into(), String::new(), String::new(), ratio_text(mean)]);
            text = aligned(&table) + "\n";
        }
        let sides = [0, 1].map(|side| Side::new(&names[side], rows[side], runs[side], folder_of(&self.runs[side])));
        let comparison = Comparison::new([&sides[0], &sides[1]], figure, self.function.as_deref());
        write!(text, "{comparison}").expect("a string takes any text");

        let mut files = vec![(PathBuf::from("-"), text)];
        if let Some(path) = &self.page {
            let stored = self.runs.each_ref().map(|run| folder_of(run).join(crate::results::JSON));
            output::protect(self.runs.iter().chain(&stored).map(PathBuf::as_path), path)?;
            files.push((path.clone(), crate::html::page("eggress diff", page::view(&comparison)).into_string()));
        }
        output::write_all(&files)
    }

    fn is_one_run(&self) -> bool {
        self.runs[0] == self.runs[1]
    }

    /// In one run, the baseline and the first other configuration, by preference eggress's. In two, the same in both.
    fn choose_configs(&self, results: &[Results; 2]) -> Result<[usize; 2]> {
        let first_but = |excluded: Option<&String>| {
            let shared = results[1].configs.iter().filter(|config| results[0].config(&config.name).is_some());
            let others = shared.filter(|config| Some(&config.name) != excluded);
            others.min_by_key(|config| config.compiler != Compiler::Eggress).map(|config| &config.name)
        };
        let [from, to] = self.configs.each_ref().map(Option::as_ref);
        let names = if self.is_one_run() {
            let from = from.or(Some(&results[0].baseline));
            [from, to.or_else(|| first_but(from))]
        } else {
            let either = from.or(to).or_else(|| first_but(None));
            [either, to.or(either)]
        };
        let find = |side: usize| find_config(&results[side], names[side], &self.runs[side]);
        Ok([find(0)?, find(1)?])
    }
}

fn find_config(results: &Results, name: Option<&String>, run: &Path) -> Result<usize> {
    name.and_then(|name| results.config(name)).ok_or_else(|| {
        let all: Vec<_> = results.configs.iter().map(|config| format!("`{}`", printable(&config.name))).collect();
        let fault = name.map_or("nothing to compare".into(), |name| format!("no configuration `{name}`"));
        invalid(run, format!("{fault}; it has {}", all.join(", ")))
    })
}

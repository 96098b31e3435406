//! `eggress compile` and `eggress opt`.

use std::fs;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use eggress_host::output::note;
use eggress_ir::{Function, Module, Pass};

use super::options::{CompileOptions, one_of};
use super::target::TargetOptions;
use super::{requests, solutions, tables};
use crate::input::Format;
use crate::{Error, Options, Report, Result, output, run_passes};

const COMPILE_EXAMPLES: &str = "\
Examples:
  eggress compile prog.ll -o prog.s --report prog.json
  eggress compile prog.c --regs 8 --summary -o prog.s -- -O3 -DNDEBUG
  eggress compile prog.ll --stop-after select -o prog.eir && eggress compile prog.eir -o prog.s
  eggress compile prog.ll --emit dot --function main --stop-after promote | dot -Tsvg > main.svg";

const OPT_EXAMPLES: &str = "\
Examples:
  eggress opt prog.ll                                  Only translate to .eir
  eggress opt prog.eir --passes abi,callconv --stats";

/// What both commands read and write.
#[derive(Args)]
struct Files {
    /// LLVM IR (.ll or .bc), .eir, xDSL's generic .mlir, or C or C++ (through clang); `-` is standard input
    input: PathBuf,

    /// Where to write; `-` is standard output
    #[arg(short, long, default_value = "-", value_name = "FILE")]
    output: PathBuf,

    /// Write figures for each function, as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,

    /// Show a table of each function's allocation, on standard error
    #[arg(long)]
    summary: bool,

    /// Show how often each rule fired, how large each pass's e-graphs grew, and how long it took, on standard error
    #[arg(long)]
    stats: bool,

    /// Show the rules that lead from each value to its instructions, on standard error
    #[arg(long)]
    explain: bool,

    /// Keep only this function
    #[arg(long, value_name = "NAME")]
    function: Option<String>,

    /// A solver's solution to a placement model of `--emit lp`, or a folder of `.sol` files, to check and use
    #[arg(long, value_name = "PATH")]
    solution: Vec<PathBuf>,
    /// Flags for clang, after its default of -O2, when the input is C or C++
    #[arg(last = true, value_name = "CLANG_FLAGS")]
    clang_flags: Vec<String>,

    #[command(flatten)]
    target: TargetOptions,
}

#[derive(Args)]
#[command(after_help = COMPILE_EXAMPLES)]
pub struct CompileArgs {
    #[command(flatten)]
    files: Files,

    /// What to write [default: asm, or eir with --stop-after]
    #[arg(long, value_name = "KIND")]
    emit: Option<Emit>,

    /// Stop after this pass; compiling the output resumes there
    #[arg(long, value_name = "PASS", value_parser = one_of(Pass::ALL, Pass::name))]
    stop_after: Option<Pass>,

    #[command(flatten)]
    options: CompileOptions,
}

#[derive(Args)]
#[command(after_help = OPT_EXAMPLES)]
pub struct OptArgs {
    #[command(flatten)]
    files: Files,

    /// The passes to run, in order
    #[arg(long, value_name = "PASS,...", value_delimiter = ',', value_parser = one_of(Pass::ALL, Pass::name))]
    passes: Vec<Pass>,

    #[command(flatten)]
    options: CompileOptions,
}

#[derive(ValueEnum, Clone, Copy, PartialEq, Eq)]
enum Emit {
    /// Assembly
    Asm,
    /// The text IR
    Eir,
    /// Allocated IR in xDSL's RISC-V dialects
    Mlir,
    /// The saturated e-graph of one function in the last pass [default: optimize], for Graphviz
    Dot,
    /// Its extraction problem, in the JSON of the `egraph-serialize` crate
    Egraph,
    /// The allocator's models in the CPLEX LP format, as files in the folder that -o names
    Lp,
    /// A page of each function's live ranges, locations, spills and ties; `--function` picks one
    Html,
}

impl OptArgs {
    pub fn run(self) -> Result<()> {
        self.files.process(Emit::Eir, &self.passes, &self.options)
    }
}

impl CompileArgs {
    pub fn run(self) -> Result<()> {
        let emit = self.emit.unwrap_or(if self.stop_after.is_some() { Emit::Eir } else { Emit::Asm });
        let usage = |message: &str| Err(Error::Usage(message.into()));
        let last = match (emit, self.stop_after) {
            (Emit::Dot | Emit::Egraph, Some(pass)) if pass > Pass::Select => return usage("that pass has no e-graph"),
            (Emit::Dot | Emit::Egraph | Emit::Eir, Some(pass)) => pass,
            (_, Some(_)) => return usage("`--stop-after` goes only with `--emit eir`, `dot` or `egraph`"),
            (Emit::Lp, None) if self.files.output == Path::new("-") => return usage("`--emit lp` needs `-o FOLDER`"),
            (Emit::Dot | Emit::Egraph, None) => Pass::Optimize,
            (Emit::Html, None) => Pass::Alloc,
            (_, None) => Pass::Reorder,
        };
        self.files.process(emit, &Pass::ALL[..=last as usize], &self.options)
    }
}

impl Files {
    fn process(&self, emit: Emit, passes: &[Pass], flags: &CompileOptions) -> Result<()> {
        let mut options = flags.resolve()?;
        options.alloc.keep_programs = emit == Emit::Lp;
        let solution_files = solutions::files(&self.solution)?;
        options.alloc.solutions = solutions::read(&solution_files)?;
        let (source, mut module, requests) = self.target.read(&self.input, &self.clang_flags)?;
        options.rewrite.source =
            (self.explain || matches!(emit, Emit::Dot | Emit::Egraph)).then(|| source.text.as_slice().into());
        let options = &requests::apply(&requests, &options);
        self.select_function(&mut module)?;
        let explanation = self
            .explain
            .then(|| crate::explain(&module, passes, options))
            .transpose()
            .map_err(|error| source.locate(error))?;
        // A drawing shows the last pass at work, so that pass is still to come.
        let (passes, drawn) = passes.split_at(passes.len() - usize::from(matches!(emit, Emit::Dot | Emit::Egraph)));
        let report = run_passes(&mut module, passes, options).map_err(|error| source.locate(error))?;
        solutions::check_used(&options.alloc.solutions, &report)?;
        let mut files = match emit {
            Emit::Asm => vec![(self.output.clone(), crate::assembly(&module, options)?)],
            Emit::Eir => vec![(self.output.clone(), module.to_string().into())],
            Emit::Mlir => vec![(self.output.clone(), crate::mlir(&module)?.into())],
            Emit::Dot | Emit::Egraph => {
                let format =
                    if emit == Emit::Dot { eggress_rewrite::Format::Dot } else { eggress_rewrite::Format::Json };
                vec![(self.output.clone(), picture(only_function(&module)?, drawn[0], options, format)?.into())]
            }
            Emit::Html => vec![(self.output.clone(), eggress_bench::allocation_page(&module)?.into())],
            Emit::Lp => models(&report, &self.output)?,
        };
        requests::warn(&requests, &self.input, &report)?;
        files.extend(requests::stack_usage(&requests, &self.input, &report).filter(|_| passes.contains(&Pass::Frame)));
        if let Some(path) = &self.report {
            let json = serde_json::to_string_pretty(&report).expect("a report has only strings for keys");
            files.push((path.clone(), (json + "\n").into()));
        }
        for (path, _) in &files {
            // Only `.eir` may take the place of the `.eir` that it was made from.
            let in_place = *path == self.output && emit == Emit::Eir && source.format == Format::Eir;
            let input = Some(&self.input).filter(|_| !in_place);
            output::protect(input.into_iter().chain(flags.files()).chain(&solution_files).map(PathBuf::as_path), path)?;
        }
        output::write_all(&files)?;
        explanation.into_iter().for_each(note);
        if self.summary {
            note(tables::summary(&report));
        }
        if self.stats {
            note(tables::stats(&report));
        }
        Ok(())
    }

    fn select_function(&self, module: &mut Module) -> Result<()> {
        let Some(name) = &self.function else { return Ok(()) };
        let (kept, dropped) = std::mem::take(&mut module.functions)
            .into_iter()
            .partition::<Vec<Function>, _>(|function| function.header.symbol.name == name.as_bytes());
        if kept.is_empty() {
            return Err(Error::Usage(format!("{} defines no function `{name}`", self.input.display())));
        }
        module.functions = kept;
        module.declarations.extend(dropped.into_iter().map(|function| function.header.symbol));
        Ok(())
    }
}

fn only_function(module: &Module) -> Result<&Function> {
    match &module.functions[..] {
        [function] => Ok(function),
        all => Err(Error::Usage(format!("the module has {} functions; choose one with `--function`", all.len()))),
    }
}

fn picture(function: &Function, pass: Pass, options: &Options, format: eggress_rewrite::Format) -> Result<String> {
    let name = function.header.symbol.clone();
    if function.header.passes.covers(pass) {
        return Err(Error::Usage(format!("@{name} is past `{pass}`, so there is no e-graph to draw")));
    }
    let drawing = eggress_rewrite::picture(pass, function, &options.rewrite, format);
    drawing.map_err(|cause| Error::Pass { function: name, pass, cause: Box::new(cause.into()) })
}

/// A file in `folder` for each model.
fn models(report: &Report, folder: &Path) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    /// Keeps a mangled name within what file systems allow. The function's number tells those apart that are cut.
    const LONGEST_NAME: usize = 100;
    fs::create_dir_all(folder).map_err(Error::io("create", folder))?;
    let mut files = Vec::new();
    for (index, function) in report.functions.iter().enumerate() {
        let name = function.name.to_string().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        for program in function.allocation.iter().flat_map(|allocation| &allocation.programs) {
            let path = folder.join(format!("{index}-{name:.LONGEST_NAME$}.{}.lp", program.name));
            files.push((path, program.text.clone().into()));
        }
    }
    note(format!("{} models in {}\n", files.len(), folder.display()));
    Ok(files)
}

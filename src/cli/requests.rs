//! What clang's command line asks of a back end, done by this one.

use std::path::{Path, PathBuf};

use eggress_host::clang::{Requests, Severity};
use eggress_host::output::note;
use eggress_ir::target::{CodeModel, Relocation, System, Target};

use crate::input::{Defaults, printable};
use crate::{Error, FunctionReport, Options, Report, Result};

/// What the reader is to assume, if the input came from clang.
pub fn defaults(requests: &Requests) -> Option<Defaults> {
    let Target { isa, abi, system, relocation, code_model, .. } = requests.target?;
    // PIE on Linux and `medlow` are clang's defaults, and must not weaken IR that was made for more.
    let is_default = (system, relocation) == (System::Linux, Relocation::Pie);
    Some(Defaults {
        isa: Some(isa),
        abi: Some(abi),
        relocation: Some(relocation).filter(|_| !is_default),
        code_model: Some(code_model).filter(|&model| model != CodeModel::Medlow),
    })
}

/// The options, with what the requests add to them.
pub fn apply(requests: &Requests, options: &Options) -> Options {
    let mut options = options.clone();
    options.emit.function_sections |= requests.function_sections;
    options.emit.data_sections |= requests.data_sections;
    options.emit.ctors_sections |= requests.ctors_sections;
    options
}

/// Shows a compile's warnings as clang would, and fails if the flags make an error of any.
pub fn warn(requests: &Requests, source: &Path, report: &Report) -> Result<()> {
    let mut errors = 0;
    for function in &report.functions {
        for warning in &function.warnings {
            let (level, promotion) = match requests.severity(warning.flag()) {
                Severity::Ignored => continue,
                Severity::Warning => ("warning", ""),
                Severity::Error => ("error", "-Werror,"),
            };
            errors += usize::from(level == "error");
            let (source, name, flag) = (source.display(), &function.name, warning.flag());
            let line = format!("{source}: {level}: {warning} in '{name}' [{promotion}-W{flag}]");
            note(printable(line.as_bytes()) + "\n");
        }
    }
    if errors == 0 { Ok(()) } else { Err(Error::Failed(format!("{}: warnings are errors", source.display()))) }
}

/// The file that `-fstack-usage` asks for: a line for each function, with the size of its fixed frame.
pub fn stack_usage(requests: &Requests, source: &Path, report: &Report) -> Option<(PathBuf, Vec<u8>)> {
    let line = |FunctionReport { name, frame, .. }: &FunctionReport| {
        let kind = if frame.dynamic { "dynamic" } else { "static" };
        format!("{}:{name}\t{}\t{kind}\n", source.display(), frame.bytes)
    };
    Some((requests.stack_usage.clone()?, report.functions.iter().map(line).collect::<String>().into()))
}

//! `eggress cc` and `eggress c++`: clang's front end, this back end, and the system's assembler and linker.
//!
//! Each source becomes assembly in a scratch folder. Clang's driver then gets the original command line with those
//! files in the sources' places, so it decides as usual what to assemble, what to link and what to call the results.

mod arguments;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use clap::{Args, Parser};
use rayon::prelude::*;

use self::arguments::{Argument, Arguments};
use super::options::CompileOptions;
use crate::input::Source;
use crate::toolchain::{self, Tool};
use crate::{Error, Options, Result, output};

const FLAGS_VARIABLE: &str = "EGGRESS_FLAGS";

const DETAILS: &str = "\
Takes clang's options. An option of `eggress compile` is written --eggress-NAME=VALUE, or put in the EGGRESS_FLAGS
environment variable as it is.

Examples:
  eggress cc -O2 main.c util.c -lm -o prog && qemu-riscv64 -L /usr/riscv64-linux-gnu prog
  make CC='eggress cc' CFLAGS='-O2 --eggress-allocator=greedy'
  EGGRESS_FLAGS='--regs 8' CC='eggress cc' cmake -DCMAKE_SYSTEM_NAME=Linux -B build";

#[derive(Args)]
#[command(after_help = DETAILS, disable_version_flag = true)]
pub struct CcArgs {
    /// Sources, objects, libraries and options, as for clang
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<String>,
}

#[derive(Parser)]
#[command(name = FLAGS_VARIABLE, no_binary_name = true, args_override_self = true)]
struct OwnFlags {
    #[command(flatten)]
    options: CompileOptions,
}

impl CcArgs {
    pub fn run(self, driver: Tool) -> Result<()> {
        let mut arguments = Arguments::parse(self.arguments)?;
        if let Some(output) = &arguments.output {
            output::protect(arguments.inputs(), output)?;
        }
        if !arguments.needs_back_end() {
            return finish(driver.command()?, &arguments);
        }
        if arguments.inputs().count() > 1 && arguments.output.is_some() && (arguments.has("-c") || arguments.has("-S"))
        {
            return Err(Error::Usage("`-o` with `-c` or `-S` takes a single input".into()));
        }
        let options = own_options(&arguments)?;
        let compile = |argument: &Argument| {
            argument.source().map(|(path, _)| Ok((path.to_owned(), assembly(driver, &arguments, argument, &options)?)))
        };
        let compiled: Vec<Option<Result<_>>> = arguments.list.par_iter().map(compile).collect();
        let scratch = tempfile::tempdir().map_err(Error::io("create a folder in", &env::temp_dir()))?;
        let stop_at_assembly = arguments.has("-S");
        for (index, compiled) in compiled.into_iter().enumerate() {
            let Some((source, assembly)) = compiled.transpose()? else { continue };
            if stop_at_assembly {
                output::write(&arguments.output.clone().unwrap_or_else(|| renamed(&source, "s")), &assembly)?;
                continue;
            }
            // The file keeps its stem, after which clang names the object.
            let folder = scratch.path().join(index.to_string());
            let path = folder.join(renamed(&source, "s"));
            fs::create_dir(&folder).and_then(|()| fs::write(&path, assembly)).map_err(Error::io("write", &path))?;
            arguments.list[index] = Argument::Input(path, None);
        }
        if stop_at_assembly {
            return Ok(());
        }
        // Line tables for a scratch file would help nobody, and would make each build differ.
        let last = ["-g0", "-fno-integrated-as", "-Qunused-arguments"];
        arguments.list.extend(last.map(|flag| Argument::Flag(vec![flag.into()])));
        finish(driver.command()?, &arguments)
    }
}

/// Our options: those that `-Os` implies, then the environment's, then the command line's.
fn own_options(arguments: &Arguments) -> Result<Options> {
    let for_size = matches!(arguments.last("-O"), Some("-Os" | "-Oz")).then(|| "--objective=size".into());
    let unclosed = || Error::Usage(format!("a quote in {FLAGS_VARIABLE} is never closed"));
    let inherited = shlex::split(&env::var(FLAGS_VARIABLE).unwrap_or_default()).ok_or_else(unclosed)?;
    let words = for_size.into_iter().chain(inherited).chain(arguments.own.iter().cloned());
    OwnFlags::try_parse_from(words).unwrap_or_else(|error| error.exit()).options.resolve()
}

/// A file in the current folder with the stem of `source`.
fn renamed(source: &Path, extension: &str) -> PathBuf {
    Path::new(source.file_name().unwrap_or_default()).with_extension(extension)
}

fn assembly(driver: Tool, arguments: &Arguments, input: &Argument, options: &Options) -> Result<Vec<u8>> {
    let (path, _) = input.source().expect("only sources are compiled");
    let mut clang = driver.command()?;
    clang.args(arguments.flags().flatten()).args(dependency_flags(arguments, path)).args(input.words());
    clang.args(["-Qunused-arguments", "-S", "-emit-llvm", "-o", "-"]).stdin(Stdio::inherit()).stderr(Stdio::inherit());
    let source = Source::from_clang(path, toolchain::capture(&mut clang)?);
    Ok(crate::compile(source.parse()?, options).map_err(|error| source.locate(error))?.assembly)
}

/// The dependency file and its target, which clang would otherwise name after our pipe.
fn dependency_flags(arguments: &Arguments, source: &Path) -> Vec<OsString> {
    let (mut flags, target) = (Vec::new(), arguments.output.clone().unwrap_or_else(|| renamed(source, "o")));
    let requested = arguments.has("-MD") || arguments.has("-MMD");
    if requested && arguments.last("-MF").is_none() {
        flags.extend(["-MF".into(), target.with_extension("d").into()]);
    }
    let through_preprocessor = arguments.last("-Wp,-MD,").or(arguments.last("-Wp,-MMD,")).is_some();
    if (requested || through_preprocessor) && arguments.last("-MT").or(arguments.last("-MQ")).is_none() {
        flags.extend(["-MQ".into(), target.into()]);
    }
    flags
}

/// Leaves the rest to clang's driver.
fn finish(mut clang: Command, arguments: &Arguments) -> Result<()> {
    clang.args(arguments.list.iter().flat_map(Argument::words));
    if let Some(output) = &arguments.output {
        clang.arg("-o").arg(output);
    }
    toolchain::capture(clang.stdin(Stdio::inherit()).stdout(Stdio::inherit()).stderr(Stdio::inherit()))?;
    Ok(())
}

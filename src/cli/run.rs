//! `eggress run`: compiles a self-contained module, and executes it on the simulator.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use eggress_ir::machine::Origin;
use eggress_ir::typed::{Extension, Param};
use eggress_ir::{Float, Module, Pass, Type};
use eggress_verify::{Finished, VectorMachine, signature_of};

use crate::cli::options::CompileOptions;
use crate::cli::target::TargetOptions;
use crate::{Error, Result, output, run_passes};

#[derive(Args)]
#[command(after_help = "\
The module may call its own functions, memcpy, memmove, memset, and the arithmetic of libgcc and libm that lowering uses.

Examples:
  eggress run sieve.c
  eggress run gcd.eir --entry gcd 1071 462 --regs 4")]
pub(crate) struct RunArgs {
    /// LLVM IR (.ll), .eir, or C or C++ (through clang); `-` is standard input
    file: PathBuf,

    /// The function to call, and a number for each of its parameters [default: main, with zeros]
    #[arg(long, num_args = 1.., value_names = ["NAME", "ARG"], allow_negative_numbers = true)]
    entry: Vec<String>,

    /// Give up after this many instructions
    #[arg(long, default_value_t = 1_000_000_000, value_name = "N")]
    steps: u64,

    /// The bits of a vector register
    #[arg(long, default_value_t = 128, value_name = "BITS", value_parser = vector_length)]
    vlen: u32,

    /// Run the module as it stands, without compiling it: typed code reports its undefined behaviour
    #[arg(long)]
    interpret: bool,

    #[command(flatten)]
    target: TargetOptions,

    #[command(flatten)]
    options: CompileOptions,
}

/// The index of the function with this name.
pub(crate) fn find_function(module: &Module, name: &str) -> Result<usize> {
    let found = module.functions.iter().position(|function| function.header.symbol.name == name.as_bytes());
    found.ok_or_else(|| Error::Usage(format!("the module defines no function `{name}`; name one with --entry")))
}

impl RunArgs {
    pub fn run(self) -> Result<()> {
        let options = self.options.resolve()?;
        let (source, mut module, _) = self.target.read(&self.file, &[])?;
        let name = self.entry.first().map_or("main", String::as_str);
        let entry = find_function(&module, name)?;
        let signature = signature_of(&module.functions[entry]);
        let args = match self.entry.split_first() {
            None => vec![0; signature.params.len()],
            Some((_, args)) if args.len() == signature.params.len() => {
                args.iter().zip(&signature.params).map(|(text, param)| parse(text, &param.ty)).collect::<Result<_>>()?
            }
            Some(_) => return Err(Error::Usage(format!("`{name}` takes {} arguments", signature.params.len()))),
        };
        if !self.interpret {
            run_passes(&mut module, Pass::ALL, &options).map_err(|error| source.locate(error))?;
        }
        let vectors = VectorMachine { vlen: self.vlen, ..VectorMachine::default() };
        let finished =
            eggress_verify::run_on(vectors, &module, &module.functions[entry], &signature, &args, self.steps);
        let finished = finished.map_err(|stop| Error::Failed(format!("`{name}` did not return: {stop}")))?;
        Ok(output::write(Path::new("-"), summary(&signature.results, &finished).as_bytes())?)
    }
}

fn vector_length(text: &str) -> std::result::Result<u32, &'static str> {
    let is_possible = |bits: &u32| bits.is_power_of_two() && (128..=65_536).contains(bits);
    text.parse().ok().filter(is_possible).ok_or("it must be a power of two from 128 to 65536")
}

fn parse(text: &str, ty: &Type) -> Result<u128> {
    let bits = match *ty {
        Type::Float(Float::Single) => text.parse().ok().map(|number: f32| number.to_bits().into()),
        Type::Float(Float::Double) => text.parse().ok().map(|number: f64| number.to_bits().into()),
        Type::Int(width @ ..=128) => {
            let signed = text.parse().ok().filter(|number: &i128| number >> (width - 1) == -1).map(i128::cast_unsigned);
            let unsigned =
                text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u128::from_str_radix(digits, 16));
            signed.or(unsigned.ok().filter(|number| number.unbounded_shr(width) == 0))
        }
        _ => return Err(Error::Usage(format!("an argument of type {ty} cannot be given on the command line"))),
    };
    bits.ok_or_else(|| Error::Usage(format!("`{text}` is not a number of type {ty}")))
}

fn number(result: &Param, bits: Option<u128>) -> String {
    match (&result.ty, bits) {
        (Type::Float(Float::Single), Some(bits)) => format!("{:?}", f32::from_bits(bits as u32)),
        (Type::Float(Float::Double), Some(bits)) => format!("{:?}", f64::from_bits(bits as u64)),
        (Type::Int(1), Some(bits)) => bits.to_string(),
        (Type::Int(_), Some(bits)) if result.extension == Extension::Zero => bits.to_string(),
        (Type::Int(width @ ..=128), Some(bits)) => ((bits << (128 - width)).cast_signed() >> (128 - width)).to_string(),
        (_, Some(bits)) => format!("{bits:#x}"),
        (ty, None) => format!("a value of type {ty}"),
    }
}

fn summary(results: &[Param], Finished { results: values, counts }: &Finished) -> String {
    let mut text = String::new();
    let mut row = |name: &str, value: String| writeln!(text, "{name:<15} {value}").expect("a string takes any text");
    results.iter().zip(values).for_each(|(result, &bits)| row("result", number(result, bits)));
    let rows = [
        ("instructions", counts.instructions),
        ("cost", counts.cost),
        ("loads", counts.loads),
        ("stores", counts.stores),
        ("stack accesses", counts.stack_accesses),
        ("calls", counts.calls),
        ("spills", counts.with_origin(Origin::Spill)),
        ("reloads", counts.with_origin(Origin::Reload)),
        ("remats", counts.with_origin(Origin::Remat)),
        ("copies", counts.with_origin(Origin::Copy)),
        ("saves", counts.with_origin(Origin::Save)),
    ];
    rows.into_iter().filter(|_| counts.instructions > 0).for_each(|(name, count)| row(name, count.to_string()));
    text
}

//! The end of the equivalence check: the assembled and linked program, under QEMU, does what the interpreter does.
//!
//! A case is first *closed*. Each function outside it gets a body that keeps its arguments and returns a constant, and a
//! driver calls the entry and then copies every variable into one, the *dump*. The program writes that out.

use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use eggress_host::platform::Platform;
use eggress_host::toolchain::{Tool, capture};
use eggress_host::{Scratch, output};
use eggress_ir::typed::{Access, Builder, Call, Effects, Function, Op, Signature};
use eggress_ir::{Body, Constant, ENTRY, Header, Module, Symbol, Type, Value};

use super::{Failure, Verdict};
use crate::generate::{initialiser, local_symbol, variable};
use crate::{Dice, Inputs, Oracle, VectorMachine};

/// The interpreter has run the program in microseconds.
const PATIENCE: Duration = Duration::from_secs(30);

struct Closer {
    module: Module,
    dice: Dice,
}

impl Closer {
    fn variable(&mut self, builder: &mut Builder, ty: &Type, init: Constant) -> Value {
        let symbol = local_symbol(format!("closing{}", self.module.globals.len()));
        self.module.globals.push(variable(symbol.clone(), ty.clone(), init));
        builder.value(Op::Address(symbol), &[], builder.word_type())
    }

    fn random(&mut self, builder: &mut Builder, ty: &Type) -> Value {
        let init = initialiser(ty, &mut self.dice);
        let address = self.variable(builder, ty, init);
        builder.load(ty.clone(), address, Access::aligned(ty.align()))
    }

    fn keep(&mut self, builder: &mut Builder, value: Value) {
        let ty = builder.ty(value).clone();
        let address = self.variable(builder, &ty, Constant::Zero);
        builder.store(address, value, Access::aligned(ty.align()));
    }

    /// Adds a function whose `body` gives its results.
    fn define(
        &mut self,
        symbol: Symbol,
        signature: Signature,
        body: impl FnOnce(&mut Self, &mut Builder) -> Vec<Value>,
    ) {
        let mut function = Function::new(self.module.target, signature);
        let mut builder = Builder::new(&mut function, ENTRY);
        let results = body(self, &mut builder);
        builder.effect(Op::Return, &results);
        self.module.functions.push(eggress_ir::Function { header: Header::new(symbol), body: Body::Typed(function) });
    }

    fn stand_in(&mut self, symbol: Symbol, call: &Call) {
        let mut signature = call.signature.clone();
        signature.params.truncate(signature.named.map_or(usize::MAX, |named| named as usize));
        self.define(symbol, signature, |this, builder| {
            let mut params = builder.function.blocks[ENTRY].params.clone();
            // The last may be a slot's address, and a call that writes nothing may be dropped.
            params.pop_if(|last| *builder.ty(*last) == builder.word_type());
            params.into_iter().filter(|_| call.effects == Effects::Writes).for_each(|param| this.keep(builder, param));
            call.signature.results.iter().map(|result| this.random(builder, &result.ty)).collect()
        });
    }
}

fn call(builder: &mut Builder, callee: Symbol, signature: Signature, args: &[Value]) -> Vec<Value> {
    let (callee, results) = (builder.value(Op::Address(callee), &[], builder.word_type()), signature.results.clone());
    builder
        .inst(
            Op::Call(Arc::new(signature.into())),
            &[&[callee], args].concat(),
            results.into_iter().map(|result| result.ty),
        )
        .to_vec()
}

/// The closed module, whose last two functions are the driver and `main`, and whose last variable is the dump.
fn close(source: &Module, entry: usize, seed: u64) -> Result<Module, &'static str> {
    let mut closer = Closer { module: source.clone(), dice: Dice::keyed((seed, "closing")) };
    let mut signatures = Vec::new();
    for function in &source.functions {
        let Body::Typed(typed) = &function.body else { return Err("machine code") };
        signatures.push(&typed.signature);
        for inst in typed.insts() {
            let callee = |user: &eggress_ir::typed::Inst| match &user.op {
                Op::Address(symbol) if user.results[0] == inst.args[0] => Some(symbol.clone()),
                _ => None,
            };
            match &inst.op {
                Op::Asm(_) | Op::AsmGoto(_) | Op::Invoke(..) => return Err("inline assembly or exceptions"),
                Op::CallMethod(_) => return Err("a call of a method"),
                Op::Call(call) => {
                    let is_outside = |symbol: &Symbol| {
                        closer.module.functions.iter().all(|function| function.header.symbol != *symbol)
                    };
                    if let Some(symbol) = typed.insts().find_map(callee).filter(is_outside) {
                        closer.stand_in(symbol, call);
                    }
                }
                _ => {}
            }
        }
    }
    let (driver, dump, word) = (local_symbol("closing_driver"), local_symbol("closing_dump"), source.target.word());
    let mut size = 0;
    closer.define(driver.clone(), Signature::default(), |this, builder| {
        let args: Vec<Value> = signatures[entry].params.iter().map(|param| this.random(builder, &param.ty)).collect();
        let results = call(builder, source.functions[entry].header.symbol.clone(), signatures[entry].clone(), &args);
        results.into_iter().for_each(|result| this.keep(builder, result));
        let (start, bytewise) = (builder.value(Op::Address(dump.clone()), &[], word.clone()), Access::aligned(1));
        for global in this.module.globals.iter().filter(|global| !global.constant) {
            let from = builder.value(Op::Address(global.symbol.clone()), &[], word.clone());
            let args = [builder.offset(start, size), from, builder.word(global.ty.size() as i64)];
            builder.effect(Op::MemCopy { destination: bytewise, source: bytewise, overlap: false }, &args);
            size += global.ty.size() as i64;
        }
        Vec::new()
    });
    closer.module.globals.push(variable(
        dump.clone(),
        Type::array(Type::I64, (size as u64).div_ceil(8)),
        Constant::Zero,
    ));
    closer.define(local_symbol("main"), Signature::new([], Some(Type::I32)), |_, builder| {
        call(builder, driver, Signature::default(), &[]);
        let args =
            [builder.word(1), builder.value(Op::Address(dump), &[], word.clone()), builder.word((size + 7) & !7)];
        call(builder, Symbol::external("write"), Signature::new(vec![word.clone(); 3], Some(word.clone())), &args);
        vec![builder.int(Type::I32, 0)]
    });
    Ok(closer.module)
}

/// Why a program's library might rightly give other results than the interpreter, if it might.
fn doubt(assembly: &str, module: &Module) -> Option<&'static str> {
    let is_exact = |name: &str| {
        let is_own = module.functions.iter().any(|function| function.header.symbol.name == name.as_bytes());
        is_own
            || name == "write"
            || name.starts_with("mem")
            || (name.starts_with("__") && !name.starts_with("__atomic"))
    };
    assembly.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["call" | "tail", callee, ..] if !is_exact(callee.trim_end_matches("@plt")) => {
            Some("a call of libm or libatomic")
        }
        ["ctzw", ..] => Some("`ctzw`, which QEMU 7 gets wrong"),
        _ => None,
    })
}

/// Whether a linker's complaint is of undefined symbols, and none of those is the module's own.
fn lacks_only_outsiders(complaint: &str, module: &Module) -> bool {
    let missing: Vec<&str> = complaint
        .lines()
        .filter_map(|line| {
            line.split_once("undefined symbol: ").or_else(|| line.split_once("undefined reference to `"))
        })
        .map(|(_, name)| name.trim_end_matches('\''))
        .collect();
    let mut own = module
        .functions
        .iter()
        .map(|function| &function.header.symbol)
        .chain(module.globals.iter().map(|global| &global.symbol));
    !missing.is_empty() && !own.any(|symbol| missing.contains(&symbol.to_string().as_str()))
}

/// What the program writes, or how it fails.
fn run(mut qemu: Command, scratch: &Scratch) -> std::io::Result<Result<Vec<u8>, String>> {
    let written = scratch.path().join("output");
    let mut process =
        qemu.current_dir(scratch.path()).stdout(std::fs::File::create(&written)?).stderr(Stdio::null()).spawn()?;
    let start = Instant::now();
    while process.try_wait()?.is_none() && start.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok(match process.try_wait()? {
        Some(status) if status.success() => Ok(std::fs::read(written)?),
        Some(status) => Err(format!("the program ends with {status}")),
        None => process.kill().and(process.wait()).map(|_| Err("the program does not end".into()))?,
    })
}

/// Runs one function of a module under QEMU. `compile` gives a module's assembly. A case that cannot be run there is
/// discarded, with the reason.
pub fn check(source: &Module, entry: usize, seed: u64, compile: &dyn Fn(Module) -> Result<Vec<u8>, String>) -> Verdict {
    attempt(source, entry, seed, compile)
        .unwrap_or_else(|obstacle| Verdict::Discarded(format!("not run under QEMU: {obstacle}")))
}

fn attempt(
    source: &Module,
    entry: usize,
    seed: u64,
    compile: &dyn Fn(Module) -> Result<Vec<u8>, String>,
) -> Result<Verdict, Box<dyn std::error::Error>> {
    let failed = |stage: &str, symptom: String| Ok(Verdict::Failed(Failure { stage: stage.into(), symptom }));
    let (platform, module) = (Platform(source.target), close(source, entry, seed)?);
    let seed = seed & !1;
    let vlen = VectorMachine::for_seed(seed).vlen;
    let mut qemu = if source.target.has_vectors() { platform.vector_emulator(vlen)? } else { platform.emulator()? };
    let oracle = Oracle::new(&module, module.functions.len() - 2, Inputs { seed, pointers: false })
        .map_err(|_| "the interpreter stops")?;
    let assembly = match compile(module.clone()) {
        Ok(assembly) => assembly,
        Err(symptom) => return failed("the whole compile", symptom),
    };
    if let Some(doubt) = doubt(&String::from_utf8_lossy(&assembly), &module) {
        return Err(doubt.into());
    }
    let scratch = Scratch::new()?;
    let [text, program] = ["program.s", "program"].map(|name| scratch.path().join(name));
    output::write(&text, &assembly)?;
    match capture(platform.linker(Tool::Clang, &[&text], &program)?.arg("-static")).map_err(|error| error.to_string()) {
        Err(error) if lacks_only_outsiders(&error, &module) => return Err("no library has one of its symbols".into()),
        Err(error) => return failed("the assembler or the linker", error),
        Ok(_) => qemu.arg(&program),
    };
    let found = match run(qemu, &scratch)? {
        Ok(found) => found,
        Err(symptom) => return failed("QEMU", symptom),
    };
    match oracle.check_last_variable(&found) {
        Ok(()) => Ok(Verdict::Passed(vec!["ran under QEMU"])),
        Err(_) if oracle.depends_on_fusion() || !oracle.is_reliable() => {
            Err("it depends on junk or on fused products".into())
        }
        Err(difference) => failed("QEMU", difference.to_string()),
    }
}

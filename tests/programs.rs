//! Compiles each program in `tests/programs`, `tests/files` and the `.eir` reference, and runs it under QEMU.
//!
//! A program is a `.c`, `.cpp`, `.ll` or `.eir` file. It must exit with 0, and print what `NAME.out` holds, if that
//! exists. GCC compiles any `NAME.gcc.*` beside it. Comments at the start of a line may add to the commands:
//!
//! - `// flags: ...` for clang and GCC,
//! - `// options: ...` for eggress,
//! - `// needs: ...` for `targets.rs`, which runs the programs on other targets.
//!
//! C and C++ go through clang at `-O0` and at `-O2`. Each module is compiled with both allocators, and each result
//! is assembled by GNU as and by clang.

mod common;

use std::fs;
use std::path::Path;

use common::{companions, directive, eggress, emulate, name, stdout, tool};
use eggress::input::is_c_family;
use eggress::ir::Pass;
use eggress::toolchain::Tool;
use libtest_mimic::{Arguments, Trial};

fn main() {
    let sources =
        [common::files("tests/programs"), common::files("tests/files"), common::documented_examples("programs")];
    let is_ir = |path: &Path| path.extension().is_some_and(|extension| extension == "ll" || extension == "eir");
    let mut trials = Vec::new();
    for source in sources.concat().into_iter().filter(|path| !name(path).contains(".gcc.")) {
        let levels: &[_] = if is_c_family(&source) {
            &[Some("-O0"), Some("-O2")]
        } else if is_ir(&source) {
            &[None]
        } else {
            &[]
        };
        for &level in levels {
            let source = source.clone();
            trials.push(Trial::test(format!("{}{}", name(&source), level.unwrap_or_default()), move || {
                check(&source, level);
                Ok(())
            }));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn check(source: &Path, level: Option<&str>) {
    let scratch = tempfile::tempdir().unwrap();
    let at = |name: &str| scratch.path().join(name);
    let (flags, options) = (directive(source, "flags"), directive(source, "options"));
    let input = level.map_or(source.into(), |level| {
        stdout(tool(Tool::Clang).args([level, "-S", "-emit-llvm"]).args(&flags).arg(source).arg("-o").arg(at("in.ll")));
        at("in.ll")
    });
    let mut objects = Vec::new();
    for companion in companions(source) {
        objects.push(at(&format!("{}.o", name(&companion))));
        stdout(tool(Tool::Gcc).args(["-O2", "-c"]).args(&flags).arg(&companion).arg("-o").arg(objects.last().unwrap()));
    }
    for allocator in ["ilp", "greedy"] {
        let options = [&options[..], &["--validate".into(), format!("--allocator={allocator}")]].concat();
        let assembly = stdout(eggress().arg("compile").arg(&input).args(&options));
        assert!(stepwise(&input, &options, &at("step.eir")) == assembly, "stopping and resuming changes the code");
        fs::write(at("ours.s"), assembly).unwrap();
        for assembler in [Tool::Gcc, Tool::Clang] {
            stdout(tool(assembler).arg("-c").arg(at("ours.s")).arg("-o").arg(at("ours.o")));
            let libraries = ["-Wl,--as-needed", "-lm", "-latomic", "-o"];
            stdout(tool(Tool::Gxx).arg(at("ours.o")).args(&objects).args(libraries).arg(at("program")));
            let printed = emulate(&at("program"));
            if let Ok(expected) = fs::read_to_string(source.with_extension("out")) {
                assert_eq!(printed, expected, "{allocator}, assembled by {assembler:?}");
            }
        }
    }
}

/// The assembly, when the module is printed and parsed between each two passes.
fn stepwise(input: &Path, options: &[String], step: &Path) -> String {
    stdout(eggress().arg("opt").arg(input).arg("-o").arg(step));
    for pass in Pass::ALL {
        stdout(eggress().arg("compile").arg(step).args(options).args(["--stop-after", pass.name(), "-o"]).arg(step));
    }
    stdout(eggress().arg("compile").arg(step).args(options))
}

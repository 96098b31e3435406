//! Runs the C and C++ programs of `tests/programs` on the other targets. Each must exit with 0, and print its expected
//! output, or else what clang's own code prints there.
//!
//! A comment `// needs: ...` keeps a program to the targets that have what it names: `rv64`, an extension, a
//! `hard-float` ABI, or `linux` for its C library. The assembler refuses any instruction that is outside the ISA.

mod common;

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use common::{companions, directive, eggress, link_and_run, name, stdout};
use eggress::input::is_c_family;
use eggress::ir::target::{Abi, Extension, System, Target};
use eggress::platform::Platform;
use eggress::toolchain::Tool;
use libtest_mimic::{Arguments, Trial};

/// Every ABI, each standard extension both there and missing, and each way to address data.
const TARGETS: [(&str, Abi, &[&str]); 9] = [
    ("rv32i", Abi::Ilp32, &["-O2"]),
    ("rv32imac", Abi::Ilp32, &["-O0", "-msmall-data-limit=8"]),
    ("rv32imac", Abi::Ilp32, &["-O2", "-fPIC"]),
    ("rv32imafc_zba_zbb_zbs", Abi::Ilp32f, &["-O2", "-mcmodel=medany"]),
    ("rv32gc_zfhmin", Abi::Ilp32d, &["-O2"]),
    ("rv64ic", Abi::Lp64, &["-O2"]),
    ("rv64imaf", Abi::Lp64f, &["-O0", "-mcmodel=medany"]),
    ("rv64gc", Abi::Lp64, &["-O2", "-fPIE"]),
    ("rv64gc_zba_zbb_zbs_zfhmin", Abi::Lp64d, &["-O2"]),
];

fn main() {
    let mut trials = Vec::new();
    for source in common::files("tests/programs") {
        if !is_c_family(&source) || name(&source).contains(".gcc.") {
            continue;
        }
        for (isa, abi, flags) in TARGETS {
            let system = if abi == Abi::Lp64d { System::Linux } else { System::BareMetal };
            let target = Target { abi, system, ..Target::linux(isa.parse().unwrap()) };
            if directive(&source, "needs").iter().all(|need| has(target, need)) {
                let source = source.clone();
                trials.push(Trial::test(format!("{}:{isa}:{abi}{}", name(&source), flags[0]), move || {
                    check(&source, target, flags);
                    Ok(())
                }));
            }
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn has(target: Target, need: &str) -> bool {
    match need {
        "linux" => Platform(target).is_hosted(),
        "hard-float" => target.abi.float().is_some(),
        "rv64" => target.xlen().bits() == 64,
        extension => target.has(Extension::from_name(extension).expect("a need is known")),
    }
}

fn check(source: &Path, target: Target, flags: &[&str]) {
    let scratch = tempfile::tempdir().unwrap();
    let at = |name: &str| scratch.path().join(name);
    let is_cxx = source.extension().is_some_and(|extension| extension == "cpp");
    let compile = |source: &Path, how: &[&str], output: &Path| {
        let mut clang = Platform(target).compiler(if is_cxx { Tool::ClangCxx } else { Tool::Clang }).unwrap();
        stdout(
            clang.arg("-w").args(flags).args(directive(source, "flags")).args(how).arg(source).arg("-o").arg(output),
        );
    };
    compile(source, &["-S", "-emit-llvm"], &at("in.ll"));

    let mut rest: Vec<OsString> = Vec::new();
    for companion in companions(source) {
        let object = at(&format!("{}.o", name(&companion)));
        compile(&companion, &["-c"], &object);
        rest.push(object.into());
    }
    rest.extend((is_cxx && Platform(target).is_hosted()).then(|| "-lstdc++".into()));
    let run = |code: &str| link_and_run(target, &[&[at(code).into()], &rest[..]].concat(), &at("program"));

    let assembly =
        stdout(eggress().arg("compile").arg(at("in.ll")).arg("--validate").args(directive(source, "options")));
    assert!(!assembly.contains(".option arch"), "the assembler would accept more than the ISA");
    fs::write(at("ours.s"), assembly).unwrap();
    let printed = run("ours.s");
    if fs::read_to_string(source.with_extension("out")).is_ok_and(|expected| printed != expected) {
        compile(source, &["-c"], &at("theirs.o"));
        assert_eq!(printed, run("theirs.o"));
    }
}

//! What the reader makes of triples, features and module flags.

use eggress_ir::target::{Abi, Relocation};
use eggress_ir::{Module, TlsModel};
use eggress_read::{Defaults, read_llvm, read_llvm_for};

/// A module with this triple and these flags, and a function for each list of features.
fn source(triple: &str, flags: &[(&str, &str)], features: &[&str]) -> String {
    let flags: Vec<String> = flags.iter().map(|(key, value)| format!("!{{i32 1, !\"{key}\", {value}}}")).collect();
    let mut text = format!("target triple = \"{triple}\"\n!llvm.module.flags = !{{{}}}\n", flags.join(", "));
    for (index, list) in features.iter().enumerate() {
        text += &format!("define void @f{index}() \"target-features\"=\"{list}\" {{ ret void }}\n");
    }
    text
}

fn read(source: &str) -> Module {
    read_llvm(source.as_bytes()).unwrap_or_else(|error| panic!("{error} in\n{source}"))
}

fn target_line(module: &Module) -> String {
    module.to_string().lines().next().unwrap().replace("target ", "")
}

fn isas(module: &Module) -> Vec<String> {
    module.functions.iter().map(|function| function.body.target().isa.to_string()).collect()
}

#[test]
fn the_triple_and_the_flags_give_the_target() {
    let embedded = [
        ("riscv-isa", "!{!\"rv32i2p1_m2p0_c2p0_zmmul1p0\", !\"rv32i2p1_a2p1\"}"),
        ("Code Model", "i32 3"),
        ("SmallDataLimit", "i32 8"),
    ];
    for (triple, flags, expected) in [
        ("", &[][..], "rv64gc lp64d linux pic medlow"),
        ("", &[("target-abi", "!\"ilp32f\"")], "rv32gc ilp32f linux pic medlow"),
        (
            "riscv32-unknown-linux-musl",
            &[("PIC Level", "i32 2"), ("PIE Level", "i32 2")],
            "rv32gc ilp32d linux pie medlow",
        ),
        ("riscv64-unknown-none-elf", &[("PIC Level", "i32 1")], "rv64gc lp64d bare pic medlow"),
        ("riscv32-unknown-unknown-elf", &embedded, "rv32imac ilp32 bare static medany small_data(8)"),
    ] {
        assert_eq!(target_line(&read(&source(triple, flags, &[]))), expected);
    }
}

#[test]
fn defaults_serve_only_input_that_names_nothing() {
    let defaults = Defaults { isa: "rv64imafc".parse().ok(), abi: Some(Abi::Lp64), ..Defaults::default() };
    let line = |source: &str, defaults| target_line(&read_llvm_for(source.as_bytes(), &defaults).unwrap());
    assert_eq!(line("", defaults), "rv64imafc lp64 linux pic medlow");
    let named = source("riscv64", &[("target-abi", "!\"lp64d\""), ("PIC Level", "i32 2")], &["+64bit,+m,+d,+zicsr"]);
    let fixed = Defaults { relocation: Some(Relocation::Static), ..defaults };
    assert_eq!(line(&named, fixed), "rv64imfd_zicsr lp64d linux static medlow");
}

#[test]
fn each_function_has_the_isa_of_its_features() {
    // As clang 14 writes them.
    let old = read(&source("riscv32", &[], &["+a,+c,+m,+relax,+zbb,-save-restore", "+a,+c,+m,+relax,-save-restore"]));
    assert_eq!(isas(&old), ["rv32imac_zicsr_zifencei_zbb", "rv32imac_zicsr_zifencei"]);
    assert_eq!(old.target, old.functions[1].body.target());

    let flags = [("riscv-isa", "!{!\"rv64i2p1_m2p0_zicbom1p0_zicfilp1p0\"}")];
    let same = "+64bit,+m,+zicbom,+experimental-zicfilp,+rva20u64,+sifive7,+lui-addi-fusion,-zicsr,-zbb";
    let new = read(&source("riscv64", &flags, &[same, "+b,-zbs", "+64bit,-zicsr,-m"]));
    assert_eq!(isas(&new), ["rv64im_zicbom1p0_zicfilp1p0", "rv64im_zicbom1p0_zicfilp1p0_zba_zbb", "rv64i"]);
    assert_eq!(new.target, new.functions[0].body.target());
}

#[test]
fn other_targets_are_refused_by_name() {
    for (triple, flags, features, name) in [
        ("riscv64-unknown-linux-android", &[][..], &[][..], "android"),
        ("riscv32", &[("target-abi", "!\"ilp32e\"")], &[], "ilp32e"),
        ("riscv32", &[("target-abi", "!\"lp64\"")], &[], "lp64"),
        ("riscv32", &[("riscv-isa", "!{!\"rv32e2p0\"}")], &[], "rv32e"),
        ("riscv64", &[("riscv-isa", "!{!\"rv32i2p1\"}")], &[], "rv32i"),
        ("riscv64", &[("Code Model", "i32 4")], &[], "large"),
        ("riscv64", &[("stack-protector-guard", "!\"sysreg\"")], &[], "sysreg"),
        ("riscv64", &[], &["-d"], "needs the extension `d`"),
    ] {
        let error = read_llvm(source(triple, flags, features).as_bytes()).unwrap_err();
        assert!(error.message.contains(name), "{error}");
    }
}

#[test]
fn symbols_are_bound_as_the_relocation_model_allows() {
    let symbols = "@other = external global i32\n@weak = extern_weak global i32\n\
        @shared = external thread_local global i32\n@own = dso_local thread_local global i32 0\n";
    use TlsModel::{GeneralDynamic, InitialExec, LocalExec};
    for (triple, model, local, tls) in [
        ("riscv64-unknown-linux-gnu", "i32 1", [false, false], [GeneralDynamic; 2]),
        ("riscv64-unknown-elf", "i32 1", [true, true], [InitialExec, LocalExec]),
        ("riscv64-unknown-elf", "i32 3", [true, false], [InitialExec, LocalExec]),
    ] {
        let module = read(&(source(triple, &[("Code Model", model)], &[]) + symbols));
        assert_eq!([0, 1].map(|index| module.declarations[index].dso_local), local);
        assert_eq!([module.declarations[2].tls, module.globals[0].symbol.tls], tls.map(Some));
    }
}

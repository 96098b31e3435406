//! What a manifest can say, and what is refused before any job.

use std::fs;

use crate::common::{Folder, failure, path, stdout};
use crate::{column, function, job_file, messages, results, suite};

#[test]
fn without_an_expected_output_the_baseline_decides() {
    let manifest = "[[config]]\nname = 'llc'\ncompiler = 'llc'\n[[config]]\nname = 'gcc'\ncompiler = 'gcc'";
    let suite = suite(&[("suite.toml", manifest), ("greeting.h", "#define GREETING __VERSION__")]);
    suite.eggress("batch . --out out --core none").output().unwrap();
    assert_eq!(column(&results(&suite, "out"), "status"), ["passed", "wrong"]);
}

#[test]
fn the_flags_choose_the_target() {
    let manifest = "flags = ['-O2', '--target=riscv32-unknown-elf', '-march=rv32imac']\n\
        [[config]]\nname = 'llc'\ncompiler = 'llc'\n[[config]]\nname = 'gcc'\ncompiler = 'gcc'\n[[config]]\nname = 'ilp'";
    let source = "#include <stdio.h>\nint main(void) { int n; scanf(\"%d\", &n); printf(\"%zu\", n * sizeof(long)); }";
    let suite =
        Folder::with(&[("suite.toml", manifest), ("size.c", source), ("size.input", "10"), ("size.expected", "40")]);
    stdout(&mut suite.eggress("batch . --out out --core none"));
    let results = results(&suite, "out");
    let main = &results["rows"][0]["measured"]["functions"][0];
    assert!(main["name"] == "main" && main["executed"]["instructions"].as_u64().unwrap() > 5, "{main}");
}

#[test]
fn results_stay_out_of_the_suites_own_folder() {
    let suite = suite(&[]);
    let output = suite.eggress("batch . --out .").output().unwrap();
    assert!(output.status.code() == Some(2) && !suite.at("jobs").exists(), "{}", messages(&output));
}

#[test]
fn patterns_shared_sources_and_a_configurations_flags() {
    let configs =
        "shared = ['support/*.c']\ncore = 'none'\n[[config]]\nname = 'O0'\nflags = ['-O0']\n[[config]]\nname = 'O2'\n";
    let main = "int puts(const char *), one(void), two(void); int main(void) { int n = one() + two(); return n - 3; }";
    let suite = Folder::with(&[("plain.toml", configs)]);
    let listed = format!("{configs}[[program]]\nname = 'sum'\nsources = ['sum/**/*.c', 'support/two.c']");
    let files = [
        ("listed.toml", &listed[..]),
        ("sum/main.c", main),
        ("sum/one[1].c", "int one(void) { return 1; }"),
        ("support/two.c", "int two(void) { return 2; }"),
    ];
    for (name, text) in files {
        fs::create_dir_all(suite.at(name).parent().unwrap()).unwrap();
        fs::write(suite.at(name), text).unwrap();
    }
    stdout(&mut suite.eggress("batch plain.toml --out out"));
    let listed = messages(&suite.eggress("batch listed.toml --out out").output().unwrap());
    assert!(listed.starts_with("2 jobs, 2 of them kept"), "{listed}");
    let results = results(&suite, "out");
    assert_eq!(function(&results["rows"][0], "two")["source"], "support/two.c");
    let slots = |row: usize| function(&results["rows"][row], "main")["allocation"]["slots"].as_u64().unwrap();
    assert!(slots(0) > 0 && slots(1) == 0);
}

#[test]
fn a_sweep_of_registers_binds_every_compiler() {
    let wide = "long f(long a, long b, long c, long d, long e, long f, long g, long h) { return a + h; }\n\
        long (*volatile p)(long, long, long, long, long, long, long, long) = f; int main(void) { return p(1, 2, 3, 4, 5, 6, 7, -1); }";
    let chacha = fs::read_to_string(path("suites/kernels/chacha.c")).unwrap();
    let manifest = "[[config]]\nname = 'llc'\ncompiler = 'llc'\n[[config]]\nname = 'gcc'\ncompiler = 'gcc'";
    let suite = Folder::with(&[("chacha.c", &chacha), ("wide.c", wide), ("suite.toml", manifest)]);
    let table = stdout(&mut suite.eggress("batch . --out out --core none --sweep regs=8,all"));
    assert!(table.contains("note: wide, llc regs=8: llc needed all of a0 to a7 in wide.c"), "{table}");
    let results = results(&suite, "out");
    assert_eq!(column(&results, "config")[..4], ["llc", "llc regs=8", "gcc", "gcc regs=8"]);
    for (row, is_limited) in [false, true, false, true].into_iter().enumerate() {
        let assembly = job_file(&suite, &results["rows"][row], "0.s");
        let code = assembly.lines().filter(|line| !line.trim_start().starts_with('.'));
        let words: Vec<_> = code.flat_map(|line| line.split(|c: char| !c.is_alphanumeric())).collect();
        assert_eq!(["s2", "t3", "a7"].iter().any(|outside| words.contains(outside)), !is_limited, "{row}");
    }
}

#[test]
fn a_fault_in_the_manifest_is_told_once_and_before_any_job() {
    let cases = [
        ("[[program]]\nname = 'a'\nsources = ['lop.c']", "program `a`: no file matches lop.c"),
        ("[[program]]\nname = 'a'\nsources = ['loop.c']\ninput = 'in'", "there is no file in"),
        ("[[config]]\nname = 'a'\noptions = ['--no-such']", "unexpected argument '--no-such'"),
        ("[[config]]\nname = 'a'\noptions = ['--rules', 'my.rules']", "cannot read my.rules"),
        ("[[config]]\nname = 'a'\ncore = 'pentium'", "no model of the core `pentium`"),
        ("[[config]]\nname = 'a'\ntarget = 'x86'", "`x86` is not an ISA string"),
        ("[[config]]\nname = 'a'\nrunner = './board'", "the runner `./board` is not a program"),
        ("[[config]]\nname = 'a'\ncompiler = 'llc'\nprofile = true", "`profile` is for eggress"),
        ("[[config]]\nname = 'a'\ncompiler = 'llc'\nsweep = { regs = ['float=4'] }", "integer registers only"),
        ("setup = 'echo no network; false'", "no network"),
        ("link = ['-lnosuch']", "unable to find library -lnosuch"),
    ];
    for (manifest, cause) in cases {
        let suite = suite(&[("suite.toml", manifest), ("other.c", "int main(void) {}")]);
        let (status, said) = failure(&mut suite.eggress("batch . --out out"));
        assert_eq!((status, said.matches(cause).count()), (1, 1), "{said}");
        assert!(fs::read_dir(suite.at("out/jobs")).map_or(true, |mut jobs| jobs.next().is_none()), "{manifest}");
    }
    let (_, said) = failure(suite(&[]).eggress("batch . --out out").env("EGGRESS_QEMU", "/no/qemu"));
    assert_eq!(said.matches("/no/qemu").count(), 1, "{said}");
}

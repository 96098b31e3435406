//! Making and using profiles.

use std::fs;

use crate::common::{Folder, directive, emulate, failure, files, name, stdout, tool};
use crate::{function, messages, results};
use eggress::toolchain::Tool;

/// Eight registers hold the numbers of only one arm, and the source is wrong about which is hot.
const MISLED: &str = r#"#include <stdio.h>
volatile long out;
__attribute__((noinline)) void sums(long count, long a, long b, long c, long d, long e, long f, long g) {
    for (long i = 1; i <= count; i++) {
        if (__builtin_expect(out < 0, 1)) __asm__ volatile("/* cold */" : : "r"(a), "r"(b), "r"(c), "r"(i));
        else __asm__ volatile("/* hot */" : : "r"(d), "r"(e), "r"(f), "r"(g));
    }
}
int main(void) {
    long n;
    scanf("%ld", &n);
    sums(n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6, n + 7);
}
"#;

#[test]
fn a_suite_trains_and_says_on_what() {
    let config =
        |name, more| format!("[[config]]\nname = '{name}'\noptions = ['--regs=8', '--effort', 'default']\n{more}\n");
    let manifest =
        config("ours", "sweep = { profile = [false, true] }") + &config("bare", "profile = true\ntarget = 'rv32imac'");
    let suite = Folder::with(&[
        ("suite.toml", &manifest),
        ("same.c", MISLED),
        ("same.input", "10000"),
        ("separate.c", MISLED),
        ("separate.input", "10000"),
        ("separate.train", "500"),
    ]);
    let table = stdout(&mut suite.eggress("batch . --out out --core none"));
    assert!(
        table.contains("ours profile=true was trained on the very run that it was measured on, in 1 of 2 programs"),
        "{table}"
    );
    let results = results(&suite, "out");
    let rows = results["rows"].as_array().unwrap();
    let training: Vec<_> = rows.iter().map(|row| row["measured"]["training"].as_str().unwrap_or("-")).collect();
    assert_eq!(training, ["-", "same", "same", "-", "separate", "separate"]);
    let stack = |row: usize| function(&rows[row], "sums")["executed"]["stack"].as_u64().unwrap();
    assert!(stack(0) > 1000 && stack(1) < 100 && stack(4) < 100, "{} {} {}", stack(0), stack(1), stack(4));
}

#[test]
fn counts_are_exact_and_a_stale_profile_is_told() {
    let source = |test: &str| {
        format!(
            "volatile int sum;\n__attribute__((noinline)) void f(int n) {{ if ({test}) sum = n; }}\n\
             int main(void) {{ for (int i = 0; i < 1000; i++) f(i); return sum < 900; }}"
        )
    };
    let folder =
        Folder::with(&[("a.c", &source("n % 4 == 0")), ("edited.c", &source("n > 3")), ("b.c", "void g(void) {}")]);
    stdout(&mut folder.eggress("cc -O2 -static a.c -o a --eggress-profile-generate=a.profile --eggress-validate"));
    (0..2).for_each(|_| drop(emulate(&folder.at("a"))));

    let page = stdout(&mut folder.eggress("compile a.c --profile-use a.profile --emit html --function f"));
    assert!(page.contains("measured, over 2000 calls") && page.contains("× 0.250"), "{page}");
    stdout(&mut folder.eggress("compile a.c --profile-use a.profile --stop-after select -o a.eir"));
    let resumed = folder.eggress("compile a.eir --profile-use a.profile").output().unwrap();
    assert_eq!(messages(&resumed), "");
    assert_eq!(resumed.stdout, stdout(&mut folder.eggress("compile a.c --profile-use a.profile")).as_bytes());

    let warnings = |arguments: &str| {
        messages(&folder.eggress(&format!("cc -O2 --eggress-profile-use=a.profile {arguments}")).output().unwrap())
    };
    let stale = "edited.c: warning: the profile is stale, and is not used in 'f' [-Wprofile-instr-out-of-date]\n";
    assert_eq!(warnings("-static edited.c -o edited"), stale);
    emulate(&folder.at("edited"));
    assert!(warnings("-c b.c").contains("no counts for the code in 'g'"));
    assert!(warnings("-c edited.c -Werror").contains("warnings are errors"));

    let whole = fs::read(folder.at("a.profile")).unwrap();
    fs::write(folder.at("cut"), &whole[..whole.len() - 1]).unwrap();
    assert!(failure(&mut folder.eggress("compile a.c --profile-use cut")).1.contains("cut: the profile is damaged"));
    assert!(failure(&mut folder.eggress("compile a.c --profile-use a.c")).1.contains("not a profile"));
    assert!(failure(&mut folder.eggress("compile a.eir --profile-generate p")).1.contains("has been through a pass"));
}

/// These programs check themselves, and have every kind of branch among them.
#[test]
fn neither_counters_nor_wrong_counts_change_a_program() {
    let chosen = ["control-flow.c", "exceptions.cpp", "label-jumps.c", "switches.c", "naked.c", "inline-asm.c"];
    let programs = files("tests/programs");
    for source in programs.iter().filter(|source| chosen.contains(&name(source))) {
        let folder = Folder::with(&[]);
        let run = |option: &str| {
            let compiled = folder
                .eggress(&format!("compile --validate -o a.s {option}"))
                .arg(source)
                .arg("--")
                .args(directive(source, "flags"))
                .output()
                .unwrap();
            assert!(compiled.status.success() && !messages(&compiled).contains("profile"), "{}", messages(&compiled));
            stdout(tool(Tool::Gxx).args(["a.s", "-o", "a"]).current_dir(folder.at("")));
            emulate(&folder.at("a"))
        };
        let printed = run("--profile-generate counts --effort fast");
        // Only a count is ever zero, so this makes all that never ran the hottest.
        let mut counts = fs::read(folder.at("counts")).unwrap();
        counts.chunks_mut(8).filter(|word| word == &[0; 8]).for_each(|word| word.fill(0xff));
        fs::write(folder.at("counts"), counts).unwrap();
        assert_eq!(run("--profile-use counts"), printed, "{}", source.display());
    }
}

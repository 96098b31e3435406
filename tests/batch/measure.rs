//! Counts, cycles and timings.

use crate::common::{Folder, path, stdout};
use crate::{column, function, job_file, looping, results, suite};
use serde_json::{Value, json};

#[test]
fn the_counts_are_exact() {
    let suite =
        suite(&[("suite.toml", &(looping("short", 1000) + &looping("long", 3000) + "[[config]]\nname = 'ilp'"))]);
    stdout(&mut suite.eggress("batch . --out out --core none"));
    let results = results(&suite, "out");
    let [short, long] = [0, 1].map(|row| &results["rows"][row]["measured"]);
    for (key, per_round) in [("instructions", 5), ("stack", 1), ("cost", 2 + 3 + 20 + 1 + 1)] {
        let count = |measured: &Value| measured["executed"][key].as_u64().unwrap();
        assert_eq!(count(long) - count(short), 2000 * per_round, "{key}");
    }
    let spin = &short["functions"][0];
    assert_eq!((&spin["name"], &spin["allocation"]["status"]), (&"spin".into(), &"optimal".into()));
    assert_eq!(spin["executed"]["instructions"], 5001);
}

#[test]
fn the_kernels_print_what_they_should() {
    let folder = Folder::with(&[]);
    let table = stdout(folder.eggress("batch --out out --core none").arg(path("suites/kernels")));
    assert_eq!(table.matches("6 of 6").count(), 4, "{table}");
}

#[test]
fn cycles_follow_the_cores_latencies() {
    let source = r#"int main(void) {
        long n = 5000, x = 3;
        __asm__ volatile("1: .rept 4; mul %1, %1, %1; .endr; addi %0, %0, -1; bnez %0, 1b" : "+r"(n), "+r"(x));
    }"#;
    let manifest = "[[config]]\nname = 'usual'\n[[config]]\nname = 'named'\ncore = 'rocket-rv64'\n\
        [[config]]\nname = 'tuned'\nflags = ['-mtune=sifive-s76']\n[[config]]\nname = 'bare'\ntarget = 'rv32imac'";
    let suite = Folder::with(&[("chain.c", source), ("suite.toml", manifest)]);
    let table = stdout(&mut suite.eggress("batch . --out out"));
    assert!(table.starts_with("est. cycles / usual") && table.contains("Cycles are estimates"), "{table}");
    let results = results(&suite, "out");
    // LLVM's latency of a multiplication on each.
    for (row, (core, latency)) in
        [("sifive-u74", 3), ("rocket-rv64", 4), ("sifive-s76", 3), ("sifive-e76", 3)].into_iter().enumerate()
    {
        let row = &results["rows"][row];
        let per_round = function(row, "main")["cycles"].as_f64().unwrap() / 5000.0;
        assert_eq!(row["measured"]["cycles"]["core"], core);
        assert!((0.98..1.15).contains(&(per_round / f64::from(4 * latency))), "{core}: {per_round}");
    }
}

/// Leaves its functions in every way that there is. With an argument, it also does what a copy cannot follow.
const JUMPS: &str = r#"
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <ctime>
#include <thread>
#define FUNCTION extern "C" __attribute__((noinline))
static std::jmp_buf back;
static volatile long sum;
FUNCTION void leap(int n) { if (n % 3 == 0) std::longjmp(back, 1); }
FUNCTION void toss(int n) { if (n % 10 == 0) throw n; }
FUNCTION void choose(int n) {
    switch (n % 7) { case 0: sum += 3; break; case 1: sum ^= n; break; case 2: sum -= 9; break; case 3: sum *= 5; break; case 4: sum /= 3; }
}
FUNCTION void link_in_temporaries() {
    __asm__ volatile("jal t0, 1f; lla t1, 2f; jalr t1, t1; lla t0, 1f; jalr t0, t0; j 3f; 1: jr t0; 2: jr t1; 3:" ::: "t0", "t1");
}
FUNCTION void work(int) {
    for (volatile int n = 0; n < 30; n = n + 1) {
        if (!setjmp(back)) leap(n);
        try { toss(n); } catch (int caught) { sum += caught; }
        choose(n);
        link_in_temporaries();
    }
}
int main(int count, char **arguments) {
    std::signal(SIGUSR1, work);
    if (count == 1) work(std::time(nullptr) + std::clock());
    else if (*arguments[1] == 's') std::raise(SIGUSR1);
    else std::thread(work, 0).join();
    std::printf("%ld\n", sum);
}
"#;

#[test]
fn the_copy_counts_what_qemus_log_does() {
    let program = |name, args| format!("[[program]]\nname = '{name}'\nsources = ['jumps.cpp']\nargs = {args}\n");
    let programs = program("plain", "[]") + &program("signal", "['s']") + &program("thread", "['t']");
    let suite = Folder::with(&[("jumps.cpp", JUMPS), ("suite.toml", &(programs + "[[config]]\nname = 'ilp'"))]);
    stdout(&mut suite.eggress("batch . --out out --core none"));
    let results = results(&suite, "out");
    let [copied, logged @ ..] = [0, 1, 2].map(|row| &results["rows"][row]);
    assert_eq!(copied["notes"], json!([]));
    assert_eq!(function(copied, "link_in_temporaries")["executed"]["instructions"], 30 * 12);
    for row in logged {
        assert_eq!(row["notes"], json!(["counted from QEMU's log, which is slow"]));
        for name in ["leap", "toss", "choose", "link_in_temporaries", "work"] {
            assert_eq!(function(row, name)["executed"], function(copied, name)["executed"], "{name}");
        }
    }
}

#[test]
fn vector_code_is_counted_at_its_length() {
    let source = r#"#include <stdio.h>
        float a[4096], b[4096];
        __attribute__((noinline)) void add(int n) { for (int i = 0; i < n; i++) a[i] += 2 * b[i]; }
        int main(void) { b[9] = 4; for (int i = 0; i < 20; i++) add(4096); printf("%g\n", a[9]); }"#;
    let config = |target: &str| format!("[[config]]\nname = '{target}'\ncompiler = 'llc'\ntarget = '{target}'\n");
    let manifest = ["rv64gc", "rv64gcv", "rv64gcv_zvl512b"].map(config).concat();
    let suite = Folder::with(&[("add.c", source), ("add.expected", "160"), ("suite.toml", &manifest)]);
    stdout(&mut suite.eggress("batch . --out out"));
    let results = results(&suite, "out");
    let add = |row: usize| function(&results["rows"][row], "add");
    let [scalar, short, long] = [0, 1, 2].map(|row| add(row)["executed"]["instructions"].as_u64().unwrap());
    assert!(scalar > 3 * short && short > 3 * long, "{scalar} {short} {long}");
    assert!(add(1)["cycles"].as_u64().unwrap() > 0);
    assert!(job_file(&suite, &results["rows"][1], "listing.json").contains("\"kind\":\"vector\""));
}

#[test]
fn a_runner_is_timed_with_its_spread() {
    let board = "echo x >> runs; echo \"time: $(($(wc -l < runs) * 10))\" >&2; exec qemu-riscv64 \"$@\"";
    let manifest = looping("loop", 10)
        + "[[config]]\nname = 'board'\nrunner = 'sh board.sh'\nrepeats = 3\n\
           [[config]]\nname = 'wall'\nrunner = 'qemu-riscv64'\n[[config]]\nname = 'broken'\nrunner = 'true'";
    let suite = suite(&[("suite.toml", &manifest), ("board.sh", board)]);
    let output = suite.eggress("batch . --out out --core none").output().unwrap();
    let results = results(&suite, "out");
    assert_eq!(column(&results, "status"), ["passed", "passed", "wrong"]);
    let timings = |row: usize| -> &Value { &results["rows"][row]["measured"]["timings"] };
    assert_eq!((timings(0), timings(1).as_array().unwrap().len()), (&json!([10.0, 20.0, 30.0]), 5));
    let table = String::from_utf8_lossy(&output.stdout).split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(table.contains("loop board 20.00 10.00 30.00 10.00 3"), "{table}");
}

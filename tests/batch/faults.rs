//! Jobs that fail, and runs that are interrupted, split or deprived.

use std::fs::{self, File};
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::common::{Folder, path, stdout};
use crate::{column, looping, messages, results, suite, wait_until};

#[test]
fn each_failure_is_a_row() {
    let suite = suite(&[
        ("suite.toml", "timeout = 5\n[[config]]\nname = 'ilp'"),
        ("loop.expected", "hello\r\n"),
        ("a-broken.c", "int main( {"),
        ("b-crash.c", "int main(void) { __builtin_trap(); }"),
        ("c-endless.c", "int pause(void); int main(void) { pause(); }"),
        ("d-wrong.c", "int main(void) {}"),
        ("d-wrong.expected", "something"),
        ("e-status.c", "int main(void) { return 3; }"),
        ("f-refused.eir", "func @main("),
    ]);
    let output = suite.eggress("batch . --out out --core none").output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    let results = results(&suite, "out");
    let statuses = column(&results, "status").join(" ");
    assert_eq!(statuses, "failed crashed timeout wrong wrong refused passed");
    let table = String::from_utf8_lossy(&output.stdout);
    assert!(table.contains("1 of 7") && table.contains("a-broken.c:1"), "{table}");
}

#[test]
fn a_run_that_is_killed_or_sharded_gives_the_same_results() {
    let suite = suite(&[("queens.c", &fs::read_to_string(path("suites/kernels/queens.c")).unwrap())]);
    let sweep = ["--sweep", "regs=8,all", "--core", "none"];
    stdout(suite.eggress("batch . --out whole").args(sweep));
    let whole = results(&suite, "whole");
    assert_eq!(
        column(&whole, "config")[..6],
        ["llc", "llc regs=8", "ilp regs=8", "ilp regs=all", "greedy regs=8", "greedy regs=all"]
    );

    let mut run = suite.eggress("batch . --out resumed").args(sweep).arg("-j1").stdout(Stdio::null()).spawn().unwrap();
    while !suite.at("resumed").join(column(&whole, "folder")[1]).exists() {
        assert!(run.try_wait().unwrap().is_none(), "the run ended early");
        std::thread::sleep(Duration::from_millis(5));
    }
    run.kill().unwrap();
    run.wait().unwrap();
    let resumed = messages(&suite.eggress("batch . --out resumed").args(sweep).output().unwrap());
    assert!(resumed.starts_with("12 jobs") && !resumed.contains(" 0 of them"), "{resumed}");
    assert_eq!(results(&suite, "resumed"), whole);
    assert_eq!(fs::read_dir(suite.at("resumed/.unfinished")).unwrap().count(), 0);

    let shard = "batch . --sweep regs=8,all --core none --shard {}/2 --out part{} ::: 1 2".split(' ');
    stdout(
        Command::new("parallel")
            .current_dir(suite.at("."))
            .args(["--quote", env!("CARGO_BIN_EXE_eggress")])
            .args(shard),
    );
    let merge = |shards: &str| suite.eggress(&format!("merge {shards} --out merged")).output().unwrap();
    assert_eq!(merge("part1").status.code(), Some(1));
    assert!(column(&results(&suite, "merged"), "status").contains(&"missing"));
    assert!(merge("part2 part1").status.success());
    assert_eq!(results(&suite, "merged"), whole);
    assert!(column(&whole, "folder").iter().all(|folder| suite.at("merged").join(folder).join("program").exists()));

    // A changed header redoes the jobs of the one program that includes it, and no longer fits the old shard.
    fs::write(suite.at("greeting.h"), "#define GREETING \"goodbye\"").unwrap();
    let changed = messages(&suite.eggress("batch . --out part1").args(sweep).arg("--shard=1/2").output().unwrap());
    assert!(changed.starts_with("6 jobs, 3 of them kept"), "{changed}");
    assert!(messages(&merge("part1 part2")).contains("other sources of `loop`"));
}

#[test]
fn results_are_written_with_nowhere_to_complain() {
    let suite = suite(&[("suite.toml", "setup = 'echo fetching; echo slowly >&2'\n[[config]]\nname = 'ilp'")]);
    let closed = std::io::pipe().unwrap().1;
    for errors in [Stdio::from(closed), File::create("/dev/full").unwrap().into()] {
        stdout(suite.eggress("batch . --out out --core none").stderr(errors));
        fs::remove_file(suite.at("out/results.json")).unwrap();
    }
}

#[test]
fn a_signal_ends_the_program_too() {
    let source = r#"#include <signal.h>
        #include <stdio.h>
        #include <unistd.h>
        int main(void) {
            signal(SIGTERM, SIG_IGN);
            FILE *file = fopen("new", "w");
            fprintf(file, "%d", getpid());
            fclose(file);
            rename("new", "process");
            sleep(600);
        }"#;
    let suite = Folder::with(&[("deaf.c", source), ("suite.toml", "[[config]]\nname = 'ilp'")]);
    // The second run clears what the first had no time to.
    for signal in ["KILL", "TERM"] {
        let mut run = suite.eggress("batch . --out out --core none").stderr(Stdio::null()).spawn().unwrap();
        wait_until("the program starts", || suite.at("process").exists());
        let status = format!("/proc/{}/status", suite.read("process"));
        fs::remove_file(suite.at("process")).unwrap();
        stdout(Command::new("sh").arg("-c").arg(format!("kill -{signal} {}", run.id())));
        run.wait().unwrap();
        wait_until("QEMU ends", || !fs::read_to_string(&status).is_ok_and(|text| !text.contains("zombie")));
    }
    assert_eq!(fs::read_dir(suite.at("out/.unfinished")).unwrap().count(), 0);
}

#[test]
fn damaged_files_are_made_anew() {
    let suite = suite(&[("suite.toml", &(looping("loop", 10) + "[[config]]\nname = 'ilp'"))]);
    stdout(&mut suite.eggress("batch . --out out --core none"));
    let whole = results(&suite, "out");
    let executable = suite.at("out").join(column(&whole, "folder")[0]).join("program");
    for file in fs::read_dir(suite.at("out/ir")).unwrap().map(|entry| entry.unwrap().path()).chain([executable.clone()])
    {
        fs::write(file, "").unwrap();
    }
    stdout(&mut suite.eggress("batch . --out out --core none"));
    assert_eq!((results(&suite, "out"), crate::common::emulate(&executable)), (whole, "hello\n".into()));
}

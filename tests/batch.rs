//! `eggress batch` and `eggress merge`, and the pages that they and `--emit html` write.

mod common;

use std::fs;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use common::{Folder, path, stdout};
use serde_json::Value;

/// Goes round a loop of five instructions, one of them a load through sp, as often as its first argument says.
const LOOP: &str = r#"
#include <stdio.h>
#include <stdlib.h>
#include "greeting.h"
__attribute__((noinline)) void spin(long n) {
    __asm__ volatile("1: ld zero, 0(sp); mul zero, zero, zero; div zero, zero, zero; addi %0, %0, -1; bnez %0, 1b" : "+r"(n));
}
int main(int count, char **arguments) {
    spin(count > 1 ? atol(arguments[1]) : 1);
    puts(GREETING);
}
"#;

/// A folder with [`LOOP`] and these files.
fn suite(files: &[(&str, &str)]) -> Folder {
    Folder::with(&[&[("loop.c", LOOP), ("greeting.h", "#define GREETING \"hello\"")], files].concat())
}

fn looping(name: &str, count: u32) -> String {
    format!("[[program]]\nname = '{name}'\nsources = ['loop.c']\nargs = ['{count}']\n")
}

/// The results in `out`, without the times.
fn results(suite: &Folder, out: &str) -> Value {
    let timeless = |line: &str| match line.split_once("\"seconds\":") {
        Some((_, rest)) => format!("\"seconds\": 0{}", if rest.ends_with(',') { "," } else { "" }),
        None => line.into(),
    };
    let text = suite.read(&format!("{out}/results.json"));
    serde_json::from_str(&text.lines().map(timeless).collect::<String>()).unwrap()
}

fn column<'a>(results: &'a Value, key: &str) -> Vec<&'a str> {
    results["rows"].as_array().unwrap().iter().map(|row| row[key].as_str().unwrap()).collect()
}

fn messages(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

#[test]
fn the_counts_are_exact() {
    let suite =
        suite(&[("suite.toml", &(looping("short", 1000) + &looping("long", 3000) + "[[config]]\nname = 'ilp'"))]);
    stdout(&mut suite.eggress("batch . --out out"));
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
    let table = stdout(folder.eggress("batch --out out").arg(path("suites/kernels")));
    assert_eq!(table.matches("6 of 6").count(), 4, "{table}");
}

#[test]
fn each_failure_is_a_row() {
    let suite = suite(&[
        ("suite.toml", "timeout = 5\n[[config]]\nname = 'ilp'\n[[config]]\nname = 'typo'\noptions = ['--no-such']"),
        ("loop.expected", "hello\r\n"),
        ("a-broken.c", "int main( {"),
        ("b-crash.c", "int main(void) { __builtin_trap(); }"),
        ("c-endless.c", "int pause(void); int main(void) { pause(); }"),
        ("d-wrong.c", "int main(void) {}"),
        ("d-wrong.expected", "something"),
        ("e-status.c", "int main(void) { return 3; }"),
    ]);
    let output = suite.eggress("batch . --out out").output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    let results = results(&suite, "out");
    let statuses = column(&results, "status").join(" ");
    assert_eq!(statuses, "failed failed crashed refused timeout refused wrong refused wrong refused passed refused");
    let table = String::from_utf8_lossy(&output.stdout);
    assert!(table.contains("1 of 6") && table.contains("0 of 6") && table.contains("a-broken.c:1"), "{table}");
}

#[test]
fn without_an_expected_output_the_baseline_decides() {
    let manifest = "[[config]]\nname = 'llc'\ncompiler = 'llc'\n[[config]]\nname = 'gcc'\ncompiler = 'gcc'";
    let suite = suite(&[("suite.toml", manifest), ("greeting.h", "#define GREETING __VERSION__")]);
    suite.eggress("batch . --out out").output().unwrap();
    assert_eq!(column(&results(&suite, "out"), "status"), ["passed", "wrong"]);
}

#[test]
fn the_flags_choose_the_target() {
    let manifest = "flags = ['-O2', '--target=riscv32-unknown-elf', '-march=rv32imac']\n\
        [[config]]\nname = 'llc'\ncompiler = 'llc'\n[[config]]\nname = 'gcc'\ncompiler = 'gcc'\n[[config]]\nname = 'ilp'";
    let source = "#include <stdio.h>\nint main(void) { int n; scanf(\"%d\", &n); printf(\"%zu\", n * sizeof(long)); }";
    let suite =
        Folder::with(&[("suite.toml", manifest), ("size.c", source), ("size.input", "10"), ("size.expected", "40")]);
    stdout(&mut suite.eggress("batch . --out out"));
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
fn a_run_that_is_killed_or_sharded_gives_the_same_results() {
    let suite = suite(&[("queens.c", &fs::read_to_string(path("suites/kernels/queens.c")).unwrap())]);
    let sweep = ["--sweep", "regs=8,all"];
    stdout(suite.eggress("batch . --out whole").args(sweep));
    let whole = results(&suite, "whole");
    assert_eq!(
        column(&whole, "config")[..5],
        ["llc", "ilp regs=8", "ilp regs=all", "greedy regs=8", "greedy regs=all"]
    );

    let mut run = suite.eggress("batch . --out resumed").args(sweep).arg("-j1").stdout(Stdio::null()).spawn().unwrap();
    while !suite.at("resumed").join(column(&whole, "folder")[1]).exists() {
        assert!(run.try_wait().unwrap().is_none(), "the run ended early");
        std::thread::sleep(Duration::from_millis(5));
    }
    run.kill().unwrap();
    run.wait().unwrap();
    let resumed = messages(&suite.eggress("batch . --out resumed").args(sweep).output().unwrap());
    assert!(resumed.starts_with("10 jobs") && !resumed.contains(" 0 of them"), "{resumed}");
    assert_eq!(results(&suite, "resumed"), whole);

    let shard = "batch . --sweep regs=8,all --shard {}/2 --out part{} ::: 1 2".split(' ');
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

    // A changed header redoes the jobs of the one program that includes it, and no longer fits the old shard.
    fs::write(suite.at("greeting.h"), "#define GREETING \"goodbye\"").unwrap();
    let changed = messages(&suite.eggress("batch . --out part1").args(sweep).arg("--shard=1/2").output().unwrap());
    assert!(changed.starts_with("5 jobs, 2 of them kept"), "{changed}");
    assert!(messages(&merge("part1 part2")).contains("other sources of `loop`"));
}

/// What `script`, an expression, gives in the loaded page.
fn in_browser(page: &Path, script: &str) -> String {
    let probe = page.with_file_name("probe.html");
    let html = fs::read_to_string(page).unwrap();
    fs::write(&probe, format!("{html}<script>document.body.textContent = 'BEGIN' + ({script}) + 'END'</script>"))
        .unwrap();
    let mut browser = Command::new("chromium");
    browser.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
    ]);
    browser.args(["--disable-component-update", "--disable-sync", "--dump-dom"]);
    // Chromium does not start as root with its sandbox on.
    if stdout(Command::new("id").arg("-u")).trim() == "0" {
        browser.arg("--no-sandbox");
    }
    let dom = stdout(browser.arg(format!("--user-data-dir={}", page.with_file_name("profile").display())).arg(probe));
    dom.split_once("<body>BEGIN").and_then(|(_, rest)| rest.split_once("END")).expect(&dom).0.into()
}

#[test]
fn the_report_sorts_and_keeps_names_as_text() {
    let name = "=<img id=planted>,\"x\"";
    let suite = suite(&[("suite.toml", &(looping("b", 100_000) + &looping(name, 9000)))]);
    stdout(&mut suite.eggress("batch . --out out"));

    let mut csv = csv::Reader::from_path(suite.at("out/results.csv")).unwrap();
    assert_eq!(csv.records().last().unwrap().unwrap()[1], format!("'{name}"));
    let script = "(() => {
        const heading = [...document.querySelectorAll('table')[1].tHead.rows[0].cells].at(-3);
        const first = () => (heading.click(), heading.closest('table').tBodies[0].rows[0].cells[0].textContent[0]);
        const saved = [...document.querySelectorAll('a[download]')].filter(link => link.href.startsWith('blob:'));
        return [heading.textContent, first(), first(), saved.length, !document.getElementById('planted')];
    })()";
    assert_eq!(in_browser(&suite.at("out/report.html"), script), "instructions,=,b,7,true");
}

#[test]
fn the_allocation_view_follows_a_value_through_its_spill() {
    let source = r#"machine @"<b id=planted>" after(alloc) {
        values(4)
        $0 = slot spill
        %0:a0 fixed(a0) = receive
        moves $0 <- a0
        %1:a0 fixed(a0) = call @g clobbers(caller_saved)
        moves a1 <- $0
        %2:a0 = select %0:a1, zero, %0:a1, %1:a0 tied(0), blt
        j ^1(%2)
    ^1(%3):
        ret %3:a0 fixed(a0)
    }"#;
    let suite = suite(&[("view.eir", source)]);
    stdout(&mut suite.eggress("compile view.eir --emit html -o view.html"));
    let script = "[[...document.querySelectorAll('rect title')].map(title => title.textContent).sort().join('; '),
        ...['svg .spill', 'svg .reload', 'svg .tie', '#planted'].map(kind => document.querySelectorAll(kind).length)]";
    let stays = "%0 in $0; %0 in a0; %0 in a1; %1 in a0; %2 in a0; %3 in a0";
    assert_eq!(in_browser(&suite.at("view.html"), script), format!("{stays},1,1,1,0"));
}

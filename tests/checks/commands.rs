//! `eggress run` and `eggress check`, as a user meets them.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

const FUNCTIONS: &str = "
func @gcd(%a: i32, %b: i32) -> i32 {
  jump ^test(%a, %b)
^test(%x: i32, %y: i32):
  %done = eq %y, 0
  branch %done, ^end, ^step
^step:
  %rest = srem %x, %y
  jump ^test(%y, %rest)
^end:
  return %x
}

func @half(%x: f64) -> f64 {
  %half = fmul %x, 0.5
  return %half
}

func @second(%list: ptr) -> i32 {
  %next: ptr = load %list
  %item: i32 = load %next
  return %item
}

func @divide(%a: i32, %b: i32) -> i32 {
  %quotient = udiv %a, %b
  %zero = eq %quotient, 0
  branch %zero, ^none, ^some
^none:
  return %a
^some:
  return %quotient
}";

fn folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("f.eir"), FUNCTIONS).unwrap();
    folder
}

/// The exit status, and all the output with single spaces between its words.
fn eggress(folder: &Path, line: &str) -> (Option<i32>, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_eggress"));
    let output = command.args(shlex::split(line).unwrap()).current_dir(folder).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code(), text.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn assert_says(folder: &TempDir, line: &str, status: i32, words: &str) {
    let (found, text) = eggress(folder.path(), line);
    assert!(found == Some(status) && text.contains(words), "`{line}` gave {found:?}: {text}");
}

#[test]
fn run_prints_the_result_and_the_counts() {
    let folder = folder();
    assert_says(&folder, "run f.eir --entry gcd 1071 462 --regs 4", 0, "result 21 instructions");
    assert_says(&folder, "run f.eir --entry gcd -8 0", 0, "result -8");
    assert_says(&folder, "run f.eir --entry half -3", 0, "result -1.5");
}

#[test]
fn run_says_why_it_cannot_finish() {
    let folder = folder();
    assert_says(&folder, "run f.eir", 2, "no function `main`");
    assert_says(&folder, "run f.eir --entry gcd 1", 2, "takes 2 arguments");
    assert_says(&folder, "run f.eir --entry gcd 1 4294967296", 2, "not a number of type i32");
    assert_says(&folder, "run f.eir --entry gcd 1071 462 --steps 3", 1, "ran out of steps");
    assert_says(&folder, "run f.eir --entry second 0", 1, "undefined behaviour");
    assert_says(&folder, "run f.eir --interpret --entry divide 1 0", 1, "is poison");
}

#[test]
fn equivalence_runs_the_functions_of_a_file() {
    let folder = folder();
    assert_says(&folder, "check equivalence f.eir", 0, "4 cases, no counterexample");
    assert_says(&folder, "check equivalence f.eir --entry second", 0, "0 0.0% discarded");
}

#[test]
fn the_options_choose_the_machine() {
    let folder = folder();
    assert_says(&folder, "run f.eir --march rv32i --entry gcd 1071 462", 0, "result 21 instructions");
    assert_says(&folder, "run f.eir --march rv32i --entry half -3", 0, "result -1.5");
    assert_says(
        &folder,
        "check equivalence f.eir --entry gcd --march rv32ic",
        0,
        "1 100.0% for ilp32 1 100.0% without a",
    );
    assert_says(&folder, "check equivalence --cases 4 --effort fast --mabi lp64f", 0, "4 100.0% for lp64f");
    assert_says(&folder, "check abi --march rv32imac --mabi ilp32d", 2, "needs the extension `d`");
}

#[test]
fn a_wide_division_of_zero_compiles() {
    let folder = folder();
    let body = "%zero: i192 = zero\n %rest = srem %zero, 3\n %low: i64 = trunc %rest\n return %low";
    fs::write(folder.path().join("wide.eir"), format!("func @main() -> i64 {{\n {body}\n}}")).unwrap();
    assert_says(&folder, "run wide.eir --disable algebra", 0, "result 0");
}

#[test]
fn a_pass_that_hangs_is_a_counterexample() {
    let folder = folder();
    fs::write(folder.path().join("grow.rules"), "grow: (add ?x:i64 ?y) => (sub (add ?x (add ?y 1)) 1)").unwrap();
    let limits = "--egraph-iterations 1000000000 --egraph-nodes 1000000000 --timeout 1";
    let (status, output) = eggress(folder.path(), &format!("check equivalence --jobs 1 --rules grow.rules {limits}"));
    assert!(
        status == Some(1) && output.contains("has not ended after 1 s") && output.contains("To replay it"),
        "{output}"
    );
    assert!(folder.path().join("equivalence-0.eir").exists());
}

#[test]
fn a_frozen_division_by_zero_is_no_counterexample() {
    let folder = folder();
    let source = "func @f(%x: i64, %y: i64) -> i64 { %low = and %y, 1 \n %q = udiv %x, %low \n %frozen = freeze %q
        %r = mul %frozen, %low \n return %r }";
    fs::write(folder.path().join("frozen.eir"), source).unwrap();
    let (status, output) = eggress(folder.path(), "check equivalence frozen.eir");
    assert_eq!(status, Some(0), "{output}");
}
